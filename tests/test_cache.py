import hashlib
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from experiments import Study, make_rows, write_json

import audit
from audit import watch
from audit.engine import cache
from audit.render import render

engine = import_module("audit.engine.check")
is_this_tick = watch._is_this_tick


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    """The cache's folder. Files count as settled at once, so that no test has to wait."""
    monkeypatch.setenv("CLAIM_AUDIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(watch, "_is_this_tick", lambda _: False)
    return tmp_path / "cache"


@pytest.fixture
def lab(tmp_path):
    first, _ = Study(tmp_path / "lab" / "first"), Study(tmp_path / "lab" / "second", seed=1)
    first.cells["logic", "base"] = "99.0% (1/12)"
    first.write_table()
    return tmp_path / "lab"


@pytest.fixture
def audited(lab, monkeypatch):
    """The experiments that a run did not take from the cache. Its output must be that of a run without one."""
    fresh, real = [], engine.audit_dossier
    monkeypatch.setattr(
        engine, "audit_dossier", lambda d, **options: fresh.append(d.experiment.root.name) or real(d, **options)
    )

    def run(path=lab, **options):
        expected = audit.check(path, cache=False, **options)
        fresh.clear()
        result = audit.check(path, **options)
        assert render(result, "json") == render(expected, "json")
        return list(fresh)

    return run


def git(root, *arguments):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    subprocess.run(["git", *author, *arguments], cwd=root, check=True, capture_output=True)


def commit(root):
    git(root, "add", ".")
    git(root, "commit", "-m", "a change")


def declare(lab, **settings):
    write_json(lab / "first/runs/extra.json", {**settings, "rows": make_rows("base", 2)})


def test_a_second_run_audits_nothing_and_prints_the_same_in_every_format(lab, audited):
    assert audited(exhibits=True) == ["first", "second"]
    assert audited(exhibits=True) == []
    with_cache, without = (audit.check(lab, exhibits=True, cache=use) for use in (True, False))
    assert with_cache.findings
    for form in ("text", "html", "sarif", "github", "markdown"):
        assert render(with_cache, form) == render(without, form)


def edit_keeping_size_and_time(root):
    path = root / "runs/base.json"
    before = path.stat()
    path.write_text(path.read_text().replace('"n": 48', '"n": 47'))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "change",
    [
        edit_keeping_size_and_time,
        lambda root: (root / "README.md").write_text("# Nothing\n"),
        lambda root: (root / "runs/base.json").unlink(),
        lambda root: (root / "runs/base.json").rename(root / "runs/other.json"),
        lambda root: (root / "runs/base.meta.json").write_text('{"temperature": 1}'),
        lambda root: (root / "runs/link.json").symlink_to("nowhere"),
        lambda root: (root / "audit.toml").write_text('version = 1\nexclude = ["runs/base.json"]'),
    ],
)
def test_only_the_changed_experiment_is_audited_again(lab, audited, change):
    audited()
    change(lab / "first")
    assert audited() == ["first"]
    assert audited() == []


def test_a_manifest_kept_elsewhere_and_other_options(lab, audited, tmp_path, monkeypatch):
    first, manifest = lab / "first", tmp_path / "rules.toml"
    manifest.write_text("version = 1\n")
    assert audited(first) == audited(first, manifest=manifest) == ["first"]
    assert audited(first) == audited(first, manifest=manifest) == []
    manifest.write_text('version = 1\n[severity]\nclaim-mismatch = "warning"\n')
    assert audited(first, manifest=manifest) == ["first"]
    assert audited(first / "runs/base.json") == audited(first, reports=[lab / "second/README.md"]) == ["first"]
    (lab / "second/README.md").write_text("# Nothing\n")
    assert audited(first, reports=[lab / "second/README.md"]) == ["first"]
    monkeypatch.chdir(lab)
    assert audited(first) == ["first"]


def test_a_recorded_file_outside_the_experiment_appears_and_changes(lab, audited):
    declare(lab, data=".shared/items.txt", data_sha256=hashlib.sha256(b"items").hexdigest())
    audited()
    (lab / ".shared").mkdir()
    assert audited() == []
    for content in ("items", "other"):
        (lab / ".shared/items.txt").write_text(content)
        assert audited() == ["first"]


def save_adapter(folder, value):
    from safetensors.numpy import save_file

    write_json(folder / "adapter_config.json", {"peft_type": "LORA", "r": 2, "lora_alpha": 2, "target_modules": ["q"]})
    tensors = {f"base_model.model.q.lora_{half}.weight": np.full((2, 2), value, np.float32) for half in "AB"}
    save_file(tensors, folder / "adapter_model.safetensors")


def test_weights_appear_and_change(lab, audited, tmp_path):
    declare(lab, adapter="/cluster/tuned")
    options = {"artifacts": {"/cluster": tmp_path / "weights"}}
    (tmp_path / "weights").mkdir()
    audited(**options)
    for value in (1, 0):
        save_adapter(tmp_path / "weights/tuned", value)
        assert audited(**options) == ["first"]
        assert audited(**options) == []


def test_a_model_arrives_in_the_hub_cache(lab, audited, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    declare(lab, adapter="lab/tuned")
    audited()
    assert audited() == []
    save_adapter(tmp_path / "hub/models--lab--tuned/snapshots" / ("a" * 40), 1)
    (tmp_path / "hub/models--lab--tuned/refs").mkdir()
    (tmp_path / "hub/models--lab--tuned/refs/main").write_text("a" * 40)
    assert audited() == ["first"]
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "another"))
    assert audited() == ["first", "second"]


def test_only_commits_that_touch_an_experiment_count(lab, audited):
    audited()
    git(lab, "init")
    assert audited() == ["first", "second"]
    commit(lab)
    assert audited() == ["first"]  # every number of the second is verified, so its history is never asked for
    (lab / ".elsewhere").write_text("unrelated")
    commit(lab)
    assert audited() == []
    git(lab, "checkout", "--orphan", "rewritten")
    commit(lab)
    assert audited() == ["first"]


def test_a_finding_that_searched_the_repository_is_not_kept(lab, audited):
    def store(passed):
        write_json(lab / "third/base.json", [{"id": f"q{n}", "correct": n < passed} for n in range(164)])

    store(125)
    (lab / "third/README.md").write_text("The base model gets 125/164 correct.\n")
    git(lab, "init")
    commit(lab)
    store(147)
    audited()
    assert audited() == ["third"]


def test_a_file_written_this_instant_is_not_trusted(lab, audited, monkeypatch):
    monkeypatch.setattr(watch, "_is_this_tick", is_this_tick)
    written = (lab / "first/README.md").stat().st_ctime_ns
    monkeypatch.setattr(watch.time, "time_ns", lambda: written + 1000)
    assert "first" in audited() and "first" in audited()
    monkeypatch.setattr(watch.time, "time_ns", lambda: written + 10**10)
    assert "first" in audited() and not audited()


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: content.replace(b"99.0%", b"98.0%") + b" " * (b"99.0%" not in content),
        lambda _: hashlib.sha256(b"\x91\x01").digest() + b"\x91\x01",
    ],
)
def test_damaged_entries_are_rebuilt(audited, kept, damage):
    audited()
    for entry in kept.iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert audited() == ["first", "second"]
    assert audited() == []


def test_a_cache_that_cannot_be_written_costs_only_time(audited, kept):
    kept.write_text("a file where the folder should be")
    assert audited() == audited() == ["first", "second"]


def test_nothing_is_written_among_the_evidence_or_without_the_cache(lab, kept, cli, monkeypatch):
    assert cli("check", lab, "--no-cache").status == 1 and not kept.exists()
    for place in ("first/cache", "cache"):
        monkeypatch.setenv("CLAIM_AUDIT_CACHE", str(lab / place))
        audit.check(lab)
        assert not (lab / place).exists()


def test_the_longest_unused_entries_go_first(lab, audited, kept, monkeypatch):
    audited()
    (kept / "notes.txt").write_text("not ours")
    entries = list(kept.glob("*.audit-cache"))
    for entry in entries:
        os.utime(entry, (0, 0))
    monkeypatch.setattr(cache, "MAX_BYTES", sum(entry.stat().st_size for entry in entries) + 500)
    audited(lab / "first")
    shutil.copytree(lab / "second", lab / "third")
    audited(lab / "third")
    assert audited(lab / "first") == audited(lab / "third") == []
    assert audited(lab / "second") == ["second"]
    assert (kept / "notes.txt").exists()


def test_two_runs_at_once(lab, kept, cli):
    with ThreadPoolExecutor() as pool:
        outputs = {finished.out for finished in pool.map(lambda _: cli("check", lab), range(2))}
    assert outputs == {cli("check", lab).out} and "claim-mismatch" in outputs.pop()
    assert [entry.suffix for entry in kept.iterdir()] == [".audit-cache"] * 2


def test_a_check_is_installed_and_then_edited(lab, cli, tmp_path, monkeypatch):
    def messages():
        return [found["message"] for found in cli("check", lab / "second", "--format", "json").json["findings"]]

    site = tmp_path / "site"
    (site / "extra-1.dist-info").mkdir(parents=True)
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    (site / "extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    assert messages() == []
    (site / "extra-1.dist-info/entry_points.txt").write_text("[claim_audit.checks]\nextra = extra\n")
    for message in ("one", "another"):
        finding = f"audit.Finding({message!r}, audit.Location(dossier.experiment.root))"
        (site / "extra.py").write_text(
            f"import audit\nit = audit.define_check('x', 'note')(lambda dossier: [{finding}])"
        )
        assert messages() == [message]


def test_an_edit_to_our_own_source_counts(tmp_path):
    copy = shutil.copytree(Path(audit.__file__).parent, tmp_path / "audit")
    show = "from audit.engine.installation import installed_code; print(installed_code())"

    def version():
        return subprocess.run([sys.executable, "-c", show], cwd=tmp_path, check=True, capture_output=True).stdout

    before = version()
    (copy / "schemas/manifest.json").write_text(json.dumps({}))
    assert version() != before
