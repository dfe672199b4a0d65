"""Checks of what the caller gives to either density estimator."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from lib.geometry import InputError, Manifold
from lib.geometry.errors import checking_input
from lib.geometry.randomness import Seed, as_generator
from lib.learning.validation import checked_data, field_of

# A RandomState gives a seed below this, the bound that its `randint` takes on every platform.
_SEED_BOUND = 2**31 - 1
# A weight this near a whole number is one, unless it is so large that rounding error hides that.
_WHOLE, _LARGEST_COUNT = 1e-6, 1e9


def check_manifold(manifold: object) -> None:
    if not isinstance(manifold, Manifold):
        raise InputError(
            f"manifold must be an instance of Manifold, such as Sphere(2), got {manifold!r}"
        )
    for name in "dim", "injectivity_radius":
        if not getattr(manifold, name, 0) > 0:
            raise InputError(f"{type(manifold).__name__} must set {name} to a positive number")


def check_training(
    estimator: Any, X: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points, weights that sum to 1, and how many equal rows each may stand for."""
    if sample_weight is None:
        sample_weight = field_of(X, "weights")
    points = estimator.manifold.check_points(checked_data(estimator, X, dtype=float, copy=True))
    weights = check_weights(sample_weight, len(points))
    counts = np.ones(len(points)) if sample_weight is None else _as_counts(sample_weight)
    return points, weights, counts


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


def check_queries(estimator: Any, X: ArrayLike) -> np.ndarray:
    check_is_fitted(estimator)
    return estimator.manifold.check_points(checked_data(estimator, X, dtype=float, reset=False))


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


def check_sampling(estimator: Any, n_samples: int, random_state: Seed) -> np.random.Generator:
    """The generator that `sample` draws from."""
    check_is_fitted(estimator)
    if not isinstance(n_samples, Integral) or n_samples < 1:
        raise InputError(f"n_samples must be a whole number, at least 1, got {n_samples!r}")
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(_SEED_BOUND)
    return as_generator(random_state)
