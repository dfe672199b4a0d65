"""Quintic splines, their length as a sum over quadrature nodes, and that sum's derivatives.

With the Lagrangian L = vᵀM(z)v and the speed s = √L, the length ∫ s dt changes by

    ∫ (½ ∂L/∂z · δz + Mv · δv) / s dt,

which is the gradient below. Setting it to zero is the geodesic equation in weak form.

A spline's error is estimated on a mesh twice as fine, and only the bisections that matter are kept.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg.lapack import dpbtrf, dpbtrs

from lib.geometry.arrays import TINY, require_finite
from lib.geometry.metrics import speed, squared_speed

DEGREE = 5  # a high degree reaches nine digits with few intervals
NODES = 6  # Gauss nodes in an interval; with fewer, a spline can hide its motion between them
_ORDER = DEGREE + 1
_ABSCISSAS, _WEIGHTS = np.polynomial.legendre.leggauss(NODES)


class Mesh:
    """Splines with given breakpoints, held as control points (size, d) whose two ends are fixed.

    A spline's jet is its value and its derivative at the quadrature's `nodes`.
    """

    def __init__(self, edges: tuple[float, ...]) -> None:
        self.edges = np.array(edges)
        widths = np.diff(edges)[:, None]
        self.intervals = len(widths)
        self.size = self.intervals + DEGREE
        self.nodes = (self.edges[:-1, None] + widths * (_ABSCISSAS + 1) / 2).ravel()
        self.weights = (widths * _WEIGHTS / 2).ravel()
        self._knots = np.concatenate([np.zeros(DEGREE), self.edges, np.ones(DEGREE)])
        self._support = np.arange(self.intervals)[:, None] + np.arange(_ORDER)
        # Basis functions _ORDER apart never overlap, so _ORDER sums of them give them all.
        sums = self.spline(np.eye(_ORDER)[np.arange(self.size) % _ORDER])
        jets = np.hstack([sums(self.nodes), sums(self.nodes, 1)]).reshape(-1, 2 * NODES, _ORDER)
        self._basis = np.take_along_axis(jets, self._support[:, None] % _ORDER, axis=2)
        self._weighted = self._basis.mT * np.repeat(self.weights, 2).reshape(-1, 1, 2 * NODES)

    def spline(self, controls: np.ndarray) -> BSpline:
        return BSpline.construct_fast(self._knots, controls, DEGREE)

    def jet(self, controls: np.ndarray) -> np.ndarray:
        """The values and the derivatives at the nodes, of shape (2, nodes, d)."""
        jet = self._basis @ controls[self._support]
        return jet.reshape(len(self.nodes), 2, -1).swapaxes(0, 1)

    def gradient(self, covectors: np.ndarray) -> np.ndarray:
        """The gradient of ∫ covectors · jet in the inner control points, from shape (nodes, 2d)."""
        d = covectors.shape[1] // 2
        local = self._weighted @ covectors.reshape(self.intervals, -1, d)
        in_gradient, _, _ = _assembly(self.intervals, d)
        return np.bincount(in_gradient, local.ravel())[d:-d]

    def hessian(self, forms: np.ndarray) -> np.ndarray:
        """The lower band of the Hessian of ½ ∫ jetᵀ forms jet, from shape (nodes, 2, 2, d, d)."""
        d = forms.shape[-1]
        local = self._products @ forms.reshape(self.intervals, -1, d * d)
        _, kept, in_band = _assembly(self.intervals, d)
        band = np.bincount(in_band, local.ravel()[kept], _ORDER * d * (self.size - 2) * d)
        return band.reshape(_ORDER * d, -1)

    def fit(self, values: np.ndarray, end: np.ndarray) -> np.ndarray:
        """The spline from 0 to `end` that is nearest to `values` at the nodes."""
        controls = np.zeros((self.size, len(end)))
        controls[-1] = end
        residuals = values - self.jet(controls)[0]
        misfit = self.gradient(np.hstack([residuals, np.zeros_like(residuals)]))
        controls[1:-1] = dpbtrs(self._gram_factor, misfit.reshape(-1, len(end)), lower=1)[0]
        return controls

    def bisected(self, which: np.ndarray | slice = slice(None)) -> "Mesh":
        middles = (self.edges[:-1] + self.edges[1:])[which] / 2
        return _mesh_with(tuple(sorted([*self.edges.tolist(), *middles.tolist()])))

    @cached_property
    def _products(self) -> np.ndarray:
        """For each interval, the weighted products of every two basis functions' jets."""
        left = self._weighted.reshape(self.intervals, _ORDER, 1, NODES, 2, 1)
        right = self._basis.mT.reshape(self.intervals, 1, _ORDER, NODES, 1, 2)
        return (left * right).reshape(self.intervals, _ORDER**2, -1)

    @cached_property
    def _gram_factor(self) -> np.ndarray:
        """The Cholesky factor of the matrix of ∫ bᵢbⱼ, for the inner basis functions b."""
        forms = np.zeros((len(self.nodes), 2, 2, 1, 1))
        forms[:, 0, 0] = 1
        return dpbtrf(self.hessian(forms), lower=1)[0]


# Most geodesics pass through the same few meshes.
_mesh_with = lru_cache(maxsize=64)(Mesh)


def uniform_mesh(intervals: int) -> Mesh:
    return _mesh_with(tuple((np.arange(intervals + 1) / intervals).tolist()))


@lru_cache(maxsize=128)
def _assembly(intervals: int, d: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the intervals' gradients go; which entries of their Hessians count, and where."""
    # Interval k, two of its basis functions b and c, and two coordinates i and j.
    k, b, c, i, j = np.ogrid[:intervals, :_ORDER, :_ORDER, :d, :d]
    row, column = np.broadcast_arrays((k + b - 1) * d + i, (k + c - 1) * d + j)
    unknowns = (intervals + DEGREE - 2) * d
    kept = np.flatnonzero((row >= column) & (column >= 0) & (row < unknowns))
    in_gradient = (k + b) * d + i
    in_band = (row - column) * unknowns + column  # LAPACK stores one diagonal a row
    return in_gradient.ravel(), kept, in_band.ravel()[kept]


# The squared speed L(z, v) = vᵀMv, given as a function (z, v) → (M, ∂L/∂z). M may depend on the
# direction of v too, as in a Finsler metric, provided that ∂L/∂v = 2Mv.
Lagrangian = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

_NEGLIGIBLE = 1e-7  # rounding in vᵀMv, seen through the square root, leaves speeds of this share
_FREE_SCALE = 0.1  # a coordinate that costs nothing has the longest travel over this as its scale
# A ridge on M: larger, and the steps are poorer; smaller, and they run off where M is singular.
_RIDGE = 0.02
_RIDGE_FLOOR = 1e-12  # as a share of the squared length, for where M is zero altogether
_DAMPING_AFTER_FAILURE = 0.01  # skips the dampings that are too slight to cure a factorisation
_MOST_DAMPING = 1e20  # beyond this the Hessian is lost in rounding, so more cannot help


@dataclass
class DiscreteCurve:
    """A spline, measured from `start`, with z, v, M and ∂L/∂z at its mesh's nodes."""

    lagrangian: Lagrangian
    start: np.ndarray
    mesh: Mesh
    controls: np.ndarray
    z: np.ndarray
    v: np.ndarray
    matrices: np.ndarray
    dL_dz: np.ndarray

    def __post_init__(self) -> None:
        self.speeds = speed(self.matrices, self.v)
        self.interval_lengths = (self.mesh.weights * self.speeds).reshape(-1, NODES).sum(axis=1)
        self.length = float(self.interval_lengths.sum())
        self.positive_speeds = np.maximum(self.speeds, _NEGLIGIBLE * self.length + TINY)

    @property
    def offset(self) -> BSpline:
        return self.mesh.spline(self.controls)

    def at(self, u: np.ndarray) -> np.ndarray:
        """The points at any parameters `u`."""
        return self.start + self.offset(u)

    def speeds_at(self, u: np.ndarray) -> np.ndarray:
        v = self.offset(u, 1)
        matrices, _ = self.lagrangian(self.at(u), v)
        return speed(matrices, v)

    def controls_on(self, mesh: Mesh) -> np.ndarray:
        """The control points of the same curve on a finer mesh."""
        return mesh.fit(self.offset(mesh.nodes), self.controls[-1])

    def vanishes(self) -> bool:
        """Whether the curve runs along null directions of M, so that a relative error is moot."""
        without_cancellation = speed(abs(self.matrices), abs(self.v))
        return self.length <= _NEGLIGIBLE * self.mesh.weights @ without_cancellation

    @cached_property
    def scales(self) -> np.ndarray:
        """For each coordinate, about how far it must move to cover the curve's length."""
        travel = self.mesh.weights @ abs(self.v)
        cost = self.mesh.weights @ np.sqrt(abs(self.matrices.diagonal(0, 1, 2))) / self.length
        return np.maximum(1 / np.maximum(cost, _FREE_SCALE / travel.max()), travel)

    @cached_property
    def gradient(self) -> np.ndarray:
        """The gradient of the length in the inner control points."""
        momenta = np.einsum("nij,nj->ni", self.matrices, self.v)
        covectors = np.hstack([self.dL_dz / 2, momenta])
        return self.mesh.gradient(covectors / self.positive_speeds[:, None])

    @cached_property
    def velocity_hessians(self) -> np.ndarray:
        """M / s at each node, which is the Hessian of L / 2s in v, made definite by a ridge."""
        traces = self.matrices.diagonal(0, 1, 2) @ self.scales**2 + _RIDGE_FLOOR * self.length**2
        ridge = traces[:, None, None] * np.diag(_RIDGE / len(self.scales) / self.scales**2)
        return (self.matrices + ridge) / self.positive_speeds[:, None, None]

    @cached_property
    def stiffness(self) -> np.ndarray:
        """The stiffness matrix: the Hessian in the controls, with M's derivatives left out."""
        count, d = self.z.shape
        forms = np.zeros((count, 2, 2, d, d))
        forms[:, 1, 1] = self.velocity_hessians
        return self.mesh.hessian(forms)

    def cholesky(self, hessian: np.ndarray, damping: float) -> tuple[np.ndarray, float]:
        """The factor of hessian + damping·stiffness, and the damping, raised if it had to be."""
        while True:
            factor, failed = dpbtrf(hessian + damping * self.stiffness, lower=1)
            if not failed or damping > _MOST_DAMPING:
                return factor, damping
            damping = max(3 * damping, _DAMPING_AFTER_FAILURE)

    def newton_step(self, factor: np.ndarray) -> tuple[np.ndarray, float]:
        """The step to the bottom of a quadratic model, and the share of length it should save."""
        step = -dpbtrs(factor, self.gradient, lower=1)[0]
        gain = -(self.gradient @ step) / (2 * self.length)
        return step.reshape(-1, len(self.start)), gain


def discretise(
    lagrangian: Lagrangian, start: np.ndarray, mesh: Mesh, controls: np.ndarray
) -> DiscreteCurve:
    """Evaluate the Lagrangian along the spline with these control points."""
    offsets, v = mesh.jet(controls)
    z = start + offsets
    matrices, dL_dz = lagrangian(z, v)
    require_finite(dL_dz, z, "the metric's gradient")
    return DiscreteCurve(lagrangian, start, mesh, controls, z, v, matrices, dL_dz)


_WORST_OVER_KEPT = 100  # an interval this many times better than the worst is left whole


def bisect_all(curve: DiscreteCurve) -> DiscreteCurve:
    """The same curve on a mesh twice as fine."""
    mesh = curve.mesh.bisected()
    return discretise(curve.lagrangian, curve.start, mesh, curve.controls_on(mesh))


def quadrature_errors(coarse: DiscreteCurve, fine: DiscreteCurve) -> np.ndarray:
    """By how much each coarse interval's length was mismeasured, as a share of the whole."""
    remeasured = fine.interval_lengths.reshape(-1, 2).sum(axis=1)
    return abs(remeasured - coarse.interval_lengths) / fine.length


def approximation_errors(coarse: DiscreteCurve, fine: DiscreteCurve) -> np.ndarray:
    """The share of length that a new knot would save in each coarse interval.

    It is what the knots add to a step that the coarse mesh could take as well.
    """
    nodes = fine.mesh.nodes
    added_velocity = _stiffness_step(fine)(nodes, 1) - _stiffness_step(coarse)(nodes, 1)
    savings = squared_speed(fine.velocity_hessians, added_velocity) * fine.mesh.weights / 2
    return savings.reshape(-1, 2 * NODES).sum(axis=1) / fine.length


def bisect_worst(
    coarse: DiscreteCurve, fine: DiscreteCurve, errors: np.ndarray, rtol: float
) -> DiscreteCurve:
    """The same curve with the intervals of large error bisected, from values already computed."""
    bisect = errors > max(errors.max() / _WORST_OVER_KEPT, rtol / fine.mesh.size)
    if bisect.all() or not bisect.any():
        return fine
    kept = np.repeat(~bisect, NODES)
    split = np.repeat(bisect, 2 * NODES)
    order = np.argsort(np.concatenate([coarse.mesh.nodes[kept], fine.mesh.nodes[split]]))

    def merged(on_coarse: np.ndarray, on_fine: np.ndarray) -> np.ndarray:
        return np.concatenate([on_coarse[kept], on_fine[split]])[order]

    mesh = coarse.mesh.bisected(bisect)
    return replace(
        coarse,
        mesh=mesh,
        controls=coarse.controls_on(mesh),
        z=merged(coarse.z, fine.z),
        v=merged(coarse.v, fine.v),
        matrices=merged(coarse.matrices, fine.matrices),
        dL_dz=merged(coarse.dL_dz, fine.dL_dz),
    )


def _stiffness_step(curve: DiscreteCurve) -> BSpline:
    """Newton's step, as a spline, with the stiffness in place of the Hessian."""
    factor, _ = curve.cholesky(curve.stiffness, 0)
    step, _ = curve.newton_step(factor)
    fixed_end = np.zeros(step.shape[1])
    return curve.mesh.spline(np.vstack([fixed_end, step, fixed_end]))
