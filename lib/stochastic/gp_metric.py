"""The expected metric of a Gaussian process, at a cost that is free of the number of outputs.

A random map f has a random Jacobian J, and so a random metric JᵀJ. Row i of J is the gradient ∇fᵢ,
and the second moment of a vector is its mean's square plus its covariance. Summed over the rows,

    E[JᵀJ] = E[J]ᵀ E[J] + Σᵢ cov(∇fᵢ).

The first term is the metric of the mean map. The second grows away from the data, so that shortest
curves avoid what the model has not seen.

Let G be the kernel's gradient at z, of shape (d, inputs), W the posterior's weights, U its
whitener, P the prior covariance of a gradient, and c the sum of the variance factors. The two
terms are G WWᵀ Gᵀ and c (P − G UUᵀ Gᵀ), so

    E[JᵀJ] = G A Gᵀ + c P,  where  A = WWᵀ − c UUᵀ.

A is computed once, and has a row for each input, whatever D is. P is constant, so the gradient in z
of the squared speed vᵀE[JᵀJ]v is 2 H A Gᵀv, where H is the derivative of G along v.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from lib.geometry import InputError, Metric, integrate_along
from lib.geometry.arrays import TINY, Field, as_count, as_rows, spread_out
from lib.geometry.curves import require_curve, trace
from lib.geometry.randomness import Seed, as_generator
from lib.stochastic.decoders import as_weight
from lib.stochastic.expected_speed import expected_speed
from lib.stochastic.gplvm.encoding import encode
from lib.stochastic.posterior import Posterior, in_blocks, read_posterior


class GPMetric(Metric):
    r"""The expected metric of a Gaussian process posterior f, whose Jacobian is J.

    .. math:: \mathrm E[J^\top J]
        = \mathrm E[J]^\top \mathrm E[J] + \sum_i \operatorname{cov}(\nabla f_i)

    Lengths are in the data's units. The cost of a call does not grow with the number of outputs.

    Parameters
    ----------
    model : GPy model
        A GPLVM, BayesianGPLVM, SparseGPLVM, GPRegression, or what ``load_model`` returns. Its
        kernel is RBF, Matern32, Matern52, RatQuad, Linear, Bias, White (which counts as noise) or
        a sum of them. Later changes to the model are not seen.
    outputs : slice, mask or list of int, optional
        The columns of the data to use. The default is all.
    variance_weight : float or "auto", default 1
        Multiplies the posterior variance everywhere. 0 gives the metric of the mean; above 1,
        geodesics stay nearer the data. "auto" makes empty space cost ten times the mean's
        motion along the data. But it stops where the variance term on the data is four times the
        mean's, since more would change no route. It is never below 1.

    Attributes
    ----------
    points : ndarray of shape (N, d)
        The latent points.
    n_outputs : int
        The number of columns used.
    variance_weight : float
        The weight, as given or as chosen.

    Raises
    ------
    InputError
        If an option is out of range, or a part of the model is not supported. It is named.

    References
    ----------
    Eklund and Hauberg, "Expected path length on random manifolds", arXiv, 2019, section 5.

    Examples
    --------
    >>> import GPy
    >>> import numpy as np
    >>> from lib.geometry import length, line
    >>> from lib.stochastic import GPMetric
    >>> z = np.linspace(0, 3, 30)[:, None]
    >>> circle = np.hstack([np.cos(z), np.sin(z)])
    >>> metric = GPMetric(GPy.models.GPRegression(z, circle, noise_var=1e-6))
    >>> arc = line([1.0], [2.0])
    >>> round(length(metric, arc), 2), round(metric.expected_length(arc), 2)
    (1.0, 1.0)
    """

    points: np.ndarray

    def __init__(
        self, model: Any, *, outputs: Any = None, variance_weight: float | str = 1.0
    ) -> None:
        posterior = read_posterior(model, outputs)
        weight = as_weight(variance_weight)
        self.variance_weight = automatic_weight(posterior) if weight is None else weight
        posterior = replace(
            posterior, variance_factors=self.variance_weight * posterior.variance_factors
        )
        self._posterior = posterior
        self._fast = FastMetric(posterior)
        self.n_outputs = len(posterior.variance_factors)
        super().__init__(
            partial(in_blocks, posterior, self._fast.matrices), points=posterior.points
        )

    def decode(self, z: ArrayLike) -> np.ndarray:
        """The posterior mean at latent points (..., d), of shape (..., n_outputs)."""
        posterior = self._posterior
        covariances = in_blocks(posterior, posterior.kernel_values, z)
        return covariances @ posterior.weights + posterior.offsets

    def encode(self, Y: ArrayLike) -> np.ndarray:
        """For rows (..., n_outputs), the latent points (..., d) that `decode` brings nearest.

        The search is by least squares, from the latent points of the most similar fitted rows.
        """
        Y = as_rows(Y, "Y", self.n_outputs)
        latent = encode(self._posterior, Y.reshape(-1, self.n_outputs))
        return latent.reshape(*Y.shape[:-1], self.points.shape[1])

    def uncertainty(self, z: ArrayLike) -> np.ndarray:
        """Posterior over prior standard deviation at (..., d): near 0 on the data, 1 far away."""
        return in_blocks(self._posterior, self._posterior.uncertainty, z)

    def velocity_moments(self, z: ArrayLike, v: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of every output's derivative along `v`.

        `z` and `v` have shape (..., d), and each result has shape (..., n_outputs).
        """
        posterior = self._posterior
        slopes = in_blocks(posterior, posterior.kernel_slopes, z, v)
        variance = posterior.slope_variance(slopes, np.asarray(v, dtype=float))
        return slopes @ posterior.weights, variance[..., None] * posterior.variance_factors

    def expected_speed(self, z: ArrayLike, v: ArrayLike) -> np.ndarray:
        """E‖Jv‖ at points (..., d) with velocities (..., d). It is at most √(vᵀE[JᵀJ]v)."""
        return in_blocks(self._posterior, partial(expected_speed, self._posterior), z, v)

    def expected_length(self, curve: Callable[[np.ndarray], np.ndarray]) -> float:
        """The mean length of a curve's image under f, ∫ E‖Jċ‖ dt, with no sampling.

        `curve` is any function from times (N,) in [0, 1] to latent points (N, d).
        """
        return integrate_along(curve, self.expected_speed)

    def sample_derivatives(self, curve: Any, t: ArrayLike, count: int, rng: Seed) -> np.ndarray:
        """Joint draws of the velocity of a curve's image, d/dt f(curve(t)).

        Parameters
        ----------
        curve : Curve
            From `line`, `spline` or `geodesic`.
        t : array_like of shape (T,)
            The times.
        count : int
            The number of draws of f.
        rng : int or numpy.random.Generator
            The source of randomness.

        Returns
        -------
        ndarray of shape (count, T, n_outputs)
        """
        if not hasattr(curve, "velocity"):
            raise InputError("curve must come from line, spline or geodesic")
        posterior = self._posterior
        t = np.atleast_1d(t)
        z = as_rows(curve(t), "curve", self.points.shape[1])
        v = curve.velocity(t)
        slopes = posterior.kernel_slopes(z, v)
        explained = slopes @ posterior.whitener
        covariance = posterior.kernel.velocity_covariance(z, v) - explained @ explained.T
        values, vectors = np.linalg.eigh(covariance)
        # The symmetric root, since the signs of eigenvectors differ between machines.
        root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T

        shape = as_count(count, "count"), len(t), self.n_outputs
        draws = root @ as_generator(rng).standard_normal(shape)
        draws *= np.sqrt(posterior.variance_factors)
        draws += slopes @ posterior.weights
        return draws

    def squared_speed_gradient(self, z: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The gradient in z of vᵀE[JᵀJ]v. It, `z` and `v` have shape (N, d)."""
        return self.matrix_and_gradient(z, v)[1]

    def matrix_and_gradient(self, z: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """E[JᵀJ], of shape (N, d, d), and the gradient in z of vᵀE[JᵀJ]v, of shape (N, d)."""
        return in_blocks(self._posterior, self._fast.matrices_and_gradients, z, v)


def posterior_of(metric: GPMetric) -> Posterior:
    """The posterior behind a metric, for the other methods of this package."""
    require_gp_metric(metric)
    return metric._posterior


def require_gp_metric(metric: object) -> None:
    if not isinstance(metric, GPMetric):
        raise InputError(f"metric must be a GPMetric, got {type(metric).__name__}")


_ROUNDING = 2e-16  # of one product in double precision
_TOLERATED_ROUNDING = 1e-9  # in the variance term; more would be noise to the geodesic solver


class FastMetric:
    """E[JᵀJ] and its derivative, for points `z` and velocities `v` of shape (N, d)."""

    def __init__(self, posterior: Posterior) -> None:
        self._posterior = posterior
        total_variance = posterior.variance_factors.sum()
        self._prior_term = total_variance * np.diag(posterior.prior_gradient_variances)

        # A = factors · diag(coefficients) · factorsᵀ.
        self._factors = np.hstack([posterior.weights_root, posterior.whitener])
        widths = posterior.weights_root.shape[1], posterior.whitener.shape[1]
        self._coefficients = np.repeat([1, -total_variance], widths)

        # A itself is twice as fast as its factors, but cancels badly if the noise is tiny.
        product = self._factors * self._coefficients @ self._factors.T
        kernel_trace = posterior.kernel.variance(posterior.inputs).sum()
        rounding = _ROUNDING * abs(product).max() * kernel_trace
        self._product = product if rounding < _TOLERATED_ROUNDING * total_variance else None

    def matrices(self, z: np.ndarray) -> np.ndarray:
        G, _ = self._posterior.kernel.derivatives(z, self._posterior.inputs)
        matrices, _ = self._quadratic_form(G)
        return matrices + self._prior_term

    def matrices_and_gradients(self, z: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        G, H = self._posterior.kernel.derivatives(z, self._posterior.inputs, v)
        matrices, GA = self._quadratic_form(G)
        vGA = (v[:, None] @ GA)[:, 0]
        if self._product is None:
            vGA = vGA @ self._factors.T
        return matrices + self._prior_term, (2 * H @ vGA[..., None])[..., 0]

    def _quadratic_form(self, G: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """G A Gᵀ, and G A. If A is kept in factors, the second lacks the last of them."""
        count, d, n_inputs = G.shape
        rows = G.reshape(count * d, n_inputs)  # one large product is faster than many small ones
        if self._product is not None:
            GA = (rows @ self._product).reshape(G.shape)
            matrices = G @ GA.mT
            return (matrices + matrices.mT) / 2, GA
        projected = (rows @ self._factors).reshape(count, d, len(self._coefficients))
        weighted = projected * self._coefficients
        return projected @ weighted.mT, weighted


_EMPTY_SPACE_COST = 10
_MOST_VARIANCE = 4  # on the data, in units of the mean's term
_MOST_STEPS = 500  # enough for a median


def automatic_weight(posterior: Posterior) -> float:
    """The variance weight β that keeps geodesics near the data.

    Take a step between neighbouring latent points. Let a² be its squared length on the mean
    surface, s² the variance term there, and b² the prior's. Its squared length is then about

        a² + β s²  on the data,   and   β b²  in empty space.

    With β = (10 a/b)², empty space costs ten times a, so a geodesic will go far round to avoid it.
    But the ratio of the two can never pass b/s, and at β = (2a/s)² it has come nine tenths of the
    way. More weight would only multiply all lengths. We take the smaller of those two weights, with
    medians over the steps, and never less than the true weight 1.
    """
    prior_variances = posterior.prior_gradient_variances
    stretched = posterior.points * np.sqrt(prior_variances)  # so that no axis's unit matters
    chosen = spread_out(stretched, _MOST_STEPS)
    z, stretched = posterior.points[chosen], stretched[chosen]
    if z.shape[1] == 1 or len(z) == 1:  # there is only one route
        return 1.0
    _, nearest = KDTree(stretched).query(stretched, k=[2])
    steps = z[nearest[:, 0]] - z

    slopes = posterior.kernel_slopes(z + steps / 2, steps)
    total = posterior.variance_factors.sum()
    mean = np.sum((slopes @ posterior.weights_root) ** 2, axis=1)
    variance = total * posterior.slope_variance(slopes, steps)
    prior = total * steps**2 @ prior_variances
    wanted = _EMPTY_SPACE_COST**2 * np.median(mean / prior)
    useful = _MOST_VARIANCE / (np.median(variance / (mean + TINY)) + TINY)
    return float(max(1, min(wanted, useful)))


_SAMPLES = 1025  # along the curve; a peak narrower than their spacing can be missed
_SAMPLES_AT_PEAK = 65  # between the highest one's neighbours, to find the top


def straying(metric: GPMetric, curve: Field) -> float:
    """How far a curve leaves the data: the largest ``metric.uncertainty`` along it.

    That is the posterior over the prior standard deviation. It does not depend on the curve's speed
    or on the variance weight. Compare it with its value on the data,
    ``metric.uncertainty(metric.points).max()``.

    Parameters
    ----------
    metric : GPMetric
        The model.
    curve : callable
        Any function from times (N,) in [0, 1] to latent points (N, d).

    Returns
    -------
    float
        Near 0 if the data pin the decoded curve down all the way, and near 1 if somewhere the
        model knows no more than its prior.

    Raises
    ------
    InputError
        If `metric` is not a `GPMetric`, or `curve` does not give finite latent points.

    Examples
    --------
    >>> import GPy
    >>> import numpy as np
    >>> from lib.geometry import line
    >>> from lib.stochastic import GPMetric, straying
    >>> z = np.linspace(0, 3, 30)[:, None]
    >>> model = GPy.models.GPRegression(z, np.sin(z), noise_var=1e-6)
    >>> round(straying(GPMetric(model), line([1], [2])), 2)
    0.0
    >>> round(straying(GPMetric(model), line([1], [9])), 2)
    1.0
    """
    require_gp_metric(metric)
    require_curve(curve)
    u = np.linspace(0, 1, _SAMPLES)
    peak = int(metric.uncertainty(trace(curve, u)).argmax())
    closer = np.linspace(u[max(peak - 1, 0)], u[min(peak + 1, len(u) - 1)], _SAMPLES_AT_PEAK)
    return float(metric.uncertainty(trace(curve, closer)).max())
