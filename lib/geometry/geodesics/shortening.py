"""Shortening one curve until it is a local minimum of length.

For any positive s(t), the minimisers of ∫ speed²/s dt are geodesics. With the current speed for s,
the gradient is that of the length, while the Hessian, unlike the length's, also resists sliding
along the curve. Newton's method is applied to that, on a mesh that is bisected where needed. The
plain energy (s = 1) would ask a spline to race through regions that cost nearly nothing.

The steps are damped as by Levenberg and Marquardt, and second derivatives come from forward
differences. A step's gain is the share of the length that the quadratic model expects it to save.
"""

import numpy as np
from scipy.linalg.lapack import dpbtrs

from lib.geometry.arrays import require_finite
from lib.geometry.errors import InvalidMetric
from lib.geometry.geodesics.graphs import Route, route_along
from lib.geometry.geodesics.solution import LOOSEST_RTOL
from lib.geometry.geodesics.splines import (
    DiscreteCurve,
    Lagrangian,
    approximation_errors,
    bisect_all,
    bisect_worst,
    discretise,
    quadrature_errors,
    uniform_mesh,
)

# The relative step starts small, for accuracy, and grows for as long as noise shows.
_FIRST_STEP = 1e-5
_STEP_GROWTH = 32
_LONG_STEP = 1e-2  # past this, the differences' own error outweighs the noise that they avoid
_NODE_SPAN = 20  # the step is relative to the stretch of curve that this many nodes cover
_SHORTEST_STEP = 1e-13  # relative to a coordinate, so that adding it changes the coordinate

# The differences give ∂L/∂z a second time. These bound its mismatch with the one supplied.
_CLEAN_MISMATCH = 1e-3  # below: no noise to speak of
_WRONG_MISMATCH = 0.05  # above, even with a long step: the supplied gradient is not believed


class HessianByDifferences:
    """Remembers the step that suits the metric's noise, and whether its gradient looks right."""

    def __init__(self) -> None:
        self._relative_step = _FIRST_STEP
        self.gradient_agrees = True

    def __call__(self, curve: DiscreteCurve) -> np.ndarray:
        """The Hessian of L / 2s in (z, v), with s held fixed, of shape (nodes, 2, 2, d, d)."""
        while True:
            by_zz, by_zv, mismatch = _differences(curve, self._relative_step)
            if mismatch < _CLEAN_MISMATCH or self._relative_step >= _LONG_STEP:
                break
            self._relative_step *= _STEP_GROWTH
        self.gradient_agrees = mismatch < _WRONG_MISMATCH

        count, d = curve.z.shape
        forms = np.empty((count, 2, 2, d, d))
        forms[:, 0, 0] = (by_zz + by_zz.mT) / 4
        forms[:, 0, 1] = by_zv
        forms[:, 1, 0] = by_zv.mT
        forms[:, 1, 1] = curve.matrices
        return forms / curve.positive_speeds[:, None, None, None, None]


def _differences(
    curve: DiscreteCurve, relative_step: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """∂²L/∂z² and ∂(Mv)/∂z, each (nodes, d, d), and the relative mismatch in ∂L/∂z."""
    count, d = curve.z.shape
    scales = curve.scales
    pace = np.minimum(1, np.linalg.norm(curve.v / scales, axis=1))
    reach = pace * curve.mesh.weights * _NODE_SPAN
    shortest = _SHORTEST_STEP * (abs(curve.z) + scales)
    steps = np.maximum(relative_step * reach[:, None] * scales, shortest)
    steps = (curve.z + steps) - curve.z  # the steps that rounding really allows
    steps = steps.T[:, :, None]

    # From here on, the first axis says which coordinate was shifted.
    shifted = (curve.z + steps * np.eye(d)[:, None]).reshape(-1, d)
    matrices, dL_dz = curve.lagrangian(shifted, np.tile(curve.v, (d, 1)))
    require_finite(dL_dz, shifted, "the metric's gradient")
    matrices = matrices.reshape(d, count, d, d)
    dL_dz = dL_dz.reshape(d, count, d)
    by_zz = (dL_dz - curve.dL_dz) / steps
    by_zv = np.einsum("knij,nj->kni", matrices - curve.matrices, curve.v) / steps

    differenced = np.einsum("kni,ni->nk", by_zv, curve.v)
    supplied = (dL_dz.diagonal(0, 0, 2) + curve.dL_dz) / 2
    mismatch = (abs(differenced - supplied) @ scales).sum()
    mismatch /= (abs(supplied) @ scales + curve.length**2).sum()
    return by_zz.swapaxes(0, 1), by_zv.swapaxes(0, 1), mismatch


def interpolate_forms(nodes: np.ndarray, known: np.ndarray, forms: np.ndarray) -> np.ndarray:
    """Carry Hessians from the nodes `known` over to another mesh's `nodes`, linearly."""
    if nodes is known:
        return forms
    position = np.interp(nodes, known, np.arange(len(known)))
    low = np.minimum(position.astype(int), len(known) - 2)
    fraction = (position - low)[:, None, None, None, None]
    return forms[low] + fraction * (forms[low + 1] - forms[low])


_STEPS_PER_MESH = 12  # by then, a finer mesh is a better use of the time
_SLIDING_GAIN = 1e-3  # a smaller gain that fails to halve is put down to the mesh
_REUSE_SPEEDUP = 10  # an old Hessian serves for as long as each step divides the gain by this

# Damping adds a multiple of the stiffness matrix: safer steps, but shorter ones.
_LEAST_DAMPING = 1e-4  # keeps a flat valley, as between antipodes, from counting as a saddle
_DAMPING_MARGIN = 1.5  # a matrix that is barely definite would give a huge step
_DAMPING_FALL = 8  # after a step that shortened the curve
_DAMPING_RISE = 5  # after one that did not
_RETRY_DAMPING = 0.3  # much less would only repeat the step that failed
_MOST_RETRIES = 7  # the last step is thousands of times shorter than the first

_STATIONARY_GAIN = 1e-4  # below this, a curve whose Hessian is not definite is at a saddle
_INVERSE_ITERATIONS = 12  # a rough direction of negative curvature is enough
_ESCAPE_STEPS = (0.2, 0.04, -0.04, 0.008, -0.008, 0.001)  # in the curve's scales, boldest first


class Newton:
    """Moves `curve` downhill.

    `effort` counts the Hessians computed. `obstacle` is the error, if the last descent tried to go
    where the metric is not valid.
    """

    def __init__(self, curve: DiscreteCurve) -> None:
        self.effort = 0
        self.differences = HessianByDifferences()
        self.restart(curve)

    def restart(self, curve: DiscreteCurve) -> None:
        self.curve = curve
        self.obstacle: InvalidMetric | None = None
        self._damping = _LEAST_DAMPING
        self._nodes_and_forms: tuple[np.ndarray, np.ndarray] | None = None

    def _forget_hessian(self) -> None:
        self._nodes_and_forms = None

    def descend(self, tolerance: float) -> float:
        """Take steps until the gain is below `tolerance`, or stops falling; return the last."""
        self.obstacle = None
        gain = previous_gain = np.inf
        hessian = None
        for _ in range(_STEPS_PER_MESH):
            if self.curve.vanishes():
                return 0.0
            fresh = self._nodes_and_forms is None
            if fresh or hessian is None:
                hessian = self._hessian()
                factor, damping = self.curve.cholesky(hessian, _LEAST_DAMPING)
            convex = damping == _LEAST_DAMPING
            step, gain = self.curve.newton_step(factor)

            if fresh and not convex and gain < _STATIONARY_GAIN and self._leave_saddle(factor):
                self._forget_hessian()
                gain = np.inf
                continue
            if gain < tolerance and (fresh or convex):
                break
            # Slow, small gains come from sliding along the curve, to make up for a coarse mesh.
            if fresh and convex and previous_gain / 2 < gain < _SLIDING_GAIN:
                break

            if fresh:
                least_damping = damping if convex else _DAMPING_MARGIN * damping
                if not self._take_damped_step(hessian, least_damping):
                    break
            elif not convex or gain > previous_gain / _REUSE_SPEEDUP or not self._take(step):
                self._forget_hessian()
                continue
            previous_gain = gain
        return gain

    def _hessian(self) -> np.ndarray:
        """The Hessian in the controls, from the second derivatives last computed, if any."""
        mesh = self.curve.mesh
        if self._nodes_and_forms is None:
            self._nodes_and_forms = mesh.nodes, self.differences(self.curve)
            self.effort += 1
        return mesh.hessian(interpolate_forms(mesh.nodes, *self._nodes_and_forms))

    def _take_damped_step(self, hessian: np.ndarray, least_damping: float) -> bool:
        """Raise the damping until a step shortens the curve; say whether one did."""
        damping = max(self._damping / _DAMPING_FALL, least_damping)
        for _ in range(_MOST_RETRIES):
            factor, _ = self.curve.cholesky(hessian, damping)
            step, _ = self.curve.newton_step(factor)
            if self._take(step):
                self._damping = damping
                return True
            damping = max(_DAMPING_RISE * damping, _RETRY_DAMPING)
        return False

    def _take(self, step: np.ndarray) -> bool:
        """Move by `step` if that shortens the curve; say whether it did."""
        curve = self.curve
        controls = curve.controls.copy()
        # At most half a scale, since a long step could jump a wall that lies between the nodes.
        controls[1:-1] += step / max(1, 2 * abs(step / curve.scales).max())
        try:
            moved = discretise(curve.lagrangian, curve.start, curve.mesh, controls)
        except InvalidMetric as error:
            self.obstacle = error
            return False
        shorter = moved.length < curve.length
        if shorter:
            self.curve = moved
        return shorter

    def _leave_saddle(self, factor: np.ndarray) -> bool:
        """Step along a direction of negative curvature, found by inverse iteration."""
        saddle = self.curve
        scales = np.tile(saddle.scales, saddle.mesh.size - 2)
        mode = np.cos(np.arange(len(scales)) ** 2) + 0.5  # irregular, to share no symmetry with M
        for _ in range(_INVERSE_ITERATIONS):
            mode = dpbtrs(factor, mode / scales, lower=1)[0] / scales
            mode /= abs(mode).max()
        direction = (mode * scales).reshape(-1, len(saddle.start))
        return any(self._take(size * direction) for size in _ESCAPE_STEPS)


# The first spline has the fewest of these intervals that keep its length near the guess's.
_FIRST_INTERVALS = (6, 12, 24, 48, 96)
_LONGEST_FIT = 1.1  # longer, and the spline has left the guess's valley

# On one mesh, Newton's method goes well below the mesh's own error, so as not to blur its estimate.
_NEWTON_SHARE = 1e-3
_LOOSEST_NEWTON = 1e-5
_ROUNDING_GAIN = 1e-15

# When to give up, on a metric that has no smooth geodesic.
_MOST_EFFORT = 300  # rounds of refinement, plus Newton's own effort
_MOST_INTERVALS = 2048
_LEAST_WEIGHT = 1e-12  # nodes any closer are blurred by rounding
# Noise or kinks make further digits slow to come, and they mean little. A fine mesh whose error is
# already safely small, and falls slowly, is the sign.
_STALLED_INTERVALS = 128
_STALLED_ERROR = LOOSEST_RTOL / 10


class Shortening:
    """A curve on its way to a geodesic. `advance` lowers its `length` and the relative `error`."""

    def __init__(self, lagrangian: Lagrangian, rtol: float, ends: np.ndarray, guess: Route) -> None:
        self._lagrangian = lagrangian
        self._rtol = rtol
        self._ends = ends
        self._newton = Newton(_fit_spline(lagrangian, ends, guess))
        self._rounds = 0
        self._gave_up = False
        self._reset_estimates()

    @property
    def curve(self) -> DiscreteCurve:
        return self._newton.curve

    def advance(self, rtol: float) -> None:
        """Descend and refine in turn, until `error` is below `rtol` or cannot be lowered."""
        while self.error > rtol and not self._gave_up:
            tolerance = min(_LOOSEST_NEWTON, self.error * _NEWTON_SHARE)
            gain_left = self._newton.descend(max(self._rtol / 3, tolerance))
            self._refine(gain_left)
            self._rounds += 1
            if self._effort() >= _MOST_EFFORT:
                self._gave_up = True

    def polish(self) -> None:
        """Descend as far as rounding allows. That hardly changes the length, but fixes the path."""
        self._newton.descend(_ROUNDING_GAIN)

    def converged(self) -> bool:
        """Whether the curve is a minimum. If an invalid metric is in its way, that is raised."""
        if self.error > LOOSEST_RTOL and self._newton.obstacle:
            raise self._newton.obstacle
        settled = self.error <= LOOSEST_RTOL and self._newton.differences.gradient_agrees
        return bool(settled or self.curve.vanishes())

    def _refine(self, gain_left: float) -> None:
        """Estimate the error, and choose the mesh for the next descent."""
        coarse = self.curve
        fine = bisect_all(coarse)
        self.length = fine.length
        self.speeds = fine.mesh.nodes, fine.speeds
        if fine.vanishes():
            self._newton.curve = fine
            self.error = 0.0
            return

        quadrature = quadrature_errors(coarse, fine)
        errors = approximation_errors(coarse, fine) + quadrature
        previous_error = self.error
        self.error = errors.sum() + gain_left
        self._quadrature_history.append(quadrature.sum())
        self._gave_up = self._is_futile(fine, previous_error)

        if self._skips_an_obstacle():
            self._restart(np.unique([0, *fine.mesh.nodes, 1]))
        elif errors.sum() > gain_left / 2:
            self._newton.curve = bisect_worst(coarse, fine, errors, self._rtol)

    def _is_futile(self, fine: DiscreteCurve, previous_error: float) -> bool:
        mesh = fine.mesh
        slow = previous_error / 3 < self.error < _STALLED_ERROR
        stalled = slow and mesh.intervals > _STALLED_INTERVALS
        too_fine = mesh.intervals > _MOST_INTERVALS or mesh.weights.min() < _LEAST_WEIGHT
        return bool(stalled or too_fine)

    def _skips_an_obstacle(self) -> bool:
        """Whether the spline darts through a costly spot between nodes, despite bisection."""
        two_rounds_ago, _, latest = self._quadrature_history[-3:]
        return latest > max(LOOSEST_RTOL, two_rounds_ago / 2)

    def _restart(self, u: np.ndarray) -> None:
        """Fit a new spline to the same path, which lingers where the metric is large."""
        path = route_along(self.curve.at, self.curve.speeds_at, u)
        self._newton.restart(_fit_spline(self._lagrangian, self._ends, path))
        self._reset_estimates()

    def _reset_estimates(self) -> None:
        self.length = self.curve.length
        self.error = np.inf
        self._quadrature_history = [np.inf, np.inf]

    def _effort(self) -> int:
        return self._rounds + self._newton.effort


def _fit_spline(lagrangian: Lagrangian, ends: np.ndarray, guess: Route) -> DiscreteCurve:
    start, end = ends
    for intervals in _FIRST_INTERVALS:
        mesh = uniform_mesh(intervals)
        controls = mesh.fit(guess(mesh.nodes) - start, end - start)
        try:
            curve = discretise(lagrangian, start, mesh, controls)
        except InvalidMetric:
            if intervals == _FIRST_INTERVALS[-1]:
                raise
            continue  # a loose fit may only have overshot the metric's domain
        if curve.length <= _LONGEST_FIT * guess.length:
            break
    return curve
