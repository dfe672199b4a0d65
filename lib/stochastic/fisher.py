"""The Fisher–Rao metric of a decoder that gives a distribution: M = JᵀI(θ)J.

The decoder gives the parameters θ of independent outputs, and I is their Fisher information. The
squared length of a small step is then twice the Kullback–Leibler divergence between its two ends.
In the parameters used here, I is diagonal:

    Gaussian            (dμ² + 2dσ²) / σ²
    Bernoulli           dp² / (p(1 − p))
    categorical         Σ dpᵢ² / pᵢ
    Poisson             dμ² / μ
    negative binomial   dμ² / (μ + μ²/r) + I_r(μ, r) dr²
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lib.geometry import InputError
from lib.geometry.errors import InvalidMetric
from lib.geometry.maps import as_map
from lib.geometry.pullbacks import DecoderMetric

_RANGES = {
    "gaussian": "standard deviations must be positive",
    "bernoulli": "probabilities must lie between 0 and 1",
    "categorical": "probabilities must not be negative, and must add up to 1 over one axis",
    "poisson": "means must not be negative",
    "negative_binomial": "means must not be negative, and inverse dispersions must be positive",
}
_PAIRS = "gaussian", "negative_binomial"
_SUM_TOLERANCE = 1e-4  # for probabilities that were normalised in single precision
_LEAST_VARIANCE = 1e-150  # the square of its inverse must not overflow
_DIFFERENCE_STEP = 1e-5  # relative, for the derivatives of I_r
# The trapezoid rule in ln t, from where the integrand is negligible to where exp(−rt) is.
_N_NODES, _FIRST_NODE, _LAST_NODE = 56, 1e-3, 30


class FisherMetric(DecoderMetric):
    r"""The metric in which a curve is as long as the change in the distribution that it decodes to.

    .. math:: M(z) = J^\top I(\theta(z)) \, J

    Here J is the Jacobian of the parameters θ, and I is their Fisher information. Lengths have no
    units, and do not depend on how the distribution is parametrised.

    Parameters
    ----------
    decoder : callable or torch.nn.Module
        From points (N, d) to the parameters of independent outputs, as arrays (N, ...).
    family : {"gaussian", "bernoulli", "categorical", "poisson", "negative_binomial"}
        The decoder returns, in that order: a pair (mean, standard deviation); probabilities;
        probabilities that add up to 1 over the axis of the classes; means; a pair (mean, inverse
        dispersion r), for the variance μ + μ²/r. The second of a pair broadcasts to the first.
    points : array_like of shape (N, d), optional
        The data's latent codes, through which geodesics are sought.
    near_points : bool, default False
        Whether to keep geodesics near the `points`, as in `PullbackMetric`.

    Raises
    ------
    InputError
        If the family is unknown. When called, if the decoder is random, or a parameter is not
        finite or is outside the family's range. The message names the point.

    Examples
    --------
    A coin that never shows heads is π away from one that always does:

    >>> import numpy as np
    >>> from lib.geometry import length, line
    >>> from lib.stochastic import FisherMetric
    >>> coin = FisherMetric(lambda z: 1 / (1 + np.exp(-z)), "bernoulli")
    >>> round(length(coin, line([-18], [18])), 2)
    3.14
    """

    is_flat = False

    def __init__(
        self,
        decoder: Any,
        family: str,
        *,
        points: ArrayLike | None = None,
        near_points: bool = False,
    ) -> None:
        if not isinstance(family, str) or family not in _RANGES:
            raise InputError(f"family must be one of {', '.join(_RANGES)}, got {family!r}")
        form = "pair" if family in _PAIRS else "scalar"
        super().__init__(as_map(decoder, "decoder", form=form), points, near_points)
        self.family = family

    def decode(self, z: ArrayLike) -> np.ndarray:
        """The mean of the distribution at points (..., d), in the shape that the decoder gives."""
        return self._decoded(z)[0]

    def check_images(self, images: np.ndarray, z: np.ndarray) -> None:
        super().check_images(images, z)
        valid = self._in_range(images).all(axis=1)
        if self.family == "categorical":
            table = np.atleast_2d(images.reshape(len(z), *self.decoder.shapes[0]).T).T
            sums = (table.sum(axis=axis).reshape(len(z), -1) for axis in range(1, table.ndim))
            valid &= np.any([abs(each - 1).max(axis=1) < _SUM_TOLERANCE for each in sums], axis=0)
        if not valid.all():
            raise InvalidMetric(
                f"the decoder is outside the range of the {self.family} family at the point "
                f"{z[valid.argmin()].tolist()}: {_RANGES[self.family]}"
            )

    def lower(self, images: np.ndarray, steps: np.ndarray) -> np.ndarray:
        images = images.astype(float)
        if self.family == "gaussian":
            _, std = np.split(images, 2, axis=-1)
            information = np.concatenate([_inverse(std**2), 2 * _inverse(std**2)], axis=-1)
        elif self.family == "negative_binomial":
            mean, r = np.split(images, 2, axis=-1)
            by_r = dispersion_information(mean, r) if _moves_r(steps) else np.zeros(r.shape)
            information = np.concatenate([_inverse(mean + mean**2 * _inverse(r)), by_r], axis=-1)
        else:
            information = _inverse(images * (1 - images) if self.family == "bernoulli" else images)
        return np.where(self._in_range(images), information, np.nan) * steps

    def square_gradient(self, images: np.ndarray, steps: np.ndarray) -> np.ndarray:
        images, squares = images.astype(float), steps.astype(float) ** 2
        if self.family not in _PAIRS:
            slope = 1 - 2 * images if self.family == "bernoulli" else 1
            return -slope * self.lower(images, steps) ** 2
        mean, second = np.split(images, 2, axis=-1)
        of_mean, of_second = np.split(squares, 2, axis=-1)
        if self.family == "gaussian":
            return np.concatenate([0 * mean, -2 * (of_mean + 2 * of_second) / second**3], axis=-1)
        r, by_variance = second, -of_mean * _inverse(mean + mean**2 / second) ** 2
        by_mean, by_r = by_variance * (1 + 2 * mean / r), -by_variance * (mean / r) ** 2
        if _moves_r(steps):
            here, longer = dispersion_information(mean, r), 1 + _DIFFERENCE_STEP
            of_r = of_second / _DIFFERENCE_STEP
            by_mean += of_r * (dispersion_information(longer * mean, r) - here) * _inverse(mean)
            by_r += of_r * (dispersion_information(mean, longer * r) - here) / r
        return np.concatenate([by_mean, by_r], axis=-1)

    def _in_range(self, images: np.ndarray) -> np.ndarray:
        if self.family not in _PAIRS:
            return (images >= 0) & (images <= (1 if self.family == "bernoulli" else np.inf))
        mean, second = np.split(images, 2, axis=-1)
        return np.concatenate([(mean >= 0) | (self.family == "gaussian"), second > 0], axis=-1)


def dispersion_information(mean: np.ndarray, r: np.ndarray) -> np.ndarray:
    """I_r = E[ψ′(r) − ψ′(r + X)] − μ / (r (r + μ)), for a negative binomial X.

    The trigamma function is ψ′(x) = ∫ t exp(−xt) / s dt, where s = 1 − exp(−t). And X has
    E exp(−tX) = (1 + μs/r)^(−r). So no sum over counts is needed, however large they are:

        I_r = ∫ exp(−rt) (t (1 − (1 + μs/r)^(−r)) / s − (1 − exp(−μt))) dt.
    """
    with np.errstate(all="ignore"):  # parameters out of range get an error of their own
        first, last = np.log(_FIRST_NODE / (mean + r + 1)), np.log(_LAST_NODE / r)
        total = np.zeros(mean.shape)
        for share in np.linspace(0, 1, _N_NODES):
            t = np.exp(first + share * (last - first))
            s = -np.expm1(-t)
            bracket = np.expm1(-mean * t) - t / s * np.expm1(-r * np.log1p(mean * s / r))
            total += t * np.exp(-r * t) * bracket
        return np.maximum(total * (last - first) / (_N_NODES - 1), 0)


def _moves_r(steps: np.ndarray) -> bool:
    """Most models give each output one fixed dispersion, and are spared that integral."""
    return bool(steps[..., steps.shape[-1] // 2 :].any())


def _inverse(variance: np.ndarray) -> np.ndarray:
    """An output that has saturated does not move either, and so adds nothing."""
    return np.divide(1, variance, out=np.zeros(variance.shape), where=variance > _LEAST_VARIANCE)
