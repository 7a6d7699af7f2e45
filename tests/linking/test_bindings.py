import pytest
from experiments import Study, count, errors, rate, verdicts

import audit


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


@pytest.mark.parametrize(
    "source", ["runs/tuned.json::correct where family=logic", "tuned.json#/summary/by_family/logic/accuracy"]
)
@pytest.mark.parametrize(("slip", "verdict"), [(0, "verified"), (0.1, "contradicted")])
def test_a_comment_binds_the_number_before_it(study, source, slip, verdict):
    text = f"{rate(study.rows['tuned'], 'logic') + slip:.2f}"
    study.write(f"We were pleased with {text} <!-- audit: {source} --> in the end.")
    assert verdicts(audit.check(study.root)) == [(text, verdict)]


def test_whole_numbers_and_differences_can_be_bound(study):
    gain = 100 * (rate(study.rows["tuned"]) - rate(study.rows["base"]))
    study.write(
        f"It got {count(study.rows['tuned'])[0]} <!-- audit: runs/tuned.json::correct --> of them, "
        f"{gain:+.1f} pp <!-- audit: runs/tuned.json::correct against runs/base.json::correct -->."
    )
    assert [verdict for _, verdict in verdicts(audit.check(study.root))] == ["verified", "verified"]


@pytest.mark.parametrize(
    "source", ["runs/tuned.json::acuracy", "runs/tuned.json#/summary/f1", "runs/gone.json::correct", "/etc/passwd::x"]
)
def test_a_binding_to_nothing_is_an_error_and_never_a_zero(study, source):
    study.write(f"It scored 0.00 <!-- audit: {source} -->.")
    result = audit.check(study.root)
    assert [error.check for error in errors(result)] == ["broken-binding"]
    assert verdicts(result) == [("0.00", "unchecked")]


def test_the_suggested_line_binds_and_survives_edits_even_of_the_number(study):
    text = f"{rate(study.rows['tuned']):.4f}"
    study.write(f"Our best effort came to {text} after all.")
    (claim,) = audit.check(study.root).claims
    line = claim.binding.partition(", source")[0] + ', source = "runs/tuned.json::correct" }'
    (study.root / "audit.toml").write_text(f"version = 1\nclaims = [\n{line}\n]\n")
    study.write(f"A new opening.\n\nOur **best** effort\ncame to {text} after all.")
    assert verdicts(audit.check(study.root)) == [(text, "verified")]
    study.write("Our best effort came to 0.9999 after all.")
    assert [error.recomputed for error in errors(audit.check(study.root))] == [text]
    study.write("The sentence is gone.")
    assert [error.check for error in errors(audit.check(study.root))] == ["broken-binding"]
