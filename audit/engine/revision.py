"""An experiment on either side of a change. The later one is read in the light of the earlier."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from audit.changes.addresses import AddressResolver
from audit.changes.alignment import align_reports
from audit.changes.anchors import Anchor, AnchoredReport, build_anchored_report, list_sources
from audit.changes.diff import Diff
from audit.changes.history_link import HistoryVerifier
from audit.changes.matches import Match
from audit.changes.mentions import Mention, ReportLayout, extract_layout
from audit.changes.snapshot import Snapshot
from audit.changes.statements import build_statements, merge_statements
from audit.changes.tracked_number import HistoryVerdict, ResultChanges, Status, TrackedNumber
from audit.engine.dossier import Dossier
from audit.evidence.change import Change, Unverified
from audit.evidence.experiment import Experiment
from audit.evidence.location import Location
from audit.evidence.statement import Statement
from audit.linking.bindings.reading import BrokenBinding


class _Side(Dossier):
    def __init__(self, experiment: Experiment, snapshot: Snapshot, renames: Mapping[str, str]) -> None:
        super().__init__(experiment)
        self._snapshot, self._renames = snapshot, renames
        self._resolver = AddressResolver(experiment, lambda name: snapshot.copy([name]))

    def _name(self, location: Location) -> str:
        """A file's name after the change."""
        name = self._snapshot.name(location.path)
        return self._renames.get(name, name)

    @cached_property
    def layouts(self) -> list[ReportLayout]:
        return [extract_layout(document, self._name(Location(document.path))) for document in self.documents]


class Earlier(_Side):
    def build_anchored_reports(self) -> list[AnchoredReport]:
        bound = {printed.location for b in self._bindings if b.mention for printed in b.mention.literals}
        claims = {claim.location: claim for claim in self.claims}
        return [build_anchored_report(layout, claims, bound, self._resolver, self._renames) for layout in self.layouts]


class Later(_Side):
    def __init__(
        self,
        experiment: Experiment,
        diff: Diff,
        get_base_reports: Callable[[], list[AnchoredReport]],
        get_deleted_files: Callable[[], list[str]],
    ) -> None:
        """The base is still being audited, so what it holds is asked for as late as possible."""
        super().__init__(experiment, diff.head, {})
        self._diff, self._get_base_reports, self._get_deleted_files = diff, get_base_reports, get_deleted_files

    @cached_property
    def _linked(self) -> dict[Location, Statement]:
        return {claim.location: claim for claim in self._linked_claims()}

    @cached_property
    def _anchors(self) -> dict[Mention, Anchor]:
        return {mention: anchor for report in self._get_base_reports() for mention, anchor in report.anchors.items()}

    @cached_property
    def _matches(self) -> list[Match]:
        after = self.layouts
        return align_reports([report.layout for report in self._get_base_reports()], after)

    @cached_property
    def _judgements(self) -> dict[Match, tuple[TrackedNumber, HistoryVerdict]]:
        """The judgement on each number that was verified at the base."""
        claims, diff, results = self._linked, self._diff, frozenset(self._resolver.file_names)
        changes = ResultChanges(results & diff.added, (results & diff.changed) - diff.added, frozenset(diff.removed))
        judge, judgements = HistoryVerifier(self._matches, self._anchors, claims, self._resolver, changes), {}
        for number in judge.numbers:
            judgement = judge.judge_number(number)
            if judgement.status is Status.VERIFIED and number.match.after.first.location in self.exempt_locations:
                judgement = HistoryVerdict(Status.UNCERTAIN)
            judgements[number.match] = number, judgement
        return judgements

    def _get_status(self, match: Match) -> Status:
        return self._judgements[match][1].status if match in self._judgements else Status.RELEASED

    @cached_property
    def claims(self) -> list[Statement]:
        """The linker's statements, with each number that was verified at the base held to its source."""
        overrides = [statement for entry in self._judgements.values() for statement in build_statements(*entry)]
        return merge_statements(self._linked, overrides, self.documents)

    @property
    def broken_bindings(self) -> list[BrokenBinding]:
        """An entry that fits no number is harmless if every number that was bound is still right, or is gone."""
        broken_bindings = super().broken_bindings
        if not any(broken.entry for broken in broken_bindings):
            return broken_bindings
        verified = {claim.location for claim in self.claims if claim.verdict == "verified"}
        bound = {mention for mention, anchor in self._anchors.items() if anchor.is_bound}
        matches = [match for match in self._matches if match.before in bound]
        is_verified = all(match.after.first.location in verified for match in matches)
        # A bound number that was rewritten beyond recognition reappears as a new unchecked one.
        is_accounted_for = len(matches) == len(bound) or not any(self._iter_new_unchecked())
        is_harmless = bool(bound) and is_verified and is_accounted_for
        return [replace(broken, is_harmless=is_harmless and broken.entry is not None) for broken in broken_bindings]

    @cached_property
    def change(self) -> Change:
        path, removed = self._snapshot.path, self._diff.removed
        verdicts = {claim.location: claim for claim in self.verdicts}
        unverified = tuple(self._iter_unverified(verdicts))
        # A number may rest on a file of another experiment.
        lost = (self._snapshot.name(one.evidence) for one in unverified if one.evidence and one.loss)
        deleted = dict.fromkeys((*self._get_deleted_files(), *(name for name in lost if name in removed)))
        linked = {name for anchor in self._anchors.values() for name in anchor.files}
        for match in self._matches:
            anchor, claim = self._anchors.get(match.before), verdicts.get(match.after.first.location)
            if anchor and not match.is_edited and not (claim and claim.verdict == "verified"):
                linked.difference_update(anchor.files)
        superseded = frozenset(map(path, linked & deleted.keys())) - {one.evidence for one in unverified}
        return Change(tuple(map(path, deleted)), unverified, superseded, tuple(self._iter_new_unchecked()))

    def _iter_unverified(self, verdicts: Mapping[Location, Statement]) -> Iterator[Unverified]:
        unreadable = {error.location.path for error in self.unreadable}
        for match, (_, judgement) in self._judgements.items():
            if judgement.status not in (Status.UNCERTAIN, Status.EVIDENCE_LOST):
                continue
            name = judgement.file or next(iter(self._anchors[match.before].files), None)
            evidence = self._snapshot.path(name) if name else None
            if evidence in unreadable and name not in self._diff.removed:
                continue  # `unreadable-evidence` reports the cause
            for printed in match.after.literals:
                claim = verdicts.get(printed.location) or Statement(printed, reason="it is an unlinked whole number")
                if judgement.status is Status.EVIDENCE_LOST:
                    was = printed.text if not match.is_edited else match.before.first.text
                    yield Unverified(claim, was, evidence, judgement.note)
                elif claim.verdict == "unchecked" and not claim.cause and not claim.severity:
                    yield Unverified(claim, match.before.first.text if match.is_edited else printed.text, evidence)

    def _iter_new_unchecked(self) -> Iterator[Statement]:
        retained = set(self.exempt_locations)
        for match in self._matches:
            status, is_retained = self._get_status(match), match.before in self._anchors and not match.changes_value
            if status is Status.EVIDENCE_LOST or (is_retained and status is Status.RELEASED):
                retained.update(printed.location for printed in match.after.literals)
        return (
            claim
            for claim in self.verdicts
            if claim.verdict == "unchecked" and not claim.cause and claim.location not in retained
        )

    @property
    def wrong_all_along(self) -> set[Location]:
        """Numbers that only now can be seen to be wrong, though neither they nor their evidence have changed."""
        locations = set()
        for match in self._matches:
            anchor = self._anchors.get(match.before)
            if not (anchor and anchor.verdict != "contradicted" and _is_untouched(match, anchor)):
                continue
            for claim in filter(None, (self._linked.get(printed.location) for printed in match.after.literals)):
                files = [self._name(source.location) for source in list_sources(claim)]
                is_held = self._get_status(match) is Status.MISMATCH
                if claim.severity and files and self._diff.changed.isdisjoint(files) and not is_held:
                    locations.add(claim.location)
        return locations

    @property
    def rerun_locations(self) -> set[Location]:
        """The numbers that are verified against a file which the change adds."""
        return {
            claim.location
            for claim in self.claims
            if claim.verdict == "verified"
            and any(self._name(source.location) in self._diff.added for source in list_sources(claim))
        }


def _is_untouched(match: Match, anchor: Anchor) -> bool:
    """Return whether the number and its labels are unchanged. For a verified number that includes its preamble."""
    before, after = match.before, match.after
    old, new = match.segments
    if match.is_edited or before.tokens != after.tokens or old.template != new.template:
        return False
    has_same_headings = anchor.is_bound or before.scope.headings == after.scope.headings
    has_same_preamble = (before.scope.preamble, old.preceding_text) == (after.scope.preamble, new.preceding_text)
    return has_same_headings and (anchor.verdict != "verified" or has_same_preamble)
