"""Belkin and Niyogi's graph Laplacian, as a sparse matrix and as an operator at any point.

Join every two points of a sample by the weight Wᵢⱼ = exp(−‖xᵢ − xⱼ‖²/4t). Up to a constant, that is
the heat that flows from one to the other in a short time t. Then

    (Lf)ᵢ = Σⱼ Wᵢⱼ (fᵢ − fⱼ),

which, rescaled, tends to the manifold's Laplacian Δf.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial.distance import cdist

from lib.geometry import InputError
from lib.geometry.arrays import slices
from lib.geometry.errors import checking_input
from lib.learning.validation import checked_array, field_of

_BLOCK_ENTRIES = 2**18  # weights held at once: 2 MB, whatever the size of the sample
_NEGLIGIBLE_WEIGHT = 1e-17  # lost in rounding beside the largest weight, which is 1


def heat_weights(A: np.ndarray, B: np.ndarray, t: float) -> np.ndarray:
    """exp(−‖a − b‖²/4t) for all rows a of `A` and b of `B`."""
    return np.exp(cdist(A, B, "sqeuclidean") / (-4 * t))


def graph_laplacian(X: ArrayLike, t: float) -> sparse.csr_array:
    r"""The graph Laplacian of a sample, with the heat kernel's weights.

    .. math:: L_{ij} = -e^{-\|x_i - x_j\|^2 / 4t} \quad (i \ne j),
        \qquad L_{ii} = -\sum_{j \ne i} L_{ij}.

    Divided by :math:`N t (4 \pi t)^{d/2}`, it is `point_cloud_laplacian` at the points themselves.

    Parameters
    ----------
    X : array_like of shape (N, D)
        The sample.
    t : float
        The kernel's width, in units of length².

    Returns
    -------
    scipy.sparse.csr_array of shape (N, N)
        The matrix L. Weights below 1e-17 are left out, so it is sparse when t is small.

    Raises
    ------
    InputError
        If `X` is not a finite table, or `t` is not positive and finite.

    References
    ----------
    Belkin and Niyogi, "Towards a theoretical foundation for Laplacian-based manifold methods",
    Journal of Computer and System Sciences, 2008.

    Examples
    --------
    >>> from lib.learning import graph_laplacian
    >>> graph_laplacian([[0.0], [2.0]], 1.0).toarray().round(3)
    array([[ 0.368, -0.368],
           [-0.368,  0.368]])
    """
    points = checked_array(X, "X", dtype=np.float64)
    blocks = []
    for rows, weights in _weights_in_blocks(points, points, t):
        diagonal_block = weights[:, rows]
        np.fill_diagonal(diagonal_block, 0)
        weights[weights < _NEGLIGIBLE_WEIGHT] = 0
        np.fill_diagonal(diagonal_block, -weights.sum(axis=1))
        blocks.append(-sparse.csr_array(weights))
    return sparse.vstack(blocks, format="csr")


def point_cloud_laplacian(
    f: Callable[[np.ndarray], ArrayLike],
    X: ArrayLike,
    t: float,
    *,
    dim: int,
    at: ArrayLike | None = None,
    volume: float = 1.0,
) -> np.ndarray:
    r"""Estimate the Laplacian of a function, at any points, from its values on a sample.

    .. math:: \frac{V}{N t (4 \pi t)^{d/2}}
        \sum_{j=1}^N e^{-\|p - x_j\|^2 / 4t} \bigl(f(p) - f(x_j)\bigr)

    If `X` is a uniform sample of a closed manifold of dimension d and volume V, this tends to
    Δf(p) = −div grad f(p) as N grows and t shrinks slowly.

    Parameters
    ----------
    f : callable
        A function from points of shape (n, D) to n values.
    X : array_like of shape (N, D)
        The sample.
    t : float
        The kernel's width, in units of length².
    dim : int
        The manifold's dimension d.
    at : array_like of shape (..., D), optional
        The points p. By default, `X` itself.
    volume : float
        The manifold's volume V. Left at 1, the limit is Δf(p) divided by the true volume.

    Returns
    -------
    ndarray of shape (...)
        The estimate at each point p, in the units of f over length².

    Raises
    ------
    InputError
        If a shape does not fit, a point or a value of `f` is not finite, or `t`, `dim` or `volume`
        is out of range.

    References
    ----------
    Belkin and Niyogi, "Towards a theoretical foundation for Laplacian-based manifold methods",
    Journal of Computer and System Sciences, 2008.

    Examples
    --------
    On the unit circle, the Laplacian of cos θ is cos θ, which is 1 at the point (1, 0).

    >>> import numpy as np
    >>> from lib.learning import point_cloud_laplacian
    >>> angles = np.linspace(0, 2 * np.pi, 1000, endpoint=False)
    >>> circle = np.column_stack([np.cos(angles), np.sin(angles)])
    >>> estimate = point_cloud_laplacian(
    ...     lambda x: x[:, 0], circle, 0.001, dim=1, at=[1, 0], volume=2 * np.pi
    ... )
    >>> print(estimate.round(2))
    1.0
    """
    points = checked_array(X, "X", dtype=np.float64)
    count, width = points.shape
    if dim not in range(1, width + 1):
        raise InputError(f"dim must be a whole number from 1 to X's {width} columns, got {dim}")
    if not 0 < volume < math.inf:
        raise InputError(f"volume must be positive and finite, got {volume}")
    at = field_of(at, "values", at)
    if sparse.issparse(at):
        at = checked_array(at, "at")
    with checking_input():
        targets = points if at is None else np.asarray(at, dtype=float)
    if targets.shape[-1:] != (width,) or not np.isfinite(targets).all():
        raise InputError(f"at must hold finite points with {width} coordinates, as X does")

    target_rows = targets.reshape(-1, width)
    f_at_targets = _evaluate(f, target_rows)
    f_at_sample = _evaluate(f, points)
    sums = np.empty(len(target_rows))
    for rows, weights in _weights_in_blocks(target_rows, points, t):
        differences = f_at_targets[rows, None] - f_at_sample
        sums[rows] = np.einsum("ij,ij->i", weights, differences)
    kernel_integral = (4 * math.pi * t) ** (dim / 2)
    return sums.reshape(targets.shape[:-1]) * volume / (count * t * kernel_integral)


def _evaluate(f: Callable[[np.ndarray], ArrayLike], points: np.ndarray) -> np.ndarray:
    values = np.asarray(f(points), dtype=float)
    if values.shape != (len(points),) or not np.isfinite(values).all():
        raise InputError(f"f must return one finite value for each of {len(points)} points")
    return values


def _weights_in_blocks(
    A: np.ndarray, B: np.ndarray, t: float
) -> Iterator[tuple[slice, np.ndarray]]:
    if not 0 < t < math.inf:
        raise InputError(f"t must be positive and finite, got {t}")
    for rows in slices(len(A), _BLOCK_ENTRIES // len(B)):
        yield rows, heat_weights(A[rows], B, t)
