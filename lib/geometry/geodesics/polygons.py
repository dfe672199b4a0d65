"""Geodesics through a network, or any map with kinks or noise, many at a time.

The energy ½ ∫ ċᵀM(c)ċ dt is at least half the squared length, with equality at constant speed. So
we seek the polygon of least energy, with each side measured by the chord between its ends' images:

    E = Σ ‖f(zᵢ₊₁) − f(zᵢ)‖².

Its gradient in zᵢ is 2 Jᵢᵀ (2fᵢ − fᵢ₋₁ − fᵢ₊₁): the image may bend only away from the surface, and
never along it. That is one backward pass through a network, for any number of polygons.

E is lowered by L-BFGS, whose first guess at the Hessian is that of a chain of springs with the
stiffness of the metric. Then the sides are halved, until that no longer shortens the path.
"""

from dataclasses import replace

import numpy as np
from scipy.interpolate import BSpline

from lib.geometry.arrays import TINY
from lib.geometry.curves import Curve
from lib.geometry.geodesics.graphs import Route
from lib.geometry.geodesics.solution import Solution
from lib.geometry.pullbacks import DecoderMetric

# The default for a network, and the largest estimated error that counts as converged.
POLYGON_RTOL = 2e-3
_TIGHTEST_RTOL = 1e-7  # about the rounding of single precision

_SIDES = (8, 16, 32, 64, 128, 256, 512)
_AMPLE_SIDES = 256  # more are used only to converge at all, and not for further digits
_TRUSTED_SIDES = 32  # with fewer, a polygon cuts too many corners to be compared or to be final
_RECOVERABLE = 0.1  # about this share of what a path has over its chords can be saved by more sides
_SAMPLES_PER_SIDE = 4  # of a network's speed, for the length
_NEAR_TIE = 5e-4  # about the error of that length
_BEND = 0.01  # of the widths; the straight line may be a saddle, where the gradient is zero
_DIFFERENCE_STEP = 0.25  # of a side

_MEMORY = 10  # steps that L-BFGS keeps
_MOST_STEPS = 100
_WINDOW = 4  # a descent ends when this many steps gain less than the tolerance
_SHRINK = 0.3  # after a step that failed
_RIDGE = 0.05  # of the mean metric, to keep the corners together where the map is flat


def shortest_polygons(
    metric: DecoderMetric,
    ends: np.ndarray,
    widths: np.ndarray,
    guesses: list[list[Route | None]],
    rtol: float,
) -> list[Solution]:
    """For each pair of `ends`, (B, 2, d), the shortest polygon that its guesses lead to.

    A guess of None is the straight line. No result is longer than that line.
    """
    rtol = max(rtol, _TIGHTEST_RTOL)
    times = np.linspace(0, 1, _SIDES[0] + 1)
    pair = np.repeat(np.arange(len(ends)), [len(routes) for routes in guesses])
    routes = [route for routes in guesses for route in routes]
    corners = np.array(
        [
            route(times) if route else _bent_line(metric, ends[i], widths[i], times)
            for i, route in zip(pair, routes, strict=True)
        ]
    )
    corners[:, [0, -1]] = ends[pair]

    solutions: dict[int, Solution] = {}
    for sides in _SIDES:
        spacing = widths[pair] / sides
        corners, before, lengths, settled = _descend(metric, corners, spacing, rtol / 2)
        after = lengths.sum(axis=1)
        if sides >= _TRUSTED_SIDES:
            order = np.lexsort([after, pair])
            kept = []
            for k in order[np.unique(pair[order], return_index=True)[1]]:
                gain = abs(before[k] - after[k]) / (after[k] + TINY) if settled[k] else np.inf
                wanted = rtol if sides < _AMPLE_SIDES else POLYGON_RTOL
                if gain < wanted or sides == _SIDES[-1]:
                    solution = measured(metric, corners[k])
                    error = max(gain, _RECOVERABLE * (solution.length / (after[k] + TINY) - 1))
                    if error < wanted or sides == _SIDES[-1]:
                        solutions[pair[k]] = _or_straight(metric, solution, error < POLYGON_RTOL)
                        continue
                kept.append(k)
            if not kept:
                break
            pair, corners, lengths = pair[kept], corners[kept], lengths[kept]
        corners = np.array(list(map(_respaced, corners, lengths)))
    return [solutions[i] for i in range(len(ends))]


def measured(metric: DecoderMetric, corners: np.ndarray, converged: bool = True) -> Solution:
    """The polygon with these corners, and its true length."""
    sides = len(corners) - 1
    knots = np.concatenate([[0], np.linspace(0, 1, sides + 1), [1]])
    ends, offset = corners[[0, -1]], BSpline(knots, corners - corners[0], 1)
    path = Curve(ends, offset)
    u, pieces = metric.pieces(path, _SAMPLES_PER_SIDE * sides) if sides > 1 else metric.pieces(path)
    return Solution(ends, offset, float(pieces.sum()), converged, chords=(u, pieces))


def straight_lengths(metric: DecoderMetric, ends: np.ndarray) -> np.ndarray:
    """The straight lines' lengths, from a few chords each, and so a little too short."""
    lines = np.linspace(ends[:, 0], ends[:, 1], _SIDES[1] + 1, axis=1)
    return np.sqrt(_energy(metric, lines, None)[0]).sum(axis=1)


def first_side(
    metric: DecoderMetric, solution: Solution, widths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """M and the momentum at a polygon's start. The momentum is minus the energy's gradient."""
    corners = (solution.ends[0] + solution.offset.c)[None]
    spacing = widths[None] / corners.shape[1]
    momentum = -_energy(metric, corners[:, :2], spacing)[1][0, 0]
    if metric.decoder.is_network:
        return metric(solution.ends[0]), momentum
    slopes = metric.decoder.secants(corners[:, 0], _DIFFERENCE_STEP * spacing)
    return metric.gram(metric.images(corners[:, 0]), slopes)[0], momentum


def _or_straight(metric: DecoderMetric, solution: Solution, converged: bool) -> Solution:
    """The solution, or the straight line if that is no longer."""
    if solution.length > straight_lengths(metric, solution.ends[None])[0] * (1 - _NEAR_TIE):
        straight = measured(metric, solution.ends)
        if solution.length > straight.length * (1 - _NEAR_TIE):  # then both need all digits
            u, pieces = metric.pieces(Curve(solution.ends, solution.offset))
            solution = replace(solution, length=float(pieces.sum()), chords=(u, pieces))
        solution = min(straight, solution, key=lambda each: each.length)
    return replace(solution, converged=bool(converged))


def _bent_line(
    metric: DecoderMetric, ends: np.ndarray, widths: np.ndarray, times: np.ndarray
) -> np.ndarray:
    straight = ends[0] + times[:, None] * (ends[1] - ends[0])
    direction = np.cos(np.arange(len(widths)) ** 2 + 1)  # irregular, to share no symmetry with f
    bent = straight + _BEND * np.outer(np.sin(np.pi * times), direction * widths)
    return bent if np.isfinite(_energy(metric, bent[None], None)[0]).all() else straight


def _respaced(corners: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Twice as many sides, of equal length. A descent cannot move a corner across a crease."""
    along = np.cumsum([0, *(lengths + _RIDGE**2 * lengths.mean() + TINY)])
    wanted = np.linspace(0, along[-1], 2 * len(lengths) + 1)
    return np.column_stack([np.interp(wanted, along, axis) for axis in corners.T])


def _energy(
    metric: DecoderMetric, corners: np.ndarray, spacing: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The squared sides of polygons (B, n + 1, d), and their sum's gradient in the corners.

    `spacing` is about how far a side goes along each axis. Without it the gradient is left out.
    """
    _, count, d = corners.shape
    squares, gradient = np.empty((len(corners), count - 1)), np.zeros(corners.shape)
    with np.errstate(all="ignore"):  # a trial that is not finite is rejected
        for batch in metric.decoder.batches(corners, count):
            z = corners[batch]
            if spacing is None:
                images = metric.decoder(z.reshape(-1, d)).reshape(len(z), count, -1)
                squares[batch] = metric.chord_lengths(z, images) ** 2
                continue
            differences = np.repeat(_DIFFERENCE_STEP * spacing[batch], count, axis=0)
            images, pull = metric.decoder.linearize(z.reshape(-1, d), differences)
            images = images.reshape(len(z), count, -1)
            steps = np.diff(images, axis=1)
            middles = images[:, :-1] if metric.is_flat else images[:, :-1] + steps / 2
            lowered = metric.lower(middles, steps)
            squares[batch] = np.einsum("bnk,bnk->bn", steps, lowered)

            weights = np.ones(squares[batch].shape)
            if metric.factor:
                weights, by_start, by_end = metric.side_weights(z[:, :-1], z[:, 1:])
                gradient[batch, :-1] += squares[batch, :, None] * by_start
                gradient[batch, 1:] += squares[batch, :, None] * by_end
                squares[batch] *= weights
            tension = lowered * (2 * weights[..., None]).astype(lowered.dtype)
            by_images = np.zeros_like(images)
            by_images[:, 1:] = tension
            by_images[:, :-1] -= tension
            if not metric.is_flat:
                by_middles = metric.square_gradient(middles, steps) * weights[..., None] / 2
                by_images[:, 1:] += by_middles
                by_images[:, :-1] += by_middles
            gradient[batch] += pull(by_images.reshape(len(z) * count, -1)).reshape(z.shape)
    return np.maximum(squares, 0), gradient


def _compliances(
    metric: DecoderMetric, corners: np.ndarray, spacing: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    """For each side, the inverse of a stiffness 2M that is near its energy's Hessian."""
    count, sides, d = corners[:, 1:].shape
    # So many stations cost about as much as two steps. A side takes the metric of the nearest.
    stations = int(np.clip(2 * sides // d, 1, sides))
    sampled = ((np.arange(stations) + 0.5) * sides / stations).astype(int)
    z = ((corners[:, sampled] + corners[:, sampled + 1]) / 2).reshape(-1, d)
    steps = np.repeat(spacing, stations, axis=0) / 2
    matrices = np.empty((len(z), d, d))
    with np.errstate(all="ignore"):
        for rows in metric.decoder.batches(z, 2 * d):
            slopes = metric.decoder.secants(z[rows], steps[rows])
            images = z[rows, :0] if metric.is_flat else metric.decoder(z[rows])
            matrices[rows] = metric.gram(images, slopes)

    # In units of the spacing, all axes are alike.
    units = spacing[:, None, :, None] * spacing[:, None, None, :]
    matrices = np.where(np.isfinite(matrices), matrices, 0).reshape(count, stations, d, d) * units
    mean = matrices.mean(axis=1, keepdims=True)
    size = np.trace(mean, axis1=2, axis2=3)[..., None, None] / d
    matrices = (matrices + _RIDGE * mean) / (size + TINY) + _RIDGE**2 * np.eye(d)
    nearest = np.arange(sides) * stations // sides

    # Scale each to the side's own energy, which also brings in the factor c².
    moves = np.diff(corners, axis=1) / spacing[:, None]
    modelled = np.einsum("bnij,bni,bnj->bn", matrices[:, nearest], moves, moves)
    floor = _RIDGE * modelled.mean(axis=1, keepdims=True)
    scales = (modelled + floor) / (squares + _RIDGE * squares.mean(axis=1, keepdims=True) + TINY)
    return np.linalg.inv(matrices)[:, nearest] * units * scales[..., None, None] / 2


def _displacements(compliances: np.ndarray, total: np.ndarray, forces: np.ndarray) -> np.ndarray:
    """How a chain of springs with fixed ends gives way to forces on its corners.

    The tension changes at each corner by the force there, and the extensions add up to zero.
    `total` is the inverse of the compliances' sum.
    """
    loads = np.cumsum(forces[:, :-1], axis=1)[..., None]
    first = total @ np.sum(compliances @ loads, axis=1, keepdims=True)
    moves = np.zeros(forces.shape)
    moves[:, 1:-1] = np.cumsum((compliances @ (first - loads))[:, :-1, :, 0], axis=1)
    return moves


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("bni,bni->b", a, b)[:, None, None]


def _descend(
    metric: DecoderMetric, corners: np.ndarray, spacing: np.ndarray, rtol: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """L-BFGS on all polygons at once, each trying one step a round so that none waits for another.

    It returns the corners, the first lengths, the last sides' lengths, and which could descend.
    """
    corners = corners.copy()
    squares, gradient = _energy(metric, corners, spacing)
    if (faulty := ~np.isfinite(squares).all(axis=1)).any():
        metric.images(corners[faulty][0])  # its error names the point
    gradient[:, [0, -1]] = 0
    before, energies = np.sqrt(squares).sum(axis=1), [squares.sum(axis=1)]
    active = np.flatnonzero((energies[0] > 0) & np.isfinite(gradient).all(axis=(1, 2)))
    stuck = (energies[0] != 0) & ~np.isin(np.arange(len(corners)), active)
    compliances = _compliances(metric, corners[active], spacing[active], squares[active])
    total = np.linalg.inv(compliances.sum(axis=1, keepdims=True))
    size = np.ones((len(active), 1, 1))
    memory: list[tuple[np.ndarray, ...]] = []  # steps, changes of gradient, 1 / their products

    for _ in range(_MOST_STEPS):
        if not len(active):
            break
        direction, shares = -gradient[active], []
        for step, change, inverse in reversed(memory):
            shares.append(inverse * _dot(step, direction))
            direction = direction - shares[-1] * change
        direction = _displacements(compliances, total, direction)
        for (step, change, inverse), share in zip(memory, reversed(shares), strict=True):
            direction += (share - inverse * _dot(change, direction)) * step

        # At most a quarter of a width, since a long step could jump a wall.
        reach = abs(direction / spacing[active, None]).max(axis=(1, 2), keepdims=True)
        step = size * direction / np.maximum(1, 4 * reach / squares.shape[1])
        new_squares, new_gradient = _energy(metric, corners[active] + step, spacing[active])
        new_gradient[:, [0, -1]] = 0
        is_finite = np.isfinite(new_gradient).all(axis=(1, 2))
        is_finite &= np.isfinite(new_squares).all(axis=1)
        change = np.where(is_finite[:, None, None], new_gradient - gradient[active], 0)
        curvature = _dot(step, change)
        inverse = np.divide(1, curvature, out=np.zeros_like(curvature), where=curvature > TINY)
        memory = [*memory[1 - _MEMORY :], (step, change, inverse)]

        better = is_finite & (new_squares.sum(axis=1) < energies[-1][active])
        moved = active[better]
        corners[moved] += step[better]
        squares[moved], gradient[moved] = new_squares[better], new_gradient[better]
        size = np.where(better[:, None, None], np.minimum(1, 2 * size), _SHRINK * size)
        energies.append(squares.sum(axis=1))

        if len(energies) > _WINDOW:
            going = energies[-1 - _WINDOW][active] > (1 + rtol) * energies[-1][active]
            if not going.all():
                active, size = active[going], size[going]
                compliances, total = compliances[going], total[going]
                memory = [tuple(part[going] for part in entry) for entry in memory]
    return corners, before, np.sqrt(squares), ~stuck
