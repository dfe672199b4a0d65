"""The estimate of the dimension, and its interval.

It takes the nearest neighbours that lie beyond the sample's rounding, its noise and each row's own
past and future, and finds the sphere that would show their ratios. The interval is the sampling
error, widened by a factor for a shape that is not a sphere.
"""

import math
import warnings
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import stdtrit

from lib.geometry import InputError
from lib.geometry.randomness import Seed, as_generator
from lib.learning.dependence import Dependence, Order, checked_order, find_dependence, thin
from lib.learning.dimension.ratios import matching_sphere, mean_log_ratios
from lib.learning.dimension.scales import EMPTY_SPACE, WIDEST_SHARE, Scales, clears_rounding
from lib.learning.neighbours import find_neighbours
from lib.learning.resolution import (
    Resolution,
    distinct_rows,
    find_resolution,
    some_rows,
    standardized,
)
from lib.learning.validation import checked_array

# Points whose neighbours are found. A cap keeps the time linear in N, at an error of about 1%.
_MOST_CENTRES = 5000
# More parts give a steadier standard error, but each part is then less like the whole sample.
_MOST_PARTS = 20
# Digits in which rows must differ, relative to the spread: the other six allow for arithmetic.
_DIGITS = 10
# Shape biases the estimate in proportion to the neighbours' distance, as a share of the sample's
# size. The factor is about 0.15 for a cube's walls and 0.25 for a flat torus's bends.
_SHAPE_BIAS = 0.25
# It is larger where the estimate drifts with the scale, by this multiple of the relative drift.
_DRIFT_BIAS = 2
# A sphere has no such bias. It shows one dimension at all scales, and the logarithms of its
# neighbourhoods' volumes scatter by chance alone, by this much. The whole factor applies once the
# scatter is this much more, or the dimension at the widest scale differs by this share.
_CHANCE_SCATTER, _UNLIKE_IN_SCATTER, _UNLIKE_IN_DIMENSION = 0.6, 0.5, 0.15
# A Gaussian's scatter stays below this. Beyond it, each further unit adds this many whole factors.
_GAUSSIAN_SCATTER, _PER_SCATTER = 2.3, 3
# Noise fills every direction, so it raises the dimension at the smallest scales. It is suspected
# if the dimension falls by the first factor within 16 neighbours. It is taken for certain if a
# plateau follows that is lower by the second.
_FALLS, _FALLS_TO_A_PLATEAU = 1.06, 1.25
# The ranks at which a plateau may start, above noise and above clumps of repeats.
_RANK_ABOVE_NOISE, _RANK_ABOVE_CLUMPS = 8, 32
# Passes of a track run side by side, so its nearest neighbours are few passes seen many times.
# Repeated measurements have errors, which also matter less from this rank on.
_RANK_ON_A_TRACK = 4
# An allowance below this factor leaves the estimate good enough to round, in low dimensions.
_SMALL_DOUBT = 1.1
# Scaled log-ratios all have one mean. One that is this many times the last, and also this many
# standard errors above it, marks the edge of a group of near repeats.
_JUMP, _JUMP_ERRORS = 1.25, 6
# Clumps are taken for repeats, and not for the data's clusters, if there are this many.
_MANY_CLUMPS = 16


@dataclass(frozen=True)
class DimensionEstimate:
    """What `intrinsic_dimension` returns.

    Attributes
    ----------
    estimate : float
        The dimension at the smallest scale above the data's rounding and noise, corrected for the
        size of the sample. It is never above the number of columns that vary.
    interval : tuple of two floats
        `sampling_interval`, widened by an allowance for curvature and boundary. The allowance is a
        rule of thumb, which grows with the dimension and vanishes on a sphere. Where noise may
        have raised the estimate, it reaches down to the dimension at larger scales.
    ranks : ndarray of shape (S,)
        The scales, as numbers of neighbours: 2, 4, 8, … up to half of the points.
    radii : ndarray of shape (S,)
        The median distance to the neighbour of each rank, in the data's units.
    estimates : ndarray of shape (S,)
        The dimension seen between the neighbour of each rank and that of half the rank, corrected
        as `estimate` is.
    levina_bickel : float
        The plain formula on the distinct rows, with no correction and no regard for resolution.
    sampling_interval : tuple of two floats
        A confidence interval for the value that `estimate` takes on average over samples of this
        size. It allows for chance alone.
    plain_estimates : ndarray of shape (S,)
        `estimates` without the correction.
    memory : int
        On a track, the number of rows over which it remembers where it was; otherwise 0.
    n_used : int
        The number of distinct points used. Rows that depend on each other are thinned.

    Examples
    --------
    >>> from lib.geometry import Sphere
    >>> from lib.learning import intrinsic_dimension
    >>> result = intrinsic_dimension(Sphere(2).sample(1000, rng=0))
    >>> result.ranks.tolist()
    [2, 4, 8, 16, 32, 64, 128, 256]
    >>> result.estimates.round().tolist()
    [2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0]
    """

    estimate: float
    interval: tuple[float, float]
    ranks: np.ndarray
    radii: np.ndarray
    estimates: np.ndarray
    levina_bickel: float = math.nan
    sampling_interval: tuple[float, float] = (math.nan, math.nan)
    plain_estimates: np.ndarray | None = None
    memory: int = 0
    n_used: int = 0


def intrinsic_dimension(
    X: ArrayLike,
    *,
    n_neighbors: int = 5,
    confidence: float = 0.95,
    rng: Seed = 0,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
) -> DimensionEstimate:
    r"""Estimate the dimension of the set from which the rows of `X` were drawn at random.

    .. math:: 1 / \hat d = \operatorname{mean}_{i,\; j < k} \log (r_{ik} / r_{ij}),

    where :math:`r_{ij}` is the distance from point i to its j-th neighbour, for at most 5,000 of
    the points i. This is the maximum-likelihood estimate of Levina and Bickel. It reads low in
    high dimensions, so the result is the dimension of the sphere on which as many points would
    give the same mean.

    Repeats of a row count once, whether exact or near. Rounded rows are spread evenly over the
    cells that they were rounded from, and the ratios are taken between farther neighbours. So they
    are if the dimension falls steeply from the smallest scales to a plateau, as it does above
    noise. Tracks and repeated measurements are thinned until neighbours are independent.

    Parameters
    ----------
    X : array_like or sparse matrix of shape (N, D)
        Points, with Euclidean distances. Give an angle as its cosine and sine.
    n_neighbors : int
        k in the formula. More neighbours give less variance and more bias.
    confidence : float
        The level of the intervals. Neighbours' ratios are correlated, so the sampling error comes
        from the scatter between disjoint random parts of the sample.
    rng : int, Generator or None
        Draws those parts. It does not affect `estimate`.
    groups : array_like of shape (N,), optional
        A label for rows that depend on each other. With `times`, each group is a track.
    times : array_like of shape (N,), optional
        Numbers or dates that put the rows in order. By default, a track or a run of repeated
        measurements is recognised from the order of the rows.

    Returns
    -------
    DimensionEstimate
        The estimate, its interval, and the dimension seen at each larger scale.

    Raises
    ------
    InputError
        If `X` is not finite or has fewer than 2(k + 1) distinct points, or if an option is out of
        range.

    Warns
    -----
    UserWarning
        If the rounding is too coarse to look above, if the points come in small groups that can
        be neither merged nor looked above, or if a track is too short to fill its set.

    References
    ----------
    Levina and Bickel, "Maximum likelihood estimation of intrinsic dimension", Advances in Neural
    Information Processing Systems, 2004.

    Examples
    --------
    >>> from lib.geometry import Sphere
    >>> from lib.learning import intrinsic_dimension
    >>> result = intrinsic_dimension(Sphere(15).sample(2000, rng=0))
    >>> round(result.estimate), round(result.levina_bickel)
    (15, 13)
    """
    if not isinstance(n_neighbors, Integral) or n_neighbors < 2:
        raise InputError(f"n_neighbors must be an integer of at least 2, got {n_neighbors!r}")
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie strictly between 0 and 1, got {confidence}")
    rng = as_generator(rng)
    table = _dense(X)
    rows, unit, resolution, labels = _prepared(table)
    order = checked_order(X, len(table), groups, times)
    track = _independent_rows(table, labels, order)
    if track.rows is not None:
        rows, unit, resolution, labels = _prepared(table[track.rows])
    points = rows[resolution.distinct]
    fewest_points = 2 * (n_neighbors + 1)  # the interval needs two parts
    if len(points) < fewest_points:
        raise InputError(
            f"X needs at least {fewest_points} distinct points for "
            f"n_neighbors={n_neighbors}, got {len(points)}"
        )
    distances = _nearest(points, n_neighbors)
    plain = _levina_bickel(rows, distances, len(points))

    highest = np.count_nonzero(np.ptp(points, axis=0))
    if is_fine := clears_rounding(distances, resolution.cell)[0]:
        dependence = track.dependence and track.dependence[np.unique(labels, return_index=True)[1]]
        scales, ranks = Scales(points, dependence), np.arange(1, n_neighbors + 1)
        error = _error_from_parts(rng.permutation(points), n_neighbors, confidence)
    else:
        scales = Scales(resolution.spread_over_cells(rows))
        ranks, distances = scales.window(scales.rank_above(resolution))
        error = _error_from_centres(distances, scales.count / ranks[-1], confidence)
    dimensions = scales.corrected_dimensions(highest)
    estimate = matching_sphere(mean_log_ratios(distances).mean(), ranks, scales.count, highest)

    floor = math.inf
    if is_fine:
        rank, floor = _above_noise(
            estimate, scales, dimensions, is_dependent=track.rows is not None
        )
        if rank is None and track.rows is not None:
            rank = _RANK_ON_A_TRACK
        if rank is None:
            _warn_of_groups(distances, scales)
        else:
            ranks, distances = scales.window(rank)
            error = _error_from_centres(distances, scales.count / ranks[-1], confidence)
            estimate = matching_sphere(
                mean_log_ratios(distances).mean(), ranks, scales.count, highest
            )

    log_ratio = mean_log_ratios(distances).mean()
    low, high = (
        matching_sphere(log_ratio * math.exp(shift), ranks, scales.count, highest)
        for shift in (error, -error)
    )
    doubt = _shape_doubt(estimate, ranks, scales, dimensions, highest)
    _warn_of_rounding(unit * distances, unit * resolution.cell, doubt)
    upper = highest if track.is_too_short else min(high * doubt, highest)
    return DimensionEstimate(
        estimate=estimate,
        interval=(low * min(1 / doubt, floor / estimate), float(upper)),
        ranks=scales.ranks[1:],
        radii=unit * np.median(scales.radii, axis=0)[1:],
        estimates=dimensions,
        levina_bickel=plain,
        sampling_interval=(low, high),
        plain_estimates=np.minimum(scales.dimensions(), highest),
        memory=track.memory,
        n_used=len(points),
    )


@dataclass(frozen=True)
class _Track:
    """What dependence between rows changes. The defaults describe independent ones."""

    rows: np.ndarray | None = None  # those to use, if not all
    memory: int = 0
    is_too_short: bool = False
    dependence: Dependence | None = None  # among the rows used, if any is left


def _independent_rows(X: np.ndarray, labels: np.ndarray, order: Order) -> _Track:
    dependence = find_dependence(lambda i, j: np.linalg.norm(X[i] - X[j], axis=1), labels, order, X)
    if dependence is None:
        return _Track()
    distinct = np.sort(np.unique(labels, return_index=True)[1])
    points, dependence = standardized(X[distinct])[0], dependence[distinct]
    rows, returns = thin(
        dependence, lambda rows, probes, k: find_neighbours(points[rows], k, probes)[1]
    )
    if rows is not None:
        left = dependence[rows]
        are_related = np.diff(np.sort(left.positions)).min() <= left.window
        return _Track(distinct[rows], left.window, dependence=left if are_related else None)
    if returns:
        warnings.warn(
            f"the rows depend on each other, and make only {len(np.unique(dependence.stretches))} "
            "independent stretches or groups. The estimate describes those, and the set that more "
            "of them would fill may have any higher dimension: record for longer",
            stacklevel=3,
        )
    return _Track(memory=dependence.window, is_too_short=True) if returns else _Track()


def _above_noise(
    estimate: float, scales: Scales, dimensions: np.ndarray, *, is_dependent: bool
) -> tuple[int | None, float]:
    """The rank from which to estimate if noise spoils the first, and the least that it may hide."""
    if scales.ranks[-1] < _RANK_ABOVE_CLUMPS:
        return None, math.inf
    chance = math.exp(_JUMP_ERRORS / math.sqrt(len(scales.radii)))
    if dimensions[0] > max(_JUMP, chance) * dimensions[1] and dimensions[1] < dimensions[3]:
        return scales.plateau(dimensions, _RANK_ABOVE_CLUMPS), math.inf
    if estimate < _FALLS * dimensions[3]:
        return None, math.inf
    rank = scales.plateau(dimensions, _RANK_ABOVE_NOISE)
    wide = dimensions[scales.ranks.searchsorted(rank or WIDEST_SHARE * scales.count / 2)]
    if rank and estimate > (_FALLS if is_dependent else _FALLS_TO_A_PLATEAU) * wide:
        # The plateau may still be sinking, by as much again as it has from its start to its end.
        start = scales.ranks.searchsorted(rank) - 1
        first, *_, last = dimensions[start : start + 3]
        return rank, float(last**2 / first)
    return None, float(wide)


def _dense(X: Any) -> np.ndarray:
    """The checked table. A sparse one is filled in without its empty columns."""
    X = checked_array(X, "X", dtype=float, accept_sparse="csr")
    if not sparse.issparse(X):
        return X
    used, columns = np.unique(X.indices, return_inverse=True)
    narrow = sparse.csr_array((X.data, columns, X.indptr), (X.shape[0], max(len(used), 1)))
    return checked_array(narrow, "X")


def _prepared(X: np.ndarray) -> tuple[np.ndarray, float, Resolution, np.ndarray]:
    """The rows in an order and a unit that leave no trace of the caller's, and that unit.

    Then their resolution, and for each of the caller's rows a label that its repeats share.
    """
    distinct, group = distinct_rows(X)
    points, unit = standardized(X[distinct])
    in_order = np.sort(group)
    rows = points[in_order]
    resolution = find_resolution(rows)
    return rows, unit, resolution, resolution.group[in_order.searchsorted(group)]


def _nearest(points: np.ndarray, k: int, most: int = _MOST_CENTRES) -> np.ndarray:
    """The distances r₁ … rₖ, a row for each centre."""
    return find_neighbours(points, k, some_rows(len(points), most))[0]


def _levina_bickel(rows: np.ndarray, distances: np.ndarray, merged_count: int) -> float:
    """The plain estimate. The merged points' `distances` serve, unless near repeats were merged."""
    distinct, _ = distinct_rows(rows.round(_DIGITS))
    if len(distinct) > merged_count:
        distances = _nearest(rows[distinct], distances.shape[1])
    inverse = float(mean_log_ratios(distances).mean())
    return 1 / inverse if inverse > 10.0**-_DIGITS else math.inf


def _error_from_parts(shuffled: np.ndarray, k: int, confidence: float) -> float:
    """Half the width of Student's interval for the mean log-ratio, relative to that mean."""
    part_size = 2 * (k + 1)
    count = int(np.clip(len(shuffled) // part_size, 2, _MOST_PARTS))
    nearest = (_nearest(p, k, _MOST_CENTRES // count) for p in np.array_split(shuffled, count))
    parts = np.array([mean_log_ratios(distances).mean() for distances in nearest])
    # The relative variance falls as 1/N, so the whole sample has that of the parts' mean.
    relative_error = parts.std(ddof=1) / parts.mean() / np.sqrt(count)
    return float(stdtrit(count - 1, (1 + confidence) / 2) * relative_error)


def _error_from_centres(distances: np.ndarray, separate_balls: float, confidence: float) -> float:
    """The same for wide balls, which only vary independently if they do not overlap."""
    ratios = mean_log_ratios(distances)
    count = 1 / (1 / len(ratios) + 1 / separate_balls)
    return float(stdtrit(count, (1 + confidence) / 2) * ratios.std() / ratios.mean() / count**0.5)


def _shape_doubt(
    estimate: float, ranks: np.ndarray, scales: Scales, dimensions: np.ndarray, highest: int
) -> float:
    """The factor by which the estimate may be off because the manifold is not a sphere."""
    wider_ranks, radii = scales.window(ranks[-1] // 2 + 1)
    wider = matching_sphere(mean_log_ratios(radii).mean(), wider_ranks, scales.count, highest)
    drift = abs(math.log(wider / estimate))
    relative_distance = (ranks[-1] / scales.count) ** (1 / estimate)
    scatter = estimate * np.log(radii[:, 0]).std()
    unlike = max(scatter - _CHANCE_SCATTER, 0) / _UNLIKE_IN_SCATTER
    unlike += abs(math.log(dimensions[-1] / estimate)) / _UNLIKE_IN_DIMENSION
    unlike = min(unlike, 1) + _PER_SCATTER * np.clip(scatter - _GAUSSIAN_SCATTER, 0, 1)
    return math.exp(relative_distance * (_SHAPE_BIAS * unlike + _DRIFT_BIAS * drift))


def _warn_of_groups(distances: np.ndarray, scales: Scales) -> None:
    """Warn if the distances jump from one neighbour to the next, or between two scales."""
    scaled_ratios = np.arange(1, distances.shape[1]) * np.diff(np.log(distances)).mean(axis=0)
    limit = max(_JUMP, math.exp(_JUMP_ERRORS * math.sqrt(2 / len(distances))))
    jumps = scaled_ratios[:-1] > limit * scaled_ratios[-1]
    gaps = (scales.dimensions() < EMPTY_SPACE) & (scales.ranks[:-1] < scales.count / _MANY_CLUMPS)
    if jumps.any() or gaps.any():
        warnings.warn(
            "the points lie in tight groups or thin layers, as near repeats do, so the estimate "
            "may describe those and not the set that they fill: keep one row of each group of "
            "repeats, or read the dimension from the larger scales of `estimates`",
            stacklevel=3,
        )


def _warn_of_rounding(distances: np.ndarray, cell: float, doubt: float) -> None:
    """Warn if the neighbours used are within a cell, or barely beyond and yet far from local."""
    barely_beyond = np.median(distances[:, 0]) >= cell
    if clears_rounding(distances, cell)[0] or (barely_beyond and doubt < _SMALL_DOUBT):
        return
    warnings.warn(
        f"the data are rounded, or lie on a grid, with cells {cell:.3g} across. That is too coarse "
        "for any neighbourhood to be both well above it and small, so the estimate is rough: use "
        "values with more digits, or leave out the columns that take few values",
        stacklevel=3,
    )
