"""The many ways to write a rotation, each turned into a unit quaternion with its scalar last."""

import re
from collections.abc import Callable, Sequence
from itertools import product
from os.path import commonprefix

import numpy as np
from scipy.spatial.transform import Rotation

from lib.geometry import SO3, InputError
from lib.study.points import WarningNote

_WIDTHS = {"xyzw": 4, "wxyz": 4, "matrix": 9, "rotvec": 3, "bunge": 3}
_READ_AS = {
    "xyzw": "quaternions with the scalar last",
    "wxyz": "quaternions with the scalar first",
    "matrix": "matrices, row by row",
    "rotvec": "vectors along the axis, as long as the angle",
    "bunge": "Bunge's Euler angles",
}
_TOLERANCE = 0.02  # room for a quaternion or a matrix that was saved to two decimals
# Names that settle the matter: the form, what all the names share, and the rest of each, in order.
_CONVENTIONS: list[tuple[str, str, Sequence[str]]] = [
    ("xyzw", ".*", "xyzw"),
    ("xyzw", ".*", "xyzs"),
    ("xyzw", ".*", "ijkr"),
    ("xyzw", ".*", "ijkw"),
    ("xyzw", ".*", ("i", "j", "k", "real")),
    ("wxyz", ".*q|.*quat(ernion)?|e", "0123"),
    ("wxyz", ".*q", "0xyz"),
    ("bunge", ".*phi", ("1", "", "2")),
    ("rotvec", ".*(rotvec|rotationvector|axisangle)", "xyz"),
    ("matrix", ".+", ["".join(pair) for pair in product("123", repeat=2)]),
    ("matrix", ".+", ["".join(pair) for pair in product("012", repeat=2)]),
    ("matrix", ".*", ["".join(pair) for pair in product("xyz", repeat=2)]),
    ("ZYX", ".*", ("yaw", "pitch", "roll")),
]


def as_quaternions(
    values: np.ndarray, names: Sequence[str], form: str | None, name_row: Callable[[int], str]
) -> tuple[np.ndarray, str]:
    """The rows as points of `SO3`, and a note on how they were read. Angles are in radians."""
    named, order = _by_name(names)
    stated, width = bool(form), len(names)
    form = form or named or _usual_form(names)
    if form not in _WIDTHS and not re.fullmatch(r"(?!.*(.)\1)([xyz]{3}|[XYZ]{3})", form):
        choices = ", ".join(_WIDTHS)
        raise InputError(f"rotation must be {choices} or a sequence such as ZYX, got {form!r}")
    if (needed := _WIDTHS.get(form, 3)) != width:
        raise InputError(f"rotation {form} takes {needed} columns, got {width}: set columns")
    # A form that is stated describes the columns as they stand, unless it is the one they name.
    if form == named:
        values, names = values[:, order], [names[j] for j in order]
    how = f"{', '.join(names)} were read as {_READ_AS.get(form, f'the Euler angles {form}')}"
    # Nine columns have no rival: reading them by column inverts all, and keeps every distance.
    if stated or width == 9 or named in _WIDTHS:
        note = f"Columns {how}."
    else:
        others = "wxyz or xyzw" if width == 4 else "rotvec, bunge or an Euler sequence such as ZYX"
        note = WarningNote(f"columns {how}, but their names leave doubt. Set rotation to {others}.")
    return _convert(values, form, name_row), note


def _by_name(names: Sequence[str]) -> tuple[str | None, list[int]]:
    """The form that the names show, if any, and the columns in that form's order."""
    without_units = (
        re.sub(r"\[\D*\]|\(\D*\)|deg(rees)?$|rad(ians)?$", "", n.lower()) for n in names
    )
    plain = [re.sub("[^a-z0-9]", "", re.sub("[φϕ]", "phi", name)) for name in without_units]
    shared = commonprefix(plain)
    rests = [name.removeprefix(shared) for name in plain]
    ending = commonprefix([rest[::-1] for rest in rests])[::-1]
    rests = [rest.removesuffix(ending) for rest in rests]
    for form, stem, parts in _CONVENTIONS:
        if sorted(rests) == sorted(parts) and re.fullmatch(stem, shared):
            return form, [rests.index(part) for part in parts]
    return None, []


def _usual_form(names: Sequence[str]) -> str:
    if len(names) == 4:
        return "wxyz" if names[0].lower().endswith("w") else "xyzw"
    return "matrix" if len(names) == 9 else "rotvec"


def _convert(values: np.ndarray, form: str, name_row: Callable[[int], str]) -> np.ndarray:
    def refuse(bad: np.ndarray, problem: str) -> None:
        if bad.any():
            raise InputError(f"{name_row(int(bad.argmax()))} {problem}: mend it, or set columns")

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
