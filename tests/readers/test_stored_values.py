"""Stored values in strings, and in tables whose rows repeat their key."""

from pathlib import Path

import pytest

from audit.readers.structure import read_document


def read_numbers(document):
    return [value.number for value in read_document(Path("result.json"), document).values]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"f1": "92.60"}, [92.6]),
        ({"recall": "85%"}, [0.85]),
        ({"recall_pct": "85%"}, [85]),
        ({"answered": "3/40"}, [0.075, 3]),
        ([{"model": "base", "f1": "71.50"}, {"model": "tuned", "f1": "92.60"}], [71.5, 92.6]),
        ({"run_id": "12.5", "version": "1.10", "date": "3/12", "year": "2026", "started": "2026-03-12"}, []),
        ({"python": "3.15", "packages": {"numpy": "2.6"}, "model": "3.5"}, []),
        ([{"id": index, "response": "92.60", "weight": "0.5"} for index in range(3)], []),
    ],
)
def test_reader_parses_numeric_strings_outside_item_rows(document, expected):
    assert read_numbers(document) == expected


def test_reader_stores_denominator_of_fraction_as_count():
    values = read_document(Path("result.json"), {"answered": "3/40"}).values
    assert [(value.keys, value.counts) for value in values] == [(("answered",), (40,)), (("answered", "count"), (40,))]


def test_reader_yields_values_of_trainer_log_history():
    history = [
        {"epoch": 1.0, "step": 10, "loss": 0.91},
        {"epoch": 1.0, "step": 10, "eval_loss": 0.83, "eval_accuracy": 0.71},
        {"epoch": 2.0, "step": 20, "loss": 0.52},
        {"epoch": 2.0, "step": 20, "eval_loss": 0.64, "eval_accuracy": 0.78},
        {"epoch": 2.0, "step": 20, "train_loss": 0.715},
    ]
    values = read_document(Path("trainer_state.json"), {"log_history": history}).values
    accuracies = [(value.number, value.labels) for value in values if value.keys[-1] == "eval_accuracy"]
    assert accuracies == [(0.71, (("epoch", "1"),)), (0.78, (("epoch", "2"),))]


@pytest.mark.parametrize(("repeat_count", "has_values"), [(3, True), (40, False)])
def test_reader_yields_values_of_few_rows_with_repeated_key(repeat_count, has_values):
    rows = [
        {"model": model, "accuracy": 0.5 + index / 97} for model in ("base", "tuned") for index in range(repeat_count)
    ]
    assert len(read_numbers(rows)) == len(rows) * has_values


def test_reader_labels_summary_rows_by_crossed_number():
    rows = [
        {"model": model, "train_pct": share, "accuracy": offset + share / 997}
        for model, offset in (("base", 0.5), ("tuned", 0.6))
        for share in (1, 10, 50)
    ]
    values = read_document(Path("result.json"), rows).values
    assert values[-1].labels == (("model", "tuned"), ("train_pct", "50"))
