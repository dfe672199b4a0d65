"""A chapter's experiments and claims, run as plain Python. Figures and solutions are left out."""

import contextlib
import io
import os
import warnings

from threadpoolctl import threadpool_limits

from manifold_book.site.sources import default_root, notebooks, read_notebook

ROOT = default_root()
CHAPTERS = notebooks(ROOT, ["chapters"])
# A mutant is otherwise given up at its first catch, which saves most of the time.
THOROUGH = bool(os.environ.get("THOROUGH"))


def cells_of(path, seed=0):
    """The code that the claims rest on, a string for each cell."""
    cells = []
    for cell in read_notebook(path)["cells"]:
        code, tags = "".join(cell["source"]), cell["metadata"].get("tags", [])
        only_shows = "figure" in cell["metadata"].get("mystnb", {}) or "solution" in tags
        if cell["cell_type"] != "code" or code == "claims.summary()":
            continue
        if "parameters" in tags:
            cells.append(f"{code}\nseed = {seed}")
        elif "claims." in code or not only_shows:
            cells.append(code)
    return cells


def run_cell(code, names):
    """Run one cell quietly, and return its error, if any, as text."""
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        try:
            exec(code, names)
        except Exception as error:
            return f"{type(error).__name__}: {error}"
    return ""


def failed_in(names):
    records = names.get("claims").records if "claims" in names else {}
    return [id for id, record in records.items() if not record["passed"]]


def run_chapter(path, seed=0, *, to_the_end=True):
    """The ids of the claims that fail, and the first error."""
    names, errors = {"__name__": "__main__"}, []
    with threadpool_limits(1):
        for code in cells_of(path, seed):
            errors.append(run_cell(code, names))
            if failed_in(names) and not to_the_end:
                break
    return failed_in(names), next(filter(None, errors), "")
