"""A recipe's figure: a still for the notebook, and for the report an SVG picture that zooms.

Matplotlib's font lacks most scripts, so in SVG the text stays text, and the browser sets it.

The script that zooms is book/_static/report/plots.js. It tells the parts of a plot by their ids:

- "plot": axes that hold rows.
- "rows": the dots, which it draws again at each zoom.
- "zoomed": whatever else lies in the data's coordinates, such as paths and shading.
- "pinned": text that moves with its point, and keeps its size.
- "still": what is true only of the whole view, and so is hidden in any other.

A map's land and shading are pixels in the picture, since as SVG they would take tens of megabytes.
Their outlines come along in a compact form, and the script draws them again at each zoom.
"""

import base64
import hashlib
import io
import itertools
import os
import re
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PathCollection, QuadMesh
from matplotlib.colors import to_hex
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.text import Annotation, Text
from matplotlib.ticker import ScalarFormatter

from lib.study.display import show
from manifold_book.reports.scatter import Dots, Rows, shortened

REPORT_VARIABLE = "MANIFOLD_BOOK_REPORT"  # set while the command runs a notebook for its page
FIGURE_KEY = "manifold_book_figure"  # of the report's form of a figure, in the output's metadata
_OTHER_SCRIPTS = re.compile("[^\0-\u052f\u1e00-\u22ff]")  # than Latin, Greek, Cyrillic and symbols
_LEGEND_ROOM = 1.0  # inches that a figure can spare for a legend beside its axes
_RASTER_DPI = 240  # of the dots and shading in an SVG picture: enough for print
_MOST_DOTS = 2000  # in one plot; more are far smaller and quicker as pixels

_DECIMALS = 7  # of a place, as a share of the axes: under a pixel at the deepest zoom
_LONGEST_CELL = 120  # characters of an id or a label under the pointer
_OUTLINE_STEPS = 2**14  # across a map, to which its outlines are rounded: 2 km on the world


class MapFrame(Artist):
    """Marks axes as a map within an `outline`. The `facts` let the script draw its graticule."""

    def __init__(self, outline: Patch, facts: dict[str, Any]) -> None:
        super().__init__()
        self.outline, self.facts = outline, facts
        self.set_in_layout(False)


def show_figure(figure: Figure) -> None:
    """Show a figure that may hold the reader's own text or rows."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        metadata = {}
        if os.environ.get(REPORT_VARIABLE):
            metadata[FIGURE_KEY] = _for_report(figure)
        _make_room_for_legends(figure)
        if any(_OTHER_SCRIPTS.search(text.get_text()) for text in figure.findobj(Text)):
            show({"text/plain": repr(figure), "image/svg+xml": _as_svg(figure)}, metadata)
        else:
            figure.savefig(still := io.BytesIO(), format="png", metadata={"Software": None})
            encoded = base64.b64encode(still.getvalue()).decode()
            show({"text/plain": repr(figure), "image/png": encoded}, metadata)


def _make_room_for_legends(figure: Figure) -> None:
    """Widen the figure, or long names would squeeze the axes to nothing."""
    legends = [legend for ax in figure.axes if (legend := ax.get_legend())]
    widths = [legend.get_window_extent().width / figure.dpi for legend in legends]
    figure.set_figwidth(figure.get_figwidth() + sum(max(0, w - _LEGEND_ROOM) for w in widths))


def _as_svg(figure: Figure) -> str:
    for ax in figure.axes:
        dots = [shapes for shapes in ax.collections if isinstance(shapes, PathCollection)]
        is_crowded = sum(np.shape(shapes.get_offsets())[0] for shapes in dots) > _MOST_DOTS
        for shapes in ax.collections:
            if isinstance(shapes, QuadMesh) or (is_crowded and shapes in dots):
                shapes.set_rasterized(True)
    picture = io.StringIO()
    # With a fixed salt and no date, equal runs give equal files.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "", "savefig.bbox": None}):
        nothing = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(picture, format="svg", dpi=_RASTER_DPI, metadata=nothing)
    text = picture.getvalue()
    return text[text.index("<svg") :]


def _for_report(figure: Figure) -> dict[str, Any]:
    """The picture without its legends, which the page sets as text, and the plots in it."""
    plots = {ax: found for ax in figure.axes if (found := ax.findobj(Rows))}
    numbers = itertools.count()
    legends, keys = [], []
    for ax, layers in plots.items():
        _name_parts(ax, numbers)
        for rows in layers:
            if rows.legend is not None and rows.legend is ax.get_legend():
                legends.append(rows.legend)
                keys += [key for key in map(_key, rows.key) if key not in keys]
    for legend in legends:
        legend.set_visible(False)
    picture = _as_svg(figure)  # which also settles the layout
    for legend in legends:
        legend.set_visible(True)
    outlines: dict[str, str] = {}
    facts = [_plot(ax, layers) | _map(ax, outlines) for ax, layers in plots.items()]
    return {"svg": picture, "legend": keys, "plots": facts, "outlines": outlines}


def _name_parts(ax: Axes, numbers: Iterator[int]) -> None:
    roles: dict[Any, str] = {ax: "plot"}
    for part in [*ax.collections, *ax.lines, *ax.patches, *ax.images]:
        roles[part] = "still" if part.get_transform() is ax.transAxes else "zoomed"
    for text in ax.texts:
        roles[text] = "still" if _anchor(ax, text) is None else "pinned"
    for extra in [*ax.artists, ax.xaxis.get_offset_text(), ax.yaxis.get_offset_text()]:
        roles[extra] = "rows" if isinstance(extra, Rows) else "still"
    for part, role in roles.items():
        role = "still" if part.get_gid() == "still" else role
        part.set_gid(f"{role}-{next(numbers)}")


def _anchor(ax: Axes, text: Text) -> Any:
    """The place in the data that a text belongs to, if there is one."""
    if isinstance(text, Annotation):
        return text.xy if text.xycoords == "data" else None
    return text.get_position() if text.get_transform() is ax.transData else None


def _plot(ax: Axes, layers: list[Rows]) -> dict[str, Any]:
    anchors = {text.get_gid(): _anchor(ax, text) for text in ax.texts}
    return {
        "id": ax.get_gid(),
        "box": ax.get_position().bounds,
        "limits": [_limits(ax, ax.xaxis), _limits(ax, ax.yaxis)],
        "pins": {name: _shares(ax, xy).tolist() for name, xy in anchors.items() if xy is not None},
        "layers": [_layer(ax, rows) for rows in layers],
    }


def _map(ax: Axes, outlines: dict[str, str]) -> dict[str, Any]:
    """The shapes behind a map's pixels, from the bottom. Their vertices are added to `outlines`."""
    if not (frames := ax.findobj(MapFrame)):
        return {}

    def stored(part: Any, path: Path) -> str:
        packed = _packed((part.get_transform() - ax.transAxes).transform_path(path))
        name = hashlib.sha256(packed.encode()).hexdigest()[:12]  # two maps may share their land
        outlines[name] = packed
        return name

    shapes = []
    parts: list[Any] = [*ax.patches, *ax.findobj(ContourSet)]
    for part in sorted(parts, key=Artist.get_zorder):
        if part.get_zorder() >= (ax.get_rasterization_zorder() or 0):
            break
        is_patch = isinstance(part, Patch)
        is_filled = part.get_fill() if is_patch else part.filled
        colours = np.reshape(part.get_facecolor() if is_filled else part.get_edgecolor(), (-1, 4))
        width = 0 if is_filled else float(np.max(part.get_linewidth()))
        paths = [part.get_path()] if is_patch else part.get_paths()
        for path, colour in zip(paths, itertools.cycle(colours)):
            shapes.append({"outline": stored(part, path), "colour": to_hex(colour), "width": width})
    edge = stored(frames[0].outline, frames[0].outline.get_path())
    return {"map": frames[0].facts | {"shapes": shapes, "edge": edge, "steps": _OUTLINE_STEPS}}


def _packed(path: Path) -> str:
    """Each vertex's step from the last in x, then all in y, then 1 where a new line starts."""
    codes = np.full(len(path), Path.LINETO) if path.codes is None else np.asarray(path.codes)
    steps = np.diff(np.round(_OUTLINE_STEPS * np.asarray(path.vertices)), axis=0, prepend=0)
    numbers = np.concatenate([*steps.T, codes == Path.MOVETO]).astype("<i4")
    return base64.b64encode(zlib.compress(numbers.tobytes())).decode()


def _limits(ax: Axes, axis: Axis) -> list[float] | None:
    """The numbers at an axis's ends, if it is one along which plain numbers can be ticked."""
    is_plain = ax.name == "rectilinear" and axis.get_scale() == "linear"
    is_ticked = ax.axison and axis.get_visible() and len(axis.get_ticklocs()) > 0
    if is_plain and is_ticked and isinstance(axis.get_major_formatter(), ScalarFormatter):
        return [float(end) for end in axis.get_view_interval()]
    return None


def _shares(ax: Axes, xy: Any) -> np.ndarray:
    """Locations in the data, as shares of the axes' width and height."""
    shares = (ax.transData - ax.transAxes).transform(np.asarray(xy, float))
    return np.nan_to_num(shares, nan=-1, posinf=-1, neginf=-1).round(_DECIMALS)  # −1 is outside


def _layer(ax: Axes, rows: Rows) -> dict[str, Any]:
    x, y = _shares(ax, rows.xy).T
    looks = [look for dots in rows.groups for look in _looks(dots)]
    return {"id": rows.get_gid(), "x": x.tolist(), "y": y.tolist(), "looks": looks, **_names(rows)}


def _looks(dots: Dots) -> list[dict[str, Any]]:
    """The dots of one group, by colour."""
    dots.shapes.update_scalarmappable()
    colours = np.broadcast_to(_colours(dots), len(dots.members))
    look = {"marker": dots.marker, "size": float(np.sqrt(np.median(dots.shapes.get_sizes())))}
    look["grows"] = dots.shapes.get_visible()  # hidden ones lie on shading, and must not cover it
    by_colour = pd.Series(dots.members).groupby(colours)
    return [look | {"colour": colour, "members": same.tolist()} for colour, same in by_colour]


def _colours(dots: Dots) -> list[str]:
    channels = np.round(255 * np.reshape(dots.shapes.get_facecolor(), (-1, 4))).astype(np.uint8)
    return [f"#{colour.tobytes().hex()}" for colour in channels] or ["#555555"]  # if hollow


def _key(dots: Dots) -> dict[str, str]:
    name = shortened(dots.name, _LONGEST_CELL)
    return {"name": name, "colour": _colours(dots)[0], "marker": dots.marker}


def _names(rows: Rows) -> dict[str, Any]:
    """What to call each dot: its row's number, and only the ids and labels that the user named."""
    points = rows.points
    labels = rows.labels
    columns = []
    if points is not None:
        for name, cells in points.others.items():
            if name in points.named_ids and name != points.labels_from:
                written = cells.to_numpy()[points.rows[rows.members]].astype(str)
                columns.append(("id" if name.isdigit() else name, written))
    if labels is not None:
        columns.append(("label", labels))
    numbers = None if points is None else points.rows[rows.members].tolist()
    return {"rows": numbers, "columns": [_column(*column) for column in columns]}


def _column(name: str, cells: np.ndarray) -> dict[str, Any]:
    """Each distinct cell once, since labels repeat."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    texts = [shortened(str(cell), _LONGEST_CELL) for cell in distinct]
    return {"name": shortened(name, _LONGEST_CELL), "texts": texts, "codes": codes.tolist()}
