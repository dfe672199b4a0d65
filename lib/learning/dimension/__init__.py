"""The intrinsic dimension. Read in this order:

1. `ratios`: the formula, and its correction for a finite sample.
2. `scales`: the dimension at each scale.
3. `estimate`: `intrinsic_dimension`, which chooses the scale and gives an interval.
"""
