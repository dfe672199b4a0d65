import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from lib.geometry import InputError, Metric, geodesic, length, line
from lib.stochastic import FisherMetric
from lib.stochastic.fisher import dispersion_information

pytestmark = pytest.mark.filterwarnings("error")
rng = np.random.default_rng(0)
Z, V = rng.normal(size=(2, 4, 2))
A, B = rng.normal(size=(2, 2, 3))
COUNTS = np.arange(3000)[:, None]


def by_counts(law):
    def divergence(p, q):
        return np.sum(law(p).pmf(COUNTS) * (law(p).logpmf(COUNTS) - law(q).logpmf(COUNTS)))

    return divergence


def negative_binomial(parameters):
    mean, r = parameters
    return stats.nbinom(r, r / (r + mean))


def between_normals(p, q):
    return np.sum(np.log(q[1] / p[1]) + (p[1] ** 2 + (p[0] - q[0]) ** 2) / (2 * q[1] ** 2) - 0.5)


CASES = [
    ("gaussian", lambda z: (z @ A, np.exp(z @ B)), between_normals),
    ("gaussian", lambda z: (z @ A, np.exp(z @ B[:, :1])), between_normals),
    (
        "bernoulli",
        lambda z: special.expit(z @ A),
        lambda p, q: np.sum(special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)),
    ),
    (
        "categorical",
        lambda z: special.softmax(np.stack([z @ A, z @ B], axis=1), axis=2),
        lambda p, q: special.rel_entr(p, q).sum(),
    ),
    ("poisson", lambda z: np.exp(z @ A), by_counts(stats.poisson)),
    ("negative_binomial", lambda z: (np.exp(z @ A), [0.5, 2, 30]), by_counts(negative_binomial)),
    ("negative_binomial", lambda z: (np.exp(z @ A), np.exp(z @ B)), by_counts(negative_binomial)),
]


@pytest.mark.parametrize(("family", "decoder", "divergence"), CASES)
def test_a_small_step_has_twice_the_divergence_as_its_square(family, decoder, divergence):
    metric = FisherMetric(decoder, family)
    for z, v in zip(Z / 2, V / 500, strict=True):
        p, q = (decoder(x[None]) for x in (z - v / 2, z + v / 2))
        if family == "negative_binomial":
            p, q = ([np.asarray(part) for part in each] for each in (p, q))
        assert v @ metric(z) @ v == pytest.approx(divergence(p, q) + divergence(q, p), rel=1e-4)
    gradient = Metric(metric).squared_speed_gradient(Z, V)
    assert_allclose(metric.squared_speed_gradient(Z, V), gradient, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(("dtype", "rtol"), [("f8", 1e-7), ("f4", 1e-4)])
def test_normal_laws_form_a_hyperbolic_plane_and_categorical_ones_a_sphere(dtype, rtol):
    normal = FisherMetric(lambda z: (z[:, :1].astype(dtype), z[:, 1:].astype(dtype)), "gaussian")
    curve = geodesic(normal, [-1, 0.5], [2, 1])
    assert curve.converged
    assert_allclose(curve.length, np.sqrt(2) * np.arccosh(1 + (9 / 2 + 0.25) / 1), rtol=rtol)

    def shares(z):
        return special.softmax(np.pad(z, ((0, 0), (0, 1))).astype(dtype), axis=1)

    ends = np.array([[2.0, -1], [-1, 1.5]])
    arc = 2 * np.arccos(np.sqrt(shares(ends).prod(axis=0)).sum())
    assert_allclose(geodesic(FisherMetric(shares, "categorical"), *ends).length, arc, rtol=rtol)


@pytest.mark.parametrize("mean", [0.01, 3, 500])
@pytest.mark.parametrize("r", [0.05, 2, 300])
def test_the_information_in_the_dispersion_is_the_variance_of_its_score(mean, r):
    x = np.arange(400_000)
    score = (
        special.digamma(x + r) - special.digamma(r) - np.log1p(mean / r) + (mean - x) / (mean + r)
    )
    expected = negative_binomial((mean, r)).pmf(x) @ score**2
    found = dispersion_information(np.array([mean]), np.array([r]))[0]
    assert r**2 * found == pytest.approx(r**2 * expected, rel=1e-4, abs=1e-9)


def test_saturated_probabilities_add_no_length():
    coin = FisherMetric(lambda z: special.expit(z.astype("f4")), "bernoulli")
    assert length(coin, line([-120], [120])) == pytest.approx(np.pi, rel=0.005)


@pytest.mark.parametrize(
    ("family", "decoder", "message"),
    [
        ("gaussian", lambda z: (z, z), "standard deviations must be positive"),
        ("gaussian", np.exp, "must return a pair"),
        ("gaussian", lambda z: (z, np.ones((len(z), 3))), "do not match"),
        ("bernoulli", lambda z: 1 + z**2, "between 0 and 1"),
        ("categorical", special.expit, "add up to 1"),
        ("poisson", lambda z: z, "must not be negative"),
        ("poisson", lambda z: np.log(z), "not finite"),
        ("negative_binomial", lambda z: (np.exp(z), 0), "must be positive"),
        ("cauchy", np.exp, "family must be one of"),
    ],
)
def test_bad_input_is_named(family, decoder, message):
    with pytest.raises(InputError, match=message):
        geodesic(FisherMetric(decoder, family), [-1, 2], [1, 1])
