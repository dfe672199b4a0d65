"""`manifold-book build`: execute what is stale, and render the whole book."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from manifold_book.errors import StepFailed, UsageError
from manifold_book.files import write_together
from manifold_book.site.execute import execute_all, to_bytes
from manifold_book.site.ledger_pages import GENERATED, write_pages
from manifold_book.site.sources import LIBRARY, TOOL, notebooks, source_files
from manifold_book.site.staleness import FINGERPRINT, fingerprint, is_current


def build(root: Path, folder: Path) -> Path:
    """Render the book to `folder/html`, and return the executed sources it was made from."""
    staged = folder / "source"
    if root.resolve() == staged.resolve():
        raise UsageError(f"the build would overwrite its sources in {root}: choose another -o")
    contents = {name: (root / name).read_bytes() for name in source_files(root)}
    for path, executed in _execute_stale(root, folder / "executed").items():
        contents[path.relative_to(root)] = executed.read_bytes()
    write_together({staged / name: contents[name] for name in contents.keys() - set(GENERATED)})
    for path in notebooks(staged).values():
        if path.relative_to(staged) not in contents:
            path.unlink()  # left by an earlier build, and since removed from the book
    write_pages(staged)
    _render(staged, folder / "html")
    return staged


def _execute_stale(root: Path, folder: Path) -> dict[Path, Path]:
    """Bring each notebook's executed copy in `folder` up to date, and say where they all are."""
    executed = {path: folder / path.name for path in notebooks(root).values()}
    wanted = {path: fingerprint(path, root) for path in executed}
    stale = [path for path in executed if not is_current(executed[path], wanted[path])]
    with closing(execute_all(stale)) as finished:
        for path, notebook in finished:
            notebook.metadata[FINGERPRINT] = wanted[path]
            write_together({executed[path]: to_bytes(notebook)})
    return executed


def _render(source: Path, site: Path) -> None:
    """Render anew, unless the sources, the site and the code that it documents are unchanged."""
    stamp = site.parent / "executed/rendered"
    if stamp.exists() and stamp.read_text() == _dates(source, site, LIBRARY, TOOL):
        return
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(jupyter_book(source, Path(scratch)), site, dirs_exist_ok=True)
    write_together({stamp: _dates(source, site, LIBRARY, TOOL).encode()})


def jupyter_book(source: Path, scratch: Path, builder: str = "html") -> Path:
    """Render a book's stored outputs under `scratch`, with warnings fatal, and say where."""
    print("Rendering the pages", file=sys.stderr)
    # With -P, a folder called lib in the working directory is not taken for ours.
    command = [sys.executable, "-P", "-c", "from jupyter_book.cli.main import main; main()"]
    command += ["build", str(source), "--path-output", str(scratch), "--builder", builder]
    command += ["--warningiserror", "--keep-going", "--quiet"]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode:
        raise StepFailed(f"the book did not render cleanly:\n{finished.stderr}")
    return scratch / "_build" / builder


def _dates(*folders: Path) -> str:
    paths = (path for folder in folders for path in folder.rglob("*"))
    files = sorted(path for path in paths if path.is_file() and path.suffix != ".pyc")
    return hashlib.sha256(repr([(f, f.stat().st_mtime_ns) for f in files]).encode()).hexdigest()
