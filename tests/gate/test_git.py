"""Which trees the gate compares, and that it leaves the repository alone."""

import hashlib
import os

import pytest

import audit
from audit.render import render

README, TUNED = "study/README.md", "study/runs/tuned.jsonl"
WRONG_CELL = [("claim-mismatch", README, 8)]


def test_the_base_is_the_merge_base_not_the_tip(repo):
    repo.add_old_fault()
    repo.git("branch", "change")
    repo.edit(README, "87.5% (35/40)", "85.0% (34/40)")
    repo.commit()
    repo.git("switch", "-q", "change")
    repo.append(README, "\nMore words.\n")
    assert repo.found() == repo.found("main") == []
    assert repo.found("HEAD~1") == WRONG_CELL


def test_staged_reads_the_index_and_not_the_working_tree(repo):
    clean = repo.read(README)
    repo.edit(README, "85.0% (34/40)", "87.5% (35/40)")
    assert repo.found(staged=True) == []
    repo.git("add", README)
    repo.write(README, clean)
    assert (repo.found(), repo.found(staged=True)) == ([], WRONG_CELL)
    assert "8 | | tuned | 87.5% (35/40) |" in render(audit.gate(staged=True))


def test_the_first_commit_is_gated_too(repo):
    repo.git("update-ref", "-d", "HEAD")
    repo.edit(README, "85.0% (34/40)", "87.5% (35/40)")
    repo.git("add", README)
    assert repo.found(staged=True) == WRONG_CELL


def test_ignored_files_are_no_part_of_a_change(repo):
    repo.write("study/scratch.json", "{")
    assert repo.found() == [("unreadable-evidence", "study/scratch.json", 1)]
    repo.write(".gitignore", "scratch.json")
    assert repo.found() == []


def test_paths_are_spelled_from_the_working_directory(repo, monkeypatch):
    repo.write(TUNED, repo.rows(33))
    monkeypatch.chdir("study/runs")
    text = render(audit.gate())
    assert "--> ../README.md:8:11" in text
    assert "evidence: tuned.jsonl, correct" in text
    assert "file=study/README.md," in render(audit.gate(), "github")


@pytest.mark.parametrize("staged", [False, True])
def test_nothing_in_the_repository_is_written_and_nothing_of_it_runs(repo, tmp_path, staged):
    repo.write(".gitattributes", "* filter=a=b diff=probe")
    repo.commit()
    repo.write(TUNED, repo.rows(33))
    repo.git("mv", "study/runs", "study/results")
    repo.git("add", "-A")
    marker = tmp_path / "ran"
    for key in ("filter.a=b.clean", "filter.a=b.smudge", "diff.probe.textconv", "diff.external", "core.fsmonitor"):
        repo.git("config", key, f"touch {marker}; cat")
    os.utime(repo.root / README, (1, 1))

    def state():
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in repo.root.rglob("*") if path.is_file()}

    before = state()
    assert repo.found(staged=staged) == WRONG_CELL
    assert state() == before
    assert not marker.exists()


def test_a_link_out_of_the_repository_is_not_followed(repo, tmp_path):
    (tmp_path / "outside.json").write_text("{")
    (repo.root / "study/outside.json").symlink_to("../../outside.json")
    result = audit.gate()
    assert result.findings == ()
    assert "leads to no file in the repository" in result.skipped[0].reason


def test_files_in_git_lfs_are_read_from_its_store(repo):
    content = repo.read(TUNED)
    digest = hashlib.sha256(content.encode()).hexdigest()
    repo.write(f".git/lfs/objects/{digest[:2]}/{digest[2:4]}/{digest}", content)
    repo.write(TUNED, f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(content)}\n")
    repo.commit()
    repo.edit(README, "85.0% (34/40)", "87.5% (35/40)")
    assert repo.found() == WRONG_CELL


def test_a_shallow_clone_gets_the_remedy_and_no_pass(repo, cli, tmp_path):
    repo.add_old_fault()
    repo.git("clone", "-q", "--depth=1", repo.root.as_uri(), str(tmp_path / "shallow"))
    done = cli("gate", cwd=tmp_path / "shallow")
    assert (done.status, done.out) == (2, "")
    assert "git fetch --unshallow" in done.err


@pytest.mark.parametrize("since", ["nowhere", "--all", "", "HEAD:study"])
def test_an_unknown_ref_gets_the_remedy(repo, since):
    with pytest.raises(audit.AuditError, match=r"knows no commit.*git fetch"):
        audit.gate(since)


def test_without_a_default_branch_or_a_repository_it_says_what_to_do(repo, tmp_path, monkeypatch):
    repo.git("branch", "-m", "work")
    with pytest.raises(audit.AuditError, match="--since"):
        audit.gate()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(audit.AuditError, match="no git repository"):
        audit.gate()
