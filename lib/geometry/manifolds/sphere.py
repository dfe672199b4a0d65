"""The unit sphere."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lib.geometry.arrays import as_count
from lib.geometry.errors import InputError
from lib.geometry.manifolds.manifold import (
    TOLERANCE,
    Manifold,
    as_unit_points,
    as_vectors,
    direction,
    dot,
    euclidean_norm,
)
from lib.geometry.randomness import Seed, as_generator


class Sphere(Manifold):
    """The unit vectors with `dim` + 1 coordinates; distance is the angle between them.

    The angle is computed as 2 atan2(‖x − y‖, ‖x + y‖), which keeps its digits near 0 and π, where
    arccos⟨x, y⟩ loses half of them. The volume density is (sin r / r)^(dim − 1).

    Parameters
    ----------
    dim : int
        The dimension d: 1 is the circle, and 2 the globe.

    Attributes
    ----------
    volume : float
        2π^((d + 1)/2) / Γ((d + 1)/2).
    injectivity_radius : float
        π.

    Raises
    ------
    InputError
        If `dim` is not a positive whole number.

    Examples
    --------
    >>> from lib.geometry import Sphere
    >>> print(Sphere(2).distance([1, 0, 0], [1, 1e-9, 0]))
    1e-09
    """

    injectivity_radius = math.pi

    def __init__(self, dim: int) -> None:
        super().__init__(dim)
        half = (self.dim + 1) / 2
        self.volume = 2 * math.exp(half * math.log(math.pi) - math.lgamma(half))

    def check_points(self, x: ArrayLike) -> np.ndarray:
        return as_unit_points(self, x, self.dim + 1)

    def distance(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        x, y = self.check_points(x), self.check_points(y)
        return 2 * np.arctan2(euclidean_norm(x - y), euclidean_norm(x + y))

    def exp(self, x: ArrayLike, v: ArrayLike) -> np.ndarray:
        x, v = self.check_points(x), as_vectors(self, v, self.dim + 1)
        if np.any(abs(dot(x, v)) > TOLERANCE * (1 + euclidean_norm(v))):
            raise InputError(f"v is not tangent to {self}: it must be orthogonal to x")
        v = _tangent_part(x, v)
        angle = euclidean_norm(v)[..., None]
        return np.cos(angle) * x + np.sinc(angle / np.pi) * v

    def log(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        x, y = self.check_points(x), self.check_points(y)
        # Subtracting the nearer of x and −x is exact, and leaves the tangent part as it was.
        offset = y - np.sign(dot(x, y))[..., None] * x
        heading = _tangent_part(x, direction(_tangent_part(x, offset)))
        # At the antipode every heading is right, and rounding has left none.
        farthest_axis = np.arange(self.dim + 1) == abs(x).argmin(axis=-1)[..., None]
        spare = _tangent_part(x, farthest_axis)
        heading = np.where(euclidean_norm(heading)[..., None] > 0.5, heading, spare)
        return self.distance(x, y)[..., None] * direction(heading)

    def volume_density(self, r: ArrayLike) -> np.ndarray:
        return abs(np.sinc(np.asarray(r, dtype=float) / np.pi)) ** (self.dim - 1)

    def sample(self, N: int, rng: Seed) -> np.ndarray:
        """`N` independent uniform points, shape (N, dim + 1)."""
        return direction(as_generator(rng).normal(size=(as_count(N, "N"), self.dim + 1)))


def _tangent_part(x: np.ndarray, v: np.ndarray) -> np.ndarray:
    return v - dot(x, v)[..., None] * x
