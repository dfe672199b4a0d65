"""Two coordinates of a density that has more. Their law is that of the same two in its draws."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from manifold_book.reports.maps.shading import MASSES

# Cells in a marginal's table. Each then holds hundreds of draws, and is right to about 5%.
PIECES = 1000
_BIN = np.radians(1)
# The draws' noise is smoothed over this share of the 95% region's width, within these many bins.
_SMOOTHING, _FINEST, _COARSEST = 1 / 40, 0.7, 4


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
