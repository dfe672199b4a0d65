"""A density of rotations, as pole figures: where each of the three axes is turned to.

A rotation R takes the body's axis eₖ to R eₖ, the k-th column of its matrix. Bunge's angles are
read as R = Rz(φ₁) Rx(Φ) Rz(φ₂), the transpose of his g, so R eₖ is a crystal axis in the sample's
frame.
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from scipy.spatial.transform import Rotation

from lib.geometry import SO3
from manifold_book.reports.maps.cells import CELLS, divide, smooth_histogram, stack_tables
from manifold_book.reports.maps.picture import (
    LINES,
    UNIFORM,
    WRITING,
    Fit,
    Picture,
    Scale,
    mark_rows,
    shade_lattice,
)
from manifold_book.reports.maps.views import Azimuthal, degrees_of

# Both halves are seen from +Z, with X to the right and Y up.
_HALVES = {"upper": Azimuthal(np.eye(3)), "lower": Azimuthal(np.diag([1, 1, -1]))}
_EQUATOR = np.sqrt(2)  # its radius on the page
_REACH = 1.7  # far enough past it for the smoothing
_AXES = {"x": "[100]", "y": "[010]", "z": "[001]"}


class Poles(Picture):
    is_whole = False

    def __init__(self, fit: Fit) -> None:
        self._quaternions = fit.points.values
        self._marginals, tables = [], []
        for axis, poles in zip(_AXES, _turned_axes(fit.draws), strict=True):
            sheets = [projection(poles) for projection in _HALVES.values()]
            self._marginals.append(smooth_histogram(sheets, _REACH, radius=_EQUATOR))
            cells = divide(degrees_of(poles), CELLS, on_sphere=True)
            table = cells.table(["elevation", "azimuth"], cells.mean_densities())
            tables.append({"axis": axis, **table, "times_uniform": 4 * np.pi * table["density"]})
        self.unit, self.factor = UNIFORM, SO3().volume
        self.grid = stack_tables(tables)
        self.notes = [
            "Each column of discs shows where the rotations take one axis of the body (the "
            "crystal), in the fixed frame (the sample's), with that axis's own regions. The "
            "projection keeps areas. Both halves are seen from +Z, with X to the right and Y up.",
            "No crystal symmetry is applied, and an axis is not merged with its opposite. The "
            f"discs are smoothed over up to {max(m.blur for m in self._marginals):.1g}°.",
        ]

    def draw(self, figure: Figure) -> None:
        axes = figure.subplots(len(_HALVES), len(_AXES))
        scale = Scale(
            min(marginal.levels[-1] for marginal in self._marginals),
            max(marginal.sheets.max() for marginal in self._marginals),
        )
        rows = _turned_axes(self._quaternions)
        for column, marginal, poles in zip(axes.T, self._marginals, rows, strict=True):
            for ax, half, sheet in zip(column, _HALVES.values(), marginal.sheets, strict=True):
                disc = _draw_disc(ax)
                drawn = shade_lattice(ax, marginal.steps, sheet, marginal.levels, scale)
                for artist in drawn:
                    artist.set(clip_path=disc, in_layout=False)
                mark_rows(ax, half(poles[poles @ half.centre >= 0]), is_large=False)
        for ax, (axis, indices) in zip(axes[0], _AXES.items(), strict=True):
            ax.set_title(f"{axis} axis, {indices}")
        for ax, name in zip(axes[:, 0], _HALVES, strict=True):
            ax.set_ylabel(f"{name} half")
        figure.suptitle(
            "The body's axes in the fixed frame: equal-area, seen from +Z", size="small"
        )
        scale.explain(figure, axes, UNIFORM, 4 * np.pi)

    def place_rows(self, ax: Axes) -> np.ndarray:
        ax.set(xlabel="rotation vector, x (°)", ylabel="rotation vector, y (°)")
        ax.set_aspect("equal", adjustable="datalim")
        return Rotation.from_quat(self._quaternions).as_rotvec(degrees=True)[:, :2]

    def name(self, point: np.ndarray) -> str:
        vector = Rotation.from_quat(point).as_rotvec(degrees=True)
        angle = np.linalg.norm(vector)
        axis = ", ".join(f"{part:z.2f}" for part in vector / (angle or 1)).replace("-", "−")
        return f"a turn of {angle:.1f}° about ({axis})"


def _turned_axes(quaternions: np.ndarray) -> np.ndarray:
    """R eₖ, of shape (3, N, 3)."""
    return np.moveaxis(Rotation.from_quat(quaternions).as_matrix(), -1, 0)


def _draw_disc(ax: Axes) -> Circle:
    edge = 1.03 * _EQUATOR
    ax.set(xlim=(-edge, 1.2 * edge), ylim=(-edge, 1.2 * edge), xticks=[], yticks=[], aspect="equal")
    ax.spines[:].set_visible(False)
    for line in np.eye(2):
        ax.plot(*np.outer(line, [-_EQUATOR, _EQUATOR]), color="0.6", linewidth=0.4, zorder=LINES)
    ax.text(edge, 0, "X", size="small", ha="left", va="center")
    ax.text(0, edge, "Y", size="small", ha="center", va="bottom")
    disc = Circle((0, 0), _EQUATOR, fill=False, linewidth=0.7, zorder=WRITING)
    ax.add_artist(disc)
    return disc
