"""Finding the table among a file's rows, and setting comments and titles aside."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from lib.geometry import InputError
from lib.study.points import WarningNote
from lib.study.readers.cells import is_numeric, kind
from lib.study.readers.headers import find_header, kind_at, trimmed
from lib.study.readers.names import few, may_name_rows
from lib.study.readers.options import Options
from lib.study.readers.table import Table, from_cells
from lib.study.readers.text import COMMENT_MARKS, SAMPLE, Row


def find_table(everything: list[Row], delimiter: str, options: Options) -> Table:
    """The table among a file's rows. Nothing that could be a point is skipped."""
    if words := options.missing_words:
        everything = [
            (line, ["NA" if cell in words else cell for cell in cells])
            for line, cells in everything
        ]
    rows, comments = _without_comments([row for row in everything if any(row[1])])
    sample = [cells for _, cells in rows[:SAMPLE] if any(map(is_numeric, cells))]
    if not sample:
        raise InputError("it holds no rows of numbers" if rows else "it is empty")
    width = Counter(len(trimmed(cells)) for cells in reversed(sample)).most_common(1)[0][0]
    sample = [cells for cells in sample if len(cells) >= width]
    numeric = [
        j
        for j in range(width)
        if 2 * sum(kind_at(row, j) == "numeric" for row in sample) >= len(sample)
    ]
    commented = _commented_header(comments, rows[0][0], width, delimiter)
    says = None if options.header and commented else options.header  # the comment may be meant
    start, header = find_header(rows, numeric, width, delimiter, says)
    body = rows[start:]
    if not body:
        raise InputError("it has a header and no rows")
    if not header and options.header is not False:
        header = _commented_header(comments, body[0][0], width, delimiter)
    line, names = header or (0, None)
    table = _rectangle(body, names, delimiter, width)

    # An empty row keeps its place, from the header down to the last row that is filled.
    top = rows[start - 1][0] if start and header else line
    empty = [number for number, cells in everything if not any(cells) and (cells or width == 1)]
    inside = [number for number in empty if top < number < body[-1][0]]
    # So does "#3,1,2" among numbers, which may be a row with an odd id.
    doubtful = [n for n, cells in comments if len(cells) == width > 1 and cells[0][1:].isdecimal()]
    inside = sorted(inside + [number for number in doubtful if number > top])
    if not delimiter or width == 1 or start and not header:  # a gap above the rows is only spacing
        inside = [number for number in inside if number > body[0][0]]
    notes = []
    if skipped := sorted({number for number, _ in rows[:start] + comments} - {line}):
        notes.append(f"Lines skipped as titles or comments: {few(skipped)}.")
    if width > 1 and (below := [number for number in empty if number > body[-1][0]]):
        notes.append(f"Empty lines below the table: {few(below)}.")
    if header and options.header is None:
        notes += _header_doubts(header, rows[:start], width)
    return replace(_with_empty_rows(table, inside), notes=notes)


def is_summary(first_cell: str) -> bool:
    return bool(re.fullmatch(r"(?i)(grand )?(totals?|sum|average|mean):?", first_cell))


def _header_doubts(header: Row, above_body: list[Row], width: int) -> list[str]:
    line, names = header
    if any(map(is_numeric, names)):
        return [
            f"Line {line} has numbers in it, and was taken as the header. "
            "If it is a point, set header to false."
        ]
    if len(names) > 1 == len(set(names)):
        return [
            WarningNote(
                f"line {line} was taken as the header, though it repeats one word. "
                "If it is a row without values, list that word in missing."
            )
        ]
    if any(number == line - 1 and len(trimmed(cells)) == width > 1 for number, cells in above_body):
        return [
            WarningNote(
                f"line {line} was taken as the header, and line {line - 1} as a title. "
                f"If line {line} is a row without values, list its words in missing."
            )
        ]
    return []


def _without_comments(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """The rows, and the comments.

    "#3,1,2" is a row if the first column holds names or ids. Otherwise it is a row commented out.
    """
    plain = [cells for _, cells in rows[:SAMPLE] if not cells[0].startswith(COMMENT_MARKS)]
    firsts = [cells[0] for cells in plain if any(map(is_numeric, cells))]
    named = 2 * sum(map(is_numeric, firsts)) <= len(firsts)
    headed = any(cells[0] and may_name_rows(cells[0]) for cells in plain if len(cells) > 1)
    kept: list[Row] = []
    comments: list[Row] = []
    for row in rows:
        (comments if _is_comment(row[1], ids_first=named or headed) else kept).append(row)
    return kept, comments


def _is_comment(cells: list[str], *, ids_first: bool) -> bool:
    first = cells[0]
    if not first.startswith(COMMENT_MARKS):
        return False
    # "#ff0000,1,2" and "#N/A,1,2" are rows; "# 1,2,3" is a row commented out.
    labelled = re.match(r"[#%@][^\s#%]", first) and not is_numeric(first[1:])
    numbered = ids_first and re.fullmatch(r"#\d+", first)
    return not (numbered and len(cells) > 1 or labelled and any(map(is_numeric, cells[1:])))


def _commented_header(comments: list[Row], before: int, width: int, delimiter: str) -> Row | None:
    """The last comment above the body, if it names the columns, as numpy.savetxt's does."""
    above = [row for row in comments if row[0] < before]
    if above and not above[-1][1][0].startswith("@"):  # that is a command to a plotting program
        line, cells = above[-1]
        names = [cells[0].lstrip("#%/ "), *cells[1:]]
        if not names[0]:  # in "#,x,y" the mark is itself a name
            names = names[1:] if delimiter == " " else cells
        if len(names) == width and all(kind(name) == "word" for name in names):
            return line, names
    return None


def _rectangle(body: list[Row], header: list[str] | None, delimiter: str, width: int) -> Table:
    if delimiter != " ":
        usual = Counter(len(cells) for _, cells in body).most_common(1)[0][0]
        width = max(usual, len(header or ()))
    for line, cells in body:
        # Where whitespace separates, a short row does not say which cell it lacks.
        if any(cells[width:]) or delimiter == " " and len(cells) < width:
            raise InputError(
                f"line {line} has {len(cells)} cells where the others have {width}: "
                "mend it, or start it with # and a space to skip it"
            )
    line, last = body[-1]
    if is_summary(last[0]):
        raise InputError(f"line {line} looks like a summary, not a point: remove it or rename it")
    grid = np.array([(cells + [""] * width)[:width] for _, cells in body], dtype=object)
    names = None if header is None else (header + [""] * width)[:width]
    lines = np.array([line for line, _ in body])
    return from_cells(grid, header=names, lines=lines, delimiter=delimiter)


def _with_empty_rows(table: Table, empty: list[int]) -> Table:
    assert table.lines is not None
    if not empty:
        return table
    places = np.searchsorted(table.lines, empty)
    cells = np.insert(np.column_stack(list(table.texts.values())), places, "", axis=0)
    lines = np.insert(table.lines, places, empty)
    return from_cells(cells, header=table.header, lines=lines, delimiter=table.delimiter)
