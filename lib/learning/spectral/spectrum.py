"""What each way of building the eigenmap returns, and the eigenproblem of the two sparse ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, eigsh, splu

OUTLIER = -1
# Bandwidths and methods are compared on this many of the slowest modes, which are the best
# resolved. The number is fixed, so that asking for more eigenfunctions does not change the first.
COMPARED_MODES = 4
# At least this many modes are solved for, so that a repeated eigenvalue keeps its basis too.
FEWEST_MODES = 15
GOOD_ERROR = 0.15  # with a smaller relative error, no other kernel or method need be tried
PROBES = 128  # points enough for a median
MOST_ROWS_FOR_DENSE_SOLVER = 200  # up to here, iteration has little to save
# A group is outliers if it has at most 20 points and at most one in 50 of the sample. Larger
# bounds would hide small clusters, and smaller ones would report stray points as pieces.
_MOST_OUTLIERS_IN_A_GROUP = 20
_POINTS_PER_OUTLIER = 50


class PiecesWarning(UserWarning):
    """The graph of a `LaplacianEigenmap` falls into pieces, or leaves many points out.

    The estimator's `pieces_` says which points are where.

    Attributes
    ----------
    joining_time : float or None
        A `t` at which the pieces would be joined; None if there is one piece and its outliers.

    Examples
    --------
    >>> import warnings
    >>> from lib.geometry import Sphere
    >>> from lib.learning import LaplacianEigenmap
    >>> X = Sphere(2).sample(400, rng=0)
    >>> X[:150] += 5
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     _ = LaplacianEigenmap(2).fit(X)
    >>> t = caught[0].message.joining_time
    >>> print(LaplacianEigenmap(2, t=t).fit(X).pieces_.max())
    0
    """

    def __init__(self, message: str, joining_time: float | None = None) -> None:
        super().__init__(message)
        self.joining_time = joining_time


@dataclass(frozen=True)
class Spectrum:
    """Estimates of the first eigenvalues and eigenfunctions, without the constant one.

    Attributes
    ----------
    method : str
        "single", "local" or "graph".
    t : float
        The kernel's width at a typical point.
    eigenvalues, errors : ndarray of shape (count,)
        The eigenvalues, and how far each may be from the manifold's.
    doubt : float
        The mean relative error of the `COMPARED_MODES`.
    pieces : ndarray of shape (N,)
        The piece of each distinct point, or `OUTLIER`.
    eigenfunctions : callable
        From n queries to an array of shape (n, count).
    joining_time : float
        A t that would join the pieces, if there are several.
    warnings : tuple of UserWarning
        What else the caller should be told, if these estimates are used.
    """

    method: str
    t: float
    eigenvalues: np.ndarray
    errors: np.ndarray
    doubt: float
    pieces: np.ndarray
    eigenfunctions: Callable[[Any], np.ndarray]
    joining_time: float = 0.0
    warnings: tuple[UserWarning, ...] = ()


def largest_outlier_group(point_count: float) -> float:
    """The most points that a group may have, and be outliers rather than a piece."""
    return min(_MOST_OUTLIERS_IN_A_GROUP, point_count / _POINTS_PER_OUTLIER)


# The slowest modes of a sparse, connected graph: the least solutions of (D − W)f = λMf.

# A factorisation costs about the cube of the graph's widest cross-section. A graph that is wider
# than this is also short, so the walk mixes quickly and plain iteration converges.
_WIDEST_FACTORISED = 2000
_SHIFT = 1e-10  # of a typical rate, to make D − W invertible
_TOLERANCE = 1e-10
_SPARE_VECTORS = 40  # a large Krylov space parts eigenvalues that lie close together


def slowest_modes(
    weights: sparse.csr_array, count: int, masses: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The `count` least eigenvalues after 0, and their eigenvectors as columns.

    D holds the row sums of the symmetric `weights`. M holds the `masses`, and by default is D.
    """
    degrees = weights.sum(axis=1)
    size = len(degrees)
    scaling = sparse.diags_array((degrees if masses is None else masses) ** -0.5)
    matrix = scaling @ (sparse.diags_array(degrees) - weights) @ scaling

    start = np.cos(np.arange(size))  # fixed, so that a fit can be repeated
    options = {"v0": start, "tol": _TOLERANCE}
    if size <= max(MOST_ROWS_FOR_DENSE_SOLVER, 2 * count + _SPARE_VECTORS):
        values, vectors = linalg.eigh(matrix.toarray(), subset_by_index=[0, count])
    elif masses is None and _width(weights) > _WIDEST_FACTORISED:
        walk = sparse.eye_array(size) - matrix
        values, vectors = eigsh(
            walk, count + 1, which="LA", ncv=2 * count + _SPARE_VECTORS, **options
        )
        values = 1 - values
    else:
        shift = _SHIFT * np.median(matrix.diagonal())
        inverse = _inverse(matrix + shift * sparse.eye_array(size))
        values, vectors = eigsh(matrix, count + 1, sigma=-shift, OPinv=inverse, **options)
    order = np.argsort(values)[1:]
    return np.maximum(values[order], 0), scaling @ vectors[:, order]


def _width(weights: sparse.csr_array) -> int:
    """The matrix's bandwidth, when the points are numbered from one end of the graph."""
    position = np.argsort(reverse_cuthill_mckee(weights, symmetric_mode=True))
    starts, ends = weights.nonzero()
    return int(np.max(position[starts] - position[ends]))


def _inverse(matrix: sparse.sparray) -> LinearOperator:
    """The inverse of a positive definite matrix, which needs no pivoting."""
    factors = splu(
        matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    return LinearOperator(matrix.shape, factors.solve, dtype=float)
