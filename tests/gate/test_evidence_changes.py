"""Changes to the evidence of a verified number, the policy on unchecked numbers, and unreachable results."""

import json
from dataclasses import replace

import pytest

import audit
from audit.engine import check as check_module
from audit.render import render

README, TUNED = "study/README.md", "study/runs/tuned.jsonl"
VERIFIED, RERUN = "85.0% (34/40)", "77.5% (31/40)"
SENTENCE_REPORT = "# Study\n\nThe tuned accuracy is 85.0% (34/40).\n"


@pytest.fixture(params=["table", "sentence"])
def study(request, repo):
    if request.param == "sentence":
        repo.write(README, SENTENCE_REPORT)
        repo.commit()
    assert {claim.verdict for claim in audit.check().claims} == {"verified"}
    return repo


def list_errors(**options):
    return [finding for finding in audit.gate(**options).findings if finding.severity == "error"]


@pytest.mark.parametrize(
    ("corrupt", "check", "message"),
    [
        (lambda text: "", "lost-verification", "which is now empty"),
        (lambda text: "\n\n", "lost-verification", "which is now empty"),
        (lambda text: "{}\n", "lost-verification", "runs/tuned.jsonl, which"),
        (lambda text: text.replace("false", '"timeout"', 1), "lost-verification", "holds 'timeout' in `correct`"),
        (lambda text: text.replace("true", "null").replace("false", "null"), "lost-verification", "`correct`"),
        (lambda text: text.replace('"correct"', '"cached"').replace("true", "false"), "lost-verification", "field"),
        (lambda text: text[:-9], "unreadable-evidence", "cut off"),
        (lambda text: text.replace("true", "false", 3), "claim-mismatch", "the rows give 77.5%"),
        (lambda text: "".join(text.splitlines(keepends=True)[:20]), "claim-mismatch", "the rows give 100.0%"),
        (None, "deleted-evidence", "deletes runs/tuned.jsonl, but keeps 85.0%"),
    ],
)
def test_gate_fails_on_lost_evidence_until_suppressed(study, corrupt, check, message):
    if corrupt:
        study.write(TUNED, corrupt(study.read(TUNED)))
    else:
        (study.root / TUNED).unlink()
    (finding,) = list_errors()
    assert (finding.check, message in finding.message) == (check, True)
    study.manifest(f'[[suppressions]]\nfingerprint = "{finding.fingerprint}"\nreason = "The run is archived."')
    assert audit.gate().exit_status() == 1
    assert audit.gate(accept_suppressions=True).exit_status() == 0


@pytest.mark.parametrize("replacement", ["tuned_v2.jsonl", "rerun.jsonl", "tuned.csv"])
def test_gate_fails_on_evidence_replaced_under_new_name(study, replacement):
    (study.root / TUNED).unlink()
    csv_rows = "id,correct\n" + "".join(f"q{item},{int(item < 31)}\n" for item in range(40))
    study.write(f"study/runs/{replacement}", csv_rows if replacement.endswith("csv") else study.rows(31))
    assert list_errors()
    study.edit(README, VERIFIED, RERUN)
    assert audit.gate().exit_status(strict=True) == 0


def test_gate_fails_on_edited_number_with_deleted_evidence(study):
    (study.root / TUNED).unlink()
    study.edit(README, VERIFIED, "95.0% (38/40)")
    assert [finding.check for finding in list_errors()] == ["deleted-evidence"]


def test_gate_fails_on_reworded_number_with_emptied_evidence(study):
    study.write(TUNED, "")
    study.write(README, "# Study\n\nIn the end we saw 85.0%, which is pleasing.\n")
    assert [finding.check for finding in list_errors()] == ["lost-verification"]
    study.write(README, "# Study\n\nThe run has to be repeated.\n")
    assert audit.gate().findings == ()


def test_gate_fails_when_every_result_file_is_deleted(study):
    study.git("rm", "-rq", "study/runs")
    assert [finding.check for finding in list_errors()] == ["deleted-evidence"]


@pytest.mark.parametrize("name", ["tuned.jsonl", "tuned_v2.jsonl", "rerun/tuned.jsonl", "second_attempt.jsonl"])
def test_gate_passes_rerun_with_updated_report(study, name):
    study.write(f"study/runs/{name}", study.rows(31))
    study.edit(README, VERIFIED, RERUN)
    assert audit.gate().findings == ()
    study.edit(README, RERUN, "95.0% (38/40)")
    assert [finding.check for finding in list_errors()] == ["claim-mismatch"]


def test_gate_passes_added_rerun_with_unchanged_report(study):
    study.write("study/runs/tuned_v2.jsonl", study.rows(31))
    assert audit.gate().findings == ()


def test_gate_passes_report_that_quotes_rerun_of_earlier_commit(study):
    study.write("study/runs/tuned_v2.jsonl", study.rows(31))
    study.commit()
    study.edit(README, VERIFIED, RERUN)
    assert list_errors() == []


def test_gate_passes_binding_redirected_to_added_rerun(repo):
    entry = '[[claims]]\nreport = "README.md"\ntext = "accuracy is {{}}"\nsource = "runs/{}.jsonl::correct"'
    repo.write(README, SENTENCE_REPORT)
    repo.manifest(entry.format("tuned"))
    repo.commit()
    repo.write("study/runs/tuned_v2.jsonl", repo.rows(31))
    repo.edit(README, VERIFIED, RERUN)
    assert [finding.check for finding in list_errors()] == ["claim-mismatch"]
    repo.manifest(entry.format("tuned_v2"))
    assert audit.gate().findings == ()


def test_gate_fails_on_stale_number_despite_backup_of_old_results(study):
    study.write("study/runs/tuned_backup.jsonl", study.read(TUNED))
    study.write(TUNED, study.rows(31))
    assert [finding.check for finding in list_errors()] == ["claim-mismatch"]


def test_gate_passes_old_value_quoted_beside_new_one(repo):
    repo.write(README, SENTENCE_REPORT)
    repo.commit()
    repo.write(TUNED, repo.rows(31))
    repo.edit(README, VERIFIED, f"{RERUN}, down from {VERIFIED}")
    assert list_errors() == []


@pytest.mark.parametrize(
    "convert",
    [
        lambda text: text.replace('"correct"', '"is_correct"'),
        lambda text: "".join(text.splitlines(keepends=True)[::-1]),
    ],
)
def test_gate_passes_equivalent_evidence(study, convert):
    study.write(TUNED, convert(study.read(TUNED)))
    assert audit.gate().findings == ()


def test_gate_passes_row_removed_with_its_results_under_strict(repo):
    (repo.root / TUNED).unlink()
    repo.edit(README, f"| tuned | {VERIFIED} |\n", "")
    result = audit.gate()
    assert ([finding.severity for finding in result.findings], result.exit_status(strict=True)) == (["note"], 0)


def test_gate_warns_on_deleted_results_that_no_number_is_linked_to(repo):
    repo.write("study/runs/pilot.jsonl", repo.rows(7))
    repo.commit()
    (repo.root / "study/runs/pilot.jsonl").unlink()
    assert [(finding.check, finding.severity) for finding in audit.gate().findings] == [("deleted-evidence", "warning")]


def test_gate_holds_mean_over_seed_files(repo):
    for arm, scores in {"alpha": (0.712, 0.748, 0.733), "beta": (0.521, 0.566, 0.542)}.items():
        for seed, score in enumerate(scores):
            repo.write(f"seeds/results/{arm}_seed{seed}.json", json.dumps({"accuracy": score}))
    table = "| Method | Accuracy |\n|---|---|\n| alpha | 0.731 ± 0.018 |\n| beta | 0.543 ± 0.023 |\n"
    repo.write("seeds/README.md", f"# Seeds\n\n{table}")
    repo.commit()
    assert {claim.verdict for claim in audit.check("seeds").claims} == {"verified"}
    repo.edit("seeds/README.md", "alpha | 0.731", "ours | 0.731†")
    assert audit.gate().findings == ()
    repo.edit("seeds/README.md", "0.731", "0.831")
    assert [(finding.stated, finding.recomputed) for finding in list_errors()] == [("0.831", "0.731")]
    repo.edit("seeds/README.md", "0.831", "0.731")
    repo.write("seeds/results/alpha_seed1.json", "{}")
    assert list_errors()


@pytest.mark.parametrize("is_old", [False, True])
def test_gate_escalates_only_newly_malformed_file(repo, monkeypatch, is_old):
    checks = [
        replace(c, severity="note") if c.id == "unreadable-evidence" else c for c in check_module.installed_checks()
    ]
    monkeypatch.setattr(check_module, "installed_checks", lambda: checks)
    if is_old:
        repo.write("study/runs/cut.jsonl", repo.rows(4)[:-9])
        repo.commit()
    repo.write("study/runs/cut.jsonl", repo.rows(3)[:-9])
    assert [finding.severity for finding in audit.gate().findings] == ([] if is_old else ["error"])


def test_fail_on_new_unchecked_applies_from_base_manifest(repo):
    repo.append(README, "\nAnother lab saw 12.5%.\n")
    repo.manifest("fail_on_new_unchecked = true")
    result = audit.gate()
    assert (result.findings, result.experiments[0].deferred) == ((), ("fail_on_new_unchecked",))
    repo.commit()
    assert audit.check().findings == ()
    repo.manifest("")
    repo.append(README, "\nLatency falls to 0.37.\n")
    assert repo.found() == [("unchecked-claim", README, 12)]
    assert audit.gate().exit_status() == 1


@pytest.mark.parametrize(
    ("text", "expected_status"),
    [
        ("## Related work\n\nElsewhere, 12.5% was seen.", 0),
        ("Another lab saw 12.5%, and a third 14.5% <!-- audit: none -->.", 0),
        ("Another lab saw 12.5%. The tuned accuracy is 85.0% (34/40).", 0),
        ("Another lab saw 13.5%.", 1),
        ("Another lab saw 12.5%. A third saw 12.5% too.", 1),
    ],
)
def test_fail_on_new_unchecked_reports_only_new_numbers(repo, text, expected_status):
    repo.append(README, "\nAnother lab saw 12.5%.\n")
    repo.manifest("fail_on_new_unchecked = true")
    repo.commit()
    repo.edit(README, "Another lab saw 12.5%.", text)
    repo.edit(README, "| tuned |", "| ours |")
    assert audit.gate().exit_status() == expected_status


def untrack_file(repo, name):
    repo.write(".gitignore", f"/{name}\n")
    repo.git("rm", "-rq", "--cached", name)
    repo.commit()


@pytest.mark.parametrize("ignored", ["study/runs", TUNED])
def test_gate_exits_2_when_edited_number_rests_on_ignored_results(study, ignored):
    untrack_file(study, ignored)
    study.edit(README, VERIFIED, "95.0% (38/40)")
    result = audit.gate()
    assert result.exit_status() == 2
    assert "study/runs/tuned.jsonl: git ignores it" in render(result)
    for path in (study.root / "study/runs").glob("*" if ignored == "study/runs" else "tuned.jsonl"):
        path.unlink()
    assert audit.gate().exit_status() == 0


def test_gate_passes_with_ignored_files_that_no_changed_number_rests_on(repo):
    repo.write(".gitignore", "scratch/\nsettings.json\n")
    repo.write("study/scratch/pilot.jsonl", repo.rows(7))
    repo.write("settings.json", '{"port": 8080}')
    repo.append(README, "\nAnother lab saw 12.5%.\n")
    repo.write("README.md", "# Lab\n\nWe are 99.5% sure.\n")
    assert audit.gate().exit_status() == 0


def test_gate_exits_2_when_staged_report_rests_on_unstaged_results(repo):
    repo.add_experiment("other")
    repo.git("add", "other/README.md")
    assert audit.gate(staged=True).exit_status() == 2
    repo.git("add", "other")
    assert audit.gate(staged=True).exit_status() == 0


@pytest.mark.parametrize("placeholder", ["pointer", "link"])
def test_gate_exits_2_when_edited_number_rests_on_placeholder(repo, tmp_path, placeholder):
    (repo.root / TUNED).rename(tmp_path / "tuned.jsonl")
    if placeholder == "link":
        (repo.root / TUNED).symlink_to(tmp_path / "tuned.jsonl")
    else:
        repo.write(TUNED, f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n")
    repo.commit()
    repo.append(README, "\nAnother lab saw 12.5%.\n")
    assert audit.gate().exit_status() == 0
    repo.edit(README, VERIFIED, RERUN)
    assert audit.gate().exit_status() == 2
