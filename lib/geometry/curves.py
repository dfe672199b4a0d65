"""Curves on 0 ≤ t ≤ 1, and integrals along them, such as the length ∫ √(ċᵀM(c)ċ) dt.

An integral is found by Lobatto's rule, on panels that are halved where needed.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline, make_interp_spline
from scipy.special import roots_jacobi

from lib.geometry.arrays import TINY, Field, as_pair, as_table
from lib.geometry.errors import InputError
from lib.geometry.metrics import Metric, as_metric
from lib.geometry.pullbacks import as_pullback

Integrand = Callable[[np.ndarray, np.ndarray], np.ndarray]

_FIRST_EDGES = np.linspace(0, 1, 9)  # several panels at once, lest a narrow feature go unseen
_WARN_ABOVE = 1e-4  # a relative error that would show in a number printed to four digits


class Parametrisation:
    """How the time t runs against a spline's own parameter u. Here they are equal."""

    def parameter(self, t: np.ndarray) -> np.ndarray:
        """u at the time t."""
        return t

    def time(self, u: np.ndarray) -> np.ndarray:
        """t at the parameter u."""
        return u

    def dt_du(self, u: np.ndarray) -> np.ndarray:
        return np.ones_like(u)


class Curve:
    """A spline on 0 ≤ t ≤ 1, as made by `line`, `spline` and `geodesic`.

    ``curve(t)`` and ``curve.velocity(t)`` have shape (len(t), d), or (d,) for a single number.

    Examples
    --------
    >>> from lib.geometry import line
    >>> curve = line([0, 0], [2, 4])
    >>> curve(0.5), curve.velocity(0.5)
    (array([1., 2.]), array([2., 4.]))
    """

    def __init__(
        self, ends: np.ndarray, offset: BSpline, parametrisation: Parametrisation | None = None
    ) -> None:
        self._ends = ends
        # Measured from the start, so that a short curve far from the origin keeps its digits.
        self._offset = offset
        self._slope = offset.derivative()
        self._parametrisation = parametrisation or Parametrisation()

    def __call__(self, t: ArrayLike) -> np.ndarray:
        """The points, (len(t), d), at the times `t`."""
        return self._point(self._parametrisation.parameter(np.asarray(t, dtype=float)))

    def velocity(self, t: ArrayLike) -> np.ndarray:
        """The derivative of the curve in t, of shape (len(t), d)."""
        u = self._parametrisation.parameter(np.asarray(t, dtype=float))
        return self._slope(u) / self._parametrisation.dt_du(u)[..., None]

    def _point(self, u: np.ndarray) -> np.ndarray:
        start, end = self._ends
        return np.where(u[..., None] == 1, end, start + self._offset(u))


def line(start: ArrayLike, end: ArrayLike) -> Curve:
    """The straight curve (1 − t)·start + t·end.

    Parameters
    ----------
    start, end : array_like of shape (d,)
        The points at t = 0 and t = 1.

    Returns
    -------
    Curve

    Raises
    ------
    InputError
        If the points are not finite, or differ in shape.

    Examples
    --------
    >>> from lib.geometry import line
    >>> line([0, 0], [2, 4])([0.0, 0.25])
    array([[0. , 0. ],
           [0.5, 1. ]])
    """
    ends = as_pair(start, end)
    return Curve(ends, straight_offset(ends))


def straight_offset(ends: np.ndarray) -> BSpline:
    """The straight line between two points, (2, d), measured from the first."""
    return BSpline([0.0, 0.0, 1.0, 1.0], ends - ends[0], 1)


def spline(points: ArrayLike) -> Curve:
    """The cubic spline that passes through the given points at equally spaced times.

    Parameters
    ----------
    points : array_like of shape (N, d)
        Two points give a line, and three a parabola.

    Returns
    -------
    Curve

    Raises
    ------
    InputError
        If there are fewer than two points, or one is not finite.

    Examples
    --------
    >>> from lib.geometry import spline
    >>> spline([[0, 0], [1, 1], [2, 0]])(0.25)
    array([0.5 , 0.75])
    """
    points = as_table(points, "points")
    if len(points) < 2:
        raise InputError("points must hold at least two rows")
    times = np.linspace(0, 1, len(points))
    degree = min(3, len(points) - 1)
    return Curve(points[[0, -1]], make_interp_spline(times, points - points[0], degree))


def length(metric: Metric | Field, curve: Field) -> float:
    r"""The length of a curve in a metric, to about ten digits, or four or five through a rough map.

    .. math:: L(c) = \int_0^1 \sqrt{\dot c^\top M(c)\, \dot c} \; dt

    Parameters
    ----------
    metric : Metric or callable
        M, from points (N, d) to matrices (N, d, d).
    curve : callable
        Any function from times (N,) to points (N, d). It may have corners.

    Returns
    -------
    float

    Raises
    ------
    InputError
        If the curve is not finite, or the metric is not valid somewhere on it.

    Warns
    -----
    RuntimeWarning
        If four digits are unsure.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import Metric, length, line
    >>> half_plane = Metric(lambda z: np.eye(2) / z[:, 1, None, None] ** 2)
    >>> round(length(half_plane, line([0, 1], [0, np.e])), 9)
    1.0
    """
    matrix = as_metric(metric)
    if measured := _by_chords(matrix, curve):
        return float(measured[1].sum())
    return integrate_along(curve, matrix.speeds)


def energy(metric: Metric | Field, curve: Field) -> float:
    r"""The energy of a curve: at least half its squared length, and equal at constant speed.

    .. math:: E(c) = \frac12 \int_0^1 \dot c^\top M(c)\, \dot c \; dt

    Parameters
    ----------
    metric : Metric or callable
        M, from points (N, d) to matrices (N, d, d).
    curve : callable
        Any function from times (N,) to points (N, d).

    Returns
    -------
    float

    Raises
    ------
    InputError
        If the curve is not finite, or the metric is not valid somewhere on it.

    Warns
    -----
    RuntimeWarning
        If four digits are unsure.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import energy, line
    >>> round(energy(lambda z: np.ones((len(z), 1, 1)), line([0], [5])), 9)
    12.5
    """
    matrix = as_metric(metric)
    if measured := _by_chords(matrix, curve):
        u, chords = measured
        t = curve._parametrisation.time(u) if isinstance(curve, Curve) else u
        return float(np.sum(chords**2 / (np.diff(t) + TINY)) / 2)
    return integrate_along(curve, lambda z, v: matrix.speeds(z, v) ** 2 / 2)


def integrate_along(curve: Field, integrand: Integrand) -> Any:
    r"""The integral along a curve of any function of position and velocity.

    .. math:: \int_0^1 g\bigl(c(t), \dot c(t)\bigr) \, dt

    The interval is cut into panels, which are halved until ten digits settle. Noise in the
    integrand ends the halving early.

    Parameters
    ----------
    curve : callable
        Any function from times (N,) to points (N, d). It may have corners. Unless it has a
        ``velocity`` method, it is differentiated numerically.
    integrand : callable
        g, from points and velocities, both (N, d), to values of shape (N,) or (N, m).

    Returns
    -------
    float or ndarray of shape (m,)

    Raises
    ------
    InputError
        If the curve is not finite, or either function gives the wrong shape.

    Warns
    -----
    RuntimeWarning
        If four digits are unsure.

    Examples
    --------
    The area under a parabola, as the integral of y dx:

    >>> from lib.geometry import integrate_along, spline
    >>> parabola = spline([[0, 0], [1, 1], [2, 0]])
    >>> round(integrate_along(parabola, lambda z, v: z[:, 1] * v[:, 0]), 9)
    1.333333333
    """
    require_curve(curve)
    if not callable(integrand):
        raise InputError(f"integrand must be a function of (z, v), got {type(integrand)}")
    edges = _FIRST_EDGES
    if isinstance(curve, Curve):
        edges = np.union1d(edges, curve._offset.t)  # a spline is smooth only between its knots
    integral, error = integrate_panels(partial(_panel_integrals, curve, integrand), edges)
    if error > _WARN_ABOVE:
        message = f"the integral along the curve may be off by a fraction {error:.1g}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return integral


def require_curve(curve: object) -> None:
    if not callable(curve):
        raise InputError(f"curve must be a function of t; spline(points) makes one: {type(curve)}")


def trace(curve: Field, u: np.ndarray) -> np.ndarray:
    """Points of `curve` that spread along all of it, even where it hurries, for `u` in [0, 1]."""
    z = curve._point(u) if isinstance(curve, Curve) else np.asarray(curve(u), dtype=float)
    if z.ndim != 2 or len(z) != len(u):
        raise InputError(f"curve must map {len(u)} times to shape ({len(u)}, d), got {z.shape}")
    if not np.isfinite(z).all():
        raise InputError(f"curve is not finite at t = {u[~np.isfinite(z).all(axis=1)][0]}")
    return z


def _by_chords(metric: Metric, curve: Field) -> tuple[np.ndarray, np.ndarray] | None:
    """The lengths of short pieces of the curve, if the metric comes from a rough map."""
    require_curve(curve)
    path = partial(trace, curve)
    pullback = as_pullback(metric)
    return pullback.pieces(path) if pullback and pullback.is_rough_along(path) else None


def _panel_integrals(
    curve: Field, integrand: Integrand, left: np.ndarray, width: np.ndarray
) -> np.ndarray:
    """The integral over each panel. A `Curve` is integrated in its spline's own parameter."""
    nodes, weights = lobatto_rule(left, width)
    u = nodes.ravel()
    z = trace(curve, u)
    if isinstance(curve, Curve):
        dt_du = curve._parametrisation.dt_du(u)
        v = curve._slope(u) / dt_du[:, None]
        weights = weights * dt_du.reshape(weights.shape)
    elif hasattr(curve, "velocity"):
        v = curve.velocity(u).reshape(z.shape)
    else:
        v = differentiate_on_panels(z, width)
    values = np.asarray(integrand(z, v), dtype=float)
    if values.shape[:1] != u.shape:
        raise InputError(
            f"integrand must give one value for each of {len(u)} points, got shape {values.shape}"
        )
    by_panel = values.reshape(*weights.shape, *values.shape[1:])
    return np.einsum("pn,pn...->p...", weights, by_panel)


# Lobatto's rule includes each panel's ends, so a corner cannot hide beside them.
_ORDER = 9
_LEGENDRE = legendre.Legendre.basis(_ORDER - 1)
_NODES = np.concatenate([[-1], roots_jacobi(_ORDER - 2, 1, 1)[0], [1]])
_WEIGHTS = 2 / (_ORDER * (_ORDER - 1) * _LEGENDRE(_NODES) ** 2)
_TO_COEFFICIENTS = np.linalg.inv(legendre.legvander(_NODES, _ORDER - 1))
_DIFFERENTIATE = legendre.legval(_NODES, legendre.legder(_TO_COEFFICIENTS)).T

_RTOL = 1e-10  # about what a metric from finite differences can give
_MOST_HALVINGS = 45  # after these, neighbouring nodes differ only by rounding
_MOST_PANELS = 8192  # bounds the work on an integrand that never settles
_SPLIT_MARGIN = 10  # panels this many times better than the average are left alone
# A small error that halving does not lower is noise, if many panels share it. A corner is in few.
_LARGEST_NOISE = 1e-6
_NOISY_PANELS = 16


def integrate_panels(
    rule: Callable[[np.ndarray, np.ndarray], np.ndarray], edges: np.ndarray
) -> tuple[np.ndarray | float, float]:
    """An integral, and its relative error, starting from the panels between `edges`.

    `rule(left, width)` gives the integral over each panel, of shape (panels,) or (panels, m).
    """
    left, width = edges[:-1], np.diff(edges)
    values = rule(left, width)
    is_scalar = values.ndim == 1
    values = values.reshape(len(left), -1)
    errors = np.full(values.shape, np.inf)
    split = np.ones(len(left), dtype=bool)
    history = [np.inf, np.inf]
    for _ in range(_MOST_HALVINGS):
        new_left = np.concatenate([left[split], left[split] + width[split] / 2])
        new_width = np.tile(width[split] / 2, 2)
        halves = rule(new_left, new_width).reshape(2, split.sum(), -1)
        change = abs(halves.sum(axis=0) - values[split]) / 2

        left = np.concatenate([left[~split], new_left])
        width = np.concatenate([width[~split], new_width])
        values = np.concatenate([values[~split], *halves])
        errors = np.concatenate([errors[~split], change, change])

        relative_errors = (errors / (abs(values).sum(axis=0) + TINY)).max(axis=1)
        error = relative_errors.sum()
        only_noise = history[-2] / 2 < error < _LARGEST_NOISE and split.sum() >= _NOISY_PANELS
        if not error > _RTOL or only_noise or len(left) > _MOST_PANELS:
            break
        history.append(error)
        split = relative_errors > max(_RTOL, error / _SPLIT_MARGIN) / len(left)
    return float(values.sum()) if is_scalar else values.sum(axis=0), error


def lobatto_rule(left: np.ndarray, width: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes and the weights, each of shape (panels, nodes in a panel)."""
    nodes = np.minimum(left[:, None] + width[:, None] * (_NODES + 1) / 2, 1)
    return nodes, np.outer(width / 2, _WEIGHTS)


def differentiate_on_panels(values: np.ndarray, width: np.ndarray) -> np.ndarray:
    """The derivative of the polynomial through each panel's `values`. Both are (nodes, d)."""
    by_panel = values.reshape(len(width), _ORDER, -1)
    slopes = _DIFFERENTIATE @ (by_panel - by_panel[:, :1]) * (2 / width[:, None, None])
    return slopes.reshape(values.shape)
