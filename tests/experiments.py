"""Small experiments with known answers, for tests to audit and to spoil."""

import csv
import json
import random

ARMS = {"base": 0.35, "tuned": 0.6, "distilled": 0.8}
FAMILIES = ("algebra", "geometry", "logic", "counting")
PER_FAMILY = 12


def make_rows(arm, seed=0):
    luck = random.Random(f"{arm}{seed}")
    rows = []
    for family in FAMILIES:
        for number in range(PER_FAMILY):
            gold = f"{family[:3]}{number}"
            correct = luck.random() < ARMS[arm]
            response = gold if correct else f"other{luck.randrange(1000)}"
            row = {"id": f"{family}-{number}", "family": family, "expected": gold, "response": response}
            rows.append({**row, "correct": correct, "tokens": luck.randrange(20, 400)})
    return rows


def count(rows, family=None):
    chosen = [row["correct"] for row in rows if family in (None, row["family"])]
    return sum(chosen), len(chosen)


def rate(rows, family=None):
    passed, total = count(rows, family)
    return passed / total


def spell(passed, total):
    return f"{100 * passed / total:.1f}% ({passed}/{total})"


def summary_of(rows):
    by_family = {family: {"n": PER_FAMILY, "accuracy": rate(rows, family)} for family in FAMILIES}
    return {"n": len(rows), "accuracy": rate(rows), "by_family": by_family}


def markdown_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1))
    return path


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_csv(path, rows, **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


class Study:
    """Three arms with a result file each, and a report that is right."""

    def __init__(self, root, seed=0):
        self.root = root
        self.report = root / "README.md"
        self.rows = {arm: make_rows(arm, seed) for arm in ARMS}
        for arm, rows in self.rows.items():
            write_json(self.result(arm), {"summary": summary_of(rows), "rows": rows})
        self.cells = {(f, arm): spell(*count(rows, f)) for f in FAMILIES for arm, rows in self.rows.items()}
        self.write_table()

    def result(self, arm):
        return self.root / "runs" / f"{arm}.json"

    def write(self, text):
        self.report.write_text(f"# Study\n\n## Results\n\n{text}\n", encoding="utf-8")

    def write_table(self, after=""):
        """The table's rows are on lines 7 to 10."""
        rows = [[family, *(self.cells[family, arm] for arm in ARMS)] for family in FAMILIES]
        self.write(markdown_table(["Family", *ARMS], rows) + "\n" + after)

    def edit(self, arm, change):
        document = json.loads(self.result(arm).read_text())
        change(document)
        write_json(self.result(arm), document)


def errors(result):
    return [finding for finding in result.findings if finding.severity == "error"]


def get_mismatches(result):
    """Return the `*-mismatch` findings of any severity."""
    return [finding for finding in result.findings if finding.check.endswith("-mismatch")]


def verdicts(result):
    return [(claim.text, claim.verdict) for claim in result.claims]


def all_verified(result, expected):
    return [claim.verdict for claim in result.claims] == ["verified"] * expected and not errors(result)
