"""What a GPLVM maximises, its gradient, and the climb by L-BFGS.

Each of the D columns of the centred data Y is an independent draw of one Gaussian process, at N
unknown latent points. So each is normal with the covariance K = kernel(latent, latent) + noise·I:

    ln p(Y) = −(D/2) (N ln 2π + ln det K + tr(K⁻¹ YYᵀ/D)).

The fit maximises this over the latent points, the kernel's parameters and the noise. Apart from the
factor in front, the data enter only as YYᵀ/D. `principal_scores` has the same in at most N
columns, so an iteration on it costs no more for D > N.

The exact likelihood costs N³. A sparse model lets M inducing points u stand in for the N latent
points z, and replaces their kernel matrix K by the part that those explain, Q = K_zu K_uu⁻¹ K_uz:

    bound = ln N(Y | 0, Q + noise·I) − D tr(K − Q) / (2 noise).

The last term is the penalty for what Q leaves out. The bound never exceeds the likelihood, and
equals it when the inducing points are the latent points. Since Q has rank M, it costs N·M².

The default kernel is k(a, b) = variance·exp(−‖a − b‖²/2), in units of the length scale. Each
gradient is found in two steps: G, the derivative in the entries of a kernel matrix, and then the
chain rule, in which ∂k/∂a = k·(b − a).

Stretching all the points does what a shorter length scale does, so that parameter is spare. An
exact fit climbs much faster with it. A sparse one keeps it at 1, or it would shrink before the
inducing points have spread out, and the fit would end lower.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from GPy.inference.optimization import Optimizer
from scipy.linalg import cholesky
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dtrtri
from scipy.optimize import OptimizeResult, minimize
from scipy.spatial.distance import cdist
from scipy.special import expit

# Added to diagonals, for data of variance 1, so that they can be factorised.
NOISE_JITTER = 1e-8  # GPy's own
INDUCING_JITTER = 1e-6  # inducing points may crowd, and there is no noise to keep them apart
_LEAST_EXPONENT = -150  # below this a kernel value is nothing, and its products would underflow
# A line search may try a model that cannot be evaluated. A high but finite loss sends it back.
_WILD_LOGARITHM, _WILD_LOSS = 50, 100


class Parameters(NamedTuple):
    """A model, or a gradient. An exact model has no inducing points."""

    latent: np.ndarray
    inducing: np.ndarray
    log_variance: float
    log_noise: float
    log_length_scale: float = 0.0


def to_vector(model: Parameters) -> np.ndarray:
    """What the optimiser moves. As in GPy, a positive number is the softplus of its entry."""
    entries = np.log(np.expm1(np.exp(model[2:])))
    return np.concatenate([model.latent.ravel(), model.inducing.ravel(), entries])


def from_vector(vector: np.ndarray, sizes: Parameters) -> Parameters:
    """The inverse of `to_vector`, for a model with the shapes of `sizes`."""
    points = vector[:-3].reshape(-1, sizes.latent.shape[1])
    latent, inducing = np.split(points, [len(sizes.latent)])
    return Parameters(latent, inducing, *np.log(np.logaddexp(0, vector[-3:])))


def loss_and_gradient(
    Y: np.ndarray, sizes: Parameters, vector: np.ndarray
) -> tuple[float, np.ndarray]:
    """Minus the objective of the model that `vector` stands for, as a minimiser wants it."""
    model = from_vector(vector, sizes)
    objective = sparse_objective if len(model.inducing) else exact_objective
    if np.all(np.abs(model[2:]) < _WILD_LOGARITHM):
        with suppress(np.linalg.LinAlgError):
            value, gradient = objective(Y, model)
            by_entries = np.array(gradient[2:]) * expit(vector[-3:]) / np.exp(model[2:])
            parts = gradient.latent.ravel(), gradient.inducing.ravel(), by_entries
            return -value, -np.concatenate(parts)
    return _WILD_LOSS * Y.size, np.zeros_like(vector)


def exact_objective(Y: np.ndarray, model: Parameters) -> tuple[float, Parameters]:
    """ln p(Y) and its gradient."""
    N, D = Y.shape
    noise = np.exp(model.log_noise)
    length_scale = np.exp(model.log_length_scale)
    z = model.latent / length_scale
    K = kernel_matrix(z, z, model.log_variance)
    inverse, log_determinant = inverse_of(K + (noise + NOISE_JITTER) * np.eye(N))
    weights = inverse @ Y
    value = -(D * (N * np.log(2 * np.pi) + log_determinant) + np.vdot(Y, weights)) / 2

    G = (weights @ weights.T - D * inverse) / 2
    by_z, _, by_variance = _chain_rule(G * K, z, z)
    return value, Parameters(
        latent=2 * by_z / length_scale,
        inducing=model.inducing,
        log_variance=by_variance,
        log_noise=noise * np.trace(G),
        log_length_scale=-2 * float(np.vdot(by_z, z)),
    )


def sparse_objective(Y: np.ndarray, model: Parameters) -> tuple[float, Parameters]:
    """Titsias's bound and its gradient.

    With K_uu = LLᵀ, the features F = K_zu L⁻ᵀ have FFᵀ = Q. So the model is a linear regression on
    M features, whose weights have a standard normal prior, and the precision B = I + FᵀF / noise.
    """
    (N, D), identity = Y.shape, np.eye(len(model.inducing))
    variance, noise = np.exp(model.log_variance), np.exp(model.log_noise)
    noise += INDUCING_JITTER  # GPy allows a sparse model no less noise than its jitter
    K_uu = kernel_matrix(model.inducing, model.inducing, model.log_variance)
    K_zu = kernel_matrix(model.latent, model.inducing, model.log_variance)
    whitener, _ = dtrtri(cholesky(K_uu + INDUCING_JITTER * identity, lower=True), lower=1)
    F = dtrmm(1.0, whitener, K_zu.T, lower=1).T
    gram = F.T @ F
    B_inverse, log_determinant = inverse_of(identity + gram / noise)
    weights = B_inverse @ (F.T @ Y) / noise
    residuals = Y - F @ weights

    misfit, left_out = np.vdot(residuals, residuals), N * variance - np.trace(gram)
    value = -D * (N * np.log(2 * np.pi * noise) + log_determinant) / 2
    value -= (np.vdot(weights, weights) + (misfit + D * left_out) / noise) / 2

    learned = identity - B_inverse
    G_zu = F @ (D / noise * learned @ whitener) + residuals @ (weights.T @ whitener / noise)
    G_uu = whitener.T @ (D * (learned - gram / noise) - weights @ weights.T) @ whitener / 2
    by_latent, by_inducing, by_variance = _chain_rule(G_zu * K_zu, model.latent, model.inducing)
    among_inducing, _, also_by_variance = _chain_rule(G_uu * K_uu, model.inducing, model.inducing)
    by_noise = (D * (np.trace(learned) - N) + (misfit + D * left_out) / noise) / (2 * noise)
    return value, Parameters(
        latent=by_latent,
        inducing=by_inducing + 2 * among_inducing,
        log_variance=by_variance + also_by_variance - D * N * variance / (2 * noise),
        log_noise=by_noise * np.exp(model.log_noise),
    )


def kernel_matrix(a: np.ndarray, b: np.ndarray, log_variance: float) -> np.ndarray:
    exponents = cdist(a, b, "sqeuclidean")
    exponents *= -0.5
    exponents += log_variance
    return np.exp(np.maximum(exponents, _LEAST_EXPONENT, out=exponents), out=exponents)


def inverse_of(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """The inverse and the log-determinant of a positive definite matrix."""
    factor = cholesky(matrix, lower=True)
    root, _ = dtrtri(factor, lower=1)
    return root.T @ root, 2 * np.log(factor.diagonal()).sum()


def _chain_rule(
    GK: np.ndarray, a: np.ndarray, b: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The gradients in `a`, `b` and the log-variance, from G times k(a, b), entry by entry."""
    row_sums, column_sums = GK.sum(axis=1), GK.sum(axis=0)
    by_a = GK @ b - row_sums[:, None] * a
    by_b = GK.T @ a - column_sums[:, None] * b
    return by_a, by_b, row_sums.sum()


def principal_scores(Y: np.ndarray) -> np.ndarray:
    """At most N columns, with the same YYᵀ/D and so the same optimum as `Y`."""
    root = np.transpose(np.linalg.qr(Y.T, mode="r"))
    left, singular, _ = np.linalg.svd(root, full_matrices=False)
    return left * singular * np.sqrt(len(singular) / Y.shape[1])


Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]  # a loss, and its gradient
Progress = Callable[[int, int], object]

CONVERGED, OUT_OF_ITERATIONS, STUCK = "Converged", "Maximum number of iterations reached", "Stuck"
BEATEN = "Far behind another start"

# A GPLVM's likelihood has long, nearly level ridges, along which the latent space bends and the
# geometry stays as it is. On data with no noise it even rises without end, as the noise shrinks. So
# we ask what a stretch of iterations was worth, as a fall in the variance that is left unexplained.
_STRETCH = 100
_SHARE_OF_NOISE, _SHARE_OF_DATA = 4e-3, 1e-5  # the climb ends at a fall below the sum of these
_EARLY_SHARE = 0.02  # of that sum, while half the iterations are left: a plateau may yet end
_FAR_BEHIND = 0.05  # in ln p for each value, as if a tenth more variance were unexplained
_MEMORY = 30  # steps that L-BFGS keeps; with its usual 10, it takes several times as many
_EVALUATIONS_PER_STEP = 5  # a line search seldom needs two


class Ascent(Optimizer):
    """An optimiser in GPy's form, for `n_values` numbers of variance 1. `run` sets `x_opt`.

    `noise_at` gives the model's noise variance at a vector of parameters. The climb is given up if,
    after any stretch, it is far behind where one of its `rivals` was by then.
    """

    noise_at: Callable[[np.ndarray], float]

    def __init__(
        self,
        max_iters: int,
        n_values: int,
        progress: Callable[[int], object],
        rivals: list["Ascent"],
    ) -> None:
        super().__init__(max_iters=max_iters)
        self.opt_name = "L-BFGS-B"
        self._n_values = n_values
        self._progress = progress
        self._rivals = rivals
        self.losses: list[float] = []

    def opt(self, x_init: np.ndarray, f_fp: Objective, **unused: Any) -> None:
        losses = self.losses

        def is_beaten() -> bool:
            if not losses or len(losses) % _STRETCH or not self._rivals:
                return False
            best = min((rival.losses or [np.inf])[: len(losses)][-1] for rival in self._rivals)
            return losses[-1] > best + _FAR_BEHIND * self._n_values

        def is_level(x: np.ndarray) -> bool:
            if len(losses) <= _STRETCH:
                return False
            noise, gain = self.noise_at(x), losses[-1 - _STRETCH] - losses[-1]
            fall = 2 * noise * gain / self._n_values  # each number contributes −½ ln(noise)
            share = _EARLY_SHARE if len(losses) < self.max_iters / 2 else 1
            return fall < share * (_SHARE_OF_NOISE * noise + _SHARE_OF_DATA)

        def after_step(intermediate_result: OptimizeResult) -> None:
            losses.append(intermediate_result.fun)
            self._progress(len(losses))
            if is_level(intermediate_result.x) or is_beaten():
                raise StopIteration

        limits = {"maxiter": self.max_iters, "maxfun": _EVALUATIONS_PER_STEP * self.max_iters}
        options = limits | {"maxcor": _MEMORY}
        result = minimize(
            f_fp, x_init, jac=True, method="L-BFGS-B", callback=after_step, options=options
        )
        self.x_opt, self.f_opt, self.funct_eval = result.x, result.fun, result.nfev
        if result.success or is_level(result.x):
            self.status = CONVERGED
        elif is_beaten():
            self.status = BEATEN
        else:
            self.status = OUT_OF_ITERATIONS if result.status == 1 else STUCK
        self._progress(self.max_iters)
        # The model keeps its optimiser, and must still pickle.
        del self._progress, self._rivals, self.noise_at
