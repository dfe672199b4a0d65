"""The diffusion map with one t for all points, and how far its eigenvalues may be off.

An eigenvalue that does not depend on t may still be far off, because its errors pull opposite ways
as t grows. So each is measured by itself:

- Gaps in the sample lower it by a share of order 1/q, for a kernel that holds q points.
- A boundary lowers it by a share of order √t. There q is less than its own average nearby.
- Bends change it by a share of order t, which shows in the slope d ln λ / d ln t.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import brentq

from lib.geometry import InputError
from lib.geometry.arrays import slices
from lib.learning.neighbours import nearest, squared_distances
from lib.learning.resolution import some_rows
from lib.learning.spectral.diffusion_map import (
    LARGEST_EXPONENT,
    MOST_OUTLIER_SHARE,
    NEGLIGIBLE_EXPONENT,
    Modes,
    Walk,
    WalkFamily,
    connected_pieces,
    joining_time,
    laplacian_eigenvalues,
    modes_without_outliers,
)
from lib.learning.spectral.neighbour_graph import NeighbourGraph, is_short_circuited
from lib.learning.spectral.samples import DenseSample, Sample
from lib.learning.spectral.spectrum import (
    COMPARED_MODES,
    FEWEST_MODES,
    OUTLIER,
    PROBES,
    PiecesWarning,
    Spectrum,
)

_SMALLEST_WALK_EIGENVALUE = 1e-13  # below this, μ is the eigensolver's rounding error
_OUTLIER_SHARE_TO_WARN = 0.1  # more than this are no longer strays, but a part of the data

# The relative error of an eigenvalue is a sum of five terms. Their factors were set to cover the
# errors on spheres, tori, boxes, discs and rolls, from even and uneven samples.
_PER_SPARSENESS = 2.0  # times the mean of 1/q where the mode lives
_PER_BOUNDARY = 4.5  # times the mean roughness of q there
_PER_SLOPE = 1.5  # times the slope
_PER_DECAY = 0.1  # times tλ, for a kernel that blurs the mode
# The median of q · roughness² is above this for random points. A grid has less, and no gaps.
_RANDOM_ROUGHNESS = 0.01


def single_spectrum(walk: Walk, graph: NeighbourGraph, count: int) -> Spectrum:
    """At least `count` modes of the walk, as far as it resolves them. `graph` checks them."""
    pieces = connected_pieces(walk)
    if np.sum(pieces.labels != OUTLIER) <= count:
        raise InputError(f"t = {walk.t:.3g} leaves too few points joined to others: raise t")
    modes, pieces = modes_without_outliers(walk, pieces, max(count, FEWEST_MODES))
    resolved = np.sum(modes.eigenvalues >= _SMALLEST_WALK_EIGENVALUE)
    if resolved < count:
        raise InputError(
            f"with t = {walk.t:.3g}, these points resolve only {resolved} "
            f"eigenfunctions: lower n_components = {count}, or t"
        )
    eigenvalues = laplacian_eigenvalues(modes.eigenvalues[:resolved], walk.t)
    labels = pieces.labels[walk.landmarks.of_point]

    relative = _relative_errors(walk, modes, eigenvalues)
    zeros = max(len(pieces.sizes) - 1, 0)  # each further piece has the true eigenvalue 0
    relative[:zeros] = 1
    if walk.landmarks.coarse or is_short_circuited(graph, walk.t):
        relative[:] = math.inf
    compared = relative[:FEWEST_MODES][zeros : zeros + COMPARED_MODES]

    notes: list[UserWarning] = []
    if walk.landmarks.coarse:
        notes.append(
            UserWarning(
                f"t = {walk.t:.3g} is finer than {len(walk.landmarks.masses):,} cells can follow, "
                "so the eigenvalues may be far off: raise t"
            )
        )
    if pieces.connected and pieces.outlier_share > _OUTLIER_SHARE_TO_WARN:
        notes.append(
            PiecesWarning(
                f"with t = {walk.t:.3g} the graph has one piece, and {pieces.outlier_share:.0%} "
                "of the points are in small pieces that were left out as outliers (see pieces_): "
                "raise t"
            )
        )
    centres = walk.landmarks.centres.subset(modes.kept)
    return Spectrum(
        method="single",
        t=walk.t,
        eigenvalues=eigenvalues,
        errors=relative * np.where(np.isfinite(relative), eigenvalues, 1),
        doubt=float(compared.mean()) if len(compared) else math.inf,
        pieces=labels,
        eigenfunctions=partial(extend, centres, modes.factors, modes.vectors[:, :count], walk.t),
        joining_time=joining_time(walk, pieces) if zeros else 0.0,
        warnings=tuple(notes),
    )


def _relative_errors(walk: Walk, modes: Modes, eigenvalues: np.ndarray) -> np.ndarray:
    count = len(eigenvalues)
    shares = modes.degrees[:, None] * modes.vectors[:, :count] ** 2
    shares /= shares.sum(axis=0)
    randomness = min(np.median(modes.density * modes.roughness**2) / _RANDOM_ROUGHNESS, 1)
    scatter = np.sqrt((randomness / walk.landmarks.masses[modes.kept]) @ shares**2)
    errors = (
        _PER_SPARSENESS * (randomness / modes.density) @ shares
        + _PER_BOUNDARY * abs((modes.roughness / (1 + modes.roughness)) @ shares)
        + _PER_SLOPE * abs(walk.slopes(modes, count))
        + scatter  # 1/√n, where the mode lives on about n points
        + _PER_DECAY * walk.t * eigenvalues
    )
    return np.where(np.isfinite(errors), errors, math.inf)


# Choosing t: where the slowest eigenvalues depend on it least.
#
# Too small a t lets gaps in the sample slow the walk down, and too large a one lets it cut corners.
# Both make the eigenvalues rise with t, and on the plateau between them the two errors nearly
# cancel.
#
# A kernel's size is counted in neighbours: the sum of a typical point's weights on the others. That
# has no units, so one series of candidates serves for all data. `choose_time` climbs that series.

# Smaller steps would find the plateau more exactly, at one eigenproblem each.
_STEP_RATIO = 1.6  # in neighbours, from one candidate to the next
_FEWEST_NEIGHBOURS = 1.5  # with fewer, a graph hardly holds together
_STARTING_SHARE = 1 / 200  # of the sample, so that a few hundred landmarks can follow the kernel
_MOST_NEIGHBOURS_PER_ROOT = 1.5  # times √N: the widest kernel still shrinks as the sample grows

# Bounds on the sensitivity, abs(d ln λ / d ln t).
_STEEP = 0.5  # no plateau at all
_GAIN_TO_WIDEN = 0.85  # the lower end of a broad plateau has less bias, so widening must pay

_NEIGHBOURS_TO_TRUST_A_GAP = 16  # in a smaller kernel, a gap can be an accident of the sample

# Neighbours are counted on a subsample, and t is solved for roughly: a candidate needs no more.
_MOST_COUNTED_POINTS = 4096
_LOG_TIME_TOLERANCE = 0.01


@dataclass(frozen=True)
class _Trial:
    """What the walk with one t is like. The defaults describe a graph that has fallen apart."""

    t: float
    connected: bool = False
    sensitivity: float = math.inf  # the mean of abs(d ln λ / d ln t)


def choose_time(walks: WalkFamily) -> float | None:
    """The t on the plateau of the eigenvalues. Most tables of measurements have none."""
    size, counter = len(walks.sample), _NeighbourCounter(walks.sample)

    def trial_with(neighbours: float) -> _Trial:
        return _try(walks.at(counter.time_with(min(neighbours, size / 2))), neighbours)

    neighbours = min(max(_FEWEST_NEIGHBOURS, _STARTING_SHARE * size), size / 4)
    most = _MOST_NEIGHBOURS_PER_ROOT * math.sqrt(size)
    best = trial_with(neighbours)
    while (neighbours := neighbours * _STEP_RATIO) <= most:
        wider = trial_with(neighbours)
        has_fallen_apart = not best.connected and best.sensitivity > _STEEP
        if not has_fallen_apart and wider.sensitivity >= _GAIN_TO_WIDEN * best.sensitivity:
            break
        best = wider
    return best.t if best.sensitivity <= _STEEP else None


def _try(walk: Walk, neighbours: float) -> _Trial:
    pieces = connected_pieces(walk)
    gaps_are_real = pieces.connected or neighbours >= _NEIGHBOURS_TO_TRUST_A_GAP
    if (
        not gaps_are_real
        or pieces.outlier_share > MOST_OUTLIER_SHARE
        or np.sum(pieces.labels == 0) < 2
    ):
        return _Trial(walk.t)

    modes, pieces = modes_without_outliers(walk, pieces, COMPARED_MODES, rough=True)
    sensitivity = float(np.mean(abs(walk.slopes(modes, COMPARED_MODES))))
    return _Trial(walk.t, pieces.connected, math.inf if math.isnan(sensitivity) else sensitivity)


class _NeighbourCounter:
    """Turns a number of neighbours into a t, from the distances of a few probe points."""

    def __init__(self, points: Sample) -> None:
        sample = points.subset(some_rows(len(points), _MOST_COUNTED_POINTS))
        probes = np.arange(0, len(sample), math.ceil(len(sample) / PROBES))
        is_other = probes[:, None] != np.arange(len(sample))
        squares = sample.squares(sample.rows[probes])
        self._squares = squares[is_other].reshape(len(probes), -1)
        self._typical_square = np.median(self._squares)
        self._points_per_sampled = (len(points) - 1) / (len(sample) - 1)

    def time_with(self, neighbours: float) -> float:
        """The t at which a typical point's weights on the others add up to `neighbours`."""

        def excess(log_time: float) -> float:
            return math.log(self._neighbours_at(self._time(log_time)) / neighbours)

        # There even the nearest neighbour has no weight, unless its distance is rounding error.
        nearest = np.median(self._squares.min(axis=1)) / self._typical_square
        low = math.log(max(nearest / (4 * NEGLIGIBLE_EXPONENT), np.finfo(float).eps))
        if excess(low) > 0:
            return self._time(low)
        high = math.log(self._squares.max() / self._typical_square) + 2  # every weight is near 1
        return self._time(brentq(excess, low, high, xtol=_LOG_TIME_TOLERANCE))

    def _time(self, log_time: float) -> float:
        return self._typical_square * math.exp(log_time)

    def _neighbours_at(self, t: float) -> float:
        weights = np.exp(np.maximum(self._squares / (-4 * t), -LARGEST_EXPONENT))
        return self._points_per_sampled * np.median(weights.sum(axis=1))


# Nyström's extension: one step of the walk carries an eigenvector to any point.
#
# An eigenvector satisfies μ f(xᵢ) = Σⱼ Pᵢⱼ f(xⱼ), and the right side makes sense at any point x. It
# is the mean of f over the landmarks, under the weights (mⱼ / qⱼ^α) exp(−‖x − xⱼ‖²/4t).

# Smaller neighbourhoods meet fewer landmarks each, but there are more of them to loop over.
_POINTS_PER_NEIGHBOURHOOD = 128
_ROWS_AT_ONCE = 1024  # of the kernel


def extend(
    centres: Sample, factors: np.ndarray, values: np.ndarray, t: float, queries: Any
) -> np.ndarray:
    """At each query, the mean of the centres' `values` under the weights factor · exp(−r²/4t)."""
    means = np.empty((queries.shape[0], values.shape[1]))
    # The last column adds up the weights themselves, in the same matrix product.
    terms = np.column_stack([values * factors[:, None], factors])
    for rows, near, squares in _near_squares(queries, centres, t):
        sums = _truncated_kernel(squares, t) @ terms[near]
        means[rows] = sums[:, :-1] / sums[:, -1:]
    return means


def _near_squares(queries: Any, centres: Sample, t: float) -> Iterator[tuple[Any, Any, np.ndarray]]:
    """Some queries, the centres that can weigh on them, and the squared distances between them."""
    if isinstance(centres, DenseSample):
        for rows, near in _batches(queries, centres.rows, t):
            yield rows, near, squared_distances(queries[rows], centres.rows[near])
    else:
        for block, squares in centres.blocks(queries):
            yield block, slice(None), squares


def _truncated_kernel(squares: np.ndarray, t: float) -> np.ndarray:
    """exp(−r²/4t) relative to each row's largest, lowered so that negligible weights are 0."""
    kernel = squares  # overwritten, to save memory
    # Measured from the nearest centre, so that a far point still has a neighbour.
    kernel -= kernel.min(axis=1, keepdims=True)
    kernel *= -1 / (4 * t)
    np.maximum(kernel, -NEGLIGIBLE_EXPONENT, out=kernel)
    np.exp(kernel, out=kernel)
    kernel -= np.exp(-NEGLIGIBLE_EXPONENT)
    return kernel


def _batches(
    points: np.ndarray, centres: np.ndarray, t: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Indices of points that lie together, with a mask of the centres that can weigh on them."""
    # Some of the centres serve as pivots, and each point goes with its nearest pivot.
    pivots = centres[:: max(1, _POINTS_PER_NEIGHBOURHOOD * len(centres) // len(points))]
    distances, pivot_of_point = nearest(points, pivots)
    ends = np.cumsum(np.bincount(pivot_of_point, minlength=len(pivots)))
    neighbourhoods = np.split(np.argsort(pivot_of_point), ends[:-1])
    for members, squares in zip(neighbourhoods, squared_distances(pivots, centres), strict=True):
        # Every member has a centre within `radius`, so its kernel is 0 beyond `reach`.
        radius = distances[members].max(initial=0)
        reach = np.sqrt(radius**2 + 4 * t * NEGLIGIBLE_EXPONENT)
        near = squares <= (radius + reach) ** 2
        for rows in slices(len(members), _ROWS_AT_ONCE):
            yield members[rows], near
