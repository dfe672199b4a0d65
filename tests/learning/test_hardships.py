"""Every estimator under every hardship: the right answer, or a warning that names the cause."""

import re
import warnings

import numpy as np
import pytest
from scipy import stats

from lib.geometry import InputError, Sphere, Torus
from lib.learning import (
    AdaptiveKDE,
    ManifoldKDE,
    RandomProjection,
    distortion,
    intrinsic_dimension,
    min_dimension,
)
from tests.learning import hardships
from tests.learning.hardships import CAUSES, HARDSHIPS, clean

every_hardship = pytest.mark.parametrize("hardship", [clean, *HARDSHIPS], ids=lambda f: f.__name__)
both_densities = pytest.mark.parametrize("estimator", [ManifoldKDE, AdaptiveKDE])


def right_or_warned(hardship, error_of, tolerance):
    """Fail on a wrong answer with no warning, and on any warning that names another cause."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        error = error_of()
    messages = [str(one.message) for one in caught if one.category is UserWarning]
    if hardship is clean:
        assert not messages
    elif messages:
        assert any(re.search(CAUSES[hardship], message) for message in messages), messages
    assert messages or error < tolerance


def roll(rng):
    turn = np.sqrt(rng.uniform(9, 100, 1500))
    return np.column_stack([turn * np.cos(turn), turn * np.sin(turn), rng.uniform(0, 20, 1500)])


SHAPES = {
    "circle": (1, lambda rng: Sphere(1).sample(1500, rng)),
    "roll": (2, roll),
    "tilted cube": (3, lambda rng: rng.random((1500, 3)) @ Sphere(11).sample(3, rng)),
    "sphere": (7, lambda rng: Sphere(7).sample(1500, rng)),
}


@every_hardship
@pytest.mark.parametrize("shape", SHAPES)
def test_dimension(shape, hardship):
    rng, (dim, draw) = np.random.default_rng(0), SHAPES[shape]
    X = hardship(draw(rng), rng)
    right_or_warned(hardship, lambda: abs(intrinsic_dimension(X).estimate / dim - 1), 0.15)


@every_hardship
@pytest.mark.parametrize("kind", ["orthogonal", "gaussian", "fast", "sparse"])
def test_projection(kind, hardship):
    rng = np.random.default_rng(0)
    X = hardship(rng.normal(size=(100, 3)) @ rng.normal(size=(3, 400)), rng)
    k = min_dimension(len(X), 0.35, failure=1e-4)
    model = RandomProjection(k, kind=kind, random_state=rng)
    right_or_warned(hardship, lambda: distortion(X, model.fit_transform(X)).worst, 0.35)


# A density's points must stay on its manifold, so the hardships act on their angles.
SPREAD = 0.25
LAW = stats.multivariate_normal([0, 0], SPREAD**2)


def on_globe(angles):
    longitude, latitude = np.asarray(angles, dtype=float).T
    circle = np.column_stack([np.cos(longitude), np.sin(longitude)])
    return np.column_stack([np.cos(latitude)[:, None] * circle, np.sin(latitude)])


def hard_angles(hardship, rng):
    """Angles under a hardship, and the true density at new points from the same source."""
    X, fresh = rng.normal(0, SPREAD, (2, 1200, 2))
    if hardship is hardships.very_uneven:  # a hill is uneven already: add one far narrower
        X[::2] /= 10
        fresh[::2] /= 10
        return X, fresh, (LAW.pdf(fresh) + 100 * LAW.pdf(10 * fresh)) / 2
    if hardship is hardships.boundary:
        fresh[:, 0] = abs(fresh[:, 0])
        return hardship(X, rng), fresh, 2 * LAW.pdf(fresh)
    if hardship is hardships.other_units:
        return np.degrees(X), fresh, LAW.pdf(fresh)
    options = {hardships.far_outliers: {"spreads": 4}, hardships.rounded: {"spacings": 6}}
    return hardship(X, rng, **options.get(hardship, {})), fresh, LAW.pdf(fresh)


def misplaced_mass(kde, fresh, truth):
    """The mass that the estimate lacks where it is too low: its total variation from the truth."""
    return np.mean(np.maximum(1 - np.exp(kde.score_samples(fresh)) / truth, 0))


@every_hardship
@both_densities
def test_density_on_a_torus(estimator, hardship):
    X, fresh, truth = hard_angles(hardship, np.random.default_rng(0))
    if hardship is hardships.other_units:
        with pytest.raises(InputError, match="degrees"):
            estimator(Torus(2)).fit(X)
        return
    right_or_warned(
        hardship, lambda: misplaced_mass(estimator(Torus(2)).fit(X), fresh, truth), 0.15
    )


@both_densities
@pytest.mark.parametrize(
    "hardship",
    [clean, hardships.rounded, hardships.near_repeats, hardships.single_precision],
    ids=lambda f: f.__name__,
)
def test_density_on_the_globe(estimator, hardship):
    X, fresh, truth = hard_angles(hardship, np.random.default_rng(1))
    points, truth = on_globe(X).astype(X.dtype), truth / np.cos(fresh[:, 1])
    kde = estimator(Sphere(2))
    right_or_warned(hardship, lambda: misplaced_mass(kde.fit(points), on_globe(fresh), truth), 0.1)
