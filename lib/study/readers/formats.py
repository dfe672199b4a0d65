"""Opening each kind of file with the library that knows it."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import io, sparse

from lib.geometry import InputError
from lib.study.readers.arrays import ARCHIVES, matrix_market, open_array
from lib.study.readers.geojson import geojson_table
from lib.study.readers.guards import MOST_TEXT_BYTES, from_extra, pick, within
from lib.study.readers.hdf5 import annotated_table
from lib.study.readers.layout import find_table
from lib.study.readers.long_text import long_table
from lib.study.readers.options import Options
from lib.study.readers.table import Table, as_text, dense, from_array, from_frame
from lib.study.readers.text import open_bytes, read_text, text_rows

_PARQUET = (".parquet", ".pq")
_BINARY = (*ARCHIVES, *_PARQUET, ".npy", ".xlsx")
_MATRIX_MARKET = b"%%matrixmarket"
# What the libraries raise on a damaged file. Broken XML is a SyntaxError.
_DAMAGE = (OSError, EOFError, LookupError, ValueError, TypeError, SyntaxError)
_DAMAGED_ARCHIVE = (zipfile.BadZipFile, zlib.error, io.matlab.MatReadError)


def open_table(path: Any, options: Options) -> Table:
    """The table in a file, or in the array or sheet that `options` names."""
    if isinstance(path, pd.DataFrame | pd.Series):
        return from_frame(pd.DataFrame(path), options)
    if not isinstance(path, Path):
        array = path if sparse.issparse(path) else np.array(path)
        return from_array(array, transpose=options.transpose)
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
            return _sheet(path, options)
        if suffix in _PARQUET:
            return _parquet(path, options)
        if suffix == ".h5ad":
            return annotated_table(path, options.variable)
        if suffix in (*ARCHIVES, ".npy"):
            array = open_array(path, options.variable)
            return from_array(array, transpose=options.transpose, matlab=suffix == ".mat")
        within(path.stat().st_size, MOST_TEXT_BYTES, "bytes of text")
        if suffix in (".geojson", ".json"):
            return geojson_table(path)
        with open_bytes(path) as file:
            if file.read(len(_MATRIX_MARKET)).lower() == _MATRIX_MARKET:
                return from_array(matrix_market(path))
        return long_table(path, options) or find_table(*text_rows(read_text(path)), options)


def open_labels(path: Path, name: str, count: int) -> np.ndarray:
    """Another array of the file, as one string for each of `count` points. One-hot will do."""
    with _naming_damage(path):
        array = np.squeeze(dense(open_array(path, name, "labels")))
    if array.ndim == 2 and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
        array = array.argmax(axis=1)
    if array.shape != (count,):
        raise InputError(f"labels {name!r} has shape {array.shape}: give one label a point")
    # MATLAB wraps each string of a cell array in an array of its own.
    return as_text([np.ravel(label)[0] if np.size(label) else "" for label in array])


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


def _parquet(path: Path, options: Options) -> Table:
    facts = from_extra("pyarrow.parquet").read_metadata(path)
    within(facts.num_rows * facts.num_columns)
    return from_frame(pd.read_parquet(path), options)


def _sheet(path: Path, options: Options) -> Table:
    with zipfile.ZipFile(path) as archive:
        within(sum(part.file_size for part in archive.filelist), MOST_TEXT_BYTES, "bytes unpacked")
    book = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    sheets = {name: sheet for name, sheet in book.items() if sheet.size}
    name = pick(sheets, options.variable, "sheets")
    cells = sheets[name].map(lambda cell: str(cell).strip()).to_numpy(object)
    cells = cells[:, np.argmax((cells != "").any(axis=0)) :]  # the table may not start in column A
    table = find_table([(i, list(row)) for i, row in enumerate(cells, 1)], "", options)
    return replace(table, notes=[f"Sheet: {name}.", *table.notes])
