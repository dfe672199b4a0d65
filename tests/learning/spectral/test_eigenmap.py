import tracemalloc
import warnings

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from skimage import data, transform
from sklearn.datasets import load_digits, make_swiss_roll
from sklearn.utils.estimator_checks import check_estimator

from lib.geometry import InputError, Sphere, Torus
from lib.learning import LaplacianEigenmap
from lib.study import load_photograph, rotations

SPHERE = np.repeat([2, 6, 12], [3, 5, 7])


def fit(X, count, **options):
    return LaplacianEigenmap(count, random_state=0, **options).fit(X)


@pytest.fixture(autouse=True)
def no_unexpected_warnings(request):
    if not request.node.get_closest_marker("filterwarnings"):
        warnings.simplefilter("error")


def flat(angles):
    return np.hstack([np.cos(angles), np.sin(angles)])


def tilted_sphere(count):
    X = Sphere(2).sample(2 * count, 0)
    return X[np.random.default_rng(1).uniform(0, 1.6, len(X)) < 1 + 0.6 * X[:, 2]][:count]


@pytest.mark.filterwarnings("ignore:.*pieces")
def test_scikit_learn_conventions():
    check_estimator(LaplacianEigenmap(2), on_skip=None)


@pytest.mark.parametrize(("count", "tolerance"), [(20_000, 0.05), (100_000, 0.02)])
@pytest.mark.parametrize("sample", [lambda count: Sphere(2).sample(count, 0), tilted_sphere])
def test_spectrum_of_the_sphere(sample, count, tolerance):
    np.testing.assert_allclose(fit(sample(count), 15).eigenvalues_, SPHERE, rtol=tolerance)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("X", "expected"),
    [
        (Sphere(1).sample(5000, 0), [1, 1, 4, 4, 9, 9]),
        (flat(Torus(2).sample(20_000, 0)), np.repeat([1, 2, 4], 4)),
        (Sphere(3).sample(20_000, 0), np.repeat([3, 8], [4, 9])),
        (np.random.default_rng(0).uniform(0, np.pi, (5000, 1)), [1, 4, 9]),
    ],
    ids=["circle", "torus", "three-sphere", "interval"],
)
def test_spectrum_of_other_manifolds(X, expected):
    np.testing.assert_allclose(fit(X, len(expected)).eigenvalues_, expected, rtol=0.05)


@pytest.mark.slow
def test_chance_gaps_do_not_open_a_small_circle():
    # An arc of the same length has 1/4 as its first eigenvalue.
    assert min(fit(Sphere(1).sample(300, seed), 1).eigenvalues_[0] for seed in range(20)) > 0.6


def test_an_evenly_sampled_helix_is_not_closed_because_its_ends_are_near():
    angles = np.linspace(0, 25, 90)  # the ends are seven steps apart
    model = fit(np.column_stack([np.cos(angles), np.sin(angles), angles / 12]), 4)
    interval = (np.pi * np.arange(1, 5) / (25 * np.hypot(1, 1 / 12))) ** 2
    np.testing.assert_allclose(model.eigenvalues_, interval, rtol=0.02)


def test_no_repeated_eigenvalue_of_a_regular_grid_is_missed():
    steps = np.indices((30, 30)).reshape(2, -1).T
    eigenvalues = fit(flat(2 * np.pi / 30 * steps), 20).eigenvalues_
    np.testing.assert_allclose(eigenvalues, np.repeat([1, 2, 4, 5], [4, 4, 4, 8]), rtol=0.05)
    assert np.ptp(eigenvalues[12:]) < 1e-9


@pytest.mark.parametrize("alpha", [0.3, 1])
@pytest.mark.parametrize(("count", "tolerance"), [(500, 1e-6), (2100, 0.01)])
def test_given_t_agrees_with_the_dense_definition(count, tolerance, alpha):
    X, t = tilted_sphere(count), 0.05
    weights = np.exp(-cdist(X, X, "sqeuclidean") / (4 * t))
    weights /= np.outer(weights.sum(axis=1), weights.sum(axis=1)) ** alpha
    degrees = weights.sum(axis=1)
    multipliers = np.linalg.eigvalsh(weights / np.sqrt(np.outer(degrees, degrees)))[-2:-7:-1]
    model = fit(X, 5, t=t, alpha=alpha)
    np.testing.assert_allclose(model.eigenvalues_, -np.log(multipliers) / t, rtol=tolerance)
    stepped = weights @ model.embedding_ / degrees[:, None]
    np.testing.assert_allclose(stepped, multipliers * model.embedding_, atol=10 * tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("count", [300, 4000])
def test_units_position_order_and_ambient_dimension(count):
    X = Sphere(2).sample(count, 0)
    model = fit(X, 3)
    for scale in 1e-30, 1e9:
        scaled = fit(scale * X, 3)
        np.testing.assert_allclose(scaled.eigenvalues_ * scale**2, model.eigenvalues_, rtol=1e-6)
        np.testing.assert_allclose(scaled.embedding_, model.embedding_, atol=1e-5)
    np.testing.assert_allclose(fit(X[::-1], 3).embedding_[::-1], model.embedding_, atol=1e-5)
    frame = np.linalg.qr(np.random.default_rng(0).normal(size=(100, 3)))[0].T
    np.testing.assert_allclose(fit(X @ frame + 1e6, 3).eigenvalues_, model.eigenvalues_, rtol=0.03)


def test_embedding_and_transform_are_the_harmonics():
    X, new = Sphere(2).sample(20_000, 0), Sphere(2).sample(500, 1)
    tracemalloc.start()
    model = fit(X, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(X) ** 2 / 20
    embedding = model.embedding_
    np.testing.assert_allclose(np.mean(embedding**2, axis=0), 1)
    assert np.all(embedding.max(axis=0) >= -embedding.min(axis=0))
    np.testing.assert_allclose(model.transform(X[:50]), embedding[:50], atol=1e-10)
    linear = np.linalg.lstsq(X, embedding)[0]
    np.testing.assert_allclose(model.transform(new), new @ linear, atol=0.1)
    np.testing.assert_allclose(model.transform(1e4 * new), new @ linear, atol=0.3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "image",
    [load_photograph(), transform.resize(data.shepp_logan_phantom(), (64, 64))],
    ids=["cat", "nearly symmetric"],
)
@pytest.mark.parametrize("strays", [0, 5])
def test_views_of_a_turning_object_go_once_round_a_circle(image, strays):
    outliers = np.random.default_rng(0).uniform(0, 9, (strays, image.size))
    z = fit(np.vstack([rotations(image, 72, disc=True), outliers]), 2).embedding_[:72] @ [1, 1j]
    steps = np.angle(np.roll(z, -1) / z)
    assert abs(steps).sum() == pytest.approx(2 * np.pi)
    assert abs(z).std() < 0.1


@pytest.mark.parametrize("count", [1000, 5000])
def test_swiss_roll_is_unrolled(count):
    X, position = make_swiss_roll(count, random_state=0)
    assert abs(spearmanr(fit(X, 2).embedding_[:, 0], position).statistic) > 0.99


def test_two_coordinates_separate_the_digits():
    X, y = load_digits(return_X_y=True, n_class=6)
    embedding = fit(X, 2).embedding_
    assert np.mean(y[np.argsort(cdist(embedding, embedding))[:, 1]] == y) > 0.9


def test_repeats_and_outliers_do_not_spoil_the_rest():
    X, directions = Sphere(2).sample(20_000, 0), Sphere(2).sample(10, 1)
    rng = np.random.default_rng(0)
    near = np.repeat(directions * np.linspace(1.1, 2, 10)[:, None], 3, axis=0)
    repeats = [X[:5000], np.tile(X[0], (30_000, 1)), X[1] + 1e-10 * rng.normal(size=(5000, 3))]
    model = fit(np.vstack([X, *repeats, rng.normal(near, 0.01), 1e8 * directions]), 15)
    np.testing.assert_allclose(model.eigenvalues_, SPHERE, rtol=0.05)
    np.testing.assert_allclose(model.embedding_[20_000:25_000], model.embedding_[:5000], atol=1e-9)
    assert np.all(model.pieces_[-10:] == -1)
    assert np.all(model.pieces_[:60_000] == 0)
    assert abs(model.embedding_).max() < 10


@pytest.mark.parametrize(("count", "shift"), [(600, 4), (6000, 3), (6000, 1e4)])
def test_pieces_are_reported_and_the_remedy_works(count, shift):
    X = Sphere(2).sample(count, 0)
    X[: count // 3, 0] += shift
    with pytest.warns(match=f"2 pieces, of {2 * count // 3:,}, {count // 3:,} points") as caught:
        model = fit(X, 2)
    np.testing.assert_array_equal(model.pieces_, np.arange(count) < count // 3)
    assert fit(X, 1, t=caught[0].message.joining_time).pieces_.max() == 0


def test_pieces_joined_by_a_thread_are_reported():
    X = Sphere(2).sample(1200, 0)
    X[:400, 0] += 2.7
    X = np.vstack([X, [1, 0, 0], [1.7, 0, 0], [1.35, 0, 0]])
    with pytest.warns(match="2 pieces"):
        fit(X, 2, t=0.008, alpha=0)


def test_too_small_a_t_is_reported():
    with pytest.warns(match="pieces"):
        fit(Sphere(2).sample(500, 0), 2, t=0.001)
    with pytest.raises(InputError, match="raise t"):
        fit(Sphere(2).sample(500, 0), 2, t=1e-9)


@pytest.mark.parametrize(
    ("X", "options", "cause"),
    [
        (np.eye(5), {"n_components": 0}, "positive integer"),
        (np.eye(5), {"n_components": 5}, "distinct points"),
        (np.ones((9, 2)), {}, "X has 1"),
        (np.eye(5), {"t": -1}, "t must"),
        (np.eye(5), {"t": "best"}, "t must"),
        (np.eye(5), {"t": 1e30}, "resolve only 0"),
        (np.eye(5), {"alpha": 2}, "alpha"),
        (np.full((5, 2), np.nan), {}, "NaN"),
    ],
)
def test_bad_input_is_named(X, options, cause):
    with pytest.raises(InputError, match=cause):
        LaplacianEigenmap(**{"n_components": 2} | options).fit(X)


@pytest.mark.filterwarnings("ignore:.*pieces")
@pytest.mark.parametrize("count", [3, 5, 12, 40])
@pytest.mark.parametrize("width", [1, 3, 50])
def test_tiny_samples_give_finite_answers(count, width):
    X = np.random.default_rng(count).normal(size=(count, width))
    for n_components in 1, count // 2:
        model = fit(X, n_components)
        assert np.isfinite(model.eigenvalues_).all()
        np.testing.assert_allclose(np.mean(model.embedding_**2, axis=0), 1)
