"""The stored form of a claim, and how its numbers are written for a reader."""

import math
import platform
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from threadpoolctl import threadpool_info

from lib.geometry import InputError

FORMAT = 3
CLAIM_KEY = "manifold_book_claim"
RUN_KEY = "manifold_book_run"
KINDS = {
    "claim": "A source says so",
    "erratum": "A source is wrong or loose, and the check is the counterexample",
    "remark": "A source is right, but easy to misread",
    "control": "A hypothesis is broken, and the check is that the conclusion fails",
    "beyond": "The result goes past the sources",
}
EVIDENCE = {
    "simulation": "Random draws, against a prediction",
    "computation": "A numerical method, against an independent answer",
    "identity": "One formula against another. Nothing is measured",
}
_PACKAGES = ("manifold-book", "numpy", "scipy", "scikit-learn", "scikit-image", "GPy")
_SIGNS = {"equal": ("", "±"), "at most": ("≤ ", "+"), "at least": ("≥ ", "−")}


def software() -> dict[str, Any]:
    """The versions that can change a notebook's digits."""
    libraries = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return {
        "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
        "blas": sorted({f"{pool['internal_api']} {pool['version']}" for pool in libraries}),
    }


def records_in(notebook: dict[str, Any], key: str) -> Iterator[dict[str, Any]]:
    """The records under `key` in an executed notebook, in the order of its cells."""
    for cell in notebook["cells"]:
        for output in cell.get("outputs", []):
            if record := output.get("metadata", {}).get(key):
                if record["format"] > FORMAT:
                    raise InputError(
                        f"its records have format {record['format']}, and this release reads "
                        f"up to {FORMAT}: upgrade manifold-book"
                    )
                yield _with_every_field(record) if key == CLAIM_KEY else dict(record)


def _with_every_field(claim: dict[str, Any]) -> dict[str, Any]:
    if claim["format"] == 1:  # it had no rivals, and did not state its evidence
        claim = {**claim, "rules_out": [], "evidence": None, "agrees": claim["passed"]}
    return {**claim, "tail_bound": claim.get("tail_bound")}  # format 3 added it


def verdict(record: dict[str, Any]) -> str:
    if record["passed"]:
        return "holds"
    return "FAILS, cannot tell them apart" if record["agrees"] else "FAILS"


def numbers(record: dict[str, Any]) -> str:
    """The comparison in words. An identity measures nothing, and does not say that it does."""
    value, prediction = describe(record)
    if record["evidence"] == "identity":
        return f"one formula gives {value}; the other {prediction}"
    reason = f"; tail bound: {record['tail_bound']}" if record["tail_bound"] else ""
    return f"measured {value}; predicted {prediction}{reason}"


def rival_lines(record: dict[str, Any]) -> list[str]:
    """For each rival, what it gives and whether that would have failed."""
    lines = []
    for rival in record["rules_out"]:
        opening = "Rules out" if rival["rejected"] else "Does not rule out"
        value = _digits(rival["value"], settled(rival["tolerance"] or 0.0))
        prediction = _prediction(record["relation"], rival)
        if prediction != _prediction(record["relation"], record):  # another entry of an array
            value += f" against {prediction}"
        lines.append(f"{opening} {rival['name']}: {value}")
    return lines


def describe(record: dict[str, Any]) -> tuple[str, str]:
    """A claim's measured value and its prediction, without digits that the tolerance ignores."""
    measured = _digits(record["measured"], settled(record["tolerance"] or 0.0))
    if record["entries"] > 1:
        measured += f" (worst of {record['entries']:,})"
    return measured, _prediction(record["relation"], record)


def _prediction(relation: str, entry: dict[str, Any]) -> str:
    sign, slack = _SIGNS[relation]
    tolerance = settled(entry["tolerance"] or 0.0)
    expected = sign + _digits(entry["expected"], tolerance)
    return f"{expected} {slack} {tolerance:.2g}" if tolerance else expected


def settled(number: float) -> float:
    """`number` without its last bits, so that a tie such as 0.0875 rounds alike everywhere."""
    return float(f"{number:.10g}")


def _digits(number: float | None, tolerance: float) -> str:
    if number is None:
        return "not finite"
    number = settled(number)
    if not tolerance:
        return f"{number:.5g}"
    rounded = round(number, 1 - math.floor(math.log10(abs(tolerance))))
    return f"{rounded + 0.0:.7g}"  # adding 0.0 turns -0.0 into 0.0
