"""From a user's file to points. Read in this order:

1. `points`: `read_points`, which takes the steps below, with the user's `options`.
2. `formats`: opening each kind of file as a `table`. It leaves `arrays`, `hdf5` and `geojson` to
   their own files, and they share the `guards` on size and choice.
3. `text` cuts text into `cells`, and `layout` and `headers` find the table among titles and
   comments. `long_text` does so for the first lines only, and lets pandas read the rest.
4. `columns` and `names`: choosing the coordinates. `numerals` turns their text into numbers.
5. `doubts`: warnings about numbers that may not mean what they seem to.
6. `on_manifold`: those numbers as angles, `locations` or `rotations`.
"""

from lib.study.readers.guards import MOST_NUMBERS, within
from lib.study.readers.names import find_columns, listing, words_of
from lib.study.readers.options import given, truth
from lib.study.readers.points import about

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
