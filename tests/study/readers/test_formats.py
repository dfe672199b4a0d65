import gzip
import json
import re
import struct
import sys
import tracemalloc
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import io, sparse

from lib.study import read_locations, read_on_manifold, read_points
from lib.study.readers import table

VALUES = np.array([[1.5, 0], [0, 4], [-0.5, 6]])
FRAME = pd.DataFrame(VALUES, columns=["x", "y"])


@pytest.mark.parametrize("repeats", [1, 100])
def test_gzip(saved, repeats):
    packed = gzip.compress(pd.concat([FRAME] * repeats).to_csv().encode())
    values = read_points(saved(packed, "a.csv.gz")).values
    np.testing.assert_array_equal(values, np.tile(VALUES, (repeats, 1)))


def test_sparse_files_stay_sparse(tmp_path, saved):
    matrix = sparse.coo_array(VALUES)
    sparse.save_npz(tmp_path / "a.npz", matrix)
    io.mmwrite(tmp_path / "a.mtx", matrix)
    text = (tmp_path / "a.mtx").read_bytes()
    for path in tmp_path / "a.npz", saved(text, "a.txt"), saved(gzip.compress(text), "a.mtx.gz"):
        np.testing.assert_array_equal(read_points(path).values.toarray(), VALUES)
    np.testing.assert_array_equal(read_points(path, transpose=True).values.toarray(), VALUES.T)
    assert read_points(path, missing=4, drop_incomplete=True).rows.tolist() == [0, 2]
    scaled = read_points(path, standardize=True).values.toarray()
    np.testing.assert_allclose(scaled, VALUES / VALUES.std(axis=0))


def test_only_a_sparse_matrix_that_fits_is_filled_in(tmp_path):
    sparse.save_npz(path := tmp_path / "a.npz", sparse.eye_array(20_000, format="csr"))
    np.testing.assert_array_equal(read_points(path, columns="0:3").dense(), np.eye(20_000, 3))
    with pytest.raises(ValueError, match="projection recipe first"):
        read_points(path).dense()


def test_parquet(tmp_path):
    levels = pd.MultiIndex.from_arrays([[0, 0, 1], [0.5, 1.5, 0.5]], names=["run", "time"])
    table = FRAME.assign(n=pd.array([1, None, 3]), kind=[b"cat", b"dog", b"cat"]).set_axis(levels)
    table.to_parquet(path := tmp_path / "a.parquet")
    points = read_points(path, labels="kind", drop_incomplete=True)
    assert points.values.tolist() == [[1.5, 0, 1], [-0.5, 6, 3]]
    assert (points.ids, points.labels.tolist()) == (("run", "time"), ["cat", "cat"])


def test_hdf5_and_byte_labels(tmp_path):
    kinds = np.array([b"cat", b"dog", b"cat"])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["run/X"], file["kind"] = VALUES, kinds
    np.savez(tmp_path / "a.npz", X=VALUES, kind=kinds)
    for name, variable in ("a.h5", None), ("a.npz", "X"):
        points = read_points(tmp_path / name, variable=variable, labels="kind")
        assert (points.values == VALUES).all() and points.labels.tolist() == ["cat", "dog", "cat"]
        with pytest.raises(ValueError, match="no 'knd'.*set labels to one of .*kind"):
            read_points(tmp_path / name, variable=variable, labels="knd")


def test_anndata(tmp_path):
    matrix = sparse.csr_array(VALUES)
    with h5py.File(path := tmp_path / "a.h5ad", "w") as file:
        for part in "data", "indices", "indptr":
            file[f"X/{part}"] = getattr(matrix, part)
        file["X"].attrs.update({"encoding-type": "csr_matrix", "shape": matrix.shape})
        file["obs/_index"], file["var/_index"] = ["c1", "c2", "c3"], ["Actb", "Sox2"]
        file["obs/stage/categories"], file["obs/stage/codes"] = ["early", "late"], [1, -1, 0]
        file["obs/depth"] = [10.0, 20.0, 30.0]
        file["obs"].attrs.update({"_index": "_index", "column-order": ["stage", "depth"]})
        file["var"].attrs["_index"] = "_index"
    points = read_points(path, labels="stage")
    np.testing.assert_array_equal(points.values.toarray(), VALUES)
    assert (points.columns, points.labels.tolist()) == (("Actb", "Sox2"), ["late", "", "early"])
    assert points.others[points.ids[0]].tolist() == ["c1", "c2", "c3"]


def test_matlab_stacks_in_both_versions(tmp_path):
    stack = np.random.default_rng(0).random((8, 8, 50))
    io.savemat(tmp_path / "old.mat", {"faces": stack})
    with h5py.File(tmp_path / "new.mat", "w", userblock_size=512) as file:
        file["faces"] = stack.T
        file["faces"].attrs["MATLAB_class"] = np.bytes_("double")
    with open(tmp_path / "new.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    for path in tmp_path / "old.mat", tmp_path / "new.mat":
        for points in read_points(path), read_points(path, transpose=True):
            np.testing.assert_array_equal(points.values.reshape(50, 8, 8), np.moveaxis(stack, 2, 0))
    io.savemat(path := tmp_path / "open.mat", {"faces": stack[:6]})
    with pytest.raises(ValueError, match="set transpose to true for 50 points"):
        read_points(path)
    assert read_points(path, transpose=False).shape == (6, 400)


def test_a_matlab_object_beside_the_array(tmp_path):
    def element(kind, content):
        return struct.pack("=II", kind, len(content)) + content + bytes(-len(content) % 8)

    io.savemat(path := tmp_path / "a.mat", {"X": VALUES, "settings": {"gain": 2}})
    flags = element(6, struct.pack("=II", 17, 0))  # 17 is the class of objects, such as dates
    names = b"".join(element(1, name) for name in (b"when", b"MCOS", b"datetime"))
    path.write_bytes(path.read_bytes() + element(14, flags + names + element(14, b"")))
    np.testing.assert_array_equal(read_points(path).values, VALUES)


def test_geojson(saved):
    shapes = [{"type": "Point", "coordinates": xy} for xy in ([90, 0, 12], [0, 90])]
    features = [
        {"type": "Feature", "geometry": shape, "properties": {"lat": 5, "kind": kind}}
        for shape, kind in zip([shapes[0], None, shapes[1]], "abc", strict=True)
    ]
    path = saved(json.dumps({"type": "FeatureCollection", "features": features}), "a.geojson")
    locations = read_locations(path, labels="kind", drop_incomplete=True)
    np.testing.assert_allclose(locations.values, [[0, 1, 0], [0, 0, 1]], atol=1e-15)
    assert (locations.rows.tolist(), locations.labels.tolist()) == ([0, 2], ["a", "c"])
    with pytest.raises(ValueError, match="is a LineString"):
        read_locations(saved('{"type": "LineString", "coordinates": []}', "a.geojson"))


@pytest.mark.parametrize("share", [0.02, 0.2, 0.6, 0.95])
@pytest.mark.parametrize("name", ["a.xlsx", "a.mat", "a.npz", "a.parquet", "a.csv.gz"])
def test_a_file_that_is_cut_off(tmp_path, name, share):
    table = pd.DataFrame(np.random.default_rng(0).random((40, 2)), columns=["x", "y"])
    path = tmp_path / name
    {
        ".xlsx": table.to_excel,
        ".mat": lambda path: io.savemat(path, {"X": table.to_numpy()}),
        ".npz": lambda path: np.savez(path, table),
        ".parquet": table.to_parquet,
        ".gz": table.to_csv,
    }[path.suffix](path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match="cut off"):
        read_points(path)


def test_bytes_are_counted_as_numbers_before_they_are_widened(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "a.npz", np.zeros((40, 30), np.uint8))
    monkeypatch.setattr(table.within, "__defaults__", (1000, "numbers"))
    with pytest.raises(ValueError, match="1,200 numbers, past the limit"):
        read_points(tmp_path / "a.npz")


def test_a_folder_and_a_missing_extra(tmp_path, saved, monkeypatch):
    with pytest.raises(ValueError, match="is a folder"):
        read_points(tmp_path)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(ValueError, match='"formats" extra'):
        read_points(saved("?", "a.h5"))


def write_hdf5(path, values):
    with h5py.File(path, "w") as file:
        file.create_dataset("X", data=values, compression="gzip")


WRITERS = {
    "dense.mtx": io.mmwrite,
    "sparse.mtx": lambda path, values: io.mmwrite(path, sparse.coo_array(values)),
    "sparse.npz": lambda path, values: sparse.save_npz(path, sparse.csc_array(values)),
    "a.npz": np.savez_compressed,
    "a.npy": np.save,
    "a.txt": np.savetxt,
    "a.txt.gz": np.savetxt,
    "a.mat": lambda path, values: io.savemat(path, {"X": values}, do_compression=True),
    "a.h5": write_hdf5,
    "a.parquet": lambda path, values: pd.DataFrame(values).add_prefix("x").to_parquet(path),
    "a.xlsx": lambda path, values: pd.DataFrame(values).add_prefix("x").to_excel(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_as_its_own_library_writes_it(tmp_path, name):
    values = sparse.random_array((600, 20), density=0.3, rng=0).toarray()
    WRITERS[name](tmp_path / name, values)
    np.testing.assert_allclose(read_points(tmp_path / name), values, rtol=1e-15)


def test_columns_that_are_not_stored_cost_nothing(tmp_path):
    def hashed(width):
        matrix = sparse.csr_array(([1.0, 2, 3], ([0, 1, 2], [5, 70, width - 1])), (3, width))
        sparse.save_npz(tmp_path / "a.npz", matrix)
        return tmp_path / "a.npz"

    tracemalloc.start()
    points = read_points(hashed(2**24))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22
    assert (points.shape, points.columns[-1], points.names) == ((3, 2**24), "16777215", [])
    assert points.values[2, 2**24 - 1] == 3
    with pytest.raises(ValueError, match="3,000,000,000 rows or columns, past the limit"):
        read_points(hashed(3 * 10**9))


@pytest.mark.parametrize("stray", ["XFD1048576", "A5000", "E2"])
def test_a_stray_cell_is_no_part_of_a_sheet(tmp_path, stray):
    FRAME.to_excel(path := tmp_path / "a.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    book.active[stray] = 1
    book.save(path)
    points = read_points(path)
    np.testing.assert_array_equal(points, VALUES)
    assert points.variable == "Sheet1" and stray in points.notes[1]


def test_formulas_are_read_by_their_stored_values(tmp_path):
    FRAME.assign(z="=1+1").to_excel(path := tmp_path / "a.xlsx", index=False)
    with pytest.raises(ValueError, match="line 2, column 'z'.*no stored value"):
        read_points(path)
    np.testing.assert_array_equal(read_points(path, columns="x,y"), VALUES)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>2</v>", old.read(name)))
    assert read_points(tmp_path / "b.xlsx").values[:, 2].tolist() == [2, 2, 2]


def test_a_column_of_vectors_holds_the_points(tmp_path):
    frame = pd.DataFrame({"year": [7, 3, 5], "embedding": VALUES.tolist(), "text": list("abc")})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv")
    records = np.zeros(3, [("year", ">i4"), ("embedding", float, 2), ("text", "S1")])
    records["embedding"], records["text"] = VALUES, list("abc")
    np.save(tmp_path / "a.npy", records)
    for name in "a.parquet", "a.csv", "a.npy":
        points = read_points(tmp_path / name, labels="text")
        assert (points.values == VALUES).all() and points.labels.tolist() == list("abc")
    both = frame.assign(other=(2 * VALUES).tolist())
    with pytest.raises(ValueError, match="set columns to embedding, other"):
        read_points(both)
    np.testing.assert_array_equal(read_points(both, columns="other"), 2 * VALUES)


def test_packed_numbers_are_unpacked(tmp_path):
    with h5py.File(path := tmp_path / "a.nc", "w") as file:
        file["t2m"] = np.array([[18258, 0], [-32768, 5], [100, -100]], np.int16)
        file["t2m"].attrs.update(scale_factor=[0.01], add_offset=100.0, _FillValue=-32768)
    points = read_points(path, drop_incomplete=True)
    np.testing.assert_allclose(points, [[282.58, 100], [101, 99]])
    assert (points.rows.tolist(), points.variable) == ([0, 2], "t2m")


@pytest.mark.parametrize("version", [0.6, 0.7])
def test_old_anndata_categories(tmp_path, version):
    with h5py.File(path := tmp_path / "a.h5ad", "w") as file:
        file["X"] = VALUES
        if version == 0.6:
            rows = [(b"c1", 1), (b"c2", 0), (b"c3", 1)]
            file["obs"] = np.array(rows, [("index", "S2"), ("stage", "i1")])
            file["var"] = np.array([(b"Actb",), (b"Sox2",)], [("index", "S4")])
            file["uns/stage_categories"] = ["early", "late"]
        else:
            file["obs/_index"], file["var/_index"] = ["c1", "c2", "c3"], ["Actb", "Sox2"]
            file["obs/stage"], file["obs/__categories/stage"] = [1, 0, 1], ["early", "late"]
            file["obs"].attrs.update({"_index": "_index", "column-order": ["stage"]})
            file["var"].attrs["_index"] = "_index"
    points = read_points(path, labels="stage")
    assert (points.columns, points.labels.tolist()) == (("Actb", "Sox2"), ["late", "early", "late"])


def test_a_multipoint_shares_its_weight(saved):
    shapes = {"Point": [1, 2], "MultiPoint": [[3, 4], [5, 6], [0, 1]]}
    features = [
        {"geometry": {"type": shape, "coordinates": found}, "properties": {"n": 6}}
        for shape, found in shapes.items()
    ]
    content = {"type": "FeatureCollection", "features": [None, *features]}
    _, points = read_on_manifold(saved(json.dumps(content), "a.geojson"), "sphere", weights="n")
    assert (points.weights.tolist(), points.rows.tolist()) == ([6, 2, 2, 2], [1, 2, 3, 4])
