"""The recipe that drops dimensions: x ↦ Φx, with | ‖Φx − Φy‖ / ‖x − y‖ − 1 | ≤ eps for all rows.

The lemma gives the dimension of Φ from the number of rows. A draw misses eps with probability at
most `failure`, and since that can be measured, a draw that misses is replaced.
"""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import sparse
from scipy.spatial.distance import pdist

from lib.geometry import InputError
from lib.learning import Distortion, RandomProjection, distortion, min_dimension
from lib.study import Points
from manifold_book.recipes.inputs import check_choice, check_counts, is_given, read
from manifold_book.recipes.models import pack_map, unpack_map
from manifold_book.recipes.result import Result, keeping_warnings, numbered
from manifold_book.reports.scatter import scatter_points

_KINDS = "auto", "orthogonal", "gaussian", "fast", "sparse"
_LARGEST_DENSE_MAP = 30_000_000  # entries: 240 MB
_SPARSE_SHARE = 0.01  # of entries that are not zero, below which the sparse kind is the quicker
_MOST_DRAWS = 5  # at the default failure, all five miss once in three million runs
_PLOTTED_ROWS = 500  # their pairs fill a histogram, and they settle the plot's directions


@dataclass(kw_only=True, repr=False, eq=False)
class ProjectionResult(Result):
    """A `Result` whose `estimator` is a `RandomProjection`, or None if it drops no dimension.

    Its figure is "projection".

    Attributes
    ----------
    projected : array of shape (N, k)
        The images of the points.
    distortion : Distortion or None
        How far their distances changed. None if there is only one distinct row.

    Examples
    --------
    >>> import numpy as np
    >>> from manifold_book import projection
    >>> bool(projection(np.eye(20, 500), eps=0.4).distortion.worst <= 0.4)
    True
    """

    recipe = "projection"
    projected: np.ndarray
    distortion: Distortion | None


@keeping_warnings
def projection(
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
    eps: float = 0.1,
    failure: float = 0.05,
    max_checked: int = 10000,
    kind: str = "auto",
    model: Any = "",
    max_table: int = 5000000,
) -> ProjectionResult:
    """Project points to as few dimensions as keep every distance, and measure whether they do.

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
    eps : float
        The largest relative change allowed in a distance.
    failure : float
        The accepted chance that a draw changes some pair by more.
    max_checked : int
        The most rows whose pairs are all measured.
    kind : {"auto", "orthogonal", "gaussian", "fast", "sparse"}
        Of the map. "auto" is orthogonal, unless that would be too large to store.
    model : path
        The model.npz of an earlier run, to apply in place of a new map. It settles `eps`, `kind`
        and `standardize`.
    max_table : int
        The most projected coordinates that `points` repeats.

    Returns
    -------
    ProjectionResult

    Examples
    --------
    >>> import numpy as np
    >>> from manifold_book import projection
    >>> result = projection(np.eye(20, 500), eps=0.4)
    >>> len(result.points), result.projected.shape[1] < 100
    (20, True)
    """
    check_counts(0, seed=seed, max_table=max_table)
    check_counts(2, max_checked=max_checked)
    check_choice("kind", kind, _KINDS)
    rng, is_saved = np.random.default_rng(seed), is_given(model)
    reader = partial(
        read,
        data,
        "views",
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
    if is_saved:
        saved, points = unpack_map(model, reader, standardize=standardize)
        eps = float(saved.pop("eps", eps))
        linear_map = RandomProjection.from_arrays(saved) if saved else None
    else:
        points = reader(standardize=standardize)
        linear_map = _new_map(points.values, eps, failure, kind, rng)
    X = points.values
    has_pairs = bool((X.max(axis=0) - X.min(axis=0)).max())
    if not has_pairs and not is_saved:
        raise InputError("the data have only one distinct row, so there is no distance to keep")

    checked, draws = np.sort(rng.permutation(len(points))[:max_checked]), 0
    while True:
        draws += 1
        if linear_map is None:
            projected = points.dense()
        else:
            projected = linear_map.transform(X) if is_saved else linear_map.fit_transform(X)
        change = distortion(X[checked], projected[checked]) if has_pairs else None
        if change is None or change.worst <= eps:
            break
        if is_saved or draws == _MOST_DRAWS:
            warnings.warn(
                "the saved map changes some distances by more than eps. Make one for all the rows"
                if is_saved
                else f"{draws} draws all missed eps. Run again with a smaller failure",
                stacklevel=2,
            )
            break

    plotted = rng.permutation(len(points))[:_PLOTTED_ROWS]
    view = _widest_view(projected, plotted)
    per_row = numbered("direction", view)
    files: dict[str, Any] = {"projected.npy": points.aligned(projected)}
    source = "The saved map" if is_saved else "The map"
    notes = [f"{source} is {f'of the {linear_map.kind} kind' if linear_map else 'the identity'}."]
    if change is not None:
        notes += [
            f"All {change.n_pairs:,} pairs of distinct points were measured."
            if len(checked) == len(points)
            else f"Only pairs among {len(checked):,} random rows were measured: raise max_checked.",
            f"Pairs skipped because a row is repeated: {change.n_repeated:,}.",
            "The map was not drawn again." if is_saved else f"Draws of the map: {draws}.",
        ]
    if projected.size <= max_table:
        per_row |= numbered("projected", projected)
    else:
        notes.append(
            f"The {projected.size:,} coordinates are only in projected.npy: raise max_table for "
            "points.csv."
        )
    if not is_saved:
        arrays = linear_map.to_arrays() if linear_map else {}
        files["model.npz"] = pack_map(points, arrays | {"eps": eps})
    return ProjectionResult(
        data=points,
        estimator=linear_map,
        findings=[
            _size_in_words(points, projected.shape[1], eps, is_saved),
            *_change_in_words(change, points.rows[checked], eps),
        ],
        notes=notes,
        per_row=per_row,
        files=files,
        drawings={"projection": partial(_draw, points, projected, view, plotted, eps)},
        inputs=[model],
        projected=projected,
        distortion=change,
    )


def _new_map(
    X: Any, eps: float, failure: float, kind: str, rng: np.random.Generator
) -> RandomProjection | None:
    """The smallest map with a guarantee, yet to be drawn. None, if it would drop no dimension."""
    N, D = max(X.shape[0], 2), X.shape[1]
    with warnings.catch_warnings(action="ignore"):  # that none can be dropped is a finding
        k = min(D, min_dimension(N, eps, failure=failure, kind="orthogonal", ambient_dim=D))
        if kind == "auto":
            structured = "sparse" if (X != 0).sum() < _SPARSE_SHARE * N * D else "fast"
            kind = "orthogonal" if k * D <= _LARGEST_DENSE_MAP else structured
        if kind != "orthogonal":
            k = min(D, min_dimension(N, eps, failure=failure))
    return RandomProjection(k, kind=kind, random_state=rng) if k < D else None


def _widest_view(projected: np.ndarray, some: np.ndarray) -> np.ndarray:
    """The points along the two directions in which `some` of them spread most."""
    centred = projected - projected.mean(axis=0)
    directions = np.linalg.svd(centred[some], full_matrices=False)[2][:2]
    view = np.column_stack([centred @ directions.T, np.zeros(len(centred))])[:, :2]
    return view * np.where(view[0] < 0, -1, 1)


def _size_in_words(points: Points, k: int, eps: float, is_saved: bool) -> str:
    N, D = points.shape
    if is_saved:
        return f"The saved map takes {D:,} dimensions to {k:,}. It was made for eps = {eps:g}."
    if k < D:
        return f"For {N:,} points and eps = {eps:g}, the dimension needed is {k:,} of {D:,}."
    return (
        f"No dimension below {D:,} has a guarantee, so the points are written unchanged. A larger "
        "eps may help, but random projection only pays when there are hundreds of columns."
    )


def _change_in_words(change: Distortion | None, rows: np.ndarray, eps: float) -> list[str]:
    if change is None:
        return [
            "There is only one distinct row, so no distance was measured.",
            "Its image can be compared with those of the run that saved the map.",
        ]
    first, second = rows[list(change.pair)]
    return [
        f"The worst distance changed by {change.worst:.1%} (rows {first} and {second}, from 0), "
        f"and the root mean square change is {change.rms:.1%}.",
        "That is within eps." if change.worst <= eps else "That is NOT within eps.",
    ]


def _draw(
    points: Points,
    projected: np.ndarray,
    view: np.ndarray,
    plotted: np.ndarray,
    eps: float,
    figure: Figure,
) -> None:
    some = points.values[plotted]
    if sparse.issparse(some):  # only a small part of the columns is in use
        some = some[:, np.unique(some.tocsr().indices)].toarray()
    before, after = pdist(some), pdist(projected[plotted])
    left, right = figure.subplots(1, 2, width_ratios=[2, 3])
    left.hist(after[before > 0] / before[before > 0], np.linspace(1 - 1.5 * eps, 1 + 1.5 * eps, 62))
    for limit in 1 - eps, 1 + eps:
        left.axvline(limit, color="C1", ls="--")
    left.set(xlabel="distance after / before", ylabel="pairs", ylim=(0, None))
    scatter_points(right, view, points.labels, points=points)
    right.set(xlabel="first direction", ylabel="second direction")
