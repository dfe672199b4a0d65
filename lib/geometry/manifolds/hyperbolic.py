"""Hyperbolic space of curvature −1."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lib.geometry.arrays import TINY
from lib.geometry.errors import InputError
from lib.geometry.manifolds.manifold import (
    TOLERANCE,
    Manifold,
    as_points,
    as_vectors,
    direction,
    dot,
    euclidean_norm,
    refuse_points,
)


class Hyperbolic(Manifold):
    """The hyperboloid x₀ = √(1 + x₁² + … + x_dim²), time first, with cosh(distance) = −⟨x, y⟩.

    Here ⟨x, y⟩ = −x₀y₀ + x₁y₁ + … is Minkowski's product, which also gives the `norm` of a tangent
    vector. The volume density is (sinh r / r)^(dim − 1).

    Parameters
    ----------
    dim : int
        The dimension d. Points have d + 1 coordinates.

    Attributes
    ----------
    volume : float
        Infinite.
    injectivity_radius : float
        Infinite.

    Raises
    ------
    InputError
        If `dim` is not a positive whole number.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import Hyperbolic
    >>> away = [np.cosh(2), np.sinh(2), 0]
    >>> print(Hyperbolic(2).distance([1, 0, 0], away).round(12))
    2.0
    """

    volume = math.inf
    injectivity_radius = math.inf

    def check_points(self, x: ArrayLike) -> np.ndarray:
        x = as_points(self, x, self.dim + 1)
        lifted = _lift(x[..., 1:])
        off = abs(x[..., 0] / lifted[..., 0] - 1) > TOLERANCE
        refuse_points(self, x, off, "the first coordinate must be √(1 + the others' squares)")
        return lifted

    def distance(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        # The law of cosines about the origin, as a sum of squares so that nothing cancels:
        # sinh²(d/2) = sinh²((r − s)/2) + sinh r sinh s sin²(angle/2), with r ≥ s.
        x, y = self.check_points(x), self.check_points(y)
        swap = (euclidean_norm(x[..., 1:]) < euclidean_norm(y[..., 1:]))[..., None]
        far, near = np.where(swap, y, x), np.where(swap, x, y)
        a, b = far[..., 1:], near[..., 1:]
        sinh_r, sinh_s = np.maximum(euclidean_norm(a), TINY), euclidean_norm(b)
        squares = dot(a - b, a + b)
        radial = np.arcsinh(squares / (sinh_r * near[..., 0] + sinh_s * far[..., 0]))
        across = a - b - direction(b) * (squares / (sinh_r + sinh_s))[..., None]
        angular = np.sqrt(sinh_s / sinh_r) * euclidean_norm(across) / 2
        return 2 * np.arcsinh(np.hypot(np.sinh(radial / 2), angular))

    def norm(self, x: ArrayLike, v: ArrayLike) -> np.ndarray:
        x, v = self.check_points(x), as_vectors(self, v, self.dim + 1)
        if np.any(abs(_time_part(x, v[..., 1:]) - v[..., 0]) > TOLERANCE * (1 + euclidean_norm(v))):
            raise InputError(f"v is not tangent to {self}: it must be Minkowski-orthogonal to x")
        outward = direction(x[..., 1:])
        radial = dot(outward, v[..., 1:])
        across = v[..., 1:] - radial[..., None] * outward
        return np.hypot(radial / x[..., 0], euclidean_norm(across))

    def exp(self, x: ArrayLike, v: ArrayLike) -> np.ndarray:
        x, v = self.check_points(x), as_vectors(self, v, self.dim + 1)
        r = self.norm(x, v)[..., None]
        return _lift(np.cosh(r) * x[..., 1:] + _sinhc(r) * v[..., 1:])

    def log(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        x, y = self.check_points(x), self.check_points(y)
        r = self.distance(x, y)[..., None]
        space = (y - x - 2 * np.sinh(r / 2) ** 2 * x)[..., 1:] / _sinhc(r)
        return np.concatenate([_time_part(x, space)[..., None], space], axis=-1)

    def volume_density(self, r: ArrayLike) -> np.ndarray:
        return _sinhc(np.asarray(r, dtype=float)) ** (self.dim - 1)


def _lift(space: np.ndarray) -> np.ndarray:
    return np.concatenate([np.sqrt(1 + dot(space, space))[..., None], space], axis=-1)


def _time_part(x: np.ndarray, space: np.ndarray) -> np.ndarray:
    """The first coordinate that makes a vector with the other coordinates `space` tangent at x."""
    return dot(x[..., 1:], space) / x[..., 0]


def _sinhc(r: np.ndarray) -> np.ndarray:
    r = np.maximum(abs(r), TINY)
    return np.sinh(r) / r
