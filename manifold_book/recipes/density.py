"""The recipe that estimates a density f of locations, angles or rotations.

Its regions are the sets {f ≥ level} that should hold 50% and 95% of new points. Its score is the
mean of −log f over rows that a second fit has not seen.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lib.geometry import InputError, Manifold, Sphere
from lib.learning import AdaptiveKDE
from lib.study import Estimate, Points, example, mean_of, read_on_manifold
from manifold_book.recipes.inputs import check_counts, dependence_in_words, describe, is_given
from manifold_book.recipes.result import Result, keeping_warnings
from manifold_book.reports.formats import row_table
from manifold_book.reports.maps.density_map import DensityMap
from manifold_book.reports.scatter import scatter_points

_FOLDS = 5  # one part in so many is held out
_FEWEST_TO_SCORE = 10  # distinct points, of which two are held out
_FEWEST_FOR_REGIONS = 30  # below this, one point is more than half of what the 95% region omits


@dataclass(kw_only=True, repr=False, eq=False)
class DensityResult(Result):
    """A `Result` whose `estimator` is an `AdaptiveKDE`.

    Its figures are "density" and "rows", and its table is "peaks".

    Attributes
    ----------
    loss : Estimate
        The negative log-likelihood of held-out rows, in nats a row, with its standard error.
    grid : pandas.DataFrame
        The table of grid.csv.
    at : pandas.DataFrame or None
        The table of density_at.csv.

    Examples
    --------
    >>> import numpy as np
    >>> from manifold_book import density
    >>> angles = np.random.default_rng(0).vonmises(0, 4, size=(300, 1))
    >>> print(round(density(angles, manifold="circle", unit="radians").grid["share"].sum(), 2))
    1.0
    """

    recipe = "density"
    loss: Estimate
    grid: pd.DataFrame
    at: pd.DataFrame | None


@keeping_warnings
def density(
    data: Any = "",
    *,
    columns: Any = "",
    variable: str = "",
    transpose: bool | str = "",
    labels: Any = "",
    header: bool | int | str = "auto",
    decimal: str = "",
    ids: Any = "",
    missing: Any = "",
    drop_incomplete: bool = False,
    groups: Any = "",
    times: Any = "",
    seed: int = 0,
    manifold: str = "sphere",
    unit: str = "",
    rotation: str = "",
    symmetry: str = "",
    phase: str | int = "",
    max_points: int = 20000,
    weights: Any = "",
    at: Any = "",
    earth: bool = True,
) -> DensityResult:
    """Estimate a probability density on a sphere, a circle, a torus or among rotations.

    Parameters
    ----------
    data : path, array, DataFrame or sparse matrix
        One point a row. Without it, the recipe runs on an example.
    columns, variable, transpose, labels, header, decimal, ids, missing, drop_incomplete
        As in `lib.study.read_points`.
    seed : int
        Of every random draw.
    groups, times, manifold, unit, rotation, symmetry, phase, weights
        As in `lib.study.read_on_manifold`.
    max_points : int
        The most rows that carry a kernel.
    at : path, array or DataFrame
        Further points, at which to give the density.
    earth : bool
        Whether latitudes and longitudes are on the Earth, with coasts and kilometres.

    Returns
    -------
    DensityResult

    Examples
    --------
    >>> import numpy as np
    >>> from manifold_book import density
    >>> degrees = np.random.default_rng(0).normal(90, 20, size=(300, 1))
    >>> list(density(degrees, manifold="circle").points)
    ['row', 'density', 'log_density', 'region']
    """
    check_counts(0, seed=seed)
    check_counts(_FEWEST_TO_SCORE, max_points=max_points)
    rng = np.random.default_rng(seed)
    shared: dict[str, Any] = {
        "variable": variable,
        "transpose": transpose,
        "header": header,
        "decimal": decimal,
        "ids": ids,
        "missing": missing,
        "drop_incomplete": drop_incomplete,
        "unit": unit,
        "rotation": rotation,
        "symmetry": symmetry,
        "phase": phase,
    }
    own = {
        "columns": columns,
        "labels": labels,
        "weights": weights,
        "groups": groups,
        "times": times,
    }
    space, points = _read(data, manifold, own | shared)
    notes, sites = [], None
    if is_given(at):
        _, sites = read_on_manifold(at, manifold, like=points, **shared)
        for warning in sites.warnings:
            warnings.warn(f"in {sites.path.name if sites.path else 'at'}, {warning}", stacklevel=2)
        notes += ["The rows of at were scored, and had no part in the fit.", *describe(sites)]

    rows, carried = _sample(points, max_points, rng)
    used = "All rows were used."
    if len(rows) < (len(points) if points.weights is None else np.count_nonzero(points.weights)):
        used = f"The fit used {len(rows):,} random rows: raise max_points for more."
    kde = _fit(space, points, rows, carried)
    loss, scoring = _held_out_loss(kde, points, rows, carried, max_points, rng)
    chart = DensityMap(
        space, kde, points, earth=earth, symmetric=len(kde.images(points[:1])) > 1, rng=rng
    )
    scores, modes = chart.score(points.values), kde.modes()

    files = {
        "density.csv": {
            "density": points.aligned(scores["density"]),
            "log_density": points.aligned(scores["log_density"]),
            "label": points.aligned(points.labels),
        },
        "grid.csv": (grid := pd.DataFrame(chart.grid)),
    }
    at_table = None if sites is None else row_table(sites, chart.score(sites.values))
    if at_table is not None:
        files["density_at.csv"] = at_table
    return DensityResult(
        data=points,
        estimator=kde,
        findings=_findings(chart, points, modes, loss, space),
        notes=[used, *scoring, *_fit_in_words(kde, points), *chart.notes, *notes],
        tables={"peaks": _peaks(chart, kde, points, modes)},
        per_row=scores,
        files=files,
        drawings={"density": chart.draw, "rows": partial(_draw_rows, chart, points)},
        inputs=[sites.path] if sites else [],
        loss=loss,
        grid=grid,
        at=at_table,
    )


def _read(data: Any, manifold: str, options: dict[str, Any]) -> tuple[Manifold, Points]:
    if is_given(data):
        space, points = read_on_manifold(data, manifold, **options)
        for warning in points.warnings:
            warnings.warn(warning, stacklevel=2)
        return space, points
    if manifold != "sphere":
        raise InputError(f"the example lies on the sphere: set data to use manifold {manifold!r}")
    for name in "weights", "groups", "times", "symmetry":
        if is_given(options[name]):
            raise InputError(f"the example has no {name}: set data")
    return Sphere(2), example("airports")


def _sample(points: Points, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The rows that carry a kernel, and the weight that each carries.

    Past `most`, this is priority sampling: a heavy row is sure to be drawn, and a light one that is
    drawn stands for those that were not.
    """
    weights = np.ones(len(points)) if points.weights is None else points.weights
    rows = rng.permutation(len(points))
    rows = rows[weights[rows] > 0]
    if len(rows) > most:
        # A row's position in the shuffle serves as a uniform random number.
        priority = weights[rows] * len(rows) / np.arange(1, len(rows) + 1)
        first_left_out = np.sort(priority)[-most - 1]
        rows = rows[np.argsort(-priority, kind="stable")[:most]]
        weights = np.maximum(weights / first_left_out, 1)
    rows = np.sort(rows)  # a track shows in the order of its rows
    return rows, weights[rows]


def _fit(space: Manifold, points: Points, rows: np.ndarray, weights: np.ndarray) -> AdaptiveKDE:
    return AdaptiveKDE(space, symmetry=points.symmetry).fit(
        points.values[rows],
        sample_weight=None if points.weights is None else weights,
        groups=None if points.groups is None else points.groups[rows],
        times=None if points.times is None else points.times[rows],
    )


def _held_out_loss(
    kde: AdaptiveKDE,
    points: Points,
    rows: np.ndarray,
    weights: np.ndarray,
    most: int,
    rng: np.random.Generator,
) -> tuple[Estimate, list[str]]:
    """The mean of −log f on held-out observations, for an f fitted to the rest, and notes.

    Repeats of a row go to the same side, or they would flatter the score. Rows that agree only
    because they were rounded are different observations, so in a table of counts those are split.
    """

    def losses_at(tested: np.ndarray, kept_weights: np.ndarray) -> np.ndarray:
        kept = kept_weights > 0
        with warnings.catch_warnings(action="ignore"):  # the first fit has given the same ones
            trial = _fit(kde.manifold, points, rows[kept], kept_weights[kept])
        return -trial.score_samples(points.values[rows[tested]])

    _, first, group = np.unique(kde.groups_, return_index=True, return_inverse=True)
    notes = dependence_in_words(points, kde.memory_)
    if notes and len(first) > 1:
        losses, shares = _losses_of_blocks(losses_at, group, weights, bool(kde.memory_), rng)
        notes.append(f"They are worth about {kde.n_independent_:,.0f} independent points.")
        if kde.n_independent_ < _FEWEST_FOR_REGIONS:
            warnings.warn(
                f"the rows are worth only {kde.n_independent_:.0f} independent points, so the "
                "regions and the score are rough. Longer tracks or more groups would help",
                stacklevel=2,
            )
    elif kde.groups_.max() >= len(rows) and not np.any(weights % 1):
        total = int(weights.sum())
        _warn_of_few(total, total)
        counts = rng.binomial(weights.astype(int), min(1 / _FOLDS, most / total))
        losses = losses_at(np.repeat(np.arange(len(rows)), counts), weights - counts)
        shares = np.ones(len(losses))
        notes.append(f"The weights were taken as counts of {total:,} observations.")
    else:
        if (distinct := len(first)) < _FEWEST_TO_SCORE:
            raise InputError(
                f"a held-out score needs {_FEWEST_TO_SCORE} distinct points, and there are "
                f"{distinct}"
            )
        held = rng.permutation(distinct) < distinct // _FOLDS
        shares = np.bincount(group, weights / weights.max()) / np.bincount(group)
        _warn_of_few(distinct, shares.sum() ** 2 / np.sum(shares**2))
        losses, shares = losses_at(first[held], weights * ~held[group]), shares[held]
        notes.append(f"They are {distinct:,} distinct observations.")

    average = np.average(losses, weights=shares)
    loss = average + mean_of(shares / shares.mean() * (losses - average))
    notes.append(
        f"The held-out negative log-likelihood is {loss.value:.2f} ± {loss.stderr:.2f} (one "
        "standard error; lower is better), for a density per unit of volume in radians. A uniform "
        f"density scores {np.log(kde.manifold.volume):.2f}."
    )
    return loss, notes


def _losses_of_blocks(
    losses_at: Callable[[np.ndarray, np.ndarray], np.ndarray],
    block: np.ndarray,
    weights: np.ndarray,
    is_track: bool,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean loss and the weight of each group, or stretch of a track, when it is held out.

    Blocks are few, so each takes its turn. On a track, the stretches on either side go too.
    """
    count, losses = block.max() + 1, np.empty(len(block))
    order = np.arange(count) if is_track else rng.permutation(count)
    for held in np.array_split(order, min(_FOLDS, count)):
        tested = np.isin(block, held)
        related = np.isin(block, [held[0] - 1, held[-1] + 1]) & is_track
        losses[tested] = losses_at(tested, weights * ~(tested | related))
    totals = np.bincount(block, weights)
    return np.bincount(block, weights * losses) / totals, totals


def _warn_of_few(distinct: int, effective: float) -> None:
    if effective < min(_FEWEST_FOR_REGIONS, distinct / 2):
        warnings.warn(
            "a few rows hold most of the weight, so the effective number of rows is only "
            f"{effective:.0f}, and the regions and the score are rough. Check the largest weights",
            stacklevel=2,
        )
    if distinct < _FEWEST_FOR_REGIONS:
        warnings.warn(
            f"there are only {distinct} distinct points, so the 95% region may be far too large. "
            "Go by the 50% region, or add points",
            stacklevel=2,
        )


def _findings(
    chart: DensityMap, points: Points, modes: np.ndarray, loss: Estimate, space: Manifold
) -> list[str]:
    half, most = chart.sizes()
    peaks = f"The highest of {len(modes):,} clear peaks" if len(modes) > 1 else "The one clear peak"
    gain = np.log(space.volume) - loss.value
    if gain > 2 * loss.stderr:
        factor = float(f"{np.exp(min(gain, 100)):.2g}")
        verdict = (
            f"Held-out rows typically get {factor:,.10g} times the density of an even spread over "
            "the whole space."
        )
    else:
        peaks, verdict = "The highest point", "On held-out rows, the fit is no better than uniform."
    what = "new points" if points.weights is None else "the weight"
    return [
        f"Half of {what} should fall within {half}, and 95% within {most}.",
        f"{peaks} is at {chart.name(modes[0])}.",
        verdict,
    ]


def _fit_in_words(kde: AdaptiveKDE, points: Points) -> list[str]:
    weights = np.ones(len(points)) if points.weights is None else points.weights
    notes = []
    if points.weights is not None:
        notes.append(f"Each row counts by its weight. These add up to {weights.sum():,.6g}.")
    if not weights.all():
        notes.append(f"Rows of weight 0, which are only scored: {np.sum(weights == 0):,}.")
    if kde.rounding_:
        step = np.degrees(kde.rounding_)
        notes.append(f"The angles are rounded to {step:.3g}°, which the fit allows for.")
    half_widths = np.degrees(kde.bandwidths_ * np.sqrt(2 ** (1 / kde.power_) - 1))
    narrow, typical, wide = np.percentile(half_widths, [5, 50, 95])
    return [
        *notes,
        f"The median bandwidth is {typical:.2g}°, as a kernel's half-width at half its height. "
        f"Nine in ten lie between {narrow:.2g}° and {wide:.2g}°.",
    ]


def _peaks(chart: DensityMap, kde: AdaptiveKDE, points: Points, modes: np.ndarray) -> pd.DataFrame:
    scores = chart.score(modes)
    nearest = [
        np.min([kde.manifold.distance(image, points.values) for image in images], axis=0).argmin()
        for images in kde.images(modes).swapaxes(0, 1)
    ]
    return pd.DataFrame(
        {
            "peak": np.arange(1, len(modes) + 1),
            "location": [chart.name(mode) for mode in modes],
            chart.unit: chart.factor * scores["density"],
            "region": [f"{mass:.0%}" for mass in scores["region"]],
            "nearest row": points.rows[nearest],
        }
    )


def _draw_rows(chart: DensityMap, points: Points, figure: Figure) -> None:
    figure.set(size_inches=(7, 4), layout_engine="compressed")
    ax = figure.subplots()
    scatter_points(ax, chart.place_rows(ax), points.labels, points=points)
