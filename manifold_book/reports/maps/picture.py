"""What a picture of a density is made from, and what each kind of picture provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lib.study import Points


@dataclass(frozen=True)
class Fit:
    """A `density` with many `draws` from it, the `levels` of its two regions, and its data."""

    density: Callable[[np.ndarray], np.ndarray]
    draws: np.ndarray
    levels: np.ndarray
    points: Points


class Picture(ABC):
    """`grid` is a table of cells. It `is_whole` if it is of the density itself, not marginals."""

    grid: dict[str, Any]
    is_whole: bool
    notes: list[str]

    @abstractmethod
    def draw(self, figure: Figure) -> None:
        """The density."""

    @abstractmethod
    def place_rows(self, ax: Axes) -> np.ndarray:
        """Prepare axes for the rows, and return where each goes."""

    @abstractmethod
    def name(self, point: np.ndarray) -> str:
        """A point, in the reader's terms."""

    def converted(self, densities: np.ndarray) -> dict[str, np.ndarray]:
        """Columns that give densities in the reader's units, if there are any."""
        return {}

    def size(self, area: float) -> str | None:
        """An area, in the reader's units, if there are better ones than a share of the whole."""
        return None


def rounded(number: float) -> str:
    """To two digits, with an exponent only if it is tiny or huge."""
    return f"{float(f'{number:.2g}'):,.10g}"
