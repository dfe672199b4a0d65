"""Every exported name is described, linked and shown at work."""

import doctest
import inspect
import re
from importlib import import_module

import pytest

from manifold_book.site.extension.usage import PACKAGES, users_of
from manifold_book.site.sources import default_root

MODULES = list(map(import_module, PACKAGES))
EXPORTED = {name: getattr(module, name) for module in MODULES for name in module.__all__}
every_name = pytest.mark.parametrize("name", EXPORTED)


@pytest.mark.parametrize("module", MODULES, ids=PACKAGES)
def test_each_name_is_listed_and_has_a_page_of_its_own(module):
    topic = module.__name__.partition(".")[2] or "recipes"
    folder = default_root() / "book/manual/api" / topic
    listed = re.findall(r"^   (\w+)$", folder.with_suffix(".md").read_text("utf-8"), flags=re.M)
    directive = rf"^\.\. auto(?:class|function|exception):: {module.__name__}\.(\w+)"
    described = [re.findall(directive, page.read_text("utf-8"), re.M) for page in folder.iterdir()]
    assert sorted(listed) == sorted(name for (name,) in described) == sorted(module.__all__)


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
            returned = re.findall(r"\blib\.[\w.]+\.(\w+)", str(signature.return_annotation))
            assert set(returned) <= set(EXPORTED), member_name


def test_a_name_links_to_the_notebooks_that_use_it():
    def users(name):
        return {path.stem for path in users_of(EXPORTED[name], default_root())}

    assert "random_projections" in users("distortion") & users("Distortion")
    assert "random_projections" not in users("GPMetric")
    assert "density_rates" in users("Manifold")
    assert "latent_geodesics" in users("Geodesic")
    assert users("eigenmap") == {"eigenmap"}
