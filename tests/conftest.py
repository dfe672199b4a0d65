import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from manifold_book.site.sources import default_root

# A stored file for other tests to read. Its claim fails on purpose, so nbval must not rerun it.
collect_ignore = ["format_1"]

PARAMETERS = """\
seed: int = 0  # Seed
answer: float = 2.0  # What is measured
note: str = "a=b"  # Free text
crash: bool = False  # Whether to stop on an error
started: str = ""  # A file to write the kernel's process id to, before a long wait
"""
BODY = """\
import os, pathlib, time
from lib.geometry import InputError
from lib.study import Claims, quote
if started:
    pathlib.Path(started).write_text(str(os.getpid()))
    time.sleep(600)
if note == "bad":
    raise InputError("note is bad")
if note == "our fault":
    int(note)
if crash:
    {}["key"]
print(note)
quote("answer", answer, ".2f")
claims = Claims(seed=seed)
claims.equal("sum", "One | one is *two*.", answer, 2, kind="erratum", repair="Add them.",
             evidence="computation", rules_out={"the product": 1 * 1})
"""


@pytest.fixture
def tiny_book(tmp_path):
    """A book of one quick chapter, with the real book's settings."""
    root = tmp_path / "tiny book"
    for name in "book/_static", "book/_templates":
        shutil.copytree(default_root() / name, root / name)
    for name in "_config.yml", "book/references.bib":
        shutil.copy(default_root() / name, root / name)
    files = ["book/chapters/tiny", "book/ledger", "book/errata", "book/manual/rerunning"]
    chapters = "".join(f"- file: {name}\n" for name in files)
    (root / "_toc.yml").write_text(f"format: jb-book\nroot: book/index\nchapters:\n{chapters}")
    (root / "book/index.md").write_text("# Tiny\nSee {claim}`sum`.\n```{bibliography}\n```\n")
    for folder in "chapters", "manual":
        (root / "book" / folder).mkdir()
    (root / "book/manual/rerunning.md").write_text("# Rerunning\n## How a claim is decided\n")
    cells = [
        new_markdown_cell("# Sums\n$1 + 1$ is {glue:text}`answer` {cite:p}`eklund2019`.", id="a"),
        new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]}, id="b"),
        new_code_cell(BODY, id="c"),
        new_markdown_cell("```{dropdown} Solution\nCount them.\n```", id="e"),
        new_code_cell("claims.summary()", id="d"),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(notebook, root / "book/chapters/tiny.ipynb")
    return root
