"""Counts wrong verdicts of the installed `audit weights` over variants, faults, types and sizes of update.

python benchmarks/weights_grid.py [--variants lora dora] [--dtypes bf16] [--sizes 1e-2 1e-5] [--seed 0]
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from audit.weights.hub_kernels import refuse_hub_kernels

refuse_hub_kernels()
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from weights import grid  # noqa: E402

AUDIT = Path(sys.executable).with_name("audit")


def measure(shop: grid.Workshop, way: str, label: str) -> Counter[str]:
    case, arguments = grid.prepare(shop, way)
    process = subprocess.run([AUDIT, "weights", *arguments, "--format", "json"], capture_output=True, text=True)
    if not process.stdout:
        raise SystemExit(f"{label}: {process.stderr}")
    return tally(shop, case, arguments[0], json.loads(process.stdout), process.returncode, label)


def tally(shop: grid.Workshop, case: grid.Case, target: Path, report: dict, status: int, label: str) -> Counter[str]:
    wrong = grid.wrong_verdicts(shop, case, target, report["modules"])
    messages = [finding["message"] for finding in report["findings"]]
    outcome = {
        "audits": 1,
        "verdicts": len(report["modules"]),
        "wrong verdicts": len(wrong),
        "undecidable": sum(module["verdict"] == "undecidable" for module in report["modules"]),
        "right merges": case.says is None,
        "right merges verified": case.says is None and report["verified"],
        "right merges accused": case.says is None and bool(messages),
        "faults": case.says is not None,
        "faults verified": case.says is not None and report["verified"],
        "faults found": case.says is not None and status == 1,
        "faults named": case.says is not None and any(case.says in message for message in messages),
    }
    if wrong or outcome["right merges accused"] or outcome["faults"] > outcome["faults named"]:
        print(label, f"exit {status}", wrong[:1], [text.partition(": ")[2] for text in messages], flush=True)
    return Counter(outcome)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variants", nargs="+", default=list(grid.VARIANTS))
    parser.add_argument("--dtypes", nargs="+", default=list(grid.DTYPES))
    parser.add_argument("--sizes", nargs="+", type=float, default=[1e-2, 1e-5])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    totals: dict[float, Counter[str]] = defaultdict(Counter)
    for size, dtype, variant in itertools.product(options.sizes, options.dtypes, options.variants):
        with tempfile.TemporaryDirectory() as folder:
            shop = grid.Workshop(Path(folder), variant, dtype, size, options.seed)
            for way in grid.RIGHT + grid.FAULTS:
                totals[size].update(measure(shop, way, f"{size:g} {dtype} {variant} {way}:"))
    for size, total in totals.items():
        print(f"relative update {size:g}:", ", ".join(f"{int(count)} {name}" for name, count in total.items()))


if __name__ == "__main__":
    main()
