import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from lib.geometry import Sphere
from lib.learning import ManifoldKDE, RandomProjection, intrinsic_dimension
from lib.study import read_locations, read_on_manifold, read_points

VALUES = Sphere(2).sample(200, rng=0)


def test_estimators_take_points():
    points = read_points(VALUES)
    assert repr(intrinsic_dimension(points)) == repr(intrinsic_dimension(VALUES))
    kde = ManifoldKDE(Sphere(2), bandwidth=0.5)
    expected = kde.fit(VALUES).score_samples(VALUES)
    np.testing.assert_array_equal(kde.fit(points).score_samples(points), expected)
    projection = RandomProjection(n_components=2, random_state=0)
    np.testing.assert_array_equal(*map(projection.fit_transform, (points, VALUES)))


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, pd.DataFrame, sparse.csc_matrix])
def test_data_in_memory(form):
    points = read_points(form(VALUES), columns="1:3", labels=np.arange(200) % 2)
    np.testing.assert_array_equal(points, VALUES[:, 1:])
    assert (points.path, points.labels[:3].tolist()) == (None, ["0", "1", "0"])


def test_a_frame_is_read_by_its_names():
    frame = pd.DataFrame({"town": ["a", "b"], "lon": [90, 0], "lat": [0, 90], "id": [7, 8]})
    points = read_locations(frame, ids="town")
    np.testing.assert_allclose(points, [[0, 1, 0], [0, 0, 1]], atol=1e-15)
    assert (points.ids, points.named_ids) == (("town", "id"), ("town",))
    _, angles = read_on_manifold(frame["lon"], "circle")
    np.testing.assert_allclose(angles, [[np.pi / 2], [0]])


def test_warnings_are_objects_and_notes():
    points = read_points([[1.5, 2], [np.nan, 1], [3, 5]], drop_incomplete=True)
    points = pickle.loads(pickle.dumps(points))
    (warning,) = points.warnings
    assert str(warning).startswith("1 of 3 rows")
    assert (points.notes, points.remarks) == ((f"Warning: {warning}",), ())


def test_unit_vectors_load_no_reader():
    code = "from lib.study import unit_vectors; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "lib.study.readers"} & set(loaded)
