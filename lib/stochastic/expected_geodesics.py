"""Curves of least expected length under a Gaussian process posterior."""

from functools import partial

from numpy.typing import ArrayLike

from lib.geometry import Geodesic
from lib.geometry.geodesics.geodesic import Problem, report, solve
from lib.stochastic.expected_speed import expected_speed_lagrangian
from lib.stochastic.gp_metric import GPMetric, posterior_of
from lib.stochastic.posterior import in_blocks


def expected_geodesic(
    metric: GPMetric, start: ArrayLike, end: ArrayLike, *, rtol: float = 1e-7
) -> Geodesic:
    r"""The curve of least expected length between two latent points.

    .. math:: \min_c \int_0^1 \mathrm E \|J \dot c\| \; dt

    `geodesic` minimises the upper bound ∫ √(E‖Jċ‖²) dt instead, which is quicker, and nearly the
    same unless there are few outputs. The search is the same for both.

    Parameters
    ----------
    metric : GPMetric
        It gives the law of the Jacobian J.
    start, end : array_like of shape (d,)
        The end points.
    rtol : float, default 1e-7
        The relative error in length to aim for, from 1e-13 to 1e-4.

    Returns
    -------
    Geodesic
        Its `length` is the expected length, and its expected speed is constant.

    Raises
    ------
    InputError
        If `metric` is not a `GPMetric`, or another argument is malformed.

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
    posterior = posterior_of(metric)
    lagrangian = partial(expected_speed_lagrangian, posterior)
    problem = Problem(metric, rtol, partial(in_blocks, posterior, lagrangian))
    solution = solve(problem, problem.checked_ends(start, end))
    return report(problem, solution)
