"""Density estimation on the sphere, beside scikit-learn's KernelDensity."""

import numpy as np

from lib.geometry import Sphere
from lib.learning import ManifoldKDE
from tests.benchmarks.harness import Row, growth, measure

SPHERE = Sphere(2)


def latitude_longitude(X):
    return np.column_stack([np.arcsin(X[:, 2]), np.arctan2(X[:, 1], X[:, 0])])


def density(X, queries, h):
    return np.exp(ManifoldKDE(SPHERE, bandwidth=h).fit(X).score_samples(queries))


def error_against_direct_sum(values, X, queries, h):
    """The largest relative error on the first 20 queries."""
    expected = []
    for query in queries[:20]:
        r = SPHERE.distance(query, X)
        r = r[r < h]
        expected.append(np.sum((1 - (r / h) ** 2) * r / np.sin(r)) * 2 / (np.pi * h**2 * len(X)))
    return abs(values[:20] / expected - 1).max()


def evaluation(h):
    from sklearn.neighbors import KernelDensity

    X, queries, many = (SPHERE.sample(N, seed) for seed, N in enumerate([10**5, 10**4, 10**6]))
    angles, query_angles = latitude_longitude(X), latitude_longitude(queries)
    peer = KernelDensity(bandwidth=h, kernel="epanechnikov", metric="haversine")
    ours = measure(lambda: density(X, queries, h))
    theirs = measure(lambda: np.exp(peer.fit(angles).score_samples(query_angles)), repeats=1)
    large = measure(lambda: density(many, queries, h), repeats=1)
    error, peer_error = (error_against_direct_sum(t.result, X, queries, h) for t in (ours, theirs))
    return Row(
        job=f"Density on S²: 100,000 samples, 10,000 queries, h = {h}",
        target="5× faster",
        met=bool(theirs.seconds >= 5 * ours.seconds and error < 1e-10),
        ours=ours,
        accuracy=f"within {error:.0e} of Pelletier's sum; the peer, without θ, {peer_error:.0e}",
        peer="scikit-learn KernelDensity, haversine",
        theirs=theirs,
        growth=growth("samples", ours, large),
    )


def bench_density_narrow():
    """Fit and evaluate Epanechnikov's kernel at h = 0.1, with uniform samples and queries."""
    return evaluation(0.1)


def bench_density_wide():
    """Fit and evaluate Epanechnikov's kernel at h = 0.3, with uniform samples and queries."""
    return evaluation(0.3)


def bench_density_cross_validation():
    """Choose a bandwidth for von Mises–Fisher points of concentration 5. The peer scores 20
    bandwidths from 0.03 to 0.6 on five folds; both choices are scored on 5,000 fresh points."""
    import warnings

    from scipy.stats import vonmises_fisher
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KernelDensity

    law = vonmises_fisher([0, 0, 1], 5)
    X, fresh, many = (law.rvs(N, random_state=s) for s, N in enumerate([10**4, 5000, 10**5]))
    search = GridSearchCV(
        KernelDensity(kernel="epanechnikov", metric="haversine"),
        {"bandwidth": np.geomspace(0.03, 0.6, 20)},
    )
    ours = measure(lambda: ManifoldKDE(SPHERE).fit(X).bandwidth_)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # its likelihood is −∞ at the narrower bandwidths
        theirs = measure(
            lambda: search.fit(latitude_longitude(X)).best_params_["bandwidth"], repeats=1
        )
    large = measure(lambda: ManifoldKDE(SPHERE).fit(many).bandwidth_, repeats=1)
    truth = law.pdf(fresh)
    error, peer_error = (
        np.mean((density(X, fresh, t.result) - truth) ** 2 / truth) for t in (ours, theirs)
    )
    return Row(
        job="Cross-validated bandwidth on S²: 10,000 points",
        target="20× faster",
        met=theirs.seconds >= 20 * ours.seconds,
        ours=ours,
        accuracy=(
            f"h = {ours.result:.2f}, squared error {error:.1e}; "
            f"the peer's h = {theirs.result:.2f}, {peer_error:.1e}"
        ),
        peer="GridSearchCV on KernelDensity",
        theirs=theirs,
        growth=growth("points", ours, large),
    )


def bench_density_million():
    """Fit a million von Mises–Fisher points, cross-validation included, and evaluate at 10,000
    others. Growth is measured from a tenth of that size."""
    from scipy.stats import vonmises_fisher

    law = vonmises_fisher([0, 0, 1], 5)
    X, queries = law.rvs(10**6, random_state=0), law.rvs(10**4, random_state=1)

    def job(points):
        kde = ManifoldKDE(SPHERE).fit(points)
        return kde.bandwidth_, np.exp(kde.score_samples(queries))

    ours = measure(lambda: job(X), repeats=1)
    small = measure(lambda: job(X[: 10**5]), repeats=1)
    h, values = ours.result
    error = error_against_direct_sum(values, X, queries, h)
    return Row(
        job="Density on S²: 1,000,000 samples, bandwidth by cross-validation",
        target="under 2 GB",
        met=ours.megabytes < 2000,
        ours=ours,
        accuracy=f"h = {h:.3f}; within {error:.0e} of Pelletier's sum",
        growth=growth("samples", small, ours),
    )
