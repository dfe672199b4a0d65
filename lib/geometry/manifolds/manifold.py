"""What a manifold must say about itself, and what follows from that alone.

Three maps hold its geometry. exp(x, v) follows the geodesic that leaves x with velocity v, log
undoes it, and distance(x, y) = ‖log(x, y)‖.
"""

from abc import ABC, abstractmethod
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from lib.geometry.arrays import as_rows
from lib.geometry.errors import InputError


class Manifold(ABC):
    """A Riemannian manifold whose distance, exponential and logarithm have closed forms.

    Points lie along the last axis, and every method broadcasts over the leading ones. A subclass
    that sets the three attributes and defines the five abstract methods works in `ManifoldKDE`.
    Two manifolds are equal when they have the same class and equal attributes.

    Parameters
    ----------
    dim : int
        The dimension, at least 1.

    Attributes
    ----------
    dim : int
        The dimension d. A point may have more than d coordinates.
    volume : float
        The total volume, which may be infinite.
    injectivity_radius : float
        The distance below which shortest paths are unique.

    Raises
    ------
    InputError
        If `dim` is not a positive whole number.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import Manifold
    >>> class Plane(Manifold):
    ...     volume = injectivity_radius = np.inf
    ...     def check_points(self, x):
    ...         return np.asarray(x, dtype=float)
    ...     def distance(self, x, y):
    ...         return np.linalg.norm(self.log(x, y), axis=-1)
    ...     def exp(self, x, v):
    ...         return np.add(x, v)
    ...     def log(self, x, y):
    ...         return np.subtract(y, x)
    ...     def volume_density(self, r):
    ...         return np.ones_like(r)
    >>> print(Plane(2).distance([0, 0], [3, 4]))
    5.0
    """

    dim: int
    volume: float
    injectivity_radius: float

    def __init__(self, dim: int) -> None:
        if not isinstance(dim, Integral) or dim < 1:
            raise InputError(f"dim must be a whole number, at least 1, got {dim!r}")
        self.dim = int(dim)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({getattr(self, 'dim', '')})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and _equal(self.__getstate__(), other.__getstate__())

    def __hash__(self) -> int:
        return hash((type(self), self.dim))

    @abstractmethod
    def check_points(self, x: ArrayLike) -> np.ndarray:
        """`x` as floats, shape (..., D); an InputError if it is not finite or off the manifold."""

    @abstractmethod
    def distance(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """The length of a shortest path from `x` to `y`, shape (...) for points (..., D)."""

    @abstractmethod
    def exp(self, x: ArrayLike, v: ArrayLike) -> np.ndarray:
        """Where the geodesic that leaves `x` with velocity `v` is at time 1, shape (..., D)."""

    @abstractmethod
    def log(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """The shortest `v` with `exp(x, v) = y`, along the last axis; any one, if several tie."""

    @abstractmethod
    def volume_density(self, r: ArrayLike) -> np.ndarray:
        """θ(r), the factor by which `exp` scales volume at distance `r`; shaped like `r`."""

    def norm(self, x: ArrayLike, v: ArrayLike) -> np.ndarray:
        """The length of the tangent vector `v` at `x`, shape (...); by default, Euclid's."""
        return euclidean_norm(np.asarray(v, dtype=float))


def _equal(first: object, second: object) -> bool:
    """Equality of attributes, among which there may be arrays."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_equal(first[k], second[k]) for k in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_equal, first, second))
    return first is second or np.array_equal(np.asarray(first), np.asarray(second))


def checked_distances(manifold: Manifold, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The matrix of distances, checked: a NaN would silently count as out of a kernel's reach."""
    r = manifold.distance(a[:, None], b)
    if np.shape(r) != (len(a), len(b)):
        raise InputError(
            f"distance of {manifold} must broadcast over leading axes: "
            f"expected shape {(len(a), len(b))}, got {np.shape(r)}"
        )
    if np.isnan(r).any():
        raise InputError(f"distance of {manifold} gave NaN: does a cosine need clipping to ±1?")
    return r


# Orthonormal tangent vectors on any manifold, from `log`, `exp` and `distance` alone.
#
# Logarithms are tangent, so a few of them span the tangent space. Geodesics have constant speed, so
# the distance to exp(x, v) is the length of v, and lengths give the inner product.

# Logarithms taken for each dimension: spare ones make it unlikely that a direction is missed.
_LOGS_A_DIMENSION = 12
# Vectors span a direction if its singular value is this share of the greatest: far above rounding.
_RANK_TOLERANCE = 1e-5
# Relative nudges to a point's coordinates, tried in turn. Larger ones keep more digits, and
# smaller ones are likelier to pass `check_points`.
_NUDGES = (1e-6, 1e-7, 1e-8, 1e-9, 1e-10)
# A step of unknown length is first cut to this share, to keep it inside the injectivity radius.
_CAUTIOUS_STEP = 1e-3
# Lengths that differ by this share show formulas that disagree; rounding stays below it.
_MISMATCH = 1e-3


def tangent_frames(
    manifold: Manifold, points: np.ndarray, landmarks: np.ndarray, reach: float
) -> np.ndarray:
    """`dim` orthonormal tangent vectors at each of N points, shape (N, dim, coordinates).

    `landmarks` are any points of the manifold. The frames are checked out to half of `reach`,
    which is at most the injectivity radius.
    """
    basis = _tangent_basis(manifold, points, landmarks)
    x = points[:, None]

    def lengths(v: np.ndarray, step: float) -> np.ndarray:
        found = manifold.distance(x, manifold.exp(x, step * v)) / step
        if not np.all(found > 0):
            raise _disagreement(manifold)
        return found

    basis = basis / lengths(basis, _CAUTIOUS_STEP * reach)[..., None]
    # Polarisation: 2⟨u, v⟩ = ‖u + v‖² − ‖u‖² − ‖v‖².
    squares = lengths(basis, reach / 4) ** 2
    sums = [lengths(basis + basis[:, [i]], reach / 4) ** 2 for i in range(manifold.dim)]
    gram = (np.stack(sums, axis=1) - squares[:, None] - squares[..., None]) / 2
    try:
        frames = np.linalg.solve(np.linalg.cholesky(gram), basis)
    except np.linalg.LinAlgError:
        raise _disagreement(manifold) from None

    # The way back must be the way out: this fails if only some of the formulas were rescaled.
    v = frames * (reach / 2)
    back = manifold.log(x, manifold.exp(x, v))
    returns = euclidean_norm(back - v) <= _MISMATCH * euclidean_norm(v)
    if not (returns.all() and np.all(abs(lengths(frames, reach / 2) - 1) <= _MISMATCH)):
        raise _disagreement(manifold)
    return frames


def _tangent_basis(manifold: Manifold, points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """`dim` independent tangent vectors at each point."""
    dim, count = manifold.dim, _LOGS_A_DIMENSION * manifold.dim
    spread = np.linspace(0, len(landmarks) - 1, count).astype(int)
    logs = _logs(manifold, points, landmarks[spread])
    if logs.shape[-1] == dim:
        return np.broadcast_to(np.eye(dim), (len(points), dim, dim))
    basis, found = _span(logs, dim)

    # The landmarks may all lie on one geodesic, or be one point. Then make neighbours by nudging.
    noise = np.random.default_rng(0).normal(size=(count, points.shape[1]))
    for nudge in _NUDGES:
        if found.all():
            break
        x = points[~found]
        nudged = x[:, None] + nudge * euclidean_norm(x)[:, None, None] * noise
        try:
            logs = _logs(manifold, x, manifold.check_points(nudged))
        except (ValueError, AssertionError):
            continue
        basis[~found], found[~found] = _span(direction(logs), dim)
    if not found.all():
        raise InputError(
            f"found no {dim} tangent directions of {manifold} at {points[~found][0].tolist()}: "
            "check dim, and let check_points put a point that is barely off the manifold back on it"
        )
    return basis


def _logs(manifold: Manifold, points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The logarithms at each point, with 0 for a target at which a formula may break down."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = manifold.log(points[:, None], targets)
        r = manifold.distance(points[:, None], targets)
    unique = r < (1 - _MISMATCH) * manifold.injectivity_radius
    return np.where(unique[..., None] & np.isfinite(logs), logs, 0)


def _span(vectors: np.ndarray, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading `dim` directions of each set of vectors, and whether it spans just those."""
    _, values, directions = np.linalg.svd(vectors, full_matrices=False)
    rank = np.sum(values > _RANK_TOLERANCE * values[:, :1], axis=1)
    return directions[:, :dim], rank == dim


def _disagreement(manifold: Manifold) -> InputError:
    return InputError(
        f"distance, exp and log of {manifold} disagree: within the injectivity radius, log must "
        "undo exp, and distance(x, exp(x, v)) must be the length of v"
    )


# Products, norms and checks of rows of coordinates, which the families of manifolds share.

# How far off a manifold a point may lie and be put back on it: enough for single precision.
TOLERANCE = 1e-5
# A norm this close to 1 differs from it by rounding alone.
_ROUNDING = 1e-15
# The squares in a smaller norm have lost their digits, so such a vector counts as zero.
_UNDERFLOW = 1e-150


def dot(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", x, y)


def euclidean_norm(x: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(x, x))


def direction(x: np.ndarray) -> np.ndarray:
    """`x` scaled to norm 1, or left at zero."""
    size = euclidean_norm(x)[..., None]
    return x / np.where(size > _UNDERFLOW, size, 1)


def as_points(manifold: object, x: ArrayLike, width: int) -> np.ndarray:
    return as_rows(x, f"points on {manifold}", width)


def as_vectors(manifold: object, v: ArrayLike, width: int) -> np.ndarray:
    return as_rows(v, f"tangent vectors of {manifold}", width)


def as_unit_points(manifold: object, x: ArrayLike, width: int) -> np.ndarray:
    x = as_points(manifold, x, width)
    size = euclidean_norm(x)
    refuse_points(manifold, x, abs(size - 1) > TOLERANCE, "points must have norm 1")
    # Rescaling a point that is already right would spoil the digits of tiny distances.
    return x / np.where(abs(size - 1) > _ROUNDING, size, 1)[..., None]


def refuse_points(manifold: object, x: np.ndarray, off: np.ndarray, rule: str) -> None:
    """Raise if any point is marked `off`, quoting the first and the `rule` that it breaks."""
    if off.any():
        raise InputError(f"{x[off][0].tolist()} is off the manifold {manifold}: {rule}")
