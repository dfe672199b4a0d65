"""The recipe that measures along the data: d(x, y) is the length of the shortest path on them.

The surface is an atlas of local charts, which can have any shape. One global chart, a GPLVM, draws
the picture. It also measures if it was saved, or if the atlas finds no surface in the data.
"""

import math
import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lib.atlas import Atlas, NotASurface
from lib.geometry import InputError
from lib.study import Points, workers
from manifold_book.recipes import latent, surface
from manifold_book.recipes.inputs import (
    check_choice,
    check_counts,
    choose_pairs,
    choose_rows,
    is_given,
    read,
)
from manifold_book.recipes.models import pack_gplvm, unpack_gplvm
from manifold_book.recipes.paths import (
    SAVED_STEPS,
    STEPS,
    Measurement,
    Request,
    draw_chart,
    draw_matrix,
    draw_profiles,
)
from manifold_book.recipes.result import Result, keeping_warnings, numbered
from manifold_book.reports.scatter import shortened

_MOST_ROWS = 5000  # of the matrix, which then takes 200 MB
# For each row of the matrix, the atlas searches all the points. So many steps take about a minute.
_MOST_SEARCHED = 10**8
_MOST_ENTRIES = 250_000_000  # of a matrix from from_rows: with their errors, 4 GB
_MOST_FOR_A_PICTURE = 1000  # rows that the GPLVM is fitted to, when it measures nothing
_MOST_FINDINGS = 10  # pairs that get a sentence each; the table has them all
_MOST_IN_POINTS = 10  # rows of from_rows whose distances points.csv repeats
_LONGEST_NAME = 28  # characters of a row's id or label, in a table
_SUMMARY_SIDE = 500  # rows and columns of the matrix that give the typical error


@dataclass(kw_only=True, repr=False, eq=False)
class DistancesResult(Result):
    """A `Result` whose `estimator` is the `Atlas` or the `GPMetric` that measured.

    Its figures are "chart", "matrix" and "profiles", and its table is "paths".

    Attributes
    ----------
    method : {"atlas", "gplvm"}
        Which of the two it was.
    distances, errors : arrays of shape (len(rows), len(columns))
        The distances and their standard errors, in the data's units.
    rows, columns : arrays of integers
        The row of the data for each row and each column of those arrays.
    pairs : pandas.DataFrame
        The table of pairs.csv: `from_row`, `to_row`, `distance` and `error` for each path.
    gplvm : GPy model
        The model behind the picture and the latent points.

    Examples
    --------
    >>> import numpy as np
    >>> from manifold_book import distances
    >>> angles = np.linspace(0, 3, 60)
    >>> arc = np.column_stack([np.cos(angles), np.sin(angles)])
    >>> arc += np.random.default_rng(0).normal(0, 0.002, arc.shape)
    >>> distances(arc, from_rows=[0], latent_dim=1).distances.shape
    (1, 60)
    """

    recipe = "distances"
    method: str
    distances: np.ndarray
    errors: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    pairs: pd.DataFrame
    gplvm: Any


@keeping_warnings
def distances(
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
    standardize: bool | str = "",
    seed: int = 0,
    method: str = "auto",
    rows: Any = "",
    from_rows: Any = "",
    pairs: Any = "",
    model: Any = "",
    latent_dim: int = 2,
    init: str = "auto",
    variance_weight: float | str = "auto",
    n_inducing: int = 100,
    n_fits: int = 0,
    max_points: int = 20000,
    max_iters: int = 1000,
    max_distances: int = 0,
    n_jobs: int = 1,
) -> DistancesResult:
    """Measure distances along the surface that points lie on, each with a standard error.

    Parameters
    ----------
    data : path, array, DataFrame or sparse matrix
        One point a row. Without it, the recipe runs on an example.
    columns, variable, transpose, labels, header, decimal, ids, missing, drop_incomplete
        As in `lib.study.read_points`.
    standardize
        Likewise.
    seed : int
        Of every random draw.
    method : {"auto", "atlas", "gplvm"}
        What measures. "auto" is the atlas, unless it refuses the data or `model` is given.
    rows : str or list
        The rows of the matrix, by id or number from 0, as in "3,8,20:40". By default, all.
    from_rows : str or list
        Measure only from these, to each of `rows`, however many those are.
    pairs : str or list of pairs
        The paths to report, as in "3:8,wolf:dog". By default, six from short to long.
    model : path
        The model.json of an earlier run, in place of a new GPLVM. It settles `standardize`.
    latent_dim, init, n_inducing, max_iters
        As in `lib.stochastic.fit_gplvm`. The fit is exact up to 300 rows, or if `n_inducing` is 0.
    variance_weight : float or "auto"
        As in `lib.stochastic.GPMetric`.
    n_fits : int
        The fits, from different starts, behind the GPLVM's distances. 1 gives no errors, and 0
        gives 8 fits, or 3 for over 1,000 rows.
    max_points : int
        The most rows that the GPLVM is fitted to. If it only draws, it takes 1,000 at most.
    max_distances : int
        The most rows in the matrix. 0 gives 5,000, or 10⁸/N if that is less and the atlas may run.
    n_jobs : int
        The workers that share the distances.

    Returns
    -------
    DistancesResult

    Examples
    --------
    >>> import numpy as np
    >>> from manifold_book import distances
    >>> angles = np.linspace(0, 3, 60)
    >>> arc = np.column_stack([np.cos(angles), np.sin(angles)])
    >>> arc += np.random.default_rng(0).normal(0, 0.002, arc.shape)
    >>> print(round(distances(arc, pairs="0:59", latent_dim=1).pairs["distance"][0], 1))
    3.0
    """
    check_counts(0, seed=seed, n_inducing=n_inducing, n_fits=n_fits)
    check_counts(1, latent_dim=latent_dim, max_iters=max_iters)
    check_counts(2, max_points=max_points, max_distances=max_distances or _MOST_ROWS)
    check_choice("method", method, ("auto", "atlas", "gplvm"))
    weight = latent.checked_weight(variance_weight)
    settings = latent.Settings(latent_dim, init, weight, n_inducing, max_iters, n_fits)
    rng = np.random.default_rng(seed)
    reader = partial(
        read,
        data,
        "thumbnails",
        columns=columns,
        variable=variable,
        transpose=transpose,
        labels=labels,
        header=header,
        decimal=decimal,
        ids=ids,
        missing=missing,
        drop_incomplete=drop_incomplete,
    )
    saved = None
    if is_given(model):
        saved, points = unpack_gplvm(model, reader, standardize=standardize)
    else:
        points = reader(standardize=standardize)
    Y, shuffled = points.dense(), rng.permutation(len(points))
    tries_atlas = method == "atlas" or (method == "auto" and saved is None)
    most = max_distances or _MOST_ROWS
    if tries_atlas and not max_distances and not is_given(rows) and not is_given(from_rows):
        most = min(most, max(2, _MOST_SEARCHED // len(Y)))
    request, scope = _request(points, rows, from_rows, pairs, shuffled, most)

    with workers(n_jobs):
        atlas, reason = _fit_atlas(Y, method, seed) if tries_atlas else (None, _why_gplvm(method))
        if atlas is None:
            fits = saved or latent.fit(Y[np.sort(shuffled[:max_points])], settings)
            if not fits.averaged:
                warnings.warn(
                    "the run that saved this model measured with the atlas, so its distances "
                    "differ from these. For the atlas's, set method to atlas",
                    stacklevel=2,
                )
            chart = latent.Chart(fits.models[0], Y, weight)
            found = latent.measure(chart, fits, Y, request)
        else:
            fitted = np.sort(shuffled[: min(max_points, _MOST_FOR_A_PICTURE)])
            with warnings.catch_warnings(action="ignore"):  # no distance rests on this fit
                fits = saved or latent.fit(Y[fitted], replace(settings, n_fits=1))
            fits = replace(fits, averaged=0)
            chart = latent.Chart(fits.models[0], Y, weight, only_draws=True)
            found = surface.measure(atlas, request, chart)

    ends = {"from_row": points.rows[found.pairs[:, 0]], "to_row": points.rows[found.pairs[:, 1]]}
    pair_table = pd.DataFrame(ends | {"distance": found.lengths, "error": found.length_errors})
    paths = _path_table(points, Y, found)
    files = _files(points, chart.latent, request, found, pair_table)
    pieces = {"piece": atlas.pieces_} if atlas and atlas.pieces_.any() else {}
    if saved is None:
        files["model.json"] = pack_gplvm(points, fits)
    return DistancesResult(
        data=points,
        estimator=chart.metric if atlas is None else atlas,
        findings=[
            *_pairs_in_words(paths[: len(request.pairs)]),
            reason,
            f"The matrix holds {scope}.",
            _errors_in_words(found),
        ],
        notes=[*found.notes, _chart_in_words(chart, Y, saved is not None, max_points)],
        tables={"paths": paths},
        per_row=_per_row(points, chart, request, found) | pieces,
        files=files,
        drawings={
            "chart": partial(draw_chart, points, chart, found.latent_paths, shaded=atlas is None),
            "matrix": partial(draw_matrix, points, chart.latent, request, found.distances),
            "profiles": partial(draw_profiles, Y, found.paths),
        },
        inputs=[model],
        method="gplvm" if atlas is None else "atlas",
        distances=found.distances,
        errors=found.errors,
        rows=points.rows[request.rows],
        columns=points.rows[request.columns],
        pairs=pair_table,
        gplvm=chart.model,
    )


def _why_gplvm(method: str) -> str:
    cause = "method says so" if method == "gplvm" else "it was given as model"
    return f"The GPLVM measured, since {cause}."


def _fit_atlas(Y: np.ndarray, method: str, seed: int) -> tuple[Atlas | None, str]:
    """The atlas, or None if the GPLVM is to measure in its place, and why."""
    try:
        atlas = Atlas(random_state=seed).fit(Y)
    except NotASurface as refusal:
        if method == "atlas":
            raise NotASurface(f"{refusal}. To use the GPLVM, set method to auto") from None
        return None, f"The GPLVM measured, since {str(refusal).partition(':')[0]}."
    return atlas, surface.in_words(atlas)


def _request(
    points: Points, rows: Any, from_rows: Any, pairs: Any, shuffled: np.ndarray, most: int
) -> tuple[Request, str]:
    """What to measure, and that in words."""
    chosen, sources = choose_rows(points, rows), np.unique(choose_rows(points, from_rows))
    wanted = shuffled[np.isin(shuffled, chosen)] if len(chosen) else shuffled
    if len(np.union1d(wanted, sources)) < 2:
        raise InputError(
            "a distance needs 2 rows, and there is 1. To measure from one row to all, set from_rows"
        )
    if len(sources) > most:
        raise InputError(f"from_rows names {len(sources):,} rows: raise max_distances")
    if len(sources) * len(wanted) > _MOST_ENTRIES:
        raise InputError(f"that is over {_MOST_ENTRIES:,} distances: name fewer from_rows or rows")
    scope = f"the {len(wanted):,} rows that you chose" if len(chosen) else "all the rows"
    if len(sources):
        request = Request(sources, np.sort(wanted), choose_pairs(points, pairs))
        origin = f"{len(sources):,} rows" if len(sources) > 1 else f"row {points.rows[sources[0]]}"
        return request, f"the distances from {origin} to {scope}"
    if len(wanted) > most:
        scope = f"{most:,} random rows, listed in distance_rows.csv: raise max_distances for more"
    measured = np.sort(wanted[:most])
    return Request(measured, measured, choose_pairs(points, pairs)), f"every pair among {scope}"


def _names(points: Points, positions: np.ndarray) -> list[str]:
    """Each row's number, with its id or else its label, if the user named such a column."""
    rows, tags = points.rows[positions], points.labels
    if points.named_ids:
        column = list(points.others.columns).index(points.named_ids[0])
        tags = points.others.iloc[points.rows, column].to_numpy()
    if tags is None:
        return [f"{row}" for row in rows]
    shown = (shortened(str(tag), _LONGEST_NAME) for tag in tags[positions])
    return [f"{row} ({tag})" for row, tag in zip(rows, shown, strict=True)]


def _path_table(points: Points, Y: np.ndarray, found: Measurement) -> pd.DataFrame:
    first, second = found.pairs.T
    table = {
        "path": np.arange(1, len(first) + 1),
        "from row": _names(points, first),
        "to row": _names(points, second),
        "distance": found.lengths,
        "error": found.length_errors,
        "in a straight line": np.linalg.norm(Y[first] - Y[second], axis=1),
    }
    return pd.DataFrame(table | found.columns)


def _pairs_in_words(paths: pd.DataFrame) -> list[str]:
    sentences = []
    for _, path in paths[:_MOST_FINDINGS].iterrows():
        size = _with_error(path["distance"], path["error"])
        if math.isinf(path["distance"]):
            size = "infinite: they lie on separate pieces"
        sentences.append(
            f"From row {path['from row']} to row {path['to row']}, the distance is {size}."
        )
    if len(paths) > _MOST_FINDINGS:
        sentences.append(f"The table of paths has all {len(paths):,} pairs.")
    return sentences


def _with_error(value: float, error: float) -> str:
    """Both to the second digit of the error."""
    if not 0 < error < math.inf:
        return f"{value:.4g}"
    decimals = 1 - math.floor(math.log10(error))
    value, error = round(value, decimals), round(error, decimals)
    return f"{value:,.{max(decimals, 0)}f} ± {error:,.{max(decimals, 0)}f}"


def _errors_in_words(found: Measurement) -> str:
    some = tuple(slice(None, None, -(-size // _SUMMARY_SIDE)) for size in found.distances.shape)
    lengths, errors = found.distances[some], found.errors[some]
    known = (lengths > 0) & np.isfinite(lengths) & np.isfinite(errors)
    if not known.any():
        return "No distance in it has an error."
    middle, high = np.quantile(errors[known] / lengths[known], [0.5, 0.95])
    return (
        f"The standard error is typically {middle:.1%} of a distance, and for one pair in twenty "
        f"it is over {high:.1%}."
    )


def _chart_in_words(chart: latent.Chart, Y: np.ndarray, is_saved: bool, max_points: int) -> str:
    count = len(chart.metric.points)
    source = f"was fitted to {count:,} random rows"
    if is_saved:
        source = "was the saved one"
    elif count == len(Y):
        source = "was fitted to all rows"
    elif count == max_points:
        source += " (raise max_points for more)"
    explained = 1 - np.mean(chart.residuals**2) / np.var(chart.model.Y, axis=0).sum()
    return (
        f"The GPLVM {source}. With latent dimension {chart.latent.shape[1]}, it reproduces "
        f"{explained:.1%} of the variance."
    )


def _per_row(
    points: Points, chart: latent.Chart, request: Request, found: Measurement
) -> dict[str, Any]:
    def spread(values: Any, positions: np.ndarray) -> pd.Series:
        return pd.Series(values, positions).reindex(range(len(points)))

    def order_in(positions: np.ndarray) -> pd.Series:
        return spread(pd.array(range(len(positions)), "Int64"), positions)

    table = numbered("latent", chart.latent) | {"residual": chart.residuals}
    table["matrix_row"] = order_in(request.rows)
    if not request.is_square:
        table["matrix_column"] = order_in(request.columns)
        if len(request.rows) <= _MOST_IN_POINTS:
            for k, row in enumerate(points.rows[request.rows]):
                table[f"distance_from_{row}"] = spread(found.distances[k], request.columns)
                table[f"error_from_{row}"] = spread(found.errors[k], request.columns)
    return table


def _files(
    points: Points, z: np.ndarray, request: Request, found: Measurement, pairs: pd.DataFrame
) -> dict[str, Any]:
    times = STEPS[SAVED_STEPS]
    steps = {name: np.repeat(pairs[name].to_numpy(), len(times)) for name in pairs.columns[:3]}
    steps["t"] = np.tile(times, len(pairs))
    for name, paths in ("latent", found.latent_paths), ("decoded", found.paths):
        steps |= numbered(name, np.concatenate(paths[:, SAVED_STEPS]))
    coordinates = numbered("latent", z) | {"label": points.labels}
    files = {
        "latent.csv": {name: points.aligned(column) for name, column in coordinates.items()},
        "distances.npy": found.distances,
        "distance_errors.npy": found.errors,
        "distance_rows.csv": {"row": points.rows[request.rows]},
        "pairs.csv": pairs,
        "paths.csv": steps,
    }
    if not request.is_square:
        files["distance_columns.csv"] = {"row": points.rows[request.columns]}
    return files
