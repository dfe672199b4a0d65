"""What the distances recipe is asked to measure, what a method answers, and the figures of that."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from lib.geometry import volume_element
from lib.study import Points
from manifold_book.reports.scatter import natural_key, scatter_points, shortened

STEPS = np.linspace(0, 1, 101)  # shares of the way along a path, enough to draw it
SAVED_STEPS = slice(None, None, 5)  # the 21 of them in paths.csv
_SHOWN_PAIRS = 6  # as many as fit side by side
_CANDIDATE_ROWS = 60  # their pairs run from short to long
_SHADING_STEPS = 90  # a side
_JUMP = 0.15  # of the picture's size: a longer step of a path is a tear in the picture
_CLEARANCE = 0.07  # of the picture's size, between the numbers of two paths
_MOST_PIXELS = 600  # a side, in the picture of the matrix
_MOST_NAMED_GROUPS = 14  # along its side; smaller groups' names would overprint


@dataclass(frozen=True)
class Request:
    """The matrix's `rows` and `columns`, rising, and the `pairs` that the user named.

    All are positions among the points.
    """

    rows: np.ndarray
    columns: np.ndarray
    pairs: np.ndarray

    @property
    def is_square(self) -> bool:
        return np.array_equal(self.rows, self.columns)

    def pairs_to_show(self, distances: np.ndarray) -> np.ndarray:
        """The user's pairs, or else six from the matrix that run from short to long."""
        if len(self.pairs):
            return self.pairs
        i, j = (
            np.unique(np.linspace(0, size - 1, _CANDIDATE_ROWS).astype(int))
            for size in distances.shape
        )
        i, j = (grid.ravel() for grid in np.meshgrid(i, j))
        differ = i < j if self.is_square else self.rows[i] != self.columns[j]
        i, j = i[differ], j[differ]
        order = np.argsort(distances[i, j], kind="stable")
        order = order[: max(1, np.isfinite(distances[i, j]).sum())]
        chosen = order[np.unique(np.linspace(0, len(order) - 1, _SHOWN_PAIRS + 1)[1:].astype(int))]
        return np.column_stack([self.rows[i[chosen]], self.columns[j[chosen]]])


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """A matrix with its errors, and for some `pairs` their `lengths` and `paths` at the STEPS.

    Between separate pieces a length is infinite, and its path is NaN.
    """

    distances: np.ndarray
    errors: np.ndarray
    pairs: np.ndarray
    lengths: np.ndarray
    length_errors: np.ndarray
    paths: np.ndarray
    latent_paths: np.ndarray
    columns: dict[str, Any] = field(default_factory=dict)  # more for the table of paths
    notes: list[str]


def draw_chart(
    points: Points, chart: Any, paths: np.ndarray, figure: Figure, *, shaded: bool
) -> None:
    """The latent points and `paths`. If they are its geodesics, the metric is `shaded`."""
    metric, latent = chart.metric, chart.latent

    def flat(z: np.ndarray) -> np.ndarray:
        if z.shape[1] > 1:
            return z[:, :2]
        return np.column_stack([z, np.log10(volume_element(metric, z))])

    figure.set_size_inches(6.6, 4)
    ax = figure.subplots()
    if shaded and latent.shape[1] > 1:
        low, high = latent.min(axis=0), latent.max(axis=0)
        margin = 0.1 * (high - low)
        grid = np.meshgrid(*np.linspace(low - margin, high + margin, _SHADING_STEPS).T[:2])
        z = np.tile(latent.mean(axis=0), (_SHADING_STEPS, _SHADING_STEPS, 1))
        z[..., :2] = np.stack(grid, axis=-1)
        greys = LinearSegmentedColormap.from_list("", ["white", "0.55"])
        mesh = ax.pcolormesh(*grid, volume_element(metric, z), cmap=greys, shading="gouraud")
        figure.colorbar(mesh, ax=ax, label="volume element", shrink=0.8, aspect=30)
    scatter_points(ax, xy := flat(latent), points.labels, points=points)
    lines = {k: flat(path) for k, path in enumerate(paths, 1) if np.isfinite(path).all()}
    for line in lines.values():
        tears = (abs(np.diff(line, axis=0)) > _JUMP * np.ptp(xy, axis=0)).any(axis=1)
        ax.plot(*line.T, "k:", lw=0.8, marker="o", ms=4, markevery=[0, -1])
        ax.plot(*np.insert(line, np.flatnonzero(tears) + 1, np.nan, axis=0).T, "k", lw=1.2)
    _number_paths(ax, lines)
    height = "latent 2" if latent.shape[1] > 1 else "log₁₀ of the volume element"
    ax.set(xlabel="latent 1", ylabel=height)


def _number_paths(ax: Axes, lines: dict[int, np.ndarray]) -> None:
    """Number each line away from its ends, where it is clear of the earlier numbers."""
    size, taken = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1), np.full((1, 2), np.inf)
    box = {"boxstyle": "circle,pad=0.15", "color": "white"}
    for number, line in lines.items():
        spots = line[20:90]
        is_clear = (abs(spots[:, None] - taken) > _CLEARANCE * size).any(axis=2).all(axis=1)
        if is_clear.any():
            taken = np.vstack([taken, spots[is_clear][0]])
            ax.annotate(str(number), taken[-1], ha="center", va="center", size="small", bbox=box)


def draw_matrix(
    points: Points, latent: np.ndarray, request: Request, distances: np.ndarray, figure: Figure
) -> None:
    """The matrix, ordered by label and then by the first latent coordinate."""
    figure.set_size_inches(6, 5 if request.is_square else 3)
    ax, orders = figure.subplots(), []
    for axis, rows in (ax.yaxis, request.rows), (ax.xaxis, request.columns):
        groups = np.full(len(rows), "") if points.labels is None else points.labels[rows]
        ranks = pd.Index(sorted(set(groups), key=natural_key)).get_indexer(groups)
        order = np.lexsort([latent[rows, 0], ranks])[:: -(-len(rows) // _MOST_PIXELS)]
        orders.append(order)
        style: dict[str, Any] = {"parse_math": False, "size": "small", "ha": "right"}
        style |= {"va": "center", "rotation": 90 * (axis is ax.xaxis), "rotation_mode": "anchor"}
        if len(rows) <= _MOST_NAMED_GROUPS:
            axis.set_ticks(
                range(len(rows)), [f"row {i}" for i in points.rows[rows[order]]], **style
            )
        elif points.labels is None:
            axis.set(ticks=[], label_text="rows, in order")
        else:
            names, firsts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
            large = sizes > len(order) / _MOST_NAMED_GROUPS
            titles = [shortened(name, 14) for name in names[large]]
            axis.set_ticks((firsts + (sizes - 1) / 2)[large], titles, **style)
    shown = distances[np.ix_(orders[0], orders[1])]
    image = ax.imshow(shown, interpolation="nearest", aspect=None if request.is_square else "auto")
    figure.colorbar(image, label="distance")


def draw_profiles(Y: np.ndarray, paths: np.ndarray, figure: Figure) -> None:
    """Each column of the data along the first paths, in standard deviations from its mean."""
    scales = np.where(np.ptp(Y, axis=0) > 0, Y.std(axis=0), np.inf)
    scores = (paths[:_SHOWN_PAIRS, SAVED_STEPS] - Y.mean(axis=0)) / scales
    figure.set_size_inches(7, 2.8)
    (axes,) = figure.subplots(1, len(scores), sharey=True, squeeze=False)
    for number, (ax, strip) in enumerate(zip(axes, scores, strict=True), 1):
        extent = 0, 1, Y.shape[1] - 0.5, -0.5
        image = ax.imshow(strip.T, "RdBu_r", vmin=-3, vmax=3, aspect="auto", extent=extent)
        ax.set(title=f"path {number}", xticks=[0, 1])
    axes[0].set_ylabel("column")
    axes[0].locator_params(axis="y", integer=True)
    figure.supxlabel("share of the way", size="medium")
    figure.colorbar(image, ax=axes, label="standard deviations")
