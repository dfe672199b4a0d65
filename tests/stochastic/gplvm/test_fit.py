import pickle
import re
import warnings

import GPy
import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.exceptions import ConvergenceWarning

from lib.geometry import length, line
from lib.stochastic import GPMetric, fit_gplvm, restore_gplvm
from tests.learning import hardships

rng = np.random.default_rng(0)
ANGLES = np.linspace(0, 3, 20)[:, None]
Y = np.sin(ANGLES + np.arange(50)) + rng.normal(4, 0.05, (20, 50))


@pytest.fixture(scope="module")
def model():
    return fit_gplvm(Y, 1)


def span(model):
    return length(GPMetric(model), line(model.X.values[0], model.X.values[-1]))


def test_is_an_ordinary_gplvm_in_the_datas_units(model):
    assert isinstance(model, GPy.models.GPLVM)
    assert np.std(model.predict(model.X.values)[0] - Y) < 0.05
    assert np.sqrt(model.likelihood.variance.item()) == pytest.approx(0.05, rel=0.15)
    covariance = model.kern.K(model.X.values) + model.likelihood.variance.item() * np.eye(20)
    direct = multivariate_normal(cov=covariance).logpdf((Y - Y.mean(0)).T).sum()
    assert model.log_likelihood() == pytest.approx(direct, rel=1e-5)


def test_is_an_optimum_of_the_full_problem(model):
    plain = GPy.models.GPLVM(Y - Y.mean(0), 1, X=np.array(model.X), kernel=model.kern.copy())
    plain.likelihood.variance = model.likelihood.variance.item()
    plain.optimize()
    assert plain.log_likelihood() == pytest.approx(model.log_likelihood(), abs=0.01)


@pytest.mark.parametrize(("factor", "shift"), [(1, 1e4), (1e-7, 0), (3e6, -7)])
def test_lengths_follow_the_datas_units(model, factor, shift):
    assert span(fit_gplvm(factor * Y + shift, 1)) / factor == pytest.approx(span(model), rel=1e-7)


def test_gpy_saves_and_loads_it_whole(model, tmp_path):
    model.save_model(str(tmp_path / "model"))
    loaded, z = GPy.core.GP.load_model(str(tmp_path / "model.zip")), model.X.values + 0.1
    np.testing.assert_allclose(GPMetric(loaded)(z), GPMetric(model)(z), rtol=1e-9)
    np.testing.assert_allclose(loaded.predict(z)[0], model.predict(z)[0], rtol=1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("init", ["pca", "isomap"])
def test_constant_columns_and_repeated_rows_without_global_randomness(init):
    data = np.column_stack([Y[:, :5], np.ones(20)])[[*range(20), 3, 3]]
    before = np.random.get_state()[1:3]  # noqa: NPY002
    fitted = fit_gplvm(data, 1, init=init, max_iters=100, rng=0)
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002
    np.testing.assert_allclose(GPMetric(fitted).decode(fitted.X.values), data, atol=0.2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_given_kernel_is_used_and_left_alone():
    kernel = GPy.kern.Matern52(1) + GPy.kern.Linear(1) * GPy.kern.RBF(1)
    small, large = (fit_gplvm(c * Y, 1, kernel=kernel, init=ANGLES, max_iters=30) for c in (1, 100))
    assert np.all(kernel.param_array == 1)
    np.testing.assert_allclose(
        large.predict_noiseless(ANGLES)[1], 1e4 * small.predict_noiseless(ANGLES)[1], rtol=1e-4
    )


def test_warns_when_it_stops_short():
    with pytest.warns(ConvergenceWarning, match="max_iters"):
        fit_gplvm(Y, 1, max_iters=3)


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"Y": np.where(Y > 5, np.nan, Y)}, "Y"),
        ({"Y": Y[0]}, "Y"),
        ({"Y": np.ones((5, 3))}, "Y"),
        ({"latent_dim": 0}, "latent_dim"),
        ({"latent_dim": 20}, "latent_dim"),
        ({"latent_dim": 1.5}, "latent_dim"),
        ({"init": "tsne"}, "init"),
        ({"init": ANGLES[1:]}, "init"),
        ({"kernel": GPy.kern.RBF(2)}, "kernel"),
        ({"max_iters": 0}, "max_iters"),
        ({"n_inducing": 0}, "n_inducing"),
        ({"n_inducing": 21}, "n_inducing"),
    ],
)
def test_bad_arguments_are_named(changes, name):
    with pytest.raises(ValueError, match=f"^{name}"):
        fit_gplvm(**{"Y": Y, "latent_dim": 1} | changes)


@pytest.fixture(scope="module")
def sparse():
    return fit_gplvm(Y, 1, n_inducing=8)


def test_a_sparse_fit_is_an_ordinary_model_with_the_exact_fits_geometry(model, sparse):
    assert isinstance(sparse, GPy.models.SparseGPLVM)
    assert sparse.Z.shape == (8, 1)
    assert np.std(sparse.predict(sparse.X.values)[0] - Y) < 0.05
    assert span(sparse) == pytest.approx(span(model), rel=0.01)
    assert sparse.log_likelihood() == pytest.approx(model.log_likelihood(), rel=0.01)


@pytest.mark.parametrize("kernel", [None, GPy.kern.Matern52(1)])
def test_a_sparse_fit_follows_the_units_and_leaves_global_randomness_alone(kernel):
    before = np.random.get_state()[1:3]  # noqa: NPY002
    small, large = (fit_gplvm(c * Y, 1, kernel=kernel, n_inducing=8) for c in (1e-5, 1e3))
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002
    assert span(large) == pytest.approx(1e8 * span(small), rel=1e-5)


@pytest.mark.parametrize("name", ["model", "sparse"])
def test_saved_and_loaded_twice_it_keeps_its_means_and_infers_with_them(request, name, tmp_path):
    fitted = loaded = request.getfixturevalue(name)
    for _ in range(2):
        loaded.save_model(str(tmp_path / "model"))
        loaded = restore_gplvm(GPy.core.GP.load_model(str(tmp_path / "model.zip")))
    between = (fitted.X.values[1:] + 2 * fitted.X.values[:-1]) / 3
    rows = fitted.predict(between)[0]
    np.testing.assert_allclose(loaded.predict(between)[0], rows, rtol=1e-4)
    for each in fitted, loaded:
        found = np.array(each.infer_newX(rows)[0])
        # GPy starts from the nearest fitted point, and also shuns variance, so it is not exact.
        assert np.all(abs(found - between) < 0.2 * abs(fitted.X.values[:-1] - between))


def test_progress_is_reported_and_the_model_still_pickles():
    calls = []
    fitted = fit_gplvm(Y, 1, progress=lambda *call: calls.append(call))
    assert calls[0] == (1, 1000) and calls[-1] == (1000, 1000) and calls == sorted(set(calls))
    assert span(pickle.loads(pickle.dumps(fitted))) == pytest.approx(span(fitted))


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_inducing", [None, 30])
def test_a_smooth_motion_with_no_noise_converges(n_inducing):
    clock, joints = np.linspace(0, 1, 90)[:, None], np.arange(20)
    walk = sum(np.cos(j * (15 * clock + joints**2)) / j**2 for j in (1, 2, 3)) + clock * joints / 20
    fitted = fit_gplvm(walk, 2, n_inducing=n_inducing)
    assert np.std(fitted.predict(fitted.X.values)[0] - walk) < 0.05 * walk.std()


ARC = np.hstack([np.cos(angles := np.linspace(0, 3, 60)[:, None]), np.sin(angles)])


@pytest.mark.parametrize("hardship", [hardships.clean, *hardships.HARDSHIPS])
def test_an_arc_keeps_its_length_or_a_warning_names_the_cause(hardship):
    rng = np.random.default_rng(0)
    arc = ARC + rng.normal(0, 0.01, ARC.shape)
    data = hardship(arc, rng)
    with warnings.catch_warnings(record=True, action="always") as caught:
        metric = GPMetric(fit_gplvm(data, 1))
    messages = [str(warning.message) for warning in caught]
    if any(re.search(hardships.CAUSES.get(hardship, "$^"), message) for message in messages):
        return
    assert not messages
    rows = hardships.kept_rows(arc, data) if len(data) < len(arc) else np.arange(len(arc))
    ends = metric.points[[rows.argmin(), rows.argmax()]]
    unit = 1e4 if hardship is hardships.other_units else 1
    assert length(metric, line(*ends)) / unit == pytest.approx(np.ptp(angles[rows]), rel=0.05)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_far_rows_are_named():
    with pytest.warns(RuntimeWarning, match=r"outliers in the data: rows 3, 61 \("):
        fit_gplvm(np.insert(ARC, [3, 60], [[999, 0], [0, -50]], axis=0), 1, max_iters=2)
