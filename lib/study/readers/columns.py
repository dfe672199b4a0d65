"""Deciding which columns of a file are coordinates, and which of its rows are complete."""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lib.geometry import InputError
from lib.geometry.arrays import slices
from lib.study.points import Points, Positions, WarningNote
from lib.study.readers import cells
from lib.study.readers.arrays import ARCHIVES
from lib.study.readers.formats import open_column, open_table
from lib.study.readers.table import (
    Options,
    Table,
    as_text,
    dense,
    few,
    find_columns,
    given,
    listing,
)

# A column is text if it has this many words for each number. That is far past a majority, so that
# a damaged column is reported, and not left out.
_WORDS_FOR_A_NUMBER = 10
_GLANCE = 1000  # distinct cells, evenly spread, show what a long column holds
_RISES_FOR_A_FALL = 4  # a time falls only where a new track starts
_LONGEST_QUOTE = 40  # characters of a bad cell that a message repeats
_MOST_NAMES = 10**5  # more positions than these are spelled out only on demand
# What instruments and surveys write for "no value": runs of nines, and the ends of number types.
_NINES = [10.0**digits - 10.0**-decimals for digits in range(2, 10) for decimals in range(4)]
_CODES = np.array([*_NINES, 999.25, 32767, 32768, 2**31, 1e20, 1e30, 1e35, 9.96921e36, 3.402823e38])
_SINGLE_PRECISION = 2e-7  # how far storage may have moved a code, as a share of it
# A code stands apart from the rest of its column by this share of their range. 99 is an everyday
# number, and has to stand further off.
_GAP, _GAP_BELOW_100 = 0.5, 3
_FEWEST_ROWS = 5  # among fewer, 99 does not stand out
_MANY_COLUMNS = 30  # among more, as of counts or pixels, some column ends at 99 or 999 by chance
_BLOCK_ENTRIES, _FEWEST_BLOCK_ROWS = 10**5, 32  # in the processor's cache, yet worth a call
_FEW_COLUMNS = 100  # with more, NumPy's loop along a row is long enough to be fast


class Columns:
    """A file's table with one point a row, and the part that each column plays."""

    def __init__(self, path: Any, options: Options) -> None:
        self.path, self.options = path if isinstance(path, Path) else None, options
        self.table = self._as_saved = open_table(path, options)
        if options.transpose:
            self._kept = _measurements(
                self._as_saved, _ids(self._as_saved), options, has_points=True
            )
            self.table = _transposed(self._as_saved, self._kept)
        self.names, self.count = self.table.names, self.table.shape[0]
        self.notes = list(self.table.notes)
        self.named_ids = find_columns(self.names, options.ids, "ids") if given(options.ids) else []
        self.ids = sorted({*self.named_ids, *_ids(self.table)})
        # What the user named as labels, groups, times and weights: a column, or else its values.
        self._sources = {
            parameter: self._source(parameter, wanted)
            for parameter in ("labels", "groups", "times", "weights")
            if given(wanted := getattr(options, parameter))
        }

    def chosen(self) -> Sequence[int]:
        """The columns that the user named, or else all that hold measurements."""
        table = self.table
        if given(self.options.columns):
            found = find_columns(self.names, self.options.columns, "columns")
            return [j for j in found if j != self._column("weights")]
        if len(table.vectors) > 1:
            raise InputError(f"it holds several vectors: set columns to {listing(table.vectors)}")
        named = [j for j in map(self._column, self._sources) if j is not None]
        used = _measurements(table, self.ids + named, self.options)
        if table.header is None or sparse.issparse(table.numbers):
            return used
        labels = [j for j in used if cells.may_be_label(self.names[j])]
        labels = [j for j in labels if cells.is_label(self.names[j], table.floats(j))]
        used = self.without(used, labels, "labels")
        times = [j for j in used if cells.may_be_time(self.names[j]) and self._is_time(j)]
        return self.without(used, times, "times")

    def without(self, used: Sequence[int], others: list[int], what: str) -> Sequence[int]:
        """Leave some columns out and say so, unless they are all that there is."""
        if len(others) in (0, len(used)):
            return used
        names = listing([self.names[j] for j in others])
        self.notes.append(f"Left out as {what}: {names}. Set columns to choose otherwise.")
        return np.array(used)[~np.isin(used, others)].tolist()

    def without_gaps(self, used: Sequence[int]) -> Sequence[int]:
        """All of `used`, unless every point has a gap in them: then those that have no gap."""
        rows, columns = _gaps(self._floats(used), self.options.missing_numbers)
        if len(np.unique(rows)) < self.count:
            return used
        gappy = [used[k] for k in np.unique(columns).tolist()]
        return self.without(used, gappy, "incomplete, since every point has a gap")

    def points(self, used: Sequence[int], skipped: np.ndarray | None = None) -> Points:
        """The columns `used` as points, but for the rows that `skipped` marks."""
        if not len(used):
            raise InputError(f"no column holds numbers; it has {listing(self.names)}")
        if (weighing := self._column("weights")) is not None and weighing in used:
            raise InputError(f"{self.names[weighing]!r} is a coordinate: set weights to another")
        values, rows = self._complete(used if weighing is None else [*used, weighing], skipped)
        weights = None
        if weighing is not None:
            values, weights = values[:, :-1], dense(values[:, [-1]])[:, 0]
        elif "weights" in self._sources:
            weights = np.asarray(pd.to_numeric(self._sources["weights"][rows], errors="coerce"))
        is_unused = np.full(0 if len(used) == len(self.names) else len(self.names), True)
        is_unused[used if len(is_unused) else []] = False
        unused = np.flatnonzero(is_unused)
        return Points(
            values,
            self._named(used),
            left_out=self._named(unused),
            labels=self._strings("labels", rows),
            notes=tuple(self.notes),
            path=self.path,
            rows=rows,
            lines=None if self.table.lines is None else self.table.lines[rows],
            ids=tuple(self.names[j] for j in self.ids if j in unused),
            named_ids=tuple(self.names[j] for j in self.named_ids if j in unused),
            others=self._frame(unused),
            weights=None if weights is None else self._checked_weights(weights, rows),
            groups=self._strings("groups", rows),
            times=self._seconds(rows) if "times" in self._sources else None,
            variable=self._as_saved.variable,
            labels_from=self._origin("labels"),
            weights_from=self._origin("weights"),
            groups_from=self._origin("groups"),
            times_from=self._origin("times"),
        )

    def error(self, i: int, j: int, problem: str) -> InputError:
        """A message that starts with where a cell stands in the file, and what it holds."""
        saved = self._as_saved
        i, j = (j, self._kept[i]) if self.options.transpose else (i, j)
        cell = saved.written(i)[j] if saved.written else saved.text(j)[i]
        shown = repr(cell[:_LONGEST_QUOTE]) if cell else "a blank"
        if cell == "nan" and not saved.written:
            shown = "a blank or NaN"
        row = f"row {i} (from 0)" if saved.lines is None else f"line {saved.lines[i]}"
        return InputError(f"{row}, column {saved.names[j]!r}: {shown} {problem}")

    def name_rows(self, rows: np.ndarray) -> str:
        """Where some points stand in the file."""
        plural = "s" if len(rows) > 1 else ""
        if self.options.transpose:
            return f"column{plural} {few(np.array(self._kept)[rows])} (from 0)"
        if self.table.lines is None:
            return f"row{plural} {few(rows)} (from 0)"
        return f"line{plural} {few(self.table.lines[rows])}"

    def _source(self, parameter: str, wanted: Any) -> Any:
        if np.ndim(wanted):
            if len(wanted) != self.count:
                raise InputError(f"{parameter} has {len(wanted):,} values for {self.count:,} rows")
            return as_text(np.asarray(wanted))
        is_column = str(wanted).isdigit() or wanted in (self.table.header or [])
        is_column |= bool(self.table.annotations)
        if self.path and self.path.suffix.lower() in ARCHIVES and not is_column:
            return open_column(self.path, wanted, self.count, parameter)
        if len(found := find_columns(self.names, [wanted], parameter)) > 1:
            raise InputError(f"{parameter} must name one column, got {wanted!r}")
        return found[0]

    def _column(self, parameter: str) -> int | None:
        source = self._sources.get(parameter)
        return source if isinstance(source, int) else None

    def _origin(self, parameter: str) -> str | None:
        if (j := self._column(parameter)) is not None:
            return self.names[j]
        wanted = getattr(self.options, parameter)
        return wanted or None if isinstance(wanted, str) else None

    def _strings(self, parameter: str, rows: np.ndarray) -> Any:
        if (source := self._sources.get(parameter)) is None:
            return None
        return (self.table.text(source) if isinstance(source, int) else source)[rows].astype(str)

    def _named(self, columns: Any) -> Sequence[str]:
        if self.table.header is None and len(columns) > _MOST_NAMES:
            return Positions(columns)
        return tuple(self.names[j] for j in columns)

    def _is_time(self, j: int) -> bool:
        """A time stamp is one anyway. Any other must run on, as a reaction time does not."""
        if cells.bare(self.names[j]) in ("timestamp", "datetime", "date"):
            return True
        steps = np.diff(self.table.floats(j))
        rises, falls = sorted([np.sum(steps > 0), np.sum(steps < 0)], reverse=True)
        return bool(rises > _RISES_FOR_A_FALL * falls or not len(steps))

    def _seconds(self, rows: np.ndarray) -> np.ndarray:
        """The times as numbers. Dates and clock times are in seconds."""
        written = pd.Series(self._strings("times", rows))
        numbers = pd.to_numeric(written.str.replace(",", "."), errors="coerce").to_numpy(float)
        if np.isfinite(numbers).all():
            return numbers
        readings = []
        for form in {"format": "ISO8601"}, {"dayfirst": False}, {"dayfirst": True}:
            with suppress(ValueError), warnings.catch_warnings(action="ignore"):
                dates = pd.to_datetime(written, utc=True, **form)
                readings.append((dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy())
            if readings and "format" in form:
                break
        # Of day first and month first, the right one is that in which the rows are in order.
        if len(readings) == 2 and not np.array_equal(*readings):
            readings = [seconds for seconds in readings if (np.diff(seconds) >= 0).all()]
            readings = readings if len(readings) == 1 else []
        if not readings or np.isnan(readings[0]).any():
            raise InputError("times must have a number or a date such as 2024-01-31 in every row")
        return readings[0]

    def _checked_weights(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if not (is_valid := weights >= 0).all():
            i, name = np.argmin(is_valid), self._origin("weights")
            raise InputError(
                f"{self.name_rows(rows[[i]])}, column {name!r}: the weight {weights[i]:g} is "
                "negative or absent. Mend it, or list it in missing if it is a code"
            )
        if not weights.any():
            name = self._origin("weights")
            raise InputError(f"the weights in {name!r} are all 0: name another column")
        return weights * np.broadcast_to(self.table.shares, self.count)[rows]

    def _complete(self, used: Sequence[int], skipped: np.ndarray | None) -> tuple[Any, np.ndarray]:
        """The complete rows of some columns as floats, and the numbers of those rows."""
        values, options = self._floats(used), self.options
        is_kept = np.ones(self.count, bool) if skipped is None else ~skipped
        rows, columns = _gaps(values, options.missing_numbers)
        rows, columns = rows[is_kept[rows]], columns[is_kept[rows]]
        incomplete, first = np.unique(rows, return_index=True)
        for i, j in zip(incomplete, columns[first], strict=True):
            # A row with nothing in it at all is no observation, and is left out unasked.
            if not options.drop_incomplete and not self._is_empty(i):
                raise self.error(
                    i,
                    used[j],
                    "is not a finite number, so its row is incomplete. Mend it, set "
                    "drop_incomplete to leave such rows out, or set columns to leave that "
                    "column out",
                )
        is_kept[incomplete] = False
        if not is_kept.any():
            worst = self.names[used[int(np.bincount(columns).argmax())]]
            raise InputError(f"every row lacks a value, most often in {worst!r}: set columns")
        if len(incomplete):
            self.notes.append(
                WarningNote(
                    f"{len(incomplete):,} of {self.count:,} rows were left out as incomplete, and "
                    f"stay empty in the results: {self.name_rows(incomplete)}. "
                    "An estimator's warning counts its rows without them."
                )
            )
        rows = np.flatnonzero(is_kept)
        values = values if is_kept.all() else values[rows]
        if "none" not in options.missing_words and (found := _missing_codes(values)):
            i, j, codes = found
            raise self.error(
                rows[i],
                used[j],
                f"lies far from the rest of its column, as a code for no value does: set missing "
                f"to {codes}, and set drop_incomplete. If it is a value, add none to missing",
            )
        return values, rows

    def _is_empty(self, i: int) -> bool:
        table = self.table
        if table.written:
            return not any(table.written(i))
        if self.options.transpose and self._as_saved.written:
            rows = map(self._as_saved.written, range(table.shape[1]))
            return not any(row[self._kept[i]] for row in rows)
        is_blank = not any(column[i] for column in table.texts.values())
        has_no_number = table.header and np.isnan(dense(table.numbers[[i]])).all()
        return bool(is_blank and has_no_number)

    def _floats(self, used: Sequence[int]) -> Any:
        table = self.table
        is_text = [j in table.texts for j in used] if table.texts else []
        if not any(is_text):
            block = table.block(used)
            if sparse.issparse(block):
                return block.astype(float)
            # A file that is mapped into memory must be copied, or it could change under us.
            return np.array(block, float, order="C", copy=isinstance(block, np.memmap) or None)
        values = np.empty((self.count, len(used)))
        values[:, ~np.array(is_text)] = dense(
            table.block([j for j in used if j not in table.texts])
        )
        for k in np.flatnonzero(is_text).tolist():
            values[:, k] = cells.to_numbers(
                table.texts[used[k]],
                table.decimal,
                partial(lambda j, i, problem: self.error(i, j, problem), used[k]),
                is_stated=bool(self.options.decimal),
                missing=self.options.missing_words,
            )
        return values

    def _frame(self, columns: np.ndarray) -> pd.DataFrame:
        """Some columns as the file has them. Those of a sparse matrix are too many to keep."""
        table = self.table
        frame = pd.DataFrame({j: text for j, text in table.texts.items() if j in columns})
        frame = frame.reindex(range(self.count))
        kept = [] if sparse.issparse(table.numbers) else columns.tolist()
        if numeric := [j for j in kept if j not in table.texts]:
            block = table.block(numeric)
            block = block.astype(block.dtype.newbyteorder("="))
            numbers = pd.DataFrame(block, columns=numeric)
            if table.header or table.written:  # whole numbers were read as floats
                is_whole = ((block == np.round(block)) & (abs(block) < 2**53)).all(axis=0)
                numbers = numbers.astype(dict.fromkeys(numbers.columns[is_whole], int))
            frame = frame.join(numbers)
        frame = frame.sort_index(axis=1)
        frame = frame.set_axis([self.names[j] for j in frame.columns], axis=1)
        if table.row_names is not None:
            frame.insert(0, "column", table.row_names, allow_duplicates=True)
        return frame


def _ids(table: Table) -> list[int]:
    """The columns that the format, or their own names, show to be ids."""
    header = table.header or []
    candidates = [j for j in table.texts if header and cells.may_name_rows(header[j])]
    found = [j for j in candidates if cells.names_rows(header, j, table.texts[j])]
    return sorted({*table.index, *found})


def _measurements(
    table: Table, set_aside: list[int], options: Options, *, has_points: bool = False
) -> Sequence[int]:
    """The columns that are neither text, nor empty, nor set aside.

    In a table that `has_points` for columns, an empty one is an incomplete point, and stays.
    """
    excluded = {*set_aside, *table.annotations}
    for j in set(table.texts) - excluded:
        if not _holds_numbers(table.texts[j], options.missing_words):
            excluded.add(j)
    is_table = (table.header or table.written) and not sparse.issparse(table.numbers)
    if is_table and table.numbers.dtype.kind == "f" and not has_points:
        numeric = np.setdiff1d(np.arange(table.shape[1]), list(table.texts))
        blank_first = numeric[np.isnan(table.numbers[0])].tolist()
        excluded |= {j for j in blank_first if np.isnan(table.block([j])).all()}
    everything = range(table.shape[1])
    return [j for j in everything if j not in excluded] if excluded else everything


def _holds_numbers(column: np.ndarray, missing: set[str]) -> bool:
    """Whether numbers are common among the cells, or among the distinct ones."""
    codes, distinct = pd.factorize(column)
    step = 1 + len(distinct) // _GLANCE
    every: Counter[bool] = Counter()
    once: Counter[bool] = Counter()
    for cell, count in zip(distinct[::step], np.bincount(codes)[::step], strict=True):
        if (found := cells.kind(cell)) != "missing" and cell not in missing:
            is_number = found not in ("word", "sexagesimal", "vector")
            every[is_number] += count
            once[is_number] += 1
    # Numbers among one or two words, such as "absent", are measurements with gaps.
    return _WORDS_FOR_A_NUMBER * every[True] > every[False] or once[True] >= once[False] > 0


def _transposed(table: Table, kept: Sequence[int]) -> Table:
    """The columns `kept` as rows. A first column of names becomes the header, and the reverse."""
    if not kept:
        raise InputError(f"no column holds numbers; it has {listing(table.names)}")
    names, notes = table.names, list(table.notes)
    naming = [0] if kept[0] > 0 else table.index
    header = list(table.text(naming[0])) if naming else None
    if len(kept) < len(names):
        aside = [names[j] for j in sorted(set(range(len(names))) - set(kept))]
        notes.append(f"Left out before transposing: {listing(aside)}.")
    ids = None if table.header is None else np.array([names[j] for j in kept], object)
    turned = Table(None, header=header, notes=notes, decimal=table.decimal, row_names=ids)
    if table.texts and any(j in table.texts for j in kept):
        texts = dict(enumerate(np.column_stack([table.text(j) for j in kept])))
        return replace(turned, numbers=np.empty((len(kept), 0)), texts=texts)
    numbers = table.block(kept).T
    return replace(turned, numbers=numbers.tocsr() if sparse.issparse(numbers) else numbers)


def _gaps(values: Any, codes: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each entry that is not finite, or is one of `codes`."""
    # A code such as −9999.99 is no longer itself once it has been stored in single precision.
    rounded = [float(np.float32(code)) for code in codes if code % 1 or abs(code) > 2**53]
    stored = values.tocoo() if sparse.issparse(values) else None
    entries = values if stored is None else stored.data
    is_fine = np.isfinite(entries)
    for code in codes + rounded:
        is_fine &= entries != code
    if is_fine.all():  # far quicker than looking for them
        return np.empty(0, int), np.empty(0, int)
    gaps = ~is_fine
    rows, columns = np.nonzero(gaps) if stored is None else (stored.row[gaps], stored.col[gaps])
    return rows, columns


def _missing_codes(values: Any) -> tuple[int, int, str] | None:
    """Where a number such as −9999 first lies far from the rest of its column, and all of them."""
    if sparse.issparse(values):
        return None
    ends = np.array([(block.min(axis=1), block.max(axis=1)) for block in blocks(values)])
    lows, highs = ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)
    is_wide = values.shape[1] > _MANY_COLUMNS
    usual = highs[~_is_code(highs)].max(initial=0) if is_wide else 0
    codes, first = set(), None
    for j in np.flatnonzero(_is_code(lows) | _is_code(highs)).tolist():
        column = values[:, j]
        is_code = _is_code(column)
        rest = column[~is_code] if not is_code.all() else np.maximum(column, 0)
        low, high = rest.min(), rest.max()
        gap = np.where(abs(column) < 100, _GAP_BELOW_100, _GAP) * (high - low)
        is_far = is_code & ((column < low - gap) | (column > high + gap))
        if len(column) < _FEWEST_ROWS:
            is_far &= (column < 0) | (column >= 999)
        if is_far.sum() < 3:  # one or two may be chance
            is_far &= (column < 0) | (column > usual)
        if is_far.any():
            codes |= set(column[is_far].tolist())
            first = first or (int(is_far.argmax()), j)
    return (*first, ",".join(map(_shortest, sorted(codes)))) if first else None


def _is_code(values: np.ndarray) -> np.ndarray:
    sizes = abs(values)
    return np.any([abs(sizes - code) <= _SINGLE_PRECISION * code for code in _CODES], axis=0)


def _shortest(code: float) -> str:
    is_single = float(np.float32(code)) == code and (code % 1 or abs(code) > 2**53)
    return str(np.float32(code) if is_single else code).removesuffix(".0")


def blocks(values: np.ndarray) -> Iterator[np.ndarray]:
    """Some rows at a time, transposed. NumPy sums along a few columns faster in a copy."""
    step = max(_FEWEST_BLOCK_ROWS, _BLOCK_ENTRIES // values.shape[1])
    for rows in slices(len(values), step):
        block = values[rows].T
        yield block.copy() if len(block) < _FEW_COLUMNS else block
