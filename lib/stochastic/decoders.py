"""The expected metrics of random decoders: E[JᵀJ] = E[J]ᵀ E[J] + the covariance of J.

An autoencoder's randomness is noise on its outputs. An ensemble's is the choice of a member.
"""

import copy
from collections.abc import Iterable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lib.geometry import InputError, length
from lib.geometry.arrays import TINY, Field, as_count
from lib.geometry.maps import Map, NetworkMap, Stack, as_map
from lib.geometry.pullbacks import DecoderMetric
from lib.geometry.randomness import Seed, as_generator


class MeanStdMetric(DecoderMetric):
    r"""The expected metric of a decoder with a mean and a spread, as in a variational autoencoder.

    For fᵢ(z) = μᵢ(z) + εᵢσᵢ(z), where E εᵢ = 0 and E εᵢ² = 1,

    .. math:: \mathrm E[J^\top J] = J_\mu^\top J_\mu + J_\sigma^\top J_\sigma.

    That is the pullback of z ↦ (μ, σ), so the functions may be rough, as in `PullbackMetric`.

    Parameters
    ----------
    mean : callable or torch.nn.Module
        μ, from (N, d) to (N, ...).
    std : callable or torch.nn.Module
        σ, from (N, d) to the same shape, or to (N, 1) or (N,) if all outputs share one value.
    mean_jacobian, std_jacobian : callable, optional
        Their values add an axis of length d to those shapes. Without them, finite differences are
        used, as in `PullbackMetric`.
    points : array_like of shape (N, d), optional
        The data's latent codes, through which geodesics are sought.
    near_points : bool, default False
        Whether to keep geodesics near the `points`, as in `PullbackMetric`.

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
        mean: Any,
        std: Any,
        *,
        mean_jacobian: Field | None = None,
        std_jacobian: Field | None = None,
        points: ArrayLike | None = None,
        near_points: bool = False,
    ) -> None:
        std_rows = None if std_jacobian is None else partial(_with_output_axis, std_jacobian)
        parts = [
            as_map(mean, "mean", jacobian=mean_jacobian),
            as_map(std, "std", jacobian=std_rows, form="scalar"),
        ]
        super().__init__(Stack(parts), points, near_points)
        self.isometric_map = None if near_points else self._mean_and_std

    def decode(self, z: ArrayLike) -> np.ndarray:
        """The mean at points (..., d), each in the shape that it is given."""
        return self._decoded(z)[0]

    def lower(self, images: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return steps * self._repeats().astype(steps.dtype)

    def _mean_and_std(self, z: np.ndarray) -> np.ndarray:
        images = self.decoder(z)
        return images * np.sqrt(self._repeats(), dtype=images.dtype)

    def _repeats(self) -> np.ndarray:
        """How many outputs each column of (μ, σ) stands for."""
        mean, std = self.decoder.shapes
        D, n_stds = int(np.prod(mean)), int(np.prod(std))
        if n_stds not in (1, D):
            raise InputError(
                "mean must map (N, d) to (N, D), and std to (N, D) or (N, 1); "
                f"for one point they gave {(1, *mean)} and {(1, *std)}"
            )
        return np.repeat([1, D // n_stds], [D, n_stds])


def _with_output_axis(jacobian: Field, z: np.ndarray) -> np.ndarray:
    values = np.asarray(jacobian(z))
    return values[:, None] if values.ndim == 2 else values


class EnsembleMetric(DecoderMetric):
    r"""The expected metric of a random decoder, from K draws of it.

    .. math:: \frac1K \sum_k J_k^\top J_k
        = \bar J^\top \bar J + \frac1K \sum_k (J_k - \bar J)^\top (J_k - \bar J)

    The draws may be networks that were trained on the same latent codes, or one network with fixed
    draws of its weights or of its dropout.

    Parameters
    ----------
    decoders : sequence of callable or torch.nn.Module
        Each from points (N, d) to images of one shape (N, ...), as in `PullbackMetric`.
    points : array_like of shape (N, d), optional
        The data's latent codes, through which geodesics are sought.
    variance_weight : float or "auto", default 1
        A number multiplies the second term, the covariance of the Jacobians. That is hardly larger
        off the data than on them, so a weight that keeps paths on the data also inflates their
        lengths. "auto" keeps the weight 1, and multiplies lengths by a factor that is 1 among the
        `points` and rises to 10 away from them, as `near_points` does in `PullbackMetric`.
    dropout_draws : int, default 0
        If positive, each module is replaced by so many members, each with one fixed draw of the
        masks of its dropout layers. Otherwise dropout is switched off.
    rng : int or numpy.random.Generator, optional
        The source of those draws.

    Attributes
    ----------
    variance_weight : float
        The weight on the covariance.

    Raises
    ------
    InputError
        If an option is out of range. When called, if the members' shapes differ, or one is random
        or not finite.

    References
    ----------
    Eklund and Hauberg, "Expected path length on random manifolds", arXiv, 2019, definition 3.2.

    Examples
    --------
    >>> from lib.geometry import line
    >>> from lib.stochastic import EnsembleMetric
    >>> metric = EnsembleMetric([lambda z: z, lambda z: 3 * z])
    >>> metric([0.0]).round(8), round(metric.expected_length(line([0], [1])), 8)
    (array([[5.]]), 2.0)
    """

    def __init__(
        self,
        decoders: Iterable[Any],
        *,
        points: ArrayLike | None = None,
        variance_weight: float | str = 1.0,
        dropout_draws: int = 0,
        rng: Seed = None,
    ) -> None:
        # A sequential network can be iterated too, but over its layers.
        is_one = callable(decoders) and type(decoders).__name__ != "ModuleList"
        if is_one or not isinstance(decoders, Iterable) or not (decoders := list(decoders)):
            raise InputError("decoders must be a list of one or more functions or modules")
        members = [as_map(each, f"decoders[{k}]") for k, each in enumerate(decoders)]
        if as_count(dropout_draws, "dropout_draws"):
            generator = as_generator(rng)
            members = [
                _with_dropout(each, generator) for each in members for _ in range(dropout_draws)
            ]
        weight = as_weight(variance_weight)
        super().__init__(Stack(members), points, near_points=weight is None)
        self.variance_weight = 1.0 if weight is None else weight
        self.isometric_map = None if self.factor else self._all_members

    def decode(self, z: ArrayLike) -> np.ndarray:
        """The members' mean at points (..., d), each in the shape that they give it."""
        return np.mean(self._decoded(z), axis=0)

    def expected_length(self, curve: Field) -> float:
        """The mean over the members of the length of a curve's image.

        A weight other than 1 first moves each member away from the mean, by the weight's root.
        """
        return length(ExpectedLength(self), curve)

    def check_images(self, images: np.ndarray, z: np.ndarray) -> None:
        self._by_member(images)
        super().check_images(images, z)

    def lower(self, images: np.ndarray, steps: np.ndarray) -> np.ndarray:
        members = _spread(self._by_member(steps), self.variance_weight)
        return members.reshape(steps.shape) / members.shape[-2]

    def _all_members(self, z: np.ndarray) -> np.ndarray:
        members = _spread(self._by_member(self.decoder(z)), self.variance_weight**0.5)
        return members.reshape(len(z), -1) / members.shape[-2] ** 0.5

    def _by_member(self, values: np.ndarray) -> np.ndarray:
        """Shape (..., K·D) made (..., K, D)."""
        shapes = self.decoder.shapes
        if len(set(shapes)) > 1:
            raise InputError(f"decoders must all give images of one shape, got {shapes}")
        return values.reshape(*values.shape[:-1], len(shapes), -1)


class ExpectedLength(DecoderMetric):
    """An ensemble's expected speed, the mean of ‖Jₖv‖. It has no matrix, so G depends on the step.

    The square of that mean is homogeneous of degree 2, so it is still Δ·GΔ, with the gradient 2GΔ.
    The ensemble's own matrices are near enough to steer a search.
    """

    def __init__(self, ensemble: EnsembleMetric) -> None:
        super().__init__(ensemble.decoder, ensemble.points)
        self._ensemble, self.factor = ensemble, ensemble.factor

    def gram(self, images: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        return self._ensemble.gram(images, slopes)

    def lower(self, images: np.ndarray, steps: np.ndarray) -> np.ndarray:
        root = self._ensemble.variance_weight**0.5
        members = _spread(self._ensemble._by_member(steps), root)
        speeds = np.linalg.norm(members, axis=-1, keepdims=True).astype(float)
        weights = speeds.mean(axis=-2, keepdims=True) / np.where(speeds > 0, speeds, np.inf)
        return _spread(members * weights, root).reshape(steps.shape) / members.shape[-2]


def as_weight(weight: float | str) -> float | None:
    """A variance weight as a number, or None for "auto"."""
    if isinstance(weight, str) and weight == "auto":
        return None
    number = np.asarray(weight).item() if np.size(weight) == 1 else None
    if not isinstance(number, Real) or not 0 <= float(number) < np.inf:
        raise InputError(f'variance_weight must be finite and ≥ 0, or "auto", got {weight!r}')
    return float(number)


def _spread(members: np.ndarray, factor: float) -> np.ndarray:
    """Members (..., K, D) with their departures from the mean multiplied by `factor`."""
    if factor == 1:
        return members
    mean = members.mean(axis=-2, keepdims=True)
    return mean + factor * (members - mean)


def _with_dropout(network: Map, rng: np.random.Generator) -> Map:
    """A member that shares the network's weights, and has one fixed mask in each dropout layer."""
    if not isinstance(network, NetworkMap):
        raise InputError(
            "dropout_draws needs PyTorch modules: fix a function's own draws inside it"
        )
    import torch

    member = copy.deepcopy(network, {id(p): p for p in network.module.parameters()})
    kinds = torch.nn.Dropout, torch.nn.Dropout1d, torch.nn.Dropout2d, torch.nn.Dropout3d
    layers = [layer for layer in member.module.modules() if isinstance(layer, kinds)]
    if not layers:
        raise InputError("dropout_draws needs a module that has torch.nn.Dropout layers")
    for layer in layers:
        by_channel = not isinstance(layer, torch.nn.Dropout)
        layer.register_forward_hook(partial(_masked, int(rng.integers(2**63)), by_channel))
    return member


def _masked(seed: int, by_channel: bool, layer: Any, inputs: Any, output: Any) -> Any:
    shape = (output.shape[1], *[1] * (output.ndim - 2)) if by_channel else tuple(output.shape[1:])
    kept = np.random.default_rng(seed).random(shape) >= layer.p
    return output * output.new_tensor(kept / (1 - layer.p + TINY))
