"""The Laplacian from a kernel whose width follows the density.

Eigenfunctions make ∫‖∇f‖² least for a given ∫f², so it is enough to estimate those two integrals.
Let point i stand for the volume vᵢ, and give its k nearest neighbours the weights wᵢⱼ. In d
dimensions a gradient shows in 1/d of a step's squared length, so

    ∫f² ≈ Σᵢ vᵢ fᵢ²,        ∫‖∇f‖² ≈ Σᵢ vᵢ · d · Σⱼ wᵢⱼ (fᵢ − fⱼ)² / Σⱼ wᵢⱼ rᵢⱼ².

Each point's width cancels from its own term, which leaves the widths free to differ.
`local_spectrum` doubles k a few times, and keeps the eigenvalues with the least estimated errors.

Along a curve, every chance gap slows the walk, and a kernel wide enough to hide the gaps may reach
the next turn. There the kernel can shrink to the next point on either side, and the two integrals
become those of an interval or a circle of the same length, whose modes are known.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.sparse import safely_cast_index_arrays
from scipy.sparse.csgraph import dijkstra, minimum_spanning_tree

from lib.learning.spectral.neighbour_graph import (
    NeighbourGraph,
    as_matrix,
    is_short_circuited,
    label_pieces,
    local_dimension,
    local_times,
    neighbour_weights,
)
from lib.learning.spectral.spectrum import (
    COMPARED_MODES,
    FEWEST_MODES,
    GOOD_ERROR,
    Spectrum,
    slowest_modes,
)

# The volume of a point is the mean of rᵈ over this many neighbours. Fewer are noisier, and more
# blur the density, and overrate the volume along a boundary.
_NEIGHBOURS_FOR_VOLUME = 6
_MOST_NEIGHBOURS = 80  # the time grows faster than their number
_MOST_EDGES = 1_000_000  # for the same reason
_FEWEST_POINTS_PER_NEIGHBOUR = 6  # a wider kernel is not local
_TIE = 1e-9  # squared distances that differ by a smaller share are equal
_MOST_DECAY = 0.9  # of a mode in one step; beyond it, the logarithm would only magnify noise

# The relative error of an eigenvalue is a sum of four terms. Their factors were set to cover the
# errors on spheres, tori, boxes, discs and rolls, from even and uneven samples.
_PER_CHANGE = 2.0  # times the largest change that a factor of 2 in k makes to it or to the slowest
_PER_DECAY = 0.5  # times tλ, for a kernel that blurs the mode
_PER_DIMENSION = 0.5  # times the relative distance of the dimension from a whole number


@dataclass(frozen=True)
class _Level:
    """The modes with one number of neighbours, and the part of their error that these show."""

    t: float
    eigenvalues: np.ndarray
    vectors: np.ndarray
    relative_errors: np.ndarray


def local_spectrum(
    graph: NeighbourGraph,
    count: int,
    alpha: float,
    *,
    t: float | None,
    search: bool,
    whole: NeighbourGraph,
) -> Spectrum | None:
    """The spectrum with the best number of neighbours, or with the graph's own if not `search`.

    It is None if no number gives a connected graph that keeps to the manifold. `whole` is the
    graph with its near outliers.
    """
    size = len(graph.points)
    if size <= max(count, _NEIGHBOURS_FOR_VOLUME * _FEWEST_POINTS_PER_NEIGHBOUR):
        return None
    if search and alpha == 1 and (curve := _curve_spectrum(graph, count)):
        return curve if len(whole.points) == size else _with_sparse_ends(curve, whole, count)
    best: tuple[float, _Level, np.ndarray] | None = None
    for narrow, wide in pairwise(_levels(graph, max(count, FEWEST_MODES), alpha, t, search)):
        level, other = (wide, narrow) if search else (narrow, wide)
        changes = abs(other.eigenvalues / level.eigenvalues - 1)
        changes = np.maximum(changes, changes[:COMPARED_MODES].max())
        errors = _PER_CHANGE * changes + level.relative_errors
        doubt = float(errors[:COMPARED_MODES].mean())
        if best is None or doubt < best[0]:
            best = doubt, level, errors
        if doubt < GOOD_ERROR:
            break
    if best is None:
        return None
    doubt, level, errors = best
    return Spectrum(
        method="local",
        t=level.t,
        eigenvalues=level.eigenvalues,
        errors=errors * level.eigenvalues,
        doubt=doubt,
        pieces=graph.on_whole_sample(0),
        eigenfunctions=graph.interpolation(level.vectors[:, :count]),
    )


def _levels(
    graph: NeighbourGraph, count: int, alpha: float, t: float | None, search: bool
) -> Iterator[_Level]:
    """The modes with k, 2k, 4k, … neighbours, from the first connected graph to a short circuit.

    A given `t` doubles with k, or else the levels would agree whatever the error.
    """
    size, k = len(graph.points), graph.k
    most = min(_MOST_NEIGHBOURS, _MOST_EDGES // size, size // _FEWEST_POINTS_PER_NEIGHBOUR)
    while k <= (most if search else min(2 * graph.k, size - 1)):
        squares, found = graph.neighbours(max(k, _NEIGHBOURS_FOR_VOLUME))
        if is_short_circuited(graph, local_times(squares)):
            return
        if label_pieces(as_matrix(np.ones((size, k)), found[:, :k])).max() == 0:
            yield _solve(squares, found, k, count, alpha, t and t * k / graph.k)
        elif not search:
            return
        k *= 2


def _solve(
    squares: np.ndarray, found: np.ndarray, k: int, count: int, alpha: float, t: float | None
) -> _Level:
    """The modes of the formula above, with the first k neighbours."""
    estimate = local_dimension(squares)
    d = round(estimate)
    nearest = squares[:, :_NEIGHBOURS_FOR_VOLUME]
    volumes = np.mean((nearest / np.median(nearest)) ** (d / 2), axis=1)
    # The density p is 1/v. To keep a part of its effect, both integrals are weighted by p^(2 − 2α).
    masses = volumes ** (2 * alpha - 1)

    squares, found = squares[:, :k], found[:, :k]
    weights = neighbour_weights(squares, t) * masses[found]
    # On a grid, the search takes only some of the neighbours that tie for last. Take none of them.
    is_tied = squares > (1 - _TIE) * squares[:, -1:]
    weights[is_tied & is_tied[:, -2:-1] & ~is_tied[:, :1]] *= _TIE
    mean_squares = np.sum(weights * squares, axis=1) / weights.sum(axis=1)
    weights *= (d * masses / np.sum(weights * squares, axis=1))[:, None]
    one_way = as_matrix(weights, found)
    unit = np.median(mean_squares)  # the solver is given numbers without units
    rates, vectors = slowest_modes((one_way + one_way.T) * unit, count, masses)
    rates /= unit

    # As with one bandwidth, a step of time t multiplies a mode by exp(−tλ), and not by 1 − tλ.
    shares = masses[:, None] * vectors**2
    times = (mean_squares / (2 * d)) @ shares
    decays = np.minimum(rates * times, _MOST_DECAY)
    errors = (
        np.linalg.norm(shares, axis=0)  # 1/√n, where the mode lives on about n points
        + _PER_DECAY * decays
        + _PER_DIMENSION * abs(estimate - d) / d
    )
    typical_time = t or float(np.median(local_times(squares)))
    eigenvalues = np.maximum.accumulate(-np.log1p(-decays) / times)
    return _Level(typical_time, eigenvalues, vectors, errors)


# The shortest tree that joins points of a curve is the curve itself. Noise, branches and shortcuts
# between turns all give it side branches, and may take this share of its length.
_MOST_BRANCHING = 0.02
_GAPS_AT_AN_END = 20  # they give the spacing there to about a fifth
# The largest of N random gaps is about log N spacings. It is this many more once in 1,000 samples.
_CHANCE_GAP = 7
# Evenly spaced points, such as the frames of a film, have no such gaps. So a closed curve's largest
# is also at most this many times the next.
_LARGEST_OVER_NEXT = 4
_SPACINGS_PAST_AN_END = 4  # the curve goes on for longer than this once in 50 samples


def _curve_spectrum(graph: NeighbourGraph, count: int) -> Spectrum | None:
    """The spectrum from the arc length, or None if the points do not lie along one curve."""
    edges = as_matrix(np.sqrt(graph.squares), graph.found) + graph.bridges
    edges.indices, edges.indptr = safely_cast_index_arrays(edges)  # SciPy 1.17.0 wants 32 bits
    tree = minimum_spanning_tree(edges)
    start = np.argmax(dijkstra(tree, directed=False, indices=0))
    arc = dijkstra(tree, directed=False, indices=start)
    length, order = arc.max(), np.argsort(arc)
    if not (1 - _MOST_BRANCHING) * tree.sum() <= length < math.inf:
        return None

    # Chords cut corners, and noise adds zigzags. Both show when every other point is skipped.
    skipping = np.append(order[:-1:2], order[-1])
    doubt = abs(1 - graph.points.between(skipping[:-1], skipping[1:]).sum() / length)
    gaps = np.diff(arc[order])
    spacings = gaps[:_GAPS_AT_AN_END].mean() + gaps[-_GAPS_AT_AN_END:].mean()
    opening = graph.points.between(order[:1], order[-1:])[0]
    j = np.arange(1, max(count, FEWEST_MODES) + 1)
    chance_gap = (math.log(len(arc)) + _CHANCE_GAP) * spacings / 2
    if opening < min(chance_gap, _LARGEST_OVER_NEXT * gaps.max(), length / 4):
        length += opening
        frequencies, phases = math.tau * ((j + 1) // 2) / length, math.pi / 2 * (j % 2)
    else:
        doubt += _SPACINGS_PAST_AN_END * spacings / length
        frequencies, phases = math.pi * j / length, np.zeros(len(j))
    errors = 2 * doubt + 1 / len(arc)  # an eigenvalue goes as 1/length²
    return Spectrum(
        method="local",
        t=float(np.median(local_times(graph.squares))),
        eigenvalues=frequencies**2,
        errors=errors * frequencies**2,
        doubt=float(errors),
        pieces=graph.on_whole_sample(0),
        eigenfunctions=graph.interpolation(np.cos(arc[:, None] * frequencies - phases)[:, :count]),
    )


def _with_sparse_ends(curve: Spectrum, whole: NeighbourGraph, count: int) -> Spectrum:
    """Outliers that prolong a curve are more likely its sparse end. The errors allow for either."""
    longer = _curve_spectrum(whole, count)
    if longer is None or np.all(curve.eigenvalues - longer.eigenvalues <= curve.errors / 2):
        return curve
    return replace(longer, errors=longer.errors + abs(curve.eigenvalues - longer.eigenvalues))
