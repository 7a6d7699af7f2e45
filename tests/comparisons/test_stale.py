import hashlib
import subprocess

import pytest


@pytest.fixture
def git(tmp_path):
    def call(*arguments):
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        return subprocess.run(
            ["git", *author, *arguments], cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout

    call("init")
    return call


@pytest.fixture
def commit(git):
    def commit_all(subject):
        git("add", ".")
        git("commit", "-m", subject)
        return git("rev-parse", "HEAD")[:8]

    return commit_all


@pytest.mark.parametrize(
    "text",
    ["The base model gets 125/164 correct.", "It stands at 76.2%.", "| arm | correct |\n|-|-|\n| base | 0.762 |"],
)
def test_evidence_overwritten_after_the_sentence(run, write, commit, found, text):
    run("study/runs/base.json", range(125), 164, max_new_tokens=512)
    write("study/README.md", f"# Study\n\n{text}\n")
    other = write("notes.md", "# Notes\n\nWe start from 76.2%.\n")
    commit("Write up")
    assert not found("stale-evidence")
    run("study/runs/base.json", range(147), 164, max_new_tokens=9216)
    assert "has uncommitted changes" in found("stale-evidence")[0].message
    overwritten = commit("Run again")
    (finding,) = found("stale-evidence")
    assert overwritten in finding.message and "147/164" in finding.message
    assert "changed with it: max_new_tokens 512 → 9216" in finding.notes
    assert other in [related.location.path for related in finding.related]


def test_an_updated_or_later_sentence_is_not_stale(run, write, commit, found):
    run("base", range(125), 164)
    write("README.md", "# Study\n\nThe base model gets 125/164 correct.\n")
    commit("Write up")
    run("base", range(147), 164)
    write("README.md", "# Study\n\nThe base model gets 147/164 correct.\n\nAn earlier run had 125/164.\n")
    commit("Run again")
    assert not found("stale-evidence")


@pytest.mark.parametrize(
    "layout",
    [
        lambda name, digest: {"dataset": {"path": name, "sha256": digest}},
        lambda name, digest: {"data": name, "data_sha256": digest},
        lambda name, digest: {"hashes": {name: digest}},
        lambda name, digest: {"files": [{"path": name, "sha256": digest}]},
    ],
)
def test_a_hash_that_holds_only_for_an_earlier_version(write, commit, found, layout):
    data = write("data/items.jsonl", [{"id": 1}])
    write("runs/receipt.json", layout("data/items.jsonl", hashlib.sha256(data.read_bytes()).hexdigest()))
    recorded = commit("Record")
    assert not found("stale-evidence")
    write("data/items.jsonl", [{"id": 2}])
    changed = commit("Regenerate")
    (finding,) = found("stale-evidence")
    assert (finding.severity, recorded in finding.message, changed in finding.message) == ("warning", True, True)


def test_a_hash_of_no_known_version_is_a_note_and_one_of_a_namesake_is_nothing(write, found):
    write("data/items.jsonl", [{"id": 1}])
    write("runs/receipt.json", {"data": "data/items.jsonl", "data_sha256": "0" * 64})
    assert [finding.severity for finding in found("stale-evidence")] == ["note"]
    write("runs/receipt.json", {"data": "/lab/other_study/data/items.jsonl", "data_sha256": "0" * 64})
    assert not found("stale-evidence")


def test_the_repositorys_configuration_runs_nothing(run, write, git, commit, found, tmp_path):
    run("base", range(125), 164)
    write("README.md", "# Study\n\nThe base model gets 125/164 correct.\n")
    write(".gitattributes", "* filter=marker diff=marker\n")
    commit("Write up")
    run("base", range(147), 164)
    for key in ("core.fsmonitor", "filter.marker.clean", "filter.marker.smudge", "diff.marker.textconv", "core.pager"):
        git("config", key, f"touch {tmp_path / 'ran'} #")
    assert found("stale-evidence")
    assert not (tmp_path / "ran").exists()
