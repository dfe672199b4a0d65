"""Eigenvalues and eigenfunctions of a manifold's Laplacian, Δf = λf, from points on it.

There are three ways to build them, and the fit chooses by the errors that each estimates.

1. A single bandwidth is the quickest, and the most exact on an even sample of a closed manifold.
2. Local bandwidths cope with uneven density, narrow folds and boundaries.
3. If neither resolves a manifold, the neighbour graph still gives an embedding.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from lib.geometry import InputError
from lib.geometry.randomness import Seed, as_generator
from lib.learning.dependence import Order, checked_order, find_dependence, thin
from lib.learning.spectral.diffusion_map import WalkFamily
from lib.learning.spectral.local_bandwidths import local_spectrum
from lib.learning.spectral.neighbour_graph import NeighbourGraph, graph_spectrum, local_dimension
from lib.learning.spectral.samples import METRICS, DenseSample, Encoding, Sample
from lib.learning.spectral.single_bandwidth import choose_time, single_spectrum
from lib.learning.spectral.spectrum import GOOD_ERROR, OUTLIER, PiecesWarning, Spectrum
from lib.learning.validation import checked_data, field_of

_MOST_PIECES_LISTED = 10  # keeps the warning short
_SMALLEST_CLASS = 8  # so many outliers together may be a rare class, and are worth a warning


class LaplacianEigenmap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    r"""Estimate the first eigenvalues and eigenfunctions of Δ = −div grad from a sample.

    .. math:: W_{ij} = e^{-\|x_i - x_j\|^2 / 4t}, \qquad q_i = \sum_j W_{ij}, \qquad
        P_{ij} \propto \frac{W_{ij}}{(q_i q_j)^\alpha},

    where each row of P sums to 1. An eigenvalue μ of that random walk gives λ = −ln(μ)/t.
    At a boundary the eigenfunctions have zero normal derivative, and the
    eigenvalues come out low by a share of order √t. So that lone points cannot trap the walk, a
    point's weight on itself is cut to at most that on all others together.

    One t does not suit every sample. By default the fit estimates its own errors, and where they
    are large it gives each point a bandwidth of its own. If that resolves no manifold either, as
    in most tables of measurements, it embeds the graph of nearest neighbours. `method_` says which.

    Repeated and nearly repeated points count once. Time and memory grow linearly: beyond 2,000
    distinct points a single bandwidth works on at most 3,000 weighted landmarks, and a neighbour
    graph has at most 20,000 points, drawn at random. The others are placed by `transform`.
    So are the rows of a track, or repeated measurements, that are dropped to make neighbours
    independent. A path that never returns to where it has been is a curve, and is kept whole.

    Parameters
    ----------
    n_components : int
        How many eigenfunctions to find after the constant one. Up to 100, asking for more does
        not change the first ones.
    t : float or "auto"
        The kernel's width at every point, in units of length². "auto" chooses, as above.
    alpha : float
        From 0 to 1. With sampling density p the operator tends to Δf − 2(1 − α)∇log p · ∇f, so 1
        removes the density. The "graph" method does not use it.
    n_neighbors : int, optional
        Join each point to only this many others, at least 2. Its bandwidth follows the distance to
        the last of them, unless `t` is a number.
    metric : {"euclidean", "cosine", "precomputed"}
        "cosine" scales each row to length 1, so that r² = 2(1 − cos θ). With "precomputed", `X` is
        the N × N matrix of distances, such as geodesic ones; they are not squared.
    random_state : int, Generator or None
        Chooses the landmarks.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        In increasing order, without the zero one, in units of 1/length².
    eigenvalue_errors_ : ndarray of shape (n_components,)
        How far each may be from the manifold's, in the same units. This is a cautious estimate of
        bias and noise together, often several times the true error, and not a confidence interval.
        It is infinite if the eigenvalues describe only the graph. It cannot allow for a part of
        the manifold that has no points.
    embedding_ : ndarray of shape (N, n_components)
        The eigenfunctions at the points. Each column has mean square 1, and its entry of largest
        magnitude is positive.
    method_ : str
        "single" for one bandwidth, "local" for one at each point, or "graph".
    t_ : float
        The t that was used, or its median over the points.
    pieces_ : ndarray of shape (N,)
        The connected piece of each point, numbered from 0 by falling size. Several pieces give a
        warning. Outliers have −1: they are groups of up to 20 points that are cut off from the
        rest, or nearly so. They do not shape the eigenfunctions, and take the values of their
        nearest neighbours. A group of 8 or more gives a warning.
    memory_ : int
        If a track was thinned, the number of rows over which it remembers; otherwise 0.

    References
    ----------
    Belkin and Niyogi, "Convergence of Laplacian eigenmaps", Advances in Neural Information
    Processing Systems, 2006.

    Coifman and Lafon, "Diffusion maps", Applied and Computational Harmonic Analysis, 2006.

    Zelnik-Manor and Perona, "Self-tuning spectral clustering", Advances in Neural Information
    Processing Systems, 2004.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.learning import LaplacianEigenmap
    >>> angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    >>> circle = np.column_stack([np.cos(angles), np.sin(angles)])
    >>> LaplacianEigenmap(4).fit(circle).eigenvalues_.round(2)
    array([1., 1., 4., 4.])
    """

    def __init__(
        self,
        n_components: int,
        *,
        t: float | str = "auto",
        alpha: float = 1.0,
        n_neighbors: int | None = None,
        metric: str = "euclidean",
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.t = t
        self.alpha = alpha
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, groups: Any = None, times: Any = None) -> Self:
        """Find the eigenvalues, and the eigenfunctions at the points.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (N, D)
            The sample, or its N × N distances if they are precomputed.
        y : None
            Ignored.
        groups : array_like of shape (N,), optional
            A label for rows that depend on each other. With `times`, each group is a track.
        times : array_like of shape (N,), optional
            Numbers or dates that put the rows in order. By default, a track or a run of repeated
            measurements is recognised from the order of the rows. A given `t` ignores both.

        Returns
        -------
        LaplacianEigenmap
            This estimator.

        Raises
        ------
        InputError
            If `X` is not finite or does not suit the metric, a parameter is out of range, or the
            points do not resolve `n_components` eigenfunctions at this t.

        Warns
        -----
        PiecesWarning
            If the graph falls into pieces, or a cluster or over a tenth of the points are left out
            as outliers.
        UserWarning
            If a given t is too small for the landmarks to follow.
        """
        self._check_parameters()
        given, X = X, self._checked(X, ensure_min_samples=3)
        order = checked_order(given, X.shape[0], groups, times)
        self._encoding = Encoding(X, self.metric)
        queries = self._encoding.queries(X)
        sample, point_of_row, step = self._encoding.distinct(queries)
        count = int(self.n_components)
        if len(sample) <= max(count, 2):
            raise InputError(
                f"n_components = {count} needs more than {max(count, 2)} distinct points, "
                f"and X has {len(sample)}"
            )

        solve = partial(
            best_spectrum,
            count=count,
            t=None if self.t == "auto" else float(self.t),
            alpha=self.alpha,
            k=self.n_neighbors,
            step=step,
            rng=as_generator(self.random_state),
        )
        spectrum, self.memory_ = None, 0
        if self.t == "auto":
            columns = queries if isinstance(sample, DenseSample) else None
            kept, memory = _independent_points(sample, point_of_row, order, columns)
            # Thinning serves to find a manifold. Without one, every point belongs in the graph.
            if count < len(kept) < len(sample):
                thinned = sample.subset(kept)
                if (found := solve(thinned)).method != "graph":
                    pieces = found.pieces[thinned.nearest(sample.rows, 1)[1][:, 0]]
                    spectrum, self.memory_ = replace(found, pieces=pieces), memory
        spectrum = spectrum or solve(sample)
        self.method_ = spectrum.method
        self.t_ = spectrum.t
        self.eigenvalues_ = spectrum.eigenvalues[:count]
        self.eigenvalue_errors_ = spectrum.errors[:count]
        self.pieces_ = spectrum.pieces[point_of_row]

        self._eigenfunctions = spectrum.eigenfunctions
        self.embedding_ = self._eigenfunctions(queries)
        self._scales = _normalising_scales(self.embedding_)
        self.embedding_ *= self._scales
        self._n_features_out = count

        for warning in self._doubts(sample, spectrum, np.bincount(point_of_row)):
            warnings.warn(warning, stacklevel=2)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, groups: Any = None, times: Any = None
    ) -> np.ndarray:
        """Fit to `X` of shape (N, D), and return a copy of the (N, n_components) embedding."""
        return self.fit(X, y, groups, times).embedding_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Evaluate the eigenfunctions at any points, as weighted means of their values nearby.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n, D)
            The points, or their n × N distances to the sample if those are precomputed. One that
            is far from the data takes the values of the nearest data.

        Returns
        -------
        ndarray of shape (n, n_components)
            The eigenfunctions, scaled as in the embedding.

        Raises
        ------
        InputError
            If `X` is not finite, or has other columns than the sample had.
        """
        check_is_fitted(self)
        queries = self._encoding.queries(self._checked(X, reset=False))
        return self._eigenfunctions(queries) * self._scales

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_table = self.metric == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_table
        tags.input_tags.sparse = not is_table
        return tags

    def _checked(self, X: Any, **options: Any) -> Any:
        if self.metric == "precomputed" and sparse.issparse(field_of(X, "values", X)):
            raise InputError("precomputed distances must be dense: a sparse matrix leaves some out")
        return checked_data(self, X, dtype=np.float64, accept_sparse="csr", **options)

    def _check_parameters(self) -> None:
        if not isinstance(self.n_components, Integral) or self.n_components < 1:
            raise InputError(f"n_components must be a positive integer, got {self.n_components!r}")
        if self.t != "auto" and not (isinstance(self.t, Real) and 0 < float(self.t) < math.inf):
            raise InputError(f't must be "auto" or a positive number, got {self.t!r}')
        if not (isinstance(self.alpha, Real) and 0 <= self.alpha <= 1):
            raise InputError(f"alpha must be a number from 0 to 1, got {self.alpha!r}")
        k = self.n_neighbors
        if k is not None and not (isinstance(k, Integral) and k >= 2):
            raise InputError(f"n_neighbors must be None or an integer of at least 2, got {k!r}")
        if self.metric not in METRICS:
            raise InputError(
                f"metric must be one of {METRICS}, got {self.metric!r}: "
                'for any other, pass the distances with metric="precomputed"'
            )

    def _doubts(
        self, sample: Sample, spectrum: Spectrum, repeats: np.ndarray
    ) -> Iterator[UserWarning]:
        """The warnings of a fit. They count the caller's rows, repeats included."""
        yield from spectrum.warnings
        outlier_count, *sizes = np.bincount(self.pieces_ + 1)
        if len(sizes) > 1:
            listed = ", ".join(f"{size:,}" for size in sizes[:_MOST_PIECES_LISTED])
            if len(sizes) > _MOST_PIECES_LISTED:
                listed += ", …"
            meaning = (
                "the first columns of the embedding only tell them apart"
                if spectrum.method == "single"
                else "the embedding does not show how far apart they are"
            )
            yield PiecesWarning(
                f"with t = {spectrum.t:.3g} the graph falls into {len(sizes)} pieces, of {listed} "
                f"points, and {meaning}. Fit each piece alone (see pieces_), or join them with "
                f"t = {spectrum.joining_time:.2g}",
                spectrum.joining_time,
            )
        elif not spectrum.warnings and _lie_together(sample, spectrum.pieces == OUTLIER, repeats):
            yield PiecesWarning(
                f"{outlier_count:,} points are far from the rest, and were placed with their "
                "nearest neighbours as outliers. Some lie together, and may be a separate cluster: "
                "look at the rows where pieces_ is -1, and fit them alone"
            )


def _independent_points(
    sample: Sample, point_of_row: np.ndarray, order: Order, columns: np.ndarray | None
) -> tuple[np.ndarray, int]:
    """The points to keep so that neighbours are independent, and the memory of the track."""

    def distance(i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return sample.between(point_of_row[i], point_of_row[j])

    def search(rows: np.ndarray, probes: np.ndarray, k: int) -> np.ndarray:
        return sample.subset(rows).nearest(sample.rows[rows[probes]], k + 1)[1][:, 1:]

    if dependence := find_dependence(distance, point_of_row, order, columns):
        kept, _ = thin(dependence[np.unique(point_of_row, return_index=True)[1]], search)
        if kept is not None:
            return kept, dependence.window
    return np.arange(len(sample)), 0


def _lie_together(sample: Sample, is_outlier: np.ndarray, repeats: np.ndarray) -> bool:
    """Whether several outliers are repeats of each other, or have only outliers near them."""
    if np.any(repeats[is_outlier] >= _SMALLEST_CLASS):
        return True
    if is_outlier.sum() < _SMALLEST_CLASS:
        return False
    _, found = sample.nearest(sample.rows[np.flatnonzero(is_outlier)], _SMALLEST_CLASS)
    return bool(is_outlier[found].all(axis=1).sum() >= _SMALLEST_CLASS)


def _normalising_scales(columns: np.ndarray) -> np.ndarray:
    """Factors that give each column mean square 1, and make its largest entry in size positive."""
    signs = np.where(columns.max(axis=0) >= -columns.min(axis=0), 1, -1)
    mean_squares = np.einsum("ij,ij->j", columns, columns) / len(columns)
    return signs / np.sqrt(mean_squares)


# Choosing among the three methods.

_RESOLVED = 0.6  # with a larger relative error, the first eigenvalues are hardly a manifold's
# The manifold's first eigenvalue is 2 to 5 times the graph's. A kernel that finds this many times
# has crossed a fold. Along a curve the graph is too easily slowed by one gap to tell.
_MOST_SPEED_UP = 7.0

# The most points in a neighbour graph. Any others take their values from those.
_POINTS_TO_CHECK = 8000  # keeps the check on a single bandwidth cheaper than the fit
_POINTS_TO_EMBED = 20_000  # a search in many columns costs the square of this
_POINTS_IN_A_SOLID = 4000  # beyond two dimensions, so does factorising the Laplacian
_HIGHEST_DIMENSION = 4  # so many points resolve no more


def best_spectrum(
    sample: Sample,
    count: int,
    *,
    t: float | None,
    alpha: float,
    k: int | None,
    step: float,
    rng: np.random.Generator,
) -> Spectrum:
    """At least `count` modes. `t` and the number of neighbours `k` are chosen if they are None."""
    graphs = cache(partial(NeighbourGraph, sample, k, step))

    def graph_of(most_points: int) -> NeighbourGraph:
        return graphs(min(most_points, len(sample)))

    single = local = None
    if k is None:
        walks = WalkFamily(sample, count, alpha, rng)
        if t is not None:
            return single_spectrum(walks.at(t), graph_of(_POINTS_TO_CHECK), count)
        if chosen := choose_time(walks):
            with suppress(InputError):  # it may resolve too few modes, unlike the graph
                single = single_spectrum(walks.at(chosen), graph_of(_POINTS_TO_CHECK), count)
        if single and single.doubt <= GOOD_ERROR:
            return single

    reference = graph_of(_POINTS_TO_CHECK)
    dimension = round(local_dimension(reference.squares))
    most_rate = math.inf
    if dimension <= _HIGHEST_DIMENSION:
        graph = graph_of(_POINTS_TO_EMBED if dimension <= 2 else _POINTS_IN_A_SOLID)
        if piece := graph.as_one_piece():
            local = local_spectrum(piece, count, alpha, t=t, search=k is None, whole=graph)
        reference = reference.as_one_piece() or reference
        if dimension > 1 and k is None and not reference.strict_pieces.any():
            most_rate = (
                _MOST_SPEED_UP * graph_spectrum(reference, 1, t=None, widen=False).eigenvalues[0]
            )

    def if_resolved(spectrum: Spectrum | None) -> Spectrum | None:
        if spectrum and spectrum.doubt <= _RESOLVED and spectrum.eigenvalues[0] <= most_rate:
            return spectrum
        return None

    single, local = if_resolved(single), if_resolved(local)
    if single and local:
        return _better_of(single, local, count)
    return (
        single or local or graph_spectrum(graph_of(_POINTS_TO_EMBED), count, t=t, widen=k is None)
    )


def _better_of(single: Spectrum, local: Spectrum, count: int) -> Spectrum:
    """One of two estimates. Whatever bounds the other's error, plus their gap, bounds its own."""
    chosen, other = (local, single) if local.doubt < single.doubt else (single, local)
    gaps = abs(chosen.eigenvalues[:count] - other.eigenvalues[:count])
    return replace(chosen, errors=np.minimum(chosen.errors[:count], other.errors[:count] + gaps))
