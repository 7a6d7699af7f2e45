"""Audits one experiment before and after a change, and keeps what the change introduced."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from audit.changes import rules
from audit.changes.anchors import AnchoredReport
from audit.changes.diff import Diff, renames_within, within
from audit.changes.novelty import Mark, led_by, marks_of, unmatched
from audit.changes.rules import Content
from audit.changes.snapshot import is_audited
from audit.engine.baseline import Baseline, Found, audit_earlier
from audit.engine.check import ExperimentAudit, audit_dossier
from audit.engine.collector import collector_paused
from audit.engine.revision import Later
from audit.engine.suppressions import UNUSED, Suppressed
from audit.errors import AuditError, UnreadableError
from audit.evidence.findings import Finding, Skipped
from audit.evidence.location import Location
from audit.evidence.manifest import MANIFEST_NAME
from audit.evidence.statement import Statement


@dataclass(frozen=True)
class Verdict:
    audit: ExperimentAudit
    """All that was found after the change."""
    introduced: list[Finding]
    inherited: list[Finding]
    suppressed: list[Suppressed]
    rerun_locations: set[Location]
    """The numbers that are verified against a file which the change adds."""
    new_unchecked: tuple[Statement, ...]
    unreadable: tuple[UnreadableError, ...]


@dataclass(frozen=True)
class Case:
    """One experiment of the change."""

    diff: Diff
    before: str | None
    after: str | None
    baselines: dict[str, Baseline]
    """Those of all the experiments that the change touches."""

    @property
    def folder(self) -> str:
        return self.after or self.diff.moved[self.before or ""]

    @property
    def baseline(self) -> Baseline:
        return self.baselines[self.before] if self.before else Baseline()

    @property
    def base_rules(self) -> Content:
        """The base's manifest, naming the files as they are called now."""
        renames = renames_within(self.diff.renamed, self.before or self.folder, self.folder)
        content: Content = rules.renamed(self.baseline.rules, renames)
        return content

    def verdicts(self, head: Content, suppressions: Sequence[Content]) -> Iterator[Verdict | Skipped]:
        """The verdict under the changed manifest and, if that differs, the one under the old."""
        files = frozenset(self.diff.head.experiments.get(self.after or "", ()))
        current = rules.new_rules(self.base_rules, head)
        rerun_locations: set[Location] = set()
        if self.after:
            try:
                verdict = self._verdict(files, current, suppressions)
            except AuditError:
                if not self.baseline.found().problem:
                    raise
                verdict = self._verdict(files, rules.new_rules({}, head), suppressions)  # the base's policy is broken
            rerun_locations = verdict.rerun_locations
            yield verdict
        if not self.before:
            return
        old_files = self._files_as_before(files)
        kept = [inner for name in old_files - self.diff.added if (inner := within(name, self.folder))]
        old = rules.old_rules(self.base_rules, head, kept)
        if self.after and _same(old_files, old, files, current):
            return
        try:
            verdict = self._verdict(old_files, old, suppressions)
        except AuditError as error:
            reason = f"the change could not be judged under the base commit's manifest too: {error}"
            yield Skipped(self.diff.head.path(self.folder) / MANIFEST_NAME, reason)
        else:
            # A binding may be redirected to a rerun that the change adds.
            introduced = [
                finding
                for finding in filter(self._holds_under_old_rules, verdict.introduced)
                if not (finding.check == "claim-mismatch" and finding.location in rerun_locations)
            ]
            yield replace(verdict, introduced=introduced)

    def _files_as_before(self, files: frozenset[str]) -> frozenset[str]:
        """What the experiment would hold now, had the change not split it up or merged it into another."""
        diff = self.diff
        kept = {diff.renamed.get(name, name) for name in self.baseline.files} & diff.head.tree.keys()
        # A manifest takes in everything below it.
        added = diff.added if self.baseline.rules else diff.added & files
        listed = {name for names in diff.head.experiments.values() for name in names}
        return frozenset(name for name in (kept | added) & listed if within(name, self.folder))

    def _holds_under_old_rules(self, finding: Finding) -> bool:
        """The old manifest names files and words that the change was free to remove."""
        exists = self.diff.head.name(finding.location.path) in self.diff.head.tree
        is_outdated = finding.check in (UNUSED, "broken-binding") or (self.after and finding.check == "unchecked-claim")
        return not is_outdated and (exists or finding.check == "deleted-evidence")

    @collector_paused()
    def _verdict(self, files: frozenset[str], content: Content, suppressions: Sequence[Content]) -> Verdict:
        head, folder = self.diff.head, self.folder
        with head.entered():
            experiment = head.open(folder, files, rules.with_suppressions(content, suppressions))
            get_base_reports = partial(self._list_base_reports, files)
            dossier = Later(experiment, self.diff, get_base_reports, lambda: self.baseline.found().deleted)
            audit = audit_dossier(dossier)
        findings = [*audit.findings, *(suppressed.finding for suppressed in audit.suppressed)]
        faults = [(finding, fault) for finding in findings for fault in finding.faults]
        marks = [mark for finding in findings for mark in marks_of(finding, head.name)]
        new = unmatched(self._earlier_marks(files, content), marks, self.diff.renamed) if marks else set()
        excused, introduced = dossier.wrong_all_along, {}
        for finding, fault in (faults[position] for position in sorted(new)):
            if fault.location not in excused and id(finding) not in introduced:
                introduced[id(finding)] = finding if fault == finding.faults[0] else led_by(finding, fault)
        return Verdict(
            audit,
            [self._escalate_malformed(introduced[id(f)], content) for f in audit.findings if id(f) in introduced],
            [finding for finding in audit.findings if id(finding) not in introduced],
            list(audit.suppressed),
            dossier.rerun_locations,
            dossier.change.new_unchecked,
            tuple(error.with_traceback(None) for error in dossier.unreadable),
        )

    def _escalate_malformed(self, finding: Finding, content: Content) -> Finding:
        """Return `finding` as an error if it reports a file that the change adds or corrupts, unless policy sets it."""
        if finding.check != "unreadable-evidence" or finding.check in content.get("severity", {}):
            return finding
        names = {self.diff.head.name(fault.location.path) for fault in finding.faults}
        return replace(finding, severity="error") if names & self.diff.changed else finding

    def _origins(self, files: frozenset[str]) -> Iterator[tuple[Found, bool]]:
        """The base's experiments that these files come from, each with whether it is this very one."""
        earlier = {self.diff.formerly.get(name, name) for name in files}
        for folder, baseline in self.baselines.items():
            if folder == self.before or not earlier.isdisjoint(baseline.files):
                yield baseline.found(), folder == self.before

    def _list_base_reports(self, files: frozenset[str]) -> list[AnchoredReport]:
        origins = self._origins(files)
        return [report for found, whole in origins for report in found.reports if whole or report.layout.name in files]

    def _earlier_marks(self, files: frozenset[str], content: Content) -> list[Mark]:
        """The faults of the base, as its own manifest shows them and as these rules would have."""
        diff, baseline, folder = self.diff, self.baseline, self.before or self.folder
        names = {diff.formerly.get(name, name) for name in files} | (baseline.files & diff.removed)
        earlier = frozenset(name for name in names if name in diff.base.tree and within(name, folder))
        content = rules.renamed(content, renames_within(diff.formerly, self.folder, folder))
        own = [mark for found, whole in self._origins(files) for mark in found.marks if whole or mark.file in files]
        if not earlier or _same(earlier, content, baseline.files, baseline.rules):
            return own
        try:
            marks = audit_earlier(diff, folder, earlier, rules.with_suppressions(content, ()))[1]
        except AuditError:  # the rules name a field that the base's files lack
            return own
        # What the new manifest gets wrong itself, such as a binding or a file that is absent, is no old fault.
        present = {diff.renamed.get(name, name) for name in earlier if Path(name).name != MANIFEST_NAME}
        known = {(mark.check, mark.subject, mark.file, mark.place) for mark in own}
        return own + [
            mark
            for mark in marks
            if mark.file in present and mark.check != "broken-binding"
            if (mark.check, mark.subject, mark.file, mark.place) not in known
        ]


def _same(files: frozenset[str], content: Content, other_files: frozenset[str], other_content: Content) -> bool:
    """Whether two audits of one tree would find the same faults."""

    def essence(names: frozenset[str], declared: Content) -> object:
        audited = {name for name in names if is_audited(name) and Path(name).name != MANIFEST_NAME}
        return audited, {
            key: v for key, v in declared.items() if key not in ("version", "suppressions") and (v or key == "reports")
        }

    return essence(files, content) == essence(other_files, other_content)
