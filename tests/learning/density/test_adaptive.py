import mpmath
import numpy as np
import pytest
from scipy import integrate, optimize, special, stats
from sklearn.model_selection import cross_val_score

from lib.geometry import SO3, Hyperbolic, Sphere, Torus
from lib.learning import AdaptiveKDE, ManifoldKDE
from lib.learning.density.shortcuts import shortcuts_of
from lib.learning.density.tailed_kernel import LeaveOneOut, tailed_kernel

MANIFOLDS = [Sphere(1), Sphere(2), Sphere(4), Torus(1), Torus(2), Torus(4), SO3()]


def clusters(manifold, count, seed, spreads=(0.15, 0.3, 0.6)):
    """Points gathered about three fixed centres."""
    rng = np.random.default_rng(seed)
    label = rng.integers(3, size=count)
    centres = manifold.sample(3, 0)[label]
    v = rng.normal(size=(count, manifold.dim + isinstance(manifold, Sphere)))
    if isinstance(manifold, Sphere):
        v -= np.sum(v * centres, axis=1, keepdims=True) * centres
    return manifold.exp(centres, v * np.take(spreads, label)[:, None])


def leave_one_out(manifold, X, weights):
    kernel = tailed_kernel(shortcuts_of(manifold))
    return LeaveOneOut(kernel, kernel.locate(X), weights)


@pytest.mark.parametrize("h", [1e-9, 1e-3, 0.5, 50])
@pytest.mark.parametrize("excess", [0.1, 1, 30])
def test_the_kernels_mass_is_hypergeometric(h, excess):
    for manifold, a, c in [
        (Sphere(1), 0.5, 1),
        (Torus(1), 0.5, 1),
        (Sphere(2), 1, 2),
        (Sphere(30), 15, 30),
        (SO3(), 1.5, 2),
    ]:
        power = a + excess
        expected = float(mpmath.log(manifold.volume * mpmath.hyp2f1(power, a, c, -4 / h**2)))
        assert tailed_kernel(shortcuts_of(manifold)).log_mass(
            np.array([h]), power
        ) == pytest.approx(expected, abs=1e-9)


def hyperbolic_cloud(dim, count, spread, seed):
    """Points that are Gaussian in normal coordinates, and their log densities."""
    space, v = Hyperbolic(dim), np.random.default_rng(seed).normal(0, spread, (count, dim))
    theta = space.volume_density(np.linalg.norm(v, axis=1))
    logs = stats.norm(0, spread).logpdf(v).sum(axis=1) - np.log(theta)
    return space.exp(np.eye(dim + 1)[0], np.insert(v, 0, 0, axis=1)), logs


@pytest.mark.parametrize("h", [1e-6, 0.5, 50])
@pytest.mark.parametrize("excess", [0.1, 1, 30])
def test_the_hyperbolic_mass_has_a_closed_form_in_the_plane(h, excess):
    log_mass = tailed_kernel(shortcuts_of(Hyperbolic(2))).log_mass(np.array([h]), 1 + excess)
    assert log_mass == pytest.approx(np.log(np.pi * h**2 / excess), abs=1e-9)


@pytest.mark.parametrize(("dim", "area"), [(1, 2), (3, 4 * np.pi), (4, 2 * np.pi**2)])
def test_hyperbolic_kernels_have_their_mass_and_their_draws(dim, area):
    space, power = Hyperbolic(dim), dim + 0.5
    kernel, centre = tailed_kernel(shortcuts_of(space)), hyperbolic_cloud(dim, 1, 1, 0)[0]

    def shell(r):
        return area * np.sinh(r) ** (dim - 1) * (1 + (2 * np.sinh(r / 2) / 0.7) ** 2) ** -power

    mass, within_one = (integrate.quad(shell, 0, end)[0] for end in (40, 1))
    assert kernel.log_mass(np.array([0.7]), power) == pytest.approx(np.log(mass), abs=1e-7)
    drawn = kernel.draw(np.repeat(centre, 4000, axis=0), 0.7, power, np.random.default_rng(0))
    hits = int(np.sum(space.distance(centre, drawn) < 1))
    assert stats.binomtest(hits, 4000, within_one / mass).pvalue > 1e-5


def test_it_comes_close_to_a_hyperbolic_density_wherever_that_lies():
    space = Hyperbolic(2)
    (X, _), (held_out, truth) = (hyperbolic_cloud(2, 1000, 1, seed) for seed in (0, 1))
    boost = np.array([[np.cosh(4), np.sinh(4), 0], [np.sinh(4), np.cosh(4), 0], [0, 0, 1]])
    for move in np.eye(3), boost:
        kde = AdaptiveKDE(space).fit(X @ move)
        assert -0.01 < truth.mean() - kde.score(held_out @ move) < 0.08
    assert kde.background_ == 0
    assert np.isfinite(kde.score(kde.sample(200, random_state=0)))


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_the_mass_on_a_torus_is_one(dim):
    kde = AdaptiveKDE(Torus(dim)).fit(clusters(Torus(dim), 60, 0, spreads=(0.4, 0.5, 0.6)))
    angles = np.linspace(0, 2 * np.pi, [2000, 200, 50][dim - 1], endpoint=False)
    grid = np.stack(np.meshgrid(*[angles] * dim), axis=-1).reshape(-1, dim)
    assert np.exp(kde.score_samples(grid)).mean() * Torus(dim).volume == pytest.approx(1, abs=1e-7)


def test_the_mass_on_the_sphere_is_one():
    kde = AdaptiveKDE(Sphere(2)).fit(clusters(Sphere(2), 200, 0))
    heights, weights = special.roots_legendre(200)
    z, turn = np.meshgrid(heights, np.linspace(0, 2 * np.pi, 400, endpoint=False))
    grid = np.stack([np.sqrt(1 - z**2) * np.cos(turn), np.sqrt(1 - z**2) * np.sin(turn), z], -1)
    density = np.exp(kde.score_samples(grid.reshape(-1, 3))).reshape(z.shape)
    assert 2 * np.pi * density.mean(axis=0) @ weights == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("manifold", MANIFOLDS, ids=repr)
def test_samples_follow_the_density(manifold):
    # A bounded function of the density has one mean over samples and over reweighted uniform draws.
    X = np.vstack([clusters(manifold, 60, 0, (0.3, 0.4, 0.6)), manifold.sample(5, 1)])
    kde = AdaptiveKDE(manifold).fit(X)
    own = manifold.volume * np.exp(kde.score_samples(kde.sample(30_000, random_state=2)))
    uniform = manifold.volume * np.exp(kde.score_samples(manifold.sample(30_000, 3)))
    assert stats.ttest_ind(1 / (1 + own), uniform / (1 + uniform), equal_var=False).pvalue > 1e-5


@pytest.mark.parametrize("manifold", [Sphere(2), Torus(2), SO3()], ids=repr)
def test_the_tuning_loss_is_leave_one_out_by_brute_force(manifold):
    X, weights = clusters(manifold, 25, 0), np.random.default_rng(0).dirichlet(np.ones(25))
    power, background, coefficients = manifold.dim / 2 + 2, 0.1, np.array([-1.5, 0.2, 0.3, 0.4])
    gaps = manifold.log(X[:, None], X) if isinstance(manifold, Torus) else None
    gaps = manifold.distance(X[:, None], X)[..., None] if gaps is None else gaps
    chords = np.linalg.norm(2 * np.sin(gaps / 2), axis=-1)
    centre, expected = np.log(np.sort(chords)[:, [1, 3, 9]]).mean(axis=0), 0
    for i in range(25):
        rest = np.arange(25) != i
        scales = np.log(np.sort(chords[rest][:, rest])[:, [1, 3, 9]]) - centre
        h = np.sqrt(power) * np.exp(coefficients[0] + scales @ coefficients[1:])
        kernels = (1 + (chords[i, rest] / h) ** 2) ** -power
        kernels /= np.exp(tailed_kernel(shortcuts_of(manifold)).log_mass(h, power))
        density = 0.9 * np.average(kernels, weights=weights[rest]) + background / manifold.volume
        expected -= weights[i] * np.log(density)
    loss = leave_one_out(manifold, X, weights)
    parameters = np.array([np.log(2), special.logit(background), *coefficients])
    value, gradient = loss(parameters)
    assert value == pytest.approx(expected, abs=1e-3)
    differences = optimize.approx_fprime(parameters, lambda x: loss(x)[0])
    np.testing.assert_allclose(gradient, differences, atol=1e-5)


def test_summarising_far_points_barely_moves_the_loss(monkeypatch):
    X, weights = clusters(Sphere(2), 1000, 0), np.full(1000, 1e-3)
    parameters = np.array([0, -5, -2, 0.1, 0.1, 0.1, 0.1, 0.1])
    fast = leave_one_out(Sphere(2), X, weights)(parameters)[0]
    monkeypatch.setattr("lib.learning.density.tailed_kernel._NEAR", 1000)
    exact = leave_one_out(Sphere(2), X, weights)(parameters)[0]
    assert fast == pytest.approx(exact, abs=0.01)


def test_it_comes_close_to_a_smooth_density():
    law = stats.vonmises_fisher([0, 0, 1], 5)
    X, held_out = law.rvs(5000, random_state=0), law.rvs(2000, random_state=1)
    assert law.logpdf(held_out).mean() - AdaptiveKDE(Sphere(2)).fit(X).score(held_out) < 0.03


@pytest.mark.parametrize("manifold", [Sphere(2), Torus(2), SO3()], ids=repr)
def test_it_follows_clusters_of_very_different_sizes(manifold):
    X, held_out = (clusters(manifold, 900, seed, spreads=(1e-6, 1e-3, 0.3)) for seed in (0, 1))
    kde = AdaptiveKDE(manifold).fit(X)
    # The entropy of three separate Gaussian clusters, in the shares that were held out.
    spread = np.take([1e-6, 1e-3, 0.3], np.random.default_rng(1).integers(3, size=900))
    entropy = np.log(3) + manifold.dim * np.log(np.sqrt(2 * np.pi * np.e) * spread).mean()
    assert -kde.score(held_out) == pytest.approx(entropy, abs=0.3)
    assert np.isfinite(kde.score_samples(manifold.sample(1000, 2))).all()
    assert np.isinf(ManifoldKDE(manifold).fit(X).score_samples(held_out)).any()


def test_repeats_act_as_weights_and_bandwidths_follow_the_rows():
    q, counts = clusters(SO3(), 150, 0), np.random.default_rng(0).integers(0, 4, 150)
    rows = np.repeat(q, counts, axis=0)
    rows[::2] *= -1
    weighted, repeated = (
        AdaptiveKDE(SO3()).fit(q, sample_weight=counts),
        AdaptiveKDE(SO3()).fit(rows),
    )
    np.testing.assert_allclose(repeated.bandwidths_, np.repeat(weighted.bandwidths_, counts))
    np.testing.assert_allclose(repeated.score_samples(-q), weighted.score_samples(q), atol=1e-5)
    assert np.isnan(weighted.bandwidths_[counts == 0]).all()


def test_rounded_angles_do_not_become_spikes():
    angles = np.radians(np.degrees(np.random.default_rng(0).vonmises(0, 3, (3000, 1))).round(-1))
    on, between = AdaptiveKDE(Torus(1)).fit(angles).score_samples(np.radians([[0], [5]]))
    assert on == pytest.approx(between, abs=0.1)


def test_many_angles_do_not_underflow():
    X, held_out = np.random.default_rng(0).vonmises(0, 20, (2, 200, 60))
    truth = stats.vonmises(20).logpdf(held_out).sum(axis=1).mean()
    assert truth - 20 < AdaptiveKDE(Torus(60)).fit(X).score(held_out) < truth


def test_it_works_in_scikit_learn_and_on_three_points():
    scores = cross_val_score(AdaptiveKDE(Torus(2)), clusters(Torus(2), 150, 0), cv=2)
    assert scores.min() > -np.log(Torus(2).volume)
    assert np.isfinite(AdaptiveKDE(Sphere(2)).fit(np.eye(3)).score(-np.eye(3)))


@pytest.mark.parametrize(
    ("manifold", "X", "cause"),
    [
        (Hyperbolic(2), np.eye(3), "off the manifold"),
        (Sphere(2), 2 * np.eye(3), "off the manifold"),
        (Torus(1), [[0], [2 * np.pi], [1]], "3 distinct points"),
        (Torus(1), [[0], [np.nan], [1]], "NaN"),
    ],
)
def test_bad_input_is_named(manifold, X, cause):
    with pytest.raises(ValueError, match=cause):
        AdaptiveKDE(manifold).fit(X)
