"""Refusals, and what an interruption leaves behind."""

import gzip
import json
import os
import signal
import subprocess
import sys
import tracemalloc

import pytest

from audit.errors import UnreadableError
from audit.readers import content
from audit.readers.reader import read_file

REFUSED = {
    "twice.json": ('{"q1": {"correct": true},\n "q1": {"correct": false}}', 'twice.json:2.*repeats the key "q1"'),
    "twice.jsonl": ('{"id": 1}\n{"id": 2, "ok": 1, "ok": 0}', 'twice.jsonl:2.*repeats the key "ok"'),
    "comma.tsv": ("id\tx\na\t900\nb\t1,250", "comma.tsv:3: the comma in `1,250`"),
    "deep.json": ('{"a":' * 300 + "1" + "}" * 300, "limit of 200 levels"),
    "wide.csv": ("\n".join(",".join(f"{row}{at}" for at in range(20_001)) for row in "ab"), "20,000 columns"),
    "sparse.jsonl": ("\n".join(json.dumps({f"q{at}": True}) for at in range(2000)), "share too few"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(tmp_path, name):
    (tmp_path / name).write_text(REFUSED[name][0])
    with pytest.raises(UnreadableError, match=REFUSED[name][1]):
        read_file(tmp_path / name)


@pytest.mark.parametrize("text", ['{"seed": 1, "seed": 1}', '{"a":' * 199 + "1" + "}" * 199], ids=len)
def test_a_file_just_within_the_rules_is_read(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    assert [value.number for value in read_file(tmp_path / "a.json").values] == [1]


def test_a_file_past_the_size_limit_is_not_opened(tmp_path):
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(content.MAX_BYTES + 1)
    with pytest.raises(UnreadableError, match="limit of 2 GiB"):
        read_file(tmp_path / "a.json")


def test_a_stream_past_the_limit_is_refused_without_being_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(content, "_UNPACKED_ON_TRUST", 1 << 20)
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(b" " * (1 << 20)) * 32)
    assert len(content.read_bytes(tmp_path / "a.json.gz")) == 32 << 20
    monkeypatch.setattr(content, "MAX_BYTES", 30 << 20)
    tracemalloc.start()
    with pytest.raises(UnreadableError, match="unpacks past"):
        content.read_bytes(tmp_path / "a.json.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_a_line_past_the_limit_is_named(tmp_path, monkeypatch, name):
    (tmp_path / name).write_text('{"id": 1}\n' * 5 + '{"id": 12345}\n{"id": 1}\n')
    monkeypatch.setattr(content, "MAX_LINE_BYTES", 13)
    assert read_file(tmp_path / name).tables
    monkeypatch.setattr(content, "MAX_LINE_BYTES", 12)
    with pytest.raises(UnreadableError, match=":6: this line is longer"):
        read_file(tmp_path / name)


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.json")
    with pytest.raises(UnreadableError, match="not a regular file"):
        read_file(tmp_path / "a.json")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_while_writing_leaves_the_old_file_and_nothing_else(tmp_path, number):
    (tmp_path / "out.txt").write_text("old")
    script = (
        "import shutil, signal, audit.cli; signal.signal(signal.SIGINT, signal.default_int_handler); "
        f"shutil.copymode = lambda *_: signal.raise_signal({int(number)}); audit.cli.main()"
    )
    command = [sys.executable, "-c", script, "check", "--no-cache", "--output", "out.txt"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (process.returncode, process.stderr.strip()) == (128 + number, "")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.txt": "old"}
