"""How much a map changed the distances between points, over every pair:

    rᵢⱼ = ‖yᵢ − yⱼ‖ / ‖xᵢ − xⱼ‖,    worst = max |rᵢⱼ − 1|.

The pairs are taken a block at a time, so that memory does not grow with N.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lib.geometry import InputError
from lib.geometry.arrays import slices
from lib.learning.validation import checked_array


@dataclass(frozen=True)
class Distortion:
    r"""What `distortion` returns: a summary of how the distances changed.

    .. math:: r_{ij} = \|y_i - y_j\| \,/\, \|x_i - x_j\|, \qquad i < j, \quad x_i \ne x_j.

    Attributes
    ----------
    worst : float
        The largest abs(r − 1).
    rms : float
        The root mean square of r − 1.
    pair : tuple of two ints
        The rows (i, j), with i < j, that attain `worst`.
    min_ratio : float
        The smallest r.
    max_ratio : float
        The largest r.
    n_pairs : int
        How many pairs were compared.
    n_repeated : int
        How many pairs were skipped because xᵢ = xⱼ.

    Examples
    --------
    >>> from lib.learning import distortion
    >>> result = distortion([[0], [1], [1]], [[0], [2], [2]])
    >>> result.max_ratio, result.n_pairs, result.n_repeated
    (2.0, 2, 1)
    """

    worst: float
    rms: float
    pair: tuple[int, int]
    min_ratio: float
    max_ratio: float
    n_pairs: int
    n_repeated: int


_BLOCK_ROWS = 512  # enough for a quick matrix product, and a block of pairs takes only 2 MB
# Projecting in single precision moves a point by up to about this share of its length.
_SINGLE_ERROR = 10 * float(np.finfo(np.float32).eps)
_WORTH_A_WARNING = 0.01  # a smaller distortion troubles nobody, whatever its cause


def distortion(
    X: Any, Y: Any, *, progress: Callable[[int, int], object] | None = None
) -> Distortion:
    r"""Measure how much a map changed the distances, over every pair of distinct points.

    .. math:: \text{worst} = \max_{x_i \ne x_j}
        \left| \frac{\|y_i - y_j\|}{\|x_i - x_j\|} - 1 \right|

    Distances are plain, not squared, and keep about ten digits however close the points are or
    however far from the origin. Time grows as N²(D + k); the pairs are taken in blocks, so memory
    does not grow.

    Parameters
    ----------
    X : array_like or sparse matrix of shape (N, D)
        The points: dense, sparse or memory-mapped, of any real type.
    Y : array_like or sparse matrix of shape (N, k)
        Their images, in the same order and the same units.
    progress : callable, optional
        Called as ``progress(done, total)`` after each block.

    Returns
    -------
    Distortion
        The worst and the typical change, and the pair that changed most.

    Raises
    ------
    InputError
        If an entry is not finite, the numbers of rows differ, or `X` has no two distinct points.

    Warns
    -----
    UserWarning
        If `Y` is float32, and its rounding error is enough to explain the worst pair.

    References
    ----------
    Baraniuk and Wakin, "Random projections of smooth manifolds", Foundations of Computational
    Mathematics, 2009.

    Examples
    --------
    >>> from lib.learning import distortion
    >>> result = distortion([[0, 0], [3, 4], [3, 0]], [[0], [3], [3]])
    >>> result.worst, result.pair
    (1.0, (1, 2))
    """
    X = checked_array(X, "X", accept_sparse="csr")
    Y = checked_array(Y, "Y", accept_sparse="csr")
    count = X.shape[0]
    if Y.shape[0] != count:
        raise InputError(f"X has {count} rows and Y has {Y.shape[0]}: they must match")

    before, after = BlockDistances(X), BlockDistances(Y)
    blocks = list(combinations_with_replacement(slices(count, _BLOCK_ROWS), 2))
    summary = _RunningSummary()
    for done, (rows, columns) in enumerate(blocks, 1):
        old, new = before.squared(rows, columns), after.squared(rows, columns)
        distinct = np.triu(old > 0, 1) if rows == columns else old > 0
        if distinct.any():
            ratios = np.sqrt(new[distinct] / old[distinct]) * (after.unit / before.unit)
            summary.add(ratios, distinct, rows, columns)
        if progress:
            progress(done, len(blocks))
    if not summary.n_pairs:
        raise InputError("X has no two distinct points, so there is no distance to compare")
    result = summary.result(count)
    if Y.dtype == np.float32 and result.worst > _WORTH_A_WARNING:
        _warn_of_precision(X, Y, result)
    return result


def _warn_of_precision(X: Any, Y: Any, result: Distortion) -> None:
    pairs = X[list(result.pair)], Y[list(result.pair)]
    x, y = ((pair.toarray() if sparse.issparse(pair) else pair).astype(float) for pair in pairs)
    if result.worst * np.linalg.norm(x[0] - x[1]) < _SINGLE_ERROR * np.linalg.norm(y[0]):
        warnings.warn(
            f"rows {result.pair[0]} and {result.pair[1]} are so close that single precision, and "
            "not the map, may have spoilt their distance: convert X to float64 before projecting "
            "it, or remove such near repeats",
            stacklevel=3,
        )


class _Extreme(NamedTuple):
    ratio: float
    pair: tuple[int, int]


class _RunningSummary:
    """All that a `Distortion` needs of the ratios seen so far."""

    def __init__(self) -> None:
        self.n_pairs = 0
        self._squared_errors = 0.0
        self._smallest = _Extreme(math.inf, (0, 0))
        self._largest = _Extreme(-math.inf, (0, 0))

    def add(self, ratios: np.ndarray, compared: np.ndarray, rows: slice, columns: slice) -> None:
        """Take in a block's ratios, one for each true entry of `compared`. Overwrites them."""

        def extreme_at(position: np.intp) -> _Extreme:
            i, j = divmod(int(np.flatnonzero(compared)[position]), compared.shape[1])
            return _Extreme(float(ratios[position]), (rows.start + i, columns.start + j))

        if ratios.min() < self._smallest.ratio:
            self._smallest = extreme_at(ratios.argmin())
        if ratios.max() > self._largest.ratio:
            self._largest = extreme_at(ratios.argmax())
        errors = np.subtract(ratios, 1, out=ratios)
        self._squared_errors += errors @ errors
        self.n_pairs += len(errors)

    def result(self, n_points: int) -> Distortion:
        most_shrunk = (abs(self._smallest.ratio - 1), self._smallest.pair)
        most_stretched = (abs(self._largest.ratio - 1), self._largest.pair)
        worst, pair = max(most_shrunk, most_stretched)
        return Distortion(
            worst=worst,
            rms=math.sqrt(self._squared_errors / self.n_pairs),
            pair=pair,
            min_ratio=self._smallest.ratio,
            max_ratio=self._largest.ratio,
            n_pairs=self.n_pairs,
            n_repeated=math.comb(n_points, 2) - self.n_pairs,
        )


# Squared distances between rows, as quick as a matrix product and as exact as differences.
#
# The expansion ‖x − y‖² = ‖x‖² + ‖y‖² − 2x·y is a matrix product, but it cancels when x and y are
# much nearer to each other than to the origin. So a block of distances is found in three steps:
#
# 1. Expand every pair, and mark as doubtful those that have lost too many digits.
# 2. Expand each tight cluster of doubtful pairs again, with the origin moved into the cluster.
# 3. Subtract the few pairs that are left, coordinate by coordinate.

# The expansion is trusted down to this share of ‖x‖² + ‖y‖², where it has about 11 digits.
_TRUSTED_SHARE = 1e-4
_SMALLEST_CLUSTER = 16  # for fewer points, subtracting is cheaper than another matrix product
# Rows are read in parts of at most this size (16 MB), however wide the data are.
_COLUMNS_AT_ONCE = 4096
_PAIRS_AT_ONCE = 512
_SMALLEST_EXPONENT = -1000  # of the unit, so that its reciprocal is a finite float


class BlockDistances:
    """The distances between the rows of a dense or CSR matrix, measured in `unit`."""

    def __init__(self, points: Any) -> None:
        self._points = points
        self._is_sparse = sparse.issparse(points)
        # A power of two, so dividing by it is exact. It keeps squares from overflowing.
        largest = max(float(points.max()), -float(points.min()))
        _, exponent = math.frexp(largest)
        self.unit = 2.0 ** max(exponent - 1, _SMALLEST_EXPONENT)

    def squared(self, rows: slice, columns: slice) -> np.ndarray:
        """One block of the matrix of squared distances; on the diagonal, only its upper half."""
        left = np.arange(rows.start, rows.stop)
        right = np.arange(columns.start, columns.stop)
        # Sparse rows keep their origin, since moving it would fill them in.
        squares, doubtful = self._expand(left, right, origin=None if self._is_sparse else left[0])
        if rows == columns:
            doubtful = np.triu(doubtful, 1)
        if not self._is_sparse:
            self._redo_clusters(left, right, squares, doubtful)
        i, j = np.divmod(np.flatnonzero(doubtful), len(right))
        squares[i, j] = self._subtract(left[i], right[j])
        return np.maximum(squares, 0, out=squares)

    def _expand(
        self, left: np.ndarray, right: np.ndarray, origin: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """‖x‖² + ‖y‖² − 2x·y about the row `origin`, and where cancellation has spoilt it."""
        squares = np.zeros((len(left), len(right)))
        x_norms = np.zeros(len(left))
        y_norms = np.zeros(len(right))
        for part in self._column_parts():
            x, y = self._read(left, part), self._read(right, part)
            if origin is not None:
                centre = self._read([origin], part)
                x -= centre
                y -= centre
            x_norms += _squared_norms(x)
            y_norms += _squared_norms(y)
            x *= -2
            product = x @ y.T
            squares += product.toarray() if self._is_sparse else product
        norm_sums = np.add.outer(x_norms, y_norms)
        squares += norm_sums
        smallest_trusted = np.multiply(norm_sums, _TRUSTED_SHARE, out=norm_sums)
        return squares, squares < smallest_trusted

    def _redo_clusters(
        self, left: np.ndarray, right: np.ndarray, squares: np.ndarray, doubtful: np.ndarray
    ) -> None:
        """Mend `squares` and clear `doubtful`, in place, wherever doubtful pairs crowd together."""
        # Each pass settles at least the row that it takes for its origin, so the loop ends.
        while np.count_nonzero(doubtful):
            origin = doubtful.sum(axis=1).argmax()
            columns = np.flatnonzero(doubtful[origin])
            if len(columns) < _SMALLEST_CLUSTER:
                return
            rows = np.flatnonzero(doubtful[:, columns].any(axis=1))
            cluster = np.ix_(rows, columns)
            redone, still_doubtful = self._expand(left[rows], right[columns], left[origin])
            squares[cluster] = np.where(doubtful[cluster], redone, squares[cluster])
            doubtful[cluster] &= still_doubtful

    def _subtract(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """‖x − y‖² for each pair of rows (first[n], second[n]), from the differences."""
        squares = np.zeros(len(first))
        for pairs in slices(len(first), _PAIRS_AT_ONCE):
            for part in self._column_parts():
                differences = self._read(first[pairs], part) - self._read(second[pairs], part)
                squares[pairs] += _squared_norms(differences)
        return squares

    def _column_parts(self) -> list[slice]:
        if self._is_sparse:
            return [slice(None)]
        return slices(self._points.shape[1], _COLUMNS_AT_ONCE)

    def _read(self, rows: Any, columns: slice) -> Any:
        """A copy of some entries, as floats in `unit`."""
        block = self._points[rows, columns].astype(float, copy=False)
        block *= 1 / self.unit
        return block


def _squared_norms(block: Any) -> np.ndarray:
    if sparse.issparse(block):
        return np.asarray(block.multiply(block).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", block, block)
