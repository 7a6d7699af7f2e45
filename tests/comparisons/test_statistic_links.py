"""The evidence level of a stated interval or p-value."""

import numpy as np
import pytest
from scipy import stats

from audit.stats import variants

BASE, TUNED = "<!-- audit: runs/base.json::correct -->", "<!-- audit: runs/tuned.json::correct -->"
COMPARISON = f"Tuned beats base, 47/80{TUNED} vs 31/80{BASE}"
RATE = f"Tuned scores 58.8%{TUNED}"


@pytest.fixture
def get_severities(run, write, found):
    """Audit a write-up against 31/80 and 47/80, for which exact McNemar gives 0.0037 and Wilson 47.8% to 68.9%."""
    run("base", range(31), 80)
    run("tuned", range(6, 53), 80)

    def audit_text(text):
        write("README.md", f"# Study\n\n{text}\n")
        return [finding.severity for finding in found("statistic-mismatch")]

    return audit_text


@pytest.mark.parametrize(
    ("statistic", "expected"),
    [("McNemar p=0.00004", ["error"]), ("p=0.21", []), ("McNemar p=0.0038", ["warning"])],
)
def test_p_value_severity_depends_on_named_test(get_severities, statistic, expected):
    assert get_severities(f"{COMPARISON} ({statistic}).") == expected


@pytest.mark.parametrize(
    ("remark", "expected"), [("All p-values are Holm-adjusted.", []), ("The learning rate was adjusted.", ["error"])]
)
def test_p_value_method_named_elsewhere_in_document_applies(get_severities, remark, expected):
    assert get_severities(f"{COMPARISON} (McNemar p=0.21).\n\n## Method\n\n{remark}") == expected


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        ("95% CI 42.1% to 74.6%", []),
        ("bootstrap 95% CI 42.1% to 74.6%", []),
        ("BCa 95% CI 57.1% to 60.2%", []),
        ("95% CI 57.1% to 60.2%", ["warning"]),
        ("95% CI 47.8% to 88.9%", ["warning"]),
        ("Wilson 95% CI 42.1% to 74.6%", ["error"]),
    ],
)
def test_interval_that_clustering_explains_is_unchecked(get_severities, interval, expected):
    assert get_severities(f"{RATE} ({interval}).") == expected


@pytest.mark.parametrize(
    ("remark", "expected"), [("Intervals resample whole clusters.", []), ("Jobs ran on a cluster.", ["warning"])]
)
def test_interval_method_named_elsewhere_in_document_applies(get_severities, remark, expected):
    assert get_severities(f"{RATE} (95% CI 57.1% to 60.2%).\n\n## Method\n\n{remark}") == expected


@pytest.mark.parametrize(("count", "expected"), [(1, ["error"]), (2, ["warning"] * 2), (3, [])])
def test_many_mismatches_in_one_document_indicate_another_method(get_severities, run, count, expected):
    run("other", range(41), 80)
    sentences = [
        f"{RATE} (Wilson 95% CI 42.1% to 74.6%).",
        f"Base scores 38.8%{BASE} (Wilson 95% CI 22.1% to 54.6%).",
        "Other scores 51.2%<!-- audit: runs/other.json::correct --> (Wilson 95% CI 33.1% to 67.6%).",
    ]
    assert get_severities("\n\n".join(sentences[:count])) == expected


@pytest.mark.parametrize(("field", "expected"), [("seed", []), ("sample", ["warning"])])
def test_interval_of_mean_over_seeds_is_unchecked(write, found, field, expected):
    write("runs/tuned.jsonl", [{"id": i, field: s, "correct": i < 46 + s} for s in range(3) for i in range(80)])
    write(
        "README.md", "# Study\n\nTuned scores 58.8%<!-- audit: runs/tuned.jsonl::correct --> (95% CI 57.5% to 60.0%)."
    )
    assert [finding.severity for finding in found("statistic-mismatch")] == expected


def test_interval_of_few_summary_rows_is_not_recomputed(write, found):
    write("runs/tuned.jsonl", [{"id": "main", "score": 0.588}])
    write("README.md", "# Study\n\nTuned scores 0.588<!-- audit: runs/tuned.jsonl::score --> (95% CI 0.471 to 0.693).")
    assert not found("statistic-mismatch")


@pytest.mark.parametrize(("p_value", "expected"), [("0.031", []), ("0.42", ["error"])])
def test_p_value_of_another_outcome_field_is_unchecked(run, write, found, p_value, expected):
    run("base", range(31), 80, lambda item: {"solved": item < 10})
    run("tuned", range(6, 53), 80, lambda item: {"solved": item < 16})
    write("README.md", f"# Study\n\n{COMPARISON} (McNemar p={p_value}).")
    assert [finding.severity for finding in found("statistic-mismatch")] == expected


@pytest.mark.parametrize(("low", "is_mismatch"), [("0.112", False), ("0.152", True)])
def test_interval_of_another_record_with_equal_estimate_is_not_a_mismatch(write, found, low, is_mismatch):
    records = {"first": {"delta": 0.234, "ci": [0.112, 0.371]}, "second": {"delta": 0.234, "ci": [0.087, 0.371]}}
    write("runs/contrasts.json", records)
    write(
        "README.md", f"# Study\n\nIt is 0.234<!-- audit: runs/contrasts.json#/second/delta --> (95% CI {low} to 0.371)."
    )
    assert bool(found("statistic-mismatch")) == is_mismatch


@pytest.mark.parametrize(("rate", "expected"), [("73.9%", ["warning"]), ("50.0%", [])])
def test_full_range_interval_is_a_mismatch_for_rate_of_many_items(get_severities, rate, expected):
    assert get_severities(f"The pilot reached {rate} (95% CI [0.0%, 100.0%]).") == expected


@pytest.mark.parametrize(("p_value", "expected"), [("0.004", ["warning"]), ("0.31", [])])
def test_p_value_of_unnamed_test_is_mismatch_only_if_too_small(run, write, found, p_value, expected):
    run("base", range(0))
    run("tuned", range(5))
    write("README.md", f"# Study\n\nTuned scores 5/40{TUNED} against 0/40{BASE} for base (p={p_value}).\n")
    assert [finding.severity for finding in found("statistic-mismatch")] == expected


def test_student_t_test_pools_variances():
    p_value = stats.ttest_ind(np.arange(80) < 3, np.arange(80) < 14).pvalue
    assert variants.compute_pooled_t_p_value((np.arange(80) < 3) * 1.0, (np.arange(80) < 14) * 1.0) == pytest.approx(
        p_value
    )
