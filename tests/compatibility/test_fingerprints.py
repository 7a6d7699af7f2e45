"""Pins the `subject` and fingerprint of one finding of each check.

Users store fingerprints in suppressions, so a changed value is a breaking change: fix the check, not the literal.
Severities, messages and exit statuses may change and are not asserted.

Each `build_*` function writes its inputs to the working directory. They share no generator with other tests, so an
edit elsewhere cannot change a pinned input.
"""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest

import audit
from audit.render import render

FAMILIES = ("algebra", "geometry", "logic")
CORRECT_COUNTS = {"base": (9, 13, 6), "tuned": (22, 27, 18), "distilled": (31, 36, 34)}
"""For each condition, the number of correct items out of 40 in each of `FAMILIES`."""


class PinnedFinding(NamedTuple):
    build_inputs: Callable[[], None]
    subject: str
    fingerprint: str
    run_audit: Callable = audit.check
    fixture_names: tuple[str, ...] = ()


def write_file(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def write_report(text):
    write_file("README.md", f"# Study\n\n## Results\n\n{text}\n")


def write_manifest(text):
    write_file("audit.toml", f"version = 1\n{text}\n")


def write_run(name, correct_indices, item_count=40, get_fields=lambda index: {}, **settings):
    """Write `runs/{name}.json`. `get_fields(index)` returns the additional fields of a row."""
    rows = [{"id": f"q{index}", "correct": index in correct_indices} | get_fields(index) for index in range(item_count)]
    write_file(f"runs/{name}.json", json.dumps({**settings, "rows": rows}, indent=1))


def replace_text(name, old, new):
    text = Path(name).read_text(encoding="utf-8")
    assert text.count(old) == 1
    write_file(name, text.replace(old, new))


def commit_files():
    if not Path(".git").exists():
        subprocess.run(["git", "init", "-q", "-b", "main", "--template="], check=True)
    subprocess.run(["git", "add", "-A"], check=True)
    subprocess.run(["git", "commit", "-qm", "Add files"], check=True)


def write_table_experiment():
    """Write three runs, and a report with a correct table of 3 by 3 values."""
    for name, counts in CORRECT_COUNTS.items():
        correct_indices = [index for index in range(120) if index % 40 < counts[index // 40]]
        write_run(name, correct_indices, 120, lambda index: {"family": FAMILIES[index // 40]})
    lines = [f"| Family | {' | '.join(CORRECT_COUNTS)} |", "|---|---|---|---|"]
    for index, family in enumerate(FAMILIES):
        cells = [f"{counts[index] / 40:.1%}" for counts in CORRECT_COUNTS.values()]
        lines.append(f"| {family} | {' | '.join(cells)} |")
    write_report("\n".join(lines))


def format_bound_comparison(baseline_score, treatment_score, suffix=""):
    """Return a sentence that claims a difference. Bindings keep its sources independent of link inference."""
    return (
        f"Tuned beats base, {treatment_score} <!-- audit: runs/tuned.json::correct --> "
        f"vs {baseline_score} <!-- audit: runs/base.json::correct -->{suffix}."
    )


def build_adapter_mismatch():
    """Keep only the run that declares an adapter and has a receipt of the base model."""
    Path("runs/applied.json").unlink()


def build_broken_binding():
    write_run("tuned", range(34))
    write_report("The tuned model solves 85.0% <!-- audit: runs/tuned.json::accuracy --> of the tasks.")


def build_claim_mismatch():
    write_table_experiment()
    replace_text("README.md", "67.5%", "62.5%")


def build_deleted_evidence():
    write_table_experiment()
    commit_files()
    Path("runs/tuned.json").unlink()


def build_fragile_difference():
    shared_indices = set(range(15, 120, 2))
    for name, correct_indices in (("base", shared_indices), ("tuned", shared_indices | set(range(12)))):
        write_run(name, correct_indices, 120, lambda index: {"family": f"family{index // 12}"})
    write_report(format_bound_comparison("53/120", "65/120"))


def build_identical_outputs():
    def get_fields(index):
        return {"response": f"Let me think about task {index} step by step."}

    for name in ("sft", "dpo"):
        write_run(name, range(5), get_fields=get_fields, adapter=f"adapters/{name}")


def build_incomplete_evaluation():
    """Write an Inspect log in which 3 of 10 samples errored."""
    samples = [{"id": index, "epoch": 1, "input": f"Question {index}?", "target": "yes"} for index in range(10)]
    for sample in samples[:7]:
        choice = {"message": {"role": "assistant", "content": "yes"}, "stop_reason": "stop"}
        sample |= {"output": {"choices": [choice]}, "scores": {"match": {"value": "C"}}}
    for sample in samples[7:]:
        sample |= {"output": {"choices": []}, "scores": {}, "error": {"message": "timed out"}}
    evaluation = {"task": "quiz", "model": "org/model", "dataset": {"samples": 10}, "config": {}}
    write_file(
        "logs/quiz.json", json.dumps({"version": 2, "status": "success", "eval": evaluation, "samples": samples})
    )


def build_lost_verification():
    write_run("tuned", range(34))
    write_report("| model | accuracy |\n|---|---|\n| tuned | 85.0% <!-- audit: runs/tuned.json::correct --> |")
    commit_files()
    replace_text("README.md", "runs/tuned.json::correct", "none")


def build_unchecked_claim():
    write_run("tuned", range(34))
    write_report("Tuned accuracy is 85.0%.")
    Path("audit.toml").write_text("version = 1\nfail_on_new_unchecked = true\n")
    commit_files()
    replace_text("README.md", "85.0%.", "85.0%.\n\nLatency falls by 12.5%.")


def build_merge_mismatch():
    shutil.copytree("models/base", "models/merged")
    write_run("tuned", range(34), base_model="models/base", adapter="adapters/sft", merged="models/merged")


def build_replay_mismatch():
    """Delete the record, so that the finding comes from a replay of the stored weights."""
    Path("runs/replay_record.json").unlink()


def build_rescore_mismatch():
    def get_fields(index):
        return {"expected": str(100 + index), "response": str(100 + index if 0 < index < 30 else 900 + index)}

    write_run("tuned", range(30), get_fields=get_fields)


def build_schema_mismatch():
    write_run("tuned", range(34))
    write_manifest('[[requirements]]\npath = "runs/*.json"\nfields = ["seed"]')


def build_scorer_sensitive():
    def get_fields(index):
        response = f"elm>oak{index}" if index < 20 else f"elm > oak{index}" if index < 26 else "no"
        return {"gold": f"elm>oak{index}", "response": response}

    write_run("base", range(20), get_fields=get_fields)


def build_stale_evidence():
    write_run("base", range(25))
    write_report("The base model gets 25/40 <!-- audit: runs/base.json::correct --> correct.")
    commit_files()
    write_run("base", range(33))
    commit_files()


def build_statistic_mismatch():
    write_run("base", range(0))
    write_run("tuned", range(5))
    write_report(format_bound_comparison("0/40", "5/40", " (exact McNemar p=0.004)"))


def build_summary_mismatch():
    write_run("tuned", range(30), summary={"n": 40, "accuracy": 0.85})


def build_train_eval_overlap():
    def get_fields(index):
        return {"question": f"How many crates are left after day {index}?", "gold": "7"}

    write_run("tuned", range(9), get_fields=get_fields, adapter="adapters/tuned")
    records = [{"question": get_fields(index)["question"], "answer": "7"} for index in range(20, 70)]
    write_file("data/tuned/train.jsonl", "".join(json.dumps(record) + "\n" for record in records))


def build_truncated_responses():
    write_run("base", range(30, 40), get_fields=lambda index: {"truncated": index < 25}, max_tokens=256)


def build_unmatched_comparison():
    write_run("base", range(10), adapter=None, max_new_tokens=512)
    write_run("tuned", range(28), adapter="adapters/tuned", max_new_tokens=8192)
    write_report(format_bound_comparison("10/40", "28/40"))


def build_unreadable_evidence():
    write_run("base", range(10))
    write_file("runs/tuned.jsonl", '{"id": "q0", "correct": true}\n{"id": "q1", "corr')


def build_unsupported_difference():
    write_run("base", range(10))
    write_run("tuned", range(12))
    write_report(format_bound_comparison("10/40", "12/40"))


def build_unused_suppression():
    write_table_experiment()
    write_manifest('[[suppressions]]\nfingerprint = "0123456789abcdef"\nreason = "Matches no finding."')


def build_wrong_baseline():
    write_run("base", range(10), model_id="org/model", adapter=None)
    write_run("parent", range(30), model_id="org/model", model="/models/merged/parent")
    write_run("tuned", range(28), model_id="org/model", adapter="/models/adapters/tuned")
    training_record = {"adapter": "/models/adapters/tuned", "model_path": "/models/merged/parent"}
    write_file("runs/train/tuned.json", json.dumps(training_record))
    write_report(format_bound_comparison("10/40", "28/40"))


def run_replay():
    return audit.check(".", replay=True)


PINNED_FINDINGS = {
    "adapter-mismatch": PinnedFinding(
        build_adapter_mismatch, "models/base + adapters/dpo", "ed4cf1323a270efc", fixture_names=("receipt", "weights")
    ),
    "broken-binding": PinnedFinding(build_broken_binding, "runs/tuned.json::accuracy", "c8227dc00e4045ef"),
    "claim-mismatch": PinnedFinding(build_claim_mismatch, "62.5% instead of 67.5%", "e297d22d93fc484a"),
    "deleted-evidence": PinnedFinding(build_deleted_evidence, "runs/tuned.json", "fc4104133c6dad89", audit.gate),
    "fragile-difference": PinnedFinding(build_fragile_difference, "tuned against base on correct", "a536fd4a4faa018e"),
    "identical-outputs": PinnedFinding(build_identical_outputs, "dpo and sft", "c3da2921f948ec71"),
    "incomplete-evaluation": PinnedFinding(build_incomplete_evaluation, "errored samples", "48d4bd8231fa5a10"),
    "lost-verification": PinnedFinding(build_lost_verification, "85.0%", "0e8d1faea7d27a09", audit.gate),
    "unchecked-claim": PinnedFinding(build_unchecked_claim, "12.5%", "f08d6603794f7487", audit.gate),
    "merge-mismatch": PinnedFinding(build_merge_mismatch, "base + sft", "e963197aed438d0b", fixture_names=("weights",)),
    "replay-mismatch": PinnedFinding(
        build_replay_mismatch, "unapplied", "688d2be709fd8f40", run_replay, ("replay_record", "weights")
    ),
    "rescore-mismatch": PinnedFinding(
        build_rescore_mismatch, "correct of q0: stored true, rescored false", "5fe3f77252264ca5"
    ),
    "schema-mismatch": PinnedFinding(build_schema_mismatch, "runs/tuned.json seed", "a3f32a6cdfdd0d97"),
    "scorer-sensitive": PinnedFinding(build_scorer_sensitive, "lenient matching", "9a79542b788b133a"),
    "stale-evidence": PinnedFinding(build_stale_evidence, "25/40 from runs/base.json", "187acd9936453d74"),
    "statistic-mismatch": PinnedFinding(build_statistic_mismatch, "p=0.004 instead of p=0.0625", "20d488d3d2537f95"),
    "summary-mismatch": PinnedFinding(
        build_summary_mismatch, "summary/accuracy: 0.85 instead of 0.75", "e8b0221f0512555d"
    ),
    "train-eval-overlap": PinnedFinding(build_train_eval_overlap, "runs/tuned.json", "0fb84ab3984b9617"),
    "truncated-responses": PinnedFinding(build_truncated_responses, "token cap", "ab36549f9d394eb4"),
    "unmatched-comparison": PinnedFinding(
        build_unmatched_comparison, "tuned against base on correct, differing in token budget", "fd1ff1733313aaad"
    ),
    "unreadable-evidence": PinnedFinding(build_unreadable_evidence, "runs/tuned.jsonl", "774cd20d379381a9"),
    "unsupported-difference": PinnedFinding(
        build_unsupported_difference, "tuned against base on correct", "6367eb3fe3160c82"
    ),
    "unused-suppression": PinnedFinding(build_unused_suppression, "0123456789abcdef", "df13906a5aa39291"),
    "wrong-baseline": PinnedFinding(build_wrong_baseline, "tuned against base", "79790ecc7482a367"),
}


@pytest.fixture(autouse=True)
def isolate_git_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")


@pytest.mark.parametrize("check_id", PINNED_FINDINGS)
def test_finding_keeps_subject_and_fingerprint(check_id, copy_fixtures):
    expected = PINNED_FINDINGS[check_id]
    copy_fixtures(*expected.fixture_names)
    expected.build_inputs()
    findings = json.loads(render(expected.run_audit(), "json"))["findings"]
    actual = [(finding["subject"], finding["fingerprint"]) for finding in findings if finding["check"] == check_id]
    assert actual == [(expected.subject, expected.fingerprint)]


def test_every_installed_check_has_pinned_fingerprint(cli):
    installed_ids = re.findall(r"^## (\S+)$", cli("explain", "--markdown").out, re.MULTILINE)
    assert set(installed_ids) == set(PINNED_FINDINGS), "PINNED_FINDINGS must have one entry for each installed check"
