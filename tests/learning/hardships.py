"""What happens to data on their way to an estimator.

Each function takes a clean sample `X`, of shape (N, D), and a generator, and returns a sample of
the same manifold as a person might have it. None changes `X`. `CAUSES` holds, for each, a pattern
that a warning about it must match.

All but `very_uneven` and `boundary`, which keep some of the rows, return the N rows first and in
order, so that labels and true coordinates still apply. `kept_rows` finds those of the other two.
"""

import numpy as np
from scipy.spatial import KDTree


def spread(X):
    """The root mean square distance from the mean."""
    return np.sqrt(X.var(axis=0).sum())


def spacing(X):
    """The median distance to the nearest neighbour."""
    return np.median(KDTree(X).query(X, 2)[0][:, 1])


def clean(X, rng):
    return X.copy()


def rounded(X, rng, *, spacings=2.0):
    """Every value is rounded, to a step of a few times the distance between neighbours."""
    step = spacings * spacing(X)
    origin = rng.uniform(0, step, X.shape[1])
    return origin + step * np.round((X - origin) / step)


def exact_repeats(X, rng, *, share=0.3):
    """Some rows are stored again, a few of them several times."""
    return np.vstack([X, X[rng.integers(len(X), size=int(share * len(X)))]])


def near_repeats(X, rng, *, share=0.3, spacings=1e-3):
    """The same, with an error that is small beside the distance between neighbours."""
    repeats = exact_repeats(X, rng, share=share)[len(X) :]
    errors = rng.normal(0, spacings * spacing(X) / np.sqrt(X.shape[1]), repeats.shape)
    return np.vstack([X, repeats + errors])


def single_precision(X, rng, *, share=0.05):
    """The values are float32, and some rows come again with their last bits changed."""
    X = X.astype(np.float32)
    repeats = X[rng.choice(len(X), int(share * len(X)), replace=False)]
    return np.vstack([X, np.nextafter(repeats, np.float32(np.inf))])


def far_outliers(X, rng, *, count=5, spreads=100.0):
    """A few more rows lie far from the rest, and from each other."""
    return np.vstack([X, X.mean(axis=0) + spreads * spread(X) * _directions(count, X, rng)])


def other_units(X, rng, *, factor=1e4):
    """Every length is multiplied by `factor`, and the origin is far away."""
    return factor * (X + 100 * spread(X) * _directions(1, X, rng))


def very_uneven(X, rng, *, ratio=100.0):
    """Rows are dropped, so that the density falls by `ratio` along the first column."""
    position = (X[:, 0] - X[:, 0].min()) / np.ptp(X[:, 0])
    return X[rng.random(len(X)) < ratio**-position]


def boundary(X, rng):
    """Only the half with the larger first column is left: of a sphere, a hemisphere."""
    return X[X[:, 0] > np.median(X[:, 0])]


def rare_class(X, rng, *, count=15, size=0.1):
    """A few more rows form a small copy of one patch of the sample, well away from it."""
    patch = X[KDTree(X).query(X[rng.integers(len(X))], max(count, int(size**2 * len(X))))[1]]
    patch = rng.permutation(patch)[:count]
    centre = X.mean(axis=0) + 3 * spread(X) * _directions(1, X, rng)
    return np.vstack([X, patch - patch.mean(axis=0) + centre])


def kept_rows(X, part):
    """The rows of `X` that `very_uneven` or `boundary` kept in `part`."""
    return KDTree(X).query(part)[1]


def _directions(count, X, rng):
    vectors = rng.normal(size=(count, X.shape[1]))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


CAUSES = {
    rounded: "round|grid",
    exact_repeats: "repeat",
    near_repeats: "repeat",
    single_precision: "repeat|precision",
    far_outliers: "outlier|far from",
    other_units: "units|degrees",
    very_uneven: "uneven",
    boundary: "boundary",
    rare_class: "separate|pieces|cluster",
}
HARDSHIPS = list(CAUSES)
