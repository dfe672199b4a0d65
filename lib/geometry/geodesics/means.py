"""The Fréchet mean: the point whose mean squared distance to the data is least.

The gradient of half that mean is minus the average of the logarithms, Σ wᵢ log_x(xᵢ). So we step
along that average until it vanishes. In flat space one whole step lands on the mean. Curvature
calls for longer or shorter steps, and Barzilai and Borwein's rule finds their size from the last.

In flat space the variance about x is its least value plus the squared distance from x to the mean.
Points that spread round a loop or a sphere can have several local minima. So we start again from
data where the variance is well below that bowl, for each minimum found so far.
"""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lib.geometry.arrays import Field, as_rows, as_table, every_nth
from lib.geometry.errors import InputError, InvalidMetric
from lib.geometry.geodesics.all_pairs import graph_distances
from lib.geometry.geodesics.exponential import first_velocity
from lib.geometry.geodesics.geodesic import POLISHED_RTOL, Problem, solve_all
from lib.geometry.geodesics.polygons import POLYGON_RTOL
from lib.geometry.manifolds.manifold import Manifold
from lib.geometry.manifolds.sphere import Sphere
from lib.geometry.manifolds.torus import Torus
from lib.geometry.metrics import Metric, as_metric, speed

_MOST_STARTS = 200  # points among which the best start is chosen
_MOST_STEPS = 100
_MOST_FAILURES = 3  # in a row; each halves the step
_STEP_RANGE = (0.05, 20)  # in whole steps


@dataclass(frozen=True)
class FrechetMean:
    """The centre of some points, as made by `frechet_mean`.

    Attributes
    ----------
    point : ndarray
        The mean.
    variance : float
        The weighted mean of the squared distances from it.
    converged : bool
        Whether the logarithms at `point` average to zero, to 1% of the spread or better (5% through
        a network).

    Examples
    --------
    >>> from lib.geometry import Torus, frechet_mean
    >>> round(frechet_mean(Torus(1), [[1.0], [2.0]]).variance, 6)
    0.25
    """

    point: np.ndarray
    variance: float
    converged: bool


def frechet_mean(
    metric: Manifold | Metric | Field, points: ArrayLike, *, weights: ArrayLike | None = None
) -> FrechetMean:
    r"""The point with the least mean squared distance to the given points.

    .. math:: \min_x \sum_i w_i \, d(x, x_i)^2 \Big/ \sum_i w_i

    Unlike the average of their coordinates, it does not depend on the coordinates. The search
    starts at the most central of the points. Points that spread round a loop or a sphere can have
    several local minima. On a circle or a torus the least is found exactly, and elsewhere by
    further starts. With a metric, each step solves a geodesic to every point.

    Parameters
    ----------
    metric : Metric, Manifold or callable
        The geometry.
    points : array_like of shape (N, d)
        One point a row.
    weights : array_like of shape (N,), optional
        Not negative, and not all 0. By default they are equal.

    Returns
    -------
    FrechetMean

    Raises
    ------
    InputError
        If an argument is malformed, or the metric is singular at the start.

    Warns
    -----
    RuntimeWarning
        If the search does not converge.

    References
    ----------
    Pennec, "Intrinsic statistics on Riemannian manifolds: basic tools for geometric measurements",
    Journal of Mathematical Imaging and Vision, 2006.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import Metric, frechet_mean
    >>> half_plane = Metric(lambda z: np.eye(2) / z[:, 1, None, None] ** 2)
    >>> print(f"{frechet_mean(half_plane, [[3, 1], [3, 4]]).point[1]:.6f}")
    2.000000
    """
    points = as_table(points, "points")
    shares = _shares(weights, len(points))
    points, shares = points[shares > 0], shares[shares > 0]
    space = (
        _OnManifold(metric)
        if isinstance(metric, Manifold)
        else _InMetric(as_metric(metric), points)
    )

    rows = every_nth(np.arange(len(points)), _MOST_STARTS)
    starts, variances = space.starts(points, shares, rows)
    state = latest = _descend(
        space, points, shares, space.first_start(points, shares, starts[variances.argmin()])
    )
    unexplained = np.arange(len(starts)) != variances.argmin()
    for _ in range(space.most_restarts):
        away = space.distances_to(starts, rows, latest)
        bowl = (1 - space.variance_error) * latest.variance + away**2 / 2
        unexplained &= variances < bowl
        if not unexplained.any():
            break
        chosen = np.where(unexplained, variances, np.inf).argmin()
        unexplained[chosen] = False
        with suppress(InputError):  # the metric may be singular at some of the data
            latest = _descend(space, points, shares, starts[chosen])
        if latest.variance < (1 - (space.least_gain or space.tolerance)) * state.variance:
            state = latest

    converged = bool(state.slope <= space.converged_below * np.sqrt(state.variance))
    if not converged:
        message = "the Fréchet mean did not converge: the points may be too spread out to have one"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return FrechetMean(state.x, float(state.variance), converged)


class _State(NamedTuple):
    x: np.ndarray
    variance: float
    direction: np.ndarray  # the average logarithm
    slope: float  # and its norm
    distances: np.ndarray


class _OnManifold:
    tolerance = 1e-12  # for the average logarithm's norm over the spread
    converged_below = 1e-2
    variance_error = 1e-9
    least_gain = 0.0  # of the variance, for a step to count as progress
    most_restarts = 30

    def __init__(self, manifold: Manifold) -> None:
        self._manifold = manifold
        self.move, self.step_to = manifold.exp, manifold.log

    def norm(self, x: np.ndarray, v: np.ndarray) -> float:
        return float(self._manifold.norm(x, v))

    def logs(self, x: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._manifold.log(x, points), self._manifold.distance(x, points)

    def starts(
        self, points: np.ndarray, shares: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Some of the points and of the midpoints between them, and the variance about each."""
        starts = self._manifold.check_points(points)[rows]
        if len(starts) > 1:
            pairs = every_nth(np.column_stack(np.triu_indices(len(starts), 1)), _MOST_STARTS)
            x, y = starts[pairs.T]
            starts = np.concatenate([starts, self.move(x, self.step_to(x, y) / 2)])
        return starts, np.array([shares @ self._manifold.distance(x, points) ** 2 for x in starts])

    def first_start(
        self, points: np.ndarray, shares: np.ndarray, central: np.ndarray
    ) -> np.ndarray:
        """Circles have a local minimum for nearly every point, but the least has a formula."""
        if isinstance(self._manifold, Torus):
            return np.array([_mean_angle(angles, shares) for angles in points.T])
        if isinstance(self._manifold, Sphere) and points.shape[1] == 2:
            angle = _mean_angle(np.arctan2(points[:, 1], points[:, 0]), shares)
            return np.array([np.cos(angle), np.sin(angle)])
        return central

    def distances_to(self, starts: np.ndarray, rows: np.ndarray, state: _State) -> np.ndarray:
        return self._manifold.distance(state.x, starts)


def _mean_angle(angles: np.ndarray, shares: np.ndarray) -> float:
    """Cut the circle after each angle in turn, and take the plain mean of least variance."""
    order = np.argsort(angles % (2 * np.pi))
    angles, shares = angles[order] % (2 * np.pi), shares[order]
    means = shares @ angles + 2 * np.pi * np.cumsum(shares)
    squares = shares @ angles**2 + np.cumsum(shares * ((angles + 2 * np.pi) ** 2 - angles**2))
    return float((means[np.argmin(squares - means**2)] + np.pi) % (2 * np.pi) - np.pi)


class _InMetric:
    """Steps are straight in the coordinates. That changes the way to the mean, but not the mean."""

    variance_error = 0.1  # the starts' variances come from a graph
    least_gain = 0.0
    most_restarts = 3

    def __init__(self, metric: Metric, points: np.ndarray) -> None:
        # A metric that was learned from data has few digits, and is slow to evaluate.
        self.tolerance, rtol = (2e-8, POLISHED_RTOL) if metric.points is None else (1e-4, 1e-6)
        self.converged_below = 1e-2
        self._problem = Problem(metric, rtol)
        self._problem.checked_ends(points[0], points[-1])
        if self._problem.is_batched(points):  # a step would then gain less than a length's error
            self._problem, self.most_restarts = Problem(metric, None), 1
            self.tolerance, self.converged_below, self.least_gain = 2e-2, 5e-2, POLYGON_RTOL

    def move(self, x: np.ndarray, v: np.ndarray) -> np.ndarray:
        return x + v

    def step_to(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return y - x

    def norm(self, x: np.ndarray, v: np.ndarray) -> float:
        return float(speed(self._problem.metric(x), v))

    def logs(self, x: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        curves = solve_all(self._problem, np.stack(np.broadcast_arrays(x, points), axis=1))
        velocities = [first_velocity(self._problem.metric, curve) for curve in curves]
        return np.array(velocities), np.array([curve.length for curve in curves])

    def starts(
        self, points: np.ndarray, shares: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        squares = graph_distances(self._problem.metric, points[rows]) ** 2
        return points[rows], squares @ shares[rows] / shares[rows].sum()

    def first_start(
        self, points: np.ndarray, shares: np.ndarray, central: np.ndarray
    ) -> np.ndarray:
        return central

    def distances_to(self, starts: np.ndarray, rows: np.ndarray, state: _State) -> np.ndarray:
        return state.distances[rows]


def _descend(
    space: _OnManifold | _InMetric, points: np.ndarray, shares: np.ndarray, start: np.ndarray
) -> _State:
    """The local minimum of the variance that `start` leads to."""

    def state_at(x: np.ndarray) -> _State:
        logs, distances = space.logs(x, points)
        direction = shares @ logs
        return _State(x, shares @ distances**2, direction, space.norm(x, direction), distances)

    state, size, failures = state_at(start), 1.0, 0
    for _ in range(_MOST_STEPS):
        if state.slope <= space.tolerance * np.sqrt(state.variance) or failures == _MOST_FAILURES:
            break
        try:
            trial = state_at(space.move(state.x, size * state.direction))
        except InvalidMetric:  # the step left the metric's domain
            size /= 2
            continue
        # Near the mean, the variance changes by less than its own error.
        is_level = trial.variance <= (1 + (space.least_gain or space.tolerance)) * state.variance
        if trial.variance < state.variance or (is_level and trial.slope < state.slope):
            is_slight = (
                space.least_gain and trial.variance > (1 - space.least_gain) * state.variance
            )
            failures = failures + 1 if is_slight else 0
            state, size = trial, _next_size(space, state, trial, size)
        else:
            size, failures = min(size, 1) / 2, failures + 1
    return state


def _next_size(space: _OnManifold | _InMetric, old: _State, new: _State, size: float) -> float:
    """One over the curvature of half the variance, as measured along the last step."""
    back, norm = space.step_to(new.x, old.x), space.norm
    inner = (norm(new.x, back + new.direction) ** 2 - norm(new.x, back - new.direction) ** 2) / 4
    change_of_slope = size * old.slope**2 + inner
    if change_of_slope <= 0:
        return 1.0
    return float(np.clip((size * old.slope) ** 2 / change_of_slope, *_STEP_RANGE))


def _shares(weights: ArrayLike | None, count: int) -> np.ndarray:
    weights = np.ones(count) if weights is None else as_rows(weights, "weights", count)
    if weights.ndim != 1 or weights.min() < 0 or weights.max() == 0:
        raise InputError(f"weights must be {count} numbers, none negative and not all 0")
    return weights / weights.sum()
