"""The shortest curve between two points: the c that minimises ∫ √(ċᵀM(c)ċ) dt.

The steps are: make first guesses, shorten each, refine the best, and run it at constant speed.
"""

import warnings
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import BSpline

from lib.geometry.arrays import Field, as_matching_rows, as_pair, as_rows, require_finite, slices
from lib.geometry.curves import Curve, Integrand, integrate_along, line, straight_offset
from lib.geometry.errors import InputError, InvalidMetric
from lib.geometry.geodesics.first_guesses import (
    axis_widths,
    first_guesses,
    graphs_of,
    polygon_guesses,
    polygon_widths,
    units_for,
)
from lib.geometry.geodesics.graphs import Graph, Route, slides_into
from lib.geometry.geodesics.polygons import POLYGON_RTOL, measured, shortest_polygons
from lib.geometry.geodesics.shortening import Shortening
from lib.geometry.geodesics.solution import LOOSEST_RTOL, ArcLength, ChordLength, Solution
from lib.geometry.geodesics.splines import Lagrangian
from lib.geometry.metrics import Metric, as_metric, speed
from lib.geometry.pullbacks import as_pullback

POLISHED_RTOL = 1e-12  # from here down the path is polished too, as a first velocity needs
_TIGHTEST_RTOL = 1e-13  # below this, rounding in the sum for the length takes over
_DEFAULT_RTOL = 2e-9  # eight digits, with room for a poor estimate of the error
_DEFAULT_RTOL_WITH_DATA = 3e-5  # a metric learned from data has no more digits than this


class Problem:
    """The length to minimise, and how closely. One problem serves any number of end points.

    The length is that of `metric`, unless a `lagrangian` is given. The metric should then be close
    to it, since it still gives the first guesses.
    """

    def __init__(
        self, metric: Metric, rtol: float | None, lagrangian: Lagrangian | None = None
    ) -> None:
        self.polygon_rtol = rtol or POLYGON_RTOL
        if rtol is None:
            rtol = _DEFAULT_RTOL if metric.points is None else _DEFAULT_RTOL_WITH_DATA
        if not _TIGHTEST_RTOL <= rtol <= LOOSEST_RTOL:
            raise InputError(
                f"rtol must lie between {_TIGHTEST_RTOL:g} and {LOOSEST_RTOL:g}, got {rtol}"
            )
        self.metric = metric
        self.rtol = rtol
        self.lagrangian = lagrangian or metric.matrix_and_gradient
        self.pullback = None if lagrangian else as_pullback(metric)
        self._is_riemannian = lagrangian is None

    @cached_property
    def graphs(self) -> list[Graph]:
        return graphs_of(self.metric)

    def is_batched(self, z: np.ndarray) -> bool:
        """Whether all geodesics among points like `z` are polygons, which are found together."""
        return bool(self.pullback and self.pullback.always_needs_polygons(z))

    def checked_ends(self, start: ArrayLike, end: ArrayLike) -> np.ndarray:
        """The two points as shape (2, d), if the metric is valid at both."""
        ends = as_pair(start, end)
        if self.metric.points is not None:
            as_rows(ends[0], "start and end", self.metric.points.shape[1])
        self.metric(ends)
        return ends

    def in_units(self, units: np.ndarray) -> "Problem":
        """The same problem in the coordinates z / units, without its graphs."""
        if np.all(units == 1):
            return self
        squares = np.outer(units, units)

        def lagrangian(z: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            matrices, gradients = self.lagrangian(z * units, v * units)
            require_finite(gradients, z * units, "the metric's gradient")
            return matrices * squares, gradients * units

        return Problem(Metric(lambda z: self.metric(z * units) * squares), self.rtol, lagrangian)

    def with_floor(self, floor: np.ndarray) -> "Problem":
        """The problem for the metric plus the constant matrix `floor`, without its graphs."""

        def lagrangian(z: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            matrices, gradients = self.lagrangian(z, v)
            return matrices + floor, gradients

        return Problem(Metric(lambda z: self.metric(z) + floor), self.rtol, lagrangian)

    def speeds(self, z: np.ndarray, v: np.ndarray) -> np.ndarray:
        """√L(z, v), without the cost of ∂L/∂z where that can be spared."""
        if self._is_riemannian:
            return self.metric.speeds(z, v)
        return speed(self.lagrangian(z, v)[0], v)


ADVICE = "Check that the metric is smooth, and that its gradient, if you gave one, is right."

# Candidates are compared at each of these relative errors, so that a poor one costs little.
_STAGES = (1e-2, LOOSEST_RTOL)
_ERROR_MARGIN = 3  # errors are estimates, so a candidate is dropped only this many behind
PAIRS_AT_ONCE = 256  # polygons that are shortened together
_FREE_SPACE_COST = 1e-4  # of crossing one width where the metric is zero, as a share of the length


class Geodesic(Curve):
    """A shortest curve, travelled at constant speed for 0 ≤ t ≤ 1, as made by `geodesic`.

    Attributes
    ----------
    length : float
        The length of this very curve.
    converged : bool
        Whether it is a local minimum of length, and not a saddle, to an estimated relative error
        of `rtol`, or of 1e-4 where noise or kinks in the metric allow no better (2e-3 through a
        network). It does not say that no shorter curve runs elsewhere: `geodesic` tells how widely
        that is searched.

    Examples
    --------
    >>> from lib.geometry import PullbackMetric, geodesic
    >>> geodesic(PullbackMetric(lambda z: 2 * z), [0, 0], [3, 4])
    Geodesic(length=10, converged=True)
    """

    def __init__(self, solution: Solution, speeds: Integrand) -> None:
        times = ChordLength(*solution.chords) if solution.chords else ArcLength(solution, speeds)
        super().__init__(solution.ends, solution.offset, times)
        self.length = solution.length
        self.converged = solution.converged

    def __repr__(self) -> str:
        return f"Geodesic(length={self.length:.6g}, converged={self.converged})"


def geodesic(
    metric: Metric | Field, start: ArrayLike, end: ArrayLike, *, rtol: float | None = None
) -> Geodesic:
    r"""The shortest curve between two points.

    .. math:: \min_c \int_0^1 \sqrt{\dot c^\top M(c)\, \dot c} \; dt,
        \qquad c(0) = \text{start}, \quad c(1) = \text{end}

    A spline is shortened by Newton's method, and refined until its length settles. It starts from
    the straight line and from shortest paths in graphs, and the shortest result is returned.
    Through a network, a polygon takes the spline's place, and the only graph is on the `points`.

    In one dimension that is the shortest curve. In two, a lattice covers the metric's `points`, or
    else the two ends, and a wide margin: only a short cut that is narrower than a cell, or far
    outside, can be missed. In more dimensions the graph runs through and around the `points`, and
    the result is the best of a few local minima. The length is always that of a real curve.

    Parameters
    ----------
    metric : Metric or callable
        M, from points (N, d) to matrices (N, d, d).
    start, end : array_like of shape (d,)
        The end points.
    rtol : float, optional
        The relative error in length to aim for, from 1e-13 to 1e-4. The default is 2e-9, or 3e-5
        for a metric with `points`, since one learned from data has no more digits than that.
        Through a PyTorch module, or with paths kept near the points, it is 2e-3. A map with kinks
        or in float32 allows three to five digits at best.

    Returns
    -------
    Geodesic

    Raises
    ------
    InputError
        If an argument is malformed, or the metric is not valid at a point on the way.

    Warns
    -----
    RuntimeWarning
        If the search fails. The best curve found is returned, with `converged` false.

    References
    ----------
    Arvanitidis, Hansen and Hauberg, "Latent space oddity: on the curvature of deep generative
    models", International Conference on Learning Representations, 2018.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import Metric, geodesic
    >>> half_plane = Metric(lambda z: np.eye(2) / z[:, 1, None, None] ** 2)
    >>> arc = geodesic(half_plane, [-1, 1], [1, 1])
    >>> print(f"{arc.length:.7f} {np.arccosh(3):.7f} {arc(0.5)[1]:.3f}")
    1.7627472 1.7627472 1.414
    """
    problem = Problem(as_metric(metric), rtol)
    solution = solve(problem, problem.checked_ends(start, end))
    return report(problem, solution)


def geodesics_between(
    metric: Metric | Field, starts: ArrayLike, ends: ArrayLike, *, rtol: float | None = None
) -> list[Geodesic]:
    """The `geodesic` from each start to its end. Through a network, they are solved in batches.

    Parameters
    ----------
    metric : Metric or callable
        M, from points (N, d) to matrices (N, d, d).
    starts, ends : array_like of shape (N, d) or (d,)
        They broadcast against each other.
    rtol : float, optional
        The relative error to aim for, as in `geodesic`.

    Returns
    -------
    list of Geodesic

    Raises
    ------
    InputError
        If an argument is malformed, or the metric is not valid at a point on the way.

    Examples
    --------
    >>> from lib.geometry import PullbackMetric, geodesics_between
    >>> geodesics_between(PullbackMetric(lambda z: z), [0, 0], [[3, 4], [0, 2]])
    [Geodesic(length=5, converged=True), Geodesic(length=2, converged=True)]
    """
    problem = Problem(as_metric(metric), rtol)
    pairs = np.stack(as_matching_rows(starts, ends, ("starts", "ends")), axis=-2)
    pairs = pairs.reshape(-1, *pairs.shape[-2:])
    return [report(problem, solution) for solution in solve_all(problem, pairs)]


def solve_all(
    problem: Problem, pairs: np.ndarray, guesses: list[Route | None] | None = None
) -> list[Solution]:
    """`solve` for each pair of ends, (B, 2, d), and its guess if it has one."""
    if not len(pairs):
        return []
    guesses = guesses or [None] * len(pairs)
    problem.checked_ends(*pairs[0])
    if not problem.is_batched(pairs[0]):
        tasks = zip(pairs, guesses, strict=True)
        return [solve(problem, problem.checked_ends(*ends), guess) for ends, guess in tasks]
    solutions = []
    for rows in slices(len(pairs), PAIRS_AT_ONCE):
        solutions += solve_by_polygons(problem, pairs[rows], guesses[rows])
    return solutions


def solve_by_polygons(
    problem: Problem, pairs: np.ndarray, given: list[Route | None]
) -> list[Solution]:
    """`solve` for one batch of pairs, where the metric is a pullback, whether rough or not."""
    metric = problem.pullback
    assert metric
    metric.images(pairs.reshape(-1, pairs.shape[2]))  # a fault at an end is named as such
    moves = np.flatnonzero([not _is_straight(ends) for ends in pairs])
    found = {}
    if len(moves):
        ends = pairs[moves]
        guesses = polygon_guesses(metric, ends)
        guesses = [[given[i]] if given[i] else own for i, own in zip(moves, guesses, strict=True)]
        widths = np.array([polygon_widths(metric, pair) for pair in ends])
        solutions = shortest_polygons(metric, ends, widths, guesses, problem.polygon_rtol)
        found = dict(zip(moves.tolist(), solutions, strict=True))
    return [found.get(i) or measured(metric, ends) for i, ends in enumerate(pairs)]


def _is_straight(ends: np.ndarray) -> bool:
    return ends.shape[1] == 1 or np.array_equal(*ends)  # in one dimension, any path covers the line


def solve(problem: Problem, ends: np.ndarray, guess: Route | None = None) -> Solution:
    """The shortest curve found between `ends`, (2, d). Given a `guess`, no other is tried."""
    if problem.is_batched(ends):
        return solve_by_polygons(problem, ends[None], [guess])[0]
    pullback = problem.pullback
    rough = pullback if pullback and pullback.is_rough_along(line(*ends)) else None
    if _is_straight(ends):
        if rough:
            return measured(rough, ends)
        return _measured(problem, ends, straight_offset(ends), converged=True)
    if rough and (ends.shape[1] > 2 or rough.decoder.is_network):
        return solve_by_polygons(problem, ends[None], [guess])[0]

    widths = axis_widths(problem.metric, ends)
    guesses = [guess] if guess else first_guesses(problem.metric, problem.graphs, ends, widths)
    if rough:
        routes: list[Route | None] = [None, *guesses]
        return shortest_polygons(rough, ends[None], widths[None], [routes], problem.rtol)[0]
    if not any(guess.crosses_free_space() for guess in guesses):
        return _shorten(problem, ends, guesses, widths)
    # Where travel is free, a curve can wander for ever. A slight cost makes one curve the shortest.
    floor = np.diag((_FREE_SPACE_COST * guesses[0].length / widths) ** 2)
    best = _shorten(problem.with_floor(floor), ends, guesses, widths)
    return _measured(problem, ends, best.offset, best.converged)


def _shorten(
    problem: Problem, ends: np.ndarray, guesses: list[Route], widths: np.ndarray
) -> Solution:
    """The best spline that the guesses lead to. It is found in units that make the axes alike."""
    units = units_for(widths)
    rescaled = problem.in_units(units)
    guesses = [Route(guess.corners / units, guess.sides) for guess in guesses]
    candidates = _shorten_each(rescaled, ends / units, guesses)
    best = _refine_best(rescaled, ends / units, candidates)
    offset = BSpline(best.offset.t, best.offset.c * units, best.offset.k)
    return replace(best, ends=ends, offset=offset)


def _shorten_each(problem: Problem, ends: np.ndarray, guesses: list[Route]) -> list[Shortening]:
    """Shorten the guesses roughly, except those that would only end where an earlier one does."""
    candidates: list[Shortening] = []
    for guess in guesses:
        curves = (candidate.curve for candidate in candidates)
        if any(slides_into(problem.metric, guess, curve.at, curve.mesh.size) for curve in curves):
            continue
        try:
            candidate = Shortening(problem.lagrangian, problem.rtol, ends, guess)
            candidate.advance(_STAGES[0])
        except InvalidMetric:  # a graph's edge may have jumped a gap in the metric's domain
            if not candidates and guess is guesses[-1]:
                raise
        else:
            candidates.append(candidate)
    return candidates


def _refine_best(problem: Problem, ends: np.ndarray, candidates: list[Shortening]) -> Solution:
    """Drop each candidate once it is clearly longer than another, and finish the shortest."""
    for rtol in _STAGES:
        for candidate in candidates:
            candidate.advance(rtol)
        best = min(candidates, key=lambda candidate: candidate.length)
        candidates = [
            candidate
            for candidate in candidates
            if candidate.length * (1 - _ERROR_MARGIN * candidate.error) <= best.length
        ]
    best.advance(problem.rtol)
    if best.error <= problem.rtol <= POLISHED_RTOL:
        best.polish()
    if best.error > problem.rtol:  # then the mesh's own sum for the length is unsure too
        return _measured(problem, ends, best.curve.offset, best.converged())
    return Solution(ends, best.curve.offset, best.length, best.converged(), best.speeds)


def _measured(problem: Problem, ends: np.ndarray, offset: BSpline, converged: bool) -> Solution:
    length = integrate_along(Curve(ends, offset), problem.speeds)
    return Solution(ends, offset, length, converged)


def report(problem: Problem, solution: Solution) -> Geodesic:
    """The solution at constant speed, with a warning if it has not converged."""
    warn_unless_converged(solution, stacklevel=4)
    return Geodesic(solution, problem.speeds)


def warn_unless_converged(solution: Solution, stacklevel: int = 3) -> None:
    if not solution.converged:
        start, end = solution.ends.tolist()
        warnings.warn(
            f"the geodesic from {start} to {end} did not converge, so its "
            f"length is only an upper bound. {ADVICE}",
            RuntimeWarning,
            stacklevel=stacklevel,
        )
