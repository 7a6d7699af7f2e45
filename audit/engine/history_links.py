"""Establishes the link of a mismatching number from the earlier commit in which it was verified."""

import tempfile
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from audit.changes.addresses import AddressResolver
from audit.changes.alignment import align_reports
from audit.changes.anchors import list_sources
from audit.changes.history_link import HistoryVerifier
from audit.changes.mentions import ReportLayout, extract_layout
from audit.changes.snapshot import Snapshot
from audit.changes.statements import build_statements, merge_statements
from audit.changes.tracked_number import HistoryVerdict, ResultChanges, Status, TrackedNumber
from audit.engine.revision import Earlier
from audit.errors import AuditError
from audit.evidence.experiment import Experiment
from audit.evidence.levels import LinkBasis
from audit.evidence.location import Location
from audit.evidence.manifest import MANIFEST_NAME, Manifest
from audit.evidence.statement import Statement
from audit.history.repository import Commit
from audit.history.superseded import compute_blob_id
from audit.history.trees import Checkout
from audit.memo import remembered
from audit.readers.discovery import is_passed_over, is_report
from audit.readers.manifest import read_manifest
from audit.reports.document import Document
from audit.watch import unrepeatable, watching

MAX_COMMITS = 20
"""How many commits that changed the write-up or the evidence of a mismatch are examined."""
MAX_AUDITS = 3
"""How many of them are audited. The others are excluded by their text and their object ids alone."""


def apply_history_links(
    experiment: Experiment, documents: Sequence[Document], claims: list[Statement]
) -> list[Statement]:
    """Return `claims`, with a history link on each mismatch that was verified under the same labels before."""
    search = _HistorySearch(experiment, documents, claims)
    statements = list(search.iter_statements())
    return merge_statements(search.claims, statements, documents) if statements else claims


class _HistorySearch:
    def __init__(self, experiment: Experiment, documents: Sequence[Document], claims: Sequence[Statement]) -> None:
        self._experiment, self._resolver = experiment, AddressResolver(experiment)
        self._documents = [document for document in documents if document.path.is_relative_to(experiment.boundary)]
        self._get_blob_id = remembered(self._compute_blob_id)
        self.claims = {claim.location: claim for claim in claims}
        paths = {document.path for document in self._documents}
        mismatches = [claim for claim in claims if claim.severity and claim.source and claim.location.path in paths]
        self._mismatch_sources = {tuple(list_sources(claim)) for claim in mismatches}
        self._mismatch_locations = {claim.location for claim in mismatches}
        self._pending: dict[Location, set[Path]] = {}
        """The numbers that are still to be looked up, each with the files that a mismatch of it would rest on."""
        files = {claim.location: {source.location.path for source in list_sources(claim)} for claim in mismatches}
        files_by_text = {claim.printed.text: files[claim.location] for claim in mismatches}
        for claim in (claim for claim in claims if claim.basis is LinkBasis.INFERRED and claim.verdict != "verified"):
            # The repeats and the spread of a mismatch can only be corrected together with it.
            owner_files = files.get(claim.about.location) if claim.about else None
            found = files.get(claim.location) or owner_files or files_by_text.get(claim.printed.text)
            if found and claim.location.path in paths:
                self._pending[claim.location] = found
        self._examined_states: set[Hashable] = set()
        self._decided: set[Location] = set()

    def iter_statements(self) -> Iterator[Statement]:
        if not self._pending:
            return
        checkout, audit_count = Checkout(self._experiment.boundary), 0
        paths = {path for location, files in self._pending.items() for path in (location.path, *files)}
        for commit in checkout.list_commits(sorted(paths), MAX_COMMITS):
            if not self._pending or audit_count == MAX_AUDITS:
                return
            with tempfile.TemporaryDirectory(prefix="claim-audit-") as directory:
                # The copies are no input of the audit: the commit id determines them.
                with watching():
                    try:
                        snapshot = Snapshot(checkout, checkout.committed(commit.id), Path(directory, "base").resolve())
                        earlier = self._open_if_different(snapshot)
                        reports = earlier.build_anchored_reports() if earlier else []
                        is_complete = not (earlier and earlier.unreadable)
                    except AuditError:
                        reports, is_complete = [], False
                if not is_complete:  # a missing object or Git LFS file may be fetched later
                    unrepeatable()
                if reports:
                    audit_count += 1
                    matches = align_reports([report.layout for report in reports], self._layouts)
                    anchors = {mention: anchor for report in reports for mention, anchor in report.anchors.items()}
                    judge = HistoryVerifier(matches, anchors, self.claims, self._resolver, self._find_changes(snapshot))
                    yield from self._judge_numbers(judge, commit)

    @cached_property
    def _layouts(self) -> list[ReportLayout]:
        return [extract_layout(document, self._resolver.get_name(document.path)) for document in self._documents]

    def _compute_blob_id(self, path: Path, length: int) -> str:
        return compute_blob_id(path, length) if path.is_file() else ""

    def _get_changed_blob(self, snapshot: Snapshot, path: Path) -> str | None:
        """Return the object id of `path` in `snapshot`, or None if it has the present content."""
        target = snapshot.target(self._resolver.get_name(path))
        blob = (snapshot.tree[target].blob if target else None) or ""
        return None if blob and blob == self._get_blob_id(path, len(blob)) else blob

    def _open_if_different(self, snapshot: Snapshot) -> Earlier | None:
        """Return the experiment in `snapshot` if a pending number or its evidence is in a state not yet examined."""
        experiment, resolver = self._experiment, self._resolver
        directory = resolver.get_name(experiment.root) or "."
        parents = {resolver.get_name(path).rpartition("/")[0] for path in (*experiment.paths, *experiment.report_paths)}
        names = [
            name
            for name in snapshot.tree
            if name.rpartition("/")[0] in parents and not is_passed_over(name.rpartition("/")[2])
            if Path(name).is_relative_to(directory)
        ]
        content = self._read_manifest(snapshot).content
        # Result files are copied only for a commit that is audited.
        reports = [
            name for name in names if is_report(Path(name)) or resolver.get_path(name) in experiment.report_paths
        ]
        layouts = Earlier(snapshot.open(directory, reports, content), snapshot, {}).layouts
        states = set()
        for match in align_reports(layouts, self._layouts):
            for location in (p.location for p in match.after.literals if p.location in self._pending):
                blobs = tuple(self._get_changed_blob(snapshot, path) for path in sorted(self._pending[location]))
                if match.is_edited or any(blobs):
                    states.add((location, match.before.text, match.before.tokens, blobs))
        if states <= self._examined_states:
            return None
        self._examined_states |= states
        return Earlier(snapshot.open(directory, names, content), snapshot, {})

    def _read_manifest(self, snapshot: Snapshot) -> Manifest:
        """Return the manifest in `snapshot`, unless the user named one."""
        default_path = self._experiment.root / MANIFEST_NAME
        if self._experiment.manifest.path not in (None, default_path):
            return self._experiment.manifest
        name = self._resolver.get_name(default_path)
        snapshot.copy([name])
        return read_manifest(snapshot.path(name)) if snapshot.target(name) else Manifest()

    def _find_changes(self, snapshot: Snapshot) -> ResultChanges:
        blobs = {
            name: self._get_changed_blob(snapshot, self._resolver.get_path(name)) for name in self._resolver.file_names
        }
        added = frozenset(name for name, blob in blobs.items() if blob == "")
        return ResultChanges(added, frozenset(name for name, blob in blobs.items() if blob))

    def _judge_numbers(self, judge: HistoryVerifier, commit: Commit) -> Iterator[Statement]:
        for number in judge.numbers:
            is_pending = any(claim.location in self._pending for claim in number.claims)
            is_companion = tuple(found.source for found in number.sources) in self._mismatch_sources and all(
                claim.verdict == "unchecked" and claim.basis is LinkBasis.INFERRED for claim in number.claims
            )
            locations = {printed.location for printed in number.match.after.literals}
            if not (is_pending or is_companion) or locations & self._decided or not number.label.is_unchanged:
                continue
            # The most recent commit in which the number was verified decides.
            self._decided |= locations
            for location in locations:
                self._pending.pop(location, None)
            judgement = judge.judge_number(number)
            if self._confirms_mismatch(number, judgement) and not judge.has_rerun_candidate(number):
                note = f"{number.match.before.first.text} was verified against this evidence in commit {commit.id[:8]}"
                yield from build_statements(number, replace(judgement, note=note))

    def _confirms_mismatch(self, number: TrackedNumber, judgement: HistoryVerdict) -> bool:
        """Return whether the former source contradicts `number`, and the linker does not prefer another value."""
        if judgement.status is not Status.MISMATCH or judgement.sources != number.sources:
            return False
        sources, values = [found.source for found in number.sources], [found.value.number for found in number.sources]
        if mismatches := [claim for claim in number.claims if claim.severity and claim.source]:
            return all(list_sources(c) == sources or (c.value and [c.value.number] == values) for c in mismatches)
        owners = {claim.about.location for claim in number.claims if claim.about}
        return tuple(sources) in self._mismatch_sources or bool(owners & self._mismatch_locations)
