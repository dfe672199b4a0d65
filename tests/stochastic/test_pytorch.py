import copy
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lib.geometry import (
    InputError,
    PullbackMetric,
    distance_matrix,
    exp_map,
    frechet_mean,
    geodesic,
    geodesics_between,
    length,
    line,
    log_map,
)
from lib.stochastic import EnsembleMetric, FisherMetric, MeanStdMetric, expected_geodesic
from manifold_book.site.sources import default_root
from tests.geometry.known_metrics import sphere_distance

torch = pytest.importorskip("torch")
nn = torch.nn
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
Z = np.random.default_rng(0).normal(size=(12, 4))


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    torch.manual_seed(0)
    torch.set_num_threads(1)


class Formula(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.register_buffer("one", torch.ones(()))

    def forward(self, z):
        return self.function(self.one * z)


def onto_sphere(z):
    squares = (z**2).sum(1, keepdim=True)
    return torch.cat([2 * z, squares - 1], 1) / (1 + squares)


def convolutional():
    """In training mode, with dropout and batch normalisation, from 4 numbers to 2 × 6 × 6."""
    return nn.Sequential(
        nn.Linear(4, 36),
        nn.Dropout(0.3),
        nn.Unflatten(1, (4, 3, 3)),
        nn.BatchNorm2d(4),
        nn.ReLU(inplace=True),
        nn.ConvTranspose2d(4, 2, 4, 2, 1),
    )


def image_length(module, curve):
    module = copy.deepcopy(module).double().eval()
    with torch.no_grad():
        images = module(torch.tensor(curve(np.linspace(0, 1, 4001)))).flatten(1)
    return images.diff(dim=0).norm(dim=1).sum().item()


def test_importing_the_library_does_not_load_pytorch():
    code = "import sys; from lib.stochastic import EnsembleMetric; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=default_root(), check=True)


@pytest.mark.parametrize(("dtype", "rtol"), [(torch.float32, 5e-4), (torch.float64, 1e-8)])
def test_a_module_gives_the_spheres_distances_in_its_own_precision(dtype, rtol):
    metric, pairs = PullbackMetric(Formula(onto_sphere).to(dtype)), Z[:6, :2].reshape(3, 2, 2)
    curves = geodesics_between(metric, pairs[:, 0], pairs[:, 1])
    assert all(curve.converged for curve in curves)
    assert_allclose([c.length for c in curves], sphere_distance(*pairs.swapaxes(0, 1)), rtol=rtol)
    assert metric.decode(Z[0, :2]).dtype == np.dtype(str(dtype).removeprefix("torch."))
    velocity = log_map(metric, [0.1, 0.2], [0.5, -0.4])
    assert_allclose(exp_map(metric, [0.1, 0.2], velocity), [0.5, -0.4], atol=20 * rtol + 1e-6)


def test_a_module_in_training_mode_is_left_alone_and_measured_in_evaluation_mode():
    module = convolutional()
    module.last_loss = module(torch.randn(8, 4)).sum()
    module.last_loss.backward()
    state, gradient = copy.deepcopy(module.state_dict()), module[0].weight.grad.clone()
    random_state = torch.get_rng_state()
    with torch.no_grad():
        metric = PullbackMetric(module, points=Z)
        curve = geodesic(metric, Z[0], Z[1])
    assert all(layer.training for layer in module.modules())
    assert all(torch.equal(state[name], value) for name, value in module.state_dict().items())
    assert module[0].weight.requires_grad and torch.equal(module[0].weight.grad, gradient)
    assert torch.equal(torch.get_rng_state(), random_state)
    del module.last_loss
    assert curve.converged and curve.length <= length(metric, line(Z[0], Z[1]))
    assert curve.length == pytest.approx(image_length(module, curve), rel=1e-3)
    assert metric.decode(curve(np.linspace(0, 1, 5))).shape == (5, 2, 6, 6)


def test_no_geodesic_is_longer_than_a_plain_polygon_or_the_straight_line():
    module = nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 20))
    metric = PullbackMetric(module)
    curves = geodesics_between(metric, Z[0], [*Z[1:], Z[0] + 1e-3])
    assert all(curve.length <= length(metric, line(*curve([0, 1]))) for curve in curves)
    straight = torch.tensor(np.linspace(Z[0], Z[1], 65), dtype=torch.float32)
    inner = straight[1:-1].clone().requires_grad_()
    optimiser = torch.optim.LBFGS([inner], max_iter=100, line_search_fn="strong_wolfe")

    def energy():
        optimiser.zero_grad()
        loss = 64 * (module(torch.cat([straight[:1], inner, straight[-1:]])).diff(dim=0) ** 2).sum()
        loss.backward()
        return loss

    optimiser.step(energy)
    corners = np.vstack([Z[0], inner.detach(), Z[1]])
    plain = length(
        metric, lambda t: np.stack([np.interp(64 * t, range(65), x) for x in corners.T], 1)
    )
    assert curves[0].length < 1.005 * plain


def test_distances_and_the_mean_through_a_flat_network_are_euclidean():
    module = nn.Linear(4, 9)
    metric = PullbackMetric(module, points=Z)
    images = metric.decode(Z)
    truth = np.linalg.norm(images[:, None] - images, axis=2)
    for method in "geodesic", "graph":
        found = distance_matrix(metric, Z, method=method, n_jobs=2)
        assert found.converged.all()
        assert_allclose(found.distances, truth, rtol=1e-4)
    mean = frechet_mean(metric, Z)
    assert mean.converged
    assert_allclose(mean.point, Z.mean(axis=0), atol=0.02)


def test_every_metric_takes_modules_and_their_methods():
    class Decoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.mean, self.std = nn.Linear(4, 5), nn.Sequential(nn.Linear(4, 5), nn.Softplus())

        def both(self, z):
            return self.mean(z), self.std(z)

    def in_numpy(module):
        return lambda z: module(torch.tensor(z)).detach().numpy()

    decoder = Decoder().double()
    mean, std = in_numpy(decoder.mean), in_numpy(decoder.std)
    for ours, by_differences in [
        (MeanStdMetric(decoder.mean, decoder.std), MeanStdMetric(mean, std)),
        (EnsembleMetric(nn.ModuleList([decoder.mean, decoder.std])), EnsembleMetric([mean, std])),
        (
            FisherMetric(decoder.both, "gaussian"),
            FisherMetric(lambda z: (mean(z), std(z)), "gaussian"),
        ),
    ]:
        assert_allclose(ours(Z), by_differences(Z), atol=1e-8)
        exact = geodesic(by_differences, Z[0], Z[1], rtol=1e-5).length
        assert geodesic(ours, Z[0], Z[1]).length == pytest.approx(exact, rel=1e-3)


def test_fixed_draws_of_dropout_have_the_expected_metric_of_dropout():
    module = nn.Sequential(nn.Dropout(0.5), nn.Linear(4, 3, bias=False))
    metric, W = (
        EnsembleMetric([module], dropout_draws=100, rng=0),
        module[1].weight.detach().numpy(),
    )
    # A mask is 0 or 2, so it doubles the diagonal on average, with a relative deviation of 1.
    assert_allclose(
        metric.speeds(Z[:4], np.eye(4)) ** 2, 2 * np.diag(W.T @ W), rtol=4 / np.sqrt(100)
    )
    few = EnsembleMetric([convolutional()], dropout_draws=3, rng=0)
    best = expected_geodesic(few, Z[0], Z[1])
    assert best.length == pytest.approx(few.expected_length(best), rel=1e-6)
    assert best.length <= few.expected_length(geodesic(few, Z[0], Z[1]))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda z: nn.functional.dropout(z + 9, 0.5), "it is random"),
        (lambda z: z + torch.randn_like(z), "it is random"),
        (torch.log, "not finite at the point"),
        (lambda z: (z, z), "must return a tensor"),
        (lambda z: z @ torch.eye(3), "failed on points of shape"),
        (torch.detach, "has no derivatives"),
    ],
)
def test_a_faulty_module_is_named(function, message):
    with pytest.raises(InputError, match=message):
        geodesic(PullbackMetric(Formula(function)), Z[0], Z[1])
    with pytest.raises(InputError, match=message):
        length(PullbackMetric(Formula(function)), line(Z[0], Z[1]))


def test_the_manuals_autoencoder_gives_a_path_near_the_codes_and_a_matrix():
    page = (default_root() / "book/manual/decoders.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names := {})
    codes, curve, distances = names["codes"], names["curve"], names["matrix"].distances
    assert curve.converged and names["pictures"].shape == (10, 8, 8)
    assert abs(curve(np.linspace(0, 1, 50))).max() < abs(codes).max()
    assert names["matrix"].converged.all()
    images = names["metric"].decode(codes[: len(distances)]).reshape(len(distances), -1)
    assert np.all(distances >= 0.999 * np.linalg.norm(images[:, None] - images, axis=2))
