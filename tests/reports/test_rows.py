import numpy as np
import pytest

from lib.study import Points
from manifold_book.reports.rows import choose_pairs, choose_rows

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
