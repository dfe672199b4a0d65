"""`manifold-book run`: one notebook, to a folder of results."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from papermill.translators import PythonTranslator

from manifold_book.errors import UsageError
from manifold_book.files import write_together, writing_to
from manifold_book.reports.folder import write_run
from manifold_book.reports.page import render_page, take_figures
from manifold_book.site.execute import execute, to_bytes


def run(path: Path, values: dict[str, Any], root: Path, folder: Path) -> list[Path]:
    """Execute and render a notebook. Nothing in `folder` changes unless all of it succeeds."""
    nearest = next(parent for parent in [folder, *folder.resolve().parents] if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"cannot write to {folder}: {nearest} is not a writable folder")
    texts = {key: value for key, value in values.items() if isinstance(value, str)}
    paths = {key: Path(os.path.expanduser(text)) for key, text in texts.items()}
    inputs = [path, *paths.values()]
    # A page is passed on to others, so it names a file without saying where that lies.
    shown = values | {key: file.name for key, file in paths.items() if os.path.isfile(file)}
    with writing_to(Path(tempfile.gettempdir())), tempfile.TemporaryDirectory() as scratch:
        notebook = execute(path, values, Path(scratch))
        results = {file.name: file.read_bytes() for file in sorted(Path(scratch).glob("[!.]*"))}
        for cell in notebook.cells:
            if "injected-parameters" in cell.metadata.get("tags", []):
                cell.source = PythonTranslator.codify(shown)
        figures = take_figures(notebook)
        files = results | {
            path.name: to_bytes(notebook),
            f"{path.stem}.html": render_page(notebook, root, figures, shown.get("data", "")),
        }
    if not results:  # a chapter, whose two files no other run writes
        write_together({folder / name: files[name] for name in files}, inputs=inputs)
        return [folder / name for name in files]
    names, remarks = write_run(folder, path.stem, files, inputs)
    for remark in remarks:
        print(remark, file=sys.stderr)
    return [folder / name for name in names]
