"""Deterministic Riemannian geometry: manifolds, metrics, curves and geodesics.

Read it in this order:

- `manifolds`: spaces whose distances are known in closed form.
- `metrics`: any other geometry, as a matrix at each point. `pullbacks` get that matrix from `maps`.
- `curves` and `volumes`: what a metric measures.
- `geodesics`: shortest curves, and the operations built on them.

The rest serves those: `differences` differentiates, and `chords` measures through a map that has no
derivative. `arrays`, `randomness` and `errors` check what the caller gives.
"""

from lib.geometry.curves import Curve, energy, integrate_along, length, line, spline
from lib.geometry.errors import InputError
from lib.geometry.geodesics.all_pairs import DistanceMatrix, distance_matrix
from lib.geometry.geodesics.exponential import exp_map, log_map
from lib.geometry.geodesics.geodesic import Geodesic, geodesic, geodesics_between
from lib.geometry.geodesics.means import FrechetMean, frechet_mean
from lib.geometry.manifolds.hyperbolic import Hyperbolic
from lib.geometry.manifolds.manifold import Manifold
from lib.geometry.manifolds.so3 import SO3
from lib.geometry.manifolds.sphere import Sphere
from lib.geometry.manifolds.torus import Torus
from lib.geometry.metrics import Metric
from lib.geometry.pullbacks import PullbackMetric
from lib.geometry.volumes import integrate, volume_element

__all__ = [
    "SO3",
    "Curve",
    "DistanceMatrix",
    "FrechetMean",
    "Geodesic",
    "Hyperbolic",
    "InputError",
    "Manifold",
    "Metric",
    "PullbackMetric",
    "Sphere",
    "Torus",
    "distance_matrix",
    "energy",
    "exp_map",
    "frechet_mean",
    "geodesic",
    "geodesics_between",
    "integrate",
    "integrate_along",
    "length",
    "line",
    "log_map",
    "spline",
    "volume_element",
]
