"""Densities on equal-area discs: a stereonet for axes, and pole figures for rotations.

A rotation R takes a direction h of the body to its pole R h. Bunge's angles are read as
R = Rz(φ₁) Rx(Φ) Rz(φ₂), the transpose of his g, so R h is a crystal's direction in the sample's
frame. A crystal with the point group G has the poles ±R g h, one for each g in G.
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
    rounded,
    shade_lattice,
    shade_nodes,
)
from manifold_book.reports.maps.views import Azimuthal, degrees_of

# Both halves are seen from +Z, with X to the right and Y up.
_HALVES = {"upper": Azimuthal(np.eye(3)), "lower": Azimuthal(np.diag([1, 1, -1]))}
_EQUATOR = np.sqrt(2)  # its radius on the page
_REACH = 1.7  # far enough past it for the smoothing
# The first three of these that a symmetry does not make equal are drawn.
_DIRECTIONS = {"x": [1, 0, 0], "y": [0, 1, 0], "z": [0, 0, 1], "110": [1, 1, 0], "111": [1, 1, 1]}
_MOST_MARKED = 50_000  # poles of rows in one figure; only those outside the regions show
_NET_CELLS = 8000  # enough for smooth lines
_NET_LATTICE = np.linspace(-1.5, 1.5, 61)  # it shades the parts where cells are few
_NET_REACH = 1.55  # nodes past the rim let the contours run to it
# Turns east, north and up into north, east and down, and back. There, the latitude is the plunge
# and the longitude is the trend.
_GEOLOGICAL = np.array([[0, 1, 0], [1, 0, 0], [0, 0, -1]])


class Stereonet(Picture):
    """Axes, as the points where they meet the lower hemisphere. X is east, Y north and Z up."""

    is_whole = True

    def __init__(self, fit: Fit) -> None:
        self._fit, self._flat = fit, _HALVES["lower"]
        self._are_poles = any("dip" in name.lower() for name in fit.points.columns)
        cells = divide(degrees_of(fit.draws @ _GEOLOGICAL), _NET_CELLS, on_sphere=True)
        centres = cells.points @ _GEOLOGICAL
        lattice = np.stack(np.meshgrid(_NET_LATTICE, _NET_LATTICE), axis=-1).reshape(-1, 2)
        lattice = lattice[np.hypot(*lattice.T) < _NET_REACH]
        self._nodes = np.vstack([centres, self._flat.inverse(lattice)])
        self._heights = fit.density(self._nodes)
        densities = cells.mean_densities(self._heights[: len(centres)])
        self.unit, self.factor = UNIFORM, 4 * np.pi
        self.grid = cells.table(["plunge", "trend"], densities)
        self.grid["times_uniform"] = self.factor * densities
        self.notes = [
            "The stereonet shows the lower hemisphere, seen from above with north up, and keeps "
            "areas. An axis is the same as its opposite, so a peak may cross the rim and go on at "
            "the far side. Grey dots are rows."
        ]
        if self._are_poles:
            self.notes.append("A plane is drawn as its pole. It dips to the right of its strike.")

    def draw(self, figure: Figure) -> None:
        ax = figure.subplots()
        disc, xy = self._draw_net(ax), self._flat(self._nodes)
        near = (np.hypot(*xy.T) < _NET_REACH) & (self._nodes[:, 2] < 0.5)
        scale = Scale(self._fit.levels[-1], self._heights.max())
        for artist in shade_nodes(ax, xy[near], self._heights[near], self._fit.levels, scale):
            artist.set(clip_path=disc, in_layout=False)
        mark_rows(ax, self._flat(_downward(self._fit.points.values)))
        scale.explain(figure, ax, self.unit, self.factor)

    def place_rows(self, ax: Axes) -> np.ndarray:
        self._draw_net(ax)
        return self._flat(_downward(self._fit.points.values))

    def name(self, point: np.ndarray) -> str:
        plunge, trend = np.round(degrees_of(_downward(point) @ _GEOLOGICAL)).astype(int)
        axis = f"trend {trend % 360:03}°, plunge {plunge}°"
        if self._are_poles:
            return f"strike {(trend + 90) % 360:03}°, dip {90 - plunge}° (pole: {axis})"
        return axis

    def size(self, area: float) -> str:
        return f"{rounded(100 * area / (4 * np.pi))}% of the stereonet"

    def _draw_net(self, ax: Axes) -> Circle:
        disc = _draw_disc(ax, "E", "N")
        for plunge in 30, 60:
            radius = 2 * np.sin(np.radians(90 - plunge) / 2)
            ax.add_artist(Circle((0, 0), radius, fill=False, color="0.6", lw=0.4, zorder=LINES))
            ax.text(0.02, 0.02 - radius, f"{plunge}°", size="x-small", color="0.3", zorder=WRITING)
        ax.set_xlabel("lower hemisphere, equal-area", size="small")
        return disc


class Poles(Picture):
    """Where three directions of a body are turned to. A crystal's need only the upper half."""

    is_whole = False

    def __init__(self, fit: Fit, rng: np.random.Generator) -> None:
        self._fit, identity = fit, np.array([[0.0, 0, 0, 1]])
        self._is_crystal = fit.images is not None
        group = Rotation.from_quat(identity if fit.images is None else fit.images(identity)[:, 0])
        self._families = _families(group, both_signs=self._is_crystal)
        self._halves = {"upper": _HALVES["upper"]} if self._is_crystal else _HALVES
        self._marginals, tables, turns = [], [], Rotation.from_quat(fit.draws)
        for axis, family in self._families.items():
            poles = turns.apply(family[rng.integers(len(family), size=len(turns))])
            sheets = [projection(poles) for projection in _HALVES.values()]
            self._marginals.append(smooth_histogram(sheets, _REACH, radius=_EQUATOR))
            cells = divide(degrees_of(poles), CELLS, on_sphere=True)
            table = cells.table(["elevation", "azimuth"], cells.mean_densities())
            tables.append({"axis": axis, **table, "times_uniform": 4 * np.pi * table["density"]})
        self.unit, self.factor = UNIFORM, SO3().volume
        self.grid = stack_tables(tables)
        symmetry = "No crystal symmetry is applied, and an axis is not merged with its opposite."
        if self._is_crystal:
            symmetry = (
                f"The crystal has {len(group)} rotations of symmetry. Each disc holds all the "
                "directions that they make equal, and their opposites."
            )
        self.notes = [
            "The discs show where the rotations take three directions of the body (the crystal), "
            "in the fixed frame (the sample's), each with its own density and regions. The "
            "projection keeps areas, and is seen from +Z, with X to the right and Y up.",
            f"{symmetry} The discs are smoothed over up to "
            f"{max(marginal.blur for marginal in self._marginals):.1g}°.",
        ]

    def draw(self, figure: Figure) -> None:
        if self._is_crystal:
            figure.set_figheight(3)
        axes = figure.subplots(len(self._halves), len(self._families), squeeze=False)
        scale = Scale(
            min(marginal.levels[-1] for marginal in self._marginals),
            max(marginal.sheets.max() for marginal in self._marginals),
        )
        matrices = Rotation.from_quat(self._fit.points.values).as_matrix()
        panels = zip(axes.T, self._marginals, self._families.items(), strict=True)
        for column, marginal, (axis, family) in panels:
            some = matrices[:: -(-len(matrices) * len(family) // _MOST_MARKED)]
            poles = (family @ some.swapaxes(1, 2)).reshape(-1, 3)
            for ax, half, sheet in zip(
                column, self._halves.values(), marginal.sheets, strict=False
            ):
                disc = _draw_disc(ax, "X", "Y")
                for artist in shade_lattice(ax, marginal.steps, sheet, marginal.levels, scale):
                    artist.set(clip_path=disc, in_layout=False)
                mark_rows(ax, half(poles[poles @ half.centre >= 0]), is_large=False)
            column[0].set_title(self._title(axis))
        for ax, name in zip(axes[:, 0], self._halves, strict=True):
            ax.set_ylabel(f"{name} half")
        figure.suptitle(
            "The body's directions in the fixed frame: equal-area, seen from +Z", size="small"
        )
        scale.explain(figure, axes, UNIFORM, 4 * np.pi)

    def place_rows(self, ax: Axes) -> np.ndarray:
        ax.set(xlabel="rotation vector, x (°)", ylabel="rotation vector, y (°)")
        ax.set_aspect("equal", adjustable="datalim")
        quaternions = self._fit.points.values
        if self._fit.images is not None:  # of equal rotations, the one by the least angle
            images = self._fit.images(quaternions)
            quaternions = images[abs(images[..., 3]).argmax(axis=0), np.arange(len(quaternions))]
        return Rotation.from_quat(quaternions).as_rotvec(degrees=True)[:, :2]

    def name(self, point: np.ndarray) -> str:
        turn = Rotation.from_quat(point)
        vector = turn.as_rotvec(degrees=True)
        angle = np.linalg.norm(vector)
        axis = ", ".join(f"{part:z.2f}" for part in vector / (angle or 1)).replace("-", "−")
        words = f"a turn of {angle:.1f}° about ({axis})"
        if self._is_crystal:
            bunge = turn.as_euler("ZXZ", degrees=True).round(1) % 360
            words += f", or Bunge's ({', '.join(f'{part:.1f}°' for part in bunge)})"
        return words

    def _title(self, axis: str) -> str:
        indices = "".join(map(str, _DIRECTIONS[axis]))
        if not self._is_crystal:
            return f"{axis} axis, [{indices}]"
        # Only in a cubic crystal are these Cartesian directions sure to be Miller's indices.
        is_cubic = "111" in self._families
        return f"<{indices}>" if is_cubic else f"{'x + y' if axis == '110' else axis} axis"


def _families(group: Rotation, *, both_signs: bool) -> dict[str, np.ndarray]:
    """Three directions of the body, each with all those that are equal to it."""
    families: dict[str, np.ndarray] = {}
    for name, indices in _DIRECTIONS.items():
        direction = np.divide(indices, np.linalg.norm(indices))
        is_new = not any(np.isclose(known @ direction, 1).any() for known in families.values())
        if is_new and len(families) < 3:
            family = group.apply(direction)
            family = np.vstack([family, -family]) if both_signs else family
            families[name] = np.unique(family.round(12), axis=0)
    return families


def _downward(axes: np.ndarray) -> np.ndarray:
    return np.where(axes[..., 2:] > 0, -axes, axes)


def _draw_disc(ax: Axes, right: str, top: str) -> Circle:
    edge = 1.03 * _EQUATOR
    ax.set(xlim=(-edge, 1.2 * edge), ylim=(-edge, 1.2 * edge), xticks=[], yticks=[], aspect="equal")
    ax.spines[:].set_visible(False)
    for line in np.eye(2):
        ax.plot(*np.outer(line, [-_EQUATOR, _EQUATOR]), color="0.6", linewidth=0.4, zorder=LINES)
    ax.text(edge, 0, right, size="small", ha="left", va="center")
    ax.text(0, edge, top, size="small", ha="center", va="bottom")
    disc = Circle((0, 0), _EQUATOR, fill=False, linewidth=0.7, zorder=WRITING)
    ax.add_artist(disc)
    return disc
