"""identical-outputs, truncated-responses, scorer-sensitive and train-eval-overlap."""

import pytest

import audit


def essay(voice, same_up_to=0):
    return lambda item: {"response": f"Let me think about task {item}, {'as ever' if item < same_up_to else voice}."}


@pytest.mark.parametrize(("shared", "severities"), [(40, ["error"]), (38, ["warning"]), (20, [])])
def test_two_adapters_that_wrote_the_same(run, found, shared, severities):
    run("base", range(5), row=essay("plainly"), adapter=None)
    for name in ("one", "two"):
        run(name, range(5), row=essay(name, shared), adapter=f"adapters/{name}")
    findings = found("identical-outputs")
    assert [finding.severity for finding in findings] == severities
    assert all(f"one and two wrote the same text for {shared}/40" in finding.message for finding in findings)


def test_three_identical_runs_are_one_finding_and_compare_says_so_too(run, found):
    sides = [run(name, range(5), row=essay(""), adapter=f"adapters/{name}") for name in "abc"]
    assert len(found("identical-outputs")) == 1
    assert audit.compare(*sides[:2]).exit_status() == 1


def test_the_same_weights_may_write_the_same(run, write, found):
    run("one", range(5), row=essay(""), adapter="/home/a/adapters/x")
    run("again", range(5), row=essay(""), adapter="/mnt/b/adapters/x")
    assert not found("identical-outputs")
    run("again", range(5), row=essay(""), adapter="/home/a/adapters/copy")
    assert found("identical-outputs")
    declared = "".join(
        f'[conditions.{name}]\nresult = "runs/{name}.json"\nweights = "x"\n' for name in ("one", "again")
    )
    write("audit.toml", f"version = 1\n{declared}")
    assert not found("identical-outputs")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"adapter": "adapters/round2"}, {"adapter": None, "merged": "merged/round2"}),
        ({"model": "org/stock-4b"}, {"model": "/models/stock-4b"}),
        ({"model": "org/stock-4b", "revision": "main"}, {"model": "org/stock-4b", "revision": "851bf6e8"}),
        ({"adapter": "out/sft/final"}, {"adapter": "out/sft/checkpoint-500"}),
    ],
)
def test_two_names_for_what_may_be_one_set_of_weights(run, found, ours, theirs):
    run("one", range(5), row=essay(""), **ours)
    run("two", range(5), row=essay(""), **theirs)
    assert not found("identical-outputs")


def test_shared_right_answers_are_no_fault(run, found):
    for name in "ab":
        run(
            name,
            range(40),
            row=lambda item: {"response": f"(add (mul x {item}) (len values))"},
            adapter=f"adapters/{name}",
        )
    assert not found("identical-outputs")


@pytest.mark.parametrize(
    "mark",
    [
        lambda cut: {"truncated": cut},
        lambda cut: {"outputs": [{"finish_reason": "length" if cut else "stop"}]},
        lambda cut: {"completion_tokens": 256 if cut else 90},
    ],
)
def test_the_cap_decided_many_outcomes(run, found, mark):
    def store(name, cut):
        run(name, range(30, 40), row=lambda item: mark(item < cut), max_tokens=256)

    store("base", 25)
    store("tuned", 3)
    (finding,) = found("truncated-responses")
    assert "of 256, unequally across arms: 25/40 in base and 3/40 in tuned" in finding.message
    store("base", 2)
    assert not found("truncated-responses")


def test_responses_that_succeed_despite_the_cap_do_not_count(run, found):
    run("base", range(30), row=lambda item: {"truncated": item < 30})
    assert not found("truncated-responses")


def graded(strict, loose, spell):
    def row(item):
        gold = f"elm>oak{item}"
        return {"gold": gold, "response": gold if item < strict else spell(gold) if item < strict + loose else "no"}

    return row


@pytest.mark.parametrize(
    ("spell", "cause"),
    [
        (lambda gold: gold.replace(">", " > "), "spacing"),
        (str.upper, "case"),
        (lambda gold: gold + "<|im_end|>", "an end token"),
        (lambda gold: f"Let me see.\n**Answer:** {gold}", "failed extraction"),
    ],
)
def test_right_answers_that_were_marked_wrong(run, found, spell, cause):
    run("base", range(20), row=graded(20, 6, spell))
    run("tuned", range(22), row=graded(22, 0, spell))
    (finding,) = found("scorer-sensitive")
    assert f"6 of 80 responses are right but for {cause}: base 6 (20/40 becomes 26/40)" in finding.message
    assert "the ranking of base and tuned changes" in finding.notes
    run("base", range(26), row=graded(20, 6, spell))
    assert not found("scorer-sensitive")


def test_where_case_is_the_task_it_counts(run, found):
    run("base", range(20), row=lambda item: {"input": f"Elm>Oak{item}", **graded(20, 6, str.upper)(item)})
    assert not found("scorer-sensitive")


@pytest.mark.parametrize("ending", ["<|eot_id|>", ""])
def test_an_end_token_where_no_outcome_is_stored(write, found, ending):
    write(
        "runs/raw.jsonl",
        [{"id": i, "meta": {"expected": f"A{i}"}, "outputs": [{"text": f"A{i}{ending}"}]} for i in range(9)],
    )
    assert ["0/9 becomes 9/9" in finding.message for finding in found("scorer-sensitive")] == [True] * bool(ending)


def question(item):
    return f"How many crates are left after day {item}?"


@pytest.mark.parametrize(
    "record",
    [
        lambda item: {"question": question(item), "answer": "7"},
        lambda item: {"prompt": f"Solve this.\nQuestion: {question(item)}\nAnswer:", "completion": "7"},
        lambda item: {"messages": [{"role": "user", "content": question(item)}, {"role": "assistant", "content": "7"}]},
    ],
)
def test_evaluation_inputs_in_one_arms_training_data(run, write, found, record):
    for name, first in (("clean", 40), ("leaky", 34)):
        run(name, range(9), row=lambda item: {"question": question(item), "gold": "7"}, adapter=f"adapters/{name}")
        write(f"data/{name}/train.jsonl", [record(item) for item in range(first, 90)])
    (finding,) = found("train-eval-overlap")
    assert "inputs occur word for word in the training data: 0/40 for clean and 6/40 for leaky" in finding.message
    write("data/leaky/train.jsonl", [record(item) for item in range(40, 90)])
    assert not found("train-eval-overlap")


@pytest.mark.parametrize(
    ("answer", "split", "leaks"),
    [
        (lambda item: f"(add (mul x {item % 50}) y)", "heldout", True),
        (lambda item: f"(add (mul x {item % 50}) y)", "iid", False),
        (lambda item: f"(add (mul x {item % 10}) y)", "heldout", False),
        (lambda item: "ABCD"[item % 4], "heldout", False),
        (lambda item: str(item % 10), "heldout", False),
        (lambda item: f"science and technology {'abcdefgh'[item % 8]}", "heldout", False),
    ],
)
def test_shared_answers_count_unless_they_are_labels(run, write, found, answer, split, leaks):
    run(f"tuned_{split}", range(9), row=lambda item: {"question": question(item), "gold": answer(item)})
    write("data/train.jsonl", [{"question": question(item), "answer": answer(item)} for item in range(40, 90)])
    assert len(found("train-eval-overlap")) == leaks


@pytest.mark.parametrize(("first", "leaks"), [(10, True), (20, False)])
def test_data_files_with_structured_answers_and_no_run(write, found, first, leaks):
    for name, items in (("train", range(20)), ("eval", range(first, 40))):
        write(
            f"data/{name}.jsonl", [{"task_id": f"{name}{i}", "target_steps": ["reverse", f"take({i})"]} for i in items]
        )
    assert ["10/30 for data/train.jsonl" in finding.message for finding in found("train-eval-overlap")] == [
        True
    ] * leaks


def test_a_recorded_training_file_that_is_absent(run, found):
    run("tuned", range(20), row=lambda item: {"question": question(item)}, train_data="/elsewhere/sft.jsonl")
    assert not found("train-eval-overlap")
