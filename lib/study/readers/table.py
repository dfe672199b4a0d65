"""What every kind of file is opened as."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lib.geometry import InputError
from lib.study.points import WarningNote
from lib.study.readers.names import naming_columns, unused_columns
from lib.study.readers.options import Options


@dataclass(frozen=True)
class Table:
    """Columns of text and of numbers, and where each row stands in the file."""

    numbers: Any  # an array or a sparse matrix: the columns that are not in `texts`, in order
    texts: dict[int, np.ndarray] = field(default_factory=dict)  # by position
    header: list[str] | None = None
    lines: np.ndarray | None = None
    delimiter: str = ""
    notes: list[str] = field(default_factory=list)
    index: tuple[int, ...] = ()  # columns that the format itself marks as naming the rows
    annotations: tuple[int, ...] = ()  # columns that it keeps apart from the measurements
    row_names: np.ndarray | None = None  # once it is transposed: what the header called each point

    @property
    def shape(self) -> tuple[int, int]:
        return self.numbers.shape[0], self.numbers.shape[1] + len(self.texts)

    @property
    def names(self) -> list[str]:
        """A column without a name is called by its position, from 0."""
        return [name or str(j) for j, name in enumerate(self.header or [""] * self.shape[1])]

    def block(self, columns: list[int]) -> Any:
        """Some of the columns of numbers. Asking for all of them makes no copy."""
        places = np.array(columns, int) - np.searchsorted(sorted(self.texts), columns)
        everything = np.array_equal(places, np.arange(self.numbers.shape[1]))
        return self.numbers if everything else self.numbers[:, places]

    def text(self, j: int) -> np.ndarray:
        """Any column, as strings."""
        if j in self.texts:
            return self.texts[j]
        return dense(self.block([j]))[:, 0].astype(str).astype(object)


def dense(values: Any) -> np.ndarray:
    return values.toarray() if sparse.issparse(values) else values


def as_text(column: Any) -> np.ndarray:
    """Any values as strings. Bytes are decoded, and a missing value is blank."""

    def spelled(value: Any) -> str:
        return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()

    return np.where(pd.isna(column), "", np.array([spelled(value) for value in column], object))


def from_cells(cells: np.ndarray, **facts: Any) -> Table:
    """A table whose cells are all strings."""
    return Table(np.empty((len(cells), 0)), dict(enumerate(cells.T)), **facts)


def from_frame(frame: pd.DataFrame, options: Options) -> Table:
    """A pandas table. An index of its own comes first."""
    if frame.empty:
        raise InputError("it has no rows")
    own_index = not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None
    index = tuple(range(frame.index.nlevels if own_index else 0))
    frame = frame.reset_index(allow_duplicates=True) if own_index else frame
    header = [str(name) for name in frame.columns]
    numeric = np.array([dtype.kind in "iuf" for dtype in frame.dtypes])
    numeric[[*index, *naming_columns(header, header, options)]] = False
    # As a float, a left-out 7 would come back as 7.0, and a long one would lose digits.
    whole = [j for j in unused_columns(header, options) if frame.dtypes.iloc[j].kind != "f"]
    numeric[whole] = False
    texts = {int(j): as_text(frame.iloc[:, j].astype(object)) for j in np.flatnonzero(~numeric)}
    return Table(frame.loc[:, numeric].to_numpy(float, na_value=np.nan), texts, header, index=index)


def from_array(array: Any, *, transpose: bool = False, matlab: bool = False) -> Table:
    """An array with one point a row, or a slice. With `transpose`, a stack's last axis counts."""
    if array.dtype.names and array.ndim == 1:
        cells = np.column_stack([as_text(array[name].tolist()) for name in array.dtype.names])
        return from_cells(cells, header=list(array.dtype.names))
    if array.dtype.kind not in "biuf" or array.ndim == 0 or 0 in array.shape:
        raise InputError(
            f"it holds {array.dtype} of shape {array.shape}: save rows of real numbers"
        )
    if sparse.issparse(array):
        return Table(sparse.csr_array(array.reshape(array.shape[0], -1)))
    if array.ndim <= 2:
        return Table(array.reshape(len(array), -1))
    if transpose:
        note = f"Each slice of shape {array.shape[:-1]} along the last axis is one point."
        return Table(array.reshape(-1, array.shape[-1]), notes=[note])
    note = (
        f"Each slice of shape {array.shape[1:]} along the first axis is one point. "
        f"Set transpose for {array.shape[-1]:,} points along the last"
    )
    note = WarningNote(f"{note}, as MATLAB usually stacks them.") if matlab else f"{note}."
    return Table(array.reshape(len(array), -1), notes=[note])
