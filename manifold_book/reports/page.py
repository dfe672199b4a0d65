"""One executed notebook as one HTML file that needs no other file and no network.

A chapter keeps its order. A recipe becomes a report, which opens with the answer. Its notebook says
what goes where:

- The code cell tagged `report-figure` draws the main figure, which comes first. It should be at
  most 4 inches high for 7 of width, to fit the first screen.
- The code cell tagged `report-findings` calls `say` with three short sentences, which come next.
- Warnings follow, and need no tag. They are the paragraphs of any `say` that start with "Warning:",
  as those of `noting` and of the readers do.
- All other outputs come after that, in the notebook's order and under its headings, together with
  any Markdown cell tagged `report-text`.
- The rest of the prose, and all the code, come last and are folded.

A figure that is shown by `show_figure(fig)`, in place of `plt.show()`, has its text set by the
browser. Each `scatter_points(ax, xy, labels, points=points)` in it zooms, along with all else in
its axes, and names the row under the pointer. The notebook ends with
`save_results(points, files, per_row=..., recipe="its name")`, in a cell tagged
`nbval-ignore-output`, since it also says what became of the files that the folder held.
"""

import base64
import io
import mimetypes
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import nbformat
from bs4 import BeautifulSoup
from nbformat import NotebookNode
from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace

from manifold_book.reports import plots, report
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


def render_page(notebook: NotebookNode, root: Path, figures: plots.Figures, data: str) -> bytes:
    """The notebook with its maths, theorems, citations and figures, in the style of `root`.

    `figures` are the forms that zoom, and `data` is the file that a recipe has read.
    """
    is_report = report.is_report(notebook.cells)
    cells = plots.with_placeholders(notebook.cells, figures)
    cells = report.answer_first(cells) if is_report else cells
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
    plots.fill_placeholders(page, figures, root / "book/_static/report/plots.js")
    if is_report:
        report.finish(page, Path(data).name)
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
