"""unsupported-difference, fragile-difference and statistic-mismatch."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats import contingency_tables, proportion

import audit


@pytest.fixture
def close(run):
    """3/80 and 9/80, with 8 wins and 2 losses."""
    run("base", range(3), 80)
    run("tuned", range(2, 11), 80)


@pytest.fixture
def apart(run):
    """31/80 and 47/80, with 22 wins and 6 losses."""
    run("base", range(31), 80)
    run("tuned", range(6, 53), 80)


@pytest.mark.parametrize(
    "sentence",
    [
        "Tuned beats base: 9/80 vs 3/80, three times as many.",
        "Tuning triples accuracy, from 3/80 (base) to 9/80 (tuned).",
        "The tuned model improves accuracy (0.0375 → 0.1125).",
        "With 11.25%, tuned is significantly better than base at 3.75%.",
        "Base gets 3/80 against 9/80 for tuned, a clear gain.",
        "Tuned outperforms base, 11.3% (9/80) to 3.8% (3/80).",
        "| | correct base → tuned | verdict |\n|---|---|---|\n| all | 3/80 → 9/80 | significant |",
    ],
)
def test_a_claimed_improvement_within_noise(close, write, found, sentence):
    write("README.md", f"# Study\n\n{sentence}\n")
    (finding,) = found("unsupported-difference")
    assert "9/80 against 3/80, 8 wins, 2 losses, p=0.109" in finding.message
    assert "about 190 paired items" in finding.notes[-1]


@pytest.mark.parametrize(
    "sentence",
    [
        "Tuned scores 9/80 vs 3/80 for base.",
        "Tuned does not beat base: 9/80 vs 3/80.",
        "Tuned is higher than base, 9/80 vs 3/80. That is within noise.",
        "Tuned is higher than base, 9/80 vs 3/80 (p=0.11).",
        "Tuned beats base 9/80 vs 3/80, but the difference is not significant.",
        "Last year's model improved from 12/80 to 14/80.",
    ],
)
def test_what_claims_nothing_is_left_alone(close, write, found, sentence):
    write("README.md", f"# Study\n\n{sentence}\n")
    assert not found("unsupported-difference") + found("statistic-mismatch")


SCORES = "# Study\n\n| arm | correct |\n|---|---|\n| base | 3/80 |\n| tuned | 9/80 |\n\n"


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        (SCORES + "The tuned model clearly beats the base.", True),
        (SCORES + "Tuned outperforms base by 7.5 points.", True),
        (SCORES + "Tuned outperforms base by 20 points.", False),
        (SCORES + "Tuned does not beat base.", False),
        (SCORES + "Tuned beats chance.", False),
        ("# Study\n\nTuned scores 9/80 vs 3/80 for base. This gain is significant.", True),
        ("# Study\n\nTuned scores 9/80 vs 3/80 for base. That is not significant.", False),
    ],
)
def test_a_claim_that_leaves_its_numbers_to_a_table_or_an_earlier_sentence(close, write, found, text, claims):
    write("README.md", text)
    assert len(found("unsupported-difference")) == claims


@pytest.mark.parametrize(
    "text",
    [
        SCORES + "Tuned beats base (exact McNemar p={}).",
        "# Study\n\nTuned scores 9/80 vs 3/80 for base. Exact McNemar p={}.",
        "# Study\n\n| metric | base | tuned | McNemar p |\n|---|---|---|---|\n| correct | 3/80 | 9/80 | {} |",
    ],
)
def test_a_p_value_apart_from_its_numbers(close, write, found, text):
    for stated, wrong in (("0.109", 0), ("0.004", 1)):
        write("README.md", text.format(stated))
        assert len(found("statistic-mismatch")) == wrong


def test_a_p_value_in_another_clause_is_not_that_of_the_numbers_before_it(close, write, found):
    write("README.md", "# Study\n\nTuned scores 9/80 vs 3/80 for base; its answers are also shorter (p=0.0001).")
    assert not found("statistic-mismatch") + found("unsupported-difference")


@pytest.mark.parametrize("words", ["range 0.10–0.90", "90% CI 0.10–0.90", "cluster bootstrap CI 0.10–0.90"])
def test_what_is_no_plain_95_percent_interval_stays_unchecked(apart, write, found, words):
    write("README.md", f"# Study\n\n| arm | correct |\n|---|---|\n| tuned | 47/80 ({words}) |\n| base | 31/80 |")
    assert not found("statistic-mismatch")


@pytest.mark.parametrize(("metric", "claims"), [("solved", True), ("timeout", False)])
def test_a_cost_that_rose_is_no_claimed_improvement(run, write, found, metric, claims):
    for name, count in (("base", 13), ("tuned", 16)):
        run(name, (), 80, lambda item, count=count: {metric: item < count})
    write(
        "README.md",
        f"# Study\n\n| arm | {metric} |\n|---|---|\n| base | 13/80 |\n| tuned | 16/80 |\n\n"
        f"From base to tuned, {metric} rose from 13/80 to 16/80.\n",
    )
    result = found("unsupported-difference")
    assert len(result) == claims


def test_a_real_improvement_is_left_alone(apart, write, tmp_path):
    write("README.md", "# Study\n\nTuned beats base: 47/80 vs 31/80.\n")
    assert not audit.check(tmp_path).findings


def test_counts_without_rows_get_fishers_test(write, found):
    write("runs/summary.json", {"base": {"n": 80, "accuracy": 3 / 80}, "tuned": {"n": 80, "accuracy": 9 / 80}})
    write("README.md", "# Study\n\nTuned lifts accuracy from 0.0375 (base) to 0.1125.\n")
    (finding,) = found("unsupported-difference")
    assert f"p={stats.fisher_exact([[3, 77], [9, 71]]).pvalue:.3g} by Fisher" in finding.message


@pytest.mark.parametrize(("extra", "fragile"), [(range(12), True), (range(0, 120, 10), False)])
def test_one_group_carries_the_gap(run, write, found, extra, fragile):
    shared = set(range(15, 120, 2)) - set(extra)
    for name, passed in (("base", shared), ("tuned", shared | set(extra))):
        run(name, passed, 120, lambda item: {"family": f"kind{item // 12}"})
    write("README.md", f"# Study\n\nTuned beats base, {len(shared) + 12}/120 vs {len(shared)}/120.\n")
    assert ["kind0 holds 12 of the net 12" in f.message for f in found("fragile-difference")] == [True] * fragile


@pytest.mark.parametrize(("gains", "fragile"), [((24, 0, 0), True), ((8, 8, 8), False)])
def test_one_seed_carries_the_gap(write, gains, fragile):
    def rows(extra):
        return [{"id": i, "seed": s, "correct": i < 10 + extra[s]} for s in range(3) for i in range(50)]

    findings = audit.compare(write("a.jsonl", rows((0, 0, 0))), write("b.jsonl", rows(gains))).findings
    assert ["one seed carries" in finding.message for finding in findings] == [True] * fragile


@pytest.mark.parametrize(("arms", "fragile"), [(6, True), (1, False)])
def test_many_uncorrected_comparisons(run, write, found, arms, fragile):
    run("base", range(10))
    rows = ""
    for name, passed in list(
        zip(["alpha", "beta", "gamma", "kappa", "omega", "theta"], [16, 11, 12, 9, 13, 8], strict=True)
    )[:arms]:
        run(name, range(passed))
        rows += f"| {name} | 10/40 → {passed}/40 | {'significant' * (passed == 16)} |\n"
    write("README.md", f"# Study\n\n| arm | correct, base → arm | |\n|---|---|---|\n{rows}")
    assert ["one of 6 comparisons (p=0.188" in f.message for f in found("fragile-difference")] == [True] * fragile


def test_one_training_seed_is_one_note(run, write, found):
    run("base", range(10), adapter=None)
    run("tuned", range(30), adapter="adapters/tuned")
    write("README.md", "# Study\n\nTuned beats base, 30/40 vs 10/40.\n")
    assert [finding.severity for finding in found("fragile-difference")] == ["note"]
    run("tuned_again", range(29), adapter="adapters/tuned2")
    assert not found("fragile-difference")


TABLE = [[0, 22], [6, 0]]
P_VALUES = {
    "exact McNemar": contingency_tables.mcnemar(TABLE).pvalue,
    "McNemar": contingency_tables.mcnemar(TABLE, exact=False).pvalue,
    "Fisher": stats.fisher_exact([[31, 49], [47, 33]]).pvalue,
    "chi-square": stats.chi2_contingency([[31, 49], [47, 33]]).pvalue,
    "z-test": proportion.proportions_ztest([31, 47], [80, 80])[1],
    "paired t-test": stats.ttest_1samp(np.repeat([1, -1, 0], [22, 6, 52]), 0).pvalue,
}


@pytest.mark.parametrize("test", P_VALUES)
def test_a_named_test_is_judged_as_that_test(apart, write, tmp_path, test):
    def verdict(named, p_value):
        write("README.md", f"# Study\n\nTuned beats base, 47/80 vs 31/80 ({named} p={p_value:.4f}).\n")
        result = audit.check(tmp_path)
        return "mismatch" if result.findings else result.claims[-1].verdict

    assert verdict(test, P_VALUES[test]) == verdict("", P_VALUES[test]) == "verified"
    assert verdict(test, P_VALUES["Fisher" if "McNemar" in test else "exact McNemar"]) == "mismatch"


@pytest.mark.parametrize(
    ("stated", "wrong"),
    [("p<0.01", True), ("p=0.025", True), ("exact McNemar p<0.05", True), ("p=0.06", False), ("Holm p=0.19", False)],
)
def test_under_ten_discordant_pairs_only_exact_tests_count(run, write, found, stated, wrong):
    run("base", range(0))
    run("tuned", range(5))
    write("README.md", f"# Study\n\nTuned scores 5/40 against 0/40 for base ({stated}).\n")
    assert [finding.recomputed for finding in found("statistic-mismatch")] == ["p=0.0625"] * wrong


@pytest.mark.parametrize("method", ["wilson", "beta", "normal", "jeffreys"])
def test_any_usual_interval_will_do_unless_one_is_named(apart, write, found, method):
    low, high = proportion.proportion_confint(47, 80, method=method)
    for name, wrong in (("95% CI", False), ("Wilson 95% CI", method != "wilson")):
        rows = f"| tuned | 47/80 | [{low:.4f}, {high:.4f}] |\n| base | 31/80 | |"
        write("README.md", f"# Study\n\n| arm | correct | {name} |\n|---|---|---|\n{rows}")
        assert len(found("statistic-mismatch")) == wrong


@pytest.mark.parametrize(("interval", "wrong"), [("0.075–0.325", False), ("0.088–0.312", False), ("0.15–0.25", True)])
def test_an_interval_of_a_difference_has_a_monte_carlo_tolerance(apart, write, found, interval, wrong):
    write("README.md", f"# Study\n\nTuned beats base, 47/80 vs 31/80, by +0.20 (bootstrap 95% CI {interval}).\n")
    assert len(found("statistic-mismatch")) == wrong


@pytest.mark.parametrize(
    ("high", "expected"), [("0.809", []), ("0.81", []), ("0.808", ["warning"]), ("0.789", ["error"])]
)
def test_a_stored_statistic_is_matched_at_its_printed_precision(write, tmp_path, high, expected):
    scores = {"probe": {"mean": 0.738, "ci": [0.67, 0.809]}, "length": {"mean": 0.548, "ci": [0.48, 0.61]}}
    write("runs/verdict.json", {"auroc": scores})
    rows = f"| probe | 0.738 (CI 0.670–{high}) |\n| length | 0.548 (CI 0.480–0.610) |\n"
    write("README.md", f"# Study\n\n| signal | AUROC |\n|---|---|\n{rows}")
    assert [finding.severity for finding in audit.check(tmp_path).findings] == expected


def test_a_p_value_from_counts_is_not_called_stored(write, found, tmp_path):
    write("runs/summary.json", {"base": {"n": 80, "accuracy": 3 / 80}, "tuned": {"n": 80, "accuracy": 9 / 80}})
    write("README.md", "# Study\n\nTuned lifts accuracy from 0.0375 (base) to 0.1125 (Fisher p=0.01).\n")
    (finding,) = found("statistic-mismatch")
    right = f"Fisher's exact test gives p={stats.fisher_exact([[3, 77], [9, 71]]).pvalue:.3g}"
    assert finding.message == f"stated p=0.01, but {right}"
    assert audit.note(tmp_path).notes[0].wording.evidence[0] == f"From the stored counts, {right}."


def test_one_win_and_one_loss(run, write, found):
    run("base", [0, 1])
    run("tuned", [1, 2, 3])
    write("README.md", "# Study\n\nTuned beats base, 3/40 vs 2/40.\n")
    assert "2 wins, 1 loss, " in found("unsupported-difference")[0].message
    run("base", [1, 2])
    assert "1 win, 0 losses, " in found("unsupported-difference")[0].message
