"""Time `audit gate` in fresh clones of a repository of experiments, one of which has changed.

    python benchmarks/gate.py FOLDER_OF_EXPERIMENTS

Each experiment in turn gets a branch that moves every line of its README. That must introduce nothing.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

AUDIT = str(Path(sys.executable).with_name("audit"))
RUNS = 2


def git(folder: Path, *arguments: str) -> None:
    identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0")
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def timed(folder: Path, *arguments: str) -> tuple[float, int]:
    start = time.perf_counter()
    status = subprocess.run([AUDIT, *arguments], cwd=folder, capture_output=True).returncode
    return time.perf_counter() - start, status


def gate_in_fresh_clone(origin: Path, branch: str) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as clone:
        git(origin, "clone", "--branch", branch, ".", clone)
        return timed(Path(clone), "gate", "--strict")


def main(experiments: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        origin = Path(shutil.copytree(experiments, Path(scratch, "origin")))
        git(origin, "init", "--initial-branch=main")
        git(origin, "add", "--all")
        git(origin, "commit", "--message=experiments")
        gates, ratios = [], []
        print(f"{'changed experiment':<50} gate s  check s  exit")
        for readme in sorted(origin.glob("*/README.md")):
            name = readme.parent.name
            git(origin, "switch", "--create", name)
            readme.write_bytes(b"A new first line.\n\n" + readme.read_bytes())
            git(origin, "commit", "--all", "--message=change")
            git(origin, "switch", "main")
            gate, status = min(gate_in_fresh_clone(origin, name) for _ in range(RUNS))
            check, _ = min(timed(origin, "check", "--no-cache", name) for _ in range(RUNS))
            gates.append(gate)
            ratios.append(gate / check)
            print(f"{name:<50} {gate:6.2f} {check:8.2f} {status:5}", flush=True)
        whole, _ = timed(origin, "check")
    print(f"gate: median {statistics.median(gates):.2f} s, slowest {max(gates):.2f} s")
    print(f"under 2 s: {sum(gate < 2 for gate in gates)} of {len(gates)}")
    print(f"median ratio to `audit check` of that experiment: {statistics.median(ratios):.2f}")
    print(f"`audit check` of the whole tree: {whole:.1f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
