"""A user's file as points, or one message that says what to mend."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from lib.geometry import InputError
from lib.study.points import Points
from lib.study.readers import doubts
from lib.study.readers.columns import Columns
from lib.study.readers.names import find_columns, listing
from lib.study.readers.options import Options, given, truth
from lib.study.readers.table import dense


def read_points(
    path: Any,
    *,
    columns: Any = None,
    variable: str | None = None,
    transpose: bool = False,
    labels: str | int | None = None,
    header: bool | None = None,
    ids: Any = None,
    missing: Any = None,
    drop_incomplete: bool = False,
    standardize: bool = False,
) -> Points:
    """Read a table or an array as points, one a row.

    Parameters
    ----------
    path : str or Path
        A CSV, TSV or whitespace table, a Matrix Market or GeoJSON file (any of them gzipped), or
        an .xlsx, .npy, .npz, .mat, Parquet, HDF5 or .h5ad file.
    columns : list or str, optional
        Names, positions from 0 or ranges such as "2:5", as a list or joined by commas. By default,
        every column but text, ids (an unnamed first column is one) and the labels.
    variable : str, optional
        The array in a .mat, .npz or HDF5 file, or the sheet in a workbook.
    transpose : bool
        Whether the file has one point a column. `columns` then picks among its rows. Of a stack
        with more than two axes, it takes the last axis in place of the first.
    labels : str or int, optional
        A column, or another array of the file, that names each point's group.
    header : bool, optional
        Whether the table's first line names its columns. By default, the reader decides.
    ids : list or str, optional
        Columns that name the rows, given as `columns` is. They are not coordinates.
    missing : list, str or number, optional
        Numbers or words that stand for no value, as a list or joined by commas.
    drop_incomplete : bool
        Whether to leave out a row that lacks a value, where the default is to refuse the file.
    standardize : bool
        Whether to give each column mean 0 and standard deviation 1. A sparse file is only scaled.

    Returns
    -------
    Points

    Raises
    ------
    InputError
        If the file cannot be read, or a used column has a blank or a word. The message locates it.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from lib.study import read_points
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "data.csv")
    ...     _ = path.write_text("kind;length;mass\\ncod;0,8;5\\neel;1,1;2")
    ...     points = read_points(path)
    >>> points.values.tolist(), points.columns, points.left_out
    ([[0.8, 5.0], [1.1, 2.0]], ('length', 'mass'), ('kind',))
    """
    options = Options(columns, variable, transpose, labels, header, ids, missing, drop_incomplete)
    standardize = truth("standardize", standardize)
    with about(path) as path:
        table = Columns(path, options)
        points = gather(table, table.chosen())
    values = points.values
    notes = doubts.sideways(values.shape, options.transpose)
    if not given(columns) and not given(ids):
        notes += doubts.counters(values, points.columns)
    variances = doubts.column_variances(values)
    if standardize:
        points = points.standardized(_scaling(values, variances))
        notes.append("Each column was scaled to a standard deviation of 1.")
    else:
        notes += doubts.drowning(variances, points.columns, len(points.rows))
    return replace(points, notes=(*points.notes, *notes))


@contextmanager
def about(path: Any) -> Iterator[Any]:
    """Put the file's name in front of any message. Data in memory have none."""
    if not isinstance(path, str | os.PathLike):
        yield path
        return
    try:
        yield Path(path).expanduser()
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {error}") from None


def coordinates(table: Columns, options: Options) -> list[int]:
    """The columns that were chosen or that hold measurements, less that of the weights."""
    weighing = _weight_column(table, options.weights)
    return [j for j in table.chosen() if j not in weighing]


def gather(table: Columns, used: list[int], weights: Any = None) -> Points:
    """The columns `used` as points, with all else that the table says about its rows."""
    if not used:
        raise InputError(f"no column holds numbers; it has {listing(table.names)}")
    weighing = _weight_column(table, weights)
    if set(weighing) & set(used):
        raise InputError(f"column {weights!r} is a coordinate: set weights to another")
    values, rows, notes = table.values(used + weighing)
    names = tuple(table.names[j] for j in used + weighing)
    notes += doubts.missing_codes(values, names, lambda found: table.name_rows(rows[found]))
    unused = sorted(set(range(len(table.names))) - set(used))
    return Points(
        values[:, : len(used)] if weighing else values,
        names[: len(used)],
        left_out=tuple(table.names[j] for j in unused),
        labels=None if table.labels is None else table.labels[rows].astype(str),
        notes=tuple(notes),
        path=table.path,
        rows=rows,
        lines=None if table.lines is None else table.lines[rows],
        ids=tuple(table.names[j] for j in table.ids if j in unused),
        named_ids=tuple(table.names[j] for j in table.declared if j in unused),
        variable=table.variable,
        labels_from=table.labels_from,
        others=table.frame(unused),
        weights=_checked_weights(values, rows, table, *weighing) if weighing else None,
    )


def _weight_column(table: Columns, weights: Any) -> list[int]:
    found = find_columns(table.names, [weights], "weights") if given(weights) else []
    if len(found) > 1:
        raise InputError(f"weights must name one column, got {weights!r}")
    return found


def _checked_weights(values: Any, rows: np.ndarray, table: Columns, column: int) -> np.ndarray:
    """The last column of `values`, which is the table's `column`."""
    weights = dense(values[:, [-1]])[:, 0]
    if (weights < 0).any():
        i = np.argmax(weights < 0)
        raise InputError(
            f"{table.place(rows[i], column)}: the weight {weights[i]:g} is negative. Mend it, or "
            "list it in missing if it is a code"
        )
    if not weights.any():
        raise InputError(f"the weights in {table.names[column]!r} are all 0: name another column")
    return weights


def _scaling(values: Any, variances: np.ndarray) -> np.ndarray:
    # Centring would fill a sparse matrix in, and changes no distance.
    centres = np.zeros_like(variances) if sparse.issparse(values) else values.mean(axis=0)
    return np.array([centres, np.sqrt(np.where(variances > 0, variances, 1))])
