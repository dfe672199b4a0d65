"""A user's file as places on the globe."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from lib.geometry import InputError
from lib.study.points import Points, WarningNote, unit_vectors
from lib.study.readers.columns import Columns
from lib.study.readers.names import COORDINATE_NAMES, listing, words_of
from lib.study.readers.options import Options, given
from lib.study.readers.points import about, coordinates, gather
from lib.study.readers.table import dense

_LEAST_DEGREES, _MOST_DEGREES = (-90, -180), (90, 360)  # of latitude and longitude
_MOST_RADIANS = (1.6, 6.3)  # π/2 and 2π, rounded up
_ROUNDED_RADIANS = 1e-4  # radians saved to a few digits may lie past a pole by this share


def read_locations(
    path: Any,
    *,
    columns: Any = None,
    variable: str | None = None,
    transpose: bool = False,
    labels: str | int | None = None,
    unit: str = "degrees",
    header: bool | None = None,
    ids: Any = None,
    missing: Any = None,
    drop_incomplete: bool = False,
) -> Points:
    """Read latitudes and longitudes as points of the sphere.

    The two columns are found by name, in either order. Without a header, or in `columns`, latitude
    comes first. Longitudes may run from −180° to 360°.

    Parameters
    ----------
    path, columns, variable, transpose, labels, header, ids, missing, drop_incomplete
        As in `read_points`.
    unit : "degrees" or "radians"
        That of the angles in the file.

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
    ...     places = read_locations(path)
    >>> places.values.round(6).tolist()
    [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """
    options = Options(columns, variable, transpose, labels, header, ids, missing, drop_incomplete)
    return locate(path, options, unit)


def locate(path: Any, options: Options, unit: str, otherwise: str = "") -> Points:
    """What `read_locations` does. `otherwise` ends a message about a file that is not of places."""
    turn = radians_per(unit)
    with about(path) as path:
        table = Columns(path, replace(options, is_coordinate=_mentions_either))
        used = coordinates(table, options)
        used = used if given(options.columns) else _by_name(table, used)
        if len(used) != 2:
            remedy = "set columns to the latitude and longitude"
            if table.count == 2 < len(used):
                remedy += ", or transpose if each column is a place"
            raise InputError(f"{remedy}; it has {listing(table.names)}{otherwise}")
        first, second = (table.names[j] for j in used)
        if _mentions(first, "longitude") and _mentions(second, "latitude"):
            used.reverse()
        points = gather(table, used, options.weights)
        values = dense(points.values)
        angles = values * turn
        slack = 1 + _ROUNDED_RADIANS if unit == "radians" else 1
        low, high = np.radians([_LEAST_DEGREES, _MOST_DEGREES]) * slack
        outside = (angles < low) | (angles > high)
        if outside.any():
            i, j = np.argwhere(outside)[0]
            raise InputError(
                f"{table.place(points.rows[i], used[j])}: {values[i, j]:g} {unit} is not a "
                f"{list(COORDINATE_NAMES)[j]}. Mend it, list it in missing if it is a code, "
                f"or set columns to latitude, then longitude{otherwise}"
            )
    notes = points.notes
    if unit == "degrees" and (abs(values) <= _MOST_RADIANS).all():
        notes += (
            WarningNote(
                "the latitudes all lie within ±1.6 and the longitudes within ±6.3, so they "
                "may be radians. They were read as degrees: if that is wrong, set unit to radians."
            ),
        )
    return replace(points, values=unit_vectors(*angles.T), notes=notes)


def radians_per(unit: str) -> float:
    """The size in radians of one "degrees" or one "radians"."""
    if unit not in ("degrees", "radians"):
        raise InputError(f'unit must be "degrees" or "radians", got {unit!r}')
    return math.radians(1) if unit == "degrees" else 1.0


def _mentions(name: str, coordinate: str) -> bool:
    return any(
        word.removeprefix("decimal").removesuffix("s") in COORDINATE_NAMES[coordinate]
        for word in words_of(name)
    )


def _mentions_either(name: str) -> bool:
    return any(_mentions(name, coordinate) for coordinate in COORDINATE_NAMES)


def _by_name(table: Columns, numeric: list[int]) -> list[int]:
    names = table.names
    if table.header is None or all(names[j].isdigit() for j in numeric) and numeric:
        return numeric
    used = []
    for coordinate, spellings in COORDINATE_NAMES.items():
        exact = [j for j, name in enumerate(names) if name.lower() in spellings]
        found = exact or [j for j, name in enumerate(names) if _mentions(name, coordinate)]
        used += found if len(found) == 1 else []
    return used
