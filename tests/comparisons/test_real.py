"""The real incidents and the bridge study. The other files of this folder make the same faults from scratch."""

import gzip
import json
import shutil
import subprocess
from pathlib import Path

import pytest

import audit

BRIDGE = "qwen35_4b_unsaturated_frontier_active_bridge"
MANIFEST = Path(__file__).parents[2] / "manifests/bridge-study.toml"


def said(finding):
    return " ".join([finding.message, *finding.notes])


@pytest.mark.parametrize(
    ("incident", "check", "severity", "values"),
    [
        ("adapter-not-applied", "identical-outputs", "error", ["round1_fast", "round2_fast", "1200/1200"]),
        ("skipped-parent", "wrong-baseline", "error", ["zero_root_parent", "0.350", "-0.025"]),
        ("small-counts", "unsupported-difference", "warning", ["8 wins, 2 losses, p=0.109", "by position"]),
        ("strict-grader", "scorer-sensitive", "warning", ["8 of 432", "parent 3", "squared 2", "axis_on_replay 3"]),
        (
            "end-token",
            "scorer-sensitive",
            "warning",
            ["freeform.generated 48 (0/48 becomes 48/48)", "slot.generated 48"],
        ),
        ("token-cap", "truncated-responses", "warning", ["21/40", "31/40", "36/40", "unequally"]),
    ],
)
def test_incident(shared, incident, check, severity, values):
    (finding,) = [found for found in audit.check(shared("incidents") / incident).findings if found.check == check]
    assert finding.severity == severity
    assert all(value in said(finding) for value in values), said(finding)
    assert "round2_merged" not in said(finding)


def rewrite(path, change):
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt") as file:
        text = change(file.read())
    with opener(path, "wt") as file:
        file.write(text)


def regrade(text):
    result = json.loads(text)
    for row in result["rows"]:
        row["correct"] = (row["parsed"] or "").replace(" ", "") == row["expected"].replace(" ", "")
    return json.dumps(result)


def finish(text):
    return text.replace('"truncated":true', '"truncated":false').replace('"length"', '"stop"')


@pytest.mark.parametrize(
    ("incident", "check", "files", "change"),
    [
        (
            "adapter-not-applied",
            "identical-outputs",
            "*round2_fast/*.gz",
            lambda text: text.replace('"text": "', '"text": "So. '),
        ),
        (
            "skipped-parent",
            "wrong-baseline",
            "README.md",
            lambda text: text.replace("0.088 (`base`)", "0.350 (`zero_root_parent`)"),
        ),
        (
            "small-counts",
            "unsupported-difference",
            "README.md",
            lambda _: "SFT2x scores 9/80 vs 3/80 for SFT (p=0.11).",
        ),
        ("strict-grader", "scorer-sensitive", "*.json", regrade),
        ("end-token", "scorer-sensitive", "*.json", lambda text: text.replace("<|im_end|>", "")),
        ("token-cap", "truncated-responses", "*.jsonl", finish),
    ],
)
def test_corrected_twin(shared, tmp_path, found, incident, check, files, change):
    shutil.copytree(shared("incidents") / incident, tmp_path, dirs_exist_ok=True)
    for path in tmp_path.rglob(files):
        rewrite(path, change)
    assert not found(check)


def test_superseded_baseline(shared, tmp_path, write, found):
    before, after = (
        shared("incidents") / f"superseded-baseline/{when}/base_humaneval.json" for when in ("before", "after")
    )
    (finding,) = audit.compare(before, after).findings
    assert "thinking off against budget; max_new_tokens 512 against 9216" in finding.message
    write("README.md", "# Baseline\n\nThe base model passes 125/164 (76.2%) on HumanEval.\n")
    git = ["git", "-C", tmp_path, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for version in (before, after):
        shutil.copy(version, tmp_path)
        for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", version.parent.name]):
            subprocess.run([*git, *step], check=True, capture_output=True)
    (finding,) = found("stale-evidence")
    assert '"after"' in finding.message and "0.896" in finding.message


def test_bridge_study_without_a_manifest(shared):
    (finding,) = audit.check(shared("corpus") / BRIDGE).findings
    counts = {"adaptive_bridge": (120, 41), "seed": (0, 0), "seed_mined_bridge": (120, 27), "static_bridge": (120, 120)}
    for arm, (answers, pairs) in counts.items():
        assert f"{arm}_lora: of 120 items, {answers} answers and {pairs} pairs" in said(finding)


def test_bridge_study_with_its_manifest(shared):
    result = audit.check(shared("corpus") / BRIDGE, manifest=MANIFEST)
    warnings = {finding.check: said(finding) for finding in result.findings if finding.severity != "note"}
    assert len(warnings) == len(result.findings) - 1 == 4
    assert "101/120 → 102/120" in warnings["wrong-baseline"] and "p=0.0639" in warnings["wrong-baseline"]
    assert "not_contains_length_code holds 12 of the net 16" in warnings["fragile-difference"]
    assert "120/120 for static" in warnings["train-eval-overlap"]
    assert "num_samples 0 against 3" in warnings["unmatched-comparison"]
    assert "on greedy_hidden_all is matched: 70/120 → 102/120" in warnings["unmatched-comparison"]
    assert any("is absent" in skipped.reason for skipped in result.skipped)


def test_comparing_adaptive_with_static(shared):
    sides = [
        shared("corpus") / BRIDGE / f"reports/eval/{arm}_bridge_lora_frontier.json" for arm in ("adaptive", "static")
    ]
    (finding,) = audit.compare(*sides, metric="rerank_hidden_all").findings
    assert "one family carries" in finding.message
