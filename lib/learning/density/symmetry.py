"""Densities of things that have symmetry: axes, and the orientations of crystals.

An axis is a direction x, or equally −x. A crystal's orientation is a rotation q, or equally q·g
for any rotation g that takes the crystal to itself. In each case a finite group G moves a point
to its *images*, which all stand for one observation. So the estimate is averaged over the group:

    f_G(x) = Σ_g f(x·g) / |G|.

It still has mass 1 over the whole manifold, and each of its peaks appears |G| times.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from lib.geometry import SO3, InputError, Manifold, Sphere, Torus
from lib.geometry.manifolds.manifold import checked_distances
from lib.learning.density.shortcuts import shortcuts_of

# SciPy's name and main axis for each group of rotations, and the names of the point groups that it
# serves. Diffraction adds a centre of symmetry, so a group with mirrors has its Laue class's.
_POINT_GROUPS = {
    ("C1", "Z"): "1 -1 triclinic",
    ("C2", "Y"): "2 121 m 2/m monoclinic",
    ("C2", "Z"): "112",
    ("D2", "Z"): "222 mm2 mmm orthorhombic",
    ("C4", "Z"): "4 -4 4/m",
    ("D4", "Z"): "422 4mm -42m 4/mmm tetragonal",
    ("C3", "Z"): "3 -3",
    ("D3", "Z"): "32 321 3m -3m trigonal",
    ("C6", "Z"): "6 -6 6/m",
    ("D6", "Z"): "622 6mm -6m2 6/mmm hexagonal",
    ("T", "Z"): "23 m-3 m3",
    ("O", "Z"): "432 -43m m-3m m3m cubic",
}


@dataclass(frozen=True)
class Symmetry:
    """A group that moves a point x to x @ M + s, for each of its `matrices` and `shifts`.

    The identity comes first. Without matrices it is the only element.
    """

    manifold: Manifold
    matrices: np.ndarray | None = None
    shifts: np.ndarray | float = 0.0

    def __len__(self) -> int:
        return 1 if self.matrices is None else len(self.matrices)

    def images(self, points: np.ndarray) -> np.ndarray:
        """Shape (|G|, N, D), for points of shape (N, D)."""
        if self.matrices is None:
            return points[None]
        images = points @ self.matrices + self.shifts
        return images % math.tau if isinstance(self.manifold, Torus) else images

    def expand(self, points: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All the images as one sample, in which they share their point's weight."""
        images = self.images(points).reshape(-1, points.shape[1])
        return images, np.tile(weights / len(self), len(self))

    def nearest_images(self, points: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The image of each point that is nearest to its target."""
        if self.matrices is None:
            return points
        images = self.images(points)
        nearest = self.manifold.distance(images, targets).argmin(axis=0)
        return images[nearest, np.arange(len(points))]

    def fold(self, points: np.ndarray) -> np.ndarray:
        """One image of each point: the lower end of an axis, or the least angle or rotation."""
        if self.matrices is None:
            return points
        if isinstance(self.manifold, Torus):
            return points % math.pi
        is_globe = isinstance(self.manifold, Sphere) and self.manifold.dim > 1
        pole = np.eye(points.shape[1])[-1]
        return self.nearest_images(points, -pole if is_globe else pole)

    def distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The matrix of distances from each of `a` to the nearest image of each of `b`."""
        shortcuts = shortcuts_of(self.manifold)
        if self.matrices is None or shortcuts is None:
            return checked_distances(self.manifold, a, b)
        images = shortcuts.coordinates(self.images(a).reshape(-1, a.shape[1]))
        squares = shortcuts.squared_chords(images, shortcuts.coordinates(b))
        return shortcuts.arc(squares.reshape(len(self), len(a), len(b)).min(axis=0))


def find_symmetry(manifold: Manifold, name: str | int | None) -> Symmetry:
    """The group of this `name` on the manifold."""
    key = "" if name is None else str(name).lower().replace(" ", "")
    if key in ("", "none"):
        return Symmetry(manifold)
    if shortcuts_of(manifold) is not None:
        if key == "axial" and isinstance(manifold, Sphere):
            identity = np.eye(manifold.dim + 1)
            return Symmetry(manifold, np.array([identity, -identity]))
        if key == "axial" and isinstance(manifold, Torus) and manifold.dim == 1:
            return Symmetry(manifold, np.ones((2, 1, 1)), np.reshape([0, math.pi], (2, 1, 1)))
        for (group, axis), names in _POINT_GROUPS.items():
            if key in names.split() and isinstance(manifold, SO3):
                return Symmetry(manifold, _right_products(Rotation.create_group(group, axis)))
    proper = ", ".join(names.split()[0] for names in _POINT_GROUPS.values())
    raise InputError(
        f'symmetry {name!r} does not apply to {manifold}: use "axial" on a sphere or a circle, '
        f'and on SO3 a point group ({proper}), a Laue class such as "m-3m", or a crystal system'
    )


def _right_products(group: Rotation) -> np.ndarray:
    """For each g, the matrix M with q @ M = q·g, for quaternions with the scalar last."""
    x, y, z, w = group.as_quat()[np.argsort(group.magnitude(), kind="stable")].T
    rows = [[w, -z, y, -x], [z, w, -x, -y], [-y, x, w, -z], [x, y, z, w]]
    return np.moveaxis(np.array(rows), -1, 0)
