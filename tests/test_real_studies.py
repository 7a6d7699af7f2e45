"""Audits of real experiments, which are kept outside the repository."""

import json
import shutil

import pytest
from experiments import errors, get_mismatches

import audit

OUTCOME = "rerank_hidden_all"


def find(shared, ending):
    return next(shared("corpus").glob(f"*{ending}"))


@pytest.fixture
def bridge(shared, tmp_path):
    return shutil.copytree(find(shared, "active_bridge"), tmp_path / "bridge")


def edit_report(bridge, *edits):
    (report,) = (bridge / "reports").glob("*.md")
    lines = report.read_text().split("\n")
    for line, old, new in edits:
        assert old in lines[line - 1]
        lines[line - 1] = lines[line - 1].replace(old, new, 1)
    report.write_text("\n".join(lines))


def edit_result(bridge, change):
    path = bridge / "reports" / "eval" / "seed_lora_frontier.json"
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document, indent=2))


def replace_response(document):
    row = next(row for row in document["rows"] if row["greedy_hidden_all"])
    row["candidates"][0]["raw"] = '(format "X{}" 1)'


def test_the_bridge_study_is_right(shared):
    root = find(shared, "active_bridge")
    result = audit.check(root)
    assert result.exit_status() == 0
    lines = {path: path.read_text().split("\n") for path in {claim.location.path for claim in result.claims}}
    in_tables = [c for c in result.claims if lines[c.location.path][c.location.line - 1].startswith("|")]
    rates = [c for c in in_tables if "%" in c.text or "/" in c.text]
    assert [(claim.verdict, claim.depth) for claim in rates] == [("verified", "responses")] * 1080
    assert [claim.verdict for claim in result.claims if claim.location.path.name == "README.md"] == ["verified"] * 12
    rescored = [audit.rescore(path) for path in (root / "reports" / "eval").iterdir()]
    assert (sum(one.responses for one in rescored), sum(len(one.changed) for one in rescored)) == (2400, 0)
    assert any("seed_lora" in skipped.reason for skipped in result.skipped)


@pytest.mark.parametrize(
    ("edits", "line", "right"),
    [
        ([(67, "51.7%", "57.1%")], 67, "51.7%"),
        ([(90, "75.0% (9/12)", "83.3% (10/12)")], 90, "75.0%"),
        ([(67, "51.7% (62/120)", "98.3% (118/120)"), (68, "98.3% (118/120)", "51.7% (62/120)")], 67, "51.7%"),
    ],
)
def test_a_wrong_number_in_the_bridge_report_is_one_error(bridge, edits, line, right):
    edit_report(bridge, *edits)
    assert [(e.check, e.location.line, e.recomputed) for e in errors(audit.check(bridge))] == [
        ("claim-mismatch", line, right)
    ]


@pytest.mark.parametrize(
    ("change", "check", "right"),
    [
        (lambda d: d["summary"]["overall"][OUTCOME].update(rate=0.6, successes=72), "summary-mismatch", "0.5167"),
        (lambda d: d["rows"].pop(7), "summary-mismatch", "119"),
        (replace_response, "rescore-mismatch", "false"),
    ],
)
def test_spoilt_bridge_evidence_is_one_error(bridge, change, check, right):
    edit_result(bridge, change)
    assert [(e.check, e.location.path.name, e.recomputed) for e in errors(audit.check(bridge))] == [
        (check, "seed_lora_frontier.json", right)
    ]


def test_the_sibling_studies_have_one_stale_file_between_them(shared):
    mismatches = get_mismatches(audit.check(find(shared, "directed_dsl"), find(shared, "shift_probe")))
    assert [(finding.check, finding.severity, finding.location.path.name) for finding in mismatches] == [
        ("rescore-mismatch", "warning", "_smoke_coverage_probe.json")
    ]


def test_a_real_wrong_number_is_found_with_its_repeats(shared):
    (error,) = [e for e in get_mismatches(audit.check(find(shared, "seeded_banking"))) if e.check == "claim-mismatch"]
    assert (error.location.line, error.stated, error.recomputed) == (17, "0.15", "0.075")
    repeats = {(r.location.path.name, r.location.line) for r in error.related if r.location.path.suffix == ".md"}
    assert repeats == {("report.md", 25), ("report.md", 76), ("README.md", 26)}
