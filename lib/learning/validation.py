"""scikit-learn's checks of the caller's arrays, made to raise `InputError`.

They also take the record that a file reader returns, whose table is in its field `values`.
"""

import math
from dataclasses import is_dataclass
from typing import Any

from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from lib.geometry.errors import InputError, checking_input

_MOST_FILLED_IN = 10**8  # entries: 800 MB


def checked_array(X: Any, name: str, **options: Any) -> Any:
    """`X` as a finite table of numbers. The options are those of `check_array`.

    A sparse table is filled in, unless `accept_sparse` is among them.
    """
    with checking_input():
        return check_array(_table(X, options), input_name=name, **options)


def checked_data(estimator: BaseEstimator, X: Any, **options: Any) -> Any:
    """The same for an estimator, which records the columns at `fit` and compares them later."""
    with checking_input():
        return validate_data(estimator, _table(X, options), **options)


def field_of(X: Any, name: str, default: Any = None) -> Any:
    """The field `name`, if `X` is a reader's record, and otherwise the `default`."""
    return getattr(X, name, default) if is_dataclass(X) else default


def _table(X: Any, options: dict[str, Any]) -> Any:
    X = field_of(X, "values", X)
    if not sparse.issparse(X) or "accept_sparse" in options:
        return X
    if math.prod(X.shape) > _MOST_FILLED_IN:
        raise InputError(
            f"the sparse matrix of shape {X.shape} is too large to fill in: take some of its rows, "
            'or shrink it with RandomProjection(kind="sparse")'
        )
    return X.toarray()
