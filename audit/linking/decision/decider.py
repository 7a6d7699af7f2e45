"""The one decision procedure for table cells and sentences."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from audit.evidence.levels import LinkEvidence
from audit.evidence.location import Location
from audit.evidence.statement import Statement
from audit.evidence.stored import StoredValue
from audit.linking.decision.differences import DifferenceLinker
from audit.linking.decision.label_match import LabelMatcher
from audit.linking.decision.link import LINKED_BY_LABELS, Link, LinkStatus
from audit.linking.decision.mismatch import MismatchAssessor, MismatchInputs, Rival, select_rival
from audit.linking.decision.mismatch_scoring import assess_mismatch
from audit.linking.decision.readings import find_agreeing_reading
from audit.linking.decision.remapping import TableRemapper
from audit.linking.decision.verification import verify_claim
from audit.linking.linker import IterativeLinker
from audit.reports.claims import NEAR_ZONES, OWN_ZONES, SENTENCE_ZONES
from audit.vocabulary.tokenization import tokenize_label
from audit.vocabulary.word_lists import GENERIC_TOKENS

BOUND_REASON = "a bound or a threshold, not a measured value"

_COPY_REASON = "linked by its labels; it repeats the value of another row"
_SWAP_REASON = "linked by its labels; a neighbor holds its value"


class LinkDecider:
    def __init__(
        self, linker: IterativeLinker, matcher: LabelMatcher, summaries: Mapping[StoredValue, Statement]
    ) -> None:
        self._summaries = summaries
        self._linker, self._matcher, self._problem = linker, matcher, linker.problem
        self._claims, self._config = linker.problem.claims, linker.problem.config
        self.links = [Link(LinkStatus.UNLINKED, BOUND_REASON)] * len(self._claims)
        self.mismatch_inputs: dict[int, MismatchInputs] = {}

    def decide(self) -> list[Link]:
        for claim in self._linker.distributions:
            self.links[claim] = verify_claim(self._linker, self._matcher, claim)
        remapper = TableRemapper(self._linker, self._matcher, self.links)
        for stage in (
            remapper.remap_all,
            self._find_crossed_labels,
            self._find_better_named_siblings,
            self._link_differences,
            partial(self._find_mismatches, remapper),
            self._find_repeats,
        ):
            for claim, link in list(stage()):
                self.links[claim] = link
        return self.links

    def _list_neighbors(self, claim: int) -> list[int]:
        groups = self._problem.graph.groups
        return [
            other
            for relation in ("row", "column")
            for other in groups[relation][claim].tolist()
            if other < len(self._claims)
        ]

    def _find_crossed_labels(self) -> Iterator[tuple[int, Link]]:
        """Two rows or columns under each other's labels fit the grid perfectly. Only the labels reveal them."""
        matcher, index = self._matcher, self._problem.index

        def matches_better(claim: int, source: int, current: int) -> bool:
            terms, current_terms = (matcher.get_matched_terms(claim, one, OWN_ZONES) for one in (source, current))
            is_complete = not matcher.get_unmatched_terms(claim, source, OWN_ZONES)
            return is_complete and terms != current_terms and not current_terms & ~terms

        def is_verified_cell(claim: int) -> bool:
            mention = self._claims[claim].mention
            is_result = mention.is_informative and mention.role == "value" and mention.first.unit != "integer"
            return (
                self.links[claim].status is LinkStatus.VERIFIED and self._claims[claim].cell is not None and is_result
            )

        for claim in filter(is_verified_cell, range(len(self.links))):
            own, mention = self.links[claim].source or 0, self._claims[claim].mention
            neighbors = self._list_neighbors(claim) if matcher.get_unmatched_terms(claim, own, OWN_ZONES) else []
            for other in filter(is_verified_cell, neighbors):
                source = self.links[other].source or 0
                are_siblings = (
                    index.metrics[own] == index.metrics[source] or index.records[own] == index.records[source]
                )
                if are_siblings and matches_better(claim, source, own) and matches_better(other, own, source):
                    if not index.values.confirm_literal(mention.first, mention, source):
                        yield (
                            claim,
                            Link(LinkStatus.MISMATCH, _SWAP_REASON, source, evidence=LinkEvidence(is_probable=True)),
                        )
                    break

    def _find_better_named_siblings(self) -> Iterator[tuple[int, Link]]:
        """A number that is another arm's value, or a table under another arm's heading, is not verified."""
        for claim, link in enumerate(self.links):
            is_verified = link.status is LinkStatus.VERIFIED
            if (is_verified or (link.status is LinkStatus.AMBIGUOUS and self._claims[claim].cell)) and (
                found := self._matcher.find_better_named_sibling(claim, link.source or 0)
            ):
                mention, (sibling, reason) = self._claims[claim].mention, found
                if self._problem.index.values.confirm_literal(mention.first, mention, sibling):
                    continue
                if self._is_copy_of_other_row(claim, sibling):
                    yield (
                        claim,
                        Link(LinkStatus.MISMATCH, _COPY_REASON, sibling, evidence=LinkEvidence(is_probable=True)),
                    )
                elif is_verified:
                    yield claim, Link(LinkStatus.AMBIGUOUS, reason, link.source)

    def _is_copy_of_other_row(self, claim: int, sibling: int) -> bool:
        """Return whether a cell whose row names `sibling` is linked to the source that another row names."""
        own, source, matcher = self._claims[claim], self.links[claim].source or 0, self._matcher
        if not (own.cell and own.mention.is_informative) or matcher.get_unmatched_terms(claim, sibling, ("row",)):
            return False
        column = (other for other in self._problem.graph.groups["column"][claim].tolist() if other < len(self._claims))
        return bool(matcher.get_unmatched_terms(claim, source, ("row",))) and any(
            self.links[other].source == source and not matcher.get_unmatched_terms(other, source, ("row",))
            for other in column
        )

    def _link_differences(self) -> Iterator[tuple[int, Link]]:
        return DifferenceLinker(self._linker, self.links).link_all()

    def _find_mismatches(self, remapper: TableRemapper) -> Iterator[tuple[int, Link]]:
        is_open = (LinkStatus.UNLINKED, LinkStatus.AMBIGUOUS)
        open_claims = [claim for claim in self._linker.distributions if self.links[claim].status in is_open]
        rivals = {claim: rival for claim in open_claims if (rival := select_rival(self._linker, remapper, claim))}
        if not rivals:
            return
        other_tables = self._find_tables_of_other_experiments(rivals)
        rivals = {
            c: rival
            for c, rival in rivals.items()
            if not ((cell := self._claims[c].cell) and cell.table in other_tables)
        }
        # Two numbers that hold each other's values are one fault, and do not count against each other's link.
        swapped = {claim for claim in rivals if self._find_swap_partner(claim, rivals) is not None}
        links = [
            replace(link, source=rivals[claim].source) if claim in swapped else link
            for claim, link in enumerate(self.links)
        ]
        assessor = MismatchAssessor(self._linker, self._matcher, links)
        for claim, rival in rivals.items():
            if self._has_contested_rival(claim, rivals):
                continue
            if inputs := assessor.build_inputs(claim, rival):
                inputs = replace(inputs, agreeing_probability=0.0, alternative=None) if claim in swapped else inputs
                self.mismatch_inputs[claim] = inputs
                if (evidence := assess_mismatch(inputs, self._config)).is_probable:
                    yield claim, self._build_mismatch_link(claim, inputs, evidence)

    def _find_tables_of_other_experiments(self, rivals: dict[int, Rival]) -> set[Location]:
        """Return the tables that differ repeatedly from a verified table, under a heading that the sources lack."""
        verified_cells = defaultdict(list)
        for claim, link in enumerate(self.links):
            if link.status is LinkStatus.VERIFIED and (cell := self._claims[claim].cell):
                verified_cells[cell.table.path, link.source].append(claim)
        counts: Counter[Location] = Counter()
        for claim, rival in rivals.items():
            if not (cell := self._claims[claim].cell):
                continue
            terms = self._matcher.get_unmatched_terms(claim, rival.source, ("heading",))
            heading = self._claims[claim].get_label_text(("heading",))
            others = verified_cells.get((cell.table.path, rival.source), ()) if terms else ()
            counts[cell.table] += any(self._claims[other].get_label_text(("heading",)) != heading for other in others)
        return {table for table, count in counts.items() if count >= self._config.min_other_experiment_cells}

    def _build_mismatch_link(self, claim: int, inputs: MismatchInputs, evidence: LinkEvidence) -> Link:
        index, mention, source = self._problem.index, inputs.claim.mention, inputs.rival.source
        summary = self._summaries.get(origin) if isinstance(origin := index.get_source(source), StoredValue) else None
        deepest = summary.source if summary and summary.source else origin
        if reading := find_agreeing_reading(
            mention, deepest, index.values.get_value(source, mention), self._problem.experiment
        ):
            return Link(LinkStatus.UNLINKED, f"agrees with {deepest} only {reading}")
        if seed_count := self._count_agreeing_seeds(claim, source):
            return Link(LinkStatus.UNLINKED, f"agrees with {deepest} only as a mean over {seed_count} seeds")
        return Link(LinkStatus.MISMATCH, LINKED_BY_LABELS, source, evidence=evidence, alternative=inputs.alternative)

    def _count_agreeing_seeds(self, claim: int, source: int) -> int:
        """Return the number of seeds if the claim is the mean of `source` over them, and 0 otherwise."""
        numbers = self._problem.index.values.numbers[self._matcher.list_seed_siblings(claim, source)]
        return len(numbers) if len(numbers) > 1 and self._claims[claim].mention.first.reads_as(numbers.mean()) else 0

    def _has_contested_rival(self, claim: int, rivals: dict[int, Rival]) -> bool:
        """Return whether a neighbor with another value has as good a claim to the same source."""
        rival, printed = rivals[claim], self._claims[claim].mention.first
        others = [
            other for other in self._list_neighbors(claim) if other in rivals and rivals[other].source == rival.source
        ]
        return any(
            self._claims[other].mention.first.text != printed.text
            and 1 - rivals[other].probability < 3 * (1 - rival.probability) + 0.01
            for other in others
        )

    def _find_swap_partner(self, claim: int, rivals: dict[int, Rival]) -> int | None:
        def holds_value_of(left: int, right: int) -> bool:
            mention = self._claims[left].mention
            return mention.is_informative and self._problem.index.values.confirm_literal(
                mention.first, mention, rivals[right].source
            )

        partners = (other for other in self._list_neighbors(claim) if other in rivals)
        return next(
            (other for other in partners if holds_value_of(claim, other) and holds_value_of(other, claim)), None
        )

    def _find_repeats(self) -> Iterator[tuple[int, Link]]:
        """A sentence that repeats a wrong cell under the same labels is wrong with it."""
        wrong_cells: dict[tuple[float, int], list[int]] = defaultdict(list)
        for index, (claim, link) in enumerate(zip(self._claims, self.links, strict=True)):
            if claim.cell and link.evidence and link.evidence.is_probable and claim.mention.is_informative:
                for literal in claim.mention.literals:
                    wrong_cells[literal.number, literal.decimals].append(index)
        for index, distribution in self._linker.distributions.items() if wrong_cells else ():
            claim, link = self._claims[index], self.links[index]
            for cell in (
                () if claim.cell else wrong_cells.get((claim.mention.first.number, claim.mention.first.decimals), ())
            ):
                is_same_total = len({claim.mention.total, self._claims[cell].mention.total} - {None}) < 2
                if is_same_total and distribution.nil_probability < 0.5 and self._may_repeat(index, cell):
                    alternative = link.source if link.baseline is None else None
                    yield (
                        index,
                        replace(self.links[cell], reason="repeats a table cell", repeats=cell, alternative=alternative),
                    )
                    break

    def _may_repeat(self, claim: int, cell: int) -> bool:
        """A sentence that agrees with another source repeats the cell only if its labels fit the cell's as well."""
        link, shared_count = self.links[claim], self._count_shared_terms(claim, cell)
        if link.status is not LinkStatus.VERIFIED or link.source is None:
            return shared_count > 0
        terms, cell_terms = (
            self._matcher.get_matched_terms(claim, source or 0, OWN_ZONES)
            for source in (link.source, self.links[cell].source)
        )
        return bool(cell_terms) and not terms & ~cell_terms

    def _count_shared_terms(self, claim: int, cell: int) -> int:
        terms = set(tokenize_label(self._claims[claim].get_label_text(SENTENCE_ZONES))) - GENERIC_TOKENS
        shared = terms.intersection(tokenize_label(self._claims[cell].get_label_text(NEAR_ZONES)))
        matched = self._matcher.get_matched_terms(claim, self.links[cell].source or 0, NEAR_ZONES)
        return sum(map(str.isalpha, shared.union(self._matcher.list_term_names(claim, matched))))
