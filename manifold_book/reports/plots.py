"""Putting the figures of `show_figure` on a page, with their legends as text and a script to zoom.

They pass Sphinx by, which would only parse their megabytes and hand them back.
"""

import copy
import json
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag
from nbformat import NotebookNode

from manifold_book.reports.figures import FIGURE_KEY

Figures = dict[tuple[int, int], dict[str, Any]]  # by the positions of the cell and its output
_SHAPES = {"s": "square", "^": "triangle"}


def take_figures(notebook: NotebookNode) -> Figures:
    """Remove the report's form of each figure from `notebook`, which keeps its stills."""
    figures = {}
    for i, cell in enumerate(notebook.cells):
        for j, output in enumerate(cell.get("outputs", [])):
            if figure := output.get("metadata", {}).pop(FIGURE_KEY, None):
                alt = cell.metadata.get("mystnb", {}).get("image", {}).get("alt", "A figure.")
                figures[i, j] = {**figure, "alt": alt}
    return figures


def with_placeholders(cells: list[NotebookNode], figures: Figures) -> list[NotebookNode]:
    """A copy of the cells, with an empty box in place of each figure."""
    cells = copy.deepcopy(cells)
    for i, j in figures:
        cells[i].outputs[j].data = {"text/html": f'<div class="plot" id="figure-{i}-{j}"></div>'}
    return cells


def fill_placeholders(page: Any, figures: Figures, script: Path) -> None:
    """Put each figure in its box."""
    for (i, j), figure in figures.items():
        if not (box := page.find(id=f"figure-{i}-{j}")):  # its cell's output was removed
            continue
        picture: Any = BeautifulSoup(figure["svg"], "html.parser").svg
        width, height = (float(picture[side].removesuffix("pt")) for side in ("width", "height"))
        picture.attrs |= {"role": "img", "aria-label": figure["alt"]}
        box["style"] = f"--width: {width:g}; --height: {height:g}"
        box.append(picture)
        if figure["legend"]:
            box.append(_legend(page, figure["legend"]))
        if figure["plots"]:
            # No text of the user's may close the element.
            facts = json.dumps(figure["plots"], separators=(",", ":")).replace("<", r"\u003c")
            box.append(page.new_tag("script", type="application/json", string=facts))
    if page.select(".plot > script"):
        page.body.append(page.new_tag("script", string=script.read_text(encoding="utf-8")))


def _legend(page: BeautifulSoup, keys: list[dict[str, str]]) -> Tag:
    legend = page.new_tag("ul", attrs={"class": "legend", "tabindex": "0"})  # a long one scrolls
    for key in keys:
        look = {"class": _SHAPES.get(key["marker"], "circle"), "style": f"--ink: {key['colour']}"}
        entry = page.new_tag("li", attrs=look)
        entry.append(page.new_tag("bdi", string=key["name"]))
        legend.append(entry)
    return legend
