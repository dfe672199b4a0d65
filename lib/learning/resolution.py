"""The resolution of a sample: the scale below which it shows how it was recorded.

A bandwidth or a neighbour's distance below that scale measures the recording, not the manifold.
Two things set it, and independent draws from a density show neither:

- *Repeats.* A row is stored again, exactly or with a small error, such as that of single precision.
  Its repeats are then far nearer to it than any other row is.
- *Rounding.* The values of a column are whole multiples of a step apart. If the grid was turned or
  bent afterwards, it still shows in neighbours that are exactly equally far.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.special import bdtrc

from lib.learning.neighbours import find_neighbours

# Rows whose neighbours are examined. This many show any fault that touches 1% of the rows.
_MOST_CENTRES = 1000
# Neighbours examined. A larger group than this is a cluster, unless it is negligibly small.
_NEIGHBOURS = 32
# Negligible, as a share of the usual distance to the last of those neighbours.
_NEGLIGIBLE = 1e-4
# A large group within this share of the sample's size differs only as single precision does.
_PRECISION = 2e-7
# Repeats are at least this many times nearer to each other than to any other row.
_ISOLATION = 4
# The chance, at each radius tried, that independent points pass for repeats.
_FALSE_ALARM = 1e-7
# Columns of the projection in which repeats are first sought: few enough for a k-d tree.
_PROJECTED_COLUMNS = 6
# A column is on a grid if this share of its gaps lie this close to a whole number of steps.
# The slack allows for a few stray values, and for a grid that was stored in single precision.
_ON_GRID, _STEP_SLACK = 0.8, 0.02
# A grid may have been rounded again, as compass points are to whole degrees: 0, 23, 45, 68, …
# Then every gap must be this close. Random gaps are not, if they are this many or all one step.
_ROUGH_SLACK, _FEWEST_ROUGH_GAPS = 0.1, 5
# Rows whose values are searched for a step: a grid too fine to show in these does no harm.
_MOST_VALUES = 20_000
# Lengths that differ by less than this share are equal, as far as single precision can tell.
_TIE = 1e-5
# A grid shows in ties among the first few neighbours of at least this share of the rows.
_TIED_NEIGHBOURS, _TIED_SHARE = 4, 0.25


@dataclass(frozen=True)
class Resolution:
    """What `find_resolution` returns. Lengths are in the data's units.

    Attributes
    ----------
    distinct : ndarray of shape (M,)
        One row of each group of repeats, in an order that does not depend on that of the rows.
    group : ndarray of shape (N,)
        For each row, the position of its group in `distinct`.
    repeat_radius : float
        The longest distance that was taken to part two repeats; 0 if all repeats are exact.
    steps : ndarray of shape (D,)
        The step to which each column is rounded; 0 if it is not, or has only two values.
    spacing : float
        The usual distance to the nearest neighbour, if neighbours tie as on a grid; otherwise 0.
        It is 0 too when the rounding is much finer than the gaps between points.
    """

    distinct: np.ndarray
    group: np.ndarray
    repeat_radius: float
    steps: np.ndarray
    spacing: float

    @property
    def cell(self) -> float:
        """The diameter of the region that rounding sends to one point; 0 without rounding."""
        return max(float(np.hypot.reduce(self.steps)), self.spacing)

    def spread_over_cells(self, X: np.ndarray) -> np.ndarray:
        """Each row moved to a uniform point of its cell, which undoes rounding as far as can be."""
        # Where the grid does not follow the columns, a cube of the same diameter stands in.
        widths = self.steps if self.cell > self.spacing else self.cell / np.sqrt(X.shape[1])
        return X + widths * np.random.default_rng(0).uniform(-0.5, 0.5, X.shape)


def find_resolution(X: np.ndarray) -> Resolution:
    """The repeats and the rounding in the rows of a finite array `X`, of shape (N, D).

    The time is about linear in N, unless many rows have near repeats in many columns.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> len(find_resolution(np.vstack([X, X[:100] + 1e-6])).distinct)
    500
    >>> find_resolution(X.round(1)).steps.round(6).tolist()
    [0.1, 0.1]
    """
    X = np.asarray(X, dtype=float)
    distinct, group = distinct_rows(X)
    if len(distinct) <= _TIED_NEIGHBOURS:
        return Resolution(distinct, group, 0.0, np.zeros(X.shape[1]), 0.0)
    points, unit = standardized(X[distinct])

    distances = _sampled_distances(points)
    negligible = _NEGLIGIBLE * float(np.median(distances[:, -1]))
    radius = max(_isolation_radius(distances), negligible)
    precision_radius = max(negligible, _PRECISION)
    repeat_radius = 0.0
    if distances.min() <= radius or distances[:, -1].min() <= precision_radius:
        labels, repeat_radius = _link_repeats(points, radius, precision_radius)
        _, first = np.unique(labels, return_index=True)
        distinct, group = distinct[first], labels[group]
        distances = _sampled_distances(points[first])
    steps = column_steps(X[distinct], repeats=len(distinct) < len(X))
    return Resolution(distinct, group, unit * repeat_radius, steps, unit * _grid_spacing(distances))


def distinct_rows(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row of each set of equal rows, in sorted order, and each row's position among those."""
    order = np.argsort(X[:, 0])
    # Only the rows that tie in the first column need the slower sort by whole rows.
    ties = np.diff(X[order, 0]) == 0
    tied = np.append(ties, False) | np.append(False, ties)
    rows = np.sort(order[tied])
    order[tied] = rows[np.lexsort(X[rows].T[::-1])]
    is_new = np.ones(len(X), dtype=bool)
    later = np.flatnonzero(ties) + 1
    is_new[later] = (X[order[later]] != X[order[later - 1]]).any(axis=1)
    group = np.empty(len(X), dtype=int)
    group[order] = np.cumsum(is_new) - 1
    return order[is_new], group


def standardized(X: np.ndarray) -> tuple[np.ndarray, float]:
    """`X` centred and scaled, so that its squared distances keep their digits, and the scale."""
    X = X - np.median(X[some_rows(len(X), _MOST_CENTRES)], axis=0)
    unit = float(np.median(abs(X[some_rows(len(X), _MOST_CENTRES)]).max(axis=1))) or 1.0
    return X / unit, unit


def some_rows(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` rows. The draw is fixed, so the same data give the same result."""
    if count <= most:
        return np.arange(count)
    return np.random.default_rng(0).choice(count, most, replace=False)


def column_steps(X: np.ndarray, *, repeats: bool = False) -> np.ndarray:
    """The step to which each column is rounded, or 0. `repeats` says that rows were merged."""
    steps = np.zeros(X.shape[1])
    for j, column in enumerate(X[some_rows(len(X), _MOST_VALUES)].T):
        values = np.unique(column)
        gaps = np.diff(values)
        gaps = gaps[gaps > _TIE * (values[-1 - len(values) // 4] - values[len(values) // 4])]
        # Evenly spaced values that never repeat were chosen so, not rounded.
        if len(gaps) < 2 or (len(values) == len(column) and not repeats):
            continue
        step = np.quantile(gaps, 0.25, method="lower")  # most gaps are one step, if it matters
        multiples = np.maximum(np.round(gaps / step), 1)
        if np.mean(abs(gaps / step - multiples) < _STEP_SLACK) >= _ON_GRID:
            steps[j] = step
        elif len(gaps) >= _FEWEST_ROUGH_GAPS or multiples.max() == 1:
            step = gaps.sum() / multiples.sum()
            steps[j] = step if np.all(abs(gaps / step - multiples) < _ROUGH_SLACK) else 0
    return steps


def _sampled_distances(points: np.ndarray) -> np.ndarray:
    """The distances from some of the points to their neighbours, a row for each."""
    k = min(_NEIGHBOURS, len(points) - 1)
    return find_neighbours(points, k, some_rows(len(points), _MOST_CENTRES))[0]


def _isolation_radius(distances: np.ndarray) -> float:
    """A radius that holds small groups with empty space around them, or 0 if there is none.

    In any dimension, a point that falls in a ball falls within 1/`_ISOLATION` of its radius with
    a chance of at most 1/`_ISOLATION`. Repeats do so nearly always.
    """
    # The groups must be many: a few, however tight, are the clusters of the data.
    distances = distances[:, : max(len(distances) // 10, 2)]
    nearest, farthest = distances[:, 0], distances[:, -1]
    shortest = max(nearest.min(), _NEGLIGIBLE * np.median(farthest))
    best, most_isolated = 0.0, 0
    for radius in 2 ** np.arange(np.log2(shortest), np.log2(farthest.max()), 0.5):
        outer = _ISOLATION * radius
        occupied = (nearest <= outer) & (outer < farthest)
        in_shell = ((radius < distances) & (distances <= outer)).any(axis=1)
        isolated = np.sum(occupied & ~in_shell)
        # A pair is seen from both its ends, so only half of the centres are independent.
        chance = bdtrc(isolated // 2 - 1, occupied.sum() // 2, 1 / _ISOLATION)
        if chance < _FALSE_ALARM and isolated > max(occupied.sum() / 2, most_isolated):
            best, most_isolated = float(radius), isolated
    return best


def _link_repeats(
    points: np.ndarray, radius: float, precision_radius: float
) -> tuple[np.ndarray, float]:
    """A label that repeats share, and the longest link between two of them."""
    suspects = _near_in_projection(points, max(radius, precision_radius))
    distances, found = find_neighbours(points, min(_NEIGHBOURS, len(points) - 1), suspects)
    # Where even the last neighbour is near, the points are one much repeated row or a tight
    # cluster.
    last = distances[:, -1]
    reach = np.select([last <= precision_radius, last > 2 * radius], [precision_radius, radius], 0)
    rows, ranks = np.nonzero(distances <= reach[:, None])
    ends = suspects[rows], found[rows, ranks]
    links = coo_array((np.ones(len(rows)), ends), shape=(len(points), len(points)))
    _, labels = connected_components(links, directed=False)
    return labels, float(distances[rows, ranks].max(initial=0))


def _near_in_projection(points: np.ndarray, radius: float) -> np.ndarray:
    """Rows that may have another within `radius`: they do in a projection, which is quick."""
    directions = np.random.default_rng(0).normal(size=(points.shape[1], _PROJECTED_COLUMNS))
    projected = points @ np.linalg.qr(directions).Q
    distances, _ = KDTree(projected).query(projected, 2, distance_upper_bound=(1 + _TIE) * radius)
    return np.flatnonzero(np.isfinite(distances[:, 1]))


def _grid_spacing(distances: np.ndarray) -> float:
    """The usual distance to the nearest neighbour, if neighbours tie; otherwise 0."""
    first = distances[:, :_TIED_NEIGHBOURS]
    tied = (np.diff(first) < _TIE * first[:, 1:]).any(axis=1)
    return float(np.median(first[tied, 0])) if tied.mean() >= _TIED_SHARE else 0.0
