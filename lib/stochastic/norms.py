"""The expected norm of a Gaussian vector, without overflow or cancellation.

A square root is a mixture of exponentials: for q ≥ 0,

    √q = ∫ (1 − exp(−sq)) s^(−3/2) ds / (2√π),  over s > 0.

Put q = ‖X‖² and take expectations. E‖X‖ is then one integral of the Laplace transform
Λ(s) = E exp(−s‖X‖²), which for independent Gaussian coordinates is a product of known factors.

The coordinates come in groups that share a variance. With n coordinates, variance σ² and squared
mean norm m², a group's factor is

    (1 + u)^(−n/2) exp(−w),  where  u = 2sσ²  and  w = s m² / (1 + u).
"""

import numpy as np
from numpy.typing import ArrayLike

from lib.geometry import InputError
from lib.geometry.arrays import slices


def _half_line_rule(step: float, first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes s and weights for ∫ g(s) ds / s, over s > 0.

    It is the trapezoid rule in τ, where ln s = 2 sinh(τ/2). The integrands here then fall doubly
    exponentially at both ends, and the rule converges geometrically as `step` shrinks.
    """
    tau = step * np.arange(first, stop)
    return np.exp(2 * np.sinh(tau / 2)), step * np.cosh(tau / 2)


# For ∫ g(s) s^(−3/2) ds / (2√π). The gap is a result, and is wanted to about twelve digits.
_GAP_NODES, _GAP_WEIGHTS = _half_line_rule(step=0.15, first=-44, stop=49)
_GAP_WEIGHTS /= np.sqrt(4 * np.pi * _GAP_NODES)
# For ∫ g(s) s^(−1/2) ds / (2√π). Derivatives serve the geodesic solver, which needs fewer digits,
# but their integrand falls more slowly towards s = 0.
_SLOPE_NODES, _SLOPE_WEIGHTS = _half_line_rule(step=0.2, first=-40, stop=36)
_SLOPE_WEIGHTS *= np.sqrt(_SLOPE_NODES / (4 * np.pi))

# How many groups are worked on at once; more would fall out of the cache.
_GAP_BLOCK = 1024
_SLOPE_BLOCK = 2**15 // len(_SLOPE_NODES)

# Below this u, the series up to this power is right to 15 digits. Above, subtraction keeps 13.
_SERIES_BELOW = 0.004
_LAST_POWER = 7
_NEAR_UNDERFLOW = 1e-280  # the terms of a smaller sum have lost digits


def norm_gap(dim: ArrayLike, mean_norm: ArrayLike, std: ArrayLike) -> np.ndarray:
    r"""By what share a Gaussian vector's mean norm falls short of its root mean square.

    .. math:: 1 - \frac{\mathrm E \|X\|}{\sqrt{\mathrm E \|X\|^2}},
        \qquad X = \mu + \sigma \varepsilon

    Here ε is standard normal. The gap is integrated directly, never found by subtraction, so it
    keeps its digits however small it is. It is 0 where σ = 0.

    Parameters
    ----------
    dim : array_like
        The number of coordinates, at least 1.
    mean_norm : array_like
        ‖μ‖.
    std : array_like
        σ, in the units of `mean_norm`.

    Returns
    -------
    ndarray or float
        Of the arguments' broadcast shape.

    Raises
    ------
    InputError
        If an argument is not finite or is out of range, or the shapes do not broadcast.

    References
    ----------
    Eklund and Hauberg, "Expected path length on random manifolds", arXiv, 2019.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.stochastic import norm_gap
    >>> print(f"{norm_gap(1, 0, 1):.10f} {1 - np.sqrt(2 / np.pi):.10f}")
    0.2021154392 0.2021154392
    """
    dim, mean_norm, std = _checked(dim, mean_norm, std)
    size = np.maximum(mean_norm, std)  # so that squaring cannot overflow
    size = np.where(size > 0, size, 1)
    squared_means = np.reshape((mean_norm / size) ** 2, (-1, 1))
    variances = np.reshape((std / size) ** 2, (-1, 1))
    return grouped_gap(dim.reshape(-1, 1), squared_means, variances).reshape(dim.shape)[()]


def expected_norm(dim: ArrayLike, mean_norm: ArrayLike, std: ArrayLike) -> np.ndarray:
    r"""The mean norm of a Gaussian vector, which is the mean of a non-central χ law.

    .. math:: \mathrm E \|\mu + \sigma \varepsilon\|
        = \sqrt{\|\mu\|^2 + \text{dim} \cdot \sigma^2} \; (1 - \text{gap})

    Here ε is standard normal, and the gap is `norm_gap`.

    Parameters
    ----------
    dim : array_like
        The number of coordinates, at least 1.
    mean_norm : array_like
        ‖μ‖.
    std : array_like
        σ, in the units of `mean_norm`.

    Returns
    -------
    ndarray or float
        Of the arguments' broadcast shape.

    Raises
    ------
    InputError
        If an argument is not finite or is out of range, or the shapes do not broadcast.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.stochastic import expected_norm
    >>> print(f"{expected_norm(2, 0, 1):.10f} {np.sqrt(np.pi / 2):.10f}")
    1.2533141373 1.2533141373
    """
    dim, mean_norm, std = _checked(dim, mean_norm, std)
    return np.hypot(mean_norm, np.sqrt(dim) * std) * (1 - norm_gap(dim, mean_norm, std))


def grouped_gap(dims: ArrayLike, squared_means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The gap of N vectors, from their groups' n, m² and σ², each of shape (N, groups).

    Scale X so that E‖X‖² = 1. The integral for √1, less the one for E‖X‖, is

        gap = ∫ (Λ(s) − exp(−s)) s^(−3/2) ds / (2√π).

    That difference cancels when the gap is small, so write it as Λ (1 − exp(−K)), with
    K = s + ln Λ. The scaling says that s = Σ (nu/2 + w (1 + u)) over the groups, and therefore

        K = Σ (n (u − ln(1 + u)) / 2 + wu),

    in which no term is negative.
    """
    dims = np.broadcast_to(dims, variances.shape)
    total = (squared_means + dims * variances).sum(axis=1, keepdims=True)
    total[total == 0] = 1
    squared_means, variances = squared_means / total, variances / total
    gaps = np.empty(len(total))
    for block in slices(len(variances), _GAP_BLOCK // variances.shape[1]):
        n = dims[block, :, None]
        u, w = _exponents(_GAP_NODES, squared_means[block], variances[block])
        logarithm = np.log1p(u)
        difference = np.where(u < _SERIES_BELOW, _u_minus_log1p(u), u - logarithm)
        K = (n * difference / 2 + w * u).sum(axis=1)
        laplace = np.exp(-(n * logarithm / 2 + w).sum(axis=1))
        gaps[block] = laplace * -np.expm1(-K) @ _GAP_WEIGHTS
    return gaps


def _u_minus_log1p(u: np.ndarray) -> np.ndarray:
    """u − ln(1 + u) for small u, where the subtraction itself would cancel.

    Since ln(1 + u) = u − u²/2 + u³/3 − …, it is u² (1/2 − u (1/3 − u (1/4 − …))).
    """
    tail = u / _LAST_POWER
    for power in range(_LAST_POWER - 1, 2, -1):
        np.subtract(1 / power, tail, out=tail)
        tail *= u
    return u**2 * (1 / 2 - tail)


def squared_norm_derivatives(
    dims: int, squared_means: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The derivatives of (E‖X‖)² in each group's m², and in its σ². All shapes are (N, groups).

    Differentiating under the integral for E‖X‖, with ⟨g⟩ = ∫ g(s) s^(−1/2) ds / (2√π),

        ∂E‖X‖/∂m² = ⟨Λ / (1 + u)⟩  and  ∂E‖X‖/∂σ² = ⟨Λ (n − 2w) / (1 + u)⟩.
    """
    # Scaling X leaves the result as it is, so make E‖X‖² = 1, which the nodes are placed for.
    total = (squared_means + dims * variances).sum(axis=1, keepdims=True)
    is_zero = total < _NEAR_UNDERFLOW
    total[is_zero] = 1
    squared_means, variances = squared_means / total, variances / total
    by_mean, by_variance = np.empty((2, *variances.shape))
    for block in slices(len(variances), _SLOPE_BLOCK // variances.shape[1]):
        u, w = _exponents(_SLOPE_NODES, squared_means[block], variances[block])
        laplace = np.exp(-(dims * np.log1p(u) / 2 + w).sum(axis=1, keepdims=True))
        ratio = laplace / (1 + u)
        by_mean[block] = ratio @ _SLOPE_WEIGHTS
        by_variance[block] = ratio * (dims - 2 * w) @ _SLOPE_WEIGHTS
    # E‖X‖ is homogeneous of degree ½ in m² and σ², so Euler's theorem gives it from these.
    norm = 2 * (by_mean * squared_means + by_variance * variances).sum(axis=1, keepdims=True)
    # At X = 0 there is no derivative, and those of E‖X‖² stand in.
    return np.where(is_zero, 1, 2 * norm * by_mean), np.where(is_zero, dims, 2 * norm * by_variance)


def _exponents(
    s: np.ndarray, squared_means: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """u and w, of shape (N, groups, len(s))."""
    u = 2 * s * variances[..., None]
    return u, s * squared_means[..., None] / (1 + u)


def _checked(dim: ArrayLike, mean_norm: ArrayLike, std: ArrayLike) -> tuple[np.ndarray, ...]:
    arrays = [
        _at_least(1, dim, "dim"),
        _at_least(0, mean_norm, "mean_norm"),
        _at_least(0, std, "std"),
    ]
    try:
        return tuple(np.broadcast_arrays(*arrays))
    except ValueError:
        shapes = [array.shape for array in arrays]
        raise InputError(f"dim, mean_norm and std have shapes {shapes}: no broadcast") from None


def _at_least(least: int, values: ArrayLike, name: str) -> np.ndarray:
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a number or an array of numbers: {error}") from None
    wrong = array[~(np.isfinite(array) & (array >= least))]
    if wrong.size:
        raise InputError(f"{name} must be finite and at least {least}, got {wrong[0]}")
    return array
