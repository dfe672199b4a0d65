"""Every exported name is described, linked and shown at work."""

import doctest
import inspect
import re
from importlib import import_module

import pytest

from manifold_book.site.extension.usage import users_of
from manifold_book.site.sources import default_root

PACKAGES = {
    name: import_module(f"lib.{name}")
    for name in ("geometry", "stochastic", "learning", "atlas", "study")
}
EXPORTED = {name: getattr(module, name) for module in PACKAGES.values() for name in module.__all__}
every_name = pytest.mark.parametrize("name", EXPORTED)


@pytest.mark.parametrize("package", PACKAGES)
def test_a_page_lists_and_describes_what_its_package_exports(package):
    page = (default_root() / f"book/manual/api/{package}.md").read_text(encoding="utf-8")
    listed = re.findall(r"^   (\w+)$", page, flags=re.M)
    described = re.findall(r"^\.\. auto(?:class|function|exception):: (\w+)", page, flags=re.M)
    assert sorted(listed) == sorted(described) == sorted(PACKAGES[package].__all__)


@every_name
def test_the_example_runs_with_only_its_own_imports(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MANIFOLD_BOOK_RESULTS", raising=False)
    docstring = inspect.cleandoc(EXPORTED[name].__doc__)
    assert "\nExamples\n--------\n" in docstring
    example = doctest.DocTestParser().get_doctest(docstring, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert attempted and not failed


@every_name
def test_options_are_named_and_results_are_exported(name):
    exported = EXPORTED[name]
    members = vars(exported).items() if inspect.isclass(exported) else [(name, exported)]
    for member_name, member in members:
        # `shortcuts` is how a manifold speaks to the estimators, and is not in the reference.
        is_public = not member_name.startswith("_") and member_name != "shortcuts"
        if is_public and inspect.isfunction(member):
            signature = inspect.signature(member)
            assert "options" not in signature.parameters
            returned = re.findall(r"lib\.[\w.]+\.(\w+)", str(signature.return_annotation))
            assert set(returned) <= set(EXPORTED), member_name


def test_a_name_links_to_the_notebooks_that_use_it():
    def users(name):
        return {path.stem for path in users_of(EXPORTED[name], default_root())}

    assert "random_projections" in users("distortion") & users("Distortion")
    assert "random_projections" not in users("GPMetric")
    assert "density_rates" in users("Manifold")
    # Another name for `rotated_views`, an error, and a helper of the readers.
    assert {name for name in EXPORTED if not users(name)} <= {
        "rotations",
        "ClaimsFailed",
        "restore_gplvm",
        "unit_vectors",
        "read_locations",
    }
