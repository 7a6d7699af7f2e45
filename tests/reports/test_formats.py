import json

import pytest
from experiments import ARMS, FAMILIES, Study, errors, markdown_table, rate

import audit


def as_text(header, rows):
    return "Accuracy by family\n\n" + "".join("".join(f"{cell:<14}" for cell in row) + "\n" for row in (header, *rows))


def as_latex(header, rows):
    body = "".join(" & ".join(row).replace("%", "\\%") + " \\\\\n" for row in rows)
    return (
        "\\documentclass{article}\n\\setlength{\\parskip}{0.5em}\n\\begin{document}\n\\section{Results}\n% old: 0.99\n"
        "\\begin{table}[t]\n\\caption{Accuracy}\\label{tab:1.5}\n\\begin{tabular}{l@{}rrr}\n\\toprule\n"
        "& \\multicolumn{3}{c}{\\textbf{Accuracy}} \\\\ \\cmidrule(lr){2-4}\n"
        f"{' & '.join(header)} \\\\\n\\midrule\n{body}\\bottomrule\n"
        "\\end{tabular}\n\\end{table}\n\\end{document}\n"
    )


def as_notebook(header, rows):
    lines = ("## Größen → results\n\n" + markdown_table(header, rows)).splitlines(keepends=True)
    cells = [{"cell_type": "code", "source": ["x = 0.5"]}, {"cell_type": "markdown", "source": lines}]
    return json.dumps({"cells": cells, "nbformat": 4}, indent=1)


def as_model_card(header, rows):
    results = "".join(
        f"  - dataset: {{name: {row[0]}}}\n    metrics:\n"
        + "".join(f"    - {{type: accuracy, name: {a}, value: {v[:-1]}}}\n" for a, v in zip(ARMS, row[1:], strict=True))
        for row in rows
    )
    return f"---\nlicense: apache-2.0\nmodel-index:\n- name: mine\n  results:\n{results}---\n\n# A model\n"


FORMATS = {"page.txt": as_text, "paper.tex": as_latex, "analysis.ipynb": as_notebook, "README.md": as_model_card}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_checked_and_a_wrong_number_is_located_in_the_file(tmp_path, name):
    study = Study(tmp_path)
    rows = [[family, *(f"{100 * rate(study.rows[arm], family):.1f}%" for arm in ARMS)] for family in FAMILIES]
    right, rows[1][2] = rows[1][2], "12.3%"
    path = tmp_path / name
    path.write_text(FORMATS[name](["Family", *ARMS], rows), encoding="utf-8")
    result = audit.check(tmp_path, reports=[path])
    (error,) = errors(result)
    assert error.recomputed.startswith(right[:-1])
    line = path.read_text(encoding="utf-8").split("\n")[error.location.line - 1]
    assert line[error.location.column - 1 :].startswith("12.3")
    assert sorted(claim.verdict for claim in result.claims) == ["contradicted"] + ["verified"] * 11


def test_a_damaged_notebook_is_named(tmp_path):
    Study(tmp_path)
    (tmp_path / "notes.ipynb").write_text('{"cells": [\n{"cell_type"')
    (finding,) = audit.check(tmp_path).findings
    assert (finding.check, finding.severity, finding.location.line) == ("unreadable-evidence", "warning", 2)


def test_in_plain_text_a_short_list_item_does_not_end_the_section(tmp_path):
    study = Study(tmp_path)
    sections = []
    for arm, rows in study.rows.items():
        table = markdown_table(["Family", "Accuracy"], [[family, f"{rate(rows, family):.3f}"] for family in FAMILIES])
        sections.append(f"{arm}\n- Notes:\nNone were kept.\n{table}")
    (tmp_path / "page.txt").write_text("".join(sections).replace("base\n", "tuned\n", 1))
    claims = audit.check(tmp_path, reports=[tmp_path / "page.txt"]).claims
    assert "verified" not in [claim.verdict for claim in claims[:4]]
    assert [claim.verdict for claim in claims[4:]] == ["verified"] * 8
