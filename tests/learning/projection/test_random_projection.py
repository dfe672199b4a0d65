import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import fft, linalg, sparse, stats
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from lib.geometry import InputError
from lib.learning import RandomProjection, distortion, min_dimension

every_kind = pytest.mark.parametrize("kind", ["orthogonal", "gaussian", "fast", "sparse"])


def project(X, k, kind, seed=0):
    return RandomProjection(k, kind=kind, random_state=seed).fit_transform(X)


@every_kind
def test_scikit_learn_conventions(kind):
    check_estimator(RandomProjection(2, kind=kind), on_skip=None)


@pytest.mark.parametrize(("k", "dim"), [(1, 1), (5, 5), (40, 50), (17, 50), (20, 900)])
def test_orthogonal_rows(k, dim):
    matrix = RandomProjection(k, random_state=0).fit(np.ones((1, dim))).components_
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(k) * dim / k, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "dim", "law"),
    [
        ("gaussian", 8, stats.chi2(5, scale=1 / 5)),
        ("orthogonal", 8, stats.beta(2.5, 1.5, scale=8 / 5)),
        ("orthogonal", 30, stats.beta(2.5, 12.5, scale=6)),
    ],
)
def test_law_of_a_projected_length(kind, dim, law):
    images = np.vstack([project(np.eye(1, dim), 5, kind, seed) for seed in range(1000)])
    assert stats.kstest(np.sum(images**2, axis=1), law.cdf).pvalue > 1e-4
    assert stats.binomtest(np.sum(images[:, 0] > 0), 1000).pvalue > 1e-4


@pytest.mark.slow
@pytest.mark.parametrize(("k", "dim"), [(1, 7), (3, 3), (13, 100), (25, 27), (32, 256)])
@pytest.mark.parametrize("kind", ["fast", "sparse"])
def test_structured_maps_are_unbiased_and_no_noisier_than_gaussian(kind, k, dim):
    X = np.array([np.eye(dim)[0], np.eye(dim)[-1], np.ones(dim) / np.sqrt(dim)])
    squares = np.array([np.sum(project(X, k, kind, seed) ** 2, axis=1) for seed in range(400)])
    np.testing.assert_allclose(squares.mean(axis=0), 1, atol=4 * np.sqrt(2 / k / 400))
    assert np.all(squares.var(axis=0) < 1.5 * 2 / k)


def awkward_inputs():
    dim, corners = 4096, np.array(list(np.ndindex((2,) * 8)))
    yield "spikes", np.eye(256, dim)
    yield "cosines", fft.idct(np.eye(256, dim), norm="ortho")
    yield "walsh", np.tile(linalg.hadamard(256), 16)
    yield "steps", np.arange(dim) < 16 * np.arange(256)[:, None]
    for stride in 1, 64, 256, 512:
        cube = np.zeros((256, dim))
        cube[:, : 8 * stride : stride] = corners
        yield f"cube-{stride}", cube


@pytest.mark.slow
@pytest.mark.parametrize("X", [pytest.param(X, id=name) for name, X in awkward_inputs()])
@pytest.mark.parametrize("kind", ["fast", "sparse"])
def test_structured_maps_keep_the_gaussian_promise_on_sparse_and_smooth_inputs(kind, X):
    k = min_dimension(len(X), 0.25, failure=0.001)
    assert max(distortion(X, project(X, k, kind, seed)).worst for seed in range(4)) < 0.25


@pytest.mark.parametrize(("k", "entries"), [(1, 1), (3, 3), (37, 13), (1024, 64)])
def test_sparse_map_has_equally_many_entries_in_every_column(k, entries):
    X = sparse.random_array((50, 2000), density=0.01, format="csr", rng=0)
    model = RandomProjection(k, kind="sparse", random_state=0).fit(X)
    matrix = model.components_.toarray()
    assert set(np.count_nonzero(matrix, axis=0)) == {entries}
    np.testing.assert_allclose(np.linalg.norm(matrix, axis=0), 1)
    np.testing.assert_allclose(model.transform(X), X @ matrix.T, atol=1e-12)


def test_sparse_rows_are_never_made_dense():
    X = sparse.random_array((400, 200_000), density=1e-4, format="csr", rng=0)
    k = min_dimension(400, 0.3, failure=1e-4)
    tracemalloc.start()
    result = distortion(X, project(X, k, "sparse"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.worst < 0.3
    assert peak < 8 * 400 * 200_000 / 10


def test_fast_map_stores_no_matrix():
    model = RandomProjection(1024, kind="fast").fit(np.ones((1, 65536)))
    assert len(pickle.dumps(model)) < 24 * 65536
    assert not hasattr(model, "components_")


@every_kind
def test_every_container_gives_the_same_map(kind):
    X = np.random.default_rng(0).poisson(0.2, (700, 301)).astype(np.uint8)
    expected = X @ project(np.eye(301), 37, kind)
    for same in X, np.asfortranarray(X), sparse.csr_array(X), sparse.coo_matrix(X * 1.0):
        np.testing.assert_allclose(project(same, 37, kind), expected, atol=1e-12)
    for single in X.astype("f4"), sparse.csc_array(X.astype("f4")):
        result = project(single, 37, kind)
        assert result.dtype == np.float32
        np.testing.assert_allclose(result, expected, atol=1e-4)


@every_kind
def test_memory_map_is_read_in_blocks(kind, tmp_path):
    X = np.memmap(tmp_path / "images", np.uint8, "w+", shape=(12_000, 4096))
    X[-1] = 1
    tracemalloc.start()
    Y = project(X, 8, kind)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.size / 4
    np.testing.assert_allclose(Y[-1:], project(np.ones((1, 4096)), 8, kind))


@every_kind
def test_data_drawn_with_the_same_seed_is_not_special(kind):
    X = np.random.default_rng(0).standard_normal((50, 4000))
    assert distortion(X, project(X, min_dimension(50, 0.3, failure=1e-4), kind)).worst < 0.3


@every_kind
@pytest.mark.parametrize("k", [1, 3, 13])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_bad_entry_is_found_wherever_it_is(kind, k, value, cause):
    model = RandomProjection(k, kind=kind, random_state=0).fit(np.ones((1, 30)))
    for row in np.diag(np.full(30, value)):
        with pytest.raises(InputError, match=cause):
            model.transform([row])


@pytest.mark.parametrize(
    ("k", "kind", "cause"),
    [(6, "fast", "ambient"), (0, "fast", "positive"), (2.5, "fast", "integer"), (2, "x", "kind")],
)
def test_bad_settings_are_named(k, kind, cause):
    with pytest.raises(InputError, match=cause):
        project(np.eye(5), k, kind)


def test_threads_do_not_change_the_fast_map():
    X = np.random.default_rng(0).standard_normal((301, 2**15), np.float32)
    model = RandomProjection(64, kind="fast", random_state=1)
    with threadpool_limits(3):
        shared = model.fit_transform(X)
    np.testing.assert_array_equal(shared, np.vstack([model.transform(row[None]) for row in X]))
