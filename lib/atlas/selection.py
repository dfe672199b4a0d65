"""What the data say about their surface: its span, its dimension, and how large a chart may be.

*The span.* Noise of variance σ² in m directions of N rows has principal variances of at most
σ²(1 + √(m/N))², by the Marchenko–Pastur law. Directions that hold no more than that are dropped.

*The dimension.* Too few coordinates leave a residual as wide as the chart itself. The dimension is
the least d for which charts are clearly wider than their residual, at the finest scale that has
such a d. Finer scales show only the noise, and coarser ones merge the layers.

*The size.* A larger chart averages more noise away, and follows the bends less well. Charts grow
for as long as that lowers their error on held-out rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from lib.atlas.charts import (
    NEGLIGIBLE,
    OVERLAP,
    Charts,
    Surface,
    blocks,
    feature_count,
    fit_charts,
    inner_count,
    joined,
)

# Directions whose spread is below this share of the largest hold only single-precision rounding.
_ROUNDING = 1e-6
# The Marchenko–Pastur edge is a limit, which a finite sample of noise overshoots by less than this.
_EDGE_SLACK = 1.2
# In a direction of pure noise, neighbours differ by twice the variance, or a little less since
# they were picked for being near. Below this multiple, the direction shows the surface's shape.
_NOISE_ROUGHNESS = 0.7
# Rows that test this. Among many more, the nearest would be picked for its noise.
_ROUGHNESS_ROWS = 1000
# Above this, a quadratic has too many terms for the neighbours that a sample can offer.
MOST_DIMENSIONS = 6
# A chart is clear if its narrowest variance along the surface is this many times the widest
# across it. Clouds without a surface give 1 to 3, and a Swiss roll in heavy noise 10.
_CLEAR_RATIO = 6
# The share of the charts that must be clear. The rest may lie at an edge, or in a sparse part.
_CLEAR_SHARE = 0.8
# Any d + 1 clusters lie in a d-plane, and a curve lies in many surfaces. But they do not fill them:
# the innermost eighth of a chart's members then has less than this share of its due volume.
_LEAST_FILL, _INNER_PART = 0.4, 8
# On a lattice of triangles, distances tie. Nearer by less than this factor counts as a tie.
_CLEARLY_NEARER = 0.95
# Among fewer members, a random scatter too often lies near a curve by chance.
_FEWEST_TO_TEST = 11
# No chart holds more than this share of the rows, or any long cloud would pass for a thick curve.
_LARGEST_SHARE = 0.25
# A larger chart would remove under a tenth of a percent more of the noise.
_LARGEST_CHART = 4096
# A chart whose held-out error is this many times the usual one straddles a bend or two layers.
_MISFIT = 3
# The least chart of a curve: a parabola through a row and its two neighbours. It moves no row.
THREE_BEADS = 3
# The least chart that is used to average noise away.
_FEWEST_TO_SMOOTH = 8


@dataclass(frozen=True)
class Span:
    """The principal directions that are kept, in units of the sample's radius."""

    mean: np.ndarray
    unit: float
    directions: np.ndarray  # (kept, D)
    signal: int  # how many of them hold more than noise
    dropped_variance: float  # summed over the others

    def coordinates(self, Y: np.ndarray) -> np.ndarray:
        return (Y - self.mean) / self.unit @ self.directions.T

    def rows(self, coordinates: np.ndarray) -> np.ndarray:
        return self.mean + self.unit * (coordinates @ self.directions)

    def noise(self, variance: float, dim: int, count: int) -> float:
        """σ in the data's units, given the `variance` in each kept direction across the surface."""
        kept, columns = self.directions.shape
        # The kept directions were fitted to these rows, and took a share of the others' noise.
        directions = kept - dim + (columns - kept) * (1 - kept / count)
        total = (kept - dim) * variance + self.dropped_variance
        return float(self.unit * np.sqrt(total / max(directions, 1)))


def find_span(Y: np.ndarray, dim: int, rng: np.random.Generator) -> Span:
    """The directions that hold more than noise, at least `dim`, and one more to measure it."""
    mean = Y.mean(axis=0)
    largest = abs(Y - mean).max()  # dividing by it first keeps the squares from overflowing
    offsets = (Y - mean) / largest
    radius = np.linalg.norm(offsets) / np.sqrt(len(Y))
    _, spreads, directions = np.linalg.svd(offsets / radius, full_matrices=False)
    rank = int(np.sum(spreads > _ROUNDING * spreads[0]))
    variances = spreads[:rank] ** 2 / len(Y)

    remaining = np.arange(rank, 0, -1)
    mean_of_remaining = np.cumsum(variances[::-1])[::-1] / remaining
    edges = mean_of_remaining * (1 + np.sqrt(remaining / max(Y.shape))) ** 2
    signal = int(np.argmax(variances <= _EDGE_SLACK * edges))

    # A sphere's variances are equal too, but there a row's neighbour predicts it.
    some = rng.permutation(offsets)[:_ROUGHNESS_ROWS] / radius @ directions[:rank].T
    neighbour = KDTree(some).query(some, 2)[1][:, 1]
    roughness = np.square(some - some[neighbour])[:, signal:].mean()
    if roughness < _NOISE_ROUGHNESS * mean_of_remaining[signal] or signal == 0:
        signal = rank
    kept = min(max(signal, dim) + 1, rank)
    return Span(mean, largest * radius, directions[:kept], signal, variances[kept:].sum())


def evenly(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` rows, at equal steps."""
    return np.linspace(0, count - 1, min(most, count)).round().astype(int)


def chart_sizes(smallest: int, largest: int) -> list[int]:
    """The sizes that are tried: 8, 11, 16, 23, …, each about √2 times the last."""
    exponents = np.arange(np.log2(_FEWEST_TO_SMOOTH), np.log2(_LARGEST_CHART) + 0.5, 0.5)
    return [int(size) for size in np.round(2**exponents) if smallest <= size <= largest]


def smallest_chart(dim: int) -> int:
    """The fewest members that leave a quadratic something to be tested on."""
    return max(feature_count(dim) + dim, _FEWEST_TO_SMOOTH)


def largest_chart(rows: int) -> int:
    return min(int(_LARGEST_SHARE * rows), _LARGEST_CHART)


def clear_scales(Z: np.ndarray, near: np.ndarray, dims: range) -> Iterator[tuple[int, int]]:
    """Each dimension that shows, with the smallest chart that shows it, finest first.

    A row of `near` lists the neighbours of one test row of `Z`, nearest first.
    """
    waiting = [dim for dim in dims if dim < Z.shape[1]]
    if 1 in waiting and _strung_like_beads(Z[near[:, :4]]):
        waiting.remove(1)
        yield 1, THREE_BEADS
    half_clear: set[int] = set()
    for size in chart_sizes(_FEWEST_TO_TEST, near.shape[1]):
        for dim in [dim for dim in waiting if size >= 2 * feature_count(dim)]:
            clear = _clear_share(Z, near[:, :size], dim)
            if clear >= _CLEAR_SHARE:
                # A lower dimension that half showed is a surface whose layers have now merged.
                if any(lower < dim for lower in half_clear.intersection(waiting)):
                    return
                waiting.remove(dim)
                yield dim, size
            elif clear >= 1 / 2:
                half_clear.add(dim)


def _strung_like_beads(members: np.ndarray) -> bool:
    """Whether rows follow each other along a string, as views at equal steps do.

    Such a curve may turn too sharply for any larger chart. A bead lies between its two nearest
    neighbours, which at most half of a random sample does. Its third neighbour is mostly nearer
    to one of those than to the bead itself, which is never so on a lattice.
    """
    first, second, third = (members[:, 1:] - members[:, :1]).transpose(1, 0, 2)
    is_between = np.sum(first * second, axis=1) < 0
    onward = np.linalg.norm([third - first, third - second], axis=-1).min(axis=0)
    goes_on = onward < _CLEARLY_NEARER * np.linalg.norm(third, axis=1)
    return bool(is_between.mean() >= _CLEAR_SHARE and goes_on.mean() > 1 / 2)


def _members(Z: np.ndarray, near: np.ndarray, dim: int) -> Iterator[np.ndarray]:
    """The rows of the neighbourhoods in `near`, for a few charts at a time."""
    for part in blocks(len(near), near.shape[1] * max(Z.shape[1], feature_count(dim))):
        yield Z[near[part]]


def _clear_share(Z: np.ndarray, near: np.ndarray, dim: int) -> float:
    """The share of the neighbourhoods in `near` that are clear charts."""
    widths, fill = np.hstack([_shape(members, dim) for members in _members(Z, near, dim)])
    return float(np.mean(widths > _CLEAR_RATIO)) if np.median(fill) > _LEAST_FILL else 0.0


def _shape(members: np.ndarray, dim: int) -> np.ndarray:
    """Two ratios for each chart: of its width to its thickness, and of its inner to its full room.

    The first compares variances. The second compares the volume that a member has to itself near
    the centre and overall, and is about 1 if the members fill the chart.
    """
    size = members.shape[1]
    charts, residuals, _ = fit_charts(members, dim)
    axes = charts.axes / np.linalg.norm(charts.axes, axis=-1, keepdims=True)
    u = (members - members[:, :1]) @ axes.transpose(0, 2, 1)
    across = np.linalg.matrix_norm(residuals, ord=2) ** 2 / (size - feature_count(dim))
    radii = np.linalg.norm(u, axis=-1) + NEGLIGIBLE
    inner = max(size // _INNER_PART, 2)
    fill = (radii[:, inner] / radii[:, -1]) ** dim * (size - 1) / inner
    return np.array([u[..., -1].var(axis=1) / (across + NEGLIGIBLE**2), fill])


def best_size(Z: np.ndarray, near: np.ndarray, dim: int, smallest: int) -> int:
    """The chart size with the least held-out error, from `smallest` upwards.

    Each size is compared with the last on the same rows, so that their noise cancels.
    """
    # If beads are fitted worse by every step up, their residual is bending, and they stay put.
    best, excess = smallest, 0.0
    size = max(smallest, _FEWEST_TO_SMOOTH)
    errors = _held_out(Z, near[:, :size], dim)
    for larger in chart_sizes(size + 1, near.shape[1]):
        larger_errors = _held_out(Z, near[:, :larger], dim)
        before, after = (e[:, : inner_count(size)].sum(axis=1) for e in (errors, larger_errors))
        excess += float(np.median(np.log((after + NEGLIGIBLE**2) / (before + NEGLIGIBLE**2))))
        if excess < 0:
            best, excess = larger, 0.0
        elif excess > np.log(_MISFIT):
            break
        size, errors = larger, larger_errors
    # Larger charts of beads were not tested yet, and may reach across to another string.
    if smallest == THREE_BEADS < best and _clear_share(Z, near[:, :best], dim) < _CLEAR_SHARE:
        return THREE_BEADS
    return best


def _held_out(Z: np.ndarray, near: np.ndarray, dim: int) -> np.ndarray:
    return np.concatenate([fit_charts(members, dim)[2] for members in _members(Z, near, dim)])


def cover(tree: KDTree, dim: int, size: int, workers: int) -> Surface:
    """Overlapping charts on the rows in `tree`. One that misfits shrinks until it fits."""
    Z = tree.data
    centres = Z[evenly(len(Z), OVERLAP * len(Z) // size + 1)]
    near = tree.query(centres, size, workers=workers)[1]

    def fit(near: np.ndarray) -> Charts:
        return joined([fit_charts(members, dim)[0] for members in _members(Z, near, dim)])

    charts = fit(near)
    limit = _MISFIT * np.median(charts.errors) + NEGLIGIBLE**2
    for fewer in reversed(chart_sizes(smallest_chart(dim), size - 1)):
        misfits = np.flatnonzero(charts.errors > limit)
        if len(misfits) == 0:
            break
        smaller = fit(near[misfits, :fewer])
        better = smaller.errors < charts.errors[misfits]
        charts.overwrite(misfits[better], smaller, better)
    return Surface(charts, size, workers)
