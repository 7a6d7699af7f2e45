import gzip
import json
import math
import random

import pytest
from experiments import write_json
from scipy import stats

import audit
from harnesses.outputs import TIME, chosen, edit, found, generated, message, sums, write_lm_eval


def summaries(result):
    return result.experiments[0].summaries_recomputed


def reasons(result):
    return " | ".join(skipped.reason for skipped in result.skipped)


@pytest.fixture
def run(tmp_path):
    return write_lm_eval(tmp_path, {"sums": sums(15)}), tmp_path / f"samples_sums_{TIME}.jsonl"


def test_naming_the_results_file_audits_its_samples_too(run):
    result = audit.check(run[0])
    assert (found(result), summaries(result), result.experiments[0].responses_rescored) == ([], 3, 20)
    assert [(outcome.n, outcome.mean) for outcome in result.results] == [(20, 0.75)]


@pytest.mark.parametrize("stated", [0.8, 0.752])
def test_an_edited_aggregate_is_an_error_however_small_the_edit(run, stated):
    edit(run[0], lambda results: results["results"]["sums"].update({"exact_match,none": stated}))
    (finding,) = audit.check(run[0].parent).findings
    assert (finding.check, finding.recomputed) == ("summary-mismatch", "0.75")


def test_a_lost_row_is_one_error(run):
    edit(run[1], lambda rows: rows.pop(3))
    (finding,) = audit.check(run[0].parent).findings
    assert (finding.check, finding.stated, finding.recomputed) == ("summary-mismatch", "20", "19")


def test_a_wrong_count_is_no_error_where_the_hash_shows_every_row(run):
    edit(run[0], lambda results: results["n-samples"]["sums"].update(effective=1319))
    assert not found(audit.check(run[0].parent))


def test_an_edited_response_cannot_hide_behind_its_filtered_answer(run):
    edit(run[1], lambda rows: rows[2].update(resps=[["The total is 7"]]))
    (finding,) = audit.check(run[0].parent).findings
    assert (finding.check, finding.severity, finding.location.line) == ("rescore-mismatch", "error", 3)


def test_results_without_samples_are_never_set_against_another_runs_rows(run):
    other = write_lm_eval(run[0].parent, {"sums": sums(5)}, time="2026-03-02T10-00-00.000000")
    next(run[0].parent.glob("samples_*03-02*")).unlink()
    result = audit.check(other.parent)
    assert (found(result), summaries(result)) == ([], 3)
    assert "no samples were found" in reasons(result)


def test_renamed_files_find_their_own_run(tmp_path):
    for name, other, right in (("a", "one", 15), ("b", "two", 5)):
        write_lm_eval(tmp_path, {"sums": sums(right, voice=name)}).rename(tmp_path / f"{other}.json")
        (tmp_path / f"samples_sums_{TIME}.jsonl").rename(tmp_path / f"{name}.jsonl")
    result = audit.check(tmp_path)
    assert (found(result), summaries(result)) == ([], 6)


def test_a_results_file_outside_the_audited_folder_is_not_read(run, tmp_path_factory):
    outside = run[0].rename(tmp_path_factory.mktemp("outside") / run[0].name)
    run[0].symlink_to(outside)
    assert "no results file was found" in reasons(audit.check(run[1].parent))


def test_older_and_packed_layouts_give_the_same(tmp_path):
    chains = [("first", "(\\d+)", 0), ("last", "(\\d+)", -1)]
    rows = [generated(i, f"1{i} or 2{i}", f"{digit}{i}", f"2{i}") for digit in "12" for i in range(4)]
    for row in rows:
        row["arguments"] = [list(request.values()) for request in row["arguments"].values()]
        del row["filter"]
    steps = {name: [{"function": "regex", "regex_pattern": p, "group_select": at}] for name, p, at in chains}
    filters = [{"name": name, "filter": [*own, {"function": "take_first"}]} for name, own in steps.items()]
    path = write_lm_eval(tmp_path, {"t": rows}, task_config={"filter_list": filters})
    edit(path, lambda results: results["results"].update(t={"exact_match,first": 0.0, "exact_match,last": 1.0}))
    samples = tmp_path / f"samples_t_{TIME}.jsonl"
    lines = samples.read_bytes()
    samples.unlink()
    for name, content in ((".json", lines), (".jsonl.gz", gzip.compress(lines)), (".jsonl", json.dumps(rows).encode())):
        (saved := tmp_path / f"samples_t_{TIME}{name}").write_bytes(content)
        result = audit.check(tmp_path)
        assert [(outcome.condition, outcome.mean) for outcome in result.results] == [
            ("base/t/first", 0),
            ("base/t/last", 1),
        ]
        assert (found(result, "error"), summaries(result), result.experiments[0].responses_rescored) == ([], 2, 8)
        saved.unlink()


def test_samples_inside_the_results_file(run):
    edit(run[0], lambda results: results.update(samples={"sums": sums(15)}))
    run[1].unlink()
    assert summaries(audit.check(run[0])) == 3


@pytest.mark.parametrize("mean", [19 / 30, (15 / 20 + 4 / 10) / 2])
def test_a_group_is_a_mean_with_or_without_weights_and_its_error_is_pooled(tmp_path, mean):
    tasks = {"a": sums(15), "b": sums(4, 10)}
    squares = sum((len(rows) - 1) * stats.tvar([row["exact_match"] for row in rows]) for rows in tasks.values())
    group = {"exact_match,none": mean, "exact_match_stderr,none": math.sqrt(squares / 28 / 30)}
    path = write_lm_eval(tmp_path, tasks, group_subtasks={"both": ["a", "b"]})
    edit(path, lambda results: results["results"].update(both=group))
    assert (found(result := audit.check(tmp_path)), summaries(result)) == ([], 8)
    edit(tmp_path / f"samples_b_{TIME}.jsonl", lambda rows: rows.pop())
    assert found(audit.check(tmp_path)) == ["summary-mismatch"]


def test_a_wrong_group_score_is_an_error(tmp_path):
    path = write_lm_eval(tmp_path, {"a": sums(15), "b": sums(4, 10)}, group_subtasks={"both": ["a", "b"]})
    edit(path, lambda results: results["results"].update(both={"exact_match,none": 0.7}))
    assert "0.6333" in message(audit.check(tmp_path), "summary-mismatch")


def test_metrics_that_are_no_means_are_verified_or_unchecked_and_never_accused(tmp_path):
    rng = random.Random(0)
    rows = [chosen(i, [-rng.random(), -3 * rng.random()], i % 2) for i in range(30)]
    pairs = [[i % 2, rng.randrange(2)] for i in range(30)]
    path = write_lm_eval(
        tmp_path, {"t": [row | {"mcc": pair, "bleu": ["a", "b"]} for row, pair in zip(rows, pairs, strict=True)]}
    )
    stated = {"mcc,none": stats.pearsonr(*zip(*pairs, strict=True))[0], "bleu,none": 31.5}
    edit(path, lambda results: results["results"]["t"].update(stated))
    result = audit.check(tmp_path)
    assert (found(result), summaries(result), result.experiments[0].responses_rescored) == ([], 6, 30)
    assert "bleu not recomputed" in reasons(result)


def test_majority_vote_and_lists_of_targets(tmp_path):
    votes = {"resps": [["x 3", "x 4", "y 4"]], "filtered_resps": ["4"]}
    rows = [
        generated(i, "", "", target) | votes | {"exact_match": float(i == 0)}
        for i, target in enumerate(["['4', 'four']", "['3']"])
    ]
    steps = [{"function": "regex", "regex_pattern": r"\d"}, {"function": "majority_vote"}, {"function": "take_first"}]
    result = audit.rescore(
        write_lm_eval(tmp_path, {"t": rows}, task_config={"filter_list": [{"name": "none", "filter": steps}]})
    )
    assert (result.responses, result.changed, result.unscored) == (2, (), ())


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"process_results": "def f(doc, results): ..."}, "never executed"),
        ({"filter_list": [{"name": "none", "filter": [{"function": "<class Own>"}]}]}, "could not be repeated"),
        ({"filter_list": [{"name": "none", "filter": [{"function": "regex", "regex_pattern": "("}]}]}, "not valid"),
        ({"metric_list": [{"metric": "exact_match", "regexes_to_ignore": ["(a{5000}){5000}"]}]}, "too large"),
    ],
)
def test_a_rule_that_cannot_be_repeated_is_unchecked(tmp_path, config, reason):
    result = audit.check(write_lm_eval(tmp_path, {"sums": sums(15)}, task_config=config))
    assert not found(result)
    assert reason in reasons(result)


def test_a_cut_off_samples_file_is_unreadable_and_an_unknown_layout_is_unchecked(run):
    run[1].write_text(run[1].read_text()[:-40])
    (finding,) = audit.check(run[0].parent).findings
    assert (finding.check, finding.location.line) == ("unreadable-evidence", 20)
    write_json(run[1].with_suffix(".json"), [{"doc_id": 0, "resps": 1, "filtered_resps": 2, "arguments": 3}])
    assert "in a layout that is not known" in reasons(audit.check(run[0].parent))


def test_a_write_up_is_checked_against_the_run(run):
    table = "| task | exact match |\n|---|---|\n| sums | {} |\n"
    (run[0].parent / "README.md").write_text(table.format("75.0%"))
    assert [(claim.verdict, claim.depth) for claim in audit.check(run[0].parent).claims] == [("verified", "responses")]
