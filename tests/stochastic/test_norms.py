import mpmath
import numpy as np
import pytest
from scipy.integrate import dblquad

from lib.stochastic import expected_norm, norm_gap
from lib.stochastic.norms import grouped_gap, squared_norm_derivatives
from tests.stochastic.plain_formulas import norm_integral


def exact(n, ratio):
    """The non-central χ mean and its gap at 60 digits, for σ = 1 and ‖μ‖² = ratio."""
    with mpmath.workdps(60):
        n, ratio = mpmath.mpf(n), mpmath.mpf(ratio)
        if min(n, ratio) < 2e3 or ratio > 100 * n:
            series = mpmath.hyp1f1(-0.5, n / 2, -ratio / 2, maxterms=10**6)
            mean = mpmath.sqrt(2) * mpmath.rf(n / 2, 0.5) * series
        else:  # mpmath's series stalls here, so expand E√Q in the central moments of Q
            total = n + ratio
            cumulants = [2**j * mpmath.factorial(j) * (n + (j + 1) * ratio) for j in range(30)]
            moments = [1, 0]
            for k in range(2, 30):
                terms = (
                    mpmath.binomial(k - 1, j) * cumulants[j] * moments[k - 1 - j]
                    for j in range(1, k)
                )
                moments.append(sum(terms))
            mean = sum(
                mpmath.binomial(0.5, k) * m * total ** (0.5 - k) for k, m in enumerate(moments)
            )
        return float(mean), float(1 - mean / mpmath.sqrt(n + ratio))


@pytest.mark.parametrize("n", [1, 2, 3, 10, 200, 14400, 10**6])
def test_agrees_with_mpmath(n):
    for ratio in [0, 1e-8, 0.1, 1, 3, 10, 30, 100, 1e3, 14400, 1e6, 1e9, 1e12]:
        mean, gap = exact(n, ratio)
        assert norm_gap(n, np.sqrt(ratio), 1) == pytest.approx(gap, rel=1e-11, abs=0)
        assert expected_norm(n, np.sqrt(ratio), 1) == pytest.approx(mean, rel=1e-12)


def test_no_noise_means_no_gap():
    assert norm_gap(5, [0, 2], 0).tolist() == [0, 0]
    assert expected_norm(5, [0, 2], 0).tolist() == [0, 2]


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_extreme_units(unit):
    assert expected_norm(3, 2 * unit, unit) / unit == pytest.approx(exact(3, 4)[0])


def test_broadcasts():
    gaps = norm_gap(np.arange(1, 1501)[:, None], [0, 1, 2], 1)
    assert gaps.shape == (1500, 3)
    assert gaps[-1, 2] == pytest.approx(exact(1500, 4)[1])


def test_unequal_variances_agree_with_a_double_integral():
    means, stds = np.array([1.0, -0.5]), np.array([0.3, 2.0])

    def weighted_radius(r, angle):
        x = (r * np.array([np.cos(angle), np.sin(angle)]) - means) / stds
        return r**2 * np.exp(-x @ x / 2) / (2 * np.pi * stds.prod())

    mean = dblquad(weighted_radius, 0, 2 * np.pi, 0, 20)[0]
    gap = 1 - mean / np.sqrt(means @ means + stds @ stds)
    assert grouped_gap(1, means[None] ** 2, stds[None] ** 2)[0] == pytest.approx(gap, rel=1e-7)


@pytest.mark.parametrize("n", [1, 3, 40])
def test_the_fast_norm_is_the_plain_integral(n):
    means = np.random.default_rng(n).normal(size=n)
    plain = norm_integral(means, np.full(n, 0.7**2))
    assert expected_norm(n, np.linalg.norm(means), 0.7) == pytest.approx(plain, rel=1e-7)


def test_derivatives_match_differences_of_the_plain_integral():
    def squared_norm(parameters):
        squared_means, variances = parameters.reshape(2, -1)
        return norm_integral(np.sqrt(squared_means), variances) ** 2

    at = np.array([1.0, 0.25, 0.3, 2.0])
    slopes = [(squared_norm(at + h) - squared_norm(at - h)) / 2e-3 for h in 1e-3 * np.eye(4)]
    fast = squared_norm_derivatives(1, at[None, :2], at[None, 2:])
    assert np.ravel(fast) == pytest.approx(slopes, rel=1e-5)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ((0, 1, 1), "dim"),
        ((1, -1, 1), "mean_norm"),
        ((1, 1, np.nan), "std"),
        ((1, 1, "wide"), "std"),
        (([1, 2], [1] * 3, 1), "shapes"),
    ],
)
def test_bad_arguments_are_named(arguments, name):
    with pytest.raises(ValueError, match=name):
        norm_gap(*arguments)
