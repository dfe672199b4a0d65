"""Pictures of a fitted density, and the grid behind them. Start with `density_map`.

- Every `picture` is drawn from `cells` that follow the density.
- On the sphere: `locations`. Its `views` fit the data, on a `backdrop` of land and a graticule.
- On a circle or a torus: `angles`. For rotations and axes: `poles`.
"""
