"""Cheap label scores for all records and metrics, which select the candidates for the model.

The scores are small integers held in float32, so every sum is exact and ties are the same on every processor.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from audit.evidence.column import Indexes
from audit.linking.arrays import Floats32
from audit.linking.index.names import NameIndex
from audit.linking.index.tokens import OUTCOME_FILTER, PHRASE_PREFIX
from audit.linking.problem import LinkingProblem, TokenConsensus
from audit.vocabulary.word_lists import GENERIC_TOKENS, TRIAL_RUN_TOKENS

SCORE_PER_TOKEN = 100
"""The approximate score of one name token that a claim's own label matches exactly."""

_ZONE_WEIGHTS = np.array([16, 16, 16, 16, 11, 7, 7, 6, 3])
_LOOSE_SHARE, _GENERIC_SHARE, _PHRASE_SHARE = 0.6, 0.4, 0.6
_CONSENSUS_WEIGHT = 9
_NAME_FACTOR, _HINT_FACTOR = 5, 2
_UNMATCHED_COST, _GENERIC_COST, _TRIAL_RUN_COST = 5, 1, 12
_MAX_MATRIX_CELLS = 1 << 22


class BlockingScores:
    """The score of a source is that of its record plus that of its metric. There is one row for each claim."""

    def __init__(self, problem: LinkingProblem, records: Floats32, metrics: Floats32) -> None:
        self._index, self.records, self.metrics = problem.index, records, metrics

    def get_scores(self, owners: Indexes, sources: Indexes) -> Indexes:
        index = self._index
        scores = self.records[owners, index.records.take(sources)] + self.metrics[owners, index.metrics.take(sources)]
        return scores.astype(np.intp)


class BlockingScorer:
    def __init__(self, problem: LinkingProblem) -> None:
        self._problem = problem
        index = problem.index
        is_generic = index.get_token_mask(GENERIC_TOKENS)
        is_penalized = index.get_token_mask({*TRIAL_RUN_TOKENS, OUTCOME_FILTER})
        self._costs = np.where(is_generic, _GENERIC_COST, np.where(is_penalized, _TRIAL_RUN_COST, _UNMATCHED_COST))
        is_phrase = np.array([token.startswith(PHRASE_PREFIX) for token in index.tokens], np.bool_)
        self._shares = np.where(is_generic, _GENERIC_SHARE, np.where(is_phrase, _PHRASE_SHARE, 1))

    def compute_scores(self, claims: Indexes, consensus: Iterable[TokenConsensus] = ()) -> BlockingScores:
        matches, index = self._problem.terms.matches, self._problem.index
        owners, positions = matches.tokens.locate_rows(claims)
        tokens, groups = matches.tokens.values[positions], list(consensus)
        is_used = np.zeros(len(index.tokens), np.bool_)
        for some_tokens in (tokens, *(group.tokens for group in groups)):
            is_used[some_tokens] = True
        used_tokens, columns = np.flatnonzero(is_used), is_used.cumsum() - 1
        weights = np.zeros((len(claims), len(used_tokens)))
        label_weights = _ZONE_WEIGHTS[matches.zones[positions]] * np.where(matches.is_exact[positions], 1, _LOOSE_SHARE)
        np.maximum.at(
            weights.reshape(-1), owners * len(used_tokens) + columns[tokens], label_weights * self._shares[tokens]
        )
        refunds = (weights > 0).astype(np.float64)
        for group in groups:
            cells = group.owners * len(used_tokens) + columns[group.tokens]
            shares = np.bincount(cells, group.weights * ~group.is_specific, weights.size).reshape(weights.shape)
            weights += _CONSENSUS_WEIGHT * shares**2 * self._shares[used_tokens]
            np.maximum(refunds, np.minimum(1, 2 * shares), out=refunds)
        integer_weights = np.rint(weights + refunds * self._costs[used_tokens]).astype(np.float32)
        halves = zip((index.record_names, index.metric_names), self._base_scores, strict=True)
        return BlockingScores(self._problem, *(_multiply(integer_weights, used_tokens, *half) for half in halves))

    @cached_property
    def _base_scores(self) -> list[Floats32]:
        """For each record and each metric, the score when no label matches it."""
        scores = []
        for names in (self._problem.index.record_names, self._problem.index.metric_names):
            owners, tokens = names.tokens.expand_rows(np.arange(len(names)))
            scores.append(-_NAME_FACTOR * np.bincount(owners, self._costs[tokens], len(names)).astype(np.float32))
        return scores


def _multiply(weights: Floats32, tokens: Indexes, names: NameIndex, base_scores: Floats32) -> Floats32:
    """Return `base_scores + weights @ incidence[tokens]`, building the incidence matrix a few rows at a time."""
    scores = np.tile(base_scores, (len(weights), 1))
    present = np.flatnonzero(sum(postings.sizes[tokens] for postings in names.postings))
    step = max(16, _MAX_MATRIX_CELLS // len(names))
    for first in range(0, len(present), step):
        columns = present[first : first + step]
        incidence = np.zeros((len(columns), len(names)), np.float32)
        for postings, factor in zip(names.postings, (_NAME_FACTOR, _HINT_FACTOR), strict=True):
            incidence[postings.expand_rows(tokens[columns])] = factor
        scores += weights[:, columns] @ incidence
    return scores
