"""A fitted GPLVM as a GPy model, in the data's units.

The fit is made on (Y − means) / scale. The model of Y itself has those means as its mean function,
and its kernel, noise and jitter multiplied by scale².

GPy overlooks a constant mean in `infer_newX`, saves only its first entry, and does not save a
sparse model whole. The subclasses here put that right. They are saved as GPy's own classes, so GPy
alone can open the files.
"""

from itertools import chain
from typing import Any

import GPy
import numpy as np
from GPy.inference.latent_function_inference import VarDTC

from lib.geometry import InputError
from lib.stochastic.gplvm.likelihood import INDUCING_JITTER, NOISE_JITTER


class ColumnMeans(GPy.mappings.Constant):
    """The mean function of a fitted model."""

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"value": self.C.values.tolist()}


class _InfersWithMean(GPy.core.GP):
    def infer_newX(self, Y_new: np.ndarray, optimize: bool = True) -> tuple[Any, Any]:
        """The latent points of new rows, and the model that found them, as in GPy."""
        _, inference = super().infer_newX(Y_new, optimize=False)
        inference.Y = Y_new - self.mean_function.C.values
        inference.compute_dL()
        inference.parameters_changed()
        if optimize:
            inference.optimize()
        return inference.X, inference


class GPLVM(_InfersWithMean, GPy.models.GPLVM):
    """GPy's exact GPLVM, with a constant mean."""


class _SavableVarDTC(VarDTC):
    """GPy 1.14 cannot save its sparse inference."""

    def to_dict(self) -> dict[str, Any]:
        if "to_dict" in vars(VarDTC):
            return super().to_dict()
        return {"class": f"{VarDTC.__module__}.VarDTC", "limit": self.limit}


class SparseGPLVM(_InfersWithMean, GPy.models.SparseGPLVM):
    """GPy's sparse GPLVM, with a constant mean and given inducing points."""

    def __init__(
        self, Y: np.ndarray, latent: np.ndarray, inducing: np.ndarray, kernel: Any
    ) -> None:
        # The parent's constructor would draw the inducing points from NumPy's global state.
        points = GPy.core.Param("latent space", latent)
        GPy.models.SparseGPRegression.__init__(self, points, Y, kernel=kernel, Z=inducing)
        self.inference_method = _SavableVarDTC()
        self.link_parameter(self.X, 0)

    def to_dict(self, save_data: bool = True) -> dict[str, Any]:
        return GPy.core.SparseGP.to_dict(self, save_data)  # the parent's drops the jitter


def build_model(
    Y: np.ndarray,
    latent: np.ndarray,
    inducing: np.ndarray,
    kernel: Any,
    means: np.ndarray | None = None,
) -> Any:
    """A `SparseGPLVM` with these inducing points, or a `GPLVM` if there are none."""
    if len(inducing):
        model = SparseGPLVM(Y, latent, inducing, kernel)
    else:
        model = GPLVM(Y, latent.shape[1], X=latent, kernel=kernel)
    if means is not None:
        model.mean_function = ColumnMeans(latent.shape[1], Y.shape[1], means)
        model.mean_function.fix()
        model.link_parameter(model.mean_function)
    return model


def in_data_units(compact: Any, Y: np.ndarray, means: np.ndarray, scale: float) -> Any:
    """The GPLVM of `Y` that matches `compact`, which was fitted to (Y − means) / scale."""
    kernel, inducing = compact.kern.copy(), inducing_points(compact)
    for amplitude in amplitudes(kernel):
        amplitude[:] = amplitude.values * scale**2
    model = build_model(Y, np.array(compact.X), inducing, kernel, means)
    noise = compact.likelihood.variance.item() * scale**2
    if len(inducing):
        model.inference_method.const_jitter = INDUCING_JITTER * scale**2
    elif hasattr(model.inference_method, "jitter"):
        model.inference_method.jitter = NOISE_JITTER * scale**2
    else:  # GPy 1.14 cannot scale its jitter, so the noise makes up what is missing
        noise += NOISE_JITTER * max(scale**2 - 1, 0)
    model.likelihood.variance = noise
    model.optimization_runs = compact.optimization_runs
    return model


def restore_gplvm(loaded: Any) -> Any:
    """A fit that GPy has loaded, made again into what `fit_gplvm` returned.

    `GPMetric` and ``predict`` take a loaded model as it is. But it is of GPy's own classes, which
    lose the column means in ``infer_newX``, and when the model is saved a second time.

    Parameters
    ----------
    loaded : GPy model
        From ``GPy.core.GP.load_model`` or ``from_dict``, for a model that `fit_gplvm` made.

    Returns
    -------
    GPy.models.GPLVM or GPy.models.SparseGPLVM

    Raises
    ------
    InputError
        If the model is not of that kind.

    Examples
    --------
    >>> import GPy
    >>> import numpy as np
    >>> from lib.stochastic import fit_gplvm, restore_gplvm
    >>> Y = np.random.default_rng(0).normal([0, 50], 1, (12, 2))
    >>> saved = fit_gplvm(Y, 1).to_dict()
    >>> restore_gplvm(GPy.core.GP.from_dict(saved)).to_dict() == saved
    True
    """
    mean = getattr(loaded, "mean_function", None)
    if not isinstance(mean, GPy.mappings.Constant) or loaded.normalizer is not None:
        raise InputError("loaded must be a model that fit_gplvm made, which has a constant mean")
    parts = np.array(loaded.Y), np.array(loaded.X), inducing_points(loaded), loaded.kern.copy()
    model = build_model(*parts, np.array(mean.C))
    for name in "jitter", "const_jitter":
        if hasattr(loaded.inference_method, name):
            setattr(model.inference_method, name, getattr(loaded.inference_method, name))
    model.likelihood.variance = loaded.likelihood.variance.item()
    return model


def inducing_points(model: Any) -> np.ndarray:
    """Those of a sparse model, of shape (M, d). An exact model has none."""
    is_sparse = isinstance(model, GPy.core.SparseGP)
    return np.array(model.Z) if is_sparse else np.empty((0, model.input_dim))


def amplitudes(kernel: Any) -> list[Any]:
    """The parameters that, multiplied by c, multiply the kernel by c."""
    if isinstance(kernel, GPy.kern.Add):
        return list(chain.from_iterable(map(amplitudes, kernel.parts)))
    if isinstance(kernel, GPy.kern.Prod):
        return amplitudes(kernel.parts[0])
    found = [part for part in kernel.parameters if part.name in ("variance", "variances")]
    if not found:
        raise InputError(
            f"kernel {type(kernel).__name__} has no variance to carry the data's units"
        )
    return found
