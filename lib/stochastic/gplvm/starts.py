"""The latent points that a GPLVM's fit starts from.

The climb cannot undo a fold, so the start decides the result. Principal components fold a curved
sheet onto itself. Isomap unrolls it: it finds the points whose Euclidean distances are nearest to
the lengths δ of shortest paths between neighbours, from the leading eigenvectors of the doubly
centred −δ²/2. But one edge between two layers of the sheet folds Isomap too, so we also try a graph
that keeps an edge only if each end is a neighbour of the other, and they have others in common.
"""

import math
import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from sklearn.manifold import Isomap
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neighbors import kneighbors_graph

from lib.geometry import InputError
from lib.geometry.arrays import TINY, as_table, spread_out

_LEAST_SPREAD = 1e-3  # of the first component's; a smaller one is not blown up to unit variance
_DISTINCT_DECIMALS = 8  # rows of standardized data that agree this far differ only by rounding
_NEIGHBOURS = 6  # more would cut across a loop; fewer, and the graph may fall apart
_MOST_ISOMAP_ROWS = 1500  # Isomap costs their cube; any other rows are placed by its `transform`
_PRUNED_NEIGHBOURS = 12  # enough to count those in common
_LEAST_COMMON = 0.3  # neighbours in one layer share about half of theirs
_LANDMARKS = 100  # paths from these alone place every row
_EDGE_JITTER = 0.5  # in the logarithm of an edge's length; it changes the routes, not the layers
_SAME_LAYOUT = 0.03  # of the variance; starts that differ less lead to the same fit


def starting_points(init: str | ArrayLike, scores: np.ndarray, latent_dim: int) -> np.ndarray:
    """A new array (N, latent_dim), from the data's principal `scores` or from `init` itself."""
    if not isinstance(init, str):
        start = as_table(init, "init").copy()
        if start.shape != (len(scores), latent_dim):
            raise InputError(f"init must have shape {len(scores), latent_dim}, got {start.shape}")
        return start
    if init == "pca":
        spreads = scores[:, :latent_dim].std(axis=0)
        # Unit variances, as in GPy's own start, except where a component is only rounding.
        return scores[:, :latent_dim] / np.maximum(spreads, _LEAST_SPREAD * spreads[0])
    if init == "isomap":
        # Repeated rows would use up one another's neighbours.
        distinct, rows = np.unique(scores.round(_DISTINCT_DECIMALS), axis=0, return_inverse=True)
        isomap = Isomap(
            n_neighbors=min(_NEIGHBOURS, len(distinct) - 1),
            n_components=latent_dim,
            eigen_solver="dense",
        )
        stride = math.ceil(len(distinct) / _MOST_ISOMAP_ROWS)
        start = isomap.fit(distinct[::stride]).transform(distinct)[rows]
        return start / start[:, 0].std()
    raise InputError(f'init must be "auto", "pca", "isomap" or an array, got {init!r}')


def automatic_starts(scores: np.ndarray, latent_dim: int) -> list[np.ndarray]:
    """The starts that differ from one another, with those first that most often win."""
    with warnings.catch_warnings(action="ignore"):  # of a graph in pieces, which Isomap joins
        isomap = starting_points("isomap", scores, latent_dim)
    starts: list[np.ndarray] = []
    for start in (
        isomap,
        pruned_isomap(scores, latent_dim),
        starting_points("pca", scores, latent_dim),
    ):
        if np.isfinite(start).all() and not any(_same_layout(start, other) for other in starts):
            starts.append(start)
    return starts


def pruned_isomap(
    scores: np.ndarray, latent_dim: int, rng: np.random.Generator | None = None
) -> np.ndarray:
    """Isomap without short circuits. With `rng`, the edges' lengths are changed at random."""
    distinct, rows = np.unique(scores.round(_DISTINCT_DECIMALS), axis=0, return_inverse=True)
    count = min(_PRUNED_NEIGHBOURS, len(distinct) - 1)
    edges = csr_array(kneighbors_graph(distinct, count, mode="distance"))
    is_neighbour = (edges > 0).astype(float)
    edges = edges.multiply(is_neighbour.T)
    edges = edges.multiply(is_neighbour @ is_neighbour.T >= _LEAST_COMMON * count).tocsr()
    if rng is not None:
        edges.data *= rng.lognormal(0, _EDGE_JITTER, edges.nnz)

    landmarks = spread_out(distinct, _LANDMARKS)
    paths = dijkstra(_joined(edges, distinct), directed=False, indices=landmarks)
    squares = paths**2 - np.mean(paths[:, landmarks] ** 2, axis=1, keepdims=True)
    products = (squares.mean(axis=0) - squares) / 2
    values, vectors = np.linalg.eigh(products[:, landmarks])
    values, vectors = values[::-1][:latent_dim], vectors[:, ::-1][:, :latent_dim]
    start = products.T @ vectors / np.sqrt(np.maximum(values, _LEAST_SPREAD**2 * values[0]))
    start = np.pad(start - start.mean(axis=0), ((0, 0), (0, latent_dim - len(values))))
    return start[rows] / start[:, 0].std()


def _joined(edges: csr_array, points: np.ndarray) -> csr_array:
    """The graph made whole: all but the largest piece are joined to it across the shortest gap."""
    count, pieces = connected_components(edges, directed=False)
    if count == 1:
        return edges
    is_largest = pieces == np.bincount(pieces).argmax()
    inside, outside = np.flatnonzero(is_largest), np.flatnonzero(~is_largest)
    nearest, gaps = pairwise_distances_argmin_min(points[outside], points[inside])
    order = np.argsort(gaps)
    first = order[np.unique(pieces[outside][order], return_index=True)[1]]
    ends = outside[first].astype(np.int32), inside[nearest[first]].astype(np.int32)
    return edges + csr_array((gaps[first] + TINY, ends), shape=edges.shape)


def _same_layout(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether a rotation or a reflection takes one centred start nearly to the other."""
    total = np.sum(a**2) + np.sum(b**2)
    return bool(total - 2 * np.linalg.norm(a.T @ b, "nuc") < _SAME_LAYOUT * total / 2)
