"""Looks for a reason why a number may be correct although its former source no longer agrees with it."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from itertools import product

from audit.changes.addresses import Address, AddressResolver, Resolved
from audit.changes.agreement import states_complement
from audit.changes.alternatives import AlternativeFinder
from audit.changes.anchors import Anchor, list_sources
from audit.changes.matches import Match, MatchBasis
from audit.changes.mentions import Mention
from audit.changes.tracked_number import HistoryVerdict, ResultChanges, Status, TrackedNumber
from audit.evidence import names
from audit.evidence.quantity import Quantity
from audit.evidence.statement import Statement
from audit.vocabulary.label_words import NEUTRAL_TOKENS

_MAX_EQUALLY_NAMED = 8
"""With more sources than this that fit a label equally well, agreement with one of them may be a coincidence."""
_MIN_REPLACED_VALUES = 3
_MAX_RERUNS = 64
_MAX_NEIGHBORS = 40


class ExplanationFinder:
    def __init__(
        self,
        numbers: Sequence[TrackedNumber],
        matches: Sequence[Match],
        anchors: Mapping[Mention, Anchor],
        resolver: AddressResolver,
        finder: AlternativeFinder,
        changes: ResultChanges,
    ) -> None:
        self._numbers = [number for number in numbers if number.anchor.addresses]
        self._matches = matches
        self._anchors, self._resolver, self._finder, self._changes = anchors, resolver, finder, changes

    def find_explanation(self, number: TrackedNumber) -> HistoryVerdict | None:
        """Return the judgement that an explanation leads to, or None if there is none."""
        match, label = number.match, number.label
        is_accepted = bool(number.claims) and all(c.agrees and self._accepts_link(number, c) for c in number.claims)
        if is_accepted and number.is_verified_by_linker:
            return HistoryVerdict(Status.RELEASED)
        if rerun := self._find_rerun(number):
            return HistoryVerdict(Status.VERIFIED, rerun)
        if number.sources and self._is_quoted_beside_current_value(number):
            return HistoryVerdict(Status.RELEASED, has_alternative=True)
        if number.sources and label.marks_past_result:
            return HistoryVerdict(Status.UNCERTAIN, has_alternative=True)
        if match.changes_value and label.is_relabeled and self._is_other_number(number):
            return HistoryVerdict(Status.RELEASED)
        if self._is_count_restated_as_rate(number):
            return HistoryVerdict(Status.UNCERTAIN)
        is_movable = match.is_edited and not number.anchor.is_bound
        if is_movable and self._agrees_with_existing_copy(number):
            return HistoryVerdict(Status.UNCERTAIN, has_alternative=True)
        if is_accepted or self._agrees_with_changed_results(number) or (is_movable and self._is_superseded(number)):
            return HistoryVerdict(Status.UNCERTAIN)
        return None

    def is_in_replaced_row(self, match: Match) -> bool:
        """Return whether the row of `match` has a new label and several values, all of them new."""
        edited_count, retained_count = (self._edit_counts[match.line, edited] for edited in (True, False))
        return match.basis is MatchBasis.POSITION and edited_count >= _MIN_REPLACED_VALUES and not retained_count

    def score_address(self, number: TrackedNumber, address: Address) -> int:
        """Return a score for how well the new label of `number` names the source at `address`."""
        return number.label.count_named_tokens(self._finder.get_tokens(address))

    def score_claim(self, number: TrackedNumber, claim: Statement) -> int:
        """Return `score_address` for the source that the linker chose in `claim`."""
        if claim.source is None:
            return 0
        keys = () if isinstance(claim.source, Quantity) else claim.source.keys
        approximate_address = Address(self._resolver.get_name(claim.source.location.path), keys)
        return self.score_address(number, self._resolver.get_address(claim.source) or approximate_address)

    def compare_fit(self, number: TrackedNumber, claim: Statement) -> int:
        """Return how much better the label names the source of `claim` than it names the former source."""
        return self.score_claim(number, claim) - self.score_address(number, number.anchor.addresses[0])

    def list_reruns(self, number: TrackedNumber, address: Address) -> list[Resolved]:
        """Return the copies of `address` in added files, except those that belong to another named run."""
        copies = self._finder.list_copies(address, self._changes.added)
        min_score = self.score_address(number, address)
        return [found for found in copies if self._is_compatible(number, found.address, min_score)]

    def _is_compatible(self, number: TrackedNumber, address: Address, min_score: int) -> bool:
        if min_score and self.score_address(number, address) >= min_score:
            return True
        return not self._names_other_run(number, address)

    def _names_other_run(self, number: TrackedNumber, address: Address) -> bool:
        """Return whether `address` belongs to a run that the write-ups call by a name which this label lacks."""
        foreign_tokens = self._finder.get_run_tokens(address) - number.label.source_tokens - number.match.after.tokens
        return bool(foreign_tokens & self._run_names)

    def _accepts_link(self, number: TrackedNumber, claim: Statement) -> bool:
        """Return whether the linker's source for `claim`, which agrees with it, supersedes the former source."""
        addresses = tuple(map(self._resolver.get_address, list_sources(claim)))
        if addresses == number.anchor.addresses:
            # The linker may know a reading of the source that `agrees_with_values` does not. It cannot know a total
            # that is stored nowhere.
            return number.is_verified_by_linker and not any(literal.total for literal in number.match.after.literals)
        files = {self._resolver.get_name(source.location.path) for source in list_sources(claim)}
        fit = self.compare_fit(number, claim)
        if fit < int(not number.is_verified_by_linker) and any(
            address and self._names_other_run(number, address) for address in addresses
        ):
            return False
        if not number.sources and not number.match.changes_value:
            # Evidence may move to another file, and a duplicate may be deleted. A summary does not replace rows.
            was_deleted = not self._changes.removed.isdisjoint(number.anchor.files)
            is_shallower = number.anchor.addresses[0].formula and not isinstance(claim.source, Quantity)
            return bool(files & self._changed_files) or (was_deleted and fit >= 0 and not is_shallower)
        if not number.sources or fit > 0 or claim.baseline:
            return True
        if number.match.is_edited:
            is_redirected = number.anchor.is_bound and not number.label.is_relabeled
            return bool(files & self._changes.added) or (fit == 0 and not is_redirected)
        # The number stayed and its evidence changed. A stale copy of the old results does not justify it.
        return fit == 0 and (files <= set(number.anchor.files) or not number.match.after.is_informative)

    def _find_rerun(self, number: TrackedNumber) -> tuple[Resolved, ...]:
        """Return the agreeing sources in added files that replace the former ones, or an empty tuple."""
        if number.sources and not number.match.is_edited:
            return ()
        choices = [
            [*self.list_reruns(number, address)[:_MAX_RERUNS], *filter(None, [self._resolver.try_resolve(address)])]
            for address in number.anchor.addresses
        ]
        return next((sources for sources in product(*choices) if number.agrees_with(*sources)), ())

    def _is_quoted_beside_current_value(self, number: TrackedNumber) -> bool:
        """Return whether a new number in the same sentence or cell has the current value, as in `75%, up from 60%`."""
        old, new = number.match.segments
        if len(new.mentions) <= len(old.mentions):
            return False
        old_texts = {mention.text for mention in old.mentions[:_MAX_NEIGHBORS]}
        others = (m for m in new.mentions[:_MAX_NEIGHBORS] if not m.is_label and m.text not in old_texts)
        return any(number.agrees_with(*number.sources, mention=mention) for mention in others)

    def _is_count_restated_as_rate(self, number: TrackedNumber) -> bool:
        """Return whether a count became a percentage of a total that is not stored."""
        units = [(mention.first.unit, len(mention.literals)) for mention in (number.match.before, number.match.after)]
        is_count = all(
            found.value.number > 1 and found.value.number % 1 == 0 and not found.value.n for found in number.sources
        )
        return bool(number.sources) and is_count and units == [("integer", 1), ("percent", 1)]

    def _is_other_number(self, number: TrackedNumber) -> bool:
        """Return whether an edited number under a new label is evidently not the former number."""
        match, (address, *baseline) = number.match, number.anchor.addresses
        if baseline:
            return match.basis is not MatchBasis.LABEL
        if number.sources and states_complement(match.after.first, number.sources[0].value):
            return True
        if match.basis is not MatchBasis.LABEL and match.line in self._relinked_lines:
            return True
        # Its label names a part of another source, or is an alias for a run that no verified number quoted.
        label = number.label
        named = self._finder.list_named(address, label.added - NEUTRAL_TOKENS)
        if lost_tokens := label.removed & label.run_tokens:  # as from `tuned long` to `tuned`
            shorter = self._finder.list_named(address, match.after.tokens & label.run_tokens)
            named += [found for found in shorter if lost_tokens.isdisjoint(self._finder.get_run_tokens(found.address))]
        siblings = (
            *self._finder.list_copies(address, None),
            *self._finder.list_results(frozenset([address.file]), names.leaf(address.metric)),
        )
        unquoted = (found for found in siblings if found.address not in self._quoted_addresses)
        return any(map(number.agrees_with, (*named, *unquoted)))

    def _agrees_with_existing_copy(self, number: TrackedNumber) -> bool:
        """Return whether it agrees with an equally well named run, such as a rerun from an earlier commit."""
        address, *baseline = number.anchor.addresses
        min_score = self.score_address(number, address)
        copies = [
            found
            for found in self._finder.list_copies(address, None)
            if self.score_address(number, found.address) >= min_score
            if not self._names_other_run(number, found.address)
        ]
        return not baseline and len(copies) <= _MAX_EQUALLY_NAMED and any(map(number.agrees_with, copies))

    def _agrees_with_changed_results(self, number: TrackedNumber) -> bool:
        """Return whether some result that the change adds or rewrites has the value of the number."""
        address, changes = number.anchor.addresses[0], self._changes
        metric, min_score = names.leaf(address.metric), self.score_address(number, address)
        if number.sources and not number.match.is_edited:
            # A stale number is excused only by a record that moved within its file.
            results = self._finder.list_results(changes.modified & {address.file}, metric)
            agreeing = filter(number.agrees_with, results if number.match.after.is_informative else ())
            return any(self.score_address(number, found.address) >= min_score for found in agreeing)
        files = self._changed_files
        results = self._finder.list_results(files, metric)
        if not self._finder.list_results(changes.added if number.sources else files, metric):
            results = [*results, *self._finder.list_results(changes.added if number.sources else files, None)]
        agreeing = filter(number.agrees_with, results)
        return any(self._is_compatible(number, found.address, min_score) for found in agreeing)

    def _is_superseded(self, number: TrackedNumber) -> bool:
        """Return whether the change rewrites most of the table or sentence, and adds results in another layout."""
        edited_count, retained_count = (self._edit_counts[number.match.block, edited] for edited in (True, False))
        if edited_count <= max(1, retained_count) or self.list_reruns(number, number.anchor.addresses[0]):
            return False
        return bool(self._finder.list_results(self._changes.added, None))

    @cached_property
    def _changed_files(self) -> frozenset[str]:
        return self._changes.added | self._changes.modified

    @cached_property
    def _run_names(self) -> frozenset[str]:
        """The tokens by which the write-ups name the run of some verified number."""
        tokens: set[str] = set()
        for mention, anchor in self._anchors.items():
            tokens.update(*(mention.tokens & self._finder.get_run_tokens(found) for found in anchor.addresses))
        return frozenset(tokens) - NEUTRAL_TOKENS

    @cached_property
    def _quoted_addresses(self) -> frozenset[Address]:
        return frozenset(address for anchor in self._anchors.values() for address in anchor.addresses)

    @cached_property
    def _edit_counts(self) -> Counter[tuple[Hashable, bool]]:
        """How many values of each table, row and sentence changed, and how many did not."""
        matches = (match for match in self._matches if match.before in self._anchors)
        return Counter((group, match.changes_value) for match in matches for group in {match.block, match.line})

    @cached_property
    def _relinked_lines(self) -> set[Hashable]:
        """The rows and sentences in which the linker verifies an edited number against another source."""
        return {
            number.match.line
            for number in self._numbers
            for claim in (number.claims if number.match.changes_value else ())
            if claim.verdict == "verified" and claim.source
            if self._resolver.get_address(claim.source) != number.anchor.addresses[0]
        }
