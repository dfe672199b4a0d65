"""Manifolds whose distance, exponential and logarithm have closed forms.

Read `manifold` first: it is the interface. Then `sphere`, `torus`, `so3` and `hyperbolic`, one
family a file.
"""
