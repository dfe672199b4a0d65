"""The grids and the pictures, for densities that are known in closed form."""

import io

import matplotlib
import numpy as np
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from scipy import stats
from scipy.spatial.transform import Rotation
from scipy.special import logsumexp

from lib.geometry import SO3, InputError, Sphere, Torus
from lib.study import Points, read_on_manifold, unit_vectors
from manifold_book.reports.maps.cells import divide
from manifold_book.reports.maps.density_map import DensityMap
from manifold_book.reports.maps.picture import ROWS_ABOVE

RADIUS = 6371.0088


class Known:
    """A law that stands in for an estimate."""

    def __init__(self, log_density, draw):
        self.score_samples, self.draw = log_density, draw

    def sample(self, count, random_state):
        return self.draw(count, np.random.default_rng(random_state))

    def level(self, mass):
        return np.quantile(np.exp(self.score_samples(self.sample(100_000, 1))), 1 - mass)


def towns(degrees, km):
    """Equal Gaussians, so narrow that the Earth is flat under each."""
    centres, sigma = unit_vectors(*np.radians(degrees).T), km / RADIUS

    def log_density(x):
        squares = np.sum((x[:, None] - centres) ** 2, axis=-1)
        logs = logsumexp(-squares / (2 * sigma**2), axis=1)
        return logs - np.log(2 * np.pi * sigma**2 * len(centres))

    def draw(count, rng):
        x = centres[rng.integers(len(centres), size=count)] + rng.normal(0, sigma, (count, 3))
        return x / np.linalg.norm(x, axis=1, keepdims=True)

    return Known(log_density, draw)


def von_mises(means, kappa):
    law = stats.vonmises(kappa, np.radians(means))
    return Known(
        lambda x: law.logpdf(x).sum(axis=1),
        lambda count, rng: rng.vonmises(np.radians(means), kappa, (count, len(means))),
    )


def drawn(manifold, law, names, **options):
    chart = DensityMap(manifold, law, Points(law.sample(300, 2), names), rng=0, **options)
    chart.draw(figure := Figure(figsize=(7, 4)))
    return chart, figure


def outline(ax, which):
    """The vertices of the line round the 50% region (0) or the 95% region (1)."""
    lines = [c for c in ax.collections if isinstance(c, ContourSet) and not c.filled]
    return lines[which].get_paths()[0].vertices


def test_a_valley_on_the_date_line():
    law = towns([(46, 180)], km=0.2)
    chart, figure = drawn(Sphere(2), law, ("lat", "lon"))
    grid = chart.grid
    assert grid["area_km2"].sum() == pytest.approx(510.066e6, rel=1e-5)
    assert grid["density_per_km2"] @ grid["area_km2"] == pytest.approx(1, abs=0.005)
    assert grid["density_per_km2"].max() == pytest.approx(1 / (2 * np.pi * 0.2**2), rel=0.01)
    # A Gaussian's region of mass p is a disc of radius σ √(−2 log(1 − p)).
    for which, mass in enumerate([0.5, 0.95]):
        radius = 0.2 * np.sqrt(-2 * np.log(1 - mass))
        assert grid["share"][grid["region"] <= mass].sum() == pytest.approx(mass, abs=0.01)
        assert np.ptp(outline(figure.axes[0], which), axis=0) * RADIUS == pytest.approx(
            [2 * radius] * 2, rel=0.02
        )
    assert chart.sizes() == ["0.17 km²", "0.75 km²"]
    north = unit_vectors(np.radians(46) + np.array([0.2, 9]) / RADIUS, np.full(2, np.pi))
    assert chart.score(north)["region"].tolist() == [0.4, 1]  # 1 − exp(−1/2) is 0.393
    bar = figure.axes[-1]
    assert bar.get_ylabel() == "rows per hectare"
    assert bar.get_ylim()[1] == pytest.approx(300 / (2 * np.pi * 2**2), rel=0.01)
    west, south = map(float, grid["wkt"][-1].removeprefix("POLYGON ((").split(",")[0].split())
    assert (west, south) == pytest.approx((grid["longitude_min"][-1], grid["latitude_min"][-1]))


def test_narrow_peaks_far_apart_keep_their_mass_and_leave_a_mark():
    degrees = np.array([(90, 0), (51, 0), (-34, 151), (38, -122), (-20, -60), (10, 80)])
    chart, figure = drawn(Sphere(2), towns(degrees, km=0.05), ("lat", "lon"), earth=False)
    cells = unit_vectors(*np.radians([chart.grid["latitude"], chart.grid["longitude"]]))
    nearest = np.argmax(cells @ unit_vectors(*np.radians(degrees).T).T, axis=1)
    np.testing.assert_allclose(np.bincount(nearest, chart.grid["share"]), 1 / 6, atol=0.004)
    (rings,) = (
        c.get_offsets()
        for c in figure.axes[0].collections
        if c.zorder == ROWS_ABOVE and c.get_linewidth()[0]
    )
    rows = chart.place_rows(Figure().subplots())
    rows = rows[rows[:, 1] < 1.3]  # the pole is a line on this map
    assert np.linalg.norm(rows[:, None] - rings, axis=-1).min(axis=1).max() < 0.01
    assert "area_km2" not in chart.grid and "square degrees" in chart.sizes()[0]


def test_cells_keep_the_mass_of_more_spikes_than_they_resolve():
    rng = np.random.default_rng(0)
    draws = rng.uniform(-180, 180, (500, 2)).repeat(40, axis=0)
    cells = divide(draws, 100, on_sphere=False)
    missed = np.full(len(cells.counts), 1e-3)  # what the centres see
    assert cells.mean_densities(missed) @ cells.areas == pytest.approx(1, abs=0.005)


def test_phi_goes_across_and_psi_up_whatever_their_order():
    chart, figure = drawn(Torus(2), von_mises([140, 300], 50), ("PSI", "phi"))
    ax = figure.axes[0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("φ (°)", "ψ (°)")
    assert ax.get_xlim() == ax.get_ylim() == (-180, 180) and ax.get_aspect() == 1
    line = outline(ax, 0)
    assert (line.min(axis=0) + line.max(axis=0)) / 2 == pytest.approx([-60, 140], abs=0.2)
    assert chart.grid["share"].sum() == pytest.approx(1, abs=0.005)
    # As pixels, a name in a script that Matplotlib's font lacks would be boxes.
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(picture := io.StringIO(), format="svg")
    assert "φ (°)</text>" in picture.getvalue()


def test_one_angle_across_the_seam():
    chart, figure = drawn(Torus(1), von_mises([180], 4), (r"$\x$",))
    figure.draw_without_rendering()  # mathtext would refuse that name
    degrees, percent = figure.axes[0].lines[0].get_data()
    assert np.trapezoid(percent, degrees) == pytest.approx(100, rel=1e-3)
    inside = chart.grid["angle"][chart.grid["region"] <= 0.5]
    assert abs(inside).min() == pytest.approx(180 - np.degrees(stats.vonmises(4).ppf(0.75)), abs=1)


def test_three_angles_show_each_pair_s_marginal():
    chart, figure = drawn(Torus(3), von_mises([-90, 0, 90], 10), ("a", "b", "c"))
    for ax, middle in zip(figure.axes, [(-90, 0), (0, 90), (-90, 90)], strict=False):
        line = outline(ax, 0)
        assert (line.min(axis=0) + line.max(axis=0)) / 2 == pytest.approx(middle, abs=1)
    grid = chart.grid
    pair = (grid["column_1"] == "a") & (grid["column_2"] == "c")
    exact = von_mises([-90, 90], 10).score_samples(np.radians([grid["angle_1"], grid["angle_2"]]).T)
    assert grid["share"][pair].sum() == pytest.approx(1)
    assert np.median(abs(grid["density"] / np.exp(exact) - 1)[pair]) < 0.08


def rotations_about(centre, spread):
    def draw(count, rng):
        return (centre * Rotation.from_rotvec(rng.normal(0, spread, (count, 3)))).as_quat()

    return Known(lambda x: np.zeros(len(x)), draw)


def test_the_poles_of_bunge_s_angles_are_the_rows_of_his_matrix(tmp_path):
    (tmp_path / "grain.csv").write_text("phi1,Phi,phi2\n30,50,-60")
    centre = Rotation.from_quat(read_on_manifold(tmp_path / "grain.csv", "so3")[1].values[0])
    (c1, c, c2), (s1, s, s2) = np.cos(np.radians([30, 50, -60])), np.sin(np.radians([30, 50, -60]))
    g = [
        [c1 * c2 - s1 * s2 * c, s1 * c2 + c1 * s2 * c, s2 * s],
        [-c1 * s2 - s1 * c2 * c, -s1 * s2 + c1 * c2 * c, c2 * s],
        [s1 * s, -c1 * s, c],
    ]
    spread = np.radians(5)
    _, figure = drawn(SO3(), rotations_about(centre, spread), tuple("xyzw"))
    for k, (x, y, z) in enumerate(g):
        line = outline(figure.axes[k + 3 * int(z < 0)], 0)
        chord = 2 * np.sin(np.arccos(abs(z)) / 2)
        expected = chord * np.array([x, y]) / np.hypot(x, y)
        assert (line.min(axis=0) + line.max(axis=0)) / 2 == pytest.approx(expected, abs=0.01)
    # A pole spreads as a Gaussian, whose peak 1/(2πσ²) is 2/σ² times the uniform density.
    assert figure.axes[-1].get_ylim()[1] == pytest.approx(2 / spread**2, rel=0.08)


def test_uniform_rotations_have_uniform_poles():
    law = Known(lambda x: np.full(len(x), -np.log(SO3().volume)), SO3().sample)
    chart, figure = drawn(SO3(), law, tuple("xyzw"))
    assert np.std(chart.grid["times_uniform"]) < 0.08
    assert np.mean(chart.grid["times_uniform"]) == pytest.approx(1, abs=0.01)
    assert figure.axes[-1].get_ylim()[0] == pytest.approx(1, abs=0.1)


def test_another_manifold_is_refused():
    with pytest.raises(InputError, match=r"Sphere\(2\), a Torus or SO3, got Sphere\(3\)"):
        DensityMap(Sphere(3), None, Points(np.eye(4), tuple("abcd")))
