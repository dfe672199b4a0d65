"""Links to the glossary, from each term's first use in a chapter."""

import re
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

# Text that is not running prose, or is a link already.
_LEFT_ALONE = (nodes.literal, nodes.math, nodes.reference, addnodes.pending_xref, nodes.raw)


def glossary_terms(root: Path) -> list[str]:
    """The terms that the glossary defines, longest first, so that a phrase wins over its words."""
    glossary = root / "book/glossary.md"
    if not glossary.exists():
        return []
    entries = glossary.read_text(encoding="utf-8").partition("{glossary}")[2]
    return sorted(re.findall(r"^(\w.*)$", entries, flags=re.M), key=len, reverse=True)


def link_first_uses(app: Sphinx, doctree: nodes.document) -> None:
    """Link each term once. Where the author has placed a `term` role, that one stands instead."""
    if not app.env.docname.startswith("book/chapters/"):
        return
    references = doctree.findall(addnodes.pending_xref)
    placed = {ref["reftarget"].lower() for ref in references if ref["reftype"] == "term"}
    for term in glossary_terms(Path(app.srcdir)):
        if term.lower() not in placed:
            _link_first_use(doctree, term, app.env.docname)


def _link_first_use(doctree: nodes.document, term: str, docname: str) -> None:
    pattern = re.compile(rf"(?<![\w-]){re.escape(term)}s?(?![\w-])", flags=re.I)
    for text in doctree.findall(nodes.Text):
        if _is_prose(text) and (found := pattern.search(text)):
            word = nodes.inline("", found[0], classes=["xref", "std", "std-term"])
            link = addnodes.pending_xref(
                "", word, refdomain="std", reftype="term", reftarget=term, refdoc=docname
            )
            before, after = nodes.Text(text[: found.start()]), nodes.Text(text[found.end() :])
            text.parent.replace(text, [before, link, after])
            return


def _is_prose(text: nodes.Text) -> bool:
    parent = text.parent
    while isinstance(parent, nodes.Inline) and not isinstance(parent, _LEFT_ALONE):
        parent = parent.parent
    return isinstance(parent, nodes.paragraph)
