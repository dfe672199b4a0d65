"""A user's file as points of a named manifold."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from lib.geometry import SO3, InputError, Manifold, Sphere, Torus
from lib.study.points import Points
from lib.study.readers.angles import Angles, may_be_direction, on_sphere
from lib.study.readers.cells import bare
from lib.study.readers.columns import Columns
from lib.study.readers.points import about, check_no_clock, check_upright
from lib.study.readers.rotations import as_rotations
from lib.study.readers.table import Options, find_columns, given, listing

_MANIFOLDS = ("sphere", "circle", "torus", "so3")
_AXES = ("strike", "trend")  # a line on a map: 10° and 190° are the same one
_ANGLE_NAMES = ("phi", "psi", "chi", "theta", "omega", "alpha", "angle", "dihedral", "lat", "lon")


def read_locations(
    path: Any,
    *,
    columns: Any = None,
    variable: str | None = None,
    transpose: bool | None = None,
    labels: Any = None,
    unit: str | None = None,
    header: bool | int | None = None,
    ids: Any = None,
    missing: Any = None,
    drop_incomplete: bool = False,
    groups: Any = None,
    times: Any = None,
    decimal: str | None = None,
) -> Points:
    """Read latitudes and longitudes as points of the sphere.

    The two columns are found by name, in either order. Without a header, or in `columns`, latitude
    comes first. Longitudes may run from −180° to 360°. Positions in the sky, planes, lines and
    unit vectors are found by name too.

    Parameters
    ----------
    path, columns, variable, transpose, labels, header, ids, missing, drop_incomplete
        As in `read_points`.
    groups, times, decimal
        As in `read_points`.
    unit : "degrees", "radians" or "hours", optional
        That of the angles; in the sky, hours are those of the right ascension. By default the file
        has to show it, by its names or by angles too large for radians.

    Returns
    -------
    Points
        Its `values` are unit vectors (N, 3), with x at 0°N 0°E and z to the north.

    Raises
    ------
    InputError
        As `read_points` does, and for an angle out of range.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from lib.study import read_locations
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "data.csv")
    ...     _ = path.write_text("lon,lat\\n90,0\\n0,90")
    ...     locations = read_locations(path)
    >>> locations.values.round(6).tolist()
    [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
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
    with about(path) as path:
        table = Columns(path, replace(options, is_coordinate=may_be_direction))
        return on_sphere(Angles(table, unit))


def read_on_manifold(
    path: Any,
    manifold: str,
    *,
    columns: Any = None,
    variable: str | None = None,
    transpose: bool | None = None,
    labels: Any = None,
    unit: str | None = None,
    header: bool | int | None = None,
    ids: Any = None,
    missing: Any = None,
    drop_incomplete: bool = False,
    groups: Any = None,
    times: Any = None,
    decimal: str | None = None,
    rotation: str | None = None,
    symmetry: str | None = None,
    phase: str | int | None = None,
    weights: Any = None,
    like: Points | None = None,
) -> tuple[Manifold, Points]:
    """Read a file's rows as points of a named manifold.

    Parameters
    ----------
    path, columns, variable, transpose, labels, header, ids, missing, drop_incomplete
        As in `read_points`.
    groups, times, decimal
        As in `read_points`.
    manifold : "sphere", "circle", "torus" or "so3"
        Where the points lie. Rotations take three, four or nine columns.
    unit : "degrees", "radians" or "hours", optional
        That of the angles; in the sky, hours are those of the right ascension. By default the file
        has to show it, by its names or by angles too large for radians.
    rotation : str, optional
        How the columns describe a rotation: "xyzw" or "wxyz" (a quaternion), "matrix" (row by row),
        "rotvec", "bunge", or one of SciPy's Euler sequences, such as "ZYX". By default their names
        have to show it.
    symmetry : str, optional
        "axial" if opposite points are equal, a crystal's point group such as "432", or "none". By
        default it is what the file shows: axes for planes and lines, a crystal's for an EBSD map.
    phase : str or int, optional
        The name or the number of the phase to read, from an EBSD map that has several.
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
    if manifold not in _MANIFOLDS:
        raise InputError(f"manifold must be one of {', '.join(_MANIFOLDS)}, got {manifold!r}")
    if (given(rotation) or given(phase)) and manifold != "so3":
        raise InputError("rotation and phase describe a file of rotations: set manifold to so3")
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
        weights,
    )
    if like is not None:
        options = _matching(path, options, like)
    if manifold == "sphere":
        options.is_coordinate = may_be_direction
    space: Manifold
    with about(path) as path:
        angles = Angles(Columns(path, options), unit, None if like is None else like.unit)
        if manifold == "sphere":
            otherwise = "For angles or rotations, set manifold to circle, torus or so3"
            otherwise = otherwise if like is None else _same_names(like)
            space, points = Sphere(2), on_sphere(angles, symmetry == "axial", f". {otherwise}")
            is_other = like is not None and (points.earth, points.sky) != (like.earth, like.sky)
            if is_other and len(points.columns) == 2:
                raise InputError(f"its angles are of another kind. {otherwise}")
        elif manifold == "so3":
            space, points = SO3(), as_rotations(angles, rotation, phase)
        else:
            points = _on_torus(angles, manifold, like)
            space = Torus(points.shape[1])
    if given(symmetry):
        points = replace(points, symmetry=None if symmetry == "none" else str(symmetry))
    return space, points


def _on_torus(angles: Angles, manifold: str, like: Points | None) -> Points:
    table = angles.table
    used = table.chosen()
    width = len(used)
    if like is not None and width != len(like.columns):
        raise InputError(f"it has {width} columns of numbers. {_same_names(like)}")
    if width and (width == 1) != (manifold == "circle"):
        takes = "one angle" if manifold == "circle" else "two or more angles"
        is_sideways = table.count == 1 and manifold == "circle"
        remedy = "transpose" if is_sideways else "columns"
        raise InputError(f"{manifold} takes {takes}, got {width}: set {remedy}")
    is_open = not given(table.options.columns) and like is None
    if is_open and width > 1 and not bare(table.names[used[0]]).startswith(_ANGLE_NAMES):
        check_no_clock(table, used[0])
    points = angles.points(used)
    if is_open:
        check_upright(points, table.options)
    is_axial = width == 1 and bare(points.columns[0]) in _AXES
    # A full turn stays one: records of wind write north as 360, and a calm as 0.
    values = np.where(points.values == 2 * np.pi, points.values, points.values % (2 * np.pi))
    return replace(points, values=values, symmetry="axial" if is_axial else None)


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
