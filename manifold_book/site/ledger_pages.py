"""The pages that are written from the claims' records: the ledger, the errata and the tally."""

import re
from collections import Counter
from pathlib import Path

from lib.study import records
from manifold_book.files import write_together
from manifold_book.site.ledger import Row, ledger
from manifold_book.site.sources import notebooks, title

LEDGER, ERRATA, TALLY = GENERATED = (
    Path("book/ledger.md"),
    Path("book/errata.md"),
    Path("book/tally.txt"),
)

_LEDGER = """\
# Ledger of claims

Each row is one check, and links to its place in a chapter. This page is generated from their
records. {tally}
Under each result are its *rivals*: what the nearest wrong ideas give, which the same comparison
must reject. The manual explains
[how a claim is decided](manual/rerunning.md#how-a-claim-is-decided).
"""
_ERRATA = """\
# Errata

Where a source is wrong or loose, a chapter runs a counterexample and gives the repair. A *remark*
marks a place where the source is right, but easy to misread. This page is generated from those
checks.
"""


def pages(root: Path) -> dict[Path, str]:
    """Those pages for the book at `root`, by their paths relative to it."""
    everything = ledger(root)
    tally = _tally(everything)
    claims = [
        _LEDGER.format(tally=tally),
        _legend("kind", records.KINDS, everything),
        _legend("evidence", records.EVIDENCE, everything),
    ]
    errata = [_ERRATA]
    for name, path in notebooks(root, ["chapters"]).items():
        rows = [row for row in everything if row["chapter"] == name]
        heading = f"## {title(path)}\n"
        claims += [heading, "| Claim | What is checked | Result |", "|---|---|---|"]
        claims += [*map(_ledger_row, rows), ""]
        entries = [_erratum(row) for row in rows if row["kind"] in ("erratum", "remark")]
        if entries:
            errata += [heading, *entries]
    return {LEDGER: "\n".join(claims), ERRATA: "\n".join(errata), TALLY: tally}


def write_pages(root: Path) -> None:
    """Bring those pages up to date with the notebooks beside them."""
    write_together({root / name: text.encode() for name, text in pages(root).items()})


def _tally(rows: list[Row]) -> str:
    held = [row for row in rows if row["passed"]]
    count = Counter(row["evidence"] for row in held)
    return (
        f"{len(held)} of {len(rows)} checks hold: {count['simulation']} measured by simulation, "
        f"{count['computation']} measured by computation, and {count['identity']} identities "
        "between formulas.\n"
    )


def _legend(field: str, meanings: dict[str, str], rows: list[Row]) -> str:
    count = Counter(row[field] for row in rows)
    lines = [f"| {name} | {meaning} | {count[name]} |" for name, meaning in meanings.items()]
    return "\n".join([f"| {field.capitalize()} | Meaning | Checks |", "|---|---|---|", *lines, ""])


def _ledger_row(row: Row) -> str:
    # The page's filter reads these two classes.
    labels = (
        f'<span class="{field}">{row[field]}</span>' for field in ("kind", "evidence") if row[field]
    )
    result = [f"**{records.verdict(row)}**: {records.numbers(row)}"]
    result += map(_plain, records.rival_lines(row))
    cells = [f"{_link(row)}<br>{', '.join(labels)}", _plain(row["sentence"]), "<br>".join(result)]
    return f"| {' | '.join(cells)} |"


def _erratum(row: Row) -> str:
    label = " *A remark.*" if row["kind"] == "remark" else ""
    check = f"The check {records.verdict(row)}: {records.numbers(row)}."
    repair = f"\n*Repair.* {_plain(row['repair'])}\n" if row["repair"] else ""
    return f"<b>{_link(row)}.</b>{label} {_plain(row['sentence'])} {check}\n{repair}"


def _link(row: Row) -> str:
    return f'<a href="chapters/{row["chapter"]}.html#claim-{row["id"]}">{row["id"]}</a>'


def _plain(text: str) -> str:
    """`text` with Markdown's special characters escaped."""
    return re.sub(r"([\\`*_\[\]<>|${}])", r"\\\1", text)
