"""Two ways to flatten the unit sphere. Both keep areas, so a region looks as large as it is."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from lib.study import unit_vectors

# Equal Earth's height, as a polynomial in its parametric latitude.
_HEIGHT = Polynomial([0, 1.340264, 0, -0.081106, 0, 0, 0, 0.000893, 0, 0.003796])
_SQUEEZE = np.sqrt(3) / 2  # the sine of that latitude, over the sine of the true one
_TINY = 1e-12  # keeps the antipode, which has no image, from dividing by zero


def degrees_of(points: np.ndarray) -> np.ndarray:
    """The latitude and longitude of unit vectors, along the last axis."""
    x, y, z = np.moveaxis(points, -1, 0)
    return np.degrees(np.stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)], axis=-1))


def vectors_of(degrees: np.ndarray) -> np.ndarray:
    """The inverse of `degrees_of`."""
    return unit_vectors(*np.moveaxis(np.radians(degrees), -1, 0))


def centred(degrees: np.ndarray) -> np.ndarray:
    """The same angles, from −180° up to 180°."""
    return (degrees + 180) % 360 - 180


@dataclass(frozen=True)
class Azimuthal:
    """Lambert's projection: a point keeps its bearing from the centre, and lies a chord away.

    The rows of `axes` are the directions to the right, up the page, and of the centre.
    """

    axes: np.ndarray

    @classmethod
    def about(cls, centre: np.ndarray) -> "Azimuthal":
        """With north up."""
        longitude = np.arctan2(centre[1], centre[0])
        east = np.array([-np.sin(longitude), np.cos(longitude), 0])
        return cls(np.array([east, np.cross(centre, east), centre]))

    @property
    def centre(self) -> np.ndarray:
        return self.axes[2]

    def __call__(self, points: np.ndarray) -> np.ndarray:
        local = points @ self.axes.T
        return local[..., :2] * np.sqrt(2 / np.maximum(1 + local[..., 2:], _TINY))

    def inverse(self, xy: np.ndarray) -> np.ndarray:
        squares = np.sum(xy**2, axis=-1, keepdims=True)
        return np.concatenate([xy * np.sqrt(1 - squares / 4), 1 - squares / 2], -1) @ self.axes


@dataclass(frozen=True)
class EqualEarth:
    """Šavrič, Patterson and Jenny's map of the world, with this `meridian` down its middle."""

    meridian: float = 0

    @property
    def centre(self) -> np.ndarray:
        return vectors_of(np.array([0, self.meridian]))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        latitude, longitude = np.moveaxis(degrees_of(points), -1, 0)
        return equal_earth(latitude, centred(longitude - self.meridian))


def equal_earth(latitude: ArrayLike, east: ArrayLike) -> np.ndarray:
    """The image of a latitude, so many degrees `east` of the middle. Past ±180° is off the map."""
    parametric = np.arcsin(_SQUEEZE * np.sin(np.radians(latitude)))
    # Each parallel is stretched by as much as its neighbours were squeezed.
    x = np.radians(east) * np.cos(parametric) / (_SQUEEZE * _HEIGHT.deriv()(parametric))
    return np.stack(np.broadcast_arrays(x, _HEIGHT(parametric)), axis=-1)
