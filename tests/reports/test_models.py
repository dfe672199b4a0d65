import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from lib.geometry import InputError
from lib.learning import RandomProjection
from lib.study import read_points
from manifold_book.reports.models import pack_model, unpack_model
from manifold_book.reports.results import save_results

KINDS = ["orthogonal", "gaussian", "fast", "sparse"]
TABLE = pd.DataFrame(np.random.default_rng(0).normal(5, [1, 1000, 3], (20, 3)), columns=list("abc"))


def read(folder, table, header=True, **options):
    table.to_csv(folder / "data.csv", index=False, header=header)
    return read_points(folder / "data.csv", **options)


def saved(folder, points, arrays=None):
    save_results(points, {"model.npz": pack_model(points, arrays or {})})
    return folder / "model.npz"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("k", "dim"), [(1, 1), (1, 9), (7, 7), (13, 100), (300, 1000)])
def test_a_saved_map_gives_the_same_images(folder, kind, k, dim):
    np.save(folder / "data.npy", np.random.default_rng(0).normal(size=(4, dim)))
    points, projection = read_points(folder / "data.npy"), RandomProjection(k, kind=kind)
    images = projection.fit_transform(points.values)
    arrays, later = unpack_model(saved(folder, points, projection.to_arrays()), points)
    restored = RandomProjection.from_arrays(arrays)
    np.testing.assert_array_equal(restored.transform(later.values), images)


@pytest.mark.parametrize(("kind", "bytes_a_column"), [("fast", 5), ("sparse", 41)])
def test_a_structured_map_stays_small(folder, kind, bytes_a_column):
    sparse.save_npz(folder / "data.npz", sparse.eye_array(2, 20_000, format="csr"))
    points = read_points(folder / "data.npz")
    arrays = RandomProjection(400, kind=kind).fit(points.values).to_arrays()
    assert saved(folder, points, arrays).stat().st_size < bytes_a_column * 20_000


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_map_is_refused(kind):
    arrays = RandomProjection(4, kind=kind, random_state=0).fit(np.eye(20)).to_arrays()
    for name in arrays.keys() - {"kind"}:
        impossible = np.full(arrays[name].shape, np.nan if name == "matrix" else -1)
        for wrong in None, np.zeros((3, 3), int), impossible:
            with pytest.raises(InputError, match=name):
                RandomProjection.from_arrays(arrays | {name: wrong})


@pytest.mark.parametrize("rows", [[4], range(10)])
def test_later_rows_get_the_models_order_and_scales(folder, rows):
    model = saved(folder, read(folder, TABLE, standardize=True))
    _, later = unpack_model(model, read(folder, TABLE.loc[rows, ["c", "a", "b"]]))
    expected = (TABLE - TABLE.mean()) / TABLE.std(ddof=0)
    np.testing.assert_allclose(later.values, expected.loc[rows])
    assert not [note for note in later.notes if note.startswith("Warning")]


def test_sparse_rows_are_centred_if_the_models_were(folder):
    points = read(folder, TABLE, standardize=True)
    sparse.save_npz(folder / "later.npz", sparse.csr_array(TABLE.to_numpy()))
    _, later = unpack_model(saved(folder, points), read_points(folder / "later.npz"))
    np.testing.assert_allclose(later.values, points.values)
    assert any("matched by position" in note for note in later.notes)


@pytest.mark.parametrize(
    ("table", "header", "message"),
    [
        (TABLE.rename(columns={"b": "B"}), True, "needs columns .*: b"),
        (TABLE.assign(d=1.5), True, "made without d: set columns"),
        (TABLE[["a", "b"]], False, "for 3 columns, not 2"),
        (TABLE.T, False, "set transpose"),
    ],
)
def test_other_columns_are_refused(folder, table, header, message):
    model = saved(folder, read(folder, TABLE))
    with pytest.raises(InputError, match=message):
        unpack_model(model, read(folder, table, header))


def test_a_wrong_file_gets_a_message(folder):
    points = read(folder, TABLE)
    model = saved(folder, points)
    with pytest.raises(InputError, match="made without standardize"):
        unpack_model(model, points, standardize=True)
    (folder / "cut.npz").write_bytes(model.read_bytes()[:300])
    np.save(folder / "array.npy", np.eye(3))
    np.savez(folder / "other.npz", x=1)
    np.savez(folder / "pickle.npz", **pack_model(points, {"x": np.array([{}])}))
    for name in "cut.npz", "array.npy", "other.npz", "pickle.npz", "data.csv":
        with pytest.raises(InputError, match=f"{name}: it is not a saved model"):
            unpack_model(folder / name, points)
    np.savez(model, **pack_model(points, {}) | {"manifold_book_model": 2})
    with pytest.raises(InputError, match="a later Manifold Book"):
        unpack_model(model, points)
