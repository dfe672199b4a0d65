import numpy as np
import pytest
from scipy import stats
from scipy.spatial.transform import Rotation

from lib.geometry import SO3, Hyperbolic, InputError, Sphere, Torus
from lib.learning import AdaptiveKDE, ManifoldKDE
from lib.learning.density.symmetry import find_symmetry

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
both = pytest.mark.parametrize("estimator", [ManifoldKDE, AdaptiveKDE])
ORDERS = {"1": 1, "2": 2, "222": 4, "4": 4, "422": 8, "3": 3, "32": 6, "6": 6, "622": 12}
ORDERS |= {"23": 12, "432": 24, "m-3m": 24, "6/mmm": 12, "Cubic": 24}


@pytest.mark.parametrize("name", ORDERS)
def test_a_point_group_acts_on_the_crystal_s_side(name):
    symmetry, q = find_symmetry(SO3(), name), SO3().sample(1, 0)
    group = Rotation.from_quat(symmetry.images(np.array([[0.0, 0, 0, 1]]))[:, 0])
    assert len(group) == ORDERS[name]
    products = (Rotation.from_quat(q) * group).as_quat()
    np.testing.assert_allclose(SO3().distance(symmetry.images(q)[:, 0], products), 0, atol=1e-12)


def test_no_two_cubes_differ_by_more_than_mackenzie_s_angle():
    q = SO3().sample(300, 0)
    assert 61 < np.degrees(find_symmetry(SO3(), "432").distances(q, q).max()) < 62.8


@both
def test_axes_across_the_horizon_are_one_set(estimator):
    law = stats.vonmises_fisher([1, 0, 0], 30)
    X, fresh = law.rvs(600, random_state=0), law.rvs(1000, random_state=1)
    kde = estimator(Sphere(2), symmetry="axial").fit(-X * np.sign(X[:, 2:]))
    (mode,) = kde.modes()
    assert abs(mode[0]) > 0.99 and mode[2] <= 0
    density = np.exp(kde.score_samples(fresh))
    np.testing.assert_allclose(np.exp(kde.score_samples(-fresh)), density)
    assert np.mean(density) == pytest.approx(np.mean(law.pdf(fresh) / 2), rel=0.2)
    assert np.mean(density > kde.level(0.9)) == pytest.approx(0.9, abs=0.06)
    assert np.mean(kde.sample(2000, 0)[:, 0] > 0) == pytest.approx(0.5, abs=0.05)


@both
def test_a_period_of_half_a_turn_is_the_circle_of_doubled_angles(estimator):
    doubled = stats.vonmises(4).rvs((1000, 1), random_state=0)
    kde = estimator(Torus(1), symmetry="axial").fit(doubled / 2 % np.pi)
    grid = np.linspace(0, 2 * np.pi, 400, endpoint=False)[:, None]
    density = np.exp(kde.score_samples(grid))
    assert 2 * np.pi * density.mean() == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(density, stats.vonmises(4).pdf(2 * grid[:, 0]), atol=0.1)
    assert len(kde.modes()) == 1


@pytest.mark.slow
@both
@pytest.mark.parametrize("name", ["432", "622"])
def test_a_texture_has_one_peak_an_orbit_whichever_images_are_recorded(estimator, name):
    rng, symmetry = np.random.default_rng(0), find_symmetry(SO3(), name)
    centres = SO3().exp([0, 0, 0, 1], [[0.1, 0, 0], [0.6, 0.5, 0.2]])
    X = SO3().exp(np.repeat(centres, [100, 60], axis=0), rng.normal(0, 0.06, (160, 3)))
    recorded = symmetry.images(X)[rng.integers(len(symmetry), size=160), np.arange(160)]
    kde = estimator(SO3(), symmetry=name).fit(recorded)
    modes = kde.modes()
    assert len(modes) == 2
    assert symmetry.distances(modes, centres).diagonal().max() < 0.1
    # The clusters are far from their images, so the group only shares out their mass.
    plain = estimator(SO3()).fit(X).score_samples(centres)
    np.testing.assert_allclose(kde.score_samples(centres), plain - np.log(len(symmetry)), atol=0.2)


def test_the_score_integrates_the_averaged_estimate():
    kde = ManifoldKDE(Torus(1), bandwidth=2.0, symmetry="axial").fit([[0.3], [1.0]])
    density = np.exp(kde.score_samples(np.linspace(0, 2 * np.pi, 4000, endpoint=False)[:, None]))
    expected = 2 * density[0] - 2 * np.pi * np.mean(density**2)
    assert kde.score([[0]]) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("manifold", "name"),
    [(Sphere(2), "432"), (SO3(), "axial"), (SO3(), "5"), (Hyperbolic(2), "axial")],
)
def test_a_group_that_does_not_act_is_refused(manifold, name):
    with pytest.raises(InputError, match="point group"):
        ManifoldKDE(manifold, symmetry=name).fit(np.eye(4))
