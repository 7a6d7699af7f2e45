"""`audit note --diff` and `--apply`."""

import json
import subprocess
from datetime import date

import pytest
from notes.studies import RIGHT, TABLE, WRONG, write_run, write_study

import audit
from audit.render import render

DAY = date(2030, 1, 2)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def git(folder, *arguments, **options):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, **options).stdout.decode().strip()


def test_after_apply_the_numbers_verify_the_gate_passes_and_a_second_run_changes_nothing(cli, tmp_path):
    study = write_study(tmp_path / "study", RIGHT, "The tuned accuracy is 85.0%.")
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-qm", "Draft")
    drafted = git(tmp_path, "rev-parse", "HEAD")
    write_study(study, WRONG, "The tuned accuracy is 90.0%.")
    git(tmp_path, "commit", "-qam", "Publish")
    published = git(tmp_path, "rev-parse", "HEAD")

    applied = cli("note", "study", "--apply", "--date", "2030-01-02")
    assert (applied.status, applied.err) == (
        0,
        "1 note. Mended 3 numbers in 1 file; CORRECTIONS.md has the old values.\n",
    )
    assert (study / "README.md").read_text() == TABLE.format(tuned=RIGHT) + "\nThe tuned accuracy is 85.0%.\n"
    log = (study / "CORRECTIONS.md").read_text(encoding="utf-8")
    for fact in ("format 1", "## 2030-01-02: 90.0% corrected to 85.0%", "was 54/60, now 51/60", drafted[:12]):
        assert fact in log
    checked = audit.check(study)
    assert {(claim.location.path.name, claim.verdict) for claim in checked.claims} == {("README.md", "verified")}

    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-qm", "Correct")
    assert cli("gate", "--since", published).status == 0
    audit.note(study, unsafe=True).apply()
    assert git(tmp_path, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("spelling", "wrong", "right"),
    [
        ("{:.1%}", "90.0%", "85.0%"),
        ("{:.0%}", "**90%**", "**85%**"),
        ("{:.3f}", "`0.900`", "`0.850`"),
        ("{:.2f}", ".90", ".85"),
        ("{:.1%}", "90.0\\%", "85.0\\%"),
        ("{:.1%}", "54 of 60", "51 of 60"),
    ],
)
def test_only_the_digits_change(tmp_path, spelling, wrong, right):
    def report(tuned):
        rows = (
            f"| base | {spelling.format(0.4)} |\r\n| few-shot | {spelling.format(0.55)} |\r\n| tuned 😀\t| {tuned} |  "
        )
        return f"\ufeff# Größe\r\n\r\n| Condition | Accuracy |\r\n|---|---|\r\n{rows}".encode()

    readme = write_study(tmp_path) / "README.md"
    readme.write_bytes(report(wrong))
    readme.chmod(0o640)
    audit.note(tmp_path, unsafe=True).apply(DAY)
    assert readme.read_bytes() == report(right)
    assert readme.stat().st_mode & 0o777 == 0o640


def test_a_value_half_way_keeps_the_printed_precision_and_verifies(tmp_path):
    write_study(tmp_path)
    table = "| Condition | Accuracy |\n|---|---|\n| base | 0.4 |\n| few-shot | 0.55 |\n| tuned | 0.6 |\n"
    (tmp_path / "README.md").write_text(table)
    audit.note(tmp_path, unsafe=True).apply(DAY)
    assert (tmp_path / "README.md").read_text() == table.replace("0.6", "0.9")
    assert [claim.verdict for claim in audit.check(tmp_path).claims] == ["verified"] * 3


def test_the_diff_changes_nothing_and_git_applies_it(cli, tmp_path):
    readme = write_study(tmp_path, WRONG) / "README.md"
    readme.write_bytes(TABLE.format(tuned=f"{WRONG}\t").replace("\n", "\r\n").rstrip().encode())
    before = contents(tmp_path)
    assert "+| tuned | 85.0% (51/60)" in cli("note", "--diff", "--unsafe").out
    assert contents(tmp_path) == before
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        git(tmp_path, "apply", input=render(audit.note(unsafe=True), "diff").encode())
    assert readme.read_bytes() == before[readme].replace(WRONG.encode(), RIGHT.encode())


@pytest.mark.parametrize("name", ["README.md", "runs/tuned.json"])
def test_a_file_that_changed_since_the_audit_is_refused(tmp_path, name):
    result = audit.note(write_study(tmp_path, WRONG), unsafe=True)
    with (tmp_path / name).open("a") as file:
        file.write("\n")
    before = contents(tmp_path)
    with pytest.raises(audit.AuditError, match=f"{name} has changed since it was audited"):
        result.apply(DAY)
    assert contents(tmp_path) == before


def test_a_number_whose_evidence_is_disputed_is_left(tmp_path):
    write_study(tmp_path, WRONG)
    run = json.loads((tmp_path / "runs/tuned.json").read_text())
    run["summary"]["accuracy"] = 0.7
    (tmp_path / "runs/tuned.json").write_text(json.dumps(run))
    before, result = contents(tmp_path), audit.note(tmp_path, unsafe=True)
    assert [note.wording.held_back for note in result.notes if note.finding.check == "claim-mismatch"] == [
        "its evidence is itself disputed (summary-mismatch)"
    ]
    assert result.apply(DAY).exit_status() == 1
    assert contents(tmp_path) == before


def test_a_fault_in_another_file_does_not_hold_a_number_back(tmp_path):
    write_run(write_study(tmp_path, WRONG), "extra", 30, summary=0.7)
    result = audit.note(tmp_path, unsafe=True).apply(DAY)
    assert RIGHT in (tmp_path / "README.md").read_text()
    assert [finding.check for finding in result.findings] == ["summary-mismatch"]


def test_log_keeps_existing_text_and_line_endings(tmp_path):
    log = write_study(tmp_path, WRONG) / "CORRECTIONS.md"
    log.write_bytes(b"# Errata\r\n\r\nThe tuned accuracy was given as 0.12.")
    audit.note(tmp_path, unsafe=True).apply(DAY)
    written = log.read_bytes()
    assert written.startswith(b"# Errata\r\n\r\nThe tuned accuracy was given as 0.12.\r\n\r\n<!--")
    assert written.count(b"\n") == written.count(b"\r\n")
    audit.note(tmp_path, unsafe=True).apply(DAY)
    assert log.read_bytes() == written


@pytest.mark.parametrize("problem", ["is a link", "is in format 2"])
def test_a_log_that_cannot_be_trusted_stops_everything(tmp_path, problem):
    log = write_study(tmp_path / "study", WRONG) / "CORRECTIONS.md"
    (tmp_path / "other.md").write_text("<!-- claim-audit corrections, format 2 -->\n")
    if problem == "is a link":
        log.symlink_to(tmp_path / "other.md")
    else:
        (tmp_path / "other.md").rename(log)
    before = contents(tmp_path)
    with pytest.raises(audit.AuditError, match=problem):
        audit.note(log.parent, unsafe=True).apply(DAY)
    assert contents(tmp_path) == before


def test_a_number_that_a_rerun_overtook_gets_one_note_that_names_the_commit(tmp_path):
    write_run(write_study(tmp_path, WRONG), "tuned", 54)
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-qm", "Publish")
    write_run(tmp_path, "tuned", 51)
    git(tmp_path, "commit", "-qam", "Run again")
    (note,) = audit.note(tmp_path, unsafe=True).notes
    assert "was right when it was written" in note.wording.details[-1]
    assert note.files[-1].commit == git(tmp_path, "rev-parse", "HEAD")


@pytest.mark.parametrize("name", ["paper.tex", "report.ipynb"])
def test_latex_and_notebooks_are_mended_in_place(tmp_path, name):
    def report(tuned):
        if name == "report.ipynb":
            source = ("Größe\n\n" + TABLE.format(tuned=tuned)).splitlines(keepends=True)
            return json.dumps({"cells": [{"cell_type": "markdown", "source": source}]})
        rows = f"Condition & Accuracy \\\\ base & 40.0% (24/60) \\\\ few-shot & 55.0% (33/60) \\\\ tuned & {tuned}"
        return f"\\begin{{tabular}}{{lr}} {rows} \\end{{tabular}}".replace("%", "\\%")

    write_study(tmp_path).joinpath("README.md").unlink()
    (tmp_path / name).write_text(report(WRONG))
    audit.note(tmp_path, unsafe=True).apply(DAY)
    assert (tmp_path / name).read_text() == report(RIGHT)
