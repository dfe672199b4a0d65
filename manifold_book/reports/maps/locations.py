"""A density on the sphere, as a map with close-ups."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Rectangle

from manifold_book.reports.maps.backdrop import (
    CREDIT,
    EARTH_RADIUS,
    SIDES,
    SKY_SIDES,
    decimals_for,
    draw_frame,
    draw_graticule,
    draw_land,
    draw_scale,
    name_angle,
    shows_coasts,
)
from manifold_book.reports.maps.cells import divide
from manifold_book.reports.maps.picture import (
    PLATE,
    WRITING,
    Fit,
    Picture,
    Scale,
    mark_rows,
    rounded,
    shade_nodes,
)
from manifold_book.reports.maps.views import View, choose_views, degrees_of
from manifold_book.reports.scatter import scatter_points

_CELLS = 8000  # they make about 13,000 cells, at each of which the density is computed
_MAIN_SHARE = 2 / 3  # of the rows; the closest view with so many is the large one
_OVERSHOOT = 1.1  # nodes a little outside a view let its contours run to the edge
_SMALLEST_BOX = 0.03  # of a view's half-width: the mark of a close-up that would be a dot
# Units of area, in km². A colour bar takes the smallest that gives its numbers above 1.
_AREAS = {"m²": 1e-6, "hectare": 1e-2, "km²": 1, "100 km²": 1e2, "10,000 km²": 1e4}
_MOST_ZOOMED_ROWS = 20_000  # on the density; the figure of the rows has them all
_CELL_DECIMALS = 10  # of a degree, in a polygon's text: far below the smallest cell


class Locations(Picture):
    """Unless it is the `earth`, the sphere has no coasts, and is measured in degrees."""

    is_whole = True

    def __init__(self, fit: Fit, rng: np.random.Generator, *, earth: bool) -> None:
        self._fit, self._earth, self._sky = fit, earth, fit.points.sky
        locations, weights = fit.points.values, fit.points.weights
        self._weights = np.ones(len(locations)) if weights is None else weights
        self._what = "rows" if weights is None else "weight"
        self._views = choose_views(locations, self._weights > 0, rng)
        self._shares = [np.average(v.contains(locations), weights=weights) for v in self._views]
        full = [i for i, share in enumerate(self._shares) if share > _MAIN_SHARE]
        self._main = min(full, key=lambda i: self._views[i].corner[0])

        self.unit, self.factor = self._units()
        cells = divide(degrees_of(fit.draws), _CELLS, on_sphere=True)
        self._nodes = np.vstack([cells.points, *(view.lattice() for view in self._views)])
        self._heights = fit.density(self._nodes)
        densities = cells.mean_densities(self._heights[: len(cells.counts)])
        self.grid = cells.table(["latitude", "longitude"], densities)
        if earth:
            self.grid["area_km2"] = cells.areas * EARTH_RADIUS**2
            self.grid |= self.converted(densities)
            corners = np.hstack([cells.low, cells.high]).round(_CELL_DECIMALS).tolist()
            self.grid["wkt"] = [
                f"POLYGON (({w} {s}, {e} {s}, {e} {n}, {w} {n}, {w} {s}))" for s, w, n, e in corners
            ]

        self.notes = [
            "The map keeps areas. Its distance bar is true from west to east, at its centre. "
            "Grey dots are rows, and a ringed dot is a peak too narrow to draw."
        ]
        if earth:
            self.notes.append(
                f"In the files, density_per_km2 is a probability. Multiply it by "
                f"{self.factor * EARTH_RADIUS**2:,.10g} for the map's {self.unit}."
            )
        if self._sky:
            self.notes.append("The sky is seen from inside, so east is to the left.")
        if len(self._views) > 1:
            centres = [self.name(view.projection.centre) for view in self._views[1:]]
            listed = ", ".join(f"{_letter(i)} on {centre}" for i, centre in enumerate(centres, 1))
            self.notes.append(f"The close-ups are centred: {listed}.")
        if earth and any(map(shows_coasts, self._views)):
            self.notes.append(CREDIT)
        if earth and not all(map(shows_coasts, self._views)):
            self.notes.append("A view as small as a valley has no coastlines: they are too coarse.")

    def draw(self, figure: Figure) -> None:
        others = [i for i in range(len(self._views)) if i != self._main]
        figure.set_layout_engine("constrained" if others else "compressed")
        layout = [[self._main, i] for i in others] or [[self._main]]
        axes = figure.subplot_mosaic(layout, width_ratios=[3, 1] if others else None)  # type: ignore
        # With very few rows, the 95% region may reach far beyond every view.
        lowest = self._heights[self._views[0].contains(self._nodes, enlarged=_OVERSHOOT)].min()
        scale = Scale(max(self._fit.levels[-1], lowest), self._heights.max())
        for i, ax in axes.items():
            view = self._views[i]
            outline = self._draw_backdrop(ax, view, is_large=i == self._main)
            near = view.contains(self._nodes, enlarged=_OVERSHOOT)
            xy = view.projection(self._nodes[near])
            drawn = shade_nodes(ax, xy, self._heights[near], self._fit.levels, scale)
            locations = self._fit.points.values[self._weights > 0]
            locations = locations[view.contains(locations)]
            for closer in self._close_ups(view).values():  # they would be one dot
                locations = locations[~closer.contains(locations)]
            drawn.append(mark_rows(ax, view.projection(locations), is_large=i == self._main))
            for artist in drawn:
                artist.set(clip_path=outline, in_layout=False)
            if i == self._main:
                self._let_zoom(ax, view)
            if others:
                ax.set_title(self._title(i), size="small", pad=3)
                self._mark_close_ups(ax, view)
        scale.explain(figure, list(axes.values()), self.unit, self.factor)

    def place_rows(self, ax: Axes) -> np.ndarray:
        self._draw_backdrop(ax, self._views[0], is_large=True)
        return self._views[0].projection(self._fit.points.values)

    def name(self, point: np.ndarray) -> str:
        holding = [view for view in self._views if view.contains(point)] or self._views[:1]
        width = min(view.corner[0] for view in holding)
        decimals = decimals_for(np.degrees(width) / 200)  # to about a pixel
        angles = zip(degrees_of(point), SKY_SIDES if self._sky else SIDES, strict=True)
        latitude, longitude = (name_angle(angle, sides, decimals) for angle, sides in angles)
        if self._sky:
            up, across = self._fit.points.columns
            return f"{across} = {longitude}, {up} = {latitude}"
        return f"{latitude} {longitude}"

    def converted(self, densities: np.ndarray) -> dict[str, np.ndarray]:
        return {"density_per_km2": densities / EARTH_RADIUS**2} if self._earth else {}

    def size(self, area: float) -> str:
        if not self._earth:
            return f"{rounded(area * np.degrees(1) ** 2)} square degrees"
        km2 = area * EARTH_RADIUS**2
        if km2 >= 1e6:
            return f"{rounded(km2 / 1e6)} million km²"
        return f"{rounded(km2)} km²" if km2 >= 0.1 else f"{rounded(km2 * 1e6)} m²"

    def _draw_backdrop(self, ax: Axes, view: View, *, is_large: bool) -> Polygon:
        outline = draw_frame(ax, view, sky=self._sky)
        if self._earth and shows_coasts(view):
            draw_land(ax, view, outline, is_large=is_large)
        if is_large:
            draw_graticule(ax, view, outline, sky=self._sky)
        if is_large or not view.is_world:
            draw_scale(ax, view, earth=self._earth)
        return outline

    def _let_zoom(self, ax: Axes, view: View) -> None:
        """Add the rows as dots that show only in a zoomed view, and name their rows."""
        points = self._fit.points
        members = np.flatnonzero(view.contains(points.values))
        members = members[:: -(-len(members) // _MOST_ZOOMED_ROWS)]
        xy = view.projection(points.values[members])
        look: dict[str, Any] = {"s": 3, "color": "0.2", "alpha": 0.5, "visible": False}
        scatter_points(ax, xy, None, points=points, members=members, **look)

    def _title(self, i: int) -> str:
        if i == 0:
            return "All rows"
        share = f"{self._shares[i]:.1%}" if 0.99 < self._shares[i] < 1 else f"{self._shares[i]:.0%}"
        return f"{_letter(i)}: {share} of the {self._what}"

    def _mark_close_ups(self, ax: Axes, view: View) -> None:
        look: dict[str, Any] = {"size": "small", "weight": "bold", "bbox": PLATE, "zorder": WRITING}
        for letter, closer in self._close_ups(view).items():
            centre = view.projection(closer.projection.centre)
            half = np.maximum(closer.corner, _SMALLEST_BOX * view.corner[0])
            box = Rectangle(centre - half, *2 * half, fill=False, linewidth=0.7, zorder=WRITING)
            ax.add_artist(box)
            ax.annotate(letter, centre + half, (2, 0), textcoords="offset points", **look)

    def _close_ups(self, view: View) -> dict[str, View]:
        """The much closer views that lie in this one, by letter."""
        return {
            _letter(i): other
            for i, other in enumerate(self._views)
            if other.corner[0] < view.corner[0] / 2 and view.contains(other.projection.centre)
        }

    def _units(self) -> tuple[str, float]:
        """The colour bar's label, and what turns a density into its numbers."""
        what, total = self._what, self._weights.sum()
        if not self._earth:
            return f"{what} per square degree", total / np.degrees(1) ** 2
        factors = {unit: total * km2 / EARTH_RADIUS**2 for unit, km2 in _AREAS.items()}
        large = [unit for unit, factor in factors.items() if factor * self._fit.levels[0] >= 1]
        unit = large[0] if large else list(factors)[-1]
        return f"{what} per {unit}", factors[unit]


def _letter(i: int) -> str:
    return chr(ord("A") + i - 1)
