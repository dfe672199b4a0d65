"""When a notebook must be run again: it, a package that it imports, or the software has changed."""

import hashlib
import re
from importlib.metadata import distributions
from pathlib import Path

from manifold_book.site.sources import LIBRARY, imported_names, read_notebook

FINGERPRINT = "manifold_book_fingerprint"


def fingerprint(path: Path, root: Path, library: Path = LIBRARY) -> str:
    """A digest of everything that the outputs of the notebook at `path` depend on."""
    files = [path, *root.glob("requirements.txt"), *library.glob("*.py")]
    for package in sorted(_packages_under(path, library)):
        files += sorted((library / package).rglob("*.py"))
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.read_bytes())
    installed = sorted({f"{package.name} {package.version}" for package in distributions()})
    digest.update(" ".join(installed).encode())
    return digest.hexdigest()


def is_current(executed: Path, wanted: str) -> bool:
    """Whether `executed` exists, and was run with the fingerprint `wanted`."""
    return executed.exists() and read_notebook(executed)["metadata"].get(FINGERPRINT) == wanted


def _packages_under(path: Path, library: Path) -> set[str]:
    """The packages of `lib` that a notebook imports, and those that they import."""
    # `from lib import study` names its package last. A bare `import lib` gives "", the whole tree.
    waiting = {f"{module}.{name}".split(".")[1] for module, name in imported_names(path)}
    found = set()
    while waiting:
        package = waiting.pop()
        found.add(package)
        for file in (library / package).rglob("*.py"):
            source = file.read_text(encoding="utf-8")
            waiting |= set(re.findall(r"^\s*(?:from|import) lib\.(\w+)", source, re.M)) - found
    return found
