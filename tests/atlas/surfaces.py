"""Surfaces whose geodesic distances, volume and dimension are known, and noisy samples of them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group


@dataclass(frozen=True)
class Sample:
    points: np.ndarray
    coordinates: np.ndarray  # of each point, as `distance` takes them
    distance: object
    dim: int
    volume: float
    noise: float = 0.0

    def distances(self, rows=slice(None)):
        return self.distance(self.coordinates[rows], self.coordinates)


def periodic(*periods):
    """The distance in flat coordinates, each of which comes round after its period."""

    def distance(a, b):
        gaps = abs(a[:, None] - b)
        return np.linalg.norm(np.minimum(gaps, np.array(periods) - gaps), axis=-1)

    return distance


def great_circle(a, b):
    return 2 * np.arcsin(np.minimum(cdist(a, b) / 2, 1))


def roll_at(t, height):
    def arc(t):
        return (t * np.hypot(1, t) + np.arcsinh(t)) / 2

    points = np.column_stack([t * np.cos(t), height, t * np.sin(t)])
    area = 21 * (arc(4.5 * np.pi) - arc(1.5 * np.pi))
    return Sample(points, np.column_stack([arc(t), height]), cdist, 2, area)


def swiss_roll(n, rng):
    return roll_at(rng.uniform(1.5 * np.pi, 4.5 * np.pi, n), rng.uniform(0, 21, n))


def s_curve(n, rng):
    t, height = rng.uniform(-1.5 * np.pi, 1.5 * np.pi, n), rng.uniform(0, 2, n)
    points = np.column_stack([np.sin(t), height, np.sign(t) * (np.cos(t) - 1)])
    return Sample(points, np.column_stack([t, height]), cdist, 2, 6 * np.pi)


def sphere(n, rng, dim=2):
    points = rng.normal(size=(n, dim + 1))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return Sample(points, points, great_circle, dim, {2: 4 * np.pi, 3: 2 * np.pi**2}[dim])


def three_sphere(n, rng):
    return sphere(n, rng, dim=3)


def cap(n, rng):
    z, angle = rng.uniform(0.5, 1, n), rng.uniform(0, 2 * np.pi, n)
    radius = np.sqrt(1 - z**2)
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle), z])
    return Sample(points, points, great_circle, 2, np.pi)


def flat_torus(n, rng):
    angles = rng.uniform(0, 2 * np.pi, (n, 2))
    points = np.hstack([np.cos(angles), np.sin(angles)])
    return Sample(points, angles, periodic(2 * np.pi, 2 * np.pi), 2, 4 * np.pi**2)


def uneven_cylinder(n, rng):
    """One side is sampled seven times as densely as the other."""
    angle, height = rng.vonmises(0, 1, n), rng.uniform(0, 3, n)
    points = np.column_stack([np.cos(angle), np.sin(angle), height])
    return Sample(
        points, np.column_stack([angle, height]), periodic(2 * np.pi, np.inf), 2, 6 * np.pi
    )


def curve_at(function, t, end, closed):
    """The points of a curve at the times `t` in [0, end], with arc lengths from a fine polygon."""
    fine = np.linspace(0, end, 20_001)
    speed = np.linalg.norm(np.gradient(function(fine), fine, axis=0, edge_order=2), axis=1)
    arc = cumulative_trapezoid(speed, fine, initial=0)
    distance = periodic(arc[-1] if closed else np.inf)
    return Sample(function(t), np.interp(t, fine, arc)[:, None], distance, 1, arc[-1])


def helix(n, rng):
    def point(t):
        return np.column_stack([np.cos(t), np.sin(t), 0.2 * t])

    return curve_at(point, rng.uniform(0, 6 * np.pi, n), 6 * np.pi, closed=False)


def trefoil(n, rng):
    def point(t):
        x, y = np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t)
        return np.column_stack([x, y, -np.sin(3 * t)])

    return curve_at(point, rng.uniform(0, 2 * np.pi, n), 2 * np.pi, closed=True)


def sheet_with_hole(n, rng, radius=0.4):
    """A bent square without a disc. A path that meets the disc follows tangent, arc and tangent."""

    def distance(a, b):
        ra, rb = np.linalg.norm(a, axis=1)[:, None], np.linalg.norm(b, axis=1)
        angle = np.arccos(np.clip(a @ b.T / (ra * rb), -1, 1))
        arc = angle - np.arccos(radius / ra) - np.arccos(radius / rb)
        around = np.sqrt(ra**2 - radius**2) + np.sqrt(rb**2 - radius**2) + radius * arc
        return np.where(arc > 0, around, cdist(a, b))

    flat = rng.uniform(-1, 1, (3 * n, 2))
    flat = flat[np.linalg.norm(flat, axis=1) > radius][:n]
    points = np.column_stack([np.sin(flat[:, 0]), np.cos(flat[:, 0]), flat[:, 1]])
    return Sample(points, flat, distance, 2, 4 - np.pi * radius**2)


def turntable(n, rng, blur=1.5):
    """Views in 32 × 32 pixels, at equal steps, of a dozen spots that turn about an upright axis."""
    radius, phase = rng.uniform(3, 12, 12), rng.uniform(0, 2 * np.pi, 12)
    pixels = np.arange(32) - 15.5
    rows = np.exp(-((pixels - rng.uniform(-12, 12, (12, 1))) ** 2) / (2 * blur**2))

    def view(t):
        across = radius * np.cos(t[:, None] + phase)
        columns = np.exp(-((pixels - across[..., None]) ** 2) / (2 * blur**2))
        return (rows.T @ columns).reshape(len(t), -1)

    return curve_at(view, np.arange(n) * 2 * np.pi / n, 2 * np.pi, closed=True)


SURFACES = {
    "Swiss roll": swiss_roll,
    "S-curve": s_curve,
    "Sphere": sphere,
    "Cap of a sphere": cap,
    "Flat torus": flat_torus,
    "Helix": helix,
    "Trefoil knot": trefoil,
    "3-sphere": three_sphere,
    "Uneven cylinder": uneven_cylinder,
}


def observed(sample, rng, noise=0.01, columns=30):
    """The sample turned into more columns, with noise as a share of its root mean square radius."""
    points = sample.points
    if columns:
        points = points @ ortho_group.rvs(columns, random_state=rng)[: points.shape[1]]
    deviation = noise * np.sqrt(points.var(axis=0).sum())
    return replace(sample, points=points + rng.normal(0, deviation, points.shape), noise=deviation)


def long_pairs(truth):
    """All but the shortest tenth of the pairs, whose relative error is mostly their own noise."""
    return truth > np.quantile(truth[truth > 0], 0.1)


def relative_errors(estimate, truth):
    """The median and the 95th percentile of the relative error."""
    pairs = long_pairs(truth)
    return np.quantile(abs(estimate[pairs] / truth[pairs] - 1), [0.5, 0.95], method="nearest")
