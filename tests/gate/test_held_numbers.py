"""A number that was verified at the base stays held to its source, however it is respelled."""

import json
import time
from pathlib import Path

import pytest
from experiments import markdown_table

import audit
from audit.changes.alignment import align_reports
from audit.changes.mentions import extract_layout
from audit.reports.parsing import parse_report

README = "study/README.md"
TUNED_ROW = "| tuned | 84.2% |"
TABLE = f"| Model | Accuracy |\n|---|---|\n| base | 60.8% |\n{TUNED_ROW}\n| distilled | 72.5% |\n"
SENTENCE = "The tuned model reaches an accuracy of 84.2%."
PAIR = "The tuned model reaches an accuracy of 84.2%, while the base model reaches 60.8%."


def commit_report(repo, text):
    """Commit `text` beside three runs of 120 items, and assert that all its numbers are verified."""
    for name, correct_count in (("base", 73), ("tuned", 101), ("distilled", 87)):
        repo.write(f"study/runs/{name}.jsonl", repo.rows(correct_count, 120))
    write_report(repo, text)
    repo.commit()
    assert {claim.verdict for claim in audit.check().claims} <= {"verified"}


def write_report(repo, text):
    repo.write(README, f"# Study\n\n## Results\n\n{text}\n")


def list_errors():
    return [(f.check, f.stated, f.recomputed) for f in audit.gate().findings if f.severity == "error"]


def assert_mismatch(expected_text=None):
    errors = list_errors()
    assert {check for check, _, _ in errors} == {"claim-mismatch"}
    assert expected_text is None or expected_text in [recomputed for _, _, recomputed in errors]


@pytest.mark.parametrize("report", [TABLE, SENTENCE], ids=["table", "sentence"])
@pytest.mark.parametrize(
    ("wrong", "correct", "expected_text"),
    [
        ("94.2%†", "84.2%†", "84.2%"),
        ("94.2%*", "84.2%*", "84.2%"),
        ("94.2%[^1]", "84.2%[^1]", "84.2%"),
        ("0.942¹", "0.842¹", "0.842"),
        ("94.2%<sup>2</sup>", "84.2%<sup>2</sup>", "84.2%"),
        ("**94.2**", "**84.2**", "84.2"),
        ("~94%", "~84%", "84%"),
        ("≈ 90%", "≈ 85%", "84%"),
        ("roughly 90%", "roughly 80%", "84%"),
        ("94%", "84%", "84%"),
        ("94", "84", "84"),
        ("94 percent", "84 percent", "84"),
        ("0.94", "0.84", "0.84"),
        ("113/120", "101/120", "101/120"),
        ("113 of 120", "101 of 120", "101 of 120"),
        ("9 out of 10", "5 out of 6", None),
        ("94.2% (113/120)", "84.2% (101/120)", "84.2%"),
        ("101/120 (~94%)", "101/120 (~84%)", "84%"),
        ("94.2%† (101/120)", "84.2%† (101/120)", "84.2%"),
        ("94,2 %", "84,2 %", "84,2 %"),
        (">90%", ">80%", "84%"),
        ("more than 90%", "more than 80%", "84%"),
        ("94.2% (n=120)", "84.17% (n=120)", "84.2%"),
        ("94.2% ± 3.3", "84.2% ± 3.3", "84.2%"),
    ],
)
def test_gate_holds_respelled_number_to_source(repo, report, wrong, correct, expected_text):
    commit_report(repo, report)
    write_report(repo, report.replace("84.2%", wrong))
    assert_mismatch(expected_text)
    write_report(repo, report.replace("84.2%", correct))
    assert audit.gate().findings == ()


@pytest.mark.parametrize(
    "edited",
    [
        TABLE.replace("tuned", "ours"),
        TABLE.replace("tuned", "**Ours** (LoRA, r=16)"),
        TABLE.replace("tuned", "tuned†"),
        TABLE.replace(TUNED_ROW + "\n", "") + "| ours | 84.2% |\n",
        TABLE.replace("84.2%", "$84.2\\%$"),
        "- base: 60.8%\n- tuned: 84.2%†\n- distilled: 72.5%",
        TABLE.replace("tuned", "fine-tuned (final)"),
        TABLE.replace("Accuracy", "Score"),
        TABLE.replace("Accuracy", "Acc. (%)").replace("% |", " |"),
        TABLE.replace("tuned", "ours").replace("base", "vanilla").replace("distilled", "student"),
        TABLE.replace("tuned", "ours").replace("Accuracy", "Exact match"),
        TABLE.replace("tuned", "ours") + "| GPT-4 (reported) | 91.3% |\n",
        "### Main table\n\nA new caption.\n\n" + TABLE.replace("tuned", "ours"),
        markdown_table(["Model", "Accuracy"], [["tuned", "84.2%†"], ["distilled", "72.5%"], ["base", "60.8%"]]),
        markdown_table(["", "base", "tuned", "distilled"], [["Accuracy", "60.8%", "84.2%†", "72.5%"]]),
        markdown_table(
            ["Model", "Size", "Accuracy"],
            [["base", "7B", "60.8%"], ["tuned", "7B", "84.2%†"], ["distilled", "1B", "72.5%"]],
        ),
    ],
)
def test_gate_holds_number_in_relabeled_table(repo, edited):
    commit_report(repo, TABLE)
    write_report(repo, edited)
    assert audit.gate().findings == ()
    write_report(repo, edited.replace("84.2", "94.2"))
    assert_mismatch()


@pytest.mark.parametrize(
    "template",
    [
        "Our model reaches an accuracy of {}.",
        "Our best system reaches an accuracy of {}.",
        "The tuned model scores {}.",
        "After tuning, accuracy climbs to {}.",
        "With an accuracy of {}, the tuned model is the strongest.",
        "The tuned model answers {} of the questions correctly.",
        "The tuned model reaches an accuracy of {} on the held-out set.",
        "We were surprised. Tuned accuracy: {}!",
        "- Tuned: {}",
        "We get {} accuracy.",
        "The fine-tuned model is correct on {} of the test items.",
        "The tuned model, which we trained for three epochs, reaches an accuracy of {}.",
        "## Findings\n\nThe tuned model gets {} right.",
        "Compared with the base model, the tuned model reaches an accuracy of {}.",
        "| Model | Accuracy |\n|---|---|\n| tuned | {} |",
    ],
)
def test_gate_holds_number_in_reworded_sentence(repo, template):
    commit_report(repo, SENTENCE)
    for correct in ("84.2%", "about 84%"):
        write_report(repo, template.format(correct))
        assert audit.gate().findings == ()
    write_report(repo, template.format("94.2%"))
    assert_mismatch("84.2%")


@pytest.mark.parametrize(
    "replacement",
    [
        "Another group reports 92.5%.",
        "The tuned model uses 12.5% less memory.",
        "The tuned model was trained on 90% of the data.",
        "The tuned model fails on 15.8% of the items.",
        "The tuned model refuses 3.5% of the prompts.",
        "The tuned model reaches an F1 of 79.1%.",
        "We hope that the tuned model will reach an accuracy of 95.0%.",
        "The tuned model has 12 layers.",
        "The distilled model reaches an accuracy of 72.5%.",
        "Human annotators agree with each other on 93.1% of the items.",
    ],
)
def test_gate_releases_different_number_in_replaced_sentence(repo, replacement):
    commit_report(repo, SENTENCE)
    write_report(repo, replacement)
    assert audit.gate().findings == ()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (PAIR, "The base model reaches an accuracy of 84.2%, while the tuned model reaches 60.8%."),
        (PAIR, "The tuned model reaches an accuracy of 60.8%, while the base model reaches 84.2%."),
        (PAIR, "Base scores 84.2% and tuned scores 60.8%."),
        (PAIR, "Accuracy is 84.2% for base and 60.8% for tuned."),
        (PAIR, PAIR.replace("tuned", "distilled")),
        (SENTENCE, SENTENCE.replace("tuned", "base")),
        (TABLE, TABLE.replace("tuned", "@").replace("base", "tuned").replace("@", "base")),
        (
            TABLE.replace("| distilled | 72.5% |\n", ""),
            "| Model | Accuracy |\n|---|---|\n| base | 60.8% |\n| distilled | 84.2%† |",
        ),
        (
            TABLE.replace("| distilled | 72.5% |\n", ""),
            "| Model | Accuracy |\n|---|---|\n| base | 60.8% |\n| distilled | 94.2%† |",
        ),
        (TABLE, TABLE.replace(TUNED_ROW, "| ours | 72.5% |")),
    ],
)
def test_gate_fails_on_number_attributed_to_other_run(repo, before, after):
    commit_report(repo, before)
    write_report(repo, after)
    assert_mismatch()


def test_gate_judges_number_against_run_that_new_label_names(repo):
    commit_report(repo, SENTENCE)
    write_report(repo, SENTENCE.replace("tuned", "distilled"))
    assert list_errors() == [("claim-mismatch", "84.2%", "72.5%")]


def test_gate_fails_on_swapped_names_before_both_numbers(repo):
    text = "{} beats {}, 84.2% <!-- a --> to 60.8% <!-- b -->."
    bound = text.replace("- a -", "- audit: runs/tuned.jsonl::correct -").replace(
        "- b -", "- audit: runs/base.jsonl::correct -"
    )
    commit_report(repo, bound.format("tuned", "base"))
    write_report(repo, text.format("base", "tuned"))
    assert_mismatch()
    write_report(repo, text.format("base", "tuned").replace("beats", "trails"))
    assert audit.gate().findings == ()


@pytest.mark.parametrize(
    "reworded",
    [
        "The base model reaches an accuracy of 60.8%, while the tuned model reaches 84.2%.",
        "Accuracy rises from 60.8% (base) to 84.2% (tuned).",
        "Base and tuned reach 60.8% and 84.2% respectively.",
        "Ours beats the base model, 84.2% to 60.8%.",
        "Our model improves on the base model and reaches 84.2%, up from 60.8%.",
        "Tuning the base model lifts its accuracy from 60.8% to 84.2%.",
        "The base model with LoRA reaches 84.2%, while the plain one reaches 60.8%.",
        "Before tuning the accuracy is 60.8%; afterwards it is 84.2%.",
        "The tuned model reaches 84.2%. The base model is far behind, at 60.8%.",
        "Without tuning we get 60.8%, and with it 84.2%.",
        TABLE,
    ],
)
def test_gate_passes_reworded_correct_numbers_under_strict(repo, reworded):
    commit_report(repo, PAIR)
    write_report(repo, reworded)
    assert audit.gate().findings == ()


@pytest.mark.parametrize("has_rows", [True, False])
def test_gate_holds_whole_percentages_in_table(repo, has_rows):
    table = "| Model | Accuracy (%) |\n|---|---|\n| base | 61 |\n| tuned | 84 |\n| distilled | 73 |\n"
    commit_report(repo, table)
    if not has_rows:
        repo.git("rm", "-rq", "study/runs")
        repo.write("study/results.csv", "model,accuracy\nbase,0.608\ntuned,0.842\ndistilled,0.729\n")
        repo.commit()
    write_report(repo, table.replace("84", "94"))
    assert list_errors() == [("claim-mismatch", "94", "84")]
    write_report(repo, table.replace("84", "84.2"))
    assert audit.gate().findings == ()


def test_gate_ignores_edited_integer_setting(repo):
    table = "| Model | Warmup | Accuracy |\n|---|---|---|\n| base | 61 | 60.8% |\n| tuned | 50 | 84.2% |\n"
    commit_report(repo, table)
    write_report(repo, table.replace("50", "40").replace("| 61", "| 10"))
    assert audit.gate().findings == ()


@pytest.mark.parametrize(
    "edited",
    [
        TABLE + "| human | 97.5% |\n",
        TABLE.replace(TUNED_ROW + "\n", "") + "| human | 97.5% |\n",
        TABLE.replace(TUNED_ROW, "| GPT-4 (reported) | 91.3% |"),
        markdown_table(["Model", "GPU use"], [["base", "31.5%"], ["tuned", "44.1%"], ["distilled", "12.9%"]]),
        markdown_table(["Model", "Error rate"], [["base", "39.2%"], ["tuned", "15.8%"], ["distilled", "27.5%"]]),
        markdown_table(["Corpus", "Accuracy"], [["news", "31.5%"], ["code", "44.1%"], ["chat", "12.9%"]]),
    ],
)
def test_gate_releases_numbers_of_replaced_rows_and_tables(repo, edited):
    commit_report(repo, TABLE)
    write_report(repo, edited)
    assert audit.gate().findings == ()


def test_gate_warns_on_edited_number_under_same_labels_in_other_section(repo):
    commit_report(repo, TABLE)
    moved_row = "\n### Ours\n\n| Model | Accuracy |\n|---|---|\n| tuned | 84.2%† |\n"
    write_report(repo, TABLE.replace(TUNED_ROW + "\n", "") + moved_row)
    assert audit.gate().findings == ()
    repo.edit(README, "84.2", "94.2")
    assert audit.gate().exit_status(strict=True) == 1


def test_gate_judges_number_against_split_that_new_heading_names(repo):
    scores = {"dev": {"tuned": 0.7135, "base": 0.5212}, "test": {"tuned": 0.6871, "base": 0.4938}}
    repo.write("study/scores.json", json.dumps(scores))
    text = "### {}\n\nTuned reaches {} <!-- audit: scores.json#/dev/tuned --> here."
    commit_report(repo, text.format("Dev", "0.714"))
    unbound = text.replace(" <!-- audit: scores.json#/dev/tuned -->", "")
    write_report(repo, unbound.format("Test", "0.714"))
    assert list_errors() == [("claim-mismatch", "0.714", "0.687")]
    write_report(repo, unbound.format("Test", "0.687"))
    assert audit.gate().findings == ()


def test_align_reports_scales_linearly():
    def measure_seconds(size):
        def build_layout(word, offset):
            rows = [[f"{word} {index}", f"{index + offset}.5", "0.25"] for index in range(size)]
            prose = " ".join(f"The {word} model gets {index + offset}.5% on part {index}." for index in range(size))
            text = f"{markdown_table(['Name', 'A', 'B'], rows)}\n{prose}\n\n" + f"{word} {offset}.5, " * size
            return extract_layout(parse_report(Path("README.md"), text), "README.md")

        start = time.process_time()
        align_reports([build_layout("old", 0)], [build_layout("new", size // 2)])
        return time.process_time() - start

    assert measure_seconds(4000) < 24 * measure_seconds(500)


def test_gate_releases_replaced_row_with_three_new_values(repo):
    scores = {"alpha": (0.712, 0.648, 0.533), "beta": (0.521, 0.466, 0.342), "gamma": (0.631, 0.577, 0.419)}
    header = ["Method", "Precision", "Recall", "Coverage"]
    rows = [[name, *values] for name, values in scores.items()]
    repo.write("study/scores.csv", "".join(",".join(map(str, row)) + "\n" for row in (header, *rows)))
    commit_report(repo, markdown_table(header, rows))
    write_report(repo, markdown_table(header, [*rows[:2], ["oracle", 0.991, 0.982, 0.973]]))
    assert list_errors() == []
    write_report(repo, markdown_table(header, [*rows[:2], ["oracle", 0.991, 0.577, 0.419]]))
    assert list_errors() == [("claim-mismatch", "0.991", "0.631")]


@pytest.mark.parametrize(
    ("correct", "wrong"), [("85%", "95%"), ("34 of 40", "34 of 36"), ("34/40 (85.0%†)", "34/40 (95.0%†)")]
)
def test_gate_holds_fraction_of_stored_count(repo, correct, wrong):
    repo.write("study/counts.json", '{"solved": 34}')
    commit_report(repo, "We solve 34/40 <!-- audit: counts.json#/solved --> here.")
    write_report(repo, f"We solve {correct} here.")
    assert audit.gate().findings == ()
    write_report(repo, f"We solve {wrong} here.")
    assert_mismatch()


@pytest.mark.parametrize(
    ("before", "after", "exit_status"),
    [
        (SENTENCE, "The tuned model achieves an accuracy of 84.2%.", 0),
        (SENTENCE, "The tuned model achieves an accuracy of 94.2%.", 1),
        (SENTENCE, "Ours: 94.2%.", 1),
        (TABLE, TABLE.replace("| tuned |", "| tuned (ours) |"), 0),
        (TABLE, TABLE.replace("| distilled | 72.5% |\n", ""), 0),
        (TABLE, TABLE.replace(TUNED_ROW, "| tuned (ours) | 94.2% |"), 1),
    ],
)
def test_gate_passes_rewording_of_bound_number_only_if_it_stays_right(repo, before, after, exit_status):
    commit_report(repo, before)
    audit.bind("study")
    repo.commit()
    write_report(repo, after)
    result = audit.gate()
    assert result.exit_status() == exit_status
    assert "broken-binding" in {finding.check for finding in result.findings}


@pytest.mark.parametrize(("caption", "exit_status"), [("Mean ± 95% CI.", 0), ("Mean ± std.", 1)])
def test_gate_releases_spread_whose_caption_names_other_statistic(repo, caption, exit_status):
    scores = {"base": (0.701, 0.012), "lora": (0.793, 0.021), "full": (0.817, 0.034)}
    repo.write("study/f1.json", json.dumps({name: {"mean": mean, "std": std} for name, (mean, std) in scores.items()}))

    def format_table(factor):
        cells = [[name, f"{mean:.3f} ± {factor * std:.3f}"] for name, (mean, std) in scores.items()]
        return markdown_table(["Method", "F1"], cells)

    commit_report(repo, f"Mean ± std.\n\n{format_table(1)}")
    write_report(repo, f"{caption}\n\n{format_table(1.13)}")
    assert audit.gate().exit_status() == exit_status
