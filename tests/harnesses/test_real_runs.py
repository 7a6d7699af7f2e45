"""What the real lm-eval and Inspect wrote for a small model and its adapter; see make_runs.py."""

import json
import shutil
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest

import audit
from audit.readers.experiment import open_run
from harnesses.outputs import edit, found

RUNS = Path(__file__).with_name("runs")


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(RUNS, tmp_path / "runs"))


def test_every_aggregate_is_recomputed_and_the_responses_score_the_same():
    (experiment,) = audit.check(RUNS).experiments
    assert not found(experiment, "error")
    # lm-eval: 4 means with their errors and 2 counts. Inspect: 2 scorers by 3 reducers, with errors, and a count.
    assert experiment.summaries_recomputed == 2 * 10 + 2 * 13
    assert experiment.responses_rescored == 2 * 36 + 2 * 18
    assert {outcome.n for outcome in experiment.results if outcome.metric == "match"} == {6}


def test_a_run_has_its_prompts_and_its_weights():
    _, run = open_run(f"{next(RUNS.glob('lm_eval/tuned/results_*'))}::sums/strict")
    assert run.table.column("prompt").values[0].startswith("Q: What is ")
    settings = [run.setting(name).value for name in ("model", "adapter", "max_tokens")]
    assert settings == ["HuggingFaceTB/SmolLM2-135M-Instruct", "adapter", 16]
    assert len(run.setting("revision").value) == 40
    _, run = open_run(str(RUNS / "inspect" / "base.eval"))
    assert [message["role"] for message in run.table.column("messages").values[0]] == ["user"]
    assert (run.setting("model").value, run.setting("temperature").value) == (settings[0], 0.8)


def test_compare_gives_a_row_for_each_task_and_filter(cli):
    output = cli("compare", "base", "tuned", "--format", "json", cwd=RUNS / "lm_eval").json
    jsonschema.validate(output, json.loads(files("audit").joinpath("schemas/output.json").read_text()))
    stated = json.loads(next(RUNS.glob("lm_eval/tuned/results_*")).read_text())["results"]
    assert {row["task"]: row["treatment"]["mean"] for row in output["tasks"]} == {
        "sums/strict": pytest.approx(stated["sums"]["exact_match,strict"]),
        "sums/last-number": pytest.approx(stated["sums"]["exact_match,last-number"]),
        "sums_choice": pytest.approx(stated["sums_choice"]["acc,none"]),
    }
    assert output["n"] == 24


def test_pass_at_k_is_what_inspect_reports():
    scores = json.loads((RUNS / "inspect" / "tuned.json").read_text())["results"]["scores"]
    stated = next(s for s in scores if (s["name"], s["reducer"]) == ("includes", "pass_at_2"))["metrics"]["accuracy"]
    result = audit.compare(RUNS / "inspect" / "base.eval", RUNS / "inspect" / "tuned.json", metric="pass@2(includes)")
    assert result.paired.treatment.mean() == pytest.approx(stated["value"])


def test_a_flipped_outcome_is_one_error_at_its_value(copy):
    path = next(copy.glob("lm_eval/tuned/samples_sums_choice_*"))
    edit(path, lambda rows: rows[4].update(acc_norm=1 - rows[4]["acc_norm"]))
    (error,) = [finding for finding in audit.check(copy).findings if finding.severity == "error"]
    assert (error.check, error.location.path, error.location.line) == ("rescore-mismatch", path, 5)
    assert path.read_text().splitlines()[4][: error.location.column - 1].endswith('"acc_norm": ')


def test_a_changed_epoch_is_one_error_for_all_reducers(copy):
    def flip(log):
        score = log["samples"][0]["scores"]["includes"]
        score["value"] = "I" if score["value"] == "C" else "C"

    edit(copy / "inspect" / "tuned.json", flip)
    assert found(audit.check(copy / "inspect"), "error") == ["rescore-mismatch"]
