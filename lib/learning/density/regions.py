"""What a density estimate is used for: regions that hold a share of new points, and peaks.

A region is {x : f(x) ≥ level}. A new point's density under the estimate is a random number, and
the level is its quantile. Each observation's density under the *other* observations' kernels has
nearly the same law, so the quantile is taken over those. Integrating the estimate itself would give
too wide a region, because smoothing spreads the mass out.

On a track, the other observations are those of other times. A short track has seldom been to the
edge of its range, so its level is lowered further, as Student's quantile exceeds the normal one.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import DisjointSet

from lib.geometry import InputError, Manifold
from lib.geometry.errors import checking_input
from lib.geometry.manifolds.manifold import tangent_frames
from lib.learning.density.observations import Observations
from lib.learning.density.symmetry import Symmetry
from lib.learning.neighbours import row_blocks
from lib.learning.resolution import some_rows

# Points at which the density is taken. They place a share to within half a per cent.
_MOST_RANKED = 10_000
# With fewer observations their quantiles are too rough, and draws from the estimate stand in.
_FEWEST_OBSERVATIONS = 50


def find_level(
    mass: ArrayLike,
    found: Observations,
    left_out: Callable[[np.ndarray], np.ndarray],
    at_own_draws: Callable[[int], np.ndarray],
) -> Any:
    """The level for each `mass`, among the observations `found`.

    `left_out(rows)` gives those observations' log densities under the others' kernels, and
    `at_own_draws(count)` the estimate's log density at so many draws from itself.
    """
    with checking_input():
        mass = np.asarray(mass, dtype=float)
    if not np.all((mass > 0) & (mass < 1)):
        raise InputError(f"mass must lie strictly between 0 and 1, got {mass}")
    weights = found.weights
    if len(weights) < _FEWEST_OBSERVATIONS:
        return np.quantile(np.exp(at_own_draws(_MOST_RANKED)), 1 - mass)

    rows = some_rows(len(weights), _MOST_RANKED)
    densities = np.exp(left_out(rows))
    levels = np.quantile(densities, 1 - mass, weights=weights[rows], method="inverted_cdf")
    if found.dependence is not None:
        # In the plane, a Gaussian's level lies L = −log(1 − mass) below its top, in logarithms.
        # Student's lies L(1 + L/n) below. Leaving out whole stretches already gives half of that.
        further = -np.log1p(-mass) / (2 * found.independent_count)
        levels = levels * (levels / (densities.max() or 1.0)) ** further
    if not np.all(levels > 0):
        reached = np.average(densities > 0, weights=weights[rows])
        warnings.warn(
            f"the kernels reach only {reached:.0%} of new points, so no level above 0 holds "
            f"{mass.max():.0%} of them: use a larger bandwidth, or AdaptiveKDE",
            stacklevel=3,
        )
    return levels


# The peaks of a density estimate that stand out from its noise.
#
# Join each observation to its neighbours, and lower a water level from the highest of them. An
# island appears at each peak, and two islands meet at a pass. The lower peak is kept if it rises
# above that pass by several standard errors, or if many observations on its island lie well above
# the pass. The second test finds clusters whose summit is a narrow spike, and so too noisy for the
# first. Each peak that is kept then climbs to the top of its hill.

# Observations in the graph. A hill with 0.3% of the points is then all but sure to hold one.
# A symmetry multiplies the cost of each, and leaves less room for hills, so fewer are taken.
_MOST_JOINED = 2000
# Neighbours of each: enough to follow a ridge. The nearest higher point is joined as well.
_NEIGHBOURS = 8
# Fractions at which an edge is searched for a valley. Only that to a higher point can be long.
_ALONG_SHORT, _ALONG_LONG = np.array([0.5]), np.linspace(0, 1, 11)[1:-1]
# "Well above" a pass is this many times its density: more than a ripple of a usable estimate.
_WELL_ABOVE = 3
# The climb ends when its step is this share of the first, far below a peak's sampling error.
_LAST_STEP = 1e-4
_MOST_STEPS = 200

PointFunction = Callable[[np.ndarray], np.ndarray]


def find_modes(
    symmetry: Symmetry,
    found: Observations,
    log_density: PointFunction,
    log_variance: PointFunction,
    left_out: Callable[[np.ndarray], np.ndarray],
    significance: float,
) -> np.ndarray:
    """The modes, highest first, given the logarithms of the estimate and of its variance.

    `left_out(rows)` gives the log densities of those observations under the others' kernels.
    Distances are to the nearest image, so that a peak and its images are one.
    """
    if not isinstance(significance, Real) or not 0 <= float(significance) < math.inf:
        raise InputError(f"significance must be a number, at least 0, got {significance!r}")
    manifold, points = symmetry.manifold, found.points
    rows = some_rows(len(points), _MOST_JOINED // math.isqrt(len(symmetry)))
    logs = log_density(points[rows])
    order = np.argsort(-logs)  # from here on, a lower index is a higher point
    points, logs, logs_left_out = points[rows[order]], logs[order], left_out(rows[order])
    stretches = found.stretches[rows[order]]

    short, long, spacings = _edges(symmetry, points)
    low_points = [
        _lowest_along(symmetry, points[edges], fractions, log_density)
        for edges, fractions in ((short, _ALONG_SHORT), (long, _ALONG_LONG))
    ]
    passes, heights = (np.concatenate(parts) for parts in zip(*low_points, strict=True))
    edges = np.vstack([short, long])
    # An edge is as low as the lower of its second end and the valley that it crosses.
    passes = np.where((logs[edges[:, 1]] < heights)[:, None], points[edges[:, 1]], passes)
    heights = np.minimum(heights, logs[edges[:, 1]])

    kept = [0]
    log_inflation = math.log(found.points_a_stretch)
    for peak, edge, island in _islands(edges, heights, logs):
        rise = -math.expm1(heights[edge] - logs[peak])  # as a share of the peak's height
        variances = log_variance(np.array([points[peak], passes[edge]]))
        log_error = (np.logaddexp(*variances) + log_inflation) / 2
        is_tall = rise > significance * math.exp(log_error - logs[peak])
        # A count n has the standard error √n. Nothing is well above a pass of density 0.
        is_above = logs_left_out[island] > heights[edge] + math.log(_WELL_ABOVE)
        count = len(np.unique(stretches[island][is_above]))
        if is_tall or (count > significance**2 and np.isfinite(heights[edge])):
            kept.append(peak)
    tops, top_logs = _climb(manifold, points[kept], points, spacings[kept], log_density)
    return symmetry.fold(tops[np.argsort(-top_logs)])


def _edges(symmetry: Symmetry, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs i < j of neighbours, pairs of a point and its nearest higher one, and the spacings."""
    count, k = len(points), min(_NEIGHBOURS, len(points) - 1)
    r = np.vstack([symmetry.distances(points[rows], points) for rows in row_blocks(count, count)])
    near = np.argpartition(r, k, axis=1)[:, : k + 1]
    spacings = r[np.arange(count), near[:, k]]
    pairs = np.sort(np.column_stack([np.repeat(np.arange(count), k + 1), near.ravel()]))
    short = np.unique(pairs[pairs[:, 0] < pairs[:, 1]], axis=0)

    r[np.triu_indices(count)] = np.inf
    beyond = np.flatnonzero(r.min(axis=1) >= spacings)[1:]
    return short, np.column_stack([r[beyond].argmin(axis=1), beyond]), spacings


def _lowest_along(
    symmetry: Symmetry, ends: np.ndarray, fractions: np.ndarray, log_density: PointFunction
) -> tuple[np.ndarray, np.ndarray]:
    """The lowest of some points on the geodesic between each pair of `ends`, and its height."""
    start, end = ends[:, :1], ends[:, 1:]
    if not len(ends):
        return start[:, 0], np.empty(0)
    manifold, end = symmetry.manifold, symmetry.nearest_images(end[:, 0], start[:, 0])[:, None]
    passes = manifold.exp(start, fractions[:, None] * manifold.log(start, end))
    logs = log_density(passes.reshape(-1, passes.shape[-1])).reshape(passes.shape[:-1])
    return passes[np.arange(len(ends)), logs.argmin(axis=1)], logs.min(axis=1)


def _islands(
    edges: np.ndarray, heights: np.ndarray, logs: np.ndarray
) -> Iterator[tuple[int, int, list[int]]]:
    """Each lower peak, the edge that joins its island to a higher one, and that island."""
    islands = DisjointSet(range(len(logs)))
    summit = list(range(len(logs)))  # of the island whose root has this index
    for edge in np.argsort(-heights):
        higher, lower = sorted(summit[islands[end]] for end in edges[edge].tolist())
        if higher != lower:
            if logs[lower] > heights[edge]:
                yield lower, edge, list(islands.subset(lower))
            islands.merge(higher, lower)
            summit[islands[higher]] = higher


def _climb(
    manifold: Manifold,
    starts: np.ndarray,
    landmarks: np.ndarray,
    spacings: np.ndarray,
    log_density: PointFunction,
) -> tuple[np.ndarray, np.ndarray]:
    """Step along the best axis while that leads up, and otherwise halve the step."""
    points, logs = starts.copy(), log_density(starts)
    reach = min(manifold.injectivity_radius, 1.0)
    steps = np.minimum(spacings, reach)
    last_steps = _LAST_STEP * steps
    for _ in range(_MOST_STEPS):
        moving = np.flatnonzero(steps > last_steps)
        if not len(moving):
            break
        frames = tangent_frames(manifold, points[moving], landmarks, reach)
        moves = steps[moving, None, None] * np.concatenate([frames, -frames], axis=1)
        trials = manifold.exp(points[moving, None], moves)
        heights = log_density(trials.reshape(-1, trials.shape[-1])).reshape(trials.shape[:-1])
        up = heights.max(axis=1) > logs[moving]
        points[moving[up]] = trials[up, heights[up].argmax(axis=1)]
        logs[moving[up]] = heights[up].max(axis=1)
        steps[moving[~up]] /= 2
    return points, logs
