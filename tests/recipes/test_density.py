"""The density recipe's weights, its second file and its tables."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats
from scipy.spatial.transform import Rotation

from lib.geometry import InputError
from lib.study import read_on_manifold
from manifold_book import density


@pytest.fixture(autouse=True)
def coarse_pictures(monkeypatch):
    """The tests of the maps hold their accuracy."""
    monkeypatch.setattr("manifold_book.reports.maps.density_map._DRAWS", 40_000)


def read(tmp_path, text, manifold, name="data.csv", **options):
    (tmp_path / name).write_text(text.replace(" / ", "\n"))
    return read_on_manifold(tmp_path / name, manifold, **options)[1]


@pytest.mark.parametrize("max_points", [20000, 600])
def test_weights_turn_even_angles_into_the_law_that_they_follow(max_points):
    law, angles = stats.vonmises(4), np.random.default_rng(0).uniform(-np.pi, np.pi, 1500)
    weights = np.where(np.arange(1500) == 7, 0, law.pdf(angles))
    data = pd.DataFrame({"w": weights, "angle": np.degrees(angles)})
    found = density(data, manifold="circle", weights="w", max_points=max_points)
    assert not found.warnings
    table = found.points
    np.testing.assert_allclose(table["w"].astype(float), weights)
    assert np.average(abs(table["log_density"] - law.logpdf(angles)), weights=weights) < 0.15
    # Unweighted, the score would be log 2π = 1.84 or more, and the 50% region would hold 11%.
    assert found.loss.stderr < 0.1
    assert found.loss.value == pytest.approx(law.entropy(), abs=4 * found.loss.stderr)
    assert np.average(table["region"] <= 0.5, weights=weights) == pytest.approx(0.5, abs=0.06)


def test_a_table_of_counts_is_scored_by_splitting_the_counts():
    law = stats.vonmises(1)
    angles = law.rvs(1500, random_state=0)
    directions, counts = np.unique(np.round(np.degrees(angles), -1) % 360, return_counts=True)
    data = pd.DataFrame({"direction": directions, "n": counts})
    found = density(data, manifold="circle", weights="n")
    assert "The weights were taken as counts of 1,500 observations." in found.notes
    loss = found.loss
    assert loss.stderr < 0.05 and loss.value == pytest.approx(law.entropy(), abs=4 * loss.stderr)


def test_a_survey_and_a_second_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    degrees = [46.5, 8.1] + np.random.default_rng(0).normal(0, 0.01, (300, 2))
    survey = pd.DataFrame(degrees, columns=["lat", "lon"]).assign(tag=np.arange(300), kind="a")
    survey.to_csv("data.csv", index=False)
    sites = {"lon": [degrees[5, 1], None, 9], "lat": [degrees[5, 0], 46, 46]}
    pd.DataFrame({"site_id": ["007", "008", "009"], **sites}).to_csv("at.csv", index=False)
    found = density("data.csv", at="at.csv", ids="tag", labels="kind", drop_incomplete=True)
    (warning,) = found.warnings
    assert str(warning).startswith("in at.csv, 1 of 3 rows")
    found.save("results")

    points, grid = pd.read_csv("results/points.csv"), pd.read_csv("results/grid.csv")
    scored = pd.read_csv("results/density_at.csv", dtype={"site_id": str})
    assert scored["site_id"].tolist() == ["007", "008", "009"]
    assert scored["density"][0] == pytest.approx(points["density"][5])
    assert np.isnan(scored["density"][1]) and scored["region"][2] == 1
    released = pd.read_csv("results/density.csv")
    assert list(released) == ["density", "log_density", "label"]
    np.testing.assert_allclose(released["density"], points["density"])
    assert grid["density_per_km2"] @ grid["area_km2"] == pytest.approx(1, abs=0.005)

    # The rule, the colour bar and the table of peaks agree on a unit.
    rule = re.search(r"Multiply it by ([\d,.]+) for the map's (.*?)\.", " ".join(found.notes))
    bar, peaks = found.figure().axes[-1], found.tables["peaks"]
    highest = grid["density_per_km2"].max() * float(rule[1].replace(",", ""))
    assert bar.get_ylabel() == rule[2] == "rows per km²"
    assert [bar.get_ylim()[1], peaks[rule[2]][0]] == pytest.approx([highest] * 2, rel=0.05)


def test_a_torus_across_its_seam():
    law = stats.vonmises(kappa=4, loc=np.pi)
    angles = law.rvs((800, 2), random_state=0)
    found = density(np.degrees(angles), manifold="torus")
    assert np.median(abs(found.points["log_density"] - law.logpdf(angles).sum(axis=1))) < 0.2
    assert "km" not in " ".join(found.notes)


def test_a_track_is_scored_on_what_it_has_not_seen():
    # Each coordinate has the standard deviation 1 and a memory of 50 rows.
    rng, keep = np.random.default_rng(0), np.exp(-1 / 50)
    steps = rng.normal(0, np.sqrt(1 - keep**2), (1500, 2))
    track = pd.DataFrame(
        10 * signal.lfilter([1], [1, -keep], steps, axis=0)[500:], columns=["a", "b"]
    )
    shuffled = track.assign(when=np.arange(1000)).sample(frac=1, random_state=0)
    entropy = np.log(2 * np.pi * np.e * np.radians(10) ** 2)
    for data, options in (track, {}), (shuffled, {"times": "when"}):
        found = density(data, manifold="torus", **options)
        assert found.estimator.memory_ > 20 and "as on a track" in found.notes[1]
        assert found.loss.stderr > 2 / np.sqrt(200)  # twice that of independent rows
        assert found.loss.value == pytest.approx(entropy, abs=4 * found.loss.stderr)


def test_steep_joints_make_one_peak_across_the_rim_of_the_stereonet():
    rng = np.random.default_rng(0)
    strike, dip = rng.normal(30, 6, 300), rng.normal(86, 6, 300)
    over = dip > 90
    table = pd.DataFrame({"strike": strike + 180 * over, "dip": np.where(over, 180 - dip, dip)})
    found = density(table)
    (location,) = found.tables["peaks"]["location"]
    angles = [int(number) for number in re.findall(r"\d+", location)]
    assert angles == pytest.approx([30, 86, 300, 4], abs=3)
    # A plane that dips to the south-east has its pole in the north-west.
    x, y = np.asarray(found.figure("rows").axes[0].collections[0].get_offsets())[~over].T
    np.testing.assert_allclose(np.degrees(np.arctan2(x, y)), strike[~over] - 90)
    np.testing.assert_allclose(np.hypot(x, y), 2 * np.sin(np.radians(dip[~over]) / 2))
    assert "density_per_km2" not in found.points and found.figure().axes


def test_axes_on_the_circle_have_half_a_turn():
    rng = np.random.default_rng(0)
    degrees = rng.normal(170, 10, (300, 1)) + 180 * rng.integers(2, size=(300, 1))
    found = density(degrees, manifold="circle", symmetry="axial")
    angles, percent = found.figure().axes[0].lines[0].get_data()
    assert np.trapezoid(percent, angles) == pytest.approx(100, rel=0.01) and angles.min() == 0
    assert len(found.tables["peaks"]) == 1 and angles[percent.argmax()] == pytest.approx(170, abs=5)


def test_a_cubic_texture_has_one_peak_and_the_poles_of_a_cube():
    rng, cube = np.random.default_rng(0), Rotation.create_group("O")
    turns = Rotation.from_rotvec(rng.normal(0, 0.06, (100, 3))) * cube[rng.integers(24, size=100)]
    found = density(turns.as_quat(), manifold="so3", rotation="xyzw", symmetry="cubic")
    assert len(found.tables["peaks"]) == 1
    assert [ax.get_title() for ax in found.figure().axes[:3]] == ["<100>", "<110>", "<111>"]
    diagonals = found.grid[found.grid["axis"] == "111"]
    near = abs(abs(diagonals["elevation"]) - np.degrees(np.arcsin(3**-0.5))) < 12
    assert diagonals["share"][near].sum() > 0.9  # an even spread would give 0.34


def test_the_sky_is_seen_from_inside():
    degrees = [300, -20] + np.random.default_rng(0).normal(0, 1, (200, 2))
    found = density(pd.DataFrame(degrees, columns=["ra", "dec"]))
    ra, dec = re.search(r"ra = (\S+)°, dec = −(\S+)°", found.findings[1]).groups()
    assert (float(ra), float(dec)) == pytest.approx((300, 20), abs=0.7)
    ax = found.figure().axes[0]
    across = ax.transData.transform([(x, 0) for x in ax.get_xticks()])[:, 0]
    names = [float(label.get_text()[:-1]) for label in ax.get_xticklabels()]
    assert np.corrcoef(across, names)[0, 1] < -0.99 and "square degrees" in found.findings[0]


def test_coarse_angles_repeat_the_warning():
    degrees = 45 * np.round(np.degrees(stats.vonmises(4).rvs((500, 1), random_state=0)) / 45)
    assert "Warning: the angles are rounded to 45°" in repr(density(degrees, manifold="circle"))


@pytest.mark.parametrize(
    ("text", "manifold", "weights", "columns"),
    [
        ("n,phi,psi / 2,10,20 / 0,30,40", "torus", "n", ("phi", "psi")),
        ("2,10,20 / 0,30,40", "sphere", 0, ("1", "2")),
        ("phi1,Phi,phi2,n / 10,20,30,2 / 30,40,50,0", "so3", "n", ("phi1", "Phi", "phi2")),
    ],
)
def test_weights_are_no_coordinate(tmp_path, text, manifold, weights, columns):
    points = read(tmp_path, text, manifold, weights=weights)
    assert (points.columns, points.weights.tolist()) == (columns, [2, 0])


@pytest.mark.parametrize(
    ("rows", "weights", "message"),
    [
        ("10,20,1 / 30,40,-2", "n", "line 3, column 'n': the weight -2 is negative"),
        ("10,20,1 / 30,40,", "n", "line 3, column 'n': a blank"),
        ("10,20,1 / 30,40,many", "n", "line 3, column 'n': 'many'"),
        ("10,20,0 / 30,40,0", "n", "the weights in 'n' are all 0"),
        ("10,20,1 / 30,40,2", "m", "no column 'm' for weights"),
        ("10,20,1 / 30,40,2", "lat", "'lat' is a coordinate"),
        ("10,20,1 / 30,40,2", "1:3", "weights must name one column"),
    ],
)
def test_bad_weights_are_named(tmp_path, rows, weights, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, f"lat,lon,n / {rows}", "sphere", weights=weights)


@pytest.mark.parametrize(
    ("first", "columns", "second"),
    [
        ("phi,psi,n / 10,20,1", "phi,psi", "x,PSI,phi / 5,20,10"),
        ("phi,psi,n / 10,20,1", "0,1", "psi,phi / 20,10"),
        ("phi,psi,n / 10,20,1", "phi,psi", "10,20"),
        ("1.5,20,10", "2,1", "7.5,20,10"),
        ("1.5,20,10", "2,1", "10,20"),
        ("10,20,1.5", "0,1", "id,a,b / 7,10,20"),
    ],
)
def test_a_second_file_gives_the_same_angles_in_the_same_order(tmp_path, first, columns, second):
    like = read(tmp_path, first, "torus", columns=columns)
    np.testing.assert_allclose(read(tmp_path, second, "torus", like=like).values, like.values)


def test_a_second_file_that_does_not_match(tmp_path):
    like = read(tmp_path, "phi,psi / 10,20", "torus")
    with pytest.raises(InputError, match=r"at.csv: it has 3 columns.*\(phi, psi\)"):
        read(tmp_path, "a,b,c / 10,20,30", "torus", "at.csv", like=like)
