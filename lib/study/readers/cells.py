"""What one cell of a table holds, and what a column's name says."""

import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache

import numpy as np
import pandas as pd

UNCOMPUTED = "<formula>"  # stands for a workbook's formula that was saved without its value
_EXPONENT = r"(?:[eE][-+−]?\d+|[dD][-+]\d+)?"  # Fortran writes a D
_GROUPED = r"\d{1,3}(?:[,.'’\s]\d{3})+(?:[.,]\d+)?"
_KINDS = re.compile(
    rf"(?P<number>[-+−]?(?:\d+\.?\d*|\.\d+){_EXPONENT})"
    rf"|(?P<comma>[-+−]?\d*,\d+{_EXPONENT})"
    r"|(?P<boolean>(?i:true|false))"
    r"|(?P<missing>(?i:|[-+]?nan|[-+]?inf(?:inity)?|n/?[ad]|n\.[ad]\.?|<na>|null|none"
    r"|bdl|<?\s?lo[dq]|[-–—.?]|#[a-z/0]+[!?]|#n/a))"
    # Numbers with a unit, currency or thousands mark, whose column must not pass for text.
    rf"|(?P<formatted>[-+−(<>']?[$€£]?\s?-?(?:{_GROUPED}|\d*[.,]?\d+)\s?[-%$€£°)]?"
    r"|[-+−]?\d+[.,]\d+\s?°?\s?[A-Za-zµ]{1,3}"
    r"|[NSEW]?\s?[-+−]?\d[\d.,]*\s?[°º][\d\s.,'′’\"″”]*[NSEW]?|[NSEW]\s?\d+\.\d\d+"
    rf"|{UNCOMPUTED})"
    r"|(?P<sexagesimal>[-+−]?\d{1,3}(?::\d\d?|[:\s]\d\d?[:\s]\d\d?|[hd]\s?\d\d?m\s?\d*)"
    r"(?:[.,]\d+)?s?\s?[NSEW]?)"
    r"|(?P<vector>\[[-+\d\s.,eE]*\d[\s.]*\])"
)
_PART = r"(\d+(?:[.,]\d*)?)"
_ANGLE = re.compile(
    rf"([NSEW]?)\s?([-+−]?){_PART}\s?(?:[°ºdh:\s]\s?(?:{_PART}\s?(?:['′’m:\s]\s?"
    rf"(?:{_PART}\s?(?:[\"″”s]|'')?)?)?)?)?\s?([NSEW]?)"
)
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_INDEX_NAMES = ("index", "id", "row", "no", "no.", "#")
_PANDAS_INDEX = re.compile(r"unnamed: 0(\.\d+)*|level_\d")
_LABEL_NAMES = {"label", "labels", "class", "target"}
_CATEGORY_NAMES = _LABEL_NAMES | {
    *("cluster", "category", "group", "batch", "fold", "species", "sample", "subject"),
    *("participant", "patient", "trial", "replicate", "track"),
}
_TIME_NAME = re.compile(
    r"t|(.* )?(time|times|timestamp|timestep|datetime|date|epoch|elapsed|frame|step|iteration"
    r"|year|day|hour|seconds|m?jd)( .*)?|t ([mnpµu]?s|sec|min|h)"
)


@lru_cache(2**15)  # the first rows of a table are looked at several times
def kind(cell: str) -> str:
    """The name of the pattern above that the cell matches, or "word"."""
    match = _KINDS.fullmatch(cell)
    return (match and match.lastgroup) or "word"


def is_numeric(cell: str) -> bool:
    """Whether a cell holds a value, in any notation, as a header's or a title's do not."""
    return kind(cell) not in ("word", "missing")


def to_float(cell: str) -> float:
    return float(cell.lower().replace(",", ".").replace("−", "-").replace("d", "e"))


def to_angle(cell: str) -> float | None:
    """33.4S, 33°24′ S, −33:24:00 and the like as a number, in the unit of its first part."""
    if kind(cell) in ("number", "comma"):
        return to_float(cell)
    if not (match := _ANGLE.fullmatch(cell)):
        return None
    before, sign, *parts, after = match.groups()
    whole, minutes, seconds = (to_float(part or "0") for part in parts)
    side, is_negative = before + after, sign in ("-", "−")
    if max(minutes, seconds) > 60 or len(side) > 1 or is_negative and side in ("N", "E"):
        return None
    size = whole + minutes / 60 + seconds / 3600
    return -size if is_negative or side in ("S", "W") else size


def decimal_mark(rows: list[list[str]], delimiter: str) -> str | None:
    """The decimal mark that some rows show, or None if every mark could be one of thousands."""
    cells = [cell for row in rows for cell in row]
    points = [cell for cell in cells if "." in cell and kind(cell) == "number"]
    commas = [cell for cell in cells if "," in cell and kind(cell) == "comma"]
    for mark, marked in (".", points), (",", commas):
        if not all(map(_MAYBE_THOUSANDS.fullmatch, marked)):
            return mark
    if delimiter == ";":  # semicolons come from lands that write 1.250,5
        return None if points else ","
    # Who writes 830 would write 1.25, and not 1.250.
    padded = delimiter != "," and any(
        any(map(str.isdecimal, column)) and any(c.endswith("0") and c in points for c in column)
        for column in zip(*rows, strict=False)
    )
    return None if commas or padded else "."


def to_numbers(
    column: np.ndarray,
    decimal: str | None,
    refuse: Callable[[int, str], Exception],
    *,
    is_stated: bool = False,
    missing: Collection[str] = (),
) -> np.ndarray:
    """A column of text as floats, with NaN for a missing value.

    `decimal` is the table's decimal mark, which the user gave if it `is_stated`.
    `refuse(row, problem)` makes the error.
    """
    codes, distinct = pd.factorize(column)
    cells = ["" if cell in missing else cell for cell in distinct]
    cells = [_ungrouped(cell, decimal if is_stated else None) for cell in cells]
    kinds = [kind(cell) for cell in cells]

    def error(cell: str, problem: str) -> Exception:
        return refuse(int(np.argmax(codes == cells.index(cell))), problem)

    if UNCOMPUTED in cells:
        raise error(
            UNCOMPUTED,
            "has no stored value. Open the workbook in a spreadsheet program and save it, "
            "or set columns to leave that column out",
        )
    for cell, found in zip(cells, kinds, strict=True):
        if found not in ("number", "comma", "boolean", "missing"):
            raise error(
                cell,
                "is not a plain number. Mend it, list it in missing if it stands for no value, "
                "or set columns to leave that column out",
            )
    points = [cell for cell in cells if "." in cell and kind(cell) == "number"]
    commas = [cell for cell in cells if "," in cell]
    if points and commas:
        raise error(commas[0], "has a comma where other cells have a point. Mend it or set decimal")
    for mark, marked in (".", points), (",", commas):
        if marked and mark != decimal and all(map(_MAYBE_THOUSANDS.fullmatch, marked)):
            raise error(
                marked[0], 'may have a decimal mark or a thousands mark: set decimal to "." or ","'
            )
    return np.array(list(map(_value, cells, kinds)))[codes]


def _value(cell: str, found: str) -> float:
    if found == "boolean":
        return float(cell.lower() == "true")
    return np.nan if found == "missing" else to_float(cell)


def _ungrouped(cell: str, decimal: str | None) -> str:
    """A number without its thousands marks, where they cannot be taken for a decimal mark."""
    found = re.fullmatch(r"[-+−]?[1-9]\d{0,2}([,.'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", cell)
    if not found:
        return cell
    mark, more_groups, fraction = found.groups()
    is_clear = more_groups or fraction or mark not in ",." or decimal not in (None, mark)
    plain = cell.replace(mark, "") if is_clear else cell
    return f"{plain}e0" if fraction else plain  # the exponent keeps 1234.567 beyond doubt


def words_of(name: str) -> list[str]:
    """The words in a name such as "decimalLatitude" or "cell_id", in lower case."""
    return re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def bare(name: str) -> str:
    """A name in lower case, without its unit and its punctuation."""
    name = re.sub(r"\[\D*\]|\(\D*\)|(?<=.)(deg(rees)?|rad(ians)?)$", "", name.lower())
    return re.sub("[^a-z0-9]", "", re.sub("[φϕ]", "phi", name))


def could_be_index(cells: Iterable[str]) -> bool:
    """Whether a column holds words, or whole numbers that never repeat."""
    cells = list(cells)
    counters = all(cell.isdigit() for cell in cells) and len(set(cells)) == len(cells)
    words = sum(kind(cell) in ("word", "sexagesimal") for cell in cells)
    return counters or 2 * words > len(cells)


def may_name_rows(name: str) -> bool:
    """Whether a column of this name could be an id. `names_rows` looks at its cells too."""
    lower = name.lower()
    by_pandas = not name or lower.startswith("unnamed: ") or _PANDAS_INDEX.fullmatch(lower)
    says_id = lower.endswith("id") or "id" in lower and "id" in words_of(name)
    return bool(by_pandas or says_id or lower in _INDEX_NAMES)


def names_rows(header: list[str], j: int, cells: Iterable[str]) -> bool:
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
    if name.lower() in _INDEX_NAMES and name != "NO":
        return name.lower() == "id" or could_be_index(cell.removeprefix("#") for cell in cells)
    # NO is also a gas, and "lipid" ends as "sampleid" does: such a column has to count.
    counts = any(all(c == str(i) for i, c in enumerate(cells, first)) for first in (0, 1))
    beside_gases = name == "NO" and any(re.match("NO[2₂xX]", other) for other in header)
    return bool(name) and len(cells) > 1 and counts and not beside_gases


def may_be_label(name: str) -> bool:
    return bool(_CATEGORY_NAMES.intersection(words_of(name)[-1:])) and name[-1].isalpha()


def is_label(name: str, values: np.ndarray) -> bool:
    """Whether a column is called "label" or the like, or holds whole numbers under "cluster"."""
    return name.lower() in _LABEL_NAMES or not (values % 1 > 0).any()


def may_be_time(name: str) -> bool:
    """Whether a name is that of a time. A capital T is more often a temperature."""
    is_numbered = name[-1:].isdecimal()  # day1, day2, … are measurements
    return name != "T" and not is_numbered and bool(_TIME_NAME.fullmatch(" ".join(words_of(name))))
