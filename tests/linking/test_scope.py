"""Which results a write-up is linked to in a repository with several experiments."""

import subprocess

import pytest
from experiments import ARMS, Study, errors, get_mismatches, markdown_table, rate

import audit
from audit.evidence import experiment


@pytest.fixture
def studies(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    return {name: Study(tmp_path / "experiments" / name, seed) for seed, name in enumerate(("vision", "speech"))}


def write_overview(path, studies, offset=0.0):
    cells = [
        [name, *(f"{rate(study.rows[arm]) + offset * ((name, arm) == ('speech', 'tuned')):.1%}" for arm in ARMS)]
        for name, study in studies.items()
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_text("# Overview\n\nAccuracy:\n\n" + markdown_table(["Experiment", *ARMS], cells))


def list_verdicts(result, path):
    return [claim.verdict for claim in result.claims if claim.location.path == path]


@pytest.mark.parametrize("name", ["README.md", "paper/results.md", "docs/index.md"])
@pytest.mark.parametrize("target", ["repository", "directory", "file"])
def test_overview_is_judged_against_whole_repository(tmp_path, studies, name, target):
    report = tmp_path / name
    path = {"repository": tmp_path, "directory": report.parent, "file": report}[target]
    write_overview(report, studies)
    assert list_verdicts(audit.check(path), report) == ["verified"] * 6
    write_overview(report, studies, offset=0.04)
    (error,) = errors(audit.check(path))
    assert (error.location.path, error.recomputed) == (report, f"{rate(studies['speech'].rows['tuned']):.1%}")


def test_sibling_does_not_replace_absent_results(tmp_path, studies):
    report = tmp_path / "experiments" / "text" / "README.md"
    report.parent.mkdir()
    report.write_text(studies["vision"].report.read_text())
    result = audit.check(tmp_path)
    assert (set(list_verdicts(result, report)), get_mismatches(result)) == ({"unchecked"}, [])


def test_results_past_size_limit_are_listed_as_unchecked(tmp_path, studies, monkeypatch):
    write_overview(tmp_path / "README.md", studies)
    monkeypatch.setattr(experiment, "MAX_EXTERNAL_BYTES", 1000)
    result = audit.check(tmp_path, cache=False)
    assert set(list_verdicts(result, tmp_path / "README.md")) == {"unchecked"}
    assert any("other experiments" in skipped.reason for skipped in result.skipped)


@pytest.mark.parametrize("is_bound", [False, True])
def test_gate_holds_overview_to_results_of_nested_experiment(tmp_path, studies, monkeypatch, is_bound):
    write_overview(tmp_path / "README.md", studies)
    studies["speech"].report.write_text("# Speech\n")
    if is_bound:
        audit.bind(tmp_path)
    monkeypatch.chdir(tmp_path)
    subprocess.run(["git", "add", "-A"], check=True)
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-qm", "a"], check=True)
    rerun = Study(studies["speech"].root, seed=5)
    rerun.report.write_text("# Speech\n")
    assert {(error.check, error.location.path) for error in errors(audit.gate())} == {
        ("claim-mismatch", tmp_path / "README.md")
    }
    write_overview(tmp_path / "README.md", studies | {"speech": rerun})
    assert audit.gate().exit_status() == 0
