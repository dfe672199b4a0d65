import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from lib.geometry import SO3, Hyperbolic, Sphere, Torus
from lib.learning import ManifoldKDE
from lib.learning.density import cross_validation, pelletier

MANIFOLDS = [
    *(family(dim) for family in (Sphere, Torus, Hyperbolic) for dim in (1, 2, 5)),
    SO3(),
]
KERNELS = {"tophat": 0, "epanechnikov": 1, "biweight": 2, "triweight": 3}


def from_origin(manifold, v):
    """Points with normal coordinates `v` about a pole, a corner of the seams or the identity."""
    if isinstance(manifold, Torus):
        return manifold.exp(np.zeros(manifold.dim), v)
    if isinstance(manifold, SO3):
        return manifold.exp([0, 0, 0, 1], v)
    return manifold.exp(np.eye(manifold.dim + 1)[0], np.insert(v, 0, 0, axis=-1))


def cloud(manifold, count, spread, seed):
    return from_origin(
        manifold, np.random.default_rng(seed).normal(0, spread, (count, manifold.dim))
    )


def shell(dim):
    return 2 * np.pi ** (dim / 2) / special.gamma(dim / 2)


def direct_sum(manifold, X, queries, h, power, weights):
    dim, r = manifold.dim, manifold.distance(queries[:, None], X)
    total = shell(dim) * integrate.quad(lambda u: (1 - u * u) ** power * u ** (dim - 1), 0, 1)[0]
    kernels = np.where(r < h, (1 - (r / h) ** 2) ** power / manifold.volume_density(r), 0)
    return kernels @ weights / (weights.sum() * total * h**dim)


@pytest.mark.parametrize("manifold", MANIFOLDS, ids=repr)
@pytest.mark.parametrize("h", [1e-4, 0.3, 1.5, 2.5, np.pi])
def test_it_is_the_direct_sum(manifold, h):
    spread = h / manifold.dim**0.5
    X, queries = (
        np.vstack([cloud(manifold, 150, spread, seed), cloud(manifold, 20, 1, seed + 2)])
        for seed in (0, 1)
    )
    weights = np.random.default_rng(0).random(len(X))
    for kernel, power in KERNELS.items():
        kde = ManifoldKDE(manifold, bandwidth=h, kernel=kernel).fit(X, sample_weight=weights)
        expected = direct_sum(manifold, X, queries, h, power, weights)
        assert expected.any()
        np.testing.assert_allclose(
            np.exp(kde.score_samples(queries)), expected, rtol=1e-10, atol=1e-14 * expected.max()
        )


@pytest.mark.parametrize("manifold", MANIFOLDS, ids=repr)
@pytest.mark.parametrize("h", [0.3, 3.0])
def test_the_fast_sum_is_the_plain_sum(manifold, h):
    X, queries = (cloud(manifold, 200, h / manifold.dim**0.5, seed) for seed in (0, 1))
    weights = np.random.default_rng(0).dirichlet(np.ones(200))
    fast = ManifoldKDE(manifold, bandwidth=h).fit(X, sample_weight=weights).score_samples(queries)
    plain = pelletier.log_density(pelletier.Kernel(manifold, h, 1), X, weights, queries)
    np.testing.assert_allclose(fast, plain, atol=1e-10)


@pytest.mark.parametrize("manifold", MANIFOLDS, ids=repr)
@pytest.mark.parametrize("h", [0.5, 2.2])
def test_the_quadrature_agrees_with_the_histogram(manifold, h):
    X, weights = cloud(manifold, 10, h / manifold.dim**0.5, 0), np.arange(1, 11) / 55
    kernel = pelletier.Kernel(manifold, h, 1)
    general = np.exp(kernel.log_peak) * cross_validation.quadrature_overlap(kernel, X, weights)
    assert general == pytest.approx(cross_validation.squared_norm(kernel, X, weights), rel=3e-3)


def test_many_blocks_lose_no_pair():
    X, queries = Sphere(2).sample(6000, 0), Sphere(2).sample(300, 1)
    for h in 0.02, 1.0:
        density = np.exp(ManifoldKDE(Sphere(2), bandwidth=h).fit(X).score_samples(queries))
        expected = direct_sum(Sphere(2), X, queries, h, 1, np.ones(len(X)))
        np.testing.assert_allclose(density, expected, rtol=1e-10)


@pytest.mark.parametrize("manifold", [*MANIFOLDS, Sphere(40)], ids=repr)
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_mass_is_one(manifold, kernel):
    dim = manifold.dim
    # The radius of a geodesic sphere's cross-section, written out so as not to rely on θ.
    width = {Sphere: np.sin, Torus: abs, Hyperbolic: np.sinh, SO3: lambda r: 2 * np.sin(r / 2)}
    for h in 0.01, 1.0, np.pi:
        kde = ManifoldKDE(manifold, bandwidth=h, kernel=kernel)
        kde.fit(from_origin(manifold, np.zeros((1, dim))))

        def on_shell(r, kde=kde):
            density = np.exp(kde.score_samples(from_origin(manifold, np.outer(r, np.eye(dim)[0]))))
            return density * shell(dim) * width[type(manifold)](r) ** (dim - 1)

        assert integrate.fixed_quad(on_shell, 0, h, n=30)[0] == pytest.approx(1, abs=1e-9)


def test_other_names_for_a_point_give_the_same_density():
    rng = np.random.default_rng(0)
    q, angles = SO3().sample(200, rng), Torus(2).sample(200, rng)
    for manifold, X, renamed in [
        (SO3(), q, q * rng.choice([-1, 1], (200, 1))),
        (Torus(2), angles, angles + 2 * np.pi * rng.integers(-2, 2, (200, 2))),
    ]:
        kde, other = (ManifoldKDE(manifold).fit(rows) for rows in (X, np.vstack([X, renamed])))
        assert other.bandwidth_ == pytest.approx(kde.bandwidth_)
        np.testing.assert_allclose(other.score_samples(renamed), kde.score_samples(X), atol=1e-6)


@pytest.mark.parametrize("manifold", MANIFOLDS, ids=repr)
def test_samples_follow_the_kernel(manifold):
    centre, dim = cloud(manifold, 1, 0.7, 0), manifold.dim
    drawn = ManifoldKDE(manifold, bandwidth=2.0).fit(centre).sample(4000, random_state=0)
    u = manifold.distance(centre, drawn) / 2
    assert stats.kstest(u, lambda u: u**dim * (dim + 2 - dim * u**2) / 2).pvalue > 1e-5
    # In normal coordinates each direction has mean 0 and variance h²/(d + 4).
    towards = manifold.log(centre, cloud(manifold, 1, 0.7, 1))
    v, unit = manifold.log(centre, drawn), towards / manifold.norm(centre, towards)
    along = (manifold.norm(centre, v + unit) ** 2 - manifold.norm(centre, v - unit) ** 2) / 4
    assert stats.ttest_1samp(along, 0).pvalue > 1e-5
    assert stats.ttest_1samp(along**2, 4 / (dim + 4)).pvalue > 1e-5


def test_samples_follow_the_weights_and_the_seed():
    kde = ManifoldKDE(Torus(1), bandwidth=0.1).fit([[1.0], [3.0], [5.0]], sample_weight=[3, 1, 0])
    drawn = kde.sample(4000, random_state=0)
    assert drawn.max() < 3.1
    assert stats.binomtest(int(np.sum(drawn < 2)), 4000, 0.75).pvalue > 1e-5
    np.testing.assert_array_equal(drawn, kde.sample(4000, np.random.default_rng(0)))
    assert kde.sample(random_state=np.random.RandomState(0)).shape == (1, 1)


@pytest.mark.parametrize("manifold", MANIFOLDS, ids=repr)
@pytest.mark.parametrize("h", [0.5, 2.2])
def test_the_score_integrates_the_square(manifold, h):
    # The integral of the square is the mean of the estimate over its own samples.
    X = cloud(manifold, 6, h / manifold.dim**0.5, 0)
    kde = ManifoldKDE(manifold, bandwidth=h).fit(X, sample_weight=np.arange(1, 7))
    own = np.exp(kde.score_samples(kde.sample(6000, random_state=0)))
    square = 2 * np.exp(kde.score_samples(X)).mean() - kde.score(X)
    assert stats.ttest_1samp(own, square).pvalue > 1e-5


@pytest.mark.parametrize("h", [0.4, 1.9, 3.0])
@pytest.mark.parametrize("manifold", [Sphere(1), Torus(1), Torus(2), Sphere(2)], ids=repr)
def test_the_score_matches_a_fine_grid(manifold, h):
    angles = 2 * np.pi * (np.arange(130 if manifold.dim == 2 else 2000) + 0.5)
    angles /= len(angles)
    grid = np.stack(np.meshgrid(*[angles] * manifold.dim), axis=-1).reshape(-1, manifold.dim)
    areas = np.ones(len(grid))
    if manifold == Sphere(2):
        polar, turn = grid[:, 0] / 2, grid[:, 1]
        grid, areas = polar[:, None] * np.column_stack([np.cos(turn), np.sin(turn)]), np.sin(polar)
    X = cloud(manifold, 30, 1.0, 0)
    kde = ManifoldKDE(manifold, bandwidth=h, kernel="biweight").fit(X)
    squares = np.exp(2 * kde.score_samples(from_origin(manifold, grid)))
    square = 2 * np.exp(kde.score_samples(X)).mean() - kde.score(X)
    assert square == pytest.approx(manifold.volume * np.average(squares, weights=areas), rel=1e-4)


def exact_risk(dim, h, count, kappa=5):
    """The mean integrated squared error for a von Mises–Fisher density, by spherical harmonics."""
    degree, order = np.arange(40), (dim - 1) / 2
    energy = (special.ive(order + degree, kappa) / special.ive(order, kappa)) ** 2
    energy *= special.comb(degree + dim, dim) - special.comb(degree + dim - 2, dim)
    u, weights = special.roots_sh_legendre(60)
    kernel, weights = dim * (dim + 2) * (1 - u**2) / 2, weights * u ** (dim - 1)
    zonal = special.eval_jacobi(degree[:, None], dim / 2 - 1, dim / 2 - 1, np.cos([0, *h * u]))
    gain = zonal[:, 1:] / zonal[:, :1] @ (weights * kernel)
    roughness = weights @ (kernel**2 / np.sinc(h * u / np.pi) ** (dim - 1)) / shell(dim) / h**dim
    return energy @ ((1 - gain) ** 2 - gain**2 / count) / shell(dim + 1) + roughness / count


def von_mises_fisher(dim, count, seed):
    return stats.vonmises_fisher(np.eye(dim + 1)[0], 5).rvs(count, random_state=seed)


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_cross_validation_comes_near_the_best_risk(dim):
    best = min(exact_risk(dim, h, 400) for h in np.geomspace(0.1, 1, 40))
    chosen = [ManifoldKDE(Sphere(dim)).fit(von_mises_fisher(dim, 400, s)) for s in range(8)]
    assert np.mean([exact_risk(dim, kde.bandwidth_, 400) for kde in chosen]) < 1.3 * best


def test_cross_validation_on_a_subsample_is_rescaled(monkeypatch):
    monkeypatch.setattr(cross_validation, "_MOST_POINTS", 1000)
    h = ManifoldKDE(Sphere(2)).fit(von_mises_fisher(2, 50_000, 0)).bandwidth_
    best = min(exact_risk(2, h, 50_000) for h in np.geomspace(0.1, 1, 40))
    assert exact_risk(2, h, 50_000) < 1.3 * best


@pytest.mark.parametrize("manifold", MANIFOLDS, ids=repr)
@pytest.mark.parametrize("spread", [1e-6, 0.2])
def test_cross_validation_finds_the_gaussian_rule_at_any_scale(manifold, spread):
    dim = manifold.dim
    rule = spread * (2 ** (dim + 3) * (dim + 4) * special.gamma(dim / 2 + 1) / 500) ** (
        1 / (dim + 4)
    )
    h = ManifoldKDE(manifold).fit(cloud(manifold, 500, spread, 0)).bandwidth_
    assert rule / 1.5 < h < rule * 1.5


def test_repeated_points_act_as_weights_and_do_not_shrink_the_bandwidth():
    X, counts = von_mises_fisher(2, 400, 0), np.random.default_rng(0).integers(1, 6, 400)
    plain = ManifoldKDE(Sphere(2)).fit(X)
    weighted = ManifoldKDE(Sphere(2)).fit(X, sample_weight=counts)
    repeated = ManifoldKDE(Sphere(2)).fit(np.repeat(X, counts, axis=0))
    assert repeated.bandwidth_ == pytest.approx(weighted.bandwidth_)
    assert repeated.score(X) == pytest.approx(weighted.score(X))
    assert repeated.bandwidth_ > 0.8 * plain.bandwidth_


@pytest.mark.parametrize("manifold", MANIFOLDS, ids=repr)
def test_two_points_or_one_dominant_weight_still_get_a_bandwidth(manifold):
    X = cloud(manifold, 20, 1.0, 0)
    for rows, weights in (X[:2], None), (X, [1e20] + [1] * 19):
        kde = ManifoldKDE(manifold).fit(rows, sample_weight=weights)
        assert 0 < kde.bandwidth_ < manifold.injectivity_radius
        assert np.isfinite(kde.score(X))


def test_hundreds_of_dimensions_stay_in_range():
    sphere = Sphere(767)
    pole, far = from_origin(sphere, np.outer([0, 2.5], np.eye(767)[0]))
    at_pole, at_far = ManifoldKDE(sphere, bandwidth=3.0).fit([pole]).score_samples([pole, far])
    assert at_far - at_pole == pytest.approx(np.log(11 / 36) + 766 * np.log(2.5 / np.sin(2.5)))
    with pytest.raises(ValueError, match="out of a float's range"):
        ManifoldKDE(sphere, bandwidth=1.0).fit([pole]).score([far])
    X = cloud(Sphere(120), 30, 0.05, 0)
    assert np.isfinite(ManifoldKDE(Sphere(120)).fit(X).score(X))


def test_it_works_in_a_grid_search_and_survives_pickling():
    X = von_mises_fisher(2, 500, 0)
    search = GridSearchCV(ManifoldKDE(Sphere(2)), {"bandwidth": [0.03, 0.4, 2.0]}, cv=2).fit(X)
    assert search.best_params_ == {"bandwidth": 0.4}
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert pickle.loads(pickle.dumps(search)).score(X) == search.score(X)


@pytest.mark.parametrize(
    ("manifold", "options", "X", "weights", "cause"),
    [
        (Sphere(2), {"bandwidth": 3.2}, np.eye(3), None, "past the injectivity radius"),
        (Torus(3), {"bandwidth": 10}, np.eye(3), None, "past the injectivity radius"),
        (Sphere(2), {"bandwidth": 0}, np.eye(3), None, "positive number"),
        (Sphere(2), {"bandwidth": np.nan}, np.eye(3), None, "positive number"),
        (Sphere(2), {"bandwidth": "scott"}, np.eye(3), None, "positive number"),
        (Sphere(2), {"kernel": "gaussian"}, np.eye(3), None, "kernel must be one of"),
        (Sphere(2), {}, 2 * np.eye(3), None, "off the manifold"),
        (Hyperbolic(2), {}, np.eye(3), None, "off the manifold"),
        (Sphere(2), {}, np.eye(3)[[0, 0]], None, "2 distinct points"),
        (Sphere(2), {}, np.eye(3), [1, 1], "sample_weight must have shape"),
        (Sphere(2), {}, np.eye(3), [1, -1, 1], "not negative"),
        (Sphere, {}, np.eye(3), None, "manifold must be"),
    ],
)
def test_bad_input_is_named(manifold, options, X, weights, cause):
    with pytest.raises(ValueError, match=cause):
        ManifoldKDE(manifold, **options).fit(X, sample_weight=weights)


def test_queries_are_checked():
    kde = ManifoldKDE(Sphere(2), bandwidth=1.0)
    with pytest.raises(NotFittedError):
        kde.score_samples(np.eye(3))
    with pytest.raises(ValueError, match="off the manifold"):
        kde.fit(np.eye(3)).score_samples([[1, 1, 1]])
    with pytest.raises(ValueError, match="n_samples"):
        kde.sample(0)
