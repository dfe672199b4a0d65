"""Derivatives of a function that comes without any, whatever the units of its argument.

A step must be short enough for the function to be nearly a polynomial over it, and long enough for
its change to stand clear of rounding. We start from a step that suits units near 1, lengthen it
where the change is faint, and shorten it where the five values do not lie on a gentle curve.
"""

from typing import NamedTuple

import numpy as np

from lib.geometry.arrays import Field

_OFFSETS = np.array([1.0, -1.0, 2.0, -2.0, 0.0])
_STEP_FACTOR = 16
_MOST_CHANGES = 12  # to the step, each way; they reach features some 14 digits finer or coarser
_ROUGH_RATIO = 10  # an estimate is nearly right once it is this many times its error
_CLEAN_RATIO = 100  # and is no accident of rounding once it is this many
_UNSEEN_SHARE = 1e-5  # of the tolerated bump, for one that rides on a steep slope


class _Precision(NamedTuple):
    step_bits: int  # the first step is 2 to minus this, which balances truncation and rounding
    tolerance: float  # how far the two second-order differences may disagree, relatively
    rounding: float  # the relative error of a value of the function
    faint: float  # a smaller relative change over the step leaves the slope too few digits
    bump: float  # a fourth difference above this share of the value is a feature within the step


_DOUBLE = _Precision(step_bits=13, tolerance=1e-6, rounding=2e-16, faint=2**-28, bump=1e-5)
_SINGLE = _Precision(step_bits=6, tolerance=1e-2, rounding=1e-7, faint=2**-13, bump=1e-2)


class _Stencil(NamedTuple):
    """What five values along a line say, with an entry for each point."""

    slope: np.ndarray
    error: np.ndarray
    too_short: np.ndarray
    too_long: np.ndarray
    far_too_long: np.ndarray

    def take(self, rows: np.ndarray, other: "_Stencil", chosen: np.ndarray) -> None:
        for mine, theirs in zip(self, other, strict=True):
            mine[rows[chosen]] = theirs[chosen]


def derivative(
    function: Field, z: np.ndarray, directions: np.ndarray, *, single: bool = False
) -> np.ndarray:
    """The derivative of `function`, (N, d) → (N, ...), at each row of `z` along its own direction.

    Central differences of fourth order. `single` says that the function works in single precision,
    which needs a longer step.
    """
    precision = _SINGLE if single else _DOUBLE
    size = np.linalg.norm(directions, axis=1)
    unit = directions / np.where(size > 0, size, 1)[:, None]
    magnitude = np.maximum(abs(z * unit).max(axis=1), 1)
    # Powers of two, so that adding a step to a coordinate seldom rounds.
    step = 2 ** np.floor(np.log2(magnitude) - precision.step_bits)
    best = _stencil(function, z, unit, step, precision)

    rows = np.flatnonzero(best.too_short)
    for _ in range(_MOST_CHANGES):
        if not len(rows):
            break
        step[rows] *= _STEP_FACTOR
        longer = _stencil(function, z[rows], unit[rows], step[rows], precision)
        better = ~longer.too_long
        best.take(rows, longer, better)
        rows = rows[better & longer.too_short]

    rows = np.flatnonzero(best.too_long)
    for _ in range(_MOST_CHANGES):
        if not len(rows):
            break
        step[rows] /= _STEP_FACTOR
        shorter = _stencil(function, z[rows], unit[rows], step[rows], precision)
        # Where a nearly right estimate gets worse, noise has taken over.
        better = best.far_too_long[rows] | (shorter.error < best.error[rows])
        best.take(rows, shorter, better)
        rows = rows[better & shorter.too_long]
    return best.slope * np.expand_dims(size, tuple(range(1, best.slope.ndim)))


def partial_derivatives(
    function: Field, z: np.ndarray, *, single: bool = False, axes: int | None = None
) -> np.ndarray:
    """The derivatives along each coordinate, or the first `axes`, stacked on a new last axis."""
    directions = (np.broadcast_to(axis, z.shape) for axis in np.eye(z.shape[1])[:axes])
    return np.stack([derivative(function, z, v, single=single) for v in directions], axis=-1)


def is_single(function: Field, z: np.ndarray) -> bool:
    """Whether `function` answers in single precision, as neural networks usually do."""
    with np.errstate(all="ignore"):
        return np.asarray(function(z[:1])).dtype == np.float32


def _stencil(
    function: Field, z: np.ndarray, unit: np.ndarray, step: np.ndarray, precision: _Precision
) -> _Stencil:
    """The derivative by Richardson's extrapolation, and a verdict on the step."""
    nearby = z + _OFFSETS[:, None, None] * (step[:, None] * unit)
    with np.errstate(all="ignore"):
        values = np.asarray(function(nearby.reshape(-1, z.shape[1])), dtype=float)
        shape = (len(z), *values.shape[1:])
        right, left, far_right, far_left, centre = values.reshape(len(_OFFSETS), len(z), -1)
        near = (right - left) / (2 * step[:, None])
        far = (far_right - far_left) / (4 * step[:, None])
        slope = (4 * near - far) / 3
        fourth = far_right + far_left - 4 * (right + left) + 6 * centre
        sizes = abs(np.stack([slope, near - far, fourth, right, centre, far_right - centre]))
        steepness, error, bump, height, middle, change = sizes.max(axis=2)

        # A feature between the samples leaves the two slopes equal, but shows at the centre.
        steps_over = bump > precision.bump * (middle + _UNSEEN_SHARE * height)
        settled = error <= precision.tolerance * steepness + precision.rounding * height / step
        at_shortest = change < _STEP_FACTOR * precision.faint * height
        is_clean = _CLEAN_RATIO * (error + precision.rounding * height / step) < steepness
        return _Stencil(
            slope=slope.reshape(shape),
            error=error,
            too_short=is_clean & (change < precision.faint * height),
            too_long=steps_over | ~(settled | at_shortest),
            far_too_long=steps_over | ~(_ROUGH_RATIO * error <= steepness),
        )
