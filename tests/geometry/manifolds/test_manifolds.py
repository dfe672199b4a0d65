"""One property suite, run over every manifold. To add one, add a line to `CASES`."""

from collections.abc import Callable
from typing import NamedTuple

import mpmath
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.spatial.transform import Rotation

from lib.geometry import SO3, Hyperbolic, Sphere, Torus
from lib.geometry.manifolds.manifold import tangent_frames


class Case(NamedTuple):
    origin: list  # any point
    textbook: Callable  # the distance, for mpmath's vectors
    is_ball: bool = False  # whether one ball of the injectivity radius fills the manifold
    atol: float = 0  # angles on either side of 2π differ by a number of only absolute accuracy


def cosine(x, y):
    return mpmath.fdot(x, y) / mpmath.norm(x) / mpmath.norm(y)


def angle(x, y):
    return mpmath.acos(cosine(x, y))


def wrapped(x, y):
    return mpmath.norm([mpmath.arg(mpmath.expj(gap)) for gap in x - y])


def minkowski(x, y):
    a, b = x[1:, 0], y[1:, 0]
    times = mpmath.sqrt((1 + mpmath.fdot(a, a)) * (1 + mpmath.fdot(b, b)))
    return mpmath.acosh(times - mpmath.fdot(a, b))


CASES = {
    Sphere(1): Case([1, 0], angle, is_ball=True),
    Sphere(2): Case([1, 0, 0], angle, is_ball=True),
    Sphere(5): Case([1, 0, 0, 0, 0, 0], angle, is_ball=True),
    Torus(1): Case([0], wrapped, is_ball=True, atol=1e-15),
    Torus(3): Case([0, 0, 0], wrapped, atol=1e-15),
    SO3(): Case([0, 0, 0, 1], lambda x, y: 2 * mpmath.acos(abs(cosine(x, y))), is_ball=True),
    Hyperbolic(1): Case([1, 0], minkowski),
    Hyperbolic(2): Case([1, 0, 0], minkowski),
    Hyperbolic(3): Case([1, 0, 0, 0], minkowski),
}
MANIFOLDS = list(CASES)
COMPACT = [manifold for manifold in CASES if manifold.volume < np.inf]
BALLS = [manifold for manifold in CASES if CASES[manifold].is_ball]
CONSTRAINED = [manifold for manifold in CASES if len(CASES[manifold].origin) > manifold.dim]
every_manifold = pytest.mark.parametrize("manifold", MANIFOLDS, ids=repr)
every_compact = pytest.mark.parametrize("manifold", COMPACT, ids=repr)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=30)
vectors = arrays(float, 5, elements=st.floats(-2, 2, allow_subnormal=False))


def origin(manifold):
    return np.array(CASES[manifold].origin, dtype=float)


def frame(manifold, x):
    """An orthonormal basis of the tangent space, one vector a row."""
    return tangent_frames(manifold, x[None], x[None], min(manifold.injectivity_radius, 1))[0]


def point(manifold, coordinates):
    x = origin(manifold)
    return manifold.exp(x, coordinates[: manifold.dim] @ frame(manifold, x))


def heading(manifold, x, coordinates):
    coordinates = coordinates[: manifold.dim]
    size = np.linalg.norm(coordinates)
    return (coordinates / size if size > 1e-3 else np.eye(manifold.dim)[0]) @ frame(manifold, x)


@mpmath.workdps(80)
def textbook_distance(manifold, x, y):
    x, y = mpmath.matrix(x.tolist()), mpmath.matrix(y.tolist())
    return float(abs(CASES[manifold].textbook(x, y)))


@every_manifold
@seeded
@given(vectors, vectors, vectors)
def test_distance_is_a_metric(manifold, a, b, c):
    x, y, z = (point(manifold, coordinates) for coordinates in (a, b, c))
    assert manifold.distance(x, x) == 0
    assert_allclose(manifold.distance(x, y), manifold.distance(y, x), rtol=1e-14)
    assert manifold.distance(x, z) <= manifold.distance(x, y) + manifold.distance(y, z) + 1e-13


@every_manifold
@seeded
@given(vectors, vectors, st.sampled_from([1e-9, 1e-4, 1.0, np.pi - 1e-9, np.pi]))
def test_distance_keeps_its_digits(manifold, a, b, r):
    r = min(r, manifold.injectivity_radius)
    x = point(manifold, a)
    y = manifold.exp(x, r * heading(manifold, x, b))
    atol = CASES[manifold].atol
    assert_allclose(manifold.distance(x, y), textbook_distance(manifold, x, y), 1e-11, atol)
    assert_allclose(manifold.distance(x, y), r, atol=1e-11)


@every_manifold
@seeded
@given(vectors, vectors, st.floats(1e-9, 3))
@example(a=np.full(5, 1.7e-159), b=np.zeros(5), r=1.0)
def test_log_inverts_exp(manifold, a, b, r):
    r *= min(manifold.injectivity_radius / np.pi, 1)
    x = point(manifold, a)
    v = r * heading(manifold, x, b)
    assert_allclose(manifold.norm(x, v), r, rtol=1e-12)
    assert_allclose(manifold.log(x, manifold.exp(x, v)), v, atol=1e-10)


@every_compact
@seeded
@given(vectors, st.sampled_from([0, 1e-16, 1e-12, 1e-8]))
def test_log_at_the_cut_locus_has_the_right_length(manifold, a, short):
    x = point(manifold, a)
    y = manifold.exp(x, (manifold.injectivity_radius - short) * frame(manifold, x)[0])
    assert_log_reaches_the_cut_locus(manifold, x, y, short)


def assert_log_reaches_the_cut_locus(manifold, x, y, short):
    v = manifold.log(x, y)
    assert_allclose(manifold.norm(x, v), manifold.injectivity_radius, atol=short + 1e-14, rtol=0)
    assert manifold.distance(manifold.exp(x, v), y) < 1e-14


@pytest.mark.parametrize("dim", [1, 2, 5])
@seeded
@given(vectors)
def test_log_on_a_sphere_reaches_the_exact_antipode(dim, a):
    x = point(Sphere(dim), a)
    assert_log_reaches_the_cut_locus(Sphere(dim), x, -x, 0)
    assert_batch_gives_single_calls(Sphere(dim), np.array([x, -x]))


@every_manifold
def test_a_batch_gives_what_single_calls_give(manifold):
    points = np.array([point(manifold, a) for a in np.random.default_rng(0).normal(size=(4, 5))])
    opposite = manifold.exp(points[0], np.pi * frame(manifold, points[0])[0])
    assert_batch_gives_single_calls(manifold, np.vstack([points, opposite]))


def assert_batch_gives_single_calls(manifold, points):
    distances = manifold.distance(points[:, None], points)
    logs = manifold.log(points[:, None], points)
    images = manifold.exp(points[:, None], logs)
    for i, j in np.ndindex(distances.shape):
        assert_allclose(distances[i, j], manifold.distance(points[i], points[j]), rtol=1e-14)
        assert_allclose(logs[i, j], manifold.log(points[i], points[j]), atol=1e-13)
        assert_allclose(images[i, j], manifold.exp(points[i], logs[i, j]), atol=1e-13)


@every_manifold
@pytest.mark.parametrize("r", [0.0, 0.7, 2.5])
def test_volume_density_is_the_determinant_of_exp(manifold, r):
    x = point(manifold, np.full(5, 0.3))
    basis, step = frame(manifold, x), 1e-6
    y = manifold.exp(x, r * basis[0])
    # By Gauss's lemma the images of this basis are orthogonal.
    stretches = manifold.distance(y, manifold.exp(x, r * basis[0] + step * basis)) / step
    assert_allclose(manifold.volume_density(r), stretches.prod(), rtol=1e-7)


@pytest.mark.parametrize("manifold", BALLS, ids=repr)
def test_volume_and_samples_follow_the_density(manifold):
    r, d = np.linspace(0, manifold.injectivity_radius, 2001), manifold.dim
    shell = 2 * np.pi ** (d / 2) / float(mpmath.gamma(d / 2)) * r ** (d - 1)
    ball = integrate.cumulative_simpson(shell * manifold.volume_density(r), x=r, initial=0)
    assert_allclose(ball[-1], manifold.volume, rtol=1e-9)
    radii = manifold.distance(point(manifold, np.ones(5)), manifold.sample(20_000, 0))
    assert stats.kstest(radii, lambda x: np.interp(x, r, ball) / ball[-1]).pvalue > 1e-4


def test_rotations_agree_with_scipy():
    x, y = SO3().sample(50, 0), SO3().sample(50, 1)
    relative = Rotation.from_quat(x).inv() * Rotation.from_quat(y)
    assert_allclose(SO3().log(x, y), relative.as_rotvec(), atol=1e-13)
    assert_allclose(SO3().distance(x, -x), 0)


def test_hyperbolic_distance_far_from_the_origin():
    x, y = (np.r_[np.cosh(r), np.sinh(r) * np.array([0.6, 0.8])] for r in (15, 15 + 1e-9))
    assert_allclose(Hyperbolic(2).distance(x, y), textbook_distance(Hyperbolic(2), x, y), rtol=1e-6)


@every_manifold
def test_bad_points_are_named(manifold):
    x = origin(manifold)
    with pytest.raises(ValueError, match="shape"):
        manifold.distance(x, np.r_[x, 0])
    with pytest.raises(ValueError, match="not finite"):
        manifold.check_points(x * np.nan)


@pytest.mark.parametrize("manifold", CONSTRAINED, ids=repr)
def test_points_off_the_manifold_are_named(manifold):
    x = origin(manifold)
    with pytest.raises(ValueError, match="off the manifold"):
        manifold.log(x, [x, 2 * x])


@every_manifold
def test_single_precision_points_are_accepted(manifold):
    x = point(manifold, np.ones(5))
    assert manifold.distance(x, x.astype("f4")) < 1e-6


@pytest.mark.parametrize("manifold", [Sphere(2), Hyperbolic(2)], ids=repr)
def test_exp_refuses_a_vector_that_is_not_tangent(manifold):
    with pytest.raises(ValueError, match="not tangent"):
        manifold.exp([1, 0, 0], [1, 1, 0])


@pytest.mark.parametrize("dim", [0, 1.5])
def test_impossible_dimension(dim):
    with pytest.raises(ValueError, match="dim"):
        Sphere(dim)
