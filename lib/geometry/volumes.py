"""The volume element of a metric, and integrals over a region of its coordinates."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import cubature
from scipy.stats import qmc

from lib.geometry.arrays import TINY, Field, as_pair
from lib.geometry.errors import InputError
from lib.geometry.metrics import Metric, as_metric

# What each rule can reach within the budget of points.
_CUBATURE_RTOL = 1e-8
_SOBOL_RTOL = 1e-3
_MOST_POINTS = 2**21

_PILOT_POINTS = 1024  # for the integrand's rough size, against which errors are measured
_POINTS_PER_AXIS = 30  # a subdivision puts the 15-point rule on both halves of each axis
_MOST_SUBDIVISIONS = 1000  # each has an overhead, however few its points

_SCRAMBLINGS = 8  # independent estimates, whose spread gives the error
_STANDARD_ERRORS = 4  # so that the true error is seldom larger than the one reported
_BLOCK = 2**13  # Sobol's points are balanced in powers of two


def volume_element(metric: Metric | Field, z: ArrayLike) -> np.ndarray:
    """The factor by which a metric magnifies volume, √det M(z).

    Parameters
    ----------
    metric : Metric or callable
        M, from points (N, d) to matrices (N, d, d).
    z : array_like of shape (..., d)
        The points.

    Returns
    -------
    ndarray of shape (...)

    Raises
    ------
    InputError
        If the metric is not valid at a point.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import Metric, volume_element
    >>> half_plane = Metric(lambda z: np.eye(2) / z[:, 1, None, None] ** 2)
    >>> volume_element(half_plane, [[0, 1], [0, 0.5]]).round(12)
    array([1., 4.])
    """
    sign, logarithm = np.linalg.slogdet(as_metric(metric)(z))
    return np.where(sign > 0, np.exp(logarithm / 2), 0)[()]


def integrate(
    metric: Metric | Field,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    function: Field | None = None,
    region: Field | None = None,
    rtol: float | None = None,
) -> Any:
    r"""The integral of a function over a box, against the metric's volume.

    .. math:: \int f(z) \sqrt{\det M(z)} \; dz

    A whole box with d ≤ 3 gets adaptive Gauss–Kronrod cubature. A `region` or a higher dimension
    gets Sobol's points, always the same ones.

    Parameters
    ----------
    metric : Metric or callable
        M, from points (N, d) to matrices (N, d, d).
    lower, upper : array_like of shape (d,)
        The box's corners.
    function : callable, optional
        f, from (N, d) to (N,) or (N, m). Without it, the result is the volume.
    region : callable, optional
        From (N, d) to booleans. Only the part of the box where it is true counts, and the metric
        and the function are not called outside it.
    rtol : float, optional
        The error to aim for, relative to the integral of the absolute value. The default is 1e-8
        for cubature, and 1e-3 for Sobol's points.

    Returns
    -------
    float or ndarray of shape (m,)

    Raises
    ------
    InputError
        If an argument is malformed, or the metric or the function is not valid at a point.

    Warns
    -----
    RuntimeWarning
        If `rtol` is not met. It gives the error reached.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import Metric, integrate
    >>> half_plane = Metric(lambda z: np.eye(2) / z[:, 1, None, None] ** 2)
    >>> round(integrate(half_plane, [0, 1], [3, 2]), 8)
    1.5
    """
    metric = as_metric(metric)
    low, high = as_pair(lower, upper, ("lower", "upper"))
    if np.any(low > high):
        raise InputError(f"lower must not exceed upper, got {low.tolist()} and {high.tolist()}")
    smooth = region is None and len(low) <= 3
    if rtol is None:
        rtol = _CUBATURE_RTOL if smooth else _SOBOL_RTOL
    if not 0 < rtol < 1:
        raise InputError(f"rtol must lie between 0 and 1, got {rtol}")

    def integrand(fractions: np.ndarray) -> np.ndarray:
        z = low + fractions * (high - low)
        inside = np.ones(len(z), bool) if region is None else _values(region, z, "region") != 0
        if inside.ndim != 1:
            raise InputError(f"region must give one boolean a point, got shape {inside.shape}")
        z = z[inside]
        heights = np.ones(len(z)) if function is None else _values(function, z, "function")
        values = np.zeros((len(inside), *heights.shape[1:]))
        values[inside] = (heights.T * volume_element(metric, z)).T
        return values * np.prod(high - low)

    rule = _cubature if smooth else _sobol
    value, error = rule(integrand, len(low), rtol)
    if error > 2 * rtol:
        message = f"the integral may be off by a fraction {error:.1g}, more than rtol = {rtol:g}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return value if np.ndim(value) else float(value)


def _values(function: Field, z: np.ndarray, name: str) -> np.ndarray:
    values = np.asarray(function(z), dtype=float)
    if values.ndim not in (1, 2) or len(values) != len(z):
        raise InputError(f"{name} must give one value for each of {len(z)} points: {values.shape}")
    if not np.isfinite(values).all():
        point = z[np.argwhere(~np.isfinite(values))[0, 0]]
        raise InputError(f"{name} is not finite at the point {point.tolist()}")
    return values


def _cubature(integrand: Field, d: int, rtol: float) -> tuple[np.ndarray, float]:
    """The integral over the unit cube, and its relative error."""
    pilot = qmc.Sobol(d, rng=0).random(_PILOT_POINTS)
    size = abs(integrand(pilot)).mean(axis=0) + TINY
    result = cubature(
        lambda fractions: integrand(fractions) / size,
        np.zeros(d),
        np.ones(d),
        rule="gk15",
        atol=rtol,
        rtol=rtol,
        max_subdivisions=min(_MOST_POINTS // _POINTS_PER_AXIS**d, _MOST_SUBDIVISIONS),
    )
    return result.estimate * size, np.max(result.error / (1 + abs(result.estimate)))


def _sobol(integrand: Field, d: int, rtol: float) -> tuple[np.ndarray, float]:
    """The same, from independent scramblings of Sobol's points."""
    sequences = [qmc.Sobol(d, rng=seed) for seed in range(_SCRAMBLINGS)]
    sums: Any = 0.0
    for blocks in range(1, _MOST_POINTS // (_SCRAMBLINGS * _BLOCK) + 1):
        values = np.array([integrand(sequence.random(_BLOCK)) for sequence in sequences])
        sums = sums + np.array([values.mean(axis=1), abs(values).mean(axis=1)])
        signed, absolute = sums / blocks
        standard_error = signed.std(axis=0, ddof=1) / _SCRAMBLINGS**0.5
        error = np.max(_STANDARD_ERRORS * standard_error / (absolute.mean(axis=0) + TINY))
        if error <= rtol:
            break
    return signed.mean(axis=0), error
