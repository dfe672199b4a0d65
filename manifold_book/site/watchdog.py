"""Ending a kernel's workers, however the command itself ends."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from jupyter_client.manager import KernelManager

# Its input closes when the command is done, and also when the command is killed outright.
_WATCHDOG = """
import contextlib, os, signal, sys
sys.stdin.read()
with contextlib.suppress(ProcessLookupError, PermissionError):
    os.killpg(int(sys.argv[1]), signal.SIGTERM)
"""


@contextmanager
def workers_ended(kernel: KernelManager) -> Iterator[None]:
    """Keep a small process that outlives the block only to end the kernel's group of processes."""
    group = getattr(kernel.provisioner, "pgid", None)
    if group is None:  # Windows has no such groups
        yield
        return
    command = [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(group)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield
