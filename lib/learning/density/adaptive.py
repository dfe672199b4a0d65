"""A kernel density estimator for clustered data, with a bandwidth for each point:

    f(x) = b / Vol + (1 − b) Σᵢ wᵢ (1 + cᵢ²/hᵢ²)^(−p) / Zᵢ,

where cᵢ is the chord from x to the i-th point. `tailed_kernel` has the mass Zᵢ, and tunes the rest.
"""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from lib.geometry import InputError, Manifold
from lib.learning.density.estimator import DensityEstimator, check_manifold, check_weights
from lib.learning.density.shortcuts import shortcuts_of
from lib.learning.density.tailed_kernel import TailedKernel, tailed_kernel, tune
from lib.learning.neighbours import row_blocks

# Bandwidths are rounded to a grid, so that each distinct one can be normalised exactly.
# This spacing moves none by much more than 2%.
_LEVELS_AN_OCTAVE = 16


class AdaptiveKDE(DensityEstimator):
    r"""A density estimate with local bandwidths and heavy tails, which tunes itself.

    .. math::

        \hat f(x) = \frac{b}{\mathrm{Vol}}
            + (1 - b) \sum_i \frac{w_i}{Z_i} \left(1 + \frac{c_i^2}{h_i^2}\right)^{-p}.

    Here :math:`c_i` is the chord 2 sin(r/2) of the distance r from x to the i-th point (on a torus,
    the angles' squared chords are added), and :math:`Z_i` gives that kernel mass 1. The bandwidth
    :math:`h_i` is a constant times powers of the chords to the point's 1st, 3rd, 9th, 27th and 81st
    distinct neighbours. That constant, those powers, p and b maximise the leave-one-out likelihood
    of the training data. Exact and near repeats of a point count as one heavier point. Rounded
    rows are first spread over their cells, and rows that depend on each other are left out
    together. In hyperbolic space the chord is 2 sinh(r/2), and b is 0.

    The estimate is positive everywhere and has mass 1. Evaluating it takes time proportional to
    the number of points times the number of queries.

    Parameters
    ----------
    manifold : Sphere, Torus, SO3 or Hyperbolic
        Where the points lie. Other manifolds lack the closed form of :math:`Z_i`.
    symmetry : str, optional
        The estimate is averaged over this group, and keeps mass 1 on the whole manifold. "axial"
        makes opposite points of a sphere equal, or gives a circle the period π. On `SO3`, name the
        crystal's point group ("432", "622", …), Laue class ("m-3m", "6/mmm", …) or system
        ("cubic", …). Rotations take the crystal to the sample. The crystal's main axis is z and a
        twofold axis x; the monoclinic axis is y, or z with "112".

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
    rounding_ : float
        The largest step, in radians, over which rounded rows were spread; otherwise 0.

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

    def __init__(self, manifold: Manifold, *, symmetry: str | None = None) -> None:
        self.manifold = manifold
        self.symmetry = symmetry

    def fit(
        self,
        X: ArrayLike,
        y: None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> Self:
        """Tune a kernel for each point.

        Parameters
        ----------
        X : array of shape (N, D)
            Points of the manifold, one a row.
        y : None
            Ignored.
        sample_weight : array of shape (N,), optional
            Weights, not negative, on any scale. On rounded angles, whole numbers are counts.
        groups : array of shape (N,), optional
            A label for rows that depend on each other, such as one animal's. They are left out
            together, so regions are those of a new group. With `times`, each group is a track.
        times : array of shape (N,), optional
            Numbers or dates that put the rows in order. By default, a track or a run of repeated
            measurements is recognised from the order of the rows.

        Returns
        -------
        AdaptiveKDE
            This estimator.

        Raises
        ------
        InputError
            If the manifold is not one of the four, a point is off it, fewer than 3 points are
            distinct, angles look like degrees, or 0 looks like a code for a missing value.

        Warns
        -----
        UserWarning
            If rounding or repeats leave the estimate much too smooth.
        """
        self._kernel = _checked_kernel(self.manifold)
        self._read(X, sample_weight, groups, times)
        found = self._observations_for_tuning()
        if len(found.points) < 3:
            raise InputError(
                f"AdaptiveKDE needs at least 3 distinct points, got {len(found.points)}"
            )
        self._points, self._weights = found.points, found.weights
        self._centres = self._kernel.locate(found.points)

        tuning = tune(self._kernel, self._symmetry, found)
        self.power_, self.background_ = tuning.power, tuning.background
        steps = np.round(_LEVELS_AN_OCTAVE * np.log2(tuning.bandwidths))
        rounded = 2 ** (steps / _LEVELS_AN_OCTAVE)
        self._levels, self._level_of = np.unique(rounded, return_inverse=True)
        log_masses = self._kernel.log_mass(self._levels, self.power_)[self._level_of]
        self._log_peaks = np.log((1 - self.background_) * found.weights) - log_masses

        self.bandwidths_ = np.full(len(self._used), np.nan)
        self.bandwidths_[self._used] = rounded[found.index]
        self.bandwidth_ = float(np.median(rounded[found.index]))
        return self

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

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        chosen = rng.choice(len(self._points), count, p=self._weights)
        drawn = self._points[chosen]
        if self.background_:
            # Start from the uniform background, and replace the draws that come from a kernel.
            drawn = self.manifold.sample(count, rng)  # type: ignore[attr-defined]
        from_kernel = rng.random(count) >= self.background_
        levels = self._level_of[chosen]
        for level in np.unique(levels[from_kernel]):
            rows = from_kernel & (levels == level)
            centres = self._points[chosen[rows]]
            drawn[rows] = self._kernel.draw(centres, float(self._levels[level]), self.power_, rng)
        return drawn

    def _log_sum(self, queries: np.ndarray, kept: np.ndarray | None = None) -> np.ndarray:
        log_peaks = self._log_peaks
        if kept is not None:
            log_peaks = np.where(kept, log_peaks - math.log(self._weights[kept].sum()), -np.inf)
        return self._with_background(self._log_kernels(queries, log_peaks))

    def _log_sum_without(self, queries: np.ndarray, own: np.ndarray) -> np.ndarray:
        others = self._log_kernels(queries, self._log_peaks, without=own)
        return self._with_background(others - np.log1p(-self._weights[own]))

    def _log_sum_variance(self, queries: np.ndarray) -> np.ndarray:
        return self._log_kernels(
            queries, self._log_peaks, exponent=2
        )  # a term varies as its square

    def _with_background(self, logs: np.ndarray) -> np.ndarray:
        if not self.background_:
            return logs
        return np.logaddexp(logs, math.log(self.background_) - math.log(self.manifold.volume))

    def _log_kernels(
        self,
        queries: np.ndarray,
        log_peaks: np.ndarray,
        *,
        exponent: int = 1,
        without: np.ndarray | None = None,
    ) -> np.ndarray:
        """log Σ (peak · (1 + c²/h²)^(−p))^exponent, `without` one kernel for each query."""
        queries = self._kernel.locate(queries)
        inverse_squares = self._levels[self._level_of] ** -2
        log_peaks = exponent * log_peaks
        logs = np.empty(len(queries))
        for rows in row_blocks(len(queries), len(self._centres)):
            # Step by step in place, which saves memory.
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
