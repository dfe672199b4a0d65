"""The method in its plainest form: a geodesic is a curve of least energy.

The energy ½ ∫ ċᵀM(c)ċ dt is at least half the squared length, with equality at constant speed. So
the curve of least energy is the shortest one, run at constant speed. For a polygon whose n sides
Δ₁ … Δₙ each take the time 1/n, and have the midpoints m₁ … mₙ, the energy is about

    (n / 2) Σ Δᵢᵀ M(mᵢ) Δᵢ,

a function of the inner corners that any optimiser can minimise. The error in length falls as 1/n².
`geodesic` finds the same curve faster and to more digits, and a test holds the two equal.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from lib.geometry.arrays import Field


def squared_sides(metric: Field, corners: np.ndarray) -> np.ndarray:
    """ΔᵀM(m)Δ for each side of a polygon with `corners` of shape (n + 1, d)."""
    sides = np.diff(corners, axis=0)
    midpoints = (corners[1:] + corners[:-1]) / 2
    return np.einsum("ni,nij,nj->n", sides, metric(midpoints), sides)


def polygon_geodesic(
    metric: Field, start: ArrayLike, end: ArrayLike, n_sides: int
) -> tuple[np.ndarray, float]:
    """The corners and the length of the polygon of least energy that the straight line leads to."""
    straight = np.linspace(np.asarray(start), np.asarray(end), n_sides + 1)

    def corners(inner: np.ndarray) -> np.ndarray:
        return np.vstack([straight[0], inner.reshape(n_sides - 1, -1), straight[-1]])

    def energy(inner: np.ndarray) -> float:
        return n_sides / 2 * squared_sides(metric, corners(inner)).sum()

    best = corners(minimize(energy, straight[1:-1].ravel()).x)
    return best, float(np.sqrt(squared_sides(metric, best)).sum())
