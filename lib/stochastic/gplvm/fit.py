"""Fitting a Gaussian process latent variable model: standardize, start, climb, restore the units.

The fit maximises ln p(Y | latent points, kernel, noise), which `likelihood` states.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import GPy
import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from lib.geometry import InputError
from lib.geometry.arrays import as_table, spread_out
from lib.geometry.randomness import Seed, as_generator
from lib.stochastic.gplvm.likelihood import (
    BEATEN,
    CONVERGED,
    INDUCING_JITTER,
    OUT_OF_ITERATIONS,
    Ascent,
    Parameters,
    Progress,
    from_vector,
    loss_and_gradient,
    principal_scores,
    to_vector,
)
from lib.stochastic.gplvm.models import amplitudes, build_model, in_data_units
from lib.stochastic.gplvm.starts import automatic_starts, pruned_isomap, starting_points

# The fit would amplify last-digit differences between Y and cY + b. Rounding the standardized data
# to a grid removes them, and one this fine is far below any noise that the model can fit.
_GRID = 2.0**16
_START_JITTER = 0.01  # of the start's spread: restarts differ, and keep its layout
_BULK = 0.75  # the share of the rows that sets the data's radius
_FAR = 20  # radii; one such row weighs as much as hundreds, and skewed data stay within ten
_MOST_NAMED = 10
_SMALL_MATRIX = 500  # below this side, BLAS's threads cost more in waiting than they save


def fit_gplvm(
    Y: ArrayLike,
    latent_dim: int,
    *,
    kernel: Any = None,
    init: str | ArrayLike = "auto",
    max_iters: int = 1000,
    n_inducing: int | None = None,
    rng: Seed = None,
    progress: Progress | None = None,
) -> GPy.core.GP:
    r"""Fit a Gaussian process latent variable model: find latent points that explain the data.

    .. math:: \max \; -\tfrac D2 \ln \det K - \tfrac12 \operatorname{tr}(K^{-1} Y Y^\top)

    Here Y is centred, and K is the kernel matrix of the latent points, plus noise. The maximum is
    over those points, the kernel's parameters and the noise. The likelihood sees Y only through
    YYᵀ, so an iteration costs the same for every D ≥ N. It costs N³ in time, or N·M² with M
    inducing points, which suits more than a few hundred rows.

    The fit has converged when 100 iterations gain no more than would lowering the noise variance
    by 0.4% of itself plus 0.001% of the data's variance. In the first half of `max_iters`, a
    fiftieth of that is asked. The result is a local maximum; another start may find another.

    Parameters
    ----------
    Y : array_like of shape (N, D)
        The data, one point a row.
    latent_dim : int
        From 1 to min(N − 1, D).
    kernel : GPy kernel, optional
        It is copied. Its starting variances are taken as multiples of the data's mean variance.
        The default is an isotropic RBF, which is several times faster to fit than any other.
    init : {"auto", "pca", "isomap"} or array_like of shape (N, latent_dim), default "auto"
        The starting points. Principal components fold a curved sheet or a loop, and Isomap unrolls
        it. "auto" tries both, and Isomap on a graph without short circuits, and keeps the likeliest
        fit. A start that falls far behind is given up early.
    max_iters : int, default 1000
        The optimiser's limit, for each start.
    n_inducing : int, optional
        M, from 1 to N. If given, the model is sparse, and Titsias's lower bound is maximised.
        Use enough to cover the latent space: 100 suits two dimensions.
    rng : int or numpy.random.Generator, optional
        If given, the start is jittered by 1% of its spread, so that restarts differ.
    progress : callable, optional
        Called as ``progress(done, max_iters)`` as the fit goes on, and with ``done = max_iters`` at
        the end.

    Returns
    -------
    GPy.models.GPLVM or GPy.models.SparseGPLVM
        An ordinary model that predicts in the data's units, mean included, and that GPy's
        ``save_model`` stores whole. To save a loaded model again, see `restore_gplvm`.

    Raises
    ------
    InputError
        If `Y` is not finite or has one distinct row, or an option does not suit it.

    Warns
    -----
    sklearn.exceptions.ConvergenceWarning
        If the fit stops short of convergence, as when `max_iters` is too few.
    RuntimeWarning
        If some rows are over twenty times as far from the centre as most. They are named.

    References
    ----------
    Lawrence, "Probabilistic non-linear principal component analysis with Gaussian process latent
    variable models", Journal of Machine Learning Research, 2005.

    Titsias, "Variational learning of inducing variables in sparse Gaussian processes", Artificial
    Intelligence and Statistics, 2009.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.stochastic import fit_gplvm
    >>> angles = np.linspace(0, 3, 25)[:, None]
    >>> noise = np.random.default_rng(0).normal(0, 0.05, (25, 40))
    >>> Y = 5 + np.sin(angles + np.arange(40)) + noise
    >>> model = fit_gplvm(Y, 1)
    >>> bool(abs(model.predict(model.X.values)[0] - Y).max() < 0.2)
    True
    """
    return _fits(Y, latent_dim, 1, kernel, init, max_iters, n_inducing, rng, progress)[0]


def fits_from_different_starts(
    Y: ArrayLike,
    latent_dim: int,
    count: int = 3,
    *,
    kernel: Any = None,
    init: str | ArrayLike = "auto",
    max_iters: int = 1000,
    n_inducing: int | None = None,
    rng: Seed = None,
    progress: Progress | None = None,
) -> list[GPy.core.GP]:
    """`count` fits whose spread shows how far a distance depends on the start.

    To the starts of `init` it adds ``count − 1`` from Isomap on graphs with random edge lengths.
    The likeliest fits are returned in order, except that an explicit `init` keeps the first place.
    """
    return _fits(Y, latent_dim, count, kernel, init, max_iters, n_inducing, rng, progress)


def _fits(
    Y: ArrayLike,
    latent_dim: int,
    count: int,
    kernel: Any,
    init: str | ArrayLike,
    max_iters: int,
    n_inducing: int | None,
    rng: Seed,
    progress: Progress | None,
) -> list[Any]:
    Y = as_table(Y, "Y")
    _check_sizes(Y, latent_dim, max_iters, n_inducing)
    kernel = None if kernel is None else _own_copy(kernel, latent_dim)
    warn_of_far_rows(Y)

    means = Y.mean(axis=0)
    scale = np.sqrt(np.mean((Y - means) ** 2))
    scores = principal_scores(np.round((Y - means) / scale * _GRID) / _GRID)
    is_automatic = isinstance(init, str) and init == "auto"
    if is_automatic:
        starts = automatic_starts(scores, latent_dim)
    else:
        starts = [starting_points(init, scores, latent_dim)]
    generator = as_generator(0 if rng is None else rng)
    if rng is not None:
        for latent in starts:
            latent += _START_JITTER * latent.std() * generator.standard_normal(latent.shape)
    n_usual = len(starts)
    starts += [pruned_isomap(scores, latent_dim, generator) for _ in range(count - 1)]

    fits: list[tuple[Ascent, Any]] = []
    report = _shared_progress(progress, len(starts), max_iters)
    for index, latent in enumerate(starts):
        rivals = [ascent for ascent, _ in fits] if index < n_usual else []
        ascent = Ascent(max_iters, scores.size, partial(report, index), rivals)
        fits.append((ascent, _climb(scores, latent, n_inducing, kernel, ascent)))
    fixed = 0 if is_automatic else 1
    fits[fixed:] = sorted(fits[fixed:], key=lambda fit: (fit[0].status == BEATEN, fit[0].f_opt))

    if (status := fits[0][0].status) != CONVERGED:
        advice = "raise max_iters" if status == OUT_OF_ITERATIONS else "the data may lack noise"
        message = f"the GPLVM fit stopped short of convergence ({status}): {advice}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return [in_data_units(compact, Y, means, scale) for _, compact in fits[:count]]


def _shared_progress(
    progress: Progress | None, n_starts: int, max_iters: int
) -> Callable[[int, int], None]:
    """A function of a start's index and its iteration, which gives each start an equal share."""
    reported = 0

    def report(index: int, iteration: int) -> None:
        nonlocal reported
        done = (index * max_iters + iteration) // n_starts
        if progress and done > reported:
            reported = done
            progress(done, max_iters)

    return report


def _climb(
    scores: np.ndarray, latent: np.ndarray, n_inducing: int | None, kernel: Any, ascent: Ascent
) -> Any:
    inducing = latent[spread_out(latent, n_inducing or 0)]
    start = Parameters(latent, inducing, log_variance=0.0, log_noise=0.0)
    threads = 1 if (n_inducing or len(scores)) < _SMALL_MATRIX else None
    # Line searches try wild values, and then step back.
    with np.errstate(all="ignore"), threadpool_limits(threads, user_api="blas"):
        if kernel is None:
            return _fit_default_kernel(scores, start, ascent)
        return _fit_any_kernel(scores, start, ascent, kernel.copy())


def _fit_default_kernel(scores: np.ndarray, start: Parameters, ascent: Ascent) -> Any:
    ascent.noise_at = lambda vector: np.exp(from_vector(vector, start).log_noise)
    ascent.run(to_vector(start), f_fp=partial(loss_and_gradient, scores, start))
    best = from_vector(ascent.x_opt, start)
    variance, length_scale = np.exp([best.log_variance, best.log_length_scale])
    kernel = GPy.kern.RBF(best.latent.shape[1], variance=variance, lengthscale=length_scale)
    model = build_model(scores, best.latent, best.inducing, kernel)
    model.likelihood.variance = np.exp(best.log_noise) + INDUCING_JITTER * bool(len(best.inducing))
    model.optimization_runs.append(ascent)
    return model


def _fit_any_kernel(scores: np.ndarray, start: Parameters, ascent: Ascent, kernel: Any) -> Any:
    model = build_model(scores, start.latent, start.inducing, kernel)
    if len(start.inducing):
        model.inference_method.const_jitter = INDUCING_JITTER
    ascent.noise_at = lambda flat: model.likelihood.variance.item()
    model.optimize(ascent, max_iters=ascent.max_iters)
    return model


def _check_sizes(Y: np.ndarray, latent_dim: int, max_iters: int, n_inducing: int | None) -> None:
    most = min(len(Y) - 1, Y.shape[1])
    if not isinstance(latent_dim, int | np.integer) or not 1 <= latent_dim <= most:
        raise InputError(
            f"latent_dim must be a whole number from 1 to min(N − 1, D) = {most} "
            f"for Y of shape {Y.shape}, got {latent_dim!r}"
        )
    if max_iters < 1:
        raise InputError(f"max_iters must be at least 1, got {max_iters}")
    is_count = isinstance(n_inducing, int | np.integer) and 1 <= n_inducing <= len(Y)
    if n_inducing is not None and not is_count:
        raise InputError(
            f"n_inducing must be a whole number from 1 to N = {len(Y)}, got {n_inducing!r}"
        )
    if not np.ptp(Y, axis=0).any():
        raise InputError("Y has only one distinct row, so there is nothing to fit")


def _own_copy(kernel: Any, latent_dim: int) -> Any:
    if not isinstance(kernel, GPy.kern.Kern) or max(kernel.active_dims) >= latent_dim:
        raise InputError(f"kernel must be a GPy kernel on at most {latent_dim} dimensions")
    amplitudes(kernel)  # a kernel that has none is refused before the fit, not after it
    return kernel.copy()


def warn_of_far_rows(Y: np.ndarray) -> None:
    """A row that dwarfs the data can set the kernel, and the rest are then taken for noise."""
    distinct = np.unique(Y, axis=0)  # or many repeats of one row would make the radius 0
    centre = np.median(distinct, axis=0)
    radius = np.quantile(np.linalg.norm(distinct - centre, axis=1), _BULK, method="lower")
    distances = np.linalg.norm(Y - centre, axis=1)
    far = np.flatnonzero(distances > _FAR * radius)
    if len(far) and radius > 0:
        names = ", ".join(map(str, far[:_MOST_NAMED]))
        more = f" and {len(far) - _MOST_NAMED} more" if len(far) > _MOST_NAMED else ""
        warnings.warn(
            f"outliers in the data: row{'s' * (len(far) > 1)} {names}{more} (counting from 0), up "
            f"to {distances.max() / radius:,.0f} times as far from the centre as most rows. That "
            "can distort lengths among the others: mend or remove such rows, or fit them apart",
            RuntimeWarning,
            stacklevel=4,
        )
