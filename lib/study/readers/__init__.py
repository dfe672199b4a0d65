"""From a user's file to points. Read in this order:

1. `points`: `read_points`, which takes the steps below.
2. `formats` opens each kind of file as a `table`, and leaves `arrays` and `text` to their files.
3. `text` filters the lines and hands them to pandas. `headers` finds the table among the titles,
   and `cells` says what a cell holds.
4. `columns`: which columns are coordinates, and which rows are complete.
5. `angles` and `rotations`: those numbers as points of a manifold.
"""

from lib.study.readers.cells import words_of
from lib.study.readers.points import about
from lib.study.readers.table import MOST_NUMBERS, find_columns, given, listing, truth, within

# What the recipes share with the readers.
__all__ = [
    "MOST_NUMBERS",
    "about",
    "find_columns",
    "given",
    "listing",
    "truth",
    "within",
    "words_of",
]
