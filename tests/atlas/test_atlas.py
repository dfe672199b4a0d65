import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import vonmises_fisher
from sklearn.datasets import make_blobs

from lib.atlas import Atlas, NotASurface
from lib.geometry import InputError
from lib.study import load_photograph, rotated_views
from tests.atlas import surfaces
from tests.atlas.surfaces import SURFACES, long_pairs, observed, relative_errors

ROWS = np.arange(30)


def sample_of(surface, count=800, seed=0, **options):
    rng = np.random.default_rng(seed)
    return observed(surface(count, rng), rng, **options)


def fit(points, **options):
    return Atlas(random_state=0, **options).fit(points)


def assert_true_to(sample, median, tail):
    atlas = fit(sample.points)
    result, truth = atlas.distances(ROWS), sample.distances(ROWS)
    pairs = long_pairs(truth)
    assert atlas.dim_ == sample.dim
    assert not atlas.pieces_.any()
    assert np.all(relative_errors(result.distances, truth) <= [median, tail])
    assert np.mean(abs(result.distances - truth)[pairs] <= 2 * result.errors[pairs]) >= 0.85
    assert atlas.volume_ == pytest.approx(sample.volume, rel=0.1)
    return atlas, np.median(result.errors[pairs] / truth[pairs])


@pytest.fixture(scope="module")
def sphere():
    sample = sample_of(surfaces.sphere)
    return sample, fit(sample.points)


@pytest.mark.parametrize("noise, median, tail", [(0.01, 0.015, 0.06), (0.03, 0.035, 0.12)])
@pytest.mark.parametrize("name", SURFACES)
def test_distances_noise_and_volume_are_true(name, noise, median, tail):
    sample = sample_of(SURFACES[name], noise=noise)
    atlas, usual_error = assert_true_to(sample, median, tail)
    assert atlas.noise_ == pytest.approx(sample.noise, rel=0.05)
    assert usual_error < 3 * noise


@pytest.mark.parametrize("surface", [surfaces.swiss_roll, surfaces.trefoil])
def test_without_noise(surface):
    assert_true_to(sample_of(surface, noise=0), 0.005, 0.02)


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("is_flat", [False, True])
def test_paths_go_round_a_hole(noise, is_flat):
    rng = np.random.default_rng(0)
    sheet = surfaces.sheet_with_hole(800, rng)
    sheet = replace(sheet, points=sheet.coordinates) if is_flat else sheet
    assert_true_to(observed(sheet, rng, noise), 0.015, 0.04)


def test_views_on_a_turntable():
    assert_true_to(surfaces.turntable(72, np.random.default_rng(0)), 0.015, 0.02)


def test_the_lines_of_a_grid_are_not_taken_for_curves():
    t, height = np.meshgrid(np.linspace(1.5 * np.pi, 4.5 * np.pi, 30), np.linspace(0, 21, 30))
    assert_true_to(surfaces.roll_at(t.ravel(), height.ravel()), 0.005, 0.02)


@pytest.mark.parametrize("across, along", [(20, 20), (16, 24), (12, 30), (12, 42), (10, 60)])
def test_a_lattice_is_a_surface(across, along):
    angle, height = (
        x.ravel() for x in np.meshgrid(*(np.linspace(0, 2, n) for n in (across, along)))
    )
    points = np.column_stack([np.cos(angle), np.sin(angle), height])
    flat, atlas = np.column_stack([angle, height]), fit(points)
    errors = relative_errors(atlas.distances(ROWS).distances, cdist(flat[ROWS], flat))
    assert atlas.dim_ == 2 and np.all(errors <= [0.015, 0.06])


def test_a_photograph_that_turns_sharply_between_views():
    atlas = fit(rotated_views(load_photograph(size=32), 72))
    distances = atlas.distances([0]).distances[0]
    turned = np.minimum(np.arange(72), 72 - np.arange(72))
    np.testing.assert_allclose(distances[9:-8] / distances.max(), turned[9:-8] / 36, rtol=0.1)


def test_a_golden_spiral_on_a_sphere_is_a_surface():
    height, angle = np.linspace(-0.99, 0.99, 100), np.pi * (3 - np.sqrt(5)) * np.arange(100)
    across = np.sqrt(1 - height**2)
    points = np.column_stack([across * np.cos(angle), across * np.sin(angle), height])
    assert_true_to(surfaces.Sample(points, points, surfaces.great_circle, 2, 4 * np.pi), 0.01, 0.04)


def test_noise_wider_than_the_spacing():
    assert_true_to(sample_of(surfaces.trefoil, 4000, noise=0.03, columns=None), 0.035, 0.12)


def test_outliers_make_no_bridges():
    sample = sample_of(surfaces.swiss_roll)
    sample.points[-8:] += np.random.default_rng(1).normal(0, 2, (8, 30))
    assert_true_to(sample, 0.015, 0.06)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_and_origin_do_not_matter(sphere, unit):
    sample, atlas = sphere
    scaled = fit(unit * (sample.points + 100))
    expected, result = atlas.distances(ROWS), scaled.distances(ROWS)
    np.testing.assert_allclose(result.distances / unit, expected.distances, rtol=1e-6)
    np.testing.assert_allclose(result.errors / unit, expected.errors, rtol=1e-4)
    assert scaled.volume_ / unit**2 == pytest.approx(atlas.volume_)


def test_repeats_and_the_order_of_rows_do_not_matter(sphere):
    sample, atlas = sphere
    rows = np.random.default_rng(0).permutation(np.r_[:800, :300, :50])
    result = fit(sample.points[rows]).distances(ROWS).distances
    np.testing.assert_allclose(result, atlas.distances(rows[ROWS], to=rows).distances, atol=1e-9)


def test_distances_are_a_metric(sphere):
    result = sphere[1].distances(ROWS, to=ROWS)
    distances = result.distances
    np.testing.assert_allclose(distances, distances.T)
    np.testing.assert_allclose(result.errors, result.errors.T, rtol=1e-5)
    assert not distances.diagonal().any() and not result.errors.diagonal().any()
    assert np.all(distances[:, None] <= distances[..., None] + distances + 1e-12)


def test_nested_spheres_are_separate_pieces():
    rng = np.random.default_rng(0)
    points = np.vstack([surfaces.sphere(500, rng).points, 1.5 * surfaces.sphere(900, rng).points])
    atlas = fit(points + rng.normal(0, 0.01, points.shape))
    np.testing.assert_array_equal(atlas.pieces_, np.arange(1400) < 500)
    np.testing.assert_array_equal(np.isfinite(atlas.distances([0]).distances[0]), atlas.pieces_)
    assert atlas.volume_ == pytest.approx(4 * np.pi * (1 + 1.5**2), rel=0.05)
    with pytest.raises(InputError, match="separate pieces"):
        atlas.path(0, 600)


def test_a_path_lies_on_the_surface_and_has_the_distance_as_its_length(sphere):
    sample, atlas = sphere
    far = int(np.argsort(sample.distances([0])[0])[700])
    path = atlas.path(0, far)
    length = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    assert length == pytest.approx(atlas.distances([0], to=[far]).distances.item(), rel=0.005)
    np.testing.assert_allclose(np.linalg.norm(path, axis=1), 1, atol=0.01)
    np.testing.assert_allclose(path[[0, -1]], sample.points[[0, far]], atol=0.05)
    assert atlas.path(3, 3).shape == (1, 30)


@pytest.mark.parametrize("radius", [0.6, 1.05, 2.5])
def test_project_gives_the_nearest_point(radius):
    atlas = fit(sample_of(surfaces.sphere, columns=None).points)
    directions = surfaces.sphere(100, np.random.default_rng(1)).points
    misses = np.linalg.norm(atlas.project(radius * directions) - directions, axis=1)
    assert np.median(misses) < 0.01 and misses.max() < 0.1


def test_project_stops_at_an_edge():
    angles = np.linspace(0, np.pi / 2, 200)
    atlas = fit(np.column_stack([np.cos(angles), np.sin(angles)]))
    np.testing.assert_allclose(atlas.project([[0.7, -0.7]]), [[1, 0]], atol=0.1)


def test_the_density_has_mass_one_and_nears_the_truth():
    rng = np.random.default_rng(0)
    law = vonmises_fisher([0, 0, 1], 1.5)
    atlas = fit(law.rvs(3000, random_state=rng) + rng.normal(0, 0.01, (3000, 3)))
    nodes = surfaces.sphere(1500, rng).points
    error = np.exp(atlas.score_samples(nodes)) - law.pdf(nodes)
    assert abs(4 * np.pi * error.mean()) < 0.03
    assert 4 * np.pi * abs(error).mean() < 0.12  # the uniform density is off by 0.65


def test_a_uniform_density_stays_level_up_to_the_edge():
    sample = sample_of(surfaces.swiss_roll)
    density = np.exp(fit(sample.points).score_samples(sample.points))
    at_edge = abs(sample.coordinates[:, 1] - 10.5) > 9.5
    assert density[at_edge].mean() == pytest.approx(density[~at_edge].mean(), rel=0.15)


def no_surfaces():
    rng = np.random.default_rng(0)
    yield "cloud", rng.normal(size=(500, 30))
    yield "square in two columns", rng.uniform(size=(500, 2))
    yield "solid", rng.uniform(size=(500, 3)) @ np.eye(3, 20) + rng.normal(0, 0.01, (500, 20))
    yield "two clusters", make_blobs(600, 20, centers=2, random_state=0)[0]
    yield "many clusters", make_blobs(600, 20, centers=20, random_state=0)[0]
    yield "merged layers", sample_of(surfaces.swiss_roll, noise=0.1).points
    yield "thin roll", sample_of(surfaces.swiss_roll, 150).points
    yield "thin knot", sample_of(surfaces.trefoil, 60).points
    yield "thin torus", sample_of(surfaces.flat_torus, 80).points
    yield "ten rows", rng.normal(size=(10, 3))
    yield "one row, repeated", np.ones((100, 3))


@pytest.mark.parametrize("points", [pytest.param(p, id=name) for name, p in no_surfaces()])
def test_what_is_no_surface_is_refused(points):
    with pytest.raises(NotASurface, match="too few"):
        fit(points)


def test_dim_settles_a_region_that_fills_its_columns():
    sheet = surfaces.sheet_with_hole(800, np.random.default_rng(0))
    distances = fit(sheet.coordinates, dim=2).distances(ROWS).distances
    assert np.all(relative_errors(distances, sheet.distances(ROWS)) < [0.005, 0.02])


@pytest.mark.parametrize(
    "options", [{"dim": 0}, {"dim": 31}, {"dim": "two"}, {"n_neighbors": 2}, {"n_neighbors": 5}]
)
def test_a_bad_setting_is_named(sphere, options):
    with pytest.raises(InputError, match=next(iter(options))):
        fit(sphere[0].points, **options)


def test_bad_rows_are_named(sphere):
    sample, atlas = sphere
    for rows in [800], [0.5], "first":
        with pytest.raises(InputError, match="row numbers from 0 to 799"):
            atlas.distances(rows)
    with pytest.raises(InputError, match="NaN"):
        fit(np.where(sample.points > 0.4, np.nan, sample.points))
    with pytest.raises(InputError, match="features"):
        atlas.project(sample.points[:, :5])


def test_a_stored_atlas_reports_progress_and_gives_the_same(sphere):
    atlas, calls = pickle.loads(pickle.dumps(sphere[1])), []
    result = atlas.distances(ROWS, progress=lambda *call: calls.append(call))
    np.testing.assert_array_equal(result.distances, sphere[1].distances(ROWS).distances)
    assert calls[-1] == (30, 30)
