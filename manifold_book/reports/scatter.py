"""Scatter plots of a reader's rows, which remember the row that each dot stands for."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.legend import Legend

from lib.geometry import InputError
from lib.study import Points

_MARKERS = "os^"
_COLOUR_COUNT = 7  # those of `use_style`
# Marker areas, in points². The dots share one amount of ink, within sizes that can be seen.
_TOTAL_INK, _SMALLEST_DOT, _LARGEST_DOT, _LEGEND_DOT = 6000, 1, 16, 25
# What fits in a legend beside a figure of the book's size.
_LONGEST_LABEL, _LEGEND_ROWS = 30, 12
_SORTED_DIGITS = 20  # more than any 64-bit number has
_UNPRINTABLE = re.compile("[\0-\x1f\x7f\ufffe\uffff]")


@dataclass(frozen=True)
class Dots:
    """One group's dots. `members` are their positions among all the points."""

    name: str
    members: np.ndarray
    marker: str
    shapes: PathCollection


class Rows(Artist):
    """What one call drew. In SVG it opens a group around the dots, which `_End` closes."""

    def __init__(self, xy: np.ndarray, labels: np.ndarray | None, points: Points | None) -> None:
        super().__init__()
        self.xy, self.labels, self.points = xy, labels, points
        self.groups: list[Dots] = []
        self.key: list[Dots] = []  # the groups in the order of the legend
        self.legend: Legend | None = None

    def draw(self, renderer: Any) -> None:
        renderer.open_group("rows", self.get_gid())


class _End(Artist):
    def draw(self, renderer: Any) -> None:
        renderer.close_group("rows")


def scatter_points(
    ax: Axes,
    xy: np.ndarray,
    labels: np.ndarray | None,
    *,
    points: Points | None = None,
    **style: Any,
) -> None:
    """Plot points coloured by label. Groups get a legend, and many numbers a colour bar.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        Where to draw.
    xy : array of shape (N, 2)
        The points.
    labels : array of N strings, or None
        Each point's group.
    points : Points, optional
        What the N points were read as. A report then names the row under the pointer.
    **style
        Passed to Matplotlib's `scatter`.

    Examples
    --------
    >>> import numpy as np
    >>> from matplotlib.figure import Figure
    >>> from manifold_book.reports.scatter import scatter_points
    >>> ax = Figure().subplots()
    >>> scatter_points(ax, np.eye(2), np.array(["day 10", "day 9"]))
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['day 9', 'day 10']
    """
    if points is not None and len(points.rows) != len(xy):
        raise InputError(f"there are {len(xy):,} places for {len(points.rows):,} points")
    size = np.clip(_TOTAL_INK / len(xy), _SMALLEST_DOT, _LARGEST_DOT)
    style = {"s": size, "linewidths": 0, "zorder": 1, **style}
    rows, end = Rows(xy, labels, points), _End()
    for mark in rows, end:
        mark.set(zorder=style["zorder"], in_layout=False)

    def draw(name: str, members: np.ndarray, **look: Any) -> None:
        look |= style
        shapes = ax.scatter(*xy[members].T, **look)
        rows.groups.append(Dots(name, members, str(look.get("marker", "o")), shapes))

    ax.add_artist(rows)
    everyone, most = np.arange(len(xy)), _COLOUR_COUNT * len(_MARKERS)
    if labels is None:
        draw("", everyone, **({} if "c" in style else {"color": "C0"}))
    elif len(counts := pd.Series(labels).value_counts()) > most and _are_numbers(labels):
        draw("", everyone, c=pd.to_numeric(labels))
        ax.figure.colorbar(rows.groups[0].shapes, ax=ax, label="label")
    else:
        names = sorted(counts.index[:most], key=_natural)
        if len(rest := np.flatnonzero(~np.isin(labels, names))):
            draw(f"{len(counts) - most:,} others", rest, color="0.75")
        for i, name in enumerate(names):
            look = {"color": f"C{i % _COLOUR_COUNT}", "marker": _MARKERS[i // _COLOUR_COUNT]}
            draw(name or "(blank)", np.flatnonzero(labels == name), **look)
        # The others lie underneath, and are listed last.
        rows.key = rows.groups[-len(names) :] + rows.groups[: -len(names)]
        rows.legend = _add_legend(ax, rows.key)
    ax.add_artist(end)


def _are_numbers(labels: np.ndarray) -> bool:
    return bool(np.isfinite(pd.to_numeric(labels, errors="coerce")).all())


def _add_legend(ax: Axes, groups: list[Dots]) -> Legend:
    handles = [dots.shapes for dots in groups]
    shown = [shortened(dots.name, _LONGEST_LABEL) for dots in groups]
    columns = math.ceil(len(shown) / _LEGEND_ROWS)
    legend = ax.legend(handles, shown, loc="upper left", bbox_to_anchor=(1, 1), ncols=columns)
    for text, marker in zip(legend.get_texts(), legend.legend_handles, strict=True):
        text.set_parse_math(False)
        marker.set_sizes([_LEGEND_DOT])  # type: ignore[union-attr]
    return legend


def shortened(label: str, longest: int) -> str:
    """A label on one line. It loses its middle, since long names often differ only at the end."""
    label, half = _UNPRINTABLE.sub(" ", label), longest // 2
    return label if len(label) <= longest else f"{label[:half]}…{label[-half:]}"


def _natural(label: str) -> str:
    """A key that sorts "2" before "16"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(_SORTED_DIGITS), label)
