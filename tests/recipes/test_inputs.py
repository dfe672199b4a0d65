import numpy as np
import pandas as pd
import pytest

from lib.study import Points, read_points
from manifold_book.recipes.inputs import choose_pairs, choose_rows

ANIMALS = Points(np.eye(5), tuple("abcde"), labels=np.array(["wolf", "dog", "cat", "cat", "1077"]))


def test_rows_by_number_range_and_id():
    assert choose_rows(ANIMALS, "3, dog,1077,0:2").tolist() == [3, 1, 4, 0, 1]
    assert choose_rows(ANIMALS, [2, "wolf"]).tolist() == [2, 0]
    assert choose_rows(ANIMALS, "").tolist() == []


@pytest.mark.parametrize("pairs", ["wolf:3, 1 : 2", "0-3,1-2", [[0, 3], ["dog", 2]]])
def test_pairs(pairs):
    assert choose_pairs(ANIMALS, pairs).tolist() == [[0, 3], [1, 2]]


@pytest.mark.parametrize(
    ("pairs", "message"), [("cat:0", "2 rows"), ("0:5", "no row is called '5'"), ("1,2", "3:7")]
)
def test_a_bad_choice_is_named(pairs, message):
    with pytest.raises(ValueError, match=message):
        choose_pairs(ANIMALS, pairs)


def test_a_number_means_one_thing_in_one_file():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["x", "y"])
    table["id"] = range(1, 61)
    named, found = read_points(table, ids="id"), read_points(table)
    assert choose_pairs(named, "1:2,59:60,#0:#59").tolist() == [[0, 1], [58, 59], [0, 59]]
    assert choose_rows(named, "1:3,#1:3").tolist() == [0, 1, 1, 2]
    with pytest.raises(ValueError, match="numbers are ids here"):
        choose_pairs(named, "0:1")
    assert choose_pairs(found, "1:2").tolist() == [[1, 2]]
    with pytest.raises(ValueError, match="from 0 to 59. To go by the column 'id', set ids"):
        choose_pairs(found, "1:2,59:60")
