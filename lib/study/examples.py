"""Real data sets that come with the book's dependencies."""

import airportsdata
import numpy as np

from lib.geometry import InputError
from lib.study.photographs import load_photograph, rotated_views
from lib.study.points import Points, unit_vectors

_VIEWS = 200  # under 2° apart, so that neighbouring views overlap
_THUMBNAILS, _THUMBNAIL_SIDE = 120, 16  # few enough to fit in seconds, and still a smooth loop


def example(name: str) -> Points:
    """A real data set that comes with the book's dependencies.

    Parameters
    ----------
    name : "airports", "digits", "views" or "thumbnails"
        Locations on the sphere, handwritten digits, or a photograph turning in the plane, large or
        small.

    Returns
    -------
    Points
        With the data's credit in `notes`.

    Raises
    ------
    InputError
        For any other name.

    Examples
    --------
    >>> from lib.study import example
    >>> example("digits").values.shape
    (720, 64)
    """
    if name == "airports":
        airports = airportsdata.load("IATA").values()
        values = unit_vectors(*np.radians([[one["lat"], one["lon"]] for one in airports]).T)
        note = "Airports with an IATA code, from the airportsdata package (MIT licence)."
        return Points(values, ("lat", "lon"), notes=(note,))
    if name == "digits":
        from sklearn.datasets import load_digits  # slow to import, and the command never needs it

        values, digits = load_digits(n_class=4, return_X_y=True)
        note = "Handwritten 0s to 3s of 8 × 8 pixels, by Alpaydin and Kaynak, from scikit-learn."
        return Points(values, ("64 pixels",), labels=digits.astype(str), notes=(note,))
    if name == "views":
        note = f"Stéfan van der Walt's cat (CC0, from scikit-image), turned by {_VIEWS} angles."
        return Points(
            rotated_views(load_photograph(), _VIEWS), ("120 × 120 pixels",), notes=(note,)
        )
    if name == "thumbnails":
        views = rotated_views(load_photograph(size=_THUMBNAIL_SIDE), _THUMBNAILS, disc=True)
        degrees = (360 * np.arange(_THUMBNAILS) // _THUMBNAILS).astype(str)
        note = "Stéfan van der Walt's cat (CC0, from scikit-image), labelled by the angle turned."
        return Points(views, (f"{views.shape[1]} pixels",), labels=degrees, notes=(note,))
    raise InputError(f'name must be "airports", "digits", "views" or "thumbnails", got {name!r}')
