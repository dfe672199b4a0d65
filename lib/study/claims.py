"""Checked claims: one call, one verdict, one record in the cell's output.

A measured value agrees with a prediction if it misses it by no more than the tolerance

    atol + rtol·|expected| + z·stderr,

with z from Student's law. A rival is rejected if it misses both the prediction and the measured
value by more. A claim holds if the measured value agrees and every rival is rejected.
"""

import math
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from lib.geometry import InputError
from lib.study import records
from lib.study.display import show
from lib.study.estimates import Estimate

# A tenth of the promised 1e-5, because sample means are only nearly normal this far out.
FALSE_ALARM = 1e-6


class ClaimsFailed(AssertionError):
    """At least one of a notebook's claims did not hold.

    Examples
    --------
    >>> from lib.study import Claims, ClaimsFailed
    >>> claims = Claims(seed=0)
    >>> claims.equal("pi", "Pi is 3.", 3.14, 3)
    ✗ pi (claim) FAILS: Pi is 3. [measured 3.14; predicted 3]
    >>> try:
    ...     claims.summary()
    ... except ClaimsFailed as error:
    ...     print(error)
    ✗ 0 of 1 claims hold with seed 0.
    1 of 1 claims failed: pi
    """


class Claims:
    """The claims of one notebook. A failed one lets the notebook run on; `summary` raises.

    Parameters
    ----------
    seed : int
        The notebook's seed, which every record repeats.

    Attributes
    ----------
    records : dict
        Each claim's record, by its id.

    Examples
    --------
    >>> from lib.study import Claims
    >>> Claims(seed=0).equal(
    ...     "area", "A unit disc has area π.", 3.1, 3.14, atol=0.1,
    ...     evidence="computation", rules_out={"its circumference": 6.28},
    ... )
    ✓ area (claim) holds: A unit disc has area π. [measured 3.1; predicted 3.14 ± 0.1]
      Rules out its circumference: 6.28
    """

    def __init__(self, *, seed: int) -> None:
        self.seed = seed
        self.records: dict[str, dict[str, Any]] = {}
        self._origins: dict[str, CellRun] = {}

    def equal(
        self,
        id: str,
        sentence: str,
        measured: Any,
        expected: ArrayLike,
        *,
        rules_out: Mapping[str, Any] | None = None,
        evidence: str | None = None,
        kind: str = "claim",
        atol: ArrayLike = 0.0,
        rtol: ArrayLike = 0.0,
        repair: str | None = None,
        tail_bound: str | None = None,
    ) -> None:
        """Check that `measured` equals `expected` within the tolerance, and that no rival does.

        Parameters
        ----------
        id : str
            Lower-case words joined by hyphens. Only one cell may use it.
        sentence : str
            What is claimed, in words that make sense alone.
        measured : float, array or Estimate
            For an `Estimate`, enough standard errors are added to the tolerance that a true claim
            fails less than once in 100,000 runs. In an array every entry must pass; they share
            that rate, and the worst is recorded.
        expected : float or array
            What theory, or an independent route, predicts.
        rules_out : dict, optional
            Rivals: the value, or the `Estimate`, that each nearby wrong idea gives, by its name.
            Each must lie further than the tolerance from the prediction and from `measured`.
            Otherwise the claim fails, as it cannot tell them apart.
        evidence : "simulation", "computation" or "identity", optional
            Random draws, a numerical method against an independent answer, or a formula against
            a formula.
        kind : "claim", "erratum", "remark", "control" or "beyond"
            How the claim stands to the sources.
        atol, rtol : float or array
            Room for errors that are not random, such as rounding or a known remainder.
        repair : str, optional
            For an erratum, what the source should say.
        tail_bound : str, optional
            For a simulation with no standard error: the exact law or inequality by which chance
            alone breaks the claim less than once in a million runs.

        Raises
        ------
        InputError
            If another cell has used `id`, the claim is malformed, or a simulation has neither a
            standard error nor a `tail_bound`.
        """
        comparison = Comparison("equal", measured, expected, atol, rtol)
        self._check(id, sentence, comparison, rules_out or {}, evidence, kind, repair, tail_bound)

    def at_most(
        self,
        id: str,
        sentence: str,
        measured: Any,
        expected: ArrayLike,
        *,
        rules_out: Mapping[str, Any] | None = None,
        evidence: str | None = None,
        kind: str = "claim",
        atol: ArrayLike = 0.0,
        rtol: ArrayLike = 0.0,
        repair: str | None = None,
        tail_bound: str | None = None,
    ) -> None:
        """As `equal`, but `measured` may lie any distance below `expected`."""
        comparison = Comparison("at most", measured, expected, atol, rtol)
        self._check(id, sentence, comparison, rules_out or {}, evidence, kind, repair, tail_bound)

    def at_least(
        self,
        id: str,
        sentence: str,
        measured: Any,
        expected: ArrayLike,
        *,
        rules_out: Mapping[str, Any] | None = None,
        evidence: str | None = None,
        kind: str = "claim",
        atol: ArrayLike = 0.0,
        rtol: ArrayLike = 0.0,
        repair: str | None = None,
        tail_bound: str | None = None,
    ) -> None:
        """As `equal`, but `measured` may lie any distance above `expected`."""
        comparison = Comparison("at least", measured, expected, atol, rtol)
        self._check(id, sentence, comparison, rules_out or {}, evidence, kind, repair, tail_bound)

    def summary(self) -> None:
        """Show the tally, record the software used, and raise `ClaimsFailed` if any failed."""
        failed = [id for id, record in self.records.items() if not record["passed"]]
        total = len(self.records)
        text = f"{total - len(failed)} of {total} claims hold with seed {self.seed}."
        run = {"format": records.FORMAT, **records.software()}
        _show(text, escape(text), not failed, {records.RUN_KEY: run})
        if failed:
            raise ClaimsFailed(f"{len(failed)} of {total} claims failed: {', '.join(failed)}")

    def _check(
        self,
        id: str,
        sentence: str,
        comparison: "Comparison",
        rules_out: Mapping[str, Any],
        evidence: str | None,
        kind: str,
        repair: str | None,
        tail_bound: str | None,
    ) -> None:
        _require_well_formed(id, rules_out, evidence, kind)
        if evidence == "simulation" and not (comparison.has_standard_error or tail_bound):
            raise InputError(
                f"the simulation {id!r} has no standard error: measure it with mean_of over "
                "replicates, or say in tail_bound which exact law gives its tolerance"
            )
        outcome = comparison.of_measured()
        rivals = [comparison.of_rival(name, value) for name, value in rules_out.items()]
        record = {
            "format": records.FORMAT,
            "id": id,
            "kind": kind,
            "evidence": evidence,
            "sentence": sentence,
            "seed": self.seed,
            "repair": repair,
            "tail_bound": tail_bound,
            **outcome,
            "rules_out": rivals,
            "passed": outcome["agrees"] and all(rival["rejected"] for rival in rivals),
        }
        self._keep(record)
        _show(_as_text(record), _as_html(record), record["passed"], {records.CLAIM_KEY: record})

    def _keep(self, record: dict[str, Any]) -> None:
        """Store a record. Only running its cell again may erase a failed one."""
        id, now = record["id"], current_cell_run()
        earlier = self._origins.get(id)
        if earlier and earlier.cell != now.cell:
            raise InputError(
                f"another cell has already made a claim with the id {id!r}: choose a new id, or "
                "if the claim has moved, run the cell that creates Claims again"
            )
        if earlier != now or self.records[id]["passed"]:
            self.records[id], self._origins[id] = record, now


class Comparison:
    """One relation, prediction and tolerance, for a measured value and its rivals alike."""

    def __init__(
        self, relation: str, measured: Any, expected: ArrayLike, atol: ArrayLike, rtol: ArrayLike
    ) -> None:
        estimate = measured if isinstance(measured, Estimate) else Estimate(measured, 0.0)
        arrays = np.broadcast_arrays(estimate.value, estimate.stderr, expected, atol, rtol)
        self._measured, self._stderr, self._expected, absolute, relative = np.array(arrays, float)
        if self._measured.size == 0:
            raise InputError("measured is empty, so the claim could not fail")
        self._relation = relation
        self._tails = self._measured.size * (2 if relation == "equal" else 1)
        # Replicates that all agree have a standard error too, though it is 0.
        self.has_standard_error = bool(math.isfinite(estimate.dof) or self._stderr.any())
        with np.errstate(all="ignore"):
            self._known_error = absolute + relative * abs(self._expected)
            self._sampling_error = self._room_for_chance(estimate)
            self._tolerance = self._known_error + self._sampling_error

    def of_measured(self) -> dict[str, Any]:
        """Whether every entry agrees, and the numbers of the worst one."""
        with np.errstate(all="ignore"):
            is_finite = np.isfinite(self._measured - self._expected + self._tolerance)
            agrees = is_finite & (self._excess(self._measured) <= self._tolerance)
        worst = np.argmax(np.where(agrees, self._badness(self._measured), np.inf))
        return {
            "relation": self._relation,
            "measured": _entry(self._measured, worst),
            "expected": _entry(self._expected, worst),
            "tolerance": _entry(self._tolerance, worst),
            "stderr": _entry(self._stderr, worst),
            "entries": self._measured.size,
            "agrees": bool(agrees.all()),
        }

    def of_rival(self, name: str, rival: Any) -> dict[str, Any]:
        """Whether `rival` would have failed the check and is unlike the measurement, and where."""
        estimate = rival if isinstance(rival, Estimate) else Estimate(rival, 0.0)
        try:
            values = np.broadcast_to(np.asarray(estimate.value, float), self._measured.shape)
        except (TypeError, ValueError):
            raise InputError(
                f"the rival {name!r} must be a number, or an array of the measured value's shape "
                f"{self._measured.shape}"
            ) from None
        with np.errstate(all="ignore"):  # NaN compares false, and so rejects nothing
            chance = np.hypot(self._sampling_error, self._room_for_chance(estimate))
            fails = self._excess(values) > self._tolerance
            fails &= abs(values - self._measured) > self._known_error + chance
        worst = np.argmax(np.where(fails == fails.any(), self._badness(values), -np.inf))
        return {
            "name": name,
            "value": _entry(values, worst),
            "expected": _entry(self._expected, worst),
            "tolerance": _entry(self._tolerance, worst),
            "rejected": bool(fails.any()),
        }

    def _room_for_chance(self, estimate: Estimate) -> np.ndarray:
        return -stdtrit(estimate.dof, FALSE_ALARM / self._tails) * np.asarray(estimate.stderr)

    def _excess(self, values: np.ndarray) -> np.ndarray:
        """How far each value lies on the wrong side of the prediction."""
        difference = values - self._expected
        if self._relation == "equal":
            return abs(difference)
        return difference if self._relation == "at most" else -difference

    def _badness(self, values: np.ndarray) -> np.ndarray:
        """Ranks the entries. Rounded, so that floating-point noise does not choose among them."""
        with np.errstate(all="ignore"):
            if self._relation == "equal":
                share, decimals = self._excess(values) / self._tolerance, 1
            else:
                size = np.where(self._expected == 0, abs(values).max(), abs(self._expected))
                share, decimals = self._excess(values) / size, 3
            return np.nan_to_num(np.round(share, decimals))


def _entry(array: np.ndarray, index: np.intp) -> float | None:
    number = float(np.ravel(array)[index])
    return number if math.isfinite(number) else None  # JSON has no NaN


@dataclass(frozen=True)
class CellRun:
    """One run of one cell. Outside a notebook, the whole program counts as one."""

    cell: str = ""
    run: object = None  # IPython makes a new result object for each run


def current_cell_run() -> CellRun:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    running = shell and shell.displayhook.exec_result
    if not running:
        return CellRun()
    # JupyterLab sends an id, which outlasts edits. Without one, a cell is known by its code.
    return CellRun(running.info.cell_id or running.info.raw_cell, running)


def _require_well_formed(id: str, rules_out: Any, evidence: str | None, kind: str) -> None:
    if not re.fullmatch("[a-z0-9-]+", id):
        raise InputError(f"id must be lower-case words joined by hyphens, got {id!r}")
    if kind not in records.KINDS:
        raise InputError(f"kind must be one of {', '.join(records.KINDS)}, got {kind!r}")
    if evidence is not None and evidence not in records.EVIDENCE:
        raise InputError(f"evidence must be one of {', '.join(records.EVIDENCE)}, got {evidence!r}")
    if not isinstance(rules_out, Mapping) or not all(isinstance(n, str) and n for n in rules_out):
        raise InputError('rules_out must name each rival: {"the wrong idea": value}')


def _as_text(record: dict[str, Any]) -> str:
    heading = f"{record['id']} ({record['kind']}) {records.verdict(record)}"
    statement = f"{heading}: {record['sentence']} [{records.numbers(record)}]"
    return "\n  ".join([statement, *records.rival_lines(record)])


def _as_html(record: dict[str, Any]) -> str:
    labels = " · ".join(filter(None, [record["kind"], record["evidence"], records.verdict(record)]))
    rivals = (
        f'<div class="claim-rival">{escape(line)}</div>' for line in records.rival_lines(record)
    )
    return (
        f'<b>{record["id"]}</b> <span class="claim-kind">{labels}</span> '
        f"{escape(record['sentence'])} "
        f'<span class="claim-numbers">{escape(records.numbers(record))}</span>{"".join(rivals)}'
    )


def _show(text: str, html: str, passed: bool, metadata: dict[str, Any]) -> None:
    mark, state = ("✓", "holds") if passed else ("✗", "fails")
    contents = {
        "text/plain": f"{mark} {text}",
        "text/html": f'<div class="claim claim-{state}">{mark} {html}</div>',
    }
    show(contents, metadata)  # full digits travel as metadata, which nbval does not compare
