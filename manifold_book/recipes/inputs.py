"""A recipe's data, and the rows and pairs of rows that a user names in them.

A row is named by its number from 0, by an id, or by a label that it alone has. Where ids are
numbers that rows have too, the file and not the single word decides what a number means: an id if
the user named that column in `ids`, and otherwise a row's number. "#3" is always row number 3.
"""

import os
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from lib.geometry import InputError
from lib.study import Points, example, read_points
from lib.study.readers import listing

_NUMBER = re.compile(r"(#?)([0-9]+)")
_RANGE = re.compile(r"(#?)([0-9]+)\s*:\s*#?([0-9]+)")
_DASHED_PAIR = re.compile(r"([0-9]+)\s*-\s*([0-9]+)")
_MOST_LISTED = 100  # names of columns; more than a report has room for


def is_given(value: Any) -> bool:
    """Whether a parameter is set. A notebook leaves one unset with an empty string."""
    return value is not None and not (isinstance(value, str) and not value)


def read(data: Any, default: str, **options: Any) -> Points:
    """The user's data as points, or with none the example called `default`."""
    if not is_given(data):
        return example(default)
    points = data if isinstance(data, Points) else read_points(data, **options)
    for warning in points.warnings:
        warnings.warn(warning, stacklevel=2)
    return points


def check_counts(least: int, **counts: Any) -> None:
    """Refuse a parameter that is not a whole number of at least `least`."""
    for name, count in counts.items():
        if not isinstance(count, int | np.integer) or count < least:
            raise InputError(f"{name} must be a whole number of at least {least}, got {count!r}")


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    """Refuse a parameter that is none of the `choices`."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, got {value!r}")


def describe(points: Points) -> list[str]:
    """What was read, from where, and what each column was used for."""
    source = f" from {os.path.basename(points.path)}" if points.path else ""
    if points.variable:
        source += f", in its array or sheet {points.variable}"
    roles = {
        "Labels": [points.labels_from],
        "Ids": points.named_ids,
        "Weights": [points.weights_from],
        "Groups": [points.groups_from],
        "Times": [points.times_from],
    }
    return [
        f"Read {len(points):,} rows{source}.",
        f"Columns used: {listing(points.columns)}.",
        f"Columns left out: {_called(points.left_out) or 'none'}.",
        *(f"{role} are from {_called(names)}." for role, names in roles.items() if any(names)),
        *points.remarks,
    ]


def _called(names: Any) -> str:
    if len(names) > _MOST_LISTED:
        return listing(names)
    # A bare "0" would read as a count.
    return listing([f"column {name}" if name.isdigit() else name for name in names])


def dependence_in_words(points: Points, memory: int) -> list[str]:
    """How rows that depend on each other were treated, if any do."""
    if memory:
        return [
            f"The rows depend on each other for about {memory:,} steps, as on a track. Rows so "
            "near in time did not count as each other's neighbours."
        ]
    if points.groups is not None and points.times is None:
        return ["The rows of one group did not count as each other's neighbours."]
    return []


def choose_rows(points: Points, rows: Any) -> np.ndarray:
    """The positions in `points.values` of rows such as "7, wolf, 2:5". A range omits its end."""
    if not (words := _words(rows)):
        return np.empty(0, int)
    names, found = _RowNames(points), []
    for word in words:
        if span := _RANGE.fullmatch(word):
            if not (numbers := range(int(span[2]), int(span[3]))):
                raise InputError(f"the range {word} holds no row: it leaves out its end")
            found += [names.position(f"{span[1]}{number}") for number in numbers]
        else:
            found.append(names.position(word))
    return np.array(found)


def choose_pairs(points: Points, pairs: Any) -> np.ndarray:
    """The positions in `points.values`, of shape (pairs, 2), of pairs such as "3:7, wolf:dog"."""
    if not (words := _words(pairs)):
        return np.empty((0, 2), int)
    names, found = _RowNames(points), []
    for word in words:
        dashed = _DASHED_PAIR.fullmatch(word)
        ends = dashed.groups() if dashed else word.split(":")
        if len(ends) != 2:
            raise InputError(f"pairs must look like 3:7,wolf:dog, but one of them is {word!r}")
        found.append([names.position(end.strip()) for end in ends])
    return np.array(found)


def _words(choice: Any) -> list[str]:
    if isinstance(choice, list | tuple | range | np.ndarray | pd.Series | pd.Index):
        choice = ",".join(":".join(map(str, np.ravel(part))) for part in choice)
    words = str(choice).split(",") if is_given(choice) else []
    return [word.strip() for word in words if word.strip()]


class _RowNames:
    """What each name means in one file."""

    def __init__(self, points: Points) -> None:
        self._points, self._count = points, len(points.others)
        ids = points.others.loc[:, points.others.columns.isin(points.ids)].astype(str)
        clashing = [name for name, cells in ids.items() if self._clashes(cells)]
        self._numbers_are_ids = bool(set(clashing) & set(points.named_ids))
        # Of the columns that could be mistaken for row numbers, only a named one names rows.
        self._unused = [name for name in clashing if name not in points.named_ids]
        self._ids = ids.drop(columns=self._unused)

    def _clashes(self, ids: pd.Series) -> bool:
        """Whether some id is the number of another row."""
        numbers = pd.to_numeric(ids, errors="coerce").to_numpy(float, na_value=np.nan)
        rows = np.arange(self._count)
        return bool(np.any(np.isin(numbers, rows) & (numbers != rows)))

    def position(self, name: str) -> int:
        rows, row = self._points.rows, self._row(name)
        position = int(np.searchsorted(rows, row))
        if position == len(rows) or rows[position] != row:
            raise InputError(f"row {name!r} was left out as incomplete: choose others")
        return position

    def _row(self, name: str) -> int:
        number, labels = _NUMBER.fullmatch(name), self._points.labels
        if number and (number[1] or not self._numbers_are_ids) and int(number[2]) < self._count:
            return int(number[2])
        matches = np.flatnonzero((self._ids == name).any(axis=1))
        is_settled = number and (self._numbers_are_ids or self._unused)
        if not len(matches) and labels is not None and not is_settled:
            matches = self._points.rows[labels == name]
        if len(matches) > 1:
            raise InputError(f"{len(matches)} rows are called {name!r}: give the number of one")
        if len(matches):
            return int(matches[0])
        if self._numbers_are_ids:
            remedy = "numbers are ids here, so write #0 for the first row, #1 for the next"
        elif self._unused:
            remedy = (
                f"numbers count the rows, from 0 to {self._count - 1}. To go by the column "
                f"{self._unused[0]!r}, set ids to it"
            )
        else:
            remedy = f"give an id, or a number below {self._count}"
        raise InputError(f"no row is called {name!r}: {remedy}")
