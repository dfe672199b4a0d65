"""Lengths through a map that has no usable derivative, such as a ReLU network in float32.

The length of f∘c is the limit of sums of chords, Σ ‖f(c(uᵢ₊₁)) − f(c(uᵢ))‖. That needs only values.
Each chord is halved for as long as that adds length, which it does at a kink. But no chord is made
so short that rounding in f would count as length.
"""

from dataclasses import dataclass

import numpy as np

from lib.geometry.arrays import Field, evaluate, require_finite
from lib.geometry.differences import is_single

# Looking for roughness: fourth differences along short straight stretches, and then zooms.
_STRETCHES, _SAMPLES = 32, 16  # each overlaps the next by half, or a kink could hide at their joint
_ZOOMS, _ZOOM = 3, 16  # a smooth map's fourth differences fall 4,096 times faster than its first
_SMOOTH_BELOW = 1e-7  # fourth differences over first ones; a kink keeps that ratio at every zoom
_QUIET_SHARE = 0.2  # at least this share of the stretches is taken to hold no kink
_FOURTH_OVER_NOISE = np.sqrt(70)  # the norm of the weights 1, −4, 6, −4, 1
_KINK_OVER_NOISE = (20, 5)  # before a zoom and after it; a tight bend passes only the first
_SINGLE_ROUNDING = 2**-24

_FIRST_CHORDS = 512
_MOST_HALVINGS = 24
_MOST_CHORDS = 2**15
_MOST_ENTRIES = 2**23  # of all their images together
_LEAST_GAIN = 1e-9  # of the whole length, for a halving to be followed by another
_CHORD_OVER_NOISE = 300  # noise lengthens a chord by the square of their ratio


@dataclass(frozen=True)
class RoughMap:
    """A map with kinks or noise. `noise` is the size of the error in one of its values."""

    function: Field
    noise: float = 0.0
    has_kinks: bool = False

    def __call__(self, z: np.ndarray) -> np.ndarray:
        """The images (..., D) of points (..., d). They need not be finite."""
        return _images(self.function, z)

    def vertices(self, path: Field) -> tuple[np.ndarray, np.ndarray]:
        """Parameters from 0 to 1, and the images of `path` there, whose chords give its length."""

        def image(u: np.ndarray) -> np.ndarray:
            values = self(path(u))
            require_finite(values, path(u), "the decoder's output")
            return values

        u = np.linspace(0, 1, _FIRST_CHORDS + 1)
        values, shortest = image(u), _CHORD_OVER_NOISE * self.noise
        while len(u) > 2 and _norms(np.diff(values, axis=0)).mean() < shortest:
            u, values = u[::2], values[::2]
        chords = _norms(np.diff(values, axis=0))
        active = np.flatnonzero(chords > 2 * shortest)
        for _ in range(_MOST_HALVINGS):
            if not len(active) or len(u) > _MOST_CHORDS or values.size > _MOST_ENTRIES:
                break
            middles = (u[active] + u[active + 1]) / 2
            between = image(middles)
            first, second = _norms(between - values[active]), _norms(values[active + 1] - between)
            again = first + second - chords[active] > _LEAST_GAIN * chords.sum()
            chords[active] = first
            u, chords = np.insert(u, active + 1, middles), np.insert(chords, active + 1, second)
            values = np.insert(values, active + 1, between, axis=0)
            halves = (active + np.arange(len(active)))[again, None] + [0, 1]
            active = halves[chords[halves] > 2 * shortest]
        return u, values


def rough_along(function: Field, path: Field) -> RoughMap | None:
    """`function` as a `RoughMap`, if it has a kink or noise near `path`, and otherwise None."""
    corners = path(np.linspace(0, 1, _STRETCHES + 1))
    z = np.linspace(corners[:-2], corners[2:], _SAMPLES + 1, axis=1)
    values = _images(function, z)
    if not np.isfinite(values).all():  # the metric's own error will name the point
        return None
    single = is_single(function, corners)
    least_noise = single * _SINGLE_ROUNDING * _norms(values).max()
    longest_step, noises, peaks = _norms(np.diff(values, axis=1)).max(), [], []
    for _ in range(_ZOOMS + 1):
        fourth = _norms(np.diff(values, 4, axis=1))
        if not single and not fourth.max() > _SMOOTH_BELOW * longest_step:
            return None
        noises.append(np.quantile(fourth, _QUIET_SHARE) / _FOURTH_OVER_NOISE)
        peaks.append(fourth.max() / _FOURTH_OVER_NOISE)
        stretch, first = np.unravel_index(fourth.argmax(), fourth.shape)
        z = np.linspace(z[stretch, first], z[stretch, first + 4], 4 * _ZOOM + 1)[None]
        values, longest_step = _images(function, z), longest_step / _ZOOM
    # Deeper zooms may be finer than the rounding of z, and show no noise at all.
    noise = float(max(least_noise, min(noises[:2])))
    has_kinks = np.all(np.array(peaks[:2]) > np.array(_KINK_OVER_NOISE) * noise)
    return RoughMap(function, noise, bool(has_kinks))


def _images(function: Field, z: np.ndarray) -> np.ndarray:
    values = evaluate(function, z.reshape(-1, z.shape[-1]), "f", (None,))
    return values.reshape(*z.shape[:-1], -1)


def _norms(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=-1)
