"""The rows, and the pairs of rows, that a recipe's user asks for by number or by id."""

import re
from typing import Any

import numpy as np

from lib.geometry import InputError
from lib.study import Points

_NUMBER = re.compile(r"\d+")
_RANGE = re.compile(r"(\d+)\s*:\s*(\d+)")
_DASHED_PAIR = re.compile(r"(\d+)\s*-\s*(\d+)")


def choose_rows(points: Points, rows: Any) -> np.ndarray:
    """The positions in `points.values` of the rows that a user names.

    Parameters
    ----------
    points : Points
        What a reader returned.
    rows : str or list
        Ids, numbers from 0, or ranges of numbers that leave out their end, joined by commas. A
        label that only one row has serves as an id. A number is an id only if no row has that
        number.

    Returns
    -------
    ndarray of int
        In the order given.

    Raises
    ------
    InputError
        If a row does not exist, or an id names several.

    Examples
    --------
    >>> from lib.study import example
    >>> from manifold_book.reports.rows import choose_rows
    >>> choose_rows(example("digits"), "7, 2:5")
    array([7, 2, 3, 4])
    """
    found = []
    for word in _words(rows):
        span = _RANGE.fullmatch(word)
        names = map(str, range(int(span[1]), int(span[2]))) if span else [word]
        found += [_position(points, name) for name in names]
    return np.array(found, dtype=int)


def choose_pairs(points: Points, pairs: Any) -> np.ndarray:
    """The positions in `points.values` of the pairs of rows that a user names.

    Parameters
    ----------
    points : Points
        What a reader returned.
    pairs : str or list of pairs
        Such as "3:7, wolf:dog". Each row is named as in `choose_rows`.

    Returns
    -------
    ndarray of int, shape (pairs, 2)

    Raises
    ------
    InputError
        If a pair is malformed, a row does not exist, or an id names several.

    Examples
    --------
    >>> from lib.study import example
    >>> from manifold_book.reports.rows import choose_pairs
    >>> choose_pairs(example("digits"), "3:7, 0:9").tolist()
    [[3, 7], [0, 9]]
    """
    found = []
    for word in _words(pairs):
        dashed = _DASHED_PAIR.fullmatch(word)
        names = dashed.groups() if dashed else word.split(":")
        if len(names) != 2:
            raise InputError(f"pairs must look like 3:7,wolf:dog, but one of them is {word!r}")
        found.append([_position(points, name.strip()) for name in names])
    return np.array(found, dtype=int).reshape(-1, 2)


def _words(choice: Any) -> list[str]:
    if isinstance(choice, list | tuple):
        choice = ",".join(":".join(map(str, np.ravel(part))) for part in choice)
    return [word.strip() for word in str(choice).split(",") if word.strip()]


def _position(points: Points, name: str) -> int:
    row = _row(points, name)
    position = int(np.searchsorted(points.rows, row))
    if position == len(points.rows) or points.rows[position] != row:
        raise InputError(f"row {name!r} was left out as incomplete: choose others")
    return position


def _row(points: Points, name: str) -> int:
    """The number, among all the file's rows, of the one with this name."""
    count = len(points.others)
    if _NUMBER.fullmatch(name) and int(name) < count:
        return int(name)
    ids = points.others.loc[:, points.others.columns.isin(points.ids)]
    matches = np.flatnonzero((ids.astype(str) == name).any(axis=1))
    if not len(matches) and points.labels is not None:
        matches = points.rows[points.labels == name]
    if len(matches) > 1:
        raise InputError(f"{len(matches)} rows are called {name!r}: give the number of one")
    if not len(matches):
        raise InputError(f"no row is called {name!r}: give an id, or a number below {count}")
    return int(matches[0])
