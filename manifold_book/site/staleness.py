"""When a notebook must be run again: it, a package that it imports, or the software has changed."""

import hashlib
import re
from importlib.metadata import distributions
from pathlib import Path

from manifold_book.site.sources import LIBRARY, imported_names, read_notebook

FINGERPRINT = "manifold_book_fingerprint"


def fingerprint(path: Path, root: Path, packages: Path = LIBRARY.parent) -> str:
    """A digest of everything that the outputs of the notebook at `path` depend on."""
    digest = hashlib.sha256()
    for file in [path, *root.glob("requirements.txt"), *sorted(_code_under(path, packages))]:
        digest.update(file.read_bytes())
    installed = sorted({f"{package.name} {package.version}" for package in distributions()})
    digest.update(" ".join(installed).encode())
    return digest.hexdigest()


def is_current(executed: Path, wanted: str) -> bool:
    """Whether `executed` exists, and was run with the fingerprint `wanted`."""
    return executed.exists() and read_notebook(executed)["metadata"].get(FINGERPRINT) == wanted


def _code_under(path: Path, packages: Path) -> set[Path]:
    """Our source files that a notebook can reach. `packages` holds `lib` and `manifold_book`."""
    library, tool = packages / "lib", packages / "manifold_book"
    imported = imported_names(path)
    if any(module.startswith(tool.name) for module, _ in imported):
        return _sources(library) | _sources(tool / "recipes") | _sources(tool / "reports")

    # `from lib import study` names its package last. A bare `import lib` gives "", the whole tree.
    waiting = {f"{module}.{name}".split(".")[1] for module, name in imported}
    found: set[Path] = set()
    while waiting:
        for file in _sources(library / waiting.pop()) - found:
            found.add(file)
            source = file.read_text(encoding="utf-8")
            waiting.update(re.findall(r"^\s*(?:from|import) lib\.(\w+)", source, re.M))
    # The readers load only when one of them is asked for.
    may_read = re.search(r"\bread_(points|locations|on_manifold)", path.read_text(encoding="utf-8"))
    return found if may_read else found - _sources(library / "study/readers")


def _sources(folder: Path) -> set[Path]:
    return set(folder.rglob("*.py"))
