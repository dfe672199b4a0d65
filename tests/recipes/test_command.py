"""Each recipe once through the command: its page, its files, and what they give away."""

import inspect
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import manifold_book
from manifold_book.cli import main
from manifold_book.site.sources import default_root, notebooks, parameters, read_notebook

RECIPES = notebooks(default_root(), ["recipes"])
ODD = ["<script>a</script>", r"$\x$ =b"]
OPTIONS = {
    "projection": {},
    "eigenmap": {"n_components": 2},
    "distances": {"latent_dim": 1, "pairs": "0:9"},
    "density": {"manifold": "torus", "unit": "degrees"},
}


@pytest.mark.parametrize("name", RECIPES)
def test_a_notebook_hands_every_parameter_to_its_function(name):
    keywords = inspect.signature(getattr(manifold_book, name)).parameters
    declared = parameters(RECIPES[name])
    assert {k: p.default for k, p in declared.items()} == {
        k: p.default for k, p in keywords.items()
    }
    code = "".join(
        line for cell in read_notebook(RECIPES[name])["cells"] for line in cell["source"]
    )
    assert [key for key in list(keywords)[1:] if f"    {key}={key},\n" not in code] == []


def test_the_recipes_load_neither_gpy_nor_torch_nor_pyplot():
    script = "import sys; from manifold_book import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"GPy", "torch", "matplotlib.pyplot"} & set(loaded)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_report_opens_with_the_answer_and_holds_only_what_was_named(recipe, tmp_path):
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2.5, 80)
    arc = 50 * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.1, (80, 2))
    table = pd.DataFrame(arc).add_prefix("<i>$").assign(kind=np.resize(ODD, 80))
    table["tag"] = [f"tag-{i}" for i in range(80)]
    table["patient_id"] = [f"secret-{i}@example.org" for i in range(80)]
    table.iloc[3, 0] = -999
    (data := tmp_path / "private folder/my & <b>data.csv").parent.mkdir()
    table.to_csv(data, sep=";", decimal=",")
    options = {"data": data, "labels": "kind", "ids": "tag", "missing": "-999,-99"}
    options |= {"drop_incomplete": "true"} | OPTIONS[recipe]
    arguments = [word for key, value in options.items() for word in ("-p", key, str(value))]
    assert main(["run", recipe, *arguments, "-o", str(results := tmp_path / "results")]) == 0

    html = (results / f"{recipe}.html").read_text()
    page = BeautifulSoup(html, "html.parser")
    assert not page.select(".report :is(b, i, script)")
    report = " ".join(part.text for part in page.select(".report"))
    assert "Read 79 rows from my & <b>data.csv" in report and "Columns used: <i>$0" in report
    assert "Labels are from kind" in report
    assert "The theory is in the book's “" in " ".join(page.text.split())
    figure, findings = page.select("div.cell")[:2]
    assert figure.select(".plot > svg") and len(findings.select(".findings > p")) >= 3
    assert len(page.select(".cell_input")) == len(page.select(".method:not([open]) .cell_input"))

    assert "tag-79" in html
    for file in results.iterdir():
        content = file.read_bytes()
        assert b"private folder" not in content and str(tmp_path).encode() not in content
        assert (b"secret-" in content) == (file.name == "points.csv")
    saved = pd.read_csv(results / "points.csv")
    assert saved["row"].tolist() == list(range(80))
    assert saved["kind"].tolist() == table["kind"].tolist()
    assert saved.iloc[:, -1].isna().tolist() == [row == 3 for row in range(80)]
