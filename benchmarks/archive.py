"""Builds a lab's archive from a few real experiments, and times it as `tree.py` does.

Run it as `python benchmarks/archive.py FOLDER`. Each experiment is copied twelve times, twice with eight times its
rows, and each write-up keeps its first 60% of lines. From 24 experiments of the public corpus, this gives about the
experiments, files, bytes and printed numbers of all 297. It needs about 2 GB of scratch space.
"""

import csv
import gzip
import json
import re
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

from tree import data_files, measure

COPIES, LARGE_COPIES, TIMES_THE_ROWS, LINES_KEPT = 12, 2, 8, 0.6
LEAST_ROWS = 40
ITEM_ID = re.compile(r"(?<!model)(^|_)id$|^file$")


def renamed(value: object, copy: int) -> object:
    return f"{value}_{copy}" if isinstance(value, str) else value + copy * 10**6 if type(value) is int else value


def repeated(rows: list[dict]) -> list[dict]:
    copies = range(1, TIMES_THE_ROWS) if len(rows) >= LEAST_ROWS else ()
    return rows + [{k: renamed(v, c) if ITEM_ID.search(k) else v for k, v in r.items()} for c in copies for r in rows]


def with_more_items(value: object) -> object:
    if isinstance(value, dict):
        return {key: with_more_items(member) for key, member in value.items()}
    rows = isinstance(value, list) and value and all(isinstance(row, dict) for row in value)
    return repeated(value) if rows and any(map(ITEM_ID.search, value[0])) else value


def enlarge(path: Path) -> None:
    opener, name = gzip.open if path.suffix == ".gz" else open, path.name.removesuffix(".gz")
    with opener(path, "rt", newline="") as stream:
        if name.endswith(".csv"):
            content = with_more_items(list(csv.DictReader(stream)))
        elif name.endswith(".jsonl"):
            content = repeated([json.loads(line) for line in stream if line.strip()])
        else:
            content = with_more_items(json.load(stream))
    if not content:
        return
    with opener(path, "wt", newline="") as stream:
        if name.endswith(".csv"):
            writer = csv.DictWriter(stream, list(content[0]))
            writer.writeheader()
            writer.writerows(content)
        else:
            stream.writelines(json.dumps(part) + "\n" for part in (content if name.endswith(".jsonl") else [content]))


def build(source: Path, tree: Path) -> None:
    csv.field_size_limit(1 << 30)
    for experiment in filter(Path.is_dir, source.iterdir()):
        for copy in range(COPIES):
            root = shutil.copytree(experiment, tree / f"{experiment.name}_{copy}")
            for report in root.rglob("*.md"):
                lines = report.read_bytes().splitlines(keepends=True)
                report.write_bytes(b"".join(lines[: round(LINES_KEPT * len(lines))]))
            for path in data_files(root) if copy < LARGE_COPIES else ():
                with suppress(ValueError, EOFError, csv.Error):  # a damaged file stays as it is
                    enlarge(path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as pool:
        # In a process of its own, as the peak memory of this one would count for every command that it starts.
        pool.submit(build, Path(sys.argv[1]), Path(scratch, "tree")).result()
        measure(Path(scratch, "tree"), Path(scratch, "cache"))
