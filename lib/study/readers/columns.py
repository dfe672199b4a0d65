"""Deciding which columns of a file are coordinates, and which of its rows are complete."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lib.geometry import InputError
from lib.study.points import WarningNote
from lib.study.readers.arrays import ARCHIVES
from lib.study.readers.cells import NUMERIC, kind
from lib.study.readers.formats import open_labels, open_table
from lib.study.readers.names import few, find_columns, listing, may_name_rows, names_rows
from lib.study.readers.numerals import to_numbers
from lib.study.readers.options import Options, given
from lib.study.readers.table import Table, as_text, dense, from_cells

# A column is text if it has this many words for each number. That is far past a majority, so that
# a damaged column is reported, and not left out.
_WORDS_FOR_A_NUMBER = 10
_GLANCE = 1000  # cells, evenly spread; if all are words, the rest of a long column is not read
_LONGEST_QUOTE = 40  # characters of a bad cell that a message repeats


class Columns:
    """A file's table with one point a row, and the part that each column plays."""

    def __init__(self, path: Any, options: Options) -> None:
        self.path, self._options = path if isinstance(path, Path) else None, options
        self.variable, self.labels_from = options.variable, None
        self._table = self._as_saved = open_table(path, options)
        if options.transpose:
            self._kept = _measurements(self._as_saved, _ids(self._as_saved))
            self._table = _transposed(self._as_saved, self._kept)
        table = self._table
        self.names, self.header, self.lines = table.names, table.header, table.lines
        self.count = table.shape[0]
        declared = find_columns(self.names, options.ids, "ids") if given(options.ids) else []
        self.ids = sorted({*declared, *_ids(table)})
        self.declared = declared
        self.labels, self._label_columns = None, []
        if np.ndim(wanted := options.labels) and len(wanted) == self.count:
            self.labels = as_text(np.asarray(wanted))
        elif given(wanted):
            self.labels_from = str(wanted)
            is_column = table.annotations or wanted in self.names or str(wanted).isdigit()
            if self.path and path.suffix.lower() in ARCHIVES and not is_column:
                self.labels = open_labels(path, wanted, self.count)
            else:
                self._label_columns = find_columns(self.names, [wanted], "labels")[:1]
                self.labels_from = self.names[self._label_columns[0]]
                self.labels = table.text(self._label_columns[0])

    def chosen(self) -> list[int]:
        """The columns that the user named, or else all that hold measurements."""
        if given(self._options.columns):
            return find_columns(self.names, self._options.columns, "columns")
        return _measurements(self._table, self.ids + self._label_columns)

    def place(self, i: int, j: int) -> str:
        """Where a cell stands in the file."""
        if self._options.transpose:
            i, j = j, self._kept[i]
        lines = self._as_saved.lines
        row = f"row {i} (from 0)" if lines is None else f"line {lines[i]}"
        return f"{row}, column {self._as_saved.names[j]!r}"

    def name_rows(self, rows: np.ndarray) -> str:
        """Where some points stand in the file."""
        plural = "s" if len(rows) > 1 else ""
        if self._options.transpose:
            return f"column{plural} {few(np.array(self._kept)[rows])} (from 0)"
        if self.lines is None:
            return f"row{plural} {few(rows)} (from 0)"
        return f"line{plural} {few(self.lines[rows])}"

    def values(self, used: list[int]) -> tuple[Any, np.ndarray, list[str]]:
        """The complete rows of some columns as floats, the numbers of those rows, and the notes."""
        values, notes = self._floats(used)
        rows, columns = _gaps(values, self._options.missing_numbers)
        incomplete = np.unique(rows)
        if len(incomplete) == 0:
            return values, np.arange(self.count), notes
        # A row with nothing in it at all is no observation, and is left out without being asked.
        empty = np.full(self.count, self._table.numbers.shape[1] == 0)
        for cells in self._table.texts.values():
            empty &= cells == ""
        damaged = ~empty[rows]
        if damaged.any() and not self._options.drop_incomplete:
            raise self._error(
                rows[damaged][0],
                used[columns[damaged][0]],
                "is not a finite number, so its row is incomplete. Mend it, set drop_incomplete to "
                "leave such rows out, or set columns to leave that column out",
            )
        complete = np.setdiff1d(np.arange(self.count), incomplete)
        if len(complete) == 0:
            worst = self.names[used[np.bincount(columns).argmax()]]
            raise InputError(f"every row lacks a value, most often in {worst!r}: set columns")
        notes.append(
            WarningNote(
                f"{len(incomplete):,} of {self.count:,} rows were left out as incomplete, and "
                f"stay empty in the results: {self.name_rows(incomplete)}. "
                "An estimator's warning counts its rows without them."
            )
        )
        return values[complete], complete, notes

    def frame(self, columns: list[int]) -> pd.DataFrame:
        """Some columns as the file has them. Those of a sparse matrix are too many to keep."""
        table = self._table
        numeric = [j for j in columns if j not in table.texts]
        frame = pd.DataFrame({j: table.texts[j] for j in columns if j in table.texts})
        frame = frame.reindex(range(self.count))
        if numeric and not sparse.issparse(table.numbers):
            block = table.block(numeric)
            native = block.astype(block.dtype.newbyteorder("="))
            frame = frame.join(pd.DataFrame(native, columns=numeric)).sort_index(axis=1)
        frame = frame.set_axis([self.names[j] for j in frame.columns], axis=1)
        if table.row_names is not None:
            frame.insert(0, "column", table.row_names, allow_duplicates=True)
        return frame

    def _floats(self, used: list[int]) -> tuple[Any, list[str]]:
        table = self._table
        textual = [j for j in used if j in table.texts]
        block = table.block([j for j in used if j not in table.texts])
        if not textual:
            if sparse.issparse(block):
                return block.astype(float), list(table.notes)
            # A file that is mapped into memory must be copied, or it could change under us.
            copy = True if isinstance(block, np.memmap) else None
            return np.array(block, float, order="C", copy=copy), list(table.notes)

        def refuse(bad: np.ndarray, problem: str) -> None:
            if bad.any():
                i, j = np.argwhere(bad)[0]
                raise self._error(i, textual[j], problem)

        cells = np.column_stack([table.texts[j] for j in textual])
        values, is_text = np.empty((self.count, len(used))), np.isin(used, textual)
        values[:, is_text], notes = to_numbers(cells, table.delimiter, refuse)
        values[:, ~is_text] = dense(block)
        return values, table.notes + notes

    def _error(self, i: int, j: int, problem: str) -> InputError:
        cell = self._table.text(j)[i]
        shown = repr(cell[:_LONGEST_QUOTE]) if cell else "a blank"
        if cell == "nan" and j not in self._table.texts:
            shown = "a blank or NaN"
        return InputError(f"{self.place(i, j)}: {shown} {problem}")


def _ids(table: Table) -> list[int]:
    """The columns that the format, or their own names, show to be ids."""
    header = table.header or []
    candidates = [j for j in table.texts if header and may_name_rows(header[j])]
    return sorted({*table.index, *(j for j in candidates if names_rows(header, j, table.texts[j]))})


def _measurements(table: Table, set_aside: list[int]) -> list[int]:
    """The columns that are neither text, nor empty, nor set aside."""

    def holds_numbers(cells: np.ndarray) -> bool:
        if all(kind(cell) == "word" for cell in cells[:: 1 + len(cells) // _GLANCE]):
            return False
        tally: Counter[str] = Counter()
        for cell, count in Counter(cells).items():
            tally[kind(cell)] += count
        return _WORDS_FOR_A_NUMBER * sum(tally[name] for name in NUMERIC) > tally["word"]

    excluded = {*set_aside, *table.annotations}
    if table.header and not sparse.issparse(table.numbers) and table.numbers.dtype.kind == "f":
        numeric = np.setdiff1d(np.arange(table.shape[1]), list(table.texts))
        blank_first = numeric[np.isnan(table.numbers[0])].tolist()
        excluded |= {j for j in blank_first if np.isnan(table.block([j])).all()}
    return [
        j
        for j in range(table.shape[1])
        if j not in excluded and (j not in table.texts or holds_numbers(table.texts[j]))
    ]


def _transposed(table: Table, kept: list[int]) -> Table:
    """The columns `kept` as rows. A first column of names becomes the header, and the reverse."""
    if not kept:
        raise InputError(f"no column holds numbers; it has {listing(table.names)}")
    names, notes = table.names, list(table.notes)
    naming = [0] if kept[0] > 0 else table.index
    header = list(table.text(naming[0])) if naming else None
    if aside := [names[j] for j in sorted(set(range(len(names))) - set(kept))]:
        notes.append(f"Left out before transposing: {listing(aside)}.")
    if any(j in table.texts for j in kept):
        turned = from_cells(np.stack([table.text(j) for j in kept]))
        numbers, texts = turned.numbers, turned.texts
    else:
        numbers, texts = table.block(kept).T, {}
    if sparse.issparse(numbers):
        numbers = numbers.tocsr()
    ids = None if table.header is None else np.array([names[j] for j in kept], object)
    return Table(numbers, texts, header, delimiter=table.delimiter, notes=notes, row_names=ids)


def _gaps(values: Any, codes: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each entry that is not finite, or is one of `codes`."""
    # A code such as −9999.99 is no longer itself once it has been stored in single precision.
    rounded = [float(np.float32(code)) for code in codes if code % 1 or abs(code) > 2**53]
    stored = values.tocoo() if sparse.issparse(values) else None
    entries = values if stored is None else stored.data
    gaps = ~np.isfinite(entries)
    for code in codes + rounded:
        gaps |= entries == code
    if not gaps.any():  # far quicker than looking for places
        return np.empty(0, int), np.empty(0, int)
    rows, columns = np.nonzero(gaps) if stored is None else (stored.row[gaps], stored.col[gaps])
    return rows, columns
