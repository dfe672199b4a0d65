"""First guesses at a geodesic: the straight line, and shortest paths in graphs over the metric.

In a plane the graph is a lattice, so the search is global, down to the size of its cells. If the
data lie in a valley that is narrower than that, a roadmap through them is searched too. In more
dimensions a lattice is too large, and there is only the roadmap through and around the data.

No search should depend on the units of the axes. So each axis is measured by its width: how far one
can go along it for the length of the straight line between the two ends.
"""

import weakref

import numpy as np

from lib.geometry.curves import line
from lib.geometry.geodesics.graphs import (
    ChordGraph,
    Fineness,
    Graph,
    Lattice,
    Roadmap,
    Route,
    route_along,
)
from lib.geometry.geodesics.polygons import straight_lengths
from lib.geometry.metrics import Metric, speed, where_valid
from lib.geometry.pullbacks import DecoderMetric

_TIMES = np.linspace(0, 1, 25)  # where the line is first measured; more are added as needed
_NEARLY_AS_SHORT = 1.15  # rough lengths within this ratio may change places once shortened

# The lattice on the data is built once for a metric. Without data, each pair needs its own.
_ON_DATA = Fineness(core=72, margin=8, reach=3)
_AROUND_ENDS = Fineness(core=24, margin=6, reach=2)
_DATA_PADDING, _ENDS_PADDING = 1.15, 1.5  # a lattice's box, over that of what it must cover
_EXTRA_VERTICES = 200  # roadmap vertices away from the data, where there is no lattice to go there

# By the metric's id, since a subclass need not be hashable. An entry goes when its metric does.
_BUILT: dict[tuple[int, bool], tuple[np.ndarray, list[Graph]]] = {}


def first_guesses(
    metric: Metric, graphs: list[Graph], ends: np.ndarray, widths: np.ndarray
) -> list[Route]:
    """The routes between `ends`, (2, d), that are worth shortening, shortest first."""
    is_covered = any(isinstance(graph, Lattice) and graph.covers(ends) for graph in graphs)
    if ends.shape[1] == 2 and not is_covered:
        graphs = [*graphs, Lattice(metric, ends.mean(axis=0), _ENDS_PADDING * widths, _AROUND_ENDS)]

    routes = [straight_route(metric, ends)]
    for graph in graphs:
        shortest = min(route.length for route in routes)
        routes += graph.routes(metric, ends, shortest)
    first, *others = sorted(routes, key=lambda route: route.length)
    return [first, *(route for route in others if route.length < _NEARLY_AS_SHORT * first.length)]


def straight_route(metric: Metric, ends: np.ndarray) -> Route:
    chord, velocity = line(*ends), ends[1] - ends[0]
    return route_along(chord, lambda t: speed(metric(chord(t)), velocity), _TIMES)


def polygon_guesses(metric: DecoderMetric, ends: np.ndarray) -> list[list[Route | None]]:
    """For each pair of `ends`, (B, 2, d), the routes to shorten. None is the straight line."""
    if metric.points is None:
        return [[None] for _ in ends]
    (graph,) = graphs_of(metric, by_chords=True)
    guesses: list[list[Route | None]] = []
    for pair, straight in zip(ends, straight_lengths(metric, ends), strict=True):
        routes = graph.routes(metric, pair, straight if np.isfinite(straight) else np.inf)
        is_blocked = routes and not np.isfinite(straight)
        guesses.append([*routes] if is_blocked else [None, *routes])
    return guesses


def graphs_of(metric: Metric, *, by_chords: bool = False) -> list[Graph]:
    """The graphs on the metric's points, if it has any. They are built once for each metric."""
    if metric.points is None or metric.points.shape[1] == 1:
        return []
    key = id(metric), by_chords
    if key not in _BUILT:
        weakref.finalize(metric, _BUILT.pop, key, None)
    if key not in _BUILT or _BUILT[key][0] is not metric.points:
        _BUILT[key] = metric.points, _build(metric, metric.points, by_chords)
    return _BUILT[key][1]


def graph_over(metric: Metric, points: np.ndarray, fineness: Fineness = _ON_DATA) -> Graph:
    """A lattice that covers points of a plane, or a roadmap in more dimensions."""
    centre, widths = _box_of(metric, points)
    if points.shape[1] == 2:
        return Lattice(metric, centre, _DATA_PADDING * widths, fineness)
    return Roadmap(metric, points, widths, _EXTRA_VERTICES)


def _build(metric: Metric, points: np.ndarray, by_chords: bool) -> list[Graph]:
    if by_chords:
        return [ChordGraph(metric, points)]
    graph = graph_over(metric, points)
    if isinstance(graph, Lattice) and not graph.resolves(metric, points):
        return [graph, Roadmap(metric, points, _box_of(metric, points)[1])]
    return [graph]


def _box_of(metric: Metric, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the widths of a box around the points, which is not thin in the metric."""
    corners = np.stack([points.min(axis=0), points.max(axis=0)])
    least = axis_widths(metric, corners) / points.shape[1]
    return corners.mean(axis=0), np.maximum(corners[1] - corners[0], least)


_TRUSTED = 10  # times the longest travel; a greater width is believed only once it has been tried
_FACTOR = 16  # a power of two, so that a change of units rounds nothing
_MOST_TRIES = 16


def axis_widths(metric: Metric, ends: np.ndarray) -> np.ndarray:
    """The widths, of shape (d,), for `ends` of shape (2, d). All are positive."""
    chord = ends[1] - ends[0]
    travel, z = abs(chord), ends[0] + _TIMES[::3, None] * chord
    matrices = np.nan_to_num(where_valid(metric, z))
    straight = speed(matrices, chord).sum()
    costs = np.sqrt(abs(matrices.diagonal(0, 1, 2))).sum(axis=0)
    longest = travel.max() or 1.0
    if straight == 0:
        return np.where(travel > 0, travel, longest)

    widths = np.full(len(chord), _TRUSTED * longest)
    for axis in np.flatnonzero(costs > 0):
        wanted = straight / costs[axis]
        # An axis may be nearly free on the line, and costly beside it.
        for _ in range(_MOST_TRIES):
            if widths[axis] >= wanted:
                break
            aside = z + widths[axis] * np.eye(len(chord))[axis]
            cost = np.sqrt(abs(where_valid(metric, aside)[:, axis, axis])).sum()
            if not cost * widths[axis] < straight:
                break
            widths[axis] *= _FACTOR
        widths[axis] = min(widths[axis], wanted)
    return np.maximum(widths, travel)


def polygon_widths(metric: DecoderMetric, ends: np.ndarray) -> np.ndarray:
    """`axis_widths`, unless the metric is a network's: its axes are alike, and J is costly."""
    if metric.decoder.is_network or metric.factor:
        return np.full(ends.shape[1], np.linalg.norm(ends[1] - ends[0]))
    return axis_widths(metric, ends)


def units_for(widths: np.ndarray) -> np.ndarray:
    """Units in which the widths are alike. They are all 1 if the widths already are."""
    exponents = np.log(widths / widths.max()) / np.log(_FACTOR)
    return float(_FACTOR) ** np.ceil(exponents)
