"""Stored bindings keep their sources. The input is `fixtures/compatibility/bindings`.

The result files have names that no report uses, so link inference cannot substitute for a binding.
"""

from pathlib import Path

import pytest

import audit

EXPECTED_SOURCES = {
    # Bound by entries in audit.toml. A source of None is the binding `none`.
    "README.md": [
        (5, "85.0%", "runs/b.csv, correct"),
        (7, "+50.0 pp", "runs/b.csv, correct, minus runs/a.csv, correct"),
        (9, "65.0%", None),
        (13, "35.0%", "runs/a.csv, correct"),
        (13, "30.0%", "runs/a.csv, correct where split=test"),
        (14, "85.0%", "runs/b.csv, correct"),
        (14, "17/20", "runs/b.csv, correct"),
        (14, "80.0%", "runs/b.csv, correct where split=test"),
        (18, "35.0%", "runs/a.csv, correct"),
        (22, "65.0%", "runs/c.csv, correct"),
        (24, "+30.0 pp", "runs/c.csv, correct, minus runs/a.csv, correct"),
        (28, "+20.0 pp", "runs/b.csv, correct, minus runs/c.csv, correct"),
    ],
    "comments.md": [
        (3, "85.0%", "runs/b.csv, correct"),
        (5, "60.0%", "runs/c.csv, correct where split=test"),
        (7, "+50.0 pp", "runs/b.csv, correct, minus runs/a.csv, correct"),
        (9, "1.37", "runs/d.json, summary/latency"),
        (11, "75.0%", "runs/e.json, correct"),
        (13, "80.0%", "runs/f.csv, any(correct) per task_id"),
        (15, "70.0%", "runs/f.csv, hits>0"),
        (17, "0.80", "runs/f.csv, max of correct per seed"),
        (19, "35.0%", None),
        (23, "65.0%", "runs/c.csv, correct"),
    ],
    "paper.tex": [
        (3, r"85.0\%", "runs/b.csv, correct"),
        (6, "+30.0 pp", "runs/c.csv, correct, minus runs/a.csv, correct"),
        (9, r"35.0\%", None),
        (14, r"60.0\%", "runs/c.csv, correct where split=test"),
    ],
}


@pytest.fixture(autouse=True)
def copy_bindings(copy_fixtures):
    copy_fixtures("bindings")


@pytest.mark.parametrize("report_name", EXPECTED_SOURCES)
def test_binding_verifies_number_against_named_source(run_check, report_name):
    output = run_check()
    actual = [
        (claim["line"], claim["text"], claim["source"], claim["verdict"])
        for claim in output["claims"]
        if claim["path"] == report_name
    ]
    assert actual == [
        (line, text, source, "verified" if source else "unchecked")
        for line, text, source in EXPECTED_SOURCES[report_name]
    ]
    assert output["findings"] == []


@pytest.mark.parametrize("report_name", EXPECTED_SOURCES)
def test_none_binding_disables_binding_suggestion(run_check, report_name):
    """An unchecked number has a suggested `binding` unless it is already bound."""
    claims = [claim for claim in run_check()["claims"] if claim["path"] == report_name]
    assert [claim["binding"] for claim in claims if claim["verdict"] == "unchecked"] == [None]


@pytest.mark.parametrize(
    ("report_name", "line", "old", "new"),
    [
        ("README.md", 5, "85.0", "45.0"),
        ("README.md", 13, "30.0", "90.0"),
        ("README.md", 24, "30.0", "70.0"),
        ("comments.md", 5, "60.0", "20.0"),
        ("paper.tex", 3, "85.0", "45.0"),
    ],
)
def test_binding_contradicts_edited_number(run_check, report_name, line, old, new):
    report_path = Path(report_name)
    lines = report_path.read_text(encoding="utf-8").splitlines(keepends=True)
    lines[line - 1] = lines[line - 1].replace(old, new)
    report_path.write_text("".join(lines), encoding="utf-8")
    actual = [(claim["path"], claim["line"]) for claim in run_check()["claims"] if claim["verdict"] == "contradicted"]
    assert actual == [(report_name, line)]


@pytest.mark.parametrize(
    ("report", "claims"),
    [
        ("Latency is 12.5. Latency is 30ms.", '{ report = "README.md", text = "latency is {}", source = "none" }'),
        ("The shape is (3, 5, 4) <!-- audit: none -->.", ""),
        ("It is under CC BY 4.0 <!-- audit: none -->.", ""),
    ],
    ids=["unit suffix", "list element", "licence"],
)
def test_binding_keeps_its_number_beside_other_notations(tmp_path, report, claims):
    (tmp_path / "README.md").write_text(report)
    (tmp_path / "audit.toml").write_text(f"version = 1\nclaims = [{claims}]\n")
    assert audit.check(tmp_path).findings == ()
