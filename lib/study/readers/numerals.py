"""Turning cells of text into numbers, without guessing what a comma or a point means."""

import re
from collections.abc import Callable

import numpy as np

from lib.study.points import WarningNote
from lib.study.readers.cells import kind, kinds_of, to_float, ungrouped

_THOUSANDS = re.compile(r"\D?[1-9]\d{0,2}[.,]\d{3}")
_PLAINLY = "Save the numbers with a decimal point and no thousands mark"


def to_numbers(
    cells: np.ndarray, delimiter: str, refuse: Callable[[np.ndarray, str], None]
) -> tuple[np.ndarray, list[str]]:
    """The cells as floats, with NaN for a missing value, and any warning.

    `refuse(bad, problem)` raises an error at the first cell that `bad` marks, if there is one.
    """
    cells, kinds = cells.copy(), kinds_of(cells)
    for i, j in np.argwhere(kinds == "dressed"):
        cells[i, j] = ungrouped(cells[i, j])
        kinds[i, j] = kind(cells[i, j])
    refuse(
        (kinds == "word") | (kinds == "dressed"),
        "is not a plain number. Mend it, list it in missing if it stands for no value, "
        "or set columns to leave that column out",
    )
    cells[kinds == "missing"] = "nan"
    commas = kinds == "comma"
    notes: list[str] = []
    if commas.any():
        refuse(
            commas & _dotted(cells).any(), f"has a comma where other cells have a point. {_PLAINLY}"
        )
        if delimiter != ";" and all(map(_THOUSANDS.fullmatch, cells[commas])):
            refuse(commas, f"may have a decimal comma or a thousands mark. {_PLAINLY}")
    elif may_group_thousands(cells, delimiter):
        remedy = "Save the numbers with no thousands mark, and with commas between the columns"
        if delimiter == ";":
            refuse(
                _beside_whole_numbers(cells),
                f"may have a decimal point or a thousands mark. {remedy}",
            )
        notes.append(
            WarningNote(
                f"the point in {cells[_dotted(cells)][0]} was read as a decimal point, but it "
                "may be a thousands mark. If so, save the numbers without it."
            )
        )
    return np.frompyfunc(to_float, 1, 1)(cells).astype(float), notes


def may_group_thousands(cells: np.ndarray, delimiter: str) -> bool:
    """Whether 1.250 could be 1250: every point is placed so, and something else suggests it."""
    dotted = [cell for cell in cells.flat if "." in cell]
    if not dotted or not all(map(_THOUSANDS.fullmatch, dotted)):
        return False
    # Semicolons come from lands that group with points. And who writes 830 would write 1.25.
    padded = any(cell.endswith("0") for cell in cells[_beside_whole_numbers(cells)])
    return delimiter == ";" or padded


def _dotted(cells: np.ndarray) -> np.ndarray:
    return np.frompyfunc(lambda cell: "." in cell, 1, 1)(cells).astype(bool)


def _beside_whole_numbers(cells: np.ndarray) -> np.ndarray:
    """The cells with a point whose column also has numbers without one."""
    whole = np.frompyfunc(lambda cell: cell.lstrip("-+−").isdecimal(), 1, 1)(cells).astype(bool)
    return _dotted(cells) & whole.any(axis=0)
