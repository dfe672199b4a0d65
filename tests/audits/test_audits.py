"""The audits themselves, on a chapter whose weak and strong claims are known."""

import json
import os
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from tests.audits.chapter import CHAPTERS, ROOT
from tests.audits.planted import find, mistakes

CELLS = [
    "from lib.geometry import length, line\nfrom lib.study import Claims\nclaims = Claims(seed=0)",
    "import numpy as np\ndef flat(z): return np.ones((len(z), 1, 1))",
    "five = length(flat, line([0], [5]))",
    "ten = 2 * five",
    "claims.equal('sharp', 'S.', ten, 10, rtol=0.01)",
    "claims.at_most('one-sided', 'S.', five, 5.1)",
    "five = 5\nclaims.equal('unrelated', 'S.', five, 5)",
]


@pytest.mark.slow
def test_a_mutant_fails_the_claims_downstream_of_it(tmp_path):
    path = tmp_path / "chapter.ipynb"
    nbformat.write(new_notebook(cells=list(map(new_code_cell, CELLS))), path)
    command = [sys.executable, "-m", "tests.audits.replay", path, "length"]
    printed = subprocess.check_output(command, cwd=ROOT, env=os.environ | {"THOROUGH": "1"})
    assert list(map(json.loads, printed.splitlines())) == [
        ["length × 0.9", ["sharp"], ""],
        ["length × 1.1", ["sharp", "one-sided"], ""],
        ["length trivial", ["sharp"], ""],
    ]


def test_each_planted_mistake_replaces_something_that_exists():
    assert {chapter for _, chapter in mistakes().values()} == set(CHAPTERS)
    for mistake, _ in mistakes().values():
        right, holders = find(mistake.replaces)
        assert callable(right) and holders
