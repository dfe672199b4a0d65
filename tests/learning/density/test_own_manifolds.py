"""Manifolds as a reader would write them, with only the abstract methods."""

import re
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from lib.geometry import InputError, Manifold, Sphere, Torus
from lib.learning import AdaptiveKDE, ManifoldKDE
from manifold_book.site.sources import default_root


def norm(x):
    return np.linalg.norm(x, axis=-1, keepdims=True)


class Globe(Manifold):
    """The textbook's formulas, with their 0/0 and their arccosine."""

    def __init__(self, radius):
        super().__init__(2)
        self.radius = radius
        self.volume, self.injectivity_radius = 4 * np.pi * radius**2, np.pi * radius

    def check_points(self, x):
        if np.any(abs(norm(x) / self.radius - 1) > 1e-8):
            raise InputError("off the globe")
        return np.asarray(x, dtype=float)

    def distance(self, x, y):
        return self.radius * np.arccos(np.clip(np.sum(x * y, axis=-1) / self.radius**2, -1, 1))

    def exp(self, x, v):
        angle = norm(v) / self.radius
        return np.cos(angle) * x + np.sin(angle) * v / angle

    def log(self, x, y):
        v = y - np.sum(x * y, axis=-1, keepdims=True) * x / self.radius**2
        return self.distance(x, y)[..., None] * v / norm(v)

    def volume_density(self, r):
        return np.sin(r / self.radius) / (r / self.radius)


@dataclass
class Flat(Manifold):
    """A torus, cylinder or plane. It never calls Manifold.__init__, and has no hash."""

    periods: tuple
    dim = 2
    volume = property(lambda self: np.prod(self.periods))
    injectivity_radius = property(lambda self: min(self.periods) / 2)

    def check_points(self, x):
        return np.asarray(x, dtype=float)

    def distance(self, x, y):
        return norm(self.log(x, y))[..., 0]

    def exp(self, x, v):
        return self.log(0, x + v)

    def log(self, x, y):
        return y - x - np.nan_to_num(self.periods) * np.round((y - x) / self.periods)

    def volume_density(self, r):
        return 1.0


class Doubled(Sphere):
    """Radius 2 on unit vectors: a tangent vector is twice as long as `norm` says."""

    injectivity_radius = 2 * np.pi

    def distance(self, x, y):
        return 2 * super().distance(x, y)

    def log(self, x, y):
        return Sphere(2).log(x, y)

    def volume_density(self, r):
        return super().volume_density(r / 2)


class Stretched(Torus):
    """Periods 1 and 3 on angles: the metric differs between the axes."""

    injectivity_radius = 0.5

    def distance(self, x, y):
        return norm(self.log(x, y) * [1, 3] / (2 * np.pi))[..., 0]


def hill(count, seed):
    return stats.vonmises_fisher([0, 0, 1], 5).rvs(count, random_state=seed)


@pytest.mark.slow
@pytest.mark.parametrize(("manifold", "scale"), [(Globe(2), 2), (Doubled(2), 1)], ids=repr)
def test_a_sphere_of_radius_two_is_the_unit_sphere_rescaled(manifold, scale):
    X, queries = hill(150, 0), np.vstack([hill(50, 1), hill(150, 0)])
    unit = ManifoldKDE(Sphere(2)).fit(X)
    chosen = ManifoldKDE(manifold).fit(scale * X).bandwidth_
    assert chosen == pytest.approx(2 * unit.bandwidth_, rel=0.05)
    own = ManifoldKDE(manifold, bandwidth=2 * unit.bandwidth_).fit(scale * X)
    expected = unit.score_samples(queries) - np.log(4)
    np.testing.assert_allclose(own.score_samples(scale * queries), expected, atol=1e-9)
    assert own.score(scale * queries) == pytest.approx(unit.score(queries) / 4, rel=2e-3)


@pytest.mark.parametrize("h", [0.15, 0.5])
def test_a_torus_with_unequal_periods_has_the_direct_sum_its_mass_and_its_square(h):
    X = np.random.default_rng(0).random((30, 2)) * [1, 3]
    grid = np.mgrid[0:1:0.01, 0:3:0.01].reshape(2, -1).T
    images = np.vstack([X + [i, 3 * j] for i in (-1, 0, 1) for j in (-1, 0, 1)])
    u = norm(grid[:, None] - images)[..., 0] / h
    direct = np.sum((1 - u**2).clip(0), axis=1) * 2 / (np.pi * h**2 * 30)
    for manifold, unit in (Flat((1, 3)), 1), (Stretched(2), 2 * np.pi / np.array([1, 3])):
        kde = ManifoldKDE(manifold, bandwidth=h).fit(X * unit)
        density = np.exp(kde.score_samples(grid * unit))
        np.testing.assert_allclose(density, direct, atol=1e-12)
        assert 3 * density.mean() == pytest.approx(1, abs=1e-4)
        square = 2 * np.exp(kde.score_samples(X * unit)).mean() - kde.score(X * unit)
        assert square == pytest.approx(3 * np.mean(direct**2), rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("periods", [(1, 3), (1, np.inf), (np.inf, np.inf)])
def test_a_small_cloud_gets_the_same_bandwidth_on_any_flat_manifold(periods):
    X = np.random.default_rng(0).normal(0, 0.05, (100, 2))
    expected = ManifoldKDE(Torus(2)).fit(X).bandwidth_
    assert ManifoldKDE(Flat(periods)).fit(X).bandwidth_ == pytest.approx(expected, rel=0.05)


def test_repeats_under_other_coordinates_are_merged():
    X = np.random.default_rng(0).normal(0, 0.1, (40, 2))
    once, twice = (ManifoldKDE(Flat((1, 3))).fit(rows) for rows in (X, np.vstack([X, X + [1, -3]])))
    assert twice.bandwidth_ == pytest.approx(once.bandwidth_, rel=0.02)


@pytest.mark.parametrize(
    ("manifold", "centre", "other", "h"),
    [
        (Globe(2), [0, 0, 2], [2, 0, 0], 5.0),
        (Globe(2), [1.2, 0, 1.6], [0, 2, 0], 0.1),
        (Doubled(2), [0.6, 0, 0.8], [0, 1, 0], 4.0),
        (Stretched(2), [0, 0], [1, 0], 0.4),
        (Flat((1, 3)), [0.5, 0], [0.3, 0.2], 0.5),
        (Flat((np.inf, np.inf)), [0, 0], [1, 1], 7.0),
    ],
)
def test_samples_follow_the_kernel(manifold, centre, other, h):
    centre, other = np.array([centre, other], dtype=float)
    drawn = ManifoldKDE(manifold, bandwidth=h).fit([centre]).sample(4000, random_state=0)
    r = manifold.distance(centre, manifold.check_points(drawn))
    assert stats.kstest(r / h, lambda u: u**2 * (2 - u**2)).pvalue > 1e-5
    # The angle to a fixed direction, from the chord between two tiny steps, is uniform.
    step = 1e-3
    ends = manifold.exp(centre, step * manifold.log(centre, drawn) / r[:, None])
    end = manifold.exp(
        centre, step * manifold.log(centre, other) / manifold.distance(centre, other)
    )
    angles = 2 * np.arcsin(np.clip(manifold.distance(ends, end) / (2 * step), 0, 1))
    assert stats.kstest(angles / np.pi, "uniform").pvalue > 1e-5


def test_manifolds_are_equal_only_if_their_attributes_are():
    assert Globe(2) == Globe(2) != Globe(3)
    assert len({Globe(2), Globe(2), Globe(3), Sphere(2), Sphere(2), Doubled(2), Torus(2)}) == 5


def test_a_subclass_that_keeps_the_geometry_keeps_both_estimators():
    class Earth(Sphere):
        name = "Earth"

    X = hill(50, 0)
    for estimator in ManifoldKDE, AdaptiveKDE:
        assert estimator(Earth(2)).fit(X).score(X) == estimator(Sphere(2)).fit(X).score(X)


@pytest.mark.parametrize("manifold", [Globe(1), Doubled(2)], ids=repr)
def test_the_adaptive_estimator_says_why_it_refuses(manifold):
    with pytest.raises(InputError, match="closed form.*use ManifoldKDE"):
        AdaptiveKDE(manifold).fit(hill(10, 0))


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"distance": lambda self, x, y: np.linalg.norm(x - y, axis=1)}, "must broadcast"),
        ({"distance": lambda self, x, y: np.nan * norm(x - y)[..., 0]}, "gave NaN"),
        ({"log": lambda self, x, y: 2 * Sphere.log(self, x, y)}, "disagree"),
        ({"injectivity_radius": 0}, "must set injectivity_radius"),
    ],
)
def test_mistakes_in_a_subclass_are_named(mistake, cause):
    with pytest.raises(InputError, match=cause):
        ManifoldKDE(type("Mistaken", (Sphere,), mistake)(2)).fit(hill(20, 0))


def test_the_manuals_example():
    page = (default_root() / "book/manual/manifolds.md").read_text("utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names)
    assert names["mass"] == pytest.approx(1, abs=1e-3)
    # Smoothing adds h²/6 to each variance of the normal law that the records came from.
    variances = np.array([0.1, 0.3]) ** 2 + names["kde"].bandwidth_ ** 2 / 6
    assert names["peak"] == pytest.approx(1 / (2 * np.pi * np.sqrt(variances.prod())), rel=0.3)
    offsets = names["week"].log([0, 0], names["new_records"])
    np.testing.assert_allclose(offsets.var(axis=0), variances, rtol=0.3)
    assert names["week"] == names["FlatTorus"]([1, 7]) != names["FlatTorus"]([1, 3])
