"""A solver's answer, and how it is run at constant speed.

The time t is the share of the length covered so far: t(u) = ∫₀ᵘ speed / ∫₀¹ speed.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline, CubicSpline, PchipInterpolator

from lib.geometry.arrays import TINY
from lib.geometry.curves import Curve, Integrand, Parametrisation
from lib.geometry.errors import InputError

LOOSEST_RTOL = 1e-4  # the largest relative error that counts as converged

_OVERSHOOT = 1e-3  # t may leave [0, 1] by this much, so that differences can be taken at the ends
_NEWTON_STEPS = 6  # each doubles the digits of a start that the table has nearly right
_LEAST_SPEED = 1e-12  # as a share of the length; it keeps t(u) invertible where M is singular

# The table of speeds starts with samples over the whole curve, and some between any two knots.
_FIRST_SAMPLES = 256
_SAMPLES_PER_INTERVAL = 8
_SPEED_RTOL = 5e-4  # how constant the speed is; it bears on neither the path nor its length
# A jump in the speed is never resolved, so bisection also stops at each of these.
_MOST_BISECTIONS = 24
_MOST_SAMPLES = 20_000
_NARROWEST_INTERVAL = 1e-13


@dataclass(frozen=True)
class Solution:
    """A spline, measured from the first of its `ends`, in a parameter of no special meaning."""

    ends: np.ndarray
    offset: BSpline
    length: float
    converged: bool
    speeds: tuple[np.ndarray, np.ndarray] | None = None  # some parameters, and the speed at each
    chords: tuple[np.ndarray, np.ndarray] | None = None  # or some, and the lengths between them


class ArcLength(Parametrisation):
    """t(u) = ∫₀ᵘ speed / ∫₀¹ speed, and its inverse, from a table of the spline's speed."""

    def __init__(self, solution: Solution, speeds: Integrand) -> None:
        self._speed = _tabulate_speed(solution, speeds)
        self._distance = self._speed.antiderivative()
        self._distances = self._distance(self._speed.x)

    def parameter(self, t: np.ndarray) -> np.ndarray:
        """Solve t(u) = t by Newton's method, within the table's interval that holds the root."""
        _check_times(t)
        grid = self._speed.x
        target = t * self._distances[-1]
        after = np.clip(np.searchsorted(self._distances, target), 1, len(grid) - 1)
        low = np.where(t < 0, -1, grid[after - 1])
        high = np.where(t > 1, 2, grid[after])
        u = np.interp(target, self._distances, grid)
        for _ in range(_NEWTON_STEPS):
            step = (self._distance(u) - target) / (self._speed(u) + TINY)
            u = np.clip(u - step, low, high)
        return np.where((t == 0) | (t == 1), t, u)

    def time(self, u: np.ndarray) -> np.ndarray:
        return self._distance(u) / self._distances[-1]

    def dt_du(self, u: np.ndarray) -> np.ndarray:
        return np.maximum(self._speed(u), _LEAST_SPEED) / self._distances[-1]


class ChordLength(Parametrisation):
    """The same for a curve that was measured by `chords`, between the parameters `u`."""

    def __init__(self, u: np.ndarray, chords: np.ndarray) -> None:
        shares = chords / (chords.sum() + TINY) + _LEAST_SPEED * np.diff(u)
        self._u, self._t = u, np.cumsum([0, *shares]) / np.cumsum(shares)[-1]

    def parameter(self, t: np.ndarray) -> np.ndarray:
        _check_times(t)
        return np.interp(t, self._t, self._u)

    def time(self, u: np.ndarray) -> np.ndarray:
        return np.interp(u, self._u, self._t)

    def dt_du(self, u: np.ndarray) -> np.ndarray:
        rates = np.maximum(np.diff(self._t) / np.diff(self._u), _LEAST_SPEED)
        return rates[np.searchsorted(self._u[1:-1], u, side="right")]


def _check_times(t: np.ndarray) -> None:
    if np.any((t < -_OVERSHOOT) | (t > 1 + _OVERSHOOT)):
        raise InputError(f"t must lie between 0 and 1, got {t.min()} to {t.max()}")


def _tabulate_speed(solution: Solution, measure: Integrand) -> PchipInterpolator:
    """Speed over length against the spline's parameter, sampled until it can be interpolated."""
    if solution.length == 0:
        return PchipInterpolator([0, 1], [1, 1])
    curve = Curve(solution.ends, solution.offset)

    def speed(u: np.ndarray) -> np.ndarray:
        return measure(curve(u), curve.velocity(u))

    if solution.speeds is None:
        u = _first_samples(np.unique(solution.offset.t))
        speeds = speed(u)
    else:
        inner, inner_speeds = solution.speeds
        u = np.concatenate([[0], inner, [1]])
        at_start, at_end = speed(u[[0, -1]])
        speeds = np.concatenate([[at_start], inner_speeds, [at_end]])

    for _ in range(_MOST_BISECTIONS):
        shares = speeds / solution.length + _LEAST_SPEED
        # The shape-preserving interpolant stays positive; a true spline shows where it is off.
        table = PchipInterpolator(u, shares)
        middles, widths = (u[1:] + u[:-1]) / 2, np.diff(u)
        unsure = abs(CubicSpline(u, shares)(middles) / table(middles) - 1) > _SPEED_RTOL
        unsure &= widths > _NARROWEST_INTERVAL
        if not unsure.any() or len(u) > _MOST_SAMPLES:
            break
        gaps = np.flatnonzero(unsure) + 1
        u = np.insert(u, gaps, middles[unsure])
        speeds = np.insert(speeds, gaps, speed(middles[unsure]))
    return table


def _first_samples(knots: np.ndarray) -> np.ndarray:
    per_interval = max(_SAMPLES_PER_INTERVAL, _FIRST_SAMPLES // len(knots))
    by_interval = np.linspace(knots[:-1], knots[1:], per_interval + 1)[:-1].T
    return np.append(by_interval, 1)
