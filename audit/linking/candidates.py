"""Selects the sources that the model scores for each claim."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from audit.evidence.column import Indexes
from audit.linking.arrays import Mask, select_top_per_group, select_top_per_row, sort_unique
from audit.linking.blocking import SCORE_PER_TOKEN, BlockingScorer, BlockingScores
from audit.linking.grid import GridVotes, compute_grid_votes
from audit.linking.index.batch import Kind
from audit.linking.index.values import get_incompatible_kinds
from audit.linking.neighbors import Relation
from audit.linking.problem import LinkingProblem, LinkState, TokenConsensus
from audit.reports.mention import NumberMention

CONSENSUS_RELATIONS: tuple[Relation, ...] = ("row", "column", "value", "nearby", "similar")


@dataclass(frozen=True)
class CandidateBatch:
    """Pairs of a claim and a source, sorted by claim. Every claim has at least one."""

    claims: Indexes
    owners: Indexes
    """For each pair, the index into `claims`."""
    sources: Indexes
    is_value_independent: Mask
    """Whether the source was selected without regard to the printed digits."""
    scores: BlockingScores
    consensus: dict[Relation, TokenConsensus]
    grid: GridVotes

    @property
    def starts(self) -> Indexes:
        return self.owners.searchsorted(np.arange(len(self.claims)))


class CandidateGenerator:
    def __init__(self, problem: LinkingProblem) -> None:
        self._problem, self._scorer = problem, BlockingScorer(problem)
        mentions = [claim.mention for claim in problem.claims]
        self._totals = np.array([mention.total or -1 for mention in mentions])
        self._incompatible_kinds = np.array(list(map(get_incompatible_kinds, mentions)))

    def generate(self, claims: Indexes, state: LinkState, *extra_values: Sequence[NumberMention]) -> CandidateBatch:
        """`extra_values` are further numbers for each claim whose agreeing sources are listed, as training needs."""
        consensus = {relation: state.compute_consensus(claims, relation) for relation in CONSENSUS_RELATIONS}
        scores, grid = self._scorer.compute_scores(claims, consensus.values()), compute_grid_votes(state, claims)
        best_votes = select_top_per_group(
            grid.keys >> 32, (16 * grid.votes).astype(np.intp), self._problem.config.grid_candidates
        )
        parts = [
            *self._select_by_labels(claims, scores),
            self._select_linked(claims, scores, state),
            grid.keys[best_votes],
        ]
        independent = sort_unique(np.concatenate(parts))
        mentions = [self._problem.claims[claim].mention for claim in claims.tolist()]
        by_value = [self._select_by_value(claims, values, scores) for values in (mentions, *extra_values)]
        keys = sort_unique(np.concatenate([independent, *by_value]))
        is_independent = independent.take(independent.searchsorted(keys), mode="clip") == keys
        return CandidateBatch(claims, keys >> 32, keys & 0xFFFFFFFF, is_independent, scores, consensus, grid)

    def _select_best(
        self, claims: Indexes, owners: Indexes, sources: Indexes, scores: BlockingScores, count: int
    ) -> Indexes:
        values, pair_claims = self._problem.index.values, claims.take(owners)
        # The total of a fraction identifies the items, as a label does.
        adjustments = (values.sizes.take(sources) == self._totals.take(pair_claims)).astype(np.intp)
        adjustments -= 2 * values.has_kind(self._incompatible_kinds.take(pair_claims), sources)
        pair_scores = scores.get_scores(owners, sources) + SCORE_PER_TOKEN * adjustments
        pair_scores += SCORE_PER_TOKEN // 2 * values.has_kind(Kind.STORED, sources)
        selected = select_top_per_group(owners, pair_scores, count)
        return owners[selected] << 32 | sources[selected]

    def _select_by_labels(self, claims: Indexes, scores: BlockingScores) -> list[Indexes]:
        """Computed sources are so many that they get a quota of their own, apart from the stored ones."""
        index, config = self._problem.index, self._problem.config
        upper_bounds = scores.records + index.compute_best_metric_scores(scores.metrics)
        quotas, selected = (config.stored_candidates, config.computed_candidates), []
        for records, count in zip(index.stored_and_computed_records, quotas, strict=True):
            best_records = records[select_top_per_row(upper_bounds.take(records, 1), count)]
            entries, sources = index.by_record.expand_rows(best_records.ravel())
            selected.append(self._select_best(claims, entries // max(1, best_records.shape[1]), sources, scores, count))
        return selected

    def _select_linked(self, claims: Indexes, scores: BlockingScores, state: LinkState) -> Indexes:
        """A sentence often repeats a value that another claim quotes."""
        index, linked = self._problem.index, state.linked_sources
        rows = np.flatnonzero(~self._problem.graph.is_cell[claims])
        linked_scores = scores.records[rows].take(index.records[linked], 1) + scores.metrics[rows].take(
            index.metrics[linked], 1
        )
        sources = linked[select_top_per_row(linked_scores, self._problem.config.linked_candidates)]
        # A claim's own link depends on its digits, so it counts here only if another claim shares it.
        users = np.bincount(linked.searchsorted(state.sources[state.weights > 0]), minlength=len(linked))
        own = claims[rows]
        is_own = ((sources[:, :, None] == state.sources[own, None]) & (state.weights[own, None] > 0)).any(axis=2)
        return np.asarray((rows[:, None] << 32 | sources)[users[linked.searchsorted(sources)] > is_own])

    def _select_by_value(self, claims: Indexes, mentions: Sequence[NumberMention], scores: BlockingScores) -> Indexes:
        index, config = self._problem.index, self._problem.config
        matches = [index.values.find_agreeing(mention) for mention in mentions]
        matches = [sources if len(sources) <= config.max_agreeing_sources else sources[:0] for sources in matches]
        owners, sources = np.arange(len(claims)).repeat(list(map(len, matches))), np.concatenate(matches)
        return self._select_best(claims, owners, sources, scores, config.value_candidates)
