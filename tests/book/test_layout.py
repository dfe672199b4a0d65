"""Imports point one way, and what is slow to load is loaded only when it is used."""

import ast
import subprocess
import sys
from importlib import import_module

import pytest

from manifold_book.site.sources import LIBRARY, imported_names, notebooks

MAY_IMPORT = {
    "geometry": set(),
    "stochastic": {"geometry"},
    "learning": {"geometry"},
    "atlas": {"geometry", "stochastic", "learning"},
    "study": {"geometry"},
}
NOTEBOOK_TOOLS = {"matplotlib", "IPython", "nbformat", "pandas", "pathlib", "tqdm"}


def imports_of(package):
    """Each name that the package imports, as its dotted parts."""
    for path in (LIBRARY / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, "a relative import would escape this test"
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_one_way(package):
    names = list(imports_of(package))
    assert {name[1] for name in names if name[0] == "lib"} <= MAY_IMPORT[package] | {package}
    forbidden = {"manifold_book"} | (set() if package == "study" else NOTEBOOK_TOOLS)
    assert not {name[0] for name in names} & forbidden


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import manifold_book.run, manifold_book.site.build", {"GPy", "matplotlib.pyplot"}),
        ("from lib.study import read_points", {"IPython", "matplotlib.pyplot"}),
        ("from lib.study import Claims", {"lib.study.readers", "pandas"}),
        ("import lib.stochastic, lib.atlas", {"GPy"}),
    ],
)
def test_an_import_loads_only_what_it_needs(statement, unwanted):
    script = f"import sys; {statement}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", *unwanted} & set(loaded)


@pytest.mark.parametrize("path", notebooks(LIBRARY.parent).values(), ids=lambda path: path.stem)
def test_notebooks_import_only_public_names(path):
    homes = {f"lib.{package}" for package in MAY_IMPORT}
    if path.parent.name == "recipes":
        homes.add("manifold_book")
    imported = imported_names(path)
    assert imported
    for module, name in imported:
        assert module in homes
        assert name in ["", *import_module(module).__all__]
