"""Other people's harness output, against the index of what each file holds."""

import json

import pytest

import audit


def test_every_indexed_entry_gives_its_n_and_mean_and_only_lost_rows_are_errors(shared):
    root, compared = shared("harnesses"), 0
    for entry in json.loads((root / "index.json").read_text()):
        expected = [one for one in entry.get("expected", ()) if one.get("n") and one["recomputed"] is not None]
        if not expected:
            continue
        result = audit.check(root / entry["dir"])
        for one in expected:
            own = [r for r in result.results if r.path.samefile(root / entry["dir"] / one["file"])]
            assert (one["n"], pytest.approx(one["recomputed"], abs=1e-9)) in [(r.n, r.mean) for r in own], one
        compared += len(expected)
        lacking = {one["file"] for one in expected if one["agrees"] is False and "results_file" in one}
        errors = [finding for finding in result.findings if finding.severity == "error"]
        assert [error.check for error in errors] == ["summary-mismatch"] * len(lacking), entry["dir"]
        assert all("but the rows number" in error.message for error in errors)
    assert compared > 80


def test_a_drop_is_reported_with_the_rise_in_failed_extractions(shared, cli):
    folder = shared("harnesses") / "lm_eval" / "raniahtr-pubmedqa"
    for command in (("check", folder), ("compare", *sorted(folder.glob("pubmedqa_*.json")))):
        (finding,) = cli(*command, "--format", "json").json["findings"]
        assert finding["check"] == "scorer-sensitive"
        assert all(part in finding["message"] for part in ("from 0.762", "to 0.548", "from 3 to 151 of 500"))
