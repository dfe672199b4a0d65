"""Curves of least expected length, ∫ E‖Jċ‖ dt, under a Gaussian process or an ensemble."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from lib.geometry import Curve, Geodesic, InputError, length
from lib.geometry.geodesics.geodesic import Problem, report, solve, solve_by_polygons
from lib.geometry.geodesics.graphs import Route
from lib.geometry.geodesics.solution import Solution
from lib.stochastic.decoders import EnsembleMetric, ExpectedLength
from lib.stochastic.expected_speed import expected_speed_lagrangian
from lib.stochastic.gp_metric import GPMetric, posterior_of
from lib.stochastic.posterior import in_blocks

_DEFAULT_RTOL = 1e-7
_GUESS_TIMES = np.linspace(0, 1, 65)


def expected_geodesic(
    metric: GPMetric | EnsembleMetric,
    start: ArrayLike,
    end: ArrayLike,
    *,
    rtol: float | None = None,
) -> Geodesic:
    r"""The curve of least expected length between two latent points.

    .. math:: \min_c \int_0^1 \mathrm E \|J \dot c\| \; dt

    `geodesic` minimises the upper bound ∫ √(E‖Jċ‖²) dt instead, which is quicker, and nearly the
    same unless there are few outputs. The search is the same for both.

    Parameters
    ----------
    metric : GPMetric or EnsembleMetric
        It gives the law of the Jacobian J.
    start, end : array_like of shape (d,)
        The end points.
    rtol : float, optional
        The relative error in length to aim for, from 1e-13 to 1e-4. The default is 1e-7, or for an
        ensemble that of a polygon in `geodesic`.

    Returns
    -------
    Geodesic
        Its `length` is the expected length, and its expected speed is constant.

    Raises
    ------
    InputError
        If `metric` is of another kind, or another argument is malformed.

    Warns
    -----
    RuntimeWarning
        If the search fails. The best curve found is returned, with `converged` false.

    References
    ----------
    Pouplin, Eklund, Ek and Hauberg, "Identifying latent distances with Finslerian geometry",
    Transactions on Machine Learning Research, 2023. They show that E‖Jv‖ is a Finsler metric.

    Examples
    --------
    >>> import GPy
    >>> import numpy as np
    >>> from lib.geometry import geodesic
    >>> from lib.stochastic import GPMetric, expected_geodesic
    >>> z = np.random.default_rng(0).normal(size=(20, 2))
    >>> model = GPy.models.GPRegression(z, np.sin(z), noise_var=0.1)
    >>> metric = GPMetric(model)
    >>> best = expected_geodesic(metric, z[0], z[2])
    >>> best.length < metric.expected_length(geodesic(metric, z[0], z[2]))
    True
    """
    if isinstance(metric, EnsembleMetric):
        return _for_ensemble(metric, start, end, rtol)
    if not isinstance(metric, GPMetric):
        kind = type(metric).__name__
        raise InputError(f"metric must be a GPMetric or an EnsembleMetric, got {kind}")
    posterior = posterior_of(metric)
    lagrangian = partial(in_blocks, posterior, partial(expected_speed_lagrangian, posterior))
    problem = Problem(metric, _DEFAULT_RTOL if rtol is None else rtol, lagrangian)
    return report(problem, solve(problem, problem.checked_ends(start, end)))


def _for_ensemble(
    metric: EnsembleMetric, start: ArrayLike, end: ArrayLike, rtol: float | None
) -> Geodesic:
    """The geodesic of the expected metric is nearly right, so it is the start, and the fallback."""
    bound = Problem(metric, rtol)
    first = solve(bound, bound.checked_ends(start, end))
    expected, curve = ExpectedLength(metric), Curve(first.ends, first.offset)
    problem, corners = Problem(expected, rtol), curve(_GUESS_TIMES)
    guess = Route(corners, expected.chord_lengths(corners, expected.images(corners)))
    (second,) = solve_by_polygons(problem, first.ends[None], [guess])
    found = [_measured(expected, solution) for solution in (first, second)]
    return report(problem, min(found, key=lambda solution: solution.length))


def _measured(expected: ExpectedLength, solution: Solution) -> Solution:
    curve = Curve(solution.ends, solution.offset)
    if not expected.is_rough_along(curve):
        return replace(solution, length=length(expected, curve), speeds=None, chords=None)
    u, pieces = expected.pieces(curve)
    return replace(solution, length=float(pieces.sum()), chords=(u, pieces))
