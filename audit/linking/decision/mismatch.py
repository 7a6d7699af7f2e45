"""Selects the source that a claim may be a wrong copy of, and collects the circumstances of that link."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from audit.linking.decision.label_match import LabelMatcher
from audit.linking.decision.link import Link, LinkStatus
from audit.linking.decision.neighbor_counts import NeighborCounter, NeighborCounts
from audit.linking.decision.remapping import TableRemapper
from audit.linking.grid import compute_grid_votes
from audit.linking.index.values import get_incompatible_kinds
from audit.linking.linker import IterativeLinker
from audit.reports.claims import OWN_ZONES, SECTION_ZONES, Claim
from audit.reports.formatting import format_expected_value, scale_to_printed_unit
from audit.vocabulary.word_lists import DIFFERENCE_TOKENS

_MAX_RIVALS = 12


@dataclass(frozen=True)
class Rival:
    """The most probable value that a claim disagrees with."""

    source: int
    probability: float
    """Summed over the sources that are copies of each other."""
    expected_number: float
    is_remapped: bool
    """Whether it replaces the model's choice because the table was linked under another mapping."""


@dataclass(frozen=True, kw_only=True)
class MismatchInputs:
    claim: Claim
    rival: Rival
    agreeing_probability: float
    nil_probability: float
    chance: float
    row: NeighborCounts
    column: NeighborCounts
    follows_mapping: bool
    """Whether the grid predicts the rival or, without a grid, a verified neighbor has its metric or its record."""
    unmatched_own_terms: int
    """The terms of its own labels that neither the rival nor a verified neighbor with that label accounts for."""
    tolerated_own_terms: int
    """The terms of its own labels that only a verified neighbor with that label accounts for."""
    unmatched_context_terms: int
    unmentioned_tokens: int
    """The tokens of the rival's name that neither the labels nor a verified neighbor's source account for."""
    is_exact: bool
    """Whether the rival matches every term of its own labels, and no token of the rival is unaccounted for."""
    narrower_probability: float
    """The probability of other disagreeing sources that are subgroups of an exactly named rival."""
    is_value_of_other_run: bool
    """Whether a sentence names the rival's run, and gives another run's value of the metric that its neighbor has."""
    is_hedged: bool
    has_hedged_heading: bool
    alternative: int | None
    """An agreeing source that matches as many terms of the nearby labels as the rival."""


def select_rival(linker: IterativeLinker, remapper: TableRemapper, claim: int) -> Rival | None:
    distribution, index = linker.distributions[claim], linker.problem.index
    mention, config = linker.problem.claims[claim].mention, linker.problem.config
    if 1 - distribution.agreeing_probability - distribution.nil_probability < config.min_rival_probability:
        return None
    sources, probabilities = (
        values[~distribution.agrees][:_MAX_RIVALS].tolist()
        for values in (distribution.sources, distribution.probabilities)
    )
    by_text: dict[str, list[tuple[int, float]]] = defaultdict(list)
    for source, probability in zip(sources, probabilities, strict=True):
        by_text[format_expected_value(mention.first, index.values.get_value(source, mention))].append(
            (source, probability)
        )
    copies = max(by_text.values(), key=lambda group: sum(probability for _, probability in group))
    source, probability = remapper.rename_source(claim, copies[0][0]), sum(probability for _, probability in copies)
    if probability < config.min_rival_probability or index.values.kinds[source] & get_incompatible_kinds(mention):
        return None
    is_remapped = source != copies[0][0]
    if is_remapped and index.values.test_sources(mention, np.array([source]))[0]:
        return None
    expected_number = scale_to_printed_unit(mention.first, index.values.get_value(source, mention))
    return Rival(source, probability, expected_number, is_remapped)


class MismatchAssessor:
    def __init__(self, linker: IterativeLinker, matcher: LabelMatcher, links: Sequence[Link]) -> None:
        self._linker, self._matcher, self._links = linker, matcher, links
        self._index, self._claims = linker.problem.index, linker.problem.claims
        self._counter = NeighborCounter(linker.problem, links)

    def build_inputs(self, claim: int, rival: Rival) -> MismatchInputs | None:
        """Return None if the rival cannot be what the claim quotes."""
        matcher, distribution, source = self._matcher, self._linker.distributions[claim], rival.source
        neighbors = self._list_verified_neighbors(claim)
        unit = self._claims[claim].mention.first.unit
        # Two numbers of one row or column quote the same source only as a count and as a rate.
        units = {self._claims[other].mention.first.unit for other, linked in neighbors if linked == source}
        if unit in units or (units and not self._index.values.sizes[source]):
            return None
        origin, experiment = self._index.get_source(source), self._linker.problem.experiment
        if (
            matcher.find_conflict(claim, source)
            or matcher.names_missing_file(claim, source)
            or self._is_difference_of_plain_value(claim, source)
            or not experiment.may_contradict(origin.location.path)
        ):
            return None
        tolerated_terms = {
            term
            for other, linked in neighbors
            if self._claims[other].mention.is_informative
            for term in matcher.list_term_names(other, matcher.get_unmatched_terms(other, linked, SECTION_ZONES))
        }
        # In a sentence, a term that a neighbor's source matches labels that neighbor.
        neighbor_terms = {
            term
            for _, linked in neighbors
            for term in matcher.list_term_names(claim, matcher.get_matched_terms(claim, linked))
        }
        own_terms, all_terms = (
            set(matcher.list_term_names(claim, matcher.get_unmatched_terms(claim, source, zones))) - tolerated_terms
            for zones in (OWN_ZONES, SECTION_ZONES)
        )
        shared_tokens = {
            self._index.tokens[token] for _, linked in neighbors for token in self._index.get_name_token_ids(linked)
        }
        unmentioned_tokens = matcher.list_unmentioned_tokens(claim, source) - shared_tokens
        unmatched_count = matcher.get_unmatched_terms(claim, source, OWN_ZONES).bit_count()
        is_exact = not (unmatched_count or unmentioned_tokens)
        agreeing = distribution.sources[distribution.agrees].tolist()
        return MismatchInputs(
            claim=self._claims[claim],
            rival=rival,
            agreeing_probability=distribution.agreeing_probability,
            nil_probability=distribution.nil_probability,
            chance=self._linker.chances.item(claim),
            row=self._counter.count_row(claim),
            column=self._counter.count_column(claim),
            follows_mapping=rival.is_remapped
            or self._follows_mapping(claim, source, [linked for _, linked in neighbors]),
            unmatched_own_terms=len(own_terms),
            tolerated_own_terms=unmatched_count - len(own_terms),
            unmatched_context_terms=len(all_terms - own_terms - neighbor_terms),
            unmentioned_tokens=len(unmentioned_tokens),
            is_exact=is_exact,
            narrower_probability=self._sum_narrower_probability(claim, rival)
            if is_exact and not rival.is_remapped
            else 0.0,
            is_value_of_other_run=self._is_value_of_other_run(claim, source, agreeing, neighbors),
            has_hedged_heading=matcher.has_unmatched_hedge(claim, source, ("heading",)),
            is_hedged=matcher.has_unmatched_hedge(claim, source, SECTION_ZONES),
            alternative=next((other for other in agreeing if matcher.fits_as_well(claim, other, source)), None),
        )

    def _is_value_of_other_run(
        self, claim: int, rival: int, agreeing: list[int], neighbors: list[tuple[int, int]]
    ) -> bool:
        metrics, own = self._index.metrics, self._claims[claim]
        if own.cell or not own.mention.is_informative or all(metrics[s] != metrics[rival] for _, s in neighbors):
            return False
        terms = self._matcher.get_matched_terms(claim, rival, OWN_ZONES)
        others = [
            self._matcher.get_matched_terms(claim, s, OWN_ZONES) for s in agreeing if metrics[s] == metrics[rival]
        ]
        return bool(others) and all(other != terms and not other & ~terms for other in others)

    def _is_difference_of_plain_value(self, claim: int, source: int) -> bool:
        """Return whether the claim is a difference, while the source's name and the column show none."""
        if not self._claims[claim].is_derived or self._counter.count_column(claim).informative > 1:
            return False
        return DIFFERENCE_TOKENS.isdisjoint(
            self._index.tokens[token] for token in self._index.get_all_token_ids(source)
        )

    def _sum_narrower_probability(self, claim: int, rival: Rival) -> float:
        distribution, numbers = self._linker.distributions[claim], self._index.values.numbers
        is_other = ~distribution.agrees & ~np.isclose(numbers[distribution.sources], numbers[rival.source])
        sources, probabilities = (
            values[is_other][:_MAX_RIVALS].tolist() for values in (distribution.sources, distribution.probabilities)
        )
        pairs = zip(sources, probabilities, strict=True)
        return float(sum(share for source, share in pairs if self._matcher.is_narrower(claim, source, rival.source)))

    def _list_verified_neighbors(self, claim: int) -> list[tuple[int, int]]:
        groups = self._linker.problem.graph.groups
        neighbors = [
            other
            for relation in ("row", "column")
            for other in groups[relation][claim].tolist()
            if other < len(self._links)
        ]
        links = ((other, self._links[other]) for other in neighbors)
        return [
            (other, link.source)
            for other, link in links
            if link.status is LinkStatus.VERIFIED and link.source is not None and link.baseline is None
        ]

    def _follows_mapping(self, claim: int, source: int, neighbor_sources: list[int]) -> bool:
        votes = compute_grid_votes(self._linker.states[-1], np.array([claim]))
        numbers = self._index.values.numbers
        if self._claims[claim].cell and votes.totals[0] > 0.5 and len(votes.keys):
            return bool(votes.votes[np.isclose(numbers[votes.keys], numbers[source])].sum() >= 0.5 * votes.votes.max())
        return any(ids[source] in ids[neighbor_sources] for ids in (self._index.metrics, self._index.records))
