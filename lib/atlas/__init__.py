"""A surface learned from a noisy sample, as many small charts, and geometry on it.

Read the files in this order:

- `charts`: one chart is a regression, and overlapping charts blend into a surface.
- `selection`: held-out error chooses the dimension and the size of a chart.
- `paths`: shortest paths on the surface, and their standard errors.
- `volume`: its volume, and the density of the sample.
- `atlas`: the estimator that puts these together.
"""

from lib.atlas.atlas import Atlas, Distances, NotASurface

__all__ = ["Atlas", "Distances", "NotASurface"]
