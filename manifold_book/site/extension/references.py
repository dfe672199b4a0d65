"""The works that a notebook cites, listed at its end, so that a print or a download has them."""

from typing import Any

from bs4 import BeautifulSoup
from sphinx.application import Sphinx


def list_cited_works(app: Sphinx, name: str, page: BeautifulSoup) -> None:
    """End the page with its references. The book as one page has the full list already."""
    if app.builder.name != "html" or not page.select_one("div.cell"):
        return
    bibliography: Any = app.env.get_domain("cite")
    cited = {
        target.key
        for reference in bibliography.citation_refs
        if reference.docname == name
        for target in reference.targets
    }
    works = [work.formatted_entry for work in bibliography.citations if work.key in cited]
    if works:
        items = "".join(f"<li>{work.text.render_as('html')}</li>" for work in works)
        section = f'<section class="cited"><h2>References</h2><ul>{items}</ul></section>'
        page.select("section")[0].append(BeautifulSoup(section, "html.parser"))
