from decimal import Decimal
from itertools import combinations

import pyarrow
import pyarrow.parquet
import pytest
from experiments import write_json, write_jsonl
from scipy import stats

import audit
from audit.readers.harness import parquet_columns
from harnesses.outputs import TIME, edit, found, message


def scores(result):
    return {(outcome.condition, outcome.metric): (outcome.n, pytest.approx(outcome.mean)) for outcome in result.results}


def write_parquet(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    return path


def test_humaneval_averages_within_each_task_and_runs_no_code(tmp_path):
    passes = {"HumanEval/0": [True] * 3 + [False] * 9, "HumanEval/1": [False] * 10}
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    rows = [{"task_id": t, "completion": code, "result": "x", "passed": ok} for t, oks in passes.items() for ok in oks]
    result = audit.check(write_jsonl(tmp_path / "a_results.jsonl", rows))
    tens = [any(drawn) for drawn in combinations(passes["HumanEval/0"], 10)]
    assert scores(result) == {
        ("a_results", "pass@1"): (2, 0.125),
        ("a_results", "pass@10"): (2, sum(tens) / len(tens) / 2),
    }
    assert "never executed" in result.skipped[0].reason
    assert not (tmp_path / "ran").exists()


def test_a_verdict_that_is_text_is_not_taken_for_a_pass(tmp_path):
    row = {"task_id": "HumanEval/0", "completion": "", "result": "failed", "passed": "false"}
    result = audit.check(write_jsonl(tmp_path / "a_results.jsonl", [row]))
    assert (result.results, "neither true nor false" in result.skipped[0].reason) == ([], True)


@pytest.mark.parametrize("old", [False, True])
def test_evalplus_passes_plus_only_with_base(tmp_path, old):
    statuses = [("pass", "pass"), ("fail", "pass"), ("pass", "fail"), ("timeout", "fail")]
    tasks = [[{"solution": "x", "base_status": base, "plus_status": plus}] for base, plus in statuses]
    if old:
        spelled = {"pass": "success", "fail": "failed", "timeout": "timed out"}
        tasks = [{"nfiles": 1, "base": [[spelled[base], []]], "plus": [[spelled[plus], []]]} for base, plus in statuses]
    stated = {"base": {"pass@1": 0.5}, "plus": {"pass@1": 0.5}}
    document = {"eval": {f"Mbpp/{n}": task for n, task in enumerate(tasks)}, "pass_at_k": stated}
    result = audit.check(write_json(tmp_path / "m.json", document))
    assert scores(result) == {("m", "base pass@1"): (4, 0.5), ("m", "plus pass@1"): (4, 0.25)}
    assert [finding.recomputed for finding in result.findings] == ["0.25"]


def test_swebench_counts_errors_as_failures_and_gives_both_denominators(tmp_path):
    ids = {"resolved": ["a-1"], "unresolved": ["a-2", "b-1"], "error": ["b-2"], "incomplete": list("uvwxyz")}
    report = {"total_instances": 10, "resolved_instances": 1, **{f"{kind}_ids": own for kind, own in ids.items()}}
    result = audit.check(path := write_json(tmp_path / "r.json", report))
    assert scores(result) == {("r", "resolved"): (4, 0.25), ("r", "resolved of the whole set"): (10, 0.1)}
    assert found(result) == found(audit.compare(path, path)) == ["incomplete-evaluation"]
    assert found(audit.check(edit(path, lambda r: r.update(resolved_instances=2))), "error") == ["summary-mismatch"]


def test_helm_keeps_splits_apart_and_maps_letters(tmp_path):
    answers = [("test", " A"), ("test", "B"), ("test", "A"), ("test", "A."), ("valid", "B")]
    references = [{"output": {"text": "red"}, "tags": ["correct"]}, {"output": {"text": "blue"}, "tags": []}]
    states, rows = [], []
    for number, (split, text) in enumerate(answers):
        shared = {"train_trial_index": 0}
        state = {"instance": {"id": f"id{number}", "references": references}, "request": {"prompt": "?"}, **shared}
        states.append(
            state | {"output_mapping": {"A": "red", "B": "blue"}, "result": {"completions": [{"text": text}]}}
        )
        stat = {"name": {"name": "exact_match", "split": split}, "count": 1, "mean": float(text.strip() == "A")}
        rows.append({"instance_id": f"id{number}", "stats": [stat], **shared})
    write_json(tmp_path / "per_instance_stats.json", rows)
    write_json(tmp_path / "scenario_state.json", {"adapter_spec": {}, "request_states": states})
    write_json(tmp_path / "run_spec.json", {"name": "colours:model=org_m", "adapter_spec": {"model": "org/m"}})
    stated = [
        {"name": {"name": "exact_match", "split": s}, "sum_squared": 0, "mean": m}
        for s, m in (("test", 0.5), ("valid", 0.0))
    ]
    result = audit.check(path := write_json(tmp_path / "stats.json", stated))
    assert scores(result) == {("m/colours/test", "exact_match"): (4, 0.5), ("m/colours/valid", "exact_match"): (1, 0)}
    assert (found(result), result.experiments[0].summaries_recomputed, result.experiments[0].responses_rescored) == (
        [],
        2,
        5,
    )
    assert found(audit.check(edit(path, lambda stats: stats[0].update(mean=0.4)))) == ["summary-mismatch"]


def test_promptfoo_splits_what_its_stats_pool(tmp_path):
    rows = [
        {"id": f"{name}{n}", "provider": {"id": name}, "prompt": {"raw": f"Say {n}", "label": "Say"}, "vars": {"n": n}}
        | {"response": {"output": "x"}, "success": n < right}
        for name, right in (("small", 1), ("large", 3))
        for n in range(4)
    ]
    summary = {"version": 3, "results": rows, "stats": {"successes": 4, "failures": 4}}
    result = audit.check(path := write_json(tmp_path / "out.json", {"results": summary}))
    assert {name: value for (name, _), value in scores(result).items()} == {
        "small": (4, 0.25),
        "large": (4, 0.75),
        "all prompts and providers": (8, 0.5),
    }
    assert (found(result), result.experiments[0].summaries_recomputed) == ([], 2)
    assert audit.compare(f"{path}::small", f"{path}::large").paired.wins == 2


def lighteval_row(number, right, nested):
    text, metric = f"answer {number if right else 'x'}", {"em": float(right)}
    if not nested:
        return {
            "example": "?",
            "full_prompt": "?",
            "predictions": [text],
            "gold": [f"answer {number}"],
            "metrics": metric,
        }
    doc = {"id": str(number), "query": "?", "choices": [f"answer {number}"], "gold_index": 0}
    return {"doc": doc, "model_response": {"input": "?", "text": [text], "input_tokens": [1, 2]}, "metric": metric}


@pytest.mark.parametrize("layout", ["text", "flat", "nested"])
def test_lighteval_averages_tasks_and_their_errors_without_weights(tmp_path, layout):
    outcomes, stated = {"a": [1, 1, 1, 0], "b": [1, 0, 0, 0, 0, 0, 0, 1]}, {}
    for task, values in outcomes.items():
        rows = [lighteval_row(number, right, layout == "nested") for number, right in enumerate(values)]
        rows = [{key: str(value) for key, value in row.items()} for row in rows] if layout == "text" else rows
        write_parquet(tmp_path / "details" / "org" / "m" / TIME / f"details_{task}|0_{TIME}.parquet", rows)
        stated[f"{task}|0"] = {"em": sum(values) / len(values), "em_stderr": stats.sem(values)}
    stated["all"] = {"em": 0.5, "em_stderr": sum(map(stats.sem, outcomes.values())) / 2}
    configs = {task: {"metrics": [{"metric_name": "em", "corpus_level_fn": "mean"}]} for task in outcomes}
    document = {"config_general": {"model_name": "org/m"}, "results": stated, "config_tasks": configs}
    result = audit.check(path := write_json(tmp_path / "results" / "org" / "m" / f"results_{TIME}.json", document))
    assert (found(result), result.experiments[0].summaries_recomputed, result.experiments[0].responses_rescored) == (
        [],
        6,
        12,
    )
    edit(path, lambda results: results["results"]["all"].update(em=5 / 12))
    assert found(audit.check(path)) == ["summary-mismatch"]


def test_a_plain_parquet_table_is_read_as_any_other(tmp_path):
    rows = [{"id": n, "correct": n < 3, "cost": Decimal("0.5"), "image": b"\xff"} for n in range(10)]
    path = write_parquet(tmp_path / "a.parquet", rows)
    assert scores(audit.check(path)) == {("a", "correct"): (10, 0.3)}
    path.write_bytes(path.read_bytes()[:-20])
    assert "cut off" in message(audit.check(path), "unreadable-evidence")


def test_a_parquet_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_columns, "MAX_BYTES", 100_000)
    path = write_parquet(tmp_path / "a.parquet", [{"id": n, "text": "x" * 1000} for n in range(200)])
    assert "unpacks past the limit" in message(audit.check(path), "unreadable-evidence")
