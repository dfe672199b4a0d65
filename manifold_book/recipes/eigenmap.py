"""The recipe that lays points out by the smoothest functions on them, the solutions of Δf = λf.

On groups that are separate, or nearly so, the smoothest functions are almost constant: they tell
the groups apart, and draw each as a dot. So each group also gets a picture of its own.
"""

import math
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from lib.geometry import InputError
from lib.learning import DimensionEstimate, LaplacianEigenmap, intrinsic_dimension
from lib.study import Points
from manifold_book.recipes.inputs import check_counts, dependence_in_words, read
from manifold_book.recipes.result import Result, keeping_warnings, numbered
from manifold_book.reports.scatter import scatter_points

_TRUSTED_ERROR = 0.1  # of an eigenvalue
_MOST_PANELS = 7  # beside the one of all rows, they fill two rows of four
# Groups are nearly separate if they leave only this share of the first eigenfunctions' variance
# within them. The two halves of a segment, which are not, leave 1 − 8/π² = 19%.
_SHARE_WITHIN = 0.05
_CLEARANCE = 0.12  # of a small picture's size, between two numbers in it
_SAMPLED_ROWS = 5000  # enough to find the centres of the groups
_FEWEST_TO_EMBED = 20  # rows; fewer have no eigenfunctions to speak of


@dataclass(kw_only=True, repr=False, eq=False)
class EigenmapResult(Result):
    """A `Result` whose `estimator` is a `LaplacianEigenmap`.

    Its figures are "embedding", "spectrum" and "dimension".

    Attributes
    ----------
    dimension : DimensionEstimate
        The intrinsic dimension.
    clusters : array of N integers
        The piece or nearly separate group of each point, from 0 by falling size.

    Examples
    --------
    >>> import numpy as np
    >>> from manifold_book import eigenmap
    >>> angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 300)
    >>> round(eigenmap(np.column_stack([np.cos(angles), np.sin(angles)])).dimension.estimate)
    1
    """

    recipe = "eigenmap"
    dimension: DimensionEstimate
    clusters: np.ndarray


@keeping_warnings
def eigenmap(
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
    groups: Any = "",
    times: Any = "",
    seed: int = 0,
    n_components: int = 10,
    t: float = 0.0,
    n_neighbors: int = 0,
) -> EigenmapResult:
    """Embed points by the Laplacian's eigenfunctions, and estimate their intrinsic dimension.

    Parameters
    ----------
    data : path, array, DataFrame or sparse matrix
        One point a row. Without it, the recipe runs on an example.
    columns, variable, transpose, labels, header, decimal, ids, missing, drop_incomplete
        As in `lib.study.read_points`.
    standardize, groups, times
        Likewise.
    seed : int
        Of every random draw.
    n_components : int
        The number of eigenfunctions.
    t : float
        The width of the kernel, in squared units of the data. 0 chooses it.
    n_neighbors : int
        The neighbours joined to each point. 0 chooses them.

    Returns
    -------
    EigenmapResult

    Examples
    --------
    >>> import numpy as np
    >>> from manifold_book import eigenmap
    >>> angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    >>> result = eigenmap(np.column_stack([np.cos(angles), np.sin(angles)]), n_components=4)
    >>> result.estimator.eigenvalues_.round(2)
    array([1., 1., 4., 4.])
    """
    check_counts(0, seed=seed)
    points = read(
        data,
        "digits",
        columns=columns,
        variable=variable,
        transpose=transpose,
        labels=labels,
        header=header,
        decimal=decimal,
        ids=ids,
        missing=missing,
        drop_incomplete=drop_incomplete,
        standardize=standardize,
        groups=groups,
        times=times,
    )
    X = points.dense()
    fit = LaplacianEigenmap(
        n_components, t=t or "auto", n_neighbors=n_neighbors or None, random_state=seed
    ).fit(X, groups=points.groups, times=points.times)
    dimension = intrinsic_dimension(X, rng=seed, groups=points.groups, times=points.times)
    clusters, outliers = _clusters(fit, seed), fit.pieces_ < 0

    coordinates = numbered("eigenfunction", fit.embedding_)
    table = coordinates | {"label": points.labels}
    per_row = coordinates | {"outlier": outliers}
    low, high = dimension.interval
    findings = [
        f"The intrinsic dimension is about {dimension.estimate:.1f}, "
        f"with a 95% interval from {low:.1f} to {high:.1f}.",
        _verdict(fit),
        f"All {len(X):,} rows were embedded. Outliers, placed with their neighbours: "
        f"{outliers.sum()}.",
    ]
    if clusters.any():
        per_row["cluster"] = clusters
        what = "separate pieces" if fit.pieces_.max() > 0 else "nearly separate groups"
        findings[-1] = (
            f"The rows fall into {clusters.max() + 1} {what}, which the first eigenfunctions only "
            f"tell apart, so the figure also shows each cluster alone. {findings[-1]}"
        )
    return EigenmapResult(
        data=points,
        estimator=fit,
        findings=findings,
        notes=[*_notes(fit), *dependence_in_words(points, dimension.memory)],
        per_row=per_row,
        files={
            "embedding.csv": {name: points.aligned(column) for name, column in table.items()},
            "eigenvalues.csv": {"eigenvalue": fit.eigenvalues_, "error": fit.eigenvalue_errors_},
        },
        drawings={
            "embedding": partial(_draw_embedding, points, fit, clusters, seed),
            "spectrum": partial(_draw_spectrum, fit),
            "dimension": partial(_draw_dimension, dimension),
        },
        dimension=dimension,
        clusters=clusters,
    )


def _clusters(fit: LaplacianEigenmap, seed: int) -> np.ndarray:
    """The pieces, or else the most groups on which the first eigenfunctions are nearly constant."""
    embedding, pieces = fit.embedding_, fit.pieces_
    if pieces.max() > 0:
        # An outlier has its neighbours' values, so it goes with the piece whose mean is nearest.
        means = np.array([embedding[pieces == k].mean(axis=0) for k in range(pieces.max() + 1)])
        clusters = pieces.copy()
        clusters[pieces < 0] = np.linalg.norm(embedding[pieces < 0, None] - means, axis=2).argmin(1)
        return clusters
    some = np.random.default_rng(seed).permutation(len(embedding))[:_SAMPLED_ROWS]
    most = min(_MOST_PANELS, embedding.shape[1] + 1, len(some) // _FEWEST_TO_EMBED)
    for count in range(most, 1, -1):
        first = embedding[:, : count - 1]  # so many functions tell `count` groups apart
        with warnings.catch_warnings(action="ignore"):  # of fewer distinct points than groups
            means = KMeans(count, n_init=3, random_state=seed).fit(first[some])
        found = means.predict(first)
        within = np.var(first - means.cluster_centers_[found], axis=0)
        if within.sum() < _SHARE_WITHIN * first.var(axis=0).sum():
            return np.argsort(np.argsort(-np.bincount(found), kind="stable"))[found]
    return np.zeros(len(embedding), int)


def _verdict(fit: LaplacianEigenmap) -> str:
    errors = fit.eigenvalue_errors_
    if not np.isfinite(errors).any():
        return "The eigenvalues describe only the graph of neighbours. The picture can still help."
    # Each further piece brings an eigenvalue that is exactly 0, and has no relative error.
    is_zero = np.isclose(fit.eigenvalues_, 0, atol=1e-6 * fit.eigenvalues_.max())
    if doubtful := np.sum((errors > _TRUSTED_ERROR * fit.eigenvalues_) & ~is_zero):
        return (
            f"Of the {len(errors)} eigenvalues, {doubtful} may be off by more than 10%. Gaps in "
            "the sample, a boundary or sharp bends cause that, and more points would help."
        )
    return "Every estimated error is within 10%, so the eigenvalues can be read as a manifold's."


def _notes(fit: LaplacianEigenmap) -> list[str]:
    kernels = {
        "single": f"The width is t = {fit.t_:.3g}.",
        "local": f"Each point has its own width, typically t = {fit.t_:.3g}.",
        "graph": "No single manifold was resolved, so the graph of neighbours was embedded.",
    }
    notes = [kernels[fit.method_]]
    if np.isfinite(fit.eigenvalue_errors_).any():
        first = zip(fit.eigenvalues_[:5], fit.eigenvalue_errors_[:5], strict=True)
        listed = ", ".join(f"{value:.3g} ± {error:.2g}" for value, error in first)
        notes.append(f"The first eigenvalues are {listed}.")
    return notes


def _draw_embedding(
    points: Points, fit: LaplacianEigenmap, clusters: np.ndarray, seed: int, figure: Figure
) -> None:
    second = min(1, fit.embedding_.shape[1] - 1)
    xy = fit.embedding_[:, [0, second]]
    count = min(clusters.max() + 1, _MOST_PANELS) if clusters.any() else 0
    figure.set_size_inches((7, 4.2) if count > 2 else (7, 2.8) if count else (6.4, 3.8))
    shape = (2, math.ceil((count + 1) / 2)) if count > 2 else (1, count + 1)
    whole, *panels = (figure.add_subplot(*shape, k + 1) for k in range(count + 1))
    scatter_points(whole, xy, points.labels, points=points)
    if not count:
        whole.set(xlabel="eigenfunction 1", ylabel=f"eigenfunction {second + 1}")
        return
    X = points.dense()
    for k, ax in enumerate(panels):
        is_rest = k == count - 1 < clusters.max()
        members = np.flatnonzero(clusters >= k if is_rest else clusters == k)
        own, kind = _own_view(X[members], fit, seed)
        scatter_points(ax, own, points.labels, points=points, members=members, key=False)
        name = f"Clusters {k} to {clusters.max()}" if is_rest else f"Cluster {k}"
        ax.set_title(f"{name}: {len(members):,} rows", size="small")
        ax.set_xlabel(f"its own {kind}", size="small")
    _number_clusters(whole, xy, clusters, count)
    whole.set_title("All rows", size="small")
    whole.set_xlabel(f"eigenfunctions 1 and {second + 1}", size="small")
    whole.margins(0.15)
    for ax in whole, *panels:
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set(visible=True, color="0.7")


def _number_clusters(ax: Axes, xy: np.ndarray, clusters: np.ndarray, count: int) -> None:
    """Write the first clusters' numbers beside them. Those that lie together share a label."""
    centres = np.array([np.median(xy[clusters == k], axis=0) for k in range(count)])
    is_near = (abs(centres[:, None] - centres) <= _CLEARANCE * np.ptp(xy, axis=0)).all(axis=2)
    first_near = is_near.argmax(axis=1)
    for k in np.unique(first_near):
        numbers = ", ".join(map(str, np.flatnonzero(first_near == k)))
        ax.annotate(numbers, tuple(centres[k]), (5, 4), textcoords="offset points", size="small")


def _own_view(X: np.ndarray, fit: LaplacianEigenmap, seed: int) -> tuple[np.ndarray, str]:
    """Two coordinates that spread one cluster out, and what they are."""
    with warnings.catch_warnings(action="ignore"):  # only a picture rests on these fits
        if len(X) >= _FEWEST_TO_EMBED:
            with suppress(InputError):  # it may have too few distinct rows
                own = clone(fit).set_params(n_components=2).fit(X)
                if not _clusters(own, seed).any():
                    return own.embedding_, "eigenfunctions"
        scores = PCA(min(2, *X.shape), random_state=seed).fit_transform(X)
    return np.column_stack([scores, np.zeros(len(X))])[:, :2], "principal directions"


def _draw_spectrum(fit: LaplacianEigenmap, figure: Figure) -> None:
    values, errors = fit.eigenvalues_, fit.eigenvalue_errors_
    order, bounded = np.arange(1, len(values) + 1), np.isfinite(errors)
    figure.set_size_inches(5, 2.8)
    ax = figure.subplots()
    ax.plot(order, values, "C0o", clip_on=False)
    ax.errorbar(order[bounded], values[bounded], errors[bounded], fmt="none", color="C0")
    ax.set(xlabel="index", ylabel="eigenvalue, in 1/length²")
    ax.set_title("" if bounded.any() else "of the graph only")
    ax.locator_params(axis="x", integer=True)
    ax.set_ylim(bottom=0)


def _draw_dimension(dimension: DimensionEstimate, figure: Figure) -> None:
    figure.set_size_inches(5, 2.8)
    ax = figure.subplots()
    ax.axhspan(*dimension.interval, color="C1", alpha=0.25, lw=0, label="95% interval")
    ax.plot(dimension.radii, dimension.estimates, "o-", label="at each scale")
    ax.set(xlabel="radius, in the data's units", ylabel="dimension", ylim=(0, None))
    ax.set_xscale("log" if dimension.radii[-1] > 10 * dimension.radii[0] else "linear")
    ax.legend()
