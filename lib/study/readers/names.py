"""What a column's name says, and which columns the user means."""

import csv
import difflib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from lib.geometry import InputError
from lib.study.readers.cells import could_be_index
from lib.study.readers.options import Options, given

COORDINATE_NAMES = {
    "latitude": {"lat", "latitude"},
    "longitude": {"lon", "long", "lng", "longitude"},
}
_COUNTER_NAMES = ("index", "id", "row", "no", "no.", "#")
_PANDAS_INDEX = re.compile(r"unnamed: 0(\.\d+)*|level_\d")
_MOST_NUMBERS_LISTED = 10  # so that a note stays one line long


def words_of(name: str) -> list[str]:
    """The words in a name such as "decimalLatitude" or "cell_id", in lower case."""
    return re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def may_name_rows(name: str) -> bool:
    """Whether a column of this name could be an id. `names_rows` looks at its cells too."""
    lower = name.lower()
    by_pandas = not name or lower.startswith("unnamed: ") or _PANDAS_INDEX.fullmatch(lower)
    says_id = "id" in words_of(name) or lower.endswith("id")
    return bool(by_pandas or says_id or lower in _COUNTER_NAMES)


def names_rows(header: list[str], j: int, cells: Any) -> bool:
    """Whether column j is an id."""
    name = header[j]
    unnamed = all(re.fullmatch(r"|Unnamed: \d+", other) for other in header[: j + 1])
    if unnamed or _PANDAS_INDEX.fullmatch(name.lower()):
        return True
    # One gap makes pandas write a column of whole numbers as 1.0, 2.0.
    cells = [cell.removesuffix(".0") for cell in cells if cell]
    words = words_of(name)
    if len(words) > 1 and "id" in (words[0], words[-1]):  # it may repeat, as subject_id does
        return all(map(str.isdecimal, cells)) or could_be_index(cells)
    if name.lower() in _COUNTER_NAMES and name != "NO":
        return could_be_index(cell.removeprefix("#") for cell in cells)
    # NO is also a gas, and "lipid" ends as "sampleid" does: such a column has to count.
    beside_gases = name == "NO" and any(re.match("NO[2₂xX]", other) for other in header)
    counts = any(all(c == str(i) for i, c in enumerate(cells, first)) for first in (0, 1))
    return bool(name) and len(cells) > 1 and counts and not beside_gases


def naming_columns(header: list[str] | None, names: list[str], options: Options) -> list[int]:
    """The columns that may hold ids or labels. They stay as written, or 007 would become 7."""
    found = [j for j, name in enumerate(header or []) if may_name_rows(name)]
    if options.transpose:
        return [0, *found]
    if given(options.ids):
        found += find_columns(names, options.ids, "ids")
    if given(options.labels) and not np.ndim(options.labels):
        found += find_columns(names, [options.labels], "labels")
    return found


def unused_columns(names: list[str], options: Options) -> list[int]:
    """The columns that their names show to be no coordinates. The results repeat them."""
    if options.transpose:
        return []
    everything = used = set(range(len(names)))
    if given(options.columns):
        used = set(find_columns(names, options.columns, "columns"))
    elif options.is_coordinate:
        used = {j for j in everything if options.is_coordinate(names[j])} or everything
    if given(options.weights):
        used = used - set(find_columns(names, [options.weights], "weights"))
    return sorted(everything - used)


def find_columns(names: list[str], wanted: Any, parameter: str) -> list[int]:
    """Positions from names, positions and ranges such as "2:5", in a list or a comma string."""
    if isinstance(wanted, str) and wanted not in names:
        wanted = [item.strip() for item in next(csv.reader([wanted], skipinitialspace=True))]
    items = [wanted] if np.ndim(wanted) == 0 else wanted
    found = [j for item in items for j in _find_one(names, item, parameter)]
    if not 0 < len(found) == len(set(found)):
        raise InputError(f"{parameter} must name at least one column, and none twice")
    return found


def _find_one(names: list[str], item: Any, parameter: str) -> list[int]:
    count = len(names)
    if isinstance(item, str):
        for fold in str, str.lower:
            matches = [j for j, name in enumerate(names) if fold(name) == fold(item)]
            if len(matches) > 1:
                raise InputError(f"columns {matches} are all called {item!r}: give a position")
            if matches:
                return matches
    if span := re.fullmatch(r"(\d+)(:(\d*))?", str(item)):
        first, is_range = int(span[1]), bool(span[2])
        stop = int(span[3] or count) if is_range else first + 1
        if first < stop <= count:
            return list(range(first, stop))
    nearest = difflib.get_close_matches(str(item), names, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"it has {listing(names)}"
    raise InputError(
        f"there is no column {item!r} for {parameter} (positions run from 0 to {count - 1}): {hint}"
    )


def listing(names: Sequence[str], most: int = 60) -> str:
    """Names joined by commas, cut short if they would fill the screen."""
    shown = ", ".join(names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def few(numbers: Any) -> str:
    """Numbers of lines or rows, joined by commas and cut short."""
    return listing([str(number) for number in numbers], _MOST_NUMBERS_LISTED)
