import pytest

from manifold_book.reports.results import RESULTS_VARIABLE


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(RESULTS_VARIABLE, str(tmp_path))
    return tmp_path
