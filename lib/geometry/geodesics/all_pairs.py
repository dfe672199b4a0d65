"""Geodesic distances between all pairs of points: each solved in full, or all from one graph.

For the second, the points are joined to a graph that covers them, and to their nearest neighbours.
One run of Dijkstra's method then gives a whole row of distances. Being the distances of a graph,
they are symmetric and obey the triangle inequality.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.sparse import block_diag, csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from lib.geometry.arrays import TINY, Field, as_rows, as_table, slices, spread_out
from lib.geometry.curves import line
from lib.geometry.errors import InputError
from lib.geometry.geodesics.first_guesses import graph_over, graphs_of
from lib.geometry.geodesics.geodesic import ADVICE, PAIRS_AT_ONCE, Problem, solve_all
from lib.geometry.geodesics.graphs import (
    ChordGraph,
    Fineness,
    Graph,
    Lattice,
    Route,
    both_ways,
    routes_through,
)
from lib.geometry.geodesics.solution import LOOSEST_RTOL
from lib.geometry.metrics import Metric, as_metric, speed
from lib.geometry.pullbacks import as_pullback

# Each batch sends the metric to a worker, and moves the progress bar.
_MOST_BATCHES = 100
_SMALLEST_BATCH = 4

_MOST_REPAIRS = 6  # one repair can reveal the next, but seldom for long
_REPAIR_ABOVE = 2 * LOOSEST_RTOL  # a detour that saves less may be only the solver's error
_TRIANGLE_RTOL = 1e-3  # what is promised of converged distances
_ROUNDING = 1e-7  # of the largest distance: a length of zero is computed as about this
_SAMPLED_PAIRS = 60  # three of them lie above a 95th percentile
_OUTLINE_TIMES = np.linspace(0, 1, 25)  # enough of each curve to start from, in little memory


@dataclass(frozen=True)
class DistanceMatrix:
    """The distances between all pairs of points, as made by `distance_matrix`.

    Attributes
    ----------
    distances : ndarray of shape (N, N)
        The geodesics' lengths. It is symmetric.
    converged : ndarray of bool, shape (N, N)
        Whether each geodesic converged. If not, its distance is only an upper bound. With the
        graph method, whether a path was found.
    error : float or None
        With the graph method, the 95th percentile of the relative error, on a sample of pairs
        whose geodesics were solved in full.

    Examples
    --------
    >>> from lib.geometry import PullbackMetric, distance_matrix
    >>> found = distance_matrix(PullbackMetric(lambda z: z), [[0, 0], [3, 4]])
    >>> found.distances[0].round(6), found.converged[0]
    (array([0., 5.]), array([ True,  True]))
    """

    distances: np.ndarray
    converged: np.ndarray
    error: float | None = None


def distance_matrix(
    metric: Metric | Field,
    points: ArrayLike,
    *,
    method: str = "geodesic",
    rtol: float | None = None,
    n_jobs: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> DistanceMatrix:
    """The length of the geodesic between every two points.

    By default each pair is solved as by `geodesic`. A pair that turns out nearer by way of a third
    point was caught in a local minimum, and is solved again from that detour. So the converged
    distances obey the triangle inequality to 1e-3, and each is the length of a curve.

    That suits up to a hundred points. For thousands, the graph method takes shortest paths in one
    graph: a lattice in two dimensions, and the points with their neighbours in more. Sixty pairs
    are solved in full, to remove the paths' common excess and to measure the `error` that is left.
    These distances may be a little too short or too long, and obey the triangle inequality exactly.

    Parameters
    ----------
    metric : Metric or callable
        From points (N, d) to matrices (N, d, d).
    points : array_like of shape (N, d)
        One point a row.
    method : {"geodesic", "graph"}, default "geodesic"
        Accurate, or fast.
    rtol : float, optional
        The relative error to aim for, as in `geodesic`.
    n_jobs : int, optional
        The number of joblib's workers. It does not change the numbers. A PyTorch module is run in
        batches, on PyTorch's own threads, whatever this is.
    progress : callable, optional
        Called as ``progress(done, total)`` as pairs are finished, or rows with the graph method.

    Returns
    -------
    DistanceMatrix

    Raises
    ------
    InputError
        If an argument is malformed, or the metric is not valid at a point on the way.

    Warns
    -----
    RuntimeWarning
        Once, with their number, if any geodesics did not converge.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import Metric, distance_matrix
    >>> half_plane = Metric(lambda z: np.eye(2) / z[:, 1, None, None] ** 2)
    >>> points = [[0, 1], [0, np.e], [0, np.e**3]]
    >>> distance_matrix(half_plane, points).distances.round(6)
    array([[0., 1., 3.],
           [1., 0., 2.],
           [3., 2., 0.]])
    """
    metric, points = as_metric(metric), as_table(points, "points")
    if metric.points is not None:
        as_rows(points, "points", metric.points.shape[1])
    metric(points)  # a fault at a point should not wait for its turn
    if method not in ("geodesic", "graph"):
        raise InputError(f'method must be "geodesic" or "graph", got {method!r}')
    problem = Problem(metric, rtol)
    if _is_network(problem):
        n_jobs = 1
    elif n_jobs not in (None, 1) and not problem.is_batched(points):
        with threadpool_limits(1):
            problem.graphs = graphs_of(metric)  # once, and not in every worker
    if method == "graph":
        return _calibrated(problem, points, graph_distances(metric, points, n_jobs, progress))

    table = _Table(problem, points, n_jobs)
    pairs = list(combinations(range(len(points)), 2))
    table.improve([_Task(i, j) for i, j in pairs], progress)
    table.repair()
    if not table.converged.all():
        warnings.warn(
            f"{(~table.converged).sum() // 2} of {len(pairs)} geodesics did not converge, so their "
            f"distances are only upper bounds. {ADVICE}",
            RuntimeWarning,
            stacklevel=2,
        )
    return DistanceMatrix(table.distances, table.converged)


def _calibrated(problem: Problem, points: np.ndarray, distances: np.ndarray) -> DistanceMatrix:
    """A graph's paths zigzag. Shorten them all by the median excess of a sample, solved in full."""
    sample = qmc.Halton(2, scramble=False).integers(len(points), n=_SAMPLED_PAIRS + 1)
    pairs = [(i, j) for i, j in np.unique(np.sort(sample), axis=0) if 0 < distances[i, j] < np.inf]
    answers = _solve_batch(problem, points, [_Task(i, j) for i, j in pairs])
    lengths = [answer.length for answer in answers]
    found = zip(pairs, lengths, strict=True)
    ratios = np.array([distances[pair] / length for pair, length in found if length > 0] or [1])
    distances /= np.median(ratios)
    error = np.quantile(abs(ratios / np.median(ratios) - 1), 0.95, method="higher")
    return DistanceMatrix(distances, np.isfinite(distances), float(error))


class _Task(NamedTuple):
    i: int
    j: int
    corners: np.ndarray | None = None  # of a polygon to start from


class _Answer(NamedTuple):
    length: float
    converged: bool
    outline: np.ndarray


class _Table:
    """The shortest curve found so far between every two points."""

    def __init__(self, problem: Problem, points: np.ndarray, n_jobs: int | None) -> None:
        self._problem = problem
        self._points = points
        self._n_jobs = n_jobs
        self._outlines: dict[tuple[int, int], np.ndarray] = {}
        self.distances = np.where(np.eye(len(points)), 0, np.inf)
        self.converged = np.ones(self.distances.shape, dtype=bool)

    def improve(
        self, tasks: list[_Task], progress: Callable[[int, int], object] | None = None
    ) -> None:
        """Solve the tasks, and keep each curve that is shorter than the one known."""
        for (i, j, _), answer in zip(tasks, self._answers(tasks, progress), strict=True):
            if answer.length < self.distances[i, j]:
                self.distances[i, j] = self.distances[j, i] = answer.length
                self.converged[i, j] = self.converged[j, i] = answer.converged
                self._outlines[i, j] = answer.outline
                self._outlines[j, i] = answer.outline[::-1]

    def repair(self) -> None:
        """Solve again the pairs that break the triangle inequality, and flag any that still do."""
        tried = set()
        for _ in range(_MOST_REPAIRS):
            tasks = []
            for i, j, k in _short_cuts(self.distances, _REPAIR_ABOVE):
                if (i, j, k) not in tried:
                    tried.add((i, j, k))
                    detour = np.concatenate([self._outlines[i, k], self._outlines[k, j][1:]])
                    tasks.append(_Task(i, j, detour))
            self.improve(tasks)
        for i, j, _ in _short_cuts(self.distances, _TRIANGLE_RTOL):
            self.converged[i, j] = self.converged[j, i] = False

    def _answers(
        self, tasks: list[_Task], progress: Callable[[int, int], object] | None
    ) -> list[_Answer]:
        if not tasks:
            return []
        size = max(_SMALLEST_BATCH, math.ceil(len(tasks) / _MOST_BATCHES))
        if self._problem.is_batched(self._points):
            size = PAIRS_AT_ONCE
        batches = (tasks[rows] for rows in slices(len(tasks), size))
        jobs = (delayed(_solve_batch)(self._problem, self._points, batch) for batch in batches)
        answers: list[_Answer] = []
        for finished in Parallel(n_jobs=self._n_jobs, return_as="generator")(jobs):
            answers += finished
            if progress:
                progress(len(answers), len(tasks))
        return answers


def _short_cuts(distances: np.ndarray, share: float) -> Iterator[tuple[int, int, int]]:
    """Each i < j whose best detour, through k, is shorter by more than `share`."""
    rounding = _ROUNDING * distances.max()
    for i, row in enumerate(distances):
        detours = row[:, None] + distances
        for j in np.flatnonzero(detours.min(axis=0) * (1 + share) + rounding < row):
            if i < j:
                yield i, int(j), int(detours[:, j].argmin())


def _solve_batch(problem: Problem, points: np.ndarray, tasks: list[_Task]) -> list[_Answer]:
    pairs = np.array([points[[i, j]] for i, j, _ in tasks])
    guesses = [None if task.corners is None else _route(problem, task.corners) for task in tasks]
    # BLAS sums in another order on more threads, which would change the last digits.
    with nullcontext() if _is_network(problem) else threadpool_limits(1):
        solutions = solve_all(problem, pairs, guesses)
    return [
        _Answer(each.length, each.converged, each.ends[0] + each.offset(_OUTLINE_TIMES))
        for each in solutions
    ]


def _route(problem: Problem, corners: np.ndarray) -> Route:
    if problem.pullback and problem.is_batched(corners):
        images = problem.pullback.images(corners)
        return Route(corners, problem.pullback.chord_lengths(corners, images))
    return routes_through(problem.metric, corners[None])[0]


def _is_network(problem: Problem) -> bool:
    """Whether the work is PyTorch's, which uses all cores by itself."""
    return bool(problem.pullback and problem.pullback.decoder.is_network)


_FINENESS = Fineness(core=128, margin=8, reach=4)  # 48 directions: at most 0.8% too long
_NEIGHBOURS_IN_PLANE = 12  # for pairs that are nearer to each other than to the lattice's nodes
_NEIGHBOURS_ABOVE = 60  # without a lattice, these alone must offer every direction
_CHORDS_PER_EDGE = 3  # through a network; they cut corners about as much as a geodesic does
_CHORD_EDGES = 40_000  # a network's codes lie far apart, so join as many pairs as time allows
_PIECES_OF_LINE = 4096
_TRIAL_SOURCES = 40  # their paths show which parts of the graph are worth searching
_ROWS_AT_ONCE = 100  # each has an entry for every vertex, and each batch moves the progress bar
_POINTS_AT_ONCE = 1000  # to be linked; a roadmap compares each with all its vertices


def graph_distances(
    metric: Metric,
    points: np.ndarray,
    n_jobs: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> np.ndarray:
    """The distances (N, N) between points (N, d)."""
    distinct, point_of_row = np.unique(points, axis=0, return_inverse=True)
    if points.shape[1] == 1:
        positions = _positions_on_line(metric, distinct[:, 0])[point_of_row]
        return abs(positions[:, None] - positions)

    count, edges = len(distinct), _edges_with(metric, distinct)
    if count > 2 * _TRIAL_SOURCES:
        edges = _without_idle_vertices(edges, distinct)
    blocks = slices(count, _ROWS_AT_ONCE)
    jobs = (delayed(_rows_from)(edges, rows, count) for rows in blocks)
    distances = np.empty((count, count))
    for rows, found in zip(blocks, Parallel(n_jobs, return_as="generator")(jobs), strict=True):
        distances[rows] = found
        if progress:
            progress(rows.stop, count)
    distances = np.minimum(distances, distances.T)  # the two ways differ by rounding
    return distances[np.ix_(point_of_row, point_of_row)]


def _positions_on_line(metric: Metric, z: np.ndarray) -> np.ndarray:
    """The length from the first of the increasing `z` to each."""
    cuts = np.union1d(z, np.linspace(z[0], z[-1], _PIECES_OF_LINE + 1))[:, None]
    pieces = speed(metric((cuts[1:] + cuts[:-1]) / 2), np.diff(cuts, axis=0))
    return np.cumsum([0, *pieces])[np.searchsorted(cuts[:, 0], z)]


def _edges_with(metric: Metric, points: np.ndarray) -> csr_array:
    """The edges of a graph whose first vertices are the `points`."""
    covered = points if metric.points is None else np.concatenate([points, metric.points])
    graph = _graph_over(metric, covered)
    vertices = np.concatenate([points, graph.vertices])
    if isinstance(graph, Lattice):
        among, n_neighbours = points, _NEIGHBOURS_IN_PLANE
    elif isinstance(graph, ChordGraph):
        among, n_neighbours = points, max(_NEIGHBOURS_ABOVE, _CHORD_EDGES // len(points))
    else:
        among, n_neighbours = vertices, _NEIGHBOURS_ABOVE

    ranks = np.arange(min(n_neighbours + 1, len(among))) + 1
    tree = KDTree(graph.grid_coordinates(among))
    _, nearest = tree.query(graph.grid_coordinates(points), k=ranks)
    neighbours = np.column_stack([np.repeat(np.arange(len(points)), len(ranks)), nearest.ravel()])
    pairs = np.concatenate([neighbours, *_links(graph, points)])
    i, j = np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0).T
    lengths = graph.measure(metric, vertices[i], vertices[j])
    own = block_diag([csr_array((len(points), len(points))), graph.edges], format="csr")
    return own + both_ways(i, j, lengths, len(vertices))


def _graph_over(metric: Metric, points: np.ndarray) -> Graph:
    pullback = as_pullback(metric)
    if pullback and points.shape[1] > 2 and pullback.is_rough_along(line(*points[[0, -1]])):
        return ChordGraph(pullback, points, _CHORDS_PER_EDGE)
    return graph_over(metric, points, _FINENESS)


def _links(graph: Graph, points: np.ndarray) -> list[np.ndarray]:
    """Pairs of a point and a vertex of the graph, with the vertices numbered after the points."""
    return [
        np.column_stack(graph.links(points[rows])) + [rows.start, len(points)]
        for rows in slices(len(points), _POINTS_AT_ONCE)
    ]


def _without_idle_vertices(edges: csr_array, points: np.ndarray) -> csr_array:
    """Keep the vertices on or beside a shortest path from a few of the points to all the rest."""
    sources = spread_out(points / (np.ptp(points, axis=0) + TINY), _TRIAL_SOURCES)
    used = np.zeros(edges.shape[0], dtype=bool)
    for previous in dijkstra(edges, indices=sources, return_predecessors=True)[1]:
        front = np.arange(len(points))
        while len(front := np.unique(front[front >= 0])):  # a path's start has a negative one
            used[front] = True
            front = previous[front]
    kept = used | (edges @ used > 0)
    return edges[kept][:, kept]


def _rows_from(edges: csr_array, rows: slice, count: int) -> np.ndarray:
    return dijkstra(edges, indices=np.arange(rows.start, rows.stop))[:, :count].copy()
