"""The evidence level of a stored summary that its rows do not reproduce."""

import statistics
from math import comb

import pytest
from experiments import FAMILIES, Study, get_mismatches, make_rows, rate, write_csv, write_json, write_jsonl

import audit


def get_severities(directory):
    return [finding.severity for finding in get_mismatches(audit.check(directory, cache=False))]


def make_graded_rows(group_count=6, group_size=13):
    """Return rows whose groups all have different accuracies."""
    return [
        {"id": f"{group}-{index}", "family": f"family{'abcdefgh'[group]}", "correct": index < 3 + group}
        for group in range(group_count)
        for index in range(group_size)
    ]


def write_family_summary(directory, rows, name, compute, offset=0.0):
    """Store `compute(rows of a family)` under `name` for each family, plus `offset` for the first."""
    families = sorted({row["family"] for row in rows})
    summary = {family: {name: compute([row for row in rows if row["family"] == family])} for family in families}
    summary[families[0]][name] += offset
    write_json(directory / "result.json", {"by_family": summary, "rows": rows})


@pytest.mark.parametrize(("offset", "expected"), [(0, []), (0.3, ["error"])])
def test_summary_over_classes_with_support_is_not_a_mismatch(tmp_path, offset, expected):
    for index, name in enumerate(["coarse", "medium", "wide", "fine"]):
        supports = [0 if name == "fine" and class_id % 5 == 0 else 3 + class_id for class_id in range(20)]
        rows = [
            {"class_id": class_id, "support": support, "precision": support and (class_id + index + 1) / 29}
            for class_id, support in enumerate(supports)
        ]
        write_csv(tmp_path / name / "classes.csv", rows)
        precision = statistics.mean(row["precision"] for row in rows if row["support"])
        write_json(tmp_path / name / "metrics.json", {"precision": precision + offset * (name == "fine")})
    assert get_severities(tmp_path) == expected


@pytest.mark.parametrize(("offset", "expected"), [(0, []), (5 / 13, ["warning"])])
def test_summary_of_conjunction_is_not_compared_with_one_field(tmp_path, offset, expected):
    rows = [row | {"parsed": row["id"] != "0-0"} for row in make_graded_rows()]

    def compute(group):
        return statistics.mean(row["correct"] and row["parsed"] for row in group)

    write_family_summary(tmp_path, rows, "strictly_correct_rate", compute, offset)
    assert get_severities(tmp_path) == expected


@pytest.mark.parametrize("name", ["pass@2", "pass^2", "pass^4"])
def test_summary_of_sample_estimator_is_not_a_mismatch(tmp_path, name):
    rows = [row | {"samples": [{"passed": row["correct"]}] * 4} for row in make_graded_rows()]
    rows[0]["samples"] = [{"passed": index < 3} for index in range(4)]
    for row in rows:
        del row["correct"]

    def estimate(row):
        passed, k = sum(sample["passed"] for sample in row["samples"]), int(name[-1])
        return 1 - comb(4 - passed, k) / comb(4, k) if "@" in name else comb(passed, k) / comb(4, k)

    write_family_summary(tmp_path, rows, name, lambda group: statistics.mean(map(estimate, group)))
    assert get_severities(tmp_path) == []
    if "@" in name:
        write_family_summary(tmp_path, rows, name, lambda group: statistics.mean(map(estimate, group)), 5 / 13)
        assert get_severities(tmp_path) == ["error"]


@pytest.mark.parametrize(("limit", "is_mismatch"), [(64, False), (2, True)])
def test_maximum_above_rows_is_a_limit(tmp_path, limit, is_mismatch):
    for index, name in enumerate(["alpha", "beta", "gamma", "kappa"]):
        rows = [row | {"attempts": 3 + index + position % 2} for position, row in enumerate(make_graded_rows())]
        write_json(tmp_path / f"{name}.json", {"max_attempts": 4 + index if index else limit, "rows": rows})
    assert bool(get_severities(tmp_path)) == is_mismatch


@pytest.mark.parametrize(("section", "expected"), [("config", []), ("summary", ["error"])])
def test_value_in_configuration_section_is_not_a_summary(tmp_path, section, expected):
    for arm in ("base", "tuned", "distilled"):
        rows = make_rows(arm)
        write_json(
            tmp_path / f"{arm}.json", {section: {"accuracy": 0.9375 if arm == "base" else rate(rows)}, "rows": rows}
        )
    assert get_severities(tmp_path) == expected


@pytest.mark.parametrize(("accuracy", "expected"), [(20 / 43, []), (20 / 48, ["error"])])
def test_rate_with_smaller_denominator_is_of_a_subset(tmp_path, accuracy, expected):
    write_json(tmp_path / "result.json", {"n": 48, "accuracy": accuracy, "rows": make_rows("distilled")})
    assert get_severities(tmp_path) == expected


@pytest.mark.parametrize(("offset", "expected"), [(0, []), (0.2, ["error"])])
def test_mean_of_unrounded_scores_is_not_a_mismatch(tmp_path, offset, expected):
    scores = [(index * 0.6180339) % 1 for index in range(30)]
    rows = [{"id": index, "reward": round(score, 2)} for index, score in enumerate(scores)]
    write_json(tmp_path / "result.json", {"n": 30, "mean_reward": statistics.mean(scores) + offset, "rows": rows})
    assert get_severities(tmp_path) == expected


def test_corpus_level_metric_is_not_compared_with_mean_of_rows(tmp_path):
    rows = [{"id": index, "bleu": (index * 0.6180339) % 1} for index in range(30)]
    write_json(tmp_path / "result.json", {"n": 30, "bleu": 0.3127, "rows": rows})
    assert get_severities(tmp_path) == []


@pytest.mark.parametrize(("fields", "expected"), [({"n": 48}, ["error"]), ({}, ["warning"])])
def test_summary_without_agreeing_neighbor_is_a_warning(tmp_path, fields, expected):
    write_json(tmp_path / "result.json", {**fields, "accuracy": 0.125, "rows": make_rows("tuned")})
    assert get_severities(tmp_path) == expected


@pytest.mark.parametrize(
    ("accuracy", "expected"), [(0.4231, []), (0.423, []), (0.4232, ["warning"]), (0.4331, ["error"])]
)
def test_last_digit_error_in_summary_is_a_warning(tmp_path, accuracy, expected):
    write_json(tmp_path / "result.json", {"n": 78, "accuracy": accuracy, "rows": make_graded_rows()})
    assert get_severities(tmp_path) == expected


def test_count_of_requested_items_is_not_a_mismatch(tmp_path):
    rows = make_graded_rows()
    write_json(tmp_path / "result.json", {"n": 80, "accuracy": rate(rows), "rows": rows})
    assert get_severities(tmp_path) == []
    write_json(tmp_path / "result.json", {"n": 80, "accuracy": 35 / 80, "rows": rows})
    assert get_severities(tmp_path) == ["error"]


def test_summary_of_resumed_run_counts_each_item_once(tmp_path):
    rows = make_graded_rows()
    failed_attempts = [row | {"correct": False} for row in rows[:3]]
    write_jsonl(tmp_path / "result.jsonl", failed_attempts + rows)
    write_json(tmp_path / "result_summary.json", {"accuracy": round(rate(rows), 3)})
    assert get_severities(tmp_path) == []


def test_edited_summary_is_not_verified_by_a_filter_that_its_neighbors_reject(tmp_path):
    rows = [row | {"truncated": row["id"].endswith(("-0", "-12"))} for row in make_graded_rows()]
    # Without its truncated rows, the first family has 2/11, which rounds to 0.18.
    write_family_summary(
        tmp_path, rows, "accuracy", lambda group: 0.18 if rate(group) < 0.25 else round(rate(group), 2)
    )
    assert get_severities(tmp_path) == ["error"]


def test_claim_is_verified_against_summary_with_weak_link(tmp_path):
    study = Study(tmp_path)
    study.edit("tuned", lambda document: document["summary"]["by_family"][FAMILIES[0]].update(accuracy=5 / 7))
    assert get_severities(tmp_path) == []
    assert {claim.verdict for claim in audit.check(tmp_path).claims} == {"verified"}


@pytest.mark.parametrize(("label", "expected"), [("depth", ["error"]), ("rank", [])])
def test_numeric_label_selects_rows_only_by_field_of_its_name(tmp_path, label, expected):
    rows = [{"id": index, "depth": depth, "correct": index < 3 + depth} for depth in range(1, 6) for index in range(13)]
    summary = [{label: depth, "accuracy": (3 + depth) / 13 if depth > 1 else 1 / 13} for depth in range(1, 6)]
    write_json(tmp_path / "result.json", {"summary": summary, "rows": rows})
    assert get_severities(tmp_path) == expected
