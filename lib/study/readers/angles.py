"""Columns of angles in radians, and pairs of them as points of the sphere."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from lib.geometry import InputError
from lib.study.points import Points, unit_vectors
from lib.study.readers.cells import bare, kind, to_angle, words_of
from lib.study.readers.columns import Columns
from lib.study.readers.table import dense, given, listing

_RADIANS_PER = {"degrees": np.pi / 180, "radians": 1.0, "hours": np.pi / 12}
_UNIT_WORDS = {
    "degrees": {"deg", "degs", "degree", "degrees", "radeg", "dedeg", "decdeg"},
    "radians": {"rad", "rads", "radian", "radians", "rarad", "decrad"},
    "hours": {"h", "hr", "hrs", "hour", "hours", "hms"},
}
_ROUNDING = 1.003  # radians saved to two digits may lie past π or 2π by this factor
_FULL_TURN, _FEWEST_ANGLES = 0.97, 30  # so many that fill so much of 2π, and no more, are radians
_UNIT_LENGTH = 0.02  # room for a unit vector that was saved to two decimals
_COMPASS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW"
_BEARINGS = {name: 22.5 * k for k, name in enumerate(_COMPASS.split())}
_EPOCH = "(j?2000|b?1950|icrs)?"


class _Pair(NamedTuple):
    """Two angles that give a direction: one from the equator, and one around the axis."""

    kind: str
    up: str  # a pattern for its bare name
    around: str


_EARTH = _Pair("earth", "(decimal)?lat(itude)?s?", "(decimal)?(lon|long|lng|longitude)s?")
_SKY = _Pair("sky", f"(dec?|decl|declination|delta){_EPOCH}", f"(ra|rightascension|alpha){_EPOCH}")
_PAIRS = (
    _EARTH,
    _SKY,
    _Pair("galactic", "glat|b", "glon|l"),
    _Pair("dip direction", "dip(angle)?", "dipdir(ection)?|dipazi(muth)?|dd|ddir"),
    _Pair("strike", "dip(angle)?", "strike(rhr)?"),
    _Pair("line", "plunge", "trend|azimuth|bearing"),
    _Pair("inclination", "inc|incl|inclination", "dec|decl|declination"),
    _Pair("elevation", "el|elev|elevation|alt|altitude", "az|azimuth"),
)
_AXIAL = ("dip direction", "strike", "line")
_READ_AS = {
    "sky": "positions in the sky",
    "galactic": "positions in the sky, in galactic coordinates",
    "dip direction": "planes, each given by its pole",
    "strike": "planes that dip to the right of their strike, each given by its pole",
    "line": "lines",
    "inclination": "directions, with the inclination counted downwards",
    "elevation": "directions, with the azimuth counted from north to east",
}


class Angles:
    """Reads a table's columns as angles. `unit` is the user's, and `usual` that of a first file."""

    def __init__(self, table: Columns, unit: str | None, usual: str | None = None) -> None:
        if given(unit) and unit not in _RADIANS_PER:
            raise InputError(f'unit must be "degrees", "radians" or "hours", got {unit!r}')
        self.table, self.unit, self._usual = table, unit or None, usual

    def points(
        self, used: Sequence[int], pair: _Pair | None = None, skipped: np.ndarray | None = None
    ) -> Points:
        """The columns `used` in radians. They are those of `pair`, if there is one."""
        units = [self._stated_unit(j, pair, k) for k, j in enumerate(used)]
        points = self.table.points(used, skipped)
        values = dense(points.values)
        if None in units:  # one column's unit is that of the others
            stated = set(units) - {None, "hours"}
            unit = stated.pop() if len(stated) == 1 else self._unit_by_size(values, units, pair)
            units = [found or unit for found in units]
        scales = np.array([_RADIANS_PER[str(unit)] for unit in units])
        notes = points.notes
        if pair is None or units[-1] != "degrees":
            reach = abs(values * scales).max() / scales[-1]
            notes += (f"The angles reach {reach:.3g} {units[-1]}.",)
        return replace(points, values=values * scales, unit=units[-1], notes=notes)

    def described(self, j: int) -> str:
        """A column's name, and its unit if the file gives that apart."""
        return f"{self.table.names[j]} {self.table.table.units.get(j, '')}"

    def _stated_unit(self, j: int, pair: _Pair | None, k: int) -> str | None:
        """The unit that the user, the cells or the name give. The cells become plain numbers."""
        is_ascension = pair is _SKY and k == 1
        written = self._rewrite(j)
        words, named = set(words_of(self.described(j))), None
        for unit, spellings in _UNIT_WORDS.items():
            if words & spellings and (unit != "hours" or is_ascension):
                named = named or unit
        if "°" in self.described(j):
            named = "degrees"
        if written == "sexagesimal":  # 05:34:31 is hours in the sky, and may be a clock time
            if pair is None and not self.unit:
                raise self.table.error(0, j, "may be in hours or in degrees: set unit")
            written = "hours" if is_ascension else "degrees" if pair else None
        if self.unit == "hours" and pair and not is_ascension:
            return written or named or "degrees"
        # Compass bearings and dips are never given in radians, unless they say so.
        usual = "degrees" if pair and pair.kind in (*_AXIAL, "inclination") else None
        return written or self.unit or named or usual

    def _rewrite(self, j: int) -> str | None:
        """Turn a column such as 33°24′S into numbers, and return what its notation says."""
        texts = self.table.table.texts
        if j not in texts:
            return None
        codes, cells = pd.factorize(texts[j])
        angles = [_BEARINGS.get(cell, to_angle(cell)) for cell in cells]
        plain = [c if a is None else f"{a:.17e}" for c, a in zip(cells, angles, strict=True)]
        texts[j] = np.array(plain, object)[codes]
        marked = (c for c, a in zip(cells, angles, strict=True) if a is not None)
        if not (cell := next((c for c in marked if kind(c) not in ("number", "comma")), None)):
            return None
        return (
            "hours" if "h" in cell else "degrees" if re.search("[°ºdNSEW]", cell) else "sexagesimal"
        )

    def _unit_by_size(self, values: np.ndarray, units: list[str | None], pair: _Pair | None) -> str:
        """Degrees if the angles are too large for radians, and radians if they fill one turn."""
        if "hours" in units:
            return "degrees"
        low, high = values.min(), values.max()
        largest = max(-low, high)
        is_small = largest <= 2 * np.pi * _ROUNDING
        if pair:
            is_small &= abs(values[:, 0]).max() <= np.pi / 2 * _ROUNDING
        may_be_hours = pair is _SKY and values[:, 1].max() <= 24
        if not is_small and not may_be_hours or not largest:
            return "degrees"
        if self._usual and not (pair and self._usual == "hours"):
            return self._usual if is_small or self._usual != "radians" else "degrees"
        is_one_turn = _FULL_TURN < (high - low) / (2 * np.pi) <= _ROUNDING
        is_in_place = low >= 0 or largest <= np.pi * _ROUNDING
        if is_small and is_one_turn and is_in_place and values.size >= _FEWEST_ANGLES:
            return "radians"
        if is_small:
            raise InputError(
                f"no angle is larger than {largest:.3g}, so they may be radians: set unit to "
                "radians or degrees"
            )
        raise InputError("no right ascension is larger than 24: set unit to hours or degrees")


def may_be_direction(name: str) -> bool:
    return any(_mentions(name, pattern) for pair in _PAIRS for pattern in pair[1:])


def on_sphere(angles: Angles, wants_axes: bool = False, otherwise: str = "") -> Points:
    """The table as unit vectors. `otherwise` ends a message about a file that holds none."""
    table = angles.table
    names, is_chosen = table.names, given(table.options.columns)
    among = table.chosen() if is_chosen else range(len(names) if table.table.header else 0)
    pairs = sorted(_PAIRS, key=lambda pair: wants_axes and pair.kind not in _AXIAL)
    pair, used = _find_pair(table, among, pairs)
    if is_chosen and len(among) != 2 or not pair:
        pair, used = _SKY if angles.unit == "hours" else _EARTH, list(table.chosen())
        if not is_chosen and not table.table.header and len(names) == 2:  # in any notation
            used = [0, 1]
        if vector := _find_vector(table, used):
            return _normalized(table, vector, otherwise)
        is_unnamed = all(names[j].isdigit() for j in used)
        if len(used) != 2 or not (is_chosen or is_unnamed):
            remedy = "set columns to the latitude and longitude"
            if table.count == 2 < len(used):
                remedy += ", or transpose if each column is a location"
            raise InputError(f"{remedy}; it has {listing(names)}{otherwise}")
        first, second = (names[j] for j in used)
        sides = (
            "".join(_sides(table, used[0] + 1))[:1] or table.table.texts.get(used[0], [""])[0][-1:]
        )
        is_reversed = _mentions(first, _EARTH.around) or _mentions(second, _EARTH.up)
        # A title such as "longitude and latitude of each site" gives the order too.
        told = [
            word
            for word in words_of(table.table.caption)
            if _mentions(word, f"{_EARTH.up}|{_EARTH.around}")
        ]
        if is_unnamed and not is_chosen and len(told) == 2:
            is_reversed = _mentions(told[0], _EARTH.around) and _mentions(told[1], _EARTH.up)
        if is_reversed or pair is _SKY or sides in ("E", "W"):
            used.reverse()
        if not angles.unit and kind(table.table.text(used[0])[0]) == "sexagesimal":
            raise table.error(0, used[0], "may be in hours or in degrees: set unit")
    minutes = [names[j + 1] for j in used if j + 1 < len(names) and not is_chosen]
    if len(minutes) == 2 and all(_mentions(name, "m|mins?|minutes?") for name in minutes):
        raise InputError(
            f"{listing(minutes)} may hold minutes of arc: join each angle's parts, as in 33:24:00, "
            "or set columns if they do not"
        )
    points = angles.points(used, pair)
    up, around = points.values.T
    if pair is _EARTH:
        up, around = (_signed(angles, used[k], points, k) for k in range(2))
    slack = _ROUNDING if points.unit == "radians" else 1 + 1e-12
    least = 0 if pair.kind in ("strike", "dip direction") else -np.pi / 2
    limits = (up, least, np.pi / 2), (around, -np.pi, 2 * np.pi)
    for k, (values, low, high) in enumerate(limits):
        if (outside := (values < low * slack) | (values > high * slack)).any():
            what = f"a {('latitude', 'longitude')[k]}" if pair is _EARTH else "in range"
            raise table.error(
                points.rows[outside.argmax()],
                used[k],
                f"is not {what}. Mend it, list it in missing if it is a code, or set unit, or "
                f"columns to latitude, then longitude{otherwise}",
            )
    if pair is _EARTH:
        return replace(points, values=unit_vectors(up, around))
    if pair.kind == "strike":
        around = _dip_directions(table, around, points.rows)
    return replace(
        points,
        values=_directions(pair.kind, up, around),
        notes=(*points.notes, f"{listing(points.columns)} were read as {_READ_AS[pair.kind]}."),
        symmetry="axial" if pair.kind in _AXIAL else None,
        earth=False,
        sky=pair.kind in ("sky", "galactic"),
    )


def _mentions(name: str, pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in [bare(name), *words_of(name)])


def _find_pair(
    table: Columns, among: Sequence[int], pairs: list[_Pair]
) -> tuple[_Pair | None, list[int]]:
    """The first pair of which each angle has one column. A whole name counts before a part."""
    names = table.names
    among = [j for j in among if not _sides(table, j)]
    for pair in pairs:
        used = []
        for pattern in pair[1:]:
            found = [j for j in among if re.fullmatch(pattern, names[j].lower())]
            found = found or [j for j in among if re.fullmatch(pattern, bare(names[j]))]
            if not found and pair.kind != "galactic":
                found = [j for j in among if _mentions(names[j], pattern) and j not in used]
            used += found if len(found) == 1 else []
        if len(set(used)) == 2:
            return pair, used
    return None, []


def _sides(table: Columns, j: int) -> set[str]:
    """The points of the compass in column j, if it holds nothing else."""
    column = table.table.texts.get(j)
    if column is None or len(distinct := pd.unique(column)) > 2 * len(_BEARINGS):
        return set()
    found = set(map(_initials, distinct)) - {""}
    return found if found <= set(_BEARINGS) else set()


def _initials(cell: str) -> str:
    return re.sub("ORTH|OUTH|AST|EST", "", cell.upper())


def _signed(angles: Angles, j: int, points: Points, k: int) -> np.ndarray:
    """Latitudes (k = 0) or longitudes, negative where a column or the name says south or west."""
    table, values = angles.table, points.values[:, k]
    positive, negative = ("NS", "EW")[k]
    beside = [i for i in (j + 1, j - 1) if set() < _sides(table, i) <= {positive, negative}]
    anywhere = [
        i
        for i in table.table.texts
        if set() < _sides(table, i) <= {positive, negative}
        and re.search("lat|lon|hem|ref|^ns$|^ew$", bare(table.names[i]))
    ]
    # A column of N and S may also be a site's name. Then the numbers carry their own signs.
    is_plain = table.table.header is None or not (values < 0).any() and j + 1 in beside
    if found := anywhere or is_plain and beside:
        sides = np.array([_initials(cell) for cell in table.table.texts[found[0]][points.rows]])
        if (clash := (sides == positive) & (values < 0)).any():
            raise table.error(points.rows[clash.argmax()], j, f"is marked {positive}: mend it")
        return np.where(sides == negative, -abs(values), values)
    words = set(map(_initials, words_of(angles.described(j))))
    if negative in words and positive not in words and (values > 0).any():
        return -values
    return values


def _dip_directions(table: Columns, strikes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """To the right of the strike, unless a column such as "SE" points to the other side."""
    directions = strikes + np.pi / 2
    for j, column in table.table.texts.items():
        if re.search("dip|quad|dir", bare(table.names[j])) and _sides(table, j):
            stated = np.radians([_BEARINGS.get(_initials(cell), np.nan) for cell in column[rows]])
            return directions + np.pi * (np.cos(stated - directions) < 0)
    return directions


def _directions(form: str, up: np.ndarray, around: np.ndarray) -> np.ndarray:
    """Unit vectors. Bearings run from north, which is y, to east, which is x. Axes point down."""
    if form in ("sky", "galactic"):
        return unit_vectors(up, around)
    if form in ("strike", "dip direction"):  # a plane's pole plunges away from its dip
        up, around = np.pi / 2 - up, around + np.pi
    vectors = unit_vectors(up if form == "elevation" else -up, np.pi / 2 - around)
    return np.where(vectors[:, 2:] > 0, -vectors, vectors) if form in _AXIAL else vectors


def _find_vector(table: Columns, numeric: list[int]) -> list[int]:
    """Three columns called x, y, z or the like, or the only three, that may be unit vectors."""
    by_stem: dict[tuple[str, ...], dict[str, int]] = {}
    for j in numeric if table.table.header else []:
        if parts := re.fullmatch("(.*)([xyz])()|()([xyz])(.+)", bare(table.names[j])):
            before, axis, after = (part for part in parts.groups() if part is not None)
            by_stem.setdefault((before, after), {})[axis] = j
    triples = [[found[axis] for axis in "xyz"] for found in by_stem.values() if len(found) == 3]
    is_unit = []
    for triple in triples or [numeric] * (len(numeric) == 3):
        lengths = np.linalg.norm([table.table.floats(j) for j in triple], axis=0)
        is_unit += [triple] * bool(np.mean(abs(lengths - 1) <= _UNIT_LENGTH) > 0.5)
    return is_unit[0] if len(is_unit) == 1 else triples[0] if len(triples) == 1 else []


def _normalized(table: Columns, used: list[int], otherwise: str) -> Points:
    points = table.points(used)
    values = dense(points.values)
    lengths = np.linalg.norm(values, axis=1)
    if (wrong := abs(lengths - 1) > _UNIT_LENGTH).any():
        raise InputError(
            f"{table.name_rows(points.rows[[wrong.argmax()]])} has length "
            f"{lengths[wrong.argmax()]:.3g}, so it is not a unit vector: scale it, or set columns "
            f"to the latitude and longitude{otherwise}"
        )
    note = f"{listing(points.columns)} were read as unit vectors."
    return replace(
        points, values=values / lengths[:, None], notes=(*points.notes, note), earth=False
    )
