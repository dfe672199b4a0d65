"""Files that could mean two things: each is read rightly, or gets a warning or a message."""

import numpy as np
import pandas as pd
import pytest

from lib.study import read_locations, read_on_manifold, read_points
from manifold_book.recipes.inputs import choose_rows

NOISE = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("xyz"))


def warnings_of(points):
    return " ".join(note for note in points.notes if note.startswith("Warning:"))


@pytest.mark.parametrize(
    ("text", "columns", "ids"),
    [
        ("NO,NO2,O3\n1,5,7\n2,4,9\n3,8,8\n", "NO NO2 O3", ""),
        ("CO,NO\n1,15\n7,4\n3,8\n", "CO NO", ""),
        ("NO,x\n1,5\n2,4\n3,8\n", "x", "NO"),
        ("No,x\n1,5\n4,4\n9,8\n", "x", "No"),
        ("cell_id,x\n1,5\n2,4\n3,8\n", "x", "cell_id"),
        ("id,x\n1.0,5\n2.0,4\n,8\n", "x", "id"),
        ("x,SampleID\n5,1\n4,2\n8,3\n", "x", "SampleID"),
        ("subject id,sampleid,x\n7,0,5\n7,1,4\n9,2,8\n", "x", "subject id sampleid"),
        ("lipid,acid,tube_id\n3,1,0.5\n1,5,0.25\n7,2,1\n", "lipid acid tube_id", ""),
        (",,x,y\n0,0,1.5,2\n0,1,3.5,4\n1,0,5.5,6\n", "x y", "0 1"),
        (",,0,1\na,0,1.5,2\na,1,3.5,4\nb,0,5.5,6\n", "0 1", "0 1"),
        ("level_0,level_1,x\n0,0,1.5\n0,1,3.5\n1,0,5.5\n", "x", "level_0 level_1"),
    ],
)
def test_ids_are_told_from_measurements(saved, text, columns, ids):
    points = read_points(saved(text))
    assert (" ".join(points.columns), " ".join(points.ids)) == (columns, ids)


def test_named_index_levels_get_a_warning_that_ids_settles(saved):
    levels = pd.MultiIndex.from_product([list("abcdefgh"), range(5)], names=["site", "visit"])
    path = saved(NOISE.set_axis(levels).to_csv())
    assert "'visit' counts up" in warnings_of(read_points(path))
    points = read_points(path, ids="site,visit")
    assert (points.columns, points.notes) == (("x", "y", "z"), ())
    assert points.others.iloc[7].tolist() == ["b", "2"]


def test_a_column_that_drowns_the_rest(saved):
    path = saved(NOISE.assign(time=np.arange(40) * 12.5, fixed=0.1).to_csv(index=False))
    assert "'time' holds" in warnings_of(read_points(path))
    points = read_points(path, standardize=True)
    np.testing.assert_allclose(points.values.std(axis=0), [1, 1, 1, 1, 0], atol=1e-12)
    assert warnings_of(points) == warnings_of(read_points(path, ids="time")) == ""


@pytest.mark.parametrize("code", [-9999.99, 999, -999.25, 99, 1e20, -32768])
def test_codes_for_missing_values(saved, tmp_path, code):
    table = NOISE.copy()
    table.loc[[3, 17], "y"] = code
    np.save(tmp_path / "single.npy", table.to_numpy(np.float32))
    for path, place in (saved(table.to_csv()), "lines 5, 19"), (tmp_path / "single.npy", "3, 17"):
        warning = warnings_of(read_points(path))
        assert place in warning
        advice = warning.split("set missing to ")[1].split(", ")[0]
        with pytest.raises(ValueError, match="drop_incomplete"):
            read_points(path, missing=advice)
        points = read_points(path, missing=advice, drop_incomplete=True)
        np.testing.assert_allclose(points.values, NOISE.drop([3, 17]), rtol=1e-6)


def test_999_among_its_like_is_a_value(saved):
    assert read_points(saved("x,y\n120,300\n999,850\n870,20\n455,610\n30,99\n")).notes == ()


@pytest.mark.parametrize("gap", [",", "n.d.,n.d.", "NA,3", "ND,ND", "low,<LOD"])
@pytest.mark.parametrize("place", [0, 1])
def test_an_incomplete_row_keeps_its_place(saved, gap, place):
    rows = ["1.5,2", "3.5,4", "5.5,6"]
    path = saved("\n".join(["x,y", *rows[:place], gap, *rows[place:]]))
    try:
        told = warnings_of(read_points(path))
    except ValueError as error:
        told = str(error)
    assert f"line {place + 2}" in told
    points = read_points(path, missing="ND,low,<LOD", drop_incomplete=True)
    assert points.columns == ("x", "y")
    assert (points.lines - 2).tolist() == points.rows.tolist()
    expected = np.insert([2.0, 4, 6], place, np.nan)
    np.testing.assert_array_equal(points.aligned(points.values)[:, 1], expected)


def test_labels_and_other_columns_follow_their_rows(saved):
    path = saved("id,x,kind\n007,1.5,a\n008,,b\n009,2.5,c\n")
    points = read_points(path, labels="kind", drop_incomplete="true")
    assert points.aligned(points.labels).tolist() == ["a", "", "c"]
    assert points.others["id"].tolist() == ["007", "008", "009"]
    assert choose_rows(points, "2,009,a").tolist() == [1, 1, 0]
    with pytest.raises(ValueError, match="left out as incomplete"):
        choose_rows(points, "1")


def test_a_row_that_may_be_commented_out_keeps_its_place(saved):
    points = read_points(saved("sample,x\n1,1.5\n#3,2\n# 3,2\n4,2.5\n"))
    assert points.rows.tolist() == [0, 2]
    assert "line 3" in warnings_of(points)


def test_a_gap_in_a_single_column_keeps_its_place(saved):
    assert read_points(saved('x\n1.5\n""\n2.5\n\n3.5\n\n')).rows.tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    "text",
    [
        "name,x,y\na,1,2\n#3,3,4\nb,5,6\n",
        "id,x,y\n1,1,2\n#3,3,4\n4,5,6\n",
        "# a note\nrun,x,y\n#1,1,2\n#2,3,4\n#3,5,6\n",
        "#1 1 2\n#2 3 4\n#3 5 6\n",
        "user,x,y\n@ann,1,2\n@bo,3,4\n@cy,5,6\n",
        '# made by gmx\n@    title "A"\n@ view 0.15, 0.15, 0.75\n@TYPE xy\n 1 2\n 3 4\n 5 6\n',
    ],
)
def test_rows_are_told_from_comments(saved, text):
    points = read_points(saved(text))
    assert points.values.tolist() == [[1, 2], [3, 4], [5, 6]]
    assert points.columns[-1] in ("y", "1", "2")


@pytest.mark.parametrize("below", ["1861,1920\n1874,1931", "1761,1790\n1674,1731"])
def test_years_above_years_are_a_point(saved, below):
    path = saved(f"1850,1900\n{below}\n")
    assert len(read_points(path).values) == 3
    assert read_points(path, header=True).columns == ("1850", "1900")


def test_header_settles_a_doubt(saved):
    path = saved("A title\n2019,2020\n1.5,2\n3.5,4\n")
    assert "set header" in read_points(path).notes[-1]
    assert read_points(path, header="false").values[0].tolist() == [2019, 2020]
    path = saved("0,1,2\n5,4,3\n7,7,1\n")
    assert [len(read_points(path, header=header).values) for header in (True, False)] == [2, 3]
    assert len(read_points(saved("# x y\n1 2\n3 4\n"), header=True).values) == 2


def test_a_point_that_may_be_a_thousands_mark(saved):
    with pytest.raises(ValueError, match="line 2, column 'a'.*thousands"):
        read_points(saved("a;b\n1.250;5\n2.300;1\n830;2\n"))
    for text in "a;b\n1.250;5\n2.300;1\n", "a\tb\n1.250\t5\n830\t2\n":
        assert "thousands" in warnings_of(read_points(saved(text)))
    for text in "a;b\n1.250;5\n0.300;1\n830;2\n", "a,b\n1.250,5\n2.300,1\n":
        assert read_points(saved(text)).notes == ()


def test_places_that_may_be_in_radians(saved):
    path = saved("lat,lon\n0.9,-3.1\n-1.2,6\n")
    assert "radians" in warnings_of(read_locations(path))
    assert read_locations(path, unit="radians").notes == ()
    assert read_locations(saved("lat,lon\n0.9,-3.1\n-1.2,7\n")).notes == ()


@pytest.mark.parametrize("text", ["phi,psi\n-60,-45\n-120,130\n", "-60,-45\n-120,130\n"])
def test_angles_read_as_places_point_to_manifold(saved, text):
    with pytest.raises(ValueError, match="set manifold"):
        read_on_manifold(saved(text), "sphere")


def test_a_table_on_its_side(tmp_path):
    np.save(path := tmp_path / "wide.npy", np.random.default_rng(0).normal(size=(3, 20_000)))
    assert "set transpose to true" in warnings_of(read_points(path, transpose="false"))
    assert read_points(path, transpose="true").notes == ()
    with pytest.raises(ValueError, match="set transpose"):
        read_on_manifold(path, "so3")
    with pytest.raises(ValueError, match="transpose must be true or false"):
        read_points(path, transpose="perhaps")
