"""The ledger: the claims' records in executed notebooks, set out for a terminal."""

from pathlib import Path
from typing import Any

from lib.study.records import CLAIM_KEY, RUN_KEY, describe, records_in, verdict
from manifold_book.errors import UsageError
from manifold_book.site.sources import notebooks, parameter_values, read_notebook

Row = dict[str, Any]


def rows_of(path: Path) -> list[Row]:
    """One notebook's claims, each with its chapter and the software that ran it."""
    notebook = read_notebook(path)
    try:
        run = next(records_in(notebook, RUN_KEY), {})
        records = list(records_in(notebook, CLAIM_KEY))
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None
    claims: dict[str, Row] = {}
    for record in records:
        earlier = claims.get(record["id"])
        if earlier is None or earlier["passed"]:  # a later record never hides a failure
            claims[record["id"]] = record
    shared = {"chapter": path.stem, "versions": run.get("versions"), "blas": run.get("blas")}
    return [record | shared for record in claims.values()]


def ledger(root: Path) -> list[Row]:
    """The claims stored in the book at `root`."""
    return [row for path in notebooks(root).values() for row in rows_of(path)]


def reruns_in(root: Path, folder: Path) -> dict[str, Path]:
    """The chapters that `run` or `build` left in `folder`, by name."""
    found = {
        name: path
        for name in notebooks(root)
        for path in (folder / "executed" / f"{name}.ipynb", folder / f"{name}.ipynb")
        if path.is_file() and rows_of(path)
    }
    if not found:
        raise UsageError(f"{folder} holds no executed chapter: give the -o folder of run or build")
    return found


def beside_rerun(rows: list[Row], rerun: list[Row]) -> list[Row]:
    """Each of `rows` with a `rerun` entry: the new record, or None."""
    new = {(row["chapter"], row["id"]): row for row in rerun}
    return [row | {"rerun": new.get((row["chapter"], row["id"]))} for row in rows]


def as_text(rows: list[Row]) -> str:
    """The ledger as aligned columns."""
    table = [["chapter", "id", "kind", "evidence", "value", "predicted", "verdict"]]
    for row in rows:
        labels = [row["chapter"], row["id"], row["kind"], row["evidence"] or "-"]
        table.append([*labels, *_outcome(row)])
    return _aligned(table)


def comparison_as_text(root: Path, reruns: dict[str, Path]) -> str:
    """Each chapter that was rerun, stored beside new, and then a count of the other claims."""
    stored = notebooks(root)
    parts = [_compare(stored[name], path) for name, path in reruns.items()]
    if others := sum(len(rows_of(path)) for name, path in stored.items() if name not in reruns):
        parts.append(f"Not rerun: {others} more claims.")
    return "\n\n".join(parts)


def _compare(stored: Path, rerun: Path) -> str:
    old = {row["id"]: row for row in rows_of(stored)}
    new = {row["id"]: row for row in rows_of(rerun)}
    table = [["id", "stored", "predicted", "verdict", "rerun", "predicted", "verdict"]]
    table += [[id, *_outcome(old.get(id)), *_outcome(new.get(id))] for id in old | new]
    heading = f"{stored.stem}: stored with seed {_seed(old)}, rerun with seed {_seed(new)}."
    return "\n".join([heading, _changed_parameters(stored, rerun), _aligned(table)])


def _seed(rows: dict[str, Row]) -> Any:
    return next((row["seed"] for row in rows.values()), "none")


def _changed_parameters(stored: Path, rerun: Path) -> str:
    old, new = parameter_values(stored), parameter_values(rerun)
    changes = [
        f"{name} {old.get(name)!r} → {value!r}"
        for name, value in new.items()
        if name != "seed" and value != old.get(name)
    ]
    return f"Other parameters that differ: {', '.join(changes) or 'none'}."


def _outcome(row: Row | None) -> list[str]:
    return [*describe(row), verdict(row)] if row else ["-", "-", "absent"]


def _aligned(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in table)
