"""Computes each claim's probability distribution over sources.

It takes several rounds, because the links of a claim's neighbors are features of its own candidates.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from audit.evidence.column import Floats, Indexes
from audit.linking.arrays import Mask
from audit.linking.candidates import CandidateBatch, CandidateGenerator
from audit.linking.chance import estimate_chance_in_index
from audit.linking.features.context import ContextFeatureExtractor
from audit.linking.features.extractor import FeatureExtractor
from audit.linking.model import LinkModel
from audit.linking.problem import LINKS_PER_CLAIM, LinkingProblem, LinkState

_MAX_BATCH_SIZE = 192
_MAX_SCORES_PER_BATCH = 2_000_000


@dataclass(frozen=True, slots=True)
class CandidateDistribution:
    """What a claim quotes, going by its labels and neighbors and not by its digits. The most probable come first."""

    sources: Indexes
    probabilities: Floats
    agrees: Mask
    nil_probability: float
    """The probability that it quotes no stored source: a setting, a goal, another study, or a derived number."""
    agreeing_probability: float
    round_index: int


class IterativeLinker:
    def __init__(self, problem: LinkingProblem, model: LinkModel) -> None:
        self.problem, self.model = problem, model
        self.generator, self.extractor = CandidateGenerator(problem), FeatureExtractor(problem)
        mentions = [claim.mention for claim in problem.claims]
        self.chances = np.array([estimate_chance_in_index(m, problem.index.values, problem.config) for m in mentions])
        self._is_informative = np.array([mention.is_informative for mention in mentions])
        self.linkable_claims = np.flatnonzero([mention.first.bound not in ("<", ">") for mention in mentions])
        self.distributions: dict[int, CandidateDistribution] = {}
        self.states: list[LinkState] = []
        """The state at the start of each round."""

    def run(self) -> None:
        config, state, pending = self.problem.config, LinkState(self.problem), self.linkable_claims
        for round_index in range(config.max_rounds):
            self.states.append(state)
            context, sources, weights = ContextFeatureExtractor(state), state.sources.copy(), state.weights.copy()
            for claims in self.split_batches(pending):
                batch = self.generator.generate(claims, state)
                logits = self.model.compute_logits(self.extractor.extract(batch, context), batch.owners)
                sources[claims], weights[claims] = self._update_distributions(batch, logits, round_index)
            changes = np.abs(weights - state.weights).max(axis=1) + (sources != state.sources)[:, 0] * weights[:, 0]
            state = LinkState(self.problem, sources, weights)
            pending = np.array([claim for claim in pending.tolist() if not self._is_settled(claim)], np.intp)
            neighbors = np.hstack([groups[pending] for groups in self.problem.graph.groups.values()])
            pending = pending[changes[neighbors].max(axis=1) > config.min_link_change]
            if not len(pending):
                return

    def _is_settled(self, claim: int) -> bool:
        """Which of many sources a 0 or 1 quotes is decided by its neighbors, so it takes at least two rounds."""
        distribution = self.distributions[claim]
        has_context = distribution.round_index > 0 or self._is_informative[claim]
        return bool(has_context and distribution.agreeing_probability >= self.problem.config.settled_probability)

    def split_batches(self, claims: Indexes) -> Iterator[Indexes]:
        index = self.problem.index
        size = min(
            _MAX_BATCH_SIZE, max(8, _MAX_SCORES_PER_BATCH // (len(index.record_names) + len(index.metric_names)))
        )
        return (claims[first : first + size] for first in range(0, len(claims), size))

    def _update_distributions(self, batch: CandidateBatch, logits: Floats, round_index: int) -> tuple[Indexes, Floats]:
        """Store the distributions, and return each claim's links with their weights."""
        config, values, claims = self.problem.config, self.problem.index.values, self.problem.claims
        order = np.lexsort((-logits, batch.owners))
        sources, odds, starts = batch.sources[order], np.exp(logits[order].clip(-60, 60)), batch.starts
        nil = 1 / (1 + np.add.reduceat(odds, starts))
        probabilities, bounds = odds * nil.take(batch.owners), [*starts.tolist(), len(order)]
        parts = list(map(slice, bounds[:-1], bounds[1:], strict=True))
        masks = [
            values.test_sources(claims[c].mention, sources[part])
            for c, part in zip(batch.claims.tolist(), parts, strict=True)
        ]
        agreeing = np.flatnonzero(np.concatenate(masks))
        owners = batch.owners[agreeing]
        masses = np.bincount(owners, probabilities[agreeing], len(starts))
        rows = zip(batch.claims.tolist(), parts, masks, nil.tolist(), masses.tolist(), strict=True)
        for claim, part, mask, nil_probability, mass in rows:
            self.distributions[claim] = CandidateDistribution(
                sources[part], probabilities[part], mask, nil_probability, mass, round_index
            )

        support = masses / self.chances[batch.claims]
        confidences = support / (
            support + nil + config.context_mismatch_prior * (1 - nil - masses) + config.min_nil_probability
        )
        firsts = owners.searchsorted(owners)
        ranks = np.arange(len(owners)) - firsts
        # The sources of an informative value are copies of each other. Those of 0 or 1 are rivals.
        totals = np.where(
            self._is_informative[batch.claims[owners]],
            probabilities[agreeing[firsts]],
            masses[owners] / LINKS_PER_CLAIM,
        )
        link_weights = confidences[owners] * np.minimum(1, probabilities[agreeing] / totals)
        is_kept = (ranks < LINKS_PER_CLAIM) & (link_weights > config.min_link_weight)
        links, weights = np.zeros((len(starts), LINKS_PER_CLAIM), np.intp), np.zeros((len(starts), LINKS_PER_CLAIM))
        links[owners[is_kept], ranks[is_kept]] = sources[agreeing[is_kept]]
        weights[owners[is_kept], ranks[is_kept]] = link_weights[is_kept]
        return links, weights
