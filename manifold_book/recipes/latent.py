"""The GPLVM of the distances recipe: a map f from a latent space to the data, and its geodesics.

A geodesic is the shortest curve under the expected metric E[JᵀJ] of f. The likelihood has many
maxima, which arrange the data differently. So the model is fitted from several starts, and a
distance is the mean over the fits that are about as likely as the best. Its error is the standard
deviation of all the fits about that mean.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances_argmin

from lib.geometry import InputError, distance_matrix, geodesic, length
from manifold_book.recipes.paths import STEPS, Measurement, Request

_MOST_EXACT = 300  # rows; an exact fit costs the cube of their number
_MOST_SOLVED = 30  # rows whose every pair gets a geodesic of its own; more share one graph
# Fits are about as likely if their log-likelihoods differ by this much an entry of the data, as 1%
# more noise would make them. A fold costs many times that.
_AS_LIKELY = 0.01
# Equally likely fits can differ by a quarter, and the spread of three is itself uncertain by half.
# But each takes minutes on a large table, which therefore gets few.
_FITS, _FEW_FITS, _MOST_FOR_MANY_FITS = 8, 3, 1000
_MOST_SEARCHED = 5000  # new rows that get a full search each, when only a picture needs them
_SLOPE_STEP = 1e-4  # of the latent points' spread, in a finite difference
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


@dataclass(frozen=True)
class Fits:
    """GPLVMs of the same rows. The first `averaged` give the distances: none, if the atlas does."""

    models: list[Any]
    averaged: int


class Chart:
    """A fitted `model`, with the `latent` point of each row of `Y` and the `residuals` there."""

    def __init__(
        self, model: Any, Y: np.ndarray, variance_weight: float | str, *, only_draws: bool = False
    ) -> None:
        from lib.stochastic import GPMetric  # it loads GPy

        self.model, self.metric = model, GPMetric(model, variance_weight=variance_weight)
        # A fitted row keeps the point that the fit gave it, which a search might not find again.
        found = fitted_positions(np.asarray(model.Y), Y)
        self.latent = self.metric.points[found]
        is_new = found < 0
        if only_draws and is_new.sum() > _MOST_SEARCHED:
            self.latent[is_new] = self._one_step(Y[is_new])
        elif is_new.any():
            self.latent[is_new] = self.metric.encode(Y[is_new])
        self.residuals = np.linalg.norm(Y - self.metric.decode(self.latent), axis=1)

    def _one_step(self, Y: np.ndarray) -> np.ndarray:
        """Latent points by one Gauss–Newton step from the most similar fitted row's."""
        z, decode = self.metric.points, self.metric.decode
        centres, size = decode(z), _SLOPE_STEP * z.std()
        slopes = (decode(z[:, None] + size * np.eye(z.shape[1])) - centres[:, None]) / size
        near = pairwise_distances_argmin(Y, centres)
        misses = Y - centres[near]
        moved = z[near] + np.einsum("nD,nDd->nd", misses, np.linalg.pinv(slopes)[near])
        is_better = np.linalg.norm(Y - decode(moved), axis=1) < np.linalg.norm(misses, axis=1)
        return np.where(is_better[:, None], moved, z[near])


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


def fit(Y: np.ndarray, settings: Settings) -> Fits:
    """GPLVMs from different starts, the likeliest first. They are sparse if there are many rows."""
    from lib.stochastic.gplvm.fit import fits_from_different_starts

    is_sparse = settings.n_inducing and len(Y) > max(_MOST_EXACT, settings.n_inducing)
    models = fits_from_different_starts(
        Y,
        settings.latent_dim,
        settings.n_fits or (_FITS if len(Y) <= _MOST_FOR_MANY_FITS else _FEW_FITS),
        init=settings.init,
        max_iters=settings.max_iters,
        n_inducing=settings.n_inducing if is_sparse else None,
    )
    if settings.init != "auto":  # the user chose the start, so the other fits only give errors
        return Fits(models, 1)
    likelihoods = np.ravel([float(np.squeeze(model.log_likelihood())) for model in models])
    return Fits(models, int(np.sum(likelihoods > likelihoods[0] - _AS_LIKELY * Y.size)))


def measure(chart: Chart, fits: Fits, Y: np.ndarray, request: Request) -> Measurement:
    """The distances in the `fits`, and the paths in the first of them, which is the `chart`."""
    from lib.stochastic import GPMetric, straying

    metric, averaged, count = chart.metric, max(fits.averaged, 1), len(fits.models)
    matrix, accuracy = _matrix(chart, request, may_solve=True)
    pairs = request.pairs_to_show(matrix)
    curves = [geodesic(metric, *chart.latent[pair]) for pair in pairs]
    matrices, all_lengths = [matrix], [np.array([curve.length for curve in curves])]
    with warnings.catch_warnings(action="ignore"):  # the first fit has given those that matter
        for k, model in enumerate(fits.models[1:], 1):
            other = Chart(model, Y, metric.variance_weight)
            matrices.append(_matrix(other, request, may_solve=k < averaged)[0])
            again = [geodesic(other.metric, *other.latent[pair]).length for pair in pairs]
            all_lengths.append(np.array(again))
    distances, errors = _mean_and_error(matrices, averaged)
    lengths, length_errors = _mean_and_error(all_lengths, averaged)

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
        errors=errors,
        pairs=pairs,
        lengths=lengths,
        length_errors=length_errors,
        paths=metric.decode(latent_paths),
        latent_paths=latent_paths,
        columns={
            "in the fit shown": all_lengths[0],
            "without the variance": [length(mean_surface, curve) for curve in curves],
            "straying": strayed,
        },
        notes=[
            f"The variance weight is {metric.variance_weight:.6g}. {accuracy}",
            _fits_in_words(averaged, count),
            f"Straying is a path's greatest uncertainty. The fitted points reach {on_data:.2f}, "
            "and knowing nothing is 1.",
        ],
    )


def _mean_and_error(values: list[np.ndarray], averaged: int) -> tuple[np.ndarray, np.ndarray]:
    mean: Any = sum(values[:averaged]) / averaged
    return mean, np.sqrt(sum((value - mean) ** 2 for value in values) / (len(values) - 1 or np.nan))


def _fits_in_words(averaged: int, count: int) -> str:
    if count == 1:
        return "There is one fit, so there are no errors. For those, fit with n_fits of 2 or more."
    source = f"the mean of {averaged} fits" if averaged > 1 else "that of the first fit"
    return (
        f"The model was fitted from {count} starts. A distance is {source}, and its error is the "
        "spread of all. That cannot show a fault that they share."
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
