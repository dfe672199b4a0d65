import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist

from lib.geometry import InputError
from manifold_book import projection


def test_distances_are_kept():
    X = np.random.default_rng(0).normal(size=(30, 2000))
    result = projection(X, eps=0.3)
    assert result.projected.shape[1] < 200
    worst = abs(pdist(result.projected) / pdist(X) - 1).max()
    assert worst <= 0.3 and f"changed by {worst:.1%}" in result.findings[1]
    np.testing.assert_array_equal(result.points.filter(like="projected_"), result.projected)
    assert list(projection(X, eps=0.3, max_table=10).points) == [
        "row",
        "direction_1",
        "direction_2",
    ]


def test_the_sparse_kind_and_one_later_row(tmp_path):
    X = sparse.eye_array(30, 2000, format="csr")
    first = projection(X, eps=0.3, kind="sparse", standardize=True)
    assert "The map is of the sparse kind." in first.notes
    scaled = X.toarray() / np.eye(30)[0].std()
    assert abs(pdist(first.projected) / pdist(scaled) - 1).max() <= 0.3
    first.figure()

    first.save(tmp_path)
    before = (tmp_path / "model.npz").read_bytes()
    later = projection(X[[7]], model=tmp_path / "model.npz", seed=1)
    later.save(tmp_path)
    assert not later.warnings and (tmp_path / "model.npz").read_bytes() == before
    np.testing.assert_array_equal(np.load(tmp_path / "projected.npy"), first.projected[[7]])


def test_few_columns_are_written_unchanged():
    X = np.random.default_rng(0).normal(size=(30, 4))
    result = projection(X)
    assert result.estimator is None and not result.warnings
    np.testing.assert_array_equal(result.projected, X)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"kind": "quick"}, "kind must"), ({"max_checked": 1}, "max_checked"), ({}, "one distinct")],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        projection(np.ones((5, 3)), **options)
