"""Judges a number under its history link: the source that it was verified against in an earlier commit."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from audit.changes.addresses import Address, AddressResolver, MissingSourceError
from audit.changes.alternatives import AlternativeFinder
from audit.changes.anchors import Anchor
from audit.changes.explanations import ExplanationFinder
from audit.changes.label_change import LabelChange, Naming
from audit.changes.matches import Match, MatchBasis
from audit.changes.mentions import Mention
from audit.changes.tracked_number import HistoryVerdict, ResultChanges, Status, TrackedNumber
from audit.evidence.levels import LinkBasis
from audit.evidence.location import Location
from audit.evidence.statement import Statement
from audit.vocabulary.word_lists import ERROR_BAR_TOKENS


class HistoryVerifier:
    def __init__(
        self,
        matches: Sequence[Match],
        anchors: Mapping[Mention, Anchor],
        claims: Mapping[Location, Statement],
        resolver: AddressResolver,
        changes: ResultChanges,
    ) -> None:
        """`anchors` describes the earlier version. `claims` and `resolver` describe the later one."""
        self._resolver, self._changes, self._finder = resolver, changes, AlternativeFinder(resolver)
        self.numbers = [
            self._build_number(match, anchor, claims)
            for match in matches
            if (anchor := anchors.get(match.before)) and anchor.verdict == "verified"
        ]
        """The numbers of the later version that correspond to a verified one."""
        self._explanations = ExplanationFinder(self.numbers, matches, anchors, resolver, self._finder, changes)

    def judge_number(self, number: TrackedNumber) -> HistoryVerdict:
        match, label = number.match, number.label
        if any(claim.severity and claim.basis is LinkBasis.BINDING for claim in number.claims):
            return HistoryVerdict(Status.RELEASED)
        if label.is_relabeled and self._explanations.is_in_replaced_row(match):
            return HistoryVerdict(Status.RELEASED)
        if match.after.first.role == "spread" and match.changes_value and label.all_added & ERROR_BAR_TOKENS:
            return HistoryVerdict(Status.RELEASED)  # the `±` now states another statistic
        if not number.anchor.addresses:
            return self._judge_without_address(number)
        if not label.is_same_number:
            return self._judge_possible_match(number)
        if judgement := self._judge_named_alternative(number):
            return judgement
        if number.agrees_with(*number.sources):
            mismatches = (claim for claim in number.claims if claim.severity)
            is_relinked = any(self._explanations.compare_fit(number, claim) > 0 for claim in mismatches)
            return HistoryVerdict(Status.RELEASED) if is_relinked else HistoryVerdict(Status.VERIFIED, number.sources)
        if judgement := self._explanations.find_explanation(number):
            return judgement
        if number.loss:
            # With another label and value it may be a new row, unless the former file was emptied and left in place.
            is_replaced = match.changes_value and label.is_relabeled
            return (
                HistoryVerdict(Status.UNCERTAIN) if is_replaced and not self._is_emptied(number.loss) else number.loss
            )
        link = "bound to" if number.anchor.is_bound else "verified against"
        note = f"before this change {match.before.first.text} stood here, {link} this evidence"
        return HistoryVerdict(Status.MISMATCH, number.sources, note)

    def has_rerun_candidate(self, number: TrackedNumber) -> bool:
        """Return whether an added file has a source that may have superseded one of the former sources."""
        return any(self._explanations.list_reruns(number, address) for address in number.anchor.addresses)

    def _build_number(self, match: Match, anchor: Anchor, claims: Mapping[Location, Statement]) -> TrackedNumber:
        addresses = anchor.addresses or tuple(Address(name, ()) for name in anchor.files)
        run_tokens = frozenset[str]().union(*map(self._finder.get_run_tokens, addresses))
        label = LabelChange(match, run_tokens, run_tokens.union(*map(self._finder.get_tokens, addresses)))
        own_claims = [claims[printed.location] for printed in match.after.literals if printed.location in claims]
        number, sources = TrackedNumber(match, anchor, own_claims, label), []
        for address in anchor.addresses:
            try:
                sources.append(self._resolver.resolve_address(address))
            except MissingSourceError as error:
                return replace(number, loss=self._describe_loss(error))
        return replace(number, sources=tuple(sources))

    def _describe_loss(self, error: MissingSourceError) -> HistoryVerdict:
        reason = "is deleted" if error.file in self._changes.removed else error.reason
        return HistoryVerdict(Status.EVIDENCE_LOST, note=reason, file=error.file)

    def _is_emptied(self, loss: HistoryVerdict) -> bool:
        try:
            self._resolver.require_results(loss.file or "")
        except MissingSourceError:
            return loss.file not in self._changes.removed
        return False

    def _judge_without_address(self, number: TrackedNumber) -> HistoryVerdict:
        """Only the linker can compute this number, so the history shows no more than what happened to its files."""
        changes, files = self._changes, number.anchor.files
        if number.is_verified_by_linker or not number.label.is_same_number:
            return HistoryVerdict(Status.RELEASED)
        try:
            for name in files if not changes.added else ():
                self._resolver.require_results(name)
        except MissingSourceError as error:
            return self._describe_loss(error)
        is_intact = (changes.modified | changes.removed).isdisjoint(files)
        return HistoryVerdict(Status.RELEASED if is_intact and not number.match.changes_value else Status.UNCERTAIN)

    def _judge_possible_match(self, number: TrackedNumber) -> HistoryVerdict:
        """Return a judgement that assumes no more than that the number may be the former one."""
        basis = number.match.basis
        if basis is MatchBasis.POSITION and (judgement := self._judge_named_alternative(number)):
            return judgement
        is_suspect = not number.label.is_relabeled and not number.agrees_with(*number.sources)
        return HistoryVerdict(Status.UNCERTAIN if is_suspect and basis is MatchBasis.WEAK else Status.RELEASED)

    def _judge_named_alternative(self, number: TrackedNumber) -> HistoryVerdict | None:
        """Return the judgement against another source if the new label names one, otherwise None."""
        label, explanations, (address, *baseline) = number.label, self._explanations, number.anchor.addresses
        if baseline or not label.all_added:
            return None
        named = defaultdict(list)
        for alternative in self._finder.list_named(address, label.all_added):
            named[self._classify_naming(number, alternative.address)].append(alternative)
        scores = [explanations.score_address(number, found.address) for found in named[Naming.EXCLUSIVE]]
        best_score, partial = max(scores, default=0), named[Naming.PARTIAL]
        best = [found for found, score in zip(named[Naming.EXCLUSIVE], scores, strict=True) if score == best_score]
        if agreeing := next(filter(number.agrees_with, (*best, *named[Naming.EXCLUSIVE])), None):
            return HistoryVerdict(Status.VERIFIED, (agreeing,))
        agrees_with_former = number.agrees_with(*number.sources)
        if any(map(number.agrees_with, partial)) or (partial and not best and agrees_with_former):
            return HistoryVerdict(Status.RELEASED)
        if not best:
            return None
        former_sources = [found.source for found in number.sources]
        relinked = (claim for claim in number.claims if claim.agrees and claim.source not in former_sources)
        if any(explanations.score_claim(number, claim) >= best_score for claim in relinked):
            return HistoryVerdict(Status.RELEASED)
        for rerun in filter(number.agrees_with, explanations.list_reruns(number, best[0].address)):
            if explanations.score_address(number, rerun.address) >= best_score:
                return HistoryVerdict(Status.VERIFIED, (rerun,))
        if len({found.value.number for found in best}) > 1 and not agrees_with_former:
            return HistoryVerdict(Status.UNCERTAIN)
        former = former_sources[0] if former_sources else address.file
        history = f"before this change {number.match.before.first.text} stood here, verified against {former}"
        return HistoryVerdict(Status.MISMATCH, (best[0],), f"its new label names this evidence; {history}")

    def _classify_naming(self, number: TrackedNumber, alternative: Address) -> Naming:
        former = number.anchor.addresses[0]
        old_formula, new_formula = former.formula, alternative.formula
        run_tokens, tokens = self._finder.get_run_tokens(alternative), self._finder.get_tokens(alternative)
        naming = number.label.classify_naming(run_tokens, tokens)
        if alternative.metric != former.metric and number.label.all_added.isdisjoint(tokens - run_tokens):
            return min(naming, Naming.PARTIAL)  # no new word names its metric
        # A label may name a subset without restricting its number to it, as in `on algebra and logic`.
        is_subset = old_formula and new_formula and len(new_formula.where) > len(old_formula.where)
        return min(naming, Naming.PARTIAL) if is_subset else naming
