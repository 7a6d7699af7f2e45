"""`audit gate`: fail only on what a change introduced."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from msgspec import structs

from audit.changes.diff import Diff
from audit.changes.rules import POLICY
from audit.changes.snapshot import Snapshot
from audit.engine.baseline import audited_base
from audit.engine.judgement import Case, Verdict
from audit.engine.result import Result
from audit.engine.suppressions import UNUSED, Suppressed
from audit.engine.unreachable import find_unreachable_results
from audit.errors import AuditError
from audit.evidence.findings import Finding, Severity, Skipped
from audit.evidence.location import Location
from audit.evidence.manifest import MANIFEST_NAME
from audit.history.repository import NoHistoryError
from audit.history.trees import Checkout
from audit.progress import tracked
from audit.readers.discovery import repository_of
from audit.readers.positions import source_line

_UNDER_OLD_RULES = "this is judged under the base commit's manifest and layout, which the change alters"


@dataclass(frozen=True, slots=True)
class NewSuppression:
    manifest: Path
    fingerprint: str
    reason: str
    accepted: bool


@dataclass(frozen=True, kw_only=True)
class GatedExperiment:
    root: Path
    findings: tuple[Finding, ...]
    """What the change introduced."""
    inherited: tuple[Finding, ...]
    """What was there before, and so does not fail the gate."""
    suppressed: tuple[Suppressed, ...]
    new_suppressions: tuple[NewSuppression, ...]
    deferred: tuple[str, ...]
    """The manifest's keys whose new values count only once the change is merged."""
    skipped: tuple[Skipped, ...]
    claims: dict[str, int]
    """How many numbers have each verdict after the change."""
    unreachable: tuple[Path, ...]
    """The result files that the changed write-ups rest on, which exist but which the gate cannot read."""


@dataclass(frozen=True, kw_only=True)
class GateResult(Result):
    command: ClassVar[str] = "gate"
    base: str | None
    """The commit that the change was set against. None before a repository's first commit."""
    experiments: tuple[GatedExperiment, ...]
    source_lines: dict[Location, str | None] = field(default_factory=dict)
    """The line of each finding as it was audited. The working tree may differ from the index."""

    @property
    def suppressed(self) -> list[Suppressed]:
        return [suppressed for experiment in self.experiments for suppressed in experiment.suppressed]

    @property
    def new_suppressions(self) -> list[NewSuppression]:
        return [entry for experiment in self.experiments for entry in experiment.new_suppressions]

    @property
    def inherited(self) -> list[Finding]:
        return [finding for experiment in self.experiments for finding in experiment.inherited]

    @property
    def skipped(self) -> list[Skipped]:
        return [skipped for experiment in self.experiments for skipped in experiment.skipped]

    @property
    def decided(self) -> bool:
        has_errors = any(finding.severity == "error" for finding in self.findings)
        return has_errors or not any(experiment.unreachable for experiment in self.experiments)


def gate(
    since: str | None = None, *, staged: bool = False, accept_suppressions: bool = False, parallel: bool = False
) -> GateResult:
    """Audit what has changed in the repository around the working directory.

    The change is the working tree, or if `staged` the index, set against its merge base with `since`. That is by
    default the default branch, or if `staged` HEAD. `accept_suppressions` lets the change's own suppressions count.
    `parallel` audits the base in a forked process, on Linux. The working directory changes while the gate runs.
    """
    checkout = _checkout()
    base = checkout.base(since, staged=staged)
    with tempfile.TemporaryDirectory(prefix="claim-audit-") as scratch:
        before = Snapshot(checkout, checkout.committed(base), Path(scratch, "base").resolve())
        after = Snapshot(checkout, checkout.staged() if staged else checkout.working(), Path(scratch, "head").resolve())
        diff = Diff(checkout, before, after)
        touched = diff.touched()
        with audited_base(diff, [old for old, _ in touched if old], parallel=parallel) as baselines:
            cases = [Case(diff, old, new, baselines) for old, new in touched]
            judged = [
                _judge(case, accept_suppressions, checkout.root) for case in tracked(cases, "Auditing", "experiments")
            ]
        return _in_checkout(_once_each(judged), base, after.root, checkout.root)


def _checkout() -> Checkout:
    if (root := repository_of(Path.cwd())) is None:
        raise AuditError("the gate compares commits, and this is no git repository; use `audit check` here")
    try:
        return Checkout(root)
    except NoHistoryError as error:
        raise AuditError(f"{error}; the gate needs `git status` to work here") from error


def _judge(case: Case, accept: bool, repository_root: Path) -> GatedExperiment:
    root = case.diff.head.path(case.folder)
    head = case.diff.head.manifest(case.after).content if case.after else {}
    offered = head.get("suppressions", ())
    settled = {entry["fingerprint"] for entry in case.baseline.rules.get("suppressions", ())}
    outcomes = list(case.verdicts(head, [entry for entry in offered if accept or entry["fingerprint"] in settled]))
    verdicts = [outcome for outcome in outcomes if isinstance(outcome, Verdict)]
    suppressed = {found.finding.fingerprint: found for verdict in verdicts[::-1] for found in verdict.suppressed}
    # One that the change adds may be for a finding that needs the history, which only `audit check` reads.
    excused = suppressed.keys() | ({entry["fingerprint"] for entry in offered} - settled)
    audit = verdicts[0].audit if verdicts else None
    stated = [claim.verdict for claim in audit.claims] if audit else []
    written = case.baseline.written
    changed = [skipped for skipped in audit.skipped if _is_changed(case, skipped.path)] if audit else []
    unreachable = find_unreachable_results(case, verdicts[0], repository_root) if case.after and verdicts else []
    return GatedExperiment(
        root=root,
        findings=tuple(f for f in _introduced(verdicts) if not (f.check == UNUSED and f.subject in excused)),
        inherited=tuple(verdicts[0].inherited if verdicts else ()),
        suppressed=tuple(suppressed.values()),
        new_suppressions=tuple(
            NewSuppression(root / MANIFEST_NAME, entry["fingerprint"], entry["reason"], accept)
            for entry in offered
            if entry["fingerprint"] not in settled
        ),
        deferred=tuple(key for key in POLICY if case.after and (head.get(key) or None) != (written.get(key) or None)),
        skipped=(
            *_unusable_manifest(case),
            *(found for found in outcomes if isinstance(found, Skipped)),
            *dict.fromkeys((*changed, *unreachable)),
        ),
        claims={verdict: stated.count(verdict) for verdict in ("verified", "contradicted", "unchecked")},
        unreachable=tuple(skipped.path for skipped in unreachable),
    )


def _unusable_manifest(case: Case) -> Iterator[Skipped]:
    if problem := case.baseline.found().problem:
        reason = f"the base commit's manifest could not be used in full: {problem}"
        yield Skipped(case.diff.head.path(case.folder) / MANIFEST_NAME, reason)


def _is_changed(case: Case, path: Path) -> bool:
    return path.is_relative_to(case.diff.head.root) and case.diff.head.name(path) in case.diff.changed


def _introduced(verdicts: list[Verdict]) -> Iterator[Finding]:
    for position, verdict in enumerate(verdicts):
        for finding in verdict.introduced:
            yield replace(finding, notes=(*finding.notes, _UNDER_OLD_RULES)) if position else finding


def _once_each(experiments: list[GatedExperiment]) -> Iterator[GatedExperiment]:
    """The old manifest and the new mostly find the same faults."""
    seen: set[tuple[str, Location, Severity | None]] = set()
    for experiment in experiments:
        findings = []
        for finding in experiment.findings:
            is_seen = any((finding.check, finding.location, level) in seen for level in ("error", finding.severity))
            repeated = is_seen and (_UNDER_OLD_RULES in finding.notes or finding.check == "deleted-evidence")
            findings += [] if repeated else [finding]
            seen.update((finding.check, fault.location, finding.severity) for fault in finding.faults)
        yield replace(experiment, findings=tuple(findings))


def _in_checkout(experiments: Iterator[GatedExperiment], base: str | None, copy: Path, root: Path) -> GateResult:
    """The result, with each path in the scratch copy turned into the one in the repository."""
    lines: dict[Location, str | None] = {}

    def path(inner: Path) -> Path:
        return root / inner.relative_to(copy) if inner.is_relative_to(copy) else inner

    def place(location: Location) -> Location:
        return structs.replace(location, path=path(location.path))

    def finding(found: Finding) -> Finding:
        lines[place(found.location)] = source_line(found.location)
        related = tuple(replace(other, location=place(other.location)) for other in found.related)
        return replace(found, location=place(found.location), related=related)

    moved = tuple(
        replace(
            experiment,
            root=path(experiment.root),
            findings=tuple(map(finding, experiment.findings)),
            inherited=tuple(map(finding, experiment.inherited)),
            suppressed=tuple(replace(one, finding=finding(one.finding)) for one in experiment.suppressed),
            new_suppressions=tuple(replace(one, manifest=path(one.manifest)) for one in experiment.new_suppressions),
            unreachable=tuple(map(path, experiment.unreachable)),
            skipped=tuple(replace(one, path=path(one.path)) for one in experiment.skipped),
        )
        for experiment in experiments
    )
    findings = tuple(found for experiment in moved for found in experiment.findings)
    return GateResult(findings=findings, base=base, experiments=moved, source_lines=lines)
