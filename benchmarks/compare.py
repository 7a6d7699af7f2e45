"""Times `audit compare` on a long CSV, beside parsing it with `csv` and, if it is installed, `errorbars compare`.

Run it as `python benchmarks/compare.py`. Times are whole processes; ours are the median of three.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

PEER_UP_TO = 50_000
PARSE = "import csv, sys; list(csv.reader(open(sys.argv[1], newline='')))"


def write_scores(path: Path, pairs: int, *, binary: bool) -> None:
    random = np.random.default_rng(0)
    with path.open("w") as file:
        file.write("question_id,model,score\n")
        for model, rate in (("a", 0.60), ("b", 0.61)):
            scores = (random.random(pairs) < rate).astype(int) if binary else random.beta(rate, 0.4, pairs).round(4)
            file.writelines(f"q{item},{model},{score}\n" for item, score in enumerate(scores.tolist()))


def seconds(*command: str, repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    audit, peer = str(Path(sys.executable).with_name("audit")), shutil.which("errorbars")
    for pairs, binary in ((50_000, True), (1_000_000, True), (1_000_000, False)):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "scores.csv")
            write_scores(path, pairs, binary=binary)
            ours = seconds(audit, "compare", f"{path}::a", f"{path}::b")
            line = f"{pairs:>9,} {'binary' if binary else 'real'} pairs: {ours:.2f} s"
            line += f", {ours / seconds(sys.executable, '-c', PARSE, str(path)):.1f} times the parsing"
            if peer and pairs <= PEER_UP_TO:
                theirs = seconds(peer, "compare", str(path), repeats=1)
                line += f"; errorbars {theirs:.1f} s, {theirs / ours:.0f} times as long"
            print(line)


if __name__ == "__main__":
    main()
