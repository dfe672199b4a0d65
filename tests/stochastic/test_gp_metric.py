import pickle

import GPy
import numpy as np
import pytest
from GPy import kern, models

from lib.geometry import InputError, length, line
from lib.stochastic import GPMetric
from lib.stochastic.gp_metric import posterior_of
from lib.study import mean_of
from tests.stochastic.plain_formulas import expected_metric

rng = np.random.default_rng(0)
X = rng.uniform(-2, 2, (25, 3))
Y = np.sin(X @ rng.normal(size=(3, 4))) * [1, 5, 0.2, 2] + [3, 0, -1, 8]
Z, V = rng.uniform(-2, 2, (2, 5, 3))
SCALES = [0.8, 1.3, 2.0]
KERNELS = {
    "rbf": lambda: kern.RBF(3, 1.7, 1.2),
    "rbf-ard": lambda: kern.RBF(3, 1.7, SCALES, ARD=True),
    "matern32": lambda: kern.Matern32(3, 1.7, SCALES, ARD=True),
    "matern52": lambda: kern.Matern52(3, 0.6, 1.5),
    "ratquad": lambda: kern.RatQuad(3, 1.7, SCALES, power=1.5, ARD=True),
    "linear": lambda: kern.Linear(3, SCALES, ARD=True),
    "sum": lambda: (
        kern.RBF(2, 1.1, SCALES[:2], ARD=True, active_dims=[2, 0])
        + kern.Matern52(1, active_dims=[1])
        + kern.Linear(2, 0.4, active_dims=[1, 2])
        + kern.Bias(3, 0.5)
        + kern.White(3, 0.05)
    ),
}


def regression(kernel="rbf", **options):
    return models.GPRegression(X, Y, KERNELS[kernel](), noise_var=0.01, **options)


def predicted_velocities(model, z, v):
    """Means (n, D) and joint covariance (n, n, D) of derivatives, from the model's own predict."""
    # Differences of a Matérn 3/2 covariance converge only at first order.
    step = 2e-5 if type(model.kern) is kern.Matern32 else 3e-4
    mean, covariance = model.predict_noiseless(
        np.vstack([z + step * v, z - step * v]), full_cov=True
    )
    covariance = np.atleast_3d(covariance) * np.ones(mean.shape[1])
    white = sum(
        p.variance.item() for p in getattr(model.kern, "parts", []) if type(p) is kern.White
    )
    scales = model.normalizer.std if model.normalizer else 1
    covariance -= white * np.eye(2 * len(z))[..., None] * scales**2
    difference = np.hstack([np.eye(len(z)), -np.eye(len(z))]) / (2 * step)
    return difference @ mean, np.einsum("ia,abk,jb->ijk", difference, covariance, difference)


def check_against_predict(model):
    metric = GPMetric(model)
    mean, covariance = predicted_velocities(model, Z, V)
    variance = np.einsum("iik->ik", covariance)
    ours = metric.velocity_moments(Z, V)
    np.testing.assert_allclose(ours[0], mean, atol=1e-5)
    np.testing.assert_allclose(ours[1], variance, rtol=1e-3, atol=1e-4)
    squared_speed = np.einsum("nij,ni,nj->n", metric(Z), V, V)
    np.testing.assert_allclose(squared_speed, (mean**2 + variance).sum(1), rtol=1e-3)
    np.testing.assert_allclose(metric.decode(Z), model.predict(Z)[0], atol=1e-9)


@pytest.mark.parametrize("normalizer", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
def test_every_kernel_matches_differences_of_predict(kernel, normalizer):
    check_against_predict(regression(kernel, normalizer=normalizer))


@pytest.mark.parametrize(
    "build",
    [
        lambda k: models.GPLVM(Y, 3, X=X.copy(), kernel=k),
        lambda k: models.SparseGPLVM(Y, 3, X=X.copy(), kernel=k, num_inducing=8),
        lambda k: models.BayesianGPLVM(
            Y, 3, X=X.copy(), X_variance=0 * X + 0.1, Z=X[:8] + 0.1, kernel=k
        ),
        lambda k: models.SparseGPRegression(X, Y, k, Z=X[:8] + 0.1, normalizer=True),
        lambda k: models.GPRegression(
            X, Y, k, mean_function=GPy.mappings.Constant(3, 4, 2.0), normalizer=True
        ),
    ],
)
def test_every_model_matches_differences_of_predict(build):
    model = build(kern.RBF(3, 1.7, SCALES, ARD=True) + kern.Bias(3) + kern.White(3, 0.01))
    check_against_predict(model)
    np.testing.assert_array_equal(GPMetric(model).points, X)


def test_loaded_model_gives_the_same_metric(tmp_path):
    model = regression("sum", normalizer=True)
    model.save_model(str(tmp_path / "model"))
    loaded = GPy.core.GP.load_model(str(tmp_path / "model.zip"))
    np.testing.assert_allclose(GPMetric(loaded)(Z), GPMetric(model)(Z), rtol=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "rbf-ard"])
def test_matches_gpy_for_rbf(kernel):
    model = regression(kernel)
    np.testing.assert_allclose(GPMetric(model)(Z), model.predict_wishart_embedding(Z), rtol=1e-8)


@pytest.mark.parametrize("weight", [0, 3])
@pytest.mark.parametrize("kernel", KERNELS)
def test_speed_gradient_matches_differences(kernel, weight):
    metric = GPMetric(regression(kernel), variance_weight=weight)
    slopes = [(metric(Z + h) - metric(Z - h)) / 2e-5 for h in 1e-5 * np.eye(3)]
    expected = np.einsum("knij,ni,nj->nk", slopes, V, V)
    np.testing.assert_allclose(metric.squared_speed_gradient(Z, V), expected, rtol=1e-6, atol=1e-6)
    assert np.isfinite(metric.squared_speed_gradient(X[:5], V)).all()


# A weight of 0 keeps the fast form in factors, and 40 outputs are more than the 25 points.
@pytest.mark.parametrize("weight", [0, 1, 3])
@pytest.mark.parametrize("n_outputs", [2, 40])
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_fast_metric_is_the_plain_formula(kernel, n_outputs, weight):
    data = np.sin(X @ np.random.default_rng(1).normal(size=(3, n_outputs)))
    model = models.GPRegression(X, data, KERNELS[kernel](), noise_var=0.01, normalizer=True)
    metric = GPMetric(model, variance_weight=weight)
    plain = expected_metric(posterior_of(metric), Z)
    np.testing.assert_allclose(metric(Z), plain, atol=1e-9 * abs(plain).max())


def test_bad_velocities_counts_and_seeds_are_named():
    metric, curve = GPMetric(regression()), line(Z[0], Z[1])
    with pytest.raises(InputError, match="z and v"):
        metric.expected_speed(Z, V[:2])
    with pytest.raises(InputError, match="count"):
        metric.sample_derivatives(curve, 0.5, -1, 0)
    with pytest.raises(InputError, match="seed"):
        metric.sample_derivatives(curve, 0.5, 1, "zero")


def test_outputs_and_weight_add_up():
    model = regression(normalizer=True)
    halves = GPMetric(model, outputs=(0, 3))(Z) + GPMetric(model, outputs=slice(1, 3))(Z)
    np.testing.assert_allclose(halves, GPMetric(model)(Z))
    mean, one, three = (GPMetric(model, variance_weight=w)(Z) for w in (0, 1, 3))
    np.testing.assert_allclose(three - mean, 3 * (one - mean))


@pytest.mark.parametrize("normalizer", [False, True])
def test_samples_have_the_joint_law_and_the_expected_length(normalizer):
    model = regression("sum", normalizer=normalizer)
    metric, curve = GPMetric(model), line(Z[0], Z[1])
    nodes, weights = np.polynomial.legendre.leggauss(16)
    t = (nodes + 1) / 2
    draws = metric.sample_derivatives(curve, t, 20_000, 0)
    mean, covariance = predicted_velocities(model, curve(t), curve.velocity(t))
    products = mean_of((draws - mean)[:, 7:8] * (draws - mean))
    assert np.all(abs(products.value - covariance[7]) < 5 * products.stderr)
    sampled = mean_of(np.linalg.norm(draws, axis=2) @ weights / 2)
    assert abs(sampled.value - metric.expected_length(curve)) < 5 * sampled.stderr
    assert length(metric, curve) - sampled.value > 10 * sampled.stderr


def test_uncertainty_is_the_ratio_of_standard_deviations():
    model = regression()
    expected = np.sqrt(model.predict_noiseless(Z)[1][:, 0] / 1.7)
    np.testing.assert_allclose(GPMetric(model).uncertainty(Z), expected)


def test_leading_axes_blocks_and_pickling():
    metric = pickle.loads(pickle.dumps(GPMetric(regression("ratquad"))))
    many = np.tile(Z, (400, 1, 1))
    np.testing.assert_allclose(metric(many)[-1], metric(Z))
    np.testing.assert_allclose(metric.expected_speed(many, V)[-1], metric.expected_speed(Z, V))
    assert metric.decode(Z[0]).shape == (4,)
    assert metric.decode(Z[:0]).shape == (0, 4)


def test_tiny_noise_leaves_the_metric_positive():
    z = np.linspace(0, 6, 80)[:, None]
    model = models.GPRegression(z, np.hstack([np.cos(z), np.sin(z)]), noise_var=1e-12)
    np.testing.assert_allclose(GPMetric(model)(z[5:-5] + 0.01), 1, atol=1e-3)


@pytest.mark.parametrize(
    ("build", "name"),
    [
        (lambda: models.GPRegression(X, Y, kern.Exponential(3)), "Exponential"),
        (lambda: models.GPRegression(X, Y, kern.RBF(3) + kern.RBF(3) * kern.Linear(3)), "Prod"),
        (lambda: models.GPRegression(X, Y, mean_function=GPy.mappings.Linear(3, 4)), "Linear mean"),
        (lambda: models.WarpedGP(X, Y[:, :1]), "WarpedGP"),
        (lambda: Y, "ndarray"),
    ],
)
def test_unsupported_models_are_refused_by_name(build, name):
    with pytest.raises(ValueError, match=name):
        GPMetric(build())


@pytest.mark.parametrize(
    "options",
    [{"outputs": o} for o in ([4], [], [1, 1], 2, [0.5])]
    + [{"variance_weight": w} for w in (-1, np.nan)],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        GPMetric(regression(), **options)


@pytest.mark.parametrize("z", [[0.0, 1.0], [0.0, 1.0, np.nan]])
def test_bad_points_are_named(z):
    with pytest.raises(ValueError, match="^z"):
        GPMetric(regression()).decode(z)


@pytest.mark.parametrize("unit", [1e-12, 1e-4, 1e-2, 1, 1e6])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_an_arc_has_its_length_in_any_units(unit, is_sparse):
    z = np.linspace(0, 3, 30)[:, None]
    arc, kernel = unit * np.hstack([np.cos(z), np.sin(z)]), kern.RBF(1, variance=unit**2)
    if is_sparse:
        model = models.SparseGPRegression(z, arc, kernel, Z=np.linspace([-0.3], [3.3], 9))
    else:
        model = models.GPRegression(z, arc, kernel)
    model.likelihood.variance = 1e-4 * unit**2
    assert length(GPMetric(model), line([0], [3])) / unit == pytest.approx(3, rel=0.003)
