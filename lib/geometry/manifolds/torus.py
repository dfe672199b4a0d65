"""The flat torus."""

import math
import warnings

import numpy as np
from numpy.typing import ArrayLike

from lib.geometry.arrays import as_count
from lib.geometry.manifolds.manifold import (
    Manifold,
    as_points,
    as_vectors,
    euclidean_norm,
)
from lib.geometry.randomness import Seed, as_generator

# Radians seldom pass two turns, and degrees seldom pass two turns of 360.
_LIKE_DEGREES = 2 * math.tau, 720


def look_like_degrees(angles: np.ndarray) -> bool:
    return bool(_LIKE_DEGREES[0] < abs(angles).max(initial=0) <= _LIKE_DEGREES[1])


class Torus(Manifold):
    """`dim` angles in radians, each of period 2π, with the flat metric.

    Distance is the Euclidean norm of the differences, each wrapped into [−π, π]. Any real angle is
    accepted; `exp` and `sample` return angles between 0 and 2π. The volume density is 1.

    Parameters
    ----------
    dim : int
        The number d of angles.

    Attributes
    ----------
    volume : float
        (2π)^d.
    injectivity_radius : float
        π.

    Raises
    ------
    InputError
        If `dim` is not a positive whole number.

    Warns
    -----
    UserWarning
        From any method, if the largest angle lies between 4π and 720, as degrees do.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import Torus
    >>> print(Torus(2).distance([0.3, 0.0], [2 * np.pi, 0.4]).round(12))
    0.5
    """

    injectivity_radius = math.pi

    def __init__(self, dim: int) -> None:
        super().__init__(dim)
        with np.errstate(over="ignore"):
            self.volume = float(np.float64(math.tau) ** self.dim)

    def check_points(self, x: ArrayLike) -> np.ndarray:
        x = as_points(self, x, self.dim)
        if look_like_degrees(x):
            warnings.warn(
                "some angles are above 4π, as if they were in degrees, but Torus takes radians: "
                "convert them with np.radians, or if they are radians, reduce them modulo 2π",
                stacklevel=2,
            )
        return x

    def distance(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        return euclidean_norm(self.log(x, y))

    def exp(self, x: ArrayLike, v: ArrayLike) -> np.ndarray:
        return (self.check_points(x) + as_vectors(self, v, self.dim)) % math.tau

    def log(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        difference = self.check_points(y) - self.check_points(x)
        return difference - math.tau * np.round(difference / math.tau)

    def volume_density(self, r: ArrayLike) -> np.ndarray:
        return np.ones_like(r, dtype=float)[()]

    def sample(self, N: int, rng: Seed) -> np.ndarray:
        """`N` independent uniform points, shape (N, dim)."""
        return as_generator(rng).uniform(0, math.tau, (as_count(N, "N"), self.dim))
