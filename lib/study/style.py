"""How the book's figures and quoted numbers look."""

from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

from lib.study.display import show
from lib.study.estimates import Estimate
from lib.study.records import settled

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555"]
# Sized for the book's column: a figure of 7 inches shows its text as large as the prose.
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=_COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "figure.constrained_layout.use": True,
    "figure.dpi": 120,
    "figure.figsize": (7.0, 3.4),
    "font.size": 10.5,
    "image.cmap": "viridis",
    "legend.fontsize": "small",
    "legend.frameon": False,
    "lines.markersize": 4.5,
}


def use_style() -> None:
    """Switch Matplotlib to the book's style, with the colour-blind-safe colours "C0" to "C6".

    Examples
    --------
    >>> import matplotlib.colors
    >>> from lib.study import use_style
    >>> with matplotlib.rc_context():
    ...     use_style()
    ...     print(matplotlib.colors.to_hex("C1"))
    #d55e00
    """
    # Reading the backend loads it; the inline one would otherwise reset sizes at the first plot.
    matplotlib.get_backend()
    matplotlib.rcParams.update(_STYLE)


def plot_estimate(ax: Axes, x: ArrayLike, estimate: Estimate, **style: Any) -> None:
    """Draw measurements as dots, with bars of two standard errors either way.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        Where to draw.
    x : array of shape (n,)
        The horizontal positions.
    estimate : Estimate of shape (n,)
        The heights and their errors.
    **style
        Passed to Matplotlib's `errorbar`.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from lib.study import mean_of, plot_estimate
    >>> ax = Figure().subplots()
    >>> plot_estimate(ax, [1, 2], mean_of([[1.0, 4.0], [3.0, 6.0]]))
    >>> print(*ax.lines[0].get_ydata())
    2.0 5.0
    """
    style = {"fmt": "o", "capsize": 2, **style}
    ax.errorbar(x, estimate.value, 2 * estimate.stderr, **style)


def quote(name: str, value: Any, spec: str = ".3g") -> None:
    """Store a measured number, for the prose to cite with the role ``glue:text``.

    Parameters
    ----------
    name : str
        What the prose calls it; unique in the book.
    value : number or str
        The number.
    spec : str
        Python's format for it. Keep only digits that are the same on every machine.

    Examples
    --------
    >>> from lib.study import quote
    >>> quote("third", 1 / 3, ".2f")  # shows nothing
    """
    if isinstance(value, float):
        value = settled(value)
    # What myst_nb.glue emits, without the second that it takes to import Sphinx.
    prefix = "application/papermill.record/"
    show(
        {f"{prefix}text/plain": format(value, spec)},
        {"scrapbook": {"name": name, "mime_prefix": prefix}},
    )
