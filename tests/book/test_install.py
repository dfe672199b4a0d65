"""The book as someone without a clone meets it. These take minutes: `make test-install`."""

import json
import os
import subprocess
import sys

import pytest

from manifold_book.site.sources import default_root

pytestmark = pytest.mark.install
ROOT = default_root()


@pytest.fixture
def call(tmp_path):
    """Run a program of a new environment, in a folder outside the checkout."""
    programs = tmp_path / "env/bin"
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    uv = [sys.executable, "-m", "uv"]
    subprocess.run([*uv, "venv", "--seed", "--python", sys.executable, programs.parent], check=True)
    locked = ["--python", programs / "python", "-r", ROOT / "requirements.txt"]
    subprocess.run([*uv, "pip", "install", "--quiet", *locked], check=True)

    def call(program, *arguments):
        command = [programs / program, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    return call


def test_from_a_wheel(call, tmp_path):
    call("pip", "wheel", "--no-deps", ROOT)
    call("pip", "install", *tmp_path.glob("manifold_book-*.whl"))
    assert str(tmp_path) in call("python", "-c", "import lib; print(lib.__file__)")
    call("manifold-book", "build", "-o", "site")
    assert (tmp_path / "site/html/book/chapters/expected_length.html").exists()
    rows = json.loads(call("manifold-book", "claims", "--json", "--from", "site"))
    assert {row["rerun"]["passed"] for row in rows} == {True}
    call("manifold-book", "copy", "mine")
    call("jupyter-book", "build", "mine", "--warningiserror")
    call("papermill", "mine/book/recipes/projection.ipynb", "out.ipynb", "-p", "eps", "0.3")
    assert (tmp_path / "results/projected.npy").exists()


def test_from_git(call, tmp_path):
    call("pip", "install", f"git+{ROOT.as_uri()}")
    call("manifold-book", "run", "eigenmap", "-o", "out")
    assert (tmp_path / "out/embedding.csv").exists()
    call("manifold-book", "copy", "mine")
    assert (tmp_path / "mine/book/references.bib").exists()
