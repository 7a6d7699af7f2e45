import gc
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import joblib
import pytest
from experiments import Study

import audit
from audit.engine.collector import collector_paused
from audit.engine.parallel import run_all
from audit.evidence.table import ItemTable
from audit.render import render


@pytest.fixture
def lab(tmp_path, monkeypatch):
    for seed in range(3):
        study = Study(tmp_path / "lab" / f"study{seed}", seed)
        study.cells["logic", "base"] = "99.0% (1/12)"
        study.write_table("Later studies say more. " * 100 * seed)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "lab"


def output(lab, jobs):
    return render(audit.check(lab, jobs=jobs, cache=False), "json")


def test_output_is_the_same_whatever_the_workers_and_wherever_they_started(lab, monkeypatch):
    assert output(lab, 2) == output(lab, 1)
    monkeypatch.chdir(lab / "study1")
    assert output(lab, 2) == output(lab, 1)


def test_the_first_error_is_raised_whichever_is_met_first(lab):
    for name in ("study0", "study2"):
        (lab / name / "audit.toml").write_text(f'version = 1\n[severity]\nnot-{name} = "error"\n')
    with pytest.raises(audit.AuditError, match="not-study0"):
        output(lab, 2)


def test_workers_start_only_for_work_that_can_be_shared():
    def processes(*seconds):
        return {pid for _, pid in run_all([os.getpid] * len(seconds), seconds, None)}

    assert processes(0.5, 0.5, 0.5) == processes(100, 0.1) == processes(100) == {os.getpid()}
    assert os.getpid() not in processes(10, 10) or joblib.cpu_count() == 1


def test_the_longest_jobs_start_first():
    with joblib.parallel_config("sequential"):
        assert list(run_all([partial(str, n) for n in range(3)], [1, 3, 2], 2)) == [(1, "1"), (2, "2"), (0, "0")]


def test_rows_are_freed_without_the_automatic_collector(lab):
    with collector_paused():
        result = audit.check(lab, jobs=1, cache=False, exhibits=True)
        tables = [found for found in gc.get_objects() if type(found) is ItemTable]
    assert result.findings and not [table for table in tables if table.location.path.is_relative_to(lab)]


STALLING_CHECK = """
import os, pathlib, time, audit
@audit.define_check("stall", "note")
def stall(dossier):
    pathlib.Path(f"{os.getpid()}.pid").touch()
    time.sleep(60)
"""


@pytest.mark.skipif(os.name != "posix", reason="it signals a process group, as a terminal does")
@pytest.mark.parametrize(("stop", "status"), [("Ctrl-C", 130), ("kill a worker", 2)])
def test_a_stopped_run_leaves_no_worker_and_no_file(lab, tmp_path, monkeypatch, stop, status):
    about = tmp_path / "site/stall-1.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text("Name: stall\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[claim_audit.checks]\nstall = stall\n")
    (about.parent / "stall.py").write_text(STALLING_CHECK)
    monkeypatch.setenv("PYTHONPATH", str(about.parent), prepend=os.pathsep)
    command = [Path(sys.executable).with_name("audit"), "check", lab, "--jobs", "2", "--output", "out.txt"]
    restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits an ignored Ctrl-C
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0, preexec_fn=restore) as process:
        while len(workers := [int(path.stem) for path in tmp_path.glob("*.pid")]) < 2:
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        if stop == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)
        else:
            os.kill(workers[0], signal.SIGKILL)
        said = process.communicate(timeout=30)[1]
    assert said == "" if stop == "Ctrl-C" else said.startswith("error: a worker was killed")
    assert process.returncode == status and not (tmp_path / "out.txt").exists()
    for worker in workers:
        with pytest.raises(ProcessLookupError):
            os.kill(worker, 0)


def test_a_local_dask_cluster_gives_the_same_output(lab, tmp_path):
    distributed = pytest.importorskip("distributed", reason="it needs the extra `dask`")
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, local_directory=tmp_path, **loopback) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config("dask"),
    ):
        on_cluster = output(lab, 2)
        assert any(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert on_cluster == output(lab, 1)
