"""Distances along a noisy surface, against the truth and beside three other methods."""

import warnings

import numpy as np
from scipy.sparse.csgraph import dijkstra
from sklearn.neighbors import kneighbors_graph

from lib.atlas import Atlas
from lib.geometry import distance_matrix
from lib.stochastic import GPMetric, fit_gplvm
from tests.atlas.surfaces import SURFACES, long_pairs, observed, relative_errors, swiss_roll
from tests.benchmarks.harness import Row, growth, measure

SEEDS = range(5)
SOURCES = np.arange(100)
ISOMAP_NEIGHBOURS = (4, 5, 6, 8, 10, 12, 15, 20, 30, 40, 60, 100, 150)
IN_THREE_COLUMNS = {"Swiss roll", "S-curve", "Sphere", "Cap of a sphere", "Uneven cylinder"}


def isomap_graph(points, k):
    graph = kneighbors_graph(points, k, mode="distance")
    return dijkstra(graph, directed=False, indices=SOURCES)


def isomap_in_hindsight(sample):
    truth = sample.distances(SOURCES)
    errors = [relative_errors(isomap_graph(sample.points, k), truth) for k in ISOMAP_NEIGHBOURS]
    return min(errors, key=lambda error: error[0])


def gplvm_errors(sample):
    with warnings.catch_warnings(action="ignore"):
        metric = GPMetric(
            fit_gplvm(sample.points, max(sample.dim, 2), n_inducing=100, rng=0),
            variance_weight="auto",
        )
        result = distance_matrix(metric, metric.points, method="graph")
    return relative_errors(result.distances[SOURCES], sample.distances(SOURCES))


def heat_errors(sample):
    from potpourri3d import PointCloudHeatSolver

    centred = sample.points - sample.points.mean(axis=0)
    three_columns = centred @ np.linalg.svd(centred, full_matrices=False).Vh[:3].T
    solver = PointCloudHeatSolver(three_columns)
    distances = np.array([solver.compute_distance(source) for source in SOURCES])
    return relative_errors(distances, sample.distances(SOURCES))


def atlas_scores(sample):
    """The two errors, the share covered, the usual standard error, and the volume's error."""
    atlas = Atlas(random_state=0).fit(sample.points)
    result, truth = atlas.distances(SOURCES), sample.distances(SOURCES)
    pairs = long_pairs(truth)
    covered = abs(result.distances - truth)[pairs] <= 2 * result.errors[pairs]
    return [
        *relative_errors(result.distances, truth),
        covered.mean(),
        np.median(result.errors[pairs] / truth[pairs]),
        abs(atlas.volume_ / sample.volume - 1),
        atlas.dim_ == sample.dim,
    ]


def percent(errors):
    return " / ".join(f"{100 * error:.{1 if error < 0.1 else 0}f}" for error in errors)


def accuracy(noise, limits, with_gplvm):
    samples = {}
    for name, surface in SURFACES.items():
        streams = [np.random.default_rng(seed) for seed in SEEDS]
        samples[name] = [observed(surface(800, rng), rng, noise) for rng in streams]

    def over_all(method):
        return {name: np.array([method(s) for s in draws]) for name, draws in samples.items()}

    ours = measure(lambda: over_all(atlas_scores), repeats=1)
    theirs = measure(lambda: over_all(isomap_in_hindsight), repeats=1)
    heading = ["Surface", "Atlas", "Covered", "Volume", "Isomap's graph", "Heat method"]
    heading += ["GPLVM"] * with_gplvm
    table, met = [heading, ["---"] * len(heading)], True
    for name, draws in samples.items():
        scores, isomap = ours.result[name], theirs.result[name]
        median, tail, covered, usual_error, volume_error, right_dim = scores.T
        slack = 2 if name == "3-sphere" else 1
        met &= bool(
            right_dim.all()
            and np.all(scores[:, :2] <= slack * np.array(limits))
            and np.all(median <= np.maximum(isomap[:, 0], 0.005))
            and covered.min() >= 0.85
            and usual_error.max() < 3 * slack * noise
            and volume_error.max() <= 0.1
        )
        heat = np.mean([heat_errors(s) for s in draws], 0) if name in IN_THREE_COLUMNS else []
        line = [name, percent([median.mean(), tail.mean()]), f"{100 * covered.mean():.0f}"]
        line += [percent([volume_error.max()]), percent(isomap.mean(axis=0)), percent(heat)]
        table.append(line + ([percent(gplvm_errors(draws[0]))] if with_gplvm else []))
    return Row(
        job=f"Distances along nine surfaces, with {noise:.0%} noise",
        target=f"errors within {percent(limits)}%, and a median no worse than Isomap's",
        met=met,
        ours=ours,
        accuracy="in percent:\n\n" + "\n".join(f"  | {' | '.join(line)} |" for line in table),
        peer="Isomap's graph, with each of thirteen numbers of neighbours",
        theirs=theirs,
    )


def bench_atlas_accuracy():
    """800 points of each surface are turned into 30 columns. Each column gets Gaussian noise of 1%
    of the points' root mean square radius. Errors are the median and the 95th percentile of
    |estimate / truth − 1|, from 100 points to all, without the shortest tenth of the pairs, and
    are averaged over five seeds. The target must hold on every seed, and is doubled on the
    3-sphere. "Covered" is the share of pairs within two standard errors. "Volume" is the worst
    error in the volume.

    The atlas has its defaults. Isomap's graph gets the number of neighbours that proves best.
    potpourri3d's heat method takes only a surface in three columns, and is given the first three
    principal components. The GPLVM has the default starts, 100 inducing points and one seed."""
    return accuracy(0.01, (0.015, 0.06), with_gplvm=True)


def bench_atlas_accuracy_in_more_noise():
    """The same, with three times the noise."""
    return accuracy(0.03, (0.035, 0.12), with_gplvm=False)


def bench_atlas_scale():
    """Fit a Swiss roll in 30 columns with 1% noise, and give the distances from 100 points to all,
    with their errors. Isomap's graph has 10 neighbours, and gives no errors."""

    def job(sample):
        return Atlas(random_state=0).fit(sample.points).distances(SOURCES).distances

    rng = np.random.default_rng(0)
    smaller, sample = (observed(swiss_roll(count, rng), rng) for count in (10_000, 100_000))
    small = measure(lambda: job(smaller), repeats=2)
    ours = measure(lambda: job(sample), repeats=1)
    theirs = measure(lambda: isomap_graph(sample.points, 10), repeats=1)
    truth = sample.distances(SOURCES)
    errors, peer_errors = (percent(relative_errors(t.result, truth)) for t in (ours, theirs))
    return Row(
        job="Distances along a roll of 100,000 points, from 100 of them",
        target="a minute and 2 GB, 3× the peer's time, and 15× that of 10,000 points",
        met=ours.seconds <= min(60, 3 * theirs.seconds, 15 * small.seconds)
        and ours.megabytes <= 2000,
        ours=ours,
        accuracy=f"errors of {errors}%; the peer's {peer_errors}%",
        peer="scikit-learn's neighbour graph, and Dijkstra's algorithm",
        theirs=theirs,
        growth=growth("points", small, ours),
    )
