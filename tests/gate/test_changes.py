"""What fails the gate and what does not, in real repositories."""

import json

import pytest

import audit
from audit.render import render

README, TUNED = "study/README.md", "study/runs/tuned.jsonl"
WRONG_CELL = [("claim-mismatch", README, 8)]


def test_a_new_wrong_number_fails(repo, cli):
    repo.git("switch", "-qc", "change")
    repo.add_old_fault()
    done = cli("gate", cwd=repo.root)
    assert done.status == 1
    assert "error[claim-mismatch]: stated 87.5%, but the rows give 85.0%" in done.out
    assert "--> study/README.md:8:11" in done.out
    assert "evidence: study/runs/tuned.jsonl, correct" in done.out
    assert "claim-audit-" not in done.out


def test_the_command_with_its_second_process_says_what_the_library_does(repo, cli):
    repo.add_old_fault()
    (repo.root / "study/runs/base.jsonl").unlink()
    assert cli("gate", "--format", "json", cwd=repo.root).out == render(audit.gate(), "json")


def test_an_old_wrong_number_that_only_moved_passes(repo):
    repo.add_old_fault()
    repo.edit(README, "## Results", "A new opening.\n\n## Findings")
    result = audit.gate()
    assert (result.findings, result.exit_status(strict=True)) == ((), 0)
    assert [(finding.check, finding.location.line) for finding in result.inherited] == [("claim-mismatch", 10)]


def test_it_may_move_to_another_write_up(repo):
    repo.add_old_fault()
    repo.write("study/details.md", repo.read(README))
    repo.write(README, "# Study\n\nSee the details.\n")
    assert repo.found() == []


@pytest.mark.parametrize(
    ("old", "new"), [("study", "renamed"), (README, "study/report.md"), ("study/runs", "study/results")]
)
def test_old_faults_keep_their_identity_through_a_rename(repo, old, new):
    repo.write("study/runs/cut.jsonl", repo.rows(3)[:-9])
    repo.manifest('[[results]]\npath = "runs/tuned.jsonl"\nkey = ["id"]')
    repo.add_old_fault()
    if old == "study/runs":
        repo.edit("study/audit.toml", "runs/", "results/")
    (repo.root / old).rename(repo.root / new)
    result = audit.gate()
    assert result.findings == ()
    assert sorted(finding.check for finding in result.inherited) == ["claim-mismatch", "unreadable-evidence"]


def test_a_new_copy_of_an_old_wrong_number_fails_at_the_copy(repo):
    repo.add_old_fault()
    repo.write("study/summary.md", repo.read(README))
    assert repo.found() == [("claim-mismatch", "study/summary.md", 8)]


def test_an_old_wrong_number_made_wrong_in_another_way_fails(repo):
    repo.add_old_fault()
    repo.edit(README, "87.5% (35/40)", "90.0% (36/40)")
    assert repo.found() == WRONG_CELL


def test_a_sentence_that_misquotes_a_right_table_fails(repo):
    repo.append(README, "\nThe tuned accuracy is 85.0% (34/40).\n")
    repo.commit()
    repo.edit(README, "is 85.0% (34/40)", "is 85.0% (38/40)")
    assert repo.found() == [("claim-mismatch", README, 10)]


def test_new_labels_can_make_untouched_numbers_wrong(repo):
    repo.write(README, repo.read(README).replace("base", "@").replace("tuned", "base").replace("@", "tuned"))
    assert audit.gate().exit_status() == 1


def test_mending_one_of_two_copies_passes(repo):
    repo.write("study/summary.md", repo.read(README).replace("85.0% (34/40)", "87.5% (35/40)"))
    repo.add_old_fault()
    repo.edit(README, "87.5% (35/40)", "85.0% (34/40)")
    assert repo.found() == []


def test_an_edited_result_fails_on_the_untouched_report(repo):
    repo.write(TUNED, repo.rows(33))
    assert repo.found() == WRONG_CELL
    repo.edit(README, "85.0% (34/40)", "82.5% (33/40)")
    assert repo.found() == []


def test_a_sentence_is_held_to_the_source_that_it_had(repo):
    repo.write(README, "# Study\n\nThe tuned accuracy is 85.0%.\n")
    repo.commit()
    assert [claim.verdict for claim in audit.check().claims] == ["verified"]
    repo.write(TUNED, repo.rows(30))
    (finding,) = audit.gate().findings
    assert (finding.check, finding.stated, finding.recomputed) == ("claim-mismatch", "85.0%", "75.0%")


@pytest.mark.parametrize("with_new_results", [False, True])
def test_gate_holds_edited_number_unless_added_results_agree(repo, with_new_results):
    repo.write(README, "# Study\n\nThe tuned accuracy is 85.0%.\n")
    repo.commit()
    repo.edit(README, "85.0%", "12.5%")
    if with_new_results:
        repo.write("study/runs/later.jsonl", repo.rows(5))
    assert repo.found() == ([] if with_new_results else [("claim-mismatch", README, 3)])


def test_a_number_amid_new_words_is_not_held_to_the_old_source(repo):
    repo.write(README, "# Study\n\nThe tuned accuracy is 85.0%.\n")
    repo.commit()
    repo.write(README, "# Study\n\nAnother group reports 92.5%.\n")
    assert repo.found() == []


def test_a_new_result_must_parse_and_agree_with_its_rows(repo):
    records = [json.loads(line) for line in repo.rows(30).splitlines()]
    repo.write("study/runs/cut.jsonl", repo.rows(3)[:-9])
    repo.write("study/runs/more.json", json.dumps({"summary": {"n": 40, "accuracy": 0.8}, "rows": records}))
    assert {check for check, _, _ in repo.found()} == {"unreadable-evidence", "summary-mismatch"}


def test_a_second_wrong_summary_does_not_hide_behind_the_first(repo):
    records = [json.loads(line) for line in repo.rows(30).splitlines()]
    stored = {"summary": {"n": 41, "accuracy": 0.75, "n_correct": 30}, "rows": records}
    repo.write("study/runs/more.json", json.dumps(stored, indent=1))
    repo.commit()
    repo.edit("study/runs/more.json", "0.75", "0.95")
    assert repo.found() == [("summary-mismatch", "study/runs/more.json", 4)]


def test_deleted_evidence_is_one_error_listing_its_numbers(repo):
    (repo.root / TUNED).unlink()
    result = audit.gate()
    (finding,) = result.findings
    assert (finding.check, finding.location.path) == ("deleted-evidence", repo.root / TUNED)
    assert {related.location.line for related in finding.related} == {8}
    assert result.exit_status() == 1


def test_a_deleted_experiment_is_reported(repo):
    repo.git("rm", "-rq", "study")
    assert repo.found() == [("deleted-evidence", "study/runs/base.jsonl", None)]


def test_a_verified_number_that_becomes_unchecked_is_reported(repo):
    repo.edit(README, "85.0% (34/40)", "85.0% (34/40) <!-- audit: none -->")
    assert repo.found() == [("lost-verification", README, 8)]


def test_only_touched_experiments_are_audited(repo):
    repo.add_experiment("other")
    repo.write("other/audit.toml", "version = 1")
    repo.commit()
    repo.write("study/train.py", "print()")
    assert (audit.gate().experiments, audit.gate().exit_status()) == ((), 0)
    repo.append(README, "\nMore words.\n")
    assert [experiment.root.name for experiment in audit.gate().experiments] == ["study"]


def test_a_write_up_with_no_results_near_it_passes(repo):
    repo.write("README.md", "# Lab\n\nWe are 99.5% sure.\n")
    assert audit.gate().exit_status() == 0


def test_gate_passes_reachable_results_that_no_number_quotes(repo):
    repo.write("other/README.md", "# Other\n")
    repo.write("other/runs/base.jsonl", repo.rows(7))
    assert audit.gate().exit_status() == 0


@pytest.mark.parametrize("how", ["comment", "manifest", "link"])
def test_a_claim_that_rests_on_another_experiments_file_is_audited(repo, how):
    comment = f" <!-- audit: ../{TUNED}::correct -->" if how == "comment" else ""
    repo.write("paper/README.md", f"# Paper\n\nThe tuned accuracy is 85.0%{comment} overall.\n")
    entry = f'[[claims]]\nreport = "README.md"\ntext = "accuracy is {{}}"\nsource = "../{TUNED}::correct"'
    repo.write("paper/audit.toml", "version = 1\n" + (entry if how == "manifest" else ""))
    if how == "link":
        (repo.root / "paper/tuned.jsonl").symlink_to(f"../{TUNED}")
    repo.commit()
    repo.write(TUNED, repo.rows(33))
    repo.edit(README, "85.0% (34/40)", "82.5% (33/40)")
    assert repo.found() == [("claim-mismatch", "paper/README.md", 3)]
