"""The kernel (1 + s/h²)^(−power), s being the squared chord between two points.

Its mass is an integral over one variable y. The integrands are analytic and decay at both ends, so
the trapezoid rule is exact to rounding. To draw from the kernel, draw y and then a point given y.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import betaln, expit, i0e, log_expit, logit, logsumexp, softmax

from lib.geometry import SO3, Manifold, Sphere, Torus
from lib.geometry.arrays import TINY
from lib.learning.density.observations import Observations
from lib.learning.density.shortcuts import Shortcuts
from lib.learning.density.symmetry import Symmetry
from lib.learning.dependence import Dependence
from lib.learning.neighbours import row_blocks

# The spacing of the nodes, well below the width of the integrand's peak.
_STEP = 0.1
# That width is about 1/√power, so the spacing shrinks with it once √power passes this.
_SHARP = 6
# A draw takes the integrand to be constant between nodes, which needs them closer together.
_DRAW_STEP = _STEP / 20
# The nodes reach to where the integrand has fallen by the factor exp(−_DECAY).
_DECAY = 30


@dataclass(frozen=True)
class TailedKernel(ABC):
    """`locate` takes points to the coordinates in which `squared_chords` measures them."""

    manifold: Manifold
    locate: Callable[[np.ndarray], np.ndarray]

    # On the compact manifolds, chords are Euclidean distances between located points.
    is_compact: ClassVar[bool] = True

    @property
    def least_power(self) -> float:
        """The power at and below which a narrow kernel's mass lies in its tails."""
        return self.manifold.dim / 2

    def squared_chords(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The matrix of s between two sets of located points."""
        return cdist(a, b, "sqeuclidean")

    def log_mass(self, bandwidths: np.ndarray, power: float) -> np.ndarray:
        """The logarithm of the kernel's integral over the manifold, for each bandwidth."""
        step = _STEP / max(1, math.sqrt(power) / _SHARP)
        _, terms = self._integrand(bandwidths[:, None], power, step)
        return logsumexp(terms, axis=1) + math.log(step)

    def draw(
        self, centres: np.ndarray, bandwidth: float, power: float, rng: np.random.Generator
    ) -> np.ndarray:
        """One point from the kernel about each centre."""
        nodes, terms = self._integrand(np.array(bandwidth), power, _DRAW_STEP)
        y = rng.choice(nodes, len(centres), p=softmax(terms))
        y += _DRAW_STEP * rng.uniform(-0.5, 0.5, len(centres))
        return self._draw_given(y, centres, bandwidth, rng)

    @abstractmethod
    def _integrand(self, h: np.ndarray, power: float, step: float) -> tuple[np.ndarray, np.ndarray]:
        """Nodes y, and the logarithm of a function of y whose integral is the kernel's mass."""

    @abstractmethod
    def _draw_given(
        self, y: np.ndarray, centres: np.ndarray, h: float, rng: np.random.Generator
    ) -> np.ndarray:
        """One point about each centre, given its y."""


@dataclass(frozen=True)
class RoundTailedKernel(TailedKernel):
    """For a uniform point, s/4 = sin²(r/2) has the law Beta(dim/2, b); y is its logit."""

    b: float
    scatter: Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]

    def _integrand(self, h: np.ndarray, power: float, step: float) -> tuple[np.ndarray, np.ndarray]:
        a, b = self.manifold.dim / 2, self.b
        y = np.arange(_below_peak(h, power) - _DECAY / a, 3 + _DECAY / b, step)
        log_share = -np.logaddexp(0, -y)
        log_beta = (a + b) * log_share - b * y - betaln(a, b)
        return y, math.log(self.manifold.volume) + log_beta - power * np.log1p(
            4 * np.exp(log_share) / h**2
        )

    def _draw_given(
        self, y: np.ndarray, centres: np.ndarray, h: float, rng: np.random.Generator
    ) -> np.ndarray:
        return self.scatter(centres, 2 * np.arctan(np.exp(y / 2)), rng)


class TorusTailedKernel(TailedKernel):
    """The kernel is the mean of exp(−t s/h²) for t = exp(y) ~ Gamma(power).

    Given t, that is a product of von Mises kernels, one for each angle.
    """

    def _integrand(self, h: np.ndarray, power: float, step: float) -> tuple[np.ndarray, np.ndarray]:
        start = _below_peak(h, power) - _DECAY / power
        y = np.arange(start, math.log(2 * power + 2 * _DECAY), step)
        log_gamma = power * y - np.exp(y) - math.lgamma(power)
        return y, log_gamma + self.manifold.dim * np.log(math.tau * i0e(2 * np.exp(y) / h**2))

    def _draw_given(
        self, y: np.ndarray, centres: np.ndarray, h: float, rng: np.random.Generator
    ) -> np.ndarray:
        concentration = 2 * np.exp(y[:, None]) / h**2
        return self.manifold.exp(centres, rng.vonmises(0, concentration, centres.shape))


@dataclass(frozen=True)
class HyperbolicTailedKernel(TailedKernel):
    """With s = 4 sinh²(r/2) = exp(y), a shell has the volume A (s + s²/4)^(d/2 − 1) s dy / 2.

    Here A is the area of the unit sphere in d dimensions. A located point is 1/(1 + x₀), followed
    by the point of Poincaré's ball.
    """

    scatter: Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]

    is_compact: ClassVar[bool] = False

    @property
    def least_power(self) -> float:
        # Far out, the volume grows as s^(d − 1), and the kernel has to outrun it.
        return max(self.manifold.dim / 2, self.manifold.dim - 1)

    def squared_chords(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return super().squared_chords(a[:, 1:], b[:, 1:]) / (a[:, :1] * b[:, 0])

    def _integrand(self, h: np.ndarray, power: float, step: float) -> tuple[np.ndarray, np.ndarray]:
        half = self.manifold.dim / 2
        past_peak = 2 * math.log(max(h.max(), 2)) + math.log(4 * half)
        end = past_peak + _DECAY / (power - self.manifold.dim + 1)
        y = np.arange(_below_peak(h, power) - _DECAY / half, end, step)
        log_half_area = half * math.log(math.pi) - math.lgamma(half)
        log_shell = log_half_area + half * y + (half - 1) * np.logaddexp(0, y - math.log(4))
        return y, log_shell - power * np.logaddexp(0, y - 2 * np.log(h))

    def _draw_given(
        self, y: np.ndarray, centres: np.ndarray, h: float, rng: np.random.Generator
    ) -> np.ndarray:
        return self.scatter(centres, 2 * np.arcsinh(np.exp(y / 2) / 2), rng)


def _below_peak(h: np.ndarray, power: float) -> float:
    """A y below which the integrand falls off exponentially, for all these bandwidths."""
    return 2 * math.log(min(h.min(), 1)) - math.log(4 * power + 4)


def _in_ball(points: np.ndarray) -> np.ndarray:
    """1/(1 + x₀), and then the point of Poincaré's ball."""
    return np.insert(points[:, 1:], 0, 1, axis=1) / (1 + points[:, :1])


def tailed_kernel(shortcuts: Shortcuts) -> TailedKernel:
    """The kernel on the manifold that has these `shortcuts`."""
    manifold = shortcuts.manifold
    if isinstance(manifold, Sphere):
        return RoundTailedKernel(manifold, shortcuts.embed, manifold.dim / 2, shortcuts.scatter)
    if isinstance(manifold, SO3):
        return RoundTailedKernel(manifold, shortcuts.embed, 1 / 2, shortcuts.scatter)
    if isinstance(manifold, Torus):
        return TorusTailedKernel(manifold, shortcuts.embed)
    return HyperbolicTailedKernel(manifold, _in_ball, shortcuts.scatter)


# Tuning the kernels by the leave-one-out likelihood of the training points.

# The neighbours whose distances set a bandwidth: a few ranks that cover many scales.
_RANKS = np.array([1, 3, 9, 27, 81])
# Points held out. The time grows with them, and this many settle eight parameters.
_MOST_HELD_OUT = 4000
# Points in each ring about a held-out one, and how many times more each stands for than in the
# ring before. Larger rings and slower thinning are more exact, and slower.
_NEAR = 64
_THINNING = 4
# Where the kernel's mass is tabulated: from the distance at which points merge to a flat kernel.
_LOG_BANDWIDTHS = np.arange(-24, 5, 0.4)
# The least and greatest excess of the power over its least value: from barely integrable to nearly
# Gaussian.
_TAILS = 0.1, 30.0
# The least h/√power, in steps of rounding: a kernel this wide hides the edges of the cells.
_LEAST_WIDTH = 0.3
# The background's share stays below 99.3%, so that the kernels keep a gradient.
_GREATEST_LOGIT = 5
# The search starts with h ∝ (neighbours' distance)^0.7, between one bandwidth for all (0) and the
# nearest-neighbour rule (1).
_FIRST_EXPONENT = 0.7
# It stops at gains far below the loss's sampling error, or at a cap on the time.
_STOPPING = {"maxfun": 60, "ftol": 1e-6, "gtol": 1e-4}
# The finite difference in the power, which balances truncation against rounding.
_POWER_STEP = 1e-6
# The same distance, found by two searches, may differ by rounding.
_TIE = 1 + 1e-12


@dataclass(frozen=True)
class Tuning:
    bandwidths: np.ndarray
    power: float
    background: float


def tune(kernel: TailedKernel, symmetry: Symmetry, found: Observations) -> Tuning:
    """The kernels under which each observation is best predicted by those unrelated to it."""
    points, weights, dependence = found.orbits(symmetry)
    embedded, step = kernel.locate(points), float(found.steps.min())
    loss = LeaveOneOut(kernel, embedded, weights, step, dependence, len(symmetry))
    exponents = loss.features.shape[-1] - 1
    least_logit = logit(1 / (len(found.points) + 1))  # the background weighs at least as one point
    start = [0.0, least_logit + 1, loss.typical]
    bounds = [np.log(_TAILS), (least_logit, _GREATEST_LOGIT), _LOG_BANDWIDTHS[[0, -1]]]
    for _ in range(exponents):
        start.append(_FIRST_EXPONENT / exponents)
        bounds.append((0, 2))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=_STOPPING).x
    return Tuning(
        bandwidths=np.exp(loss.log_bandwidths(best)[: len(found.points), 0]),
        power=kernel.least_power + math.exp(best[0]),
        background=float(expit(best[1])) if kernel.is_compact else 0.0,
    )


class LeaveOneOut:
    """The mean negative log density of each point under the others' kernels, and its gradient.

    The parameters are the logarithm of the power's excess, the logit of the background's share
    (unused in an infinite volume), and the coefficients of log h on a constant and the log
    distances to the neighbours of `_RANKS`. Leaving a point out moves its neighbours' distances
    too; without that, each point would help to predict itself. Points that are related to it are
    left out with it. With a symmetry, `embedded` holds each of the sample's `images` in turn.
    """

    def __init__(
        self,
        kernel: TailedKernel,
        embedded: np.ndarray,
        weights: np.ndarray,
        step: float = 0,
        dependence: Dependence | None = None,
        images: int = 1,
    ) -> None:
        self.kernel = kernel
        self.least_log_width = math.log(_LEAST_WIDTH * step) if step else -math.inf
        self.log_volume = math.log(kernel.manifold.volume) if kernel.is_compact else 0.0
        order = KDTree(embedded).indices
        ranks = _RANKS[len(embedded) - 1 > _RANKS]
        # The distances to those neighbours with all points present, and with a nearer one absent.
        first_image = embedded[: len(embedded) // images]
        neighbours, _ = _nearest(kernel, first_image, embedded, np.append(ranks + 1, ranks + 2))
        present, absent = np.split(np.tile(neighbours, (images, 1)), 2, axis=1)
        # Within a cell of the rounding, the nearest neighbours show only how it was filled.
        telling = np.median(present, axis=0) >= step
        telling[-1] = True
        ranks, present, absent = ranks[telling], present[:, telling], absent[:, telling]
        # features[j, m] is what kernel j sees once a point inside its last m ranks is left out.
        moved = np.arange(len(ranks)) >= np.arange(len(ranks), -1, -1)[:, None]
        centre = np.log(present).mean(axis=0)
        logs = np.log(np.where(moved, absent[:, None], present[:, None])) - centre
        self.features = np.insert(logs, 0, 1, axis=-1)
        self.typical = float(centre.mean())

        held_out, self.shares = _representatives(order, weights)
        distances, sources, masses = _summarise_others(kernel, embedded, weights, order, held_out)
        if dependence is not None:
            masses = masses * np.where(dependence.related(held_out[:, None], sources), TINY, 1)
        inside = sum(distances <= column[sources] * _TIE for column in present.T)
        self.kernels = sources * (len(ranks) + 1) + inside
        self.squares = distances**2
        with np.errstate(divide="ignore"):
            self.log_weights = np.log(masses / masses.sum(axis=1, keepdims=True))

    def log_bandwidths(self, parameters: np.ndarray) -> np.ndarray:
        # The kernel's width is about h/√power; taking that out uncouples the parameters.
        widening = math.log(self.kernel.least_power + math.exp(parameters[0])) / 2
        log_widths = np.maximum(self.features @ parameters[2:], self.least_log_width)
        return np.clip(log_widths + widening, *_LOG_BANDWIDTHS[[0, -1]])

    def __call__(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logit_share = parameters[1] if self.kernel.is_compact else -math.inf
        excess, background = math.exp(parameters[0]), expit(logit_share)
        power = self.kernel.least_power + excess
        log_h = self.log_bandwidths(parameters).ravel()
        table = self.kernel.log_mass(np.exp(_LOG_BANDWIDTHS), power)
        nudged = self.kernel.log_mass(np.exp(_LOG_BANDWIDTHS), power + _POWER_STEP)
        spline = CubicSpline(_LOG_BANDWIDTHS, table)

        # A row for each held-out point, a column for each kernel; densities are times the volume.
        ratios = self.squares * np.exp(-2 * log_h).take(self.kernels)
        decays = np.log1p(ratios)
        logs = (self.log_volume - spline(log_h)).take(self.kernels) - power * decays
        logs += self.log_weights
        largest = logs.max(axis=1).clip(log_expit(logit_share))
        terms = (1 - background) * np.exp(logs - largest[:, None])
        uniform = np.exp(log_expit(logit_share) - largest)
        totals = terms.sum(axis=1) + uniform
        loss = self.log_volume - self.shares @ (np.log(totals) + largest)

        # The gradient. Each kernel counts by its responsibility: its share of a point's density.
        terms *= (self.shares / totals)[:, None]
        kernels = self.kernels.ravel()
        responsibility = np.bincount(kernels, terms.ravel(), len(log_h))
        tail_slope = np.bincount(kernels, (terms * ratios / (1 + ratios)).ravel(), len(log_h))
        by_log_h = responsibility * spline(log_h, 1) - 2 * power * tail_slope
        by_log_h *= (_LOG_BANDWIDTHS[0] < log_h) & (log_h < _LOG_BANDWIDTHS[-1])
        by_power = np.vdot(terms, decays) + by_log_h.sum() / (2 * power)
        mass_slope = CubicSpline(_LOG_BANDWIDTHS, (nudged - table) / _POWER_STEP)
        by_power += responsibility @ mass_slope(log_h)
        by_background = background - self.shares @ (uniform / totals)
        by_log_h *= (self.features @ parameters[2:]).ravel() > self.least_log_width
        by_coefficients = by_log_h @ self.features.reshape(len(log_h), -1)
        return loss, np.array([by_power * excess, by_background, *by_coefficients])


def _representatives(order: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points to hold out and their shares: all of them, or an even spread along `order`."""
    if len(order) <= _MOST_HELD_OUT:
        return np.arange(len(order)), weights
    levels = (np.arange(_MOST_HELD_OUT) + 0.5) / _MOST_HELD_OUT
    rows, counts = np.unique(
        order[weights[order].cumsum().searchsorted(levels)], return_counts=True
    )
    return rows, counts / _MOST_HELD_OUT


def _summarise_others(
    kernel: TailedKernel,
    embedded: np.ndarray,
    weights: np.ndarray,
    order: np.ndarray,
    held_out: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """For each held-out point, the distances, indices and weights of a few hundred others.

    Near points stand for themselves. Farther out, one point carries the weight of a run of 4, 16,
    64, … that follow one another in the tree's `order`, and so lie close together.
    """
    rings = []
    reached = np.zeros((len(held_out), 1))
    run = 1
    while True:
        starts = np.arange(0, len(order), run)
        chosen, totals = order[starts], np.add.reduceat(weights[order], starts)
        count = len(chosen) if len(chosen) <= 2 * _NEAR else _NEAR
        ranks = np.arange(1, count + 1)
        distances, found = _nearest(kernel, embedded[held_out], embedded[chosen], ranks)
        rings.append((distances, chosen[found], totals[found] * (distances > reached)))
        if count == len(chosen):
            return tuple(np.hstack(parts) for parts in zip(*rings, strict=True))
        reached = np.maximum(reached, distances[:, -1:])
        run *= _THINNING


def _nearest(
    kernel: TailedKernel, queries: np.ndarray, sources: np.ndarray, ranks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chords from each query to its nearest sources of these `ranks`, and their indices."""
    if kernel.is_compact:
        return KDTree(sources).query(queries, ranks)
    # Hyperbolic chords are not Euclidean distances in any coordinates, so no k-d tree finds them.
    chords, found = [], []
    for rows in row_blocks(len(queries), len(sources)):
        squares = kernel.squared_chords(queries[rows], sources)
        near = np.argpartition(squares, ranks.max() - 1)[:, : ranks.max()]
        squares = np.take_along_axis(squares, near, 1)
        chosen = np.argsort(squares)[:, ranks - 1]
        chords.append(np.sqrt(np.take_along_axis(squares, chosen, 1)))
        found.append(np.take_along_axis(near, chosen, 1))
    return np.vstack(chords), np.vstack(found)
