"""Saved models, and later rows made ready for them.

Beside a model's own numbers, its file has the version of its format, the names of the columns that
it was made for, and how those were standardized. A projection's map is a .npz of plain arrays. A
GPLVM is GPy's own JSON, with those three in its `Y_metadata`, so that GPy still loads it.
"""

import json
import warnings
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from lib.geometry import InputError
from lib.study import Points
from lib.study.readers import MOST_NUMBERS, about, listing, truth, within
from manifold_book.recipes.latent import Chart, Fits, fitted_positions

_VERSION_KEY, _VERSION = "manifold_book_model", 1
_MOST_NAMES_LISTED = 10  # so that a message stays short
_DAMAGE = (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)
# Rows suit a model if it misses them by at most this many times what it misses its own by, or this
# share of its data's radius.
_MISS_FACTOR, _MISS_SHARE = 3, 0.1

Reader = Callable[..., Points]  # it takes further keywords of `read_points`


def pack_map(points: Points, arrays: dict[str, Any]) -> dict[str, Any]:
    """The contents of model.npz: a map's `arrays`, and what later rows must match."""
    width = points.values.shape[1]
    # As bytes, since NumPy pads every string to the longest, at four bytes a letter.
    names = np.frombuffer(json.dumps(points.names).encode(), np.uint8)
    scaling = {} if points.scaling is None else {"scaling": points.scaling}
    return arrays | {_VERSION_KEY: _VERSION, "width": width, "columns": names} | scaling


def unpack_map(
    path: str | Path, reader: Reader, *, standardize: bool | str = False
) -> tuple[dict[str, np.ndarray], Points]:
    """The map's arrays, and the `reader`'s points in its order of columns and its scales."""
    with about(path) as path:
        arrays, width, names, scaling = _load(path)
    points = reader(like=names or range(width))
    with about(path):
        return arrays, _prepared(points, width, names, scaling, standardize)


def pack_gplvm(points: Points, fits: Fits) -> dict[str, Any]:
    """The contents of model.json: the first fit, with the others inside it, less their data."""
    first, *others = (model.to_dict() for model in fits.models)
    facts = {
        _VERSION_KEY: [_VERSION],
        "columns": points.names,
        "averaged": [fits.averaged],
        "other_fits": [json.dumps(other | {"Y": None}) for other in others],
    }
    scaling = {} if points.scaling is None else {"scaling": points.scaling.tolist()}
    return first | {"Y_metadata": facts | scaling}


def unpack_gplvm(
    path: str | Path, reader: Reader, *, standardize: bool | str = False
) -> tuple[Fits, Points]:
    """The GPLVM's fits, and the `reader`'s points in their order of columns and their scales."""
    import GPy  # slow to load

    from lib.stochastic import restore_gplvm

    with about(path) as path:
        if not path.is_file():
            raise InputError("there is no such file: give the model.json of an earlier run")
        try:
            model = GPy.core.GP.load_model(str(path))
            facts, width = model.Y_metadata or {}, model.Y.shape[1]
            with suppress(InputError):  # a model of the user's own is taken as it is
                model = restore_gplvm(model)
            version, scaling = int(facts.get(_VERSION_KEY, [0])[0]), facts.get("scaling")
            names = [str(name) for name in facts.get("columns", [])]
            _check_parts(version, width, names, scaling)
            others = [
                GPy.core.GP.from_dict(json.loads(text) | {"Y": model.Y.tolist()})
                for text in facts.get("other_fits", [])
            ]
            fits = Fits([model, *others], int(facts.get("averaged", [1])[0]))
        except InputError:
            raise
        except (*_DAMAGE, AttributeError, IndexError, AssertionError):
            raise InputError("it is not a saved model: give a run's model.json") from None
    points = reader(like=names or range(width))
    with about(path):
        if version:
            return fits, _prepared(points, width, names, scaling, standardize)
        return fits, _prepared_by_content(model, _in_order(points, width, []), standardize)


def _prepared(
    points: Points, width: int, names: list[str], scaling: np.ndarray | None, standardize: Any
) -> Points:
    if truth("standardize", standardize) and scaling is None:
        raise InputError("it was made without standardize: leave that out, or make it again")
    points = _in_order(points, width, names)
    if scaling is None:
        return points
    notes = *points.notes, "The columns were standardized with the model's own scales."
    return replace(points.standardized(scaling), notes=notes)


def _prepared_by_content(model: Any, points: Points, standardize: Any) -> Points:
    """For a model.json with no names and no scales, which can only be checked against its data."""
    fitted, Y = np.asarray(model.Y), points.dense()
    spreads = np.where(np.ptp(Y, axis=0) > 0, Y.std(axis=0), 1)
    scaled = points.standardized(np.array([Y.mean(axis=0), spreads]))
    for candidate in points, scaled:  # one of them matches if this is the model's own file
        values = candidate.dense()
        same = fitted_positions(fitted, values) >= 0
        if (fitted_positions(np.sort(fitted), np.sort(values))[~same] >= 0).sum() > same.sum():
            raise InputError(
                "it does not record its columns, and these are in another order than when it was "
                "made: give that order in columns, or make it again"
            )
        if same.any():
            return candidate
    if truth("standardize", standardize):
        raise InputError(
            "it does not record the scales of standardize, and these rows would give other ones: "
            "make it again, or give it the whole of its own file and set rows"
        )
    own, later = (np.median(Chart(model, rows, 1).residuals) for rows in (fitted, Y))
    if later > max(_MISS_FACTOR * own, _MISS_SHARE * np.sqrt(fitted.var(axis=0).sum())):
        raise InputError(
            "it does not record its columns or their scales, and these rows lie far from its "
            "data: give them in its order and units with columns, or make it again"
        )
    return points


def _check_parts(version: int, width: int, names: list[str], scaling: np.ndarray | None) -> None:
    if version > _VERSION:
        raise InputError("a later Manifold Book saved it: upgrade, or make it again")
    if len(names) not in (0, width) or (scaling is not None and scaling.shape != (2, width)):
        raise ValueError("its parts disagree")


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
        _check_parts(_VERSION, width, names, scaling)
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(
            "it is not a saved model, or it is damaged: give the model.npz of an earlier run"
        ) from None
    return arrays, width, names, scaling


def _in_order(points: Points, width: int, wanted: list[str]) -> Points:
    """The points with the model's columns, matched by name if both sides have names."""
    found, shape = points.names, points.values.shape
    positions = {name: j for j, name in enumerate(points.columns)} if wanted else {}
    if len(positions) == shape[1] == width and positions.keys() == set(wanted):
        order = [positions[name] for name in wanted]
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
        warnings.warn(
            f"only the {'data have' if found else 'model has'} names for the columns, so they were "
            "matched by position. Check that their order is the same",
            stacklevel=2,
        )
    return points


def _difference(found: list[str], wanted: list[str]) -> str:
    if lacking := sorted(set(wanted) - set(found)):
        shown = listing(lacking, _MOST_NAMES_LISTED)
        return f"it needs columns that are not among those used: {shown}. Check the data's header"
    if extra := sorted(set(found) - set(wanted)):
        return f"it was made without {listing(extra, _MOST_NAMES_LISTED)}: set columns or ids"
    return "several columns share a name, so they cannot be put in its order: rename them"
