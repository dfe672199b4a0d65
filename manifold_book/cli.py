"""The command line. Each command imports what it needs, so that `list` answers at once."""

import argparse
import json
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from manifold_book.errors import CLAIM_FAILED, FINE, UsageError, guarded
from manifold_book.site import sources

_VALUE_MARK = "\0"  # no command line can hold it


def main(arguments: list[str] | None = None) -> int:
    """Run `manifold-book` and return its exit status."""
    options = _parser().parse_args(
        _with_plain_values(sys.argv[1:] if arguments is None else arguments)
    )
    return guarded(lambda: options.command(options))


def verdict(rows: list[dict[str, Any]]) -> int:
    """Name the claims that failed, and return the exit status."""
    from lib.study import records

    failed = [row for row in rows if not row["passed"]]
    for row in failed:
        outcome = f"{row['id']} {records.verdict(row)} ({records.numbers(row)})"
        print(
            f"{row['chapter']}: {outcome}", *records.rival_lines(row), sep="\n  ", file=sys.stderr
        )
    return CLAIM_FAILED if failed else FINE


def _with_plain_values(arguments: list[str]) -> list[str]:
    """Mark each parameter's value, or argparse would take one such as -999,-99 for an option."""
    places = {i + 2 for i, word in enumerate(arguments) if word in ("-p", "--parameter")}
    return [_VALUE_MARK + word if i in places else word for i, word in enumerate(arguments)]


def _list(options: argparse.Namespace) -> int:
    for name, path in sources.notebooks(options.source).items():
        print(f"{name} ({path.parent.name.removesuffix('s')}): {sources.title(path)}")
        for parameter in sources.parameters(path).values():
            declaration = f"{parameter.name}: {parameter.type} = {parameter.default!r}"
            print(f"    {declaration:<34} {parameter.help}")
    return FINE


def _run(options: argparse.Namespace) -> int:
    path = sources.choose("notebook", options.name, sources.notebooks(options.source))
    declared = sources.parameters(path)
    values = {
        key: sources.choose("parameter", key, declared).parse(text.removeprefix(_VALUE_MARK))
        for key, text in options.parameter
    }
    from lib.study.cluster import CLUSTER_VARIABLE, connect
    from manifold_book.run import run
    from manifold_book.site.ledger import rows_of

    if options.cluster:
        connect(options.cluster)  # fails now, before the notebook starts
        os.environ[CLUSTER_VARIABLE] = options.cluster
    for written in run(path, values, options.source, options.output):
        print(f"Wrote {written}")
    return verdict(rows_of(options.output / path.name))


def _build(options: argparse.Namespace) -> int:
    from manifold_book.site.build import build
    from manifold_book.site.ledger import ledger

    rows = ledger(build(options.source, options.output))
    print(f"{sum(row['passed'] for row in rows)} of {len(rows)} claims hold.")
    site = options.output / "html"
    print(f"Open {(site / 'index.html').resolve().as_uri()}")
    print("Its notebooks download only when it is served: run `make serve` in a clone, or")
    print(f"  python -m http.server --bind 127.0.0.1 --directory {shlex.quote(str(site))}")
    return verdict(rows)


def _copy(options: argparse.Namespace) -> int:
    from manifold_book.files import write_together

    if options.folder.exists() and any(options.folder.iterdir()):
        raise UsageError(f"{options.folder} is not empty: name a new folder")
    names = sources.source_files(options.source)
    write_together({options.folder / name: (options.source / name).read_bytes() for name in names})
    print(f"Copied the book's sources. Render them with: jupyter-book build {options.folder}")
    return FINE


def _claims(options: argparse.Namespace) -> int:
    from manifold_book.site import ledger

    rows, rerun = ledger.ledger(options.source), []
    if options.rerun:
        paths = ledger.reruns_in(options.source, options.rerun)
        rerun = [row for path in paths.values() for row in ledger.rows_of(path)]
        rows = ledger.beside_rerun(rows, rerun)
        text = ledger.comparison_as_text(options.source, paths)
    else:
        text = ledger.as_text(rows)
    print(json.dumps(rows, indent=1) if options.json else text)
    return verdict(rows + rerun)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="manifold-book",
        description="Run and render Manifold Book.",
        epilog="Exit status: 0 fine, 1 a claim failed, 2 bad input, 3 any other error.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, command: Callable[[argparse.Namespace], int], help: str) -> Any:
        child = commands.add_parser(name, help=help, description=help)
        child.set_defaults(command=command)
        help = "use this copy of the book's sources"
        child.add_argument("--source", default=sources.default_root(), help=help, **folder)
        return child

    folder: dict[str, Any] = {"metavar": "DIR", "type": Path}
    add("list", _list, "show the chapters and recipes, with their parameters")
    run = add("run", _run, "execute one notebook, and render it as one page")
    run.add_argument("name", metavar="NAME", help="a name from `list`")
    pair: dict[str, Any] = {"nargs": 2, "action": "append", "metavar": ("KEY", "VALUE")}
    run.add_argument("-p", "--parameter", default=[], help="set a parameter", **pair)
    run.add_argument("-o", "--output", default="results", help="default: results", **folder)
    run.add_argument("--cluster", metavar="ADDRESS", help="send work to this Dask scheduler")
    build = add("build", _build, "execute every stale notebook, and render the book to DIR/html")
    build.add_argument("-o", "--output", default="_build", help="default: _build", **folder)
    add("copy", _copy, "make an editable copy of the sources").add_argument("folder", **folder)
    claims = add("claims", _claims, "print the ledger of the stored notebooks")
    claims.add_argument("--json", action="store_true", help="print every record in full")
    claims.add_argument("--from", dest="rerun", help="put this rerun beside it", **folder)
    return parser
