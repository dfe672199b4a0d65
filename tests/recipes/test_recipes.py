"""Each recipe on a file whose answer is known, through the command."""

import GPy
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy import sparse, stats
from scipy.spatial.distance import pdist

from lib.geometry import geodesic
from lib.stochastic import GPMetric
from manifold_book.cli import main

ODD = ["<script>a</script>", r"$\x$ =b"]


def opens_with_the_answer(page):
    figure, findings = page.select("div.cell")[:2]
    assert figure.select(".plot > svg") and len(findings.select(".report > p")) == 3
    assert not [p for p in page.select(".report > p") if p.text.startswith("Warning:")]
    assert len(page.select(".cell_input")) == len(page.select(".method:not([open]) .cell_input"))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(recipe, values, **options):
        table = pd.DataFrame(values).add_prefix("<i>$")
        table.assign(kind=np.resize(ODD, len(table))).to_csv(
            "my & <b>data.csv", sep=";", decimal=","
        )
        options |= {"data": "my & <b>data.csv", "labels": "kind"}
        arguments = [word for key, value in options.items() for word in ("-p", key, str(value))]
        assert main(["run", recipe, *arguments]) == 0
        page = BeautifulSoup((tmp_path / f"results/{recipe}.html").read_text(), "html.parser")
        assert not page.select(".report :is(b, i, script)")
        report = " ".join(part.text for part in page.select(".report"))
        assert f"Read {len(table):,} rows from my & <b>data.csv" in report
        assert "Columns used: <i>$0" in report
        assert "Columns left out: column 0, kind" in report
        assert "The theory is in the book's “" in " ".join(page.text.split())
        saved = pd.read_csv(tmp_path / "results/points.csv") if recipe != "density" else None
        if saved is not None:
            assert saved["row"].tolist() == list(range(len(table)))
            assert saved["kind"].tolist() == list(np.resize(ODD, len(table)))
            opens_with_the_answer(page)
        return report

    return run


def test_projection_keeps_distances(run):
    X = np.random.default_rng(0).normal(size=(30, 2000))
    run("projection", X, eps=0.3)
    projected = np.load("results/projected.npy")
    assert projected.shape[1] < 200
    assert abs(pdist(projected) / pdist(X) - 1).max() <= 0.3
    saved = pd.read_csv("results/points.csv")
    np.testing.assert_array_equal(saved.filter(like="projected_"), projected)


def test_projection_of_the_sparse_kind_and_of_one_later_row(run, tmp_path):
    X = np.eye(30, 2000)
    report = run("projection", X, eps=0.3, kind="sparse", standardize=True)
    assert "The map is of the sparse kind" in report
    projected, model = np.load("results/projected.npy"), (tmp_path / "results/model.npz")
    assert abs(pdist(projected) / pdist(X / X[:, 0].std()) - 1).max() <= 0.3

    before = model.read_bytes()
    assert "Warning" not in run("projection", X[[7]], model="results/model.npz", seed=1)
    np.testing.assert_array_equal(np.load("results/projected.npy"), projected[[7]])
    assert model.read_bytes() == before


def test_eigenmap_of_a_circle(run):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 1500)
    run("eigenmap", 2 * np.column_stack([np.cos(angles), np.sin(angles)]), n_components=4)
    eigenvalues = pd.read_csv("results/eigenvalues.csv")["eigenvalue"]
    np.testing.assert_allclose(eigenvalues, np.array([1, 1, 4, 4]) / 4, rtol=0.05)
    embedding = pd.read_csv("results/embedding.csv")
    assert list(embedding["label"][:2]) == ODD
    found = np.arctan2(embedding["eigenfunction_2"], embedding["eigenfunction_1"])
    assert max(abs(np.exp(1j * (found + sign * angles)).mean()) for sign in (1, -1)) > 0.99


def test_density_on_a_torus_across_its_seam(run):
    law = stats.vonmises(kappa=4, loc=np.pi)
    angles = law.rvs((1500, 2), random_state=0)
    run("density", np.degrees(angles), manifold="torus")
    ratios = pd.read_csv("results/density.csv")["density"] / law.pdf(angles).prod(axis=1)
    assert np.median(abs(np.log(ratios))) < 0.2


def test_density_of_coarse_angles_repeats_the_warning(run):
    degrees = 45 * np.round(np.degrees(stats.vonmises(4).rvs((500, 1), random_state=0)) / 45)
    assert "Warning: the angles are rounded to 45°" in run("density", degrees, manifold="circle")


def test_distances_along_an_arc_and_the_saved_model(run):
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2.5, 90)
    arc = np.column_stack([np.cos(angles), np.sin(angles)]) * 10
    Y = arc @ np.linalg.qr(rng.normal(size=(8, 2)))[0].T + rng.normal(0, 0.02, (90, 8))
    report = run("distances", Y, latent_dim=1, init="isomap", max_points=50, max_distances=6)
    assert "raise max_distances" in report
    rows, distances = (
        pd.read_csv("results/distance_rows.csv")["row"],
        np.load("results/distances.npy"),
    )
    np.testing.assert_allclose(distances, 10 * abs(angles[rows] - angles[rows, None]), atol=0.2)
    metric = GPMetric(GPy.core.GP.load_model("results/model.json"))
    latent = pd.read_csv("results/latent.csv")[["latent_1"]].to_numpy()
    np.testing.assert_allclose(metric.decode(latent), Y, atol=0.2)
    in_matrix = pd.read_csv("results/points.csv").dropna()
    assert (list(in_matrix["row"]), list(in_matrix["matrix_row"])) == (list(rows), list(range(6)))
    assert geodesic(metric, *latent[rows[:2]]).length == pytest.approx(distances[0, 1], rel=1e-4)


def test_a_bad_file_gets_one_message_and_no_results(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "places.csv").write_text("lat,lon\n10,20\n120,30\n")
    assert main(["run", "density", "-p", "data", "places.csv"]) == 2
    errors = capsys.readouterr().err
    assert "places.csv: line 3, column 'lat'" in errors
    assert "Traceback" not in errors
    assert not (tmp_path / "results").exists()


def test_distances_of_chosen_rows_and_pairs_in_a_saved_model(run, tmp_path, capsys):
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2.5, 400)
    Y = 10 * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.02, (400, 2))
    report = run("distances", Y[:350], latent_dim=1, init="isomap")
    assert "fitted to all rows" in report and "In a second fit, half" in report
    expected = 10 * abs(angles[:, None] - angles)
    np.testing.assert_allclose(np.load("results/distances.npy"), expected[:350, :350], atol=0.2)

    before = (tmp_path / "results/model.json").read_bytes()
    report = run("distances", Y[350:], model="results/model.json", rows="9,2:4", pairs="0:7")
    assert (tmp_path / "results/model.json").read_bytes() == before
    assert "The saved model was used" in report
    assert list(pd.read_csv("results/distance_rows.csv")["row"]) == [2, 3, 9]
    rows = np.ix_([352, 353, 359], [352, 353, 359])
    np.testing.assert_allclose(np.load("results/distances.npy"), expected[rows], atol=0.2)
    path = pd.read_csv("results/paths.csv")
    assert path["distance"][0] == pytest.approx(expected[350, 357], abs=0.2)
    assert f"{path['distance'][0]:.4g}" in report
    along = np.arctan2(path["decoded_2"], path["decoded_1"])
    np.testing.assert_allclose(along, np.linspace(angles[350], angles[357], 21), atol=0.02)


@pytest.mark.parametrize(
    ("recipe", "result", "extra"),
    [
        ("projection", "projected.npy", []),
        ("eigenmap", "embedding.csv", ["-p", "n_components", "2"]),
        ("distances", "latent.csv", ["-p", "latent_dim", "1", "-p", "rows", "0,5,9"]),
        ("density", "density.csv", ["-p", "manifold", "so3", "-p", "rotation", "bunge"]),
    ],
)
def test_a_sparse_file_keeps_its_incomplete_row(recipe, result, extra, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    angles = np.random.default_rng(0).uniform(0, 2.5, 60)
    values = np.column_stack([50 * angles, np.cos(angles), np.sin(angles)])
    values[3, 1] = -999
    sparse.save_npz("data.npz", sparse.csr_array(values))
    options = [
        "-p",
        "data",
        "data.npz",
        "-p",
        "missing",
        "-999,-99",
        "-p",
        "drop_incomplete",
        "true",
    ]
    assert main(["run", recipe, *options, *extra]) == 0
    path = tmp_path / "results" / result
    table = np.load(path) if path.suffix == ".npy" else pd.read_csv(path).to_numpy()
    assert (len(table), np.flatnonzero(np.isnan(table).any(axis=1)).tolist()) == (60, [3])
    report = (tmp_path / f"results/{recipe}.html").read_text()
    assert ("drowns the rest" in report) == (recipe != "density")
    if recipe == "distances":
        assert pd.read_csv("results/distance_rows.csv")["row"].tolist() == [0, 5, 9]
