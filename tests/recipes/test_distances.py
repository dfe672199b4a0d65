"""From a table to the reported distance, on shapes whose distances are known."""

import json
import re

import GPy
import numpy as np
import pandas as pd
import pytest

from lib.atlas import NotASurface
from lib.geometry import InputError, geodesic
from lib.stochastic import GPMetric
from manifold_book import distances
from tests.atlas import surfaces

ANGLES = np.random.default_rng(0).uniform(0, 2.5, 90)
ARC = pd.DataFrame({"x": 10 * np.cos(ANGLES), "y": 10 * np.sin(ANGLES)})
ARC += np.random.default_rng(1).normal(0, 0.02, ARC.shape)
ALONG_ARC = 10 * abs(ANGLES[:, None] - ANGLES)
QUICK = {"method": "gplvm", "latent_dim": 1, "init": "isomap", "n_fits": 1}


@pytest.mark.parametrize("shape", [surfaces.sphere, surfaces.swiss_roll])
def test_from_a_file_to_the_reported_distance(shape, tmp_path):
    rng = np.random.default_rng(0)
    sample = surfaces.observed(shape(800, rng), rng)
    pd.DataFrame(sample.points).add_prefix("c").to_csv(tmp_path / "data.csv", index=False)
    result = distances(tmp_path / "data.csv", pairs="0:1", max_points=60)  # a quick picture
    result.save(tmp_path)
    found, errors = (np.load(tmp_path / f"{name}.npy") for name in ("distances", "distance_errors"))
    truth = sample.distances()
    assert (surfaces.relative_errors(found, truth) < [0.015, 0.06]).all()
    assert np.mean(abs(found - truth) <= 2 * errors) > 0.85
    value, error = map(float, re.search(r"is (\S+) ± (\S+)\.$", result.findings[0]).groups())
    assert abs(value - truth[0, 1]) < 4 * error < 0.2 * truth.mean()
    assert result.method == "atlas" and "surface of 2 dimensions" in result.findings[1]
    path = pd.read_csv(tmp_path / "paths.csv").filter(like="decoded").to_numpy()
    steps = np.linalg.norm(np.diff(path, axis=0), axis=1)
    np.testing.assert_allclose(steps, truth[0, 1] / 20, rtol=0.1)


def test_pieces_are_infinitely_far_apart_and_a_few_rows_reach_all(monkeypatch, tmp_path):
    monkeypatch.setattr("manifold_book.recipes.latent._MOST_SEARCHED", 10)
    angles = np.linspace(0, 2.5, 150)
    arc = np.column_stack([np.cos(angles), np.sin(angles)])
    Y = np.vstack([arc, arc + 5]) + np.random.default_rng(0).normal(0, 0.002, (300, 2))
    result = distances(Y, from_rows=[0], pairs="0:299,0:0", latent_dim=1, max_points=60)
    np.testing.assert_allclose(result.distances, [[*angles, *[np.inf] * 150]], atol=0.02)
    assert result.points["piece"].nunique() == 2 and "infinite" in result.findings[0]
    assert result.points["residual"].median() < 0.005  # fitted rows are 0.08 apart
    result.show()
    result.save(tmp_path)
    (warning,) = distances(Y[:9], model=tmp_path / "model.json", pairs="0:1").warnings
    assert "set method to atlas" in str(warning)


def test_the_gplvm_measures_what_the_atlas_refuses():
    result = distances(ARC[:15], latent_dim=1, rows="0:3")
    assert result.findings[0].startswith("The GPLVM measured, since 15 distinct rows are too few")
    assert (abs(result.distances - ALONG_ARC[:3, :3]) < 0.02 * ALONG_ARC.max()).all()
    with pytest.raises(NotASurface, match="set method to auto"):
        distances(ARC[:15], method="atlas")


def test_the_gplvm_along_an_arc_and_its_files(tmp_path):
    result = distances(ARC, **QUICK | {"n_fits": 3}, max_points=50, max_distances=6, pairs="0:7")
    assert "raise max_distances" in result.findings[2]
    result.save(tmp_path)
    rows = pd.read_csv(tmp_path / "distance_rows.csv")["row"].to_numpy()
    matrix, errors = (np.load(tmp_path / f"{n}.npy") for n in ("distances", "distance_errors"))
    np.testing.assert_allclose(matrix, ALONG_ARC[np.ix_(rows, rows)], atol=0.2)
    assert errors.shape == (6, 6) and 0 < errors.max() < 0.2
    in_matrix = result.points.dropna()
    assert (list(in_matrix["row"]), list(in_matrix["matrix_row"])) == (list(rows), list(range(6)))

    metric = GPMetric(GPy.core.GP.load_model(str(tmp_path / "model.json")), variance_weight="auto")
    latent = pd.read_csv(tmp_path / "latent.csv").to_numpy()
    np.testing.assert_allclose(metric.decode(latent), ARC, atol=0.2)
    assert geodesic(metric, *latent[rows[:2]]).length == pytest.approx(matrix[0, 1], rel=1e-4)
    path = pd.read_csv(tmp_path / "paths.csv")
    along = np.arctan2(path["decoded_2"], path["decoded_1"])
    np.testing.assert_allclose(along, np.linspace(ANGLES[0], ANGLES[7], 21), atol=0.02)
    assert result.findings[0].startswith("From row 0 to row 7") and "±" in result.findings[0]


def test_the_gplvm_from_a_few_rows_to_all(monkeypatch):
    monkeypatch.setattr("manifold_book.recipes.latent._BLOCK", 40)
    result = distances(ARC, **QUICK, from_rows="5,2")
    np.testing.assert_allclose(result.distances, ALONG_ARC[[2, 5]], atol=0.2)
    np.testing.assert_array_equal(result.points["distance_from_5"], result.distances[1])
    assert np.isnan(result.errors).all()


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "standardized"])
def saved(request, tmp_path_factory):
    """A run on the first 70 rows, its model.json, and that file with no names or scales."""
    folder = tmp_path_factory.mktemp("model")
    first = distances(ARC[:70], **QUICK | {"n_fits": 2}, standardize=request.param, rows="0:4")
    first.save(folder)
    bare = json.loads((folder / "model.json").read_text()) | {"Y_metadata": None}
    (folder / "bare.json").write_text(json.dumps(bare))
    return first, folder / "model.json", folder / "bare.json"


def test_a_saved_model_knows_its_columns_its_scales_and_its_rows(saved):
    first, model, _ = saved
    later = distances(ARC[["y", "x"]].iloc[[0, 1, 2, 3, 80]], model=model)
    np.testing.assert_array_equal(later.points["latent_1"][:4], first.points["latent_1"][:4])
    np.testing.assert_allclose(later.distances[:4, :4], first.distances, rtol=1e-4)
    np.testing.assert_allclose(
        later.errors[:4, :4], first.errors, atol=1e-3 * first.distances.max()
    )
    if first.data.scaling is None:
        np.testing.assert_allclose(later.distances[4, :4], ALONG_ARC[80, :4], atol=0.2)
    assert later.method == "gplvm" and "model.json" not in later.files
    with pytest.raises(InputError, match="needs columns .*: y"):
        distances(ARC.rename(columns={"y": "z"}), model=model)


def test_a_model_without_names_or_scales_opens_and_is_checked_by_its_data(saved):
    first, _, bare = saved
    options = {"model": bare, "standardize": first.data.scaling is not None}
    again = distances(ARC[:70], rows="0:4", **options)
    np.testing.assert_allclose(again.distances, first.distances, rtol=1e-4)
    with pytest.raises(InputError, match="does not record"):
        distances(ARC[["y", "x"]][:70], **options)
    with pytest.raises(InputError, match="does not record"):
        distances(ARC[70:] * 2.54, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": "3"}, "set from_rows"),
        ({"method": "isomap"}, "method must"),
        ({"variance_weight": "heavy"}, "variance_weight must"),
        ({"max_distances": 1}, "max_distances must"),
        ({"model": __file__}, "not a saved model"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        distances(ARC, **options)
