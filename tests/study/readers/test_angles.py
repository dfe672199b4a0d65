import numpy as np
import pytest

from lib.study import read_locations, read_on_manifold, unit_vectors

SANTIAGO = unit_vectors(*np.radians([-33.4, -70.6]))
CRAB = unit_vectors(*np.radians([22 + 52 / 3600, 15 * (5 + 34 / 60 + 31.9 / 3600)]))
HALF, ROOT = 0.5, np.sqrt(3) / 2


@pytest.mark.parametrize(
    "text",
    [
        "lat,NS,lon,EW\n33.4,S,70.6,W",
        "33.4,S,70.6,W",
        "70.6,W,33.4,S",
        "lat,lon,lat_ref,lon_ref\n33.4,70.6,South,West",
        "Latitude (S),Longitude (°W)\n33.4,70.6",
        "Latitude (S),Longitude (W)\n-33.4,-70.6",
        "lon,lat\ndegrees_west,degrees_south\n70.6,33.4",
        "lat,side,lon\n-33.4,N,-70.6",
        "lat,lon\n33.4S,70.6 W",
        "lat,lon\nS33.40,W70.60",
        "70.6°W,33.4°S",
        "lat,lon\n33°24'00\"S,70° 36′ W",
        "lat,lon\n-33:24:00,-70:36",
        "# The longitude and latitude of a city\n-70.6 -33.4",
        "lon;lat\ndeg;deg\n-----;-----\n-70.6;-33.4",
        "#LON LAT\n#degE degN\n-70.6 -33.4",
        "#! FIELDS time lon lat\n#! SET min_lon -180\n0 -70.6 -33.4",
        "lat;lon\n-33.400;-70.600",
        "lat_rad,lon_rad\n-0.582939970,-1.232202452",
    ],
)
def test_every_way_to_write_a_location(saved, text):
    points = read_locations(saved(text))
    np.testing.assert_allclose(points[0], SANTIAGO, atol=1e-8)
    assert points.earth and not points.warnings


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("ra,dec\n83.6329167,22.0144444", {}),
        ("ra,dec\n83.6329167,22.0144444", {"columns": "ra,dec"}),
        ("pmra,ra_error,DEJ2000,RAJ2000\n1,2,22.0144444,83.6329167", {}),
        ("name,RA,Dec\nM1,05:34:31.9,+22:00:52", {}),
        ("RA,Dec\n05 34 31.9,+22 00 52", {}),
        ("RA Dec\n5h34m31.9s +22d00m52s", {}),
        ("RA (h),Dec (deg)\n5.57552778,22.0144444", {}),
        ("ra,dec\n5.57552778,22.0144444", {"unit": "hours"}),
        ("05:34:31.9,+22:00:52", {"unit": "hours"}),
        ("ra,dec,rarad,decrad\n83.6329167,22.0144444,1.46,0.38", {}),
        ("l,b\n83.6329167,22.0144444", {}),
    ],
)
def test_the_sky(saved, text, options):
    points = read_locations(saved(text), **options)
    np.testing.assert_allclose(points[0], CRAB, atol=1e-8)
    assert points.sky and not points.earth


def test_minus_zero_degrees_keeps_its_sign(saved):
    assert read_locations(saved("ra,dec\n12:00:00,-00:30:00"))[0, 2] == -np.sin(np.radians(0.5))


@pytest.mark.parametrize(
    ("text", "east_north_up", "symmetry"),
    [
        ("strike,dip\n0,30", [-HALF, 0, -ROOT], "axial"),  # it dips east, so its pole points west
        ("strike,dip,dip_quadrant\n0,30,W", [HALF, 0, -ROOT], "axial"),
        ("Dip,Dip Direction\n30,90", [-HALF, 0, -ROOT], "axial"),
        ("trend,plunge\n90,30", [ROOT, 0, -HALF], "axial"),
        ("trend,plunge\n270,-30", [ROOT, 0, -HALF], "axial"),
        ("dec,inc\n0,-30", [0, ROOT, HALF], None),
        ("azimuth,elevation\n90,30", [ROOT, 0, HALF], None),
        ("n,z,y,x\n7,0.8,0,0.6", [0.6, 0, 0.8], None),
        ("x,y,z,nx,ny,nz\n5,6,7,0.6,0,0.8", [0.6, 0, 0.8], None),
        ("0.6,0,0.8", [0.6, 0, 0.8], None),
    ],
)
def test_axes_and_directions(saved, text, east_north_up, symmetry):
    _, points = read_on_manifold(saved(text), "sphere")
    np.testing.assert_allclose(points[0], east_north_up, atol=1e-15)
    assert (points.symmetry, points.earth, points.sky) == (symmetry, False, False)


def test_planes_beside_their_locations(saved):
    path = saved("lat,lon,strike,dip\n10,20,0,30")
    assert read_on_manifold(path, "sphere")[1].columns == ("lat", "lon")
    for options in {"symmetry": "axial"}, {"columns": "strike,dip"}:
        np.testing.assert_allclose(read_on_manifold(path, "sphere", **options)[1][0, 0], -HALF)
    assert read_on_manifold(path, "circle", columns="strike")[1].symmetry == "axial"


@pytest.mark.parametrize(
    ("text", "manifold", "message"),
    [
        ("lat,lon\n0.9,-3.1\n-1.2,6", "sphere", "set unit to radians or degrees"),
        ("phi,psi\n1,2\n-3,0.5", "torus", "set unit to radians or degrees"),
        ("ra,dec\n5.5,22\n23.1,-60", "sphere", "set unit to hours or degrees"),
        ("05:34:31.9,+22:00:52", "sphere", "set unit"),
        ("lat,NS,lon,EW\n33,S,70,W\n-3,N,5,E", "sphere", "line 3.*marked N"),
        ("x,y,z\n0.6,0,0.8\n1,2,3", "sphere", "line 3 has length 3.74"),
        ("lat_deg,lat_min,lon_deg,lon_min\n33,24,70,36", "sphere", "minutes of arc"),
        ("wd\n10\n999\n200", "circle", "set missing to 999"),
        ("strike,dip\n10,120", "sphere", "line 2, column 'dip'"),
        ("".join(f"{t / 2},{t**3 % 97},50\n" for t in range(9)), "torus", "'0' rises.*ids"),
    ],
)
def test_what_is_open_is_refused(saved, text, manifold, message):
    with pytest.raises(ValueError, match=message):
        read_on_manifold(saved(text), manifold)


@pytest.mark.parametrize(
    "top", ["phi (rad),psi (rad)", "phi_rad,psi", "phi,psi\nrad,rad", "phi [radians],psi"]
)
def test_radians_by_name(saved, top):
    _, points = read_on_manifold(saved(f"{top}\n1,2\n3,0.5"), "torus")
    assert (points.values.tolist(), points.unit) == ([[1, 2], [3, 0.5]], "radians")


def test_angles_that_fill_one_turn_are_radians_and_a_second_file_follows():
    angles = np.random.default_rng(0).uniform(-np.pi, np.pi, (500, 2))
    _, points = read_on_manifold(angles, "torus")
    np.testing.assert_allclose(points, angles % (2 * np.pi))
    assert read_on_manifold([[1, 2]], "torus", like=points)[1].values.tolist() == [[1, 2]]


def test_points_of_the_compass(saved):
    _, points = read_on_manifold(saved("speed,from\n3,NNE\n4,W"), "circle", columns="from")
    np.testing.assert_allclose(points, [[np.pi / 8], [3 * np.pi / 2]])


def test_north_as_360_is_told_from_a_calm():
    assert read_on_manifold([0, 360], "circle")[1].values.tolist() == [[0], [2 * np.pi]]


def test_an_xvg_file_is_read_by_its_legends(saved):
    top = '# gmx\n@ xaxis  label "Time (ps)"\n@ yaxis  label "Angle (degrees)"\n@TYPE xy\n'
    legends = '@ s0 legend "phi 1"\n@ s1 legend "psi 1"\n'
    _, points = read_on_manifold(saved(f"{top}{legends} 0 1 2\n 10 3 4\n&\n", "a.xvg"), "torus")
    assert points.columns == ("phi 1", "psi 1")
    np.testing.assert_allclose(points, np.radians([[1, 2], [3, 4]]))
    bare = saved("0 10 20\n10 30 40\n", "a.xvg")
    assert read_on_manifold(bare, "torus")[1].columns == ("1", "2")
    rama = '@ xaxis label "Phi"\n@ yaxis label "Psi"\n-60 -45 ALA-2\n-120 130 GLY-3\n'
    assert read_on_manifold(saved(rama, "a.xvg"), "torus")[1].columns == ("Phi", "Psi")


def test_a_second_file_must_be_the_sky_too(saved):
    _, stars = read_on_manifold(saved("ra,dec\n05:34:31.9,+22:00:52"), "sphere")
    for text, message in ("83.6,22", "another kind"), ("ra,dec\n5.6,22", "set unit"):
        with pytest.raises(ValueError, match=message):
            read_on_manifold(saved(text), "sphere", like=stars)
