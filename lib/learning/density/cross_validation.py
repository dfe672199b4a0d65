"""Least-squares cross-validation of Pelletier's estimator.

The integrated squared error of an estimate f of the density p is ∫f² − 2∫fp + ∫p². The last term
is the same for every bandwidth. For a sample of size n, the other two have the mean

    ∫K₁² / n + (1 − 1/n) E ∫K₁K₂ − 2 E K₁(x₂),

where K₁ and K₂ are the kernels on independent points x₁ and x₂. The loss takes these means over
the pairs of different points in the data. Where points depend on each other, they are taken over
the unrelated pairs. The first term is then the overlap of the related ones, whose share is 1/n.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize_scalar
from scipy.special import beta, betaincinv, ndtri, roots_legendre, roots_sh_legendre
from scipy.stats import qmc

from lib.geometry import InputError, Manifold
from lib.geometry.arrays import TINY
from lib.geometry.manifolds.manifold import checked_distances, direction, tangent_frames
from lib.learning.density.observations import Observations
from lib.learning.density.pelletier import Kernel, log_volume_density
from lib.learning.density.shortcuts import Shortcuts, shortcuts_of
from lib.learning.density.symmetry import Symmetry
from lib.learning.dependence import Dependence
from lib.learning.neighbours import clusters, row_blocks
from lib.learning.resolution import some_rows

# The time grows as the square of the points used, and a pair costs far more without shortcuts.
_MOST_POINTS = 20_000
_MOST_POINTS_WITHOUT_SHORTCUTS = 1000
# The loss is minimised for a sample this many times smaller. Its best bandwidth is wider, so it
# rests on more pairs and varies less, but it leans more on the law that scales it back.
_SHRINK = 3
# The kernel's square need not be integrable at the injectivity radius itself.
_WIDEST_SHARE = 0.95
# The logarithm of a number that a float holds with room to spare.
_LARGEST_LOG = 600
# The step by which the widest bandwidth backs off until θ is in range: small, to give up little.
_BACK_OFF = 0.9
# A minimum below this share of the widest bandwidth tried is not one that the limit forced.
_CLEAR_OF_LIMIT = 0.7
# The loss can have several minima, so a grid comes first. Then the best is placed to 1%, which is
# well within its sampling error.
_GRID_AN_OCTAVE = 4
_LOG_TOLERANCE = 0.01


def squared_norm(kernel: Kernel, points: np.ndarray, weights: np.ndarray) -> float:
    """∫f², the integral of the estimate's square."""
    if abs(kernel.log_peak) > _LARGEST_LOG:
        raise InputError(
            f"densities on {kernel.manifold} at this bandwidth are out of a float's range: "
            "use their logarithms, from score_samples"
        )
    shortcuts = shortcuts_of(kernel.manifold)
    if shortcuts is None:
        total = quadrature_overlap(kernel, points, weights)
    else:
        total = histogram_overlap(shortcuts, kernel, points, weights)
    return math.exp(kernel.log_peak) * total


def cross_validate(symmetry: Symmetry, found: Observations, power: int) -> float:
    """The bandwidth of least loss. See `ManifoldKDE`."""
    if len(found.points) < 2:
        raise InputError('bandwidth="cv" needs at least 2 distinct points: give a bandwidth')
    manifold = symmetry.manifold
    size = 1 / _related_share(found.weights, found.dependence)

    shortcuts = shortcuts_of(manifold)
    most = _MOST_POINTS_WITHOUT_SHORTCUTS if shortcuts is None else _MOST_POINTS // len(symmetry)
    if len(found.points) > most:
        found = found.subset(some_rows(len(found.points), most))
    points, weights, dependence = found.orbits(symmetry)
    smaller = max(1 / _related_share(weights, dependence) / _SHRINK, min(size, 2))

    limit = _widest_bandwidth(manifold, points)
    limits = [limit]
    if shortcuts is not None and shortcuts.lists_detours:
        limits = [limit / 2, limit]  # wide kernels meet along several geodesics, which is slow
    for widest in limits:
        best = _minimise_loss(Kernel(manifold, widest, power), points, weights, dependence, smaller)
        if best < _CLEAR_OF_LIMIT * widest:
            break
    return float(best * (smaller / size) ** (1 / (manifold.dim + 4)))


def _related_share(weights: np.ndarray, dependence: Dependence | None) -> float:
    """1/n in the formula: for independent points, n equal weights would give the same variance."""
    return float(np.sum(weights**2)) if dependence is None else dependence.related_share(weights)


def _widest_bandwidth(manifold: Manifold, points: np.ndarray) -> float:
    limit = _WIDEST_SHARE * manifold.injectivity_radius
    if math.isinf(limit):
        limit = 3 * manifold.distance(points[0], points).max()  # more than the data's diameter
    while abs(log_volume_density(manifold, np.array(limit))) > _LARGEST_LOG / 3:
        limit *= _BACK_OFF
    return limit


def _minimise_loss(
    widest: Kernel,
    points: np.ndarray,
    weights: np.ndarray,
    dependence: Dependence | None,
    size: float,
) -> float:
    """The bandwidth, up to that of `widest`, of least loss for a sample of the given size."""
    manifold, power, upper = widest.manifold, widest.power, widest.bandwidth
    shortcuts = shortcuts_of(manifold)
    loss: QuadratureLoss | HistogramLoss
    if shortcuts is None:
        loss = QuadratureLoss(widest, points, weights, dependence)
    else:
        loss = HistogramLoss(shortcuts, points, weights, dependence, upper)

    # Narrower kernels hold so few other points that their loss is above that of the estimate 0.
    enough = np.searchsorted(loss.shares.cumsum(), np.sum(weights**2) / manifold.dim)
    lower = loss.distances[min(enough, len(loss.distances) - 1)]
    if not 0 < lower < upper / 2:
        lower = upper / 2
    # Peaks are measured against a middling one, to keep them in a float's range.
    reference = Kernel(manifold, math.sqrt(lower * upper), power).log_peak

    def objective(log_bandwidth: float) -> float:
        kernel = Kernel(manifold, math.exp(log_bandwidth), power)
        peak = math.exp(min(kernel.log_peak - reference, _LARGEST_LOG))
        return peak * loss(kernel, size)

    count = math.ceil(_GRID_AN_OCTAVE * math.log2(upper / lower)) + 1
    grid = np.linspace(math.log(lower), math.log(upper), count)
    best = int(np.argmin([objective(x) for x in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, count - 1)]
    return math.exp(minimize_scalar(objective, bounds=bounds, options={"xatol": _LOG_TOLERANCE}).x)


# Sums over pairs of kernels on any manifold.
#
# The overlap of kernels i and j is the mean of j's shape over points drawn from i. Evenly spread
# (Sobol) nodes stand in for the draws, so the same data always give the same result.

# Nodes over all kernels. The time grows with them, and the error falls at least as their square
# root. A search needs fewer, since every bandwidth uses the same ones and so errs alike.
_SCORE_NODES = 2**15
_SEARCH_NODES = 2**12
# A kernel's overlap with itself is a smooth integral over the radius, which these nodes settle.
_RADIAL_NODES = 100


def quadrature_overlap(kernel: Kernel, points: np.ndarray, weights: np.ndarray) -> float:
    """Σᵢⱼ wᵢwⱼ overlap(i, j): the integral of the estimate's square, over the kernel's peak."""
    offsets = _offsets(kernel, points, _SCORE_NODES)
    overlaps, _ = _pair_sums(kernel, points, weights, offsets, None)
    return float(np.sum(weights**2)) * _own_overlap(kernel) + overlaps


class QuadratureLoss:
    """The loss over the kernel's peak, for kernels up to the `widest`.

    Related points are taken to coincide, which errs towards a wider kernel.
    """

    def __init__(
        self, widest: Kernel, points: np.ndarray, weights: np.ndarray, dependence: Dependence | None
    ) -> None:
        self._points, self._weights, self._dependence = points, weights, dependence
        self._offsets = _offsets(widest, points, _SEARCH_NODES)
        self._pair_weight = max(1 - _related_share(weights, dependence), _LEAST_PAIR_WEIGHT)
        i, j = np.triu_indices(len(points), 1)
        r = checked_distances(widest.manifold, points, points)[i, j]
        order = np.argsort(r)
        self.distances = r[order]
        self.shares = 2 * (weights[i] * weights[j])[order] / self._pair_weight

    def __call__(self, kernel: Kernel, size: float) -> float:
        overlaps, shapes = _pair_sums(
            kernel, self._points, self._weights, self._offsets, self._dependence
        )
        pairs = ((1 - 1 / size) * overlaps - 2 * shapes) / self._pair_weight
        return _own_overlap(kernel) / size + pairs


def _own_overlap(kernel: Kernel) -> float:
    dim = kernel.manifold.dim
    u, weights = roots_sh_legendre(_RADIAL_NODES)
    law = 2 * u ** (dim - 1) * (1 - u**2) ** kernel.power / beta(dim / 2, kernel.power + 1)
    return float(weights @ (law * kernel.shape(kernel.bandwidth * u)))


def _offsets(kernel: Kernel, points: np.ndarray, total: int) -> np.ndarray:
    """Tangent vectors with the kernel's law at bandwidth 1, shape (N, nodes, coordinates)."""
    dim, count = kernel.manifold.dim, len(points)
    # Sobol's sequence is even over each run whose length is a power of 2.
    each = 2 ** max(math.ceil(math.log2(total / (2 * count))), 0)
    sobol = qmc.Sobol(dim + 1, seed=0).random_base2(math.ceil(math.log2(count * each)))
    uniform = sobol[: count * each].reshape(count, each, dim + 1)
    radii = np.sqrt(betaincinv(dim / 2, kernel.power + 1, uniform[..., :1]))
    normal = ndtri(uniform[..., 1:].clip(np.finfo(float).eps))
    frames = tangent_frames(kernel.manifold, points, points, kernel.bandwidth)
    v = radii * direction(normal) @ frames
    return np.concatenate([v, -v], axis=1)  # opposite nodes cancel the density's slope


def _pair_sums(
    kernel: Kernel,
    points: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    dependence: Dependence | None,
) -> tuple[float, float]:
    """The sums over unrelated i, j of wᵢwⱼ overlap(i, j) and of wᵢwⱼ shape(distance(i, j))."""
    manifold, h = kernel.manifold, kernel.bandwidth
    nodes = manifold.exp(points[:, None], h * offsets)
    overlaps = shapes = 0.0
    for i, centre in enumerate(points):
        r = checked_distances(manifold, centre[None], points)[0]
        r[i if dependence is None else dependence.related(i, slice(None))] = np.inf
        neighbours = np.flatnonzero(r < 2 * h)
        for part in row_blocks(len(neighbours), nodes.shape[1]):
            j = neighbours[part]
            at_nodes = kernel.shape(checked_distances(manifold, nodes[i], points[j]))
            overlaps += weights[i] * (at_nodes.mean(axis=0) @ weights[j])
            shapes += weights[i] * (kernel.shape(r[j]) @ weights[j])
    return float(overlaps), float(shapes)


# Sums over pairs of kernels at constant curvature, where a pair's distance is all that matters.
#
# One histogram of the distances then serves every bandwidth.

# Bins an octave (as bits) and quadrature nodes. A score is reported, so it gets many digits; a
# search only has to place a flat minimum, and integrates afresh for each bandwidth.
_SCORE_BITS, _SCORE_ORDER = 14, 44
_SEARCH_BITS, _SEARCH_ORDER = 8, 9
# Squared chords span this many octaves, so distances span 2³⁵: down to where points are merged.
_OCTAVES = 70
# Keeps the longest chord clear of the last bin, which collects the pairs out of reach.
_HEADROOM = 1.01
# Points in a cluster: more save calls, and fewer let more far pairs be skipped.
_CLUSTER = 100
_MANTISSA_BITS = np.finfo(float).nmant
# The least weight that pairs of different points are taken to have, when one point has it all.
_LEAST_PAIR_WEIGHT = 1e-15


def histogram_overlap(
    shortcuts: Shortcuts, kernel: Kernel, points: np.ndarray, weights: np.ndarray
) -> float:
    """Σᵢⱼ wᵢwⱼ overlap(i, j): the integral of the estimate's square, over the kernel's peak."""
    r, (mass,) = _histogram(shortcuts, points, weights, 2 * kernel.bandwidth, _SCORE_BITS)
    return float(mass @ overlap(shortcuts, kernel, r, _SCORE_ORDER))


class HistogramLoss:
    """The loss over the kernel's peak, for bandwidths up to `widest`."""

    def __init__(
        self,
        shortcuts: Shortcuts,
        points: np.ndarray,
        weights: np.ndarray,
        dependence: Dependence | None,
        widest: float,
    ) -> None:
        self._shortcuts = shortcuts
        self.distances, masses = _histogram(
            shortcuts, points, weights, 2 * widest, _SEARCH_BITS, dependence
        )
        related_share = _related_share(weights, dependence)
        self.shares = masses[0] / max(1 - related_share, _LEAST_PAIR_WEIGHT)
        if dependence is None:  # each point is related to itself alone
            self.shares[0] = 0
            self._related = np.arange(len(self.shares)) == 0
        else:
            self._related = masses[1] / related_share

    def __call__(self, kernel: Kernel, size: float) -> float:
        overlaps = overlap(self._shortcuts, kernel, self.distances, _SEARCH_ORDER)
        pairs = self.shares @ ((1 - 1 / size) * overlaps - 2 * kernel.shape(self.distances))
        return overlaps @ self._related / size + pairs


def _histogram(
    shortcuts: Shortcuts,
    points: np.ndarray,
    weights: np.ndarray,
    reach: float,
    bits: int,
    dependence: Dependence | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Distances up to `reach`, 0 first, and a row with the sum of wᵢwⱼ over the pairs at each.

    With a `dependence`, the related pairs have a second row to themselves.
    A squared chord's exponent and leading `bits` serve as its bin, which saves a logarithm.
    """
    dropped = _MANTISSA_BITS - bits
    count = _OCTAVES << bits
    longest = reach
    if not shortcuts.lists_detours:
        longest = min(reach, shortcuts.manifold.injectivity_radius)
    top = np.float64(_HEADROOM * shortcuts.squared_chord(longest)).view(np.int64)
    offset = (top >> dropped) - count
    mass = np.zeros((1 if dependence is None else 2, count + 1))
    for row, s, products in _pairs(shortcuts, points, weights, reach, dependence):
        bins = s.view(np.int64)
        bins >>= dropped
        bins -= offset
        np.add.at(mass[row], bins.clip(0, count, out=bins), products)
    used = np.flatnonzero(mass[:, :count].any(axis=0))
    middles = ((2 * (used + offset) + 1) << (dropped - 1)).view(float)
    middles[used == 0] = 0
    return shortcuts.arc(middles), mass[:, used]


def _pairs(
    shortcuts: Shortcuts,
    points: np.ndarray,
    weights: np.ndarray,
    reach: float,
    dependence: Dependence | None,
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """A histogram's row, and squared chords and weights for every geodesic shorter than `reach`."""
    distance = shortcuts.manifold.distance
    groups = clusters(shortcuts.embed(points), _CLUSTER)
    centres = points[[group[len(group) // 2] for group in groups]]
    radii = np.array([distance(centres[i], points[rows]).max() for i, rows in enumerate(groups)])
    coordinates = shortcuts.coordinates(points)
    coordinates_of = [coordinates[rows] for rows in groups]
    weights_of = [weights[rows] for rows in groups]
    for i, rows in enumerate(groups):
        apart = distance(centres[i], centres[: i + 1]) - radii[i] - radii[: i + 1]
        for j in np.flatnonzero(apart <= reach):
            orders = 1 if i == j else 2  # the block (j, i) is not visited
            products = np.einsum("i,j", orders * weights_of[i], weights_of[j])
            ends = coordinates_of[i], coordinates_of[j]
            if dependence and (related := dependence.related(rows[:, None], groups[j])).any():
                yield 1, *shortcuts.geodesic_chords(*ends, products * related, reach)
                products[related] = 0
            yield 0, *shortcuts.geodesic_chords(*ends, products, reach)


# The overlap of two kernels at constant curvature: the integral of one times the other's shape.
#
# In polar coordinates (r, angle) about one centre, the law of cosines gives the distance to the
# other. That leaves a double integral, which is taken on the simply connected cover.

# This share of the widest gap stands in for the gap 0, at which the angle has no meaning.
_LEAST_GAP = 1e-9


def overlap(shortcuts: Shortcuts, kernel: Kernel, r: np.ndarray, nodes: int) -> np.ndarray:
    """The overlap along geodesics of lengths `r`, from a table; more `nodes` are more exact."""
    nodes += int(3 * math.sqrt(kernel.manifold.dim))  # the integrand's peak narrows as 1/√d
    widest = min(2 * kernel.bandwidth, shortcuts.cover_diameter)
    gaps = widest * np.sin(np.linspace(0, math.pi / 2, 2 * nodes)) ** 2
    values = _integrate(shortcuts, kernel, gaps.clip(_LEAST_GAP * widest), nodes)
    table = CubicSpline(gaps, values)
    lengths = shortcuts.geodesic_lengths(r)
    return np.sum(table(lengths.clip(0, widest)), axis=0, where=lengths <= widest)


def _integrate(shortcuts: Shortcuts, kernel: Kernel, gaps: np.ndarray, nodes: int) -> np.ndarray:
    """The overlap for centres that are `gaps` apart, by Gauss's rule."""
    dim, scale = kernel.manifold.dim, shortcuts.cover_scale
    roots, weights = roots_legendre(nodes)
    unit, weights = (roots + 1) / 2, weights / 2
    gaps = gaps[:, None, None]
    r, radial = _radial_rule(shortcuts, kernel, gaps, unit, weights)
    if dim == 1:  # the only directions are towards the other centre and away from it
        towards = kernel.shape(abs(r - gaps))
        away = kernel.shape(shortcuts.arc(shortcuts.squared_chord(r + gaps)))
        return np.sum(radial * (towards + away) / 2, (1, 2))

    # By the law of cosines, the other centre's squared chord is nearest + sweep · sin²(angle/2).
    nearest = shortcuts.squared_chord((r - gaps) / scale)
    sweep = np.maximum(4 * shortcuts.sine(r / scale) * shortcuts.sine(gaps / scale), TINY)
    room = np.clip(shortcuts.squared_chord(kernel.bandwidth / scale) - nearest, 0, sweep)
    last_angle = 2 * np.arcsin(np.sqrt(room / sweep))
    angle = last_angle[..., None] * unit
    other = scale * shortcuts.arc(nearest[..., None] + sweep[..., None] * np.sin(angle / 2) ** 2)
    around = last_angle * ((kernel.shape(other) * np.sin(angle) ** (dim - 2)) @ weights)
    return np.sum(radial * around, (1, 2)) / beta(1 / 2, (dim - 1) / 2)


def _radial_rule(
    shortcuts: Shortcuts, kernel: Kernel, gaps: np.ndarray, unit: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Radii, and the kernel's mass at each, from the rule (`unit`, `weights`) on [0, 1]."""
    h, dim = kernel.bandwidth, kernel.manifold.dim
    # The integrand has kinks where the circle of radius r touches the other kernel's edge.
    kinks = [np.zeros_like(gaps), abs(h - gaps), np.full_like(gaps, h)]
    if h > shortcuts.cover_diameter / 2:  # it can touch round the back as well
        kinks.append(2 * shortcuts.cover_diameter - h - gaps)
    ends = np.sort(np.hstack(kinks).clip(0, h), axis=1)
    widths = np.diff(ends, axis=1)
    r = ends[:, :-1] + widths * unit
    mass = widths / h * weights * (r / h) ** (dim - 1)
    mass *= (1 - (r / h) ** 2) ** kernel.power * 2 / beta(dim / 2, kernel.power + 1)
    return r, mass
