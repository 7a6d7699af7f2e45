"""Differences, overlaps and agreements that the design of a study explains."""

import hashlib

import pytest

import audit

CLAIM = "# Study\n\nTuned beats base: 28/40 vs 10/40.\n"


@pytest.mark.parametrize(
    ("baseline", "treatment", "is_unmatched"),
    [
        ({"budget": 0}, {"budget": 4}, False),
        ({"budget": 512}, {"budget": 2048}, True),
        ({"k": 1}, {"k": 4}, False),
        ({"k": 1, "temperature": 0.7}, {"k": 4, "temperature": 0.7}, True),
    ],
)
def test_ambiguous_setting_counts_only_as_sampling_setting(run, write, found, baseline, treatment, is_unmatched):
    run("base", range(10), **baseline)
    run("tuned", range(28), **treatment)
    write("README.md", CLAIM)
    assert len(found("unmatched-comparison")) == is_unmatched


@pytest.mark.parametrize(("name", "is_unmatched"), [("fewshot_5", False), ("lora_fewshot_5", True)])
def test_setting_that_alone_names_treatment_is_under_test(run, name, is_unmatched):
    result = audit.compare(run("baseline", range(10), num_fewshot=0), run(name, range(28), num_fewshot=5))
    assert len(result.findings) == is_unmatched


def write_counts(write, sizes, metric="accuracy"):
    write(
        "runs/summary.json",
        {arm: {"n": size, metric: (size // (3 if arm == "base" else 2) + 1) / size} for arm, size in sizes.items()},
    )
    base, tuned = (f"<!-- audit: runs/summary.json#/{arm}/{metric} -->" for arm in ("base", "tuned"))
    return f"# Study\n\nTuned beats base: 50.8%{tuned} vs 34.0%{base}."


@pytest.mark.parametrize(
    ("other_sizes", "remark", "is_unmatched"),
    [
        ({}, "", True),
        ({"other": 120, "another": 120, "third": 120}, "", True),
        ({"other": 97, "another": 133}, "", False),
        ({}, " They have 120 and 150 items.", False),
    ],
)
def test_unequal_denominators_are_reported_unless_stated_or_designed(write, found, other_sizes, remark, is_unmatched):
    write("README.md", write_counts(write, {"base": 150, "tuned": 120, **other_sizes}) + remark)
    assert len(found("unmatched-comparison")) == is_unmatched


@pytest.mark.parametrize(("name", "is_unmatched"), [("tuned", True), ("hard_subset", False)])
def test_subgroup_is_not_an_arm_with_missing_items(run, write, found, name, is_unmatched):
    run("base", range(10))
    run(name, range(27), 36)
    base, treatment = (f"<!-- audit: runs/{arm}.json::correct -->" for arm in ("base", name))
    write("README.md", f"# Study\n\nIt is 75.0%{treatment} vs 25.0%{base}.")
    assert len(found("unmatched-comparison")) == is_unmatched


@pytest.mark.parametrize(("offset", "is_unmatched"), [(0, False), (100, True)])
def test_run_specific_ids_of_same_questions_are_same_items(run, write, found, offset, is_unmatched):
    run("base", range(10), row=lambda item: {"id": f"a{item}", "question": f"Why {item}?"})
    run("tuned", range(28), row=lambda item: {"id": f"b{item}", "question": f"Why {item + offset}?"})
    write("README.md", CLAIM)
    assert len(found("unmatched-comparison")) == is_unmatched


@pytest.mark.parametrize(("field", "is_unmatched"), [("predicted_id", False), ("passage_id", True)])
def test_model_output_is_not_item_key(write, field, is_unmatched):
    paths = [
        write(f"{name}.jsonl", [{field: item + offset, "correct": item < passed} for item in range(40)])
        for name, offset, passed in (("base", 0, 10), ("tuned", 5, 28))
    ]
    assert ("unmatched-comparison" in [finding.check for finding in audit.compare(*paths).findings]) == is_unmatched


@pytest.mark.parametrize(("metric", "is_unmatched"), [("seconds", False), ("median_ms", False), ("score", True)])
def test_cost_in_write_up_is_not_an_unmatched_comparison(write, found, metric, is_unmatched):
    write("runs/base.json", {"backend": "hf", metric: 44.6})
    write("runs/tuned.json", {"backend": "vllm", metric: 24.7})
    base, tuned = (f"<!-- audit: runs/{arm}.json#/{metric} -->" for arm in ("base", "tuned"))
    write("README.md", f"# Study\n\nIt went from 44.6{base} to 24.7{tuned}.")
    assert len(found("unmatched-comparison")) == is_unmatched


@pytest.mark.parametrize(
    ("sentence", "is_claim"),
    [
        ("The result (9/80 vs 3/80 for tuned and base) is a significant gain.", True),
        (
            "The first study (9/80 vs 3/80 for tuned and base), as we recall, led us to think that loops beat lists.",
            False,
        ),
    ],
)
def test_claim_far_after_parentheses_is_not_about_their_numbers(run, write, found, sentence, is_claim):
    run("base", range(3), 80)
    run("tuned", range(2, 11), 80)
    write("README.md", f"# Study\n\n{sentence}\n")
    assert len(found("unsupported-difference")) == is_claim


@pytest.mark.parametrize(("shares_input", "is_overlap"), [(False, False), (True, True)])
def test_small_answer_space_overlaps_only_with_shared_input(write, found, shares_input, is_overlap):
    for split in ("train", "eval"):
        draft = "(sub (mul x {}) offset)" if shares_input else f"(sub (mul x {{}}) {split})"
        records = [
            {"task_id": f"{split}{item}", "wrong_program": draft.format(item), "answer": f"(add (mul x {item % 10}) y)"}
            for item in range(50)
        ]
        write(f"data/{split}.jsonl", records)
    assert len(found("train-eval-overlap")) == is_overlap


@pytest.mark.parametrize(("passed", "item_count", "is_reported"), [(2, 40, True), (1, 40, False), (2, 4, False)])
def test_claim_needs_unequal_scores_and_enough_items(run, write, found, passed, item_count, is_reported):
    run("base", range(1), item_count)
    run("tuned", range(passed), item_count)
    base, tuned = (f"<!-- audit: runs/{arm}.json::correct -->" for arm in ("base", "tuned"))
    write("README.md", f"# Study\n\nTuned beats base: {passed}/{item_count}{tuned} vs 1/{item_count}{base}.")
    assert len(found("unsupported-difference")) == is_reported


@pytest.mark.parametrize(("name", "is_unmatched"), [("quick", False), ("base", True)])
def test_one_model_on_small_and_large_set_is_not_unmatched(run, write, found, name, is_unmatched):
    run(name, range(10))
    run("tuned", range(75), 100)
    small, large = (f"<!-- audit: runs/{arm}.json::correct -->" for arm in (name, "tuned"))
    write("README.md", f"# Study\n\nIt is 75.0%{large} vs 25.0%{small}.")
    assert len(found("unmatched-comparison")) == is_unmatched


@pytest.mark.parametrize(("verb", "is_unmatched"), [("went", False), ("improved", True)])
def test_two_counts_without_claim_are_not_an_unmatched_comparison(write, found, verb, is_unmatched):
    write("runs/base.json", {"backend": "hf", "solved": 9})
    write("runs/tuned.json", {"backend": "vllm", "solved": 12})
    base, tuned = (f"<!-- audit: runs/{arm}.json#/solved -->" for arm in ("base", "tuned"))
    write("README.md", f"# Study\n\nIt {verb} from 9{base} to 12{tuned}.")
    assert len(found("unmatched-comparison")) == is_unmatched


def write_essay(item):
    return f"This is a long review of product number {item}, which the buyer liked."


@pytest.mark.parametrize("field", ["text", "output"])
def test_input_or_gold_text_is_not_an_identical_output(run, found, field):
    for name, passed in (("one", range(5)), ("two", range(15))):
        run(name, passed, row=lambda item: {field: write_essay(item)}, adapter=f"adapters/{name}")
    assert not found("identical-outputs")
    run("two", range(5), row=lambda item: {field: write_essay(item)}, adapter="adapters/two")
    assert found("identical-outputs")


@pytest.mark.parametrize(("offset", "is_identical"), [(0, False), (1, True)])
def test_right_answer_in_another_format_is_not_an_identical_output(write, found, offset, is_identical):
    rows = [
        {
            "id": item,
            "response": f'{{"order": {item + offset}, "state": "shipped"}}',
            "target_json": {"order": item, "state": "shipped"},
            "valid": True,
            "flagged": False,
        }
        for item in range(40)
    ]
    for name in ("one", "two"):
        write(f"runs/{name}.json", {"adapter": f"adapters/{name}", "rows": rows})
    assert bool(found("identical-outputs")) == is_identical


@pytest.mark.parametrize(("hashed", "is_stale"), [(b"a,b\r\n1,2\r\n", False), (b"a,b\r\n1,3\r\n", True)])
def test_hash_with_other_line_endings_is_not_stale(write, found, hashed, is_stale):
    write("table.csv", "a,b\n1,2\n")
    write("receipt.json", {"path": "table.csv", "sha256": hashlib.sha256(hashed).hexdigest()})
    assert len(found("stale-evidence")) == is_stale
