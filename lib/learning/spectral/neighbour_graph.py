"""The graph that joins each point to its nearest neighbours.

A point's *reach* is the distance to the last of them. It shrinks where points are dense, so the
graph follows a sample as closely as the sample allows. That makes it the ground for local
bandwidths, and a check on wider kernels. Where layers of a surface lie within reach of each other,
tangent planes tell them apart, and a point's neighbours are taken from its own.
"""

import math
from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from lib.geometry import InputError
from lib.learning.resolution import some_rows
from lib.learning.spectral.diffusion_map import NEGLIGIBLE_EXPONENT
from lib.learning.spectral.samples import DenseSample, Sample
from lib.learning.spectral.spectrum import (
    FEWEST_MODES,
    OUTLIER,
    PROBES,
    Spectrum,
    largest_outlier_group,
    slowest_modes,
)
from lib.learning.tangents import Layers, find_layers

# Fewer neighbours let a graph fall apart by chance, and more let it cut across folds.
USUAL_NEIGHBOURS = 10
_POINTS_PER_NEIGHBOUR = 12  # in a tiny sample, ten neighbours would not be near
_MOST_NEIGHBOURS_FOR_ROUNDING = 80
_STEPS_TO_REACH = 1.2  # a reach of over one step of rounding joins a grid's lines to each other

# In a chain, such as the frames of a film, this share of the links to two neighbours are mutual.
# Among random points it is about two thirds.
_CHAIN_SHARE = 0.95
# Of the second neighbour's distance to the first's. Less is a sign of a grid: among random points
# the median is 2^(1/d).
_REGULAR_RATIO = 1.1

_EXPONENT_AT_REACH = 2.0  # r²/4t for the last neighbour, whose weight is then 14%
_SHORTEST_SQUARE = 1e-16  # of a typical one: dot products can round a short distance to 0

# An outlier's reach is this many times the usual one. A nearer one does no harm to the graph, but
# would be credited with much of the manifold's volume.
_FAR_OUTLIER, _NEAR_OUTLIER = 10.0, 4.0
_USUAL_SHARE = 0.9  # of the points, which have no more than the usual reach
# A gap of this many reaches is no accident: along a curve its chance is 1e-7 for each point.
_REAL_GAP = 2.0

_LAYERS_SEARCHED = 3  # a point's own, and one on either side


class NeighbourGraph:
    """The nearest neighbours among at most `most_points` of a sample, outliers apart.

    `k` is their number. If it is None, it is chosen to see past a `step` of rounding.

    Attributes
    ----------
    points : Sample
        The graph's M points.
    indices : ndarray of shape (M,)
        Where they are in the sample.
    k : int
        The number of neighbours.
    squares, found : ndarray of shape (M, k)
        The squared distances to each point's neighbours, nearest first, and their indices.
    """

    def __init__(self, sample: Sample, k: int | None, step: float, most_points: int) -> None:
        self._sample = sample
        self._drawn = np.sort(some_rows(len(sample), most_points))
        self.points = sample.subset(self._drawn)
        self.k = min(k, len(self.points) - 1) if k else self._fewest_neighbours(step)
        self._layers: Layers | None = None
        self.squares, self.found = self.neighbours(self.k)
        if isinstance(sample, DenseSample):
            self._layers = find_layers(self.points.rows, self.found)
        if self._layers:
            self.squares, self.found = self.neighbours(self.k)

        self._kept = np.arange(len(self._drawn))
        self._keep_only(self._remoteness() <= _FAR_OUTLIER)
        if k is None and _is_a_chain(self.found[:, :2]):  # more neighbours could only cut across
            self.k, self.squares, self.found = 2, self.squares[:, :2], self.found[:, :2]

    def as_one_piece(self) -> "NeighbourGraph | None":
        """The largest piece without its near outliers; None if the others are more than strays."""
        pieces = self.pieces()
        if np.sum(pieces > 0) > largest_outlier_group(len(pieces)):
            return None
        kept = (pieces == 0) & (self._remoteness() <= _NEAR_OUTLIER)
        if round(local_dimension(self.squares)) > 1:  # along a curve, any chance gap makes a clump
            kept &= ~self._clumps()
        graph = copy(self)
        graph._keep_only(kept)
        return graph

    def _clumps(self) -> np.ndarray:
        """Whether each point is in a small group that the walk, once out of it, never enters."""
        edges = as_matrix(np.ones(self.found.shape), self.found)
        _, groups = connected_components(edges, connection="strong")
        sizes = np.bincount(groups)[groups]
        # A smaller group has most of its edges to other points, and cannot hold the walk back.
        return (self.k / 2 <= sizes) & (sizes <= largest_outlier_group(len(sizes)))

    def _remoteness(self) -> np.ndarray:
        """Each point's reach over the usual one, or over its neighbours' least if that is more."""
        reach = np.sqrt(self.squares[:, -1])
        return reach / np.maximum(reach[self.found].min(axis=1), np.quantile(reach, _USUAL_SHARE))

    def _keep_only(self, kept: np.ndarray) -> None:
        self._kept = self._kept[kept]
        self.indices = self._drawn[self._kept]
        if not kept.all():
            self.points = self._sample.subset(self.indices)
            self._layers = self._layers and self._layers[kept]
            self.k = min(self.k, len(self.points) - 1)
            self.squares, self.found = self.neighbours(self.k)
            for cached in "strict_pieces", "overlaps", "bridges":
                vars(self).pop(cached, None)

    def neighbours(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """`squares` and `found` for any number of neighbours."""
        squares, found = _nearest_in_layer(self.points, self._layers, self.points.rows, k + 1)
        return np.maximum(squares[:, 1:], _SHORTEST_SQUARE * np.median(squares)), found[:, 1:]

    def _fewest_neighbours(self, step: float) -> int:
        usual = min(USUAL_NEIGHBOURS, max(2, len(self.points) // _POINTS_PER_NEIGHBOUR))
        most = min(_MOST_NEIGHBOURS_FOR_ROUNDING, len(self.points) // _POINTS_PER_NEIGHBOUR)
        if not step or most <= usual:
            return min(usual, len(self.points) - 1)
        probes = self.points.rows[some_rows(len(self.points), PROBES)]
        reaches = np.sqrt(np.median(self.points.nearest(probes, most + 1)[0], axis=0))
        # If no number is enough, the steps are those of categories, and argmax gives 0.
        return max(usual, int(np.argmax(reaches > _STEPS_TO_REACH * step)))

    @cached_property
    def strict_pieces(self) -> np.ndarray:
        """A label that points share if edges connect them. Unlike `pieces`, any gap parts two."""
        return label_pieces(as_matrix(np.ones(self.found.shape), self.found))

    @cached_property
    def overlaps(self) -> np.ndarray:
        """For each edge, the share of their neighbourhoods that its two ends have in common."""
        members = as_matrix(np.ones(self.found.shape), self.found)
        members += sparse.eye_array(len(self.found))
        starts = np.repeat(np.arange(len(self.found)), self.k)
        common = (members @ members.T)[starts, self.found.ravel()]
        return common.reshape(self.found.shape) / (self.k + 1)

    @cached_property
    def bridges(self) -> sparse.coo_array:
        """The lengths of the shortest further edges that make the graph connected (Borůvka)."""
        labels, edges = self.strict_pieces, np.empty((0, 3))
        while labels.max() > 0:
            edges = np.vstack([edges, _shortest_ways_out(self.points, labels)])
            starts, ends = labels[edges[:, :2].astype(int)].T
            links = sparse.coo_array((np.ones(len(edges)), (starts, ends)), (labels.max() + 1,) * 2)
            labels = label_pieces(links)[labels]
        ends = edges[:, :2].astype(int).T
        return sparse.coo_array((edges[:, 2], tuple(ends)), (len(self.points),) * 2)

    def pieces(self) -> np.ndarray:
        """The piece of each point of the graph, by falling size. Chance gaps part no pieces."""
        reach, (starts, ends) = np.sqrt(self.squares[:, -1]), self.bridges.coords
        short = self.bridges.data < _REAL_GAP * np.maximum(reach[starts], reach[ends])
        links = self.strict_pieces[starts[short]], self.strict_pieces[ends[short]]
        shape = (self.strict_pieces.max() + 1,) * 2
        labels = label_pieces(sparse.coo_array((np.ones(short.sum()), links), shape))
        labels = labels[self.strict_pieces]
        return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]

    def on_whole_sample(self, labels: np.ndarray | int) -> np.ndarray:
        """Labels of the graph's points, passed on to the sample's. Outliers get `OUTLIER`."""
        of_drawn = np.full(len(self._drawn), OUTLIER)
        of_drawn[self._kept] = labels
        if len(self._drawn) == len(self._sample):
            return of_drawn
        _, found = self._sample.subset(self._drawn).nearest(self._sample.rows, 1)
        return of_drawn[found[:, 0]]

    def interpolation(self, values: np.ndarray) -> Callable[[Any], np.ndarray]:
        """The function that gives any query a weighted mean of its neighbours' `values`."""
        return partial(
            _mean_nearby, self.points, self._layers, min(self.k, USUAL_NEIGHBOURS) + 1, values
        )


def local_times(squares: np.ndarray) -> np.ndarray:
    """Each point's own t, from the squared distances to its neighbours."""
    return squares[:, -1] / (4 * _EXPONENT_AT_REACH)


def neighbour_weights(squares: np.ndarray, t: float | None = None) -> np.ndarray:
    """exp(−r²/4t) on each point's neighbours, with its own t unless one is given."""
    times = local_times(squares)[:, None] if t is None else t
    return np.exp(-np.minimum(squares / (4 * times), NEGLIGIBLE_EXPONENT))  # t cuts no edge


def local_dimension(squares: np.ndarray) -> float:
    """The dimension at the neighbours' scale, kept between 1 and half their number."""
    k, logs = squares.shape[1], np.log(squares) / 2
    if np.median(logs[:, 1] - logs[:, 0]) > np.log(_REGULAR_RATIO):
        inverse = np.mean(logs[:, -1:] - logs[:, :-1])  # Levina and Bickel's formula
    else:
        # That formula needs random points. On a grid, fit rank + 1/2 ∝ rᵈ instead.
        covariance = np.cov(logs.mean(axis=0), np.log(np.arange(1, k + 1) + 0.5))
        inverse = covariance[0, 0] / covariance[0, 1] if covariance[0, 1] > 0 else 0
    return float(1 / np.clip(inverse, 2 / k, 1))


def as_matrix(values: np.ndarray, found: np.ndarray) -> sparse.csr_array:
    """The square matrix with each row's `values` in its neighbours' columns."""
    count, k = found.shape
    starts = k * np.arange(count + 1)
    return sparse.csr_array((values.flatten(), found.flatten(), starts), (count, count))


def label_pieces(edges: sparse.sparray) -> np.ndarray:
    """The label of each point's piece, whichever way the edges point."""
    return connected_components(edges, directed=False)[1]


def _is_a_chain(found: np.ndarray) -> bool:
    """Whether these two neighbours of each point string the whole sample along one curve."""
    links = as_matrix(np.ones(found.shape), found)
    return (links * links.T).sum() >= _CHAIN_SHARE * found.size and not label_pieces(links).any()


def _shortest_ways_out(points: Sample, labels: np.ndarray) -> np.ndarray:
    """Start, end and length of the shortest edge out of each piece but the largest."""
    starts = np.flatnonzero(labels != np.bincount(labels).argmax())
    edges = np.empty((len(starts), 3))
    for block, squares in points.blocks(points.rows[starts]):
        squares[labels[starts[block], None] == labels] = np.inf
        edges[block] = np.transpose([starts[block], squares.argmin(1), np.sqrt(squares.min(1))])
    order = np.argsort(edges[:, 2])
    _, shortest = np.unique(labels[starts[order]], return_index=True)
    return edges[order[shortest]]


def _nearest_in_layer(
    points: Sample, layers: Layers | None, queries: Any, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """`points.nearest`, keeping if possible to the layer of the very nearest."""
    if layers is None:
        return points.nearest(queries, k)
    squares, found = points.nearest(queries, min(_LAYERS_SEARCHED * k, len(points)))
    chosen = np.sort(np.argsort(layers.jumps(found), kind="stable")[:, :k])
    return np.take_along_axis(squares, chosen, 1), np.take_along_axis(found, chosen, 1)


def _mean_nearby(
    points: Sample, layers: Layers | None, k: int, values: np.ndarray, queries: Any
) -> np.ndarray:
    squares, found = _nearest_in_layer(points, layers, queries, k)
    weights = neighbour_weights(squares)
    weights /= weights.sum(axis=1, keepdims=True)
    starts = k * np.arange(len(found) + 1)
    shape = (len(found), len(points))
    return sparse.csr_array((weights.ravel(), found.ravel(), starts), shape) @ values


# Telling when a kernel reaches across a fold, as from one layer of a roll to the next.
#
# Give each point its distance along the neighbour graph from one end. Between points that are near
# on the manifold, that position differs by no more than about their distance. Between layers it
# differs by a whole turn.

# A step's squared change of position over its squared length. In d dimensions that is about 1/d
# without short circuits, and it runs into the tens with them.
_MOST_DETOUR = 4.0
# The graph itself may have a few edges across a fold. Their ends have few neighbours in common, so
# paths pay this many times the length of an edge with under this share of the usual overlap.
_CHANCE_EDGE_COST, _CHANCE_OVERLAP = 20.0, 0.35


def is_short_circuited(graph: NeighbourGraph, times: np.ndarray | float) -> bool:
    """Whether a kernel joins typical points to others that are far along the graph.

    `times` is the kernel's t, for all the graph's points or for each.
    """
    size = len(graph.points)
    probes = some_rows(size, PROBES)
    squares = graph.points.squares(graph.points.rows[probes])
    squares[np.arange(len(probes)), probes] = squares.max()  # no step to the probe itself
    exponents = squares / (4 * np.broadcast_to(times, size)[probes, None])
    exponents -= exponents.min(axis=1, keepdims=True)
    weights = np.zeros_like(exponents)
    np.exp(-exponents, where=exponents < NEGLIGIBLE_EXPONENT, out=weights)

    position = _position_along(graph)
    changes = (position[probes, None] - position) ** 2
    detours = np.sum(weights * changes, axis=1) / np.sum(weights * squares, axis=1)
    return bool(np.median(detours) > _MOST_DETOUR)


def _position_along(graph: NeighbourGraph) -> np.ndarray:
    is_chance = graph.overlaps <= _CHANCE_OVERLAP * np.median(graph.overlaps)
    costs = np.sqrt(graph.squares) * np.where(is_chance, _CHANCE_EDGE_COST, 1)
    edges = as_matrix(costs, graph.found) + graph.bridges
    end = np.argmax(dijkstra(edges, directed=False, indices=0))
    return dijkstra(edges, directed=False, indices=end)


# An embedding for data that resolve no manifold, as most tables of measurements do not.
#
# Volumes mean little there: a few remote points would hold nearly all of it, and take the first
# eigenfunctions for themselves. So every point counts the same, and distances are measured in each
# point's own reach. An edge is then weighted by the share of neighbours that its two ends have in
# common, which is small for the chance edges between clusters, or between the layers of a roll.
#
# In few dimensions one such edge can spoil a fold, so they are weakened further. In many, the
# danger is the opposite: clusters that are barely joined shrink to spots. Faint longer edges
# prevent that.

# The weight of an edge that joins two pieces, about that of the weaker other edges. Without it,
# the first modes would be constant on each piece, and all its points would land in one spot.
_BRIDGE_WEIGHT = 0.1
_FEW_DIMENSIONS = 3.5  # a noisy sheet stays below this
# An edge loses at most this exponent for being out of reach, so a remote group stays attached.
_MOST_OVERREACH = 2.0
# The faint edges reach this many times the neighbours, and together have this share of the weight.
# More of either would blur small classes into large ones.
_FAINT_NEIGHBOURS, _FAINT_SHARE = 3, 0.1


def graph_spectrum(graph: NeighbourGraph, count: int, *, t: float | None, widen: bool) -> Spectrum:
    """The slowest modes of the walk on the graph, with faint longer edges only if `widen`."""
    size = len(graph.points)
    if count >= size:
        raise InputError(f"n_components = {count} is too many for a graph of {size} points")
    dimension = local_dimension(graph.squares)
    weights = neighbour_weights(graph.squares, t) * graph.overlaps
    if dimension <= _FEW_DIMENSIONS:
        overreach = graph.squares / graph.squares[graph.found, -1] - 1  # as the far end sees it
        weights *= graph.overlaps * np.exp(-np.clip(overreach, 0, _MOST_OVERREACH))
    mean_squares = np.sum(weights * graph.squares, axis=1) / weights.sum(axis=1)
    one_way = as_matrix(weights, graph.found) + _BRIDGE_WEIGHT * (graph.bridges > 0)
    if dimension > _FEW_DIMENSIONS and widen:
        squares, found = graph.neighbours(min(_FAINT_NEIGHBOURS * graph.k, size - 1))
        faint = neighbour_weights(squares)
        one_way += as_matrix(faint * (_FAINT_SHARE * weights.sum() / faint.sum()), found)

    rates, vectors = slowest_modes(one_way + one_way.T, min(max(count, FEWEST_MODES), size - 1))
    # In a time t, heat spreads by a mean square of 2dt. That gives the rates their units.
    step_time = np.median(mean_squares) / (2 * dimension)
    return Spectrum(
        method="graph",
        t=t or float(np.median(local_times(graph.squares))),
        eigenvalues=rates / step_time,
        errors=np.full(len(rates), math.inf),
        doubt=math.inf,
        pieces=graph.on_whole_sample(graph.pieces()),
        eigenfunctions=graph.interpolation(vectors[:, :count]),
        joining_time=float(graph.bridges.max() ** 2 / 4),
    )
