"""The exponential map and the logarithm: from a first velocity to a geodesic's end, and back.

With the momentum p = M(z)v, a geodesic obeys Hamilton's equations,

    dz/dt = v,    dp/dt = ½ ∂(vᵀM(z)v)/∂z,

which ask for no Christoffel symbols, only for the gradient that the geodesic solver uses too.

A spline is least accurate at its ends, so the logarithm does not read the velocity off it. By those
equations, the first momentum is also an average along the whole curve,

    p(0) = ∫ (Mv − ½ (1 − t) ∂(vᵀMv)/∂z) dt,

in which the spline's errors nearly cancel.
"""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import solve_ivp

from lib.geometry.arrays import TINY, Field, as_matching_rows
from lib.geometry.chords import RoughMap, rough_along
from lib.geometry.curves import line, lobatto_rule
from lib.geometry.errors import InputError
from lib.geometry.geodesics.first_guesses import axis_widths, polygon_widths
from lib.geometry.geodesics.geodesic import (
    POLISHED_RTOL,
    Problem,
    solve_all,
    warn_unless_converged,
)
from lib.geometry.geodesics.polygons import first_side
from lib.geometry.geodesics.solution import Solution
from lib.geometry.manifolds.manifold import Manifold
from lib.geometry.maps import as_map
from lib.geometry.metrics import Metric, as_metric, speed
from lib.geometry.pullbacks import as_pullback

_RTOL, _ROUGH_RTOL = 1e-10, 1e-4
_MOST_EVALUATIONS = 100_000  # a curve that needs more is running into a singularity
_SINGULAR = 1e-13  # the least eigenvalue of M, once its diagonal is scaled to 1
_SIDES, _CORRECTIONS = 256, 4  # for a rough map: the polygon's sides, and steps to place each


def exp_map(metric: Manifold | Metric | Field, start: ArrayLike, velocity: ArrayLike) -> np.ndarray:
    r"""Where the geodesic that leaves `start` with `velocity` is at time 1.

    .. math:: \exp_z(v) = c(1), \qquad c(0) = z, \quad \dot c(0) = v

    The curve's length is the velocity's norm in the metric. `log_map` is the inverse.

    Parameters
    ----------
    metric : Metric, Manifold or callable
        It must be positive definite along the way.
    start, velocity : array_like of shape (..., d)
        They broadcast against each other.

    Returns
    -------
    ndarray of shape (..., d)
        Good to about eight digits, or three through a map in float32.

    Raises
    ------
    InputError
        If an argument is malformed, or the curve meets a point where the metric is singular or not
        valid.

    Warns
    -----
    RuntimeWarning
        If the metric is the pullback of a map with kinks, such as a ReLU network.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import Metric, exp_map
    >>> half_plane = Metric(lambda z: np.eye(2) / z[:, 1, None, None] ** 2)
    >>> exp_map(half_plane, [0, 1], [0, 1]).round(6)
    array([0.      , 2.718282])
    """
    if isinstance(metric, Manifold):
        return metric.exp(start, velocity)
    metric = as_metric(metric)
    starts, velocities = as_matching_rows(start, velocity, ("start", "velocity"))
    ends = np.empty(starts.shape)
    for row in np.ndindex(starts.shape[:-1]):
        ends[row] = _follow(metric, starts[row], velocities[row])
    return ends


def hamiltons_equations(
    metric: Metric, z: np.ndarray, momentum: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """dz/dt and dp/dt."""
    v = velocity_of(metric(z), momentum, z)
    return v, metric.matrix_and_gradient(z[None], v[None])[1][0] / 2


def velocity_of(matrix: np.ndarray, momentum: np.ndarray, z: np.ndarray) -> np.ndarray:
    """M⁻¹p at the point z, or an error that names it."""
    roots = np.sqrt(abs(matrix.diagonal()))
    if not roots.all() or np.linalg.eigvalsh(matrix / np.outer(roots, roots))[0] < _SINGULAR:
        raise InputError(
            f"the metric is singular at the point {z.tolist()}, so geodesics have no one velocity "
            "there. A variance term, or fewer latent dimensions, would make it definite"
        )
    return np.linalg.solve(matrix, momentum)


def _follow(metric: Metric, start: np.ndarray, velocity: np.ndarray) -> np.ndarray:
    matrix = metric(start)
    if np.array_equal(start + velocity, start):
        return start
    widths = axis_widths(metric, np.stack([start, start + velocity]))
    path = line(start, start + velocity)
    if metric.isometric_map and (rough_map := rough_along(metric.isometric_map, path)):
        if rough_map.has_kinks:
            message = "the map has kinks, where geodesics branch, so exp_map is only a rough guide"
            warnings.warn(
                f"{message}: use smooth units, such as tanh", RuntimeWarning, stacklevel=3
            )
        return _follow_polygon(rough_map, start, velocity, widths)

    pullback = as_pullback(metric)
    rtol = _ROUGH_RTOL if pullback and pullback.is_rough_along(path) else _RTOL
    evaluations = 0

    def motion(_: float, state: np.ndarray) -> np.ndarray:
        nonlocal evaluations
        evaluations += 1
        offset, momentum = state.reshape(2, -1)
        z = start + offset
        if evaluations > _MOST_EVALUATIONS:
            raise InputError(f"the geodesic cannot be followed past the point {z.tolist()}")
        return np.concatenate(hamiltons_equations(metric, z, momentum))

    first = np.concatenate([np.zeros(len(start)), matrix @ velocity])
    velocity_of(matrix, matrix @ velocity, start)
    sizes = np.concatenate([widths, speed(matrix, velocity) ** 2 / widths])
    flight = solve_ivp(motion, (0, 1), first, "DOP853", rtol=rtol, atol=rtol * sizes)
    end = start + flight.y[: len(start), -1]
    if not flight.success:
        raise InputError(f"the geodesic cannot be followed past the point {end.tolist()}")
    return end


def _follow_polygon(
    image: RoughMap, start: np.ndarray, velocity: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """Add corners one by one, so that the image never bends along the surface."""
    z, value, side = start, image(start), None
    secants = as_map(image.function, "f").secants
    for _ in range(_SIDES):
        slopes = secants(z[None], widths[None] / (4 * _SIDES))[0].astype(float)
        side = velocity @ slopes / _SIDES if side is None else side
        matrix, corner, reached = slopes @ slopes.T, z, value
        for _ in range(_CORRECTIONS):
            corner = corner + velocity_of(matrix, slopes @ (value + side - reached), z)
            reached = image(corner)
        # A kink between two corners would otherwise change the speed.
        chord = reached - value
        z, value, side = corner, reached, chord * np.linalg.norm(side) / np.linalg.norm(chord)
    return z


def log_map(metric: Manifold | Metric | Field, start: ArrayLike, end: ArrayLike) -> np.ndarray:
    r"""The first velocity of the shortest geodesic from `start` to `end`.

    .. math:: \exp_z(\log_z z') = z'

    Its norm in the metric is the distance. Logarithms at one point form a flat chart around it,
    in which ordinary statistics can be done.

    Parameters
    ----------
    metric : Metric, Manifold or callable
        It must be positive definite at `start`.
    start, end : array_like of shape (..., d)
        They broadcast against each other.

    Returns
    -------
    ndarray of shape (..., d)
        Good to about seven digits, or three through a map in float32. Through one with kinks, the
        norm is still right, but the direction is rough.

    Raises
    ------
    InputError
        If an argument is malformed, or the metric is singular at `start` or not valid on the way.

    Warns
    -----
    RuntimeWarning
        If a geodesic does not converge.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import Metric, log_map
    >>> half_plane = Metric(lambda z: np.eye(2) / z[:, 1, None, None] ** 2)
    >>> log_map(half_plane, [-1, 1], [1, 1]).round(5)
    array([1.24645, 1.24645])
    """
    if isinstance(metric, Manifold):
        return metric.log(start, end)
    problem = Problem(as_metric(metric), POLISHED_RTOL)
    starts, ends = as_matching_rows(start, end, ("start", "end"))
    pairs = np.stack([starts, ends], axis=-2).reshape(-1, 2, starts.shape[-1])
    velocities = []
    for solution in solve_all(problem, pairs):
        warn_unless_converged(solution)
        velocities.append(first_velocity(problem.metric, solution))
    return np.reshape(velocities, starts.shape)


def first_velocity(metric: Metric, solution: Solution) -> np.ndarray:
    """The velocity at the start, when the solution is run at constant speed."""
    start, end = solution.ends
    if solution.length == 0:
        return np.zeros(len(start))
    if len(start) == 1:
        matrix = metric(start)
        momentum = end - start
    elif solution.chords and (pullback := as_pullback(metric)):
        matrix, momentum = first_side(pullback, solution, polygon_widths(pullback, solution.ends))
    else:
        matrix, momentum = metric(start), _average_momentum(metric, solution)
    direction = velocity_of(matrix, momentum, start)
    return direction * solution.length / speed(metric(start), direction)


def _average_momentum(metric: Metric, solution: Solution) -> np.ndarray:
    """The formula above, at unit speed. Any parameter from 0 to 1 may stand for its t."""
    knots = np.unique(solution.offset.t)
    u, weights = (part.ravel() for part in lobatto_rule(knots[:-1], np.diff(knots)))
    z, v = solution.ends[0] + solution.offset(u), solution.offset(u, 1)
    matrices, gradients = metric.matrix_and_gradient(z, v)
    momenta = np.einsum("nij,nj->ni", matrices, v) - (1 - u[:, None]) * gradients / 2
    return weights / (speed(matrices, v) + TINY) @ momenta
