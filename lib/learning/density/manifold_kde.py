"""Pelletier's estimator, with scikit-learn's interface."""

import math
import warnings
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from lib.geometry import InputError, Manifold
from lib.geometry.manifolds.manifold import direction, tangent_frames
from lib.geometry.randomness import Seed
from lib.learning.density.cross_validation import cross_validate, squared_norm
from lib.learning.density.estimator import (
    check_manifold,
    check_queries,
    check_sampling,
    check_training,
    check_weights,
)
from lib.learning.density.observations import Observations, find_observations, warn_of_lost_detail
from lib.learning.density.pelletier import POWERS, FastSum, Kernel, log_density
from lib.learning.density.regions import find_level, find_modes
from lib.learning.density.shortcuts import shortcuts_of
from lib.learning.neighbours import spatial_order
from lib.learning.resolution import some_rows

# What is left of a density without its own kernel is rounding error, below this share of that.
_ALONE = 1e-9
# Unevenness is measured at this many points, from the sparsest and the most crowded part of them.
_POINTS_CHECKED, _PART = 200, 0.2
# Where the density is worth fewer kernels' peaks than this, its noise is about as large as itself.
_FEW_KERNELS = 2
# In a small sample that is so everywhere. It is uneven if elsewhere points lie this much closer.
_UNEVEN = 3.0


class ManifoldKDE(DensityMixin, BaseEstimator):
    r"""Pelletier's kernel estimate of a density with respect to the Riemannian volume.

    .. math:: \hat f(x) = \sum_i \frac{w_i}{h^d \, \theta(r_i)} K(r_i / h),

    where :math:`r_i` is the distance from x to the i-th point, θ is the manifold's volume density,
    and the weights sum to 1. Its mass is exactly 1, and it is 0 farther than h from every point.

    Parameters
    ----------
    manifold : Manifold
        Where the points lie. A subclass of your own takes a slower, general path.
    bandwidth : float or "cv"
        h, the radius of each kernel in the units of the manifold's distance, at most the
        injectivity radius. "cv" minimises the leave-one-out estimate of the integrated squared
        error. To steady the choice it does so for a third of the sample size, from the pairs among
        at most 20,000 points (1,000 on the general path), and rescales by the law
        h ∝ N^(−1/(d + 4)). It counts exact and near repeats of a point as one heavier point.
        Rounded angles on a circle or torus, and rounded latitudes and longitudes, are first spread
        evenly over their cells. With a number, the kernels sit on the rows as given.
    kernel : "epanechnikov", "biweight", "triweight" or "tophat"
        K(u) is proportional to (1 − u²) to the power 1, 2, 3 or 0, for u < 1.

    Attributes
    ----------
    bandwidth_ : float
        The bandwidth in use.
    rounding_ : float
        The largest step, in radians, over which rounded angles were spread; otherwise 0.

    Notes
    -----
    `score` is a least-squares score, in units of density. That of `AdaptiveKDE` is a mean log
    density, so the two cannot be compared. A pickled estimator loads only in the same version.

    References
    ----------
    N. Verma, "Advances in Manifold Learning", slides of a talk, 2008.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import Sphere
    >>> from lib.learning import ManifoldKDE
    >>> kde = ManifoldKDE(Sphere(2), bandwidth=1.0).fit([[0, 0, 1]])
    >>> np.exp(kde.score_samples([[0, 0, 1], [1, 0, 0]])) * np.pi
    array([2., 0.])
    """

    def __init__(
        self, manifold: Manifold, *, bandwidth: float | str = "cv", kernel: str = "epanechnikov"
    ) -> None:
        self.manifold = manifold
        self.bandwidth = bandwidth
        self.kernel = kernel

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Put a kernel on each point.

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
        ManifoldKDE
            This estimator.

        Raises
        ------
        InputError
            If a point is off the manifold, the bandwidth is past the injectivity radius, or "cv"
            has fewer than 2 distinct points.

        Warns
        -----
        UserWarning
            If "cv" finds that rounding or repeats leave the estimate much too smooth, or that
            the density is too uneven for one bandwidth; or if angles look like degrees.
        """
        check_manifold(self.manifold)
        points, weights, counts = check_training(self, X, sample_weight)
        if self.kernel not in list(POWERS):
            raise InputError(f"kernel must be one of {', '.join(POWERS)}, got {self.kernel!r}")
        used = weights > 0
        points, weights, counts = points[used], weights[used], counts[used]

        found = None
        self.rounding_ = 0.0
        if isinstance(self.bandwidth, str) and self.bandwidth == "cv":
            found = find_observations(self.manifold, points, weights, counts)
            best = cross_validate(self.manifold, found.points, found.weights, POWERS[self.kernel])
            warn_of_lost_detail(found, points, weights)
            # A kernel narrower than a cell would draw the cells' edges.
            self.bandwidth_ = max(best, float(found.steps.min()))
            self.rounding_ = float(found.steps.max())
            if self.rounding_:
                points, weights, counts = found.points, found.weights, np.ones(len(found.points))
        else:
            self.bandwidth_ = self._given_bandwidth()

        order = spatial_order(points)
        self._points, self._weights = points.take(order, axis=0), weights[order]
        self._counts = counts[order]
        self._kernel = Kernel(self.manifold, self.bandwidth_, POWERS[self.kernel])
        self._fast_sum = None
        shortcuts = shortcuts_of(self.manifold)
        if shortcuts is not None:
            self._fast_sum = FastSum(shortcuts, self._kernel, self._points, self._weights)
        if found is not None:
            self._warn_if_uneven(found)
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log density, shape (M,), at points of shape (M, D); −inf where no kernel reaches."""
        return self._log_density(check_queries(self, X))

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Twice the mean density on `X`, less the integral of its square; higher is better.

        On held-out points this is a constant minus the integrated squared error, on average.
        Unlike the mean log density that `AdaptiveKDE.score` returns, it stays finite when a point
        lies outside every kernel. On the general path the integral has about three right digits.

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
            The score, in units of density.
        """
        logs = self.score_samples(X)
        mean = float(check_weights(sample_weight, len(logs)) @ np.exp(logs))
        return 2 * mean - squared_norm(self._kernel, self._points, self._weights)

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
        centres = self._points[chosen]
        radii = self._kernel.radii(n_samples, rng)
        shortcuts = shortcuts_of(self.manifold)
        if shortcuts is not None:
            return shortcuts.scatter(centres, radii, rng)

        used, index = np.unique(chosen, return_inverse=True)
        frames = tangent_frames(self.manifold, self._points[used], self._points, self.bandwidth_)
        steps = radii[:, None] * direction(rng.normal(size=(n_samples, self.manifold.dim)))
        return self.manifold.exp(centres, np.einsum("nd,ndc->nc", steps, frames[index]))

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

        Warns
        -----
        UserWarning
            If the level is 0, because too many points lie outside every other point's kernel.
        """
        check_is_fitted(self)
        found = self._observations()
        return find_level(mass, found.weights, partial(self._left_out, found), self._at_own_draws)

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
        found = self._observations()
        # The variance is about f ∫K² Σw², and in flat space ∫K² is this share of the peak.
        half, power = self.manifold.dim / 2, self._kernel.power
        log_square = self._kernel.log_peak + betaln(half, 2 * power + 1) - betaln(half, power + 1)
        log_factor = log_square + math.log(np.sum(found.weights**2))

        def log_variance(points: np.ndarray) -> np.ndarray:
            return self._log_density(points) + log_factor

        left_out = partial(self._left_out, found)
        return find_modes(
            self.manifold, found.points, self._log_density, log_variance, left_out, significance
        )

    def _log_density(self, queries: np.ndarray) -> np.ndarray:
        if self._fast_sum is None:
            return log_density(self._kernel, self._points, self._weights, queries)
        return self._fast_sum.log_density(queries)

    def _left_out(self, found: Observations, rows: np.ndarray) -> np.ndarray:
        """The log density of these observations, each without its own kernel."""
        own, log_peak = found.weights[rows], self._kernel.log_peak
        others = np.exp(self._log_density(found.points[rows]) - log_peak) - own
        logs = np.full(len(rows), -np.inf)
        reached = others > _ALONE * own
        logs[reached] = log_peak + np.log(others[reached] / (1 - own[reached]))
        return logs

    def _warn_if_uneven(self, found: Observations) -> None:
        """Warn if the bandwidth suits a crowded part, and leaves a sparse part as lone bumps."""
        logs = self._left_out(found, some_rows(len(found.points), _POINTS_CHECKED))
        overlaps = np.exp(logs - self._kernel.log_peak) / np.sum(found.weights**2)
        sparse, crowded = np.quantile(overlaps, [_PART, 1 - _PART])
        # On a line, chance alone bunches points so much that the plane's standard is applied.
        closer = (crowded / _FEW_KERNELS) ** (1 / max(self.manifold.dim, 2))
        if sparse < _FEW_KERNELS and closer > _UNEVEN:
            warnings.warn(
                "the density is too uneven for one bandwidth: the one chosen suits the crowded "
                f"parts, and over {_PART:.0%} of the points lie where the estimate is mostly "
                "noise. Use AdaptiveKDE",
                stacklevel=3,
            )

    def _at_own_draws(self, count: int) -> np.ndarray:
        return self._log_density(self.sample(count, random_state=0))

    def _observations(self) -> Observations:
        return find_observations(self.manifold, self._points, self._weights, self._counts)

    def _given_bandwidth(self) -> float:
        if not (isinstance(self.bandwidth, Real) and 0 < float(self.bandwidth) < math.inf):
            raise InputError(f'bandwidth must be "cv" or a positive number, got {self.bandwidth!r}')
        bandwidth = float(self.bandwidth)
        if bandwidth > self.manifold.injectivity_radius:
            raise InputError(
                f"bandwidth {bandwidth} is past the injectivity radius of {self.manifold}, "
                f"{self.manifold.injectivity_radius:.6g}; bandwidths are distances, "
                "so angles are in radians"
            )
        return bandwidth
