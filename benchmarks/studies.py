"""Generated experiments of any size, and the cost of a process, for the benchmarks of `audit check`."""

import csv
import json
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

AUDIT = str(Path(sys.executable).with_name("audit"))


@dataclass(frozen=True)
class Shape:
    rows: int = 200
    """Items for each arm."""
    arms: int = 4
    families: int = 5
    """The table has a row for each arm and a column for each family."""
    claims: int = 4
    """Sentences that compare two arms."""
    other_files: int = 0
    """Result files that the write-up does not mention."""
    run_folders: int = 0
    """The same, but each in a folder with an adapter's settings, under the same names."""
    long_csv: bool = False
    """All arms in one CSV file, in place of a JSON file each."""


class Cost(NamedTuple):
    wall: float
    processor: float
    megabytes: float
    """The peak of the largest process."""


def cost_of(*command: str | Path, cache: Path | None = None) -> Cost:
    environment = os.environ | ({"CLAIM_AUDIT_CACHE": str(cache)} if cache else {})
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"{command} ended with status {process.returncode}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e6)


def write_study(root: Path, shape: Shape, seed: int = 0) -> None:
    """In a process of its own, as the peak memory of this one would count for every command that it starts."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(_write_study, root, shape, seed).result()


def _write_study(root: Path, shape: Shape, seed: int) -> None:
    luck = random.Random(seed)
    (root / "runs").mkdir(parents=True)
    arms = {_name("arm", number): _rows(shape, luck) for number in range(shape.arms)}
    (root / "README.md").write_text(_report(arms, shape, luck))
    others = {_name("probe", number): _rows(shape, luck) for number in range(shape.other_files)}
    if shape.long_csv:
        with (root / "runs" / "results.csv").open("w", newline="") as stream:
            lines = [{"model": arm, **row} for arm, rows in arms.items() for row in rows]
            writer = csv.DictWriter(stream, list(lines[0]))
            writer.writeheader()
            writer.writerows(lines)
    for name, rows in (others if shape.long_csv else arms | others).items():
        summary = {"n": len(rows), "accuracy": _passed(rows) / len(rows)}
        stored = {"adapter": f"/lab/adapters/{name}", "summary": summary, "rows": rows}
        (root / "runs" / f"{name}.json").write_text(json.dumps(stored))
    for number in range(shape.run_folders):
        folder = root / "runs" / _name("run", number)
        (folder / "adapter").mkdir(parents=True)
        (folder / "adapter" / "adapter_config.json").write_text(json.dumps({"r": 8, "lora_alpha": 16}))
        stored = {"adapter": f"/lab/runs/{folder.name}/adapter", "rows": _rows(shape, luck)}
        (folder / "results.json").write_text(json.dumps(stored))


def _name(kind: str, number: int) -> str:
    """Letters, as digits in a name would be read as a setting."""
    return f"{kind}_" + "".join("bdfgklmnpr"[int(digit)] + "o" for digit in f"{number:04}")


def _rows(shape: Shape, luck: random.Random) -> list[dict]:
    rate, rows = luck.uniform(0.2, 0.8), []
    for item in range(shape.rows):
        gold, correct = 17 * item + 3, luck.random() < rate
        working = " ".join(f"Step {step} gives {luck.randrange(999)}." for step in range(1, 20))
        rows.append(
            {
                "id": f"item-{item}",
                "family": _name("kind", item % shape.families),
                "prompt": f"Problem {item}. " + "Work out the total, and show each step. " * 12,
                "response": f"{working} The answer is {gold + (not correct)}",
                "expected": str(gold),
                "correct": correct,
                "tokens": luck.randrange(80, 400),
            }
        )
    return rows


def _passed(rows: list[dict]) -> int:
    return sum(row["correct"] for row in rows)


def _score(rows: list[dict]) -> str:
    return f"{_passed(rows) / len(rows):.1%} ({_passed(rows)}/{len(rows)})"


def _report(arms: dict[str, list[dict]], shape: Shape, luck: random.Random) -> str:
    kinds = range(shape.families)
    table = [["Model", *(_name("kind", kind) for kind in kinds)], ["---"] * (shape.families + 1)]
    table += [[arm, *(_score(rows[kind :: shape.families]) for kind in kinds)] for arm, rows in arms.items()]
    sentences = []
    for _ in range(shape.claims):
        worse, better = sorted(luck.sample(list(arms), 2), key=lambda arm: _passed(arms[arm]))
        sentences.append(f"`{better}` reaches {_score(arms[better])} and beats `{worse}` at {_score(arms[worse])}.")
    return "\n\n".join(["# Results", "\n".join(f"| {' | '.join(line)} |" for line in table), *sentences]) + "\n"
