import csv

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from lib.study import Points, read_on_manifold, read_points
from manifold_book.reports.results import save_results
from manifold_book.reports.scatter import scatter_points


def test_labels_are_not_formulas_in_a_spreadsheet(folder):
    labels = np.array(["=1+1", "@a", "-b", "-1", 'c,"d"\ne', "é"])
    save_results(
        Points(labels, ()), {"a.csv": {"x": np.arange(6) / -3, "label": labels, "y": None}}
    )
    with open(folder / "a.csv", encoding="utf-8", newline="") as file:
        x, saved = zip(*csv.reader(file), strict=True)
    assert saved == ("label", "'=1+1", "'@a", "'-b", "-1", 'c,"d"\ne', "é")
    assert float(x[2]) == -1 / 3


def test_results_never_replace_the_input(folder):
    np.save(folder / "a.npy", np.eye(2))
    with pytest.raises(ValueError, match="overwrite the input"):
        save_results(read_points(folder / "a.npy"), {"b.json": {}, "a.npy": np.ones(1)})
    assert [path.name for path in folder.iterdir()] == ["a.npy"]
    np.testing.assert_array_equal(np.load(folder / "a.npy"), np.eye(2))


@pytest.mark.parametrize("extra", [0, 40])
def test_labels_are_drawn_as_written(extra):
    odd = [r"$\nonsense$", "_hidden"]
    labels = np.array(odd * 2 + [f"name {i}" for i in range(extra)])
    ax = Figure().subplots()
    scatter_points(ax, np.zeros((len(labels), 2)), labels)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == odd
    assert sum(len(group.get_offsets()) for group in ax.collections) == len(labels)


def test_three_ways_to_save_rotations_agree(tmp_path):
    turns = Rotation.random(5, rng=0)
    for header, values in {
        "x,y,z,w": turns.as_quat(),
        "qw,qx,qy,qz": turns.as_quat(scalar_first=True),
        "a,b,c": turns.as_rotvec(degrees=True),
    }.items():
        np.savetxt(tmp_path / "a.csv", values, "%.4f", ",", header=header)
        space, points = read_on_manifold(tmp_path / "a.csv", "so3")
        assert space.distance(points.values, turns.as_quat()).max() < 1e-3


def test_angles_wrap_and_a_doubtful_unit_is_queried(tmp_path):
    (tmp_path / "a.csv").write_text("a\n-1.5\n3\n")
    _, points = read_on_manifold(tmp_path / "a.csv", "circle", unit="radians")
    np.testing.assert_allclose(points.values[:, 0], [2 * np.pi - 1.5, 3])
    assert "is unit right?" in read_on_manifold(tmp_path / "a.csv", "circle")[1].notes[-1]


@pytest.mark.parametrize(
    ("manifold", "unit", "message"),
    [
        ("circle", "degrees", "one angle"),
        ("so3", "degrees", "not a unit quaternion"),
        ("plane", "degrees", "manifold must"),
        ("torus", "turns", "unit must"),
    ],
)
def test_points_that_do_not_fit_the_manifold(tmp_path, manifold, unit, message):
    (tmp_path / "a.csv").write_text("1,2,3,4\n5,6,7,8\n")
    with pytest.raises(ValueError, match=message):
        read_on_manifold(tmp_path / "a.csv", manifold, unit=unit)
