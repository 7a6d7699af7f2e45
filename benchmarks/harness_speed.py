"""Times `audit check` on lm-eval runs of 14,000 items, beside parsing them with the standard library.

Run it as `python benchmarks/harness_speed.py`. Times are the processor time of whole processes, the least of five.
Start-up is that of an audit of a run with one item, and of an empty Python for the parsing.
"""

import hashlib
import json
import math
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

ITEMS = 14_000
TIME = "2026-01-01T00-00-00.000000"
WORDS = ("the", "of", "a", "number", "which", "cell", "price", "law", "rate", "force", "each", "total", "when", "is")
PARSE = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).iterdir():
    with path.open() as file:
        json.load(file) if path.suffix == ".json" else [json.loads(line) for line in file]
"""
GENERATION = {
    "output_type": "generate_until",
    "metric_list": [
        {"metric": "exact_match", "aggregation": "mean", "regexes_to_ignore": [",", "\\$", "(?s).*#### ", "\\.$"]}
    ],
    "filter_list": [{"name": "none", "filter": [{"function": "regex"}, {"function": "take_first"}]}],
}
CHOICE = {"output_type": "multiple_choice", "metric_list": [{"metric": "acc", "aggregation": "mean"}]}


def text(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(WORDS, k=words))


def choice_item(rng: random.Random, shots: str) -> dict[str, object]:
    question, gold = text(rng, 60), rng.randrange(4)
    likelihoods = [-rng.random() * 9 for _ in range(4)]
    scored = [[repr(value), "False"] for value in likelihoods]
    requests = {f"gen_args_{n}": {"arg_0": shots + question, "arg_1": f" {'ABCD'[n]}"} for n in range(4)}
    return {
        "doc": {"question": question, "choices": [text(rng, 6) for _ in range(4)], "answer": gold},
        "target": str(gold),
        "arguments": requests,
        "resps": [[pair] for pair in scored],
        "filtered_resps": scored,
        "acc": float(likelihoods.index(max(likelihoods)) == gold),
    }


def generated_item(rng: random.Random, shots: str) -> dict[str, object]:
    question, gold = text(rng, 50), rng.randrange(1000)
    answer, solution = gold + (rng.random() < 0.4), f"{text(rng, 50)}\n#### {gold}"
    return {
        "doc": {"question": question, "answer": solution},
        "target": solution,
        "arguments": {"gen_args_0": {"arg_0": shots + question, "arg_1": {"until": ["Question:"], "do_sample": False}}},
        "resps": [[f"{text(rng, 70)}\n#### {answer}"]],
        "filtered_resps": [str(answer)],
        "exact_match": float(answer == gold),
    }


def write_run(folder: Path, items: int, tasks: int, shots: int, *, generated: bool) -> None:
    rng, metric = random.Random(0), "exact_match" if generated else "acc"
    results: dict[str, dict[str, object]] = {key: {} for key in ("results", "configs", "versions", "n-samples")}
    results |= {"task_hashes": {}, "config": {"model": "hf", "model_args": "pretrained=some/model"}}
    for task in (f"task{number}" for number in range(tasks)):
        examples, rows, hashes = text(rng, 80 * shots), [], ""
        for number in range(items // tasks):
            own = {name: rng.randbytes(32).hex() for name in ("doc_hash", "prompt_hash", "target_hash")}
            item = (generated_item if generated else choice_item)(rng, examples)
            rows.append({"doc_id": number, **item, "filter": "none", "metrics": [metric], **own})
            hashes += "".join(own.values())
        (folder / f"samples_{task}_{TIME}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        mean = sum(row[metric] for row in rows) / len(rows)
        error = math.sqrt(mean * (1 - mean) / max(1, len(rows) - 1))
        results["results"][task] = {f"{metric},none": mean, f"{metric}_stderr,none": error}
        results["configs"][task] = GENERATION if generated else CHOICE
        results["n-samples"][task] = {"original": len(rows), "effective": len(rows)}
        results["task_hashes"][task] = hashlib.sha256(hashes.encode()).hexdigest()
    (folder / f"results_{TIME}.json").write_text(json.dumps(results, indent=2))


def seconds(*command: str | Path) -> float:
    times = []
    for _ in range(5):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(command, check=True, capture_output=True)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(times)


def measure(items: int, tasks: int, shots: int, *, generated: bool) -> tuple[float, float, int]:
    with tempfile.TemporaryDirectory() as folder:
        write_run(Path(folder), items, tasks, shots, generated=generated)
        ours = seconds(Path(sys.executable).with_name("audit"), "check", folder, "--no-cache", "--format", "json")
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
        return ours, seconds(sys.executable, "-c", PARSE, folder), size


def main() -> None:
    start_up, empty, _ = measure(1, 1, 0, generated=True)
    print(f"start-up: {start_up:.2f} s")
    shapes = (("multiple choice", 56, 5), ("multiple choice", 56, 0), ("multiple choice", 1, 5), ("generation", 1, 5))
    for kind, tasks, shots in shapes:
        ours, parsing, size = measure(ITEMS, tasks, shots, generated=kind == "generation")
        ratio = (ours - start_up) / (parsing - empty)
        print(
            f"{kind}, {tasks} tasks, {shots} shots, {size / 1e6:.0f} MB: {ours:.2f} s, "
            f"parsing {parsing - empty:.2f} s; after start-up {ratio:.2f} times the parsing"
        )


if __name__ == "__main__":
    main()
