"""Shortest curves. Read the files in this order.

- `geodesic`: the problem, and the steps of its solution.
- `first_guesses`: the straight line, and shortest paths in `graphs`.
- `shortening`: Newton's method, which takes a guess to a local minimum among `splines`.
- `polygons`: what takes the place of that for a network, or any map with kinks or noise.
- `solution`: the result, made to run at constant speed.

Built on those are `all_pairs` (distances between many points), `exponential` (from velocities to
points and back) and `means`.
"""
