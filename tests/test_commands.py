import json
import os
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
from experiments import Study, errors, make_rows, write_jsonl

import audit

ROOT = Path(__file__).parents[1]
SCHEMA = json.loads(files("audit").joinpath("schemas/output.json").read_text())


def test_the_example_shows_its_three_planted_faults(cli):
    done = cli("check", "fixtures/synthetic", "--format", "json", cwd=ROOT)
    found = sorted(finding["check"] for finding in done.json["findings"] if finding["severity"] == "error")
    assert (done.status, found) == (1, ["claim-mismatch", "rescore-mismatch", "summary-mismatch"])


@pytest.mark.parametrize(
    "command", ["check .", "rescore runs/long_tune.jsonl", "compare runs/base.jsonl runs/long_tune.jsonl"]
)
def test_json_output_follows_the_published_schema(cli, command):
    jsonschema.validate(cli(*command.split(), "--format", "json", cwd=ROOT / "fixtures" / "synthetic").json, SCHEMA)


def test_text_opens_with_the_conditions_and_ends_with_what_was_checked(tmp_path, cli):
    Study(tmp_path)
    done = cli("check")
    assert done.status == 0
    assert done.out.startswith("Conditions")
    assert "24 verified, 0 contradicted, 0 unchecked" in done.out


def test_output_is_the_same_whatever_the_hash_seed_and_locale(monkeypatch, cli):
    outputs = set()
    for seed, locale in (("1", "C"), ("2", "C.UTF-8")):
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        monkeypatch.setenv("LC_ALL", locale)
        outputs.add(cli("check", ROOT / "fixtures" / "synthetic", "--format", "json").out)
    assert len(outputs) == 1


@pytest.mark.parametrize("arguments", [["."], ["absent"]])
def test_a_run_that_checked_nothing_exits_2(tmp_path, cli, arguments):
    (tmp_path / "README.md").write_text("We got 85.0%.\n")
    done = cli("check", *arguments)
    assert done.status == 2
    assert "no pass" in done.out


def test_stored_text_cannot_steer_the_terminal(tmp_path, cli):
    rows = make_rows("tuned")
    next(row for row in rows if row["correct"]).update(id="\x1b[2J\n::error::x", response="\x1b]0;title\x07")
    done = cli("rescore", write_jsonl(tmp_path / "rows.jsonl", rows))
    assert done.status == 1
    assert "\x1b" not in done.out
    assert not any(line.lstrip().startswith("::") for line in done.out.split("\n"))


def test_init_writes_a_manifest_that_changes_nothing_and_is_never_overwritten(tmp_path, cli):
    Study(tmp_path)
    before = cli("check", "--format", "json").json
    assert cli("init").status == 0
    assert 'key = ["id"]' in (tmp_path / "audit.toml").read_text()
    assert cli("check", "--format", "json").json == before
    assert cli("init").status == 2


def test_a_manifest_overrides_an_inference_and_a_severity(tmp_path):
    rows = [{"item": r["id"], "said": r["response"], "want": r["expected"], "ok": True} for r in make_rows("tuned")]
    write_jsonl(tmp_path / "rows.jsonl", rows)
    roles = '[[results]]\npath = "*.jsonl"\nresponse = "said"\ngold = "want"\nscorer = "exact"\n'
    (tmp_path / "audit.toml").write_text(f"version = 1\n{roles}")
    assert [error.check for error in errors(audit.check(tmp_path))] == ["rescore-mismatch"]
    (tmp_path / "audit.toml").write_text(f'version = 1\nseverity.rescore-mismatch = "warning"\n{roles}')
    result = audit.check(tmp_path)
    assert (result.exit_status(), result.exit_status(strict=True)) == (0, 1)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("version = ", "not valid TOML"),
        ("version = 99", "newer"),
        ("version = 1\nexclud = []", "exclud"),
        ('version = 1\nseverity.no-such = "error"', "no check"),
        ('version = 1\nreports = ["../other.md"]', "outside"),
        ('version = 1\n[[results]]\npath = "runs"\nkey = ["ident"]', "no field `ident`"),
    ],
)
def test_a_bad_manifest_is_refused_with_its_cause(tmp_path, text, says):
    Study(tmp_path)
    (tmp_path / "audit.toml").write_text(text)
    with pytest.raises(audit.AuditError, match=says):
        audit.check(tmp_path)


def test_the_manual_of_checks_is_what_explain_prints(cli):
    assert cli("explain", "--markdown").out == (ROOT / "docs" / "checks.md").read_text(encoding="utf-8")
    assert "Before:" in cli("explain", "claim-mismatch").out
    assert cli("explain", "no-such").status == 2


def test_an_installed_check_runs_like_a_built_in_one(tmp_path, monkeypatch, cli):
    plugin = tmp_path / "site"
    (plugin / "lab-1.dist-info").mkdir(parents=True)
    (plugin / "lab-1.dist-info" / "METADATA").write_text("Name: lab\nVersion: 1\n")
    (plugin / "lab-1.dist-info" / "entry_points.txt").write_text("[claim_audit.checks]\nlab = lab\n")
    (plugin / "lab.py").write_text(
        "import audit\n@audit.define_check('few-items', 'warning')\ndef few(dossier):\n"
        "    return [audit.Finding('few', run.table.location) for run in dossier.experiment.runs]\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(plugin))
    findings = cli("check", Study(tmp_path / "study").root, "--format", "json").json["findings"]
    assert [finding["check"] for finding in findings].count("few-items") == 3


@pytest.mark.parametrize(("arguments", "heavy"), [(["--help"], "numpy"), (["check", "fixtures/synthetic"], "torch")])
def test_heavy_libraries_stay_unloaded(arguments, heavy):
    command = [Path(sys.executable).with_name("audit"), *arguments]
    done = subprocess.run(command, cwd=ROOT, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}, capture_output=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().split("\n")}
    assert "click" in imported
    assert not imported & {heavy, "scipy.stats"}


def test_a_file_name_is_no_option_in_a_suggested_command(cli, tmp_path):
    for name, passed in ("--output=base.json", 5), ("tuned.json", 15):
        (tmp_path / name).write_text(json.dumps([{"id": item, "correct": item < passed} for item in range(20)]))
    (command,) = (line.split() for line in cli("check").out.splitlines() if "audit compare" in line)
    assert "./--output=base.json" in command
    assert "10 wins, 0 losses" in cli(*command[1:]).out


def test_the_largest_float_is_no_crash(tmp_path, cli):
    for arm in "ab":
        write_jsonl(tmp_path / f"{arm}.jsonl", [{"id": i, "score": 1.7e308 if i < 3 else i / 9} for i in range(9)])
    assert cli("check", "--format", "json").status == 2
    assert cli("compare", "a.jsonl", "b.jsonl", "--format", "json").status in (0, 2)
