"""From the rows of a table to independent observations, which is what cross-validation assumes.

Rows coincide for two reasons, and each needs its own treatment. Repeats of one observation would
predict each other, so they are merged. Different observations that were rounded to one value are
all evidence, so they are kept, and spread over the cell that they came from. Observations
may also depend on each other, and then each gets its position in time or its group.
"""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import qmc

from lib.geometry import InputError, Manifold
from lib.geometry.manifolds.manifold import checked_distances
from lib.learning.density.shortcuts import Shortcuts, shortcuts_of
from lib.learning.density.symmetry import Symmetry
from lib.learning.dependence import Dependence, Order, find_dependence
from lib.learning.resolution import column_steps, distinct_rows, find_resolution

# Among fewer observations than this, a few even gaps are no sign of rounding.
_FEWEST_ROUNDED = 30
# Radians. A smaller step is the last bit of a constant angle, as along one meridian.
_LEAST_STEP = 1e-12
# Counts are scaled down to this total, or to the number of rows,
# since each observation gets a kernel of its own.
_MOST_COUNTED = 100_000
# With fewer rows to a distinct value than this, merging them loses little.
_ROWS_A_CELL = 2
# Pairs in a cell, less those expected by chance, have the standard error 2√(expected). An excess
# of this many standard errors is put down to repeats.
_EXCESS_ERRORS = 3
# Smoothing over cells lowers a Gaussian peak by about 0.5 (its cell's share)^(2/d) for each
# rounded angle. Without that factor, this is the largest loss that passes without a warning.
_GREATEST_LOSS = 0.125
# Merging may cut the effective size of the sample to this share without a warning.
_LEAST_KEPT = 1 / 4
# Zeros are a code if there are this many times more than the values beside them predict, plus this
# many standard errors, and if that excess is this share of the data. Less would make no peak.
_ZERO_EXCESS, _ZERO_ERRORS, _ZERO_SHARE = 1.25, 5, 0.005


@dataclass(frozen=True)
class Rows:
    """The caller's rows, with `weights` that sum to 1, and the `counts` that those may be."""

    points: np.ndarray
    weights: np.ndarray
    counts: np.ndarray
    order: Order


@dataclass(frozen=True)
class Observations:
    """Distinct `points` with `weights` that sum to 1, and for each row the `index` of its point.

    `steps` holds the rounding of each angle over which the points were spread, or a single 0.
    """

    points: np.ndarray
    weights: np.ndarray
    index: np.ndarray
    steps: np.ndarray
    dependence: Dependence | None = None

    @property
    def stretches(self) -> np.ndarray:
        """A label for each point, shared by those that are worth only one together."""
        if self.dependence is None:
            return np.arange(len(self.points))
        return np.unique(self.dependence.stretches, return_inverse=True)[1]

    @property
    def independent_count(self) -> float:
        """How many independent points of equal weight would give the same variance."""
        return float(1 / np.sum(np.bincount(self.stretches, self.weights) ** 2))

    @property
    def points_a_stretch(self) -> float:
        """The factor by which dependence raises a variance, at most."""
        return float(1 / np.sum(self.weights**2) / self.independent_count)

    def subset(self, chosen: np.ndarray) -> "Observations":
        """Some of the points, as a sample of their own."""
        points, weights = self.points[chosen], self.weights[chosen] / self.weights[chosen].sum()
        dependence = self.dependence and self.dependence[chosen]
        return Observations(points, weights, np.arange(len(points)), self.steps, dependence)

    def orbits(self, symmetry: Symmetry) -> tuple[np.ndarray, np.ndarray, Dependence | None]:
        """Points, weights and dependence of the sample of all images. A point's are related."""
        if len(symmetry) == 1:
            return self.points, self.weights, self.dependence
        each = np.arange(len(self.points))
        dependence = (self.dependence or Dependence(each))[np.tile(each, len(symmetry))]
        return *symmetry.expand(self.points, self.weights), dependence


def find_observations(symmetry: Symmetry, rows: Rows) -> Observations:
    """The observations behind the `rows`, and which of them depend on each other."""
    manifold, points = symmetry.manifold, symmetry.fold(rows.points)
    first, labels = label_repeats(manifold, points)
    found = _undo_rounding(manifold, replace(rows, points=points), first, labels)

    def distance(i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return manifold.distance(points[i], symmetry.nearest_images(points[j], points[i]))

    angles = _angles(manifold, rows.points)
    columns = rows.points if angles is None else np.hstack([rows.points, angles])
    dependence = find_dependence(distance, labels, rows.order, columns)
    if dependence is None:
        return found
    # A point takes the position of one of its rows. The parts of a count have only the first's.
    dealt, row_of = np.unique(found.index, return_index=True)
    dependence = dependence[row_of[dealt.searchsorted(range(len(found.points)), "right") - 1]]
    if np.ptp(dependence.positions) <= 3 * dependence.window:  # merging has left no track
        return found
    return replace(found, dependence=dependence)


def _angles(manifold: Manifold, points: np.ndarray) -> np.ndarray | None:
    shortcuts = shortcuts_of(manifold)
    return None if shortcuts is None else shortcuts.angles(points)


def _undo_rounding(
    manifold: Manifold, given: Rows, first: np.ndarray, index: np.ndarray
) -> Observations:
    """The rows with their repeats merged, unless they are different points of one cell."""
    rows, weights, counts = given.points, given.weights, given.counts
    merged = Observations(rows[first], np.bincount(index, weights), index, np.zeros(1))
    shortcuts = shortcuts_of(manifold)
    if shortcuts is None or counts.sum() < _FEWEST_ROUNDED:
        return merged
    angles = shortcuts.angles(rows)
    steps = np.zeros(1) if angles is None else column_steps(angles, repeats=True)
    steps[steps < _LEAST_STEP] = 0
    if angles is None or not steps.any():
        return _spread_over_balls(shortcuts, merged, np.bincount(index, counts))

    if steps.all():
        origin = np.quantile(angles, 0.5, axis=0, method="lower")
        turn = np.round(math.tau / steps).clip(1)
        positions = np.round((angles - origin) / steps) % turn
        cells, cell_of = distinct_rows(positions)
        totals = np.bincount(cell_of, counts)
        beside = _totals_beside(positions[cells], totals, turn)
        repeats = _times_stored(totals, beside)
        if np.isfinite(repeats):
            divisor = max(repeats, totals.sum() / max(_MOST_COUNTED, len(rows)))
            parts = np.maximum(np.round(totals / divisor), 1).astype(int)
            # Half a count is added, so that an empty cell has a logarithm.
            slopes = np.log((beside[1] + 0.5) / (beside[-1] + 0.5)).T / 2
            centres, slopes = (np.repeat(each, parts, axis=0) for each in (angles[cells], slopes))
            points = _spread(shortcuts, centres, steps, slopes)
            shares = np.repeat(np.bincount(cell_of, weights) / parts, parts)
            return Observations(points, shares, _deal(cell_of, parts), steps)
    points = _spread(shortcuts, angles[first], steps)
    return Observations(points, merged.weights, index, steps)


def _spread_over_balls(
    shortcuts: Shortcuts, merged: Observations, totals: np.ndarray
) -> Observations:
    """Undo rounding in other coordinates than angles, such as those of a unit vector.

    It shows in many equal rows whose neighbours tie as on a grid. The cells' shape is unknown, so
    a ball that reaches to the next cell stands in.
    """
    if totals.sum() < _ROWS_A_CELL * len(totals):
        return merged
    spacing = find_resolution(shortcuts.embed(merged.points)).spacing
    if not spacing:
        return merged
    divisor = max(totals.min(), totals.sum() / max(_MOST_COUNTED, len(merged.index)))
    parts = np.maximum(np.round(totals / divisor), 1).astype(int)
    rng, dim = np.random.default_rng(0), shortcuts.manifold.dim
    radii = spacing * rng.random(parts.sum()) ** (1 / dim)
    points = shortcuts.scatter(np.repeat(merged.points, parts, axis=0), radii, rng)
    shares = np.repeat(merged.weights / parts, parts)
    return Observations(points, shares, _deal(merged.index, parts), np.full(dim, spacing))


def _totals_beside(
    cells: np.ndarray, totals: np.ndarray, turn: np.ndarray
) -> dict[int, np.ndarray]:
    """For the lags −1, 1 and 2, the count so many cells further along each axis, a row an axis.

    `cells` are positions on the grid, which wraps around after a `turn`, and `totals` their counts.
    """
    tree, axes = KDTree(cells, boxsize=turn), np.eye(cells.shape[1])[:, None]
    return {
        lag: np.append(totals, 0)[tree.query(cells + lag * axes, distance_upper_bound=0.5)[1]]
        for lag in (-1, 1, 2)
    }


def _times_stored(totals: np.ndarray, beside: dict[int, np.ndarray]) -> float:
    """How many times an observation was stored; infinite if most shared cells hold repeats.

    By chance, observations share a cell about as often as they fall in neighbouring ones.
    """
    near, far = (float(np.mean(beside[lag] @ totals)) for lag in (1, 2))  # pairs at these lags
    # A parabola's value at the lag 0. On a coarse grid it falls short, by less than the last term,
    # unless the peak is only a cell or two wide. Then a Gaussian's value is the better one.
    expected = max((4 * near - far) / 3, 0) + (near - far) ** 2 / max(near, far, 1)
    expected = max(expected, near * (near / max(far, 1)) ** (1 / 3))
    excess = totals @ (totals - 1) - expected
    if excess > expected:
        return np.inf
    return 1 + excess / totals.sum() if excess > _EXCESS_ERRORS * 2 * np.sqrt(expected) else 1


def _spread(
    shortcuts: Shortcuts, angles: np.ndarray, steps: np.ndarray, slopes: np.ndarray | float = 0.0
) -> np.ndarray:
    """Points that fill the cells about these `angles`; `slopes` are those of the log density.

    Filling a cell evenly would move its points downhill on average, and so lower the peaks.
    """
    # Successive Halton points fill a cell evenly, which adds less noise than random ones would.
    offsets = np.empty(angles.shape)
    offsets[np.lexsort(angles.T)] = qmc.Halton(len(steps), seed=0).random(len(angles))
    slopes = np.where(slopes == 0, _LEAST_STEP, slopes)
    offsets = np.log1p(offsets * np.expm1(slopes)) / slopes  # the quantiles of exp(slope · x)
    return shortcuts.from_angles(angles + steps * (offsets - 0.5))


def _deal(cell_of: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """For each row, one of the `parts` of its cell, which take turns."""
    turn = np.argsort(np.argsort(cell_of, kind="stable"))
    return (np.cumsum(parts) - parts)[cell_of] + turn % parts[cell_of]


def refuse_coded_zeros(symmetry: Symmetry, rows: Rows, found: Observations) -> None:
    """Refuse far more angles of exactly 0 than the values beside them predict, such as calms."""
    manifold, total = symmetry.manifold, rows.counts.sum()
    angles = _angles(manifold, rows.points)
    if angles is None:
        return
    is_zero = ~angles.any(axis=1)
    zeros = rows.counts[is_zero].sum()
    if zeros < max(_ZERO_SHARE * total, _ZERO_ERRORS):
        return
    points, zero = symmetry.fold(rows.points), rows.points[is_zero][:1]
    first, labels = label_repeats(manifold, points)
    r = symmetry.distances(zero, points[first])[0]
    ring = 2 * manifold.dim  # the cells beside one of a grid
    nearest = np.argsort(r)[: 2 * ring + 1]
    if len(nearest) <= 2 * ring:
        return
    counts = np.bincount(labels, rows.counts)[nearest]
    # Near a smooth peak, the logarithm of a count falls in proportion to r².
    inner, outer = np.log(counts[1:]).reshape(2, ring).mean(axis=1)
    near, far = (r[nearest[1:]] ** 2).reshape(2, ring).mean(axis=1)
    rise = max(inner - outer, 0) * near / max(far - near, near)
    expected = max(math.exp(inner + rise), counts[1:].mean())
    error = math.sqrt(expected * min(found.points_a_stretch, expected))
    excess = counts[0] - _ZERO_EXCESS * expected - _ZERO_ERRORS * error
    if _ZERO_SHARE * total < excess <= zeros:
        raise InputError(
            f"{zeros / total:.0%} of the data are exactly 0, where the values beside it suggest "
            f"{expected / total:.1%}. That looks like a code for a calm or a missing value, and "
            "would make a false peak. Leave those rows out (for a file, set missing=0 and "
            "drop_incomplete). If they are real, write them as a full turn, 360°"
        )


def warn_of_lost_detail(found: Observations, given: Rows) -> None:
    """Warn if coarse rounding or heavy repeats leave the estimate much too smooth."""
    rows, weights = given.points, given.weights
    if np.sum(weights**2) < _LEAST_KEPT * np.sum(found.weights**2):
        warnings.warn(
            f"rows repeat so often that {len(rows):,} of them weigh as "
            f"{1 / np.sum(found.weights**2):,.0f} independent points, so the estimate may be too "
            "smooth. If they are repeats or a code for a missing value, remove them. If they were "
            "rounded, add to each value a uniform error as wide as the rounding",
            stacklevel=4,
        )
    elif found.steps.all():
        fullest = np.bincount(distinct_rows(rows)[1], weights).max()
        dim = len(found.steps)
        if dim * fullest ** (2 / dim) > _GREATEST_LOSS:
            warnings.warn(
                f"the angles are rounded to {np.degrees(found.steps.max()):.3g}°, and one value "
                f"holds {fullest:.0%} of the data, so the peaks of the estimate may be too low: "
                "use values with more digits",
                stacklevel=4,
            )


# Finding the repeats of a point on a manifold, where one point may have several coordinates.

# Points that agree to this many decimals are one: above rounding, and below any measurement.
_DECIMALS = 10
_SAME_POINT = 10.0**-_DECIMALS
# Distances to this many of the points tell nearly all different points apart.
_LANDMARKS = 8


def label_repeats(manifold: Manifold, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One row of each group of exact or near repeats, and each row's position among those."""
    shortcuts = shortcuts_of(manifold)
    if shortcuts is None:
        labels = _labels_by_distance(manifold, points)
        _, first, index = np.unique(labels, return_index=True, return_inverse=True)
        resolution = find_resolution(points[first])
        return first[resolution.distinct], resolution.group[index]
    resolution = find_resolution(shortcuts.embed(points).round(_DECIMALS))
    return resolution.distinct, resolution.group


def _labels_by_distance(manifold: Manifold, points: np.ndarray) -> np.ndarray:
    """A label that repeats share, even with different coordinates, such as the angles 0 and 2π.

    Repeats are equally far from any landmark, so sorting by such distances puts them side by side.
    """
    rng = np.random.default_rng(0)
    landmarks = points[rng.integers(len(points), size=_LANDMARKS)]
    order = np.argsort(checked_distances(manifold, points, landmarks) @ rng.random(_LANDMARKS))
    ordered = points[order]
    steps = manifold.distance(ordered, np.roll(ordered, 1, axis=0))
    rounding = np.max(manifold.distance(points, points))  # about 10⁻⁸ for an arccosine
    labels = np.empty(len(points), dtype=int)
    labels[order] = np.cumsum(steps > 2 * rounding + _SAME_POINT)
    return labels
