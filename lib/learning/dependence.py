"""Rows that depend on each other: tracks, time series and repeated measurements.

Cross-validation and counts of neighbours assume that a row says nothing about the others. On a
track it says much: its nearest neighbours are its own past and future. That shows in the distance
between rows that are l apart in the table,

    V(l) = distance(xᵢ, xᵢ₊ₗ),

which grows with l until the track has forgotten where it was. That lag is the *memory*. Rows
within it are *related*, and are left out together (Theiler's window). Independent rows that were
sorted are near their successors too, but there V is flat at first: the next row is no nearer than
the fourth.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lib.geometry import InputError
from lib.geometry.errors import checking_input
from lib.learning.resolution import some_rows
from lib.learning.validation import field_of

Distance = Callable[[np.ndarray, np.ndarray], np.ndarray]  # between rows i[n] and j[n], for each n

_FEWEST_ROWS = 30  # fewer cannot show an order beyond chance
_MOST_PROBES = 1000  # pairs of rows at each lag: they place a share to within 2%
_STANDARD_ERRORS = 4.5  # independent rows pass this about once in 100,000 samples
# The next row is nearer than the fourth for this share of the rows. It is 1/2 if they are
# independent, 3/4 for pairs, 0.84 on a random walk, and 1/2 + 1.5/m for classes of m rows.
_NEXT_IS_NEARER = 0.62
# Errors of measurement can hide that. Then V still grows by this factor (a random walk's is √2)
# over this many doublings of the lag in a row, whereas between classes it jumps once.
_GROWTH, _DOUBLINGS = 1.25, 4
# So it does in a catalogue sorted by region, but its steps are of all sizes. On a track,
# the 95th percentile of a step is under this many medians.
_EVEN_STEPS = 3.5
_LEVELLED_OFF = 1.1  # the memory ends where thrice the lag raises V's mean rank by less than this
_FEWEST_STRETCHES = 6  # a longer window would leave too little to predict from
_UNSORTED_SHARE = 0.05  # a column is sorted if so few of its steps go the other way
_FOLDS = 20  # each then loses only a twentieth of the sample, beside the window


@dataclass(frozen=True)
class Dependence:
    """Two rows are related if their `positions`, whole numbers, differ by at most `window`."""

    positions: np.ndarray
    window: int = 0

    def __getitem__(self, rows: Any) -> "Dependence":
        return Dependence(self.positions[rows], self.window)

    def related(self, i: Any, j: Any) -> np.ndarray:
        """Whether the rows `i` and `j` are related. They broadcast."""
        return abs(self.positions[i] - self.positions[j]) <= self.window

    def related_share(self, weights: np.ndarray) -> float:
        """Σ wᵢwⱼ over the related pairs, each row with itself included."""
        totals = np.bincount(self.positions, weights)
        running, at = np.append(0, totals.cumsum()), np.arange(len(totals))
        ends = np.minimum(at + self.window + 1, len(totals))
        return float(totals @ (running[ends] - running[np.maximum(at - self.window, 0)]))

    @property
    def stretches(self) -> np.ndarray:
        """A label for each row's group, or stretch of time. Each is worth one independent row."""
        return self.positions // (self.window + 1)

    def folds(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Masks of some rows to hold out, and of the rows that are related to none of those."""
        values = np.unique(self.positions)
        for part in np.array_split(values, min(_FOLDS, len(values))):
            beyond = np.maximum(part[0] - self.positions, self.positions - part[-1])
            yield beyond <= 0, beyond > self.window


@dataclass(frozen=True)
class Order:
    """What the caller knows of the rows: a number for each one's group, and its time."""

    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    def __getitem__(self, rows: Any) -> "Order":
        return Order(*(None if part is None else part[rows] for part in (self.groups, self.times)))


def checked_order(X: Any, count: int, groups: ArrayLike | None, times: ArrayLike | None) -> Order:
    """The `groups` and `times` of `count` rows. By default, those of a reader's record `X`."""
    given = {}
    for name, values in ("groups", groups), ("times", times):
        values = field_of(X, name) if values is None else values
        if values is None:
            continue
        with checking_input():
            values = np.asarray(values)
            if name == "groups":
                values = values.astype(str) if values.dtype == object else values
            elif values.dtype.kind not in "mM":
                values = values.astype("datetime64[us]" if _are_dates(values) else float)
        if values.shape != (count,):
            raise InputError(f"{name} must have shape ({count},), got {values.shape}")
        if name == "times" and not np.isfinite(values).all():
            raise InputError("times must be finite numbers or dates, with none missing")
        given[name] = np.unique(values, return_inverse=True)[1]
    return Order(**given)


def _are_dates(values: np.ndarray) -> bool:
    return values.dtype == object and hasattr(values.flat[0], "year")


def find_dependence(
    distance: Distance, labels: np.ndarray, order: Order, columns: Any = None
) -> Dependence | None:
    """Which rows are related; None if they are independent.

    Repeats of a row share one of the `labels`. If one of the `columns` is sorted, the order of the
    rows is put down to that. Groups without times are left out whole; with times, each is a track.
    """
    if order.times is None and order.groups is not None and order.groups.any():
        sizes = np.bincount(order.groups)
        # In a random order, so that a fold is not one region of the sample.
        positions = np.random.default_rng(0).permutation(len(sizes))[order.groups]
        return Dependence(positions) if sizes.max() > 1 else None

    keys = [key for key in (order.times, order.groups) if key is not None]
    sequence = np.lexsort(keys) if keys else np.arange(len(labels))
    is_new = np.append(True, np.diff(labels[sequence]) != 0)
    path = sequence[is_new]
    if len(path) < _FEWEST_ROWS or not _moves_in_steps(distance, path, order.times is not None):
        return None
    if order.times is None and columns is not None and _is_sorted(columns):
        return None
    positions = np.empty(len(labels), dtype=int)
    positions[sequence] = np.cumsum(is_new) - 1
    return Dependence(positions, _memory(distance, path, order.times is not None))


def _at_lags(distance: Distance, path: np.ndarray, lags: Any) -> np.ndarray:
    """V at each of these lags, a row for each, from the same starts."""
    starts = some_rows(len(path) - max(lags), _MOST_PROBES)
    return np.array([distance(path[starts], path[starts + lag]) for lag in lags])


def _moves_in_steps(distance: Distance, path: np.ndarray, is_timed: bool) -> bool:
    """Whether V grows as on a track. In a known order of time, any growth beyond chance counts."""
    first, fourth, far = _at_lags(distance, path, [1, 4, len(path) // 4])
    chance = 1 / 2 + _STANDARD_ERRORS / (2 * math.sqrt(len(first)))

    def share_nearer(than: np.ndarray) -> float:
        return (1 + np.sign(than - first).mean()) / 2

    if share_nearer(fourth) > (chance if is_timed else max(chance, _NEXT_IS_NEARER)):
        return True
    if share_nearer(far) <= chance:
        return False
    if is_timed:
        return True
    lags = 2 ** np.arange(int(math.log2(len(path) / _FEWEST_STRETCHES)) + 1)
    near, usual, long = np.quantile(_at_lags(distance, path, lags), [0.25, 0.5, 0.95], axis=1)
    grows = (near[1:] > _GROWTH * near[:-1]) & (long < _EVEN_STEPS * usual)[:-1]
    return bool(np.convolve(grows, np.ones(_DOUBLINGS)).max() == _DOUBLINGS)


def _is_sorted(columns: np.ndarray) -> bool:
    starts = some_rows(len(columns) - 1, 10 * _MOST_PROBES)
    steps = columns[starts + 1] - columns[starts]
    ups, downs = np.sum(steps > 0, axis=0), np.sum(steps < 0, axis=0)
    is_sorted = np.minimum(ups, downs) < _UNSORTED_SHARE * (ups + downs)
    # A column that seldom changes is a label or a phase, and does not set the order within it.
    return bool(np.any(is_sorted & (ups + downs >= min(_FEWEST_ROWS, math.isqrt(len(steps)) / 2))))


def _memory(distance: Distance, path: np.ndarray, is_timed: bool) -> int:
    """The last lag before V levels off."""
    longest = len(path) // _FEWEST_STRETCHES
    lags = np.unique(np.round(2 ** np.arange(0, math.log2(2 * longest), 0.5)).astype(int))
    rng = np.random.default_rng(0)
    at_random = np.sort(distance(*rng.choice(path, (2, 4 * _MOST_PROBES))))
    # Ranks among the distances of random pairs need no unit, and are not moved by outliers.
    each = at_random.searchsorted(_at_lags(distance, path, lags))
    ranks = 1 + each.mean(axis=1)
    # A step as long as a random pair's starts afresh, so no memory outlasts a few of those.
    jumps = np.mean(each[0] > len(at_random) / 2)
    if jumps and not is_timed:
        longest = min(longest, math.ceil(1 / jumps))
    growth = np.interp(3 * lags, lags, ranks) / ranks
    levelled = (growth < _LEVELLED_OFF) & (lags > lags[growth.argmax()])
    return int(min(lags[levelled][0] - 1, longest)) if levelled.any() else longest


# Methods that count neighbours need them to be independent of each other too. So they take every
# s-th row, with s just so large that a row's neighbours come from other passes of the track.

_NEIGHBOURS = 5
_RELATED_EXCESS = 0.03  # the share of those that may be related, beyond what chance gives
_FEWEST_THINNED = 60  # fewer points show no manifold
_STRIDE_RATIO = 1.4
# With this share of neighbours from other passes, the rows do not just follow one curve.
_RETURNING_SHARE = 0.15
_MANY_PASSES = 30  # stretches: a path with fewer, which never meets itself, is a curve

Search = Callable[[np.ndarray, np.ndarray, int], np.ndarray]


def thin(dependence: Dependence, search: Search) -> tuple[np.ndarray | None, bool]:
    """Rows whose neighbours are independent, and whether the track returns to where it has been.

    There are no such rows (None) if it is too short, or is one curve with its points in order.
    `search(rows, probes, k)` gives the k nearest others of each probe, both as indices into `rows`.
    """
    sequence = np.argsort(dependence.positions, kind="stable")
    is_short = dependence.window and dependence.stretches.max() < _MANY_PASSES
    stride, returns = 1, False
    while len(rows := sequence[::stride]) >= _FEWEST_THINNED:
        kept, probes = dependence[rows], some_rows(len(rows), _MOST_PROBES)
        related = kept.related(probes[:, None], search(rows, probes, _NEIGHBOURS)).mean()
        if stride == 1 and is_short and related > 1 - _RELATED_EXCESS / _NEIGHBOURS:
            break
        by_chance = kept.related_share(np.full(len(rows), 1 / len(rows))) - 1 / len(rows)
        if related <= by_chance + _RELATED_EXCESS:
            return np.sort(rows), True
        returns = related < 1 - _RETURNING_SHARE
        stride = max(stride + 1, round(_STRIDE_RATIO * stride))
    return None, returns
