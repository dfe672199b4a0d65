"""Mistakes that nobody chose: each public function's result, scaled or replaced by a stand-in."""

import copy
import dataclasses
import functools
import inspect

import numpy as np
from scipy import sparse

from lib import atlas, geometry, learning, stochastic
from lib.geometry import Curve, Geodesic, length, line, spline

FACTORS = {"× 0.9": 0.9, "× 1.1": 1.1, "trivial": 0.0}


def scaled(result, factor):
    """`result` with every real number in it multiplied by `factor`."""
    if isinstance(result, bool | str):
        return result
    if isinstance(result, int):
        return round(result * factor)
    if isinstance(result, float | np.ndarray) or sparse.issparse(result):
        return result * factor if np.asarray(result).dtype.kind in "fO" else result
    if isinstance(result, tuple):
        return tuple(part if isinstance(part, int) else scaled(part, factor) for part in result)
    if isinstance(result, list):
        return [scaled(part, factor) for part in result]
    if isinstance(result, Geodesic):
        result = copy.copy(result)
        result.length *= factor
        return result
    if isinstance(result, Curve):
        return spline(factor * result(np.linspace(0, 1, 65)))
    # A record of results, or a fitted estimator, whose results end in an underscore.
    is_record = dataclasses.is_dataclass(result)
    for name, value in vars(result).items():
        is_result = is_record or (name.endswith("_") and not name.startswith("_"))
        if is_result and not isinstance(value, int):
            vars(result)[name] = scaled(value, factor)
    return result


def straight_geodesic(function, metric, start, end, **options):
    curve = line(start, end)
    is_expected = function.__name__ == "expected_geodesic"
    curve.length = metric.expected_length(curve) if is_expected else length(metric, curve)
    curve.converged = True
    return curve


def straight_distances(function, metric, points, **options):
    distances = np.array([[length(metric, line(a, b)) for b in points] for a in points])
    return geometry.DistanceMatrix(distances, np.ones(distances.shape, dtype=bool))


def first_columns(function, projection, X):
    return np.asarray(X)[:, : projection.n_components]


def fitted_to_keep_first_columns(function, projection, X):
    components = function(projection, X).components_
    components[...] = np.eye(*components.shape)
    return projection


def fitted_to_a_handful(function, estimator, X, **options):
    return function(estimator, np.asarray(X)[:20], **options)


def unfitted_gplvm(function, *arguments, **options):
    return function(*arguments, **options | {"max_iters": 1})


# Where zeros would be absurd, the simplest thing that has the right form.
STAND_INS = {
    "geodesic": straight_geodesic,
    "expected_geodesic": straight_geodesic,
    "distance_matrix": straight_distances,
    "spline": lambda function, points: line(points[0], points[-1]),
    "AdaptiveKDE.fit": fitted_to_a_handful,
    "fit_gplvm": unfitted_gplvm,
    "RandomProjection.fit": fitted_to_keep_first_columns,
    "RandomProjection.transform": first_columns,
    "RandomProjection.fit_transform": first_columns,
}


def mutated_call(name, change, function, arguments, options):
    if change == "trivial" and name in STAND_INS:
        return STAND_INS[name](function, *arguments, **options)
    if name == "fit_gplvm":  # a model scaled is one whose predictions are
        return function(FACTORS[change] * np.asarray(arguments[0]), *arguments[1:], **options)
    result = function(*arguments, **options)
    if name == "RandomProjection.fit" and result.kind != "fast":
        result.components_[...] *= FACTORS[change]
    return scaled(result, FACTORS[change])


class Saboteur:
    """Wraps everything public, notes what a chapter calls, and spoils the `target`'s results."""

    def __init__(self):
        self.called, self.target, self.change = set(), None, None
        self._inside_lib = False
        methods = []
        for package in geometry, stochastic, learning, atlas:
            for name in package.__all__:
                exported = getattr(package, name)
                if inspect.isfunction(exported):
                    setattr(package, name, self._wrap(name, exported))
                else:
                    methods += [(exported, *method) for method in public_methods(exported)]
        # Only now, or a subclass would inherit a wrapper that has its parent's name.
        for owner, name, method in methods:
            setattr(owner, name, self._wrap(f"{owner.__name__}.{name}", method))

    def _wrap(self, name, function):
        @functools.wraps(function)
        def wrapper(*arguments, **options):
            if self._inside_lib:
                return function(*arguments, **options)
            self.called.add(name)
            self._inside_lib = True
            try:
                if name == self.target:
                    return mutated_call(name, self.change, function, arguments, options)
                return function(*arguments, **options)
            finally:
                self._inside_lib = False

        return wrapper


def public_methods(owner):
    for name, method in inspect.getmembers(owner, inspect.isfunction):
        is_public = name == "__call__" or not name.startswith("_")
        if is_public and method.__module__.startswith("lib."):
            yield name, method
