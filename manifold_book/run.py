"""`manifold-book run`: one notebook, to a folder of results."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from manifold_book.errors import UsageError
from manifold_book.files import write_together
from manifold_book.reports.folder import write_run
from manifold_book.reports.page import render_page
from manifold_book.reports.plots import take_figures
from manifold_book.site.execute import execute, to_bytes


def run(path: Path, values: dict[str, Any], root: Path, folder: Path) -> list[Path]:
    """Execute and render a notebook. Nothing in `folder` changes unless all of it succeeds."""
    nearest = next(parent for parent in [folder, *folder.resolve().parents] if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"cannot write to {folder}: {nearest} is not a writable folder")
    inputs = [
        path,
        *(Path(os.path.expanduser(value)) for value in values.values() if isinstance(value, str)),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        notebook = execute(path, values, Path(scratch))
        results = {file.name: file.read_bytes() for file in sorted(Path(scratch).glob("[!.]*"))}
    figures = take_figures(notebook)
    files = results | {
        path.name: to_bytes(notebook),
        f"{path.stem}.html": render_page(notebook, root, figures, values.get("data", "")),
    }
    if not results:  # a chapter, whose two files no other run writes
        write_together({folder / name: files[name] for name in files}, inputs=inputs)
        return [folder / name for name in files]
    names, remarks = write_run(folder, path.stem, files, inputs)
    for remark in remarks:
        print(remark, file=sys.stderr)
    return [folder / name for name in names]
