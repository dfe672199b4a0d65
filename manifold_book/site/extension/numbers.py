"""Quoted numbers reach the prose exactly as `quote` wrote them.

MyST-NB reads glued text as a Python literal, which would turn 2.00 into 2.0, and 14,400 into a
pair. So each one is handed to it as a string literal.
"""

import json

from sphinx.application import Sphinx

_GLUED_TEXT = "application/papermill.record/text/plain"


def keep_digits(app: Sphinx, name: str, source: list[str]) -> None:
    """Rewrite a notebook's glued text as Sphinx reads it. The file itself is not changed."""
    if not str(app.env.doc2path(name)).endswith(".ipynb"):
        return
    notebook = json.loads(source[0])
    for cell in notebook["cells"]:
        for output in cell.get("outputs", []):
            text = "".join(output.get("data", {}).get(_GLUED_TEXT, ""))
            if text and text[0] not in "'\"":
                output["data"][_GLUED_TEXT] = repr(text)
    source[0] = json.dumps(notebook)
