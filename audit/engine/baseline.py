"""The experiments of the base commit, audited on a second core while the first audits the change."""

import multiprocessing
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from audit.changes.anchors import AnchoredReport
from audit.changes.diff import Diff
from audit.changes.novelty import Mark, marks_of
from audit.changes.rules import Content, new_rules
from audit.changes.snapshot import Snapshot
from audit.engine.collector import collector_paused
from audit.engine.registry import examined, installed_checks
from audit.engine.revision import Earlier
from audit.engine.suppressions import suppress as apply_suppressions
from audit.errors import AuditError
from audit.readers.requirements import read_schema


@dataclass(frozen=True)
class Found:
    """What the audit of the base leaves behind. It keeps no rows."""

    marks: list[Mark] = field(default_factory=list)
    reports: list[AnchoredReport] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    problem: str | None = None
    """Why not all of the manifest could be used."""


@dataclass(frozen=True)
class Baseline:
    """An experiment as the base commit holds it. The default is one that did not exist."""

    files: frozenset[str] = frozenset()
    written: Content = field(default_factory=dict)
    rules: Content = field(default_factory=dict)
    """The written manifest with its schemas read in, so that a change to one of them does not count yet."""
    found: Callable[[], Found] = Found
    """Waits for the audit."""


_jobs_of_worker: dict[str, Callable[[], Found]] = {}


@contextmanager
def audited_base(diff: Diff, folders: Sequence[str], *, parallel: bool) -> Iterator[dict[str, Baseline]]:
    declared = {folder: _declared(diff.base, folder) for folder in folders}
    jobs = {folder: partial(_audit, diff, folder, *declared[folder][1:]) for folder in folders}

    def baselines(found: Callable[[str], Callable[[], Found]]) -> dict[str, Baseline]:
        files = diff.base.experiments
        return {name: Baseline(frozenset(files[name]), *declared[name][:2], found(name)) for name in folders}

    # Only a fork pays: a fresh process would spend on imports what it saves.
    if not (parallel and folders and sys.platform == "linux"):
        yield baselines(lambda folder: cache(jobs[folder]))
        return
    worker = ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _become_worker, (jobs,))
    try:
        yield baselines(lambda folder: worker.submit(_work, folder).result)
    finally:
        worker.shutdown(cancel_futures=True)


def _become_worker(jobs: dict[str, partial[Found]]) -> None:
    _jobs_of_worker.update(jobs)
    sys.stderr = None  # two processes would draw over each other's progress bars


def _work(folder: str) -> Found:
    return _jobs_of_worker[folder]()


def _declared(base: Snapshot, folder: str) -> tuple[Content, Content, str | None]:
    try:
        manifest = base.manifest(folder)
    except AuditError as error:
        return {}, {}, str(error)
    if not manifest.requirements:
        return manifest.content, manifest.content, None
    experiment, entries = base.open(folder, base.experiments[folder], {}), []
    for entry in manifest.requirements:
        with suppress(AuditError):  # the audit will say what is wrong with it
            entry = {**entry, "schema": read_schema(experiment, entry)}
        entries.append(entry)
    return manifest.content, {**manifest.content, "requirements": entries}, None


@collector_paused()
def _audit(diff: Diff, folder: str, content: Content, problem: str | None) -> Found:
    """The change may be there to mend a broken manifest, so as much of it as works is used."""
    try:
        dossier, marks = audit_earlier(diff, folder, frozenset(diff.base.experiments[folder]), content)
    except AuditError as error:
        if not content:
            raise
        policy = new_rules(content, {})
        return _audit(diff, folder, {} if policy == content else policy, problem or str(error))
    results = (diff.base.name(file.path) for file in dossier.experiment.files if file.tables or file.values)
    return Found(marks, dossier.build_anchored_reports(), [name for name in results if name in diff.removed], problem)


def audit_earlier(diff: Diff, folder: str, files: frozenset[str], content: Content) -> tuple[Earlier, list[Mark]]:
    base = diff.base

    def name(path: Path) -> str:
        return diff.renamed.get(base.name(path), base.name(path))

    with base.entered():
        dossier = Earlier(base.open(folder, files, content), base, diff.renamed)
        standing, suppressed = apply_suppressions(examined(dossier, installed_checks()), dossier.experiment.manifest)
    findings = (*standing, *(one.finding for one in suppressed))
    return dossier, [mark for finding in findings for mark in marks_of(finding, name)]
