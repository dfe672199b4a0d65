"""The volume of the surface, and the density of the sample against that volume.

*Volume.* Each point owns its Voronoi cell: the part of the surface that is nearer to it than to
any other point. In its tangent plane, with neighbours at uⱼ, the cell reaches in the direction v to

    ρ(v) = min ‖uⱼ‖² / (2 uⱼ·v)  over the neighbours with uⱼ·v > 0,

and its volume is that of the unit ball times the mean of ρ(v)ᵈ. At an edge of the surface, a cell
stops at the convex hull of the neighbours. By Efron's identity, the hull misses one mean cell for
each point that is a corner of it, so those are added.

*Density.* Put a unit of heat on each row, and let it spread along the surface for a time t:

    p = exp(−tL) p₀,    p₀ = (rows in a cell) / (N × the cell's volume).

That is a kernel estimate with the surface's own heat kernel. Heat is neither made nor lost, so p
integrates to 1, whatever the curvature. It turns back at an edge, and it never crosses to another
layer. The time is the one that gives held-out rows the highest likelihood.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.spatial import KDTree
from scipy.special import gamma, ive, ndtri
from scipy.stats import qmc

from lib.atlas.charts import NEGLIGIBLE, blocks
from lib.atlas.paths import find_steps

# Directions in which a cell is measured. In the plane, these give its area to about a percent.
_DIRECTIONS = 64
# Each fold is held out in turn. With fewer, the rest would be too unlike the whole sample.
_FOLDS = 8
# Cells that fix each coefficient of an interpolating plane: enough to surround most points.
_CELLS_A_COEFFICIENT = 2
# Terms of the heat kernel's series are dropped below this.
_SERIES_TOLERANCE = 1e-9
# The share of the mass that is spread evenly, so that no point of the surface has density 0.
_EVEN_SHARE = 1e-7
# Each time that is tried is longer by this share, and so each kernel wider by a fifth.
_TIME_GROWTH = 0.44
# A longer time must gain this much log likelihood in all. Less means that the heat has evened out.
_LEAST_GAIN = 0.01


class Cells:
    """The Voronoi cells of some points of a surface."""

    def __init__(self, points: np.ndarray, tangents: np.ndarray, workers: int) -> None:
        self.tree = KDTree(points)
        self.tangents = tangents
        self.steps = find_steps(points, tangents, workers)
        inside, is_corner = _cells_in_hull(self.steps, points, tangents)
        joined = self.steps.sign()
        mean_cell = joined @ inside / np.maximum(joined.sum(axis=1), 1)
        self.volumes = inside + is_corner * mean_cell + NEGLIGIBLE * inside.mean()

    def density(
        self, points: np.ndarray, repeats: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """The density in each cell, of `points` that were each seen `repeats` times."""
        counts = np.zeros((len(self.volumes), _FOLDS))
        folds = rng.permutation(len(points)) % _FOLDS
        np.add.at(counts, (self.tree.query(points)[1], folds), repeats)
        training = counts.sum(axis=1, keepdims=True) - counts
        # A column for each fold's training rows, and a last one for all rows.
        densities = np.column_stack([training, counts.sum(axis=1)]) / self.volumes[:, None]
        densities /= self.volumes @ densities

        walk = _walk(self.steps, self.volumes)
        densities = walk @ densities  # or a share e⁻ᵗ of the heat would never leave its cell
        floor = _EVEN_SHARE / self.volumes.sum()
        best, best_score, elapsed = densities[:, -1], -np.inf, 0.0
        while True:
            time = _TIME_GROWTH * (1 + elapsed)
            densities, elapsed = _spread(walk, densities, time), elapsed + time
            score = np.sum(counts * np.log(densities[:, :-1].clip(0) + floor))
            if score < best_score + _LEAST_GAIN:
                return best.clip(0) + floor
            best, best_score = densities[:, -1], score

    def interpolate(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The cells' `values` at other points, by a plane through those of the nearest cells."""
        _, dim, columns = self.tangents.shape
        count = min(_CELLS_A_COEFFICIENT * (dim + 1), len(values))
        result = np.empty(len(points))
        for rows in blocks(len(points), count * columns):
            _, near = self.tree.query(points[rows], count)
            offsets = self.tree.data[near] - points[rows, None]
            u = offsets @ self.tangents[near[:, 0]].transpose(0, 2, 1)
            design = np.concatenate([np.ones_like(u[..., :1]), u], axis=-1)
            nearby = values[near]
            fitted = np.sum(np.linalg.pinv(design)[:, 0] * nearby, axis=1)
            result[rows] = fitted.clip(nearby.min(axis=1), nearby.max(axis=1))
        return result


def _directions(dim: int) -> np.ndarray:
    """Unit vectors that cover the sphere evenly, in opposite pairs."""
    if dim == 2:
        angles = np.linspace(0, np.pi, _DIRECTIONS // 2, endpoint=False)
        half = np.column_stack([np.cos(angles), np.sin(angles)])
    else:
        half = ndtri(qmc.Halton(dim, scramble=False).random(_DIRECTIONS * dim + 2)[2:])
    half /= np.linalg.norm(half, axis=1, keepdims=True)
    return np.vstack([half, -half])


def _cells_in_hull(
    steps: csr_array, points: np.ndarray, tangents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The volume of each cell within its neighbours' hull, and whether its point is a corner."""
    count, dim, columns = tangents.shape
    directions = _directions(dim)
    alignment = directions @ directions.T
    # The plane at distance h in the direction w is met at h / (w·v) along v, if w·v > 0.
    secants = np.divide(1, alignment, out=np.full_like(alignment, np.inf), where=alignment > 0)
    degrees = np.diff(steps.indptr)
    ranks = np.arange(degrees.max())
    mean_powers, is_corner = np.empty(count), np.empty(count, dtype=bool)
    for rows in blocks(count, max(alignment.size, len(ranks) * max(columns, len(directions)))):
        entries = np.minimum(steps.indptr[:-1][rows, None] + ranks, steps.nnz - 1)
        arcs = (steps.data[entries] * (ranks < degrees[rows, None]))[..., None]
        chords = points[steps.indices[entries]] - points[rows, None]
        u = chords @ tangents[rows].transpose(0, 2, 1)
        u *= arcs / (np.linalg.norm(u, axis=-1, keepdims=True) + NEGLIGIBLE**2)

        ahead = u @ directions.T
        walls = np.divide(arcs**2, 2 * ahead, out=np.full_like(ahead, np.inf), where=ahead > 0)
        hull = ahead.max(axis=1).clip(NEGLIGIBLE)[..., None] * secants
        reach = np.minimum(walls.min(axis=1), hull.min(axis=1))
        mean_powers[rows] = np.mean(reach**dim, axis=1)
        is_corner[rows] = (ahead <= 0).all(axis=1).any(axis=1)
    return np.pi ** (dim / 2) / gamma(dim / 2 + 1) * mean_powers, is_corner


def _walk(graph: csr_array, volumes: np.ndarray) -> csr_array:
    """P = I − L, for heat that flows between neighbouring cells in proportion to their volumes."""
    joined = graph.sign()
    around = joined @ volumes + volumes
    starts, ends = joined.nonzero()
    shares = volumes[ends] / np.maximum(around[starts], around[ends])
    flow = csr_array((shares, (starts, ends)), shape=graph.shape)
    return (flow + diags_array(1 - flow.sum(axis=1))).tocsr()


def _spread(walk: csr_array, densities: np.ndarray, time: float) -> np.ndarray:
    """exp(−t(I − P)) = e⁻ᵗ (I₀(t) + 2 Σ Iₙ(t) Tₙ(P)), which needs only about √t terms.

    Iₙ is a Bessel function, and Tₙ a Chebyshev polynomial.
    """
    previous, current = densities, walk @ densities
    total, order = ive(0, time) * previous, 1
    while (weight := 2 * ive(order, time)) > _SERIES_TOLERANCE:
        total += weight * current
        previous, current, order = current, 2 * (walk @ current) - previous, order + 1
    return total
