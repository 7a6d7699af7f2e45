"""Files as researchers' tools write them."""

import json

import pytest
from experiments import make_rows, rate, write_csv, write_json, write_jsonl

import audit
from audit.readers.experiment import open_run
from audit.readers.positions import pinpoint
from audit.readers.reader import read_file

ROWS, BASE = make_rows("tuned"), make_rows("base")
NAMES, N, PASSED = list(ROWS[0]), len(ROWS), sum(row["correct"] for row in ROWS)


def changed(field, change, rows=ROWS):
    return [row | {field: change(row[field])} for row in rows]


def footer(**cells):
    return [*ROWS, dict.fromkeys(NAMES, "") | cells]


FORMS = {
    "index.csv": [{"": at, **row} for at, row in enumerate(ROWS)],
    "ids_as_index.csv": [{"": row["id"]} | {k: row[k] for k in NAMES if k != "id"} for row in ROWS[::-1]],
    "zero_one.csv": changed("correct", int),
    "floats.csv": changed("correct", float),
    "ticks.csv": changed("correct", lambda ok: "✓" if ok else "✗"),
    "total.csv": footer(id="Total", correct=PASSED),
    "mean.csv": footer(id="mean", correct=PASSED / N),
    "unlabelled_total.csv": footer(correct=PASSED),
    "units.csv": [dict.fromkeys(NAMES, "") | {"tokens": "-"}, *ROWS],
    "words.jsonl": changed("correct", str),
    "header.jsonl": [{"model": "org/m", "seed": 1}, *ROWS],
    "summary.jsonl": [*ROWS, {"n": N, "correct": PASSED, "accuracy": PASSED / N}],
    "ragged.jsonl": [{k: v for k, v in row.items() if k != "tokens" or at % 2} for at, row in enumerate(ROWS)],
    "framed.json": [{"config": {"seed": 1}}, *ROWS, {"id": "overall", "correct": PASSED / N}],
    "columns.json": {name: {str(at): row[name] for at, row in enumerate(ROWS)} for name in NAMES},
    "lists.json": {"model": "org/m"} | {name: [row[name] for row in ROWS] for name in NAMES},
    "split.json": {"columns": NAMES, "index": list(range(N)), "data": [list(row.values()) for row in ROWS]},
    "by_index.json": {str(at): row for at, row in enumerate(changed("correct", int))},
    "keyed_numbers.json": {row["id"]: {"correct": float(row["correct"])} for row in ROWS},
}


def write(path, content):
    return {".csv": write_csv, ".jsonl": write_jsonl, ".json": write_json}[path.suffix](path, content)


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_clean_rate_and_no_error(tmp_path, name):
    result = audit.check(write(tmp_path / name, FORMS[name]))
    assert [(found.n, found.mean, bool(found.key)) for found in result.results] == [(N, rate(ROWS), True)]
    assert not result.findings
    set_apart = [skipped for skipped in result.skipped if "not counted as an item" in skipped.reason]
    assert len(set_apart) == (len(FORMS[name]) - N if isinstance(FORMS[name], list) else 0)


@pytest.mark.parametrize("name", ["columns.json", "lists.json", "split.json", "framed.json", "header.jsonl"])
def test_a_value_is_found_where_it_is_stored(tmp_path, name):
    path = write(tmp_path / name, FORMS[name])
    place = pinpoint(open_run(str(path))[1].table.locate(17, "id"))
    assert path.read_text().splitlines()[place.line - 1][place.column - 1 :].startswith(json.dumps(ROWS[17]["id"]))


def test_a_first_line_gives_settings_and_a_last_line_is_checked(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", [{"model": "org/m"}, *ROWS, {"n": N, "accuracy": (PASSED - 3) / N}])
    assert open_run(str(path))[1].setting("model").value == "org/m"
    assert [(found.check, found.location.line) for found in audit.check(path).findings] == [("summary-mismatch", N + 2)]


@pytest.mark.parametrize("last", [{"task_id": "sum", "passed": True}, {"task_id": "zip", "error": "timeout"}])
def test_an_odd_last_item_is_still_an_item(tmp_path, last):
    rows = [{"task_id": name, "passed": name < "e"} for name in "abcdefghi"]
    assert open_run(str(write_jsonl(tmp_path / "a.jsonl", [*rows, last])))[1].table.size == 10


def test_an_item_of_a_family_called_sum_is_no_total(tmp_path):
    rows = [{"family": "max", "id": at, "response": "1", "passed": at > 4} for at in range(9)]
    path = write_csv(tmp_path / "a.csv", [*rows, {"family": "sum", "id": 9, "response": "", "passed": False}])
    assert open_run(str(path))[1].table.size == 10


def test_headers_that_differ_in_case_still_make_a_comparison(tmp_path):
    write_csv(tmp_path / "base.csv", BASE)
    write_csv(tmp_path / "tuned.csv", [{name.upper(): value for name, value in row.items()} for row in ROWS])
    (tmp_path / "README.md").write_text(f"Tuned is correct on {rate(ROWS):.1%}, against {rate(BASE):.1%} for base.")
    assert len(audit.check(tmp_path).experiments[0].comparisons) == 1


def test_an_overall_row_among_summaries_is_a_summary(tmp_path):
    rows = [{"family": name, "n": 10, "accuracy": 0.5} for name in "abcdefg"] + [
        {"family": "all", "n": "", "accuracy": 0.5}
    ]
    file = read_file(write_csv(tmp_path / "a.csv", rows))
    assert not file.unchecked and (("family", "all"),) in [value.labels for value in file.values]


def test_a_data_frame_of_summaries_keeps_its_labels_and_places(tmp_path):
    path = write_json(tmp_path / "a.json", {"arm": {"0": "base", "1": "tuned"}, "accuracy": {"0": 0.25, "1": 0.5}})
    found = [(value.labels, value.number, value.location.json_pointer) for value in read_file(path).values]
    assert found == [((("arm", "base"),), 0.25, "/accuracy/0"), ((("arm", "tuned"),), 0.5, "/accuracy/1")]


def test_curves_and_rates_by_group_are_no_items(tmp_path):
    curve = {"step": list(range(12)), "accuracy": [step / 12 for step in range(12)]}
    by_depth = {arm: {str(depth): depth / 9 for depth in range(9)} for arm in ("base", "tuned")}
    assert not read_file(write_json(tmp_path / "a.json", {"curve": curve, "by_depth": by_depth})).tables


def test_compare_says_which_row_it_set_apart(tmp_path, cli):
    said = cli("compare", write(tmp_path / "base.csv", BASE), write(tmp_path / "total.csv", FORMS["total.csv"])).out
    assert f"on {N} items" in said and f"total.csv: line {N + 2} is the row `Total`" in said


def test_ids_pair_whatever_their_type_and_order(tmp_path):
    ours = [{"id": at if at % 2 else str(at), "correct": row["correct"]} for at, row in enumerate(BASE)]
    theirs = [{"id": float(at), "correct": row["correct"]} for at, row in enumerate(ROWS)]
    paired = audit.compare(write_jsonl(tmp_path / "a.jsonl", ours), write_csv(tmp_path / "b.csv", theirs[::-1])).paired
    assert paired.wins == sum(new["correct"] > old["correct"] for old, new in zip(BASE, ROWS, strict=True))
    versions = write_csv(tmp_path / "c.csv", [{"id": name, "correct": 1} for name in ("1.1", "1.10")])
    assert open_run(str(versions))[1].roles.unique


def test_an_index_that_runs_through_two_arms_names_no_item(tmp_path):
    rows = [{"arm": arm, "correct": row["correct"]} for arm, part in (("base", BASE), ("tuned", ROWS)) for row in part]
    path = write_csv(tmp_path / "a.csv", [{"": at, **row} for at, row in enumerate(rows)])
    assert audit.compare(f"{path}::base", f"{path}::tuned").paired.n == N


@pytest.mark.parametrize("spell", [bool, int, float])
def test_a_wide_table_with_bare_arm_names(tmp_path, spell):
    pairs = zip(BASE, ROWS, strict=True)
    rows = [{"id": old["id"], "base": spell(old["correct"]), "tuned": spell(new["correct"])} for old, new in pairs]
    path = write_csv(tmp_path / "wide.csv", rows)
    assert [(found.metric, found.mean) for found in audit.check(path).results] == [
        ("base", rate(BASE)),
        ("tuned", rate(ROWS)),
    ]
    assert audit.compare(f"{path}::base", f"{path}::tuned").paired.difference == pytest.approx(rate(ROWS) - rate(BASE))


def test_one_folder_for_each_arm(tmp_path):
    for arm, rows in (("base", BASE), ("tuned", ROWS)):
        write_jsonl(tmp_path / arm / "predictions.jsonl", rows)
    assert [found.condition for found in audit.check(tmp_path).results] == ["base", "tuned"]
    assert audit.compare(tmp_path / "base", tmp_path / "tuned").paired.n == N


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('id,x\na,"1,250"\nb,900', [1250, 900]),
        ("id\tx\na\t1,250\nb\t0,5", [1.25, 0.5]),
        ("id;x;y\na;1.250;0,5\nb;900;1", [1250, 900]),
        ("id;x;y\na;1,250;0.5\nb;900;1", [1250, 900]),
        ("id;x\na;1.250\nb;2", [1.25, 2]),
        ("id;x\na;1\u202f250,5\nb;−２", [1250.5, -2]),
        ("x,y\nr1,0.5,1\nr2,0.25,0", [0.5, 0.25]),
        ("```csv\nid,x\na,1\nb,2\n```", [1, 2]),
    ],
)
def test_numbers_are_read_by_the_files_own_convention(tmp_path, text, values):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    assert read_file(tmp_path / "a.csv").tables[0].table.column("x").values == values


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [
        ("gaps.csv", [ROWS[0] | {"correct": ""}, *ROWS[1:]], f"1 of {N} rows have no value of `correct`"),
        ("gaps.jsonl", [ROWS[0] | {"correct": ""}, *ROWS[1:]], f"1 of {N} rows have no value of `correct`"),
        ("stray.csv", [*ROWS[:9], ROWS[9] | {"correct": "timeout"}, *ROWS[10:]], "line 11 holds 'timeout'"),
        ("null.json", [*ROWS[:9], None, *ROWS[9:]], "/9 is not an object"),
        ("bare.json", [list(row.values()) for row in ROWS], "no field has a name"),
        ("bare.jsonl", [list(row.values()) for row in ROWS], "no field has a name"),
        ("headless.csv", [{"q0": f"q{at}", "1": at % 2} for at in range(1, 9)], "no header"),
        ("sweep.csv", [{"step": at, "accuracy": at / 6000} for at in range(5001)], "past 5,000 rows"),
    ],
)
def test_what_is_left_out_is_listed(tmp_path, name, content, says):
    assert says in " ".join(skipped.reason for skipped in audit.check(write(tmp_path / name, content)).skipped)


def test_results_in_a_format_without_a_reader_are_listed(tmp_path):
    unread = {"scores.xlsx", "rows.pkl", "rows.jsonl.zst", "results.yaml"}
    for name in (*unread, "config.yaml", "train.py", "requirements.txt"):
        (tmp_path / name).write_text("x")
    result = audit.check(tmp_path)
    assert {skipped.path.name for skipped in result.skipped} == unread
    assert result.exit_status() == 2


def test_a_data_set_with_a_flag_is_no_condition(tmp_path):
    tasks = [{"id": at, "prompt": f"{at} + 1?", "answer": str(at + 1), "is_hard": at > 4} for at in range(12)]
    write_jsonl(tmp_path / "data" / "test.jsonl", tasks)
    write_jsonl(
        tmp_path / "train.jsonl", [{"prompt": "Hi", "completion": "Ho", "synthetic": at > 4} for at in range(9)]
    )
    write_jsonl(tmp_path / "data" / "tuned.jsonl", ROWS)
    assert [found.condition for found in audit.check(tmp_path).results] == ["tuned"]


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("75,0%", "75,0%"),
        ("75,0\u00a0%", "75,0\u00a0%"),
        ("0,750", "0,750"),
        ("75&nbsp;%", "75&nbsp;%"),
        ("[0,10]", None),
    ],
)
def test_a_report_with_decimal_commas_and_unbreakable_spaces(tmp_path, text, printed):
    write_jsonl(tmp_path / "tuned.jsonl", [{"id": at, "correct": at % 4 > 0} for at in range(20)])
    report = f"\ufeff| Model | Correct |\r\n|---|---|\r\n| tuned | {text} |\r\n"
    (tmp_path / "report.md").write_bytes(report.encode())
    found = [(claim.text, claim.verdict) for claim in audit.check(tmp_path).claims if claim.verdict != "unchecked"]
    assert found == ([(printed, "verified")] if printed else [])
