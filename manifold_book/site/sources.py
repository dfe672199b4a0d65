"""The book's source files: where they are, and which parameters each notebook takes."""

import ast
import difflib
import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lib
from manifold_book.errors import UsageError

LIBRARY = Path(lib.__file__).parent
TOOL = Path(__file__).parents[1]
_LEAST_LIKENESS = 0.4  # for a suggestion; looser than difflib's default, as names are short
# Found by pattern, since a cell with IPython's magics is not Python as a whole.
_IMPORT = re.compile(r"^[ \t]*(from [\w.]+ import (?:\([^)]*\)|[\w*, ]+)|import [\w., ]+$)", re.M)
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_WANTED = {"int": "a whole number", "float": "a finite number", "bool": "true or false"}


def default_root() -> Path:
    """The clone that `lib` is imported from, or else the copy of the sources in the wheel."""
    packaged = TOOL / "_sources"
    return packaged if packaged.is_dir() else LIBRARY.parent


def source_files(root: Path) -> list[Path]:
    """Everything that the rendered book is made from, relative to `root`."""
    files = (path.relative_to(root) for path in sorted(root.glob("book/**/*")) if path.is_file())
    # Jupyter's checkpoints, and what a recipe wrote when it was run in place, are not sources.
    visible = [p for p in files if not any(part[0] == "." or part == "results" for part in p.parts)]
    return [Path("_config.yml"), Path("_toc.yml"), *visible]


def notebooks(root: Path, folders: Iterable[str] = ("chapters", "recipes")) -> dict[str, Path]:
    """The book's notebooks by name, in the order of its table of contents."""
    if not (root / "_toc.yml").is_file():
        raise UsageError(f"{root} does not hold the book's sources: it has no _toc.yml")
    contents = (root / "_toc.yml").read_text(encoding="utf-8")
    paths = [path for folder in folders for path in sorted(root.glob(f"book/{folder}/*.ipynb"))]

    def place_in_contents(path: Path) -> int:
        place = contents.find(f"{path.parent.name}/{path.stem}")
        return place if place >= 0 else len(contents)

    return {path.stem: path for path in sorted(paths, key=place_in_contents)}


def choose(what: str, name: str, options: dict[str, Any]) -> Any:
    """`options[name]`, or an error that suggests the nearest name."""
    if name in options:
        return options[name]
    nearest = difflib.get_close_matches(name, options, n=1, cutoff=_LEAST_LIKENESS)
    hint = f"did you mean {nearest[0]!r}? " if nearest else ""
    raise UsageError(f"unknown {what} {name!r}: {hint}The choices are {', '.join(options)}")


def read_notebook(path: Path) -> dict[str, Any]:
    """A notebook's JSON, unvalidated: nbformat takes too long to import for `list`."""
    try:
        notebook = json.loads(path.read_text(encoding="utf-8"))
        notebook["cells"]
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{path} is not a Jupyter notebook") from None
    return notebook


def title(path: Path) -> str:
    """The heading that opens a notebook."""
    return "".join(read_notebook(path)["cells"][0]["source"]).split("\n")[0].lstrip("# ")


@dataclass(frozen=True)
class Parameter:
    """One line of a `parameters` cell: `name: type = default  # help`."""

    name: str
    type: str
    default: Any
    help: str

    def parse(self, text: str) -> Any:
        """The value that `text`, typed on a command line, stands for."""
        if self.type == "str":
            return text
        try:
            value = _TRUTHS[text.lower()] if self.type == "bool" else _number(text, self.type)
        except (KeyError, ValueError):
            raise UsageError(f"{self.name} must be {_WANTED[self.type]}, got {text!r}") from None
        # Whole numbers are seeds and sizes; only joblib gives negative ones a meaning.
        if self.type == "int" and value < 0 and self.name != "n_jobs":
            raise UsageError(f"{self.name} must not be negative, got {text}")
        return value


def _number(text: str, type: str) -> float:
    number = int(text) if type == "int" else float(text)
    if type == "float" and not math.isfinite(number):
        raise ValueError(text)
    return number


def parameters(path: Path) -> dict[str, Parameter]:
    """The parameters that a notebook declares."""
    found = {}
    for cell in read_notebook(path)["cells"]:
        if "parameters" not in cell["metadata"].get("tags", []):
            continue
        source = "".join(cell["source"])
        for node in ast.parse(source).body:
            if isinstance(node, ast.AnnAssign) and node.value:
                name, type = ast.unparse(node.target), ast.unparse(node.annotation)
                comment = source.splitlines()[(node.end_lineno or 0) - 1].partition("  # ")[2]
                found[name] = Parameter(name, type, ast.literal_eval(node.value), comment)
    return found


def imported_names(path: Path) -> list[tuple[str, str]]:
    """Each (module, name) that a notebook imports from us. `import lib.x` has the name ""."""
    found = []
    for cell in read_notebook(path)["cells"]:
        if cell["cell_type"] != "code":
            continue
        for statement in _IMPORT.findall("".join(cell["source"])):
            (node,) = ast.parse(statement).body
            if isinstance(node, ast.ImportFrom):
                found += [(node.module or "", alias.name) for alias in node.names]
            elif isinstance(node, ast.Import):
                found += [(alias.name, "") for alias in node.names]
    ours = LIBRARY.name, TOOL.name
    return [(module, name) for module, name in found if module.split(".")[0] in ours]


def parameter_values(path: Path) -> dict[str, Any]:
    """The values that a notebook ran with: its defaults, and what papermill put after them."""
    values = {name: parameter.default for name, parameter in parameters(path).items()}
    for cell in read_notebook(path)["cells"]:
        if "injected-parameters" in cell["metadata"].get("tags", []):
            for node in ast.parse("".join(cell["source"])).body:
                if isinstance(node, ast.Assign):
                    values[ast.unparse(node.targets[0])] = ast.literal_eval(node.value)
    return values
