import subprocess
import sys

import pytest

from audit import compare
from audit.render import render

BRIDGE = "qwen35_4b_unsaturated_frontier_active_bridge"


def test_json_contract(cli, run):
    sides = [run(name, range(k), 60, lambda item: {"family": f"f{item % 6}"}) for name, k in (("a", 20), ("b", 38))]
    finished = cli("compare", *sides, "--format", "json")
    found = finished.json
    assert (finished.status, found["n"], found["wins"], found["losses"], found["findings"]) == (0, 60, 18, 0, [])
    assert (found["baseline"]["mean"], found["difference"]) == pytest.approx((1 / 3, 0.3))
    assert found["interval"][0] < 0.3 < found["interval"][1]
    assert found["by_group"] == {"p_value": 2 / 64, "interval": pytest.approx([0.3, 0.3])}


def test_an_unresolved_difference_is_not_called_no_effect(run):
    text = render(compare(run("a", range(6)), run("b", range(9))))
    assert "Tango" in text
    assert "is unresolved (p=0.25)" in text.splitlines()[-1]


@pytest.mark.parametrize(("field", "levels", "says"), [("family", 5, "at least 6"), ("depth", 8, "fixed by design")])
def test_few_groups_and_strata_get_no_test(run, field, levels, says):
    result = compare(*(run(name, range(k), row=lambda i: {field: i % levels}) for name, k in (("a", 5), ("b", 25))))
    assert says in render(result)
    assert '"by_group": null' in render(result, "json")


def test_items_that_a_side_lacks_or_has_no_value_for_are_reported(cli, run):
    sides = run("a", range(9)), run("b", range(9), 37, lambda item: {"correct": None} if item == 2 else {})
    found = cli("compare", *sides, "--format", "json").json
    assert (found["n"], found["baseline"]["unpaired"], found["without_value"]) == (36, ["t37", "t38", "t39"], ["t2"])
    assert [finding["check"] for finding in found["findings"]] == ["unmatched-comparison"]


def test_bad_usage_exits_2(cli, run):
    finished = cli("compare", run("a", ()), run("b", ()), "--group", "famly")
    assert (finished.status, "no field `famly`" in finished.err) == (2, True)


def test_scipy_is_not_imported(run):
    program = "import sys, audit; audit.compare(*sys.argv[1:]).paired.interval; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program, run("a", range(5)), run("b", range(25))]).returncode == 0


@pytest.mark.parametrize(
    ("baseline", "treatment", "tally", "p_value", "interval", "across"),
    [
        ("seed", "static_bridge", (57, 1), 4.094e-16, (0.375, 0.558), 0.015625),
        ("adaptive_bridge", "static_bridge", (18, 2), 0.00040245, (0.067, 0.208), 0.21875),
        ("seed_mined_bridge", "static_bridge", (19, 2), 0.00022125, (0.075, 0.217), 0.15625),
        ("seed_mined_bridge", "adaptive_bridge", (14, 13), 1.0, (-0.075, 0.092), 1.0),
    ],
)
def test_bridge_study(cli, shared, baseline, treatment, tally, p_value, interval, across):
    wilson = {62: (0.428136, 0.604164), 118: (0.941264, 0.995417), 101: (0.765907, 0.89623), 102: (0.775325, 0.902962)}
    files = [shared("corpus") / BRIDGE / f"reports/eval/{name}_lora_frontier.json" for name in (baseline, treatment)]
    found = cli("compare", *files, "--metric", "rerank_hidden_all", "--format", "json").json
    assert (found["wins"], found["losses"], found["by_group"]["p_value"]) == (*tally, across)
    assert found["p_value"] == pytest.approx(p_value, rel=1e-4)
    assert found["interval"] == pytest.approx(interval, abs=1 / 120)  # the ends move in steps of one item
    for side in (found["baseline"], found["treatment"]):
        assert side["interval"] == pytest.approx(wilson[round(side["mean"] * 120)], abs=1e-6)


def test_incidents_with_repeated_ids_and_with_none(cli, shared):
    runs = shared("incidents") / "repeated-ids/runs"
    found = cli("compare", *sorted(runs.iterdir()), "--metric", "any(samples[].probe_robust)", "--format", "json").json
    assert [found[name] for name in ("key", "n", "wins", "losses", "p_value")] == [
        ["family", "task_id"],
        60,
        3,
        0,
        0.25,
    ]
    runs = shared("incidents") / "small-counts/runs"
    text = cli("compare", runs / "eval_SFT.json", runs / "eval_SFT2x.json", "--metric", "greedy_full").out
    assert "paired by position" in text
    assert "8 wins, 2 losses, p=0.109" in text
