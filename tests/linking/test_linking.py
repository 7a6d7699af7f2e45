import itertools
import statistics

import pytest
from experiments import (
    ARMS,
    FAMILIES,
    Study,
    all_verified,
    count,
    errors,
    get_mismatches,
    make_rows,
    markdown_table,
    rate,
    verdicts,
    write_csv,
    write_json,
    write_jsonl,
)

import audit
from audit.vocabulary.abbreviations import AbbreviationIndex
from audit.vocabulary.tokenization import tokenize_label


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def check_text(root, text):
    (root / "README.md").write_text(f"# Study\n\n## Results\n\n{text}\n", encoding="utf-8")
    return audit.check(root)


def mean_tokens(rows):
    return statistics.fmean(row["tokens"] for row in rows)


def test_words_meet_across_spellings_but_not_across_a_negation():
    assert tokenize_label("Reranked passes") == tokenize_label("rerank_passed")
    assert tokenize_label("pass loss") == tokenize_label("passed losses")
    assert tokenize_label("no-think") == tokenize_label("nothink") != tokenize_label("think")
    assert AbbreviationIndex({"nt", "cov", "top"}).find_matches("nothink") == ["nt"]


def test_conditions_as_rows_or_as_columns(study):
    columns = [[arm, f"{rate(rows):.3f}", f"{mean_tokens(rows):.1f}"] for arm, rows in study.rows.items()]
    assert all_verified(check_text(study.root, markdown_table(["Arm", "Accuracy", "Mean tokens"], columns)), 6)
    header, *rows = zip(["Metric", "Accuracy", "Mean tokens"], *columns, strict=True)
    assert all_verified(check_text(study.root, markdown_table(header, rows)), 6)


def test_the_grid_ties_columns_whose_names_the_files_do_not_use(study):
    rows = [[family, *(study.cells[family, arm] for arm in ARMS)] for family in FAMILIES]
    assert all_verified(check_text(study.root, markdown_table(["Family", "Before", "Ours", "Theirs"], rows)), 24)
    rows[2][2] = "12.3%"
    (error,) = errors(check_text(study.root, markdown_table(["Family", "Before", "Ours", "Theirs"], rows)))
    assert error.recomputed == study.cells["logic", "tuned"].split()[0]


def test_two_values_in_a_cell_take_their_names_from_the_arrow(study):
    def table(first, second):
        rows = [[f, f"{rate(study.rows[first], f):.2f} → {rate(study.rows[second], f):.2f}"] for f in FAMILIES]
        return markdown_table(["Family", "Accuracy base → distilled"], rows)

    assert all_verified(check_text(study.root, table("base", "distilled")), 8)
    assert get_mismatches(check_text(study.root, table("distilled", "base")))


@pytest.mark.parametrize("slip", [0, 9])
def test_a_column_of_differences(study, slip):
    rows = []
    for family in FAMILIES:
        before, after = (100 * rate(study.rows[arm], family) for arm in ("base", "distilled"))
        rows.append(
            [family, f"{before:.1f}%", f"{after:.1f}%", f"{after - before + slip * (family == 'logic'):+.1f} pp"]
        )
    result = check_text(study.root, markdown_table(["Family", "base", "distilled", "Δ"], rows))
    assert [error.location.line for error in errors(result)] == [9] * bool(slip)
    assert sum(verdict == "verified" for _, verdict in verdicts(result)) == 12 - bool(slip)


def test_summaries_alone_are_evidence_of_a_lesser_depth(tmp_path):
    scores = {"small": (0.412, 31.7), "medium": (0.587, 22.4), "large": (0.733, 18.9)}
    write_json(tmp_path / "scores.json", {size: {"f1": f1, "ppl": ppl} for size, (f1, ppl) in scores.items()})
    result = check_text(tmp_path, markdown_table(["Model", "F1", "PPL"], [[k, *v] for k, v in scores.items()]))
    assert all_verified(result, 6)
    assert {claim.depth for claim in result.claims} == {"summary"}


def test_means_and_deviations_over_seeds(tmp_path):
    runs = {arm: [rate(make_rows(arm, seed)) for seed in range(3)] for arm in ARMS}
    write_csv(tmp_path / "runs.csv", [{"arm": a, "seed": s, "accuracy": runs[a][s]} for a in ARMS for s in range(3)])
    rows = [[arm, f"{statistics.fmean(found):.3f} ± {statistics.stdev(found):.3f}"] for arm, found in runs.items()]
    assert all_verified(check_text(tmp_path, markdown_table(["Arm", "Accuracy"], rows)), 6)


def test_any_of_k_and_medians(tmp_path):
    rows = []
    for arm in ARMS:
        samples = [{"sample": seed, **row} for seed in range(2) for row in make_rows(arm, seed)]
        write_jsonl(tmp_path / f"{arm}.jsonl", samples)
        solved = len({row["id"] for row in samples if row["correct"]})
        rows.append([arm, f"{solved}/48", f"{statistics.median(row['tokens'] for row in samples):.1f}"])
    assert all_verified(check_text(tmp_path, markdown_table(["Arm", "Any correct", "Median tokens"], rows)), 6)


def test_a_table_of_settings_is_neither_verified_nor_accused(study):
    result = check_text(study.root, markdown_table(["Arm", "Dropout", "Warmup"], [[a, 0.25, 0.5] for a in ARMS]))
    assert {verdict for _, verdict in verdicts(result)} == {"unchecked"}


@pytest.mark.parametrize(("offset", "verdict", "mismatch"), [(0, "verified", None), (2, "unchecked", "warning")])
def test_mismatch_without_neighbors_is_a_warning(study, offset, verdict, mismatch):
    passed, total = count(study.rows["tuned"])
    (claim,) = check_text(study.root, f"- Tuned accuracy: {passed + offset}/{total}.").claims
    assert (claim.verdict, claim.mismatch) == (verdict, mismatch)


def test_thresholds_and_plans_are_not_claims(study):
    (study.root / "preregistration.md").write_text("- Tuned accuracy: 47/48.\n")
    result = check_text(study.root, "We require tuned accuracy ≥ 0.95.")
    assert verdicts(result) == [("0.95", "unchecked")]


@pytest.mark.parametrize("missing", [False, True])
def test_a_section_on_a_missing_file_does_not_borrow_a_similar_one(tmp_path, missing):
    rows = make_rows("tuned")
    write_jsonl(tmp_path / "small_tuned_long_eval.jsonl", [{**rows[0], "correct": not rows[0]["correct"]}, *rows[1:]])
    if not missing:
        write_jsonl(tmp_path / "small_tuned_eval.jsonl", rows)
    table = markdown_table(["Family", "Accuracy"], [[family, f"{rate(rows, family):.3f}"] for family in FAMILIES])
    result = check_text(tmp_path, f"### small_tuned_eval\n\n{table}")
    assert {verdict for _, verdict in verdicts(result)} == {"unchecked" if missing else "verified"}


@pytest.mark.parametrize(("slip", "verdict"), [(0, "verified"), (0.2, "contradicted")])
def test_a_sentence_that_lists_values_is_read_like_a_row(tmp_path, slip, verdict):
    scores = {"river": 0.412, "forest": 0.587, "desert": 0.733}
    write_json(tmp_path / "scores.json", {"recall": scores, "precision": dict.fromkeys(scores, 0.25)})
    listed = f"river {scores['river']}, forest {scores['forest']}, desert {scores['desert'] + slip:.3f}"
    result = check_text(
        tmp_path, f"Once all the tuning was done and we had rerun everything, recall stood at {listed}."
    )
    assert [found for _, found in verdicts(result)] == ["verified", "verified", verdict]


@pytest.mark.parametrize(
    "sentence",
    [
        "We expected tuned accuracy of 12.3%.",
        "The original paper reports tuned accuracy of 12.3%.",
        "Tuned training accuracy reached 12.3%.",
        "Consider only the last ten. Tuned accuracy is 12.3%.",
        "On GSM8K, tuned accuracy is 12.3%.",
        "Tuned accuracy is 12.3% higher than base.",
        "## Related work\n\nTuned accuracy is 12.3%.",
    ],
)
def test_a_sentence_that_says_more_than_the_source_is_not_accused(study, sentence):
    study.write_table(sentence)
    assert verdicts(audit.check(study.root))[-1] == ("12.3%", "unchecked")


def test_numbers_under_each_others_arm_are_not_verified(study):
    base, distilled = (f"{100 * rate(study.rows[arm]):.1f}%" for arm in ("base", "distilled"))
    table = markdown_table(["Arm", "Accuracy"], [["base", base], ["distilled", distilled]])
    result = check_text(study.root, f"{table}\nBase scores {distilled} and distilled scores {base}.")
    assert "verified" not in [verdict for _, verdict in verdicts(result)[2:]]


def test_a_rate_without_the_rows_that_timed_out_is_not_accused(tmp_path):
    cells = []
    for arm in ARMS:
        rows = [{**row, "error": None} for row in make_rows(arm)]
        for row in rows[:5] if arm == "tuned" else ():
            row.update(error="timeout", correct=False, response="")
        kept = [row for row in rows if not row["error"]]
        write_json(tmp_path / f"{arm}.json", {"n": len(kept), "accuracy": rate(kept), "rows": rows})
        cells.append([arm, f"{rate(kept):.3f}"])
    assert not errors(check_text(tmp_path, markdown_table(["Arm", "Accuracy"], cells)))


def test_a_footnoted_row_is_not_accused(study):
    rows = [["base", f"{rate(study.rows['base']):.3f}"], ["distilled", f"{rate(study.rows['distilled']):.3f}"]]
    assert errors(check_text(study.root, markdown_table(["Arm", "Accuracy"], [*rows, ["tuned", "0.123"]])))
    assert not errors(check_text(study.root, markdown_table(["Arm", "Accuracy"], [*rows, ["tuned†", "0.123"]])))


def test_seeds_that_have_a_folder_each(tmp_path):
    rows = []
    for arm in ARMS:
        runs = [make_rows(arm, seed) for seed in range(3)]
        for seed, run in enumerate(runs):
            write_jsonl(tmp_path / arm / f"seed{seed}" / "predictions.jsonl", run)
        rows.append([arm, f"{statistics.fmean(map(rate, runs)):.3f} ± {statistics.stdev(map(rate, runs)):.3f}"])
    assert all_verified(check_text(tmp_path, markdown_table(["Arm", "Accuracy"], rows)), 6)


def test_the_same_percentage_of_another_total_repeats_no_cell(tmp_path):
    rows = [{"id": i, "family": FAMILIES[i % 4], "correct": i // 4 < (5, 3, 7, 5)[i % 4]} for i in range(40)]
    write_jsonl(tmp_path / "tuned.jsonl", rows)
    table = markdown_table(
        ["Family", "Tuned"], [[f, f"{100 * rate(rows, f):.1f}% ({count(rows, f)[0]}/10)"] for f in FAMILIES]
    )
    assert all_verified(check_text(tmp_path, f"{table}\nTuned accuracy: 50.0% (20/40)."), 10)


@pytest.mark.parametrize("slip", [0, 0.1])
def test_pass_at_k(tmp_path, slip):
    cells = []
    for arm in ARMS:
        samples = [{"sample": seed, **row} for seed in range(4) for row in make_rows(arm, seed)]
        write_jsonl(
            tmp_path / f"{arm}.jsonl", [{"id": r["id"], "sample": r["sample"], "passed": r["correct"]} for r in samples]
        )
        tasks = [[row["correct"] for row in samples[task::48]] for task in range(48)]
        at_2 = statistics.fmean(any(pair) for task in tasks for pair in itertools.combinations(task, 2))
        cells.append([arm, f"{rate(samples):.3f}", f"{at_2 - slip * (arm == 'tuned'):.3f}"])
    result = check_text(tmp_path, markdown_table(["Arm", "pass@1", "pass@2"], cells))
    assert [verdict for _, verdict in verdicts(result)].count("verified") == 6 - bool(slip)
    assert len(errors(result)) == bool(slip)


@pytest.mark.parametrize(("caption", "accused"), [("Accuracy:", True), ("Cumulative accuracy:", False)])
def test_a_qualifier_that_the_source_lacks_stops_an_accusation(study, caption, accused):
    rows = [["base", f"{rate(study.rows['base']):.3f}"], ["tuned", "0.123"]]
    assert (
        bool(get_mismatches(check_text(study.root, f"{caption}\n\n" + markdown_table(["Arm", "Accuracy"], rows))))
        == accused
    )


def test_a_percentage_beside_a_fraction_is_verified_by_a_stored_count(tmp_path):
    passed = {"base": 43, "tuned": 61, "distilled": 97}
    write_json(tmp_path / "summary.json", {arm: {"n": 250, "solved": number} for arm, number in passed.items()})
    cells = [[arm, f"{number}/250 ({number / 250:.1%})"] for arm, number in passed.items()]
    result = check_text(tmp_path, markdown_table(["Arm", "Solved"], cells))
    assert [verdict for _, verdict in verdicts(result)] == ["verified"] * 6


@pytest.mark.parametrize("groups", [7, 120, 2000])
def test_a_total_that_counts_nothing_is_no_claim(study, groups):
    text = f"Base accuracy is 5/9{',999' * groups}. Tuned accuracy is {rate(study.rows['tuned']):.3f}."
    assert len(verdicts(check_text(study.root, text))) == 1


def test_a_very_wide_table_is_linked_in_parts(tmp_path):
    kinds = ["".join(letters) for letters in itertools.product("bdfgkmpz", "aou", "bdfgkmpz", "aou")][:500]
    scores = {
        arm: {kind: (37 * at + 211 * row) % 997 / 1000 for at, kind in enumerate(kinds)} for row, arm in enumerate(ARMS)
    }
    write_json(tmp_path / "summary.json", scores)
    cells = [[arm, *(f"{score:.3f}" for score in own.values())] for arm, own in scores.items()]
    cells[1][400] = f"{scores['tuned'][kinds[399]] + 0.004:.3f}"
    result = check_text(tmp_path, markdown_table(["Arm", *kinds], cells))
    assert len(errors(result)) == 1
    assert [verdict for _, verdict in verdicts(result)].count("verified") > 1490
