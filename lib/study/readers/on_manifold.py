"""A user's file as points of a named manifold."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from lib.geometry import SO3, InputError, Manifold, Sphere, Torus
from lib.study.points import Points, WarningNote
from lib.study.readers import doubts
from lib.study.readers.columns import Columns
from lib.study.readers.locations import locate, radians_per
from lib.study.readers.names import find_columns, listing
from lib.study.readers.options import Options, given
from lib.study.readers.points import about, coordinates, gather
from lib.study.readers.rotations import as_quaternions
from lib.study.readers.table import dense

_COLUMNS = {
    "sphere": "a latitude and a longitude",
    "circle": "one angle",
    "torus": "two or more angles",
    "so3": "three angles, a quaternion's four parts or a matrix's nine",
}
_MOST_LIKELY_RADIANS = 8 * np.pi  # four turns; larger angles are more probably degrees


def read_on_manifold(
    path: Any,
    manifold: str,
    *,
    unit: str = "degrees",
    columns: Any = None,
    variable: str | None = None,
    transpose: bool = False,
    labels: str | int | None = None,
    header: bool | None = None,
    ids: Any = None,
    missing: Any = None,
    drop_incomplete: bool = False,
    rotation: str | None = None,
    weights: str | int | None = None,
    like: Points | None = None,
) -> tuple[Manifold, Points]:
    """Read a file's rows as points of a named manifold.

    Parameters
    ----------
    path, columns, variable, transpose, labels, header, ids, missing, drop_incomplete
        As in `read_points`.
    manifold : "sphere", "circle", "torus" or "so3"
        Where the points lie. Rotations take three, four or nine columns.
    unit : "degrees" or "radians"
        That of the angles in the file.
    rotation : str, optional
        How the columns describe a rotation: "xyzw" or "wxyz" (a quaternion), "matrix" (row by row),
        "rotvec", "bunge", or one of SciPy's Euler sequences, such as "ZYX". By default their names
        decide. Where those settle nothing, it is "xyzw" or "rotvec", with a warning.
    weights : str or int, optional
        A column that says how much each row counts. It is not a coordinate.
    like : Points, optional
        Those of a first file, which this one must match. In place of `columns`, it takes those of
        the same names, or the same positions if neither file has a header and both are as wide.
        Failing that, the usual rules decide. `ids` and `variable` hold if this file has them.

    Returns
    -------
    manifold : Manifold
        A `Sphere`, a `Torus` or `SO3`.
    points : Points
        With `values` in that manifold's own coordinates.

    Raises
    ------
    InputError
        As `read_points` does, if the columns do not suit the manifold, or if a weight is missing or
        negative, or all are 0.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from lib.study import read_on_manifold
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "data.csv")
    ...     _ = path.write_text("phi,psi\\n90,-90\\n180,0")
    ...     torus, points = read_on_manifold(path, "torus")
    >>> torus, points.values.round(2).tolist()
    (Torus(2), [[1.57, 4.71], [3.14, 0.0]])
    """
    turn = radians_per(unit)
    if manifold not in _COLUMNS:
        raise InputError(f"manifold must be one of {', '.join(_COLUMNS)}, got {manifold!r}")
    if given(rotation) and manifold != "so3":
        raise InputError("rotation describes a file of rotations: set manifold to so3")
    options = Options(
        columns, variable, transpose, labels, header, ids, missing, drop_incomplete, weights
    )
    if like is not None:
        options = _matching(path, options, like)
    if manifold == "sphere":
        otherwise = ". For angles or rotations, set manifold to circle, torus or so3"
        if like is not None:
            otherwise = f". {_same_names(like)}"
        return Sphere(2), locate(path, options, unit, otherwise)
    with about(path) as path:
        table = Columns(path, options)
        points = gather(table, coordinates(table, options), weights)
        values, notes = dense(points.values), list(points.notes)
        count, width = values.shape
        if like is not None and manifold != "so3" and width != len(like.columns):
            raise InputError(f"it has {width} columns of numbers. {_same_names(like)}")
        if not _suits(manifold, width):
            remedy = "transpose" if count < width and _suits(manifold, count) else "columns"
            raise InputError(f"{manifold} takes {_COLUMNS[manifold]}, got {width}: set {remedy}")
        notes += doubts.sideways(values.shape, options.transpose)
        if manifold != "so3" or width == 3:
            notes.append(_reach(values, unit))
            values = values * turn
        if manifold != "so3":
            return Torus(width), replace(points, values=values % (2 * np.pi), notes=tuple(notes))
        values, note = as_quaternions(
            values, points.columns, rotation, lambda i: table.name_rows(points.rows[[i]])
        )
    return SO3(), replace(points, values=values, notes=(*notes, note))


def _matching(path: Any, options: Options, like: Points) -> Options:
    """The options that read a second file as `like` was read."""
    ids, options = options.ids, replace(options, columns=None, ids=None)
    with about(path) as path:
        try:
            table = Columns(path, options)
        except InputError:  # it may be of a kind that has no variables, or have other ones
            options = replace(options, variable=None)
            table = Columns(path, options)
    by_position = all(name.isdigit() for name in like.columns)
    same_layout = len(table.names) == len(like.columns) + len(like.left_out)
    same_layout &= all(name.isdigit() or name in like.left_out for name in table.names)
    if same_layout or not by_position:
        with suppress(InputError):
            options.columns = find_columns(table.names, list(like.columns), "columns")
    if given(ids):
        options.ids = [
            name for name in like.ids if name in table.names and (same_layout or not name.isdigit())
        ]
    return options


def _same_names(like: Points) -> str:
    return f"Give it the first file's coordinates ({listing(like.columns)}), under the same names"


def _suits(manifold: str, width: int) -> bool:
    return {"circle": width == 1, "torus": width > 1, "so3": width in (3, 4, 9)}[manifold]


def _reach(angles: np.ndarray, unit: str) -> str:
    largest = abs(angles).max()
    doubtful = largest <= 2 * np.pi if unit == "degrees" else largest > _MOST_LIKELY_RADIANS
    reach = f"angles reach {largest:.3g} {unit}"
    return WarningNote(f"the {reach}: is unit right?") if doubtful else f"The {reach}."
