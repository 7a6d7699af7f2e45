"""`audit check` of one experiment without the cache, against a process that only parses its files.

Usage: python benchmarks/one_experiment.py FOLDER
"""

import subprocess
import sys
import time
from pathlib import Path

REPEATS = 7
PARSE = """
import csv, json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*"):
    if path.suffix == ".json":
        json.loads(path.read_bytes())
    elif path.suffix == ".jsonl":
        [json.loads(line) for line in path.open() if line.strip()]
    elif path.suffix == ".csv":
        list(csv.reader(path.open(newline="")))
"""


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
    return time.perf_counter() - start


if __name__ == "__main__":
    audit = str(Path(sys.executable).with_name("audit"))
    commands = {
        "parse only": [sys.executable, "-c", PARSE, sys.argv[1]],
        "audit check": [audit, "check", sys.argv[1], "--no-cache"],
        "audit --help": [audit, "--help"],
    }
    rounds = [[seconds(command) for command in commands.values()] for _ in range(REPEATS)]
    medians = [sorted(times)[REPEATS // 2] for times in zip(*rounds, strict=True)]
    for name, median in zip(commands, medians, strict=True):
        print(f"{name:<13}{median:6.2f} s  {median / medians[0]:5.1f} times the parse")
