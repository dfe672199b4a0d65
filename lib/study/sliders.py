"""A figure that the reader drives: one picture for each value, and a slider to choose among them.

The pictures are drawn beforehand, so the page needs no kernel and no network. The control is the
browser's own, so it works by touch and by keyboard, and what is printed is the picture on show.
"""

import base64
import io
from collections.abc import Callable, Iterable
from html import escape
from typing import Any

from matplotlib.figure import Figure

from lib.geometry import InputError
from lib.study.display import show

_QUALITY = 82  # WebP's; text stays sharp, at about a third of a PNG's size
_ON_INPUT = """\
const frames = this.closest('.slider').querySelectorAll('img');
frames.forEach((frame, i) => frame.style.display = i == this.value ? '' : 'none');
this.previousElementSibling.textContent = frames[this.value].title;
this.setAttribute('aria-valuetext', frames[this.value].title);"""


def slider(
    draw: Callable[[Any], Figure], values: Iterable[Any], *, label: str, alt: str, start: int = 0
) -> None:
    """Show a figure with a slider, which works in a static page.

    Parameters
    ----------
    draw : function
        Takes one value, and returns a new figure. Keep its axes' limits fixed.
    values : sequence
        The slider's stops. Each adds a picture to the page.
    label : str
        A format for one value, such as "bandwidth h = {:.2f}".
    alt : str
        What the picture shows, for a reader who cannot see it.
    start : int
        The position in `values` that is shown first, and printed.

    Raises
    ------
    InputError
        If `start` is not a position in `values`.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from lib.study import slider
    >>> def draw(slope):
    ...     figure = Figure()
    ...     figure.subplots().plot([0, 1], [0, slope])
    ...     return figure
    >>> slider(draw, [1, 2, 3], label="slope {}", alt="A rising line.")
    A figure with a slider, from slope 1 to slope 3.
    """
    values = list(values)
    if start not in range(len(values)):
        raise InputError(f"start must be a position among the {len(values)} values, got {start}")
    labels = [label.format(value) for value in values]
    frames = [
        _frame(draw(value), text, alt, visible=position == start)
        for position, (value, text) in enumerate(zip(values, labels, strict=True))
    ]
    first = escape(labels[start])
    control = (
        f'<label><span>{first}</span> <input type="range" min="0" max="{len(values) - 1}" '
        f'value="{start}" aria-valuetext="{first}" autocomplete="off" oninput="{_ON_INPUT}">'
        "</label>"
    )
    show(
        {
            "text/html": f'<div class="slider">{"".join(frames)}<div>{control}</div></div>',
            "text/plain": f"A figure with a slider, from {labels[0]} to {labels[-1]}.",
        }
    )


def _frame(figure: Figure, label: str, alt: str, *, visible: bool) -> str:
    from matplotlib import pyplot  # here, so that importing the package does not load it

    picture = io.BytesIO()
    figure.savefig(picture, format="webp", facecolor="white", pil_kwargs={"quality": _QUALITY})
    pyplot.close(figure)
    source = f"data:image/webp;base64,{base64.b64encode(picture.getvalue()).decode()}"
    style = "" if visible else ' style="display: none"'
    return f'<img src="{source}" title="{escape(label)}" alt="{escape(f"{alt} ({label})")}"{style}>'
