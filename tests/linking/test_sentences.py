"""Numbers in sentences, through the whole linker."""

import pytest
from experiments import FAMILIES, Study, errors, get_mismatches, markdown_table, rate, verdicts, write_csv, write_json

import audit


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def checked(study, text):
    study.write(text)
    return audit.check(study.root)


@pytest.mark.parametrize(
    "template",
    [
        "The tuned model scores {tuned:.1%}, against {base:.1%} for base.",
        "Accuracy goes from {base:.3f} (base) to {tuned:.3f} (tuned).",
        "Base scores {base:.1%} and tuned scores {tuned:.1%}.",
    ],
)
@pytest.mark.parametrize("slip", [0, 0.037])
def test_two_arms_in_a_sentence(study, template, slip):
    result = checked(study, template.format(base=rate(study.rows["base"]), tuned=rate(study.rows["tuned"]) + slip))
    expected = ["contradicted", "verified"] if slip else ["verified"] * 2
    assert sorted(verdict for _, verdict in verdicts(result)) == expected


@pytest.mark.parametrize(("change", "outcome"), [(0, "verified"), (3, "warning"), (None, "unchecked")])
def test_a_difference_after_its_two_numbers_is_theirs_unless_it_is_relative(study, change, outcome):
    base, tuned = (100 * rate(study.rows[arm]) for arm in ("base", "tuned"))
    difference = 100 * (tuned / base - 1) if change is None else tuned - base + change
    result = checked(study, f"Accuracy: base {base:.1f}% → tuned {tuned:.1f}% ({difference:+.1f}%).")
    assert [claim.mismatch or claim.verdict for claim in result.claims] == ["verified", "verified", outcome]


def test_a_number_that_only_agrees_is_unchecked_and_says_with_what(study):
    (claim,) = checked(study, f"One of the runs got to {rate(study.rows['tuned']):.1%}.").claims
    assert (claim.verdict, claim.depth) == ("unchecked", None)
    assert "tuned.json" in claim.source and "tuned.json" in claim.binding


def test_a_metric_that_nothing_names_accuses_nothing(tmp_path):
    write_json(tmp_path / "tuned.json", {"returncode": 0, "skipped_rows": 0, "warmup": 0.1})
    (tmp_path / "README.md").write_text("# Study\n\nThe tuned adapter lifts it from 0.088 to 0.125.\n")
    assert {verdict for _, verdict in verdicts(audit.check(tmp_path))} == {"unchecked"}


@pytest.mark.parametrize(("sentence", "repeats"), [("On logic, tuned gets 12.3%.", 1), ("Prices fell to 12.3%.", 0)])
def test_a_repeat_of_a_wrong_cell_hangs_off_it(study, sentence, repeats):
    study.cells["logic", "tuned"] = "12.3%"
    study.write_table(sentence)
    (error,) = errors(audit.check(study.root))
    assert sum(related.location.path == study.report for related in error.related) == repeats


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2)], ids=["estimate in the middle", "estimate first"])
def test_an_interval_that_is_stored_with_its_estimate(tmp_path, order):
    found = {family: (0.11 + at / 7, 0.2 + at / 7, 0.33 + at / 7) for at, family in enumerate(FAMILIES)}
    write_json(
        tmp_path / "scores.json", {f: {"recall": x[1], "wilson": [x[at] for at in order]} for f, x in found.items()}
    )
    rows = [[family, f"{estimate:.3f} [{low:.3f}, {high:.3f}]"] for family, (low, estimate, high) in found.items()]
    (tmp_path / "README.md").write_text(markdown_table(["Family", "Recall (Wilson)"], rows))
    assert [verdict for _, verdict in verdicts(audit.check(tmp_path))] == ["verified"] * 12


@pytest.mark.parametrize(
    ("text", "accused"),
    [
        ("Tuned accuracy is 52%.", True),
        ("Tuned accuracy is over 52%.", False),
        ("Tuned accuracy: 52%+", False),
        ("Tuned accuracy is ~52%.", False),
        ("Is tuned accuracy 52%?", False),
        ("> Tuned accuracy is 52%.", False),
        ("The tuned accuracy drop is 52%.", False),
        ("### Long answers\n\nTuned accuracy is 52%.", False),
        ("Now for the French prompts. Tuned accuracy is 52%.", False),
    ],
)
def test_bounds_questions_quotations_and_narrowed_scopes_are_not_accused(study, text, accused):
    assert bool(get_mismatches(checked(study, text))) == accused


def test_a_mean_over_seeds_is_not_held_to_one_seed(tmp_path):
    rows = [
        {"method": method, "seed": seed, "metric": "ece", "value": start + seed**2 / 400}
        for method, start in (("erm", 0.101), ("sam", 0.052))
        for seed in range(4)
    ]
    write_csv(tmp_path / "runs.csv", rows)
    (tmp_path / "README.md").write_text("# Study\n\nECE falls from 0.110 (ERM) to 0.061 (SAM).\n")
    assert not errors(audit.check(tmp_path))


@pytest.mark.parametrize(("rank", "verified"), [(16, True), (64, False)])
def test_a_setting_that_the_sentence_gives_must_be_the_sources(tmp_path, rank, verified):
    rows = [{"rank": 16, "val_acc": 0.725, "n": 400}, {"rank": 64, "val_acc": 0.799, "n": 400}]
    write_csv(tmp_path / "sweep.csv", rows)
    (tmp_path / "README.md").write_text(f"# Study\n\nAt rank {rank}, val acc is 72.5%.\n")
    assert (audit.check(tmp_path).claims[0].verdict == "verified") == verified


def test_a_difference_with_the_wrong_sign_is_not_verified(study):
    base, tuned = (100 * rate(study.rows[arm]) for arm in ("base", "tuned"))
    result = checked(study, f"Accuracy: base {base:.1f}% → tuned {tuned:.1f}% ({base - tuned:+.1f} pp).")
    assert [found for _, found in verdicts(result)] == ["verified", "verified", "unchecked"]


def test_a_column_that_the_evidence_lacks_is_not_held_to_another(tmp_path):
    scores = {"fp16": (64.2, 53.0, 38.5), "int8": (61.5, 51.2, 52.1), "int4": (57.5, 46.9, 61.7)}
    write_json(tmp_path / "summary.json", {k: {"mmlu": a, "gsm8k": b, "speed": c} for k, (a, b, c) in scores.items()})
    rows = [[name, a, b, f"{(a + b) / 2:.1f}"] for name, (a, b, _) in scores.items()]
    (tmp_path / "README.md").write_text(markdown_table(["Model", "MMLU", "GSM8K", "Average"], rows))
    assert not errors(audit.check(tmp_path))
