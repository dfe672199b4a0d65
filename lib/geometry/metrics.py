"""Riemannian metrics in coordinates: a matrix M(z) at each point, and the speed √(vᵀM(z)v).

Every matrix is checked to be finite, symmetric and positive semi-definite, and an error names the
point at fault.
"""

from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from lib.geometry.arrays import TINY, Field, as_rows, as_table, evaluate, require_finite
from lib.geometry.differences import is_single, partial_derivatives
from lib.geometry.errors import InputError, InvalidMetric


class Metric:
    """A matrix M(z) at each point z, which gives a velocity v there the speed √(vᵀM(z)v).

    Calling a metric on points (..., d) gives the matrices (..., d, d).

    Parameters
    ----------
    matrix : callable
        From points (N, d) to symmetric, positive semi-definite matrices (N, d, d).
    gradient : callable, optional
        Its derivatives, from (N, d) to (N, d, d, d), with ∂Mᵢⱼ/∂zₖ at ``[n, i, j, k]``. Without
        it, finite differences are used.
    points : array_like of shape (N, d), optional
        Where the data lie. Geodesics are also sought along paths through them.

    Attributes
    ----------
    points : ndarray of shape (N, d) or None
        A copy of the points given.
    isometric_map : callable or None
        A map whose pullback the metric is, if one is known. Where it has kinks or noise, lengths
        and geodesics are found from its values alone.

    Raises
    ------
    InputError
        When called, if a matrix is not finite, is not symmetric or has a negative direction. The
        message names the point.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import Metric
    >>> half_plane = Metric(lambda z: np.eye(2) / z[:, 1, None, None] ** 2)
    >>> half_plane([0.0, 0.5])
    array([[4., 0.],
           [0., 4.]])
    """

    isometric_map: Field | None = None

    def __init__(
        self, matrix: Field, *, gradient: Field | None = None, points: ArrayLike | None = None
    ) -> None:
        if not callable(matrix):
            raise InputError(f"matrix must be a function (N, d) -> (N, d, d), got {type(matrix)}")
        self._matrix_function = matrix
        self._gradient_function = gradient
        self.points = None if points is None else as_table(points, "points").copy()

    def __call__(self, z: ArrayLike) -> np.ndarray:
        """The matrices, (..., d, d), at points `z` of shape (..., d)."""
        z = as_rows(z, "z", None if self.points is None else self.points.shape[1])
        d = z.shape[-1]
        if z.size == 0:
            return np.empty((*z.shape, d))
        rows = z.reshape(-1, d)
        matrices = evaluate(self._matrix_function, rows, "matrix", (d, d))
        check_matrices(matrices, rows)
        return matrices.reshape(*z.shape, d)

    def speeds(self, z: np.ndarray, v: np.ndarray) -> np.ndarray:
        """√(vᵀM(z)v), of shape (N,), for `z` and `v` of shape (N, d)."""
        return speed(self(z), v)

    def squared_speed_gradient(self, z: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The gradient in z of vᵀM(z)v, for `z` and `v` of shape (N, d).

        It is all that the geodesic solver needs of M's derivatives. Override it in a subclass
        that can compute it more cheaply than the whole `gradient`.
        """
        d = z.shape[1]
        if self._gradient_function is not None:
            slopes = evaluate(self._gradient_function, z, "gradient", (d, d, d))
            return np.einsum("nijk,ni,nj->nk", slopes, v, v)

        # This one number, unlike M's entries, does not depend on the units of the axes.
        def quadratic_form(state: np.ndarray) -> np.ndarray:
            with suppress(InvalidMetric):  # NaN asks for a shorter step
                matrices = np.asarray(self._matrix_function(state[:, :d]), dtype=float)
                return np.einsum("nij,ni,nj->n", matrices, state[:, d:], state[:, d:])
            return np.full(len(state), np.nan)

        single = is_single(self._matrix_function, z)
        return partial_derivatives(quadratic_form, np.hstack([z, v]), single=single, axes=d)

    def matrix_and_gradient(self, z: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """M(z), of shape (N, d, d), and ``squared_speed_gradient(z, v)``, of shape (N, d).

        Override it in a subclass where the two share their work.
        """
        return self(z), self.squared_speed_gradient(z, v)


def as_metric(metric: Metric | Field) -> Metric:
    """A metric as it is, or a plain function (N, d) → (N, d, d) made into one."""
    return metric if isinstance(metric, Metric) else Metric(metric)


def where_valid(metric: Metric, z: np.ndarray) -> np.ndarray:
    """The matrices at points (N, d), with NaN where the metric is not valid.

    A search looks in places that the caller never asked about, and there a fault is no error.
    """
    with suppress(ValueError):  # as from an interpolator outside its table, which names no point
        with suppress(InvalidMetric):
            return metric(z)
        matrices = evaluate(metric._matrix_function, z, "matrix", (z.shape[1],) * 2)
        return np.where(is_valid(matrices)[:, None, None], matrices, np.nan)
    return np.full((*z.shape, z.shape[1]), np.nan)


def squared_speed(matrices: np.ndarray, v: np.ndarray) -> np.ndarray:
    """vᵀMv, with rounding below zero removed."""
    return np.maximum(np.einsum("...ij,...i,...j->...", matrices, v, v), 0)


def speed(matrices: np.ndarray, v: np.ndarray) -> np.ndarray:
    return np.sqrt(squared_speed(matrices, v))


# Room for rounding in a singular matrix, as shares of a trace.
_OWN_ROUNDING = 1e-6  # of its own, which may have been computed in single precision
_SHARED_ROUNDING = 1e-14  # of the largest, for a matrix whose terms cancel to nearly zero


def check_matrices(matrices: np.ndarray, z: np.ndarray) -> None:
    """Raise `InvalidMetric` unless each matrix is finite, symmetric and positive semi-definite."""
    require_finite(matrices, z, "the metric")
    slack = _slack(matrices)
    asymmetric = abs(matrices - matrices.mT) > slack
    if asymmetric.any():
        point = z[np.argwhere(asymmetric)[0, 0]]
        raise InvalidMetric(f"the metric is not symmetric at the point {point.tolist()}")
    shifted = matrices + slack * np.eye(z.shape[1])
    try:
        np.linalg.cholesky(shifted)
    except np.linalg.LinAlgError:
        worst = np.linalg.eigvalsh(shifted)[:, 0].argmin()
        raise InvalidMetric(
            f"the metric has a negative direction at the point {z[worst].tolist()}: "
            f"its least eigenvalue is {np.linalg.eigvalsh(matrices[worst])[0]:.3g}"
        ) from None


def is_valid(matrices: np.ndarray) -> np.ndarray:
    """For each matrix, whether it is finite and has no negative direction."""
    finite = np.isfinite(matrices).all(axis=(1, 2))
    matrices = np.where(finite[:, None, None], matrices, 0)
    return finite & (np.linalg.eigvalsh(matrices)[:, 0] >= -_slack(matrices)[:, 0, 0])


def _slack(matrices: np.ndarray) -> np.ndarray:
    size = abs(np.einsum("nii->ni", matrices)).sum(axis=1)[:, None, None]
    return _OWN_ROUNDING * size + _SHARED_ROUNDING * size.max() + TINY
