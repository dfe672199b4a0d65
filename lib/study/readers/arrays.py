"""Arrays saved by NumPy, SciPy, MATLAB, HDF5 and AnnData. One that is too large is never loaded."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io, sparse

from lib.geometry import InputError
from lib.study.readers.table import (
    MOST_NUMBERS,
    Options,
    Table,
    as_text,
    from_array,
    from_extra,
    pick,
    within,
)

_HDF5 = (".h5", ".hdf5", ".hdf", ".h5ad", ".nc")
ARCHIVES = (".npz", ".mat", *_HDF5)
_NOT_NUMBERS = ("char", "cell", "struct", "object", "function", "opaque")  # MATLAB's classes
_SPARSE_PARTS = {"format", "shape", "data"}  # what `scipy.sparse.save_npz` always writes
_SPARSE = {"csr": sparse.csr_array, "csc": sparse.csc_array}
_MOST_FILLED_IN = 10**7  # numbers: MATLAB's sparse matrices are often small ones of any kind


def open_array(path: Path, name: str | None, parameter: str = "variable") -> tuple[str | None, Any]:
    """One array of a file, and its name. `parameter` is where `name` came from, for messages."""
    suffix = path.suffix.lower()
    if suffix in _HDF5 or suffix == ".mat" and io.matlab.matfile_version(path)[0] == 2:
        return _hdf5(path, name, parameter)
    return (_matlab if suffix == ".mat" else _numpy)(path, name, parameter)


def annotated_table(path: Path, options: Options) -> Table:
    """AnnData's matrix X, or another, followed by the names and annotations of its rows."""
    name, matrix = _hdf5(path, options.variable or "X", "variable")
    table = replace(from_array(matrix, options), variable=name)
    count, width = table.shape
    with from_extra("h5py").File(path, "r") as file:
        rows = _annotations(file, "obs")
        header = [""] * width
        if name in ("X", "raw/X", "raw.X") or name.startswith("layers/"):
            genes = _annotations(file, name[:-1] + "var" if name.startswith("raw") else "var")
            header = list(next(iter(genes.values())))
    texts = dict(enumerate(rows.values(), width))
    if len(texts[width]) != count:  # a matrix about the genes
        return table
    header += ["index" if key == "_index" else key for key in rows]
    return replace(table, texts=texts, header=header, index=(width,), annotations=tuple(texts))


def _numpy(path: Path, wanted: str | None, parameter: str) -> tuple[str | None, Any]:
    stored = _without_pickles(lambda: np.load(path, mmap_mode="r", allow_pickle=False))
    if isinstance(stored, np.ndarray):
        within(stored.size)
        return None, stored
    with stored:
        is_sparse = set(stored.files) >= _SPARSE_PARTS and parameter == "variable"
        name = "data" if is_sparse else pick(stored.files, wanted, "arrays", parameter)
        with stored.zip.open(f"{name}.npy") as member:
            first_version = np.lib.format.read_magic(member) == (1, 0)
            read_header = (
                np.lib.format.read_array_header_1_0
                if first_version
                else np.lib.format.read_array_header_2_0
            )
            within(math.prod(read_header(member)[0]))
        within(stored.zip.getinfo(f"{name}.npy").file_size, 8 * MOST_NUMBERS, "bytes")
        if is_sparse:
            return None, sparse.load_npz(path)
        return name, _without_pickles(lambda: stored[name])


def _without_pickles(load: Any) -> Any:
    try:
        return load()
    except ValueError:  # NumPy's own message advises loading the pickle
        raise InputError(
            "it is cut off or damaged, or holds pickled objects, which are never loaded: "
            "save a plain array of numbers"
        ) from None


def _matlab(path: Path, wanted: str | None, parameter: str) -> tuple[str, Any]:
    found = {
        name: (shape, kind)
        for name, shape, kind in _matlab_variables(path)
        if not name.startswith("__") and (kind not in _NOT_NUMBERS or wanted)
    }
    name = pick(found, wanted, "arrays", parameter)
    shape, kind = found[name]
    if kind != "sparse":
        within(math.prod(shape))
    array = io.loadmat(str(path), variable_names=[name], spmatrix=False)[name]
    is_small = sparse.issparse(array) and math.prod(shape) <= _MOST_FILLED_IN
    return name, array.toarray() if is_small else array


def _matlab_variables(path: Path) -> list[tuple[str, tuple[int, ...], str]]:
    try:
        return io.whosmat(str(path))
    except TypeError:  # an object, such as a date, has no shape: list the others one by one
        with path.open("rb") as file:
            parts = io.matlab.varmats_from_mat(file)
        variables = []
        for _, part in parts:
            with suppress(TypeError):
                variables += io.whosmat(part)
        return variables


def _hdf5(path: Path, wanted: str | None, parameter: str) -> tuple[str, Any]:
    """One array, named by its path inside the file."""
    with from_extra("h5py").File(path, "r") as file:
        arrays = _arrays(file)
        if not wanted:
            arrays = {name: node for name, node in arrays.items() if _holds_numbers(node)}
        name = pick(arrays, wanted and wanted.lstrip("/"), "arrays", parameter)
        return name, _load(arrays[name])


def _arrays(group: Any, prefix: str = "") -> dict[str, Any]:
    found = {}
    for name, node in group.items():
        if node is None or name.startswith("#"):  # a broken link, or MATLAB's own bookkeeping
            continue
        if hasattr(node, "dtype") or _sparse_format(node):
            found[prefix + name] = node
        else:
            found |= _arrays(node, f"{prefix}{name}/")
    return found


def _sparse_format(node: Any) -> str | None:
    if "MATLAB_sparse" in node.attrs:
        return "csc"
    stated = as_text([node.attrs.get("encoding-type", node.attrs.get("h5sparse_format", ""))])[0]
    return stated[:3] if stated[:3] in _SPARSE else None


def _is_matlab_text(node: Any) -> bool:
    return node.attrs.get("MATLAB_class") in (b"char", "char")


def _holds_numbers(node: Any) -> bool:
    if _sparse_format(node):
        return True
    is_other = "MATLAB_object_decode" in node.attrs or _is_matlab_text(node) or node.is_scale
    return node.ndim > 0 and node.dtype.kind in "biufV" and not is_other


def _load(node: Any) -> Any:
    attributes, form = node.attrs, _sparse_format(node)
    within(node["data"].size if form else node.size)
    if "MATLAB_sparse" in attributes:
        shape = int(attributes["MATLAB_sparse"]), len(node["jc"]) - 1
        return sparse.csc_array((node["data"][:], node["ir"][:], node["jc"][:]), shape)
    if form:
        parts = node["data"][:], node["indices"][:], node["indptr"][:]
        return _SPARSE[form](
            parts, tuple(attributes.get("shape", attributes.get("h5sparse_shape")))
        )
    if _is_matlab_text(node):
        return np.array(["".join(map(chr, row)) for row in node[()].T])
    array = np.asarray(node[()])
    if "MATLAB_class" in attributes:  # MATLAB stores its axes in reverse order
        return array.T
    return _unpacked(array, attributes)


def _unpacked(stored: np.ndarray, attributes: Any) -> np.ndarray:
    """stored × scale_factor + add_offset, with NaN for a fill value, as netCDF packs numbers."""
    fills = [attributes[key] for key in ("_FillValue", "missing_value") if key in attributes]
    scale, offset = attributes.get("scale_factor", 1), attributes.get("add_offset", 0)
    is_packed = fills or "scale_factor" in attributes or "add_offset" in attributes
    if not is_packed or stored.dtype.kind not in "iuf":
        return stored
    values = stored.astype(float) * np.squeeze(scale) + np.squeeze(offset)
    for fill in fills:
        values[np.isin(stored, np.asarray(fill).astype(stored.dtype))] = np.nan
    return values


def _annotations(file: Any, name: str) -> dict[str, np.ndarray]:
    """AnnData's table about the rows or the genes, as text, with its index first."""
    table = file[name]
    is_old = hasattr(table, "dtype")  # up to version 0.6, one array of records
    keys = (
        table.dtype.names
        if is_old
        else [table.attrs["_index"], *table.attrs.get("column-order", [])]
    )
    columns = {}
    for key in keys:
        # Versions 0.6 and 0.7 keep the categories apart from their codes.
        apart = f"uns/{key}_categories" if is_old else f"{name}/__categories/{key}"
        columns[key] = _annotation(table[key], file.get(apart))
    return columns


def _annotation(node: Any, categories: Any = None) -> np.ndarray:
    if categories is not None:  # the code −1 means missing, and picks the blank at the end
        return np.append(_annotation(categories), "")[node[:]]
    if hasattr(node, "dtype"):
        return as_text(node[:])
    if "codes" in node:
        return _annotation(node["codes"], node["categories"])
    return np.where(node["mask"][:], "", as_text(node["values"][:]))
