import random

import pytest
from experiments import (
    ARMS,
    FAMILIES,
    Study,
    all_verified,
    count,
    errors,
    get_mismatches,
    markdown_table,
    rate,
    spell,
    summary_of,
    verdicts,
)

import audit


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def test_a_right_table_is_verified_down_to_the_responses(study):
    result = audit.check(study.root)
    assert all_verified(result, 24)
    assert {claim.depth for claim in result.claims} == {"responses"}


@pytest.mark.parametrize("seed", range(8))
def test_any_one_changed_cell_is_one_error_with_the_right_value(tmp_path, seed):
    study, luck = Study(tmp_path, seed), random.Random(seed)
    family, arm = luck.choice(FAMILIES), luck.choice(list(ARMS))
    passed, total = count(study.rows[arm], family)
    study.cells[family, arm] = spell(luck.choice([k for k in range(total + 1) if k != passed]), total)
    study.write_table()
    (error,) = errors(audit.check(tmp_path))
    assert (error.check, error.location.line) == ("claim-mismatch", 7 + FAMILIES.index(family))
    assert error.recomputed == error.fix == f"{100 * passed / total:.1f}%"
    line = study.report.read_text().split("\n")[error.location.line - 1]
    assert line[error.location.column - 1 :].startswith(error.stated)


def test_only_the_spelling_that_is_wrong_is_contradicted(study):
    passed, total = count(study.rows["tuned"], "logic")
    study.cells["logic", "tuned"] = f"12.3% ({passed}/{total})"
    study.write_table()
    result = audit.check(study.root)
    assert [claim.text for claim in result.claims if claim.verdict != "verified"] == ["12.3%"]
    assert len(errors(result)) == 1


def test_two_swapped_cells_are_one_error(study):
    one, other = ("algebra", "base"), ("logic", "distilled")
    assert study.cells[one] != study.cells[other]
    study.cells[one], study.cells[other] = study.cells[other], study.cells[one]
    study.write_table()
    (error,) = errors(audit.check(study.root))
    assert error.location.line == 7
    assert 9 in [related.location.line for related in error.related]


def test_two_columns_under_each_others_names_are_not_verified(study):
    rows = [[family, *(study.cells[family, arm] for arm in ARMS)] for family in FAMILIES]
    study.write(markdown_table(["Family", "distilled", "tuned", "base"], rows))
    result = audit.check(study.root)
    assert get_mismatches(result)
    assert sum(verdict == "verified" for _, verdict in verdicts(result)) < 16


@pytest.mark.parametrize(("text", "verdict"), [("0.12", "verified"), ("0.13", "verified"), ("0.15", "contradicted")])
def test_a_tie_may_be_rounded_either_way(study, text, verdict):
    def six_right(document):
        for position, row in enumerate(document["rows"]):
            row.update(correct=position < 6, response=row["expected"] if position < 6 else "no")
        document["summary"] = summary_of(document["rows"])

    study.edit("base", six_right)
    others = [[arm, f"{rate(study.rows[arm]):.2f}"] for arm in ("tuned", "distilled")]
    study.write(markdown_table(["Arm", "Accuracy"], [["base", text], *others]))
    assert verdicts(audit.check(study.root))[0] == (text, verdict)


def test_a_repeat_in_prose_hangs_off_the_cell(study):
    study.cells["geometry", "tuned"] = "12.3%"
    study.write_table("On geometry the tuned arm reaches 12.3%.")
    (error,) = errors(audit.check(study.root))
    assert error.location.line == 8
    assert 12 in [related.location.line for related in error.related]


def test_a_percentage_must_be_the_fraction_beside_it(study):
    study.write("Elsewhere, reviewers liked 40.0% (9/30) of the drafts, and 30.0% (9/30) of the essays.")
    result = audit.check(study.root)
    (error,) = errors(result)
    assert (error.stated, error.recomputed, error.fix) == ("40.0%", "30.0%", None)
    assert verdicts(result)[2:] == [("30.0%", "unchecked"), ("9/30", "unchecked")]


def test_a_number_is_never_verified_by_its_value_alone(study):
    study.write(f"The weather was fine on {100 * rate(study.rows['tuned']):.1f}% of days.")
    assert [verdict for _, verdict in verdicts(audit.check(study.root))] == ["unchecked"]


@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: path.write_text('{"rows": [{"id"')])
def test_numbers_of_an_arm_without_evidence_are_unchecked_and_not_accused(study, spoil):
    spoil(study.result("tuned"))
    result = audit.check(study.root)
    assert {error.check for error in errors(result)} <= {"unreadable-evidence"}
    assert [verdict for _, verdict in verdicts(result)] == (["verified"] * 2 + ["unchecked"] * 2 + ["verified"] * 2) * 4


def test_a_contradiction_says_whose_number_it_is(study):
    rows = [[arm, f"{rate(study.rows['distilled' if arm == 'base' else arm]):.3f}"] for arm in ARMS]
    study.write(markdown_table(["Arm", "Accuracy"], rows))
    (error,) = errors(audit.check(study.root))
    assert any("another arm" in note and "distilled.json" in note for note in error.notes)


def test_a_sentence_that_half_misquotes_a_right_cell_is_an_error_of_its_own(study):
    percent = study.cells["geometry", "tuned"].split()[0]
    study.write_table(f"On geometry the tuned arm reaches {percent} (1/12).")
    assert [(error.location.line, error.stated) for error in errors(audit.check(study.root))] == [(12, "1/12")]
