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

    def __init__(
        self, xy: np.ndarray, labels: np.ndarray | None, points: Points | None, members: np.ndarray
    ) -> None:
        super().__init__()
        self.xy, self.labels, self.points, self.members = xy, labels, points, members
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
    members: np.ndarray | None = None,
    key: bool = True,
    **style: Any,
) -> None:
    """Plot points coloured by label. The `key` is a legend, or for many numbers a colour bar.

    With `points`, a report names the row under the pointer. With `members`, only those are drawn,
    at `xy`, and each label looks as it would among all. `style` goes to Matplotlib's `scatter`.
    """
    size = np.clip(_TOTAL_INK / len(xy), _SMALLEST_DOT, _LARGEST_DOT)
    style = {"s": size, "linewidths": 0, "zorder": 1, **style}
    members = np.arange(len(xy)) if members is None else members
    all_labels, labels = labels, None if labels is None else labels[members]
    rows, end = Rows(xy, labels, points, members), _End()
    for mark in rows, end:
        mark.set(zorder=style["zorder"], in_layout=False)

    def draw(name: str, members: np.ndarray, **look: Any) -> None:
        look |= style
        shapes = ax.scatter(*xy[members].T, **look)
        rows.groups.append(Dots(name, members, str(look.get("marker", "o")), shapes))

    ax.add_artist(rows)
    everyone, most = np.arange(len(xy)), _COLOUR_COUNT * len(_MARKERS)
    if labels is None or all_labels is None:
        draw("", everyone, **({} if "c" in style else {"color": "C0"}))
    elif len(counts := pd.Series(all_labels).value_counts()) > most and _are_numbers(all_labels):
        numbers = pd.to_numeric(all_labels)
        draw("", everyone, c=numbers[members], vmin=numbers.min(), vmax=numbers.max())
        if key:
            ax.figure.colorbar(rows.groups[0].shapes, ax=ax, label="label")
    else:
        names = sorted(counts.index[:most], key=natural_key)
        if len(counts) > most:
            rest = np.flatnonzero(~np.isin(labels, names))
            draw(f"{len(counts) - most:,} others", rest, color="0.75")
        for i, name in enumerate(names):
            look = {"color": f"C{i % _COLOUR_COUNT}", "marker": _MARKERS[i // _COLOUR_COUNT]}
            draw(name or "(blank)", np.flatnonzero(labels == name), **look)
        # The others lie underneath, and are listed last.
        rows.key = rows.groups[-len(names) :] + rows.groups[: -len(names)]
        rows.legend = _add_legend(ax, rows.key) if key else None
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


def natural_key(label: str) -> str:
    """A key that sorts "2" before "16"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(_SORTED_DIGITS), label)
