"""Mistakes that we thought of: one function of `lib` is replaced, and a chapter must fail.

`mistakes/CHAPTER.py` holds those that the chapter should catch. Each one names what it replaces,
wherever in `lib` that lives, and is given the right function before that function's own arguments:

    @replaces("energy")
    def energy_without_the_half(right, *arguments, **options):
        return 2 * right(*arguments, **options)

`python -m tests.audits.planted NAME` prints the outcome as JSON.
"""

import functools
import inspect
import json
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

import lib
from tests.audits.chapter import CHAPTERS, THOROUGH, run_chapter


def mistakes():
    """Each mistake by its name, with the chapter that should catch it."""
    found = {}
    for path in sorted(Path(__file__).with_name("mistakes").glob("[!_]*.py")):
        for name, member in vars(import_module(f"tests.audits.mistakes.{path.stem}")).items():
            if hasattr(member, "replaces"):
                found[name.replace("_", "-")] = member, path.stem
    return found


@functools.cache
def modules_of_the_mathematics():
    names = [module.name for module in pkgutil.walk_packages(lib.__path__, "lib.")]
    return [import_module(name) for name in names if not name.startswith("lib.study")]


def find(target):
    """The function called `target`, or the method "Class.name", and everything that holds it."""
    name, _, method = target.partition(".")
    modules = modules_of_the_mathematics()
    defined = [
        vars(module)[name]
        for module in modules
        if getattr(vars(module).get(name), "__module__", None) == module.__name__
    ]
    if len(defined) != 1:
        raise LookupError(f"lib defines {name} {len(defined)} times")
    if method:
        return inspect.getattr_static(defined[0], method), defined
    return defined[0], [module for module in modules if vars(module).get(name) is defined[0]]


def plant(mistake):
    right, holders = find(mistake.replaces)

    @functools.wraps(right)
    def wrong(*arguments, **options):
        return mistake(right, *arguments, **options)

    for holder in holders:
        setattr(holder, mistake.replaces.rpartition(".")[2], wrong)


if __name__ == "__main__":
    mistake, chapter = mistakes()[sys.argv[1]]
    plant(mistake)
    print(json.dumps(run_chapter(CHAPTERS[chapter], to_the_end=THOROUGH)))
