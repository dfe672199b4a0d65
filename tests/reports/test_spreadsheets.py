import csv

import numpy as np
import pytest

from lib.study import Points, read_on_manifold, read_points
from manifold_book.reports.results import save_results


def rows_of(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def read(folder, text, **options):
    (folder / "data.csv").write_text(text)
    return read_points(folder / "data.csv", **options)


def test_every_row_comes_back_with_its_names_as_written(folder):
    text = "kind,x,cell_id,y\nu,1,007,2\nv,NA,010,3\n,,,\nu,4,1e3,5\n"
    points = read(folder, text, drop_incomplete=True, labels="kind", ids="cell_id")
    save_results(points, {}, per_row={"size": [0.5, np.nan], "rank": np.array([2, 1]), "no": None})
    assert rows_of(folder / "points.csv") == [
        ["row", "cell_id", "kind", "size", "rank"],
        ["0", "007", "u", "0.5", "2"],
        ["1", "010", "v", "", ""],
        ["2", "", "", "", ""],
        ["3", "1e3", "u", "", "1"],
    ]


@pytest.mark.parametrize("count", [5, 500])  # a long file is read by pandas
def test_left_out_numbers_stay_as_written(folder, count):
    points = read(folder, "x,zip,price\n" + "1.5,00501,2.50\n" * count, columns="x")
    save_results(points, {}, per_row={})
    assert rows_of(folder / "points.csv")[-1] == [str(count - 1), "00501", "2.50"]


@pytest.mark.parametrize("count", [5, 500])
def test_numbers_beside_places_and_their_weights_stay_as_written(folder, count):
    (folder / "data.csv").write_text("zip,lat,lon,people\n" + "00501,40.8,-73.0,12\n" * count)
    _, points = read_on_manifold(folder / "data.csv", "sphere", weights="people")
    save_results(points, {}, per_row={})
    assert points.weights.tolist() == [12] * count
    assert rows_of(folder / "points.csv")[-1] == [str(count - 1), "00501", "12"]


def test_clashing_names_lose_nothing_and_no_cell_is_a_formula(folder):
    text = "row,row_input,size,size,=name,x\na,b,c,d,@e,1\nf,g,h,i,-2+3,2\n"
    save_results(read(folder, text), {}, per_row={"size": [-1.0, 2.0]})
    header, first, second = rows_of(folder / "points.csv")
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


def test_labels_from_another_array_get_a_column(folder):
    save_results(Points(np.eye(2), ("x", "y"), labels=np.array(["a", "b"])), {}, per_row={})
    assert rows_of(folder / "points.csv") == [["row", "label"], ["0", "a"], ["1", "b"]]


def test_a_second_table_has_its_own_rows_and_its_file_is_safe(folder):
    points, places = Points(np.eye(3), ()), read(folder, "name,x\na,1\nb,2\n")
    save_results(points, {"at.csv": (places, {"score": [3, 4]})})
    assert rows_of(folder / "at.csv") == [
        ["row", "name", "score"],
        ["0", "a", "3"],
        ["1", "b", "4"],
    ]
    with pytest.raises(ValueError, match="overwrite the input"):
        save_results(points, {"data.csv": (places, {"score": [3, 4]})})
    with pytest.raises(ValueError, match="one value for each of the 3"):
        save_results(points, {}, per_row={"score": [3, 4]})
