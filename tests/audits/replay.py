"""Running a chapter once, and then again for each mutant, but only the cells that it can reach.

`python -m tests.audits.replay PATH [FUNCTION...]` prints a line of JSON for each mutant.
Chapters that run side by side note their catches in the folder CAUGHT, and skip each other's.
"""

import copy
import json
import multiprocessing
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from tests.audits.chapter import THOROUGH, cells_of, failed_in, run_cell
from tests.audits.mutations import FACTORS, Saboteur

CONTAINERS = (list, dict, set)
# A mutant can make a loop endless. It gets this many times the honest run's time, plus seconds.
PATIENCE, GRACE = 5, 60


class Names(dict):
    """A notebook's variables, which note what a cell reads before it has set it."""

    def start_cell(self):
        self.read, self.written = set(), set()

    def __getitem__(self, name):
        if name not in self.written:
            self.read.add(name)
        return super().__getitem__(name)

    def __setitem__(self, name, value):
        self.written.add(name)
        super().__setitem__(name, value)


@dataclass
class Cell:
    """What a cell did in the honest run."""

    code: str
    random_state: dict | None
    read: set
    written: dict
    called: set
    seconds: float


def snapshot(value):
    return copy.copy(value) if isinstance(value, CONTAINERS) else value


def record(path, names, saboteur):
    cells = []
    for code in cells_of(path):
        random_state = names.get("rng") and names.get("rng").bit_generator.state
        sizes = {name: len(value) for name, value in names.items() if type(value) in CONTAINERS}
        names.start_cell()
        saboteur.called, began = set(), time.monotonic()
        if error := run_cell(code, names):
            raise RuntimeError(f"{path} fails with no mutant: {error}")
        grown = {name for name in names.read & sizes.keys() if len(names.get(name)) != sizes[name]}
        written = {name: snapshot(names.get(name)) for name in names.written | grown}
        seconds = time.monotonic() - began
        cells.append(Cell(code, random_state, names.read, written, saboteur.called, seconds))
    if failed := failed_in(names):
        raise RuntimeError(f"{path} fails with no mutant: {failed}")
    return cells


def replay(cells, names, target, report):
    """Run the cells that call `target`, or read what those wrote. The rest keep their results."""
    spoilt, first_error = set(), ""
    for cell in cells:
        if target in cell.called or cell.read & spoilt:
            if cell.random_state:
                names["rng"].bit_generator.state = cell.random_state
            error = run_cell(cell.code, names)
            if error:  # its variables are missing, as they would be in the notebook
                for name in cell.written:
                    names.pop(name, None)
            first_error = first_error or error
            spoilt |= cell.written.keys()
            report.send([failed_in(names), first_error])
            if failed_in(names) and not THOROUGH:
                return
        else:
            names.update(cell.written)
            spoilt -= cell.written.keys()


def outcome_of(cells, names, target):
    """The failed claims and the first error, from a fork, so that `names` stay as they are."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(
        target=replay, args=(cells, names, target, sender)
    )
    child.start()
    sender.close()
    failed, error = [], ""
    try:
        while receiver.poll(PATIENCE * max(cell.seconds for cell in cells) + GRACE):
            failed, error = receiver.recv()
        error = "it did not finish"
    except EOFError:
        pass
    child.kill()
    child.join()
    return failed, error


def main(path, only):
    # LAPACK complains of a mutant's NaNs on the standard output, so the results get their own.
    results = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    saboteur, names = Saboteur(), Names(__name__="__main__")
    cells = record(path, names, saboteur)
    called = set().union(*(cell.called for cell in cells))
    for saboteur.target in sorted(called & set(only) if only else called):
        for saboteur.change in FACTORS:
            name = f"{saboteur.target} {saboteur.change}"
            note = os.environ.get("CAUGHT") and Path(os.environ["CAUGHT"], name)
            if note and note.exists() and not THOROUGH:
                continue
            outcome = outcome_of(cells, names, saboteur.target)
            if note and outcome[0]:
                note.touch()
            print(json.dumps([name, *outcome]), file=results, flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(Path(sys.argv[1]), sys.argv[2:])
