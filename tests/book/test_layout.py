import ast
import re
import subprocess
import sys
import tomllib
from importlib import import_module

import pytest
import yaml

from manifold_book.site.sources import LIBRARY, imported_names, notebooks

ROOT = LIBRARY.parent
MAY_IMPORT = {
    "geometry": set(),
    "stochastic": {"geometry"},
    "learning": {"geometry"},
    "study": {"geometry"},
    "runner": {"study"},
}
NOTEBOOK_TOOLS = {"matplotlib", "IPython", "nbformat", "pandas", "pathlib", "tqdm"}


def nodes_of(package):
    for path in (LIBRARY / package).rglob("*.py"):
        yield from ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def imports_of(package):
    for node in nodes_of(package):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "a relative import would escape this test"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_one_way(package):
    names = [name.split(".") for name in imports_of(package)]
    assert {part for name in names if name[0] == "lib" for part in name[1:2]} <= MAY_IMPORT[
        package
    ] | {package}
    assert any(name[0] == "GPy" for name in names) == (package == "stochastic")


@pytest.mark.parametrize("package", ["geometry", "stochastic", "learning"])
def test_the_mathematics_neither_prints_nor_plots_nor_reads(package):
    assert not {name.split(".")[0] for name in imports_of(package)} & NOTEBOOK_TOOLS
    assert not {node.id for node in nodes_of(package) if isinstance(node, ast.Name)} & {
        "print",
        "open",
    }


def test_the_command_loads_neither_gpy_nor_pyplot():
    script = "import sys, manifold_book.run, manifold_book.site.build; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"GPy", "matplotlib.pyplot"} & set(loaded)


def test_reading_a_file_loads_neither_pyplot_nor_ipython():
    script = "import sys; from lib.study import read_points; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"IPython", "matplotlib.pyplot"} & set(loaded)


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def private_members(tree):
    """The underscored names that a file defines on its classes."""
    members = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            members.add(node.attr)
        elif isinstance(node, ast.ClassDef):
            for part in node.body:
                targets = [getattr(part, "target", None), *getattr(part, "targets", [])]
                members |= {target.id for target in targets if isinstance(target, ast.Name)}
                members.add(getattr(part, "name", ""))
    return set(filter(is_private, members))


def test_nothing_private_crosses_a_file():
    trees = {path: ast.parse(path.read_text(encoding="utf-8")) for path in LIBRARY.rglob("*.py")}
    homes = {n.name: tree for tree in trees.values() for n in tree.body if type(n) is ast.ClassDef}
    crossings = []
    for path, tree in trees.items():
        own = private_members(tree)
        for node in ast.walk(tree):
            names = []
            if isinstance(node, ast.ImportFrom):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.Attribute) and node.attr not in own:
                names = [node.attr]
            elif isinstance(node, ast.Call) and ast.unparse(node.func) == "vars":
                names = [] if ast.unparse(node) == "vars(self)" else ["_vars"]
            elif isinstance(node, ast.ClassDef):
                bases = [homes.get(ast.unparse(base), tree) for base in node.bases]
                inherited = {name for b in bases if b is not tree for name in private_members(b)}
                names = inherited & private_members(node)
            crossings += [f"{path.name}: {name}" for name in names if is_private(name)]
    assert crossings == []


@pytest.mark.parametrize("path", notebooks(ROOT).values(), ids=lambda path: path.stem)
def test_notebooks_import_only_exported_names(path):
    imported = imported_names(path)
    assert imported
    for module, name in imported:
        assert module.count(".") == 1
        assert name in import_module(module).__all__


def test_each_folder_says_what_is_inside():
    for opening in LIBRARY.glob("*/*/__init__.py"):
        docstring = ast.get_docstring(ast.parse(opening.read_text(encoding="utf-8")))
        files = [path.stem for path in opening.parent.glob("[a-z]*.py")]
        assert [name for name in files if name not in docstring] == [], opening


def test_conda_and_the_lock_keep_in_step_with_the_project():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = {*project["dependencies"], *extras["test"], *extras["cluster"], *extras["formats"]}
    python, pip, *conda, from_pip = yaml.safe_load((ROOT / "environment.yml").read_text())[
        "dependencies"
    ]
    assert python.startswith("python" + project["requires-python"])
    assert {name.replace("-base", "") for name in conda + from_pip["pip"]} == wanted | {"-e ."}
    locked = re.findall(r"^([\w-]+)==", (ROOT / "requirements.txt").read_text(), flags=re.M)
    assert {re.split("[<>=]", name)[0].lower() for name in wanted} <= set(locked)


def test_an_old_python_gets_one_line(tmp_path):
    for name in "Makefile", "pyproject.toml", "requirements.txt":
        (tmp_path / name).write_bytes((ROOT / name).read_bytes())
    old = tmp_path / "python"
    pretend = "import sys; sys.version_info = (3, 11, 4); exec(sys.argv[1])"
    old.write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{pretend}" "$2"\n')
    old.chmod(0o755)
    made = subprocess.run(
        ["make", "-s", "CONDA_PREFIX=", "PYTHON=./python"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert made.returncode != 0
    assert re.fullmatch(r".*needs Python 3\.11\.5 or newer.*\n", made.stdout + made.stderr)
