"""The paths that only large files take give what small files give."""

import json
import subprocess
import sys
import tracemalloc

import pytest

from audit.errors import AuditError, UnreadableError
from audit.readers import reader
from audit.readers.formats import delimited


def _fields_and_lines(path):
    table = reader.read_file(path).tables[0].table
    return table.fields, list(table.lines)


@pytest.fixture
def small_blocks(monkeypatch):
    def shrink():
        monkeypatch.setattr(delimited, "_BLOCK_BYTES", 50)
        monkeypatch.setattr(delimited, "_BLOCK_ROWS", 40)

    return shrink


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("last", ["plain", '"quoted, and\nbroken"'])
def test_a_csv_file_is_the_same_in_blocks(tmp_path, small_blocks, ending, last):
    rows = [f"q{at},{at % 3 == 0},{at / 8},{last if at == 99 else 'é'}" for at in range(100)]
    (tmp_path / "a.csv").write_bytes(ending.join(["id,correct,score,note", *rows, "", ""]).encode())
    whole = _fields_and_lines(tmp_path / "a.csv")
    small_blocks()
    assert _fields_and_lines(tmp_path / "a.csv") == whole
    assert (whole[0]["score"][99], whole[1][99]) == (12.375, 101)


def test_a_short_row_in_a_later_block_is_named(tmp_path, small_blocks):
    (tmp_path / "a.csv").write_text("id,correct\n" + "".join(f"q{at},1\n" for at in range(100)) + "q100")
    small_blocks()
    with pytest.raises(UnreadableError, match=":102: it is cut off"):
        reader.read_file(tmp_path / "a.csv")


@pytest.fixture
def paged(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "KEPT_WHOLE_BYTES", 0)
    rows = [{"id": at, "token_ids": [at] * 300, "judge": {"correct": at % 2 == 0}} for at in range(10)]
    (path := tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return reader.Library([path]).read(path).tables[0].table


def test_nested_values_come_back_when_asked_for(paged):
    assert paged.column("token_ids").values[3] == [3] * 300
    assert list(paged.fields["judge"])[1] == {"correct": False}


def test_a_file_that_changed_meanwhile_is_not_read_again(paged):
    paged.location.path.write_text('{"id": 0}')
    assert paged.column("judge.correct").numbers.sum() == 5
    with pytest.raises(AuditError, match="changed while it was being audited"):
        paged.column("token_ids").values[3]


def _read_as_large(path, rows, monkeypatch):
    path.write_text("\n".join(map(json.dumps, rows)))
    monkeypatch.setattr(reader, "KEPT_WHOLE_BYTES", 0)
    return reader.Library([path]).read(path)


def _episode(at):
    turns = [{"ok": True, "policy": {"token_ids": list(range(1000 + at, 1400 + at))}}] * 3
    return {"id": at, "correct": at % 2 == 0, "turns": turns, "cases": [{"input": at}]}


def test_token_ids_are_let_go_while_a_large_file_is_read(tmp_path, monkeypatch):
    rows, path = list(map(_episode, range(1000))), tmp_path / "a.jsonl"
    _read_as_large(path, rows, monkeypatch)
    tracemalloc.start()
    table = reader.Library([path]).read(path).tables[0].table
    assert table.column("cases").values[7] == [{"input": 7}]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * path.stat().st_size  # kept whole, they take seven times their size
    assert list(table.column("turns").values) == [row["turns"] for row in rows]


@pytest.mark.parametrize("within", [False, True])
def test_long_lists_that_are_evidence_are_kept_in_a_large_file(tmp_path, monkeypatch, within):
    rows = [{"id": at, "scores": [at % 2] * 99 + [1], "token_ids": [at] * 99} for at in range(10)]
    arms = [{"arm": arm, "n": 10, "accuracy": 0.505, "rows": rows} for arm in ("base", "tuned")]
    file = _read_as_large(tmp_path / "a.jsonl", arms if within else rows, monkeypatch)
    table = file.tables[-1].table
    assert table.column("scores[]").numbers.sum() == 505
    assert table.column("token_ids").values[3] == [3] * 99


@pytest.mark.parametrize("margin", ["header", "footer"])
def test_long_lists_above_and_below_the_items_are_kept_in_a_large_file(tmp_path, monkeypatch, margin):
    shots, held_out = [list(range(80))] * 2, {"task_ids": [f"t{at}" for at in range(99)], "correct": [0, 1, 1] * 33}
    rows = list(map(_episode, range(30)))
    rows = [{"config": {"fewshot": shots}}, *rows] if margin == "header" else [*rows, {"heldout": held_out}]
    file = _read_as_large(tmp_path / "a.jsonl", rows, monkeypatch)
    if margin == "header":
        assert file.settings["config.fewshot"].value == shots
    else:
        assert [rows.table.column("correct").numbers.sum() for rows in file.tables] == [66, 15]
    assert file.tables[-1].table.column("cases").values[7] == [{"input": 7}]


UNDER_A_CAP = """
import pathlib, resource, sys
from audit.readers.reader import read_file, readers_for
path = pathlib.Path(sys.argv[1])
readers_for(path)
cap = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + (int(sys.argv[2]) << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    print(read_file(path).tables[0].table.size)
except Exception as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(("megabytes", "says"), [(50, "there is not enough memory to read it"), (250, "20000")])
def test_a_file_is_read_or_refused_under_a_cap_on_memory(tmp_path, name, megabytes, says):
    rows = [json.dumps({"id": at, "correct": True, "token_ids": list(range(1000, 1100))}) for at in range(20_000)]
    (tmp_path / name).write_text("\n".join(rows) if name == "a.jsonl" else f"[{','.join(rows)}]")
    command = [sys.executable, "-c", UNDER_A_CAP, tmp_path / name, str(megabytes)]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.endswith(f"{says}\n")


def test_json_lines_are_the_same_in_blocks(tmp_path, monkeypatch):
    rows = [{"id": at, "correct": True, **({"early": 1} if at < 9 else {"late": at})} for at in range(40)]
    (tmp_path / "a.jsonl").write_text("\n\n".join(map(json.dumps, rows)) + "\n" * 300)
    whole = _fields_and_lines(tmp_path / "a.jsonl")
    monkeypatch.setattr(reader, "_BLOCK_BYTES", 100)
    assert _fields_and_lines(tmp_path / "a.jsonl") == whole
    assert (whole[0]["late"][8:10], whole[0]["early"][8:10], whole[1][-1]) == ([None, 9], [1, None], 79)
