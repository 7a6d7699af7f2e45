"""Counts wrong verdicts over merges that PEFT made on a GPU, and those on which the CPU and the GPU disagree.

python benchmarks/weights_gpu_grid.py [--variants lora dora] [--dtypes bf16] [--sizes 1e-2 1e-5] [--jobs 8]

Each merge is made with TF32 off and on, and audited under the same setting. The audits run in this process, because
starting CUDA for each would take most of the time.
"""

import argparse
import itertools
import json
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from weights_grid import grid, tally

from audit.engine.weights import weights
from audit.render import render


def verdicts(report: dict) -> list[tuple[str, str]]:
    return [(module["verdict"], module["cause"]) for module in report["modules"]]


def measure(setting: tuple[float, str, str, bool, str]) -> Counter[str]:
    from weights import gpu

    size, dtype, variant, tf32, device = setting
    total: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder, gpu.tf32(tf32):
        shop = grid.Workshop(Path(folder), variant, dtype, size, device=device)
        for way in grid.RIGHT + grid.FAULTS:
            case, (target, *_) = grid.prepare(shop, way)
            results = [
                weights(target, shop.base, case.adapters, candidates=case.candidates, device=place)
                for place in ("cpu", device)
            ]
            here, there = (json.loads(render(result, "json")) for result in results)
            label = f"{size:g} {dtype} {variant} {way}{' TF32' * tf32}:"
            total.update(tally(shop, case, target, there, results[1].exit_status(), label))
            differing = [pair for pair in zip(verdicts(here), verdicts(there), strict=True) if pair[0] != pair[1]]
            total["other verdicts or causes on the CPU"] += len(differing)
            if differing:
                print(label, "the CPU and the GPU say", differing[0], flush=True)
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variants", nargs="+", default=list(grid.VARIANTS))
    parser.add_argument("--dtypes", nargs="+", default=list(grid.DTYPES))
    parser.add_argument("--sizes", nargs="+", type=float, default=[1e-2, 1e-5])
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        for size in options.sizes:
            settings = list(
                itertools.product([size], options.dtypes, options.variants, (False, True), [options.device])
            )
            totals: dict[bool, Counter[str]] = defaultdict(Counter)
            for setting, total in zip(settings, pool.map(measure, settings), strict=True):
                totals[setting[3]].update(total)
            for tf32, total in totals.items():
                counts = ", ".join(f"{int(count)} {name}" for name, count in total.items())
                print(f"relative update {size:g}, TF32 {'on' if tf32 else 'off'}: {counts}", flush=True)


if __name__ == "__main__":
    main()
