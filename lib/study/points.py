"""Points, one a row, with what is known about where they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse

from lib.geometry import InputError

_MOST_FILLED_IN = 10**8  # numbers: 800 MB, of which an estimator makes a few copies


class WarningNote(str):
    """A note that is also a warning. It prints with "Warning:" in front."""

    warning: UserWarning

    def __new__(cls, message: str) -> Self:
        note = super().__new__(cls, f"Warning: {message}")
        note.warning = UserWarning(message)
        return note

    def __getnewargs__(self) -> tuple[str]:
        return (str(self.warning),)


@dataclass(frozen=True, eq=False)
class Positions(Sequence[str]):
    """The names of columns that have none, made on demand: a sparse matrix may have millions."""

    positions: Any

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, key: Any) -> Any:
        found = self.positions[key]
        return tuple(map(str, found)) if isinstance(key, slice) else str(found)


@dataclass(frozen=True)
class Points:
    """What a reader found. An estimator takes it in place of its `values`.

    Attributes
    ----------
    values : float64 array of shape (N, D)
        One point a row, in the file's order. A sparse file gives a SciPy sparse array.
    columns : sequence of str
        The columns that were used. One without a name is called by its position, from 0.
    left_out : sequence of str
        The columns that were not.
    labels : array of N strings, or None
        Each point's label.
    notes : tuple of str
        What was skipped or assumed. Those that are `warnings` too start with "Warning:".
    path : Path or None
        The file.
    rows : array of N integers
        Each point's number among the file's rows, from 0. An incomplete row leaves a gap.
    lines : array of N integers, or None
        Each point's line in a text file or a sheet, from 1.
    ids : tuple of str
        Those of the left-out columns that name the rows.
    others : pandas.DataFrame
        The left-out columns, with one row for each row of the file, incomplete or not. With
        `transpose`, a first one called "column" holds the names in the file's header.
    weights : array of N floats, or None
        How much each point counts, if a column was named for that.
    scaling : array of shape (2, D), or None
        With `standardize`, what was subtracted from each column, and what it was then divided by.
    variable : str or None
        The array or the sheet that was read, in a file that can hold several.
    labels_from : str or None
        The column or the array that gave the labels.
    named_ids : tuple of str
        Those of the `ids` that you named, as against those that the reader found.
    weights_from, groups_from, times_from : str or None
        The columns that you named for these.
    groups : array of N strings, or None
        The track or the specimen that each point belongs to.
    times : array of N floats, or None
        When each point was measured. Dates and clock times are in seconds.
    unit : "degrees", "radians", "hours" or None
        That of the angles in the file.
    symmetry : str or None
        "axial" if opposite points are equal, as for the poles of planes, or a crystal's point
        group, such as "432". Axes have x to the east, y to the north and z up.
    earth : bool
        False if points of the sphere are no locations on the Earth: the sky, axes or directions.
    sky : bool
        Whether they are positions in the sky.

    Examples
    --------
    >>> from lib.study import example
    >>> example("airports").columns
    ('lat', 'lon')
    """

    values: Any
    columns: Sequence[str]
    left_out: Sequence[str] = ()
    labels: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    path: Path | None = None
    rows: Any = None
    lines: np.ndarray | None = None
    ids: tuple[str, ...] = ()
    others: Any = field(default=None, repr=False)
    weights: np.ndarray | None = None
    scaling: np.ndarray | None = field(default=None, repr=False)
    variable: str | None = None
    labels_from: str | None = None
    named_ids: tuple[str, ...] = ()
    weights_from: str | None = None
    groups_from: str | None = None
    times_from: str | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    unit: str | None = None
    symmetry: str | None = None
    earth: bool = True
    sky: bool = False

    def __post_init__(self) -> None:
        if self.rows is None:
            object.__setattr__(self, "rows", np.arange(len(self)))
        if self.others is None:
            import pandas as pd  # slow to import, and `unit_vectors` does not need it

            object.__setattr__(self, "others", pd.DataFrame(index=range(len(self))))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.dense(), dtype, copy=copy)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        return self.values[key]

    @property
    def shape(self) -> tuple[int, ...]:
        """(N, D)."""
        return np.shape(self.values)

    @property
    def warnings(self) -> tuple[UserWarning, ...]:
        """Those of the notes that need your attention."""
        return tuple(note.warning for note in self.notes if isinstance(note, WarningNote))

    @property
    def remarks(self) -> tuple[str, ...]:
        """The notes that are not warnings."""
        return tuple(note for note in self.notes if not isinstance(note, WarningNote))

    @property
    def names(self) -> list[str]:
        """The columns' names, or none if they are only their rising positions in the file."""
        # An example describes its columns as a whole.
        if isinstance(self.columns, Positions) or len(self.columns) != self.shape[1]:
            return []
        names, count = list(self.columns), len(self.columns) + len(self.left_out)
        positions = [int(name) for name in names if name.isdecimal() and int(name) < count]
        return [] if len(positions) == len(names) and positions == sorted(positions) else names

    def dense(self) -> np.ndarray:
        """The values as an ordinary array. A sparse one too large to fill in raises InputError."""
        if not sparse.issparse(self.values):
            return self.values
        count, width = self.shape
        if count * width > _MOST_FILLED_IN:
            raise InputError(
                f"the sparse matrix of {count:,} × {width:,} is too large to fill in: shrink it "
                "with the projection recipe first, or set columns"
            )
        return self.values.toarray()

    def standardized(self, scaling: np.ndarray) -> Self:
        """The points less `scaling[0]`, over `scaling[1]`. With no shift, sparse stays sparse."""
        centres, scales = scaling
        if sparse.issparse(self.values) and not centres.any():
            values = self.values.tocsr().astype(float)
            values.data /= scales[values.indices]
        else:
            values = (self.dense() - centres) / scales
        return replace(self, values=values, scaling=scaling)

    def aligned(self, results: np.ndarray | None) -> np.ndarray | None:
        """Results for the N points, with one row for each row of the file.

        A row that was left out gets NaN, or a blank if the results are text. None stays None.
        """
        if results is None or len(self.rows) == len(self.others):
            return results
        results = np.asarray(results)
        blank, dtype = ("", results.dtype) if results.dtype.kind in "OU" else (np.nan, float)
        everything = np.full((len(self.others), *results.shape[1:]), blank, dtype)
        everything[self.rows] = results
        return everything


def unit_vectors(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """Points of the sphere: (cos φ cos λ, cos φ sin λ, sin φ) at latitude φ and longitude λ.

    Parameters
    ----------
    latitude, longitude : arrays of one shape (...)
        In radians.

    Returns
    -------
    array of shape (..., 3)

    Examples
    --------
    >>> from lib.study import unit_vectors
    >>> unit_vectors(0.0, 0.0)
    array([1., 0., 0.])
    """
    ring = np.cos(latitude)
    return np.stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)], axis=-1)
