import csv
import io

import numpy as np
import pytest

from lib.study import Points, read_on_manifold, read_points
from manifold_book.reports.formats import encode, row_table


def rows_of(table):
    return list(csv.reader(io.StringIO(encode("a.csv", table).decode(), newline="")))


def read(tmp_path, text, **options):
    (tmp_path / "data.csv").write_text(text)
    return read_points(tmp_path / "data.csv", **options)


def test_every_row_comes_back_with_its_names_as_written(tmp_path):
    text = "kind,x,cell_id,y\nu,1,007,2\nv,NA,010,3\n,,,\nu,4,1e3,5\n"
    points = read(tmp_path, text, drop_incomplete=True, labels="kind", ids="cell_id")
    table = row_table(points, {"size": [0.5, np.nan], "rank": np.array([2, 1])})
    assert rows_of(table) == [
        ["row", "cell_id", "kind", "size", "rank"],
        ["0", "007", "u", "0.5", "2"],
        ["1", "010", "v", "", ""],
        ["2", "", "", "", ""],
        ["3", "1e3", "u", "", "1"],
    ]


@pytest.mark.parametrize("count", [5, 500])  # a long file is read by pandas
def test_left_out_numbers_stay_as_written(tmp_path, count):
    points = read(tmp_path, "x,zip,price\n" + "1.5,00501,2.50\n" * count, columns="x")
    table = row_table(points, {})
    assert rows_of(table)[-1] == [str(count - 1), "00501", "2.50"]


@pytest.mark.parametrize("count", [5, 500])
def test_numbers_beside_places_and_their_weights_stay_as_written(tmp_path, count):
    (tmp_path / "data.csv").write_text("zip,lat,lon,people\n" + "00501,40.8,-73.0,12\n" * count)
    _, points = read_on_manifold(tmp_path / "data.csv", "sphere", weights="people")
    table = row_table(points, {})
    assert points.weights.tolist() == [12] * count
    assert rows_of(table)[-1] == [str(count - 1), "00501", "12"]


def test_clashing_names_lose_nothing_and_no_cell_is_a_formula(tmp_path):
    text = "row,row_input,size,size,=name,x\na,b,c,d,@e,1\nf,g,h,i,-2+3,2\n"
    table = row_table(read(tmp_path, text), {"size": [-1.0, 2.0]})
    header, first, second = rows_of(table)
    assert dict(zip(header, first, strict=True)) == {
        "row": "0",
        "row_input_input": "a",
        "row_input": "b",
        "size_input": "c",
        "size_input_input": "d",
        "'=name": "'@e",
        "size": "-1.0",
    }
    assert second[5] == "'-2+3"


def test_labels_from_another_array_get_a_column():
    table = row_table(Points(np.eye(2), ("x", "y"), labels=np.array(["a", "b"])), {})
    assert rows_of(table) == [["row", "label"], ["0", "a"], ["1", "b"]]


def test_labels_are_not_formulas_in_a_spreadsheet():
    labels = np.array(["=1+1", "@a", "-b", "-1", 'c,"d"\ne', "é"])
    x, saved = zip(*rows_of({"x": np.arange(6) / -3, "label": labels, "y": None}), strict=True)
    assert saved == ("label", "'=1+1", "'@a", "'-b", "-1", 'c,"d"\ne', "é")
    assert float(x[2]) == -1 / 3
