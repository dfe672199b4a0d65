"""Fitting a Gaussian process latent variable model: standardize, start, climb, restore the units.

The fit maximises ln p(Y | latent points, kernel, noise), which `likelihood` states.
"""

import math
import warnings
from functools import partial
from typing import Any

import GPy
import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.manifold import Isomap
from threadpoolctl import threadpool_limits

from lib.geometry import InputError
from lib.geometry.arrays import as_table, spread_out
from lib.geometry.randomness import Seed, as_generator
from lib.stochastic.gplvm.likelihood import (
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

# The fit would amplify last-digit differences between Y and cY + b. Rounding the standardized data
# to a grid removes them, and one this fine is far below any noise that the model can fit.
_GRID = 2.0**16
_START_JITTER = 0.01  # of the start's spread: restarts differ, and keep its layout
_SMALL_MATRIX = 500  # below this side, BLAS's threads cost more in waiting than they save


def fit_gplvm(
    Y: ArrayLike,
    latent_dim: int,
    *,
    kernel: Any = None,
    init: str | ArrayLike = "pca",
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
    init : {"pca", "isomap"} or array_like of shape (N, latent_dim), default "pca"
        The starting points. Isomap keeps a loop of data from folding.
    max_iters : int, default 1000
        The optimiser's limit.
    n_inducing : int, optional
        M, from 1 to N. If given, the model is sparse, and Titsias's lower bound is maximised.
        Use enough to cover the latent space: 100 suits two dimensions.
    rng : int or numpy.random.Generator, optional
        If given, the start is jittered by 1% of its spread, so that restarts differ.
    progress : callable, optional
        Called as ``progress(done, max_iters)`` after each iteration, and with ``done = max_iters``
        at the end.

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
    Y = as_table(Y, "Y")
    _check_sizes(Y, latent_dim, max_iters, n_inducing)
    kernel = None if kernel is None else _own_copy(kernel, latent_dim)
    warn_of_far_rows(Y)

    means = Y.mean(axis=0)
    scale = np.sqrt(np.mean((Y - means) ** 2))
    scores = principal_scores(np.round((Y - means) / scale * _GRID) / _GRID)
    latent = starting_points(init, scores, latent_dim)
    if rng is not None:
        latent += _START_JITTER * latent.std() * as_generator(rng).standard_normal(latent.shape)
    inducing = latent[spread_out(latent, n_inducing or 0)]
    start = Parameters(latent, inducing, log_variance=0.0, log_noise=0.0)

    ascent = Ascent(max_iters, scores.size, progress)
    threads = 1 if (n_inducing or len(Y)) < _SMALL_MATRIX else None
    # Line searches try wild values, and then step back.
    with np.errstate(all="ignore"), threadpool_limits(threads, user_api="blas"):
        if kernel is None:
            compact = _fit_default_kernel(scores, start, ascent)
        else:
            compact = _fit_any_kernel(scores, start, ascent, kernel)
    if ascent.status != CONVERGED:
        advice = (
            "raise max_iters" if ascent.status == OUT_OF_ITERATIONS else "the data may lack noise"
        )
        message = f"the GPLVM fit stopped short of convergence ({ascent.status}): {advice}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return in_data_units(compact, Y, means, scale)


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


_LEAST_SPREAD = 1e-3  # of the first component's; a smaller one is not blown up to unit variance
_DISTINCT_DECIMALS = 8  # rows of standardized data that agree this far differ only by rounding
_NEIGHBOURS = 6  # more would cut across a loop; fewer, and the graph may fall apart
_MOST_ISOMAP_ROWS = 1500  # Isomap costs their cube; any other rows are placed by its `transform`


def starting_points(init: str | ArrayLike, scores: np.ndarray, latent_dim: int) -> np.ndarray:
    """A new array (N, latent_dim), from the data's principal `scores` or from `init` itself."""
    if not isinstance(init, str):
        start = as_table(init, "init").copy()
        if start.shape != (len(scores), latent_dim):
            raise InputError(f"init must have shape {len(scores), latent_dim}, got {start.shape}")
        return start
    if init == "pca":
        spreads = scores[:, :latent_dim].std(axis=0)
        # Unit variances, as in GPy's own start, except where a component is only rounding.
        return scores[:, :latent_dim] / np.maximum(spreads, _LEAST_SPREAD * spreads[0])
    if init == "isomap":
        # Repeated rows would use up one another's neighbours.
        distinct, rows = np.unique(scores.round(_DISTINCT_DECIMALS), axis=0, return_inverse=True)
        isomap = Isomap(
            n_neighbors=min(_NEIGHBOURS, len(distinct) - 1),
            n_components=latent_dim,
            eigen_solver="dense",
        )
        stride = math.ceil(len(distinct) / _MOST_ISOMAP_ROWS)
        start = isomap.fit(distinct[::stride]).transform(distinct)[rows]
        return start / start[:, 0].std()
    raise InputError(f'init must be "pca", "isomap" or an array, got {init!r}')


_BULK = 0.75  # the share of the rows that sets the data's radius
_FAR = 20  # radii; one such row weighs as much as hundreds, and skewed data stay within ten
_MOST_NAMED = 10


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
            stacklevel=3,
        )
