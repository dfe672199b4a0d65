"""What the two density estimators share: from the caller's rows to regions, peaks and draws.

Each gives only its own sum of kernels. Here that is averaged over a symmetry, and taken without
the kernels of related points, which is how it would look to a new observation.
"""

import math
from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from lib.geometry import InputError, Manifold, Torus
from lib.geometry.errors import checking_input
from lib.geometry.manifolds.torus import look_like_degrees
from lib.geometry.randomness import Seed, as_generator
from lib.learning.density.observations import (
    Observations,
    Rows,
    find_observations,
    refuse_coded_zeros,
    warn_of_lost_detail,
)
from lib.learning.density.regions import find_level, find_modes
from lib.learning.density.symmetry import find_symmetry
from lib.learning.dependence import checked_order
from lib.learning.validation import checked_data, field_of

# A RandomState gives a seed below this, the bound that its `randint` takes on every platform.
_SEED_BOUND = 2**31 - 1
# A weight this near a whole number is one, unless it is so large that rounding error hides that.
_WHOLE, _LARGEST_COUNT = 1e-6, 1e9


class DensityEstimator(DensityMixin, BaseEstimator, ABC):
    """The base of `ManifoldKDE` and `AdaptiveKDE`."""

    manifold: Manifold
    symmetry: str | None

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log density, shape (M,), at points of shape (M, D); −inf where no kernel reaches."""
        check_is_fitted(self)
        return self._log_density(self._checked_points(X, reset=False))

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
        check_is_fitted(self)
        if not isinstance(n_samples, Integral) or n_samples < 1:
            raise InputError(f"n_samples must be a whole number, at least 1, got {n_samples!r}")
        if isinstance(random_state, np.random.RandomState):
            random_state = random_state.randint(_SEED_BOUND)
        rng = as_generator(random_state)
        drawn = self._draw(n_samples, rng)
        if len(self._symmetry) == 1:
            return drawn
        chosen = rng.integers(len(self._symmetry), size=n_samples)
        return self._symmetry.images(drawn)[chosen, np.arange(n_samples)]

    def level(self, mass: ArrayLike) -> Any:
        """The density above which the share `mass` of new points falls.

        The region where the estimate is above it is the smallest that holds this share. It is a
        quantile of the training points' densities, each without its own kernel and those of the
        points related to it, and it allows for a track with few independent stretches. With fewer
        than 50 distinct points, it is the level above which the estimate itself has that mass.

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
        return find_level(mass, self._observations(), self._left_out, self._at_own_draws)

    def modes(self, *, significance: float = 3.0) -> np.ndarray:
        """The peaks of the estimate that stand out from its noise, highest first.

        They are sought from 2,000 of the points, so a hill with under 0.3% of them may be missed.
        Under a crystal's point group they are sought from as few as 500.

        Parameters
        ----------
        significance : float
            A peak counts if it rises this many standard errors above the pass that leads to a
            higher one. With 0, every ripple that the search meets counts.

        Returns
        -------
        array of shape (M, D)
            One point a row. The highest peak is always there. Of a peak's `images` only one is
            given: an axis's lower end, an angle below π, or the rotation nearest the identity.
        """
        found = self._observations()
        return find_modes(
            self._symmetry,
            found,
            self._log_density,
            self._log_variance,
            self._left_out,
            significance,
        )

    def images(self, X: ArrayLike) -> np.ndarray:
        """The G points that the symmetry makes of each of M, itself first: shape (G, M, D)."""
        check_is_fitted(self)
        return self._symmetry.images(self._checked_points(X, reset=False))

    @property
    def memory_(self) -> int:
        """Rows this near in time were left out together; 0 for independent rows, and for groups."""
        dependence = self._observations().dependence
        return dependence.window if dependence else 0

    @property
    def n_independent_(self) -> float:
        """How many independent points the rows are worth, given weights, repeats and dependence."""
        return self._observations().independent_count

    @property
    def groups_(self) -> np.ndarray:
        """A label for each row, shared by repeats, a group or a stretch of time; −1 at weight 0.

        To score the estimate fairly, keep each label on one side of a split.
        """
        found = self._observations()
        labels = np.full(len(self._used), -1)
        labels[self._used] = found.stretches[found.index]
        return labels

    @abstractmethod
    def _log_sum(self, queries: np.ndarray, kept: np.ndarray | None = None) -> np.ndarray:
        """The log density before symmetry, from all the observations or those marked `kept`."""

    @abstractmethod
    def _log_sum_without(self, queries: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The same, with each query's `own` observation left out."""

    @abstractmethod
    def _log_sum_variance(self, queries: np.ndarray) -> np.ndarray:
        """The logarithm of that density's variance, if the observations are independent."""

    @abstractmethod
    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Independent points from that density."""

    def _read(self, X: Any, sample_weight: Any, groups: Any, times: Any) -> Rows:
        """Check and keep the rows that have weight. A reader's record brings its own options."""
        name = field_of(X, "symmetry") if self.symmetry is None else self.symmetry
        self._symmetry = find_symmetry(self.manifold, name)
        if sample_weight is None:
            sample_weight = field_of(X, "weights")
        points = self._checked_points(X, copy=True)
        weights = check_weights(sample_weight, len(points))
        counts = np.ones(len(points)) if sample_weight is None else _as_counts(sample_weight)
        order = checked_order(X, len(points), groups, times)
        self._used = weights > 0
        used = slice(None) if self._used.all() else self._used
        self._rows = Rows(points[used], weights[used], counts[used], order[used])
        self._found: Observations | None = None
        return self._rows

    def _checked_points(self, X: ArrayLike, **options: Any) -> np.ndarray:
        points = checked_data(self, X, dtype=float, **options)
        if isinstance(self.manifold, Torus) and look_like_degrees(points):
            raise InputError(
                f"the angles reach {abs(points).max():.4g}, as if they were in degrees, but Torus "
                "takes radians: convert them with np.radians, or if they are radians, reduce them "
                "modulo 2π"
            )
        return self.manifold.check_points(points)

    def _observations(self) -> Observations:
        """They are found when first needed, since a given bandwidth can do without."""
        check_is_fitted(self)
        if self._found is None:
            self._found = find_observations(self._symmetry, self._rows)
        return self._found

    def _observations_for_tuning(self) -> Observations:
        found = self._found = find_observations(self._symmetry, self._rows)
        refuse_coded_zeros(self._symmetry, self._rows, found)
        if len(found.points) > 1:
            warn_of_lost_detail(found, self._rows)
        self.rounding_ = float(found.steps.max())
        return found

    def _averaged(self, log_function: Any, queries: np.ndarray, *arguments: Any) -> np.ndarray:
        logs = [log_function(image, *arguments) for image in self._symmetry.images(queries)]
        return np.logaddexp.reduce(logs) - math.log(len(logs))

    def _log_density(self, queries: np.ndarray) -> np.ndarray:
        return self._averaged(self._log_sum, queries)

    def _log_variance(self, queries: np.ndarray) -> np.ndarray:
        return self._averaged(self._log_sum_variance, queries) - math.log(len(self._symmetry))

    def _left_out(self, rows: np.ndarray) -> np.ndarray:
        """The log density of these observations, each without itself and those related to it."""
        found = self._observations()
        points = found.points[rows]
        if found.dependence is None:
            return self._averaged(self._log_sum_without, points, rows)
        logs = np.empty(len(rows))
        for held_out, kept in found.dependence.folds():
            if (here := held_out[rows]).any():
                logs[here] = self._averaged(self._log_sum, points[here], kept)
        return logs

    def _at_own_draws(self, count: int) -> np.ndarray:
        return self._log_density(self.sample(count, random_state=0))


def check_manifold(manifold: object) -> None:
    if not isinstance(manifold, Manifold):
        raise InputError(
            f"manifold must be an instance of Manifold, such as Sphere(2), got {manifold!r}"
        )
    for name in "dim", "injectivity_radius":
        if not getattr(manifold, name, 0) > 0:
            raise InputError(f"{type(manifold).__name__} must set {name} to a positive number")


def _as_counts(sample_weight: ArrayLike) -> np.ndarray:
    """Weights that are whole numbers, or whole multiples of the least; otherwise ones."""
    given = np.asarray(sample_weight, float)
    least = given[given > 0].min()
    for unit in 1.0, least:
        if unit <= least and given.max() < _LARGEST_COUNT * unit:
            counts = np.round(given / unit)
            if abs(given / unit - counts).max() < _WHOLE:
                return counts
    return np.ones(len(given))


def check_weights(sample_weight: ArrayLike | None, count: int) -> np.ndarray:
    """Weights that sum to 1."""
    with checking_input():
        weights = np.ones(count) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != (count,):
        raise InputError(f"sample_weight must have shape ({count},), got {weights.shape}")
    if not (np.all(np.isfinite(weights) & (weights >= 0)) and weights.any()):
        raise InputError("sample_weight must be finite, not negative, and not all zero")
    weights = weights / weights.max()  # or their sum could overflow
    return weights / weights.sum()
