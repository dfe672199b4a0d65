import ast
import re
import subprocess
import sys

import pytest

from manifold_book.site.ledger import ledger, rows_of
from manifold_book.site.ledger_pages import pages
from manifold_book.site.sources import default_root, notebooks, parameters, read_notebook

ROOT = default_root()
CHAPTERS = notebooks(ROOT, ["chapters"])
every_notebook = pytest.mark.parametrize("path", notebooks(ROOT).values(), ids=lambda p: p.stem)


def code_cells(path):
    return [cell for cell in read_notebook(path)["cells"] if cell["cell_type"] == "code"]


@every_notebook
def test_every_cell_was_executed_cleanly(path):
    # nbval passes a notebook whose outputs were stripped.
    cells = code_cells(path)
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert outputs
    assert not [o for o in outputs if o["output_type"] == "error" or o.get("name") == "stderr"]
    assert not re.search(r"site-packages|ipykernel_\d|/tmp/|/home/", path.read_text("utf-8"))
    assert f"{path.parent.name}/{path.stem}\n" in (ROOT / "_toc.yml").read_text()


@every_notebook
def test_parameters_are_typed_and_explained(path):
    declared = parameters(path)
    assert "seed" in declared
    assert len(declared) == len(code_cells(path)[0]["source"])
    for parameter in declared.values():
        assert parameter.help
        assert type(parameter.default).__name__ == parameter.type


@every_notebook
def test_figures_have_a_caption_alt_text_and_folded_code(path):
    for cell in code_cells(path):
        if any("image/png" in output.get("data", {}) for output in cell["outputs"]):
            assert cell["metadata"]["mystnb"]["figure"]["caption"]
            assert cell["metadata"]["mystnb"]["image"]["alt"]
            assert {"hide-input", "remove-input"} & set(cell["metadata"]["tags"])


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_chapter_ends_by_summing_up_claims_that_hold(name):
    assert "".join(code_cells(CHAPTERS[name])[-1]["source"]) == "claims.summary()"
    assert {row["passed"] for row in rows_of(CHAPTERS[name])} == {True}


def test_ids_are_unique_and_errata_come_with_a_repair():
    rows = ledger(ROOT)
    assert len({row["id"] for row in rows}) == len(rows)
    repaired = tuple(row["id"] for row in rows if row["repair"])
    assert all(row["id"].startswith(repaired) for row in rows if row["kind"] == "erratum")


def test_every_claim_names_a_rival_and_its_evidence():
    assert not [row["id"] for row in ledger(ROOT) if not (row["rules_out"] and row["evidence"])]


def test_no_result_rests_on_an_identity_alone():
    def result_of(row):
        return tuple(row["id"].split("-")[:2])

    rows = ledger(ROOT)
    measured = {result_of(row) for row in rows if row["evidence"] != "identity"}
    assert [row["id"] for row in rows if result_of(row) not in measured] == []


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_chapter_has_one_slider_and_explains_its_functions(name):
    code = "\n".join("".join(cell["source"]) for cell in code_cells(CHAPTERS[name]))
    assert len(re.findall(r"^slider\(", code, flags=re.M)) == 1
    functions = [node for node in ast.parse(code).body if isinstance(node, ast.FunctionDef)]
    assert not [function.name for function in functions if not ast.get_docstring(function)]


def test_a_constant_that_is_off_by_a_fifth_would_fail():
    equalities = [row for row in ledger(ROOT) if row["relation"] == "equal" and row["expected"]]
    assert not [row["id"] for row in equalities if row["tolerance"] >= 0.17 * abs(row["expected"])]


def test_ledger_and_errata_pages_are_current():
    for name, text in pages(ROOT).items():
        assert (ROOT / name).read_text(encoding="utf-8") == text, "run `make update`"


def test_plain_papermill_reruns_a_chapter_with_other_parameters(tmp_path):
    options = [
        "-p",
        "seed",
        "11",
        "-p",
        "image_size",
        "30",
        "-p",
        "n_rotations",
        "40",
        "-p",
        "latent_dim",
        "3",
    ]
    command = [sys.executable, "-m", "papermill", CHAPTERS["expected_length"], "out.ipynb"]
    subprocess.run([*command, *options], cwd=tmp_path, check=True)
    rows = rows_of(tmp_path / "out.ipynb")
    assert {(row["seed"], row["passed"]) for row in rows} == {(11, True)}
    assert len(rows) == len(rows_of(CHAPTERS["expected_length"]))
