"""A folder of results that several runs share.

A hidden record lists the files that each recipe wrote, with their checksums. Only a file that still
matches it is ever replaced or removed.
"""

import hashlib
import itertools
import json
from collections.abc import Sequence
from pathlib import Path

from lib.geometry import InputError
from manifold_book.files import is_among, one_at_a_time, write_together, writing_to

RECORD = ".manifold-book.json"
ROW_TABLE = "points.csv"
RESULTS_VARIABLE = "MANIFOLD_BOOK_RESULTS"  # where the command has a notebook save its files
_KEPT = "kept"  # the subfolder for results that someone may have worked on

Record = dict[str, dict[str, str]]  # checksums, by recipe and then by file name


def write_run(
    folder: Path, recipe: str, files: dict[str, bytes], inputs: Sequence[Path]
) -> tuple[list[str], list[str]]:
    """Put a run's files in place of the recipe's last run. Returns their names, and remarks."""
    with writing_to(folder), one_at_a_time(folder):
        return _replace_run(folder, recipe, dict(files), inputs)


def _replace_run(
    folder: Path, recipe: str, files: dict[str, bytes], inputs: Sequence[Path]
) -> tuple[list[str], list[str]]:
    record = _read_record(folder)
    owners = {name: owner for owner, sums in record.items() for name in sums}
    intact = {n for n, owner in owners.items() if _checksum_of(folder / n) == record[owner][n]}
    remarks = []

    # Every recipe writes this table, and a user's own data may well have its name.
    table = folder / ROW_TABLE
    is_theirs = table.exists() and (ROW_TABLE not in owners or is_among(table, inputs))
    if ROW_TABLE in files and is_theirs:
        files[f"{recipe}_{ROW_TABLE}"] = files.pop(ROW_TABLE)
        remarks.append(f"Left {ROW_TABLE} as it was: this run's is {recipe}_{ROW_TABLE}.")

    moves, contents = {}, {folder / name: content for name, content in files.items()}
    for name, content in files.items():
        path, owner = folder / name, owners.get(name, recipe)
        if is_among(path, inputs):  # writing refuses it, unless there is nothing to write
            if path.read_bytes() == content:
                del contents[path]
        elif name in intact and owner != recipe:
            moves[path] = _unused(folder / f"{owner}_{name}")
            record[owner][moves[path].name] = record[owner][name]
        elif path.is_file() and name not in intact and path.read_bytes() != content:
            if name not in owners:
                raise InputError(
                    f"{path} is not listed as an earlier result: move it, or use another folder"
                )
            moves[path] = _unused(folder / _KEPT / name)  # it was edited
        record.get(owner, {}).pop(name, None)
    remarks += [f"Moved the earlier {a.name} to {b.relative_to(folder)}." for a, b in moves.items()]

    left_over = {name: total for name, total in record.get(recipe, {}).items() if name in intact}
    # A notebook may be the very one that is running.
    in_use = {n for n in left_over if n.endswith(".ipynb") or is_among(folder / n, inputs)}
    record[recipe] = {name: left_over[name] for name in in_use}
    record[recipe] |= {name: _checksum(content) for name, content in files.items()}

    contents[folder / RECORD] = json.dumps(record, indent=1, sort_keys=True).encode()
    write_together(contents, inputs=inputs, moves=moves)
    for name in sorted(left_over.keys() - in_use - files.keys()):
        (folder / name).unlink()
        remarks.append(f"Removed {name}, which the last run of {recipe} wrote.")
    return list(files), remarks


def _read_record(folder: Path) -> Record:
    """A damaged record counts as none, and no name in it may lead out of the folder."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        return {
            recipe: {name: total for name, total in sums.items() if Path(name).name == name}
            for recipe, sums in record.items()
            if Path(recipe).name == recipe
        }
    except (OSError, ValueError, AttributeError):
        return {}


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _checksum_of(path: Path) -> str | None:
    return _checksum(path.read_bytes()) if path.is_file() else None


def _unused(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}_{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not name.exists())
