"""The sphere's first 15 eigenpairs, whose eigenvalues are 2, 6 and 12, and labelled real data."""

import warnings

import numpy as np
from skimage.data import lfw_subset
from sklearn import datasets
from sklearn.manifold import SpectralEmbedding
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from lib.geometry import Sphere
from lib.learning import LaplacianEigenmap
from tests.benchmarks.harness import Row, growth, measure

_SPECTRUM = np.repeat([2, 6, 12], [3, 5, 7])


def _fit(X):
    return LaplacianEigenmap(15, random_state=0).fit(X)


def _error(model):
    return np.max(abs(model.eigenvalues_ / _SPECTRUM - 1))


def bench_eigenmap():
    """A default fit to uniform points, beside scikit-learn's fastest solver, `amg` with 30
    neighbours, which gives no eigenvalues. The tilted sample has density ∝ 1 + 0.6z."""
    import pyamg  # noqa: F401  (loaded here so that the peer is not charged for it)

    pool = Sphere(2).sample(200_000, 0)
    X = pool[:100_000]
    tilted = pool[np.random.default_rng(1).uniform(0, 1.6, len(pool)) < 1 + 0.6 * pool[:, 2]]
    ours = measure(lambda: _fit(X))
    peer = SpectralEmbedding(15, n_neighbors=30, eigen_solver="amg", random_state=0)
    theirs = measure(lambda: peer.fit(X), repeats=2)
    errors = _error(ours.result), _error(_fit(tilted[:100_000]))
    return Row(
        job="Eigenmap: 15 eigenpairs from 100,000 points on S²",
        target="4× faster, with eigenvalues within 2%",
        met=theirs.seconds >= 4 * ours.seconds and max(errors) <= 0.02,
        ours=ours,
        accuracy="eigenvalues within {:.1%}; tilted sample {:.1%}".format(*errors),
        peer="scikit-learn `SpectralEmbedding`",
        theirs=theirs,
    )


def bench_eigenmap_of_a_million():
    """The same default fit to a million uniform points. Growth is from 100,000 of them."""
    X = Sphere(2).sample(1_000_000, 0)
    large = measure(lambda: _fit(X), repeats=2)
    small = measure(lambda: _fit(X[:100_000]))
    return Row(
        job="Eigenmap: 15 eigenpairs from 1,000,000 points on S²",
        target="under 4 GB, in at most 15× the time of 100,000",
        met=large.megabytes < 4000 and large.seconds <= 15 * small.seconds,
        ours=large,
        accuracy=f"eigenvalues within {_error(large.result):.1%}",
        growth=growth("points", small, large),
    )


def _labelled_data():
    tables = {
        "Iris": datasets.load_iris(return_X_y=True),
        "Wine": datasets.load_wine(return_X_y=True),
        "Breast cancer": datasets.load_breast_cancer(return_X_y=True),
        "Digits": datasets.load_digits(return_X_y=True),
    }
    standardized = {f"{name}, standardized": (scale(X), y) for name, (X, y) in tables.items()}
    # The first hundred pictures are faces, and the rest are backgrounds.
    faces = lfw_subset().reshape(200, -1), np.arange(200) < 100
    return dict(sorted((tables | standardized | {"Faces": faces}).items()))


def _accuracy(embedding, labels):
    """The share of the points whose five nearest others vote for their own label."""
    return np.mean(KNeighborsClassifier(5).fit(embedding, labels).predict(None) == labels)


def bench_eigenmap_of_labelled_data():
    """Two coordinates for each labelled data set that comes with scikit-learn or scikit-image, with
    both libraries' defaults. The score is the share of points whose five nearest others in those
    coordinates vote for the right label. Times are for all the sets together."""
    data = _labelled_data()

    def embed_all(estimator):
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of separate pieces
            return [estimator(2, random_state=0).fit_transform(X) for X, _ in data.values()]

    ours = measure(lambda: embed_all(LaplacianEigenmap), repeats=1)
    theirs = measure(lambda: embed_all(SpectralEmbedding), repeats=1)
    scores = {
        name: (_accuracy(our, labels), _accuracy(their, labels))
        for (name, (_, labels)), our, their in zip(
            data.items(), ours.result, theirs.result, strict=True
        )
    }
    table = ["| Data | This library | scikit-learn |", "|---|---|---|"]
    table += [f"| {name} | {our:.3f} | {their:.3f} |" for name, (our, their) in scores.items()]
    means = np.mean(list(scores.values()), axis=0)
    return Row(
        job="Eigenmap: two coordinates for nine labelled data sets",
        target="at least as accurate on each",
        met=all(our >= their for our, their in scores.values()),
        ours=ours,
        accuracy="{:.3f} on average, against {:.3f}\n\n  ".format(*means) + "\n  ".join(table),
        peer="scikit-learn `SpectralEmbedding`",
        theirs=theirs,
    )
