"""The GPLVM of the distances recipe: a map f from a latent space to the data, and its geodesics.

A distance is the length of the shortest curve under the expected metric E[JᵀJ] of f. The likelihood
has many maxima, and they give different distances. So a distance's error is its root mean square
change in further fits, from other starts.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lib.geometry import InputError, distance_matrix, geodesic, length
from manifold_book.recipes.paths import STEPS, Measurement, Request

_MOST_EXACT = 300  # rows; an exact fit costs the cube of their number
_MOST_SOLVED = 30  # rows whose every pair gets a geodesic of its own; more share one graph
_BLOCK = 2000  # rows in one graph, when only the distances from a few others are wanted


@dataclass(frozen=True)
class Settings:
    """The recipe's parameters for the GPLVM."""

    latent_dim: int
    init: Any
    variance_weight: float | str
    n_inducing: int
    max_iters: int
    n_fits: int


class Chart:
    """A fitted `model`, with the `latent` point of each row of `Y` and the `residuals` there."""

    def __init__(self, model: Any, Y: np.ndarray, variance_weight: float | str) -> None:
        from lib.stochastic import GPMetric  # it loads GPy

        self.model, self.metric = model, GPMetric(model, variance_weight=variance_weight)
        # A fitted row keeps the point that the fit gave it, which a search might not find again.
        found = fitted_positions(np.asarray(model.Y), Y)
        self.latent = self.metric.points[found]
        if (is_new := found < 0).any():
            self.latent[is_new] = self.metric.encode(Y[is_new])
        self.residuals = np.linalg.norm(Y - self.metric.decode(self.latent), axis=1)


def fitted_positions(fitted: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Where each row is among those that a model was fitted to, or −1."""
    # In single precision, so that a row is still found after a trip through a text file.
    rounded = (np.vstack([fitted, Y]) - fitted.mean(axis=0)) / fitted.std()
    keys = pd.util.hash_pandas_object(pd.DataFrame(rounded.astype(np.float32)), index=False)
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    positions = first[inverse][len(fitted) :]
    return np.where(positions < len(fitted), positions, -1)


def checked_weight(weight: Any) -> float | str:
    """The variance weight, which the command hands over as text."""
    number = pd.to_numeric(weight, errors="coerce")
    if weight != "auto" and not 0 <= number < np.inf:
        raise InputError(f"variance_weight must be auto, or not negative, got {weight}")
    return "auto" if weight == "auto" else float(number)


def fits(Y: np.ndarray, settings: Settings, rng: np.random.Generator) -> list[Any]:
    """GPLVMs from different starts, the likeliest first. They are sparse if there are many rows."""
    from lib.stochastic.gplvm.fit import fits_from_different_starts

    is_sparse = settings.n_inducing and len(Y) > max(_MOST_EXACT, settings.n_inducing)
    return fits_from_different_starts(
        Y,
        settings.latent_dim,
        settings.n_fits,
        init=settings.init,
        max_iters=settings.max_iters,
        n_inducing=settings.n_inducing if is_sparse else None,
        rng=rng,
    )


def rivals_of(model: Any, settings: Settings, rng: np.random.Generator) -> list[Any]:
    """Further fits to the rows inside a saved model."""
    if settings.n_fits == 1:
        return []
    with warnings.catch_warnings(action="ignore"):  # only the errors rest on them
        return fits(np.asarray(model.Y), replace(settings, latent_dim=model.X.shape[1]), rng)[1:]


def measure(chart: Chart, rivals: list[Any], Y: np.ndarray, request: Request) -> Measurement:
    """The geodesics of `chart`, with errors from its `rivals`, the fits from other starts."""
    from lib.stochastic import GPMetric, straying

    metric = chart.metric
    distances, accuracy = _matrix(chart, request, may_solve=True)
    pairs = request.pairs_to_show(distances)
    curves = [geodesic(metric, *chart.latent[pair]) for pair in pairs]
    lengths = np.array([curve.length for curve in curves])

    squares, pair_squares = np.zeros_like(distances), np.zeros_like(lengths)
    with warnings.catch_warnings(action="ignore"):  # the first fit has given those that matter
        for model in rivals:
            other = Chart(model, Y, metric.variance_weight)
            squares += (_matrix(other, request, may_solve=False)[0] - distances) ** 2
            again = [geodesic(other.metric, *other.latent[pair]).length for pair in pairs]
            pair_squares += (again - lengths) ** 2
    further = len(rivals) or np.nan

    strayed = [straying(metric, curve) for curve in curves]
    on_data = metric.uncertainty(metric.points).max()
    if max(strayed, default=0) > (1 + on_data) / 2:
        warnings.warn(
            "some paths cross regions without data, so their lengths rest on the model's prior. "
            "The table of paths shows how far each strays",
            stacklevel=2,
        )
    mean_surface = GPMetric(chart.model, variance_weight=0)
    latent_paths = np.array([curve(STEPS) for curve in curves])
    return Measurement(
        distances=distances,
        errors=np.sqrt(squares / further),
        pairs=pairs,
        lengths=lengths,
        length_errors=np.sqrt(pair_squares / further),
        paths=metric.decode(latent_paths),
        latent_paths=latent_paths,
        columns={
            "without the variance": [length(mean_surface, curve) for curve in curves],
            "straying": strayed,
        },
        notes=[
            f"The variance weight is {metric.variance_weight:.6g}. {accuracy}",
            f"An error is the root mean square change of a distance in {further} further fits, "
            "from other starts. It cannot show a fault that all the fits share."
            if rivals
            else "There are no errors, since n_fits is 1.",
            f"Straying is a path's greatest uncertainty. The fitted points reach {on_data:.2f}, "
            "and knowing nothing is 1.",
        ],
    )


def _matrix(chart: Chart, request: Request, *, may_solve: bool) -> tuple[np.ndarray, str]:
    """The distances from the request's rows to its columns, and a sentence on their accuracy."""
    rows, columns = request.rows, request.columns
    blocks, errors = [], []
    count = 1 if request.is_square else -(-len(columns) // _BLOCK)
    for block in np.array_split(columns, count):
        both = np.union1d(rows, block)
        method = "geodesic" if may_solve and len(both) <= _MOST_SOLVED else "graph"
        found = distance_matrix(chart.metric, chart.latent[both], method=method)
        blocks.append(found.distances[np.ix_(both.searchsorted(rows), both.searchsorted(block))])
        errors.append(found.error or 0)
    accuracy = f"For 95% of pairs, the matrix is within {max(errors):.1%} of the geodesic's length."
    if method == "geodesic":
        done = found.converged[np.triu_indices(len(both), 1)]
        accuracy = f"{done.sum():,} of {len(done):,} geodesics converged."
    return np.hstack(blocks), accuracy
