import pytest
from experiments import ARMS, Study, errors, make_rows, rate, write_csv, write_json, write_jsonl

import audit
from audit.summaries.scope import MOST_SERIES


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def test_an_edited_summary_is_one_error_at_that_value(study):
    study.edit("tuned", lambda document: document["summary"]["by_family"]["logic"].update(accuracy=0.99))
    (error,) = errors(audit.check(study.root))
    assert (error.check, error.location.json_pointer) == ("summary-mismatch", "/summary/by_family/logic/accuracy")
    assert float(error.recomputed) == pytest.approx(rate(study.rows["tuned"], "logic"), abs=1e-4)
    assert "0.99" in study.result("tuned").read_text().split("\n")[error.location.line - 1]


def test_a_deleted_row_is_one_error_and_its_claims_are_unchecked(study):
    study.edit("base", lambda document: document["rows"].pop(0))
    result = audit.check(study.root)
    (error,) = errors(result)
    assert (error.check, error.stated, error.recomputed) == ("summary-mismatch", "48", "47")
    unchecked = [claim.location for claim in result.claims if claim.verdict == "unchecked"]
    assert {location.line for location in unchecked} == {7}
    assert set(unchecked) <= {related.location for related in error.related}


@pytest.mark.parametrize(
    ("stored", "wrong"),
    [(lambda x: round(x, 2), False), (lambda x: round(100 * x, 1), False), (lambda x: x + 0.03, True)],
)
def test_a_lone_summary_is_matched_at_its_own_precision_and_scale(tmp_path, stored, wrong):
    rows = make_rows("tuned")
    write_json(tmp_path / "result.json", {"accuracy": stored(rate(rows)), "n": len(rows), "rows": rows})
    result = audit.check(tmp_path)
    assert len(errors(result)) == wrong
    assert result.experiments[0].summaries_recomputed == 2


@pytest.mark.parametrize("shift", [0, 0.1])
def test_a_summary_table_is_checked_against_the_rows_beside_it(tmp_path, shift):
    write_csv(tmp_path / "details.csv", [{"arm": arm, **row} for arm in ARMS for row in make_rows(arm)])
    summary = [{"arm": arm, "n": 48, "correct_rate": rate(make_rows(arm)) + shift * (arm == "tuned")} for arm in ARMS]
    write_csv(tmp_path / "summary.csv", summary)
    found = errors(audit.check(tmp_path))
    assert [(error.location.path.name, error.location.line) for error in found] == [("summary.csv", 3)] * bool(shift)


def test_a_kept_sample_of_the_rows_is_no_fault(tmp_path):
    rows = make_rows("tuned")
    write_json(tmp_path / "result.json", {"accuracy": rate(rows), "n": len(rows), "rows": rows[:10]})
    assert not errors(audit.check(tmp_path))


def test_the_summary_of_a_trial_run_is_not_held_against_the_main_rows(tmp_path):
    write_jsonl(tmp_path / "rows.jsonl", make_rows("tuned"))
    write_json(tmp_path / "smoke_summary.json", {"accuracy": 0.25, "n": 48})
    assert not errors(audit.check(tmp_path))


def test_a_mean_over_families_is_a_right_summary_too(tmp_path):
    rows = make_rows("tuned")[5:]
    macro = sum(rate(rows, family) for family in {row["family"] for row in rows}) / 4
    assert abs(macro - rate(rows)) > 1e-3
    write_json(tmp_path / "result.json", {"accuracy": macro, "rows": rows})
    result = audit.check(tmp_path)
    assert not errors(result)
    assert result.experiments[0].summaries_recomputed == 1


def test_a_stale_row_of_a_summary_table_is_held_against_the_file_that_it_names(tmp_path):
    for arm in ARMS:
        write_jsonl(tmp_path / "runs" / f"{arm}.jsonl", make_rows(arm))
    summary = [{"model": arm, "n": 48, "accuracy": 0.99 if arm == "tuned" else rate(make_rows(arm))} for arm in ARMS]
    write_csv(tmp_path / "results.csv", summary)
    assert [error.location.line for error in errors(audit.check(tmp_path))] == [3]


def test_a_summary_is_still_checked_beside_a_dump_of_more_values_than_are_tried(study):
    dump = {f"probe{at}": {"norm": at / 7} for at in range(MOST_SERIES + 1)}

    def falsify(document):
        document["summary"]["by_family"]["logic"].update(accuracy=0.99)
        document["summary"] = {"activations": {"last": dump}, **document["summary"]}

    study.edit("tuned", falsify)
    (error,) = errors(audit.check(study.root))
    assert error.location.json_pointer == "/summary/by_family/logic/accuracy"
