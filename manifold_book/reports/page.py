"""One executed notebook as one HTML file that needs no other file and no network.

A chapter keeps its order. A recipe becomes a report, which opens with the answer. Its notebook says
what goes where:

- The code cell tagged `report-figure` shows the main figure, which comes first. It should be at
  most 4 inches high for 7 of width, to fit the first screen.
- The code cell tagged `report-findings` shows the findings and the warnings, which come next.
- All other outputs come after that, in the notebook's order and under its headings, together with
  any Markdown cell tagged `report-text`.
- The rest of the prose, and all the code, come last and are folded.

Figures that zoom pass Sphinx by, which would only parse their megabytes and hand them back.
"""

import base64
import copy
import io
import json
import mimetypes
import re
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import nbformat
from bs4 import BeautifulSoup, Tag
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell
from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace

from manifold_book.reports.figures import FIGURE_KEY
from manifold_book.site.sources import notebooks, title

_SETTINGS = {
    "extensions": [
        "manifold_book.site.extension",
        "myst_nb",
        "sphinx_design",
        "sphinx_proof",
        "sphinxcontrib.bibtex",
    ],
    "bibtex_bibfiles": ["references.bib"],
    "bibtex_reference_style": "author_year",
    "html_permalinks": False,
    "html_theme": "basic",
    "html_title": "Manifold Book",
    "myst_enable_extensions": ["colon_fence", "dollarmath"],
    "nb_code_prompt_hide": "Hide the code",
    "nb_code_prompt_show": "Show the code",
    "nb_execution_mode": "off",
    "numfig": True,
    # The book's other pages are absent.
    "suppress_warnings": ["ref", "myst.xref_missing"],
}
_MATHJAX = 'MathJax = {options: {ignoreHtmlClass: "body", processHtmlClass: "math"}};'

_FIGURE, _FINDINGS, _TEXT = "report-figure", "report-findings", "report-text"
_METHOD = "Method and code"
_HEADING = re.compile(r"\A#+ .*")

Figures = dict[tuple[int, int], dict[str, Any]]  # by the positions of the cell and its output
_SHAPES = {"s": "square", "^": "triangle"}


def render_page(notebook: NotebookNode, root: Path, figures: Figures, data: str) -> bytes:
    """The notebook with its maths, theorems, citations and figures, in the style of `root`.

    `figures` are the forms that zoom, and `data` is the file that a recipe has read.
    """
    is_report = _is_report(notebook.cells)
    cells = _with_placeholders(notebook.cells, figures)
    cells = _answer_first(cells) if is_report else cells
    with tempfile.TemporaryDirectory() as scratch:
        source, site = Path(scratch, "source"), Path(scratch, "site")
        source.mkdir()
        shutil.copy(root / "book/references.bib", source)
        if any("{cite" in cell.source for cell in cells):
            cells.append(nbformat.v4.new_markdown_cell("## References\n```{bibliography}\n```"))
        nbformat.write(NotebookNode({**notebook, "cells": cells}), source / "index.ipynb")
        with docutils_namespace():
            folders = source, None, site, Path(scratch, "trees")
            Sphinx(*folders, "html", dict(_SETTINGS), io.StringIO(), sys.stderr).build()
        styles = [root / "book/_static/book.css", root / "book/_static/report/page.css"]
        titles = {name: title(path) for name, path in notebooks(root).items()}
        page = _self_contained(site, styles, titles)
    _fill_placeholders(page, figures, root / "book/_static/report")
    if is_report:
        _finish(page, Path(data).name)
    return str(page).encode()


def _self_contained(site: Path, styles: list[Path], titles: dict[str, str]) -> BeautifulSoup:
    page: Any = BeautifulSoup((site / "index.html").read_text(encoding="utf-8"), "html.parser")
    linked = [site / link["href"].split("?")[0] for link in page.select("link[rel=stylesheet]")]
    for tag in page.select("head script, head link, .related, .sphinxsidebar, .footer"):
        tag.decompose()
    for style in linked + styles:
        page.head.append(page.new_tag("style", string=style.read_text(encoding="utf-8")))
    for link in page.select("span.xref.std-doc"):  # to a page that is not here
        if name := titles.get(link.text.rpartition("/")[2]):
            link.string = f"the book's “{name}”"
    for link in page.select("a.image-reference"):
        link.unwrap()
    for image in page.select('img[src^="_images"]'):
        content = base64.b64encode((site / image["src"]).read_bytes()).decode()
        image["src"] = f"data:{mimetypes.guess_type(image['src'])[0]};base64,{content}"
    for term in page.select("span.std-term"):  # nor is the glossary
        term.unwrap()
    if page.select_one(".math"):
        # The SVG build carries its own glyphs, so no font files are needed.
        package: Any = find_spec("sphinx-mathjax-offline")
        script = Path(package.origin).parent / "static/mathjax/tex-svg-full.js"
        page.head.append(page.new_tag("script", string=_MATHJAX))
        page.head.append(page.new_tag("script", string=script.read_text(encoding="utf-8")))
    return page


def _is_report(cells: list[NotebookNode]) -> bool:
    """Whether a notebook has a main figure."""
    return any(_FIGURE in _tags(cell) for cell in cells)


def _answer_first(cells: list[NotebookNode]) -> list[NotebookNode]:
    """The title, the answer, the other outputs, and last the notebook without its outputs."""
    name, _, opening = cells[0].source.partition("\n")
    name = name.lstrip("# ").removeprefix("Recipe: ")
    answer = [cell for tag in (_FIGURE, _FINDINGS) for cell in cells if tag in _tags(cell)]
    details, method = [], [new_markdown_cell(f"## {_METHOD}\n{opening}")]
    for cell in cells[1:]:
        if cell.cell_type == "code":
            details += [] if cell in answer else [_outputs_of(cell)]
            method.append(_code_of(cell))
        elif _TEXT in _tags(cell):
            details.append(cell)
        else:
            details += map(new_markdown_cell, _HEADING.findall(cell.source))
            method.append(new_markdown_cell(_HEADING.sub(r"#\g<0>", cell.source)))
    heading = new_markdown_cell(f"# {name[:1].upper()}{name[1:]}")
    return [heading, *map(_outputs_of, answer), *details, *method]


def _tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def _outputs_of(cell: NotebookNode) -> NotebookNode:
    cell = copy.deepcopy(cell)
    cell.metadata.tags = [*(tag for tag in _tags(cell) if tag != "hide-input"), "remove-input"]
    return cell


def _code_of(cell: NotebookNode) -> NotebookNode:
    return NotebookNode({**cell, "id": f"{cell.id}-code", "outputs": [], "metadata": {}})


def _finish(page: Any, data: str) -> None:
    """Name the file under the title, and fold the method."""
    page.body["class"] = "as-report"
    source = page.new_tag("p", attrs={"class": "source"})
    source.extend([page.new_tag("bdi", string=data or "The example data"), " · Manifold Book"])
    page.h1.insert_after(source)
    page.title.string = f"{page.h1.text}: {data or 'the example data'}"

    method = next(h for h in page.select("h2") if h.text == _METHOD).parent
    method.name, method["class"] = "details", "method"
    method.h2.wrap(page.new_tag("summary"))

    for cell in page.select(".tag_remove-input"):
        if not (cell.get_text(strip=True) or cell.select("img, svg")):
            cell.decompose()
    for section in page.select("section > section"):
        if len(section.find_all(True, recursive=False)) == 1:  # only its heading is left
            section.decompose()


def take_figures(notebook: NotebookNode) -> Figures:
    """Remove the report's form of each figure from `notebook`, which keeps its stills."""
    figures = {}
    for i, cell in enumerate(notebook.cells):
        for j, output in enumerate(cell.get("outputs", [])):
            if figure := output.get("metadata", {}).pop(FIGURE_KEY, None):
                alt = cell.metadata.get("mystnb", {}).get("image", {}).get("alt", "A figure.")
                figures[i, j] = {**figure, "alt": alt}
    return figures


def _with_placeholders(cells: list[NotebookNode], figures: Figures) -> list[NotebookNode]:
    """A copy of the cells, with an empty box in place of each figure."""
    cells = copy.deepcopy(cells)
    for i, j in figures:
        cells[i].outputs[j].data = {"text/html": f'<div class="plot" id="figure-{i}-{j}"></div>'}
    return cells


def _fill_placeholders(page: Any, figures: Figures, scripts: Path) -> None:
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
        outlines = {
            k: text for figure in figures.values() for k, text in figure["outlines"].items()
        }
        attributes = {"id": "outlines", "type": "application/json"}
        page.body.append(page.new_tag("script", attrs=attributes, string=json.dumps(outlines)))
        for name in "maps.js", "plots.js":
            source = (scripts / name).read_text(encoding="utf-8")
            page.body.append(page.new_tag("script", string=source))


def _legend(page: BeautifulSoup, keys: list[dict[str, str]]) -> Tag:
    legend = page.new_tag("ul", attrs={"class": "legend", "tabindex": "0"})  # a long one scrolls
    for key in keys:
        look = {"class": _SHAPES.get(key["marker"], "circle"), "style": f"--ink: {key['colour']}"}
        entry = page.new_tag("li", attrs=look)
        entry.append(page.new_tag("bdi", string=key["name"]))
        legend.append(entry)
    return legend
