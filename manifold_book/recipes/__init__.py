"""Four functions, each from a user's data to a `result`.

- `distances` measures along the data, with `latent` for its GPLVM and `paths` for its figures.
- `eigenmap`, `projection` and `density` are one file each.
- They share `inputs`, for the data and the rows that a user names, and saved `models`.
"""
