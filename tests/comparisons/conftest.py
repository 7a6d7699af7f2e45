import json

import pytest

import audit


@pytest.fixture
def write(tmp_path):
    """Writes a file into the test's folder: text as it is, and anything else as JSON or JSON Lines."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith(".jsonl"):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1), encoding="utf-8")
        return path

    return write_file


@pytest.fixture
def run(write):
    """Writes a result file whose items 0 to n - 1 pass if they are in `passed`. `row` adds fields to each item."""

    def write_run(name, passed, n=40, row=lambda item: {}, **settings):
        rows = [{"id": f"t{item}", "correct": item in passed, **row(item)} for item in range(n)]
        return write(name if "." in name else f"runs/{name}.json", {**settings, "rows": rows})

    return write_run


@pytest.fixture
def found(tmp_path):
    """Audits the test's folder, and gives the findings of one check."""

    def findings(check_id):
        return [finding for finding in audit.check(tmp_path).findings if finding.check == check_id]

    return findings
