"""The faults that users of harnesses report, each with a near miss."""

import random

import pytest
from experiments import write_json, write_jsonl
from statsmodels.stats.multitest import multipletests

import audit
from harnesses.outputs import chosen, edit, found, generated, inspect_log, inspect_sample, message, sums, write_lm_eval

TUNED = "pretrained=org/base,peft=adapters/tuned"


@pytest.mark.parametrize(
    ("response", "extracted", "cause"),
    [
        ("She pays $29.00", "$29.00", "the number's format"),
        ("She pays 29 in all., I think", ".,", "punctuation taken as the answer"),
        ("She pays 29\nQuestion: Tom has 4 apples", "4", "a later number taken instead"),
        ("She pays $29.50", "$29.50", None),
        ("She had 29 and pays 4", "4", None),
    ],
)
def test_a_right_number_that_the_filter_misread(tmp_path, response, extracted, cause):
    result = audit.check(write_lm_eval(tmp_path, {"sums": [*sums(15), generated(20, response, extracted, "29")]}))
    assert found(result) == ["scorer-sensitive"] * bool(cause)
    assert (cause or "") in message(result, "scorer-sensitive")


def test_a_misread_number_in_a_plain_table(tmp_path):
    rows = [{"id": n, "response": str(n), "gold": str(n), "correct": True} for n in range(10)]
    rows.append({"id": 10, "response": "$29.00", "gold": "29", "correct": False})
    assert found(audit.check(write_jsonl(tmp_path / "rows.jsonl", rows))) == ["scorer-sensitive"]


@pytest.mark.parametrize(("failures", "expected"), [(12, "rise from 0 to 12 of 40"), (2, None)])
def test_failed_extractions(tmp_path, failures, expected):
    write_lm_eval(tmp_path / "a", {"sums": sums(30, 40)})
    mute = [generated(n, "No idea", "[invalid]", str(10 + n)) for n in range(failures)]
    write_lm_eval(tmp_path / "b", {"sums": mute + sums(30, 40, voice="Thus")[failures:]}, model=TUNED)
    result = audit.check(tmp_path)
    assert found(result) == ["scorer-sensitive"] * bool(expected)
    assert (expected or "") in message(result, "scorer-sensitive")


@pytest.mark.parametrize(("original", "expected"), [(1319, ["incomplete-evaluation"]), (20, [])])
def test_a_limit_takes_the_head(tmp_path, original, expected):
    path = write_lm_eval(tmp_path, {"sums": sums(15)}, config={"limit": 20.0})
    edit(path, lambda results: results["n-samples"]["sums"].update(original=original))
    assert found(audit.check(path)) == expected


def test_a_limit_after_a_shuffle_is_a_sample(tmp_path):
    log = inspect_log([inspect_sample(n, "yes", "yes", "C") for n in range(4)], {})
    for shuffled, expected in ((False, ["incomplete-evaluation"]), (True, [])):
        log["eval"] |= {"config": {"limit": 4}, "dataset": {"samples": 100, "shuffled": shuffled}}
        assert found(audit.check(write_json(tmp_path / "log.json", log))) == expected


def test_a_chat_template_on_one_arm_only(tmp_path):
    chat = "<|user|>{}<|assistant|>"
    plain = write_lm_eval(tmp_path / "a", {"sums": sums(10)})
    wrapped = write_lm_eval(tmp_path / "b", {"sums": sums(15, wrap=chat, voice="Thus")}, model=TUNED, chat_template="x")
    assert "chat_template false against true" in message(audit.compare(plain, wrapped), "unmatched-comparison")
    respelled = write_lm_eval(tmp_path / "c", {"sums": sums(10, wrap=chat)}, chat_template="y")
    assert not found(audit.compare(respelled, wrapped))


@pytest.mark.parametrize(("cut", "expected"), [(10, ["truncated-responses"]), (1, [])])
def test_responses_cut_at_the_cap(tmp_path, cut, expected):
    samples = [inspect_sample(n, "Let me", "yes", "I", stop="max_tokens") for n in range(cut)]
    samples += [inspect_sample(n, "yes", "yes", "C") for n in range(cut, 30)]
    assert found(audit.check(write_json(tmp_path / "log.json", inspect_log(samples, {})))) == expected


@pytest.mark.parametrize("other", [TUNED, "pretrained=org/another"], ids=["adapter ignored", "cache shared"])
def test_other_weights_with_the_same_responses_are_one_error(tmp_path, other):
    tasks = {"one": sums(10), "two": sums(5, voice="Thus")}
    write_lm_eval(tmp_path / "a", tasks, config={"use_cache": "cache.db"})
    write_lm_eval(tmp_path / "b", tasks, config={"use_cache": "cache.db"}, model=other)
    assert found(audit.check(tmp_path), "error") == ["identical-outputs"]
    write_lm_eval(tmp_path / "b", tasks)
    assert not found(audit.check(tmp_path))


@pytest.mark.parametrize(("shift", "expected"), [(0, ["identical-outputs"]), (1e-4, [])])
def test_an_ignored_adapter_shows_in_the_log_likelihoods(tmp_path, shift, expected):
    rng = random.Random(0)
    likelihoods = [[-rng.random(), -rng.random()] for _ in range(20)]
    write_lm_eval(tmp_path / "a", {"t": [chosen(n, own, 0) for n, own in enumerate(likelihoods)]})
    shifted = [chosen(n, [value - shift for value in own], 0) for n, own in enumerate(likelihoods)]
    write_lm_eval(tmp_path / "b", {"t": shifted}, model=TUNED)
    assert found(audit.check(tmp_path)) == expected


def test_errored_samples_leave_the_denominator(tmp_path):
    logs = []
    for name, values in (("whole", [*"CCCCCCIIII"]), ("errored", [*"CCCCCCI", None, None, None])):
        samples = [inspect_sample(n, "yes" if v == "C" else "no", "yes", v) for n, v in enumerate(values)]
        log = inspect_log(samples, {"accuracy": 6 / (10 - values.count(None))})
        logs.append(write_json(tmp_path / f"{name}.json", log))
    assert not found(audit.check(logs[0]))
    (finding,) = audit.check(logs[1]).findings
    assert all(part in finding.message for part in ("3 of 10 samples", "0.857", "0.600"))
    result = audit.compare(*logs)
    assert result.tasks.rows[0].counts("errored") == (0, 3)
    assert "incomplete-evaluation" in found(result)


def test_the_table_of_tasks_is_corrected_by_holm_and_says_what_differs(tmp_path, cli):
    write_lm_eval(tmp_path / "a", {"one": sums(5), "two": sums(5), "three": sums(5), "extra": sums(5)})
    better = {name: sums(right, voice="Thus") for name, right in (("one", 15), ("two", 11), ("three", 6))}
    path = write_lm_eval(tmp_path / "b", better, model=TUNED, config={"limit": 20})
    edit(path, lambda results: (results["n-shot"].update(two=5), results["versions"].update(three=2)))
    output = cli("compare", "a", path, "--format", "json").json
    rows = {row["task"]: row for row in output["tasks"]}
    adjusted = multipletests([row["p_value"] for row in rows.values()], method="holm")[1]
    assert [row["holm_p_value"] for row in rows.values()] == pytest.approx(adjusted)
    assert rows["two"]["p_value"] < 0.05 < rows["two"]["holm_p_value"]
    differing = {name: {d["aspect"] for d in row["differences"]} - {"weights"} for name, row in rows.items()}
    assert differing == {"one": {"limit"}, "two": {"limit", "prompts"}, "three": {"limit", "task version"}}
    assert (output["n"], output["wins"], [task["task"] for task in output["tasks_left_out"]]) == (60, 17, ["extra"])
    assert "after Holm's correction: 1 of 3" in cli("compare", "a", "b").out


def test_a_folder_with_two_runs_of_a_task_is_no_side(tmp_path):
    for time in ("2026-03-01T10-00-00.0", "2026-03-02T10-00-00.0"):
        path = write_lm_eval(tmp_path, {"sums": sums(5)}, time=time)
    with pytest.raises(audit.AuditError, match="both hold sums"):
        audit.compare(tmp_path, path)
