"""Turning arguments into arrays, or into errors that name them, and taking some of their rows."""

from collections.abc import Callable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from lib.geometry.errors import InputError, InvalidMetric

Field = Callable[[np.ndarray], np.ndarray]  # a function of many points at once, one a row

TINY = 1e-300  # added to a size that may be zero, to divide by it; too small to change any other


def as_rows(x: ArrayLike, name: str, width: int | None = None) -> np.ndarray:
    """`x` as finite floats of shape (..., width)."""
    try:
        x = np.asarray(x, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    if x.ndim == 0 or x.shape[-1] == 0 or width not in (None, x.shape[-1]):
        raise InputError(f"{name} must have shape (..., {width or 'd'}), got shape {x.shape}")
    if not np.isfinite(x).all():
        row = x[~np.isfinite(x).all(axis=-1)][0]
        raise InputError(f"{name} must be finite, but {row.tolist()} is not finite")
    return x


def as_table(x: ArrayLike, name: str) -> np.ndarray:
    """`x` as finite floats of shape (N, d), with N ≥ 1."""
    x = as_rows(x, name)
    if x.ndim != 2 or len(x) == 0:
        raise InputError(f"{name} must have shape (N, d), one point a row, got shape {x.shape}")
    return x


def as_pair(
    first: ArrayLike, second: ArrayLike, names: tuple[str, str] = ("start", "end")
) -> np.ndarray:
    """Two points with equally many coordinates, as shape (2, d). A number is a point with d = 1."""
    a = as_rows(np.atleast_1d(first), names[0])
    b = as_rows(np.atleast_1d(second), names[1])
    if a.ndim != 1 or a.shape != b.shape:
        raise InputError(
            f"{' and '.join(names)} must both have shape (d,), got {a.shape} and {b.shape}"
        )
    return np.stack([a, b])


def as_matching_rows(
    first: ArrayLike, second: ArrayLike, names: tuple[str, str]
) -> tuple[np.ndarray, ...]:
    """Two arrays of points, broadcast to one shape (..., d). A number is a point with d = 1."""
    a = as_rows(np.atleast_1d(first), names[0])
    b = as_rows(np.atleast_1d(second), names[1], a.shape[-1])
    try:
        return np.broadcast_arrays(a, b)
    except ValueError:
        shapes = f"{a.shape} and {b.shape}"
        raise InputError(f"{' and '.join(names)} do not broadcast: {shapes}") from None


def as_count(count: int, name: str) -> int:
    if not isinstance(count, Integral) or count < 0:
        raise InputError(f"{name} must be a whole number, not negative, got {count!r}")
    return int(count)


def spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """The indices of up to `count` distinct rows, each the farthest from those before it."""
    chosen: list[int] = []
    gaps = np.full(len(points), np.inf)
    while len(chosen) < count and gaps.max() > 0:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.sum((points - points[chosen[-1]]) ** 2, axis=1))
    return np.array(chosen, dtype=int)


def evaluate(
    function: Field, z: np.ndarray, name: str, shape: tuple[int | None, ...]
) -> np.ndarray:
    """`function(z)` as floats, which must have `shape` for each point; None allows any size."""
    with np.errstate(all="ignore"):  # what is not finite gets an error of its own
        values = np.asarray(function(z), dtype=float)
    wanted = (len(z), *shape)
    sizes_fit = all(size in (None, got) for size, got in zip(wanted, values.shape, strict=False))
    if values.ndim != len(wanted) or not sizes_fit:
        raise InputError(
            f"{name} must map points of shape {z.shape} to shape "
            f"{str(wanted).replace('None', 'D')}, got shape {values.shape}"
        )
    return values


def require_finite(values: np.ndarray, z: np.ndarray, name: str) -> None:
    if not np.isfinite(values).all():
        point = z[np.argwhere(~np.isfinite(values))[0, 0]]
        raise InvalidMetric(f"{name} is not finite at the point {point.tolist()}")


def slices(count: int, size: int) -> list[slice]:
    """`count` items cut into runs of `size`, or of one if `size` is 0."""
    size = max(size, 1)
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


def every_nth(points: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` rows, evenly spaced in their order."""
    return points[np.linspace(0, len(points) - 1, min(len(points), count)).astype(int)]
