"""Four random maps x ↦ Φx from D dimensions to k.

All are scaled so that E‖Φx‖² = ‖x‖². The ratio ‖Φx‖² / ‖x‖² is then within about √(2/k) of 1,
whatever x and D are. The Johnson–Lindenstrauss lemma applies that to every difference xᵢ − xⱼ.
The two classical maps are k × D matrices. The other two are quicker, and need less memory.
"""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy import fft, linalg, sparse

from lib.geometry import InputError

# A Gaussian matrix with twice as many columns as rows has a condition number near 6. Small ones
# vary more, so they need some columns to spare.
_SPARE_COLUMNS = 16


def gaussian_map(k: int, dim: int, rng: np.random.Generator) -> np.ndarray:
    """Independent N(0, 1/k) entries."""
    return rng.standard_normal((k, dim)) / math.sqrt(k)


def orthogonal_map(k: int, dim: int, rng: np.random.Generator) -> np.ndarray:
    """√(D/k) times the projection onto a uniformly random subspace of dimension k."""
    # Gaussian rows favour no direction, so neither does the subspace that they span.
    rows = rng.standard_normal((k, dim))
    well_conditioned = dim >= 2 * k + _SPARE_COLUMNS
    basis = gram_schmidt_by_cholesky(rows) if well_conditioned else gram_schmidt(rows)
    return basis * math.sqrt(dim / k)


def gram_schmidt(rows: np.ndarray) -> np.ndarray:
    """Orthonormal rows with the same span, by a QR factorisation."""
    q, r = np.linalg.qr(rows.T)
    # QR leaves each row's sign open. Gram–Schmidt's choice keeps the basis uniformly random.
    return (q * np.sign(np.diag(r))).T


def gram_schmidt_by_cholesky(rows: np.ndarray) -> np.ndarray:
    """The same, as L⁻¹A where AAᵀ = LLᵀ. It is quicker, but squares the condition number."""
    lower = np.linalg.cholesky(rows @ rows.T)
    return linalg.solve_triangular(lower, np.eye(len(rows)), lower=True) @ rows


# A saved map is checked, since a file can hold anything.

Arrays = Mapping[str, np.ndarray]


def stored(
    arrays: Arrays, name: str, shape: tuple[int, ...], below: int | np.ndarray | None = None
) -> np.ndarray:
    """The finite array `name` of this shape. With `below`, it holds whole numbers in [0, below)."""
    array = np.asarray(arrays.get(name))
    if array.shape == shape and array.dtype.kind in ("f" if below is None else "biu"):
        valid = np.isfinite(array) if below is None else (array >= 0) & (array < below)
        if valid.all():
            return array
    raise InputError(f"the saved map's {name!r} is missing or damaged")


# A random map from D dimensions to k that takes O(D) memory and O(D log k) time a point.
#
# Cut x into segments of about k entries, turn each by a random rotation of its own, and add them
# up. The rotations are independent, so the cross terms have mean 0 and E‖Φx‖² = ‖x‖². Each is
# cheap:
#
# 1. Random signs, which spread a smooth segment over all frequencies.
# 2. A Fourier transform, which spreads a sparse segment over all entries.
# 3. A random choice of k entries, in random order, with random signs again.


class FourierMap:
    """One draw of the map. Calling it takes a block of shape (n, D) to (n, k)."""

    def __init__(self, k: int, dim: int, rng: np.random.Generator) -> None:
        # Pairs of entries are read as complex numbers, whose transform is the quickest.
        length = 1 if k == 1 else 2 * fft.next_fast_len(math.ceil(k / 2))
        first_signs = rng.choice(np.array([-1, 1], np.float32), dim)
        positions = np.tile(np.arange(length), (math.ceil(dim / length), 1))
        picks = rng.permuted(positions, axis=1)[:, :k]
        self._assemble(length, first_signs, picks, rng.choice([-1, 1], picks.shape))

    def _assemble(
        self, length: int, first_signs: np.ndarray, picks: np.ndarray, second_signs: np.ndarray
    ) -> None:
        segment_count, k = picks.shape
        self._segment_length, self._padded_dim = length, segment_count * length
        self._first_signs = first_signs.astype(np.float32)
        self._chosen = picks.astype(int) + length * np.arange(segment_count)[:, None]
        # The scale makes up for the entries that were not chosen.
        self._weights = second_signs * math.sqrt(length / k)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """All that was drawn, in about 4 bytes a column."""
        length = self._segment_length
        return {
            "segment_length": np.array(length),
            "first_positive": self._first_signs > 0,
            "places": (self._chosen % length).astype(np.min_scalar_type(length)),
            "second_positive": self._weights > 0,
        }

    @classmethod
    def from_arrays(cls, k: int, dim: int, arrays: Arrays) -> Self:
        """The map that gave these arrays."""
        length = int(stored(arrays, "segment_length", (), below=2 * k + 1))
        if length < k or (length > 1 and length % 2):
            raise InputError("the saved map's 'segment_length' is damaged")
        shape = math.ceil(dim / length), k
        first_signs = np.where(stored(arrays, "first_positive", (dim,), below=2), 1, -1)
        picks = stored(arrays, "places", shape, below=length)
        second_signs = np.where(stored(arrays, "second_positive", shape, below=2), 1, -1)
        restored = cls.__new__(cls)
        restored._assemble(length, first_signs, picks, second_signs)
        return restored

    def __call__(self, block: Any) -> np.ndarray:
        spectra = self._transform_segments(self._signed_and_padded(block))
        chosen = spectra.take(self._chosen, axis=1, mode="wrap")  # "wrap" spares a bounds check
        return np.einsum("nsk,sk->nk", chosen, self._weights)

    def _signed_and_padded(self, block: Any) -> np.ndarray:
        count, dim = block.shape
        dense = block.toarray() if sparse.issparse(block) else block
        padded = np.empty((count, self._padded_dim), block.dtype)
        np.multiply(dense, self._first_signs, out=padded[:, :dim])
        padded[:, dim:] = 0
        return padded

    def _transform_segments(self, padded: np.ndarray) -> np.ndarray:
        if self._segment_length == 1:
            return padded
        complex_type = np.result_type(padded.dtype, np.complex64)
        segments = padded.reshape(-1, self._segment_length).view(complex_type)
        spectra = fft.fft(segments, norm="ortho", overwrite_x=True)
        return spectra.view(padded.dtype).reshape(padded.shape)


# A random map from D dimensions to k whose cost is set by the input's nonzero entries.
#
# Cut the k outputs into s bands. Each input coordinate goes to one random output in every band,
# with a random sign and the weight 1/√s. So every column of Φ has length exactly 1, and two columns
# meet in only about s²/k outputs. This is the block construction of Kane and Nelson.

# s is this multiple of √k. Two columns then meet in 4 outputs on average, which is enough for their
# inner product to have nearly the tails that it has under the Gaussian map.
_ENTRIES_OVER_ROOT = 2


class SparseMap:
    """One draw of the map. Calling it takes a block of shape (n, D) to (n, k)."""

    def __init__(self, k: int, dim: int, rng: np.random.Generator) -> None:
        widths = self._cut_into_bands(k)
        small = np.min_scalar_type(widths.max())
        self._slots = np.column_stack([rng.integers(w, size=dim, dtype=small) for w in widths])

    def _cut_into_bands(self, k: int) -> np.ndarray:
        """Set where each band starts, and return how many slots it has."""
        self._k = k
        self.entries = min(k, math.ceil(_ENTRIES_OVER_ROOT * math.sqrt(k)))
        # Output i has two slots: 2i for what is added to it, and 2i + 1 for what is subtracted.
        edges = 2 * (np.arange(self.entries + 1) * k // self.entries)
        self._band_starts = edges[:-1].astype(np.int32)
        return np.diff(edges)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """All that was drawn, in s bytes a column."""
        return {"slots": self._slots}

    @classmethod
    def from_arrays(cls, k: int, dim: int, arrays: Arrays) -> Self:
        """The map that gave these arrays."""
        restored = cls.__new__(cls)
        widths = restored._cut_into_bands(k)
        slots = stored(arrays, "slots", (dim, len(widths)), below=widths)
        restored._slots = slots.astype(np.min_scalar_type(widths.max()), copy=False)
        return restored

    def __call__(self, block: Any) -> np.ndarray:
        block = sparse.csr_array(block)
        slots = self._slots.take(block.indices, axis=0) + self._band_starts
        values = np.repeat(block.data / math.sqrt(self.entries), self.entries)
        # Making this dense adds up the values that share a slot, faster than a sparse product.
        parts = values, slots.ravel(), block.indptr * self.entries
        sums = sparse.csr_array(parts, shape=(block.shape[0], 2 * self._k)).toarray()
        return sums[:, ::2] - sums[:, 1::2]

    def matrix(self) -> sparse.csc_array:
        """Φ, of shape (k, D)."""
        rows, is_negative = np.divmod((self._slots + self._band_starts).ravel(), 2)
        values = np.where(is_negative, -1, 1) / math.sqrt(self.entries)
        starts = self.entries * np.arange(len(self._slots) + 1)
        return sparse.csc_array((values, rows, starts), shape=(self._k, len(self._slots)))
