"""Results as CSV files that join back to the input, and that a spreadsheet will not run."""

from typing import Any

import numpy as np
import pandas as pd

from lib.geometry import InputError
from lib.study import Points

_CLASH_SUFFIX = "_input"
_NUMBER = r"\s*[+-](([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?|[iI]nf)\s*"


def row_table(points: Points, results: dict[str, Any]) -> dict[str, Any]:
    """The columns of a table with one row for each row of the file: number, names, results."""
    everyone = pd.RangeIndex(len(points.others))
    ours = {}
    for name, values in results.items():
        if values is None:
            continue
        if np.shape(values) != points.rows.shape:
            raise InputError(
                f"{name} has shape {np.shape(values)}: give one value for each of the "
                f"{len(points.rows):,} points"
            )
        column = pd.Series(values).set_axis(points.rows)
        # A gap would turn whole numbers into 1.0 and 2.0.
        ours[name] = (column if column.dtype.kind == "f" else column.astype(object)).reindex(
            everyone
        )

    table: dict[str, Any] = {"row": everyone}
    theirs = sorted(points.others.items(), key=lambda item: item[0] not in points.ids)
    if points.labels is not None and not any(_are_labels(points, cells) for _, cells in theirs):
        theirs.append(("label", pd.Series(points.labels, points.rows).reindex(everyone)))
    as_written = {name for name, _ in theirs}
    for name, cells in theirs:
        free = name
        # Our columns keep their names, since programs look for them.
        while free in table or free in ours or (free != name and free in as_written):
            free += _CLASH_SUFFIX
        table[free] = cells
    return table | ours


def _are_labels(points: Points, cells: pd.Series) -> bool:
    return bool((cells.to_numpy()[points.rows].astype(str) == points.labels).all())


def csv_bytes(columns: dict[str, Any]) -> bytes:
    """A table in UTF-8. A column that is None is left out."""
    table = pd.DataFrame({name: cells for name, cells in columns.items() if cells is not None})
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = _defused(table[name])
    header = _defused(table.columns.to_series()).tolist()
    return table.to_csv(index=False, header=header, lineterminator="\n").encode()


def _defused(cells: pd.Series) -> pd.Series:
    """An apostrophe before whatever a spreadsheet would run. A plain number is harmless."""
    text = cells.astype(object).where(cells.notna(), "").astype(str)
    risky = text.str.match(r"\s*[=+\-@]") & ~text.str.fullmatch(_NUMBER)
    return text.mask(risky, "'" + text)
