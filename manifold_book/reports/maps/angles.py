"""A density of angles: a curve for one, Ramachandran's plot for two, and such plots of pairs."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lib.study.readers import words_of
from manifold_book.reports.maps.cells import CELLS, divide, smooth_histogram, stack_tables
from manifold_book.reports.maps.picture import (
    COLOURS,
    LINES,
    MASSES,
    UNIFORM,
    Fit,
    Picture,
    Scale,
    mark_rows,
    rounded,
    shade_lattice,
    shade_nodes,
)
from manifold_book.reports.maps.views import centred

_CELLS_OF_CIRCLE, _CELLS_OF_TORUS = 500, 8000  # enough for smooth lines
_LATTICE = np.linspace(-180, 180, 61)  # it shades the parts where cells are few
_OVERSHOOT = 190  # degrees; nodes from across the seam let the contours run to the edge
_MOST_PAIRS, _PAIRS_IN_A_ROW = 6, 3  # what fits a figure
_MOST_NAMED = 7  # angles of a point that fit a sentence
_LONGEST_NAME = 24  # characters that fit along an axis
_LETTERS = {"phi": "φ", "psi": "ψ", "omega": "ω", "chi": "χ"}


class Angles(Picture):
    """What the three pictures share."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._rows, self._draws = (centred(np.degrees(a)) for a in (fit.points.values, fit.draws))
        self._names = [_short(name) for name in fit.points.columns]
        self._pairs = _pairs(fit.points.columns)
        self.unit, self.factor = UNIFORM, math.tau ** len(self._names)

    def place_rows(self, ax: Axes) -> np.ndarray:
        self._draw_square(ax, self._pairs[0])
        return self._rows[:, self._pairs[0]]

    def name(self, point: np.ndarray) -> str:
        angles = zip(self._names, centred(np.degrees(point)), strict=True)
        parts = [f"{name} = " + f"{angle:z.1f}°".replace("-", "−") for name, angle in angles]
        return ", ".join(parts[:_MOST_NAMED] + ["…"] * (len(parts) > _MOST_NAMED))

    def _draw_square(self, ax: Axes, pair: list[int], *, step: int = 60) -> None:
        ticks = np.arange(-180, 181, step)
        ax.set(xlim=(-180, 180), ylim=(-180, 180), xticks=ticks, yticks=ticks, aspect="equal")
        ax.set_xlabel(f"{self._names[pair[0]]} (°)", parse_math=False)
        ax.set_ylabel(f"{self._names[pair[1]]} (°)", parse_math=False)
        ax.spines[:].set_visible(True)
        for line in ax.axhline, ax.axvline:
            line(0, color="0.6", linewidth=0.5, zorder=LINES)


class OneAngle(Angles):
    is_whole = True

    def __init__(self, fit: Fit) -> None:
        super().__init__(fit)
        cells = divide(self._draws, _CELLS_OF_CIRCLE, on_sphere=False)
        self.grid = cells.table(["angle"], cells.mean_densities(fit.density(cells.points)))
        # An axis is the same after half a turn, so that half holds all the mass.
        self._repeats = 1 if fit.images is None else 2
        self._ends = (-180, 180) if fit.images is None else (0, 180)
        self._rows = self._within_ends(self._rows)
        self.unit, self.factor = "% per degree", 100 * math.radians(self._repeats)
        self.notes = ["The two ends of the axis are the same angle. Each tick below it is a row."]

    def draw(self, figure: Figure) -> None:
        ax = figure.subplots()
        low, high = self._ends
        angles = np.union1d(self._within_ends(self.grid["angle"]), np.arange(low, high + 1))
        heights = self._fit.density(np.radians(angles)[:, None])
        percent = self.factor * heights
        for mass, level, tone in zip(MASSES[::-1], self._fit.levels[::-1], (0.1, 0.5), strict=True):
            inside, name = heights >= level, f"{mass:.0%} region"
            ax.fill_between(angles, percent, where=inside, facecolor=COLOURS(tone), label=name)
        ax.plot(angles, percent, "k", linewidth=1)
        ticks = np.unique(self._rows.round(1))
        ax.vlines(ticks, -0.04 * percent.max(), -0.01 * percent.max(), "0.2", linewidth=0.3)
        self._draw_axis(ax)
        ax.set_ylabel("density (% per degree)")
        figure.legend(loc="outside lower center", ncols=2, reverse=True)

    def place_rows(self, ax: Axes) -> np.ndarray:
        self._draw_axis(ax)
        ax.set_ylabel("row")
        return np.column_stack([self._rows, self._fit.points.rows])

    def size(self, area: float) -> str:
        whole = "circle" if self._repeats == 1 else "half circle"
        return f"{rounded(np.degrees(area) / self._repeats)}° of the {whole}"

    def name(self, point: np.ndarray) -> str:
        if self._repeats == 1:
            return super().name(point)
        return f"{self._names[0]} = {np.degrees(point[0]) % 180:.1f}°"

    def _within_ends(self, degrees: np.ndarray) -> np.ndarray:
        low, high = self._ends
        return (degrees - low) % (high - low) + low

    def _draw_axis(self, ax: Axes) -> None:
        ax.set(xlim=self._ends, xticks=np.linspace(*self._ends, 7))
        ax.set_xlabel(f"{self._names[0]} (°)", parse_math=False)


class TwoAngles(Angles):
    is_whole = True

    def __init__(self, fit: Fit) -> None:
        super().__init__(fit)
        cells = divide(self._draws, _CELLS_OF_TORUS, on_sphere=False)
        lattice = list(itertools.product(_LATTICE[:-1], repeat=2))
        self._nodes = np.vstack([cells.centres, lattice])
        self._heights = fit.density(np.radians(self._nodes))
        densities = cells.mean_densities(self._heights[: len(cells.counts)])
        self.grid = cells.table(["angle_1", "angle_2"], densities)
        self.notes = ["Opposite edges of the square are the same angle."]

    def draw(self, figure: Figure) -> None:
        ax, (pair,) = figure.subplots(), self._pairs
        self._draw_square(ax, pair)
        turns = np.array(list(itertools.product([-360, 0, 360], repeat=2)))
        xy = self._nodes[:, pair] + turns[:, None]
        near = (abs(xy) < _OVERSHOOT).all(axis=-1)
        heights = np.broadcast_to(self._heights, near.shape)[near]
        scale = Scale(self._fit.levels[-1], heights.max())
        shade_nodes(ax, xy[near], heights, self._fit.levels, scale)
        mark_rows(ax, self._rows[:, pair])
        scale.explain(figure, ax, UNIFORM, math.tau**2)


class ManyAngles(Angles):
    is_whole = False

    def __init__(self, fit: Fit) -> None:
        super().__init__(fit)
        self._marginals, tables = [], []
        for pair in self._pairs:
            self._marginals.append(smooth_histogram([np.radians(self._draws[:, pair])], np.pi))
            cells = divide(self._draws[:, pair], CELLS, on_sphere=False)
            names = {f"column_{k}": fit.points.columns[j] for k, j in enumerate(pair, 1)}
            tables.append(names | cells.table(["angle_1", "angle_2"], cells.mean_densities()))
        self.grid = stack_tables(tables)
        self.notes = [
            "Each square shows the density of two angles, whatever the others are, with that "
            "pair's own regions. Opposite edges are the same angle. The squares are smoothed over "
            f"up to {max(marginal.blur for marginal in self._marginals):.1g}°."
        ]
        if (count := math.comb(len(self._names), 2)) > _MOST_PAIRS:
            self.notes.append(
                f"Of {count:,} pairs, {_MOST_PAIRS} are shown, neighbouring columns first: the "
                "order in columns chooses them."
            )

    def draw(self, figure: Figure) -> None:
        axes = figure.subplots(len(self._pairs) // _PAIRS_IN_A_ROW, _PAIRS_IN_A_ROW)
        scale = Scale(
            min(marginal.levels[-1] for marginal in self._marginals),
            max(marginal.sheets.max() for marginal in self._marginals),
        )
        for ax, pair, marginal in zip(axes.flat, self._pairs, self._marginals, strict=True):
            self._draw_square(ax, pair, step=180)
            ax.tick_params(labelsize="small")
            shade_lattice(
                ax, np.degrees(marginal.steps), marginal.sheets[0], marginal.levels, scale
            )
            mark_rows(ax, self._rows[:, pair], is_large=False)
        scale.explain(figure, axes, UNIFORM, math.tau**2)


def _pairs(names: Sequence[str]) -> list[list[int]]:
    """The columns to plot across and up. Whatever the file's order, φ goes across and ψ up."""

    def is_called(j: int, word: str) -> bool:
        return word in words_of(names[j].replace("ϕ", "φ").lower().replace(_LETTERS[word], word))

    pairs = sorted(itertools.combinations(range(len(names)), 2), key=lambda ij: ij[1] - ij[0])
    pairs = [(j, i) if is_called(i, "psi") and is_called(j, "phi") else (i, j) for i, j in pairs]
    pairs.sort(key=lambda ij: not (is_called(ij[0], "phi") and is_called(ij[1], "psi")))
    return [list(pair) for pair in pairs[:_MOST_PAIRS]]


def _short(name: str) -> str:
    if name.isdigit():
        return f"column {name}"
    name = _LETTERS.get(name.lower(), name)
    return name if len(name) <= _LONGEST_NAME else name[:_LONGEST_NAME] + "…"
