import json

import pytest
from experiments import Study, errors, make_rows, write_json, write_jsonl

import audit
from audit.scoring.likelihoods import picks

RIGHT, WRONG, LONGER = "(add x 1)", "(sub x 1)", "(add (add x 0) 1)"


def program_study(root, answers):
    """Each answer is the raw text of an item's candidates, the greedy one first."""

    def cases(values):
        return [{"input": {"x": x}, "expected": x + 1} for x in values]

    def passes(raw, total):
        return 0 if WRONG in raw else total

    data, rows = [], []
    for number, raws in enumerate(answers):
        item = {"id": f"t{number}", "family": "even" if number % 2 == 0 else "odd", "target_program": RIGHT}
        data.append({**item, "visible": cases([1, 2]), "hidden": cases([3, 4, 5])})
        candidates = [
            {"kind": "sample" if position else "greedy", "raw": raw, "visible_passes": passes(raw, 2)}
            for position, raw in enumerate(raws)
        ]
        outcomes = {"greedy_hidden_all": WRONG not in raws[0], "rerank_hidden_all": any(WRONG not in r for r in raws)}
        rows.append({**item, "candidates": candidates, **outcomes})
    write_jsonl(root / "data" / "cases.jsonl", data)
    (root / "README.md").write_text("# Programs\n")
    return write_json(root / "runs" / "arm.json", {"data": "/elsewhere/project/data/cases.jsonl", "rows": rows})


def edit_rows(path, change):
    document = json.loads(path.read_text())
    change(document["rows"])
    write_json(path, document)


ANSWERS = [[f"```\n{RIGHT}\n```", LONGER], [WRONG, f"Try {LONGER} then"], [WRONG, WRONG], [RIGHT, WRONG]] * 3


def test_programs_are_run_from_their_raw_text_and_reranked(tmp_path, cli):
    done = cli("rescore", program_study(tmp_path, ANSWERS), "--format", "json")
    assert (done.status, done.json["scorer"], done.json["responses"], done.json["changed"]) == (0, "dsl", 24, [])
    assert done.json["commonest_wrong"] == [{"group": "even", "answer": WRONG, "count": 3}]


def test_a_replaced_program_is_one_error_at_its_row(tmp_path, cli):
    path = program_study(tmp_path, ANSWERS)
    edit_rows(path, lambda rows: rows[3]["candidates"][0].update(raw="(mul x 9)"))
    done = cli("rescore", path, "--format", "json")
    assert (done.status, [change["id"] for change in done.json["changed"]]) == (1, ["t3"])
    (error,) = errors(audit.check(tmp_path))
    assert (error.check, error.location.pointer[:2], error.recomputed) == ("rescore-mismatch", ("rows", 3), "false")


def test_programs_in_a_wider_language_are_unchecked_and_not_accused(tmp_path):
    result = audit.check(program_study(tmp_path, [*ANSWERS, ["(succ x)"], ["(succ x)"]]))
    assert not errors(result)
    assert any("2 rows need operators" in skipped.reason for skipped in result.skipped)


def test_absent_test_cases_are_named(tmp_path, cli):
    path = program_study(tmp_path, ANSWERS)
    (tmp_path / "data" / "cases.jsonl").unlink()
    done = cli("rescore", path)
    assert done.status == 2
    assert "cases.jsonl" in done.err


@pytest.mark.parametrize(("spelling", "scorer"), [(str, "exact"), (lambda text: f" {text.upper()}", "normalised")])
def test_the_scorer_is_the_one_that_reproduces_the_outcomes(tmp_path, spelling, scorer):
    rows = [{**row, "response": spelling(row["response"])} for row in make_rows("tuned")]
    result = audit.rescore(write_jsonl(tmp_path / "rows.jsonl", rows))
    assert (result.rescorings[0].scorer, result.responses, result.changed) == (scorer, 48, ())


def test_a_wrong_response_marked_right_takes_its_claims_with_it(tmp_path):
    study = Study(tmp_path)
    row = next(position for position, row in enumerate(study.rows["tuned"]) if row["correct"])
    study.edit("tuned", lambda document: document["rows"][row].update(response="nonsense"))
    result = audit.check(tmp_path)
    (error,) = errors(result)
    assert (error.check, error.location.pointer) == ("rescore-mismatch", ("rows", row, "correct"))
    assert [claim.location.line for claim in result.claims if claim.verdict == "unchecked"] == [7, 7]


def test_an_edited_response_cannot_hide_behind_its_parsed_answer(tmp_path):
    rows = [{**row, "parsed": row["response"]} for row in make_rows("tuned")]
    edited = next(row for row in rows if row["correct"])
    edited["response"] = "nonsense"
    assert [changes[0].item for changes in audit.rescore(write_jsonl(tmp_path / "a.jsonl", rows)).changed] == [
        edited["id"]
    ]


def test_a_more_lenient_grader_than_ours_is_not_accused(tmp_path):
    rows = make_rows("distilled")
    lenient = next(row for row in rows if row["correct"])
    lenient["response"] = f"I would go for {lenient['expected']}, on the whole"
    assert not errors(audit.check(write_jsonl(tmp_path / "rows.jsonl", rows)))


def test_a_named_scorer_is_used_whatever_it_finds(tmp_path):
    rows = [{**row, "response": row["response"].upper()} for row in make_rows("tuned")]
    result = audit.rescore(write_jsonl(tmp_path / "rows.jsonl", rows), scorer="exact")
    assert len(result.changed) == sum(row["correct"] for row in rows)


def test_an_answer_that_an_alias_makes_right_is_not_accused(tmp_path):
    rows = [{**row, "aliases": []} for row in make_rows("distilled")]
    next(row for row in rows if row["correct"]).update(response="nickname", aliases=["nickname"])
    assert not errors(audit.check(write_jsonl(tmp_path / "rows.jsonl", rows)))


def test_likelihoods_that_pad_a_row_are_no_choices():
    assert picks([[-4.0, -3.0, -1e9], [-4.0, -3.0]], [[4, 1], [1, 1]]) == [0, 1]
