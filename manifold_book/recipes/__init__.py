"""Four functions, each from a user's data to a `result`.

- `distances` measures along the data, on the atlas's `surface` or in the GPLVM's `latent` space.
  `paths` has what those two share, and the figures.
- `eigenmap`, `projection` and `density` are one file each.
- They share `inputs`, for the data and the rows that a user names, and saved `models`.
"""
