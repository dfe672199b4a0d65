"""Coifman and Lafon's diffusion map, on landmarks that each stand for several points.

    Wᵢⱼ = exp(−‖xᵢ − xⱼ‖²/4t) / (qᵢqⱼ)^α,    P = D⁻¹W,

where q estimates the sampling density, and the diagonal D holds the row sums of W. The random walk
P imitates the heat flow exp(−tΔ). So its eigenvectors, or *modes*, estimate the eigenfunctions of
Δ, and its eigenvalues μ estimate exp(−tλ). The slowest modes are those with μ nearest 1.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.sparse.linalg import LinearOperator, eigsh

from lib.learning.spectral.samples import (
    DenseSample,
    Landmarks,
    Sample,
    choose_landmarks,
    drawn_landmarks,
)
from lib.learning.spectral.spectrum import (
    COMPARED_MODES,
    FEWEST_MODES,
    MOST_ROWS_FOR_DENSE_SOLVER,
    OUTLIER,
    PROBES,
    largest_outlier_group,
)

# Values of r²/4t. Beyond the first, a weight (1e-7) no longer counts. The second is a floor under
# the weights (4e-18), which keeps them from underflowing into slow, subnormal numbers.
NEGLIGIBLE_EXPONENT = 16.0
LARGEST_EXPONENT = 40

# The dense eigenproblem costs the cube of its size, which these bounds trade against accuracy.
_MOST_EXACT_POINTS = 2000
_FEWEST_LANDMARKS = 400
_MOST_LANDMARKS = 3000
# Higher modes oscillate faster, so the bounds rise when many modes are wanted.
_FEWEST_LANDMARKS_PER_MODE = 4
_MOST_LANDMARKS_PER_MODE = 16
_CELL_RADIUS = 1.3  # in units of √t: just under the kernel's standard deviation, 1.41

_TIME_RATIO = 1.05  # the step of a finite difference in t: small, but far above the solver's error
_LANCZOS_TOLERANCE = 1e-4  # rough modes only serve to compare one t with another
_SHIFT = 1 + 1e-9  # just above every eigenvalue, so that shift − S is positive definite


@dataclass(frozen=True)
class Modes:
    """The slowest modes of a walk, without the constant one.

    Attributes
    ----------
    kept : ndarray of shape (M,)
        The indices of the landmarks that the walk was confined to.
    eigenvalues : ndarray of shape (count,)
        The walk's eigenvalues μ, largest first.
    vectors : ndarray of shape (M, count)
        Its eigenvectors.
    factors : ndarray of shape (M,)
        Each landmark's factor m / q^α in the weights.
    density, degrees : ndarray of shape (M,)
        The density q at each landmark, and the sum of its weights.
    roughness : ndarray of shape (M,)
        How q differs from its own average nearby: Σⱼ mⱼ exp(−rᵢⱼ²/4t) / qⱼ − 1.
    """

    kept: np.ndarray
    eigenvalues: np.ndarray
    vectors: np.ndarray
    factors: np.ndarray
    density: np.ndarray
    degrees: np.ndarray
    roughness: np.ndarray


@dataclass(frozen=True)
class Walk:
    """The walk with weights mᵢmⱼ exp(−rᵢⱼ²/4t) / (qᵢqⱼ)^α between landmarks.

    Here m is a landmark's mass, qᵢ = Σⱼ mⱼ exp(−rᵢⱼ²/4t) is the density there, and `squares`
    holds the squared distances rᵢⱼ².
    """

    landmarks: Landmarks
    squares: np.ndarray
    t: float
    alpha: float

    def modes(self, kept: np.ndarray, count: int, *, rough: bool = False) -> Modes:
        """The `count` slowest modes among the landmarks `kept`.

        `rough` allows a quick method that can miss a repeated eigenvalue.
        """
        weights, factors, density = self._weights(kept, self.t)
        degrees = weights.sum(axis=1)
        roughness = weights @ density ** (self.alpha - 1) / factors - 1
        if rough and len(kept) > MOST_ROWS_FOR_DENSE_SOLVER:
            eigenvalues, vectors = _lanczos_eigenpairs(weights, count)
        else:
            eigenvalues, vectors = walk_eigenpairs(weights, count)
        return Modes(kept, eigenvalues, vectors, factors, density, degrees, roughness)

    def slopes(self, modes: Modes, count: int) -> np.ndarray:
        """How much λ depends on t: d ln λ / d ln t, for `count` modes."""
        weights, _, _ = self._weights(modes.kept, _TIME_RATIO * self.t)
        degrees = weights.sum(axis=1)
        vectors = modes.vectors[:, :count]
        centred = vectors - degrees @ vectors / degrees.sum()
        # The Rayleigh quotient of an old eigenvector is the new eigenvalue, to second order.
        later = np.sum(centred * (weights @ centred), axis=0) / (degrees @ centred**2)
        with np.errstate(all="ignore"):
            growth = np.log(later) / np.log(modes.eigenvalues[:count])  # of tλ, which is −ln μ
            return np.log(growth) / np.log(_TIME_RATIO) - 1

    def _weights(self, kept: np.ndarray, t: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weights between the landmarks `kept`, and each one's factor m / q^α and density q."""
        all_kept = len(kept) == len(self.squares)
        squares = self.squares if all_kept else self.squares[np.ix_(kept, kept)]
        # One matrix is reused for every step, as it can take tens of megabytes.
        weights = np.divide(squares, -4 * t, out=None if all_kept else squares)
        np.maximum(weights, -LARGEST_EXPONENT, out=weights)
        np.exp(weights, out=weights)

        masses = self.landmarks.masses[kept]
        density = weights @ masses
        factors = masses / density**self.alpha

        # A lone point would keep the walk to itself, so its weight on itself is cut to that on
        # all the others. So is that of a cell too wide for the kernel.
        np.fill_diagonal(weights, 0)
        on_others = weights @ factors / factors
        may_trap = (masses == 1) | self.landmarks.coarse
        np.fill_diagonal(weights, np.where(may_trap, np.minimum(on_others, 1), 1))

        weights *= factors
        weights *= factors[:, None]
        return weights, factors, density


class WalkFamily:
    """The walks on one sample of distinct points, each with landmarks that suit its t."""

    def __init__(
        self, sample: Sample, mode_count: int, alpha: float, rng: np.random.Generator
    ) -> None:
        self.sample = sample
        self._mode_count = mode_count
        self._alpha = alpha
        self._rng = rng
        self._chosen: dict[float, Landmarks] = {}
        self._fixed: tuple[Landmarks, np.ndarray] | None = None
        most = max(_MOST_EXACT_POINTS, _MOST_LANDMARKS_PER_MODE * mode_count)
        # Without dense coordinates a cell has no centre of mass.
        if len(sample) <= most or not isinstance(sample, DenseSample):
            landmarks = drawn_landmarks(sample, most)
            self.sample = landmarks.centres
            self._fixed = landmarks, self.sample.squares(self.sample.rows)

    def at(self, t: float) -> Walk:
        """The walk whose steps take time `t`."""
        if self._fixed is not None:
            return Walk(*self._fixed, t, self._alpha)
        landmarks = self._landmarks_for(t)
        self._chosen[t] = landmarks
        return Walk(landmarks, landmarks.centres.squares(landmarks.centres.rows), t, self._alpha)

    def _landmarks_for(self, t: float) -> Landmarks:
        # Cells that were too coarse for one t are the best on offer for any smaller one.
        for earlier_t, landmarks in self._chosen.items():
            if earlier_t == t or (earlier_t > t and landmarks.coarse):
                return landmarks
        fewest = max(_FEWEST_LANDMARKS, _FEWEST_LANDMARKS_PER_MODE * self._mode_count)
        most = max(_MOST_LANDMARKS, _MOST_LANDMARKS_PER_MODE * self._mode_count)
        radius = _CELL_RADIUS * math.sqrt(t)
        return choose_landmarks(self.sample.rows, radius, fewest, most, self._rng)


def _lanczos_eigenpairs(weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`walk_eigenpairs` by iteration on (shift − S)⁻¹, which pulls the slowest modes far apart."""
    matrix, root_degrees = symmetric_walk(weights)
    np.negative(matrix, out=matrix)
    matrix[np.diag_indices_from(matrix)] += _SHIFT
    upper = linalg.cholesky(matrix.T, overwrite_a=True, check_finite=False)

    def solve(vector: np.ndarray) -> np.ndarray:
        return linalg.blas.dtrsv(upper, linalg.blas.dtrsv(upper, vector, trans=1))

    start = np.cos(np.arange(len(matrix)))  # fixed, so that a fit can be repeated
    inverse = LinearOperator(matrix.shape, solve)
    inverse_values, vectors = eigsh(inverse, count, v0=start, tol=_LANCZOS_TOLERANCE)
    values = _SHIFT - 1 / inverse_values
    return values[::-1], vectors[:, ::-1] / root_degrees[:, None]


def walk_eigenpairs(weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` largest solutions of Pf = μf after the constant one. Overwrites `weights`."""
    matrix, root_degrees = symmetric_walk(weights)
    largest = [len(matrix) - count, len(matrix) - 1]
    # The transpose is the same matrix, stored as LAPACK wants it.
    values, vectors = linalg.eigh(matrix.T, subset_by_index=largest, overwrite_a=True)
    return values[::-1], vectors[:, ::-1] / root_degrees[:, None]


def symmetric_walk(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """S = W / √(DᵢDⱼ), written over `weights`, and √D.

    S is symmetric, and Pf = μf exactly when S(√D f) = μ(√D f). The constant f has μ = 1 and says
    nothing, so its eigenvalue is moved to −1, out of the way of the largest ones.
    """
    root_degrees = np.sqrt(weights.sum(axis=1))
    weights /= root_degrees
    weights /= root_degrees[:, None]
    weights -= np.outer(root_degrees, root_degrees * (2 / (root_degrees @ root_degrees)))
    return weights, root_degrees


def laplacian_eigenvalues(walk_eigenvalues: np.ndarray, t: float) -> np.ndarray:
    """λ from μ = exp(−tλ). Rounding can put μ just above 1, which counts as λ = 0."""
    return np.maximum(-np.log(walk_eigenvalues), 0) / t


# The connected pieces of a walk's graph, and the outliers that belong to none.
#
# Any group of points that the walk can hardly leave gets a slow mode to itself, which says nothing
# of the manifold. A small group is set aside as outliers. A large one is a piece, and is reported.
# Distances reveal the groups that are cut off; the modes reveal those that hang by a thread.

# A graph that leaves out more does not describe the sample. Cleaning stops there too, or it could
# peel a heavy tail away, layer by layer.
MOST_OUTLIER_SHARE = 0.05
_MOST_CLEANING_PASSES = 5  # each costs an eigenproblem

_EDGE_EXPONENT = 4.0  # r²/4t for the weakest edge: 2% of the weight on a nearest neighbour
_SPARE_MODES = 5  # examined beyond those that must be clean, to see what comes next
_SUPPORT_LEVEL = 0.1  # a mode lives where its square is above this share of its peak
_SPECTRAL_GAP = 100  # a jump by this factor between eigenvalues means pieces in all but name
_ZERO_RATE = 1e-14  # 1 − μ is rounding error below this


class Pieces:
    """Groups of landmarks, numbered from 0 by falling size. Small groups become `OUTLIER`.

    Attributes
    ----------
    labels : ndarray of shape (M,)
        The piece of each landmark.
    sizes : ndarray
        The number of points in each piece.
    outlier_share : float
        The share of the points that are in no piece.
    """

    def __init__(self, groups: np.ndarray, masses: np.ndarray) -> None:
        self._masses = masses
        # Counts are shifted by one, so that entry 0 is for OUTLIER.
        group_sizes = np.bincount(groups + 1, masses)
        group_sizes[0] = 0
        ranks = np.argsort(np.argsort(-group_sizes, kind="stable"))
        is_piece = group_sizes > largest_outlier_group(masses.sum())
        self.labels = np.where(is_piece, ranks, OUTLIER)[groups + 1]
        self.sizes = np.bincount(self.labels + 1, masses)[1:]
        self.outlier_share = float(1 - self.sizes.sum() / masses.sum())

    @property
    def connected(self) -> bool:
        """Whether there is just one piece, outliers apart."""
        return len(self.sizes) == 1

    def regrouped(self, landmarks: np.ndarray, groups: np.ndarray | int) -> "Pieces":
        """The pieces after moving some landmarks to other groups."""
        labels = self.labels.copy()
        labels[landmarks] = groups
        return Pieces(labels, self._masses)


def connected_pieces(walk: Walk) -> Pieces:
    """The pieces of the graph that has an edge wherever the walk's weight matters."""
    # Weights matter beside the best that a typical point has, which is small in many dimensions.
    probes = walk.squares[:: len(walk.squares) // PROBES + 1]
    to_nearest = np.partition(probes, 1, axis=1)[:, 1]
    longest_square = min(
        np.median(to_nearest) + 4 * walk.t * _EDGE_EXPONENT, 4 * walk.t * NEGLIGIBLE_EXPONENT
    )
    edges = sparse.csr_array(walk.squares < longest_square)
    _, labels = connected_components(edges, connection="strong")
    return Pieces(labels, walk.landmarks.masses)


def modes_without_outliers(
    walk: Walk, pieces: Pieces, count: int, *, rough: bool = False
) -> tuple[Modes, Pieces]:
    """At least `count` modes, and the pieces with the outliers and bottlenecks that they reveal.

    A fixed number of them is examined, so that the pieces do not depend on `count`. `rough` takes
    fewer, and only the largest piece, by a quick method that can miss a repeated mode.
    """
    masses = walk.landmarks.masses
    clean = COMPARED_MODES if rough else FEWEST_MODES
    examined = clean + _SPARE_MODES

    def modes_of(pieces: Pieces) -> Modes:
        kept = np.flatnonzero(pieces.labels == 0 if rough else pieces.labels != OUTLIER)
        return walk.modes(kept, min(max(count, examined), len(kept) - 1), rough=rough)

    modes = modes_of(pieces)
    for _ in range(_MOST_CLEANING_PASSES):
        localised = _participation(modes, masses)[:examined] < largest_outlier_group(masses.sum())
        if not localised[:clean].any():
            break
        outliers = modes.kept[_support(modes.vectors[:, np.flatnonzero(localised)])]
        if pieces.outlier_share + masses[outliers].sum() / masses.sum() > MOST_OUTLIER_SHARE:
            break
        pieces = pieces.regrouped(outliers, OUTLIER)
        modes = modes_of(pieces)
    return modes, _split_at_bottlenecks(pieces, modes, examined)


def joining_time(walk: Walk, pieces: Pieces) -> float:
    """A t at which the pieces would be joined, with a kernel at least twice as wide as this one."""
    kept = pieces.labels != OUTLIER
    # Sparse, because SciPy reads the tiny entries of a dense graph as missing edges.
    squares = sparse.csr_array(walk.squares[np.ix_(kept, kept)])
    widest_gap_squared = minimum_spanning_tree(squares).max()
    return max(widest_gap_squared / _EDGE_EXPONENT, 4 * walk.t)


def _participation(modes: Modes, masses: np.ndarray) -> np.ndarray:
    """About how many points each mode f lives on: its participation ratio (Σf²)² / Σf⁴."""
    squares = modes.vectors**2
    kept_masses = masses[modes.kept]
    return (kept_masses @ squares) ** 2 / (kept_masses @ squares**2)


def _support(vectors: np.ndarray) -> np.ndarray:
    """Whether each row is one on which some column lives."""
    squares = vectors**2
    return np.any(squares > _SUPPORT_LEVEL * squares.max(axis=0), axis=1)


def _split_at_bottlenecks(pieces: Pieces, modes: Modes, examined: int) -> Pieces:
    """Spectral clustering: n modes below a wide spectral gap tell n + 1 pieces apart."""
    rates = 1 - modes.eigenvalues[:examined]
    gaps = np.flatnonzero(rates[1:] > _SPECTRAL_GAP * np.maximum(rates[:-1], _ZERO_RATE))
    if not pieces.connected or not len(gaps):
        return pieces
    slow_count = gaps[-1] + 1
    tree = linkage(modes.vectors[:, :slow_count], "ward")
    return pieces.regrouped(modes.kept, fcluster(tree, slow_count + 1, "maxclust"))
