"""What lies under and round a density on the sphere: the frame, the land and a distance bar."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch, Polygon
from matplotlib.path import Path

from manifold_book.reports.maps.coasts import outlines
from manifold_book.reports.maps.projections import EqualEarth, equal_earth, vectors_of
from manifold_book.reports.maps.shading import GROUND, LINES, PLATE, WRITING
from manifold_book.reports.maps.views import View

EARTH_RADIUS = 6371.0088  # km: the mean one
_NARROWEST_WITH_COASTS = 40  # km; in a narrower view their error would put places in the sea
_SEA, _LAND, _COAST = "#eaf3f9", "#ffffff", "#3d4f5c"
_DETAIL = 1 / 1000  # of a view's half-width: under a pixel, so nearer vertices are merged
# A ring round the antipode would come out inside out. Any such ring passes within 25° of it.
_NEAR_ANTIPODE = np.cos(np.radians(180 - 25))
_LONGEST_BAR = 0.6  # of a view's half-width


def draw_frame(ax: Axes, view: View) -> Polygon:
    """Set the axes to the view. Returns its outline, to clip by."""
    ax.set_xlim(-view.corner[0], view.corner[0])
    ax.set_ylim(-view.corner[1], view.corner[1])
    ax.set(aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    corners = view.corner * [(1, 1), (-1, 1), (-1, -1), (1, -1)]
    if view.is_world:
        side = equal_earth(np.linspace(-90, 90, 91), 180)
        corners = np.vstack([side, -side])
    outline = Polygon(corners, fill=False, edgecolor="0.3", linewidth=0.7, zorder=WRITING)
    ax.add_artist(outline).set_clip_on(False)
    return outline


def shows_coasts(view: View) -> bool:
    return bool(2 * view.corner[0] * EARTH_RADIUS >= _NARROWEST_WITH_COASTS)


def draw_land(ax: Axes, view: View, outline: Polygon) -> None:
    """The sea and the land under everything, and the coasts over the shading."""
    ax.add_artist(Polygon(outline.get_xy(), facecolor=_SEA, linewidth=0, zorder=GROUND))
    for xy, ring, on_coast in _rings_in(view):
        starts = np.diff(ring, prepend=-1) != 0
        land = Path(xy, np.where(starts, Path.MOVETO, Path.LINETO))
        coast = Path(xy, np.where(np.roll(on_coast, 1) & ~starts, Path.LINETO, Path.MOVETO))
        for patch in (
            PathPatch(land, facecolor=_LAND, linewidth=0, zorder=GROUND),
            PathPatch(coast, fill=False, edgecolor=_COAST, linewidth=0.35, zorder=LINES),
        ):
            ax.add_artist(patch).set(clip_path=outline, in_layout=False, rasterized=True)


def _rings_in(view: View) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The outlines in the view's projection, without what is too small or too far to see."""
    land, projection = outlines(), view.projection
    if isinstance(projection, EqualEarth):
        # Cut along another meridian, a country may show at both edges.
        latitude, longitude = land.degrees.T
        middles = {projection.meridian, -projection.meridian}
        copies = [equal_earth(latitude, longitude - middle) for middle in middles]
        wanted = np.ones(len(land.ring), bool)
    else:
        points = vectors_of(land.degrees)
        copies = [projection(points)]
        wanted = ~np.isin(land.ring, land.ring[points @ projection.centre < _NEAR_ANTIPODE])
    # The two ends of a ring, and of a stretch of coast, always stay.
    ends = (np.diff(land.ring, prepend=-1) != 0) | (np.diff(land.ring, append=-1) != 0)
    ends |= land.on_coast != np.roll(land.on_coast, 1)
    for xy in copies:
        xy = xy.clip(-2 * view.corner, 2 * view.corner)
        pixels = np.floor(xy / (_DETAIL * view.corner[0]))
        kept = wanted & (ends | (pixels != np.roll(pixels, 1, axis=0)).any(axis=1))
        yield xy[kept], land.ring[kept], land.on_coast[kept]


def draw_scale(ax: Axes, view: View, *, earth: bool) -> None:
    """A bar of a round length, true at the view's centre. On the world, that is east to west."""
    per_radian = EARTH_RADIUS if earth else np.degrees(1)
    longest = _LONGEST_BAR * min(view.corner[0], 1.5) * per_radian
    decade = 10 ** np.floor(np.log10(longest))
    length = max(step * decade for step in (1, 2, 5) if step * decade <= longest)
    span, words = length / per_radian, f"{length:g}°"
    if earth:
        words = f"{length:,g} km" if length >= 1 else f"{1000 * length:g} m"
    x, y = -0.92 * view.corner
    if view.is_world:
        span = equal_earth(0, np.degrees(span))[0]
        x, y = view.corner * [-0.68, -0.68]  # in the Pacific, or else the Atlantic
    ax.plot([x, x + span], [y, y], "k", linewidth=2, solid_capstyle="butt", zorder=WRITING)
    ax.annotate(
        words, (x, y), (0, 4), textcoords="offset points", size="small", bbox=PLATE, zorder=WRITING
    )
