import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from lib.geometry import InputError
from lib.learning import RandomProjection
from lib.study import read_points
from manifold_book.recipes.models import pack_map
from manifold_book.recipes.models import unpack_map as unpack

KINDS = ["orthogonal", "gaussian", "fast", "sparse"]
TABLE = pd.DataFrame(np.random.default_rng(0).normal(5, [1, 1000, 3], (20, 3)), columns=list("abc"))


def read(tmp_path, table, header=True, **options):
    table.to_csv(tmp_path / "data.csv", index=False, header=header)
    return read_points(tmp_path / "data.csv", **({"standardize": False} | options))


def unpack_map(path, points, **options):
    return unpack(path, lambda like: points, **options)


def saved(tmp_path, points, arrays=None):
    np.savez(tmp_path / "model.npz", **pack_map(points, arrays or {}))
    return tmp_path / "model.npz"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("k", "dim"), [(1, 1), (1, 9), (7, 7), (13, 100), (300, 1000)])
def test_a_saved_map_gives_the_same_images(tmp_path, kind, k, dim):
    np.save(tmp_path / "data.npy", np.random.default_rng(0).normal(size=(4, dim)))
    points = read_points(tmp_path / "data.npy", transpose=False)
    projection = RandomProjection(k, kind=kind)
    images = projection.fit_transform(points.values)
    arrays, later = unpack_map(saved(tmp_path, points, projection.to_arrays()), points)
    restored = RandomProjection.from_arrays(arrays)
    np.testing.assert_array_equal(restored.transform(later.values), images)


@pytest.mark.parametrize(("kind", "bytes_a_column"), [("fast", 5), ("sparse", 41)])
def test_a_structured_map_stays_small(tmp_path, kind, bytes_a_column):
    sparse.save_npz(tmp_path / "data.npz", sparse.eye_array(2, 20_000, format="csr"))
    points = read_points(tmp_path / "data.npz")
    arrays = RandomProjection(400, kind=kind).fit(points.values).to_arrays()
    assert saved(tmp_path, points, arrays).stat().st_size < bytes_a_column * 20_000


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_map_is_refused(kind):
    arrays = RandomProjection(4, kind=kind, random_state=0).fit(np.eye(20)).to_arrays()
    for name in arrays.keys() - {"kind"}:
        impossible = np.full(arrays[name].shape, np.nan if name == "matrix" else -1)
        for wrong in None, np.zeros((3, 3), int), impossible:
            with pytest.raises(InputError, match=name):
                RandomProjection.from_arrays(arrays | {name: wrong})


@pytest.mark.parametrize("rows", [[4], range(10)])
def test_later_rows_get_the_models_order_and_scales(tmp_path, rows):
    model = saved(tmp_path, read(tmp_path, TABLE, standardize=True))
    _, later = unpack_map(model, read(tmp_path, TABLE.loc[rows, ["c", "a", "b"]]))
    expected = (TABLE - TABLE.mean()) / TABLE.std(ddof=0)
    np.testing.assert_allclose(later.values, expected.loc[rows])


def test_sparse_rows_are_centred_if_the_models_were(tmp_path):
    points = read(tmp_path, TABLE, standardize=True)
    sparse.save_npz(tmp_path / "later.npz", sparse.csr_array(TABLE.to_numpy()))
    with pytest.warns(UserWarning, match="matched by position"):
        _, later = unpack_map(saved(tmp_path, points), read_points(tmp_path / "later.npz"))
    np.testing.assert_allclose(later.values, points.values)


@pytest.mark.parametrize(
    ("table", "header", "message"),
    [
        (TABLE.rename(columns={"b": "B"}), True, "needs columns .*: b"),
        (TABLE.assign(d=1.5), True, "made without d: set columns"),
        (TABLE[["a", "b"]], False, "for 3 columns, not 2"),
        (TABLE.T, False, "set transpose"),
    ],
)
def test_other_columns_are_refused(tmp_path, table, header, message):
    model = saved(tmp_path, read(tmp_path, TABLE))
    with pytest.raises(InputError, match=message):
        unpack_map(model, read(tmp_path, table, header))


def test_a_wrong_file_gets_a_message(tmp_path):
    points = read(tmp_path, TABLE)
    model = saved(tmp_path, points)
    with pytest.raises(InputError, match="made without standardize"):
        unpack_map(model, points, standardize=True)
    (tmp_path / "cut.npz").write_bytes(model.read_bytes()[:300])
    np.save(tmp_path / "array.npy", np.eye(3))
    np.savez(tmp_path / "other.npz", x=1)
    np.savez(tmp_path / "pickle.npz", **pack_map(points, {"x": np.array([{}])}))
    for name in "cut.npz", "array.npy", "other.npz", "pickle.npz", "data.csv":
        with pytest.raises(InputError, match=f"{name}: it is not a saved model"):
            unpack_map(tmp_path / name, points)
    np.savez(model, **pack_map(points, {}) | {"manifold_book_model": 2})
    with pytest.raises(InputError, match="a later Manifold Book"):
        unpack_map(model, points)
