"""The picture that suits a density's manifold, with its grid and its regions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from lib.geometry import SO3, InputError, Manifold, Sphere, Torus
from lib.geometry.randomness import Seed, as_generator
from lib.study import Points
from lib.study.readers import truth
from manifold_book.reports.maps.angles import ManyAngles, OneAngle, TwoAngles
from manifold_book.reports.maps.locations import Locations
from manifold_book.reports.maps.picture import MASSES, Fit, Picture, rounded
from manifold_book.reports.maps.poles import Poles, Stereonet

# Draws from the density: dozens for each cell of a grid. With many angles, memory sets the limit.
_DRAWS, _MOST_NUMBERS = 400_000, 10**7
_PERCENTS = np.arange(1, 100) / 100  # the regions that a point is placed among
_DRAWS_FOR_A_SIZE = 4000  # they measure a region to a few per cent
_OF_THE_WHOLE = " Those, and the peaks, are of the whole density, and not of one panel's."


class DensityMap:
    """A fitted density as a map, an angle plot, a stereonet or pole figures, and as a table.

    The region of mass p is the smallest set that should hold the share p of new points. It is where
    the density is at least `estimate.level(p)`.

    Parameters
    ----------
    manifold : Sphere(2), Torus or SO3
        Where the points lie.
    estimate : AdaptiveKDE
        Fitted. Anything with its `score_samples`, `sample` and `level` will do, if its density is
        positive everywhere.
    points : Points
        The data, which the map is fitted to. Their `weights` count, if they have any.
    earth : bool
        Whether latitudes and longitudes are on the Earth, with coasts and kilometres.
    symmetric : bool
        Whether the estimate has a symmetry. It then gives the `images` of points.
    rng : int, Generator or None
        The source of randomness. Draws from the estimate decide where the cells are small.

    Attributes
    ----------
    grid : dict
        Columns with a row for each cell: its centre and bounds in degrees, its `area` and `density`
        in radians, and their product, its `share`. The cells tile the manifold. With more than two
        dimensions, they tile each panel of the figure.
    levels : array of shape (2,)
        The densities that bound the 50% and the 95% region.
    unit : str
        That of the figure. A density times `factor` is in it.
    notes : list of str
        How to read the figure, and the credit for its coastlines.

    Raises
    ------
    InputError
        For any other manifold.
    """

    def __init__(
        self,
        manifold: Manifold,
        estimate: Any,
        points: Points,
        *,
        earth: bool = True,
        symmetric: bool = False,
        rng: Seed = None,
    ) -> None:
        is_globe = isinstance(manifold, Sphere) and manifold.dim == 2
        if not (is_globe or isinstance(manifold, Torus | SO3)):
            raise InputError(f"manifold must be Sphere(2), a Torus or SO3, got {manifold}")
        earth, rng = truth("earth", earth) and points.earth, as_generator(rng)
        self._estimate, self._volume = estimate, manifold.volume
        self._all_levels = estimate.level(_PERCENTS)
        self.levels = self._all_levels[np.searchsorted(_PERCENTS, MASSES)]
        draws = estimate.sample(min(_DRAWS, _MOST_NUMBERS // manifold.dim), random_state=rng)
        images = estimate.images if symmetric else None
        self._fit = Fit(self._density, draws, self.levels, points, images)

        self._picture: Picture
        if is_globe and symmetric:
            self._picture = Stereonet(self._fit)
        elif is_globe:
            self._picture = Locations(self._fit, rng, earth=earth)
        elif isinstance(manifold, SO3):
            self._picture = Poles(self._fit, rng)
        else:
            self._picture = {1: OneAngle, 2: TwoAngles}.get(manifold.dim, ManyAngles)(self._fit)
        self.grid, self.unit = self._picture.grid, self._picture.unit
        self.factor = self._picture.factor
        half, most = (rounded(self.factor * level) for level in self.levels)
        scope = "" if self._picture.is_whole else _OF_THE_WHOLE
        self.notes = [
            f"Half of new points should fall where the density is above {half}, and 95% where it "
            f"is above {most}, both in {self.unit}.{scope}",
            *self._picture.notes,
        ]
        if self._picture.is_whole:
            self.grid["region"] = self._region(self.grid["density"])

    def draw(self, figure: Figure) -> None:
        """Draw the density and its two regions in an empty figure."""
        figure.set(size_inches=(7, 4), layout_engine="compressed")
        self._picture.draw(figure)

    def place_rows(self, ax: Axes) -> np.ndarray:
        """Prepare axes for a scatter plot of the points, and return their positions, (N, 2)."""
        return self._picture.place_rows(ax)

    def score(self, X: ArrayLike) -> dict[str, np.ndarray]:
        """Columns of results for points of shape (M, D).

        They are `density`, `log_density`, on the Earth `density_per_km2`, and `region`: the mass of
        the smallest region that holds the point, among 0.01, 0.02, …, 1.
        """
        logs = self._estimate.score_samples(X)
        densities = np.exp(logs)
        columns = {"density": densities, "log_density": logs, **self._picture.converted(densities)}
        return columns | {"region": self._region(densities)}

    def sizes(self) -> list[str]:
        """The sizes of the 50% and the 95% region, in words such as "12 km²"."""
        if self._picture.is_whole:
            densities, areas = self.grid["density"], self.grid["area"]
        else:  # one of n draws stands for the volume 1/(n f)
            densities = self._fit.density(self._fit.draws[:_DRAWS_FOR_A_SIZE])
            areas = 1 / (len(densities) * densities)
        sizes = [min(areas[densities >= level].sum(), self._volume) for level in self.levels]
        return [
            self._picture.size(size) or f"{rounded(100 * size / self._volume)}% of the whole space"
            for size in sizes
        ]

    def name(self, point: ArrayLike) -> str:
        """A point of the manifold, in words such as "46.5°N 8.1°E"."""
        return self._picture.name(np.asarray(point, float))

    def _density(self, X: np.ndarray) -> np.ndarray:
        return np.exp(self._estimate.score_samples(X))

    def _region(self, densities: np.ndarray) -> np.ndarray:
        missed = np.searchsorted(-self._all_levels, -densities)  # the levels fall as regions grow
        return np.append(_PERCENTS, 1)[missed]
