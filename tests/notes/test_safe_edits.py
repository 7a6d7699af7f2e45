"""Which numbers `audit note --apply` edits, and the consistency of `CORRECTIONS.md` with the write-ups."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from notes.studies import RIGHT, TABLE, WRONG, write_run, write_study

import audit
from audit import atomic
from audit.engine import history_links
from audit.engine.dossier import Dossier
from audit.engine.revision import Earlier
from audit.notes import log, mending
from audit.render import render
from audit.render.text.note import account

BINDING = " <!-- audit: runs/tuned.json::correct -->"


def commit_all(directory):
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "A change", "--allow-empty"]):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.org"]
        subprocess.run(["git", *identity, *arguments], cwd=directory, check=True, capture_output=True)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file() and ".git" not in path.parts}


def list_edits(directory, **options):
    return [(edit.old, edit.new) for note in audit.note(directory, **options).notes for edit in note.wording.edits]


def list_mismatch_severities(directory):
    return [finding.severity for finding in audit.check(directory).findings if finding.check == "claim-mismatch"]


@pytest.fixture
def weak_linker(monkeypatch):
    """Make the linker report each inferred mismatch as a warning."""
    link_claims = Dossier._linked_claims

    def downgrade_claim(claim):
        if claim.severity and claim.basis is audit.LinkBasis.INFERRED:
            return claim.as_mismatch(claim.right, replace(claim.link, neighbors_agree=False))
        return claim

    monkeypatch.setattr(Dossier, "_linked_claims", lambda dossier: list(map(downgrade_claim, link_claims(dossier))))


@pytest.fixture
def audited_commits(monkeypatch):
    """A list that gains an entry for each earlier commit that is audited."""
    calls, build_reports = [], Earlier.build_anchored_reports
    monkeypatch.setattr(Earlier, "build_anchored_reports", lambda dossier: calls.append(1) or build_reports(dossier))
    return calls


def test_apply_edits_inferred_error_only_with_unsafe(cli, tmp_path):
    before = read_files(write_study(tmp_path, WRONG))
    finished = cli("note", "--apply")
    assert (finished.status, read_files(tmp_path)) == (1, before)
    assert "README.md:7:11, 90.0%: it is neither bound nor verified in an earlier commit" in finished.err
    assert finished.err.count("--unsafe would edit it") == 2
    assert cli("note", "--diff").out == ""
    assert [number["option"] for number in cli("note", "--format", "json").json["notes"][0]["unedited"]] == [
        "--unsafe"
    ] * 2
    assert cli("note", "--apply", "--unsafe").status == 0
    assert RIGHT in (tmp_path / "README.md").read_text()


def test_apply_edits_bound_number(tmp_path):
    assert list_edits(write_study(tmp_path, WRONG + BINDING)) == [("90.0%", "85.0%"), ("54/60", "51/60")]


@pytest.mark.usefixtures("weak_linker")
def test_unsafe_never_edits_warning(tmp_path):
    result = audit.note(write_study(tmp_path, WRONG), unsafe=True)
    assert result.revisions == ()
    assert "warnings are never edited. No option edits it." in account(result)


@pytest.mark.usefixtures("weak_linker")
@pytest.mark.parametrize("commit_count", [0, 1, 5])
@pytest.mark.parametrize("changed", ["number", "evidence"])
def test_history_link_makes_mismatch_an_editable_error(tmp_path, changed, commit_count):
    commit_all(write_study(tmp_path))
    if changed == "number":
        write_study(tmp_path, WRONG)
    else:
        write_run(tmp_path, "tuned", 54)
    for index in range(commit_count):
        with (tmp_path / "README.md").open("a") as report:
            report.write(f"\nParagraph {index}.\n")
        commit_all(tmp_path)
    assert list_mismatch_severities(tmp_path) == ["error"]
    assert "was verified against this evidence in commit" in render(audit.check(tmp_path))
    assert list_edits(tmp_path)[0] == (("90.0%", "85.0%") if changed == "number" else ("85.0%", "90.0%"))


@pytest.mark.usefixtures("weak_linker")
@pytest.mark.parametrize("history", ["never verified", "other label", "other heading", "rerun added", "too old"])
def test_history_link_requires_same_labels_and_source(tmp_path, monkeypatch, history):
    readme = write_study(tmp_path, WRONG if history == "never verified" else RIGHT) / "README.md"
    if history == "other label":
        readme.write_text(readme.read_text().replace(f"tuned | {RIGHT}", f"ours | {RIGHT}{BINDING}"))
    elif history == "other heading":
        readme.write_text(readme.read_text().replace("# Study", "# Study\n\n## Pilot"))
    commit_all(tmp_path)
    write_study(tmp_path, WRONG)
    if history == "rerun added":
        write_run(tmp_path, "second_attempt", 55)
    elif history == "too old":
        monkeypatch.setattr(history_links, "MAX_COMMITS", 1)
        commit_all(tmp_path)
    assert list_mismatch_severities(tmp_path) == ["warning"]
    assert list_edits(tmp_path, unsafe=True) == []


def test_check_audits_history_only_for_changed_mismatches(tmp_path, audited_commits):
    commit_all(write_study(tmp_path, WRONG))
    assert (list_mismatch_severities(tmp_path), audited_commits) == (["error"], [])
    for passed in range(52, 59):
        commit_all(write_study(tmp_path, f"{passed / 60:.1%} ({passed}/60)"))
    audit.check(tmp_path)
    assert len(audited_commits) == history_links.MAX_AUDITS
    audited_commits.clear()
    assert (audit.check(write_study(tmp_path)).findings, audited_commits) == ((), [])


@pytest.mark.usefixtures("weak_linker")
def test_cache_follows_history_link(tmp_path, monkeypatch, audited_commits):
    monkeypatch.setattr("audit.watch._is_this_tick", lambda _: False)
    commit_all(write_study(tmp_path))
    commit_all(write_study(tmp_path, WRONG))
    assert list_mismatch_severities(tmp_path) == list_mismatch_severities(tmp_path) == ["error"]
    assert len(audited_commits) == 1
    subprocess.run(["git", "checkout", "-q", "--orphan", "rewritten"], cwd=tmp_path, check=True)
    commit_all(tmp_path)
    assert list_mismatch_severities(tmp_path) == ["warning"]


def test_history_link_covers_repeat_in_prose(tmp_path):
    commit_all(write_study(tmp_path, RIGHT, f"We saw 0.85{BINDING} in the end."))
    write_run(write_study(tmp_path, RIGHT, "We saw 0.85 in the end."), "tuned", 54)
    assert sorted(list_edits(tmp_path)) == [("0.85", "0.90"), ("51/60", "54/60"), ("85.0%", "90.0%")]


@pytest.mark.parametrize(
    ("prose", "edit_count"),
    [
        ("In the end we saw 90.0%.", 0),
        ("So tuned is at roughly 0.90 these days.", 0),
        (f"In the end we saw 90.0%{BINDING}.", 3),
        ("Humans reach 90.0% <!-- audit: none -->.", 2),
        ("We kept 90% of the corpus.", 2),
    ],
)
def test_apply_edits_value_only_with_its_repeats(tmp_path, prose, edit_count):
    before = read_files(write_study(tmp_path, WRONG + BINDING, prose))
    result = audit.note(tmp_path).apply()
    assert sum(len(note.wording.edits) for note in result.notes) == edit_count
    if not edit_count:
        assert read_files(tmp_path) == before
        assert "must change together with the" in account(result)


@pytest.mark.parametrize(
    ("spread", "expected_edits"),
    [("0.21", []), ("3", []), ("0.36", [("0.95", "0.85")]), ("0.11", [("0.95", "0.85"), ("0.11", "0.36")])],
)
def test_apply_edits_value_only_with_its_spread(tmp_path, spread, expected_edits):
    write_study(tmp_path, prose=f"We saw 0.95{BINDING} ± {spread} there.")
    if spread in ("0.36", "0.11"):
        entry = 'report = "README.md"\ntext = "{} there"\nsource = "runs/tuned.json::std of correct"'
        (tmp_path / "audit.toml").write_text(f"version = 1\n[[claims]]\n{entry}\n")
    assert list_edits(tmp_path, unsafe=True) == expected_edits


@pytest.mark.parametrize("name", ["notes.md", "docs/errata.markdown", "out.tex", "out.ipynb"])
@pytest.mark.parametrize("form", ["notes", "notes and status", "log", "diff"])
def test_check_skips_saved_notes(tmp_path, name, form):
    result = audit.note(write_study(tmp_path, WRONG + BINDING)).apply()
    content = {
        "notes": render(result),
        "notes and status": render(result) + account(result),
        "log": (tmp_path / "CORRECTIONS.md").read_text(encoding="utf-8"),
        "diff": render(result, "diff"),
    }
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(content[form], encoding="utf-8")
    checked = audit.check(tmp_path)
    assert (checked.findings, {claim.location.path.name for claim in checked.claims}) == ((), {"README.md"})
    assert [skipped.path for skipped in checked.skipped if "correction notes" in skipped.reason] == [tmp_path / name]


def test_check_audits_write_up_around_pasted_notes(tmp_path):
    notes = render(audit.note(write_study(tmp_path, WRONG)))
    (tmp_path / "README.md").write_text(f"{notes}\n{TABLE.format(tuned=WRONG)}", encoding="utf-8")
    (finding,) = audit.check(tmp_path).findings
    assert {location.line for location in finding.places if location.path.suffix == ".md"} == {notes.count("\n") + 8}


def test_check_audits_write_up_with_correction_heading(tmp_path):
    (write_study(tmp_path) / "errata.md").write_text(
        f"# Corrections to x\n\n## Correction 1: y\n\nIt is 90.0%{BINDING}."
    )
    assert list_mismatch_severities(tmp_path) == ["error"]


def write_two_reports(directory):
    write_study(directory, WRONG + BINDING)
    (directory / "summary.md").write_text(f"We saw 90.0%{BINDING}.\n")
    return directory


@pytest.mark.parametrize("error", [audit.AuditError("disk full"), KeyboardInterrupt()])
@pytest.mark.parametrize("failing_name", [log.JOURNAL_NAME, "README.md", "summary.md", "CORRECTIONS.md"])
def test_apply_reverts_everything_when_a_write_fails(tmp_path, monkeypatch, failing_name, error):
    def write_or_fail(path, content):
        if path.name == failing_name:
            raise error
        atomic.write_atomically(path, content)

    before = read_files(write_two_reports(tmp_path))
    for module in (log, mending):
        monkeypatch.setattr(module, "write_atomically", write_or_fail)
    with pytest.raises(type(error)):
        audit.note(tmp_path).apply()
    assert read_files(tmp_path) == before


@pytest.mark.parametrize("write_count", [1, 2, 3, 4])
def test_apply_completes_log_after_process_was_killed(tmp_path, monkeypatch, write_count):
    states = []

    def write_and_record(path, content):
        atomic.write_atomically(path, content)
        states.append(read_files(tmp_path))

    write_two_reports(tmp_path)
    with monkeypatch.context() as patch:
        for module in (log, mending):
            patch.setattr(module, "write_atomically", write_and_record)
        audit.note(tmp_path).apply()
    # Restore the files to what a kill after `write_count` writes leaves behind.
    (tmp_path / "CORRECTIONS.md").unlink()
    for path, content in states[write_count - 1].items():
        path.write_bytes(content)
    assert (tmp_path / "CORRECTIONS.md").exists() == (write_count == 4)
    audit.note(tmp_path).apply()
    records = [
        line for line in (tmp_path / "CORRECTIONS.md").read_text(encoding="utf-8").split("\n") if ": was " in line
    ]
    assert len(records) == len(set(records)) == 3
    assert (audit.check(tmp_path).findings, (tmp_path / log.JOURNAL_NAME).exists()) == ((), False)


@pytest.mark.parametrize("content", ["{", json.dumps({"entries": 3})])
def test_apply_refuses_damaged_journal(tmp_path, content):
    Path(write_study(tmp_path, WRONG + BINDING), log.JOURNAL_NAME).write_text(content)
    before = read_files(tmp_path)
    with pytest.raises(audit.AuditError, match="is damaged"):
        audit.note(tmp_path).apply()
    assert read_files(tmp_path) == before
