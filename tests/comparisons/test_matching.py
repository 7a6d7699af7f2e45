"""unmatched-comparison and wrong-baseline."""

import pytest

import audit
from audit.comparisons.lineage import Lineage, Names
from audit.errors import AuditError
from audit.readers.structure import read_document
from audit.weights.identity import Provenance, Weights

STOCK = {"model_id": "org/stock-4b"}
CLAIM = "# Study\n\nThe second adapter lifts accuracy from 10/40 (base) to 28/40.\n"


def checks(*sides, **options):
    return [finding.check for finding in audit.compare(*sides, **options).findings]


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        ("max_new_tokens", 512, 8192),
        ("thinking", "off", "budget"),
        ("thinking_budget", 512, 2048),
        ("temperature", 0.0, 0.7),
        ("num_samples", 1, 8),
        ("backend", "hf", "vllm"),
        ("load_in_4bit", True, False),
        ("quantization", None, "nf4"),
        ("prompt_template", "short", "chain"),
        ("data", "data/v1.jsonl", "data/v2.jsonl"),
    ],
)
def test_a_setting_that_differs_beside_the_weights(run, name, ours, theirs):
    baseline = run("base", range(10), adapter=None, **{name: ours})
    treatment = run("tuned", range(28), adapter="adapters/x", **{name: theirs})
    (finding,) = audit.compare(baseline, treatment).findings
    assert (finding.check, name in finding.message) == ("unmatched-comparison", True)
    assert not checks(baseline, treatment, factors=[name])
    assert not checks(baseline, run("tuned", range(28), adapter="adapters/x", **{name: ours}))
    assert not checks(baseline, run("tuned", range(28), adapter="adapters/x"))


def test_the_factor_under_test_is_no_mismatch(run):
    hot = run("t09", range(28), temperature=0.9, **STOCK)
    assert not checks(run("t02", range(10), temperature=0.2, **STOCK), hot)
    assert checks(
        run("t02", range(10), temperature=0.2, backend="hf"), run("t09", range(28), temperature=0.9, backend="vllm")
    )


def test_a_setting_that_cannot_move_the_metric(run):
    def row(item):
        return {"greedy_correct": item < 9, "truncated": False}

    baseline = run("base", range(10), row=row, num_samples=0, temperature=0.2, max_tokens=64, seed=1)
    treatment = run("tuned", range(28), row=row, num_samples=3, temperature=0.7, max_tokens=128, seed=2)
    assert not checks(baseline, treatment, metric="greedy_correct")
    (finding,) = audit.compare(baseline, treatment, metric="correct").findings
    assert "num_samples" in finding.message and "max_tokens" not in finding.message


def test_what_only_the_rows_show(run):
    def samples(count, prompt="Add them."):
        return lambda item: {"prompt": prompt, "samples": [{"ok": item < 9}] * count}

    baseline = run("base", (), row=samples(4))
    assert checks(baseline, run("tuned", (), row=samples(8)), metric="any(samples[].ok)")
    assert not checks(baseline, run("tuned", (), row=samples(8)), metric="samples[].ok")
    assert checks(baseline, run("tuned", (), row=samples(4, "Think, then add them.")), metric="samples[].ok")


@pytest.mark.parametrize(("baseline", "unmatched"), [("base_nothink", True), ("base_think", False)])
def test_thinking_that_only_a_file_name_records(run, write, found, baseline, unmatched):
    run(baseline, range(10))
    run("second_think", range(28))
    write("README.md", CLAIM)
    assert len(found("unmatched-comparison")) == unmatched


@pytest.mark.parametrize(("cap", "severities"), [(64, []), (128, ["warning"]), (None, ["note"])])
def test_a_declared_protocol(run, write, found, cap, severities):
    run("tuned", range(28), **({"max_new_tokens": cap} if cap else {}))
    write("audit.toml", "version = 1\n[protocol]\nmax_new_tokens = 64\n")
    assert [finding.severity for finding in found("unmatched-comparison")] == severities


RECEIPTS = {
    "training receipt": (
        "runs/train/second.json",
        {"adapter": "/w/adapters/second", "model_path": "/w/merged/first", **STOCK},
    ),
    "command": (
        "runs/train/second.json",
        {"command": ["train.py", "--base-model", "/w/merged/first", "--out", "/w/adapters/second"]},
    ),
    "hash": (
        "runs/train/second.json",
        {"adapter": "/w/adapters/second", "parent": {"weights_sha256": "ab" * 32}, **STOCK},
    ),
    "adapter config": ("adapters/second/adapter_config.json", {"base_model_name_or_path": "/w/merged/first", "r": 8}),
}


@pytest.fixture
def stacked(run):
    return {
        "base": run("base", range(10), adapter=None, **STOCK),
        "first": run("first", range(30), model="/w/merged/first", weights_sha256="ab" * 32, **STOCK),
        "second": run("second", range(28), adapter="/w/adapters/second", **STOCK),
    }


@pytest.mark.parametrize("receipt", RECEIPTS)
def test_a_skipped_parent(stacked, write, found, receipt):
    write(*RECEIPTS[receipt])
    write("README.md", CLAIM)
    (finding,) = found("wrong-baseline")
    assert (finding.severity, finding.recomputed) == ("error", "first")
    assert "30/40 → 28/40, a change of -0.050" in finding.message
    assert checks(stacked["base"], stacked["second"]) == ["wrong-baseline"]
    assert not checks(stacked["first"], stacked["second"])


@pytest.mark.parametrize(
    ("sentence", "severities"),
    [
        ("The second adapter moves accuracy from 30/40 (first) to 28/40.", []),
        ("Second scores 28/40 vs 10/40 for base.", ["warning"]),
        ("Second scores 28/40 vs 10/40 for base. It scores 28/40 vs 30/40 for first, its parent.", []),
        ("Together, the first and second adapters lift accuracy from 10/40 (base) to 28/40.", []),
    ],
)
def test_only_crediting_the_adapter_alone_is_an_error(stacked, write, found, sentence, severities):
    write(*RECEIPTS["training receipt"])
    write("README.md", f"# Study\n\n{sentence}\n")
    assert [finding.severity for finding in found("wrong-baseline")] == severities


@pytest.mark.parametrize(
    "parent", ["/cache/checkpoints/stock-4b", "org/stock-4b", "/hub/models--org--stock-4b/snapshots/1f"]
)
def test_a_copy_of_the_stock_model_is_no_skipped_parent(stacked, write, found, parent):
    write("runs/train/second.json", {"adapter": "/w/adapters/second", "model_path": parent, **STOCK})
    write("README.md", CLAIM)
    assert not found("wrong-baseline")


def test_verified_weights_outrank_a_stated_parent(tmp_path):
    stated = read_document(tmp_path / "train.json", {"adapter": "adapters/second", "base_model": "merged/other"})
    proved = Weights(
        "merged/second", "recomputed", base=Weights("merged/first"), adapters=(Weights("adapters/second"),)
    )
    for verdict, parent in (("verified", "merged/first"), ("unchecked", "merged/other")):
        provenance = Provenance("second", tmp_path, proved, proved, verdict, "")
        lineage = Lineage([(stated.path, stated.settings)], [provenance])
        assert str(lineage.parent(Names(("adapters/second",))).names) == parent


@pytest.mark.parametrize(("baseline", "skips"), [("base", True), ("first", False)])
def test_a_declared_parent(run, write, found, baseline, skips):
    text = "version = 1\n"
    for name, passed, parent in (("base", 10, ""), ("first", 30, "base"), ("second", 28, "first")):
        run(name, range(passed))
        text += f'[conditions.{name}]\nresult = "runs/{name}.json"\n' + f'parent = "{parent}"\n' * bool(parent)
    write("audit.toml", f'{text}[[comparisons]]\nbaseline = "{baseline}"\ntreatment = "second"\n')
    assert [finding.recomputed for finding in found("wrong-baseline")] == ["first"] * skips


@pytest.mark.parametrize(
    ("parent", "evaluated", "skips"),
    [("/w/otter", True, True), ("/w/otter", False, False), ("/w/merged/base_copy", True, False)],
)
def test_a_parent_whose_path_does_not_say_that_it_was_trained(stacked, run, write, parent, evaluated, skips):
    write("runs/train/second.json", {"adapter": "/w/adapters/second", "model_path": parent, **STOCK})
    if evaluated:
        run("earlier", range(29), model=parent)
    assert checks(stacked["base"], stacked["second"]) == ["wrong-baseline"] * skips


@pytest.mark.parametrize(
    ("words", "unmatched"),
    [("At the same budget", True), ("On a token budget", True), ("With a budget of 2048 against 512", False)],
)
def test_a_sentence_discloses_a_setting_only_with_both_values(run, write, found, words, unmatched):
    run("base", range(10), max_tokens=512)
    run("tuned", range(28), max_tokens=2048)
    write("README.md", f"# Study\n\n{words}, tuned beats base: 28/40 vs 10/40.\n")
    assert len(found("unmatched-comparison")) == unmatched


def test_a_sibling_is_a_fair_baseline(stacked, run, write):
    write(*RECEIPTS["training receipt"])
    write("runs/train/control.json", {"adapter": "/w/adapters/control", "model_path": "/w/merged/first"})
    assert not checks(run("baseline_control", range(9), adapter="/w/adapters/control", **STOCK), stacked["second"])


@pytest.mark.parametrize("other", [{"model_id": "org/stock-1b"}, {"revision": "1111111"}])
def test_another_base_or_revision(run, other):
    own = {**STOCK, "revision": "2222222"}
    baseline, treatment = run("base", range(10), **own | other), run("tuned", range(28), adapter="adapters/x", **own)
    run("rerun", range(25), **own)
    (finding,) = audit.compare(baseline, treatment).findings
    assert (finding.check, finding.recomputed) == ("wrong-baseline", "rerun")
    assert not checks(baseline, run("plain", range(28), **own))


def manifest(control):
    text = "version = 1\n"
    for name, (spread, source) in {"old": ("even", "manual"), "control": control, "new": ("uneven", "mined")}.items():
        text += f'[conditions.{name}]\nresult = "runs/{name}.json"\n'
        text += f'factors = {{ spread = "{spread}", source = "{source}" }}\n'
    return text + '[[comparisons]]\nbaseline = "old"\ntreatment = "new"\nfactor = "spread"\n'


@pytest.mark.parametrize(("control", "closer"), [(("even", "mined"), True), (("uneven", "manual"), False)])
def test_a_closer_control_differs_in_the_factor_under_test(run, write, found, control, closer):
    for name, passed in (("old", 10), ("control", 27), ("new", 28)):
        run(name, range(passed))
    write("audit.toml", manifest(control))
    assert [(f.recomputed, f.location.line) for f in found("wrong-baseline")] == [("control", 11)] * closer


def test_a_manifest_that_names_an_absent_result(run, write, tmp_path):
    run("old", range(3))
    write("audit.toml", manifest(("even", "mined")))
    with pytest.raises(AuditError, match=r"audit\.toml: `runs/control\.json` is not a file"):
        audit.check(tmp_path)
