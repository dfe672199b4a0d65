"""Pictures of a fitted density, and the grid behind them. Start with `density_map`.

- What every `picture` uses: `cells` that follow the density, and `shading`.
- On the sphere: `places`. Its `views` fit the data, in equal-area `projections`, on a `backdrop` of
  `coasts` and a `graticule`.
- On a circle or a torus: `angles`. For rotations: `poles`.
- With more than two dimensions, both of those draw `marginals`.
"""
