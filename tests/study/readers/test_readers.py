import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from lib.study import read_locations, read_points

VALUES = [[1.5, -2.0], [3.25, 40.0], [-0.5, 6.0]]
FRAME = pd.DataFrame(VALUES, columns=["x", "y"])
BODY = "1.5,-2\n3.25,40\n-0.5,6\n"
SAME_TABLE = {
    "plain": "x,y\n" + BODY,
    "no header": BODY,
    "bom and crlf": "\ufeff" + ("x,y\n" + BODY).replace("\n", "\r\n"),
    "old mac": BODY.replace("\n", "\r"),
    "comments": '# one, "two\n% three\nx,y\n1.5,-2\n#9,9\n3.25,40\n# a note\n-0.5,6',
    "title": "Survey of 2020\n\nx,y\n" + BODY,
    "title with a comma": "Survey, north shore\nx,y\n" + BODY,
    "padded title and facts": "Survey,\nSamples,3\n,\nx,y\n" + BODY,
    "title and no header": "Survey of 2020\n" + BODY,
    "empty rows": "\nx,y\n\n1.5,-2\n,\n3.25,40\n-0.5,6\n\n \n",
    "semicolons": "sep=;\nx;y\n1,5;-2\n3,25;40\n-0,5;6\n",
    "quoted decimal commas": 'x,y\n"1,5",-2\n"3,25",40\n"-0,5",6\n',
    "spaced decimal commas": "1,5 -2,0\n3,25 40,0\n-0,5 6,0\n",
    "tabs under a spaced header": "id x y\na 1\t1.5\t-2\nb 2\t3.25\t40\nc 3\t-0.5\t6\n",
    "aligned": "   x     y\n 1.5    -2\n3.25 \t 40\n -.5   6e0\n",
    "pipes": BODY.replace(",", " | "),
    "spaces after commas": "x, y\n1.5, −2\n3.25, +40\n-0.5, 6\n",
    "trailing commas": "x,y\n" + BODY.replace("\n", ",\n"),
    "index called #": "#,x,y\n1,1.5,-2\n2,3.25,40\n3,-0.5,6\n",
    "years as names": "land,2019,2020\na,1.5,-2\nb,3.25,40\nc,-0.5,6\n",
    "units under the names": "x,y\n(cm),(kg)\n" + BODY,
    "pandas index": FRAME.to_csv(),
    "pandas index twice": ",Unnamed: 0,x,y\n0,0,1.5,-2\n1,1,3.25,40\n2,2,-0.5,6\n",
    "pandas reset index": FRAME.reset_index().to_csv(index=False),
    "pandas numbered columns": pd.DataFrame(VALUES).to_csv(),
    "pandas numbered, no index": pd.DataFrame(VALUES).to_csv(index=False),
    "r row names": '"x" "y"\n"1" 1.5 -2\n"2" 3.25 40\n"3" -0.5 6\n',
    "index that starts with numbers": ",x,y\n1,1.5,-2\n1,3.25,40\n32 TE,-0.5,6\n",
    "text with blanks": 'x,name,y,note\n1.5,"a,\nb",-2,\n3.25,,40,\n-0.5,c;d,6,odd\n',
    "colours first": "c,x,y\n#ff0000,1.5,-2\n#00ff00,3.25,40\nred,-0.5,6\n",
    "dates, codes": "d,c,x,y\n2020-01-02,1_1,1.5,-2\n01.02.2020,1_2,3.25,40\n1/2/20,2_1,-0.5,6\n",
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_way_of_saving_gives_the_same_points(saved, form):
    assert read_points(saved(SAME_TABLE[form])).values.tolist() == VALUES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,2\n3,\n5,6\n", "line 3, column 'y': a blank"),
        ("x,y\n1,2\n3\n5,6\n", "line 3, column 'y': a blank"),
        ("x,y\n1,oops\n3,4\n5,6\n", "line 2, column 'y': 'oops'"),
        ("n,x\na,oops\nb,4\nc,6\n", "line 2, column 'x': 'oops'"),
        ("x,y,z\nlow,low,1\n3,4,5\n5,6,7\n", "line 2, column 'x': 'low'"),
        ("x,y\nNA,NA\n3,4\n5,6\n", "line 2, column 'x': 'NA'"),
        ("x,y\n1,2\n#N/A,4\n5,6\n", "line 3, column 'x'"),
        ("1,oops,2\n3,4,5\n5,6,7\n", "line 1, column '1'"),
        (",2.5\n3.5,4\n5.5,6\n", "line 1, column '0': a blank"),
        ("x,y\n1,2\n3,low\n5,low\n", "line 3, column 'y'"),
        ("x,y\n1,2%\n3,4%\n", "'2%'"),
        ("x,y\n1,2.5 kg\n3,4.5 kg\n", "'2.5 kg'"),
        ("x,y\n1,1e999\n3,4\n", "not a finite"),
        ('x,y\n1,"1,234"\n3,"12,000"\n', "thousands"),
        ("x;y\n1,5;1.234\n3;4\n", "line 2, column 'y'.*set decimal"),
        ("x;y\n1,5;1\n3.5;4\n", "comma where other cells have a point"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 1 names 2"),
        ("x\n1,5\n3,25\n", "decimal commas"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ("1 2 3\n4 5\n6 7 8\n9 1 2\n", "line 2 has 2 cells"),
        ("0,1,2\n5,4,3\n7,7,1\n", "header or a point"),
        ("10,20,30\n" + "0.5,0.25,4\n" * 5, "line 1 could be a header or a point"),
        ("n,x\na,1\nb,2\nTotal,3\n", "line 4 looks like a summary"),
        ('n,x\n"a,1\nb,2\nc,3\n', "line 2 .* quotes"),
        (b"x,y\n1,2\0\n", "not text"),
        ("", "empty"),
        ("\n# nothing\n", "empty"),
        ("x,y\n", "no rows"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_located(saved, content, message):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        read_points(saved(content))


@pytest.mark.parametrize(
    "cell", ["1,234,567.5", "1.234.567,5", "1\u202f234\u202f567,5", "1'234'567.5"]
)
def test_unmistakable_thousands_marks(saved, cell):
    assert read_points(saved(f"x\ty\n{cell}\t2\n3\t4\n")).values.tolist() == [
        [1234567.5, 2],
        [3, 4],
    ]


def test_grouped_and_plain_numbers_in_one_column(saved):
    points = read_points(saved("x;y\n1.811,03;2\n327,16;1.234,567\n"))
    assert points.values.tolist() == [[1811.03, 2], [327.16, 1234.567]]


def test_all_digits_survive(saved):
    values = np.random.default_rng(0).normal(size=(50, 3)) * [1e-30, 1, 1e30]
    points = read_points(saved(pd.DataFrame(values).to_csv()), standardize=False)
    np.testing.assert_array_equal(points, values)


@pytest.mark.slow
@pytest.mark.parametrize("delimiter", [",", ";", "\t", " "])
def test_a_row_of_pixels_is_not_too_long(saved, delimiter):
    values = np.random.default_rng(0).random((3, 14_400))
    text = pd.DataFrame(values).to_csv(sep=delimiter, header=False, index=False)
    np.testing.assert_array_equal(read_points(saved(text), transpose=False), values)


def test_notes_say_what_became_of_each_line_that_is_not_a_point(saved):
    assert read_points(saved("# x y\n1 2\n3 4\n")).notes == ()
    skipped, header = read_points(saved("A title\n0,1\n" + BODY)).notes
    assert "comments: 1." in skipped
    assert header.startswith("Line 2")


def test_wavelengths_are_a_header(saved):
    spectra = pd.DataFrame(np.random.default_rng(0).random((4, 10)), columns=range(400, 500, 10))
    for text in spectra.to_csv(index=False), spectra.to_csv(index_label="id"):
        np.testing.assert_array_equal(read_points(saved(text)).values, spectra)


@pytest.mark.parametrize("columns", [["b", "c"], "B, c", [2, 3], "2,3", "2:4", "2:", range(2, 4)])
def test_columns_by_name_or_position_spare_blanks_elsewhere(saved, columns):
    points = read_points(saved("n,a,b,c\nu,,1,2\nv,7,3,4\n"), columns=columns)
    assert points.values.tolist() == [[1, 2], [3, 4]]
    assert (points.columns, points.left_out, points.values.dtype) == (("b", "c"), ("n", "a"), float)


@pytest.mark.parametrize(
    ("columns", "message"),
    [("mas", "did you mean 'mass'"), ([9], "0 to 2"), ("a", "all called"), ("0,0", "twice")],
)
def test_bad_columns(saved, columns, message):
    with pytest.raises(ValueError, match=message):
        read_points(saved("a,a,mass\n1,2,3\n4,5,6\n"), columns=columns)


def test_numeric_labels_are_not_coordinates(saved):
    points = read_points(saved("x,group\n1.5,01\n2.5,2\n"), labels="group")
    assert (points.values.tolist(), points.labels.tolist()) == ([[1.5], [2.5]], ["01", "2"])


def test_transpose_names_coordinates_by_the_first_column(saved):
    path = saved("gene,p,q,r\nx,1.5,3.25,-0.5\nz,1,,1\ny,-2,40,6\n")
    assert read_points(path, transpose=True, columns="x,y").values.tolist() == VALUES
    with pytest.raises(ValueError, match="line 3, column 'q'"):
        read_points(path, transpose=True)


def test_workbooks(tmp_path):
    path = tmp_path / "book.xlsx"
    FRAME.to_excel(path, startrow=2, startcol=1)
    assert read_points(path).values.tolist() == VALUES
    with pd.ExcelWriter(path) as writer:
        FRAME.to_excel(writer, sheet_name="good", index=False)
        FRAME.where(FRAME < 40).to_excel(writer, sheet_name="gaps", index=False)
    assert read_points(path, variable="good").values.tolist() == VALUES
    for variable, message in (None, "several sheets.*good, gaps"), ("gaps", "line 3, column 'y'"):
        with pytest.raises(ValueError, match=message):
            read_points(path, variable=variable)


def test_arrays(tmp_path):
    images = np.arange(24, dtype=">u2").reshape(2, 3, 4)
    np.save(tmp_path / "images.npy", images)
    np.testing.assert_array_equal(
        read_points(tmp_path / "images.npy").values, images.reshape(2, 12)
    )
    np.save(tmp_path / "records.npy", FRAME.to_records(index=False))
    assert read_points(tmp_path / "records.npy").values.tolist() == VALUES
    np.savez(tmp_path / "one.npz", np.transpose(VALUES))
    assert read_points(tmp_path / "one.npz", transpose=True).values.tolist() == VALUES
    io.savemat(tmp_path / "two.mat", {"X": sparse.csc_array(VALUES), "kind": np.eye(2)[[1, 0, 1]]})
    points = read_points(tmp_path / "two.mat", variable="X", labels="kind")
    assert (points.values.tolist(), points.labels.tolist()) == (VALUES, ["1", "0", "1"])
    with pytest.raises(ValueError, match="several arrays.*X, kind"):
        read_points(tmp_path / "two.mat")


@pytest.mark.parametrize(
    ("array", "message"),
    [([{}], "never loaded"), ([1j], "real numbers"), ([[1, np.nan]], "row 0 .* column '1'")],
)
@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_bad_arrays(tmp_path, array, message, name, save):
    save(tmp_path / name, array)
    with pytest.raises(ValueError, match=message):
        read_points(tmp_path / name)


@pytest.mark.parametrize("name", ["a.pkl", "a.npy", "a.npz", "a.mat", "a.xlsx", "a.csv"])
def test_a_pickle_is_refused_under_any_name(saved, name):
    with pytest.raises(ValueError, match=name):
        read_points(saved(pickle.dumps(np.array(VALUES)), name))


def test_missing_and_oversized_files(tmp_path):
    with pytest.raises(ValueError, match="no such file"):
        read_points(tmp_path / "absent.csv")
    with open(tmp_path / "huge.csv", "wb") as hollow:
        hollow.truncate(600 * 10**6)
    with pytest.raises(ValueError, match="past the limit"):
        read_points(tmp_path / "huge.csv")


@pytest.mark.parametrize(
    "text",
    [
        "0,0\n0,-90\n90,10\n",
        "LATITUDE,LONGITUDE\n0,0\n0,270\n90,10\n",
        "depth,Lng,Lat,lat_error\n,0,0,1\n5,-90,0,1\n,10,90,1\n",
        "Longitude (°E);decimalLatitude\n0;0\n-90,0;0\n10;90\n",
        "# lon lat\n0 0\n-90 0\n10 90\n",
        "lon,lat\ndegrees_east,degrees_north\n0,0\n-90,0\n10,90\n",
    ],
)
def test_locations(saved, text):
    expected = [[1, 0, 0], [0, -1, 0], [0, 0, 1]]
    np.testing.assert_allclose(read_locations(saved(text)).values, expected, atol=1e-15)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lat,lon\n10,20\n120,30\n", "line 3, column 'lat': '120' is not a latitude"),
        ("lat,lon\n10,-400\n20,30\n", "not a longitude"),
        ("x,y\n10,20\n20,30\n", "set columns"),
        ("10,20,5\n20,30,5\n", "set columns"),
        ("from_lat,to_lat,lon\n10,20,5\n20,30,5\n", "set columns"),
    ],
)
def test_bad_locations(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_locations(saved(text))
