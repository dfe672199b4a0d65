"""Where parallel work goes: this machine, or the Dask scheduler that the environment names."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from joblib import parallel_config

from lib.geometry import InputError

# A joblib setting made by the command would not reach the notebook's kernel; a variable does.
CLUSTER_VARIABLE = "MANIFOLD_BOOK_CLUSTER"
_CONNECT_SECONDS = 5  # ample on a local network, and a wrong address is soon reported


@contextmanager
def workers(n_jobs: int | None = None) -> Iterator[None]:
    """Send a block's parallel work to the cluster of `--cluster`, or else to processes here.

    Parameters
    ----------
    n_jobs : int, optional
        The number of processes on this machine, as in joblib.

    Raises
    ------
    InputError
        If the cluster cannot be reached, or has no workers.

    Examples
    --------
    >>> from joblib import Parallel, delayed
    >>> from lib.study import workers
    >>> with workers(1):
    ...     Parallel()(delayed(abs)(x) for x in (-1, -2))
    [1, 2]
    """
    if address := os.environ.get(CLUSTER_VARIABLE):
        with parallel_config(backend=_backend(connect(address)), n_jobs=-1):
            yield
    else:
        # Without a number, an enclosing joblib setting stays in force.
        settings = {} if n_jobs is None else {"n_jobs": n_jobs}
        with parallel_config(**settings):
            yield


def _backend(client: Any) -> Any:
    from joblib._dask import DaskDistributedBackend  # it loads Dask, which is optional

    class ClusterBackend(DaskDistributedBackend):
        def effective_n_jobs(self, n_jobs: int) -> int:
            # If the cluster had one thread, joblib would do the work here instead.
            return max(2, super().effective_n_jobs(n_jobs))

    return ClusterBackend(client=client)


@cache
def connect(address: str) -> Any:
    """A Dask client for the scheduler at `address`, once it has a worker."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            'a cluster needs the "cluster" extra: run pip install ".[cluster]" in a clone'
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    try:
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
    except TimeoutError:
        client.close()
        raise InputError(f"the Dask scheduler at {address} has no workers") from None
    return client
