"""Reading a large file."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from lib.study import read_points
from tests.benchmarks.harness import Row, growth, measure


def bench_csv():
    """A clean CSV file with a header, a column of names and 50 columns of numbers to six decimals,
    beside pandas's `read_csv`. Our time includes the search for ids, counters and codes for missing
    values. The same file is read again with a comment halfway down. Growth is from a tenth of
    the rows."""
    rng = np.random.default_rng(0)
    block = pd.DataFrame(rng.standard_normal((4200, 50))).add_prefix("x")
    block.insert(0, "site", rng.choice(["north", "south", "east"], len(block)))
    header, rows = block.to_csv(index=False, float_format="%.6f").split("\n", 1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        path.write_text(f"{header}\n{rows * 10}")
        small = measure(lambda: read_points(path))
        path.write_text(f"{header}\n{rows * 100}")
        megabytes = path.stat().st_size / 1e6
        ours = measure(lambda: read_points(path))
        theirs = measure(lambda: pd.read_csv(path))
        path.write_text(f"{header}\n{rows * 50}# a comment\n{rows * 50}")
        commented = measure(lambda: read_points(path).shape)
    error = abs(ours.result.values - theirs.result.iloc[:, 1:].to_numpy()).max()
    return Row(
        job=f"Reading a CSV file of {megabytes:.0f} MB",
        target="at most 2× pandas's time, and 4× the file's size in memory",
        met=ours.seconds <= 2 * theirs.seconds and ours.megabytes <= 4 * megabytes,
        ours=ours,
        accuracy=f"the numbers differ from pandas's by at most {error:.0e}",
        peer="pandas `read_csv`",
        theirs=theirs,
        growth=f"{growth('rows', small, ours)}; with the comment, {commented.seconds:.2f} s",
    )
