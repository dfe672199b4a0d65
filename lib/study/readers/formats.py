"""Opening each kind of file with the library that knows it."""

import csv
import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import io, sparse

from lib.geometry import InputError
from lib.study.readers.arrays import ARCHIVES, annotated_table, open_array
from lib.study.readers.cells import UNCOMPUTED, bare
from lib.study.readers.table import (
    MOST_TEXT_BYTES,
    Options,
    Table,
    as_text,
    dense,
    few,
    from_array,
    from_extra,
    from_frame,
    pick,
    within,
)
from lib.study.readers.text import Text, read_text, text_table

_PARQUET = (".parquet", ".pq")
_BINARY = (*ARCHIVES, *_PARQUET, ".npy", ".xlsx")
_MATRIX_MARKET = b"%%matrixmarket"
# What the libraries raise on a damaged file. Broken XML is a SyntaxError.
_DAMAGE = (OSError, EOFError, LookupError, ValueError, TypeError, SyntaxError, csv.Error)
_DAMAGED_ARCHIVE = (zipfile.BadZipFile, zlib.error, io.matlab.MatReadError)
_LONGEST_GAP = 1000  # empty rows of a sheet; what lies below more is no part of its table
_STRAY_SHARE = 0.25  # of the table's longest column or row: fewer cells, apart from it, are notes
# The rotations in each of the eleven Laue classes, in the order in which a .ctf file numbers them.
_POINT_GROUPS = ("1", "2", "222", "4", "422", "3", "32", "6", "622", "23", "432")
_ANG_GROUPS = {"20": "2", "22": "222", "42": "422", "62": "622", "43": "432"}  # or as above
_ANG_COLUMNS = ("phi1", "Phi", "phi2", "x", "y", "iq", "ci", "phase")


def open_table(path: Any, options: Options) -> Table:
    """The table in a file, or in the array or sheet that `options` names."""
    if isinstance(path, pd.DataFrame | pd.Series):
        return from_frame(pd.DataFrame(path), options)
    if not isinstance(path, Path):
        return _in_memory(path, options)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if path.is_dir():
        raise InputError("it is a folder: name one file in it")
    if not path.is_file():
        raise InputError("there is no such file: check the path")
    if not path.stat().st_size:
        raise InputError("it is empty")
    if suffix in _BINARY and path.suffix.lower() == ".gz":
        raise InputError(f"only text is read through gzip: unpack it to a {suffix} file")
    if options.variable and suffix not in (*ARCHIVES, ".xlsx"):
        raise InputError("variable picks from a .mat, .npz, HDF5 or .xlsx file: leave it out here")
    if suffix in (".pkl", ".pickle", ".joblib"):
        raise InputError("a pickle can run code, and is never loaded: save it as .npy or .csv")
    with _naming_damage(path):
        if suffix == ".xlsx":
            return _workbook(path, options)
        if suffix in _PARQUET:
            return _parquet(path, options)
        if suffix == ".h5ad":
            return annotated_table(path, options)
        if suffix in (*ARCHIVES, ".npy"):
            name, array = open_array(path, options.variable)
            return replace(from_array(array, options, matlab=suffix == ".mat"), variable=name)
        within(path.stat().st_size, MOST_TEXT_BYTES, "bytes of text")
        data = read_text(path)
        if data[: len(_MATRIX_MARKET)].lower() == _MATRIX_MARKET:
            return from_array(_matrix_market(data), options)
        if suffix in (".geojson", ".json"):
            return _geojson(json.loads(bytes(data)))
        return {".ang": _ang, ".ctf": _ctf, ".xvg": _xvg}.get(suffix, text_table)(data, options)


def open_column(path: Path, name: str, count: int, parameter: str) -> np.ndarray:
    """Another array of the file, as one string for each of `count` points. One-hot will do."""
    with _naming_damage(path):
        array = np.squeeze(dense(open_array(path, name, parameter)[1]))
    if array.ndim == 2 and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
        array = array.argmax(axis=1)
    if array.shape != (count,):
        raise InputError(f"{parameter} {name!r} has shape {array.shape}: give one value a point")
    # MATLAB wraps each string of a cell array in an array of its own.
    return as_text([np.ravel(value)[0] if np.size(value) else "" for value in array])


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, PermissionError):
        raise
    except (*_DAMAGE, *_DAMAGED_ARCHIVE) as error:
        raise InputError(
            f"it is cut off, damaged or not a {path.suffix} file ({error}): copy or save it again"
        ) from None


def _in_memory(data: Any, options: Options) -> Table:
    try:
        array = data if sparse.issparse(data) else np.array(data)
        array = array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError):
        raise InputError("the data must be rows of numbers, all of one length") from None
    return from_array(array, options)


def _xvg(data: Text, options: Options) -> Table:
    """GROMACS's table. A first column that rises is the time, even if no label says so."""
    table = text_table(data, options)
    has_time = not table.header and table.shape[1] > 1 and (np.diff(table.floats(0)) > 0).all()
    return replace(table, annotations=(0,)) if has_time else table


def _matrix_market(data: Text) -> Any:
    # SciPy's mminfo aborts the interpreter on a stream that it has not read to the end.
    if not (sizes := re.search(rb"(?m)^[ \t]*(\d+)\s+(\d+)[ \t]*(\d*)", data)):
        raise ValueError("no line gives its size")
    within(int(sizes[3] or int(sizes[1]) * int(sizes[2])))
    return io.mmread(BytesIO(data), spmatrix=False)


def _parquet(path: Path, options: Options) -> Table:
    facts = from_extra("pyarrow.parquet").read_metadata(path)
    groups = [facts.row_group(i) for i in range(facts.num_row_groups)]
    within(sum(group.column(j).num_values for group in groups for j in range(facts.num_columns)))
    return from_frame(pd.read_parquet(path), options)


def _workbook(path: Path, options: Options) -> Table:
    """One sheet, written out as text and read as that is."""
    from openpyxl.utils import get_column_letter  # slow to import

    with zipfile.ZipFile(path) as archive:
        within(sum(part.file_size for part in archive.filelist), MOST_TEXT_BYTES, "bytes unpacked")
    name, cells = _sheet(path, options.variable, computed=False)
    if formulas := [key for key, cell in cells.items() if cell == UNCOMPUTED]:
        results = _sheet(path, name, computed=True)[1]
        cells |= {key: results[key] for key in formulas if key in results}
    rows, columns = _extent(Counter(i for i, _ in cells), Counter(j for _, j in cells))
    strays = [f"{get_column_letter(j)}{i}" for i, j in cells if i not in rows or j not in columns]
    within(len(rows) * len(columns))
    text = StringIO("\n" * (rows.start - 1))
    text.read()
    grid = ([cells.get((i, j), "") for j in columns] for i in rows)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(grid)
    stated = replace(options, decimal=options.decimal or ".")  # a cell of numbers has no other mark
    table = text_table(text.getvalue().encode(), stated, is_sheet=True)
    notes = [f"Sheet: {name}."] + [f"Cells apart from the table: {few(strays)}."] * bool(strays)
    return replace(table, variable=name, notes=notes + table.notes)


def _sheet(path: Path, wanted: str | None, computed: bool) -> tuple[str, dict[Any, str]]:
    """A sheet's name, and the cells that it stores, by row and column."""
    from openpyxl import load_workbook

    def stored(sheet: Any) -> Iterator[tuple[tuple[int, int], str]]:
        sheet.reset_dimensions()  # or every row is filled out to the farthest cell
        for row in sheet.iter_rows():
            for cell in row:
                if cell.data_type == "f":
                    yield (cell.row, cell.column), UNCOMPUTED
                elif cell.value is not None or computed and cell.data_type == "str":
                    text = "" if cell.value is None else str(cell.value)
                    yield (cell.row, cell.column), text.replace("\r", "").strip()

    with closing(load_workbook(path, read_only=True, data_only=computed)) as book:
        filled = [sheet.title for sheet in book.worksheets if computed or any(stored(sheet))]
        name = pick(filled, wanted, "sheets")
        return name, dict(stored(book[name]))


def _extent(in_row: Counter[int], in_column: Counter[int]) -> tuple[range, range]:
    """The rows and the columns of a sheet's table, from how many cells each has.

    Beyond an empty column or a long gap, a few cells are notes, and no part of it.
    """

    def span(counts: Counter[int], longest_gap: int) -> range:
        filled = np.array(sorted(counts))
        runs = np.split(filled, np.flatnonzero(np.diff(filled) > longest_gap + 1) + 1)
        fullest = [max(counts[k] for k in run) for run in runs]
        largest = max(runs, key=lambda run: sum(counts[k] for k in run))
        least = max(2, _STRAY_SHARE * max(fullest))
        kept = [run for run, n in zip(runs, fullest, strict=True) if n >= least or run is largest]
        return range(kept[0][0], kept[-1][-1] + 1)

    return span(in_row, _LONGEST_GAP), span(in_column, 0)


def _geojson(content: Any) -> Table:
    """One row a point. A feature with no geometry is a row with no location."""
    if not isinstance(content, dict) or "type" not in content:
        raise InputError("it is JSON, but not GeoJSON: save the table as .csv")
    locations, records, shares = [], [], []
    for i, feature in enumerate(content.get("features", [content])):
        feature = feature or {"geometry": None}
        geometry = isinstance(feature, dict) and (feature.get("geometry", feature) or {})
        if not isinstance(geometry, dict):
            raise InputError(f"feature {i} (from 0) is not GeoJSON: mend it")
        if (shape := geometry.get("type", "Point")) not in ("Point", "MultiPoint"):
            raise InputError(f"feature {i} (from 0) is a {shape}: keep only the points")
        record = {"id": feature["id"]} if "id" in feature else {}
        found = geometry.get("coordinates") or []
        found = found if shape == "MultiPoint" and found else [found]
        locations += [location[:2] or [np.nan, np.nan] for location in found]
        records += [record | (feature.get("properties") or {})] * len(found)
        shares += [1 / len(found)] * len(found)
    if not locations:
        raise InputError("it holds no points")
    keys = list(dict.fromkeys(key for record in records for key in record))
    texts = {
        j: as_text(np.fromiter((record.get(key) for record in records), object))
        for j, key in enumerate(keys, 2)
    }
    # The geometry says where a point is, even if a property claims to.
    taken = ("lat", "latitude", "lon", "long", "lng", "longitude")
    header = [f"properties.{key}" if bare(key) in taken else key for key in keys]
    return Table(
        np.array(locations, float),
        texts,
        ["longitude", "latitude", *header],
        units={0: "degrees", 1: "degrees"},
        annotations=tuple(texts),
        shares=np.array(shares),
    )


def _ang(data: Text, options: Options) -> Table:
    """EDAX's EBSD map: Bunge's angles in radians, below comments on each phase."""
    comments = data[: _line_start(data, rb"[ \t]*[-\d]")].decode()
    names = re.findall(r"#\s*MaterialName[ \t]*(.*)", comments)
    codes = re.findall(r"#\s*Symmetry\s+(\d+)", comments)
    numbers = re.findall(r"#\s*Phase\s+(\d+)", comments) or ["1"]
    groups = [_ANG_GROUPS.get(code, code if code in _POINT_GROUPS else None) for code in codes]
    names = [name.strip() for name in names] or numbers
    phases = dict(zip(numbers, zip(names, groups, strict=False), strict=False))
    width = len(data[len(comments.encode()) :].split(b"\n", 1)[0].split())
    header = [*_ANG_COLUMNS, *(f"column{j}" for j in range(len(_ANG_COLUMNS), width))][:width]
    table = text_table(_headed(data, len(comments.encode()), " ".join(header)), options)
    return replace(table, units=dict.fromkeys(range(3), "radians"), phases=phases)


def _ctf(data: Text, options: Options) -> Table:
    """Oxford's map: Bunge's angles in degrees, below a line for each phase with its Laue class."""
    start = _line_start(data, rb"Phase\tX\t")
    found = re.findall(r"(?m)^[^\t]*;[^\t]*\t[^\t]*;[^\t]*\t([^\t]*)\t(\d+)", data[:start].decode())
    laue = {str(k): group for k, group in enumerate(_POINT_GROUPS, 1)}
    phases = {str(k): (name, laue.get(number)) for k, (name, number) in enumerate(found, 1)}
    table = text_table(b"\n" * data[:start].count(b"\n") + data[start:], options)
    angles = [j for j, name in enumerate(table.names) if name.startswith("Euler")]
    return replace(table, units=dict.fromkeys(angles, "degrees"), phases=phases)


def _line_start(data: Text, pattern: bytes) -> int:
    if not (found := re.search(b"(?m)^" + pattern, data)):
        raise ValueError("it has no table")
    return found.start()


def _headed(data: Text, start: int, header: str) -> bytes:
    """The text with a header in place of the lines before `start`. Line numbers stay."""
    return b"\n" * (data[:start].count(b"\n") - 1) + f"{header}\n".encode() + data[start:]
