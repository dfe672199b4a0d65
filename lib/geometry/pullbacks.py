"""Metrics that a map pulls back: M(z) = c(z)² JᵀGJ.

J is the Jacobian of the map f, and G measures a small step of its image. For `PullbackMetric`, G is
the identity. The factor c is 1, unless paths are to stay near the data.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from lib.geometry.arrays import TINY, Field, as_rows, every_nth, require_finite, slices
from lib.geometry.chords import RoughMap, rough_along
from lib.geometry.differences import derivative
from lib.geometry.errors import InputError
from lib.geometry.maps import Map, as_map
from lib.geometry.metrics import Metric, check_matrices

# Fewer neighbours would make the factor bumpy on the data, and more would blur their edge.
_NEIGHBOUR_SHARE, _NEIGHBOURS = 0.06, (4, 16)
_MOST_POINTS = 1000  # every evaluation looks at all of them
_STEEPNESS = 2  # more would lengthen paths among the outer points, and less lets paths cut corners
_EMPTY_SPACE_COST = 10  # so a path goes far round to avoid a hole, but can still cross a gap
_QUERIES_AT_ONCE = 64  # more would fall out of the cache
_GAUSS_NODES = 0.5 + np.array([-0.5, 0.5]) / np.sqrt(3)
_SAMPLES = 512  # of a network's speed along a curve; its kinks then leave about four digits
_CUTS, _LEAST_JUMP = 4, 2e-4  # a piece is cut beside a jump of this share of the whole length
_MOST_SPLINE_DIMENSIONS = 3  # for a network; the splines' Hessian costs d² products a point


class DistanceFactor:
    """c(z), which is 1 among the `points` and rises smoothly to 10 away from them.

    Each point has a radius: the root mean square distance to its neighbours. Let ρ(z) be the root
    mean square of the distances from z to the nearest points, each in units of its own radius. It
    is about 1 wherever there are data, dense or sparse. With x = 2 (ρ − 1)² for ρ > 1,

        c = 1 + 9x / (9 + x).
    """

    def __init__(self, points: np.ndarray | None) -> None:
        if points is None or len(points := np.unique(points, axis=0)) < 2:
            raise InputError("points must hold the data's latent codes, to keep paths near them")
        self._centre = points.mean(axis=0)
        self._points = every_nth(points, _MOST_POINTS) - self._centre
        count = len(self._points)
        self._count = min(int(np.clip(count * _NEIGHBOUR_SHARE, *_NEIGHBOURS)), count - 1)
        distances, _ = KDTree(self._points).query(self._points, self._count + 1)
        self._precisions = 1 / (np.mean(distances[:, 1:] ** 2, axis=1) + TINY)
        # ‖z − x‖² = (z, ‖z‖², 1) · (−2x, 1, ‖x‖²), so one product gives all scaled distances.
        terms = [-2 * self._points.T, np.ones(count), np.sum(self._points**2, axis=1)]
        self._terms = np.vstack(terms) * self._precisions

    def __call__(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """c² and its gradient, at points (..., d)."""
        rows = z.reshape(-1, z.shape[-1]) - self._centre
        terms = np.column_stack([rows, np.sum(rows**2, axis=1), np.ones(len(rows))])
        nearest = np.empty((len(rows), self._count), dtype=int)
        for block in slices(len(rows), _QUERIES_AT_ONCE):
            scaled = terms[block] @ self._terms
            nearest[block] = np.argpartition(scaled, self._count, axis=1)[:, : self._count]
        offsets = rows[:, None] - self._points[nearest]
        pulls = offsets * self._precisions[nearest, None] / self._count
        rho = np.sqrt(np.einsum("nkd,nkd->n", offsets, pulls))
        excess, rise = np.maximum(rho - 1, 0), _EMPTY_SPACE_COST - 1
        x = _STEEPNESS * excess**2
        c = 1 + rise * x / (rise + x)
        dc_drho = (rise / (rise + x)) ** 2 * 2 * _STEEPNESS * excess
        gradient = (2 * c * dc_drho / (rho + TINY))[:, None] * pulls.sum(axis=1)
        return np.reshape(c**2, z.shape[:-1]), gradient.reshape(z.shape)


class DecoderMetric(Metric):
    """What all pullbacks share. A subclass says what G is, in `lower`."""

    is_flat = True  # whether G is the same at every image

    def __init__(self, decoder: Map, points: ArrayLike | None, near_points: bool = False) -> None:
        super().__init__(self._matrices, points=points)
        self.decoder = decoder
        self.factor = DistanceFactor(self.points) if near_points else None

    def lower(self, images: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """GΔ, for steps Δ of shape (..., D) at `images` that broadcast to them."""
        return steps

    def square_gradient(self, images: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The gradient of ΔᵀGΔ in the images, if G is not flat."""
        raise NotImplementedError

    def check_images(self, images: np.ndarray, z: np.ndarray) -> None:
        require_finite(images, z, "the decoder's output")

    def gram(self, images: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """JᵀGJ, from Jᵀ of shape (N, d, D)."""
        slopes = slopes.astype(float, copy=False)
        return slopes @ self.lower(images[:, None], slopes).mT

    def images(self, z: np.ndarray) -> np.ndarray:
        """The checked, flat images of points (N, d)."""
        images = self.decoder.in_batches(z)
        self.check_images(images, z)
        return images

    def _decoded(self, z: ArrayLike) -> list[np.ndarray]:
        """Each array that the decoder gives for points (..., d), in its own shape."""
        z = as_rows(z, "z", None if self.points is None else self.points.shape[1])
        if not z.size:
            raise InputError("z must hold at least one point")
        images, shapes = self.images(z.reshape(-1, z.shape[-1])), self.decoder.shapes
        parts = np.split(images, np.cumsum([int(np.prod(shape)) for shape in shapes])[:-1], axis=1)
        return [part.reshape(z.shape[:-1] + own) for part, own in zip(parts, shapes, strict=True)]

    def _images_for_g(self, z: np.ndarray) -> np.ndarray:
        """The images, unless G can do without them and differences will show any fault."""
        return z[:, :0] if self.is_flat and not self.decoder.is_network else self.images(z)

    def _matrices(self, z: np.ndarray) -> np.ndarray:
        blocks = (z[rows] for rows in self.decoder.batches(z))
        grams = [self.gram(self._images_for_g(x), self.decoder.jacobian(x)) for x in blocks]
        matrices = np.concatenate(grams)
        return matrices * self.factor(z)[0][:, None, None] if self.factor else matrices

    def speeds(self, z: np.ndarray, v: np.ndarray) -> np.ndarray:
        squares = np.empty(len(z))
        for rows in self.decoder.batches(z):
            images, steps = self.decoder.push(z[rows], v[rows])
            self.check_images(images, z[rows])
            steps = steps.astype(float, copy=False)
            squares[rows] = np.einsum("nk,nk->n", steps, self.lower(images, steps))
        require_finite(squares, z, "the metric")
        return np.sqrt(np.maximum(squares, 0) * (self.factor(z)[0] if self.factor else 1))

    def squared_speed_gradient(self, z: np.ndarray, v: np.ndarray) -> np.ndarray:
        return self.matrix_and_gradient(z, v)[1]

    def matrix_and_gradient(self, z: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        images, slopes = self._images_for_g(z), self.decoder.jacobian(z)
        matrices = self.gram(images, slopes)
        check_matrices(matrices, z)
        # Second derivatives commute, so one derivative of J, along v, serves every coordinate.
        change = derivative(self.decoder.jacobian, z, v, single=self.decoder.is_single)
        steps = (v[:, None] @ slopes)[:, 0]
        gradients = 2 * (change @ self.lower(images, steps)[..., None])[..., 0]
        if not self.is_flat:
            gradients += (slopes @ self.square_gradient(images, steps)[..., None])[..., 0]
        if not self.factor:
            return matrices, gradients
        weights, by_z = self.factor(z)
        squares = np.einsum("nij,ni,nj->n", matrices, v, v)[:, None]
        return matrices * weights[:, None, None], gradients * weights[:, None] + squares * by_z

    def side_weights(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, ...]:
        """The mean of c² along straight sides, and its gradients in their starts and their ends."""
        assert self.factor
        nodes = _GAUSS_NODES[:, None]
        weights, by_z = self.factor(starts[..., None, :] + nodes * (ends - starts)[..., None, :])
        return weights.mean(-1), np.mean((1 - nodes) * by_z, -2), np.mean(nodes * by_z, -2)

    def chord_lengths(self, z: np.ndarray, images: np.ndarray) -> np.ndarray:
        """The lengths (..., n) of a polygon's sides, from its n + 1 corners and their images."""
        squares = self._squared_chords(images)
        if self.factor:
            squares *= self.side_weights(z[..., :-1, :], z[..., 1:, :])[0]
        return np.sqrt(squares)

    def _squared_chords(self, images: np.ndarray) -> np.ndarray:
        steps = np.diff(images, axis=-2)
        lowered = self.lower(images[..., :-1, :] + steps / 2, steps)
        return np.maximum(np.einsum("...k,...k->...", steps, lowered).astype(float), 0)

    def always_needs_polygons(self, z: np.ndarray) -> bool:
        """Whether splines are ruled out for all points like `z`, (N, d), wherever they lie."""
        self.images(z[:1])
        is_costly = self.decoder.is_single or z.shape[1] > _MOST_SPLINE_DIMENSIONS
        return bool(self.factor or (self.decoder.is_network and is_costly))

    def is_rough_along(self, path: Field) -> bool:
        """Whether the metric may have kinks or noise near a path, so that splines are no use."""
        return self.always_needs_polygons(path(np.zeros(1))) or bool(
            rough_along(self.decoder, path)
        )

    def pieces(self, path: Field, count: int = _SAMPLES) -> tuple[np.ndarray, np.ndarray]:
        """Parameters from 0 to 1, and the lengths of `path` between them, for a rough metric.

        A network's speed is sampled on `count` pieces. A function is measured by chords.
        """
        if self.decoder.is_network:
            return self._sampled_pieces(path, count)
        rough = rough_along(self.decoder, path) or RoughMap(self.decoder)
        u, images = rough.vertices(path)
        corners = path(u)
        self.check_images(images, corners)
        # A matrix product may round one point's image differently in two rows.
        squares = self._squared_chords(images) * np.diff(corners, axis=0).any(axis=1)
        if self.factor:  # it is smooth, and needs far fewer samples than the kinks do
            nodes = np.linspace(0, 1, _SAMPLES + 1)
            squares *= np.interp((u[1:] + u[:-1]) / 2, nodes, self.factor(path(nodes))[0])
        return u, np.sqrt(squares)

    def _sampled_pieces(self, path: Field, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The midpoint rule, with those pieces cut finer beside which the speed jumps."""

        def lengths_between(first: np.ndarray, last: np.ndarray) -> np.ndarray:
            starts, ends = path(first), path(last)
            return self.speeds((starts + ends) / 2, ends - starts)

        u = np.linspace(0, 1, _CUTS * count + 1)
        coarse = lengths_between(u[:-1:_CUTS], u[_CUTS::_CUTS])
        bends = abs(np.diff(coarse, 2, prepend=coarse[0], append=coarse[-1]))
        is_cut = np.repeat(bends > _LEAST_JUMP * coarse.sum(), _CUTS)
        lengths = np.repeat(coarse / _CUTS, _CUTS)
        if is_cut.any():
            lengths[is_cut] = lengths_between(u[:-1][is_cut], u[1:][is_cut])
        return u, lengths


class PullbackMetric(DecoderMetric):
    """The metric in which a curve is as long as its image under a map f.

    It is M = JᵀJ, where J is the Jacobian of f. The map may have kinks and work in float32, as a
    ReLU network does. Lengths then have four or five digits, and geodesics three or four.

    Parameters
    ----------
    f : callable or torch.nn.Module
        From points (N, d) to their images (N, ...). A module, or a method of one, is copied and
        put in evaluation mode, and its own derivatives, dtype and device are used.
    jacobian : callable, optional
        For a function, from (N, d) to (N, D, d). Without it, finite differences are used: about
        eleven digits if `f` returns float64, and four if it returns float32.
    points : array_like of shape (N, d), optional
        Where the data lie, as for `Metric`.
    near_points : bool, default False
        Whether to keep geodesics near the `points`. Lengths are then multiplied by a factor that is
        1 among the points, and rises to 10 a few times the distance between neighbours away.

    Raises
    ------
    InputError
        When called, if a function gives the wrong shape or is random, or the metric is not finite.

    Examples
    --------
    >>> import numpy as np
    >>> from lib.geometry import PullbackMetric
    >>> parabola = PullbackMetric(lambda z: np.hstack([z, z**2]))
    >>> parabola([1.0]).round(8)
    array([[5.]])
    """

    def __init__(
        self,
        f: Any,
        *,
        jacobian: Field | None = None,
        points: ArrayLike | None = None,
        near_points: bool = False,
    ) -> None:
        super().__init__(as_map(f, "f", jacobian=jacobian), points, near_points)
        self.isometric_map = None if near_points else self.decoder

    def decode(self, z: ArrayLike) -> np.ndarray:
        """The images of points (..., d), each in the shape that f gives it."""
        return self._decoded(z)[0]


def as_pullback(metric: Metric) -> DecoderMetric | None:
    """The metric as the pullback of a map, if it is known to be one."""
    if isinstance(metric, DecoderMetric):
        return metric
    if metric.isometric_map is None:
        return None
    return PullbackMetric(metric.isometric_map, points=metric.points)
