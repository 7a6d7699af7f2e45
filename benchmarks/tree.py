"""Times `audit check` on a tree of experiments, beside one process that parses the same files with `json` and `csv`.

Run it as `python benchmarks/tree.py [FOLDER]`. Without a folder it generates 24 experiments of unequal sizes.
Times are those of whole processes, with their workers.
"""

import csv
import gzip
import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from studies import AUDIT, Shape, cost_of, write_study

SUFFIXES = (".json", ".jsonl", ".csv")


def data_files(tree: Path) -> list[Path]:
    return [path for path in tree.rglob("*") if path.name.removesuffix(".gz").endswith(SUFFIXES) and path.is_file()]


def parse(tree: Path) -> None:
    csv.field_size_limit(1 << 30)
    for path in data_files(tree):
        opener, name = gzip.open if path.suffix == ".gz" else open, path.name.removesuffix(".gz")
        with suppress(ValueError, EOFError, csv.Error), opener(path, "rt", encoding="utf-8-sig", newline="") as stream:
            if name.endswith(".csv"):
                list(csv.reader(stream))
            elif name.endswith(".jsonl"):
                [json.loads(line) for line in stream if line.strip()]
            else:
                json.load(stream)


def measure(tree: Path, cache: Path) -> None:
    files = data_files(tree)
    print(f"{len(files):,} data files, {sum(path.stat().st_size for path in files) / 1e6:,.0f} MB")
    check = (AUDIT, "check", tree, "--format", "json")
    cost_of(sys.executable, __file__, "--parse", tree)  # so that every run finds the files in the system's cache
    costs = {
        "parsing": cost_of(sys.executable, __file__, "--parse", tree),
        "one process": cost_of(*check, "--no-cache", "--jobs", "1"),
        "first run": cost_of(*check, cache=cache),
        "second run": cost_of(*check, cache=cache),
    }
    for name, cost in costs.items():
        unit = "first run" if name == "second run" else "parsing"
        print(
            f"{name:<12} {cost.wall:6.2f} s, {cost.wall / costs[unit].wall:5.2f} times the {unit}; processor "
            f"{cost.processor:6.2f} s, {cost.processor / costs[unit].processor:5.2f} times; {cost.megabytes:.0f} MB"
        )


def main() -> None:
    if sys.argv[1:2] == ["--parse"]:
        parse(Path(sys.argv[2]))
        return
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(sys.argv[1]) if sys.argv[1:] else Path(scratch, "tree")
        for number in () if sys.argv[1:] else range(24):
            shape = Shape(rows=500 * (1 + number % 8), arms=6, other_files=number % 5, long_csv=number % 4 == 0)
            write_study(tree / f"study_{number}", shape, seed=number)
        measure(tree, Path(scratch, "cache"))


if __name__ == "__main__":
    main()
