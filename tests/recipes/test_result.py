"""What the results of all recipes share."""

import warnings

import matplotlib
import numpy as np
import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter
from scipy import sparse

from lib.geometry import InputError
from manifold_book import density, projection
from manifold_book.recipes.result import keeping_warnings

X = np.random.default_rng(0).normal(size=(20, 300))


def test_every_form_of_the_data_gives_the_same_result(tmp_path):
    np.save(tmp_path / "data.npy", X)
    expected = projection(X, eps=0.5).projected
    for data in tmp_path / "data.npy", pd.DataFrame(X), sparse.csr_array(X):
        np.testing.assert_allclose(projection(data, eps=0.5).projected, expected, atol=1e-12)


def test_points_is_the_table_that_is_saved(tmp_path):
    table = pd.DataFrame(X).assign(name=[f"n{i}" for i in range(20)])
    table.iloc[3, 5] = np.nan
    result = projection(table, eps=0.5, drop_incomplete=True)
    assert tmp_path / "points.csv" in result.save(tmp_path)
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "points.csv"), result.points, check_dtype=False
    )
    gaps = np.isnan(np.load(tmp_path / "projected.npy")).any(axis=1)
    assert np.flatnonzero(gaps).tolist() == [3]


def test_results_never_replace_the_input(tmp_path):
    np.save(tmp_path / "projected.npy", X)
    with pytest.raises(InputError, match="overwrite the input"):
        projection(tmp_path / "projected.npy", eps=0.5).save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["projected.npy"]
    np.testing.assert_array_equal(np.load(tmp_path / "projected.npy"), X)


def test_it_shows_itself_and_leaves_the_users_settings(capsys):
    result = projection(X, eps=0.5)
    matplotlib.get_backend()
    settings, formatter = dict(matplotlib.rcParams), warnings.formatwarning
    DisplayFormatter().format(result)
    shown = capsys.readouterr().out
    assert shown.startswith("<Figure") and result.findings[0] in shown and "Read 20 rows" in shown
    assert dict(matplotlib.rcParams) == settings and warnings.formatwarning is formatter
    with pytest.raises(InputError, match="one of projection, findings"):
        result.show("map")


def test_warnings_are_kept_as_objects():
    degrees = np.random.default_rng(0).normal(90, 20, (20, 1))
    with warnings.catch_warnings(action="error"):
        result = density(degrees, manifold="circle")
    (warning,) = result.warnings
    assert isinstance(warning, UserWarning) and "only 20 distinct points" in str(warning)
    assert f"Warning: {warning}." in repr(result)


def test_a_refusal_repeats_the_warnings_before_it():
    @keeping_warnings
    def recipe():
        warnings.warn("only 3 rows", stacklevel=1)
        raise InputError("too few")

    with pytest.raises(InputError, match="^too few\nWarning: only 3 rows.$"):
        recipe()
