"""Each key of a version 1 manifest keeps its effect. The input is `fixtures/compatibility/manifest`."""

import json

import pytest

import audit
from audit.render import render


@pytest.fixture
def output(copy_fixtures, run_check):
    copy_fixtures("manifest")
    return run_check()


def get_finding_values(output, check_id, field="subject"):
    return sorted(finding[field] for finding in output["findings"] if finding["check"] == check_id)


def get_comparison(output, treatment):
    (comparison,) = (
        entry for entry in output["comparisons"] if (entry["path"], entry["treatment"]) == ("audit.toml", treatment)
    )
    return comparison


def test_reports_replaces_discovered_reports(output):
    assert {claim["path"] for claim in output["claims"]} == {"docs/results.md"}


def test_exclude_skips_malformed_file(output):
    assert "runs/scratch/partial.jsonl" in [entry["path"] for entry in output["skipped"]]
    assert get_finding_values(output, "unreadable-evidence") == []


@pytest.mark.parametrize(
    ("check_id", "expected_severity"),
    [("train-eval-overlap", "error"), ("rescore-mismatch", "warning"), ("schema-mismatch", "note")],
)
def test_severity_overrides_default(output, check_id, expected_severity):
    assert set(get_finding_values(output, check_id, "severity")) == {expected_severity}


def test_protocol_is_compared_with_declared_settings(output):
    assert get_finding_values(output, "unmatched-comparison") == ["max_new_tokens"]
    assert get_finding_values(output, "unmatched-comparison", "stated") == ["64"]


def test_claims_binds_difference_under_heading(output):
    (claim,) = (claim for claim in output["claims"] if claim["text"] == "+62.5 pp")
    assert (claim["verdict"], claim["source"]) == ("verified", "runs/first.csv, correct, minus runs/base.csv, correct")
    assert get_finding_values(output, "broken-binding") == []


def test_results_assigns_roles_to_named_table_only(output):
    actual = [
        (entry["condition"], entry["metric"], entry["key"], entry["n"], entry["mean"])
        for entry in output["results"]
        if entry["path"] == "roles/long.json"
    ]
    assert actual == [
        ("x", "c6", ["c1", "c2"], 4, 0.25),
        ("y", "c6", ["c1", "c2"], 4, 0.75),
        ("warmup", "passed", ["id"], 4, 0.5),
    ]


def test_results_assigns_groups(copy_fixtures):
    copy_fixtures("manifest")
    comparison = json.loads(render(audit.compare("roles/long.json::x", "roles/long.json::y"), "json"))
    assert comparison["groups"]["field"] == "c5"


def test_results_assigns_response_gold_and_scorer(output):
    (experiment,) = output["experiments"]
    assert (experiment["responses_rescored"], experiment["scorers"]) == (16, ["normalised"])
    assert get_finding_values(output, "rescore-mismatch") == ["c6 of m/u: stored 1, rescored 0"]


@pytest.mark.parametrize("result_path", ["generations/text.json", "generations/chat.json"])
def test_results_supplies_prompt_template_and_weights_to_replay(copy_fixtures, result_path):
    copy_fixtures("manifest", "weights")
    assert json.loads(render(audit.replay_responses(result_path), "json"))["verdict"] == "confirmed"


def test_condition_parent_and_factors_select_baseline(output):
    actual = {
        finding["subject"]: finding["recomputed"]
        for finding in output["findings"]
        if finding["check"] == "wrong-baseline"
    }
    assert actual == {"control against base": "first", "second against first": "control"}


def test_condition_weights_distinguishes_runs(output):
    assert get_finding_values(output, "identical-outputs") == ["copy and original"]


def test_condition_train_names_training_data(output):
    assert len(get_finding_values(output, "train-eval-overlap")) == 1


def test_condition_training_seeds_reports_single_seed(output):
    assert "one training seed" in get_finding_values(output, "fragile-difference")


def test_condition_result_selects_rows_of_long_table(output):
    comparison = get_comparison(output, "roles/long.json::y")
    assert (comparison["baseline"], comparison["difference"]) == ("left", 0.5)


def test_comparison_claims_difference_defaults_to_true(output):
    assert [get_comparison(output, treatment)["claimed"] for treatment in ("first", "second")] == [True, False]


def test_comparison_applies_metrics_key_and_where(output):
    comparison = get_comparison(output, "sampling/hot.csv")
    assert (comparison["metric"], comparison["wins"], comparison["losses"]) == ("valid", 8, 0)
    assert comparison["difference"] == pytest.approx(8 / 24)


def test_comparison_factor_marks_setting_under_test(output):
    (difference,) = get_comparison(output, "sampling/hot.csv")["differences"]
    assert (difference["setting"], difference["standing"]) == ("temperature", "under test")


def test_comparison_group_selects_field_for_fragility(output):
    assert "sampling/hot.csv against sampling/cold.csv on valid" in get_finding_values(output, "fragile-difference")


def test_requirements_applies_fields_schema_file_and_inline_schema(output):
    assert get_finding_values(output, "schema-mismatch", "path") == [
        "runs/base.csv",
        "runs/first.csv",
        "runs/second.csv",
    ]


def test_suppressions_hides_finding_and_keeps_reason(output):
    actual = [(entry["check"], entry["path"], entry["reason"]) for entry in output["suppressed"]]
    assert actual == [("schema-mismatch", "runs/control.csv", "The commit was not recorded.")]
    assert get_finding_values(output, "unused-suppression") == []
