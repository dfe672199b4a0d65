import numpy as np
import pytest
from scipy import stats
from sklearn.exceptions import NotFittedError

from lib.geometry import SO3, Hyperbolic, InputError, Sphere, Torus
from lib.learning import AdaptiveKDE, ManifoldKDE
from lib.study import example
from tests.learning.density.test_manifold_kde import cloud, from_origin

both = pytest.mark.parametrize("estimator", [ManifoldKDE, AdaptiveKDE])


@both
@pytest.mark.parametrize("manifold", [Torus(1), Sphere(2), Hyperbolic(2), SO3()], ids=repr)
def test_regions_hold_their_share_of_new_points(estimator, manifold):
    X, fresh = (cloud(manifold, 1000, 0.4, seed) for seed in (0, 1))
    kde, masses = estimator(manifold).fit(np.vstack([X, X[:300]])), np.array([0.5, 0.95])
    inside = np.exp(kde.score_samples(fresh))[:, None] > kde.level(masses)
    errors = np.sqrt(masses * (1 - masses) * 2 / 1000)  # from both samples
    assert np.all(abs(inside.mean(axis=0) - masses) < 4 * errors)


def test_the_level_of_one_kernel_encloses_that_much_of_it():
    # In the plane, Epanechnikov's kernel has the mass 1 − t² above the share t of its peak.
    kde = ManifoldKDE(Torus(2), bandwidth=1.0).fit([[1, 1]])
    assert kde.level(0.75) == pytest.approx(0.5 * 2 / np.pi, rel=0.03)


def test_a_share_that_the_kernels_do_not_reach_is_named():
    kde = ManifoldKDE(Sphere(2), bandwidth=0.1).fit(Sphere(2).sample(300, 0))
    with pytest.warns(UserWarning, match="larger bandwidth"):
        assert kde.level(0.95) == 0


@both
@pytest.mark.parametrize("manifold", [Torus(1), Sphere(2), Hyperbolic(2), SO3()], ids=repr)
def test_modes_are_the_centres_of_a_mixture_highest_first(estimator, manifold):
    rng, centres = np.random.default_rng(0), np.outer([0, 1.5, -1.5], np.eye(manifold.dim)[0])
    X = from_origin(manifold, rng.normal(np.repeat(centres, [400, 170, 60], axis=0), 0.15))
    kde = estimator(manifold).fit(X)
    modes = kde.modes()
    assert len(modes) == 3
    assert manifold.distance(modes, from_origin(manifold, centres)).max() < 0.2
    nearby = manifold.exp(modes[0], 1e-3 * manifold.log(modes[0], X))
    assert kde.score_samples(nearby).max() <= kde.score_samples(modes[:1]) + 1e-6


def test_ripples_count_only_when_asked_for():
    X = stats.vonmises(2).rvs((800, 1), random_state=0)
    kde = ManifoldKDE(Torus(1), bandwidth=0.1).fit(X)
    assert len(kde.modes()) == 1
    assert len(kde.modes(significance=0)) > 5


def test_a_ring_is_one_ridge():
    rng = np.random.default_rng(0)
    X = rng.normal(Sphere(1).sample(1000, rng), 0.1)
    modes = ManifoldKDE(Torus(2)).fit(X).modes()
    assert len(modes) == 1
    assert Torus(2).distance(modes, [0, 0]) == pytest.approx(1, abs=0.1)


@both
def test_bad_input_is_named(estimator):
    kde = estimator(Sphere(2))
    for method in kde.modes, lambda: kde.level(0.5):
        with pytest.raises(NotFittedError):
            method()
    kde.fit(np.eye(3))
    for mass in 0, 95, np.nan:
        with pytest.raises(InputError, match="mass"):
            kde.level(mass)
    with pytest.raises(InputError, match="significance"):
        kde.modes(significance=-1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("background", [0.5, 0.1])
def test_a_tight_cluster_leaves_the_rest_of_the_sphere_its_density(background):
    def draw(count, seed):
        X = stats.vonmises_fisher([0, 0, 1], 1e5).rvs(count, random_state=seed)
        X[: int(background * count)] = Sphere(2).sample(int(background * count), seed)
        return X

    kde, anywhere = ManifoldKDE(Sphere(2)).fit(draw(2000, 0)), Sphere(2).sample(2000, 2)
    density = np.exp(kde.score_samples(anywhere[anywhere[:, 2] < 0.99]))
    np.testing.assert_allclose(np.quantile(density, [0.1, 0.9]), background / 4 / np.pi, rtol=0.4)
    inside = np.exp(kde.score_samples(draw(2000, 1))) > kde.level(0.95)
    assert inside.mean() == pytest.approx(0.95, abs=0.03)
    assert np.mean(kde.sample(4000, 0)[:, 2] < 0) == pytest.approx(background / 2, abs=0.04)
    # On its own draws, the score is 2∫f² − ∫f².
    draws = kde.sample(8000, 1)
    assert kde.score(draws) == pytest.approx(np.exp(kde.score_samples(draws)).mean(), rel=0.05)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_remote_airports_are_inside_the_region(seed):
    X = np.random.default_rng(seed).permutation(example("airports").values)
    kde = ManifoldKDE(Sphere(2)).fit(X[:4000])
    inside = np.exp(kde.score_samples(X[4000:])) > kde.level(0.95)
    assert inside.mean() == pytest.approx(0.95, abs=0.02)
