"""What all the pictures of a density share: their parts, and their look.

The 95% region is in colour, on a logarithmic scale, and a line runs round each region.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.tri import Triangulation

from lib.study import Points

MASSES = (0.5, 0.95)
UNIFORM = "multiples of the uniform density"
REGION_LINES: tuple[dict[str, Any], ...] = (
    {"color": "0.25", "linewidth": 1.4},
    {"color": "#0072B2", "linewidth": 0.5},
)
# The layers, from the bottom. Those under the writing have so many vertices that they are saved as
# pixels, even in a vector image. All lie under the axes' labels, which have to stay text.
# The inner region lies over its own line, which would otherwise cover every narrow peak.
GROUND, ROWS_BELOW, COLOUR, REGIONS, PEAKS, LINES, ROWS_ABOVE, WRITING = np.linspace(0.1, 0.8, 8)
PLATE = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 1}  # behind text on a map

# It darkens steadily, so it reads with any colour vision. Its ends would hide the lines.
COLOURS = ListedColormap(colormaps["YlOrRd"](np.linspace(0.1, 0.8, 256)))
_BANDS = 20  # of colour: enough to look continuous
# Between the ends of the scale, or a flat density's noise would look like hills.
_LEAST_CONTRAST = 4
_MOST_ROWS_ABOVE = 1000  # more would hide the colours, so only those outside the regions show
_PIXELS = 500  # across a map, about
_ZOOM = 10  # times more detail than that is kept, for a reader who zooms in
_CROWDED = 50  # nodes in one pixel, which then holds about 0.5% of the mass


@dataclass(frozen=True)
class Fit:
    """A `density` with many `draws` from it, the `levels` of its two regions, and its data.

    Under a symmetry, `images` takes points (N, D) to all that are equal to them, (G, N, D).
    """

    density: Callable[[np.ndarray], np.ndarray]
    draws: np.ndarray
    levels: np.ndarray
    points: Points
    images: Callable[[np.ndarray], np.ndarray] | None = None


class Picture(ABC):
    """`grid` is a table of cells. It `is_whole` if it is of the density itself, not marginals.

    A density times `factor` is in the `unit` that the picture shows.
    """

    grid: dict[str, Any]
    is_whole: bool
    notes: list[str]
    unit: str
    factor: float

    @abstractmethod
    def draw(self, figure: Figure) -> None:
        """The density."""

    @abstractmethod
    def place_rows(self, ax: Axes) -> np.ndarray:
        """Prepare axes for the rows, and return where each goes."""

    @abstractmethod
    def name(self, point: np.ndarray) -> str:
        """A point, in the reader's terms."""

    def converted(self, densities: np.ndarray) -> dict[str, np.ndarray]:
        """Columns that give densities in the reader's units, if there are any."""
        return {}

    def size(self, area: float) -> str | None:
        """An area, in the reader's units, if there are better ones than a share of the whole."""
        return None


def rounded(number: float) -> str:
    """To two digits, with an exponent only if it is tiny or huge."""
    return f"{float(f'{number:.2g}'):,.10g}"


@dataclass(frozen=True)
class Scale:
    """A logarithmic colour scale from the density `low` to `high`."""

    low: float
    high: float

    @property
    def top(self) -> float:
        return max(self.high, _LEAST_CONTRAST * self.low)

    @property
    def norm(self) -> LogNorm:
        return LogNorm(self.low, self.top)

    def explain(self, figure: Figure, axes: Any, label: str, factor: float) -> None:
        """Add the colour bar, in units of `factor` times the density, and the regions' legend."""
        low, high = factor * self.low, factor * self.top
        shown = ScalarMappable(LogNorm(low, high), COLOURS)
        bar = figure.colorbar(shown, ax=axes, label=label, shrink=0.8, aspect=25, pad=0.02)
        bar.locator = ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,))
        bar.formatter = ticker.StrMethodFormatter("{x:,.10g}")
        bar.minorticks_off()
        lines = [Line2D([], [], color=line["color"], linewidth=1.2) for line in REGION_LINES]
        names = [f"{mass:.0%} region" for mass in MASSES]
        figure.legend(lines, names, loc="outside lower center", ncols=2)


def shade_lattice(
    ax: Axes, steps: np.ndarray, heights: np.ndarray, levels: np.ndarray, scale: Scale
) -> list[Any]:
    """Shade a density whose `heights[i, j]` is that at (`steps[i]`, `steps[j]`)."""
    return _contours(ax, ax.contourf, ax.contour, (steps, steps), heights.T, levels, scale)


def shade_nodes(
    ax: Axes, xy: np.ndarray, heights: np.ndarray, levels: np.ndarray, scale: Scale
) -> list[Any]:
    """Shade a density that is known at scattered nodes. Returns what it drew."""
    # The highest node stands for its pixel, and gets a dot: a narrower peak would leave no mark.
    order = np.argsort(-heights)
    exact = _PIXELS * xy[order] / np.ptp(xy, axis=0).max()
    _, first, counts = np.unique(np.floor(exact), axis=0, return_index=True, return_counts=True)
    kept = order[np.unique(np.floor(_ZOOM * exact), axis=0, return_index=True)[1]]
    mesh = Triangulation(*xy[kept].T)
    drawn = _contours(ax, ax.tricontourf, ax.tricontour, (mesh,), heights[kept], levels, scale)
    dots: dict[str, Any] = {"s": 3, "linewidths": 0, "zorder": PEAKS}
    rings = {"s": 16, "linewidths": 0.4, "edgecolors": "0.25", "zorder": ROWS_ABOVE}
    for least, look in (2, dots), (_CROWDED, rings):
        peaks = order[np.sort(first[counts >= least])[::-1]]  # the highest on top
        peaks = peaks[heights[peaks] >= levels[-1]]
        colours = COLOURS(scale.norm(heights[peaks]))
        drawn.append(ax.scatter(xy[peaks, 0], xy[peaks, 1], c=colours, **look))
    return drawn


def _contours(
    ax: Axes,
    fill: Any,
    trace: Any,
    where: tuple,
    heights: np.ndarray,
    levels: np.ndarray,
    scale: Scale,
) -> list[Any]:
    """Contours of the logarithm, which is far nearer to linear between nodes."""
    ax.set_rasterization_zorder(WRITING)
    logs = np.log(np.maximum(heights, np.finfo(float).tiny))
    bands = np.geomspace(max(levels[-1], scale.low), 1.01 * scale.top, _BANDS + 1)
    split = np.clip(levels[0], bands[0], bands[-1])
    outer, inner = [*bands[bands < split], split], [split, *bands[bands > split]]
    drawn = []
    for edges, layer in (np.array(outer), COLOUR), (np.array(inner), PEAKS):
        if len(edges) > 1:
            colours = COLOURS(scale.norm(np.sqrt(edges[:-1] * edges[1:])))
            drawn.append(fill(*where, logs, np.log(edges), colors=colours, zorder=layer))
    for level, line in zip(np.log(levels), REGION_LINES, strict=True):
        if logs.min() < level < logs.max():
            look = {"colors": line["color"], "linewidths": line["linewidth"], "linestyles": "-"}
            drawn.append(trace(*where, logs, [level], zorder=REGIONS, **look))
    return drawn


def mark_rows(ax: Axes, xy: np.ndarray, *, is_large: bool = True) -> Any:
    """A dot for each row. In a small panel, only those outside the regions show."""
    few = is_large and len(xy) <= _MOST_ROWS_ABOVE
    size = np.clip(500 / max(len(xy), 1), 1.5, 6)  # in points², so that a lone row can be seen
    layer = ROWS_ABOVE if few else ROWS_BELOW
    return ax.scatter(xy[:, 0], xy[:, 1], s=size, c="0.2", linewidths=0, zorder=layer)
