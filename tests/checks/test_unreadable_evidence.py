import gzip

import pytest
from experiments import Study, errors, verdicts, write_json

import audit

PACKED = gzip.compress(b'{"id": 1, "correct": true}\n' * 5000)


@pytest.mark.parametrize(
    ("name", "content", "line", "says"),
    [
        ("cut.json", b'{"rows": [\n{"id": 1},\n{"id"', 3, "cut off"),
        ("bad.json", b'{"a": 1,\n "b": oops}', 2, "not valid JSON"),
        ("cut.jsonl", b'{"id": 1}\n\n{"id": 2, "corr', 3, "cut off"),
        ("stray.jsonl", b'{"id": 1}\n7\n', 2, "not an object"),
        ("short.csv", b"id,correct,tokens\n1,1,5\n2,0,6\n3,1", 4, "cut off"),
        ("long.csv", b"id,correct\n1,1\n2,0,9\n3,1\n4,1\n", 3, "3 cells"),
        ("quote.csv", b'id,text\n1,a\n2,"never closed\n', 3, "cut off"),
        ("twice.csv", b"id,score,score\n1,1,0\n", 1, "two columns"),
        ("latin.csv", b"id,text\n1,caf\xe9\n", 2, "UTF-8"),
        ("pointer.json", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", 1, "git lfs pull"),
        ("deep.json", b"[" * 100_000, 1, "limit of 200 levels"),
        ("cut.jsonl.gz", PACKED[:-30], None, "gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named_with_its_place_and_the_rest_is_audited(tmp_path, name, content, line, says):
    Study(tmp_path).write_table(f"The rows are in `{name}`.")
    (tmp_path / name).write_bytes(content)
    result = audit.check(tmp_path)
    (error,) = errors(result)
    assert (error.check, error.location.path.name) == ("unreadable-evidence", name)
    assert line in (None, error.location.line)
    assert says in error.message
    assert {verdict for _, verdict in verdicts(result)} == {"verified"}


def test_an_empty_file_is_listed_but_is_no_error(tmp_path):
    Study(tmp_path)
    (tmp_path / "empty.jsonl").touch()
    result = audit.check(tmp_path)
    assert not errors(result)
    assert "empty.jsonl" in [skipped.path.name for skipped in result.skipped]


def test_a_missing_path_does_not_stop_the_others(tmp_path):
    result = audit.check(Study(tmp_path / "study").root, tmp_path / "absent.json")
    assert [error.location.path.name for error in errors(result)] == ["absent.json"]
    assert result.claims


def test_a_link_out_of_the_audited_folder_is_not_read(tmp_path):
    study = Study(tmp_path / "study")
    (tmp_path / "secret.json").write_text("not JSON")
    (study.root / "link.json").symlink_to(tmp_path / "secret.json")
    (study.root / "loop.json").symlink_to(study.root / "loop.json")
    result = audit.check(study.root)
    assert not errors(result)
    assert {"link.json", "loop.json"} <= {skipped.path.name for skipped in result.skipped}


LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\n"


def get_unreadable_severity(directory, name, content="{cut", *, named=False):
    """Write `content` to `name` in `directory`, and return the severity of its finding."""
    path = directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    result = audit.check(path if named else directory)
    (finding,) = [finding for finding in result.findings if finding.check == "unreadable-evidence"]
    assert path in [skipped.path for skipped in result.skipped]
    return finding.severity


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("runs/extra.json", "{cut", "warning"),
        ("old_scores.csv", LFS_POINTER, "warning"),
        ("extra.jsonl", '{"id": 1, "correct": tr', "warning"),
        ("web/tsconfig.app.json", "{ // comment", "note"),
        ("runs/train_log.csv", LFS_POINTER, "note"),
        ("data/reviews.csv", LFS_POINTER, "note"),
    ],
)
def test_unreferenced_file_is_warning_or_note(tmp_path, name, content, expected):
    Study(tmp_path)
    assert get_unreadable_severity(tmp_path, name, content) == expected
    assert get_unreadable_severity(tmp_path, name, content, named=True) == "error"


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("See [the rows](runs/extra.json).", "runs/extra.json", "error"),
        ("See `runs/my_extra.json`.", "runs/extra.json", "warning"),
        ("Edit `config.json` to train.", "config.json", "note"),
        ("The pruned model scores 41.3%.", "runs/pruned.json", "error"),
        ("The pruned model is next. A person scores 41.3%.", "runs/pruned.json", "warning"),
    ],
)
def test_file_that_write_up_rests_on_is_error(tmp_path, text, name, expected):
    Study(tmp_path).write_table(text)
    assert get_unreadable_severity(tmp_path, name) == expected


@pytest.mark.parametrize(("arm", "expected"), [("pruned", "error"), ("other", "warning")])
def test_file_with_stored_summary_is_error(tmp_path, arm, expected):
    Study(tmp_path)
    write_json(tmp_path / "summary.json", {arm: {"accuracy": 0.413}})
    assert get_unreadable_severity(tmp_path, "runs/pruned.json") == expected


@pytest.mark.parametrize(("pattern", "expected"), [("extra/*.json", "error"), ("runs/*.json", "note")])
def test_file_under_manifest_requirement_is_error(tmp_path, pattern, expected):
    Study(tmp_path)
    (tmp_path / "audit.toml").write_text(f'version = 1\n[[requirements]]\npath = "{pattern}"\nfields = ["seed"]\n')
    assert get_unreadable_severity(tmp_path, "extra/one.json") == expected


@pytest.mark.parametrize(("directory", "expected"), [("pilot", "error"), ("full", "warning")])
def test_summary_of_namesake_in_other_directory_does_not_count(tmp_path, directory, expected):
    write_json(tmp_path / "runs" / "full" / "ablation.json", {"seed": 1})
    write_json(tmp_path / "runs" / directory / "summary.json", {"ablation": {"accuracy": 0.413}})
    assert get_unreadable_severity(tmp_path, "runs/pilot/ablation.json") == expected
