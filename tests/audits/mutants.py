"""`make mutants`: spoil `lib` in one way at a time; a failed claim must catch each mutant."""

import json
import os
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from pathlib import Path

from joblib import Parallel, delayed

from manifold_book.site.ledger import rows_of
from tests.audits.chapter import CHAPTERS, ROOT, THOROUGH
from tests.audits.planted import mistakes

MISTAKES = mistakes()
HARMLESS = tomllib.loads(Path(__file__).with_name("harmless.toml").read_text(encoding="utf-8"))


def generated(chapter):
    command = [sys.executable, "-m", "tests.audits.replay", CHAPTERS[chapter]]
    return list(map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines()))


def planted(name):
    command = [sys.executable, "-m", "tests.audits.planted", name]
    return [[name, *json.loads(subprocess.check_output(command, cwd=ROOT))]]


def verdict(name, failed, errors):
    if failed:  # a crash is not a catch
        return "caught"
    if name in HARMLESS and not errors:
        return "harmless"
    return "SURVIVED"


def main(only):
    chapters = [name for name in CHAPTERS if not only or name in only]
    chosen = [name for name, (_, home) in MISTAKES.items() if home in chapters or name in only]
    jobs = [*map(delayed(generated), chapters), *map(delayed(planted), chosen)]
    failed, errors = defaultdict(list), defaultdict(list)
    run = Parallel(n_jobs=-1, prefer="threads", batch_size=1, return_as="generator_unordered")
    for outcomes in run(jobs):
        for name, ids, error in outcomes:
            print(f"{name}: {', '.join(ids) or error or 'no claim fails'}", file=sys.stderr)
            failed[name] += ids
            errors[name] += [error] if error else []

    verdicts = {name: verdict(name, failed[name], errors[name]) for name in sorted(failed)}
    for name, word in verdicts.items():
        detail = ", ".join(failed[name] or errors[name]) or HARMLESS.get(name, "")
        print(f"{name}: {word}: {detail}")
    if THOROUGH:
        claims = [row["id"] for chapter in chapters for row in rows_of(CHAPTERS[chapter])]
        spared = [id for id in claims if not any(id in ids for ids in failed.values())]
        print(f"\nNo mutant fails {len(spared)} of {len(claims)} claims: {', '.join(spared)}\n")
    for kind, is_planted in ("Planted", True), ("Generated", False):
        words = [word for name, word in verdicts.items() if (name in MISTAKES) == is_planted]
        tally = ", ".join(
            f"{words.count(w)} {w.lower()}" for w in ("caught", "harmless", "SURVIVED")
        )
        print(f"{kind}: {len(words)} mutants; {tally}.")
    return not verdicts or "SURVIVED" in verdicts.values()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["CAUGHT"]:
        sys.exit(main(sys.argv[1:]))
