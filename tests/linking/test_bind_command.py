"""`audit bind`: the entries that it writes, and what they guarantee."""

import random
import statistics
import subprocess
import tomllib

import pytest
from click.testing import CliRunner
from experiments import (
    ARMS,
    FAMILIES,
    Study,
    errors,
    make_rows,
    markdown_table,
    rate,
    verdicts,
    write_csv,
    write_json,
    write_jsonl,
)

import audit
from audit.cli.bind import bind as bind_command

AMBIGUOUS_SENTENCE = "One of the runs got to {:.1%}."


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)


def read_entries(root):
    return tomllib.loads((root / "audit.toml").read_text(encoding="utf-8"))["claims"]


def write_ambiguous_report(study):
    study.write_table(AMBIGUOUS_SENTENCE.format(rate(study.rows["tuned"])))


def test_one_entry_covers_each_table_column(study, cli):
    finished = cli("bind")
    assert finished.status == 0
    assert "bound 12 numbers with 3 entries" in finished.out
    assert [entry["column"] for entry in read_entries(study.root)] == list(ARMS)
    assert {verdict for _, verdict in verdicts(audit.check(study.root))} == {"verified"}


def test_second_run_changes_nothing(study):
    audit.bind(study.root)
    manifest = (study.root / "audit.toml").read_bytes()
    (experiment,) = audit.bind(study.root).experiments
    assert (experiment.entry_count, experiment.previously_bound_count) == (0, 12)
    assert (study.root / "audit.toml").read_bytes() == manifest


@pytest.mark.parametrize(
    "manifest",
    [
        '# Reviewed in March.\nversion = 1  # format\n\n[severity]\n# Strict.\nunsupported-difference = "error"\n',
        'version = 1\nclaims = [\n  # External.\n  { report = "README.md", text = "saw {}", source = "none" }\n]\n',
        'version = 1\n\n# External.\n[[claims]]\nreport = "README.md"\ntext = "others saw {}"\nsource = "none"\n',
        'version = 1\n[[claims]]\nreport = "README.md"\ntext = "others saw {}"\nsource = "none"',
    ],
    ids=["no claims", "inline array", "array of tables", "no final newline"],
)
def test_comments_and_existing_entries_are_kept(study, manifest):
    study.write_table("Others saw 12.5%.")
    (study.root / "audit.toml").write_text(manifest)
    audit.bind(study.root)
    text, before = (study.root / "audit.toml").read_text(), tomllib.loads(manifest)
    after, old_entries = tomllib.loads(text), before.pop("claims", [])
    assert all(line[line.index("#") :] in text for line in manifest.splitlines() if "#" in line)
    assert after.pop("claims")[:-3] == old_entries
    assert after == before


@pytest.mark.parametrize("seed", range(6))
def test_any_mutation_of_bound_number_is_error(tmp_path, seed):
    study, rng = Study(tmp_path, seed), random.Random(seed)
    cells = [[arm, f"{rate(rows):.3f}"] for arm, rows in study.rows.items()]
    study.write(markdown_table(["Arm", "Accuracy"], cells) + f"\nTuned accuracy is {rate(study.rows['tuned']):.1%}.")
    audit.bind(tmp_path)
    claim = rng.choice(audit.check(tmp_path).claims)
    # The smallest mutation that no rounding explains, which an inferred link would not call an error.
    last_digit = claim.text.rstrip("%")[-1]
    mutated = claim.text.rstrip("%")[:-1] + str((int(last_digit) + 5) % 10) + "%" * claim.text.endswith("%")
    study.report.write_text(study.report.read_text().replace(claim.text, mutated))
    assert [(error.check, error.stated) for error in errors(audit.check(tmp_path))] == [("claim-mismatch", mutated)]


def test_mean_over_seed_files_is_bound_to_all_of_them(tmp_path):
    cells = []
    for arm in ARMS:
        scores = [rate(make_rows(arm, seed)) for seed in range(3)]
        for seed, score in enumerate(scores):
            write_json(tmp_path / "runs" / arm / f"seed{seed}" / "eval.json", {"f1": score})
        cells.append([arm, f"{statistics.fmean(scores):.3f} ± {statistics.stdev(scores):.3f}"])
    (tmp_path / "README.md").write_text(markdown_table(["Arm", "F1"], cells))
    assert audit.bind(tmp_path).experiments[0].bound_count == 6
    write_json(tmp_path / "runs" / "base" / "seed2" / "eval.json", {"f1": 0.99})
    assert {error.location.line for error in errors(audit.check(tmp_path))} == {3}


def test_wrong_number_is_not_bound(study):
    study.cells[FAMILIES[0], "tuned"] = "12.3%"
    study.write_table()
    assert audit.bind(study.root).experiments[0].bound_count == 11


def test_json_lists_candidates_whose_bindings_verify_when_pasted(study, cli):
    write_ambiguous_report(study)
    (claim,) = cli("bind", "--format", "json").json["ambiguous"]
    bindings = [candidate["binding"] for candidate in claim["candidates"] if candidate.get("binding")]
    assert bindings
    for binding in bindings:
        (study.root / "audit.toml").write_text(f"version = 1\nclaims = [\n{binding}\n]\n")
        result = audit.check(study.root)
        assert (result.claims[-1].verdict, errors(result)) == ("verified", [])


@pytest.mark.parametrize(("answer", "source"), [("first", "tuned.json"), ("n", "none"), ("s", None), ("q", None)])
def test_review_records_each_answer(study, answer, source):
    write_ambiguous_report(study)
    candidates = audit.check(study.root).claims[-1].candidates
    first = next(str(number) for number, candidate in enumerate(candidates, 1) if candidate.binding)
    result = CliRunner().invoke(bind_command, [str(study.root), "--review"], f"{answer.replace('first', first)}\n")
    assert "One of the runs" in result.stderr
    reviewed = [entry["source"] for entry in read_entries(study.root) if "text" in entry]
    assert [source in one for one in reviewed] == ([True] if source else [])


def test_review_rejects_index_without_binding(study):
    write_ambiguous_report(study)
    with pytest.raises(audit.AuditError, match="got 99"):
        audit.bind(study.root, review=lambda _: 99)
    assert not (study.root / "audit.toml").exists()


def test_binding_root_readme_keeps_nested_experiments_separate(tmp_path):
    studies = {name: Study(tmp_path / "experiments" / name, seed) for seed, name in enumerate(("vision", "speech"))}
    cells = [[name, *(f"{rate(one.rows[arm]):.1%}" for arm in ARMS)] for name, one in studies.items()]
    (tmp_path / "README.md").write_text(markdown_table(["Experiment", *ARMS], cells))
    before = audit.check(tmp_path)
    audit.bind(tmp_path)
    after = audit.check(tmp_path)
    assert [experiment.root for experiment in after.experiments] == [one.root for one in before.experiments]
    assert verdicts(after) == verdicts(before)
    assert len(read_entries(tmp_path)) == 3


def test_exits_2_without_verified_number(tmp_path, cli):
    write_jsonl(tmp_path / "tuned.jsonl", make_rows("tuned"))
    (tmp_path / "README.md").write_text("Latency fell by 12.5%.")
    assert cli("bind").status == 2
    assert not (tmp_path / "audit.toml").exists()


def test_line_endings_and_byte_order_mark_are_kept(study):
    (study.root / "audit.toml").write_bytes(b"\xef\xbb\xbfversion = 1\r\n")
    audit.bind(study.root)
    content = (study.root / "audit.toml").read_bytes()
    assert content.startswith(b"\xef\xbb\xbfversion")
    assert content.count(b"\n") == content.count(b"\r\n") > 3


@pytest.mark.parametrize(
    "addition",
    [
        "| poetry (reported) | 12.5% | 13.5% | 14.5% |\n",
        "\n## Related work\n\n| Family | base |\n|---|---|\n| algebra | 12.5% |\n",
    ],
    ids=["row", "table"],
)
def test_bindings_survive_additions(study, addition):
    audit.bind(study.root)
    study.report.write_text(study.report.read_text().rstrip() + "\n" + addition)
    result = audit.check(study.root)
    assert errors(result) == []
    assert [claim.reason for claim in result.claims[:24]] == ["linked by a binding"] * 24


def test_prune_replaces_entries_of_renamed_row(study, cli):
    audit.bind(study.root)
    study.report.write_text(study.report.read_text().replace("| logic |", "| logic puzzles |"))
    assert {error.check for error in errors(audit.check(study.root))} == {"broken-binding"}
    assert "3 bindings cannot be followed" in cli("bind").out
    assert "removed 3 stale bindings" in cli("bind", "--prune").out
    result = audit.check(study.root)
    assert ({claim.reason for claim in result.claims}, errors(result)) == ({"linked by a binding"}, [])


def test_reordered_lines_break_their_bindings_and_are_not_edited(tmp_path):
    write_json(tmp_path / "sweep.json", [{"lr": 0.1, "accuracy": 0.8123}, {"lr": 0.3, "accuracy": 0.6457}])
    lines = ["- lr=0.1: accuracy 0.8123\n", "- lr=0.3: accuracy 0.6457\n"]
    (tmp_path / "README.md").write_text("".join(lines))
    assert audit.bind(tmp_path).experiments[0].bound_count == 2
    for edited in (lines[::-1], ["- lr=0.5: accuracy 0.5012\n", *lines]):
        (tmp_path / "README.md").write_text("".join(edited))
        assert {error.check for error in errors(audit.check(tmp_path))} == {"broken-binding"}
        assert audit.note(tmp_path).revisions == ()


def test_experiment_added_after_binding_is_separate(study):
    audit.bind(study.root)
    Study(study.root / "follow_up", seed=1)
    assert len(audit.check(study.root).experiments) == 2


def test_best_value_of_log_is_bound_to_maximum(tmp_path):
    curves = {"adam": [0.612, 0.872, 0.851], "sgd": [0.503, 0.794, 0.813], "lion": [0.887, 0.861, 0.842]}
    rows = [
        {"optimizer": name, "epoch": epoch, "val_acc": value}
        for name, curve in curves.items()
        for epoch, value in enumerate(curve, 1)
    ]
    write_csv(tmp_path / "log.csv", rows)
    table = markdown_table(["Optimizer", "Val acc"], [[name, max(curve)] for name, curve in curves.items()])
    (tmp_path / "README.md").write_text(f"Best validation accuracy of each run.\n\n{table}")
    audit.bind(tmp_path)
    assert [entry["source"] for entry in read_entries(tmp_path)] == ["log.csv::max of val_acc where optimizer={0}"]


def test_pooled_binding_to_sibling_holds_when_only_its_experiment_is_checked(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    for seed, f1 in enumerate((0.71, 0.75)):
        write_json(tmp_path / "first" / f"seed{seed}.json", {"f1": f1})
    write_json(tmp_path / "second" / "scores.json", {"f1": 0.5})
    (tmp_path / "second" / "README.md").write_text("It was 0.73 <!-- audit: mean over ../first/seed*.json#/f1 -->.")
    assert verdicts(audit.check(tmp_path / "second")) == [("0.73", "verified")]
