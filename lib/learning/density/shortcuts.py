"""The closed forms that make density estimates fast on a manifold of constant curvature.

Pairs are measured by their squared chord s: 4 sin²(r/2), r² or 4 sinh²(r/2) at distance r, on a
round, flat or hyperbolic manifold. It needs no trigonometry, and keeps the digits of a small r.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from lib.geometry import SO3, Hyperbolic, Manifold, Sphere, Torus
from lib.geometry.arrays import TINY

_SIZES = ("dim", "volume", "injectivity_radius")
_FORMULAS = ("check_points", "distance", "exp", "log", "norm", "volume_density")
# Expanding ‖a − b‖² about a point loses digits as ‖a‖² outgrows the squared radius of the ball.
# Up to this ratio it loses fewer than two.
_WIDEST_BLOCK = 64


@dataclass(frozen=True)
class Shortcuts(ABC):
    manifold: Manifold

    # The simply connected cover: its diameter, and its size beside the one of curvature 0 or ±1.
    cover_diameter: ClassVar[float] = math.inf
    cover_scale: ClassVar[float] = 1
    # Whether `geodesic_chords` lists each pair several times when its reach is long.
    lists_detours: ClassVar[bool] = False

    # Trigonometry

    @abstractmethod
    def squared_chord(self, r: np.ndarray | float) -> np.ndarray:
        """s at the distance `r`."""

    @abstractmethod
    def arc(self, s: np.ndarray) -> np.ndarray:
        """The distance whose squared chord is `s`."""

    @abstractmethod
    def sine(self, r: np.ndarray) -> np.ndarray:
        """sin r, r or sinh r: the circumference of a circle of radius `r`, over 2π."""

    def log_volume_density(self, r: np.ndarray) -> np.ndarray:
        """log θ(r), also in dimensions where θ itself is out of a float's range."""
        return np.log(self.manifold.volume_density(r))

    # Finding neighbours

    @abstractmethod
    def embed(self, points: np.ndarray) -> np.ndarray:
        """Euclidean coordinates without seams or double covers, which stretch no distance."""

    def embedded_radius(self, r: float) -> float:
        """A bound on how far apart `embed` puts two points within the distance `r`."""
        return r

    # Measuring blocks of pairs

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        """The points in the form that the next three methods take."""
        return self.embed(points)

    def squared_chords(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The matrix of squared chords between two sets of `coordinates`."""
        return cdist(a, b, "sqeuclidean")

    def depths(self, a: np.ndarray, b: np.ndarray, edge: float) -> np.ndarray:
        """The matrix 1 − s / `edge`: 1 at the centre of a ball, and 0 on its edge."""
        return 1 - self.squared_chords(a, b) / edge

    def geodesic_chords(
        self, a: np.ndarray, b: np.ndarray, weights: np.ndarray, reach: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The squared chords of geodesics from `a` to `b`, flattened, and their pairs' `weights`.

        Together with `geodesic_lengths`, this accounts for every geodesic shorter than `reach`.
        """
        return self.squared_chords(a, b).ravel(), weights.ravel()

    def geodesic_lengths(self, r: np.ndarray) -> np.ndarray:
        """The lengths that each geodesic of `geodesic_chords` stands for, on a new first axis."""
        return np.array([r])

    # Drawing points

    def scatter(
        self, centres: np.ndarray, radii: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Points at the given distances from the centres, in uniformly random directions."""
        v = self.normal_vectors(centres, rng)
        v *= (radii / np.linalg.norm(v, axis=1))[:, None]
        return self.manifold.exp(centres, self.as_tangent(centres, v))

    def normal_vectors(self, centres: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A standard normal tangent vector at each centre, in orthonormal coordinates."""
        return rng.normal(size=(len(centres), self.manifold.dim))

    def as_tangent(self, centres: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Vectors in the coordinates of `normal_vectors`, as `exp` takes them."""
        return v

    # The numbers that people write down, and so round

    def angles(self, points: np.ndarray) -> np.ndarray | None:
        """The `dim` angles by which points are usually recorded, or None if there are none."""
        return None

    def from_angles(self, angles: np.ndarray) -> np.ndarray:
        """The points that have these `angles`."""
        return angles


class RoundShortcuts(Shortcuts):
    """What the sphere shares with its quotients: distances in `embed` are the chords themselves."""

    def squared_chord(self, r: np.ndarray | float) -> np.ndarray:
        return 4 * np.sin(r / 2) ** 2

    def arc(self, s: np.ndarray) -> np.ndarray:
        return 2 * np.arcsin((np.sqrt(s) / 2).clip(0, 1))

    def sine(self, r: np.ndarray) -> np.ndarray:
        return np.sin(r)

    def embedded_radius(self, r: float) -> float:
        return 2 * math.sin(r / 2)

    def depths(self, a: np.ndarray, b: np.ndarray, edge: float) -> np.ndarray:
        # edge − ‖a − b‖² = 2⟨a, b⟩ − ‖b‖² + (edge − ‖a‖²) is one matrix product, which is fastest.
        # With the origin moved to a nearby point, it keeps its digits.
        near = a - a[0]
        sizes = np.einsum("ij,ij->i", near, near)
        if sizes.max() >= _WIDEST_BLOCK * edge:
            return super().depths(a, b, edge)
        left = np.column_stack([2 * near, -np.ones(len(a)), edge - sizes])
        right = np.ones((a.shape[1] + 2, len(b)))
        far = np.subtract(b.T, a[0, :, None], out=right[:-2])
        np.einsum("ij,ij->j", far, far, out=right[-2])
        return left / edge @ right


class SphereShortcuts(RoundShortcuts):
    cover_diameter = math.pi

    def log_volume_density(self, r: np.ndarray) -> np.ndarray:
        return (self.manifold.dim - 1) * np.log(Sphere(2).volume_density(r))

    def embed(self, points: np.ndarray) -> np.ndarray:
        return points

    def normal_vectors(self, centres: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        v = rng.normal(size=centres.shape)
        return v - np.sum(v * centres, axis=1, keepdims=True) * centres

    def angles(self, points: np.ndarray) -> np.ndarray | None:
        """The longitude, and on the globe the latitude."""
        if self.manifold.dim > 2:
            return None
        x, y, *height = points.T
        return np.column_stack([np.arctan2(y, x), *(np.arctan2(z, np.hypot(x, y)) for z in height)])

    def from_angles(self, angles: np.ndarray) -> np.ndarray:
        longitude, latitude = angles[:, :1], angles[:, 1:]
        circle = np.hstack([np.cos(longitude), np.sin(longitude)])
        if self.manifold.dim == 1:
            return circle
        return np.hstack([np.cos(latitude) * circle, np.sin(latitude)])


class SO3Shortcuts(RoundShortcuts):
    """The rotations are a sphere of radius 2 with opposite points identified."""

    cover_diameter = math.tau
    cover_scale = 2

    def embed(self, points: np.ndarray) -> np.ndarray:
        matrices = Rotation.from_quat(points).as_matrix()
        return matrices.reshape(-1, 3 * 3) / math.sqrt(2)

    def geodesic_lengths(self, r: np.ndarray) -> np.ndarray:
        return np.array([r, math.tau - r])  # turning either way about the axis


class TorusShortcuts(Shortcuts):
    lists_detours = True

    def squared_chord(self, r: np.ndarray | float) -> np.ndarray:
        return np.square(r)

    def arc(self, s: np.ndarray) -> np.ndarray:
        return np.sqrt(s)

    def sine(self, r: np.ndarray) -> np.ndarray:
        return r

    def embed(self, points: np.ndarray) -> np.ndarray:
        return np.hstack([np.cos(points), np.sin(points)])

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        return np.fmod(points, math.tau)

    def squared_chords(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.asarray(sum(gaps**2 for gaps in _angle_gaps(a, b)))

    def geodesic_chords(
        self, a: np.ndarray, b: np.ndarray, weights: np.ndarray, reach: float
    ) -> tuple[np.ndarray, np.ndarray]:
        s, weights = super().geodesic_chords(a, b, weights, reach)
        if reach <= math.pi:
            return s, weights
        pair = np.arange(len(s))
        for gaps in _angle_gaps(a, b):
            # The long way round this circle turns gap² into (2π − |gap|)².
            longer = s + 2 * math.tau * (math.pi - abs(gaps.ravel()[pair]))
            kept = longer < reach**2
            s = np.append(s, longer[kept])
            pair = np.append(pair, pair[kept])
        return s, weights[pair]

    def angles(self, points: np.ndarray) -> np.ndarray:
        return points


def _angle_gaps(a: np.ndarray, b: np.ndarray) -> Iterator[np.ndarray]:
    """For each angle, the matrix of differences wrapped into [−π, π]."""
    for first, second in zip(a.T, b.T, strict=True):
        gaps = first[:, None] - second
        yield gaps - math.tau * np.rint(gaps * (1 / math.tau))


class HyperbolicShortcuts(Shortcuts):
    def squared_chord(self, r: np.ndarray | float) -> np.ndarray:
        return 4 * np.sinh(r / 2) ** 2

    def arc(self, s: np.ndarray) -> np.ndarray:
        return 2 * np.arcsinh(np.sqrt(s) / 2)

    def sine(self, r: np.ndarray) -> np.ndarray:
        return np.sinh(r)

    def log_volume_density(self, r: np.ndarray) -> np.ndarray:
        return (self.manifold.dim - 1) * np.log(Hyperbolic(2).volume_density(r))

    def embed(self, points: np.ndarray) -> np.ndarray:
        """Normal coordinates about the origin."""
        size = np.linalg.norm(points[:, 1:], axis=1, keepdims=True).clip(TINY)
        return points[:, 1:] * np.arcsinh(size) / size

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        """The conformal factor, and then the point of Poincaré's ball."""
        factor = 1 + points[:, :1]
        return np.hstack([factor, points[:, 1:] / factor])

    def squared_chords(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return super().squared_chords(a[:, 1:], b[:, 1:]) * a[:, :1] * b[:, 0]

    def as_tangent(self, centres: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Vectors at the origin, carried to the centres by parallel transport."""
        time = np.sum(v * centres[:, 1:], axis=1, keepdims=True)
        return np.hstack([time, v + time * centres[:, 1:] / (1 + centres[:, :1])])


def shortcuts_of(manifold: Manifold) -> Shortcuts | None:
    """The manifold's closed forms; None if it is a user's own, or changes its parent's geometry."""
    shortcuts: Shortcuts
    if isinstance(manifold, Sphere):
        shortcuts = SphereShortcuts(Sphere(manifold.dim))
    elif isinstance(manifold, SO3):
        shortcuts = SO3Shortcuts(SO3())
    elif isinstance(manifold, Torus):
        shortcuts = TorusShortcuts(Torus(manifold.dim))
    elif isinstance(manifold, Hyperbolic):
        shortcuts = HyperbolicShortcuts(Hyperbolic(manifold.dim))
    else:
        return None
    return shortcuts if _same_geometry(manifold, shortcuts.manifold) else None


def _same_geometry(manifold: Manifold, original: Manifold) -> bool:
    """Whether `manifold` keeps all the sizes and formulas of `original`, and so its shortcuts."""
    for name in _FORMULAS:
        function = getattr(getattr(manifold, name), "__func__", None)
        if function is not getattr(type(original), name):
            return False
    return all(getattr(manifold, name, None) == getattr(original, name) for name in _SIZES)
