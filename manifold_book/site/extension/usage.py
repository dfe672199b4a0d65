"""In the reference, a link from each name to the notebooks that use it."""

import inspect
import re
import sys
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

from manifold_book.site.sources import imported_names, notebooks


def add_links(app: Sphinx, what: str, name: str, obj: Any, options: Any, lines: list[str]) -> None:
    """End the docstring of an exported function or class with the notebooks that use it."""
    if what not in ("class", "exception", "function"):
        return
    root = Path(app.srcdir)
    pages = [path.relative_to(root).with_suffix("") for path in users_of(obj, root)]
    if pages:
        links = "; ".join(f":doc:`/{page.as_posix()}`" for page in pages)
        lines += ["", ".. rubric:: Used in", "", links, ""]


def users_of(target: Any, root: Path) -> list[Path]:
    """The notebooks that import `target`. Failing that, those that get it some other way."""
    imported = {path: _imported_objects(path) for path in notebooks(root).values()}
    direct = [path for path, objects in imported.items() if target in objects]
    return direct or [
        path for path, objects in imported.items() if any(_leads_to(o, target) for o in objects)
    ]


def _imported_objects(path: Path) -> list[Any]:
    # Autodoc has loaded the package that it is describing, and only that one matters.
    names = [(module, name) for module, name in imported_names(path) if module in sys.modules]
    return [getattr(sys.modules[module], name, None) for module, name in names]


def _leads_to(imported: Any, target: Any) -> bool:
    """Whether `imported` returns a `target`, or is a kind of one."""
    if inspect.isclass(imported):
        return target in imported.__mro__
    returned = str(getattr(imported, "__annotations__", {}).get("return"))
    return bool(re.search(rf"\b{target.__name__}\b", returned))
