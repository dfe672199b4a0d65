"""A fitted model as a file of plain arrays, and later rows made ready for it.

Beside the model's own arrays, the file has the version of its format, the names of the columns that
it was made for, and how those were standardized.
"""

import json
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from lib.geometry import InputError
from lib.study import Points
from lib.study.readers import MOST_NUMBERS, about, doubts, listing, truth, within

_VERSION_KEY, _VERSION = "manifold_book_model", 1
_MOST_NAMES_LISTED = 10  # so that a message stays short
_DAMAGE = (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)


def pack_model(points: Points, arrays: dict[str, Any]) -> dict[str, Any]:
    """A model's arrays with what later rows must match, for `save_results` to write as .npz.

    Parameters
    ----------
    points : Points
        What the model was fitted to.
    arrays : dict
        The model: arrays, numbers or strings, by name.

    Returns
    -------
    dict
        What `unpack_model` reads.

    Examples
    --------
    >>> from lib.study import example
    >>> from manifold_book.reports.models import pack_model
    >>> sorted(pack_model(example("digits"), {"slope": 2.0}))
    ['columns', 'manifold_book_model', 'slope', 'width']
    """
    width = points.values.shape[1]
    # As bytes, since NumPy pads every string to the longest, at four bytes a letter.
    names = np.frombuffer(json.dumps(_names(points)).encode(), np.uint8)
    scaling = {} if points.scaling is None else {"scaling": points.scaling}
    return arrays | {_VERSION_KEY: _VERSION, "width": width, "columns": names} | scaling


def unpack_model(
    path: str | Path, points: Points, *, standardize: bool = False
) -> tuple[dict[str, np.ndarray], Points]:
    """Read what `pack_model` made, and give later rows the model's order of columns and scales.

    Parameters
    ----------
    path : str or Path
        The .npz file. Pickles in it are never loaded.
    points : Points
        The later rows, read without `standardize`.
    standardize : bool
        Whether the user expects standardized columns. If the model has them, they are used anyway.

    Returns
    -------
    arrays : dict
        The model's own.
    points : Points
        Ready for the model.

    Raises
    ------
    InputError
        If the file is no saved model, or the model was made for other columns.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> from lib.study import Points
    >>> from manifold_book.reports.models import pack_model
    >>> from manifold_book.reports.models import unpack_model
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.savez(f"{folder}/model.npz", **pack_model(Points(np.eye(2), ("x", "y")), {}))
    ...     later = Points(np.array([[1.0, 2.0]]), ("y", "x"))
    ...     print(unpack_model(f"{folder}/model.npz", later)[1].values)
    [[2. 1.]]
    """
    standardize = truth("standardize", standardize)
    with about(path) as path:
        arrays, width, names, scaling = _load(path)
        if standardize and scaling is None:
            raise InputError("it was made without standardize: leave that out, or make it again")
        points = _in_order(_without_settled_doubts(points, scaling is not None), width, names)
    if scaling is not None:
        notes = *points.notes, "The columns were standardized with the model's own scales."
        points = replace(points.standardized(scaling), notes=notes)
    return arrays, points


def _load(path: Path) -> tuple[dict[str, np.ndarray], int, list[str], np.ndarray | None]:
    """The model's own arrays, and the number, names and scaling of its columns."""
    if not path.is_file():
        raise InputError("there is no such file: give the model.npz of an earlier run")
    try:
        with zipfile.ZipFile(path) as archive:
            within(sum(part.file_size for part in archive.filelist), 8 * MOST_NUMBERS, "bytes")
        with np.load(path, allow_pickle=False) as file:
            if int(file[_VERSION_KEY]) > _VERSION:
                raise InputError("a later Manifold Book saved it: upgrade, or make it again")
            arrays = {name: file[name] for name in file if name != _VERSION_KEY}
        width, scaling = int(arrays.pop("width")), arrays.pop("scaling", None)
        names = [str(name) for name in json.loads(arrays.pop("columns").tobytes())]
        if len(names) not in (0, width) or (scaling is not None and scaling.shape != (2, width)):
            raise ValueError("its parts disagree")
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(
            "it is not a saved model, or it is damaged: give the model.npz of an earlier run"
        ) from None
    return arrays, width, names, scaling


def _names(points: Points) -> list[str]:
    """The columns' names, or none if they are only their rising positions in the file."""
    names, count = list(points.columns), len(points.columns) + len(points.left_out)
    if len(names) != points.values.shape[1]:  # an example describes its columns as a whole
        return []
    positions = [int(name) for name in names if name.isdecimal() and int(name) < count]
    return [] if len(positions) == len(names) and positions == sorted(positions) else names


def _without_settled_doubts(points: Points, will_standardize: bool) -> Points:
    """The model says how many columns a point has, and whether their units matter."""
    values = points.values
    settled = doubts.sideways(values.shape, False) + doubts.sideways(values.shape, True)
    if will_standardize:
        settled += doubts.drowning(doubts.column_variances(values), points.columns, values.shape[0])
    return replace(points, notes=tuple(note for note in points.notes if note not in settled))


def _in_order(points: Points, width: int, wanted: list[str]) -> Points:
    """The points with the model's columns, matched by name if both sides have names."""
    found, shape = _names(points), points.values.shape
    places = {name: j for j, name in enumerate(points.columns)}
    if len(places) == shape[1] == width and places.keys() == set(wanted):
        order = [places[name] for name in wanted]
        if order == sorted(order):
            return points
        values = points.values[:, order]
        values = values if sparse.issparse(values) else np.ascontiguousarray(values)
        notes = *points.notes, "The columns were put in the model's order, by name."
        return replace(points, values=values, columns=tuple(wanted), notes=notes)
    if found and wanted and found != wanted:
        raise InputError(_difference(found, wanted))
    if shape[1] != width:
        remedy = "set transpose" if shape[0] == width else "set columns or ids"
        raise InputError(f"it was made for {width:,} columns, not {shape[1]:,}: {remedy}")
    if found != wanted:
        note = (
            f"Warning: only the {'data have' if found else 'model has'} names for the columns, so "
            "they were matched by position. Check that their order is the same."
        )
        return replace(points, notes=(*points.notes, note))
    return points


def _difference(found: list[str], wanted: list[str]) -> str:
    if lacking := sorted(set(wanted) - set(found)):
        shown = listing(lacking, _MOST_NAMES_LISTED)
        return f"it needs columns that are not among those used: {shown}. Check the data's header"
    if extra := sorted(set(found) - set(wanted)):
        return f"it was made without {listing(extra, _MOST_NAMES_LISTED)}: set columns or ids"
    return "several columns share a name, so they cannot be put in its order: rename them"
