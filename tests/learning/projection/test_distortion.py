import tracemalloc
from dataclasses import asdict

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist

from lib.geometry import InputError
from lib.learning import Distortion, distortion


def plain_distortion(X, Y):
    """The distortion of the map that takes each row of `X` to the same row of `Y`."""
    before, after = pdist(X), pdist(Y)
    distinct = before > 0
    ratios = after[distinct] / before[distinct]
    errors = abs(ratios - 1)

    pairs = np.column_stack(np.triu_indices(len(X), 1))  # in the order of `pdist`
    i, j = pairs[distinct][errors.argmax()]
    return Distortion(
        worst=float(errors.max()),
        rms=float(np.sqrt(np.mean(errors**2))),
        pair=(int(i), int(j)),
        min_ratio=float(ratios.min()),
        max_ratio=float(ratios.max()),
        n_pairs=len(ratios),
        n_repeated=len(before) - len(ratios),
    )


def clouds():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1100, 12))
    yield "plain", X
    yield "far", X + 1e6
    yield "twins", np.vstack([X[:550], X[:550] + 1e-8 * X[550:]])
    yield "far twins", 1e6 + np.vstack([X[:550], X[:550] + 1e-8 * X[550:]])
    yield "clusters", 1e6 * X[rng.integers(4, size=1100)] + X
    yield "nested", X * 10.0 ** rng.integers(-8, 8, (1100, 1))
    yield "repeats", X[rng.integers(20, size=1100)]
    yield "uint8", rng.integers(256, size=(600, 50), dtype=np.uint8)
    yield "float32", (X + 100).astype("f4")
    yield "wide", np.repeat(rng.standard_normal((20, 9000)), 2, 0) + 1e-8 * rng.random((40, 9000))


@pytest.mark.slow
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("X", [pytest.param(X, id=name) for name, X in clouds()])
def test_agrees_with_plain_differences(X, container):
    Y, original = X[:, ::2], X.copy()
    old, new = pdist(X.astype(float)), pdist(Y.astype(float))
    ratios = new[old > 0] / old[old > 0]
    result = distortion(container(X), container(Y))
    measured = result.worst, result.rms, result.min_ratio, result.max_ratio
    expected = abs(ratios - 1).max(), np.mean((ratios - 1) ** 2) ** 0.5, ratios.min(), ratios.max()
    np.testing.assert_allclose(measured, expected, rtol=1e-10)
    assert (result.n_pairs, result.n_repeated) == (len(ratios), np.sum(old == 0))
    pair = list(result.pair)
    assert pair[0] < pair[1]
    assert pdist(Y[pair] * 1.0) / pdist(X[pair] * 1.0) == pytest.approx(ratios.min())
    np.testing.assert_array_equal(X, original)


@pytest.mark.parametrize("X", [pytest.param(X, id=name) for name, X in clouds()])
def test_blocks_give_the_plain_definition(X):
    X = X.astype(float)
    Y = X[:, ::2] * np.linspace(0.5, 2, X[:, ::2].shape[1])
    blocked, plain = asdict(distortion(X, Y)), asdict(plain_distortion(X, Y))
    # Repeated points tie for the worst pair, so compare the pairs by their distortion.
    for pair in list(blocked.pop("pair")), list(plain.pop("pair")):
        assert abs(pdist(Y[pair]) / pdist(X[pair]) - 1) == pytest.approx(plain["worst"])
    assert blocked == pytest.approx(plain, rel=1e-10)


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_finds_one_stretched_pair_at_any_scale(scale):
    X = np.random.default_rng(0).standard_normal((1200, 5))
    X[1111] = X[7] + 1e-8
    Y = X.copy()
    Y[1111] = X[7] + 3e-8
    result = distortion(scale * X, scale * Y)
    assert result.pair == (7, 1111)
    assert result.worst == pytest.approx(2, rel=1e-6)


def test_memory_is_far_below_the_matrix_of_distances():
    X, calls = np.random.default_rng(0).standard_normal((4000, 8)), []
    tracemalloc.start()
    distortion(X, X, progress=lambda *call: calls.append(call))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) ** 2 / 4
    assert calls[-1] == (len(calls), len(calls))


@pytest.mark.parametrize(
    ("X", "Y", "cause"),
    [
        (np.eye(3), np.eye(2), "3 rows and Y has 2"),
        ([[0], [np.nan]], np.eye(2), "X contains NaN"),
        (np.eye(2), [[0], [np.inf]], "Y contains infinity"),
        (np.ones((3, 2)), np.eye(3), "no two distinct"),
        ([[1.0]], [[1.0]], "no two distinct"),
        ([1.0, 2.0], [1.0, 2.0], "2D array"),
    ],
)
def test_bad_input_is_named(X, Y, cause):
    with pytest.raises(InputError, match=cause):
        distortion(X, Y)
