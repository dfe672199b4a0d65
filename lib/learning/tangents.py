"""Tangent planes by local PCA, and the test that tells a step along a surface from a jump.

Two nearby points of a smooth surface are joined by a chord that almost lies in the tangent plane
at both ends. A chord between two layers of a rolled-up surface stands almost upright on both. So
the angle between a chord and the planes tells the two apart, even when they are equally long.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from lib.geometry.arrays import slices
from lib.learning.resolution import some_rows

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


# Telling apart the layers of a surface that lie only a few neighbours from each other.

# So few neighbours are mostly in a point's own layer. Their plane is rough, and is averaged with
# those around it, which works because the next layer's planes are parallel.
_OWN_LAYER = 4
_PROBES = 256
# Planes are trusted if half of the chords to further neighbours are flatter than this. In a solid
# the median is 0.52.
_FLAT_CHORD = 0.35
# The chords to the nearest must be flatter still, or noise makes as many steep ones as layers do.
_NOISY_CHORD = 0.16
_FEWEST_JUMPS = 0.001  # of the edges: fewer are too few to join two layers firmly
_LEAST_GAP = 0.5  # of a neighbourhood's radius: a shorter chord may be steep through noise
_PLANES_AT_ONCE = 512


@dataclass(frozen=True)
class Layers:
    """Points of a surface with their `planes`. No chord up to `least_gap` leaves its layer."""

    points: np.ndarray
    planes: np.ndarray
    least_gap: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Layers":
        return Layers(self.points[rows], self.planes[rows], self.least_gap[rows])

    def jumps(self, found: np.ndarray) -> np.ndarray:
        """Whether the chord from each row's first point to each of its points leaves the layer.

        It must be steep at both ends, so that a crease in the surface is not cut.
        """
        start, is_jump = self[found[:, 0]], np.zeros(found.shape, dtype=bool)
        for rank, ends in enumerate(found.T):
            chords = self.points[ends] - start.points
            angles = chord_angles(chords, start.planes), chord_angles(chords, self.planes[ends])
            is_long = np.linalg.norm(chords, axis=1) > start.least_gap
            is_jump[:, rank] = is_long & (np.minimum(*angles) > STEEPEST_CHORD)
        return is_jump


def find_layers(points: np.ndarray, neighbours: np.ndarray) -> Layers | None:
    """The planes of a surface whose `neighbours` reach into other layers; otherwise None."""
    if points.shape[1] < 3 or neighbours.shape[1] < 2 * _OWN_LAYER:
        return None
    members = np.column_stack([np.arange(len(points)), neighbours])
    probes = members[some_rows(len(points), _PROBES)]
    planes = tangent_planes(points, probes[:, : _OWN_LAYER + 1], 2)
    chords = points[probes[:, _OWN_LAYER + 1 :]] - points[probes[:, :1]]
    angles = chord_angles(chords, planes[:, None])
    if np.median(angles) > _FLAT_CHORD or np.mean(angles > STEEPEST_CHORD) < _FEWEST_JUMPS:
        return None

    batches = [members[rows] for rows in slices(len(points), _PLANES_AT_ONCE)]
    rough = np.vstack([tangent_planes(points, rows[:, : _OWN_LAYER + 1], 2) for rows in batches])
    stacks = (rough[rows].reshape(len(rows), -1, points.shape[1]) for rows in batches)
    planes = np.vstack([principal_directions(stack, 2) for stack in stacks])
    chords = points[probes[:, 1 : _OWN_LAYER + 1]] - points[probes[:, :1]]
    if np.median(chord_angles(chords, planes[probes[:, :1]])) > _NOISY_CHORD:
        return None
    radii = np.linalg.norm(points[neighbours[:, -1]] - points, axis=1)
    layers = Layers(points, planes, _LEAST_GAP * radii)
    return layers if layers.jumps(probes).mean() >= _FEWEST_JUMPS else None
