"""Latent points for new rows: for each y, the z that minimises ‖y − E f(z)‖².

The decoder folds, so that sum has many local minima. We descend from the latent points of several
similar fitted rows, by damped Gauss–Newton steps, and keep the best.
"""

from dataclasses import replace

import numpy as np
from sklearn.neighbors import NearestNeighbors

from lib.geometry.arrays import TINY, slices
from lib.stochastic.posterior import Posterior, in_blocks

_STARTS = 8
_MOST_STEPS = 60
_LEAST_GAIN = 1e-9  # a share of the squared error; a step that changes it less ends the descent
_FIRST_DAMPING, _DAMPING_FACTOR = 1e-2, 5  # in units of the prior's metric
_BLOCK_ENTRIES = 2**18  # kernel derivatives held at once


def encode(posterior: Posterior, Y: np.ndarray) -> np.ndarray:
    """Latent points (N, d) for rows (N, D)."""
    if not len(Y):
        return np.empty((0, posterior.points.shape[1]))
    # The decoder moves only within the span of its weights, so the rest of y cannot matter.
    span, weights = np.linalg.qr(posterior.weights.T)
    targets = (Y - posterior.offsets) @ span
    posterior = replace(posterior, weights=weights.T)

    fitted = in_blocks(posterior, posterior.kernel_values, posterior.points) @ posterior.weights
    count = min(_STARTS, len(fitted))
    _, similar = NearestNeighbors(n_neighbors=count).fit(fitted).kneighbors(targets)

    latent = []
    for rows in slices(len(Y), _BLOCK_ENTRIES // (count * posterior.inputs.size)):
        starts = posterior.points[similar[rows].ravel()]
        ends, errors = _descend(posterior, np.repeat(targets[rows], count, axis=0), starts)
        best = errors.reshape(-1, count).argmin(axis=1)
        latent.append(ends[count * np.arange(len(best)) + best])
    return np.concatenate(latent)


def _descend(
    posterior: Posterior, targets: np.ndarray, z: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each z moved to a local minimum of its squared error, and that error."""

    def residuals(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        return targets[rows] - posterior.kernel_values(points) @ posterior.weights

    prior = posterior.variance_factors.sum() * posterior.prior_gradient_variances
    ridge = np.diag(np.where(prior > 0, prior, 1))
    active = np.arange(len(z))
    misses = residuals(active, z)
    errors, damping = np.sum(misses**2, axis=1), np.full(len(z), _FIRST_DAMPING)
    for _ in range(_MOST_STEPS):
        gradient, _ = posterior.kernel.derivatives(z[active], posterior.inputs)
        slopes = gradient @ posterior.weights  # the transposed Jacobians
        curvature = slopes @ slopes.mT + damping[active, None, None] * ridge
        trial = z[active] + np.linalg.solve(curvature, slopes @ misses[active, :, None])[..., 0]
        trial_misses = residuals(active, trial)
        gains = 1 - np.sum(trial_misses**2, axis=1) / (errors[active] + TINY)

        better = gains > 0
        moved = active[better]
        z[moved], misses[moved] = trial[better], trial_misses[better]
        errors[moved] = np.sum(misses[moved] ** 2, axis=1)
        damping[active] *= np.where(better, 1 / _DAMPING_FACTOR, _DAMPING_FACTOR)
        damping = np.maximum(damping, _LEAST_GAIN)  # a Jacobian may lack full rank
        active = active[abs(gains) > _LEAST_GAIN]
        if not len(active):
            break
    return z, errors
