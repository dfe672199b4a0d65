"""Projections, views, coasts, the graticule and the distance bar, against known geography."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from lib.geometry import Sphere
from manifold_book.reports.maps.backdrop import (
    draw_frame,
    draw_graticule,
    draw_land,
    draw_scale,
    outlines,
)
from manifold_book.reports.maps.views import (
    Azimuthal,
    EqualEarth,
    choose_views,
    degrees_of,
    fit_view,
    vectors_of,
)

KM = 1 / 6371  # in radians
WORLD = Sphere(2).sample(500, np.random.default_rng(0))


def place(latitude, longitude):
    return vectors_of(np.array([latitude, longitude], float))


def cluster(latitude, longitude, km, count=200):
    centre = place(latitude, longitude)
    steps = np.random.default_rng(count).normal(0, km * KM, (count, 3))
    return Sphere(2).exp(centre, steps - np.outer(steps @ centre, centre))


def views_of(*groups):
    points = np.vstack(groups)
    return choose_views(points, np.ones(len(points), bool), np.random.default_rng(0))


def framed(view):
    ax = Figure(figsize=(6, 4)).subplots()
    return ax, view, draw_frame(ax, view)


@pytest.mark.parametrize("projection", [Azimuthal.about(place(50, 170)), EqualEarth(180)])
def test_a_projection_keeps_areas_and_is_no_mirror(projection):
    degrees, step = degrees_of(WORLD[WORLD @ projection.centre > -0.5]), 1e-5
    north, east = (
        (projection(vectors_of(degrees + move)) - projection(vectors_of(degrees - move)))
        / np.radians(2 * step)
        for move in step * np.eye(2)
    )
    areas = np.linalg.det(np.stack([east, north], axis=1))
    np.testing.assert_allclose(areas, np.cos(np.radians(degrees[:, 0])), rtol=1e-5)


@pytest.mark.parametrize(
    ("latitude", "longitude", "km"),
    [(46, 8, 0.03), (46, 8, 1), (-17, 180, 100), (-90, 0, 500), (80, -100, 800), (0, 0, 0.001)],
)
def test_one_cluster_gets_one_view_of_its_size(latitude, longitude, km):
    points = cluster(latitude, longitude, km)
    (view,) = views_of(points)
    assert view.contains(points).all() and not view.contains(-points).any()
    assert (2 * km < view.corner / KM).all() and (view.corner / KM < 6 * km).all()


def test_outliers_and_far_clusters_get_close_ups():
    town, others = cluster(51, 0, 2), [cluster(-34, 151, 0.1, 100), cluster(38, -122, 10, 50)]
    whole, close = views_of(town, place(0, 0), place(40, -74))
    assert whole.contains(place(40, -74)) and close.contains(town).all()
    assert close.corner[0] < 12 * KM
    whole, *close_ups = views_of(town, *others)
    assert whole.is_world
    for view, points, km in zip(close_ups, [town, *others], [2, 0.1, 10], strict=True):
        assert view.contains(points).all() and view.corner[0] < 6 * km * KM


def test_the_world_is_cut_away_from_the_data():
    assert [view.projection for view in views_of(WORLD)] == [EqualEarth(0)]
    assert fit_view(cluster(0, -170, 3500)).projection == EqualEarth(180)


def test_coasts_pass_known_capes_and_leave_out_borders():
    coast = vectors_of(outlines().degrees[outlines().on_coast])

    def km_from(*degrees):
        return np.linalg.norm(coast - place(*degrees), axis=1).min() / KM

    assert km_from(-34.833, 20.0) < 5  # Cape Agulhas
    assert km_from(38.78, -9.5) < 5  # Cabo da Roca
    assert km_from(47.59, 7.59) > 300  # Basel, where three borders meet
    assert km_from(67, 180) > 50 and km_from(-90, 0) > 400  # where the file cuts the land


@pytest.mark.parametrize(
    ("points", "land", "sea"),
    [
        (WORLD, [(23, 10), (-25, 135), (-10, -55)], [(0, -140), (-30, 80)]),
        (cluster(0, -170, 3500), [(23, 10), (-25, 135), (40, -100)], [(0, -140), (30, -40)]),
        (cluster(66, 180, 300), [(67, 178), (67, -178)], [(63, -178), (70, -176)]),
        (cluster(90, 0, 900), [(76, -42)], [(88, 100)]),  # opposite Antarctica
        (cluster(-90, 0, 1200), [(-88, 100)], [(-66, -30)]),
    ],
)
def test_land_and_sea_are_where_they_belong(points, land, sea):
    ax, view, outline = framed(fit_view(points))
    draw_land(ax, view, outline)
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1] / 255
    x, y = ax.transData.transform(view.projection(vectors_of(np.array(land + sea)))).astype(int).T
    assert view.contains(vectors_of(np.array(land + sea))).all()
    assert [to_hex(c) == "#ffffff" for c in pixels[y, x]] == [True] * len(land) + [False] * len(sea)


@pytest.mark.parametrize("points", [cluster(70, 20, 0.03), cluster(-40, 175, 200), WORLD])
def test_the_bar_is_as_long_as_it_says(points):
    ax, view, _ = framed(fit_view(points))
    draw_scale(ax, view, earth=True)
    number, unit = ax.texts[0].get_text().replace(",", "").split()
    length = float(number) * {"km": 1, "m": 1e-3}[unit] * KM
    centre = view.projection.centre
    east = np.cross([0, 0, 1], centre) / np.hypot(*centre[:2])
    ends = view.projection(Sphere(2).exp(centre, np.outer([-0.5, 0.5], length * east)))
    assert np.ptp(ax.lines[0].get_xdata()) == pytest.approx(np.ptp(ends[:, 0]), rel=1e-3)


@pytest.mark.parametrize(
    "points", [cluster(-34, 18, 0.03), cluster(60, 180, 400), cluster(0, 0, 50)]
)
def test_the_labels_give_the_degrees_at_their_ticks(points):
    ax, view, outline = framed(fit_view(points))
    draw_graticule(ax, view, outline)
    for kind, axis in enumerate([ax.yaxis, ax.xaxis]):
        assert len(axis.get_ticklabels()) >= 2
        for tick, label in zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True):
            number, side = label.get_text().split("°")
            xy = -view.corner
            xy[1 - kind] = tick
            error = degrees_of(view.projection.inverse(xy))[kind]
            error -= float(number) * (-1 if side in ("S", "W") else 1)
            assert abs((error + 180) % 360 - 180) < np.degrees(view.corner[0]) / 500
