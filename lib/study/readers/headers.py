"""Telling a table's header from the titles above it and the points below."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import NamedTuple

import numpy as np

from lib.geometry import InputError
from lib.study.readers.cells import could_be_index, is_numeric, kind, to_float

_UNIT = re.compile(
    r"(?i)%|\(.*\)|\[.*\]|°.*|deg(rees?|[a-z])?([_ ].*)?|rad(ians?)?|[kcmµunp]?([gmsl]|pa|hz|mol)"
    r"|utc|sec|min|h|k|hpa|ppm|ppb|mv|\w+/[\w²³^]+"
)
_LEGEND = re.compile(r'@\s*(s\d+|[xy]axis)\s+(?:legend|label)\s+"(.*)"')
_FIRST_YEAR, _LAST_YEAR = 1800, 2200  # the span of most records and forecasts
_FIRST_DATE = 1000  # columns that hold only years, from this one on, are not headed by years
_FEWEST_WAVELENGTHS = 8  # a point's coordinates rise or fall this far by chance once in 20,160
_FEWEST_ROWS = 5  # above fewer, no row stands out
# A number that lies so many times their range away is not one of a column's, or of a few.
_FAR, _FAR_FROM_FEW = 3, 30
_EVEN_STEPS = 0.01  # room for wavelengths that were rounded, as a share of their step
_MOSTLY = 0.8  # of the steps along the rows


class Row(NamedTuple):
    line: int
    cells: list[str]
    text: str


@dataclass
class Layout:
    """Where a table stands among the lines of its file. A line numbered 0 is absent."""

    width: int
    first_line: int = 0
    names: list[str] | None = None
    header_line: int = 0
    header_end: int = 0  # the last line of a header with several
    units: dict[int, str] = field(default_factory=dict)
    titles: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_layout(rows: list[Row], comments: list[Row], delimiter: str, header: int | None) -> Layout:
    """The layout that a file's first rows show. `header` is its number of lines, if it is known."""
    sample = [row.cells for row in rows if any(map(is_numeric, row.cells))]
    if not sample:
        raise InputError("it holds no rows of numbers" if rows else "it is empty")
    width = Counter(len(_trimmed(cells)) for cells in reversed(sample)).most_common(1)[0][0]
    sample = [cells for cells in sample if len(cells) >= width]
    numeric = [j for j in range(width) if 2 * sum(is_numeric(c[j]) for c in sample) >= len(sample)]
    if delimiter in " \t":
        rows = [_regrouped(row, width, delimiter) for row in rows]
    if header == 1 and _commented_header(comments, rows[0].line, width, delimiter):
        header = None  # the comment may be meant
    legends = {found[1]: found[2] for row in comments if (found := _LEGEND.match(row.text))}
    start, heads = _find_header(rows, numeric, width, delimiter, 0 if legends else header)
    if heads and header is None and _is_second_header(rows[start:], numeric):
        start, heads = start + 1, [*heads, rows[start]]
    if not (body := rows[start:]):
        raise InputError("it has a header and no rows")
    layout = Layout(width, body[0].line)
    layout.titles = sorted({row.line for row in rows[:start]} - {row.line for row in heads})
    if not heads and header != 0:
        heads = _commented_header(comments, body[0].line, width, delimiter)
    if delimiter != " ":  # the last columns may be empty
        usual = Counter(len(row.cells) for row in body).most_common(1)[0][0]
        layout.width = max(usual, len(heads[0].cells) if heads else 0)
    if heads:
        layout.names = (heads[0].cells + [""] * layout.width)[: layout.width]
        layout.header_line, layout.header_end = heads[0].line, heads[-1].line
        layout.units = dict(enumerate(heads[1].cells)) if heads[1:] else {}
    if header is None:
        layout.notes = [
            f"Line {row.line} has numbers in it, and was taken as part of the header. "
            f"If it is a point, set header to {'true' if k else 'false'}."
            for k, row in enumerate(heads)
            if any(map(is_numeric, row.cells))
        ]
    if legends and not heads:
        _name_by_legends(layout, legends)
    return layout


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max(j for j, cell in enumerate(cells) if cell) + 1]


def _regrouped(row: Row, width: int, delimiter: str) -> Row:
    """A line of names between spaces, with the words of each name put together."""
    words = row.text.split()
    is_loose = len(row.cells) > width if delimiter == " " else len(row.cells) == 1 < width
    if not is_loose or 2 * sum(map(is_numeric, words)) > len(words):
        return row
    # A name ends at a wide gap, or after its unit, or where a capital starts the next.
    for gap in r"\s*\t\s*|\s\s+", r"\s+(?![\s(\[/])(?![^(\[]*[)\]])", r"\s+(?=[A-Z])":
        if len(names := re.split(gap, row.text.strip())) == width > 1:
            return row._replace(cells=names)
    if delimiter == " " and len(words) == 2 * width and len({*words[::2]}) == 1 < width:
        return row._replace(cells=list(map(" ".join, zip(words[::2], words[1::2], strict=True))))
    return row._replace(cells=[row.text.strip()]) if not any(map(is_numeric, words)) else row


def _find_header(
    rows: list[Row], numeric: list[int], width: int, delimiter: str, header: int | None
) -> tuple[int, list[Row]]:
    """Where the body starts, and the lines of the header above it, with the names first."""
    if header is not None and header != 1:
        top = next((i for i, row in enumerate(rows) if _could_be_row(row.cells, width)), 0)
        return top + header, rows[top : top + header]
    picked = [[row.cells[j] for j in numeric if j < len(row.cells)] for row in rows]
    numbers = [sum(map(is_numeric, cells)) for cells in picked]
    words = [sum(kind(cell) == "word" for cell in cells) for cells in picked]
    first = next((i for i in range(len(rows)) if numbers[i] and not words[i]), 0)
    below = [row.cells for row in rows[first + 1 :]]
    for i in reversed(range(first)):
        row, names = rows[i], _trimmed(rows[i].cells)
        above = rows[i - 1]
        if i and above.line == row.line - 1 and len(_trimmed(above.cells)) >= width:
            if 2 * _count_units(picked[i]) > words[i] and not numbers[i] and not numbers[i - 1]:
                return i + 1, [above, row]
            repeats = len(set(picked[i])) < len(set(picked[i - 1]))  # as low,low does
            if not numbers[i - 1] and (numbers[i] or words[i] < 2 or repeats):
                continue  # more likely a damaged first row than a second header
            if not header and not numbers[i - 1] and _could_be_names(above, row, numeric):
                raise InputError(
                    f"lines {above.line} and {row.line} could each name the columns: set header "
                    f"to 2 if line {above.line} does, or to true if it is a title. If line "
                    f"{row.line} is a row without values, list its words in missing"
                )
        if words[i] > numbers[i]:
            if len(names) >= width or len(row.cells) >= width and len(names) > 1:
                return i + 1, [row]
            # R leaves out the name of its column of row names.
            if len(names) == width - 1 > 1 and could_be_index(cells[0] for cells in below):
                return i + 1, [row._replace(cells=["", *names])]
        if width == len(names) and (header or _names_by_number(row, below, numeric)):
            return i + 1, [row]
    for i, row in enumerate(rows[:first]):
        names = _trimmed(row.cells)
        if len(names) >= width and words[i] <= numbers[i] or is_numeric(names[0]):
            return i, []  # a damaged row, which will get its own message
        halves = width == 2 and all(cell.lstrip("-").isdigit() for cells in below for cell in cells)
        is_short = len(names) > 1 or halves and " " not in names[0]
        if i == first - 1 and delimiter == "," and is_short:
            raise InputError(
                f"line {row.line} names {len(names)} column(s), but the rows have {width}: name "
                "them all, start a title with #, or separate numbers with decimal commas by "
                "semicolons"
            )
    if header or below and _names_by_number(rows[first], below, numeric):
        return first + 1, [rows[first]]
    return first, []


def _count_units(cells: list[str]) -> int:
    return sum(bool(_UNIT.fullmatch(cell)) for cell in cells)


def _could_be_row(cells: list[str], width: int) -> bool:
    return len(_trimmed(cells)) >= width or len(cells) >= width and any(map(is_numeric, cells))


def _could_be_names(above: Row, row: Row, numeric: list[int]) -> bool:
    """Whether the line above a header is neither a sentence nor a level that groups its names."""
    names = [above.cells[j] for j in numeric]
    is_prose = " " in "".join(above.cells) and " " not in "".join(row.cells)
    is_prose |= ", " in above.text and ", " not in row.text
    return all(names) and len(set(names)) == len(names) and not is_prose


def _names_by_number(row: Row, below: list[list[str]], numeric: list[int]) -> bool:
    """Whether a row of numbers is a header: pandas's 0, 1, 2, …, years, or wavelengths."""
    cells = row.cells
    firsts = [other[0] for other in below]
    is_index = any(firsts == [str(i + k) for i in range(len(firsts))] for k in (0, 1))
    is_index |= could_be_index(firsts) and not all(map(str.isdigit, firsts))
    if not cells[0] and is_index and all(cells[1:]):
        return True
    named = list(dropwhile(lambda cell: not cell, cells))  # past the levels of pandas's index
    counts = len(named) > 1 and named == [str(j) for j in range(len(named))]
    own, others = _floats([cells], numeric)[0], _floats(below, numeric)
    if counts and (len(named) < len(cells) or (others % 1 > 0).any()):
        return True

    def are_years(values: np.ndarray, first: int) -> np.ndarray:
        return ((values >= first) & (values <= _LAST_YEAR) & (values % 1 == 0)).all(axis=-1)

    if are_years(np.vstack([own, others]), _FIRST_DATE).all():
        return False
    has_years = len(own) > 1 and are_years(own, _FIRST_YEAR) and _is_ordered(own)
    if has_years and not are_years(others, _FIRST_YEAR).any():
        return True
    is_scale = _is_scale(own, others)
    is_whole = all(cells[j].lstrip("-").isdecimal() for j in numeric if j < len(cells))
    only_whole_row = is_whole and len(below) >= _FEWEST_ROWS and (others % 1 > 0).any(axis=1).all()
    is_odd = counts or only_whole_row and (np.diff(own) > 0).all()
    if is_scale is None or not is_scale and is_odd and len(own) > 2:
        raise InputError(
            f"line {row.line} could be a header or a point: set header to true or false"
        )
    return is_scale


def _is_second_header(rows: list[Row], numeric: list[int]) -> bool:
    """Whether the row below the names holds wavelengths, doses or the like."""
    if len(rows) < 2:
        return False
    values = _floats([row.cells for row in rows], numeric)
    if (is_scale := _is_scale(values[0], values[1:])) is None:
        raise InputError(
            f"line {rows[0].line} could be a second line of the header or a point: set header to "
            "2, or to true if it is a point"
        )
    return is_scale


def _is_scale(own: np.ndarray, others: np.ndarray) -> bool | None:
    """Whether a row's numbers mark the columns, as wavelengths do. None if it is a close call.

    They rise or fall for longer than a point's would, or they all lie far from those below.
    """
    if len(own) > _FEWEST_WAVELENGTHS or np.isnan(own[:1]).any():  # the first may be an id
        own, others = own[1:], others[:, 1:]
    if len(own) < 2 or len(set(own)) == 1:
        return False
    is_long = len(own) >= _FEWEST_WAVELENGTHS and _is_ordered(own)
    # Among rows that mostly rise, as cumulative sums do, one more that rises says nothing.
    rises = np.diff(others) * np.sign(own[-1] - own[0]) >= 0
    if is_long and not rises.all(axis=1).any() and rises.mean() < _MOSTLY:
        return True
    is_few = len(others) < _FEWEST_ROWS
    if is_few and is_long and not rises.all(axis=1).any() or len(others) < 2:
        return is_long and not rises.all(axis=1).any()
    low, high = np.fmin.reduce(others), np.fmax.reduce(others)
    margin = (_FAR_FROM_FEW if is_few else _FAR) * (high - low)
    is_far = (own < low - margin) | (own > high + margin)
    steps = np.diff(own)
    is_even = len(own) > 2 and np.allclose(steps, steps[0], _EVEN_STEPS, 0)
    if is_long and is_far.mean() > 0.5 or is_even and is_far.all() and margin.any():
        return True
    is_alone = (own % 1 == 0).all() and (others % 1 > 0).any(axis=1).all() and not is_few
    is_odd = is_far.all() and margin.any() and (not is_few or len(own) > 2 and _is_ordered(own))
    return None if is_odd or is_even and is_alone else False


def _is_ordered(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())


def _floats(rows: list[list[str]], columns: list[int]) -> np.ndarray:
    cells = ((row[j] if j < len(row) else "") for row in rows for j in columns)
    values = [to_float(cell) if kind(cell) in ("number", "comma") else np.nan for cell in cells]
    return np.reshape(np.where(np.isfinite(values), values, np.nan), (len(rows), len(columns)))


def _commented_header(comments: list[Row], before: int, width: int, delimiter: str) -> list[Row]:
    """The last comment above the body, if it names the columns, as numpy.savetxt's does."""
    above = [row for row in comments if row.line < before and not row.text.startswith("#! SET")]
    found = []
    for row in above[:-3:-1]:
        text = re.sub(r"^\s*(#! FIELDS|[#%/]+)\s*", "", row.text)  # the first is PLUMED's
        names = text.split() if delimiter == " " else [row.cells[0].lstrip("#%/ "), *row.cells[1:]]
        names[:1] = names[:1] if any(names[:1]) else row.cells[:1]  # in "#,x,y" it is a name
        if delimiter in " \t":
            names = _regrouped(Row(row.line, names, text), width, delimiter).cells
        # A line that starts with @ is a command to a plotting program.
        if len(names) != width or {*map(kind, names)} != {"word"} or names[0].startswith("@"):
            break
        found.append(row._replace(cells=names))
    has_units = len(found) == 2 and _count_units(found[0].cells) > _count_units(found[1].cells)
    return found[::-1] if has_units else found[:1]


def _name_by_legends(layout: Layout, labels: dict[str, str]) -> None:
    """Name the columns as an .xvg file does: the first by its axis, and the rest by legend."""
    rest = [labels.get(f"s{k}", "") for k in range(layout.width - 1)]
    first, axis = labels.get("xaxis", "time"), labels.get("yaxis", "")
    if rest and not any(rest) and (len(rest) == 1 or first.lower() == "phi"):
        rest[0] = axis
    layout.names = [first, *rest]
    layout.units = dict.fromkeys(range(1, layout.width), axis)
