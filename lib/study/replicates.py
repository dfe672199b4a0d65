"""Seeded repetitions of an experiment, on any number of workers."""

import math
from collections.abc import Callable

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from lib.geometry import InputError
from lib.geometry.arrays import slices
from lib.geometry.randomness import Seed, as_generator
from lib.study.cluster import workers

Experiment = Callable[[np.random.Generator], ArrayLike]
_MOST_BATCHES = 32  # enough to keep the workers evenly busy; each one costs a round trip


def replicate(
    experiment: Experiment,
    count: int,
    rng: Seed,
    *,
    n_jobs: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> np.ndarray:
    """Repeat an experiment, each time with a random stream of its own.

    Parameters
    ----------
    experiment : function
        Takes a NumPy generator, and returns a number or an array of shape (...).
    count : int
        The number of repetitions.
    rng : Generator, int or None
        The source of those streams.
    n_jobs : int, optional
        Worker processes, as in joblib. The numbers do not depend on it.
    progress : function, optional
        Called as `progress(done, count)` while results arrive.

    Returns
    -------
    array of shape (count, ...)

    Raises
    ------
    InputError
        If `count` is below 1.

    Examples
    --------
    >>> from lib.study import replicate
    >>> replicate(lambda rng: rng.normal(size=3), 10, 0).shape
    (10, 3)
    """
    if count < 1:
        raise InputError(f"count must be at least 1, got {count}")
    streams = _independent_streams(rng, count)
    size = math.ceil(count / _MOST_BATCHES)
    jobs = (delayed(_run)(experiment, streams[part]) for part in slices(count, size))
    results: list[ArrayLike] = []
    with workers(n_jobs):
        for batch in Parallel(return_as="generator")(jobs):
            results += batch
            if progress:
                progress(len(results), count)
    return np.array(results)


def _independent_streams(rng: Seed, count: int) -> list[np.random.Generator]:
    if isinstance(rng, np.random.RandomState):  # it cannot spawn, so it only supplies a seed
        rng = rng.randint(np.iinfo(np.int32).max)
    return as_generator(rng).spawn(count)


def _run(experiment: Experiment, streams: list[np.random.Generator]) -> list[ArrayLike]:
    # BLAS sums in another order on more threads, which would change the last digits.
    with threadpool_limits(1):
        return [experiment(stream) for stream in streams]
