"""A table in text: filter the lines, then pandas.

The first lines show the delimiter, the header and the decimal mark. Comments and blank lines are
then dropped from the whole file, and pandas reads the rest. A column that it cannot read as
numbers stays text, for `cells.to_numbers`.
"""

import csv
import gzip
import io
import re
from collections.abc import Iterator
from mmap import ACCESS_READ, mmap
from pathlib import Path
from statistics import median_high
from typing import Any

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes
from joblib import Parallel, cpu_count, delayed

from lib.geometry import InputError
from lib.geometry.arrays import slices
from lib.study.readers.cells import decimal_mark, is_numeric, kind, may_name_rows
from lib.study.readers.headers import Layout, Row, find_layout
from lib.study.readers.table import (
    MOST_TEXT_BYTES,
    Options,
    Table,
    column_names,
    few,
    given,
    with_vectors,
    within,
)

Text = bytes | mmap
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # what spreadsheets and Windows write
_COMMENT_MARKS = ("#", "%", "//", "@")
# The layout is taken from more lines than any title has, and from fewer of a wide table.
_OPENING_LINES, _OPENING_BYTES, _FEWEST_LINES = 200, 50_000, 10
_SAMPLED_CHARACTERS = 2000  # of a line; with a wrong delimiter, all of it is one cell
_BLOCK_BYTES = 2**20  # stays in the processor's cache
# pandas takes this much at a time: little beside the result, yet worth the cost of a call.
_CHUNK_BYTES, _FEWEST_CHUNK_ROWS = 2**24, 2000
_MOST_THREADS = 4  # each holds several copies of its chunk
_MOST_CELLS_AS_WRITTEN = 2_000_000  # left out: as text, each takes eight times the memory
_BLANKS = ("", "NA", "NaN", "nan")  # pandas is told of these, and of any others in the first rows
_RULE = re.compile(r"[\s|+]*(---|===)[-=+:;,|\s]*")  # drawn below a header
_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|average|mean):?")
# Before version 3.1, pandas rounds the last digit wrongly unless it is asked not to.
_EXACT: dict[str, Any] = (
    {"float_precision": "round_trip"}
    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
    else {}
)


def read_text(path: Path) -> Text:
    """A text file in UTF-8, with a line feed at the end of every line."""
    is_packed = path.suffix.lower() == ".gz"
    with gzip.open(path) if is_packed else path.open("rb") as file:
        data: Text
        if is_packed or path.stat().st_size < _CHUNK_BYTES:
            data = file.read(MOST_TEXT_BYTES + 1)
        else:  # a copy would take a tenth of the whole time
            data = mmap(file.fileno(), 0, access=ACCESS_READ)
    within(len(data), MOST_TEXT_BYTES, "or more bytes of text")
    # Plain ASCII says nothing of the encoding. And the library is to score only one byte as
    # prose, or it takes "33.4°S" for Korean.
    blocks = (data[part] for part in slices(len(data), _BLOCK_BYTES))
    telling = b"".join(block for block in blocks if not block.isascii())
    match = from_bytes(
        telling, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is not None and (match.bom or match.encoding != "utf_8"):
        data = str(data, match.encoding).removeprefix("\ufeff").encode()
    if match is None or data.find(b"\0", 0) >= 0:
        raise InputError(
            'it is not text in UTF-8, UTF-16 or Windows-1252: save it as "CSV UTF-8", .xlsx or .npy'
        )
    if data.find(b"\r", 0) >= 0:
        data = bytes(data).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data if data[-1:] == b"\n" else bytes(data) + b"\n"


class _Lines:
    """Where each line starts and ends. A quoted cell that runs over several joins them into one."""

    def __init__(self, data: Text, delimiter: str | None) -> None:
        self.data, self._bytes = data, np.frombuffer(data, np.uint8)
        self.ends = self._find("\n")
        self.starts = np.append(0, self.ends[:-1] + 1)
        self.numbers = np.arange(1, len(self.ends) + 1)
        self._classify()
        self.delimiter = delimiter or _delimiter([self.text(i) for i in self.opening()])
        if data.find(b'"', 0) >= 0:
            self._join_quoted()
            self._classify()

    def text(self, i: int | np.integer) -> str:
        return self.data[self.starts[i] : self.ends[i]].decode()

    def cells(self, i: int) -> list[str]:
        return _split(self.text(i), self.delimiter)

    def opening(self) -> np.ndarray:
        """The first lines that are not blank, however many comments there are among them."""
        filled = np.flatnonzero(~self.is_blank)
        plain = np.flatnonzero(~self.is_blank & ~self.is_marked)[:_OPENING_LINES]
        sizes = np.cumsum(self.ends[plain] - self.starts[plain])
        count = np.clip(np.searchsorted(sizes, _OPENING_BYTES), _FEWEST_LINES, _OPENING_LINES)
        if len(plain) >= count:
            return filled[filled <= plain[count - 1]]
        return filled[: np.searchsorted(filled, plain.max(initial=0)) + _OPENING_LINES]

    def joined(self, rows: np.ndarray) -> list[memoryview]:
        """Some lines, as runs of neighbours."""
        starts, stops = self.starts[rows], self.ends[rows] + 1
        cuts = np.flatnonzero(starts[1:] != stops[:-1])
        runs = zip(starts[np.append(0, cuts + 1)], stops[np.append(cuts, -1)], strict=True)
        return [memoryview(self.data)[start:stop] for start, stop in runs]

    def _find(self, character: str) -> np.ndarray:
        return np.concatenate(
            [
                part.start + np.flatnonzero(self._bytes[part] == ord(character))
                for part in slices(len(self.data), _BLOCK_BYTES)
            ]
        )

    def _classify(self) -> None:
        """By the first character that is not a space."""
        first, indented = self.starts.copy(), np.arange(len(self.starts))
        while len(indented := indented[np.isin(self._bytes[first[indented]], list(b" \t"))]):
            first[indented] += 1
        self.is_blank = first == self.ends
        self.is_marked = np.isin(self._bytes[first], [ord(mark[0]) for mark in _COMMENT_MARKS])

    def _join_quoted(self) -> None:
        quotes = np.diff(np.searchsorted(self._find('"'), self.ends), prepend=0)
        kept = np.ones(len(self.ends), bool)
        for i in np.flatnonzero(quotes % 2):
            if not kept[i] or self.is_marked[i]:  # a quotation mark in a comment opens no cell
                continue
            following = (self.text(k) for k in range(i, len(kept)))
            reader = _reader(following, self.delimiter, strict=True)
            try:
                next(reader)
            except csv.Error as error:
                raise InputError(
                    f"line {i + 1} cannot be split ({error}): check its quotes"
                ) from None
            kept[i + 1 : i + reader.line_num] = False
            self.ends[i] = self.ends[i + reader.line_num - 1]
        self.starts, self.ends = self.starts[kept], self.ends[kept]
        self.numbers = self.numbers[kept]


def text_table(data: Text, options: Options, *, is_sheet: bool = False) -> Table:
    """The table among a file's lines. Nothing that could be a point is skipped."""
    lines = _Lines(data, "\t" if is_sheet else None)
    if is_sheet:  # a cell of several lines is still in one row
        lines.numbers = np.arange(1, len(lines.numbers) + 1)
    opening = {
        i: ["NA" if options.is_missing(cell) else cell for cell in lines.cells(i)]
        for i in lines.opening().tolist()
    }
    ids_first = _starts_with_ids([cells for cells in opening.values() if any(cells)])
    marked = {i: lines.cells(i) for i in np.flatnonzero(lines.is_marked).tolist()}
    comments = {i: cells for i, cells in marked.items() if _is_comment(cells, ids_first)}
    comments |= {i: cells for i, cells in opening.items() if _RULE.fullmatch(lines.text(i))}

    def row(i: int, cells: list[str]) -> Row:
        return Row(int(lines.numbers[i]), cells, lines.text(i))

    filled = [row(i, cells) for i, cells in opening.items() if any(cells) and i not in comments]
    remarks = [row(i, cells) for i, cells in comments.items()]
    layout = find_layout(filled, remarks, lines.delimiter, options.header)
    rows, notes = _body(lines, layout, comments, is_sheet)
    sample = [row.cells for row in filled if row.line >= layout.first_line]
    decimal = options.decimal or decimal_mark(sample, lines.delimiter)
    textual = _textual_columns(sample, layout, decimal, len(rows), options)
    blanks = {cell for cells in sample for cell in cells if kind(cell) == "missing"}
    blanks |= {*_BLANKS, *options.missing_words}
    numbers, texts = _parse(lines, rows, layout.width, textual, decimal, sorted(blanks))
    table = Table(
        numbers,
        texts,
        layout.names,
        layout.units,
        notes=notes + layout.notes,
        lines=lines.numbers[rows],
        written=lambda i: (lines.cells(rows[i]) + [""] * layout.width)[: layout.width],
        decimal=decimal,
        caption=" ".join(r.text for r in sorted(filled + remarks) if r.line < layout.first_line),
    )
    if lines.delimiter == " ":  # there, a short row does not say which cell it lacks
        last = layout.width - 1
        is_short = texts[last] == "" if last in texts else np.isnan(numbers[:, -1])
        _check_widths(lines, rows[is_short], layout.width)
    return with_vectors(table)


def _reader(lines: Iterator[str], delimiter: str, *, strict: bool = False) -> Any:
    if delimiter == " ":
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _split(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(_reader(iter([line]), delimiter), [])]


def _delimiter(opening: list[str]) -> str:
    """The first of the usual delimiters that cuts most lines into cells, some of them numbers.

    " " stands for any run of whitespace.
    """
    # If only the lines that start like comments hold numbers, they are rows with ids such as #1.
    for marks in ("#", "%", "@"), ("# ", "% "):
        lines = [line for line in opening if line.strip(" \t,;") and not line.startswith(marks)]
        past_any_title = [line[:_SAMPLED_CHARACTERS] for line in lines[len(lines) // 2 :]]
        spaced_numbers, spaced_words = _typical(past_any_title, " ")
        for delimiter in "\t;,|":
            numbers, words = _typical(past_any_title, delimiter)
            # "1,5 2,5" is two numbers, not three cells with a word in the middle.
            if numbers and not (words and spaced_numbers and not spaced_words):
                return delimiter
        if spaced_numbers:
            return " "
        if any(is_numeric(line.strip()) for line in past_any_title):
            break
    return "\t"


def _typical(lines: list[str], delimiter: str) -> tuple[int, int]:
    """How many numbers and how many words a line has, if it is cut there."""
    rows = [[kind(cell) for cell in _split(line, delimiter)] for line in lines] or [[]]
    words = [row.count("word") for row in rows]
    numbers = [len(row) - row.count("word") - row.count("missing") for row in rows if len(row) > 1]
    return median_high(numbers + [0] * (len(rows) - len(numbers))), median_high(words)


def _starts_with_ids(rows: list[list[str]]) -> bool:
    plain = [cells for cells in rows if not cells[0].startswith(_COMMENT_MARKS)]
    firsts = [cells[0] for cells in plain if any(map(is_numeric, cells))]
    headed = any(cells[0] and may_name_rows(cells[0]) for cells in plain if len(cells) > 1)
    return headed or 2 * sum(map(is_numeric, firsts)) <= len(firsts)


def _is_comment(cells: list[str], ids_first: bool) -> bool:
    """ "#3,1,2" is a row if the first column holds names or ids, and else a row commented out."""
    first = cells[0]
    if not first.startswith(_COMMENT_MARKS):
        return False
    # "#ff0000,1,2" and "#N/A,1,2" are rows; "# 1,2,3" is a row commented out.
    labelled = re.match(r"[#%@][^\s#%!]", first) and not is_numeric(first[1:])
    numbered = ids_first and re.fullmatch(r"#\d+", first)
    return not (numbered and len(cells) > 1 or labelled and any(map(is_numeric, cells[1:])))


def _body(
    lines: _Lines, layout: Layout, comments: dict[int, list[str]], is_sheet: bool
) -> tuple[np.ndarray, list[str]]:
    """The lines that are rows, and notes on the others. An empty row keeps its place."""
    is_row = ~lines.is_blank
    if layout.width == 1 or lines.delimiter == "\t":
        blank = np.flatnonzero(lines.is_blank & (lines.numbers > layout.first_line))
        is_row[blank] = layout.width == 1 or ["\t" in lines.text(i) for i in blank]
    for i, cells in comments.items():
        # "#3,1,2" among numbers may be a row with an odd id, and keeps its place too.
        is_row[i] = len(cells) == layout.width > 1 and cells[0][1:].isdecimal()
        lines.starts[i] = lines.ends[i]
    # A gap above the first row is only spacing, unless it comes straight after a header.
    has_gap = layout.header_end and not is_sheet and layout.width > 1
    top = layout.header_end + 1 if has_gap else layout.first_line
    rows = np.flatnonzero(is_row & (lines.numbers >= top))
    count = len(rows)
    while lines.cells(rows[count - 1]) == ["&"] or not any(lines.cells(rows[count - 1])):
        count -= 1  # Grace ends a table with &
    if _SUMMARY.fullmatch(lines.cells(rows[count - 1])[0]):
        raise InputError(
            f"line {lines.numbers[rows[count - 1]]} looks like a summary, not a point: "
            "remove it or rename it"
        )
    notes = []
    skipped = {*layout.titles, *lines.numbers[list(comments)].tolist()} - {layout.header_line}
    if skipped:
        notes.append(f"Lines skipped as titles or comments: {few(sorted(skipped))}.")
    if layout.width > 1 and count < len(rows):
        notes.append(f"Empty lines below the table: {few(lines.numbers[rows[count:]])}.")
    return rows[:count], notes


def _textual_columns(
    sample: list[list[str]], layout: Layout, decimal: str | None, count: int, options: Options
) -> set[int]:
    """The columns that must stay as they are written."""
    names = column_names(layout.names, layout.width)
    if options.transpose and (decimal != "." or given(options.labels) or given(options.groups)):
        return set(range(layout.width))
    textual = set(options.naming_columns(layout.names, names))
    unused = set(options.unused_columns(names))
    if len(unused) * count <= _MOST_CELLS_AS_WRITTEN:
        textual |= unused
    for cells in sample:
        for j, cell in enumerate(cells[: layout.width]):
            # As a float, 007 would lose its zeros, and a time in nanoseconds its last digits.
            is_code = cell.isdecimal() and (len(cell) > 15 or j in unused and cell[0] == "0")
            is_open = "." in cell and decimal != "." or "," in cell and decimal != ","
            if (
                is_code
                and cell != "0"
                or is_open
                or kind(cell) not in ("number", "comma", "missing")
            ):
                textual.add(j)
    return textual


def _parse(
    lines: _Lines,
    rows: np.ndarray,
    width: int,
    textual: set[int],
    decimal: str | None,
    blanks: list[str],
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """The columns of numbers as a matrix, and the others by position."""
    numeric, wordy = sorted(set(range(width)) - textual), sorted(textual)
    numbers = np.empty((len(rows), len(numeric)))
    words = np.empty((len(wordy), len(rows)), object)
    delimiter = lines.delimiter
    first_row = f"{delimiter.join('0' * width)}\n".encode()  # tells pandas how wide the table is

    def read(part: slice) -> set[int]:
        """Fill in some rows, or return the columns that turn out to hold more than numbers."""
        chunk = b"".join([first_row, *lines.joined(rows[part])])
        settings: dict[str, Any] = {
            "sep": r"\s+" if delimiter == " " else delimiter,
            "header": None,
            "decimal": "," if decimal == "," != delimiter else ".",
            "skipinitialspace": b" " in chunk,  # slower, if it is not needed
            "skip_blank_lines": False,
            "dtype": dict.fromkeys(wordy, object) or None,
            "keep_default_na": False,
            "na_values": dict.fromkeys(numeric, blanks) if wordy else blanks,
        }
        try:
            frame = pd.read_csv(io.BytesIO(chunk), **settings, **_EXACT)
        except pd.errors.ParserError:  # a long row is harmless only if its last cells are blank
            _check_widths(lines, rows[part], width)
            frame = pd.read_csv(io.BytesIO(chunk), usecols=range(width), **settings, **_EXACT)
        if len(frame) - 1 != len(rows[part]):
            line = lines.numbers[rows[part.start]]
            raise InputError(f"from line {line} on, a quoted cell is left open: check the quotes")
        failed = {j for j, dtype in enumerate(frame.dtypes) if dtype.kind not in "iuf"} - textual
        if not failed:
            for k, j in enumerate(wordy):
                codes, cells = pd.factorize(frame.pop(j).to_numpy()[1:])  # a short row gives −1
                words[k, part] = np.array([*map(str.strip, cells), ""], object)[codes]
            numbers[part] = frame.to_numpy(float)[1:]
        return failed

    step = max(_FEWEST_CHUNK_ROWS, _CHUNK_BYTES * len(lines.ends) // len(lines.data))
    parts = slices(len(rows), step)
    # pandas lets other threads run while it parses.
    count = min(len(parts), _MOST_THREADS)
    threads = Parallel(count if count == 1 else min(count, cpu_count()), require="sharedmem")
    if failed := set().union(*threads(delayed(read)(part) for part in parts)):
        return _parse(lines, rows, width, textual | failed, decimal, blanks)
    return numbers, dict(zip(wordy, words, strict=True))


def _check_widths(lines: _Lines, rows: np.ndarray, width: int) -> None:
    for i in rows:
        cells = lines.cells(i)
        if any(cells[width:]) or lines.delimiter == " " and 0 < len(cells) < width:
            raise InputError(
                f"line {lines.numbers[i]} has {len(cells)} cells where the others have {width}: "
                "mend it, or start it with # and a space to skip it"
            )
