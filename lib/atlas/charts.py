"""Local charts: near each point, the surface is the graph of a function over its tangent plane.

A chart is fitted to a few neighbouring rows y. Their leading principal directions give
coordinates u ∈ Rᵈ, and the chart is the regression

    y = f(u) + noise,    f(u) = Σⱼ φⱼ(u) βⱼ,    φ(u) = (1, uₐ, uₐ u_b).

With a wide Gaussian prior on β, f is a Gaussian process with a quadratic kernel. Write
A = (ΦᵀΦ + prior)⁻¹ for the members' features Φ. The posterior mean of β is AΦᵀY, and the variance
of f(u) is σ² φ(u)ᵀAφ(u). At a member that quadratic form is its leverage h, and the member's
residual, had it been held out, is its residual divided by 1 − h.

Overlapping charts are blended, with weights that fall smoothly to 0, into one smooth surface.
"""

from dataclasses import dataclass, fields, replace
from typing import TypeVar

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import chi2

from lib.geometry.arrays import TINY, slices
from lib.learning.tangents import principal_directions

# The prior's precision for the slopes and the bending, in units of the chart's radius. It is so
# weak that it acts only where the members leave a coefficient open.
_PRIOR_PRECISION = 1e-7
# How many charts hold each row, and are blended there. A quadratic errs one way at its centre and
# the other way further out, so blending all the charts that reach a point cancels most of that.
OVERLAP = 16
# How far a chart is trusted, in root mean square radii of its members. They reach to about 1.5.
_FARTHEST = 2.5
# Rounds of stepping towards a point and back onto the surface. Each shrinks the error by the
# ratio of the point's distance to the radius of curvature.
_ROUNDS = 3
# Far from the surface such steps can overshoot, so there they are tested, and halved if they do.
_TESTED_ROUNDS = 12
# A step this short, in chart radii, no longer matters.
_SETTLED = 1e-3
# Lengths below this, in units of the sample's radius, are rounding errors.
NEGLIGIBLE = 1e-9
_BLOCK_ENTRIES = 2**21  # of a working array: 16 MB

Record = TypeVar("Record", "Charts", "Feet")


def blocks(count: int, entries_each: int) -> list[slice]:
    """Slices of `count` items, short enough that the work on one needs little memory."""
    return slices(count, _BLOCK_ENTRIES // entries_each)


def feature_count(dim: int) -> int:
    return (dim + 1) * (dim + 2) // 2


def features(u: np.ndarray) -> np.ndarray:
    """φ(u): the monomials of degree at most 2."""
    a, b = np.triu_indices(u.shape[-1])
    return np.concatenate([np.ones_like(u[..., :1]), u, u[..., a] * u[..., b]], axis=-1)


def feature_slopes(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """The derivative of φ at u along v."""
    a, b = np.triu_indices(u.shape[-1])
    bending = u[..., a] * v[..., b] + v[..., a] * u[..., b]
    return np.concatenate([np.zeros_like(v[..., :1]), v, bending], axis=-1)


@dataclass
class Charts:
    """M charts of dimension d in D columns, each with p features."""

    origins: np.ndarray  # (M, D): the mean of the members
    axes: np.ndarray  # (M, d, D): u = axes (y − origin), so that u is about 1 long
    coefficients: np.ndarray  # (M, p, D): the posterior mean of β
    covariances: np.ndarray  # (M, p, p): A
    centres: np.ndarray  # (M, D): the first member, moved onto the chart
    noise: np.ndarray  # (M,): σ², summed over the directions across the surface
    errors: np.ndarray  # (M,): the mean squared held-out residual of the inner members

    def overwrite(self, rows: np.ndarray | slice, others: "Charts", chosen: np.ndarray) -> None:
        """Put the `chosen` charts of `others` in the place of those in `rows`."""
        for field in fields(self):
            getattr(self, field.name)[rows] = getattr(others, field.name)[chosen]


def joined(parts: list[Record]) -> Record:
    """Records of arrays, such as `Charts`, laid end to end."""
    names = [field.name for field in fields(parts[0])]
    return type(parts[0])(*(np.concatenate([getattr(p, name) for p in parts]) for name in names))


def inner_count(size: int) -> int:
    """The members nearest a chart's centre, where it will be used and so where it is tested."""
    return size // 2


def fit_charts(members: np.ndarray, dim: int) -> tuple[Charts, np.ndarray, np.ndarray]:
    """One chart for each neighbourhood in `members`, of shape (M, k, D), nearest first.

    Also returns the members' residuals, and the squared length of their held-out residuals.
    """
    size = members.shape[1]
    origins = members.mean(axis=1)
    offsets = members - origins[:, None]
    axes = principal_directions(offsets, dim)
    u = offsets @ axes.transpose(0, 2, 1)
    radii = np.sqrt(np.square(u).sum(axis=(1, 2)) / size)[:, None, None] + NEGLIGIBLE
    design = features(u / radii)

    precision = design.transpose(0, 2, 1) @ design
    covariances = np.linalg.inv(precision + _PRIOR_PRECISION * np.diag(_prior_weights(dim)))
    gains = design @ covariances
    coefficients = gains.transpose(0, 2, 1) @ offsets
    residuals = offsets - design @ coefficients

    spare = np.maximum(1 - np.einsum("mkp,mkp->mk", gains, design), TINY**0.25)
    squares = np.einsum("mkD,mkD->mk", residuals, residuals)
    held_out = squares / spare**2
    charts = Charts(
        origins=origins,
        axes=axes / radii,
        coefficients=coefficients,
        covariances=covariances,
        centres=members[:, 0] - residuals[:, 0],
        noise=squares.sum(axis=1) / max(size - feature_count(dim), 1),
        errors=held_out[:, : inner_count(size)].mean(axis=1),
    )
    return charts, residuals, held_out


def _prior_weights(dim: int) -> np.ndarray:
    """Only the bending is held back, so that too few members for a quadratic give a plane."""
    weights = np.ones(feature_count(dim))
    weights[0] = 0
    weights[1 : dim + 1] = 1e-4
    return weights


@dataclass
class Feet:
    """Points of the surface, and what the charts know there."""

    points: np.ndarray  # (N, D)
    tangents: np.ndarray  # (N, d, D), with orthonormal rows
    noise: np.ndarray  # (N,): the rows' variance about the surface, in one direction
    variance: np.ndarray  # (N,): the posterior variance of the surface, in one direction


class Surface:
    """The blend of many charts."""

    def __init__(self, charts: Charts, size: int, workers: int) -> None:
        self.charts = charts
        self.size = size
        self.workers = workers
        self.centres = KDTree(charts.centres)
        self.blended = min(OVERLAP, size, len(charts.centres) - 1)
        self.usual_noise = float(np.median(charts.noise)) + NEGLIGIBLE**2
        self.chart_radius = float(1 / np.median(np.linalg.norm(charts.axes[:, 0], axis=1)))

    def project(self, Y: np.ndarray) -> Feet:
        """The nearest point of the surface to each row that lies within the noise of it."""
        entries = self.blended * self.charts.coefficients[0].size
        return joined([self._project(Y[block]) for block in blocks(len(Y), entries)])

    def project_members(self, Y: np.ndarray) -> Feet:
        """The same for the rows that were fitted, whose distances also correct the charts' noise.

        A single chart's residuals hold its misfit as well, which the blend has mostly removed.
        """
        feet = self.project(Y)
        _, dim, columns = feet.tangents.shape
        kept_share = max(1 - feature_count(dim) / self.size, NEGLIGIBLE)  # the fit absorbs the rest
        ratios = np.square(Y - feet.points).sum(axis=1) / (feet.noise + NEGLIGIBLE**2)
        factor = min(np.median(ratios) / chi2.median(max(columns - dim, 1)) / kept_share, 1)
        return replace(feet, noise=factor * feet.noise, variance=factor * feet.variance)

    def nearest_within(self, Y: np.ndarray, sample: np.ndarray, reach: np.ndarray) -> np.ndarray:
        """The nearest point to any row, on the part of the surface that `sample` covers.

        That part is within `reach` of one of its points. Beyond it, the charts only guess.
        """
        tree = KDTree(sample)
        gaps, nearest = tree.query(Y, workers=self.workers)
        points, steps = sample[nearest], Y - sample[nearest]
        moving = np.arange(len(Y))
        for _ in range(_TESTED_ROUNDS):
            tried = self.project(points[moving] + steps[moving])
            new_gaps = np.linalg.norm(Y[moving] - tried.points, axis=1)
            outside, nearest = tree.query(tried.points, workers=self.workers)
            better = (new_gaps <= gaps[moving]) & (outside <= reach[nearest])
            steps[moving] /= 2
            moved = moving[better]
            points[moved], gaps[moved] = tried.points[better], new_gaps[better]
            steps[moved] = _along(Y[moved] - points[moved], tried.tangents[better])
            moving = np.flatnonzero(np.linalg.norm(steps, axis=1) > _SETTLED * self.chart_radius)
            if len(moving) == 0:
                break
        return points

    def _project(self, Y: np.ndarray) -> Feet:
        feet = self._drop(Y)
        for _ in range(_ROUNDS - 1):
            feet = self._drop(feet.points + _along(Y - feet.points, feet.tangents))
        return feet

    def _drop(self, Y: np.ndarray) -> Feet:
        """Each row moved across the nearby charts' planes onto them, and the results averaged."""
        charts = self.charts
        gaps, near = self.centres.query(Y, self.blended + 1, workers=self.workers)
        taper = (1 - (gaps[:, :-1] / (gaps[:, -1:] + NEGLIGIBLE)) ** 2) ** 2 + NEGLIGIBLE
        near = near[:, :-1]
        axes, coefficients = charts.axes[near], charts.coefficients[near]

        u = np.einsum("nmaD,nmD->nma", axes, Y[:, None] - charts.origins[near])
        u *= _FARTHEST / np.maximum(np.linalg.norm(u, axis=-1, keepdims=True), _FARTHEST)
        design = features(u)
        images = charts.origins[near] + np.einsum("nmp,nmpD->nmD", design, coefficients)
        leverage = np.einsum("nmp,nmpq,nmq->nm", design, charts.covariances[near], design)

        # Precise charts count most. One of another layer passes far from the row, and counts nil.
        variance = (charts.noise[near] + self.usual_noise) / 2 * leverage
        misses = np.square(images - Y[:, None]).sum(axis=-1)
        weights = taper / variance / (misses + 4 * self.usual_noise) ** 2
        weights /= weights.sum(axis=1, keepdims=True)

        # The directions of the best chart's plane, lifted onto each of the charts.
        best = axes[np.arange(len(Y)), weights.argmax(axis=1)]
        slopes = feature_slopes(u[:, :, None], np.einsum("nbD,nmaD->nmba", best, axes))
        tangents = np.einsum("nm,nmbD->nDb", weights, slopes @ coefficients)
        across = max(Y.shape[1] - u.shape[-1], 1)
        return Feet(
            points=np.einsum("nm,nmD->nD", weights, images),
            tangents=np.linalg.qr(tangents).Q.transpose(0, 2, 1),
            noise=np.sum(weights * charts.noise[near], axis=1) / across,
            variance=np.sum(weights * variance, axis=1) / across,
        )


def _along(vectors: np.ndarray, tangents: np.ndarray) -> np.ndarray:
    """The part of each vector that lies in its tangent plane."""
    return np.einsum("na,naD->nD", np.einsum("naD,nD->na", tangents, vectors), tangents)
