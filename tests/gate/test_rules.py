"""A change cannot switch off its own gate; requirements; suppressions."""

import json

import pytest

import audit
from audit.render import render

README, TUNED = "study/README.md", "study/runs/tuned.jsonl"
WRONG_CELL = [("claim-mismatch", README, 8)]
UNLABELLED = "# Study\n\nWe saw {} in the end.\n"


def binding(source):
    return f'[[claims]]\nreport = "README.md"\ntext = "saw {{}}"\nsource = "{source}"'


def suppression(finding):
    return f'[[suppressions]]\nfingerprint = "{finding.fingerprint}"\nreason = "As printed in the paper."'


@pytest.mark.parametrize("had_manifest", [True, False])
@pytest.mark.parametrize(
    "loosened",
    ['severity = { claim-mismatch = "note" }', 'exclude = ["README.md"]', 'exclude = ["runs"]', "reports = []"],
)
def test_a_change_that_loosens_the_manifest_and_adds_a_fault_fails(repo, loosened, had_manifest):
    if had_manifest:
        repo.manifest("")
        repo.commit()
    repo.manifest(loosened)
    repo.edit(README, "85.0% (34/40)", "87.5% (35/40)")
    assert audit.check().exit_status() != 1
    assert repo.found() == WRONG_CELL
    assert audit.gate().exit_status() == 1


def test_a_looser_severity_is_listed_and_counts_once_merged(repo):
    repo.manifest('severity = { claim-mismatch = "note" }')
    assert "only after the merge\n  study/audit.toml: severity\n" in render(audit.gate())
    repo.commit()
    repo.edit(README, "85.0% (34/40)", "87.5% (35/40)")
    assert (repo.found(), audit.gate().exit_status()) == (WRONG_CELL, 0)


def test_deleting_the_manifest_keeps_its_severities(repo):
    repo.manifest('severity = { deleted-evidence = "error" }')
    repo.commit()
    repo.git("rm", "-q", "study/audit.toml", TUNED)
    assert audit.gate().exit_status() == 1


def test_splitting_the_evidence_off_does_not_hide_a_fault(repo):
    repo.write("study/runs/audit.toml", "version = 1")
    repo.edit(README, "85.0% (34/40)", "87.5% (35/40)")
    assert WRONG_CELL[0] in repo.found()


@pytest.mark.parametrize("inline", [True, False])
def test_adding_a_binding_does_not_make_an_old_fault_new(repo, inline):
    repo.write(README, UNLABELLED.format("0.91"))
    repo.commit()
    assert not audit.check().findings
    if inline:
        repo.write(README, UNLABELLED.format("0.91 <!-- audit: runs/tuned.jsonl::correct -->"))
    else:
        repo.manifest(binding("runs/tuned.jsonl::correct"))
    result = audit.gate()
    assert (result.findings, [finding.check for finding in result.inherited]) == ((), ["claim-mismatch"])


def test_a_new_binding_that_is_broken_fails(repo):
    repo.write(README, UNLABELLED.format("0.91"))
    repo.commit()
    repo.manifest(binding("runs/tuned.jsonl::acuracy"))
    assert repo.found() == [("broken-binding", README, 3)]


@pytest.mark.parametrize("inline", [True, False])
@pytest.mark.parametrize("now", [None, "none", "runs/base.jsonl::correct"])
def test_a_removed_or_redirected_binding_is_judged_under_the_old_one(repo, inline, now):
    def state(number, source):
        repo.write(README, UNLABELLED.format(f"{number} <!-- audit: {source} -->" if inline and source else number))
        repo.manifest(binding(source) if source and not inline else "")

    state("0.85", "runs/tuned.jsonl::correct")
    repo.commit()
    state("0.60", now)
    assert audit.check().exit_status() != 1
    assert repo.found() == [("claim-mismatch", README, 3)]


def test_a_binding_may_follow_its_file_through_a_rename(repo):
    repo.write(README, UNLABELLED.format("0.85"))
    repo.manifest(binding("runs/tuned.jsonl::correct"))
    repo.commit()
    repo.git("mv", TUNED, "study/runs/final.jsonl")
    repo.manifest(binding("runs/final.jsonl::correct"))
    assert repo.found() == []


def test_a_broken_manifest_stops_the_gate(repo):
    repo.manifest("exclude = 3")
    with pytest.raises(audit.AuditError, match=r"^study/audit.toml: exclude"):
        audit.gate()


@pytest.mark.parametrize(
    "broken", ["exclude = 3", 'severity = { unheard-of = "note" }', '[[results]]\npath = "runs"\nkey = ["absent"]']
)
def test_its_repair_does_not(repo, broken):
    repo.manifest(broken)
    repo.commit()
    repo.manifest("")
    result = audit.gate()
    assert result.exit_status() == 0
    assert "could not be used in full" in result.skipped[0].reason


def test_required_fields_hold_for_new_files_and_come_from_the_base(repo):
    repo.manifest('[[requirements]]\npath = "runs/*.jsonl"\nfields = ["model", "seed"]')
    repo.commit()
    repo.manifest("")
    repo.write("study/runs/third.jsonl", repo.rows(9))
    repo.write("study/runs/third.meta.json", '{"model": "m", "seed": null}')
    (finding,) = audit.gate().findings
    assert finding.message == "runs/third.jsonl: it records no `seed`, which the manifest requires"
    repo.edit("study/runs/third.meta.json", "null", "0")
    assert repo.found() == []


def test_the_schema_comes_from_the_base(repo):
    repo.write("study/row.schema.json", json.dumps({"properties": {"id": {"type": "string"}}}))
    repo.manifest('[[requirements]]\npath = "runs"\nschema = "row.schema.json"')
    repo.commit()
    repo.write("study/row.schema.json", "{}")
    repo.write("study/runs/third.jsonl", repo.rows(9))
    assert repo.found() == []
    repo.edit("study/runs/third.jsonl", '"q4"', "4")
    assert repo.found() == [("schema-mismatch", "study/runs/third.jsonl", 5)]


@pytest.mark.parametrize(
    ("schema", "problem"),
    [
        ('{ type = "nonsense" }', "not a valid JSON Schema"),
        ('{ "$ref" = "other.json" }', "cannot be followed"),
        ('"gone.json"', "there is no schema"),
    ],
)
def test_a_bad_schema_is_refused(repo, schema, problem):
    repo.manifest(f'[[requirements]]\npath = "runs"\nschema = {schema}')
    with pytest.raises(audit.AuditError, match=problem):
        audit.check()


def test_a_suppression_follows_the_content_and_is_counted(repo):
    repo.add_old_fault()
    repo.manifest(suppression(audit.check().findings[0]))
    repo.edit(README, "## Results", "New words.\n\n## Results")
    repo.git("mv", README, "study/report.md")
    result = audit.check()
    assert (result.findings, result.exit_status(strict=True)) == ((), 0)
    assert render(result).endswith("0 errors, 0 warnings, 1 suppressed.\n")
    assert json.loads(render(result, "json"))["suppressed"][0]["reason"] == "As printed in the paper."
    assert not audit.check(TUNED).findings


def test_a_suppression_that_matches_nothing_is_reported(repo):
    repo.add_old_fault()
    repo.manifest(suppression(audit.check().findings[0]))
    repo.commit()
    repo.edit(README, "87.5% (35/40)", "85.0% (34/40)")
    assert [finding.check for finding in audit.check().findings] == ["unused-suppression"]
    assert repo.found() == [("unused-suppression", "study/audit.toml", None)]
    repo.manifest("")
    assert repo.found() == []


@pytest.mark.parametrize("reason", ["", 'reason = " "'])
def test_a_suppression_needs_a_reason(repo, reason):
    repo.manifest(f'[[suppressions]]\nfingerprint = "{"0" * 16}"\n{reason}')
    with pytest.raises(audit.AuditError, match="reason"):
        audit.check()


def test_a_new_suppression_counts_only_when_accepted_and_is_listed(repo):
    repo.edit(README, "85.0% (34/40)", "87.5% (35/40)")
    repo.manifest(suppression(audit.gate().findings[0]))
    refused, accepted = audit.gate(), audit.gate(accept_suppressions=True)
    assert (refused.exit_status(), accepted.exit_status(strict=True)) == (1, 0)
    assert "New suppressions, which count only with --accept-suppressions\n  study/audit.toml" in render(refused)
    assert "New suppressions, accepted\n  study/audit.toml" in render(accepted)


def test_an_old_suppression_does_not_cover_a_new_copy(repo):
    repo.add_old_fault()
    repo.manifest(suppression(audit.check().findings[0]))
    repo.commit()
    repo.write("study/summary.md", repo.read(README))
    assert ("claim-mismatch", "study/summary.md", 8) in repo.found()
