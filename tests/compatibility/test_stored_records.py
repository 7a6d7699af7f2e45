"""Stored suppressions, receipts, records and correction logs in `fixtures/compatibility` keep their effect."""

from pathlib import Path

import pytest

ADAPTED_MODULES = [f"model.layers.{index}.self_attn.{name}" for index in (0, 1) for name in ("o_proj", "v_proj")]


def get_verdicts(output):
    """Map each condition to its provenance verdict and the kind of evidence behind that verdict."""
    return {
        entry["condition"]: (entry["verdict"], (entry["established"] or {}).get("known"))
        for entry in output["provenance"]
    }


def get_established_weights(output, condition):
    (weights,) = (entry["established"] for entry in output["provenance"] if entry["condition"] == condition)
    return weights


def list_findings(output):
    return [(finding["check"], finding["subject"], finding["fingerprint"]) for finding in output["findings"]]


def test_suppressions_match_their_findings(copy_fixtures, run_check):
    """The `schema-mismatch` finding has two faults, so its fingerprint also pins how subjects are combined."""
    copy_fixtures("suppressions")
    output = run_check()
    assert {entry["check"]: entry["reason"] for entry in output["suppressed"]} == {
        "claim-mismatch": "Kept as published.",
        "broken-binding": "The field was renamed.",
        "schema-mismatch": "The run predates both requirements.",
    }
    assert list_findings(output) == [("unused-suppression", "0123456789abcdef", "df13906a5aa39291")]


def test_receipt_matches_stored_weights(copy_fixtures, run_check):
    copy_fixtures("receipt", "weights")
    output = run_check()
    assert get_verdicts(output) == {"applied": ("verified", "receipt"), "unapplied": ("contradicted", "receipt")}
    assert get_established_weights(output, "applied")["modules"] == ADAPTED_MODULES
    assert list_findings(output) == [("adapter-mismatch", "models/base + adapters/dpo", "ed4cf1323a270efc")]


@pytest.mark.parametrize("weights_name", ["models/base/model.safetensors", "adapters/sft/adapter_model.safetensors"])
def test_receipt_contradicts_modified_weights(copy_fixtures, run_check, weights_name):
    copy_fixtures("receipt", "weights")
    content = bytearray(Path(weights_name).read_bytes())
    content[-2] ^= 1  # A mantissa bit of the last float32 value.
    Path(weights_name).write_bytes(content)
    assert get_verdicts(run_check())["applied"] == ("contradicted", "receipt")


@pytest.mark.parametrize("weights_fixtures", [(), ("weights",)], ids=["matched_by_path", "matched_by_hash"])
def test_weight_record_yields_verdict(copy_fixtures, run_check, weights_fixtures):
    copy_fixtures("weight_record", *weights_fixtures)
    output = run_check()
    assert get_verdicts(output) == {"merged": ("verified", "recorded"), "unmerged": ("contradicted", "recorded")}
    weights = get_established_weights(output, "merged")
    assert (weights["base"]["name"], weights["modules"]) == ("models/base", ADAPTED_MODULES)
    assert [adapter["name"] for adapter in weights["adapters"]] == ["adapters/sft"]
    assert list_findings(output) == [("merge-mismatch", "models/unmerged", "39d483cf33d1791d")]


@pytest.mark.parametrize("weights_fixtures", [(), ("weights",)], ids=["matched_by_path", "matched_by_hash"])
def test_replay_record_yields_verdict(copy_fixtures, run_check, weights_fixtures):
    copy_fixtures("replay_record", *weights_fixtures)
    output = run_check()
    assert get_verdicts(output) == {"applied": ("verified", "recorded"), "unapplied": ("contradicted", "recorded")}
    assert get_established_weights(output, "applied")["modules"] == ADAPTED_MODULES
    assert get_established_weights(output, "unapplied")["adapters"] == []
    assert list_findings(output) == [("replay-mismatch", "unapplied", "688d2be709fd8f40")]


def test_corrections_log_is_not_audited_as_report(copy_fixtures, run_check):
    copy_fixtures("corrections")
    output = run_check()
    assert [(claim["path"], claim["verdict"]) for claim in output["claims"]] == [("README.md", "verified")] * 2
    assert output["findings"] == []


def test_note_apply_appends_to_corrections_log(copy_fixtures, experiment_directory, cli):
    copy_fixtures("corrections")
    report_path, log_path = Path("README.md"), Path("CORRECTIONS.md")
    correct_report, original_log = report_path.read_bytes(), log_path.read_bytes()
    report_path.write_bytes(correct_report.replace(b"85.0%", b"80.0%"))

    cli("note", "--apply", "--date", "2027-02-01", cwd=experiment_directory)

    assert report_path.read_bytes() == correct_report
    updated_log = log_path.read_bytes()
    assert updated_log.startswith(original_log)
    new_entry = updated_log.removeprefix(original_log).decode()
    assert all(text in new_entry for text in ("2027-02-01", "80.0%", "85.0%"))
    assert "<!-- claim-audit corrections" not in new_entry
