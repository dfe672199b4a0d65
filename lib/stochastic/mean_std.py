"""The expected metric of a decoder that gives a mean and a standard deviation."""

import numpy as np
from numpy.typing import ArrayLike

from lib.geometry import InputError, Metric, PullbackMetric
from lib.geometry.arrays import Field


class MeanStdMetric(Metric):
    r"""The expected metric of a decoder with a mean and a spread, as in a variational autoencoder.

    For fᵢ(z) = μᵢ(z) + εᵢσᵢ(z), where E εᵢ = 0 and E εᵢ² = 1,

    .. math:: \mathrm E[J^\top J] = J_\mu^\top J_\mu + J_\sigma^\top J_\sigma.

    That is the pullback of z ↦ (μ, σ), so the functions may be rough, as in `PullbackMetric`.

    Parameters
    ----------
    mean : callable
        μ, from (N, d) to (N, D).
    std : callable
        σ, from (N, d) to (N, D), or to (N, 1) or (N,) if all outputs share one value.
    mean_jacobian, std_jacobian : callable, optional
        Their values add an axis of length d to those shapes. Without them, finite differences are
        used, as in `PullbackMetric`.
    points : array_like of shape (N, d), optional
        The data's latent codes, through which geodesics are sought.

    Raises
    ------
    InputError
        When called, if the functions' shapes do not match, or the metric is not finite.

    References
    ----------
    Eklund and Hauberg, "Expected path length on random manifolds", arXiv, 2019, example 3.6.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.stochastic import MeanStdMetric
    >>> metric = MeanStdMetric(lambda z: np.hstack([z, z]), lambda z: 1 + z**2)
    >>> metric([1.0]).round(8)
    array([[10.]])
    """

    def __init__(
        self,
        mean: Field,
        std: Field,
        *,
        mean_jacobian: Field | None = None,
        std_jacobian: Field | None = None,
        points: ArrayLike | None = None,
    ) -> None:
        for name, function in ("mean", mean), ("std", std):
            if not callable(function):
                raise InputError(f"{name} must be a function of points (N, d): {type(function)}")
        super().__init__(self._matrices, points=points)
        self._mean = mean
        self._std = std
        self._std_jacobian = std_jacobian
        self.isometric_map = self._mean_and_std
        self._mean_part = PullbackMetric(mean, jacobian=mean_jacobian)
        std_rows = None if std_jacobian is None else self._std_rows
        self._std_part = PullbackMetric(self._std_columns, jacobian=std_rows)

    def squared_speed_gradient(self, z: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The gradient in z of vᵀM(z)v. It, `z` and `v` have shape (N, d)."""
        return self.matrix_and_gradient(z, v)[1]

    def matrix_and_gradient(self, z: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """M(z), of shape (N, d, d), and the gradient in z of vᵀM(z)v, of shape (N, d)."""
        repeats = self._repeats(z)
        mean_matrices, mean_gradients = self._mean_part.matrix_and_gradient(z, v)
        std_matrices, std_gradients = self._std_part.matrix_and_gradient(z, v)
        return mean_matrices + repeats * std_matrices, mean_gradients + repeats * std_gradients

    def _matrices(self, z: np.ndarray) -> np.ndarray:
        repeats = self._repeats(z)
        return self._mean_part(z) + repeats * self._std_part(z)

    def _mean_and_std(self, z: np.ndarray) -> np.ndarray:
        return np.hstack([self._mean(z), self._repeats(z) ** 0.5 * self._std_columns(z)])

    def _repeats(self, z: np.ndarray) -> int:
        """How many outputs each column of `std` stands for."""
        with np.errstate(all="ignore"):
            mean, std = np.shape(self._mean(z[:1])), self._std_columns(z[:1]).shape
        if len(mean) != 2 or mean[0] != 1 or std not in (mean, (1, 1)):
            raise InputError(
                "mean must map (N, d) to (N, D), and std to (N, D) or (N, 1); "
                f"for one point they gave {mean} and {std}"
            )
        return mean[1] // std[1]

    def _std_columns(self, z: np.ndarray) -> np.ndarray:
        values = np.asarray(self._std(z))
        return values[:, None] if values.ndim == 1 else values

    def _std_rows(self, z: np.ndarray) -> np.ndarray:
        assert self._std_jacobian
        values = np.asarray(self._std_jacobian(z))
        return values[:, None] if values.ndim == 2 else values
