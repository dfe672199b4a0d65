"""What a recipe shows its reader. The reader's own text always stays plain text."""

from html import escape

from lib.study import Points
from lib.study.display import show
from lib.study.readers import listing


def say(*paragraphs: str) -> None:
    """Show paragraphs of plain text. Unlike `print`, it wraps.

    Parameters
    ----------
    *paragraphs : str
        The text. Markup and formulas in it are not interpreted.

    Examples
    --------
    >>> from manifold_book.reports.findings import say
    >>> say("Read 3 rows.", "All were used.")
    Read 3 rows.
    All were used.
    """
    html = "".join(f"<p>{escape(text)}</p>" for text in paragraphs)
    wrapped = f'<div class="report tex2jax_ignore mathjax_ignore">{html}</div>'
    show({"text/plain": "\n".join(paragraphs), "text/html": wrapped})


def describe_points(points: Points) -> None:
    """Say how many rows were read, and which columns were used and left out.

    Parameters
    ----------
    points : Points
        What a reader returned.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.study import Points
    >>> from manifold_book.reports.findings import describe_points
    >>> describe_points(Points(np.eye(2), ("x", "y"), ("name",)))
    Read 2 rows from the example.
    Columns used: x, y.
    Columns left out: name.
    """
    source = points.path.name if points.path else "the example"
    # A bare "0" would read as a count.
    left_out = [f"column {name}" if name.isdigit() else name for name in points.left_out]
    say(
        f"Read {len(points.rows):,} rows from {source}.",
        f"Columns used: {listing(points.columns)}.",
        f"Columns left out: {listing(left_out) or 'none'}.",
        *points.notes,
    )
