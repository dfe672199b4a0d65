"""The book's Sphinx extension. Each file adds one thing to the rendered pages.

- `claim_links`: a role that links to a claim by its id.
- `downloads`: each notebook in plain Markdown, for a reader who takes it to JupyterLab.
- `folds`: the set-up, verdicts and solutions, folded away.
- `numbers`: quoted numbers, with the digits that they were given.
- `references`: the works that a notebook cites, at its end.
- `search`: the passages that the search page looks through.
- `usage`: links from a name in the reference to what it returns, and to the chapters.
"""

import re
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup
from bs4.element import NavigableString
from sphinx.application import Sphinx

from manifold_book.site.extension import (
    claim_links,
    downloads,
    folds,
    numbers,
    references,
    search,
    usage,
)

_LATE = 900  # a priority after those of napoleon and the theme, whose work these steps build on
_PUNCTUATION = re.compile(r"[.,;:?!)”’-]+")


def setup(app: Sphinx) -> dict[str, Any]:
    """Called by Sphinx, as `_config.yml` lists this package."""
    app.setup_extension("sphinx.ext.autodoc")
    app.connect("autodoc-process-docstring", usage.add_links, priority=_LATE)
    app.add_role("claim", claim_links.ClaimRole())
    app.connect("source-read", numbers.keep_digits)
    app.connect("html-page-context", downloads.name_source)
    app.connect("html-page-context", _finish_page, priority=_LATE)
    app.connect("build-finished", _finish_site)
    return {"parallel_read_safe": True}


def _finish_page(app: Sphinx, name: str, template: str, context: Any, doctree: Any) -> None:
    if "body" not in context:
        return
    page = BeautifulSoup(context["body"], "html.parser")
    references.list_cited_works(app, name, page)
    downloads.write_source(app, name, page)
    context["sourcename"] = ""  # or Sphinx would copy the source over what was just written
    folds.fold_set_up(page)
    folds.fold_into_dropdowns(page)
    folds.fold_verdicts(page)
    _tie_punctuation_to_formulas(page)
    context["body"] = str(page)


def _tie_punctuation_to_formulas(page: BeautifulSoup) -> None:
    """A browser may break the line after a formula, and leave a comma to start the next."""
    for formula in page.select("span.math"):
        after = formula.next_sibling
        if isinstance(after, NavigableString) and (marks := _PUNCTUATION.match(after)):
            formula.wrap(page.new_tag("span", attrs={"class": "unbroken"})).append(marks[0])
            after.replace_with(after[marks.end() :])


def _finish_site(app: Sphinx, error: Exception | None) -> None:
    if error is None and app.builder.name == "html":
        search.write_passages(Path(app.outdir), sorted(app.env.found_docs))
