import json

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from scipy import stats

from lib.study import Claims, ClaimsFailed, Estimate
from lib.study.records import CLAIM_KEY, RUN_KEY, describe, records_in


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    monkeypatch.setattr(
        "lib.study.claims.show",
        lambda data, metadata: outputs.append({"data": data, "metadata": metadata}),
    )
    return outputs


def check(relation, measured, expected, **options):
    claims = Claims(seed=7)
    getattr(claims, relation)("id", "A sentence.", measured, expected, **options)
    return claims.records["id"]


@pytest.mark.parametrize(
    ("relation", "measured", "options", "passed"),
    [
        ("equal", 2, {}, True),
        ("equal", 2.1, {}, False),
        ("equal", 2.1, {"atol": 0.11}, True),
        ("equal", 1.7, {"rtol": 0.1}, False),
        ("equal", [2, 2, 3], {"atol": 0.5}, False),
        ("at_most", -50, {}, True),
        ("at_most", 2.01, {}, False),
        ("at_least", [50, 1.99], {}, False),
        ("at_least", Estimate(1.9, 0.1), {}, True),
        ("equal", np.nan, {"atol": 1e9}, False),
        ("at_least", np.inf, {}, False),
        ("equal", Estimate(2, np.nan), {}, False),
        ("equal", 5, {"atol": np.inf}, False),
    ],
)
def test_verdicts(relation, measured, options, passed):
    record = check(relation, measured, 2, **options)
    assert record["passed"] is passed
    assert json.loads(json.dumps(record, allow_nan=False)) == record


@pytest.mark.parametrize(("dof", "entries"), [(np.inf, 1), (9, 1), (99, 40)])
def test_false_alarms_are_rarer_than_promised_but_not_absurdly(dof, entries):
    record = check("equal", Estimate(np.zeros(entries), np.ones(entries), dof), 0)
    assert 1e-7 < entries * 2 * stats.t(dof).sf(record["tolerance"]) < 1e-5


def test_the_worst_entry_is_recorded():
    assert check("equal", [1.0, 2.3, 3.1], [1, 2, 3], atol=0.5)["measured"] == 2.3
    assert check("at_least", [3, 0.5, 2], 0)["measured"] == 0.5
    assert check("at_most", [0, 101, 1], [1, 100, 2])["measured"] == 101


def test_rounding_noise_does_not_reach_the_verdict_line():
    lines = {
        describe(check("equal", [1 + a, 2 + b], [1, 2], atol=1e-9)) for a, b in np.eye(2) * 1e-14
    }
    assert len(lines) == 1


@pytest.mark.parametrize(("value", "rtol"), [(0.0875, 1e-4), (0.875, 0.2), (1.00005, 0)])
def test_a_number_halfway_between_two_roundings_is_written_one_way(value, rtol):
    nudged = value * (1 + np.array([-1e-13, 0, 1e-13]))
    assert len({describe(check("equal", number, number, rtol=rtol)) for number in nudged}) == 1


def test_a_failure_waits_for_the_summary(shown):
    claims = Claims(seed=3)
    claims.equal("wrong", "Is <b>1</b> 2?", 1, 2)
    claims.equal("right", "Is 2 2?", 2, 2)
    with pytest.raises(ClaimsFailed, match="1 of 2 claims failed: wrong"):
        claims.summary()
    notebook = {"cells": [{"outputs": shown}]}
    assert [(r["id"], r["seed"]) for r in records_in(notebook, CLAIM_KEY)] == [
        ("wrong", 3),
        ("right", 3),
    ]
    assert next(records_in(notebook, RUN_KEY))["versions"]["numpy"] == np.__version__
    assert "&lt;b&gt;1" in shown[0]["data"]["text/html"]


def test_format_1_stays_readable_and_a_later_one_is_refused():
    record = {"format": 1, "id": "a", "kind": "claim", "sentence": "S.", "relation": "at most"}
    record |= {"seed": 0, "repair": None, "measured": 0.51234, "expected": 0.5}
    record |= {"tolerance": 0.02, "stderr": 0.004, "entries": 3, "passed": True}
    notebook = {"cells": [{"outputs": [{"metadata": {"manifold_book_claim": record}}]}]}
    assert describe(*records_in(notebook, CLAIM_KEY)) == ("0.512 (worst of 3)", "≤ 0.5 + 0.02")
    record["format"] = 99
    with pytest.raises(ValueError, match="upgrade"):
        list(records_in(notebook, CLAIM_KEY))


def test_format_2_stays_readable():
    record = {"format": 2, "id": "a", "kind": "claim", "sentence": "S.", "relation": "equal"}
    record |= {"seed": 0, "repair": None, "measured": 0.5, "expected": 0.5, "stderr": 0.0}
    record |= {"tolerance": 0.02, "entries": 1, "passed": True, "agrees": True}
    rival = {"name": "one", "value": 1.0, "expected": 0.5, "tolerance": 0.02, "rejected": True}
    record |= {"evidence": "simulation", "rules_out": [rival]}
    notebook = {"cells": [{"outputs": [{"metadata": {"manifold_book_claim": record}}]}]}
    assert list(records_in(notebook, CLAIM_KEY)) == [record | {"tail_bound": None}]


def test_a_tail_bound_stands_in_for_a_standard_error(shown):
    record = check("at_most", 4.1, 5, evidence="simulation", tail_bound="P(Z > 5) < 3e-7")
    assert record["passed"]
    assert record["tail_bound"] in shown[0]["data"]["text/plain"]


@pytest.mark.parametrize(
    ("measured", "options", "word"), [([], {}, "empty"), (1, {"kind": "x"}, "kind")]
)
def test_meaningless_claims_are_refused(measured, options, word):
    with pytest.raises(ValueError, match=word):
        check("equal", measured, 1, **options)


@pytest.mark.parametrize(
    ("relation", "measured", "rival", "rejected"),
    [
        ("equal", 2, 2.2, True),
        ("equal", 2, 2.05, False),
        ("equal", Estimate(2, 0.1), 2.2, False),  # the measured value's error counts
        ("equal", 2, Estimate(2.2, 0.01), True),
        ("equal", 2, Estimate(2.2, 0.1), False),  # and so does the rival's
        ("equal", 2.09, 2.11, False),  # the measurement is nearer to the rival than to 2
        ("at_most", 2.09, 2.11, False),
        ("equal", [2, 2], [2, 3], True),
        ("equal", [2, 2], 2, False),
        ("equal", 2, np.nan, False),
        ("at_most", 1, 0, False),
        ("at_most", 1, np.inf, True),
        ("at_least", 3, 0, True),
        ("at_least", 3, 50, False),
    ],
)
def test_a_rival_must_fail_the_same_comparison(shown, relation, measured, rival, rejected):
    record = check(relation, measured, 2, atol=0.1, rules_out={"an idea": rival})
    assert record["agrees"]
    assert record["passed"] is record["rules_out"][0]["rejected"] is rejected
    assert ("cannot tell them apart" in shown[0]["data"]["text/plain"]) is not rejected
    assert json.loads(json.dumps(record, allow_nan=False)) == record


def test_every_rival_counts_and_shows_where_it_fails(shown):
    rivals = {"<b>a</b>": [1, 5], "b": [1, 2]}
    record = check("equal", [1, 2], [1, 2], atol=0.1, rules_out=rivals)
    assert not record["passed"]
    assert [(r["name"], r["rejected"]) for r in record["rules_out"]] == [
        ("<b>a</b>", True),
        ("b", False),
    ]
    assert "Rules out &lt;b&gt;a&lt;/b&gt;: 5 against 2 ± 0.1" in shown[0]["data"]["text/html"]


@pytest.mark.parametrize("evidence", ["simulation", "computation", "identity"])
def test_an_identity_measures_nothing(shown, evidence):
    assert check("equal", Estimate(2, 0.1), 2, evidence=evidence)["evidence"] == evidence
    for text in shown[0]["data"].values():
        assert ("measured" in text) == (evidence != "identity")


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"evidence": "proof"}, "evidence"),
        ({"evidence": "simulation"}, "no standard error"),
        ({"rules_out": [1]}, "name"),
        ({"rules_out": {"a": [1, 2]}}, "shape"),
    ],
)
def test_malformed_rivals_and_evidence_are_refused(options, word):
    with pytest.raises(ValueError, match=word):
        check("equal", 1, 1, **options)


@pytest.fixture
def shell(shown):
    shell = InteractiveShell.instance(user_ns={"claims": Claims(seed=0)})
    yield shell
    InteractiveShell.clear_instance()


WRONG, RIGHT = 'claims.equal("a", "S.", 1, 2)', 'claims.equal("a", "S.", 2, 2)'


@pytest.mark.parametrize(("first_id", "second_id"), [("one", "two"), (None, None)])
def test_another_cell_cannot_reuse_an_id(shell, first_id, second_id):
    shell.run_cell(WRONG, cell_id=first_id)
    assert "another cell" in str(shell.run_cell(RIGHT, cell_id=second_id).error_in_exec)
    assert not shell.user_ns["claims"].records["a"]["passed"]


def test_a_cell_can_be_run_again_and_mended(shell):
    assert all(shell.run_cell(code, cell_id="one").success for code in (WRONG, WRONG, RIGHT))
    assert shell.user_ns["claims"].records["a"]["passed"]


def test_a_repeated_id_in_one_run_keeps_its_failure(shell):
    assert shell.run_cell(f"{WRONG}\n{RIGHT}").success
    assert not shell.user_ns["claims"].records["a"]["passed"]
