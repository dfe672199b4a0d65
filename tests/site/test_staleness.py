import shutil

import pytest

from manifold_book.site.sources import LIBRARY, TOOL, default_root, notebooks
from manifold_book.site.staleness import fingerprint

EVERYTHING = set(notebooks(default_root()))
RECIPES = set(notebooks(default_root(), ["recipes"]))
ON_SAMPLES = {"random_projections", "laplacian_convergence", "density_rates"}


@pytest.fixture
def stale_after_editing(tmp_path, monkeypatch):
    # Listing what is installed is slow, and nothing here changes it.
    monkeypatch.setattr("manifold_book.site.staleness.distributions", list)
    for package in LIBRARY, TOOL:
        shutil.copytree(package, tmp_path / package.name)
    shutil.copytree(default_root() / "book", tmp_path / "book")
    for name in "_toc.yml", "requirements.txt":
        shutil.copy(default_root() / name, tmp_path)

    def fingerprints():
        paths = notebooks(tmp_path)
        return {name: fingerprint(path, tmp_path, tmp_path) for name, path in paths.items()}

    def stale(edited):
        before = fingerprints()
        (tmp_path / edited).write_bytes((tmp_path / edited).read_bytes() + b"\n")
        return {name for name, after in fingerprints().items() if after != before[name]}

    return stale


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edited", "stale"),
    [
        ("manifold_book/cli.py", set()),
        ("manifold_book/recipes/density.py", RECIPES),
        ("lib/study/readers/points.py", RECIPES),
        ("book/index.md", set()),
        ("book/chapters/density_rates.ipynb", {"density_rates"}),
        ("lib/geometry/manifolds/sphere.py", EVERYTHING),  # through `study`, if in no other way
        ("lib/study/style.py", EVERYTHING),
        ("requirements.txt", EVERYTHING),
    ],
)
def test_an_edit_reruns_what_depends_on_it(stale_after_editing, edited, stale):
    assert stale_after_editing(edited) == stale


def test_the_two_halves_do_not_rerun_each_other(stale_after_editing):
    stale = stale_after_editing("lib/stochastic/gplvm/fit.py")
    assert {"expected_length", "distances"} <= stale
    assert not stale & ON_SAMPLES
    assert stale_after_editing("lib/learning/__init__.py") >= ON_SAMPLES
