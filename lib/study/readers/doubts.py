"""Warnings about numbers that were read rightly, and may still not mean what they seem to."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from lib.study.points import WarningNote
from lib.study.readers.names import listing

# What instruments and surveys write for "no value": runs of nines, and the ends of number types.
_NINES = [10.0**digits - 10.0**-decimals for digits in range(2, 10) for decimals in range(4)]
_OTHER_CODES = [999.25, 32767, 32768, 2**31, 1e20, 1e30, 1e35, 9.96921e36, 3.402823e38]
_CODES = np.array(_NINES + _OTHER_CODES)
_SINGLE_PRECISION = 2e-7  # how far storage may have moved a code, as a share of it
# A code stands apart from the rest of its column by this share of their range. 99 is an everyday
# number, and has to stand further off.
_GAP, _GAP_BELOW_100 = 0.5, 3
_DROWNING_SHARE = 0.99  # of the variance; the other columns then hardly change who is a neighbour
_MOST_DROWNING = 3  # columns; and several count only if they are under a tenth of all
_FEWEST_ROWS = 5  # fewer may well count up, or vary in one column only, by chance
_INDEX_LEVELS = 3  # ids stand in front, and seldom take more columns than this
_MOST_COORDINATES, _SIDEWAYS_RATIO = 10, 50  # so few rows, so long, are more likely coordinates
_BLOCK_ENTRIES, _FEWEST_BLOCK_ROWS = 10**5, 32  # in the processor's cache, yet worth a call
_FEW_COLUMNS = 100  # with more, NumPy's loop along a row is long enough to be fast


def missing_codes(
    values: Any, names: Sequence[str], name_rows: Callable[[np.ndarray], str]
) -> list[str]:
    """Warn of a number such as −9999 that lies far from the rest of its column."""
    if sparse.issparse(values):
        return []
    ends = np.array([(block.min(axis=1), block.max(axis=1)) for block in _blocks(values)])
    suspects = _is_code(ends[:, 0].min(axis=0)) | _is_code(ends[:, 1].max(axis=0))
    codes, columns, rows = set(), [], np.zeros(len(values), bool)
    for j in np.flatnonzero(suspects).tolist():
        column = values[:, j]
        coded = _is_code(column)
        if coded.all():
            continue
        low, high = column[~coded].min(), column[~coded].max()
        gap = np.where(abs(column) < 100, _GAP_BELOW_100, _GAP) * (high - low)
        far = coded & ((column < low - gap) | (column > high + gap))
        if far.any():
            codes |= set(column[far].tolist())
            columns.append(names[j])
            rows |= far
    if not codes:
        return []
    shown = ",".join(_shortest(code) for code in sorted(codes))
    return [
        WarningNote(
            f"{shown} was read as a value, but may stand for a missing one, in "
            f"{listing(columns, 10)}: {name_rows(np.flatnonzero(rows))}. "
            f"If it does, set missing to {shown}, and set drop_incomplete."
        )
    ]


def _is_code(values: np.ndarray) -> np.ndarray:
    sizes = abs(values)
    return np.any([abs(sizes - code) <= _SINGLE_PRECISION * code for code in _CODES], axis=0)


def _shortest(code: float) -> str:
    is_single = float(np.float32(code)) == code and (code % 1 or abs(code) > 2**53)
    return str(np.float32(code) if is_single else code).removesuffix(".0")


def column_variances(values: Any) -> np.ndarray:
    """Each column's variance, without a second copy of the table."""
    count, width = values.shape
    if sparse.issparse(values):
        return np.maximum(values.power(2).mean(axis=0) - values.mean(axis=0) ** 2, 0)
    sums, squares = np.zeros(width), np.zeros(width)
    with np.errstate(over="ignore", invalid="ignore"):
        for block in _blocks(values):
            shifted = block - values[0, :, None]  # or a large offset would cancel
            sums += shifted.sum(axis=1)
            squares += np.einsum("ij,ij->i", shifted, shifted)
        return np.maximum(squares / count - (sums / count) ** 2, 0)


def _blocks(values: np.ndarray) -> Iterator[np.ndarray]:
    """Some rows at a time, transposed. NumPy sums along a few columns faster in a copy."""
    step = max(_FEWEST_BLOCK_ROWS, _BLOCK_ENTRIES // values.shape[1])
    for start in range(0, len(values), step):
        block = values[start : start + step].T
        yield block.copy() if len(block) < _FEW_COLUMNS else block


def drowning(variances: np.ndarray, names: Sequence[str], n_rows: int) -> list[str]:
    """Warn if one column, or a few among many, hold nearly all the variance."""
    varying = np.count_nonzero(variances)
    if varying < 2 or n_rows < _FEWEST_ROWS or not np.isfinite(variances.sum()):
        return []
    largest = np.argsort(-variances)[: np.clip(varying // 10, 1, _MOST_DROWNING)]
    shares = np.cumsum(variances[largest]) / variances.sum()
    if shares[-1] < _DROWNING_SHARE:
        return []
    count = np.argmax(shares >= _DROWNING_SHARE) + 1
    shown = listing([repr(names[j]) for j in largest[:count]])
    subject = f"column {shown} holds" if count == 1 else f"columns {shown} hold"
    return [
        WarningNote(
            f"{subject} {shares[count - 1]:.1%} of the variance, which drowns the rest. "
            "List a time or a counter in ids. If the units differ, set standardize."
        )
    ]


def counters(values: Any, names: Sequence[str]) -> list[str]:
    """Warn of a leading column that runs 1, 2, 3, …, once or over and over."""
    count, width = values.shape
    if sparse.issparse(values) or count < _FEWEST_ROWS or width < 2:
        return []
    for name, column in zip(names, values[:, :_INDEX_LEVELS].T, strict=False):
        if column[0] % 1 or column[1] != column[0] + 1:
            continue
        period = min(column.max() - column[0] + 1, count)
        if (column - column[0] == np.arange(count) % period).all():
            return [
                WarningNote(
                    f"column {name!r} counts up row by row, and was used as a coordinate. "
                    "If it names the rows, list it in ids, with any other column that does."
                )
            ]
    return []


def sideways(shape: tuple[int, int], transposed: bool) -> list[str]:
    """Warn of a table with a few very long rows."""
    count, width = shape
    if count > _MOST_COORDINATES or width < _SIDEWAYS_RATIO * count:
        return []
    return [
        WarningNote(
            f"this is only {count} point(s), of {width:,} coordinates each. If it should be "
            f"{width:,} points, set transpose to {str(not transposed).lower()}."
        )
    ]
