"""The notebook that a reader downloads, with its prose in Markdown that JupyterLab can show.

JupyterLab knows none of the book's roles and directives. So the prose is taken from the rendered
page, where the numbers, theorems, citations and captions are all in place, and turned back into
plain Markdown. The code cells and their outputs are those of the source.
"""

import copy
import shutil
from pathlib import Path
from typing import Any

import nbformat
from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter
from nbformat import NotebookNode
from sphinx.application import Sphinx

_CELL_MARK = "\ue000"  # a private-use character, which no prose holds
_HOW_TO_INSTALL = """\
*To run this notebook, install the book's packages, `lib` and `manifold_book`. In a clone of its
sources, run `pip install .` in a new environment with Python 3.11.5 or newer, and start JupyterLab
from that environment. They are not on PyPI.*"""


class _ToMarkdown(MarkdownConverter):
    """Adds formulas, boxes and folded solutions to what markdownify knows."""

    def convert_span(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"${_tex(el)}$" if _has_class(el, "math") else text

    def convert_div(self, el: Tag, text: str, parent_tags: Any) -> str:
        if _has_class(el, "math"):
            return f"\n\n$$\n{_tex(el)}\n$$\n\n"
        if _has_class(el, "admonition"):
            # JupyterLab would take the quotation's marks inside a formula for mathematics.
            return f"\n\n---\n\n{text.strip()}\n\n---\n\n"
        return f"\n\n{text.strip()}\n\n"

    def convert_p(self, el: Tag, text: str, parent_tags: Any) -> str:
        if _has_class(el, "admonition-title"):
            text = f"**{text.strip()}**"
        return f"\n\n{text.strip()}\n\n"

    def convert_summary(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"<summary>{text.strip()}</summary>\n\n"

    def convert_details(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"\n\n<details>\n{text.strip()}\n\n</details>\n\n"

    def convert_a(self, el: Tag, text: str, parent_tags: Any) -> str:
        if _has_class(el, "headerlink"):
            return ""
        address = str(el.get("href", ""))
        return f"[{text}]({address})" if address.startswith("http") else text  # no site around it


def name_source(app: Sphinx, name: str, template: str, context: Any, doctree: Any) -> None:
    """Tell the theme where its download button points."""
    if name in app.env.found_docs:
        context["sourcename"] = _source_name(app, name)


def write_source(app: Sphinx, name: str, page: BeautifulSoup) -> None:
    """Write what that button downloads: a plain notebook, or a Markdown page as it is."""
    if name not in app.env.found_docs:
        return
    source = Path(app.srcdir, _source_name(app, name))
    target = Path(app.outdir, "_sources", _source_name(app, name))
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.suffix == ".ipynb":
        nbformat.write(plain_notebook(nbformat.read(source, as_version=4), page), target)
    else:
        shutil.copyfile(source, target)


def _source_name(app: Sphinx, name: str) -> str:
    return name + Path(app.env.doc2path(name)).suffix


def plain_notebook(notebook: NotebookNode, page: BeautifulSoup) -> NotebookNode:
    """`notebook`, with its Markdown cells replaced by the prose of its rendered `page`."""
    page = copy.copy(page)
    for cell in page.select("div.cell"):
        captions = [caption.extract() for caption in cell.select("figcaption > p")]
        cell.replace_with(page.new_tag("p", string=_CELL_MARK), *captions)
    markdown = _ToMarkdown(heading_style="atx").convert_soup(page)
    passages = iter(markdown.split(_CELL_MARK))
    cells = _prose(next(passages)) + _prose(_HOW_TO_INSTALL)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cells.append(_without_glue(cell))
            if "remove-cell" not in cell.metadata.get("tags", []):
                cells += _prose(next(passages, ""))
    return NotebookNode({**notebook, "cells": cells})


def _prose(markdown: str) -> list[NotebookNode]:
    return [nbformat.v4.new_markdown_cell(markdown.strip())] if markdown.strip() else []


def _without_glue(cell: NotebookNode) -> NotebookNode:
    """The cell without the outputs that only carry numbers to the prose."""
    shown = [output for output in cell.outputs if "scrapbook" not in output.get("metadata", {})]
    return NotebookNode({**cell, "outputs": shown})


def _has_class(tag: Tag, name: str) -> bool:
    return name in tag.get_attribute_list("class")


def _tex(formula: Tag) -> str:
    """A formula without its number, and without the delimiters that Sphinx puts around it."""
    text = "".join(formula.find_all(string=True, recursive=False))
    return text.strip()[2:-2].strip()
