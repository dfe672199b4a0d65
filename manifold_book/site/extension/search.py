"""The passages that the search page looks through, as a script, so that it works from disk too.

Sphinx's own index holds no counts and no word order. It cannot tell a page that defines a term
from one that mentions it, nor find "Example 3.4".
"""

import json
from collections.abc import Iterator
from pathlib import Path

from bs4 import BeautifulSoup, Tag
from pylatexenc.latex2text import LatexNodes2Text

_NOT_PROSE = ".headerlink, .cell_input, .toctree-wrapper, .slider, .cited, summary, script, style"
_BLOCKS = "p, div, td, th, li, dt, dd, br"


def write_passages(site: Path, pages: list[str]) -> None:
    """Index the rendered `pages` of `site`, if it has the book's search page."""
    if not (site / "_static/search.js").exists():
        return
    passages = [passage for page in pages for passage in _passages_of(site, f"{page}.html")]
    passages = [passage for passage in passages if passage["text"]]  # not a bare heading
    script = f"const PASSAGES = {json.dumps(passages, ensure_ascii=False)};\n"
    (site / "_static/passages.js").write_text(script, encoding="utf-8")


def _passages_of(site: Path, address: str) -> Iterator[dict[str, str]]:
    page = BeautifulSoup((site / address).read_text(encoding="utf-8"), "html.parser")
    article = page.select_one("article")
    if not article or not article.h1:
        return
    _keep_only_words(article)
    title = _words(article.h1)

    def passage(kind: str, anchor: Tag, heading: Tag, body: Tag) -> dict[str, str]:
        name = _words(heading.extract())
        place = {"kind": kind, "page": title, "url": f"{address}#{anchor['id']}"}
        return place | {"heading": name, "text": _words(body.extract())}

    # Inner parts go first, and are taken out, so that no words count twice.
    for claim in article.select(".claim[id]"):
        yield passage("claim", claim, claim.select("b")[0], claim)
    for statement in article.select("div.proof[id]:has(> .admonition-title)"):
        yield passage("statement", statement, statement.select(".admonition-title")[0], statement)
    terms = article.select("dl.glossary > dt[id]")
    definitions = [term.find_next_siblings("dd")[0] for term in terms]  # synonyms share one
    for term, definition in zip(terms, definitions, strict=True):
        yield passage("definition", term, term, definition)
    for signature in reversed(article.select("dl.py > dt[id]")):
        name, text = signature.select(".descname")[0], signature.find_next_siblings("dd")[0]
        if signature.find_parent("dd"):  # a method is known by its class
            name.string = ".".join(str(signature["id"]).split(".")[-2:])
        yield passage("name", signature.extract(), name, text)
    for heading in reversed(article.select("section[id] > :is(h1, h2, h3, h4)")):
        section = heading.find_parents("section")[0]
        yield passage("section", section, heading, section)


def _keep_only_words(article: Tag) -> None:
    for part in article.select(_NOT_PROSE):
        part.extract()
    to_text = LatexNodes2Text().latex_to_text
    for formula in article.select(".math"):
        formula.string = to_text(formula.text)
    for block in article.select(_BLOCKS):
        block.append(" ")


def _words(tag: Tag) -> str:
    return " ".join(tag.text.split())
