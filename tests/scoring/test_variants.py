"""Differences from an inferred scorer that another scoring rule explains."""

import json

import pytest
from experiments import get_mismatches, write_json, write_jsonl

import audit


def check_rows(directory, rows):
    write_jsonl(directory / "rows.jsonl", [{"id": index, **row} for index, row in enumerate(rows)])
    return audit.check(directory, cache=False)


def get_severities(directory, rows):
    return [finding.severity for finding in get_mismatches(check_rows(directory, rows))]


def make_rows(format_gold=str, format_response=lambda gold: gold, outcome="correct"):
    """Return 80 rows, of which the even ones are right."""
    return [
        {
            "gold": format_gold(index),
            "response": format_response(format_gold(index + index % 2 * 1000)),
            outcome: index % 2 == 0,
        }
        for index in range(80)
    ]


@pytest.mark.parametrize(("response", "expected"), [("f(a,b) 99", []), ("F(A, B) 99", ["error"])])
def test_stored_failure_in_format_without_successes_is_unchecked(tmp_path, response, expected):
    rows = make_rows(lambda index: f"f(a, b) {index}", str.upper)
    rows.append({"gold": "f(a, b) 99", "response": response, "correct": False})
    assert get_severities(tmp_path, rows) == expected
    assert any("another scoring rule" in entry.reason for entry in check_rows(tmp_path, rows).skipped) == (not expected)


@pytest.mark.parametrize(
    ("response", "expected"), [("First add 40 and 2, so 42 and then we", []), ("The answer is 42", ["warning"])]
)
def test_last_number_of_truncated_response_is_not_an_answer(tmp_path, response, expected):
    rows = make_rows(format_response="The answer is {}".format)
    assert get_severities(tmp_path, [*rows, {"gold": "42", "response": response, "correct": False}]) == expected


@pytest.mark.parametrize(("finish_reason", "expected"), [("length", []), ("stop", ["error"])])
def test_failure_with_its_own_status_is_unchecked(tmp_path, finish_reason, expected):
    rows = [row | {"finish_reason": "stop"} for row in make_rows("item {}".format)]
    rows[0] |= {"correct": False, "finish_reason": finish_reason}
    assert get_severities(tmp_path, rows) == expected


@pytest.mark.parametrize(("length", "expected"), [(200, []), (171, ["error"])])
def test_response_clipped_for_storage_is_unchecked(tmp_path, length, expected):
    rows = make_rows(format_response="The answer is {}".format)
    rows.append({"gold": "4242", "response": ("We add 7 and " * 20)[:length], "correct": True})
    assert get_severities(tmp_path, rows) == expected


@pytest.mark.parametrize(("response", "expected"), [({"city": "OSLO", "size": 7}, []), (["unrelated"], ["warning"])])
def test_json_value_graded_without_case_is_unchecked(tmp_path, response, expected):
    rows = make_rows(lambda index: {"city": "Oslo", "size": index}, json.dumps)
    rows.append({"gold": {"city": "Oslo", "size": 7}, "response": json.dumps(response), "correct": True})
    assert get_severities(tmp_path, rows) == expected


@pytest.mark.parametrize(("outcome", "expected"), [("exec_correct", []), ("exact_match", ["error"])])
def test_equivalent_program_is_not_compared_as_text(tmp_path, outcome, expected):
    rows = make_rows("column{}".format, outcome=outcome)
    assert get_severities(tmp_path, [*rows, {"gold": "total", "response": "a+b", outcome: True}]) == expected


@pytest.mark.parametrize(("is_second_accepted", "expected"), [(True, []), (False, ["error"])])
def test_alias_accepted_in_every_row_is_unchecked(tmp_path, is_second_accepted, expected):
    aliases = [{"gold": "sofa", "response": "couch", "correct": flag} for flag in (True, is_second_accepted)]
    assert get_severities(tmp_path, [*make_rows("word{}".format), *aliases]) == expected


@pytest.mark.parametrize(
    ("program", "changed_count", "expected"),
    [("r0 = ADD x 1", 30, []), ("(sub x 1)", 12, ["warning"]), ("(sub x 1)", 1, ["error"])],
)
def test_dsl_severity_depends_on_share_of_reproduced_successes(tmp_path, program, changed_count, expected):
    item = {"target_program": "(add x 1)", "hidden": [{"input": {"x": 1}, "expected": 2}], "hidden_all": True}
    rows = [{"id": index, "program": program if index < changed_count else "(add 1 x)", **item} for index in range(30)]
    write_json(tmp_path / "result.json", {"rows": rows})
    assert [finding.severity for finding in get_mismatches(audit.check(tmp_path))] == expected


@pytest.mark.parametrize(("second_index", "expected"), [(3, []), (41, ["error"])])
def test_differences_within_one_small_group_follow_its_own_rule(tmp_path, second_index, expected):
    rows = [row | {"category": f"kind{index // 10}"} for index, row in enumerate(make_rows("word{}".format))]
    for index in (1, second_index):
        rows[index]["correct"] = True
    assert get_severities(tmp_path, rows) == expected


@pytest.mark.parametrize(("recorded_gold", "expected"), [("(add x 2)", []), ("(add x 1)", ["error"])])
def test_data_file_with_other_gold_answers_is_not_used(tmp_path, recorded_gold, expected):
    cases = [{"input": {"x": 1}, "expected": 2}]
    write_jsonl(
        tmp_path / "data" / "cases.jsonl", [{"id": i, "target_program": "(add x 1)", "hidden": cases} for i in range(4)]
    )
    rows = [{"id": i, "target_program": recorded_gold, "program": "(add x 2)", "hidden_all": True} for i in range(4)]
    write_json(tmp_path / "result.json", {"data": "data/cases.jsonl", "rows": rows})
    assert [finding.severity for finding in get_mismatches(audit.check(tmp_path))] == expected
