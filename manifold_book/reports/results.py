"""The files that a recipe leaves behind."""

import io
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lib.study import Points
from manifold_book.files import write_together
from manifold_book.reports.findings import say
from manifold_book.reports.folder import ROW_TABLE, write_run
from manifold_book.reports.spreadsheets import csv_bytes, row_table

RESULTS_VARIABLE = "MANIFOLD_BOOK_RESULTS"


def save_results(
    points: Points,
    files: dict[str, Any],
    *,
    per_row: dict[str, Any] | None = None,
    recipe: str | None = None,
    inputs: Sequence[str | Path] = (),
) -> None:
    """Write a recipe's files to the command's output folder, or else to `results`.

    Parameters
    ----------
    points : Points
        What the results were computed from.
    files : dict
        Contents by file name. A .csv takes a dict of columns, .npy an array, .npz a dict of arrays,
        and .json a dict. A column that is None is left out. A .csv also takes a pair of other
        `Points` and their `per_row`, for a second table like points.csv.
    per_row : dict, optional
        Columns of N results, with NaN or None where there is none. They go to points.csv, which has
        a row for each row of the file: its number, its ids and left-out columns, and these.
    recipe : str, optional
        The notebook's name. With it, the files take the place of that recipe's last run, and no
        other file is overwritten.
    inputs : list of paths
        Other files that the run has read, such as a saved model. An empty name is ignored.

    Raises
    ------
    InputError
        If a result would overwrite a file that was read or, with `recipe`, one that is no earlier
        result. Nothing is written then.

    Examples
    --------
    >>> import contextlib, tempfile
    >>> from lib.study import example
    >>> from manifold_book.reports.results import save_results
    >>> digits = example("digits")
    >>> with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    ...     save_results(digits, {"ink.csv": {"ink": digits.values.sum(axis=1)}})
    Wrote ink.csv.
    """
    contents = {ROW_TABLE: (points, per_row)} if per_row is not None else {}
    contents = files | contents
    sources = [points, *(item[0] for item in contents.values() if isinstance(item, tuple))]
    read = [Path(path).expanduser() for path in [*inputs, *(s.path for s in sources)] if path]
    encoded = {name: _encode(name, content) for name, content in contents.items()}
    folder = Path(os.environ.get(RESULTS_VARIABLE, "results"))
    if recipe:
        names, remarks = write_run(folder, recipe, encoded, read)
    else:
        names, remarks = list(encoded), []
        write_together({folder / name: encoded[name] for name in names}, inputs=read)
    say(f"Wrote {', '.join(names)}.")
    # They depend on what the folder held, so they are no part of the report.
    for remark in remarks:
        print(remark, file=sys.stderr)


def _encode(name: str, content: Any) -> bytes:
    if name.endswith(".json"):
        return json.dumps(content).encode()
    buffer = io.BytesIO()
    if name.endswith(".npy"):
        np.save(buffer, content, allow_pickle=False)
    elif name.endswith(".npz"):
        np.savez(buffer, **content)
    else:
        return csv_bytes(row_table(*content) if isinstance(content, tuple) else content)
    return buffer.getvalue()
