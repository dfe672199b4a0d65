"""`make bench`: run every benchmark in a process of its own, and write the performance page."""

import importlib
import inspect
import os
import platform
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path

import psutil
from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_info

from manifold_book.files import write_together

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "book/manual/performance.md"
PACKAGES = (
    "numpy",
    "scipy",
    "pandas",
    "scikit-learn",
    "GPy",
    "potpourri3d",
    "pyamg",
    "scikit-dimension",
    "stochman",
    "torch",
)
OPENING = """\
# Performance

`make bench` wrote this page. Each job runs in a fresh process, beside its peer and on the same
input. Times are wall-clock, and the best of the repeats. Memory is the peak resident size beyond
what the process held when the job began. A missed target is marked as one.
"""


def benchmarks():
    for path in sorted(HERE.glob("bench_*.py")):
        module = importlib.import_module(f"tests.benchmarks.{path.stem}")
        yield from (job for name, job in vars(module).items() if name.startswith("bench_"))


def cost(timing):
    seconds = timing.seconds
    time = f"{seconds:.3g} s" if seconds >= 0.1 else f"{1000 * seconds:.3g} ms"
    return f"{time}, {timing.megabytes:,.0f} MB"


def report(job):
    """The job's line of the summary and its own section. Results stay in the child process."""
    row = job()
    get_reusable_executor().shutdown()  # or idle workers keep this process alive for minutes
    ratio = row.theirs.seconds / row.ours.seconds if row.theirs else None
    faster = "no peer" if ratio is None else f"{ratio:,.{0 if ratio >= 20 else 1}f}×"
    verdict = "met" if row.met else "**missed**"
    facts = {
        "Target": f"{row.target}: {verdict}",
        "This library": cost(row.ours),
        "Peer": row.theirs and f"{row.peer}: {cost(row.theirs)}",
        "Accuracy": row.accuracy,
        "Growth": row.growth,
    }
    lines = [f"- **{name}.** {fact}" for name, fact in facts.items() if fact]
    section = "\n".join([f"### {row.job}", "", inspect.getdoc(job), "", *lines, ""])
    return f"| {row.job} | {faster} | {row.target} | {verdict} |", section


def machine():
    details = Path("/proc/cpuinfo")
    model = details.exists() and re.search(r"model name\s*: (.*)", details.read_text())
    pools = {
        f"{p['internal_api']} {p['version']}" for p in threadpool_info() if p["user_api"] == "blas"
    }
    return (
        f"Hardware: {model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}.\n"
        f"Software: Python {platform.python_version()}, "
        + ", ".join([*(f"{name} {version(name)}" for name in PACKAGES), *sorted(pools)])
        + ".\n"
    )


def main(only):
    lines, sections = [], []
    for job in benchmarks():
        if not only or any(word in f"{job.__module__}.{job.__name__}" for word in only):
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                line, section = pool.submit(report, job).result()
            print(section, flush=True)
            lines.append(line)
            sections.append(section)
    if not only:
        table = ["| Job | Speed-up | Target | Result |", "|---|---|---|---|", *lines, ""]
        text = "\n".join([OPENING, machine(), *table, "## Each job\n", *sections])
        write_together({PAGE: text.encode()})


if __name__ == "__main__":
    main(sys.argv[1:])
