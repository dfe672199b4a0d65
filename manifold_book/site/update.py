"""`make update`: rewrite the stored outputs, with the ledger and errata pages."""

import sys
from contextlib import closing
from pathlib import Path

from lib.study.records import CLAIM_KEY, records_in
from manifold_book.cli import verdict
from manifold_book.errors import guarded
from manifold_book.files import write_together
from manifold_book.site.execute import execute_all, to_bytes
from manifold_book.site.ledger_pages import write_pages
from manifold_book.site.sources import choose, default_root, notebooks


def update(root: Path, names: list[str]) -> int:
    """Store fresh outputs in the named notebooks, or all, except where a claim fails."""
    known = notebooks(root)
    paths = [choose("notebook", name, known) for name in names or known]
    rows = []
    try:
        with closing(execute_all(paths)) as finished:
            for path, notebook in finished:
                records = [row | {"chapter": path.stem} for row in records_in(notebook, CLAIM_KEY)]
                if all(record["passed"] for record in records):
                    write_together({path: to_bytes(notebook)})
                rows += records
    finally:
        write_pages(root)
    return verdict(rows)


if __name__ == "__main__":
    sys.exit(guarded(lambda: update(default_root(), sys.argv[1:])))
