"""What notes say."""

import hashlib
import json
import re
import shlex
import shutil
from html import unescape
from pathlib import Path

import jsonschema
import numpy as np
import pyromark
import pytest
from notes.studies import RIGHT, WRONG, write_run, write_study
from safetensors.numpy import save_file
from scipy.stats import binomtest

import audit
from audit.notes.markdown import escaped
from audit.render import render

BINDING = " <!-- audit: runs/tuned.json::correct -->"
PROJECT = Path(__file__).parents[2]


def only_note(folder, **options):
    (note,) = audit.note(folder, unsafe=True, **options).notes
    return note


def test_a_note_has_every_part_and_its_command_reproduces_it(cli, tmp_path):
    study = write_study(
        tmp_path / "study", WRONG, f"The tuned accuracy is 90.0%{BINDING}.\n\nThe tuned model beats the base model."
    )
    printed = cli("note", "study", "--unsafe")
    assert (printed.status, printed.err) == (1, "1 note. --apply would mend 3 numbers in 1 file; --diff shows how.\n")
    low, high = binomtest(51, 60).proportion_ci(method="wilson")
    for fact in (
        "The table at `README.md`, line 7, gives “90.0% (54/60)” for “tuned” under “Accuracy”.",
        f"51/60 = 0.850 (95% Wilson interval {low:.3f} to {high:.3f})",
        f"27 wins, 0 losses, p={binomtest(0, 27).pvalue:.3g} by exact McNemar",
        "**The conclusion stands.**",
        "> The entry for “tuned” under “Accuracy” should read “85.0% (51/60)”.",
        "- `README.md`, line 9: 90.0% should be 85.0%",
        hashlib.sha256((study / "runs/tuned.json").read_bytes()).hexdigest(),
        "    cd study\n    audit check .\n",
    ):
        assert fact in printed.out
    command = shlex.split(re.search(r"audit (compare .*)", printed.out)[1])
    assert cli(*command, "--format", "json", cwd=study).json["wins"] == 27


@pytest.mark.parametrize(
    ("passed", "stated", "verb", "standing", "mended"),
    [
        (51, 54, "beats", "stands", True),
        (26, 45, "against", "weakens", True),
        (26, 45, "beats", "weakens", False),
        (15, 45, "against", "reverses", False),
    ],
)
def test_a_number_is_mended_unless_its_sentence_would_then_be_false(tmp_path, passed, stated, verb, standing, mended):
    cell = f"{passed / 60:.1%} ({passed}/60)"
    write_study(tmp_path, cell, f"The tuned accuracy of {stated}/60{BINDING} {verb} the base accuracy of 24/60.")
    write_run(tmp_path, "tuned", passed)
    wording = only_note(tmp_path).wording
    assert (wording.conclusion.standing, bool(wording.edits)) == (standing, mended)
    assert mended or f"`tuned` scores {passed}/60 on `correct`, against 24/60 for `base`" in wording.replacement


def test_note_judges_no_comparison_for_lone_table_cell(tmp_path):
    write_run(write_study(tmp_path, RIGHT), "tuned", 20)
    note = only_note(tmp_path)
    assert (note.wording.conclusion.standing, len(note.wording.edits)) == ("undetermined", 2)
    assert (len(note.wording.evidence), note.commands) == (1, ("audit check .",))


def test_note_judges_comparison_that_another_sentence_makes(tmp_path):
    write_run(write_study(tmp_path, RIGHT, "The tuned model beats the base model."), "tuned", 20)
    wording = audit.note(tmp_path, unsafe=True).notes[0].wording
    assert (wording.conclusion.standing, wording.edits) == ("reverses", ())
    assert "`base` is higher by 0.067" in wording.conclusion.why


@pytest.mark.parametrize(
    ("passed", "stated", "standing", "replacement"),
    [(29, "p<0.01", "weakens", "is unresolved"), (33, "p<0.0001", "stands", "24/60 (p=0.00391).")],
)
def test_a_p_value_gets_a_sentence_and_no_edit(tmp_path, passed, stated, standing, replacement):
    prose = f"The tuned accuracy of {passed}/60 beats the base accuracy of 24/60 ({stated})."
    write_run(write_study(tmp_path, f"{passed / 60:.1%} ({passed}/60)", prose), "tuned", passed)
    wording = only_note(tmp_path).wording
    assert (wording.conclusion.standing, wording.edits) == (standing, ())
    assert replacement in wording.replacement


def test_a_wrong_interval_gets_a_sentence_and_no_edit(tmp_path):
    wording = only_note(write_study(tmp_path, prose="The tuned accuracy is 51/60 (95% Wilson CI 0.80–0.90).")).wording
    assert (wording.conclusion.standing, wording.edits) == ("stands", ())
    assert wording.replacement == "The tuned accuracy is 51/60 (95% Wilson CI 0.74–0.92)."


def test_a_percentage_that_only_contradicts_its_own_fraction_is_not_mended(tmp_path):
    (tmp_path / "README.md").write_text("Another lab saw 50.0% (7/20).")
    wording = only_note(tmp_path).wording
    assert (wording.conclusion.standing, wording.edits) == ("undetermined", ())


def test_a_skipped_parent_is_set_against_the_parent(tmp_path):
    write_study(tmp_path, prose="The tuned adapter lifts accuracy from 24/60 for base to 51/60.")
    write_run(tmp_path, "first_round", 59)
    (tmp_path / "audit.toml").write_text(
        'version = 1\n[conditions]\nbase = { result = "runs/base.json" }\n'
        'first = { result = "runs/first_round.json", parent = "base" }\n'
        'tuned = { result = "runs/tuned.json", parent = "first" }\n'
    )
    note = only_note(tmp_path)
    assert note.wording.title == "`tuned` should be compared with `first`, not with `base`"
    assert note.wording.conclusion.standing == "reverses"
    assert "51/60 on `correct`, against 59/60 for `first`" in note.wording.replacement
    assert [file.path.name for file in note.files] == ["base.json", "first_round.json", "tuned.json"]


def test_runs_that_share_their_responses_get_one_note_on_their_weights(tmp_path):
    write_study(tmp_path)
    for name in ("tuned", "tuned_longer"):
        write_run(tmp_path, name, 51, wrong_answer="I cannot tell what the answer is to", adapter=f"adapters/{name}")
    wording = only_note(tmp_path).wording
    assert wording.title == "Runs of different weights wrote the same responses"
    assert "85.0% (51/60)" in wording.stated
    assert wording.edits == ()


def test_two_names_for_one_adapter_withdraw_the_results_that_rest_on_them(tmp_path):
    write_study(tmp_path)
    key = "base_model.model.layers.0.q_proj.lora_{}.weight"
    for name, passed in ("few_shot", 33), ("tuned", 51):
        write_run(tmp_path, name, passed, adapter=f"adapters/{name}")
        (folder := tmp_path / "adapters" / name).mkdir(parents=True)
        (folder / "adapter_config.json").write_text('{"peft_type": "LORA", "r": 2, "lora_alpha": 2}')
        save_file({key.format(part): np.ones((2, 2), "f4") for part in "AB"}, folder / "adapter_model.safetensors")
    wording = only_note(tmp_path).wording
    assert wording.title == "The weights are not the declared ones"
    assert "have different names, but the same weights" in wording.evidence[0]
    assert "85.0% rests on it" in [repeat.note for repeat in wording.repeats]


def test_a_stale_outcome_is_given_as_it_scores_now(tmp_path):
    file = write_study(tmp_path) / "runs/tuned.json"
    file.write_text(file.read_text().replace('"response": "answer 7"', '"response": "no idea"'))
    wording = only_note(tmp_path).wording
    assert "`correct` holds in 50 of the 60 rows of `rows`, not 51" in wording.evidence[-1]
    assert (wording.conclusion.standing, wording.edits) == ("weakens", ())


def test_without_a_fault_nothing_is_printed_and_without_evidence_it_is_no_pass(cli, tmp_path):
    (tmp_path / "README.md").write_text("Accuracy was 0.85.")
    assert audit.note(tmp_path).exit_status() == 2
    write_study(tmp_path)
    printed = cli("note", "--apply")
    assert (printed.status, printed.out) == (0, "")
    assert printed.err.startswith("No correction is called for.")
    assert not (tmp_path / "CORRECTIONS.md").exists()


def test_the_json_fits_the_published_schema(tmp_path):
    document = json.loads(render(audit.note(write_study(tmp_path, WRONG), unsafe=True), "json"))
    jsonschema.validate(document, json.loads((PROJECT / "audit/schemas/output.json").read_text()))
    assert [(edit["old"], edit["new"]) for edit in document["notes"][0]["edits"]] == [
        ("90.0%", "85.0%"),
        ("54/60", "51/60"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x>",
        "[a](b) ![c](d)",
        "*a* _b_ ~~c~~ $d$",
        "``<b>`",
        "# a",
        "1. a",
        "- a",
        "&lt; \\",
        "[a]: b",
        "<1@b.c>",
    ],
)
def test_escaped_text_renders_as_itself(text):
    html = pyromark.html(escaped(text), options=pyromark.Options.ENABLE_STRIKETHROUGH | pyromark.Options.ENABLE_MATH)
    assert html.count("<") == 2
    assert unescape(html) == f"<p>{text}</p>\n"


def test_markup_escapes_and_workflow_commands_in_names_stay_text(tmp_path, monkeypatch):
    name = "`<img src=x>\x1b[2J\n::error::x ##[error]"
    study = write_study(tmp_path / name, WRONG, "\x1b[2J\n::error::x <script>")
    write_run(study, name, 30, summary=0.9)
    monkeypatch.chdir(tmp_path)
    result = audit.note(study, unsafe=True).apply()
    assert len(result.notes) == 2
    for text in (render(result), render(result, "diff"), (study / "CORRECTIONS.md").read_text(encoding="utf-8")):
        assert not re.search(r"\x1b|^\s*::|##\[", text, re.MULTILINE)
    assert "<img" not in pyromark.html(render(result))


def test_note_holds_back_real_banking_number_with_ambiguous_repeats(shared, tmp_path):
    name = "qwen35_4b_tool_seeded_banking"
    study = shutil.copytree(shared("corpus") / name, tmp_path / name)
    result = audit.note(study, unsafe=True)
    number, p_value = (note.wording for note in result.notes)
    assert (number.title, number.unedited[0].location.line) == ("0.15 should be 0.075", 17)
    assert (p_value.title, p_value.conclusion.standing) == ("p<0.01 should be p=0.0625", "weakens")
    assert result.revisions == ()  # another source fits its repeats in prose too


def test_the_real_bridge_study_is_set_against_its_closer_control(shared):
    study = shared("corpus") / "qwen35_4b_unsaturated_frontier_active_bridge"
    result = audit.note(study, manifest=PROJECT / "manifests/bridge-study.toml")
    assert result.notes[0].finding.check == "wrong-baseline"
    text = render(result)
    for fact in ("against 101/120 for `seed-mined`", "against 92/120", "12 of the net 16", "120/120 for static"):
        assert fact in text
    assert result.revisions == ()


def test_a_new_rate_is_over_the_rows_that_were_scored_again(tmp_path):
    rows = [{"id": n, "response": str(n + (n >= 30)), "expected": str(n), "correct": n <= 30} for n in range(60)]
    rows += [{"id": n, "response": "1", "expected": "unknown", "correct": True} for n in range(60, 80)]
    (tmp_path / "tuned.json").write_text(json.dumps(rows))
    (tmp_path / "audit.toml").write_text('version = 1\n[[results]]\npath = "tuned.json"\nscorer = "numeric"\n')
    said = only_note(tmp_path).wording.evidence[-1]
    assert "holds in 30 of the 60 rows that could be scored, not 31: 0.500 " in said
