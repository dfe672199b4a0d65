"""What every kind of file is opened as, and how the user's options pick from it."""

import csv
import difflib
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lib.geometry import InputError
from lib.study.points import Positions
from lib.study.readers.cells import kind, may_be_label, may_name_rows, to_float

# Past these sizes a file would not fit in a laptop's memory once it is read.
MOST_TEXT_BYTES = 500 * 10**6
MOST_NUMBERS = 500 * 10**6
_LONGEST_SPARSE_SIDE = 2**27  # SciPy keeps a number for each row or column, filled or not
_MOST_NUMBERS_LISTED = 10  # so that a note stays one line long
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass
class Options:
    """The arguments that the readers share, as `read_points` describes them."""

    columns: Any = None
    variable: str | None = None
    transpose: Any = None
    labels: Any = None
    header: Any = None
    ids: Any = None
    missing: Any = None
    drop_incomplete: bool = False
    groups: Any = None
    times: Any = None
    decimal: str | None = None
    weights: Any = None
    is_coordinate: Callable[[str], bool] | None = None  # if the reader picks columns by name

    def __post_init__(self) -> None:
        self.variable = str(self.variable) if given(self.variable) else None
        self.transpose = truth("transpose", self.transpose) if given(self.transpose) else None
        self.drop_incomplete = truth("drop_incomplete", self.drop_incomplete)
        if not given(self.header) or self.header == "auto":
            self.header = None
        else:  # from here on, the number of its lines
            is_count = str(self.header).isdecimal()
            self.header = int(self.header if is_count else truth("header", self.header))
        if given(self.decimal) and self.decimal not in (".", ","):
            raise InputError(f'decimal must be "." or ",", got {self.decimal!r}')
        codes = self.missing if given(self.missing) else []
        codes = re.split("[,;]", codes) if isinstance(codes, str) else np.ravel(codes)
        codes = [str(code).strip() for code in codes]
        self.missing_numbers = [to_float(code) for code in codes if kind(code) == "number"]
        self.missing_words = {code for code in codes if code and kind(code) != "number"}

    def is_missing(self, cell: str) -> bool:
        if self.missing_numbers and kind(cell) == "number":
            return to_float(cell) in self.missing_numbers
        return cell in self.missing_words

    def naming_columns(self, header: list[str] | None, names: Sequence[str]) -> list[int]:
        """The columns that may hold ids or labels. They stay as written, or 007 would become 7."""
        found = [
            j for j, name in enumerate(header or []) if may_name_rows(name) or may_be_label(name)
        ]
        if self.transpose:
            return [0, *found]
        if given(self.ids):
            found += find_columns(names, self.ids, "ids")
        for parameter, wanted in ("labels", self.labels), ("groups", self.groups):
            if given(wanted) and not np.ndim(wanted):
                found += find_columns(names, [wanted], parameter)
        return found

    def unused_columns(self, names: Sequence[str]) -> list[int]:
        """The columns that their names show to be no coordinates. The results repeat them."""
        if self.transpose:
            return []
        everything = used = set(range(len(names)))
        if given(self.columns):
            try:
                used = set(find_columns(names, self.columns, "columns"))
            except InputError:  # it may name the parts of a vector, which come later
                return []
        elif self.is_coordinate:
            used = {j for j in everything if self.is_coordinate(names[j])} or everything
        if given(self.weights) and not np.ndim(self.weights):
            used = used - set(find_columns(names, [self.weights], "weights"))
        return sorted(everything - used)


@dataclass(frozen=True)
class Table:
    """Columns of text and of numbers, and what the file says about them."""

    numbers: Any  # an array or a sparse matrix: the columns that are not in `texts`, in order
    texts: dict[int, np.ndarray] = field(default_factory=dict)  # by position
    header: list[str] | None = None
    units: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    variable: str | None = None
    index: tuple[int, ...] = ()  # columns that the format itself marks as naming the rows
    annotations: tuple[int, ...] = ()  # columns that it keeps apart from the measurements
    vectors: tuple[str, ...] = ()  # columns that held a vector in each row, now name[0], name[1], …
    lines: np.ndarray | None = None  # of each row, in a text file or a sheet
    written: Callable[[int], list[str]] | None = None  # a row's cells, as that file has them
    decimal: str | None = "."
    caption: str = ""  # all that stands above its first row
    row_names: np.ndarray | None = None  # once it is transposed: what the header called each point
    shares: Any = 1.0  # each row's share of its weight, if several rows come from one record
    phases: dict[str, tuple[str, str | None]] = field(default_factory=dict)  # name, point group

    @property
    def shape(self) -> tuple[int, int]:
        return self.numbers.shape[0], self.numbers.shape[1] + len(self.texts)

    @property
    def names(self) -> Sequence[str]:
        return column_names(self.header, self.shape[1])

    def block(self, columns: Sequence[int]) -> Any:
        """Some of the columns of numbers. Asking for all of them makes no copy."""
        if columns == range(self.shape[1]):
            return self.numbers
        positions = np.array(columns, int) - np.searchsorted(sorted(self.texts), columns)
        everything = len(positions) == self.numbers.shape[1] and (np.diff(positions) > 0).all()
        return self.numbers if everything else self.numbers[:, positions]

    def text(self, j: int) -> np.ndarray:
        """Any column, as strings."""
        if j in self.texts:
            return self.texts[j]
        return dense(self.block([j]))[:, 0].astype(str).astype(object)

    def floats(self, j: int) -> np.ndarray:
        """Any column as numbers, with NaN for all else. Good enough to tell what it is for."""
        if j not in self.texts:
            return dense(self.block([j]))[:, 0].astype(float)
        codes, cells = pd.factorize(self.texts[j])
        numbers = [to_float(c) if kind(c) in ("number", "comma") else np.nan for c in cells]
        return np.array(numbers)[codes]


def from_frame(frame: pd.DataFrame, options: Options) -> Table:
    """A pandas table. An index of its own comes first."""
    if frame.empty:
        raise InputError("it has no rows")
    own_index = not isinstance(frame.index, pd.RangeIndex) or frame.index.name is not None
    index = tuple(range(frame.index.nlevels if own_index else 0))
    frame = frame.reset_index(allow_duplicates=True) if own_index else frame
    header = [str(name) for name in frame.columns]
    dtypes = [dtype.kind for dtype in frame.dtypes]
    numeric = np.isin(dtypes, list("iuf"))
    numeric[[*index, *options.naming_columns(header, header)]] = False
    # As a float, a left-out 7 would come back as 7.0, and a long one would lose digits.
    numeric[[j for j in options.unused_columns(header) if dtypes[j] != "f"]] = False
    objects = {int(j): frame.iloc[:, j].to_numpy(object) for j in np.flatnonzero(~numeric)}
    numbers = frame.loc[:, numeric].to_numpy(float, na_value=np.nan)
    table = with_vectors(Table(numbers, objects, header, index=index))
    return replace(table, texts={j: as_text(cells) for j, cells in table.texts.items()})


def with_vectors(table: Table) -> Table:
    """The table with each column of vectors replaced by one for each part, after the others."""
    found = {j: _stacked(cells) for j, cells in table.texts.items()}
    vectors = {j: parts for j, parts in found.items() if parts is not None}
    if not vectors:
        return table
    names = table.names
    kept = [j for j in range(len(names)) if j not in vectors]
    header = [(table.header or names)[j] for j in kept]
    header += [f"{names[j]}[{k}]" for j, parts in vectors.items() for k in range(parts.shape[1])]
    return replace(
        table,
        numbers=np.hstack([table.numbers, *vectors.values()]),
        texts={kept.index(j): cells for j, cells in table.texts.items() if j not in vectors},
        header=header,
        units={},
        written=None,
        annotations=tuple(range(len(kept))),
        vectors=tuple(names[j] for j in vectors),
    )


def _stacked(cells: np.ndarray) -> np.ndarray | None:
    """A column of lists of numbers, all of one length, as a matrix. An absent list gives NaN."""
    rows = {}
    for i, cell in enumerate(cells):
        if isinstance(cell, str) and kind(cell) == "vector":
            cell = cell[1:-1].replace(",", " ").split()
        elif not isinstance(cell, list | tuple | np.ndarray):
            if pd.isna(cell) or cell == "":
                continue
            return None
        elif np.asarray(cell).dtype.kind not in "biuf":
            return None
        rows[i] = np.ravel(cell)
    if len(lengths := set(map(len, rows.values()))) != 1 or 0 in lengths:
        return None
    matrix = np.full((len(cells), *lengths), np.nan)
    matrix[list(rows)] = list(rows.values())
    return matrix


def from_array(array: Any, options: Options, *, matlab: bool = False) -> Table:
    """An array with one point a row, or a slice. With `transpose`, a stack's last axis counts."""
    if array.dtype.names:
        records = array.astype(array.dtype.newbyteorder("=")).ravel()
        fields = {name: records[name] for name in array.dtype.names}
        columns = {name: list(part) if part.ndim > 1 else part for name, part in fields.items()}
        return from_frame(pd.DataFrame(columns), options)
    if array.dtype.kind not in "biuf" or array.ndim == 0 or 0 in array.shape:
        raise InputError(
            f"it holds {array.dtype} of shape {array.shape}: save rows of real numbers"
        )
    if sparse.issparse(array):
        within(max(array.shape), _LONGEST_SPARSE_SIDE, "rows or columns")
        if hasattr(array, "check_format"):  # an index out of range would crash the interpreter
            array.check_format()
        return Table(sparse.csr_array(array.reshape(array.shape[0], -1)))
    if array.ndim <= 2:
        return Table(array.reshape(len(array), -1))
    first, second, *_ = array.shape
    last = array.shape[-1]
    is_open = matlab and options.transpose is None
    if options.transpose or is_open and first == second < last:  # as MATLAB stacks square images
        note = f"Each slice of shape {array.shape[:-1]} along the last axis is one point."
        columns = array.reshape(-1, last)
        return Table(columns if options.transpose else columns.T, notes=[note])
    if is_open and not first != second == last:
        raise InputError(
            f"it holds a stack of shape {array.shape}: set transpose to true for {last:,} points "
            f"along the last axis, as MATLAB usually stacks them, or to false for {first:,}"
        )
    note = f"Each slice of shape {array.shape[1:]} along the first axis is one point."
    return Table(array.reshape(first, -1), notes=[note])


def dense(values: Any) -> np.ndarray:
    return values.toarray() if sparse.issparse(values) else values


def as_text(column: Any) -> np.ndarray:
    """Any values as strings. Bytes are decoded, and a missing value is blank."""

    def spelled(value: Any) -> str:
        return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()

    return np.where(pd.isna(column), "", np.array([spelled(value) for value in column], object))


def column_names(header: list[str] | None, width: int) -> Sequence[str]:
    """A column without a name is called by its position, from 0."""
    if header is None:
        return Positions(range(width))
    return [name or str(j) for j, name in enumerate(header)]


def find_columns(names: Sequence[str], wanted: Any, parameter: str) -> list[int]:
    """Positions from names, positions and ranges such as "2:5", in a list or a comma string."""
    if isinstance(wanted, str) and (isinstance(names, Positions) or wanted not in names):
        wanted = [item.strip() for item in next(csv.reader([wanted], skipinitialspace=True))]
    items = [wanted] if np.ndim(wanted) == 0 else wanted
    by_name: dict[str, list[int]] = {}
    for j, name in enumerate([] if isinstance(names, Positions) else names):
        by_name.setdefault(name.lower(), []).append(j)
    found = [j for item in items for j in _find_one(names, by_name, item, parameter)]
    if not 0 < len(found) == len(set(found)):
        raise InputError(f"{parameter} must name at least one column, and none twice")
    return found


def _find_one(
    names: Sequence[str], by_name: dict[str, list[int]], item: Any, parameter: str
) -> list[int]:
    count = len(names)
    if isinstance(item, str) and (matches := by_name.get(item.lower())):
        matches = [j for j in matches if names[j] == item] or matches
        if len(matches) > 1:
            raise InputError(f"columns {matches} are all called {item!r}: give a position")
        return matches
    if f"{item}[0]".lower() in by_name:
        return [j for j, name in enumerate(names) if name.lower().startswith(f"{item}[".lower())]
    if span := re.fullmatch(r"(\d+)(:(\d*))?", str(item)):
        first, is_range = int(span[1]), bool(span[2])
        stop = int(span[3] or count) if is_range else first + 1
        if first < stop <= count:
            return list(range(first, stop))
    nearest = difflib.get_close_matches(str(item), names, n=1) if by_name else []
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"it has {listing(names)}"
    raise InputError(
        f"there is no column {item!r} for {parameter} (positions run from 0 to {count - 1}): {hint}"
    )


def pick(names: Collection[str], wanted: str | None, what: str, parameter: str = "variable") -> str:
    """The name that is `wanted`, or else the only one."""
    if not names:
        raise InputError(f"it holds no {what} of numbers")
    if wanted in names or not wanted and len(names) == 1:
        return wanted or next(iter(names))
    problem = f"it has no {wanted!r} among its {what}" if wanted else f"it holds several {what}"
    raise InputError(f"{problem}: set {parameter} to one of {listing(list(names))}")


def given(option: Any) -> bool:
    """Whether an option is set. A notebook leaves one unset with an empty string."""
    return option is not None and not (isinstance(option, str | list | tuple) and not option)


def truth(name: str, value: Any) -> bool:
    """A switch. Plain papermill hands over the word "false", which Python would take as true."""
    if not given(value):
        return False
    if str(value).lower() not in _TRUTHS:
        raise InputError(f"{name} must be true or false, got {value!r}")
    return _TRUTHS[str(value).lower()]


def within(size: int, limit: int = MOST_NUMBERS, unit: str = "numbers") -> None:
    if size > limit:
        raise InputError(f"it holds {size:,} {unit}, past the limit of {limit:,}: take a subset")


def from_extra(package: str) -> ModuleType:
    """A heavy package that only some formats need."""
    try:
        return import_module(package)
    except ImportError:
        raise InputError(
            f'this format needs {package}, of the "formats" extra: '
            'run pip install ".[formats]" in a clone'
        ) from None


def listing(names: Any, most: int = 60) -> str:
    """Names or numbers joined by commas, cut short if they would fill the screen."""
    shown = ", ".join(map(str, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def few(numbers: Any) -> str:
    """Numbers of lines or rows, joined by commas and cut short."""
    return listing(numbers, _MOST_NUMBERS_LISTED)
