"""Which parts of the sphere to show, and how to flatten them.

There is one view of all the locations, and close-ups of what it hides. Both projections keep areas,
so a region looks as large as it is.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from lib.study import unit_vectors

# Equal Earth's height, as a polynomial in its parametric latitude.
_HEIGHT = Polynomial([0, 1.340264, 0, -0.081106, 0, 0, 0, 0.000893, 0, 0.003796])
_SQUEEZE = np.sqrt(3) / 2  # the sine of that latitude, over the sine of the true one
_TINY = 1e-12  # keeps the antipode, which has no image, from dividing by zero

_MOST_VIEWS = 4  # one large, and three beside it
_WIDEST = 1.6  # a view's width over its height, which is at least 1
_FARTHEST_CORNER = 1.5  # as a chord: a little past the hemisphere, where shapes start to suffer
_RECENTRINGS = 4  # each brings the middle of the view much nearer to that of the locations
# The margin round N locations is this much, plus this over √N: few locations have wide regions.
_MARGIN, _MARGIN_OF_ONE = 0.1, 2.0
# The world is cut along Greenwich if that band has this many times fewer rows than the date line.
_BAND_DEGREES, _EMPTIER = 20, 3
# The bulk reaches this many times as far as nine points in ten. For a Gaussian, that is all of it.
_BULK_QUANTILE, _BULK_REACH = 0.9, 3
# A close-up earns its space if its magnification, times its share of all locations, is this much.
_LEAST_GAIN = 2.25
# A spot is a few pixels wide, yet holds a fair share of all locations. Its radius is a share of the
# view's. Its close-up reaches this many times its median radius: 7σ, for a Gaussian.
_SPOT_RADIUS, _SPOT_SHARE, _SPOT_REACH = 1 / 50, 0.02, 6
_FEWEST_LOCATIONS = 5  # fewer have no shape to show
_SAMPLED = 2000  # locations searched for spots; they give a share to within a per cent
_LATTICE = 41  # points a side, which shade the parts of a view where cells are few


def degrees_of(points: np.ndarray) -> np.ndarray:
    """The latitude and longitude of unit vectors, along the last axis."""
    x, y, z = np.moveaxis(points, -1, 0)
    return np.degrees(np.stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)], axis=-1))


def vectors_of(degrees: np.ndarray) -> np.ndarray:
    """The inverse of `degrees_of`."""
    return unit_vectors(*np.moveaxis(np.radians(degrees), -1, 0))


def centred(degrees: np.ndarray) -> np.ndarray:
    """The same angles, from −180° up to 180°."""
    return (degrees + 180) % 360 - 180


@dataclass(frozen=True)
class Azimuthal:
    """Lambert's projection: a point keeps its bearing from the centre, and lies a chord away.

    The rows of `axes` are the directions to the right, up the page, and of the centre.
    """

    axes: np.ndarray

    @classmethod
    def about(cls, centre: np.ndarray) -> "Azimuthal":
        """With north up."""
        longitude = np.arctan2(centre[1], centre[0])
        east = np.array([-np.sin(longitude), np.cos(longitude), 0])
        return cls(np.array([east, np.cross(centre, east), centre]))

    @property
    def centre(self) -> np.ndarray:
        return self.axes[2]

    def __call__(self, points: np.ndarray) -> np.ndarray:
        local = points @ self.axes.T
        return local[..., :2] * np.sqrt(2 / np.maximum(1 + local[..., 2:], _TINY))

    def inverse(self, xy: np.ndarray) -> np.ndarray:
        squares = np.sum(xy**2, axis=-1, keepdims=True)
        return np.concatenate([xy * np.sqrt(1 - squares / 4), 1 - squares / 2], -1) @ self.axes


@dataclass(frozen=True)
class EqualEarth:
    """Šavrič, Patterson and Jenny's map of the world, with this `meridian` down its middle."""

    meridian: float = 0

    @property
    def centre(self) -> np.ndarray:
        return vectors_of(np.array([0, self.meridian]))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        latitude, longitude = np.moveaxis(degrees_of(points), -1, 0)
        return equal_earth(latitude, centred(longitude - self.meridian))


def equal_earth(latitude: ArrayLike, east: ArrayLike) -> np.ndarray:
    """The image of a latitude, so many degrees `east` of the middle. Past ±180° is off the map."""
    parametric = np.arcsin(_SQUEEZE * np.sin(np.radians(latitude)))
    # Each parallel is stretched by as much as its neighbours were squeezed.
    x = np.radians(east) * np.cos(parametric) / (_SQUEEZE * _HEIGHT.deriv()(parametric))
    return np.stack(np.broadcast_arrays(x, _HEIGHT(parametric)), axis=-1)


@dataclass(frozen=True)
class View:
    """The rectangle from −`corner` to `corner` in a projection."""

    projection: Azimuthal | EqualEarth
    corner: np.ndarray

    @property
    def is_world(self) -> bool:
        return isinstance(self.projection, EqualEarth)

    def contains(self, points: np.ndarray, *, enlarged: float = 1) -> np.ndarray:
        # The first test keeps out the antipode, which may land anywhere.
        facing = self.is_world | (points @ self.projection.centre > -0.5)
        return facing & (abs(self.projection(points)) <= enlarged * self.corner).all(axis=-1)

    def lattice(self) -> np.ndarray:
        """Points of the sphere that cover the view evenly, out to its edges."""
        steps = np.linspace(-1, 1, _LATTICE)
        square = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        if isinstance(self.projection, Azimuthal):
            return self.projection.inverse(square * self.corner)
        return vectors_of(square * [89.99, 179.99] + [0, self.projection.meridian])


def choose_views(points: np.ndarray, counted: np.ndarray, rng: np.random.Generator) -> list[View]:
    """A view of all the points, and then close-ups of those that are `counted`.

    Repeats and weights play no part: it is the distinct locations that give a density its detail.
    """
    views, groups = [fit_view(points)], [np.unique(points[counted], axis=0)]
    for view, group in zip(views, groups, strict=True):  # both lists grow on the way
        for part in _hidden_parts(view, group, len(groups[0]), rng):
            if len(views) == _MOST_VIEWS:
                return views
            views.append(fit_view(group[part]))
            groups.append(group[part])
    return views


def fit_view(points: np.ndarray) -> View:
    """A view that holds the points with a margin: the world, if they span most of a hemisphere."""
    projection = Azimuthal.about(points[0])
    for _ in range(_RECENTRINGS):
        xy = projection(points)
        projection = Azimuthal.about(projection.inverse((xy.min(axis=0) + xy.max(axis=0)) / 2))
    pole = np.array([0, 0, np.copysign(1, projection.centre[2])])
    if (abs(projection(pole)) < abs(projection(points)).max(axis=0) / 2).all() and (
        pole @ projection.centre > 0.5
    ):
        projection = Azimuthal.about(pole)

    margin = 1 + _MARGIN + _MARGIN_OF_ONE / np.sqrt(len(points))
    width, height = margin * abs(projection(points)).max(axis=0)
    corner = np.array([max(width, height), max(height, width / _WIDEST)])
    if np.hypot(*corner) <= _FARTHEST_CORNER and (points @ projection.centre > 0).all():
        return View(projection, corner)
    east = abs(degrees_of(points)[:, 1])
    pacific = np.sum(east > 180 - _BAND_DEGREES) > _EMPTIER * np.sum(east < _BAND_DEGREES)
    extremes = equal_earth(np.array([0, 90]), np.array([180, 0]))
    return View(EqualEarth(180 if pacific else 0), extremes.max(axis=0))


def _hidden_parts(
    view: View, points: np.ndarray, total: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Masks of the groups that are too small to see: the bulk without outliers, and then spots.

    `points` are those in the view, out of a `total`.
    """

    def earns_a_view(part: np.ndarray) -> bool:
        if part.sum() < _FEWEST_LOCATIONS:
            return False
        zoom = view.corner[0] / fit_view(points[part]).corner[0]
        return bool(zoom * part.sum() / total > _LEAST_GAIN)

    unseen = np.ones(len(points), bool)
    if earns_a_view(bulk := _bulk(points)):
        unseen &= ~bulk
        yield bulk
    sample = rng.permutation(len(points))[:_SAMPLED]
    share_of_each, radius = len(points) / (len(sample) * total), view.corner[0]
    while len(sample := sample[unseen[sample]]):
        tree = KDTree(points[sample])
        counts = tree.query_ball_point(points[sample], _SPOT_RADIUS * radius, return_length=True)
        if counts.max() * share_of_each < _SPOT_SHARE:
            return
        chords = np.linalg.norm(points - points[sample[counts.argmax()]], axis=1)
        core = unseen & (chords <= _SPOT_RADIUS * radius)
        chords = np.linalg.norm(points - np.median(points[core], axis=0), axis=1)
        spot = unseen & (chords <= _SPOT_REACH * np.median(chords[core]))
        unseen &= ~(core | spot)
        if earns_a_view(spot):
            yield spot


def _bulk(points: np.ndarray) -> np.ndarray:
    """A mask of the points that are not far outliers."""
    chords = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    return chords <= _BULK_REACH * np.quantile(chords, _BULK_QUANTILE, method="lower")
