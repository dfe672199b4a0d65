"""A random linear map x ↦ Φx with E‖Φx‖² = ‖x‖², and how many dimensions it needs.

`RandomProjection` draws one of the `maps`, and applies it a block of rows at a time.
`min_dimension` adds up, over all pairs of points, the exact chance that a distance changes by more
than ε.
"""

import math
import warnings
from bisect import bisect_left
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import betainc, betaincc
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_info

from lib.geometry import InputError
from lib.geometry.arrays import slices
from lib.geometry.errors import checking_input
from lib.geometry.randomness import Seed, as_generator
from lib.learning.projection.maps import (
    Arrays,
    FourierMap,
    SparseMap,
    gaussian_map,
    orthogonal_map,
    stored,
)
from lib.learning.validation import checked_data

Map = np.ndarray | FourierMap | SparseMap
_MAPS: dict[str, Callable[[int, int, np.random.Generator], Map]] = {
    "orthogonal": orthogonal_map,
    "gaussian": gaussian_map,
    "fast": FourierMap,
    "sparse": SparseMap,
}
# Entries of X handled at once: a Fourier transform wants them in cache, a matrix product many rows.
_FOURIER_BLOCK = 2**18
_MATRIX_BLOCK = 2**23
_SPARSE_BLOCK = 2**19  # the sparse map counts the values that it makes, which should stay in cache
_ENTRIES_WORTH_THREADS = 2**23  # on fewer, finding and starting the threads eats the gain
_SEED_BOUND = 2**63  # all that a signed 64-bit integer holds


class RandomProjection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    r"""A random linear map from D dimensions to k, which nearly keeps distances.

    .. math:: x \mapsto \Phi x, \qquad \mathbb E \|\Phi x\|^2 = \|x\|^2.

    Parameters
    ----------
    n_components : int
        The target dimension k, at most D. `min_dimension` gives one with a guarantee.
    kind : {"orthogonal", "gaussian", "fast", "sparse"}
        The law of Φ.

        - "orthogonal": √(D/k) times the projection onto a uniformly random subspace.
        - "gaussian": independent N(0, 1/k) entries.
        - "fast": x is cut into segments of about k entries. Each gets random signs, a Fourier
          transform, a shuffle and random signs again, and the segments are added. That takes O(D)
          memory and O(D log k) time a row, sparse or not. The first signs spread out smooth
          inputs, and the transform spreads out sparse ones. Like the first two, it uses as many
          threads as BLAS does.
        - "sparse": each column has s = 2√k entries of ±1/√s, one in each of s bands of rows. That
          takes s bytes a column, and s steps for each nonzero entry of x. It is the kind for
          sparse data, such as counts of words.
    random_state : int, Generator or None
        Draws Φ.

    Attributes
    ----------
    components_ : ndarray or sparse array of shape (k, D)
        The matrix Φ. It is sparse for the "sparse" kind, and the "fast" kind has none.

    References
    ----------
    Baraniuk and Wakin, "Random projections of smooth manifolds", Foundations of Computational
    Mathematics, 2009.

    Kane and Nelson, "Sparser Johnson-Lindenstrauss transforms", Journal of the ACM, 2014.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.learning import RandomProjection
    >>> Y = RandomProjection(200, random_state=0).fit_transform(np.eye(1000))
    >>> print(Y.shape, np.mean(np.sum(Y**2, axis=1)).round(6))
    (1000, 200) 1.0
    """

    def __init__(
        self, n_components: int, *, kind: str = "orthogonal", random_state: Seed = None
    ) -> None:
        self.n_components = n_components
        self.kind = kind
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the map.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (N, D)
            The map depends on it only through D.
        y : None
            Ignored.

        Returns
        -------
        RandomProjection
            This estimator.

        Raises
        ------
        InputError
            If `X` is not finite, `kind` is unknown, or `n_components` is not from 1 to D.
        """
        X = checked_data(self, X, accept_sparse="csr")
        self._draw(X.shape[1])
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Draw the map and take `X` from shape (N, D) to (N, k), reading it once."""
        dim = checked_data(self, X, accept_sparse="csr", ensure_all_finite=False).shape[1]
        self._draw(dim)
        return self.transform(X)

    def transform(self, X: Any) -> np.ndarray:
        """Apply the map to each row.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (N, D)
            It is read a block of rows at a time, so a memory-mapped array is never loaded whole.

        Returns
        -------
        ndarray of shape (N, k)
            The images, as float32 if `X` is float32, and otherwise as float64.

        Raises
        ------
        InputError
            If `X` is not finite, has other columns than at `fit`, or overflows when projected.
        """
        check_is_fitted(self)
        X = checked_data(self, X, accept_sparse="csr", reset=False, ensure_all_finite=False)
        dtype = np.float32 if X.dtype == np.float32 else np.float64
        Y = np.empty((X.shape[0], self._n_features_out), dtype)
        if isinstance(self._map, FourierMap):
            threads = _blas_threads() if math.prod(X.shape) > _ENTRIES_WORTH_THREADS else 1
            _apply_in_blocks(self._map, X, Y, _FOURIER_BLOCK // X.shape[1], threads)
        elif isinstance(self._map, SparseMap):
            nonzeros = X.nnz // len(Y) if sparse.issparse(X) else X.shape[1]
            values_a_row = nonzeros * self._map.entries + 2 * Y.shape[1]
            _apply_in_blocks(self._map, X, Y, _SPARSE_BLOCK // values_a_row, threads=1)
        else:
            # A sparse product would copy a matrix in the other order, once for every block.
            matrix = self._map.T.astype(dtype, order="C" if sparse.issparse(X) else "K", copy=False)
            _apply_in_blocks(
                lambda block: block @ matrix, X, Y, _MATRIX_BLOCK // X.shape[1], threads=1
            )

        # Every input reaches the output, which is the cheaper of the two to scan.
        if not np.isfinite(Y).all():
            with checking_input():
                assert_all_finite(X, input_name="X")
            raise InputError(f"X is so large that its projection overflows {Y.dtype}")
        return Y

    @property
    def components_(self) -> np.ndarray | sparse.csc_array:
        """The matrix Φ, of shape (k, D)."""
        if isinstance(self._map, FourierMap):
            raise AttributeError('kind="fast" stores no matrix: transform the identity to get one')
        return self._map.matrix() if isinstance(self._map, SparseMap) else self._map

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The map that was drawn, as plain arrays that `numpy.savez` can write without pickle.

        Returns
        -------
        dict of ndarray
            The draw itself, and not its seed, so no later NumPy can change it. It takes 8k bytes a
            column for the first two kinds, about 4 for "fast", and 2√k for "sparse".
        """
        check_is_fitted(self)
        drawn = (
            {"matrix": self._map} if isinstance(self._map, np.ndarray) else self._map.to_arrays()
        )
        shape = np.array([self._n_features_out, self.n_features_in_])
        return {"kind": np.array(self.kind), "shape": shape, **drawn}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The fitted estimator that `to_arrays` described.

        Parameters
        ----------
        arrays : mapping of ndarray
            What it returned, or what `numpy.load` reads back.

        Returns
        -------
        RandomProjection
            Ready to `transform`.

        Raises
        ------
        InputError
            If an array is missing or damaged.
        """
        kind = str(arrays.get("kind"))
        k, dim = stored(arrays, "shape", (2,), below=np.iinfo(np.int32).max).tolist()
        if kind not in _MAPS or not 1 <= k <= dim:
            raise InputError(f"no map is of the kind {kind!r}, from {dim} dimensions to {k}")
        restored = cls(k, kind=kind)
        restored.n_features_in_, restored._n_features_out = dim, k
        if kind == "fast":
            restored._map = FourierMap.from_arrays(k, dim, arrays)
        elif kind == "sparse":
            restored._map = SparseMap.from_arrays(k, dim, arrays)
        else:
            restored._map = stored(arrays, "matrix", (k, dim))
        return restored

    def _draw(self, dim: int) -> None:
        k = self.n_components
        if not isinstance(self.kind, str) or self.kind not in _MAPS:
            raise InputError(f"kind must be one of {', '.join(_MAPS)}, got {self.kind!r}")
        if not isinstance(k, Integral) or k < 1:
            raise InputError(f"n_components must be a positive integer, got {k!r}")
        if k > dim:
            raise InputError(
                f"n_components = {k} is above the ambient dimension, n_features = {dim}"
            )
        # A stream of its own: data drawn with the same seed would otherwise be the rows of Φ.
        own_seed = int(as_generator(self.random_state).integers(_SEED_BOUND))
        self._n_features_out: int = int(k)
        draw_map = _MAPS[self.kind]
        self._map: Map = draw_map(int(k), dim, as_generator(own_seed))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _apply_in_blocks(
    project: Callable[[Any], np.ndarray], X: Any, Y: np.ndarray, block_rows: int, threads: int
) -> None:
    """Fill `Y` with the images of the rows of `X`."""
    blocks = slices(len(Y), block_rows)

    def fill(some_blocks: list[slice]) -> None:
        with np.errstate(invalid="ignore", over="ignore"):  # the caller checks the result
            for rows in some_blocks:
                Y[rows] = project(X[rows].astype(Y.dtype, copy=False))

    if threads == 1:
        fill(blocks)
        return
    with ThreadPoolExecutor(threads) as pool:
        jobs = [pool.submit(fill, blocks[first::threads]) for first in range(threads)]
        for job in jobs:
            job.result()


def _blas_threads() -> int:
    """How many threads a matrix product may use, which is the limit that the caller has set."""
    counts = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    return min(counts, default=1)


# How many dimensions a random projection needs, from the exact law of a projected length.

# The Gaussian law is the orthogonal one as D → ∞. It is computed that way because SciPy's χ²
# distribution is wrong by a factor of 3 in the far lower tail at 10⁹ degrees of freedom.
_INFINITE_DIMENSION = 1e40
_LARGEST_ANSWER = 2**53  # beyond this, floats cannot tell k from k + 1


def _chance_outside(low: float, high: float, k: int, dim: float) -> float:
    """The chance that an orthogonal map multiplies a squared length by under `low` or over `high`.

    That factor is D/k times a Beta(k/2, (D − k)/2) variable.
    """
    if k >= dim:
        return 0.0
    a, b = k / 2, (dim - k) / 2
    too_short = betainc(a, b, low * k / dim)
    too_long = betaincc(a, b, min(high * k / dim, 1))
    return float(too_short + too_long)


def min_dimension(
    n_points: float,
    eps: float,
    *,
    failure: float = 0.05,
    kind: str = "gaussian",
    ambient_dim: int | None = None,
    squared: bool = False,
) -> int:
    r"""The fewest dimensions in which a random projection is likely to keep every distance.

    It is the least k with

    .. math:: \binom{N}{2} \Pr\left( \left| \frac{\|\Phi x\|}{\|x\|} - 1 \right|
        > \varepsilon \right) \le \text{failure}.

    A projection to k dimensions multiplies a squared distance by χ²(k)/k if it is Gaussian, and by
    (D/k) · Beta(k/2, (D − k)/2) if it is orthogonal. The probability is the exact tail of that law,
    so the guarantee holds for any N points, and only the sum over pairs gives anything away.

    Parameters
    ----------
    n_points : int
        The number of points, N ≥ 2.
    eps : float
        Every distance is to be multiplied by a factor between 1 − `eps` and 1 + `eps`.
    failure : float
        The largest acceptable probability that some pair breaks that promise.
    kind : {"gaussian", "orthogonal"}
        As in `RandomProjection`. The "fast" and "sparse" kinds have no exact law:
        take the Gaussian figure, and check the result with `distortion`.
    ambient_dim : int, optional
        The data's dimension D, which "orthogonal" needs.
    squared : bool
        Apply `eps` to squared distances, as scikit-learn does. That takes about four times the k.

    Returns
    -------
    int
        The target dimension k.

    Raises
    ------
    InputError
        If an argument is out of range, or "orthogonal" comes without `ambient_dim`.

    Warns
    -----
    UserWarning
        If k is not below `ambient_dim`, so that projecting saves nothing. It is still returned.

    References
    ----------
    The Johnson–Lindenstrauss lemma, as told in Verma, "Advances in Manifold Learning", 2008.

    Examples
    --------
    >>> from lib.learning import min_dimension
    >>> min_dimension(10_000, 0.1)
    1878
    >>> min_dimension(
    ...     10_000, 0.1, kind="orthogonal", ambient_dim=14_400, squared=True
    ... )
    4934
    """
    _check_count("n_points", n_points, 2)
    for name, value in ("eps", eps), ("failure", failure):
        if not 0 < value < 1:
            raise InputError(f"{name} must lie strictly between 0 and 1, got {value}")
    if kind not in ("gaussian", "orthogonal"):
        raise InputError(f'kind must be "gaussian" or "orthogonal" for an exact law, got {kind!r}')
    if ambient_dim is not None:
        _check_count("ambient_dim", ambient_dim, 1)
    elif kind == "orthogonal":
        raise InputError('kind="orthogonal" needs ambient_dim, on which its law depends')

    dim = ambient_dim if ambient_dim and kind == "orthogonal" else _INFINITE_DIMENSION
    low, high = (1 - eps, 1 + eps) if squared else ((1 - eps) ** 2, (1 + eps) ** 2)
    allowed_per_pair = 2 * failure / n_points / (n_points - 1)
    answer = _least(lambda k: _chance_outside(low, high, k, dim) <= allowed_per_pair)
    if answer is None:
        raise InputError(f"eps = {eps} is too small: it needs over 2**53 dimensions")
    if ambient_dim is not None and answer >= ambient_dim:
        warnings.warn(
            f"the guarantee needs {answer:,} dimensions and the data have {ambient_dim:,}, so "
            "projecting saves nothing: allow a larger eps, or keep the data as they are",
            stacklevel=2,
        )
    return answer


def _least(suffices: Callable[[int], bool]) -> int | None:
    """The least k ≥ 1 that suffices, by doubling and then bisection, or None if it is too large."""
    enough = 1
    while not suffices(enough):
        enough *= 2
        if enough > _LARGEST_ANSWER:
            return None
    return bisect_left(range(enough + 1), True, lo=enough // 2 + 1, key=suffices)


def _check_count(name: str, value: float, least: int) -> None:
    if not (least <= value < math.inf and value == int(value)):
        raise InputError(f"{name} must be a whole number, at least {least}, got {value}")
