import re

import numpy as np
import pytest

from manifold_book.site.sources import default_root

ROOT = default_root()


def test_the_readme_example_finds_the_arc():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    exec(code, names := {})
    angles = np.linspace(0, 3, 50)
    assert names["curve"].converged
    assert names["curve"].length == pytest.approx(3, rel=0.01)
    np.testing.assert_allclose(names["path"].T, [np.cos(angles), np.sin(angles)], atol=0.02)


def test_the_readme_links_to_files_that_exist():
    targets = re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text("utf-8"))
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []
