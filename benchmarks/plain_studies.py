"""Small generated experiments with plainly worded write-ups, of a kind that a corpus of real ones has too few of."""

import csv
import json
import random
from pathlib import Path

ARMS = (("base", "tuned", "distilled"), ("control", "lora", "full"), ("small", "medium", "large"), ("sft", "dpo", "rl"))
GROUPS = (
    ("family", ("algebra", "geometry", "logic")),
    ("split", ("easy", "hard")),
    ("language", ("python", "rust", "java", "lisp")),
)
OUTCOMES = (
    ("correct", "accuracy"),
    ("passed", "pass rate"),
    ("success", "success rate"),
    ("score", "score"),
    ("exact_match", "exact match"),
)
# {a} and {b} are arms, {x} and {y} their scores, and {gx} and {gy} their scores in the group {g}.
TRUE_TEMPLATES = (
    "The {a} {metric} is {x}.",
    "{a} reaches {x} {metric}.",
    "- {a} {metric}: {x}",
    "The {a} model scores {x}, against {y} for {b}.",
    "{a} scores {x} and {b} scores {y}.",
    "{metric} goes from {y} ({b}) to {x} ({a}).",
    "On {g}, {a} {metric} is {gx}.",
    "{a} gets {gx} on {g}.",
    "On {g}, {a} reaches {gx} versus {gy} for {b}.",
    "- {a}, {g}: {gx}",
)
# {z} is stored nowhere.
UNSTORED_TEMPLATES = (
    "The original paper reports {z} for a similar model.",
    "About {z} of the prompts were written by hand.",
    "We had hoped for {a} {metric} of {z}.",
    "Annotators agreed on {z} of the items.",
    "On a private benchmark, {a} reaches {z}.",
)


def write_plain_studies(tree: Path, count: int) -> None:
    for seed in range(count):
        (tree / f"study{seed}").mkdir()
        _write_study(tree / f"study{seed}", random.Random(seed), layout=seed % 4)


def _format_table(header, rows) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows))


def _write_study(root: Path, rng: random.Random, layout: int) -> None:
    arms, (field, groups), (outcome, metric) = (rng.choice(options) for options in (ARMS, GROUPS, OUTCOMES))
    size = len(groups) * rng.randint(11, 60)
    rows = {
        arm: [{"id": index, field: groups[index % len(groups)], outcome: rng.random() < skill} for index in range(size)]
        for arm, skill in ((arm, rng.uniform(0.2, 0.9)) for arm in arms)
    }

    def get_outcomes(arm, group=None):
        return [row[outcome] for row in rows[arm] if group in (None, row[field])]

    def summarize(arm, group=None):
        values = get_outcomes(arm, group)
        return {"n": len(values), metric.replace(" ", "_"): sum(values) / len(values)}

    summaries = {arm: {**summarize(arm), f"by_{field}": {g: summarize(arm, g) for g in groups}} for arm in arms}
    if layout == 0:
        for arm in arms:
            (root / f"{arm}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows[arm]))
    elif layout == 1:
        for arm in arms:
            (root / f"{arm}.json").write_text(json.dumps({"summary": summaries[arm], "rows": rows[arm]}))
    elif layout == 2:
        with (root / "results.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, ["model", "id", field, outcome])
            writer.writeheader()
            writer.writerows({"model": arm, **row} for arm in arms for row in rows[arm])
    else:
        (root / "summary.json").write_text(json.dumps(summaries))

    number_format = rng.choice(("{rate:.1%}", "{rate:.1%}", "{rate:.3f}", "{rate:.2f}", "{count}/{total}"))

    def format_score(values):
        return number_format.format(rate=sum(values) / len(values), count=sum(values), total=len(values))

    parts = ["# Study", "## Results"]
    table_kind, header = rng.random(), rng.choice(("Model", "Arm", "Condition", "Method"))
    if table_kind < 0.35:
        parts.append(_format_table([header, metric], [[arm, format_score(get_outcomes(arm))] for arm in arms]))
    elif table_kind < 0.6:
        names = arms if rng.random() < 0.7 else ("Before", "Ours", "Theirs")
        grid = [
            [field, *names],
            *([group, *(format_score(get_outcomes(arm, group)) for arm in arms)] for group in groups),
        ]
        grid = grid if rng.random() < 0.5 else list(zip(*grid, strict=True))
        parts.append(_format_table(grid[0], grid[1:]))
    for template in (
        *rng.sample(TRUE_TEMPLATES, rng.choice((1, 2, 5))),
        *rng.sample(UNSTORED_TEMPLATES, rng.choice((0, 1))),
    ):
        (a, b), g = rng.sample(arms, 2), rng.choice(groups)
        values = {"x": get_outcomes(a), "y": get_outcomes(b), "gx": get_outcomes(a, g), "gy": get_outcomes(b, g)}
        values["z"] = [rng.random() < 0.5 for _ in range(97)]
        parts.append(
            template.format(a=a, b=b, g=g, metric=metric, **{key: format_score(x) for key, x in values.items()})
        )
    (root / "README.md").write_text("\n\n".join(parts) + "\n")
