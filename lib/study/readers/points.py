"""A user's file as points, or one message that says what to mend."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from lib.geometry import InputError
from lib.study.points import Points, Positions
from lib.study.readers.cells import bare
from lib.study.readers.columns import Columns, blocks
from lib.study.readers.table import Options, find_columns, given, listing, truth

_DOMINANT_SHARE = 0.99  # of the variance; the other columns then hardly change who is a neighbour
_MOST_DOMINANT = 3  # columns; and several count only if they are under a tenth of all
_FEWEST_COUNTED = 5  # rows; fewer may well count up by chance
_FEWEST_ROWS = 20  # fewer may repeat a count, or vary in one column only, by chance
_INDEX_LEVELS = 3  # ids stand in front, and seldom take more columns than this
_EVEN_STEPS = 0.01  # room for times that were rounded, as a share of their step
_MOST_COORDINATES, _SIDEWAYS_RATIO = 10, 50  # so few rows, so long, are more likely coordinates


def read_points(
    path: Any,
    *,
    columns: Any = None,
    variable: str | None = None,
    transpose: bool | None = None,
    labels: Any = None,
    header: bool | int | None = None,
    ids: Any = None,
    missing: Any = None,
    drop_incomplete: bool = False,
    standardize: bool | None = None,
    groups: Any = None,
    times: Any = None,
    decimal: str | None = None,
    like: Sequence[Any] | None = None,
) -> Points:
    """Read a table or an array as points, one a row.

    Parameters
    ----------
    path : str, Path, array, DataFrame or sparse matrix
        A CSV, TSV or whitespace table, a Matrix Market or GeoJSON file (any of them gzipped), or
        an .xlsx, .npy, .npz, .mat, Parquet, HDF5 or .h5ad file.
    columns : list or str, optional
        Names, positions from 0 or ranges such as "2:5", as a list or joined by commas. By default,
        every column but text, ids (an unnamed first column is one), labels, times and counters.
    variable : str, optional
        The array in a .mat, .npz or HDF5 file, or the sheet in a workbook.
    transpose : bool, optional
        Whether the file has one point a column. `columns` then picks among its rows. Of a stack
        with more than two axes, it takes the last axis in place of the first. By default it is
        false, but a file that looks transposed is refused.
    labels : str or int, optional
        A column, or another array of the file, that names each point's group.
    header : bool or int, optional
        Whether the table's first line names its columns, or how many lines the header has. By
        default, the reader decides.
    ids : list or str, optional
        Columns that name the rows, given as `columns` is. They are not coordinates.
    missing : list, str or number, optional
        Numbers or words that stand for no value, as a list or joined by commas. With "none" among
        them, a far-off number such as −9999 is taken as a value.
    drop_incomplete : bool
        Whether to leave out a row that lacks a value, where the default is to refuse the file.
    standardize : bool, optional
        Whether to give each column mean 0 and standard deviation 1. A sparse file is only scaled.
        By default it is false, but a table is refused if one of its quantities outweighs the rest.
    groups, times : str or int, optional
        A column that names each row's track or specimen, and one that says when it was measured.
        Like `labels`, each may also be one value for each row.
    decimal : "." or ",", optional
        The decimal mark. The other is then a thousands mark. By default, the numbers show it.
    like : sequence of str, or range, optional
        The columns of a fitted model, which are taken by name if the file has them all.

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
    options = Options(
        columns,
        variable,
        transpose,
        labels,
        header,
        ids,
        missing,
        drop_incomplete,
        groups,
        times,
        decimal,
    )
    will_standardize = truth("standardize", standardize)
    with about(path) as path:
        table = Columns(path, options)
        is_open = not given(columns) and like is None
        points = table.points(_coordinates(table, like))
        if is_open:
            check_upright(points, options)
        if is_open and not given(standardize):
            _check_scales(points, table)
    if not will_standardize:
        return points
    values, variances = points.values, _variances(points.values)
    # Centring would fill a sparse matrix in, and changes no distance.
    centres = np.zeros_like(variances) if sparse.issparse(values) else values.mean(axis=0)
    points = points.standardized(
        np.array([centres, np.sqrt(np.where(variances > 0, variances, 1))])
    )
    note = "Each column was scaled to a standard deviation of 1."
    return replace(points, notes=(*points.notes, note))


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


def check_upright(points: Points, options: Options) -> None:
    """Refuse a table with a few very long rows, unless the user has said which way it lies."""
    count, width = points.shape
    is_sideways = count <= _MOST_COORDINATES and width >= _SIDEWAYS_RATIO * count
    if is_sideways and options.transpose is None and not sparse.issparse(points.values):
        raise InputError(
            f"it has only {count} row(s), of {width:,} numbers each: set transpose to true if each "
            "column is a point, or else to false"
        )


def check_no_clock(table: Columns, j: int) -> None:
    """Refuse a column that rises in even steps, as both a time and a grid do."""
    steps = np.diff(table.table.floats(j))
    if (
        table.count >= _FEWEST_COUNTED
        and steps[0] > 0
        and np.allclose(steps, steps[0], _EVEN_STEPS, 0)
    ):
        raise _may_be_time(table.names[j])


def _may_be_time(name: str) -> InputError:
    return InputError(
        f"column {name!r} rises row by row, as a time or a counter does: list it in ids if it is "
        "one, or set columns to use it as a coordinate"
    )


def _coordinates(table: Columns, like: Sequence[Any] | None) -> Sequence[int]:
    """The chosen columns, less any that count the rows."""
    if given(table.options.columns):
        return table.chosen()
    is_named = like is not None and not isinstance(like, range | Positions) and table.table.header
    if is_named and like and set(like) <= set(table.names) and len(set(like)) == len(like):
        return find_columns(table.names, list(like), "columns")
    used = table.chosen()
    if table.options.transpose and table.options.drop_incomplete:  # its rows are the columns now
        used = table.without_gaps(used)
    is_settled = like is not None and len(like) == len(used)
    if is_settled or len(used) < 2 or sparse.issparse(table.table.numbers):
        return used
    counters = []
    for j in dict.fromkeys([*used[:_INDEX_LEVELS], used[-1]]):
        name, period = table.names[j], _period(table.table.floats(j))
        is_unnamed = name == str(j)
        is_index = j == 0 and period == table.count and len(used) > 2
        if period and (is_index if is_unnamed else _quantity(name) and "[" not in name):
            counters.append(j)
        elif is_unnamed and j == 0 and table.table.written and like is None:
            check_no_clock(table, j)
    return table.without(used, counters, "counters")


def _period(column: np.ndarray) -> int:
    """How far a column runs 1, 2, 3, …, once or over and over. For any other column, 0."""
    if len(column) < _FEWEST_COUNTED or column[0] % 1 or column[1] != column[0] + 1:
        return 0
    period = min(np.nanmax(column) - column[0] + 1, len(column))
    counts = (column - column[0] == np.arange(len(column)) % period).all()
    is_clear = period == len(column) or period > 2 and len(column) >= _FEWEST_ROWS
    return int(period) if counts and is_clear else 0


def _quantity(name: str) -> str:
    """A name without its number or its axis: that of pos_x and pos_y, or of PC1 and PC2, is one."""
    return re.sub(r"\d+|^[xyz]|[xyz]$", "", bare(name))


def _check_scales(points: Points, table: Columns) -> None:
    """Refuse if one column, or a few among many, hold nearly all the variance.

    The columns of an array, and those of one name such as x, y, z, have one unit, and may.
    """
    if len(points) < _FEWEST_ROWS or sparse.issparse(points.values):
        return
    if len(set(map(_quantity, points.names))) == 1:
        return
    variances = _variances(points.values)
    varying = np.count_nonzero(variances)
    if varying < 2 or not np.isfinite(variances.sum()):
        return
    largest = np.argsort(-variances)[: np.clip(varying // 10, 1, _MOST_DOMINANT)]
    shares = np.cumsum(variances[largest]) / variances.sum()
    if shares[-1] < _DOMINANT_SHARE:
        return
    if not points.names and (np.diff(points.values[:, largest[0]]) > 0).all():
        raise _may_be_time(points.columns[largest[0]])
    if not points.names and not table.table.written:
        return
    count = np.argmax(shares >= _DOMINANT_SHARE) + 1
    shown = listing([repr(points.columns[j]) for j in largest[:count]])
    subject = f"column {shown} holds" if count == 1 else f"columns {shown} hold"
    raise InputError(
        f"{subject} {shares[count - 1]:.1%} of the variance, so the others would hardly count. Set "
        "standardize to true if the units differ, or else to false. List a time or an id in ids"
    )


def _variances(values: Any) -> np.ndarray:
    """Each column's variance, without a second copy of the table."""
    count, width = values.shape
    if sparse.issparse(values):
        return np.maximum(values.power(2).mean(axis=0) - values.mean(axis=0) ** 2, 0)
    sums, squares = np.zeros(width), np.zeros(width)
    with np.errstate(over="ignore", invalid="ignore"):
        for block in blocks(values):
            shifted = block - values[0, :, None]  # or a large offset would cancel
            sums += shifted.sum(axis=1)
            squares += np.einsum("ij,ij->i", shifted, shifted)
        return np.maximum(squares / count - (sums / count) ** 2, 0)
