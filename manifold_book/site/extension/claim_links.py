"""The role `claim`, which links a claim's id to its verdict in a chapter."""

from functools import cached_property
from pathlib import Path

from docutils import nodes
from sphinx.util.docutils import SphinxRole
from sphinx.util.osutil import relative_uri

from manifold_book.site.ledger import ledger


class ClaimRole(SphinxRole):
    """An id that no chapter checks is a warning, and so fails the build."""

    @cached_property
    def _chapters(self) -> dict[str, str]:
        return {row["id"]: row["chapter"] for row in ledger(Path(self.env.srcdir))}

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        if self.text not in self._chapters:
            message = f"no chapter has the claim {self.text!r}"
            return [nodes.Text(self.text)], [
                self.inliner.reporter.warning(message, line=self.lineno)
            ]
        page = relative_uri(self.env.docname, f"book/chapters/{self._chapters[self.text]}.html")
        address = f"{page}#claim-{self.text}"
        return [nodes.reference(self.rawtext, self.text, refuri=address, internal=True)], []
