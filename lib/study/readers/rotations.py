"""The many ways to write a rotation, each turned into a unit quaternion with its scalar last."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from lib.geometry import SO3, InputError
from lib.study.points import Points
from lib.study.readers.angles import Angles
from lib.study.readers.cells import bare
from lib.study.readers.columns import Columns
from lib.study.readers.table import dense, given, listing

_WIDTHS = {"xyzw": 4, "wxyz": 4, "matrix": 9, "rotvec": 3, "bunge": 3}
_READ_AS = {
    "xyzw": "quaternions with the scalar last",
    "wxyz": "quaternions with the scalar first",
    "matrix": "matrices, row by row",
    "rotvec": "vectors along the axis, as long as the angle",
    "bunge": "Bunge's Euler angles",
}
_TOLERANCE = 0.02  # room for a quaternion or a matrix that was saved to two decimals
# Names that settle the matter: the form, what all the names start with, and what follows.
_CONVENTIONS: list[tuple[str, str, Sequence[str]]] = [
    ("xyzw", ".*", "xyzw"),
    ("xyzw", ".*", "xyzs"),
    ("xyzw", ".*", "ijkr"),
    ("xyzw", ".*", "ijkw"),
    ("xyzw", ".*", ("i", "j", "k", "real")),
    ("wxyz", ".*q|.*quat(ernion)?|e", "0123"),
    ("wxyz", ".*q", "0xyz"),
    ("bunge", ".*", ("phi1", "phi", "phi2")),
    ("rotvec", ".*(rotvec|rotationvector|axisangle)", "xyz"),
    ("matrix", ".+", ["".join(pair) for pair in product("123", repeat=2)]),
    ("matrix", ".+", ["".join(pair) for pair in product("012", repeat=2)]),
    ("matrix", ".*", ["".join(pair) for pair in product("xyz", repeat=2)]),
    # These show which columns are meant, but not in which order the turns are made.
    ("ZYX", ".*", ("yaw", "pitch", "roll")),
    ("euler", ".*euler(angle)?", "123"),
]
_UNINDEXED = (4 * np.pi, 720)  # what EDAX writes for each angle of a pixel with no orientation


def as_rotations(angles: Angles, form: str | None, phase: Any) -> Points:
    """The table's rows as points of `SO3`. `form` and `phase` are what the user says."""
    table = angles.table
    if form and form not in _WIDTHS and not re.fullmatch(r"(?!.*(.)\1)([xyz]{3}|[XYZ]{3})", form):
        choices = ", ".join(_WIDTHS)
        raise InputError(f"rotation must be {choices} or a sequence such as ZYX, got {form!r}")
    form, used = _form_and_columns(table, form)
    skipped, symmetry = _crystal(table, used, phase) if form == "bunge" else (None, None)
    points = angles.points(used, skipped=skipped) if len(used) == 3 else table.points(used)
    how = _READ_AS.get(form, f"the Euler angles {form}")
    return replace(
        points,
        values=_convert(dense(points.values), form, table, points.rows),
        notes=(*points.notes, f"Columns {listing(points.columns)} were read as {how}."),
        symmetry=symmetry,
    )


def _form_and_columns(table: Columns, form: str | None) -> tuple[str, Sequence[int]]:
    """How the rotations are written, and their columns in that form's order. Nothing is guessed."""
    used, named = table.chosen(), None
    found = _by_name({j: bare(table.names[j]) for j in used} if table.table.header else {})
    if form or given(table.options.columns):
        width = _WIDTHS.get(form, 3) if form else len(used)
        is_whole = len(used) == width or not given(table.options.columns)
        found = [(name, columns) for name, columns in found if len(columns) == width and is_whole]
    if found := [item for item in found if item[0] == form] or found:
        named, columns = found[0]
        if len(rivals := [other[0] for name, other in found if name == named]) > 1:
            firsts = listing([table.names[j] for j in rivals])
            raise InputError(f"it holds several rotations, from {firsts} on: set columns to one")
        # Oxford's maps call Bunge's angles Euler1, Euler2 and Euler3.
        if named == "euler" and (
            table.table.phases or {"bands", "mad"} & set(map(bare, table.names))
        ):
            named = "bunge"
        # A form that is stated describes the columns as they stand, unless it is the one they name.
        is_as_named = form in (None, "", named) or named == "euler"
        used = columns if is_as_named else [j for j in used if j in columns]
    width = len(used)
    if width not in (3, 4, 9):
        remedy = "transpose" if table.count in (3, 4, 9) and table.count < width else "columns"
        raise InputError(
            "so3 takes three angles, a quaternion's four parts or a matrix's nine, "
            f"got {width}: set {remedy}"
        )
    # Nine columns have no rival: reading them by column inverts all, and keeps every distance.
    form = form or (named if named in _WIDTHS else "matrix" if width == 9 else None)
    if form is None:
        choices = "bunge, rotvec, or an Euler sequence such as ZYX (yaw, then pitch, then roll)"
        raise InputError(
            f"the names {listing([table.names[j] for j in used])} do not say which convention the "
            f"rotations follow: set rotation to {'wxyz or xyzw' if width == 4 else choices}"
        )
    if (needed := _WIDTHS.get(form, 3)) != width:
        raise InputError(f"rotation {form} takes {needed} columns, got {width}: set columns")
    return form, used


def _by_name(names: dict[int, str]) -> list[tuple[str, list[int]]]:
    """Each set of columns whose names differ as a convention's do, and its form."""
    found = []
    for form, stem, parts in _CONVENTIONS:
        sets: dict[tuple[str, str], dict[str, int]] = {}
        for (j, name), part in product(names.items(), parts):
            for match in re.finditer(part, name):
                before, after = name[: match.start()], name[match.end() :]
                if re.fullmatch(stem, before):
                    sets.setdefault((before, after), {})[part] = j
        whole = [columns for columns in sets.values() if len(columns) == len(parts)]
        found += [(form, [columns[part] for part in parts]) for columns in whole]
    return found


def _crystal(table: Columns, used: Sequence[int], wanted: Any) -> tuple[np.ndarray, str | None]:
    """The pixels of an EBSD map that are unindexed or of another phase, and the point group."""
    angles = np.column_stack([table.table.floats(j) for j in used])
    unindexed = np.any([np.isclose(angles, code, 1e-3).all(axis=1) for code in _UNINDEXED], axis=0)
    columns = {bare(name): j for j, name in enumerate(table.names)}
    if "ci" in columns:  # EDAX's confidence index
        unindexed |= table.table.floats(columns["ci"]) < 0
    phases = np.full(table.count, "1")
    if found := [columns[name] for name in ("phase", "phaseid", "phaseindex") if name in columns]:
        phases = np.char.partition(table.table.text(found[0]).astype(str), ".")[:, 0]
        is_none = np.isin(phases, ("0", "-1", "notIndexed", "Zero Solutions"))
        # In a map of one phase, EDAX numbers it 0.
        if not is_none.all():
            unindexed |= is_none
    known = table.table.phases
    present = np.unique(phases[~unindexed]).tolist()
    if not present:
        raise InputError("no pixel of it is indexed")
    if len(known) == len(present) == 1:
        known = {present[0]: next(iter(known.values()))}
    described = {number: known.get(number, (number, None)) for number in present}
    chosen = [
        number
        for number, (name, _) in described.items()
        if not given(wanted) or str(wanted).lower() in (number.lower(), name.lower())
    ]
    if len(chosen) != 1:
        choices = [f"{n} ({name})" if name != n else n for n, (name, _) in described.items()]
        raise InputError(f"each phase has orientations of its own: set phase to {listing(choices)}")
    if unindexed.any():
        table.notes.append(f"{unindexed.sum():,} unindexed pixels stay empty in the results.")
    name, group = described[chosen[0]]
    if group or len(present) > 1:
        table.notes.append(
            f"Phase: {name}" + (f", with the point group {group}." if group else ".")
        )
    return unindexed | (phases != chosen[0]), group


def _convert(values: np.ndarray, form: str, table: Columns, rows: np.ndarray) -> np.ndarray:
    def refuse(bad: np.ndarray, problem: str) -> None:
        if bad.any():
            raise InputError(
                f"{table.name_rows(rows[[bad.argmax()]])} {problem}: mend it, or set columns"
            )

    if form == "rotvec":
        return SO3().exp([0, 0, 0, 1], values)
    if form == "matrix":
        matrices = values.reshape(-1, 3, 3)
        errors = abs(matrices @ matrices.mT - np.eye(3)).max(axis=(1, 2))
        refuse((errors > _TOLERANCE) | (np.linalg.det(matrices) < 0), "is not a rotation matrix")
        return Rotation.from_matrix(matrices).as_quat()
    if form in ("xyzw", "wxyz"):
        norms = np.linalg.norm(values, axis=1)
        wrong = abs(norms - 1) > _TOLERANCE
        refuse(wrong, f"has length {norms[wrong.argmax()]:.3g}, so it is not a unit quaternion")
        return (np.roll(values, -1, axis=1) if form == "wxyz" else values) / norms[:, None]
    # Bunge turns about z, the new x and the new z: the rotation from the crystal to the sample.
    return Rotation.from_euler("ZXZ" if form == "bunge" else form, values).as_quat()
