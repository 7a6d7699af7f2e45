"""Grows an experiment tenfold in one respect at a time, and sets the cost of `audit check` against that before.

Run it as `python benchmarks/scaling.py [NAME...]`. Times are processor times of whole processes: the least of
three for the small experiment, and one run for the large.
The ratio is also given without start-up, the audit of a tiny experiment, which would hide growth.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from studies import AUDIT, Cost, Shape, cost_of, write_study

LIMIT = 12
GROWN = {
    "rows": (Shape(rows=5000), "rows"),
    "csv-rows": (Shape(rows=5000, long_csv=True), "rows"),
    "files": (Shape(rows=40, other_files=300), "other_files"),
    "folders": (Shape(rows=20, run_folders=100), "run_folders"),
    "arms": (Shape(rows=100, arms=40), "arms"),
    "csv-arms": (Shape(rows=100, arms=40, long_csv=True), "arms"),
    "claims": (Shape(claims=300), "claims"),
    "cells": (Shape(rows=2000, arms=20, families=15), "families"),
}


def audit_cost(shape: Shape, repeats: int = 3) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        write_study(Path(folder), shape)
        costs = [cost_of(AUDIT, "check", folder, "--no-cache", "--format", "json") for _ in range(repeats)]
    return min(costs, key=lambda cost: cost.processor)


def main() -> None:
    start_up = audit_cost(Shape(rows=10)).processor
    print(f"start-up {start_up:.2f} s; the limit for each ratio is {LIMIT}")
    for name in sys.argv[1:] or GROWN:
        shape, field = GROWN[name]
        small, large = audit_cost(shape), audit_cost(replace(shape, **{field: 10 * getattr(shape, field)}), 1)
        net = (large.processor - start_up) / max(small.processor - start_up, 0.01)
        print(
            f"{name:<9} {small.processor:5.2f} s to {large.processor:6.2f} s: {large.processor / small.processor:5.1f} "
            f"times, {net:5.1f} without start-up; {small.megabytes:4.0f} MB to {large.megabytes:4.0f} MB: "
            f"{large.megabytes / small.megabytes:.1f} times"
        )


if __name__ == "__main__":
    main()
