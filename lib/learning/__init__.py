"""Estimators from samples: projections, Laplacians, densities, dimension.

Each method has a folder, whose own docstring says in which order to read it.

- ``projection/``: random linear maps that nearly keep distances, and how to check one.
- ``spectral/``: the graph Laplacian, and a manifold's eigenfunctions from points on it.
- ``density/``: kernel density estimates on a known manifold.
- ``dimension/``: the intrinsic dimension, from distances to near neighbours.

Beside them are their tools: ``resolution.py`` finds the repeats and the rounding in a sample,
``dependence.py`` finds rows that depend on each other, ``neighbours.py`` finds near points,
``tangents.py`` fits tangent planes, and ``validation.py`` checks the caller's arrays.
"""

from lib.learning.density.adaptive import AdaptiveKDE
from lib.learning.density.manifold_kde import ManifoldKDE
from lib.learning.dimension.estimate import DimensionEstimate, intrinsic_dimension
from lib.learning.projection.distortion import Distortion, distortion
from lib.learning.projection.random_projection import RandomProjection, min_dimension
from lib.learning.spectral.eigenmap import LaplacianEigenmap
from lib.learning.spectral.laplacian import graph_laplacian, point_cloud_laplacian
from lib.learning.spectral.spectrum import PiecesWarning

__all__ = [
    "AdaptiveKDE",
    "DimensionEstimate",
    "Distortion",
    "LaplacianEigenmap",
    "ManifoldKDE",
    "PiecesWarning",
    "RandomProjection",
    "distortion",
    "graph_laplacian",
    "intrinsic_dimension",
    "min_dimension",
    "point_cloud_laplacian",
]
