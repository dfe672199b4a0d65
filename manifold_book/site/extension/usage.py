"""In the reference, links from each name to what it returns, and to the notebooks that use it."""

import inspect
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

from manifold_book.site.sources import imported_names, notebooks

PACKAGES = (
    "lib.geometry",
    "lib.stochastic",
    "lib.learning",
    "lib.atlas",
    "lib.study",
    "manifold_book",
)


def add_links(app: Sphinx, what: str, name: str, obj: Any, options: Any, lines: list[str]) -> None:
    """End a docstring with a description of its result, and with the notebooks that use it."""
    for package in map(import_module, PACKAGES):
        for returned in _returned_names(obj).intersection(package.__all__):
            summary = str(inspect.getdoc(getattr(package, returned))).partition("\n")[0]
            link = f":class:`~{package.__name__}.{returned}`"
            lines += ["", ".. rubric:: The result", "", f"{link}: {summary}", ""]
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


@cache
def _imported_objects(path: Path) -> list[Any]:
    return [getattr(import_module(module), name, None) for module, name in imported_names(path)]


def _leads_to(imported: Any, target: Any) -> bool:
    """Whether `imported` returns a `target`, or is a kind of one."""
    if inspect.isclass(imported):
        return target in imported.__mro__
    return target.__name__ in _returned_names(imported)


def _returned_names(function: Any) -> set[str]:
    """The names of the classes in a function's return annotation."""
    return set(
        re.findall(r"\b[A-Z]\w+", str(getattr(function, "__annotations__", {}).get("return")))
    )
