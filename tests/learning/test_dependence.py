import numpy as np
import pytest
from scipy.integrate import odeint
from scipy.signal import lfilter

from lib.geometry import InputError, Sphere, Torus
from lib.learning import AdaptiveKDE, LaplacianEigenmap, ManifoldKDE, intrinsic_dimension
from lib.learning.dependence import Dependence, Order, find_dependence
from lib.study import Points, example

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
both = pytest.mark.parametrize("estimator", [ManifoldKDE, AdaptiveKDE])
SPREAD = 0.01


def track(count, memory, rng, *, smooth=False, columns=2):
    """A stationary Gaussian track with unit variance: AR(1), or that filtered once more."""
    decay = np.exp(-(1 + smooth) / memory)
    X, impulse = rng.normal(size=(count + 10 * memory, columns)), np.eye(1, 20 * memory)[0]
    for _ in range(1 + smooth):
        X, impulse = lfilter([1], [1, -decay], X, axis=0), lfilter([1], [1, -decay], impulse)
    return X[-count:] / np.linalg.norm(impulse)


def dependence_of(X):
    def distance(i, j):
        return np.linalg.norm(X[i] - X[j], axis=1)

    return find_dependence(distance, np.arange(len(X)), Order(), X)


def thrice(count, columns, rng):
    return rng.normal(np.repeat(Sphere(2).sample(count, rng) @ np.eye(3, columns), 3, axis=0), 0.02)


@pytest.mark.parametrize("smooth", [False, True])
@pytest.mark.parametrize("memory", [5, 50])
def test_the_window_follows_the_memory(memory, smooth):
    X = track(5000, memory, np.random.default_rng(0), smooth=smooth)
    assert memory <= dependence_of(X).window <= 4 * memory


def test_a_track_shows_through_errors_larger_than_its_steps():
    rng = np.random.default_rng(0)
    assert dependence_of(rng.normal(track(2000, 200, rng, smooth=True), 0.05)).window > 100


@pytest.mark.parametrize("columns", [1, 2, 10])
def test_sorting_makes_no_dependence(columns):
    rng = np.random.default_rng(columns)
    X = rng.normal(size=(2000, columns))
    assert dependence_of(X) is None
    assert dependence_of(X[np.argsort(X[:, 0])]) is None
    for classes in 2, 10, 50:
        centres = rng.normal(0, 20, (classes, columns))
        assert dependence_of(X + centres[np.sort(rng.integers(classes, size=2000))]) is None


def test_a_catalogue_sorted_by_country_is_not_a_track():
    assert dependence_of(example("airports").values) is None


def test_the_related_share_is_the_sum_over_pairs():
    rng = np.random.default_rng(0)
    dependence, weights = Dependence(rng.integers(40, size=100), 3), rng.random(100)
    related = dependence.related(np.arange(100)[:, None], np.arange(100))
    assert dependence.related_share(weights) == pytest.approx(weights @ related @ weights)
    for held_out, kept in dependence.folds():
        assert not related[held_out][:, kept].any()


@pytest.mark.slow
@both
@pytest.mark.parametrize("smooth", [False, True])
def test_a_region_holds_its_share_of_later_fixes(estimator, smooth):
    shares = []
    for rng in map(np.random.default_rng, range(6)):
        kde = estimator(Torus(2)).fit(SPREAD * track(400, 40, rng, smooth=smooth))
        later = SPREAD * rng.normal(size=(500, 2))
        shares.append(np.mean(np.exp(kde.score_samples(later)) > kde.level(0.95)))
    assert 0.87 < np.mean(shares) < 0.995
    assert len(kde.modes()) == 1


@both
def test_times_put_shuffled_rows_back_in_order(estimator):
    rng = np.random.default_rng(0)
    X, times = SPREAD * track(400, 20, rng), rng.permutation(400)
    ordered = estimator(Torus(2)).fit(X)
    assert estimator(Torus(2)).fit(X[times]).memory_ == 0
    dates = np.datetime64("2020-01-01") + times
    for kde in (
        estimator(Torus(2)).fit(X[times], times=dates),
        estimator(Torus(2)).fit(Points(X[times], ("a", "b"), times=times)),
    ):
        assert kde.memory_ == ordered.memory_ > 0
        assert kde.level(0.9) == pytest.approx(ordered.level(0.9), rel=0.01)
        np.testing.assert_array_equal(kde.groups_, ordered.groups_[times])


@both
def test_groups_give_the_region_of_a_new_group(estimator):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(60), 10))
    X = SPREAD * rng.normal(rng.normal(size=(60, 2))[groups], 0.05)
    kde = estimator(Torus(2)).fit(X, groups=groups.astype(str))
    assert kde.n_independent_ == pytest.approx(60)
    new = SPREAD * rng.normal(size=(2000, 2))
    assert np.mean(np.exp(kde.score_samples(new)) > kde.level(0.9)) == pytest.approx(0.9, abs=0.1)


@pytest.mark.parametrize("start", [[1, 1, 1], [-5, 3, 30], [8, 0, 20]])
def test_small_steps_on_the_lorenz_attractor(start):
    def flow(v, _):
        return 10 * (v[1] - v[0]), v[0] * (28 - v[2]) - v[1], v[0] * v[1] - 8 / 3 * v[2]

    X = odeint(flow, start, np.append(0, 20 + 0.001 * np.arange(20_000)), mxstep=10**5)[1:]
    result = intrinsic_dimension(X)
    assert result.estimate == pytest.approx(2.06, abs=0.35)  # such tracks scatter by 0.1
    assert result.interval[0] < 2.06 < result.interval[1]


def test_a_track_too_short_to_fill_its_set_has_no_upper_bound():
    with pytest.warns(UserWarning, match="record for longer"):
        result = intrinsic_dimension(track(2000, 200, np.random.default_rng(0), columns=4))
    assert result.interval[1] == 4


@pytest.mark.parametrize("columns", [3, 10])
@pytest.mark.parametrize("order", ["in turn", "shuffled", "named"])
def test_a_sphere_measured_three_times_is_a_surface(columns, order):
    rng = np.random.default_rng(0)
    rows = np.arange(2100) if order == "in turn" else rng.permutation(2100)
    groups = rows // 3 if order == "named" else None
    result = intrinsic_dimension(thrice(700, columns, rng)[rows], groups=groups)
    assert result.estimate == pytest.approx(2, rel=0.1)
    assert result.interval[0] < 2 < result.interval[1]


def test_the_eigenmap_of_repeated_measurements():
    model = LaplacianEigenmap(3).fit(thrice(400, 3, np.random.default_rng(0)))
    assert model.memory_ == 2
    assert model.embedding_.shape == (1200, 3) and model.pieces_.shape == (1200,)
    np.testing.assert_allclose(model.eigenvalues_, 2, rtol=0.15)


def test_the_eigenmap_of_a_path_that_winds_round_a_torus():
    angles = np.outer(0.02 * np.arange(20_000), [1, (1 + 5**0.5) / 2])
    model = LaplacianEigenmap(4, random_state=0).fit(np.hstack([np.cos(angles), np.sin(angles)]))
    np.testing.assert_allclose(model.eigenvalues_, 1, rtol=0.1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"groups": [1, 2]}, "shape"),
        ({"times": [np.nan] * 50}, "finite"),
        ({"times": ["a"] * 50}, "float"),
    ],
)
def test_bad_groups_and_times_are_named(options, cause):
    with pytest.raises(InputError, match=cause):
        intrinsic_dimension(Sphere(2).sample(50, 0), **options)
