"""Euclidean distances and nearest neighbours.

With few columns, differences and k-d trees are quickest. With many, it is quicker to expand
‖a − b‖² = ‖a‖² + ‖b‖² − 2a·b into a matrix product. That loses digits far from the origin, so
callers centre their points first.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin_min
from sklearn.neighbors import KDTree as LeafTree
from sklearn.neighbors import NearestNeighbors

from lib.geometry.arrays import slices

# The most columns for which differences and trees are used. A tree prunes less well when it must
# find several neighbours, so that search turns to matrix products sooner.
_FEW_COLUMNS = 24
_FEW_COLUMNS_FOR_SEVERAL_NEIGHBOURS = 8


def squared_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """‖a − b‖² for all rows a of `A` and b of `B`, with shape (len(A), len(B))."""
    if A.shape[1] <= _FEW_COLUMNS:
        return cdist(A, B, "sqeuclidean")
    return euclidean_distances(A, B, squared=True)


def nearest(A: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of `A`, the distance to the nearest row of `B` and that row's index."""
    if A.shape[1] <= _FEW_COLUMNS:
        return KDTree(B).query(A)
    indices, distances = pairwise_distances_argmin_min(A, B)
    return distances, indices


def find_neighbours(
    points: np.ndarray, k: int, rows: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The distances and indices of the k nearest others of some `rows` of distinct `points`.

    Both have shape (len(rows), k), nearest first. By default every row is asked for.
    """
    centres = points if rows is None else points[rows]
    if points.shape[1] <= _FEW_COLUMNS_FOR_SEVERAL_NEIGHBOURS:
        distances, found = KDTree(points, balanced_tree=False).query(centres, k + 1)
        return distances[:, 1:], found[:, 1:]
    search = NearestNeighbors(n_neighbors=k + 1, algorithm="brute").fit(points)
    found = search.kneighbors(centres, return_distance=False)
    # That search uses dot products, which lose the digits of short distances.
    distances = np.transpose([np.linalg.norm(points[j] - centres, axis=1) for j in found.T])
    others = np.argsort(distances, axis=1)[:, 1:]
    return np.take_along_axis(distances, others, 1), np.take_along_axis(found, others, 1)


# Cutting the matrix of all pairs into small blocks, and skipping the blocks that are far apart.

# Small enough to stay in the processor's cache.
_BLOCK_ENTRIES = 2**15
# Queries that share one list of neighbours: more save calls, and fewer keep the list short.
_BLOCK_ROWS = 16
# The groups that one sifting splits into: more save copies, and fewer save comparisons.
_BRANCHES = 8
# A ball is widened by this share, so that rounding drops no point from its edge.
_ROUNDING = 1e-12
# Cells along each of three axes: 32³ labels fit 16 bits, which NumPy sorts in linear time.
_CELLS = 32


def row_blocks(rows: int, columns: int) -> list[slice]:
    """Slices that cut a matrix of this shape into blocks of whole rows."""
    return slices(rows, _BLOCK_ENTRIES // columns)


def clusters(embedded: np.ndarray, size: int) -> list[np.ndarray]:
    """The rows, split into groups of neighbours, each with up to twice `size` members."""
    if len(embedded) <= 2 * size:
        return [np.arange(len(embedded))]
    _, order, nodes, _ = LeafTree(embedded, leaf_size=size).get_arrays()
    return [order[node["idx_start"] : node["idx_end"]] for node in nodes if node["is_leaf"]]


def spatial_order(points: np.ndarray) -> np.ndarray:
    """An order in which neighbours tend to lie together in memory, where they are read faster."""
    cells = np.zeros(len(points), dtype=np.uint16)
    for column in points.T[:3]:
        position = (_CELLS - 1) * (column - column.min()) / (np.ptp(column) or 1)
        cells = _CELLS * cells + position.astype(np.uint16)
    return np.argsort(cells, kind="stable")


def search_table(embedded: np.ndarray) -> np.ndarray:
    """A column for each point, ending in its squared norm, for `near_blocks`."""
    return np.ascontiguousarray([*embedded.T, np.einsum("ij,ij->i", embedded, embedded)])


def near_blocks(
    queries: np.ndarray, table: np.ndarray, radius: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks (rows of `queries`, columns of `table`) that hold each pair within `radius` once.

    The table is sifted again and again, for ever smaller groups of neighbouring queries. That
    costs less than building a tree on the table would.
    """

    def sift(
        groups: list[np.ndarray], indices: np.ndarray, candidates: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        step = max(len(groups) // _BRANCHES, 1)
        for part in slices(len(groups), step):
            branch = groups[part]
            rows = np.concatenate(branch)
            kept = _within(queries[rows], candidates, radius)
            near = indices.take(kept)
            if step > 1:
                yield from sift(branch, near, candidates.take(kept, axis=1))
            else:
                for part in row_blocks(len(near), len(rows)):
                    yield rows, near[part]

    return sift(clusters(queries, _BLOCK_ROWS), np.arange(table.shape[1]), table)


def _within(group: np.ndarray, table: np.ndarray, radius: float) -> np.ndarray:
    """The table's columns inside a ball that reaches `radius` beyond every point of the group."""
    centre = (group.min(axis=0) + group.max(axis=0)) / 2
    reach = radius + math.sqrt(np.square(group - centre).sum(axis=1).max())
    limit = (1 + _ROUNDING) * reach**2 - (1 - _ROUNDING) * (centre @ centre)
    return np.flatnonzero(np.append(-2 * centre, 1) @ table <= limit)
