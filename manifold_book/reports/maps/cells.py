"""Tables of a density, made from its draws: cells that follow it, and its marginals.

No regular grid serves both a valley and the world. So draw many points from the density, start with
one cell, and halve any cell that holds more than a few of them. A peak is then found however narrow
it is, because the draws fall on it. The law of two coordinates among more is that of the same two
in the draws.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from lib.study import unit_vectors
from manifold_book.reports.maps.picture import MASSES

# Degrees; about 1 mm on the Earth. Halving stops here even if the draws coincide.
_SMALLEST_SIDE = 1e-8
# A count overrules the density at a cell's centre if they differ by this many standard errors.
_OVERRULING_ERRORS = 4
# How far from 1 the cells' shares may add up. The centres alone do better on a smooth density.
_MASS_TOLERANCE = 0.004

# Cells in a marginal's table. Each then holds hundreds of draws, and is right to about 5%.
CELLS = 1000
_BIN = np.radians(1)
# The draws' noise is smoothed over this share of the 95% region's width, within these many bins.
_SMOOTHING, _FINEST, _COARSEST = 1 / 40, 0.7, 4


@dataclass(frozen=True)
class Cells:
    """Boxes that tile a torus or a sphere, with the number of draws in each.

    `low` and `high` are opposite corners, in degrees. On the sphere, latitude comes first.
    """

    low: np.ndarray
    high: np.ndarray
    counts: np.ndarray
    on_sphere: bool

    @property
    def centres(self) -> np.ndarray:
        return (self.low + self.high) / 2

    @property
    def points(self) -> np.ndarray:
        """The centres, as points of the manifold."""
        angles = np.radians(self.centres)
        return unit_vectors(*angles.T) if self.on_sphere else angles

    @property
    def areas(self) -> np.ndarray:
        """In radians. On the sphere, Δλ Δ(sin φ) = Δλ · 2 sin(Δφ/2) cos φ, which cannot cancel."""
        sides = np.radians(self.high - self.low)
        if self.on_sphere:
            sides[:, 0] = 2 * np.sin(sides[:, 0] / 2) * np.cos(np.radians(self.centres[:, 0]))
        return sides.prod(axis=1)

    def mean_densities(self, at_centres: np.ndarray | None = None) -> np.ndarray:
        """The density in each cell.

        Its value at the centre has no noise, but misses a peak that is narrower than the cell. So
        the count of draws takes its place where the two plainly disagree, and then in further
        cells, worst first, until the mass is 1. At the latest, that is so when all are counted.
        """
        counted = self.counts / (self.counts.sum() * self.areas)
        if at_centres is None:
            return counted
        expected = at_centres * self.areas * self.counts.sum()
        # The square root of a count has the standard error 1/2.
        errors = 2 * abs(np.sqrt(expected) - np.sqrt(self.counts))
        worst = np.argsort(-errors)
        excess = np.append(np.cumsum((expected - self.counts)[worst[::-1]])[::-1], 0)
        enough = abs(excess) < _MASS_TOLERANCE * self.counts.sum()
        enough[: np.sum(errors > _OVERRULING_ERRORS)] = False
        densities, overruled = at_centres.copy(), worst[: enough.argmax()]
        densities[overruled] = counted[overruled]
        return densities

    def table(self, names: list[str], densities: np.ndarray) -> dict[str, Any]:
        """A row for each cell. `names` are those of the angles."""
        columns = dict(zip(names, self.centres.T, strict=True))
        for name, low, high in zip(names, self.low.T, self.high.T, strict=True):
            columns |= {f"{name}_min": low, f"{name}_max": high}
        return columns | {"area": self.areas, "density": densities, "share": densities * self.areas}


def divide(draws: np.ndarray, count: int, *, on_sphere: bool) -> Cells:
    """Cells that each hold at most 1/`count` of the draws, which are angles within ±180°."""
    most = len(draws) / count
    high = np.array([[90.0, 180.0] if on_sphere else [180.0] * draws.shape[1]])
    low, cell_of, finished = -high, np.zeros(len(draws), int), []
    while len(low):
        counts = np.bincount(cell_of, minlength=len(low))
        sides = high - low
        if on_sphere:  # the longer of a cell's two parallels
            sides[:, 1] *= np.cos(np.radians(np.clip(0, low[:, 0], high[:, 0])))
        crowded = (counts > most) & (sides.max(axis=1) > _SMALLEST_SIDE)
        finished.append((low[~crowded], high[~crowded], counts[~crowded]))
        if not (staying := crowded[cell_of]).all():
            draws, cell_of = draws[staying], cell_of[staying]
        cell_of = (np.cumsum(crowded) - 1)[cell_of]

        # Cut across the longest side. The k-th crowded cell becomes the cells 2k and 2k + 1.
        low, high, axes = low[crowded], high[crowded], sides[crowded].argmax(axis=1)
        k = np.arange(len(low))
        cuts = (low + high)[k, axes] / 2
        cell_of = 2 * cell_of + (draws[np.arange(len(draws)), axes[cell_of]] >= cuts[cell_of])
        low, high = low.repeat(2, axis=0), high.repeat(2, axis=0)
        high[2 * k, axes] = low[2 * k + 1, axes] = cuts

    low, high, counts = (np.concatenate(parts) for parts in zip(*finished, strict=True))
    order = np.lexsort(low.T[::-1])
    return Cells(low[order], high[order], counts[order], on_sphere)


@dataclass(frozen=True)
class Marginal:
    """A density on some square sheets, smoothed over `blur` degrees, with its regions' `levels`."""

    steps: np.ndarray
    sheets: np.ndarray
    levels: np.ndarray
    blur: float


def smooth_histogram(
    sheets: list[np.ndarray], reach: float, *, radius: float | None = None
) -> Marginal:
    """The density of draws in equal-area coordinates within ±`reach`, on one sheet or several.

    With a `radius`, only a disc of each sheet counts: the rest overlaps another sheet, and is there
    to be smoothed with. Without one, the sheet wraps round as a torus does.
    """
    edges = np.linspace(-reach, reach, round(2 * reach / _BIN) + 1)
    steps, bin_area = (edges[:-1] + edges[1:]) / 2, (edges[1] - edges[0]) ** 2
    counts = np.array([np.histogramdd(xy, [edges, edges])[0] for xy in sheets])
    densities = counts / (len(sheets[0]) * bin_area)
    counted = np.hypot(steps, steps[:, None]) <= (radius or np.inf)

    def smoothed(bins: float) -> tuple[np.ndarray, np.ndarray]:
        heights = gaussian_filter(
            densities, bins, mode="nearest" if radius else "wrap", axes=(1, 2)
        )
        inside = heights[:, counted].ravel()
        shares = 1 - np.array(MASSES)
        return heights, np.quantile(inside, shares, weights=inside, method="inverted_cdf")

    heights, levels = smoothed(_FINEST)
    width = np.sqrt(np.sum(heights[:, counted] >= levels[-1]))
    bins = np.clip(_SMOOTHING * width, _FINEST, _COARSEST)
    return Marginal(steps, *smoothed(bins), blur=float(np.degrees(bins * _BIN)))


def stack_tables(tables: list[dict[str, Any]]) -> dict[str, Any]:
    """Tables with the same columns, one under another."""
    whole = pd.concat(map(pd.DataFrame, tables))
    return {name: whole[name].to_numpy() for name in whole}
