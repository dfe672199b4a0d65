"""Showing a recipe's figure, with the reader's own text in any script.

Matplotlib's font lacks most scripts, so such text is left to the browser: the figure becomes an SVG
picture whose text stays text.
"""

import io
import os
import re
import warnings

import matplotlib
import numpy as np
from matplotlib.collections import PathCollection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.text import Text

from lib.study.display import show
from manifold_book.reports.zoom import for_report

REPORT_VARIABLE = "MANIFOLD_BOOK_REPORT"  # set while the command runs a notebook for its page
FIGURE_KEY = "manifold_book_figure"  # of the report's form of a figure, in the output's metadata
_OTHER_SCRIPTS = re.compile("[^\0-\u052f\u1e00-\u22ff]")  # than Latin, Greek, Cyrillic and symbols
_LEGEND_ROOM = 1.0  # inches that a figure can spare for a legend beside its axes
_RASTER_DPI = 240  # of the dots and shading in an SVG picture: enough for print
_MOST_DOTS = 2000  # in one plot; more are far smaller and quicker as pixels


def show_figure(figure: Figure) -> None:
    """Show a figure that may hold the reader's own text or rows, and close it.

    In the report of `manifold-book run`, whatever `scatter_points` drew can be zoomed, and names
    the row under the pointer. In a notebook the figure is a still.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        The finished figure.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from manifold_book.reports.figures import show_figure
    >>> show_figure(Figure(figsize=(2, 1), dpi=100))
    Figure(200x100)
    """
    # Slow to load, and of no use to someone who only reads files.
    from IPython.display import display
    from matplotlib import pyplot

    pyplot.close(figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        metadata = {}
        if os.environ.get(REPORT_VARIABLE):
            metadata[FIGURE_KEY] = for_report(figure, _as_svg)
        _make_room_for_legends(figure)
        if any(_OTHER_SCRIPTS.search(text.get_text()) for text in figure.findobj(Text)):
            show({"text/plain": repr(figure), "image/svg+xml": _as_svg(figure)}, metadata)
        else:
            display(figure, metadata=metadata or None)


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
