"""The rotations of three-dimensional space."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lib.geometry.manifolds.manifold import (
    Manifold,
    as_unit_points,
    as_vectors,
    direction,
    dot,
    euclidean_norm,
)
from lib.geometry.manifolds.sphere import Sphere
from lib.geometry.randomness import Seed


class SO3(Manifold):
    """Rotations as unit quaternions, scalar last; distance is the angle of the relative rotation.

    `q` and `-q` are the same point. Tangent vectors are rotation vectors in the body frame, of
    shape (..., 3): `exp(x, v)` is SciPy's `Rotation.from_quat(x) * Rotation.from_rotvec(v)`.
    The dimension is 3, and the volume density is 2(1 − cos r)/r².

    Attributes
    ----------
    volume : float
        8π².
    injectivity_radius : float
        π.

    Examples
    --------
    >>> from lib.geometry import SO3
    >>> identity = [0, 0, 0, 1]
    >>> turned = SO3().exp(identity, [0.3, 0, 0.4])
    >>> print(SO3().distance(identity, turned).round(12))
    0.5
    """

    volume = 8 * math.pi**2
    injectivity_radius = math.pi

    def __init__(self) -> None:
        super().__init__(3)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def check_points(self, x: ArrayLike) -> np.ndarray:
        return as_unit_points(self, x, 4)

    def distance(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        x, y = self.check_points(x), self.check_points(y)
        chords = euclidean_norm(x - y), euclidean_norm(x + y)
        return 4 * np.arctan2(np.minimum(*chords), np.maximum(*chords))

    def exp(self, x: ArrayLike, v: ArrayLike) -> np.ndarray:
        x, v = self.check_points(x), as_vectors(self, v, 3)
        half = euclidean_norm(v)[..., None] / 2
        return _product(x, np.concatenate([np.sinc(half / np.pi) * v / 2, np.cos(half)], axis=-1))

    def log(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        x, y = self.check_points(x), self.check_points(y)
        nearer = np.where(dot(x, y)[..., None] < 0, -y, y)
        # x⁻¹(y − x) has the vector part of x⁻¹y, without its cancellation.
        axis = _product(x * [-1, -1, -1, 1], nearer - x)[..., :3]
        return self.distance(x, y)[..., None] * direction(axis)

    def volume_density(self, r: ArrayLike) -> np.ndarray:
        return np.sinc(np.asarray(r, dtype=float) / math.tau) ** 2

    def sample(self, N: int, rng: Seed) -> np.ndarray:
        """`N` independent uniform rotations, shape (N, 4)."""
        return Sphere(3).sample(N, rng)


def _product(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The product of the quaternions p = (u, a) and q = (v, b)."""
    u, a = p[..., :3], p[..., 3:]
    v, b = q[..., :3], q[..., 3:]
    return np.concatenate([a * v + b * u + np.cross(u, v), a * b - dot(u, v)[..., None]], axis=-1)
