"""The rules that keep a right number from being accused, and a wrong one from being verified."""

import pytest
from experiments import errors, get_mismatches, markdown_table, verdicts, write_csv, write_json

import audit

SCORES = {"resnet": 0.4123, "convnext": 0.5871, "swin": 0.7334, "deit": 0.6612, "vgg": 0.3548}


def check_report(root, text):
    (root / "README.md").write_text(f"# Study\n\n## Results\n\n{text}\n", encoding="utf-8")
    return audit.check(root)


def check_scores(root, header="Recall", **replaced):
    write_json(root / "scores.json", {name: {"recall": score} for name, score in SCORES.items()})
    cells = [[name, replaced.get(name, f"{score:.3f}")] for name, score in SCORES.items()]
    return check_report(root, markdown_table(["Model", header], cells))


@pytest.mark.parametrize(
    ("text", "mismatch"),
    [("0.763", "error"), ("0.734", "warning"), ("0.730", None), ("733.4", None)],
    ids=["wrong digit", "last digit", "padded zero", "other unit"],
)
def test_severity_of_disagreeing_cell(tmp_path, text, mismatch):
    claim = check_scores(tmp_path, swin=text).claims[2]
    assert (claim.mismatch, claim.verdict == "verified") == (mismatch, False)


def test_mismatch_in_dated_log_is_warning(tmp_path):
    check_scores(tmp_path, swin="0.763")
    report = tmp_path / "README.md"
    report.write_text(report.read_text().replace("## Results", "## 2026-03-14: first run"))
    assert [finding.severity for finding in get_mismatches(audit.check(tmp_path))] == ["warning"]


@pytest.mark.parametrize(
    ("key", "label", "is_verified"),
    [
        ("val_accuracy", "validation accuracy", True),
        ("val_accuracy", "test accuracy", False),
        ("precision", "recall", False),
        ("median_latency", "max latency", False),
    ],
)
def test_label_that_conflicts_with_source_prevents_verification(tmp_path, key, label, is_verified):
    write_json(tmp_path / "scores.json", {name: {key: score} for name, score in SCORES.items()})
    result = check_report(tmp_path, f"For swin, the {label} is 0.7334.")
    assert (result.claims[0].verdict == "verified", get_mismatches(result)) == (is_verified, [])


def test_file_name_does_not_name_metric(tmp_path):
    write_json(tmp_path / "error_analysis.json", {name: {"hit": score} for name, score in SCORES.items()})
    cells = [[name, f"{score:.3f}"] for name, score in SCORES.items()]
    result = check_report(tmp_path, markdown_table(["Model", "Recall"], cells))
    assert {verdict for _, verdict in verdicts(result)} == {"verified"}


@pytest.mark.parametrize("metric", ["greedy", "reranked"])
def test_table_follows_metric_that_explains_every_cell(tmp_path, metric):
    """The two metrics differ for one model only, and the header names neither."""
    scores = {name: {"greedy": score, "reranked": score} for name, score in SCORES.items()}
    scores["swin"]["reranked"] = 0.8123
    write_json(tmp_path / "scores.json", scores)
    cells = [[name, f"{own[metric]:.3f}"] for name, own in scores.items()]
    result = check_report(tmp_path, markdown_table(["Model", "Score"], cells))
    assert {(claim.verdict, claim.source.rpartition("/")[2]) for claim in result.claims} == {("verified", metric)}


def test_swapped_row_labels_are_flagged(tmp_path):
    result = check_scores(tmp_path, resnet="0.587", convnext="0.412")
    assert len(get_mismatches(result)) == 1
    assert "verified" not in [claim.verdict for claim in result.claims[:2]]


@pytest.mark.parametrize(("text", "error_count"), [("97.5% (25 of 1,000)", 0), ("95.5% (25 of 1,000)", 1)])
def test_percentage_may_be_complement_of_its_fraction(tmp_path, text, error_count):
    assert len(errors(check_report(tmp_path, f"The graders agree on {text}."))) == error_count


@pytest.mark.parametrize(("key", "verdict"), [("solved", "verified"), ("grad_accum", "unchecked")])
def test_fraction_needs_named_count(tmp_path, key, verdict):
    write_json(tmp_path / "agent.json", {key: 8, "warmup": 0.1})
    assert verdicts(check_report(tmp_path, "The agent solved 8/35.")) == [("8/35", verdict)]


def test_licence_version_is_no_claim(tmp_path):
    assert check_report(tmp_path, "The data is under CC BY-NC 4.0, and the code under Apache 2.0.").claims == []


@pytest.mark.parametrize(("text", "is_flagged"), [("58.7%", False), ("73.3%", True)])
def test_sentence_that_gives_value_of_other_run_is_flagged(tmp_path, text, is_flagged):
    write_json(tmp_path / "scores.json", {name: {"recall": score} for name, score in SCORES.items()})
    result = check_report(tmp_path, f"Recall is 41.2% for resnet and {text} for convnext.")
    assert (bool(get_mismatches(result)), result.claims[1].verdict == "verified") == (is_flagged, not is_flagged)


@pytest.mark.parametrize(
    ("stored", "text"),
    [
        ({"peak_memory_bytes": 4_870_000_000}, "The peak memory is 4.87 GB."),
        ({"latency_s": 0.3274}, "The latency is 327.4 ms."),
        ({"recall": 0.7334}, "模型的recall为73.3%。"),
        ({"recall": 0.7334, "precision": 0.4123}, "O recall foi de 0,733 e a precision de 0,412."),
    ],
    ids=["bytes", "seconds", "no spaces", "decimal comma"],
)
def test_number_is_verified_in_other_unit_or_notation(tmp_path, stored, text):
    write_json(tmp_path / "metrics.json", stored)
    assert [verdict for _, verdict in verdicts(check_report(tmp_path, text))] == ["verified"] * len(stored)


@pytest.mark.parametrize(("label", "verdict"), [("F1 of seed 1", "verified"), ("mean F1 over seeds", "unchecked")])
def test_mean_over_seeds_is_not_verified_by_one_seed(tmp_path, label, verdict):
    write_csv(tmp_path / "runs.csv", [{"seed": seed, "f1": f1} for seed, f1 in enumerate((0.712, 0.756, 0.761))])
    assert verdicts(check_report(tmp_path, f"The {label} is 0.756.")) == [("0.756", verdict)]


def test_verbose_lists_candidates_and_deciding_features(tmp_path, cli):
    check_scores(tmp_path)
    claim = cli("check", "--verbose", "--format", "json").json["claims"][2]
    assert claim["candidates"][0]["source"].endswith("swin/recall")
    assert claim["ranking_features"]
    assert "outranks the next source by" in cli("check", "--verbose").out
    assert not cli("check", "--format", "json").json["claims"][2]["candidates"]


def test_exits_2_when_no_number_is_checked(tmp_path, cli):
    write_json(tmp_path / "run.json", {"accuracy": 0.5, "rows": [{"id": i, "correct": i < 5} for i in range(10)]})
    check_report(tmp_path, "Rainfall was 12.7% above normal.")
    finished = cli("check")
    assert finished.status == 2
    assert "No number in the write-ups could be checked (1 of 1: " in finished.out
    check_report(tmp_path, "Rainfall was 12.7% above normal. The run's accuracy is 5/10.")
    assert cli("check").status == 0


def test_text_output_stays_short_with_thousands_of_conditions(tmp_path, cli):
    rows = [
        {"model": f"m{model}", "id": item, "correct": item < model % 4} for model in range(2000) for item in range(4)
    ]
    write_csv(tmp_path / "results.csv", rows)
    lines = cli("check").out.splitlines()
    assert len(lines) < 50
    assert any("1980 more" in line.replace(",", "") for line in lines)


MODELS = {"resnet18": (91.3, 90.4), "resnet50": (93.6, 92.7), "vit": (94.7, 93.9), "convnext": (95.8, 95.2)}
MODEL_HEADER = ["Model", "Val acc", "Test acc"]


@pytest.fixture
def model_rows(tmp_path):
    rows = [{"model": name, "val_acc": val / 100, "test_acc": test / 100} for name, (val, test) in MODELS.items()]
    write_csv(tmp_path / "summary.csv", rows)
    return [[name.replace("resnet", "ResNet"), *values] for name, values in MODELS.items()]


def test_copied_row_is_flagged(tmp_path, model_rows):
    model_rows[1][1:] = model_rows[0][1:]
    result = check_report(tmp_path, markdown_table(MODEL_HEADER, model_rows))
    assert [finding.recomputed for finding in get_mismatches(result)] == ["93.6", "92.7"]


def test_cited_row_is_not_linked_to_mean_of_column(tmp_path, model_rows):
    table = markdown_table(MODEL_HEADER, [*model_rows, ["DenseNet (Huang et al., 2017)", 93.7, 93.1]])
    result = check_report(tmp_path, table)
    assert ([claim.verdict for claim in result.claims[-2:]], get_mismatches(result)) == (["unchecked"] * 2, [])


@pytest.mark.parametrize(("heading", "mismatch_count"), [("After INT8 quantization", 0), ("Summary", 2)])
def test_differing_table_under_its_own_heading_is_not_accused(tmp_path, model_rows, heading, mismatch_count):
    first = markdown_table(MODEL_HEADER, model_rows)
    model_rows[0][1], model_rows[3][2] = 90.8, 94.6
    result = check_report(tmp_path, f"{first}\n## {heading}\n\n{markdown_table(MODEL_HEADER, model_rows)}")
    assert len(get_mismatches(result)) == mismatch_count


def test_difference_with_opposite_sign_is_not_verified(tmp_path, model_rows):
    signs = ["–", "-2.3", "-3.5", "+4.8"]
    rows = [[name, test, sign] for (name, _, test), sign in zip(model_rows, signs, strict=True)]
    result = check_report(tmp_path, markdown_table(["Model", "Test acc", "Δ"], rows))
    assert "verified" not in [claim.verdict for claim in result.claims if claim.text.startswith("-")]


@pytest.mark.parametrize(("caption", "expected"), [("Mean ± std.", ["3.0"]), ("Mean ± standard error.", [])])
def test_standard_error_is_not_compared_with_deviation(tmp_path, caption, expected):
    scores = {"base": (0.701, 0.012), "lora": (0.793, 0.021), "full": (0.817, 0.03), "prefix": (0.655, 0.017)}
    write_json(
        tmp_path / "scores.json", {name: {"f1_mean": mean, "f1_std": std} for name, (mean, std) in scores.items()}
    )
    cells = [[name, f"{100 * mean:.1f} ± {100 * std + (name == 'full'):.1f}"] for name, (mean, std) in scores.items()]
    result = check_report(tmp_path, f"{caption}\n\n{markdown_table(['Method', 'F1'], cells)}")
    assert [finding.recomputed for finding in get_mismatches(result)] == expected


def test_cell_with_thousands_of_numbers_is_read(tmp_path):
    cell = " → ".join(["0.51"] * 2000)
    assert len(check_report(tmp_path, markdown_table(["Run", "Loss"], [["a", cell]])).claims) == 2000
