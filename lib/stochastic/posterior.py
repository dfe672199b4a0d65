"""A GPy model's posterior, copied out as plain arrays in the data's units.

With K the kernel matrix of the inputs plus noise, and κ(z) the kernel between z and the inputs,

    E f(z) = κ(z) K⁻¹ Y,    cov(fᵢ(z), fᵢ(z′)) = k(z, z′) − κ(z) K⁻¹ κ(z′)ᵀ.

Derivatives are linear, so those of f have the same moments with the kernel differentiated. GPy
lacks several of the kernels' derivatives, so they are written here.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import GPy
import numpy as np
from GPy import kern
from GPy.inference.latent_function_inference import ExactGaussianInference, VarDTC
from GPy.inference.latent_function_inference.posterior import PosteriorExact
from GPy.util.linalg import jitchol
from GPy.util.normalizer import Standardize
from numpy.typing import ArrayLike
from scipy.linalg import cho_solve, solve_triangular

from lib.geometry import InputError
from lib.geometry.arrays import as_rows, slices
from lib.stochastic.gplvm.models import GPLVM, SparseGPLVM

# A stationary kernel is φ(q), with q the scaled squared distance. A profile gives φ, φ′ and φ″.
Derivatives = tuple[np.ndarray, np.ndarray, np.ndarray]

_LEAST_DISTANCE = 1e-100  # keeps 1/s finite, with room to multiply it by a large variance


def _gaussian(q: np.ndarray) -> Derivatives:
    value = np.exp(-q / 2)
    return value, -value / 2, value / 4


def _matern32(q: np.ndarray) -> Derivatives:
    s = np.sqrt(3 * q)
    decay = np.exp(-s)
    # φ″ is infinite at 0, where it is only ever multiplied by a squared offset.
    return (1 + s) * decay, -3 / 2 * decay, 9 / 4 * decay / np.maximum(s, _LEAST_DISTANCE)


def _matern52(q: np.ndarray) -> Derivatives:
    s = np.sqrt(5 * q)
    decay = np.exp(-s)
    return (1 + s + s**2 / 3) * decay, -5 / 6 * (1 + s) * decay, 25 / 12 * decay


def _rational(power: float, q: np.ndarray) -> Derivatives:
    value, base = np.exp(-power * np.log1p(q / 2)), 2 + q
    return value, -power * value / base, power * (power + 1) * value / base**2


_PROFILES = {
    kern.RBF: _gaussian,
    kern.ExpQuad: _gaussian,
    kern.Matern32: _matern32,
    kern.Matern52: _matern52,
}


@dataclass(frozen=True)
class _Stationary:
    profile: Callable[[np.ndarray], Derivatives]
    variance: float
    precisions: np.ndarray

    def at(self, z: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, ...]:
        """∂q/∂z of shape (len(z), d, len(x)), then φ, φ′, φ″ of shape (len(z), 1, len(x))."""
        offsets = z[:, :, None] - np.ascontiguousarray(x.T)
        slopes = 2 * self.precisions[:, None] * offsets
        q = np.einsum("ndm,ndm->nm", slopes, offsets)[:, None] / 2
        value, first, second = self.profile(q)
        return slopes, self.variance * value, self.variance * first, self.variance * second


class Covariance:
    """A sum of stationary, linear and constant kernels. White terms are noise, and are left out.

    Points `z` are (n, d), and `x` are (m, d). Derivatives are taken in `z`.
    """

    def __init__(self, kernel: Any, dim: int) -> None:
        self._stationary: list[_Stationary] = []
        self._linear = np.zeros(dim)
        self._constant = 0.0
        self._add(kernel)

    def _add(self, kernel: Any) -> None:
        def by_coordinate(weights: Any) -> np.ndarray:
            spread = np.broadcast_to(np.asarray(weights), len(kernel.active_dims))
            return np.bincount(kernel.active_dims, spread, len(self._linear))

        # Exact types, because a subclass may be another function altogether.
        kind = type(kernel)
        if kind is kern.Add:
            for part in kernel.parts:
                self._add(part)
        elif kind in _PROFILES or kind is kern.RatQuad:
            profile = _PROFILES.get(kind) or partial(_rational, kernel.power.item())
            precisions = by_coordinate(np.asarray(kernel.lengthscale) ** -2.0)
            self._stationary.append(_Stationary(profile, kernel.variance.item(), precisions))
        elif kind is kern.Linear:
            self._linear += by_coordinate(kernel.variances)
        elif kind is kern.Bias:
            self._constant += kernel.variance.item()
        elif kind is not kern.White:
            raise InputError(
                f"model has a {kind.__name__} kernel, which is not supported: use RBF, Matern32, "
                "Matern52, RatQuad, Linear, Bias, White or a sum of them"
            )

    def value(self, z: np.ndarray, x: np.ndarray) -> np.ndarray:
        """k(z, x), of shape (n, m)."""
        stationary = np.zeros((len(z), len(x)))
        for term in self._stationary:
            _, value, _, _ = term.at(z, x)
            stationary += value[:, 0]
        return stationary + (z * self._linear) @ x.T + self._constant

    def variance(self, z: np.ndarray) -> np.ndarray:
        """k(z, z), of shape (n,)."""
        stationary = sum(term.variance for term in self._stationary)
        return stationary + z**2 @ self._linear + self._constant

    def derivatives(
        self, z: np.ndarray, x: np.ndarray, v: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """∂k(z, x)/∂z and (∂²k(z, x)/∂z²) v, each (n, d, m). Without `v` the second is zero."""
        gradient = np.empty((*z.shape, len(x)))
        gradient[:] = (x * self._linear).T
        hessian = np.zeros(gradient.shape)
        for term in self._stationary:
            slopes, _, first, second = term.at(z, x)
            gradient += first * slopes
            if v is not None:
                hessian += second * (v[:, None] @ slopes) * slopes
                hessian += first * (2 * term.precisions * v)[:, :, None]
        return gradient, hessian

    def gradient_variances(self) -> np.ndarray:
        """The prior variance of each partial derivative; they are uncorrelated, and constant."""
        stationary = np.zeros(len(self._linear))
        for term in self._stationary:
            _, slope_at_zero, _ = term.profile(np.zeros(()))
            stationary -= 2 * term.variance * slope_at_zero * term.precisions
        return self._linear + stationary

    def velocity_covariance(self, z: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The prior covariance, (n, n), of the derivatives at each `z` along its `v`."""
        hessian = self.derivatives(z, z, v)[1]
        return (v * self._linear) @ v.T - np.einsum("ndm,md->nm", hessian, v)


_GPY_JITTER = 1e-8

# Other models, subclasses of these among them, may warp their inputs or outputs.
_MODELS = (
    GPy.core.GP,
    GPy.core.SparseGP,
    GPy.models.BayesianGPLVM,
    GPy.models.GPLVM,
    GPy.models.GPRegression,
    GPy.models.SparseGPLVM,
    GPy.models.SparseGPRegression,
    GPLVM,
    SparseGPLVM,
)


@dataclass(frozen=True)
class Posterior:
    """Independent outputs fᵢ. With κ(z) = kernel(z, inputs) and u(z) = κ(z) whitener,

        E f(z) = κ(z) weights + offsets,
        cov(fᵢ(z), fᵢ(z′)) = variance_factorsᵢ (kernel(z, z′) − u(z)·u(z′)).

    `points` are the data's latent points. `inputs` are those too, or a sparse model's inducing
    points. The methods take points `z` and velocities `v` of shape (N, d).
    """

    kernel: Covariance
    points: np.ndarray
    inputs: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    variance_factors: np.ndarray
    whitener: np.ndarray

    @cached_property
    def weights_root(self) -> np.ndarray:
        """R with RRᵀ = weights·weightsᵀ and no more columns than rows, however many outputs."""
        return np.transpose(np.linalg.qr(self.weights.T, mode="r"))

    @cached_property
    def prior_gradient_variances(self) -> np.ndarray:
        return self.kernel.gradient_variances()

    @cached_property
    def shares_variance(self) -> bool:
        """Whether all outputs have the same posterior variance."""
        return bool(np.ptp(self.variance_factors) == 0)

    def kernel_values(self, z: np.ndarray) -> np.ndarray:
        """κ(z), of shape (N, inputs)."""
        return self.kernel.value(z, self.inputs)

    def kernel_slopes(self, z: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The derivative of κ(z) along v, of shape (N, inputs)."""
        gradient, _ = self.kernel.derivatives(z, self.inputs)
        return (v[:, None] @ gradient)[:, 0]

    def slope_variance(self, kernel_slopes: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The variance of an output's derivative along v, before its variance factor."""
        explained = np.sum((kernel_slopes @ self.whitener) ** 2, axis=-1)
        return np.maximum(v**2 @ self.prior_gradient_variances - explained, 0)

    def uncertainty(self, z: np.ndarray) -> np.ndarray:
        """Posterior over prior standard deviation, of shape (N,)."""
        explained = np.sum((self.kernel_values(z) @ self.whitener) ** 2, axis=1)
        prior = self.kernel.variance(z)
        return np.sqrt(np.maximum(prior - explained, 0) / np.where(prior > 0, prior, 1))


def read_posterior(model: Any, outputs: Any) -> Posterior:
    """The posterior of the chosen outputs, or an InputError that names what is not supported."""
    _check_supported(model)
    uncertain = isinstance(model.X, GPy.core.parameterization.variational.VariationalPosterior)
    points = np.array(model.X.mean if uncertain else model.X, dtype=float)
    inputs = np.array(model.Z, dtype=float) if isinstance(model, GPy.core.SparseGP) else points
    kernel = Covariance(model.kern, points.shape[1])
    posterior = _with_jitter_to_scale(model, inputs)
    weights = np.array(posterior.woodbury_vector)
    if not np.isfinite(weights).all():
        raise InputError("model has a posterior that is not finite: check its data for gaps")
    offsets, scales = np.zeros(weights.shape[1]), np.ones(weights.shape[1])
    if model.mean_function is not None:
        offsets += np.asarray(model.mean_function.C)
    if model.normalizer is not None:
        scales *= model.normalizer.std
        offsets = offsets * scales + model.normalizer.mean
    chosen = _chosen(outputs, len(scales))
    return Posterior(
        kernel=kernel,
        points=points,
        inputs=inputs,
        weights=(weights * scales)[:, chosen],
        offsets=offsets[chosen],
        variance_factors=scales[chosen] ** 2,
        whitener=_whitener(posterior),
    )


def _with_jitter_to_scale(model: Any, inputs: np.ndarray) -> Any:
    """GPy's posterior, computed again if the data are so small that its jitter would be noise.

    GPy adds 1e-8 to a kernel matrix's diagonal, in any units. We add that share of the prior's
    variance instead, if it is less.
    """
    inference, X, Y = copy(model.inference_method), model.X, model.Y_normalized
    jitter = getattr(inference, "const_jitter", getattr(inference, "jitter", _GPY_JITTER))
    prior_variance = model.kern.Kdiag(inputs).mean()
    if jitter != _GPY_JITTER or not 0 < prior_variance < 1:
        return model.posterior
    jitter *= prior_variance
    if isinstance(inference, VarDTC):
        inference.const_jitter = jitter
        options = {"mean_function": model.mean_function}
        return inference.inference(model.kern, X, model.Z, model.likelihood, Y, **options)[0]
    if isinstance(inference, ExactGaussianInference):
        K = model.kern.K(X)
        factor = jitchol(K + (model.likelihood.variance.item() + jitter) * np.eye(len(K)))
        centred = Y if model.mean_function is None else Y - model.mean_function.f(X)
        weights = cho_solve((factor, True), centred, check_finite=False)
        return PosteriorExact(woodbury_chol=factor, woodbury_vector=weights, K=K)
    return model.posterior


def _check_supported(model: Any) -> None:
    if type(model) not in _MODELS:
        names = ", ".join(dict.fromkeys(kind.__name__ for kind in _MODELS))
        raise InputError(f"model is a {type(model).__name__}; supported are GPy's {names}")
    likelihood, mean, normalizer = model.likelihood, model.mean_function, model.normalizer
    if type(likelihood) is not GPy.likelihoods.Gaussian:
        raise _unsupported(likelihood, "likelihood")
    if mean is not None and not isinstance(mean, GPy.mappings.Constant):
        raise _unsupported(mean, "mean function")
    if normalizer is not None and type(normalizer) is not Standardize:
        raise _unsupported(normalizer, "normalizer")


def _unsupported(part: Any, role: str) -> InputError:
    return InputError(f"model has a {type(part).__name__} {role}, which is not supported")


def _chosen(outputs: Any, count: int) -> np.ndarray:
    if outputs is None:
        return np.arange(count)
    try:
        chosen = np.arange(count)[(outputs,)]  # so that a tuple lists columns, and not axes
    except IndexError as error:
        raise InputError(f"outputs must pick among the model's {count} outputs: {error}") from None
    if chosen.ndim != 1 or len(chosen) == 0 or len(np.unique(chosen)) < len(chosen):
        raise InputError(
            "outputs must be a slice, a mask or a list of one or more distinct columns"
        )
    return chosen


def _whitener(posterior: Any) -> np.ndarray:
    """U with UUᵀ = (K + noise)⁻¹, or what takes that inverse's place in a sparse model."""
    if isinstance(posterior, PosteriorExact):
        # Through the Cholesky factor: an explicit inverse loses the variance when noise is tiny.
        factor = posterior.woodbury_chol
        return solve_triangular(factor, np.eye(len(factor)), lower=True).T
    values, vectors = np.linalg.eigh(posterior.woodbury_inv)
    return vectors * np.sqrt(np.maximum(values, 0))


_BLOCK_ENTRIES = 2**15  # kernel derivatives held at once; more would fall out of the cache
_FEWEST_ROWS = 16  # with fewer, reading the posterior's matrices costs more than using them


def in_blocks(
    posterior: Posterior, function: Callable[..., Any], z: ArrayLike, v: ArrayLike | None = None
) -> Any:
    """`function(z)` or `function(z, v)` for arguments (..., d), from a function of rows (N, d).

    The function returns an array, or a tuple of them, with one row for each point.
    """
    d = posterior.points.shape[1]
    arguments = [as_rows(z, "z", d)]
    if v is not None:
        arguments = _broadcast(arguments[0], as_rows(v, "v", d))
    leading_shape = arguments[0].shape[:-1]
    tables = [argument.reshape(-1, d) for argument in arguments]

    size = max(_FEWEST_ROWS, _BLOCK_ENTRIES // posterior.inputs.size)
    blocks = slices(max(len(tables[0]), 1), size)  # even no rows give the result's shape
    results = [function(*(table[rows] for table in tables)) for rows in blocks]

    def joined(parts: Any) -> np.ndarray:
        values = np.concatenate(parts)
        return values.reshape((*leading_shape, *values.shape[1:]))

    if isinstance(results[0], tuple):
        return tuple(joined(parts) for parts in zip(*results, strict=True))
    return joined(results)


def _broadcast(z: np.ndarray, v: np.ndarray) -> list[np.ndarray]:
    try:
        return list(np.broadcast_arrays(z, v))
    except ValueError:
        raise InputError(f"z and v have shapes {z.shape} and {v.shape}: no broadcast") from None
