"""What every recipe returns: its numbers, what they say, and the means to show and save them."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, ClassVar, ParamSpec, TypeVar

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lib.geometry import InputError
from lib.study import Points, use_style
from manifold_book.recipes.inputs import describe
from manifold_book.reports.figures import show_figure
from manifold_book.reports.folder import RESULTS_VARIABLE, ROW_TABLE, write_run
from manifold_book.reports.formats import encode, row_table
from manifold_book.reports.text import show_paragraphs, show_table

Drawing = Callable[[Figure], None]  # it fills an empty figure


@dataclass(kw_only=True, repr=False, eq=False)
class Result:
    """What a recipe found. In Jupyter it shows its figures, findings and tables.

    Attributes
    ----------
    points : pandas.DataFrame
        The table of points.csv: each row's number, its left-out columns and its results.
    data : Points
        What was read.
    estimator : object
        The fitted estimator.
    findings : list of str
        The answer, in a few sentences.
    warnings : list of Warning
        Doubts about it. They are kept here, and not issued.
    notes : list of str
        What else the fit chose or measured.
    tables : dict of pandas.DataFrame
        The report's tables, by name.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> from manifold_book import projection
    >>> result = projection(np.eye(20, 500), eps=0.4)
    >>> result.findings[-1], result.warnings
    ('That is within eps.', [])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     print(*(path.name for path in result.save(folder)))
    projected.npy model.npz points.csv
    """

    recipe: ClassVar[str]

    data: Points
    estimator: Any
    findings: list[str]
    warnings: list[Warning] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    per_row: dict[str, Any]  # the results in `points`, each with one value for each point
    files: dict[str, Any]  # the other files' contents, as `encode` takes them
    drawings: dict[str, Drawing]  # the main figure is the first
    inputs: list[Any] = field(default_factory=list)  # what was read beside the data

    @cached_property
    def points(self) -> pd.DataFrame:
        return row_table(self.data, self.per_row)

    def figure(self, name: str | None = None) -> Figure:
        """A figure of the report, by default the main one, to change or to save."""
        name = name or next(iter(self.drawings))
        if name not in self.drawings:
            raise InputError(f"name must be one of {', '.join(self.drawings)}, got {name!r}")
        with _book_style():
            self.drawings[name](figure := Figure())
        return figure

    def show(self, *parts: str) -> None:
        """Show parts of the report, or all: "findings", "data", "notes", a figure or a table."""
        main, *others = self.drawings
        known = [main, "findings", *self.tables, "data", "notes", *others]
        for part in parts or known:
            if part == "findings":
                show_paragraphs(self.findings, "findings")
                show_paragraphs([_sentence(warning) for warning in self.warnings], "warnings")
            elif part in ("data", "notes"):
                show_paragraphs(describe(self.data) if part == "data" else self.notes)
            elif part in self.tables:
                show_table(self.tables[part])
            elif part in self.drawings:
                with _book_style():
                    show_figure(self.figure(part))
            else:
                raise InputError(f"a part must be one of {', '.join(known)}, got {part!r}")

    def save(self, folder: str | os.PathLike | None = None) -> list[Path]:
        """Write the result files in place of this recipe's last run, and return their paths.

        The default `folder` is `results`, or under the command its output folder. If a file there
        is no earlier result, or the disk is full, it raises InputError and changes nothing.
        """
        folder = Path(folder or os.environ.get(RESULTS_VARIABLE, "results")).expanduser()
        contents = self.files | {ROW_TABLE: self.points}
        encoded = {name: encode(name, content) for name, content in contents.items()}
        read = [Path(path).expanduser() for path in [self.data.path, *self.inputs] if path]
        names, remarks = write_run(folder, self.recipe, encoded, read)
        for remark in remarks:
            print(remark, file=sys.stderr)
        return [folder / name for name in names]

    def __repr__(self) -> str:
        return "\n".join([*self.findings, *map(_sentence, self.warnings)])

    def _ipython_display_(self) -> None:
        self.show()


Arguments = ParamSpec("Arguments")
AnyResult = TypeVar("AnyResult", bound=Result)


def keeping_warnings(recipe: Callable[Arguments, AnyResult]) -> Callable[Arguments, AnyResult]:
    """Put a recipe's warnings in its result. A refusal repeats them, as they may be its cause."""

    @wraps(recipe)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> AnyResult:
        with warnings.catch_warnings(record=True, action="ignore") as caught:
            for category in UserWarning, RuntimeWarning:
                warnings.simplefilter("always", category)
            try:
                result = recipe(*args, **kwargs)
            except InputError as error:
                error.args = ("\n".join([str(error), *map(_sentence, _distinct(caught))]),)
                raise
        result.warnings = _distinct(caught)
        return result

    return run


def numbered(prefix: str, table: np.ndarray) -> dict[str, np.ndarray]:
    """A table's columns, named prefix_1, prefix_2 and so on."""
    return {f"{prefix}_{j}": column for j, column in enumerate(table.T, 1)}


def _distinct(caught: list[Any]) -> list[Warning]:
    return list({str(record.message): record.message for record in caught}.values())


def _sentence(warning: Warning) -> str:
    return f"Warning: {str(warning).removesuffix('.')}."


@contextmanager
def _book_style() -> Iterator[None]:
    """Leave the user's own style as it was."""
    matplotlib.get_backend()  # loading it changes settings, and those changes should last
    with matplotlib.rc_context():
        use_style()
        yield
