"""The dimension at each scale: how fast the radius grows when a ball's count of points doubles.

A scale is a neighbour's rank j = 1, 2, 4, …, up to half of the points. Between two of them,

    d = (change in the log of the ball's volume) / (change in log rⱼ).
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import digamma

from lib.learning.dependence import Dependence
from lib.learning.dimension.ratios import matching_sphere
from lib.learning.resolution import Resolution, some_rows

# Each centre costs N distances; more centres give less noise.
_MOST_RANKED_CENTRES = 500
# One more batch of centres for this many points keeps a batch's distances at about 8 MB.
_POINTS_PER_BATCH = 2000
# Rounding, and spreading points over their cells, add a third of a cell's squared diameter to a
# squared distance. This many diameters away, that is under a tenth of it.
_CLEAR_OF_ROUNDING = 2
# Points on a grid are more even than random ones. From this rank on, that matters little.
_RANK_ON_A_GRID = 16
# Beyond this share of the points, a ball shows the shape of the whole sample.
WIDEST_SHARE = 1 / 16
# A plateau is three successive scales, or the last two, whose dimensions are within this factor.
_FLAT = 1.07
# No set that is connected shows a dimension this low: it is the empty space between clumps.
EMPTY_SPACE = 0.3


class Scales:
    """The `radii` at which some of the distinct `points` find their neighbour of each rank.

    With a `dependence`, the points that are related to a centre are not its neighbours.
    """

    def __init__(self, points: np.ndarray, dependence: Dependence | None = None) -> None:
        self.count = len(points)
        self.ranks = 2 ** np.arange(int(np.log2(self.count)))
        centres = some_rows(self.count, _MOST_RANKED_CENTRES)
        batches = np.array_split(centres, min(len(centres), 1 + self.count // _POINTS_PER_BATCH))
        radii = []
        for batch in batches:
            # With the batch second, it stays in the cache while the points go by.
            block = cdist(points, points[batch], "sqeuclidean").T.copy()
            if dependence is not None:
                block[dependence.related(batch[:, None], slice(None))] = np.inf
                block[np.arange(len(batch)), batch] = 0
            # Each rank is sought below the one above it, which is quicker than a sort.
            above = self.count
            for rank in self.ranks[::-1]:
                block[:, :above].partition(rank)
                above = rank
            radii.append(np.sqrt(block[:, self.ranks]))
        self.radii = np.vstack(radii)
        reached = np.isfinite(self.radii).all(axis=0)
        self.ranks, self.radii = self.ranks[reached], self.radii[:, reached]

    def dimensions(self) -> np.ndarray:
        """The dimension between each rank and the next."""
        # The volume out to the j-th neighbour is Gamma(j), whose mean logarithm is digamma(j).
        log_volume_steps = np.diff(digamma(self.ranks))
        with np.errstate(divide="ignore"):
            return log_volume_steps / np.diff(np.log(self.radii)).mean(axis=0)

    def corrected_dimensions(self, highest: int) -> np.ndarray:
        """The same, each as the dimension of the sphere that would show it."""
        steps = np.diff(np.log(self.radii)).mean(axis=0)
        pairs = np.column_stack([self.ranks[:-1], self.ranks[1:]])
        return np.array(
            [matching_sphere(*each, self.count, highest) for each in zip(steps, pairs, strict=True)]
        )

    def plateau(self, dimensions: np.ndarray, first_rank: int) -> int | None:
        """The second's lower rank, of the first scales from `first_rank` on that agree."""
        for start in range(int(self.ranks.searchsorted(first_rank)), len(dimensions) - 1):
            run = dimensions[start : start + 3]
            if run.max() < _FLAT * run.min() and run.min() > EMPTY_SPACE:
                return int(self.ranks[start + 1])
        return None

    def window(self, first_rank: int) -> tuple[np.ndarray, np.ndarray]:
        """Three successive ranks, from the first that reaches `first_rank`, and their radii."""
        start = min(int(self.ranks.searchsorted(first_rank)), max(len(self.ranks) - 3, 0))
        return self.ranks[start : start + 3], self.radii[:, start : start + 3]

    def rank_above(self, resolution: Resolution) -> int:
        """The lowest rank that clears the rounding, or failing that the highest of any use."""
        usable = self.ranks <= max(WIDEST_SHARE * self.count / 4, 1)  # a window spans a factor 4
        clear = usable & clears_rounding(self.radii, resolution.cell)
        if resolution.spacing:
            clear &= self.ranks >= _RANK_ON_A_GRID
        return int(self.ranks[clear][0] if clear.any() else self.ranks[usable][-1])


def clears_rounding(distances: np.ndarray, cell: float) -> np.ndarray:
    """Whether three quarters of the `distances` in each column are well above a `cell`'s size."""
    return np.quantile(distances, 0.25, axis=0) >= _CLEAR_OF_ROUNDING * cell
