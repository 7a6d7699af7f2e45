import numpy as np
import pytest
from scipy import stats

from audit import compare
from audit.errors import AuditError


def test_items_are_paired_by_key_in_any_order(write):
    random = np.random.default_rng(0)
    before, after = random.random(200) < 0.5, random.random(200) < 0.6
    baseline = write("a.jsonl", [{"id": item, "correct": bool(before[item])} for item in range(200)])
    shuffled = random.permutation(200).tolist()
    treatment = write("b.csv", "ID,Correct\n" + "".join(f"{item},{after[item]}\n" for item in shuffled))
    paired = compare(baseline, treatment).paired
    wins, losses = int((after & ~before).sum()), int((before & ~after).sum())
    assert (paired.n, paired.wins, paired.losses) == (200, wins, losses)
    assert paired.p_value == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)


def test_repeated_ids_get_a_composite_key_and_are_refused_alone(write):
    def rows(passed):
        return [{"task_id": i, "family": f, "correct": (f, i) in passed} for f in ("list", "text") for i in range(9)]

    sides = write("a.jsonl", rows({("list", 1)})), write("b.jsonl", rows({("text", 1)}))
    paired = compare(*sides).paired
    assert (paired.pairing.key, paired.n, paired.wins, paired.losses) == (("family", "task_id"), 18, 1, 1)
    for metric in ("correct", "any(correct)"):
        with pytest.raises(AuditError, match=r"not unique.*--key family,task_id"):
            compare(*sides, key=["task_id"], metric=metric)


def test_a_duplicated_row_is_refused_unless_the_metric_combines_repeats(write):
    rows = [{"id": item, "correct": item > 4} for item in range(10)]
    sides = write("a.jsonl", rows), write("b.jsonl", [*rows, {"id": 3, "correct": True}])
    with pytest.raises(AuditError, match=r"b.jsonl:11: id is not unique"):
        compare(*sides)
    assert compare(*sides, metric="any(correct)").paired.wins == 1


@pytest.mark.parametrize("layout", ["nested", "rows", "rows without ids"])
def test_samples_of_an_item_are_one_item(write, layout):
    def rows(right):
        if layout == "nested":
            return [{"id": i, "samples": [{"correct": s < right} for s in range(4)]} for i in range(12)]
        named = layout == "rows"
        return [{"seed": s, "correct": s < right, **({"id": i} if named else {})} for s in range(4) for i in range(12)]

    sides = write("a.jsonl", rows(1)), write("b.jsonl", rows(3))
    mean = compare(*sides).paired
    assert (mean.n, mean.difference, mean.test) == (12, 0.5, "item sign-flip")
    field = "samples[].correct" if layout == "nested" else "correct"
    assert compare(*sides, metric=f"any({field})").paired.difference == 0


def test_rows_without_ids_are_paired_by_position_only_if_they_line_up(write):
    rows = [{"depth": item % 3, "correct": item < 5} for item in range(12)]
    baseline = write("a.jsonl", rows)
    assert "position" in compare(baseline, write("b.jsonl", rows)).paired.pairing.method
    with pytest.raises(AuditError, match="12 items cannot be paired by position with 11"):
        compare(baseline, write("short.jsonl", rows[1:]))
    with pytest.raises(AuditError, match="order differs"):
        compare(baseline, write("turned.jsonl", rows[::-1]))


def test_sides_with_no_item_in_common_are_refused(run):
    with pytest.raises(AuditError, match="no id in common"):
        compare(run("a", range(3)), run("b", range(3), row=lambda item: {"id": f"other{item}"}))


def test_long_and_wide_tables_give_the_same(write):
    scores = [(item, item % 2, int(item % 5 > 0)) for item in range(30)]
    long = write("long.csv", "id,arm,exact\n" + "".join(f"{i},base,{a}\n{i},lora,{b}\n" for i, a, b in scores))
    wide = write("wide.csv", "id,base_exact,lora_exact\n" + "".join(f"{i},{a},{b}\n" for i, a, b in scores))
    for path, sides in ((long, ("base", "lora")), (wide, ("base", "lora")), (wide, ("base_exact", "lora_exact"))):
        paired = compare(*(f"{path}::{side}" for side in sides)).paired
        assert (paired.n, paired.wins, paired.losses) == (30, 12, 3)


@pytest.mark.parametrize(
    "spell", [lambda text: text.replace("\n", "\r\n"), lambda text: text.replace("base", '"base"')]
)
def test_a_plain_csv_reads_as_a_quoted_or_windows_one_does(write, spell):
    text = "id,arm,exact\n" + "".join(f"{item},base,{item % 2}\n{item},lora,1\n" for item in range(9))
    runs = [
        compare(f"{path}::base", f"{path}::lora").comparison.baseline.run
        for path in (write("a.csv", text), write("b.csv", spell(text)))
    ]
    plain, other = ([list(run.table.lines), *(list(c.values) for c in run.table.columns.values())] for run in runs)
    assert plain == other


def test_thresholds_and_filters(run):
    def row(most):
        return lambda item: {"hits": item % most, "split": "test" if item < 20 else "dev"}

    sides = run("a", (), row=row(2)), run("b", (), row=row(4))
    paired = compare(*sides, metric="hits>0", where=["split=test"]).paired
    assert (paired.n, paired.binary, paired.wins, paired.losses) == (20, True, 5, 0)


def test_several_outcomes_are_listed(run):
    sides = [run(name, range(5), row=lambda item: {"exact": item < 3}) for name in "ab"]
    with pytest.raises(AuditError, match="--metric: correct, exact"):
        compare(*sides)


def test_a_stray_word_among_the_outcomes_is_named(write):
    sides = (
        write("a.csv", "id,correct\n1,true\n2,false\n3,true\n"),
        write("b.csv", "id,correct\n1,true\n2,oops\n3,false\n"),
    )
    with pytest.raises(AuditError, match=r"b.csv:3.*oops"):
        compare(*sides)
