"""From a table to the reported distance, on shapes whose distances are known."""

import json

import GPy
import numpy as np
import pandas as pd
import pytest

from lib.geometry import InputError, geodesic
from lib.stochastic import GPMetric
from manifold_book import distances

ANGLES = np.random.default_rng(0).uniform(0, 2.5, 90)
ARC = pd.DataFrame({"x": 10 * np.cos(ANGLES), "y": 10 * np.sin(ANGLES)})
ARC += np.random.default_rng(1).normal(0, 0.02, ARC.shape)
ALONG_ARC = 10 * abs(ANGLES[:, None] - ANGLES)
QUICK = {"method": "gplvm", "latent_dim": 1, "init": "isomap", "n_fits": 1}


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
    first = distances(ARC[:70], **QUICK, standardize=request.param, rows="0:4")
    first.save(folder)
    bare = json.loads((folder / "model.json").read_text()) | {"Y_metadata": None}
    (folder / "bare.json").write_text(json.dumps(bare))
    return first, folder / "model.json", folder / "bare.json"


def test_a_saved_model_knows_its_columns_its_scales_and_its_rows(saved):
    first, model, _ = saved
    later = distances(ARC[["y", "x"]].iloc[[0, 1, 2, 3, 80]], model=model, n_fits=1)
    np.testing.assert_array_equal(later.points["latent_1"][:4], first.points["latent_1"][:4])
    np.testing.assert_allclose(later.distances[:4, :4], first.distances, rtol=1e-4)
    if first.data.scaling is None:
        np.testing.assert_allclose(later.distances[4, :4], ALONG_ARC[80, :4], atol=0.2)
    assert later.method == "gplvm" and "model.json" not in later.files
    with pytest.raises(InputError, match="needs columns .*: y"):
        distances(ARC.rename(columns={"y": "z"}), model=model)


def test_a_model_without_names_or_scales_opens_and_is_checked_by_its_data(saved):
    first, _, bare = saved
    options = {"model": bare, "n_fits": 1, "standardize": first.data.scaling is not None}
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
