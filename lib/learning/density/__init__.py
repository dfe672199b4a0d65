"""Kernel density estimates on a manifold.

Read in this order:

1. `pelletier`: the kernel, and the estimate as a sum. It runs on any manifold.
2. `manifold_kde`: the estimator `ManifoldKDE`, whose bandwidth `cross_validation` chooses.
3. `adaptive`: the estimator `AdaptiveKDE`, built on `tailed_kernel`.
4. `regions`: the regions and peaks of either estimate.

`estimator` holds what the two share. `observations` turns rows into points, by merging repeats and
undoing rounding. `symmetry` averages over a finite group, for axes and crystals. `shortcuts` has
the closed forms that make the four built-in manifolds fast.
"""
