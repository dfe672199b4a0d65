"""The atlas of the distances recipe: lengths and paths on many small charts of the data."""

from typing import Any

import numpy as np

from lib.atlas import Atlas
from manifold_book.recipes.paths import STEPS, Measurement, Request


def measure(atlas: Atlas, request: Request, chart: Any) -> Measurement:
    """The atlas's distances. Its paths are also placed in the GPLVM's `chart`, for the picture."""
    matrix = atlas.distances(request.rows, to=request.columns)
    pairs = request.pairs_to_show(matrix.distances)
    lengths, errors = _of_pairs(atlas, request, matrix, pairs)
    paths = np.full((len(pairs), len(STEPS), atlas.n_features_in_), np.nan)
    latent_paths = np.full((*paths.shape[:2], chart.latent.shape[1]), np.nan)
    for k in np.flatnonzero(np.isfinite(lengths)):
        paths[k] = _evenly(atlas.path(*pairs[k]))
        latent_paths[k] = chart.metric.encode(paths[k])
        latent_paths[k, [0, -1]] = chart.latent[pairs[k]]
    size = {1: "length", 2: "area"}.get(atlas.dim_, "volume")
    return Measurement(
        distances=matrix.distances,
        errors=matrix.errors,
        pairs=pairs,
        lengths=lengths,
        length_errors=errors,
        paths=paths,
        latent_paths=latent_paths,
        notes=[
            f"Each chart of the atlas is fitted to up to {atlas.n_neighbors_:,} rows. The noise in "
            f"one column is {atlas.noise_:.2g}, and the surface's {size} is {atlas.volume_:.3g}."
        ],
    )


def in_words(atlas: Atlas) -> str:
    """What the atlas found."""
    shape = "a curve" if atlas.dim_ == 1 else f"a surface of {atlas.dim_} dimensions"
    words = f"The atlas measured, since the {len(atlas.pieces_):,} rows lie near {shape}."
    if count := atlas.pieces_.max():
        words += f" It has {count + 1} separate pieces, with an infinite distance between them."
    return words


def _of_pairs(atlas: Atlas, request: Request, matrix: Any, pairs: np.ndarray) -> np.ndarray:
    """The pairs' distances and errors: the matrix's own, where it has them."""
    found = np.empty((2, len(pairs)))
    for k, (i, j) in enumerate(pairs):
        if i in request.rows and j in request.columns:
            source, entry = matrix, (request.rows.searchsorted(i), request.columns.searchsorted(j))
        else:
            source, entry = atlas.distances([i], to=[j]), (0, 0)
        found[:, k] = source.distances[entry], source.errors[entry]
    return found


def _evenly(path: np.ndarray) -> np.ndarray:
    """The points at the STEPS along a path's length."""
    along = np.append(0, np.cumsum(np.linalg.norm(np.diff(path, axis=0), axis=1)))
    return np.transpose([np.interp(STEPS * along[-1], along, column) for column in path.T])
