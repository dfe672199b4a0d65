"""Pelletier's estimator, with scikit-learn's interface:

    f(x) = Σᵢ wᵢ K(rᵢ/h) / (hᵈ θ(rᵢ)).

Cross-validation chooses h. In a very uneven sample that suits only the crowded part, and leaves the
other points as lone bumps. Those then form a second *layer*, with an h of its own, and so on.
"""

import math
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln

from lib.geometry import InputError, Manifold
from lib.geometry.manifolds.manifold import direction, tangent_frames
from lib.learning.density.cross_validation import cross_validate, squared_norm
from lib.learning.density.estimator import DensityEstimator, check_manifold, check_weights
from lib.learning.density.observations import Observations
from lib.learning.density.pelletier import POWERS, FastSum, Kernel, log_density
from lib.learning.density.shortcuts import shortcuts_of
from lib.learning.neighbours import spatial_order
from lib.learning.resolution import some_rows

# What is left of a density without its own kernel is rounding error, below this share of that.
_ALONE = 1e-9
# Unevenness is measured at this many points, from the sparsest and the most crowded part of them.
_POINTS_CHECKED, _PART = 500, 0.2
# Where the density is worth fewer kernels' peaks than this, its noise is about as large as itself.
_FEW_KERNELS = 2
# In a small sample that is so everywhere. It is uneven if elsewhere points lie this much closer.
_UNEVEN = 3.0
# It is also uneven if no other kernel reaches this share of the points, which a 95% region needs.
_MOST_UNREACHED = 0.04
_PART_THAT_SUFFICES = 20_000  # points that are tried first, since more can only overlap more
_LEAST_WIDENING = 2  # from one layer to the next
_DRAWS_FOR_OVERLAP = 20_000  # they give the overlap of two layers to about three digits


class Layer:
    """The sum of one kernel on each of some points, whose `weights` need not add up to 1."""

    def __init__(self, kernel: Kernel, points: np.ndarray, weights: np.ndarray) -> None:
        order = spatial_order(points)
        self.kernel, self.points, self.weights = kernel, points.take(order, axis=0), weights[order]
        shortcuts = shortcuts_of(kernel.manifold)
        self._fast_sum = None
        if shortcuts is not None:
            self._fast_sum = FastSum(shortcuts, kernel, self.points, self.weights)

    def log_density(self, queries: np.ndarray) -> np.ndarray:
        if self._fast_sum is None:
            return log_density(self.kernel, self.points, self.weights, queries)
        return self._fast_sum.log_density(queries)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        manifold = self.kernel.manifold
        chosen = rng.choice(len(self.points), count, p=self.weights / self.weights.sum())
        centres, radii = self.points[chosen], self.kernel.radii(count, rng)
        shortcuts = shortcuts_of(manifold)
        if shortcuts is not None:
            return shortcuts.scatter(centres, radii, rng)

        used, index = np.unique(chosen, return_inverse=True)
        frames = tangent_frames(manifold, self.points[used], self.points, self.kernel.bandwidth)
        steps = radii[:, None] * direction(rng.normal(size=(count, manifold.dim)))
        return manifold.exp(centres, np.einsum("nd,ndc->nc", steps, frames[index]))


class ManifoldKDE(DensityEstimator):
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
        Rounded rows are first spread over their cells, and rows that depend on each other are left
        out together. If the sample is so uneven that this h leaves many points alone, those get a
        wider one, chosen in the same way. With a number, every kernel has that radius, and they
        sit on the rows as given.
    kernel : "epanechnikov", "biweight", "triweight" or "tophat"
        K(u) is proportional to (1 − u²) to the power 1, 2, 3 or 0, for u < 1.
    symmetry : str, optional
        The estimate is averaged over this group, and keeps mass 1 on the whole manifold. "axial"
        makes opposite points of a sphere equal, or gives a circle the period π. On `SO3`, name the
        crystal's point group ("432", "622", …), Laue class ("m-3m", "6/mmm", …) or system
        ("cubic", …). Rotations take the crystal to the sample. The crystal's main axis is z and a
        twofold axis x; the monoclinic axis is y, or z with "112".

    Attributes
    ----------
    bandwidth_ : float
        The bandwidth in use: the narrowest, if there are several.
    bandwidths_ : array of shape (N,)
        That of each training row; NaN for a row of weight 0.
    rounding_ : float
        The largest step, in radians, over which rounded rows were spread; otherwise 0.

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
        self,
        manifold: Manifold,
        *,
        bandwidth: float | str = "cv",
        kernel: str = "epanechnikov",
        symmetry: str | None = None,
    ) -> None:
        self.manifold = manifold
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.symmetry = symmetry

    def fit(
        self,
        X: ArrayLike,
        y: None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
    ) -> Self:
        """Put a kernel on each point.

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
        ManifoldKDE
            This estimator.

        Raises
        ------
        InputError
            If a point is off the manifold, the bandwidth is past the injectivity radius, or angles
            look like degrees; or if "cv" has fewer than 2 distinct points, or finds that 0 looks
            like a code for a missing value.

        Warns
        -----
        UserWarning
            If "cv" finds that rounding or repeats leave the estimate much too smooth.
        """
        check_manifold(self.manifold)
        rows = self._read(X, sample_weight, groups, times)
        if self.kernel not in list(POWERS):
            raise InputError(f"kernel must be one of {', '.join(POWERS)}, got {self.kernel!r}")
        self.rounding_ = 0.0
        found = None
        if isinstance(self.bandwidth, str) and self.bandwidth == "cv":
            found = self._observations_for_tuning()
            self.bandwidth_ = self._cross_validated(found)
        else:
            self.bandwidth_ = self._given_bandwidth()

        self._kernels = [Kernel(self.manifold, self.bandwidth_, POWERS[self.kernel])]
        self._layer_of: np.ndarray | None = None  # of each observation, if there are several
        centres = found if found and self.rounding_ else rows
        self._layers = [Layer(self._kernels[0], centres.points, centres.weights)]
        self.bandwidths_ = np.where(self._used, self.bandwidth_, np.nan)
        if found is not None:
            self._add_wider_layers(found)
        return self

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
        return 2 * mean - self._squared_norm()

    def _cross_validated(self, found: Observations) -> float:
        # A kernel that does not span a cell would draw the cells' edges.
        best = cross_validate(self._symmetry, found, POWERS[self.kernel])
        return max(best, float(found.steps.min()) / 2)

    def _add_wider_layers(self, found: Observations) -> None:
        """Move the points that the last layer leaves alone to a new one, while they are many."""
        members, layer_of = np.arange(len(found.points)), np.zeros(len(found.points), dtype=int)
        checked = some_rows(len(members), _POINTS_CHECKED)
        if len(members) > 2 * _PART_THAT_SUFFICES and self._a_part_reaches(found, checked):
            return
        while self._is_uneven(found, checked, layer_of[checked] == layer_of.max()):
            members = members[self._overlaps(found, members) < _FEW_KERNELS]
            least = _LEAST_WIDENING * self._kernels[-1].bandwidth
            if len(members) < 2 or least > self.manifold.injectivity_radius:
                break
            bandwidth = max(self._cross_validated(found.subset(members)), least)
            self._kernels.append(Kernel(self.manifold, bandwidth, POWERS[self.kernel]))
            layer_of[members] += 1
            self._layer_of = layer_of
            self._layers = self._layers_of(found, np.ones(len(layer_of), dtype=bool))
            bandwidths = np.array([kernel.bandwidth for kernel in self._kernels])
            self.bandwidths_[self._used] = bandwidths[layer_of[found.index]]

    def _a_part_reaches(self, found: Observations, rows: np.ndarray) -> bool:
        """Whether a part of the others already overlaps nearly all `rows`: a quick test."""
        kept = np.zeros(len(found.points), dtype=bool)
        kept[:: len(kept) // _PART_THAT_SUFFICES] = True
        kept[rows] = False
        weights = found.weights[kept] / found.weights[kept].sum()
        log_few = self._kernels[0].log_peak + math.log(_FEW_KERNELS * np.sum(weights**2))
        return bool(np.mean(self._log_sum(found.points[rows], kept) < log_few) <= _MOST_UNREACHED)

    def _overlaps(self, found: Observations, rows: np.ndarray) -> np.ndarray:
        """The density that the others give these observations, in peaks of the widest kernel."""
        log_peak = self._kernels[-1].log_peak + math.log(np.sum(found.weights**2))
        logs = self._left_out(rows) + math.log(len(self._symmetry)) - log_peak
        return np.exp(np.minimum(logs, math.log(np.finfo(float).max) / 2))

    def _is_uneven(self, found: Observations, rows: np.ndarray, in_last: np.ndarray) -> bool:
        """Whether the widest kernel suits a crowded part, and leaves a sparse one as lone bumps."""
        overlaps = self._overlaps(found, rows)
        # On a line, chance alone bunches points so much that the plane's standard is applied.
        crowded = np.quantile(overlaps, 1 - _PART) / _FEW_KERNELS
        is_unreached = np.mean(in_last & (overlaps == 0)) > _MOST_UNREACHED
        if is_unreached and len(rows) == _POINTS_CHECKED:  # too many points for that to be chance
            return True
        is_sparse = is_unreached or np.mean(in_last & (overlaps < _FEW_KERNELS)) > _PART
        return bool(is_sparse and crowded ** (1 / max(self.manifold.dim, 2)) > _UNEVEN)

    def _layers_of(self, found: Observations, kept: np.ndarray) -> list[Layer]:
        """The estimate from the observations marked `kept`."""
        weights = found.weights / found.weights[kept].sum()
        layer_of = 0 if self._layer_of is None else self._layer_of
        return [
            Layer(kernel, found.points[members], weights[members])
            for number, kernel in enumerate(self._kernels)
            if (members := kept & (layer_of == number)).any()
        ]

    def _log_sum(self, queries: np.ndarray, kept: np.ndarray | None = None) -> np.ndarray:
        layers = self._layers if kept is None else self._layers_of(self._observations(), kept)
        return np.logaddexp.reduce([layer.log_density(queries) for layer in layers])

    def _log_sum_without(self, queries: np.ndarray, own: np.ndarray) -> np.ndarray:
        found, logs = self._observations(), self._log_sum(queries)
        weights, r = found.weights[own], self.manifold.distance(queries, found.points[own])
        terms = np.array([kernel.log_peak + kernel.log_shape(r) for kernel in self._kernels])
        layer_of = 0 if self._layer_of is None else self._layer_of[own]
        log_own = terms[layer_of, np.arange(len(own))] + np.log(weights)
        with np.errstate(invalid="ignore"):  # where neither reaches
            rest = -np.expm1(log_own - logs)
        reached = rest > _ALONE
        logs[reached] += np.log(rest[reached] / (1 - weights[reached]))
        return np.where(reached, logs, -np.inf)

    def _log_sum_variance(self, queries: np.ndarray) -> np.ndarray:
        # The variance is about f ∫K² Σw², and in flat space ∫K² is this share of the peak.
        half, power = self.manifold.dim / 2, POWERS[self.kernel]
        log_share = betaln(half, 2 * power + 1) - betaln(half, power + 1)
        logs = [layer.log_density(queries) + layer.kernel.log_peak for layer in self._layers]
        log_squares = math.log(np.sum(self._observations().weights ** 2))
        return np.logaddexp.reduce(logs) + log_share + log_squares

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if len(self._layers) == 1:
            return self._layers[0].draw(count, rng)
        counts = rng.multinomial(count, [layer.weights.sum() for layer in self._layers])
        parts = [layer.draw(n, rng) for layer, n in zip(self._layers, counts, strict=True) if n]
        return rng.permutation(np.vstack(parts))

    def _squared_norm(self) -> float:
        """∫f². The overlap of two layers is the wider one's mean over draws from the narrower."""
        total = 0.0
        for number, layer in enumerate(self._layers):
            total += squared_norm(layer.kernel, *self._symmetry.expand(layer.points, layer.weights))
            for wider in self._layers[number + 1 :]:
                draws = layer.draw(_DRAWS_FOR_OVERLAP, np.random.default_rng(0))
                mean = np.exp(self._averaged(wider.log_density, draws)).mean()
                total += 2 * float(layer.weights.sum() * mean)
        return total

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
