"""Small experiments for the tests of notes and of the HTML report."""

import json

TABLE = """\
# Study

| Condition | Accuracy |
|---|---|
| base | 40.0% (24/60) |
| few-shot | 55.0% (33/60) |
| tuned | {tuned} |
"""
RIGHT, WRONG = "85.0% (51/60)", "90.0% (54/60)"


def rows(passed, wrong_answer="none"):
    return [
        {
            "id": f"q{item}",
            "family": f"kind_{'abcdef'[item % 6]}",
            "response": f"answer {item}" if item < passed else f"{wrong_answer} {item}",
            "expected": f"answer {item}",
            "correct": item < passed,
        }
        for item in range(60)
    ]


def write_run(root, name, passed, *, summary=None, wrong_answer=None, **settings):
    content = {
        **settings,
        "summary": {"n": 60, "accuracy": passed / 60 if summary is None else summary},
        "rows": rows(passed, wrong_answer or f"unsure {name}"),
    }
    (root / "runs").mkdir(parents=True, exist_ok=True)
    (root / "runs" / f"{name}.json").write_text(json.dumps(content, indent=1))


def write_study(root, tuned=RIGHT, prose=""):
    """Of 60 items, base passes 24, few-shot 33 and tuned 51."""
    for name, passed in ("base", 24), ("few_shot", 33), ("tuned", 51):
        write_run(root, name, passed)
    (root / "README.md").write_text(TABLE.format(tuned=tuned) + f"\n{prose}\n", encoding="utf-8")
    return root
