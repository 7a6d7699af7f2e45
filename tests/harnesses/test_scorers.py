import random

import pytest
from experiments import write_jsonl

import audit
from audit.scoring import patterns
from audit.scoring.scorer import NotScorableError
from harnesses.outputs import found

CASES = {
    "numeric": [
        ("It costs $1,234.50.", "1234.5", True),
        ("So \\boxed{\\frac{1}{2}} of the 8", "0.5", True),
        ("3 + 4 = 7\n#### 7\nQuestion: and 9?", "Add them.\n#### 7", True),
        ("<think>the answer is 5</think>The answer is **-3**, for 2 reasons", "-3", True),
        ("between 10-12", "12", True),
        ("The answer is 120", "12", False),
        ("The answer is -7", "7", False),
        ("no idea, sorry", "0", False),
    ],
    "choice": [
        ("The answer is (B).", "B", True),
        ("b", "B", True),
        ("**C.** Because A fails", "(C)", True),
        ("\\boxed{\\text{D}}", "D", True),
        ("A dog barks", "A", False),
        ("I'm unsure", "I", False),
        ("Answer: A", "B", False),
    ],
    "json": [
        ('```json\n{"b": [1.0], "a": null}\n```', '{"a": null, "b": [1]}', True),
        ('{"a": 1}', {"a": 1}, True),
        ('{"a": 1}', '{"a": true}', False),
        ("[2, 1]", "[1, 2]", False),
        ("{broken", "{}", False),
    ],
    r"regex:City: (\w+)": [("City: Rome\nCity: Oslo", "Oslo", True), ("Oslo", "Oslo", False)],
    "math": [
        ("So $\\boxed{\\frac{\\sqrt{2}}{2}}$", "\\frac{1}{\\sqrt{2}}", True),
        ("\\boxed{x^2 + 2x + 1}", "(x+1)^2", True),
        ("\\boxed{0.3}", "\\frac{1}{3}", False),
    ],
}


def table(tmp_path, cases, outcome="correct"):
    rows = [{"id": n, "response": text, "gold": gold, outcome: score} for n, (text, gold, score) in enumerate(cases)]
    return write_jsonl(tmp_path / "rows.jsonl", rows)


@pytest.mark.parametrize("scorer", CASES)
def test_each_scorer_gives_the_known_verdicts(tmp_path, scorer):
    result = audit.rescore(table(tmp_path, CASES[scorer]), scorer=scorer)
    assert list(result.rescorings[0].scores.fields["correct"]) == [right for _, _, right in CASES[scorer]]


@pytest.mark.parametrize("scorer", ["numeric", "choice"])
def test_the_scorer_is_inferred(tmp_path, scorer):
    assert audit.rescore(table(tmp_path, CASES[scorer])).rescorings[0].scorer == scorer


def test_token_f1_is_inferred_at_the_stored_precision(tmp_path):
    cases = [("the red car", "a red bus", 0.5), ("Red, red car!", "red", 0.5), ("big red car", "red car", 0.8)]
    result = audit.rescore(table(tmp_path, [*cases, ("red car", "car", 0.67), ("x", "y", 0.0)], "f1"))
    assert (result.rescorings[0].scorer, result.responses, result.changed) == ("f1", 5, ())


def test_log_likelihoods_are_inferred_plain_and_per_character(tmp_path):
    rng, rows = random.Random(0), []
    for number in range(40):
        short, long = -rng.random(), -3 * rng.random()
        row = {"id": number, "choices": ["no", "surely"], "loglikelihoods": [short, long], "label": 1}
        rows.append(row | {"acc": long > short, "acc_norm": long / 6 > short / 2})
    (rescoring,) = audit.rescore(write_jsonl(tmp_path / "rows.jsonl", rows)).rescorings
    assert (rescoring.scorer, list(rescoring.scores.fields), rescoring.changes) == (
        "loglikelihood",
        ["acc", "acc_norm"],
        [],
    )


@pytest.mark.parametrize(
    ("odd", "severity"),
    [(("The answer is 8", "77", True), "error"), (("The answer is 77", "77", False), "warning")],
)
def test_an_inferred_extraction_accuses_only_where_every_variant_would(tmp_path, odd, severity):
    cases = [(f"The answer is {n + n % 2 * 100}", str(n), n % 2 == 0) for n in range(60)]
    result = audit.rescore(table(tmp_path, [*cases, odd]))
    assert [finding.severity for finding in result.findings] == [severity]


def test_a_users_function_runs_when_it_is_named_and_never_for_a_manifest(tmp_path, cli):
    path = table(tmp_path, [("cba", "abc", True), ("abc", "abc", False), ("zy", "yz", False)])
    (tmp_path / "mine.py").write_text(
        "open(__file__ + '.ran', 'w')\ndef back(response, gold): return response[::-1] == gold"
    )
    (tmp_path / "audit.toml").write_text('version = 1\n[[results]]\npath = "rows.jsonl"\nscorer = "mine.py:back"')
    assert "there is no scorer" in cli("check", ".").err
    assert not (tmp_path / "mine.py.ran").exists()
    output = cli("rescore", path, "--scorer", "mine.py:back", "--format", "json").json
    assert [change["id"] for change in output["changed"]] == ["2"]


@pytest.mark.parametrize(
    ("function", "reason"), [(lambda a, b: 1 / 0, "failed on"), (lambda a, b: "yes", "must return")]
)
def test_a_faulty_function_gets_a_message(tmp_path, function, reason):
    with pytest.raises(audit.AuditError, match=reason):
        audit.rescore(table(tmp_path, CASES["choice"]), scorer=function)


def test_a_function_that_cannot_tell_leaves_the_row_unscored(tmp_path):
    result = audit.rescore(table(tmp_path, CASES["choice"]), scorer=lambda text, gold: True if text == "b" else None)
    assert (result.responses, found(result)) == (1, [])


def test_a_pattern_that_backtracks_without_end_is_stopped(monkeypatch):
    monkeypatch.setattr(patterns, "_SECONDS", 0.05)
    with pytest.raises(NotScorableError, match="takes too long"):
        patterns.Pattern(r"(a|aa)+$").matches("a" * 100 + "b")
