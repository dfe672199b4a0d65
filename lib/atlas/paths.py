"""Shortest paths on the surface, and their standard errors.

*Steps.* Each point is joined to those of its neighbours that it can reach along the surface. If
the chord c meets the tangent planes at the angles α and β, the arc is about c·h / sin h long, with
h = (α + β)/2. That is exact on a sphere.

*Strides.* A path of short steps zigzags, and is too long. So points that are two steps apart are
joined by an arc as well. Such strides go only where steps go, so they cross no gap and no hole.
Dijkstra's algorithm does the rest.

*Errors.* The variance of a distance has three parts:

- Noise along the surface moves each end, and cannot be removed: σ² for each.
- Where the path bends by θ in space, a surface that is off by δ changes its length by θδ.
- The path still zigzags a little, and its arcs are not quite circles. These errors have one sign,
  so they are added up before they are squared.
"""

import numpy as np
from scipy.sparse import csr_array, triu
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from lib.atlas.charts import NEGLIGIBLE, Feet, Surface, blocks, feature_count
from lib.learning.tangents import STEEPEST_CHORD, chord_angles, without_lone_edges

# Neighbours on a curve or a surface. The chance that so few leave a random sample of a curve in
# two pieces is below 1e-8 a point, and their strides zigzag by about a tenth of a percent.
_NEIGHBOURS = 20
# In more dimensions there are more directions to offer, but strides cost the square of this.
_NEIGHBOURS_ABOVE_TWO_DIMENSIONS = 40
# Beads come at even steps, so the next two each way will do. More could be on another string.
_NEIGHBOURS_OF_A_BEAD = 4
# Fewer rows than this are stray points, not a piece of the surface.
_SMALLEST_PIECE = 8
# A circle is right up to the square of the bend θ. Where the curvature varies by its own size, the
# next term is about this times θ² times the arc's excess over its chord.
_ARC_ERROR = 1 / 8


class Roads:
    """The graph of steps and strides between the points of a surface."""

    def __init__(self, surface: Surface, feet: Feet) -> None:
        self.feet = feet
        self.chart_radius = surface.chart_radius
        # Charts that pass through every row cannot tell a bend from noise, or from a finer wiggle.
        self.bends_unknown = surface.size <= feature_count(feet.tangents.shape[1])
        few = _NEIGHBOURS_OF_A_BEAD if self.bends_unknown else None
        steps = find_steps(feet.points, feet.tangents, surface.workers, few)
        steps = _with_strays_joined(steps, feet.points)
        self.graph = _with_strides(steps, feet.points, feet.tangents)
        self.step_counts = np.diff(steps.indptr)
        self.reach = steps.sum(axis=1) / self.step_counts  # each point's mean step
        _, pieces = connected_components(steps, directed=False)
        self.pieces = np.argsort(np.argsort(-np.bincount(pieces), kind="stable"))[pieces]

    def route(self, start: int, end: int) -> list[int]:
        """The points that the shortest path passes, for two points of one piece."""
        _, parents = dijkstra(self.graph, indices=end, return_predecessors=True)
        passed = [start]
        while passed[-1] != end:
            passed.append(int(parents[passed[-1]]))
        return passed

    def distances(self, sources: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distances between two sets of points, and their variances."""
        distances, parents = dijkstra(self.graph, indices=sources, return_predecessors=True)
        trees = zip(distances, parents, strict=True)
        variances = np.array([self._path_variances(*tree)[targets] for tree in trees])
        # The few charts at a point say little about its noise, so all the others have an equal say.
        noise = (self.feet.noise + np.median(self.feet.noise)) / 2
        variances += (noise[sources, None] + noise[targets]) * (sources[:, None] != targets)
        distances = distances[:, targets]
        return distances, np.where(np.isinf(distances), np.inf, variances)

    def _path_variances(self, distances: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """For each point, the variance of the path to it in a tree of shortest paths."""
        feet = self.feet
        parents = np.where(parents < 0, np.arange(len(parents)), parents)
        distances = np.nan_to_num(distances, posinf=0)
        arcs = distances - distances[parents]
        chords = feet.points - feet.points.take(parents, axis=0)
        leaving = np.einsum("naD,nD->na", feet.tangents.take(parents, axis=0), chords)
        arriving = np.einsum("naD,nD->na", feet.tangents, chords)

        excess = (arcs - _norms(chords)).clip(0)
        bend_squared = 24 * excess / (arcs + NEGLIGIBLE)  # a circle's arc exceeds its chord so
        # The surface's errors are alike within a chart's radius, and independent beyond it.
        alike = np.maximum(self.chart_radius / (arcs + NEGLIGIBLE), 1)
        displaced = bend_squared * alike * (feet.variance + feet.variance[parents]) / 2

        # What cutting the corner at the parent would save, by the law of cosines.
        before, earlier = arcs[parents], arriving.take(parents, axis=0)
        cosines = np.einsum("na,na->n", earlier, leaving) / (_norms(earlier) * _norms(leaving))
        saving = before + arcs - np.sqrt(abs(before**2 + arcs**2 + 2 * before * arcs * cosines))
        one_signed = saving + excess * (1 if self.bends_unknown else _ARC_ERROR * bend_squared)
        return _sum_to_root(displaced, parents) + _sum_to_root(one_signed, parents) ** 2


def find_steps(
    points: np.ndarray, tangents: np.ndarray, workers: int, k: int | None = None
) -> csr_array:
    """The symmetric matrix of the arcs from each point to its `k` nearest neighbours."""
    count, dim, _ = tangents.shape
    k = min(k or (_NEIGHBOURS if dim <= 2 else _NEIGHBOURS_ABOVE_TWO_DIMENSIONS), count - 1)
    neighbours = KDTree(points).query(points, k + 1, workers=workers)[1][:, 1:]
    starts, ends = np.repeat(np.arange(count), k), neighbours.ravel()
    arcs, steepness = _arcs(points, tangents, starts, ends)
    allowed = (steepness <= STEEPEST_CHORD).reshape(count, k)
    # Points that are each among the other's two nearest are joined, however sharp the bend.
    two_nearest = neighbours[:, :2]
    allowed[:, :2] |= (two_nearest[two_nearest] == np.arange(count)[:, None, None]).any(axis=-1)
    kept = allowed.ravel()
    steps = _symmetric(arcs[kept], starts[kept], ends[kept], count)
    # On a curve, the step across a chance gap is the only way on, and has no company either.
    return steps if dim == 1 else without_lone_edges(steps)


def _with_strides(steps: csr_array, points: np.ndarray, tangents: np.ndarray) -> csr_array:
    """The graph of the steps, with an arc also between points that are two steps apart."""
    joined = steps.astype(bool)
    starts, ends = triu(joined @ joined, k=1).nonzero()
    arcs, steepness = _arcs(points, tangents, starts, ends)
    kept = steepness <= STEEPEST_CHORD
    return steps.maximum(_symmetric(arcs[kept], starts[kept], ends[kept], len(points))).tocsr()


def _arcs(
    points: np.ndarray, tangents: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The length of each edge along the surface, and its chord's larger angle to the planes."""
    arcs, steepness = np.empty((2, len(starts)))
    for edges in blocks(len(starts), tangents[0].size):
        chords = points.take(ends[edges], axis=0) - points.take(starts[edges], axis=0)
        first = chord_angles(chords, tangents.take(starts[edges], axis=0))
        last = chord_angles(chords, tangents.take(ends[edges], axis=0))
        arcs[edges] = _norms(chords) / np.sinc((first + last) / (2 * np.pi))
        steepness[edges] = np.maximum(first, last)
    return arcs, steepness


def _norms(vectors: np.ndarray) -> np.ndarray:
    """Never 0, which a sparse matrix would take for no edge at all."""
    return np.sqrt(np.einsum("na,na->n", vectors, vectors)) + NEGLIGIBLE**2


def _symmetric(lengths: np.ndarray, starts: np.ndarray, ends: np.ndarray, count: int) -> csr_array:
    indices = starts.astype(np.int32), ends.astype(np.int32)  # as SciPy's graph routines want them
    one_way = csr_array((lengths, indices), shape=(count, count))
    return one_way.maximum(one_way.T).tocsr()


def _with_strays_joined(steps: csr_array, points: np.ndarray) -> csr_array:
    """The graph with each stray point tied to the nearest point of a piece."""
    _, pieces = connected_components(steps, directed=False)
    sizes = np.bincount(pieces)
    is_stray = sizes[pieces] < min(_SMALLEST_PIECE, sizes.max())
    strays, others = np.flatnonzero(is_stray), np.flatnonzero(~is_stray)
    if len(strays) == 0:
        return steps
    gaps, nearest = KDTree(points[others]).query(points[strays])
    return steps.maximum(
        _symmetric(gaps + NEGLIGIBLE, strays, others[nearest], len(points))
    ).tocsr()


def _sum_to_root(values: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """The sum of `values` over each point and its ancestors. A root is its own parent, with 0."""
    while True:
        values = values + values[parents]
        grandparents = parents[parents]
        if np.array_equal(grandparents, parents):
            return values
        parents = grandparents
