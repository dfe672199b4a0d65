"""Graphs laid over a metric. Their edges are straight, and as long as the metric says.

A path in one is a curve, so a shortest path, which Dijkstra's method finds among all of them, is a
rough geodesic that no local minimum can trap.

A `Lattice` covers a plane. With edges only to the eight nearest nodes, a path in between two of
those directions would be up to 8% too long. Edges that reach 3 nodes away give 32 directions, and
1.3%. The metric is evaluated once at each node, and interpolated along the edges. Short cuts may
run outside the data, so the lattice goes on past them, with cells that grow.

A `Roadmap` serves any dimension. Its vertices are a metric's data, and some points around them.
A `ChordGraph` takes its place for a network, whose matrices are too costly to sample.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from lib.geometry.arrays import TINY, Field, every_nth, spread_out
from lib.geometry.metrics import Metric, speed, where_valid
from lib.geometry.pullbacks import DecoderMetric

_SIDES_PER_LENGTH = 100  # a side is halved if its length is unsure by the whole over this
_NARROWEST_SIDE = 1e-14  # in t; a jump in the speed would be halved for ever
_NEARLY_FREE = 1e-3  # of the average speed along a route


@dataclass(frozen=True)
class Route:
    """A polygon, and about how long each of its sides is."""

    corners: np.ndarray
    sides: np.ndarray

    @property
    def length(self) -> float:
        return float(self.sides.sum())

    @cached_property
    def shares(self) -> np.ndarray:
        """Each side's share of the polygon's length in plain coordinates."""
        plain = np.linalg.norm(np.diff(self.corners, axis=0), axis=1)
        return plain / plain.sum()

    def crosses_free_space(self) -> bool:
        """Whether some side costs next to nothing for its size."""
        return bool(np.any(self.sides < _NEARLY_FREE * self.length * self.shares))

    def __call__(self, t: np.ndarray) -> np.ndarray:
        """Points on the polygon. It lingers where the metric is large, and skips nothing."""
        times = np.cumsum([0, *(self.sides / (self.length + TINY) + self.shares / 2)])
        return np.stack([np.interp(t * times[-1], times, axis) for axis in self.corners.T], -1)


def routes_through(metric: Metric, corners: np.ndarray) -> list[Route]:
    """A route for each polygon in `corners`, of shape (polygons, corners, d)."""
    middles = (corners[:, 1:] + corners[:, :-1]) / 2
    matrices = where_valid(metric, middles.reshape(-1, middles.shape[-1]))
    sides = speed(matrices.reshape(*middles.shape, -1), np.diff(corners, axis=1))
    return list(map(Route, corners, sides))


def route_along(curve: Field, speeds_at: Field, t: np.ndarray) -> Route:
    """A polygon with corners at `curve(t)`, and more of them wherever the speed changes fast."""
    speeds = speeds_at(t)
    while True:
        sides = np.diff(t) * (speeds[1:] + speeds[:-1]) / 2
        unsure = np.diff(t) * abs(np.diff(speeds)) > sides.sum() / _SIDES_PER_LENGTH
        gaps = np.flatnonzero(unsure) + 1
        if not len(gaps) or np.diff(t).min() < _NARROWEST_SIDE:
            return Route(curve(t), sides)
        middles = (t[gaps - 1] + t[gaps]) / 2
        t, speeds = np.insert(t, gaps, middles), np.insert(speeds, gaps, speeds_at(middles))


def slides_into(metric: Metric, route: Route, curve: Field, n_corners: int) -> bool:
    """Whether the length falls all the way as `route` is bent into `curve`."""
    t = np.linspace(0, 1, n_corners)
    blends = routes_through(metric, np.linspace(route(t), curve(t), 4))
    return bool(np.all(np.diff([blend.length for blend in blends]) < 0))


_MOST_PIECES = 24  # the samples on one edge; more cost time
_MOST_ROUTES = 3
_ANOTHER_WAY = 0.3  # a further path must leave the others by this share of the first one's span
_FARTHEST = 0.8  # and passes a vertex at least this share as far off as any


class Graph(ABC):
    """`vertices`, of shape (n, d), and the lengths of the `edges` between them, both ways.

    Paths whose lengths are within the ratio `tie_ratio` may change places once they are shortened.
    """

    vertices: np.ndarray
    edges: csr_array
    tie_ratio: float

    @abstractmethod
    def grid_coordinates(self, z: np.ndarray) -> np.ndarray:
        """Coordinates in which neighbouring vertices are about 1 apart."""

    @abstractmethod
    def links(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of indices: a point, and a vertex to join it to. The first are in order."""

    def matrices(self, metric: Metric, z: np.ndarray) -> np.ndarray:
        """The metric at points (N, d), as this graph measures by it. NaN where it is not valid."""
        return where_valid(metric, z)

    def measure(self, metric: Metric, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Straight edges' lengths, by the midpoint rule: infinite off the metric's domain."""
        spans = np.linalg.norm(self.grid_coordinates(ends) - self.grid_coordinates(starts), axis=1)
        pieces = np.clip(np.ceil(spans), 1, _MOST_PIECES).astype(int)
        edge, piece = np.nonzero(np.arange(pieces.max(initial=1)) < pieces[:, None])
        steps = ((ends - starts) / pieces[:, None])[edge]
        lengths = speed(self.matrices(metric, starts[edge] + (piece[:, None] + 0.5) * steps), steps)
        return np.bincount(edge, np.where(np.isnan(lengths), np.inf, lengths), len(starts))

    def _edges_among_vertices(self, metric: Metric, gaps: np.ndarray) -> csr_array:
        """Edges between neighbours, given the `gaps` between all vertices."""
        linked = np.zeros(gaps.shape, dtype=bool)
        linked[_links(gaps + np.diag(np.full(len(gaps), np.inf)), gaps)] = True
        i, j = np.nonzero(np.triu(linked | linked.T, 1))
        lengths = self.measure(metric, self.vertices[i], self.vertices[j])
        return both_ways(i, j, lengths, len(gaps))

    def routes(self, metric: Metric, ends: np.ndarray, longest: float) -> list[Route]:
        """The shortest path between `ends`, and any that go another way and are nearly as short.

        No path is sought that is much longer than `longest`.
        """
        count, edges = len(self.vertices), self.edges
        i, j = self.links(ends)
        lengths = self.measure(metric, ends[i], self.vertices[j]) + TINY
        rows = np.concatenate([edges.indptr, edges.nnz + np.cumsum(np.bincount(i))])
        columns = np.concatenate([edges.indices, j], dtype=edges.indices.dtype)
        entries = np.concatenate([edges.data, lengths]), columns, rows.astype(columns.dtype)
        reach, previous = dijkstra(
            csr_array(entries, shape=(count + 2, count + 2)),
            indices=[count, count + 1],
            limit=self.tie_ratio * longest,
            return_predecessors=True,
        )
        via = reach.sum(axis=0)[:count]  # the shortest path through each vertex
        if not via.min() <= self.tie_ratio * longest:
            return []
        corners = np.concatenate([self.vertices, ends])

        def through(vertex: int) -> Route:
            there, back = halves = [vertex], [vertex]
            for half, steps in zip(halves, previous, strict=True):
                while half[-1] < count:
                    half.append(steps[half[-1]])
            sides = np.concatenate([np.diff(reach[0, there[::-1]]), -np.diff(reach[1, back])])
            return Route(corners[there[::-1] + back[1:]], sides)

        routes = [through(int(via.argmin()))]
        steps = np.diff(self.grid_coordinates(routes[0].corners), axis=0)
        span = np.linalg.norm(steps, axis=1).sum()
        others = np.flatnonzero(via <= self.tie_ratio * via.min())
        on_grid, away = self.grid_coordinates(self.vertices[others]), np.full(len(others), np.inf)
        while len(routes) < _MOST_ROUTES:
            latest = self.grid_coordinates(routes[-1].corners)
            away = np.minimum(away, cdist(on_grid, latest).min(axis=1))
            if away.max() <= _ANOTHER_WAY * span:
                break
            far_off = others[away > _FARTHEST * away.max()]
            routes.append(through(int(far_off[via[far_off].argmin()])))
        return routes


def both_ways(i: np.ndarray, j: np.ndarray, lengths: np.ndarray, count: int) -> csr_array:
    """The edges between `count` vertices, each given once. One that is not finite is left out."""
    kept = np.isfinite(lengths)
    i, j = i[kept].astype(np.int32), j[kept].astype(np.int32)
    lengths = np.tile(lengths[kept] + TINY, 2)  # a sparse graph would drop an edge of length zero
    return csr_array((lengths, (np.r_[i, j], np.r_[j, i])), shape=(count, count))


_GROWTH = 1.4  # from one cell of the margin to the next
_HALVINGS = 2  # of the cells, by interpolation, for the samples along an edge
_SAMPLES = 2**_HALVINGS
_RESOLVED_RTOL, _RESOLVED_SHARE = 0.1, 0.95  # 5% in a length, well within a roadmap's own error
_MOST_BENDING = 0.25  # of Mxx or Myy; a cubic that bends by more is overshooting


class Fineness(NamedTuple):
    core: int  # nodes on a side of the box
    margin: int  # further nodes on each side of those
    reach: int  # the most nodes that an edge spans along an axis


class Lattice(Graph):
    """Over the box with this `centre` and these `widths`, both of shape (2,)."""

    tie_ratio = 1.03  # a few times the error from the lattice's directions

    def __init__(
        self, metric: Metric, centre: np.ndarray, widths: np.ndarray, fineness: Fineness
    ) -> None:
        self._fineness = fineness
        outer = 0.5 + np.cumsum(_GROWTH ** np.arange(1, fineness.margin + 1)) / fineness.core
        side = np.concatenate([-outer[::-1], np.linspace(-0.5, 0.5, fineness.core), outer])
        self._axes = centre[:, None] + widths[:, None] * side
        nodes = np.stack(np.meshgrid(*self._axes, indexing="ij"), axis=-1)
        self.vertices = nodes.reshape(-1, 2)

        matrices = where_valid(metric, self.vertices).reshape(len(side), len(side), 4)
        self._entries = matrices.transpose(2, 0, 1)[[0, 1, 3]]  # Mxx, Mxy and Myy
        for _ in range(2 * _HALVINGS):
            self._entries = _with_midpoints(self._entries).swapaxes(1, 2)

        edges = map(self._edges_along, _directions(fineness.reach))
        i, j, lengths = map(np.concatenate, zip(*edges, strict=True))
        self.edges = both_ways(i, j, lengths, len(self.vertices))

    def grid_coordinates(self, z: np.ndarray) -> np.ndarray:
        numbers = np.arange(self._axes.shape[1])
        return np.column_stack([np.interp(z[:, k], self._axes[k], numbers) for k in (0, 1)])

    def links(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        side, reach = self._axes.shape[1], self._fineness.reach
        around = np.mgrid[1 - reach : reach + 1, 1 - reach : reach + 1].reshape(2, -1).T
        nodes = self.grid_coordinates(points).astype(int)[:, None] + around
        i, k = np.nonzero(((nodes >= 0) & (nodes < side)).all(axis=2))
        return i, nodes[i, k] @ [side, 1]

    def covers(self, points: np.ndarray) -> bool:
        """Whether the points lie in the box, where the cells are small."""
        inside = self.grid_coordinates(points) - self._fineness.margin
        return bool(np.all((inside >= 0) & (inside <= self._fineness.core - 1)))

    def resolves(self, metric: Metric, points: np.ndarray) -> bool:
        """Whether the cells are small enough to give the metric at nearly all of the points."""
        true = where_valid(metric, points).diagonal(0, 1, 2)
        misses = abs(self.matrices(metric, points).diagonal(0, 1, 2) - true)
        return bool(np.mean(misses <= _RESOLVED_RTOL * true) >= _RESOLVED_SHARE)

    def matrices(self, metric: Metric, z: np.ndarray) -> np.ndarray:
        """The metric at points (N, 2), interpolated between the nodes."""
        indices = _SAMPLES * self.grid_coordinates(z).T
        xx, xy, yy = (map_coordinates(entry, indices, order=1) for entry in self._entries)
        return np.stack([xx, xy, xy, yy], axis=1).reshape(-1, 2, 2)

    def _edges_along(self, step: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every edge that spans `step` nodes: its two vertices, and its length."""
        side, pieces = self._axes.shape[1], max(map(abs, step))
        rows, columns = (np.arange(max(0, -span), side - max(0, span)) for span in step)
        x = (self._axes[0, rows + step[0]] - self._axes[0, rows])[:, None]
        y = self._axes[1, columns + step[1]] - self._axes[1, columns]
        products = np.stack(np.broadcast_arrays(x * x, 2 * x * y, y * y))

        lengths = np.zeros(products.shape[1:])
        for middle in (np.arange(pieces) + 0.5) / pieces:
            first = _SAMPLES * (np.array([rows[0], columns[0]]) + middle * np.array(step))
            top, left = np.round(first).astype(int)
            entries = self._entries[:, top::_SAMPLES, left::_SAMPLES]
            entries = entries[:, : len(rows), : len(columns)]
            lengths += np.sqrt(abs(np.sum(entries * products, axis=0))) / pieces
        starts = (rows[:, None] * side + columns).ravel()
        return starts, starts + step[0] * side + step[1], lengths.ravel()


def _directions(reach: int) -> list[tuple[int, int]]:
    """One of each two opposite steps, leaving out those that pass through another node."""
    steps = [(p, q) for p in range(reach + 1) for q in range(-reach, reach + 1)]
    return [step for step in steps if math.gcd(*step) == 1 and step > (0, 0)]


def _with_midpoints(entries: np.ndarray) -> np.ndarray:
    """(3, n, m) made (3, 2n − 1, m). A new row lies on the cubic through the four nearest."""
    middles = (entries[:, 1:] + entries[:, :-1]) / 2
    bending = (middles[:, 1:-1] - (entries[:, 3:] + entries[:, :-3]) / 2) / 8
    is_gentle = abs(bending[::2]) <= _MOST_BENDING * middles[::2, 1:-1]
    middles[:, 1:-1] += np.where(is_gentle.all(axis=0), bending, 0)
    both = np.empty((3, 2 * entries.shape[1] - 1, entries.shape[2]))
    both[:, ::2], both[:, 1::2] = entries, middles
    return both


_MOST_DATA = 600  # the graph is built from a dense table of all pairs
_NEIGHBOURS = 6  # more give straighter paths, and more edges to measure
_FINEST_SPACING = 1 / 24  # of the data's diameter; a finer one needs more samples on each edge
_LEAST_EIGENVALUE = 1e-6  # of the largest, so that no direction is ignored altogether
_EXTRA_BOX = 2  # the box of the extra vertices, over the data's own


class Roadmap(Graph):
    """On `points`, whose box has these `widths`, and on `n_extra` more in and around that box."""

    tie_ratio = 1.15

    def __init__(
        self, metric: Metric, points: np.ndarray, widths: np.ndarray, n_extra: int = 0
    ) -> None:
        # Neighbours are chosen in the average metric, which ignores coordinates that do not matter.
        probes = points[spread_out(points / widths, _MOST_DATA)]
        matrices = np.nan_to_num(where_valid(metric, probes))
        values, vectors = np.linalg.eigh(matrices.mean(axis=0) * np.outer(widths, widths))
        values = np.maximum(values / (values[-1] + TINY), _LEAST_EIGENVALUE)
        self._whiten = vectors * np.sqrt(values) / widths[:, None]
        data = points[spread_out(self.grid_coordinates(points), _MOST_DATA)]
        self._whiten /= _spacing(self.grid_coordinates(data))

        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        evenly = qmc.Halton(len(widths), scramble=False).random(n_extra) - 0.5
        self.vertices = np.concatenate([data, centre + _EXTRA_BOX * widths * evenly])
        self._on_grid = self.grid_coordinates(self.vertices)
        self._gaps = cdist(self._on_grid, self._on_grid)
        self.edges = self._edges_among_vertices(metric, self._gaps)

    def grid_coordinates(self, z: np.ndarray) -> np.ndarray:
        return z @ self._whiten

    def links(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _links(cdist(self.grid_coordinates(points), self._on_grid), self._gaps)


class ChordGraph(Graph):
    """On a decoder's latent codes. An edge is measured by chords of its image, with no Jacobian."""

    tie_ratio = Roadmap.tie_ratio

    def __init__(self, metric: Metric, points: np.ndarray, n_chords: int = 1) -> None:
        self.vertices = every_nth(np.unique(points, axis=0), _MOST_DATA // 2)
        self._unit, self._n_chords = _spacing(self.vertices), n_chords
        self._gaps = cdist(self.vertices, self.vertices)
        self.edges = self._edges_among_vertices(metric, self._gaps)

    def grid_coordinates(self, z: np.ndarray) -> np.ndarray:
        return z / self._unit

    def links(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _links(cdist(points, self.vertices), self._gaps)

    def measure(self, metric: Metric, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        assert isinstance(metric, DecoderMetric)
        z, lengths = np.linspace(starts, ends, self._n_chords + 1, axis=1), np.empty(len(starts))
        if not len(z):
            return lengths
        distinct, index = np.unique(np.concatenate([starts, ends]), axis=0, return_inverse=True)
        known, index = metric.decoder.in_batches(distinct), index.reshape(2, -1)
        for rows in metric.decoder.batches(z, self._n_chords + 1):
            inner = [metric.decoder(z[rows, k]) for k in range(1, self._n_chords)]
            images = np.stack([known[index[0, rows]], *inner, known[index[1, rows]]], axis=1)
            with np.errstate(all="ignore"):
                lengths[rows] = metric.chord_lengths(z[rows], images).sum(axis=1)
        return np.where(np.isnan(lengths), np.inf, lengths)


def _spacing(points: np.ndarray) -> float:
    """Half the usual distance between neighbours."""
    if len(points) == 1:
        return 1.0
    gaps = np.sort(cdist(points, points), axis=1)
    return max(_FINEST_SPACING * gaps.max(), np.median(gaps[:, 1]) / 2)


def _links(gaps_from: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Link each row to its nearest vertices, and to the nearest in every direction still open.

    Each link rules out the vertices that are nearer to its far end. The rule bridges the gaps
    between clusters and keeps the graph connected, in any dimension.
    """
    rows = np.arange(len(gaps_from))
    linked = np.zeros(gaps_from.shape, dtype=bool)
    linked[rows[:, None], np.argsort(gaps_from, axis=1)[:, :_NEIGHBOURS]] = True
    remaining = gaps_from.copy()
    while len(rows := rows[np.isfinite(remaining[rows]).any(axis=1)]):
        nearest = remaining[rows].argmin(axis=1)
        linked[rows, nearest] = True
        remaining[rows] = np.where(gaps[nearest] < gaps_from[rows], np.inf, remaining[rows])
        remaining[rows, nearest] = np.inf
    i, j = np.nonzero(linked)
    return i, j
