"""A kernel density estimator for clustered data, with a bandwidth for each point."""

import math
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from lib.geometry import InputError, Manifold
from lib.geometry.randomness import Seed
from lib.learning.density.estimator import (
    check_manifold,
    check_queries,
    check_sampling,
    check_training,
    check_weights,
)
from lib.learning.density.observations import find_observations, warn_of_lost_detail
from lib.learning.density.regions import find_level, find_modes
from lib.learning.density.shortcuts import shortcuts_of
from lib.learning.density.tailed_kernel import TailedKernel, tailed_kernel, tune
from lib.learning.neighbours import row_blocks

# Bandwidths are rounded to a grid, so that each distinct one can be normalised exactly.
# This spacing moves none by much more than 2%.
_LEVELS_AN_OCTAVE = 16


class AdaptiveKDE(DensityMixin, BaseEstimator):
    r"""A density estimate with local bandwidths and heavy tails, which tunes itself.

    .. math::

        \hat f(x) = \frac{b}{\mathrm{Vol}}
            + (1 - b) \sum_i \frac{w_i}{Z_i} \left(1 + \frac{c_i^2}{h_i^2}\right)^{-p}.

    Here :math:`c_i` is the chord 2 sin(r/2) of the distance r from x to the i-th point (on a torus,
    the angles' squared chords are added), and :math:`Z_i` gives that kernel mass 1. The bandwidth
    :math:`h_i` is a constant times powers of the chords to the point's 1st, 3rd, 9th, 27th and 81st
    distinct neighbours. That constant, those powers, p and b maximise the leave-one-out likelihood
    of the training data. Exact and near repeats of a point count as one heavier point. Rounded
    angles on a circle or torus, and rounded latitudes and longitudes, are first spread evenly over
    their cells. In hyperbolic space the chord is 2 sinh(r/2), and b is 0.

    The estimate is positive everywhere and has mass 1. Evaluating it takes time proportional to
    the number of points times the number of queries.

    Parameters
    ----------
    manifold : Sphere, Torus, SO3 or Hyperbolic
        Where the points lie. Other manifolds lack the closed form of :math:`Z_i`.

    Attributes
    ----------
    bandwidths_ : array of shape (N,)
        :math:`h_i` for each training row; NaN for a row of weight 0. A kernel falls to half its
        peak at the chord :math:`h_i \sqrt{2^{1/p} - 1}`.
    bandwidth_ : float
        Their median.
    power_ : float
        The power p. Near d/2 (in hyperbolic space, d − 1) the tails are heavy; far above it the
        kernels are nearly Gaussian.
    background_ : float
        b, the share of the mass that is spread uniformly.
    groups_ : array of shape (N,)
        A label that repeats of one observation share; −1 for a row of weight 0. To score the
        estimate fairly, keep each group on one side of a split.
    rounding_ : float
        The largest step, in radians, over which rounded angles were spread; otherwise 0.

    Notes
    -----
    `score` is a mean log density. That of `ManifoldKDE` is a least-squares score, so the two cannot
    be compared. A pickled estimator loads only in the same version.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import Torus
    >>> from lib.learning import AdaptiveKDE
    >>> angles = np.random.default_rng(0).vonmises(0, 4, size=(300, 1))
    >>> kde = AdaptiveKDE(Torus(1)).fit(angles)
    >>> grid = np.linspace(0, 2 * np.pi, 500, endpoint=False)[:, None]
    >>> density = np.exp(kde.score_samples(grid))
    >>> print(round(2 * np.pi * density.mean(), 6))
    1.0
    """

    def __init__(self, manifold: Manifold) -> None:
        self.manifold = manifold

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Tune a kernel for each point.

        Parameters
        ----------
        X : array of shape (N, D)
            Points of the manifold, one a row.
        y : None
            Ignored.
        sample_weight : array of shape (N,), optional
            Weights, not negative, on any scale. On rounded angles, whole numbers are counts.

        Returns
        -------
        AdaptiveKDE
            This estimator.

        Raises
        ------
        InputError
            If the manifold is not one of the four, a point is off it, or fewer than 3 points are
            distinct.

        Warns
        -----
        UserWarning
            If rounding or repeats leave the estimate much too smooth, or if angles look
            like degrees.
        """
        self._kernel = _checked_kernel(self.manifold)
        points, weights, counts = check_training(self, X, sample_weight)
        used = weights > 0
        points, weights, counts = points[used], weights[used], counts[used]
        found = find_observations(self.manifold, points, weights, counts)
        if len(found.points) < 3:
            raise InputError(
                f"AdaptiveKDE needs at least 3 distinct points, got {len(found.points)}"
            )
        warn_of_lost_detail(found, points, weights)
        self._points, self._weights = found.points, found.weights
        self._centres = self._kernel.locate(found.points)

        tuning = tune(self._kernel, self._centres, found.weights, float(found.steps.min()))
        self.power_, self.background_ = tuning.power, tuning.background
        steps = np.round(_LEVELS_AN_OCTAVE * np.log2(tuning.bandwidths))
        rounded = 2 ** (steps / _LEVELS_AN_OCTAVE)
        self._levels, self._level_of = np.unique(rounded, return_inverse=True)
        log_masses = self._kernel.log_mass(self._levels, self.power_)[self._level_of]
        self._log_peaks = np.log((1 - self.background_) * found.weights) - log_masses

        self.groups_ = np.full(len(used), -1)
        self.groups_[used] = found.index
        self.bandwidths_ = np.where(used, rounded[self.groups_], np.nan)
        self.bandwidth_ = float(np.median(self.bandwidths_[used]))
        self.rounding_ = float(found.steps.max())
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log density, shape (M,), at points of shape (M, D)."""
        return self._log_density(check_queries(self, X))

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """The mean log density on `X`; higher is better.

        It cannot be compared with `ManifoldKDE.score`, which is a least-squares score.

        Parameters
        ----------
        X : array of shape (N, D)
            Points of the manifold, one a row.
        y : None
            Ignored.
        sample_weight : array of shape (N,), optional
            Weights, not negative, on any scale.

        Returns
        -------
        float
            The score, in nats a point.
        """
        logs = self.score_samples(X)
        return float(check_weights(sample_weight, len(logs)) @ logs)

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> np.ndarray:
        """Draw independent points from the estimate.

        Parameters
        ----------
        n_samples : int
            How many.
        random_state : int, Generator, RandomState or None
            The source of randomness.

        Returns
        -------
        array of shape (n_samples, D)
            One point a row.
        """
        rng = check_sampling(self, n_samples, random_state)
        chosen = rng.choice(len(self._points), n_samples, p=self._weights)
        drawn = self._points[chosen]
        if self.background_:
            # Start from the uniform background, and replace the draws that come from a kernel.
            drawn = self.manifold.sample(n_samples, rng)  # type: ignore[attr-defined]
        from_kernel = rng.random(n_samples) >= self.background_
        levels = self._level_of[chosen]
        for level in np.unique(levels[from_kernel]):
            rows = from_kernel & (levels == level)
            centres = self._points[chosen[rows]]
            drawn[rows] = self._kernel.draw(centres, float(self._levels[level]), self.power_, rng)
        return drawn

    def level(self, mass: ArrayLike) -> Any:
        """The density above which the share `mass` of new points falls.

        The region where the estimate is above it is the smallest that holds this share. It is a
        quantile of the training points' densities, each without its own kernel. With fewer than
        50 distinct points, it is the level above which the estimate itself has that mass.

        Parameters
        ----------
        mass : float or array
            Strictly between 0 and 1, such as 0.95.

        Returns
        -------
        float or array
            A density, not its logarithm, for each share.
        """
        check_is_fitted(self)
        return find_level(mass, self._weights, self._left_out, self._at_own_draws)

    def modes(self, *, significance: float = 3.0) -> np.ndarray:
        """The peaks of the estimate that stand out from its noise, highest first.

        They are sought from 2,000 of the points, so a hill with under 0.3% of them may be missed.

        Parameters
        ----------
        significance : float
            A peak counts if it rises this many standard errors above the pass that leads to a
            higher one. With 0, every ripple that the search meets counts.

        Returns
        -------
        array of shape (M, D)
            One point a row. The highest peak is always there.
        """
        check_is_fitted(self)
        log_variance = partial(self._log_sum, exponent=2)  # each kernel's term varies as its square
        return find_modes(
            self.manifold,
            self._points,
            self._log_density,
            log_variance,
            self._left_out,
            significance,
        )

    def _log_density(self, queries: np.ndarray) -> np.ndarray:
        return self._with_background(self._log_sum(queries))

    def _left_out(self, rows: np.ndarray) -> np.ndarray:
        """The log density of these points, each without its own kernel."""
        others = self._log_sum(self._points[rows], without=rows)
        return self._with_background(others - np.log1p(-self._weights[rows]))

    def _at_own_draws(self, count: int) -> np.ndarray:
        return self._log_density(self.sample(count, random_state=0))

    def _with_background(self, logs: np.ndarray) -> np.ndarray:
        if not self.background_:
            return logs
        return np.logaddexp(logs, math.log(self.background_) - math.log(self.manifold.volume))

    def _log_sum(
        self, queries: np.ndarray, *, exponent: int = 1, without: np.ndarray | None = None
    ) -> np.ndarray:
        """log Σ (peak · (1 + c²/h²)^(−p))^exponent, `without` one kernel for each query."""
        queries = self._kernel.locate(queries)
        inverse_squares = self._levels[self._level_of] ** -2
        log_peaks = exponent * self._log_peaks
        logs = np.empty(len(queries))
        for rows in row_blocks(len(queries), len(self._centres)):
            # Step by step in place, which saves the copies.
            terms = self._kernel.squared_chords(queries[rows], self._centres)
            terms *= inverse_squares
            terms += 1
            np.log(terms, out=terms)
            terms *= -exponent * self.power_
            terms += log_peaks
            if without is not None:
                terms[np.arange(len(terms)), without[rows]] = -np.inf
            largest = terms.max(axis=1)
            terms -= largest[:, None]
            logs[rows] = largest + np.log(np.exp(terms, out=terms).sum(axis=1))
        return logs


def _checked_kernel(manifold: Manifold) -> TailedKernel:
    check_manifold(manifold)
    shortcuts = shortcuts_of(manifold)
    if shortcuts is None:
        raise InputError(
            "AdaptiveKDE needs the mass of its kernel in closed form, which it has only for the "
            f"geometry of Sphere, Torus, SO3 and Hyperbolic: on {manifold}, use ManifoldKDE"
        )
    kernel = tailed_kernel(shortcuts)
    if kernel.is_compact and not 0 < manifold.volume < math.inf:
        raise InputError(f"the volume of {manifold} is out of a float's range")
    return kernel
