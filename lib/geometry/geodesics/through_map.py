"""Geodesics through a map with kinks or noise, where the metric has no derivative to go by.

We minimise a polygon's energy, with each side measured by the chord between its ends' images:

    Σ ‖f(zᵢ₊₁) − f(zᵢ)‖².

That is a sum of squares, so Gauss and Newton's method suits it. Its gradient in zᵢ is
2 Jᵢᵀ (2fᵢ − fᵢ₋₁ − fᵢ₊₁): the image may bend only away from the surface, and never along it. The
Jacobians are differences over a part of a side, which is too long a step to notice noise.
"""

import numpy as np
from scipy.interpolate import BSpline
from scipy.sparse import bsr_array
from scipy.sparse.linalg import spsolve

from lib.geometry.arrays import TINY
from lib.geometry.chords import RoughMap
from lib.geometry.curves import Curve
from lib.geometry.geodesics.graphs import Route
from lib.geometry.geodesics.solution import LOOSEST_RTOL, Solution

# The number of sides in each descent. Guesses are compared between the two lists.
_ROUGH_SIDES, _FINE_SIDES = (32, 32, 64, 64), (128, 128, 256, 256)
_PIECES = 4  # into which each side is cut, to find equal steps along the path
_DIFFERENCE_STEP = 0.25  # of a side
_MOST_STEPS = 60
_STEP_SIZES = (1, 0.5, 0.2, 0.05, 0.01)
_LEAST_GAIN = 1e-6  # of the energy; a step that saves less ends the descent
_RIDGE = 1e-3  # of the usual metric, to keep the corners apart where the map is flat


def shortest_through(
    image: RoughMap, ends: np.ndarray, guesses: list[Route], widths: np.ndarray
) -> Solution:
    """The shortest polygon that the guesses lead to. It is never longer than the straight line."""
    times = np.linspace(0, 1, _ROUGH_SIDES[0] + 1)
    starts = [np.linspace(ends[0], ends[1], len(times)), *(guess(times) for guess in guesses)]
    rough = [_refined(image, corners, widths, _ROUGH_SIDES)[0] for corners in starts]
    best = min(rough, key=lambda corners: measured(image, corners).length)
    fine, gain = _refined(image, best, widths, _FINE_SIDES)
    found = [measured(image, corners, gain < LOOSEST_RTOL) for corners in (fine, best, ends)]
    return min(found, key=lambda solution: solution.length)


def measured(image: RoughMap, corners: np.ndarray, converged: bool = True) -> Solution:
    """The polygon with these corners, and its true length."""
    knots = np.concatenate([[0], np.linspace(0, 1, len(corners)), [1]])
    ends, offset = corners[[0, -1]], BSpline(knots, corners - corners[0], 1)
    u, chords = image.chords(Curve(ends, offset))
    return Solution(ends, offset, float(chords.sum()), converged, chords=(u, chords))


def secant_jacobians(image: RoughMap, z: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Jᵀ, of shape (N, d, D), for a polygon whose sides span about `sides` on each axis."""
    steps = _DIFFERENCE_STEP * sides
    shifts = np.diag(steps)
    return (image(z[:, None] + shifts) - image(z[:, None] - shifts)) / (2 * steps[:, None])


def _refined(
    image: RoughMap, corners: np.ndarray, widths: np.ndarray, counts: tuple[int, ...]
) -> tuple[np.ndarray, float]:
    """The polygon of least energy with each number of sides in turn, and the last step's gain."""
    for count in counts:
        corners, gain = _descend(image, _evenly_spaced(image, corners, count), widths / count)
    return corners, gain


def _evenly_spaced(image: RoughMap, corners: np.ndarray, count: int) -> np.ndarray:
    """New corners on the same path. A descent cannot do this, as it moves none across a crease."""
    steps = np.linspace(corners[:-1], corners[1:], _PIECES, endpoint=False, axis=1)
    z = np.concatenate([*steps, corners[-1:]])
    chords = np.nan_to_num(np.linalg.norm(np.diff(image(z), axis=0), axis=1))
    along = np.cumsum([0, *(chords + _RIDGE * chords.mean() + TINY)])
    wanted = np.linspace(0, along[-1], count + 1)
    return np.column_stack([np.interp(wanted, along, axis) for axis in z.T])


def _descend(image: RoughMap, corners: np.ndarray, sides: np.ndarray) -> tuple[np.ndarray, float]:
    values = image(corners)
    for _ in range(_MOST_STEPS):
        energy, gain = _energy(values), 0.0
        slopes = secant_jacobians(image, corners[1:-1], sides) * sides[:, None]
        if energy == 0 or not slopes.any() or not np.isfinite(slopes).all():
            break
        step = np.pad(_gauss_newton_step(slopes, values) * sides, ((1, 1), (0, 0)))
        for size in _STEP_SIZES:
            trial = image(corners + size * step)
            if _energy(trial) < energy:
                corners, values, gain = corners + size * step, trial, 1 - _energy(trial) / energy
                break
        if gain < _LEAST_GAIN:
            break
    return corners, gain


def _energy(values: np.ndarray) -> float:
    return float(np.sum(np.diff(values, axis=0) ** 2))


def _gauss_newton_step(slopes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The inner corners' step. Each is tied only to its neighbours, so the matrix is banded."""
    count, d, _ = slopes.shape
    metrics = slopes @ slopes.mT
    ridge = (_RIDGE * np.trace(metrics.mean(axis=0)) / d + TINY) * np.eye(d)
    rows, shape = np.arange(count + 1), (count * d, count * d)
    own = bsr_array((2 * (metrics + ridge), rows[:-1], rows), shape=shape)
    ties = slopes[:-1] @ slopes[1:].mT + ridge
    to_next = bsr_array((ties, rows[1:-1], np.minimum(rows, count - 1)), shape=shape)
    bending = slopes @ np.diff(values, 2, axis=0)[:, :, None]
    return spsolve((own - to_next - to_next.T).tocsc(), bending.ravel()).reshape(count, d)
