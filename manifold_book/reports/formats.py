"""Results as files. A CSV file joins back to the input, and a spreadsheet will not run it."""

import io
import json
from typing import Any

import numpy as np
import pandas as pd

from lib.study import Points

_CLASH_SUFFIX = "_input"
_NUMBER = r"\s*[+-](([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?|[iI]nf)\s*"


def encode(name: str, content: Any) -> bytes:
    """A .csv from a table, a .npy from an array, and a .npz or a .json from a dict."""
    if name.endswith(".csv"):
        return _csv_bytes(content)
    if name.endswith(".json"):
        return json.dumps(content).encode()
    buffer = io.BytesIO()
    if name.endswith(".npy"):
        np.save(buffer, content, allow_pickle=False)
    else:
        np.savez(buffer, **content)
    return buffer.getvalue()


def row_table(points: Points, results: dict[str, Any]) -> pd.DataFrame:
    """A table with one row for each row of the file: number, names, results."""
    everyone = pd.RangeIndex(len(points.others))
    ours = {}
    for name, values in results.items():
        column = pd.Series(values).set_axis(points.rows)
        if column.dtype.kind in "ib" and len(column) < len(everyone):
            column = column.convert_dtypes()  # or a gap would turn 1 and True into 1.0
        ours[name] = column.reindex(everyone)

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
        table[free] = cells.set_axis(everyone)
    return pd.DataFrame(table | ours)


def _are_labels(points: Points, cells: pd.Series) -> bool:
    return bool((cells.to_numpy()[points.rows].astype(str) == points.labels).all())


def _csv_bytes(columns: dict[str, Any] | pd.DataFrame) -> bytes:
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
