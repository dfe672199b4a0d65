"""The caller's data as a set of distinct points, and the distances to them.

The eigenmap needs only distances. They come from dense coordinates, from sparse ones, or from a
table that the caller made. In each case a point is one row of an array, and so is a *query*: any
point whose distances to the sample are wanted.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.extmath import row_norms

from lib.geometry import InputError
from lib.geometry.arrays import slices
from lib.learning.neighbours import nearest, squared_distances
from lib.learning.resolution import find_resolution, some_rows
from lib.learning.spectral.spectrum import PROBES

METRICS = ("euclidean", "cosine", "precomputed")

_BLOCK_ENTRIES = 2**20  # distances held at once: 8 MB
_MOST_ENTRIES_MADE_DENSE = 10**7  # 80 MB; coordinates allow quicker and more exact methods
_ROWS_FOR_A_MEDIAN = 1000
# Distances are known to about this share of a typical one, if they come from single precision or
# from dot products. Rows that are nearer than that are repeats.
_PRECISION = 1e-6
_ASYMMETRY = 1e-3  # of a typical distance: more than this is not rounding error


@dataclass(frozen=True)
class Sample:
    """Distinct points, as the rows of a sparse or dense array of coordinates."""

    rows: Any

    def __len__(self) -> int:
        return self.rows.shape[0]

    def subset(self, indices: np.ndarray) -> "Sample":
        """Some of the points."""
        return type(self)(self.rows[indices])

    def squares(self, queries: Any) -> np.ndarray:
        """The squared distance from each query to each point."""
        return euclidean_distances(queries, self.rows, squared=True)

    def between(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """The distance from the point i[n] to the point j[n], for each n."""
        return row_norms(self.rows[i] - self.rows[j])

    def blocks(self, queries: Any) -> Iterator[tuple[slice, np.ndarray]]:
        """The same, for a few queries at a time."""
        for block in slices(queries.shape[0], _BLOCK_ENTRIES // len(self)):
            yield block, self.squares(queries[block])

    def nearest(self, queries: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The squared distances and indices of each query's k nearest points, nearest first."""
        squares, found = np.empty((queries.shape[0], k)), np.empty((queries.shape[0], k), int)
        for block, table in self.blocks(queries):
            found[block] = np.argpartition(table, k - 1)[:, :k]
            squares[block] = np.take_along_axis(table, found[block], 1)
        order = np.argsort(squares)
        return np.take_along_axis(squares, order, 1), np.take_along_axis(found, order, 1)


class DenseSample(Sample):
    """Dense, centred coordinates. Only these have search trees and centres of mass."""

    def squares(self, queries: np.ndarray) -> np.ndarray:
        """The squared distance from each query to each point."""
        return squared_distances(queries, self.rows)

    def nearest(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The squared distances and indices of each query's k nearest points, nearest first."""
        distances, found = NearestNeighbors(n_neighbors=k).fit(self.rows).kneighbors(queries)
        return distances**2, found


@dataclass(frozen=True)
class DistanceTable(Sample):
    """Each row holds a point's distances to all the caller's points. `columns` are the sample's."""

    columns: np.ndarray

    def subset(self, indices: np.ndarray) -> "DistanceTable":
        """Some of the points."""
        unchanged = np.array_equal(indices, np.arange(len(self)))  # spares a copy of the table
        return self if unchanged else DistanceTable(self.rows[indices], self.columns[indices])

    def squares(self, queries: np.ndarray) -> np.ndarray:
        """The squared distance from each query to each point."""
        return queries[:, self.columns] ** 2

    def between(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """The distance from the point i[n] to the point j[n], for each n."""
        return self.rows[i, self.columns[j]]


class Encoding:
    """Turns the caller's arrays into queries, in the same way at `fit` and at `transform`."""

    def __init__(self, X: Any, metric: str) -> None:
        self._metric = metric
        self._is_sparse = sparse.issparse(X) and np.prod(X.shape) > _MOST_ENTRIES_MADE_DENSE
        self._origin = None
        if metric == "precomputed":
            _check_distances(X)
        elif not self._is_sparse:
            # Dot products lose digits far from the origin.
            some = X[some_rows(X.shape[0], _ROWS_FOR_A_MEDIAN)]
            self._origin = np.median(self.queries(some), axis=0)

    def queries(self, X: Any) -> Any:
        """The rows of `X`, ready to be compared with a sample."""
        if self._metric == "precomputed":
            if X.min() < 0:
                raise InputError("Negative values in data: precomputed distances are at least 0")
            return X
        if self._metric == "cosine":
            X = _unit_rows(X)
        if self._is_sparse:
            return sparse.csr_array(X)
        X = X.toarray() if sparse.issparse(X) else X
        return X if self._origin is None else X - self._origin

    def distinct(self, queries: Any) -> tuple[Sample, np.ndarray, float]:
        """The sample without repeats, each row's point in it, and the coarsest step of rounding."""
        if self._metric == "precomputed":
            return _without_repeats(DistanceTable(queries, np.arange(len(queries))))
        if self._is_sparse:
            return _without_repeats(Sample(queries))
        resolution = find_resolution(queries)
        step = float(resolution.steps.max())
        return DenseSample(queries[resolution.distinct]), resolution.group, step


def _unit_rows(X: Any) -> Any:
    """Rows of length 1, between which r² = 2(1 − cos θ)."""
    norms = row_norms(X)
    if not norms.all():
        raise InputError(
            f"{np.sum(norms == 0):,} rows of X are all zero, and have no direction: "
            'drop them, or use metric="euclidean"'
        )
    return sparse.diags_array(1 / norms) @ X


def _check_distances(X: np.ndarray) -> None:
    if X.shape[0] != X.shape[1]:
        raise InputError(f"precomputed distances must form a square matrix, got shape {X.shape}")
    some = some_rows(len(X), _ROWS_FOR_A_MEDIAN)
    slack = _ASYMMETRY * abs(X[some]).mean()
    if X.diagonal().max() > slack:
        raise InputError("precomputed distances must be 0 on the diagonal: are these similarities?")
    if abs(X[some] - X[:, some].T).max() > slack:
        raise InputError("precomputed distances must be symmetric: pass (X + X.T) / 2")


def _without_repeats(sample: Sample) -> tuple[Sample, np.ndarray, float]:
    """`Encoding.distinct` from distances alone, which do not show rounding."""
    some = sample.squares(sample.rows[some_rows(len(sample), PROBES)])
    negligible = _PRECISION**2 * np.median(some[some > 0]) if some.any() else 0
    # Each row is linked to the first that is as good as equal to it, which may be itself.
    first = np.arange(len(sample))
    for block, squares in sample.blocks(sample.rows):
        squares[np.arange(len(squares)), first[block]] = 0
        first[block] = np.argmax(squares <= negligible, axis=1)
    shape = (len(sample), len(sample))
    links = sparse.csr_array((np.ones(len(sample)), first, np.arange(len(sample) + 1)), shape)
    _, group = connected_components(links, directed=False)
    _, distinct = np.unique(group, return_index=True)
    return sample.subset(distinct), group, 0.0


# A large sample summed up by a few thousand landmarks.
#
# The sample is cut into small cells. Each cell's landmark is its centre of mass, and stands for all
# its points. A kernel much wider than the cells hardly notices: the error is of second order.

# Factors on the radius when there are too few cells, or too many. Growth is the gentler, since
# wider cells cost accuracy and narrower ones only time.
_SHRINK = 0.7
_GROW = 1.15
_MOST_SHRINKS = 100  # a bound is needed, as points can be too close to tell apart
_CANDIDATES_AT_ONCE = 1024  # compared with each other, at a cost of its square
_EARLY_POINTS = 8192  # a few times the most cells, so their net covers most other points


@dataclass(frozen=True)
class Landmarks:
    """Weighted points that stand for a sample.

    Attributes
    ----------
    centres : Sample
        Where the landmarks are.
    masses : ndarray of shape (M,)
        How many points each stands for.
    of_point : ndarray of shape (N,)
        The landmark of each point.
    coarse : bool
        Whether the cells had to be wider than was asked for.
    """

    centres: Sample
    masses: np.ndarray
    of_point: np.ndarray
    coarse: bool = False


def drawn_landmarks(sample: Sample, most: int) -> Landmarks:
    """Each point as its own landmark, or `most` of them at random: a smaller sample, in effect."""
    if len(sample) <= most:
        return Landmarks(sample, np.ones(len(sample)), np.arange(len(sample)))
    drawn = sample.subset(some_rows(len(sample), most))
    return Landmarks(drawn, np.ones(most), drawn.nearest(sample.rows, 1)[1][:, 0])


def choose_landmarks(
    points: np.ndarray, radius: float, fewest: int, most: int, rng: np.random.Generator
) -> Landmarks:
    """Landmarks for cells of `radius`, changed as need be to make between `fewest` and `most`."""
    order = rng.permutation(len(points))
    net = _greedy_net(points, order, radius, most)
    for _ in range(_MOST_SHRINKS):
        if len(net) >= fewest:
            break
        radius *= _SHRINK
        net = _greedy_net(points, order, radius, most)
    coarse = len(net) > most
    while len(net) > most:
        radius *= _GROW
        net = _greedy_net(points, order, radius, most)

    _, cell_of_point = nearest(points, points[net])
    # Rounding can leave a cell empty, so number only those that hold a point.
    occupied = np.bincount(cell_of_point) > 0
    of_point = (np.cumsum(occupied) - 1)[cell_of_point]
    masses = np.bincount(of_point).astype(float)
    # Column i has one entry: the share of point i in its landmark.
    averaging = sparse.csc_array((1 / masses[of_point], of_point, np.arange(len(points) + 1)))
    return Landmarks(DenseSample(averaging @ points), masses, of_point, coarse)


def _greedy_net(points: np.ndarray, order: np.ndarray, radius: float, most: int) -> list[int]:
    """Take each point in turn unless a taken one is within `radius`; give up beyond `most`."""

    def not_covered(candidates: np.ndarray, taken: list[int]) -> np.ndarray:
        if not taken or not len(candidates):
            return candidates
        distances, _ = nearest(points[candidates], points[taken])
        return candidates[distances > radius]

    net: list[int] = []
    # Early points cover most of the rest, so the rest are only looked at when those are settled.
    for candidates in np.split(order, [_EARLY_POINTS]):
        waiting = not_covered(candidates, net)
        while len(waiting):
            taken = _net_of_batch(points, waiting[:_CANDIDATES_AT_ONCE], radius)
            net += taken
            if len(net) > most:
                return net
            waiting = not_covered(waiting[_CANDIDATES_AT_ONCE:], taken)
    return net


def _net_of_batch(points: np.ndarray, batch: np.ndarray, radius: float) -> list[int]:
    """The same rule among a few points, whose distances fit in one matrix."""
    close = squared_distances(points[batch], points[batch]) <= radius**2
    covered = np.zeros(len(batch), bool)
    taken = []
    for position, index in enumerate(batch):
        if not covered[position]:
            taken.append(index)
            covered |= close[position]
    return taken
