import json
from pathlib import Path

import GPy
import numpy as np
import pytest

from lib.geometry import InputError, length, line
from lib.stochastic import GPMetric, restore_gplvm

STORED = Path(__file__).with_name("stored")


@pytest.mark.skipif(GPy.__version__ < "1.16", reason="GPy cannot read what a later GPy wrote")
@pytest.mark.parametrize("name", ["format_1", "format_2_exact", "format_2_sparse"])
def test_a_model_that_an_earlier_release_wrote_opens_whole(name):
    """Each was fitted to 12 points of a helix of radius 10, over 3 radians, with noise of 0.1."""
    path = STORED / f"{name}.json"
    loaded = GPy.core.GP.load_model(str(path))
    restored = restore_gplvm(loaded)
    for model in loaded, restored:
        metric = GPMetric(model)
        np.testing.assert_allclose(metric.decode(metric.points), model.Y, atol=0.3)
        span = length(metric, line(*metric.points[[0, -1]]))
        assert span == pytest.approx(30 * np.sqrt(2), rel=0.01)
    stored, written = json.loads(path.read_text()), restored.to_dict()
    for part in "class", "X", "Y", "mean_function":
        assert written[part] == stored[part]
    assert restored.log_likelihood() == pytest.approx(loaded.log_likelihood())


def test_gpy_itself_is_left_as_it_is():
    for owner in GPy.core.GP, GPy.mappings.Constant, GPy.models.SparseGPLVM:
        modules = [getattr(member, "__module__", None) or "" for member in vars(owner).values()]
        assert not [module for module in modules if module.startswith("lib.")]


def test_another_kind_of_model_is_not_restored():
    with pytest.raises(InputError, match="a model that fit_gplvm made"):
        restore_gplvm(GPy.models.GPRegression(np.eye(2), np.eye(2)))
