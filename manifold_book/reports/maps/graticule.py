"""Meridians and parallels at round numbers of degrees, with their labels."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from manifold_book.reports.maps.projections import (
    EqualEarth,
    centred,
    degrees_of,
    equal_earth,
    vectors_of,
)
from manifold_book.reports.maps.shading import LINES, PLATE, WRITING
from manifold_book.reports.maps.views import View

_STEPS = [step * 10.0**power for power in range(-9, 1) for step in (1, 2, 5)] + [10, 20, 30, 60]
_MOST_LINES = 5  # each way; the labels of more would touch
_VERTICES = 200  # on a line, which then looks smooth
_LINE = {"color": "0.6", "linewidth": 0.3, "zorder": LINES}
_LABEL_SIZE = "small"


def name_angle(degrees: float, sides: str, decimals: int) -> str:
    """Such as "12.5°S", if `sides` is "NS"."""
    degrees = round(float(centred(np.asarray(degrees))), decimals)
    side = "" if abs(degrees) in (0, 180) else sides[degrees < 0]
    return f"{abs(degrees):.{decimals}f}°{side}"


def name_place(point: np.ndarray, precision: float) -> str:
    """A point's latitude and longitude, to within `precision` degrees."""
    latitude, longitude = degrees_of(point)
    decimals = decimals_for(precision)
    return f"{name_angle(latitude, 'NS', decimals)} {name_angle(longitude, 'EW', decimals)}"


def decimals_for(step: float) -> int:
    return max(0, -int(np.floor(np.log10(step) + 1e-9)))


def draw_graticule(ax: Axes, view: View, outline: Polygon) -> None:
    """Label meridians where they meet the bottom, and parallels where they meet the left side."""
    ax.tick_params(length=0, labelsize=_LABEL_SIZE)
    if isinstance(view.projection, EqualEarth):
        _draw_on_world(ax, view.projection.meridian)
        return
    middle = degrees_of(view.projection.centre) * [0, 1]
    covered = centred(degrees_of(view.lattice()) - middle) + middle
    low, high = covered.min(axis=0), covered.max(axis=0)
    poles = np.array([[0.0, 0, -1], [0, 0, 1]])
    if (at_pole := view.contains(poles)).any():
        low[1], high[1] = -180, 180
        low[0], high[0] = np.where(at_pole, [-90, 90], [low[0], high[0]])

    for kind, (axis, sides) in enumerate([(ax.yaxis, "NS"), (ax.xaxis, "EW")]):
        step = next((s for s in _STEPS if (high - low)[kind] <= _MOST_LINES * s), 30)
        ticks, names = [], []
        for value in step * np.arange(np.ceil(low[kind] / step), high[kind] / step):
            line = np.linspace(low, high, _VERTICES)
            line[:, kind] = value
            xy = view.projection(vectors_of(line))
            ax.plot(*xy.T, **_LINE)[0].set_clip_path(outline)
            name = name_angle(value, sides, decimals_for(step))
            if kind == 0 and at_pole.any():  # a circle, which may meet no side
                _label_inside(ax, view, xy, name)
            elif (tick := _crossing(xy, view.corner, kind)) is not None:
                ticks.append(tick)
                names.append(name)
        axis.set_ticks(ticks, names)


def _crossing(xy: np.ndarray, corner: np.ndarray, kind: int) -> float | None:
    """Where a line meets the left side (`kind` 0) or the bottom (1), if it does."""
    beyond, along = xy[:, kind] + corner[kind], xy[:, 1 - kind]
    # A line that ends on the side, such as the outermost one, may stop short by rounding.
    for i in np.flatnonzero(np.diff(beyond < 1e-6 * corner[kind])):
        place = along[i] + (along[i + 1] - along[i]) * beyond[i] / (beyond[i] - beyond[i + 1])
        if abs(place) <= corner[1 - kind]:
            return float(place)
    return None


def _label_inside(ax: Axes, view: View, xy: np.ndarray, name: str) -> None:
    """Write on the line, as far towards the upper right as it goes."""
    inside = xy[(abs(xy) < 0.9 * view.corner).all(axis=1)]
    if len(inside) and np.ptp(inside, axis=0).max() > 0.1 * view.corner[0]:
        x, y = inside[inside.sum(axis=1).argmax()]
        ax.text(x, y, name, size=_LABEL_SIZE, ha="center", va="center", bbox=PLATE, zorder=WRITING)


def _draw_on_world(ax: Axes, meridian: float) -> None:
    latitudes, eastings = range(-60, 61, 30), range(-120, 121, 60)
    for east in eastings:
        ax.plot(*equal_earth(np.linspace(-90, 90, _VERTICES), east).T, **_LINE)
    for latitude in latitudes:
        ax.plot(*equal_earth(latitude, np.array([-180, 180])).T, **_LINE)
    heights = equal_earth(latitudes, 0)[:, 1]
    ax.set_yticks(heights, [name_angle(latitude, "NS", 0) for latitude in latitudes])
    feet = equal_earth(-90, eastings[::2])[:, 0]
    ax.set_xticks(feet, [name_angle(meridian + east, "EW", 0) for east in eastings[::2]])
