"""Exact and sparse GPLVM fits, and the expected metric, beside GPy."""

import warnings

import GPy
import numpy as np
from sklearn.datasets import load_digits
from sklearn.neighbors import NearestNeighbors

from lib.stochastic import GPMetric, fit_gplvm
from lib.study import load_photograph, rotations
from tests.benchmarks.harness import Row, growth, measure


def views(size=120):
    return rotations(load_photograph(size=size), 100)


def bench_fit():
    """100 rotated views of a 120 × 120 photograph, d = 6, RBF kernel. The peer is given centred
    data. Both start from principal components, and run until GPy's optimiser stops."""
    Y = views()

    def plain():
        model = GPy.models.GPLVM(Y - Y.mean(axis=0), 6, kernel=GPy.kern.RBF(6))
        model.optimize()
        return model

    ours, theirs = measure(lambda: fit_gplvm(Y, 6, init="pca")), measure(plain, repeats=1)
    likelihoods = ours.result.log_likelihood(), theirs.result.log_likelihood()
    default = measure(lambda: fit_gplvm(Y, 6))
    larger = views(380)
    with warnings.catch_warnings(action="ignore"):
        large = measure(lambda: fit_gplvm(larger, 6, init="pca"), repeats=1)
    return Row(
        job="Fit a GPLVM to 100 × 14,400",
        target="the peer's likelihood, 10× sooner",
        met=theirs.seconds >= 10 * ours.seconds and likelihoods[0] >= likelihoods[1],
        ours=ours,
        accuracy="log-likelihood {:,.0f}, against the peer's {:,.0f}; ".format(*likelihoods)
        + f"the default, which also tries other starts, takes {default.seconds:.1f} s",
        peer="GPy's `GPLVM(...).optimize()`",
        theirs=theirs,
        growth=growth("pixels", ours, large),
    )


def bench_metric():
    """The expected metric of that model at 200 points near its latent points. Building the
    `GPMetric` is done once and timed apart. The larger model repeats every pixel ten times."""
    model = fit_gplvm(views(), 6, init="pca")
    latent = np.array(model.X)
    z = np.tile(latent, (2, 1)) + np.random.default_rng(0).normal(0, 0.1, (200, 6))
    set_up = measure(lambda: GPMetric(model))
    ours = measure(lambda: set_up.result(z), repeats=20)
    theirs = measure(lambda: model.predict_wishart_embedding(z), repeats=1)
    error = np.max(
        abs(ours.result - theirs.result).max(axis=(1, 2)) / theirs.result.max(axis=(1, 2))
    )
    wide = np.tile(model.Y - model.Y.mean(axis=0), 10)
    noise = model.likelihood.variance.item()
    larger = GPMetric(GPy.models.GPRegression(latent, wide, model.kern.copy(), noise_var=noise))
    return Row(
        job="Expected metric at 200 points",
        target="500× faster, and equal to 1e-6",
        met=theirs.seconds >= 500 * ours.seconds and error <= 1e-6,
        ours=ours,
        accuracy=f"relative difference {error:.0e}; the set-up takes {set_up.seconds:.2f} s",
        peer="GPy's `predict_wishart_embedding`",
        theirs=theirs,
        growth=growth("pixels", ours, measure(lambda: larger(z), repeats=20)),
    )


def neighbour_errors(model, labels):
    nearest = NearestNeighbors(n_neighbors=1).fit(np.array(model.X)).kneighbors()[1][:, 0]
    return int(np.sum(labels[nearest] != labels))


def bench_sparse_fit():
    """1,000 of scikit-learn's handwritten digits, d = 2, 100 inducing points. The peer is given
    standardized data, and 1,000 evaluations. Both start from principal components. Our time is
    until we first pass the bound that it ends with, or else until we end."""
    Y, labels = (array[:1000] for array in load_digits(return_X_y=True))
    Y = (Y - Y.mean(axis=0)) / np.sqrt(Y.var(axis=0).mean())

    def plain():
        np.random.seed(0)  # noqa: NPY002  (GPy draws its inducing points from the global state)
        model = GPy.models.SparseGPLVM(Y, 2, kernel=GPy.kern.RBF(2), num_inducing=100)
        model.optimize()
        return model

    theirs = measure(plain, repeats=1)
    whole = ours = measure(lambda: fit_gplvm(Y, 2, init="pca", n_inducing=100), repeats=1)
    bounds = [np.asarray(timing.result.log_likelihood()).item() for timing in (whole, theirs)]
    for steps in range(100, 1000, 100):
        with warnings.catch_warnings(action="ignore"):
            early = measure(
                lambda n=steps: fit_gplvm(Y, 2, init="pca", n_inducing=100, max_iters=n), repeats=1
            )
        if early.result.log_likelihood() >= bounds[1] or early.seconds > whole.seconds:
            ours = min(early, whole, key=lambda timing: timing.seconds)
            break
    errors = [neighbour_errors(timing.result, labels) for timing in (whole, theirs)]
    return Row(
        job="Fit a sparse GPLVM to 1,000 × 64",
        target="the peer's bound, 3× sooner",
        met=theirs.seconds >= 3 * ours.seconds and bounds[0] >= bounds[1],
        ours=ours,
        accuracy=f"our whole fit takes {whole.seconds:.1f} s; its bound is {bounds[0]:,.0f} "
        f"against {bounds[1]:,.0f}, with {errors[0]} nearest-neighbour errors to {errors[1]}",
        peer="GPy's `SparseGPLVM(...).optimize()`",
        theirs=theirs,
    )


def bench_large_sparse_fit():
    """10,000 noisy points of a wavy surface in 50 dimensions, d = 2, 100 inducing points, one
    start. Growth is from a tenth of the rows, and compares the time of one evaluation."""
    rng = np.random.default_rng(0)
    phases = rng.uniform(-1, 1, (10_000, 2)) @ rng.normal(size=(2, 50)) + rng.uniform(0, 6, 50)
    Y = np.sin(phases) + rng.normal(0, 0.05, phases.shape)
    ours = measure(lambda: fit_gplvm(Y, 2, init="pca", n_inducing=100), repeats=1)
    small = measure(lambda: fit_gplvm(Y[:1000], 2, init="pca", n_inducing=100), repeats=1)
    each = [t.seconds / t.result.optimization_runs[0].funct_eval for t in (small, ours)]
    noise = np.sqrt(ours.result.likelihood.variance.item())
    return Row(
        job="Fit a sparse GPLVM to 10,000 × 50",
        target="under 3 minutes and 1 GB",
        met=ours.seconds < 180 and ours.megabytes < 1000,
        ours=ours,
        accuracy=f"it finds the noise to be {noise:.4f}, for a true 0.05",
        growth=f"10× rows: {each[1] / each[0]:.1f}× the time of an evaluation",
    )
