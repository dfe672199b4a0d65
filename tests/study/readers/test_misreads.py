"""Files that could mean two things: each is read rightly, or refused with what settles it."""

import numpy as np
import pandas as pd
import pytest

from lib.study import read_on_manifold, read_points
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


def test_an_inner_level_of_an_index_is_a_counter(saved):
    levels = pd.MultiIndex.from_product([list("abcdefgh"), range(5)], names=["site", "visit"])
    points = read_points(saved(NOISE.set_axis(levels).to_csv()))
    assert points.columns == ("x", "y", "z") and "counters: visit" in points.notes[0]
    assert points.others.iloc[7].tolist() == ["b", 2]


@pytest.mark.parametrize(
    ("name", "column", "is_coordinate"),
    [
        ("label", np.arange(40) % 2, False),
        ("Class", np.arange(40) // 20, False),
        ("target", NOISE["x"] ** 2, False),
        ("leiden_cluster", np.arange(40) // 20, False),
        ("Time (s)", np.arange(40) * 0.01, False),
        ("t", np.arange(40) % 20 * 0.1, False),
        ("timestamp", 1.7e18 + 1e9 * NOISE["x"], False),
        ("n", np.arange(40) + 101, False),
        ("distance_to_target", NOISE["x"] ** 2, True),
        ("reaction time", NOISE["x"] ** 2, True),
        ("T", np.arange(40) * 0.1, True),
        ("alive", np.arange(40) % 2 == 0, True),
    ],
)
@pytest.mark.parametrize("in_memory", [False, True])
def test_labels_times_and_counters_are_no_coordinates(
    saved, name, column, is_coordinate, in_memory
):
    table = NOISE.assign(**{name: column})
    points = read_points(table if in_memory else saved(table.to_csv(index=False)))
    np.testing.assert_array_equal(points, (table if is_coordinate else NOISE).astype(float))
    assert points.labels is None and points.times is None
    assert read_points(table, columns="0:4").shape == (40, 4)


def test_a_first_column_without_a_name(saved):
    def table(first):
        return saved(NOISE.set_axis(first).to_csv(header=False))

    np.testing.assert_array_equal(read_points(table(np.arange(40) + 1)), NOISE)
    with pytest.raises(ValueError, match="column '0' rises.*ids"):
        read_points(table(np.arange(40) * 0.1))
    np.testing.assert_array_equal(read_points(table(np.arange(40) * 0.1), ids=0), NOISE)


def test_a_quantity_that_outweighs_the_rest(saved):
    table = NOISE.assign(mass=4000 + 500 * NOISE["x"] ** 2, fixed=0.1)
    with pytest.raises(ValueError, match="'mass' holds 100.0%.*standardize"):
        read_points(path := saved(table.to_csv(index=False)))
    points = read_points(path, standardize=True)
    np.testing.assert_allclose(points.values.std(axis=0), [1, 1, 1, 1, 0], atol=1e-12)
    np.testing.assert_array_equal(read_points(path, standardize=False), table)
    np.testing.assert_array_equal(read_points(path, like=["mass", "x"]), table[["mass", "x"]])
    for long_and_thin in NOISE * [100, 1, 1], NOISE.to_numpy() * [100, 1, 1]:
        assert read_points(long_and_thin).shape == (40, 3)


@pytest.mark.parametrize("word", ["ND", "<LOD", "absent"])
def test_a_column_that_is_mostly_gaps_is_not_text(saved, word):
    path = saved(NOISE.assign(lead=[word] * 38 + [0.5, 0.25]).to_csv(index=False))
    with pytest.raises(ValueError, match=f"line 2, column 'lead': '{word}'"):
        read_points(path)
    assert read_points(path, missing=word, drop_incomplete=True).rows.tolist() == [38, 39]


SPECTRA = pd.DataFrame(np.random.default_rng(0).random((8, 12)), list("abcdefgh"))
WAVENUMBERS = np.linspace(4000, 650, 12).round(1)


@pytest.mark.parametrize("rows", [SPECTRA, SPECTRA.cumsum(axis=1), -SPECTRA.cumsum(axis=1)])
@pytest.mark.parametrize("above", ["", ",".join(["name", *"ABCDEFGHIJKL"]) + "\n"])
def test_falling_numbers_are_a_header_or_its_second_line(saved, rows, above):
    text = above + rows.set_axis(WAVENUMBERS, axis=1).to_csv(index_label="sample")
    np.testing.assert_array_equal(read_points(saved(text)), rows)


@pytest.mark.parametrize("count", [3, 8])
@pytest.mark.parametrize("above", ["", "name,a,b,c\n"])
def test_a_few_even_steps_far_from_the_rows_are_a_header(saved, above, count):
    rows = SPECTRA.iloc[:count, :3]
    text = above + rows.set_axis(WAVENUMBERS[:3], axis=1).to_csv(index_label="sample")
    np.testing.assert_array_equal(read_points(saved(text)), rows)


def test_codes_in_the_first_row_are_no_header(saved):
    path = saved("x,y,z\n-9999,-999,-9999\n" + NOISE.to_csv(index=False, header=False))
    points = read_points(path, missing="-9999,-999", drop_incomplete=True)
    assert points.rows.tolist() == list(range(1, 41))


def test_sorted_rows_are_all_points(saved):
    rows = SPECTRA.cumsum(axis=1)
    np.testing.assert_array_equal(read_points(saved(rows.to_csv(header=False))), rows)


@pytest.mark.parametrize("second", ["450,560,650", "first,second,third"])
def test_a_second_line_that_could_be_either(saved, second):
    path = saved(f"x,y,z\n{second}\n" + NOISE.to_csv(index=False, header=False))
    with pytest.raises(ValueError, match="set header to 2"):
        read_points(path)
    points = read_points(path, header="2")
    assert points.columns == ("x", "y", "z") and (points.values == NOISE).all(axis=None)


def test_groups_and_times_are_no_coordinates(saved):
    text = "bird,when,x\n07,2024-01-31 00:00,1.5\n07,2024-02-01T00:00:30Z,2\n8,1970-01-02,3\n"
    points = read_points(saved(text), groups="bird", times="when")
    assert (points.columns, points.groups.tolist()) == (("x",), ["07", "07", "8"])
    assert (points.times[1] - points.times[0], points.times[2]) == (86430, 86400)
    assert (points.groups_from, points.times_from) == ("bird", "when")
    text = "when,x\n30/01/2024,1.5\n01/02/2024,2\n"
    assert np.diff(read_points(saved(text), times="when").times) == 2 * 86400
    with pytest.raises(ValueError, match="date such as 2024-01-31"):
        read_points(saved("when,x\n01/02/2024,1.5\n01/03/2024,2\n"), times="when")


@pytest.mark.parametrize("gap", ["", "NA", "-9999"])
@pytest.mark.parametrize("top", ["", "gene,p,q,r\n"])
@pytest.mark.parametrize("other", ["", "40"])
def test_transpose_with_gaps(saved, top, gap, other):
    path = saved(f"{top}x,1.5,{gap},-0.5\ny,-2,{other},6\n")
    points = read_points(path, transpose=True, missing=-9999, drop_incomplete=True)
    assert (points.values.tolist(), points.rows.tolist()) == ([[1.5, -2], [-0.5, 6]], [0, 2])


@pytest.mark.parametrize("code", [-9999.99, 999, -999.25, 99, 1e20, -32768])
def test_codes_for_missing_values(saved, tmp_path, code):
    table = NOISE.copy()
    table.loc[[3, 17], "y"] = code
    np.save(tmp_path / "single.npy", table.to_numpy(np.float32))
    for path, where in (saved(table.to_csv()), "line 5"), (tmp_path / "single.npy", "row 3"):
        with pytest.raises(ValueError, match=where) as refusal:
            read_points(path)
        advice = str(refusal.value).split("set missing to ")[1].split(", ")[0]
        assert len(read_points(path, missing="none", standardize=False)) == 40
        with pytest.raises(ValueError, match="drop_incomplete"):
            read_points(path, missing=advice)
        points = read_points(path, missing=advice, drop_incomplete=True)
        np.testing.assert_allclose(points.values, NOISE.drop([3, 17]), rtol=1e-6)


def test_999_among_its_like_is_a_value(saved):
    assert read_points(saved("x,y\n120,300\n999,850\n870,20\n455,610\n30,99\n")).notes == ()


def test_one_pixel_of_99_is_a_value():
    images = np.random.default_rng(0).integers(0, 256, (50, 64))
    images[:, 0] = np.eye(50)[7] * 99
    np.testing.assert_array_equal(read_points(images), images)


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
    for text in "a;b\n1.250;5\n830;2\n", "a;b\n1.250;5\n2.300;1\n", "a\tb\n1.250\t5\n830\t2\n":
        with pytest.raises(ValueError, match="line 2, column 'a'.*set decimal"):
            read_points(saved(text))
        firsts = [read_points(saved(text), decimal=mark)[0, 0] for mark in ".,"]
        assert firsts == [1.25, 1250]
    for text in "a;b\n1.250;5\n0.300;1\n830;2\n", "a,b\n1.250,5\n2.300,1\n":
        assert read_points(saved(text)).notes == ()


@pytest.mark.parametrize("text", ["phi,psi\n-60,-45\n-120,130\n", "-60,-45\n-120,130\n"])
def test_angles_read_as_locations_point_to_manifold(saved, text):
    with pytest.raises(ValueError, match="set manifold"):
        read_on_manifold(saved(text), "sphere")


def test_a_table_on_its_side(tmp_path):
    np.save(path := tmp_path / "wide.npy", np.random.default_rng(0).normal(size=(3, 20_000)))
    with pytest.raises(ValueError, match="set transpose to true"):
        read_points(path)
    assert read_points(path, transpose="false").shape == (3, 20_000)
    assert read_points(path, transpose="true").notes == ()
    with pytest.raises(ValueError, match="set transpose"):
        read_on_manifold(path, "so3")
    with pytest.raises(ValueError, match="transpose must be true or false"):
        read_points(path, transpose="perhaps")


def test_transposed_points_that_all_have_gaps_lose_the_incomplete_rows(saved):
    path = saved("gene,p,q\na,1.5,2\nb,,3\nc,4,NA\nd,5,6\n")
    points = read_points(path, transpose=True, drop_incomplete=True)
    assert (points.values.tolist(), points.left_out) == ([[1.5, 5], [2, 6]], ("b", "c"))
