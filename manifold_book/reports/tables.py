"""Tables and warnings in a recipe's report. The reader's own text stays plain text."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from lib.study.display import show


def show_table(columns: dict[str, Any]) -> None:
    """Show a table, with four digits of each number.

    Parameters
    ----------
    columns : dict
        The cells, by heading. A column that is None is left out. Markup and formulas in the cells
        are not interpreted.

    Examples
    --------
    >>> from manifold_book.reports.tables import show_table
    >>> show_table({"pair": ["a to b"], "distance": [3.14159]})
      pair  distance
    a to b     3.142
    """
    table = pd.DataFrame({name: cells for name, cells in columns.items() if cells is not None})
    style: dict[str, Any] = {"index": False, "float_format": "{:.4g}".format}
    html = table.to_html(border=0, **style)
    wrapped = f'<div class="report tex2jax_ignore mathjax_ignore">{html}</div>'
    show({"text/plain": table.to_string(**style), "text/html": wrapped})


@contextmanager
def noting() -> Iterator[list[str]]:
    """Keep the warnings of a block of code for the report.

    Yields
    ------
    list of str
        Once the block has ended, it holds each distinct warning as a sentence.

    Examples
    --------
    >>> import warnings
    >>> from manifold_book.reports.tables import noting
    >>> with noting() as notes:
    ...     warnings.warn("the data are rounded")
    >>> notes
    ['Warning: the data are rounded.']
    """
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        for category in UserWarning, RuntimeWarning:
            warnings.simplefilter("always", category)
        yield notes
    notes += dict.fromkeys(f"Warning: {warning.message}." for warning in caught)
