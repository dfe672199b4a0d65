"""The eigenmap on data as people have it: the right answer, or a warning that names the cause."""

import re
import warnings

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.datasets import load_digits, load_iris, make_s_curve, make_swiss_roll
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from lib.geometry import Sphere
from lib.learning import LaplacianEigenmap
from tests.learning import hardships
from tests.learning.spectral.known_spectra import KNOWN, box_spectrum

pytestmark = pytest.mark.filterwarnings("error")


def fit(X, count=2):
    return LaplacianEigenmap(count, random_state=0).fit(X)


def accuracy(embedding, labels):
    order = np.random.default_rng(0).permutation(len(labels))
    return cross_val_score(KNeighborsClassifier(5), embedding[order], labels[order]).mean()


@pytest.mark.slow
@pytest.mark.parametrize("hardship", hardships.HARDSHIPS, ids=lambda hardship: hardship.__name__)
@pytest.mark.parametrize("name", ["sphere", "rectangle"])
def test_the_spectrum_survives(name, hardship):
    rng = np.random.default_rng(0)
    sample, truth = KNOWN[name]
    # Two hardships drop most rows. A rare class must be under 2%, or it is a piece of its own.
    counts = {hardships.very_uneven: 4000, hardships.boundary: 1200, hardships.rare_class: 800}
    X = hardship(sample(counts.get(hardship, 600), rng), rng)
    if hardship is hardships.other_units:
        truth = truth / 1e4**2
    if hardship is hardships.boundary:
        truth = KNOWN["hemisphere"][1] if name == "sphere" else box_spectrum(0.75, 1)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = fit(X, 4)
    assert len(caught) == (hardship is hardships.rare_class)
    assert all(re.search(hardships.CAUSES[hardship], str(each.message)) for each in caught)
    assert np.all(abs(model.eigenvalues_ - truth) <= model.eigenvalue_errors_)
    # Of the uneven sample, only a few dozen points lie in the sparser half.
    tolerance = 0.3 if hardship is hardships.very_uneven else 0.15
    np.testing.assert_allclose(model.eigenvalues_, truth, rtol=tolerance)
    assert abs(model.embedding_).max() < 10


def roll(count, rng, last=15):
    angle = np.sqrt(rng.uniform(9, last**2, count))
    across = rng.uniform(0, 40, count)
    return np.column_stack([angle * np.cos(angle), angle * np.sin(angle), across]), angle


def helix(angle, pitch, noise=0):
    wire = np.column_stack([np.cos(angle), np.sin(angle), pitch * angle / (2 * np.pi)])
    return wire + noise, angle


FOLDED = {
    "roll": lambda rng: roll(3000, rng),
    "long roll": lambda rng: roll(4000, rng, last=22),
    "sparse noisy roll": lambda rng: make_swiss_roll(800, noise=0.3, random_state=0),
    "helix": lambda rng: helix(rng.uniform(0, 10 * np.pi, 1000), 0.5),
    "tight even helix": lambda rng: helix(np.linspace(0, 20 * np.pi, 700), 0.15),
    "tight even helix, shaken": lambda rng: helix(
        np.linspace(0, 20 * np.pi, 700), 0.15, rng.normal(0, 0.005, (700, 3))
    ),
    "S-curve": lambda rng: make_s_curve(600, random_state=0),
}


@pytest.mark.parametrize("name", FOLDED)
def test_folded_sheets_and_curves_are_unrolled(name):
    X, position = FOLDED[name](np.random.default_rng(0))
    assert abs(spearmanr(fit(X).embedding_[:, 0], position).statistic) > 0.99


def test_a_given_t_that_crosses_a_fold_has_no_bound_on_its_errors():
    X, _ = roll(1500, np.random.default_rng(0))
    assert np.isinf(LaplacianEigenmap(2, t=6).fit(X).eigenvalue_errors_).all()


@pytest.mark.parametrize("width", [2, 5])
def test_a_tight_cluster_touching_a_broad_one_is_embedded_with_it(width):
    X = np.random.default_rng(0).normal(size=(800, width))
    X[:400] = 0.03 * X[:400] + 2 / np.sqrt(width)
    model = fit(X)
    assert np.mean(model.pieces_ == 0) > 0.99
    assert accuracy(model.embedding_, np.arange(800) < 400) > 0.95
    assert model.embedding_[400:].std(axis=0).max() > 0.5


def test_a_rare_digit_is_embedded():
    X, y = load_digits(return_X_y=True)
    kept = np.flatnonzero((y != 4) | (np.cumsum(y == 4) <= 15))[:900]
    model = fit(X[kept], 10)
    assert np.all(model.pieces_[y[kept] == 4] == 0)
    guesses = KNeighborsClassifier(5).fit(model.embedding_, y[kept]).predict(model.embedding_)
    assert np.mean(guesses[y[kept] == 4] == 4) > 0.8


def test_small_pieces_do_not_crush_the_large_one_to_a_spot():
    rng = np.random.default_rng(0)
    large = rng.normal(size=(400, 6))
    large[:200, 0] += 5
    small = [rng.normal(30 * direction, 0.3, (40, 6)) for direction in np.eye(6)[1:5]]
    with pytest.warns(match="5 pieces, of 400, 40, 40, 40, 40 points"):
        model = fit(np.vstack([large, *small]), 5)
    assert accuracy(model.embedding_[:400].round(2), np.arange(400) < 200) > 0.95


def test_a_remote_repeated_row_is_named():
    X = np.vstack([Sphere(2).sample(500, 0), np.full((12, 3), -999)])
    with pytest.warns(match="12 points are far from the rest"):
        assert np.all(fit(X).pieces_[500:] == -1)


@pytest.mark.parametrize(("t", "height"), [(0.02, 1.55), ("auto", 1.3), ("auto", 1.7)])
def test_a_clump_that_hangs_by_a_thread_does_not_take_a_mode_for_itself(t, height):
    rng = np.random.default_rng(0)
    X = np.vstack([Sphere(2).sample(800, rng), rng.normal([0, 0, height], 0.02, (8, 3))])
    with pytest.warns(match="8 points are far from the rest"):
        model = LaplacianEigenmap(4, t=t, random_state=0).fit(X)
    np.testing.assert_allclose(model.eigenvalues_, [2, 2, 2, 6], rtol=0.15)


def test_the_spectrum_of_a_grid_does_not_depend_on_the_order_of_its_rows():
    X = np.mgrid[:20, :30].reshape(2, -1).T
    shuffled = np.random.default_rng(0).permutation(X)
    model = LaplacianEigenmap(4, n_neighbors=6)
    np.testing.assert_allclose(model.fit(X).eigenvalues_, model.fit(shuffled).eigenvalues_, 1e-3)


def test_a_table_of_measurements_is_embedded_but_its_eigenvalues_are_not_vouched_for():
    X, y = load_iris(return_X_y=True)
    model = fit(X)
    assert accuracy(model.embedding_, y) > 0.9
    assert model.method_ == "graph"
    assert np.isinf(model.eigenvalue_errors_).all()


def test_one_coarsely_rounded_column_does_not_cut_a_square_into_lines():
    X = np.random.default_rng(0).random((900, 2))
    X[:, 0] = (np.floor(10 * X[:, 0]) + 0.5) / 10
    np.testing.assert_allclose(fit(X, 4).eigenvalues_, box_spectrum(1, 1), rtol=0.2)


def test_a_spiral_whose_density_varies_200_fold_has_an_interval_s_spectrum():
    angle = np.random.default_rng(0).uniform(0, 6 * np.pi, 900)
    radius = 200 ** (angle / (6 * np.pi))
    X = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    length = np.ptp(radius) * np.hypot(1, 6 * np.pi / np.log(200))
    model = fit(X, 4)
    assert model.method_ == "local"
    np.testing.assert_allclose(model.eigenvalues_, box_spectrum(length), rtol=0.15)


@pytest.mark.parametrize(
    ("X", "method"),
    [
        (Sphere(2).sample(5000, 0), "single"),
        (np.random.default_rng(0).uniform(0, [1, 1.3, 1.7], (600, 3)), "local"),
        (load_digits().data[:600], "graph"),
    ],
)
def test_more_components_leave_the_first_ones_alone(X, method):
    few, many = fit(X, 2), fit(X, 25)
    assert few.method_ == method
    np.testing.assert_allclose(many.eigenvalues_[:2], few.eigenvalues_, rtol=1e-8)
    np.testing.assert_allclose(many.eigenvalue_errors_[:2], few.eigenvalue_errors_, rtol=1e-6)
    np.testing.assert_allclose(many.embedding_[:, :2], few.embedding_, atol=1e-6)
    np.testing.assert_allclose(few.transform(X[:20]), few.embedding_[:20], atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_coiled_wire_has_the_spectrum_of_its_length_from_independent_points(seed):
    def wire(u):
        return np.column_stack(
            [np.cos(10 * np.pi * u), np.sin(10 * np.pi * u), 4 * u + 100 * u**12]
        )

    u = np.random.default_rng(seed).random(800)
    if seed == 0:  # a gap that cuts off the last few points
        u = np.append(u[(u < 0.992) | (u > 0.999)], 0.999)
    if seed == 1:  # one that cuts off the first dozen or so, which are then no clump of outliers
        u = u[(u < 0.015) | (u > 0.028)]
    length = np.linalg.norm(
        np.diff(wire(np.linspace(u.min(), u.max(), 9999)), axis=0), axis=1
    ).sum()
    np.testing.assert_allclose(fit(wire(u), 4).eigenvalues_, box_spectrum(length), rtol=0.01)


@pytest.mark.parametrize("gap", [0.18, 0.3])
def test_layers_within_reach_of_each_other_are_not_bridged(gap):
    # The tenth neighbour is about 0.2 away in the first roll, and 0.22 in the second.
    rng = np.random.default_rng(0)
    radius = np.sqrt(rng.uniform(1, (1 + 2 * gap) ** 2, 1000))
    angle = 2 * np.pi * radius / gap
    X = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), 0.85 * rng.random(1000)])
    assert abs(spearmanr(fit(X).embedding_[:, 0], radius).statistic) > 0.98
