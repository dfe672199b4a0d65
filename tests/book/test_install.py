"""The book as someone without a clone meets it. `make test-install` runs these."""

import json
import os
import subprocess
import sys

import pytest

from manifold_book.site.sources import default_root, source_files

pytestmark = pytest.mark.install
ROOT = default_root()


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """The programs of a new environment, which has the locked packages, and so no PyTorch."""
    folder = tmp_path_factory.mktemp("env")
    uv = [sys.executable, "-m", "uv"]
    subprocess.run([*uv, "venv", "--seed", "--python", sys.executable, folder], check=True)
    locked = ["--python", folder / "bin/python", "-r", ROOT / "requirements.txt"]
    subprocess.run([*uv, "pip", "install", "--quiet", *locked], check=True)
    return folder / "bin"


@pytest.fixture
def call(programs, tmp_path):
    """Run one of them outside the checkout. Afterwards the project is uninstalled again."""
    unwanted = "PYTHONPATH", "PYTHONDONTWRITEBYTECODE"
    environment = {key: value for key, value in os.environ.items() if key not in unwanted}

    def call(program, *arguments):
        command = [programs / program, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    yield call
    call("pip", "uninstall", "--yes", "manifold-book")


def assert_a_copy_is_whole(call, folder):
    call("manifold-book", "copy", folder)
    assert source_files(folder) == source_files(ROOT)


def test_from_a_wheel(call, programs, tmp_path, tiny_book):
    call("pip", "wheel", "--no-deps", ROOT)
    call("pip", "install", *tmp_path.glob("manifold_book-*.whl"))
    assert str(programs.parent) in call("python", "-c", "import lib; print(lib.__file__)")
    assert_a_copy_is_whole(call, tmp_path / "mine")
    call("manifold-book", "build", "--source", tiny_book, "-o", "site")
    assert (tmp_path / "site/html/book/chapters/tiny.html").exists()

    call("manifold-book", "run", "random_decoders", "-o", "rerun")
    rows = json.loads(call("manifold-book", "claims", "--json", "--from", "rerun"))
    assert {row["rerun"]["passed"] for row in rows if row["rerun"]} == {True}
    call("papermill", "mine/book/recipes/projection.ipynb", "out.ipynb", "-p", "eps", "0.3")
    assert (tmp_path / "results/projected.npy").exists()


def test_from_git(call, tmp_path):
    call("pip", "install", f"git+{ROOT.as_uri()}")
    assert_a_copy_is_whole(call, tmp_path / "mine")
    call("manifold-book", "run", "eigenmap", "-o", "out")
    assert (tmp_path / "out/embedding.csv").exists()
