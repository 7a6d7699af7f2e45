import random
import statistics
from pathlib import Path

import pytest

from audit.errors import AuditError
from audit.evidence.evaluate import evaluate, evaluate_together
from audit.evidence.location import Location
from audit.evidence.quantity import Measure, Quantity, parse_quantity
from audit.evidence.table import ItemTable

ORACLES = {
    "mean": statistics.fmean,
    "sum": sum,
    "median": statistics.median,
    "median_low": statistics.median_low,
    "median_high": statistics.median_high,
    "std": statistics.stdev,
    "pstd": statistics.pstdev,
    "min": min,
    "max": max,
    "count": len,
}


def make_table(seed=0):
    luck = random.Random(seed)
    rows = [
        {"task": i % 7, "arm": "ab"[i % 2], "x": luck.choice([None, *range(9)]), "pass@1": i % 3 == 0, "note": "text"}
        for i in range(60 + seed)
    ]
    return rows, ItemTable.from_records(Location(Path("rows.json")), rows)


@pytest.mark.parametrize("reducer", ORACLES)
@pytest.mark.parametrize("seed", range(3))
def test_reducers_agree_with_the_standard_library(reducer, seed):
    rows, table = make_table(seed)
    values = [row["x"] for row in rows if row["arm"] == "b" and row["x"] is not None]
    value = evaluate(parse_quantity(f"{reducer} of x where arm=b", table))
    assert (value.number, value.n) == (pytest.approx(ORACLES[reducer](values)), len(values))


def test_samples_of_one_task_count_once():
    rows, table = make_table()
    solved = {row["task"] for row in rows if (row["x"] or 0) > 7}
    value = evaluate(parse_quantity("any(x>7) per task", table))
    assert (value.number, value.n, value.binary) == (len(solved) / 7, 7, True)


@pytest.mark.parametrize("text", ["pass@1", "x>=2.5", "count of rows where arm=a, task=3", "std of any(x>0) per task"])
def test_the_text_form_reads_back(text):
    assert parse_quantity(text, make_table()[1]).formula == text


@pytest.mark.parametrize(("text", "says"), [("y", "no field `y`"), ("x where arm=c", "a, b"), ("note", "not a number")])
def test_what_does_not_exist_is_an_error_and_never_a_zero(text, says):
    with pytest.raises(AuditError, match=says):
        parse_quantity(text, make_table()[1])


def test_no_text_gets_past_the_parser_with_another_exception():
    luck, table = random.Random(0), make_table()[1]
    pieces = [
        *"()[]><=,.- ",
        "x",
        "arm",
        "task",
        "note",
        "any",
        "mean",
        " of ",
        " per ",
        " where ",
        "1e999",
        "0",
        "rows",
    ]
    parsed = 0
    for _ in range(4000):
        try:
            evaluate(parse_quantity("".join(luck.choices(pieces, k=luck.randint(0, 7))), table))
            parsed += 1
        except AuditError:
            continue
    assert parsed > 20


def test_a_large_table_lets_old_groupings_go_and_makes_them_again(monkeypatch):
    monkeypatch.setattr("audit.evidence.table._CODES_KEPT", 0)
    fields = {f"f{at}": [row % (at + 2) for row in range(50)] for at in range(30)}
    table = ItemTable(Location(Path("a.json")), fields)
    first = table.grouped(["f0", "f1"])
    assert [table.count_groups([name]) for name in fields] == list(range(2, 32))
    again = table.grouped(["f0", "f1"])
    assert again is not first and (again.levels, again.codes.tolist()) == (first.levels, first.codes.tolist())


@pytest.mark.parametrize("reducer", ORACLES)
@pytest.mark.parametrize("per", [None, "task"])
def test_measures_give_together_what_each_gives_alone(reducer, per):
    _, table = make_table()
    measures = (Measure("x"), Measure("pass@1"), Measure("x", (">", 3)))
    numbers, sizes, binary = evaluate_together(table, measures, ("arm",), reducer, per)
    alone = [evaluate(Quantity(table, measure, (("arm", arm),), reducer, per)) for measure in measures for arm in "ab"]
    assert list(zip(numbers, sizes, strict=True)) == [(value.number, value.n) for value in alone]
    assert binary == [value.binary for value in alone[::2]]
