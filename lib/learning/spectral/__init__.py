"""The Laplacian of a manifold, and its eigenfunctions, from a sample of points.

Read in this order:

1. `laplacian`: the graph Laplacian, as a matrix and as an operator.
2. `diffusion_map`: the random walk whose eigenvectors estimate the Laplacian's.
3. `eigenmap`: the estimator `LaplacianEigenmap`, which chooses among three methods.

The methods read the data through `samples`, and return the `Spectrum` of `spectrum`:

- `single_bandwidth` chooses the diffusion map's t, and estimates its errors.
- `local_bandwidths` lets the kernel's width follow the density.
- `neighbour_graph` joins nearest neighbours, and embeds data that resolve no manifold.
"""
