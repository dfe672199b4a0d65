"""Random linear maps that nearly keep distances, and how to check one.

Read in this order:

1. `maps`: the Gaussian and the orthogonal map, and two quicker ones.
2. `random_projection`: the estimator, and the fewest dimensions that carry a guarantee.
3. `distortion`: how much a map changed the distances, over all pairs of points.
"""
