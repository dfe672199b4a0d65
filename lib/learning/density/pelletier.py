"""Pelletier's estimate of a density, as a plain sum of one kernel on each point:

    f(x) = Σᵢ wᵢ K(rᵢ/h) / (hᵈ θ(rᵢ)),    rᵢ = distance(x, xᵢ).

K(u) is proportional to (1 − u²)^power for u < 1, with integral 1 over flat space. The manifold has
θ(r) times as much volume at distance r as flat space has, so dividing by θ keeps each mass at 1.
All is done in logarithms, because hᵈ and θ leave a float's range in high dimensions.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import logsumexp

from lib.geometry import Manifold
from lib.geometry.manifolds.manifold import checked_distances
from lib.learning.density.shortcuts import Shortcuts, shortcuts_of
from lib.learning.neighbours import near_blocks, row_blocks, search_table

POWERS = {"tophat": 0, "epanechnikov": 1, "biweight": 2, "triweight": 3}


def log_flat_peak(dim: int, power: int) -> float:
    """log K(0), where K has the integral 1 in `dim` dimensions."""
    half = dim / 2
    return math.lgamma(power + 1 + half) - math.lgamma(power + 1) - half * math.log(math.pi)


@dataclass(frozen=True)
class Kernel:
    """K(r/h) / (hᵈ θ(r)), as its peak times a shape that is 1 at r = 0."""

    manifold: Manifold
    bandwidth: float
    power: int

    @property
    def log_peak(self) -> float:
        """log(K(0) / hᵈ)."""
        dim = self.manifold.dim
        return log_flat_peak(dim, self.power) - dim * math.log(self.bandwidth)

    def log_shape(self, r: np.ndarray) -> np.ndarray:
        inside = r < self.bandwidth
        r = np.where(inside, r, 0)
        bump = self.power * np.log1p(-((r / self.bandwidth) ** 2))
        return np.where(inside, bump - log_volume_density(self.manifold, r), -np.inf)

    def shape(self, r: np.ndarray) -> np.ndarray:
        return np.exp(self.log_shape(r))

    def radii(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Distances from the centre. θ cancels against the volume, so their law is the flat one."""
        return self.bandwidth * np.sqrt(rng.beta(self.manifold.dim / 2, self.power + 1, count))


def log_density(
    kernel: Kernel, points: np.ndarray, weights: np.ndarray, queries: np.ndarray
) -> np.ndarray:
    """log f at each query, from its distance to every point."""
    logs = np.empty(len(queries))
    for rows in row_blocks(len(queries), len(points)):
        r = checked_distances(kernel.manifold, queries[rows], points)
        logs[rows] = logsumexp(kernel.log_shape(r) + np.log(weights), axis=1)
    return logs + kernel.log_peak


def log_volume_density(manifold: Manifold, r: np.ndarray) -> np.ndarray:
    """log θ(r)."""
    shortcuts = shortcuts_of(manifold)
    if shortcuts is not None:
        return shortcuts.log_volume_density(r)
    logs = np.zeros(r.shape)  # θ(0) = 1, where a formula such as sin r / r would give 0/0
    logs[r > 0] = np.log(manifold.volume_density(r[r > 0]))
    return logs


# The same sum made fast: only over near pairs, and with a polynomial for the kernel.

# Past this degree a polynomial in powers of the depth saves little time, and loses digits.
_HIGHEST_DEGREE = 16
# No polynomial of that degree follows a θ whose logarithm changes by more than this.
_STEEPEST_LOG = 10
# Terms are dropped below this share of the least value, which is near their own rounding error.
_NEGLIGIBLE = 1e-13
# The least value lies at the edge or the centre. At depth 0 itself the quotient is 0/0.
_END_DEPTHS = np.array([0.01, 1.0])


class FastSum:
    """What `log_density` gives, on a manifold that has shortcuts."""

    def __init__(
        self, shortcuts: Shortcuts, kernel: Kernel, points: np.ndarray, weights: np.ndarray
    ) -> None:
        self._shortcuts, self._kernel = shortcuts, kernel
        self._points, self._weights = points, weights
        self._table = search_table(shortcuts.embed(points))
        self._coordinates = shortcuts.coordinates(points)

    def log_density(self, queries: np.ndarray) -> np.ndarray:
        shortcuts, kernel = self._shortcuts, self._kernel
        radius = shortcuts.embedded_radius(kernel.bandwidth)
        blocks = near_blocks(shortcuts.embed(queries), self._table, radius)
        coefficients = _shape_polynomial(shortcuts, kernel.bandwidth, kernel.power)
        logs = np.full(len(queries), -np.inf)

        if coefficients is None:
            for rows, near in blocks:
                r = kernel.manifold.distance(queries[rows, None], self._points[near])
                terms = kernel.log_shape(r) + np.log(self._weights.take(near))
                logs[rows] = np.logaddexp(logs[rows], logsumexp(terms, axis=1))
            return logs + kernel.log_peak

        coordinates = shortcuts.coordinates(queries)
        edge = float(shortcuts.squared_chord(kernel.bandwidth))
        sums = np.zeros(len(queries))
        for rows, near in blocks:
            depths = shortcuts.depths(coordinates[rows], self._coordinates.take(near, axis=0), edge)
            sums[rows] += _shape(depths, coefficients, kernel.power) @ self._weights.take(near)
        np.log(sums, out=logs, where=sums > 0)
        return logs + kernel.log_peak


@lru_cache(maxsize=64)
def _shape_polynomial(shortcuts: Shortcuts, bandwidth: float, power: int) -> np.ndarray | None:
    """The coefficients of shape / depth^power in the depth 1 − s/s(h), s being the squared chord.

    It is analytic in s, so a few terms reach rounding error. None if it would take too many.
    """
    if abs(shortcuts.log_volume_density(np.array(bandwidth))) > _STEEPEST_LOG:
        return None
    kernel = Kernel(shortcuts.manifold, bandwidth, power)
    edge = shortcuts.squared_chord(bandwidth)

    def smooth_part(depth: np.ndarray) -> np.ndarray:
        return kernel.shape(shortcuts.arc(edge * (1 - depth))) / depth**power

    series = Chebyshev.interpolate(smooth_part, _HIGHEST_DEGREE + 2, domain=(0, 1))
    series = series.trim(_NEGLIGIBLE * smooth_part(_END_DEPTHS).min())
    if series.degree() > _HIGHEST_DEGREE:
        return None
    coefficients = series.convert(kind=Polynomial).coef
    if len(coefficients) == 1:  # `_shape` starts from the linear term
        coefficients = np.append(coefficients, 0)
    return coefficients


def _shape(depth: np.ndarray, coefficients: np.ndarray, power: int) -> np.ndarray:
    """depth^power times the polynomial, by Horner's rule. Unlike `polyval`, it works in place."""
    depth.clip(0, 1, out=depth)
    values = depth * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        values += coefficient
        values *= depth
    values += coefficients[0]
    if power == 0:
        return values * (depth > 0)
    for _ in range(power):
        values *= depth
    return values
