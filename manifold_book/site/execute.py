"""Executing notebooks with papermill."""

import logging
import os
import re
import sys
import tempfile
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import nbformat
import papermill
from joblib import cpu_count
from jupyter_client.client import KernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from nbformat import NotebookNode
from tqdm import tqdm

from manifold_book.errors import BAD_INPUT_ERRORS, StepFailed, UsageError
from manifold_book.reports.figures import REPORT_VARIABLE
from manifold_book.reports.folder import RESULTS_VARIABLE
from manifold_book.site.sources import read_notebook
from manifold_book.site.watchdog import workers_ended

_INLINE_FIGURES = "module://matplotlib_inline.backend_inline"  # any other backend shows none
# Python prints a warning between the path and the text of the line that gave it.
_WARNING_WITH_SOURCE = re.compile(r"^.+?:\d+: \w*Warning: (.*\n)(?:  .*\n)?", re.M)
# The user's modules can be imported, but a folder called lib among them is not taken for ours.
_OWN_MODULES_LAST = (
    "--InteractiveShellApp.ignore_cwd=True",
    "--InteractiveShellApp.exec_lines=__import__('sys').path.append('')",
)


class _TidyKernelManager(KernelManager):
    """Closes its clients when it shuts down, since papermill leaves them open."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._clients: list[KernelClient] = []

    def client(self, **options: Any) -> Any:
        self._clients.append(super().client(**options))
        return self._clients[-1]

    def shutdown_kernel(self, *, now: bool = False, restart: bool = False) -> None:
        while self._clients:
            self._clients.pop().stop_channels()
        super().shutdown_kernel(now=now, restart=restart)


def execute(path: Path, values: dict[str, Any], results: Path) -> NotebookNode:
    """Run a notebook from the caller's directory; a recipe's files go to `results`.

    A failed claim is left in the notebook's records. Bad input raises UsageError, and any other
    error in a cell StepFailed.
    """
    with _progress(path.stem, [path]) as progress:
        kernel = _kernel({RESULTS_VARIABLE: str(results), REPORT_VARIABLE: "1"})
        return _run(path, values, kernel, progress)


def execute_all(paths: list[Path]) -> Generator[tuple[Path, NotebookNode]]:
    """Run notebooks side by side with their defaults, and yield each one as it finishes."""
    if not paths:
        return
    cores = cpu_count()
    at_once = min(cores, len(paths))
    # Each kernel gets its share of the cores, or their BLAS threads would fight for them.
    threads = {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", str(cores // at_once))}
    with (
        tempfile.TemporaryDirectory() as results,
        _progress(f"{len(paths)} to run", paths) as progress,
        ThreadPoolExecutor(at_once) as pool,
    ):
        kernels = {p: _kernel(threads | {RESULTS_VARIABLE: f"{results}/{p.stem}"}) for p in paths}
        runs = {pool.submit(_run, path, {}, kernels[path], progress): path for path in paths}
        try:
            for run in as_completed(runs):
                yield runs[run], run.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            _stop(runs, kernels)


def _stop(runs: dict[Future, Path], kernels: dict[Path, KernelManager]) -> None:
    """End the runs that are under way. One whose kernel is still starting takes another round."""
    while under_way := [run for run in runs if not run.done()]:
        for run in under_way:
            if process := getattr(kernels[runs[run]].provisioner, "process", None):
                process.kill()
        wait(under_way, timeout=1)


def _progress(name: str, paths: list[Path]) -> tqdm:
    cells = [cell for path in paths for cell in read_notebook(path)["cells"]]
    total = sum(cell["cell_type"] == "code" for cell in cells)
    return tqdm(desc=name, total=total, unit="cell", file=sys.stderr, mininterval=1)


def _kernel(environment: dict[str, str]) -> KernelManager:
    """This interpreter as a kernel, whatever other "python3" kernel the user has installed."""
    kernel = _TidyKernelManager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
        client_class="jupyter_client.asynchronous.AsyncKernelClient",
    )
    spec: Any = kernel.kernel_spec
    spec.argv = [sys.executable, *spec.argv[1:], "--log-level=ERROR", *_OWN_MODULES_LAST]
    environment = environment | {"MPLBACKEND": _INLINE_FIGURES}
    # Jupyter reads these values as templates.
    spec.env = spec.env | {name: value.replace("$", "$$") for name, value in environment.items()}
    return kernel


def _run(path: Path, values: dict[str, Any], kernel: KernelManager, progress: tqdm) -> NotebookNode:
    def count(cell: NotebookNode, **_: Any) -> None:
        if "injected-parameters" not in cell.metadata.tags:
            progress.update()

    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        output = Path(scratch, "executed.ipynb")
        try:
            papermill.execute_notebook(
                nbformat.read(path, as_version=4),
                output,
                parameters=values,
                km=kernel,
                progress_bar=False,
                on_notebook_start=lambda **_: cleanup.enter_context(workers_ended(kernel)),
                on_cell_executed=count,
                request_save_on_cell_execute=False,
                coalesce_streams=True,
            )
        except papermill.PapermillExecutionError as error:
            if error.ename in BAD_INPUT_ERRORS:
                raise UsageError(f"{path.stem}: {error.evalue}") from None
            if error.ename != "ClaimsFailed":
                raise StepFailed(f"{path.stem} stopped on an error:{error}") from None
        finally:
            if kernel.has_kernel:
                kernel.shutdown_kernel(now=True)
        return _tidy(nbformat.read(output, as_version=4))


def _tidy(notebook: NotebookNode) -> NotebookNode:
    """Drop clock times and paths, so that equal runs give equal files."""
    notebook.metadata.pop("papermill", None)
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    notebook.cells = [
        cell for cell in notebook.cells if "papermill-error-cell-tag" not in cell.metadata.tags
    ]
    for cell in notebook.cells:
        cell.metadata.pop("papermill", None)
        cell.metadata.pop("execution", None)
        if "injected-parameters" in cell.metadata.tags:
            cell.id = "injected-parameters"
        if not cell.metadata.tags:
            del cell.metadata["tags"]
        for output in cell.get("outputs", []):
            if output.output_type == "error":
                output.traceback = [f"{output.ename}: {output.evalue}"]
            elif output.get("name") == "stderr":
                output.text = _WARNING_WITH_SOURCE.sub(r"Warning: \1", output.text)
    return notebook


def to_bytes(notebook: NotebookNode) -> bytes:
    """A notebook as Jupyter would save it."""
    return (nbformat.writes(notebook) + "\n").encode()
