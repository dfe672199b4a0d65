"""The estimator: from noisy rows to a surface, and to distances, paths and a density on it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, Self

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from lib.atlas import selection
from lib.atlas.charts import Surface, blocks
from lib.atlas.paths import Roads
from lib.atlas.volume import Cells
from lib.geometry import InputError
from lib.geometry.randomness import Seed, as_generator
from lib.learning.resolution import find_resolution
from lib.learning.validation import checked_data

Progress = Callable[[int, int], object]

_FEWEST_ROWS = 20
# Rows at which the dimension and the size of a chart are tested. Shares come out to about 3%.
_TEST_ROWS = 200
# Cells that measure the volume, unless there are more charts. They must be wider than the noise,
# which would otherwise smear the surface's edge outwards.
_CELLS = 2000
# More pieces than this may be the lines of a grid, so a higher dimension is tried as well.
_FEW_PIECES = 3
# The largest share of the rows that may lie in pieces too small for a chart.
_MOST_IN_CRUMBS = 0.2
# If a tenth of the points have fewer steps than this, the surface bends too much between rows, and
# paths take detours.
_FEWEST_STEPS = 13
_POINTS_ON_AN_EDGE = 8  # of a path: enough to draw it smoothly
_MOST_DISTANCES = 250_000_000  # in one call: with their errors, 4 GB


class NotASurface(InputError):
    """The rows are too few, or do not lie near a surface whose layers can be told apart.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.atlas import Atlas, NotASurface
    >>> try:
    ...     Atlas().fit(np.random.default_rng(0).normal(size=(200, 5)))
    ... except NotASurface as error:
    ...     print(str(error).partition(":")[0])
    the rows lie near no surface of 1 to 4 dimensions
    """


@dataclass(frozen=True)
class Distances:
    """What `Atlas.distances` returns, in the data's units.

    Attributes
    ----------
    distances : ndarray
        The length of the shortest path along the surface. It is infinite between pieces.
    errors : ndarray
        Its standard error, as an estimate of the distance between the two points without noise.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.atlas import Atlas
    >>> angles = np.linspace(0, 3, 100)
    >>> Atlas().fit(np.c_[np.cos(angles), np.sin(angles)]).distances([0, 1]).errors.shape
    (2, 100)
    """

    distances: np.ndarray
    errors: np.ndarray


class Atlas(BaseEstimator):
    r"""Distances, paths, volume and density on the surface that noisy rows lie near.

    The model is :math:`y = x + \sigma\varepsilon`, with x on a smooth surface of d dimensions and ε
    standard normal. The surface may be closed, and may have an edge, holes and several pieces. It
    is fitted by many small overlapping Gaussian-process charts, the rows are moved onto it, and
    paths are measured along it.

    Parameters
    ----------
    dim : int or "auto"
        The dimension d. By default it is the least, up to 6, that leaves only noise. A number skips
        that test.
    n_neighbors : int or "auto"
        The rows in a chart. By default, the number with the least held-out error. Either way, a
        chart that straddles a sharp bend or two layers takes fewer.
    random_state : int, Generator or None
        Picks the rows that test for noise, and the folds that choose the density's smoothing.
    n_jobs : int or None
        How many cores search for neighbours and for paths, as in joblib.

    Attributes
    ----------
    dim_, n_neighbors_ : int
    noise_ : float
        σ, the standard deviation of the noise in one column.
    volume_ : float
        The length, area or volume of the surface, in the data's units to the power d.
    pieces_ : ndarray of shape (N,)
        The connected piece of each row, numbered from 0 for the largest.

    Raises
    ------
    NotASurface
        From `fit`, for too few rows, for a cloud or a solid, and for separate clusters.

    Notes
    -----
    Repeated rows count once, except in the density. A gap narrower than about three times the
    usual spacing of the rows, or twenty on a curve, cannot be told from chance, and is crossed.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.atlas import Atlas
    >>> rng = np.random.default_rng(0)
    >>> angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    >>> ring = np.c_[np.cos(angles), np.sin(angles), 0 * angles]
    >>> atlas = Atlas(random_state=0).fit(ring + rng.normal(0, 0.01, ring.shape))
    >>> print(atlas.dim_, f"{atlas.noise_:.2f} {atlas.volume_:.1f}")
    1 0.01 6.3
    >>> result = atlas.distances([0])
    >>> print(f"{result.distances[0, 200]:.1f} ± {result.errors[0, 200]:.2f}")
    3.1 ± 0.01
    """

    def __init__(
        self,
        *,
        dim: int | Literal["auto"] = "auto",
        n_neighbors: int | Literal["auto"] = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.dim = dim
        self.n_neighbors = n_neighbors
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, Y: ArrayLike, y: None = None, *, progress: Progress | None = None) -> Self:
        """Fit the surface to the rows of `Y`, of shape (N, D).

        `progress` is called as ``progress(done, total)`` after each of the three stages.
        """
        report = progress or (lambda done, total: None)
        rows = checked_data(self, Y, dtype=np.float64)
        rng = as_generator(self.random_state)
        resolution = find_resolution(rows)
        distinct = rows[resolution.distinct]
        dim, size = self._checked_settings(*distinct.shape)

        span = selection.find_span(distinct, dim or 0, rng)
        Z = span.coordinates(distinct)
        order = KDTree(Z).indices  # neighbours lie together, so every m-th row is an even sample
        Z = Z[order]
        report(1, 3)
        self.dim_, self._surface, self._roads = self._fit_surface(Z, span, dim, size)
        report(2, 3)

        self._span = span
        self._point_of_row = np.argsort(order)[resolution.group]
        self._fold_seed = int(rng.integers(2**32))
        self._density: tuple[Cells, np.ndarray] | None = None

        self.noise_ = span.noise(float(np.median(self._roads.feet.noise)), self.dim_, len(Z))
        self.volume_ = float(self._cells(_CELLS).volumes.sum() * span.unit**self.dim_)
        self.n_neighbors_ = self._surface.size
        self.pieces_ = self._roads.pieces[self._point_of_row]
        report(3, 3)
        return self

    def distances(
        self,
        rows: ArrayLike | None = None,
        *,
        to: ArrayLike | None = None,
        progress: Progress | None = None,
    ) -> Distances:
        """The distances along the surface from some fitted `rows` to the rows `to`.

        Both are row numbers, and all rows by default. The results have shape
        (len(rows), len(to)), and no larger matrix is formed. `progress` is called as
        ``progress(done, total)``, in rows.
        """
        sources, targets = self._points_of(rows, "rows"), self._points_of(to, "to")
        if len(sources) * len(targets) > _MOST_DISTANCES:
            raise InputError(
                f"{len(sources):,} × {len(targets):,} distances are more than the "
                f"{_MOST_DISTANCES:,} that one call gives: pass fewer `rows`"
            )
        batches = blocks(len(sources), len(self._roads.pieces))
        results = Parallel(self.n_jobs if len(batches) > 1 else 1, return_as="generator")(
            delayed(self._roads.distances)(sources[batch], targets) for batch in batches
        )
        distances, variances = np.empty((2, len(sources), len(targets)))
        for batch, result in zip(batches, results, strict=True):
            distances[batch], variances[batch] = result
            if progress:
                progress(min(batch.stop, len(sources)), len(sources))

        distances *= self._span.unit
        errors = np.sqrt(variances, out=variances)
        errors *= self._span.unit
        return Distances(distances, errors)

    def path(self, i: int, j: int) -> np.ndarray:
        """Points along the shortest path from fitted row i to row j, of shape (steps, D)."""
        start, end = self._points_of([i, j], "i and j")
        if self.pieces_[i] != self.pieces_[j]:
            raise InputError(f"rows {i} and {j} lie on separate pieces, so no path joins them")
        corners = self._roads.feet.points[self._roads.route(start, end)]
        times = np.linspace(0, len(corners) - 1, _POINTS_ON_AN_EDGE * (len(corners) - 1) + 1)
        chords = np.transpose([np.interp(times, range(len(corners)), x) for x in corners.T])
        points = self._surface.project(chords).points
        points[[0, -1]] = corners[[0, -1]]
        return self._span.rows(points)

    def project(self, Y: ArrayLike) -> np.ndarray:
        """The nearest point of the surface to each row of `Y`, new or fitted."""
        return self._span.rows(self._nearest_points(Y))

    def score_samples(self, Y: ArrayLike) -> np.ndarray:
        """The log density against the surface's volume, at the nearest point to each row of `Y`."""
        points = self._nearest_points(Y)
        if self._density is None:
            fitted, dim = self._roads.feet.points, self.dim_
            # The cells' own error, their squared width, must fall as fast as N^(−4/(d + 4)).
            cells = self._cells(int(_CELLS * max(len(fitted) / _CELLS, 1) ** (2 * dim / (dim + 4))))
            repeats = np.bincount(self._point_of_row)
            self._density = cells, cells.density(fitted, repeats, as_generator(self._fold_seed))
        cells, density = self._density
        log_density = np.log(cells.interpolate(density, points))
        return log_density - self.dim_ * np.log(self._span.unit)

    def _cells(self, count: int) -> Cells:
        feet = self._roads.feet
        owners = selection.evenly(len(feet.points), max(count, len(self._surface.charts.centres)))
        return Cells(feet.points[owners], feet.tangents[owners], self._workers())

    def _nearest_points(self, Y: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        Z = self._span.coordinates(checked_data(self, Y, dtype=np.float64, reset=False))
        return self._surface.nearest_within(Z, self._roads.feet.points, self._roads.reach)

    def _points_of(self, rows: ArrayLike | None, name: str) -> np.ndarray:
        check_is_fitted(self)
        if rows is None:
            return self._point_of_row
        try:
            return self._point_of_row[np.atleast_1d(rows) if np.size(rows) else []].ravel()
        except IndexError:
            last = len(self._point_of_row) - 1
            raise InputError(f"{name} must be row numbers from 0 to {last}, got {rows}") from None

    def _workers(self) -> int:
        return int(effective_n_jobs(self.n_jobs))

    def _checked_settings(self, count: int, columns: int) -> tuple[int | None, int | None]:
        """`dim` and `n_neighbors`, each None where it is to be chosen."""
        if count < _FEWEST_ROWS:
            raise NotASurface(
                f"{count} distinct rows are too few to show a surface: "
                f"even a curve needs {_FEWEST_ROWS}"
            )
        dim = _setting(self.dim, "dim", 1, columns)
        fewest = selection.smallest_chart(dim) if dim and dim > 1 else selection.THREE_BEADS
        if fewest > count:
            raise NotASurface(f"{count} distinct rows are too few for a chart with dim={dim}")
        return dim, _setting(self.n_neighbors, "n_neighbors", fewest, count)

    def _fit_surface(
        self, Z: np.ndarray, span: selection.Span, dim: int | None, size: int | None
    ) -> tuple[int, Surface, Roads]:
        """The finest surface that shows, unless it is in many pieces and a coarser one in fewer."""
        tree = KDTree(Z)
        most = max(selection.largest_chart(len(Z)), selection.smallest_chart(dim or 1))
        tests = Z[selection.evenly(len(Z), _TEST_ROWS)]
        near = tree.query(tests, most, workers=self._workers())[1]

        fits = []
        for shown, smallest in _candidates(Z, near, span, dim):
            chosen = size or selection.best_size(Z, near, shown, smallest)
            if shown > 1 and chosen < selection.smallest_chart(shown):
                raise InputError(
                    f"n_neighbors must be at least {selection.smallest_chart(shown)} "
                    f"for these rows, whose dimension is {shown}"
                )
            surface = selection.cover(tree, shown, chosen, self._workers())
            roads = Roads(surface, surface.project_members(Z))
            in_crumbs = np.bincount(roads.pieces)[roads.pieces] < smallest
            too_thin = shown > 1 and np.quantile(roads.step_counts, 0.1) < _FEWEST_STEPS
            if in_crumbs.mean() > _MOST_IN_CRUMBS or too_thin:
                break
            fits.append((shown, surface, roads))
            if roads.pieces.max() < _FEW_PIECES:
                break
        if not fits:
            raise NotASurface(_no_surface(len(Z), len(span.mean), dim))
        return min(fits, key=lambda fit: fit[2].pieces.max())


def _setting(value: object, name: str, least: int, most: int) -> int | None:
    if isinstance(value, str) and value == "auto":
        return None
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(
            f'{name} must be "auto" or a whole number from {least} to {most}, got {value!r}'
        )
    return int(value)


def _candidates(
    Z: np.ndarray, near: np.ndarray, span: selection.Span, dim: int | None
) -> Iterable[tuple[int, int]]:
    """Dimensions to try, each with its smallest chart."""
    if dim:
        if dim > Z.shape[1]:
            raise InputError(f"dim is {dim}, but the rows span only {Z.shape[1]} dimensions")
        scales = selection.clear_scales(Z, near, range(dim, dim + 1))
        yield next(scales, (dim, selection.smallest_chart(dim)))
        return
    # A flat solid looks the same as a surface whose layers have merged, so it is not offered.
    highest = min(max(span.signal - 1, 2), selection.MOST_DIMENSIONS)
    yield from selection.clear_scales(Z, near, range(1, highest + 1))
    # A line or a plane without noise leaves no residual to test, but the other columns prove it.
    rank = Z.shape[1]
    if rank <= 2 and rank < len(span.mean) and span.dropped_variance == 0:
        yield rank, selection.smallest_chart(rank)


def _no_surface(count: int, columns: int, dim: int | None) -> str:
    if dim:
        return f"the rows are too few, or too scattered, to be joined into a surface with dim={dim}"
    highest = min(max(columns - 1, 1), selection.MOST_DIMENSIONS)
    return (
        f"the rows lie near no surface of 1 to {highest} dimensions: they form a cloud, a solid or "
        f"clusters, or {count:,} rows are too few, or too noisy, to tell the surface's layers "
        "apart. If you know the dimension, pass dim"
    )
