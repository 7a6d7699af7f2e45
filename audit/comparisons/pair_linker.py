"""Selects the two sources that a comparison is about, among the linker's candidates for its two numbers.

This never verifies or contradicts a number.
"""

from collections.abc import Container
from itertools import product

from audit.comparisons.sentences import Mention
from audit.comparisons.shelf import Shelf
from audit.evidence.quantity import Quantity
from audit.evidence.statement import Source
from audit.linking.inferred_links import InferredLinks


class PairLinker:
    def __init__(self, shelf: Shelf, links: InferredLinks | None, known_pairs: Container[frozenset[Source]]) -> None:
        self._shelf, self._links, self._known_pairs = shelf, links, known_pairs

    def link_pair(self, left: Mention, right: Mention) -> tuple[Source, Source] | None:
        """Return sources that measure one metric under two conditions. Per-item rows are preferred to summaries."""
        pairs = product(self._list_sources(left).items(), self._list_sources(right).items())
        scores = {
            (left_source, right_source): left_score * right_score
            for (left_source, left_score), (right_source, right_score) in pairs
            if self._shelf.are_conditions(left_source, right_source)
        }
        if not scores or not self._links:
            return next(iter(scores), None)
        config = self._links.config
        min_score = max(config.min_pair_probability, config.min_share_of_best_pair * max(scores.values()))
        return max(
            (pair for pair, score in scores.items() if score >= min_score),
            key=lambda pair: (isinstance(pair[0], Quantity), frozenset(pair) in self._known_pairs, scores[pair]),
            default=None,
        )

    def _list_sources(self, mention: Mention) -> dict[Source, float]:
        """Return the posterior probability of each source. A bound or mismatching number has only its own."""
        statement, scores = mention.statement, {}
        if self._links and not statement.link and statement.baseline is None:
            scores = self._links.get_source_posteriors(statement.location)
        if mention.source:
            scores[mention.source] = max(scores.values(), default=1.0)
        # A count of successes is the same score as their rate.
        ascending = sorted(scores.items(), key=lambda item: item[1])
        return {self._shelf.arm(source, "").source: score for source, score in ascending}
