"""The formulas of `lib.stochastic`, written as plainly as possible, to check the fast forms by."""

import numpy as np
from scipy.integrate import quad

from lib.stochastic.posterior import Posterior


def jacobian_moments(posterior: Posterior, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """E[J] of shape (N, D, d), and each cov(∇fᵢ) of shape (N, D, d, d), at points (N, d)."""
    kernel_gradient, _ = posterior.kernel.derivatives(z, posterior.inputs)
    mean = (kernel_gradient @ posterior.weights).mT

    prior = np.diag(posterior.prior_gradient_variances)
    explained = kernel_gradient @ posterior.whitener
    shared = prior - explained @ explained.mT  # the outputs' covariances differ only by a factor
    return mean, posterior.variance_factors[:, None, None] * shared[:, None]


def expected_metric(posterior: Posterior, z: np.ndarray) -> np.ndarray:
    """E[JᵀJ], of shape (N, d, d), at points (N, d)."""
    mean, covariances = jacobian_moments(posterior, z)
    return mean.mT @ mean + covariances.sum(axis=1)


def laplace_transform(s: float, means: np.ndarray, variances: np.ndarray) -> float:
    """E exp(−s‖X‖²), where the Xᵢ are independent normals with these means and variances."""
    spread = 1 + 2 * s * variances
    return float(np.prod(np.exp(-s * means**2 / spread) / np.sqrt(spread)))


def norm_integral(means: np.ndarray, variances: np.ndarray) -> float:
    """E‖X‖ for the same X."""

    def integrand(s: float) -> float:
        return (1 - laplace_transform(s, means, variances)) * s ** (-3 / 2)

    integral, _ = quad(integrand, 0, np.inf)
    return integral / (2 * np.sqrt(np.pi))


def log_likelihood(Y: np.ndarray, K: np.ndarray) -> float:
    """ln p(Y) for centred data (N, D) whose columns have the covariance K, of shape (N, N)."""
    N, D = Y.shape
    _, log_determinant = np.linalg.slogdet(K)
    misfit = np.trace(np.linalg.solve(K, Y @ Y.T / D))
    return -D / 2 * (N * np.log(2 * np.pi) + log_determinant + misfit)


def sparse_bound(
    Y: np.ndarray, K: np.ndarray, K_zu: np.ndarray, K_uu: np.ndarray, noise: float
) -> float:
    """The bound for centred data (N, D), from kernel matrices (N, N), (N, M) and (M, M)."""
    N, D = Y.shape
    Q = K_zu @ np.linalg.solve(K_uu, K_zu.T)
    return log_likelihood(Y, Q + noise * np.eye(N)) - D * np.trace(K - Q) / (2 * noise)
