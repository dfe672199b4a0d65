"""Tangent planes by local PCA, and the test that tells a step along a surface from a jump.

Two nearby points of a smooth surface are joined by a chord that almost lies in the tangent plane
at both ends. A chord between two layers of a rolled-up surface stands almost upright on both. So
the angle between a chord and the planes tells the two apart, even when they are equally long.
"""

import numpy as np
from scipy.sparse import csr_array

# The steepest chord that counts as a step along the surface, in radians. On a circle, that is a
# fifth of the way round. A jump between layers is so flat only if it is 1.8 gaps long.
STEEPEST_CHORD = 0.6
# The ends of a step share at least this part of their neighbours. Two discs whose centres are a
# radius apart overlap by 39%, and the ends of a jump between layers share under 15%.
_LEAST_SHARED = 0.18


def principal_directions(offsets: np.ndarray, count: int) -> np.ndarray:
    """The `count` leading principal directions of each centred neighbourhood.

    `offsets` has shape (M, k, D), and the result has orthonormal rows, in shape (M, count, D).
    """
    _, k, columns = offsets.shape
    transposed = offsets.transpose(0, 2, 1)
    if columns <= k:
        _, vectors = np.linalg.eigh(transposed @ offsets)
        return vectors[..., ::-1][..., :count].transpose(0, 2, 1)
    # With many columns, the k × k matrix of inner products is the smaller problem.
    _, vectors = np.linalg.eigh(offsets @ transposed)
    return np.linalg.qr(transposed @ vectors[..., ::-1][..., :count]).Q.transpose(0, 2, 1)


def tangent_planes(points: np.ndarray, neighbours: np.ndarray, dim: int) -> np.ndarray:
    """For each row of indices in `neighbours`, the plane that fits those points best."""
    members = points[neighbours]
    return principal_directions(members - members.mean(axis=1, keepdims=True), dim)


def chord_angles(chords: np.ndarray, tangents: np.ndarray) -> np.ndarray:
    """The angles between chords (..., D) and planes (..., d, D). A chord of length 0 gives 0."""
    along = np.linalg.norm(np.einsum("...aD,...D->...a", tangents, chords), axis=-1)
    across_squared = np.einsum("...D,...D->...", chords, chords) - along**2
    return np.arctan2(np.sqrt(np.maximum(across_squared, 0)), along)


def without_lone_edges(graph: csr_array) -> csr_array:
    """A symmetric graph without the edges whose ends share few neighbours.

    Where a sample is thin, a plane can tilt enough to let a jump pass. This removes such jumps.
    """
    joined = csr_array(graph.astype(bool), dtype=np.int32)
    shared = (joined @ joined).multiply(joined).tocoo()
    degrees = np.diff(joined.indptr)
    kept = shared.data >= _LEAST_SHARED * np.maximum(degrees[shared.row], degrees[shared.col])
    edges = shared.row[kept], shared.col[kept]
    return graph.multiply(csr_array((kept[kept], edges), shape=graph.shape)).tocsr()
