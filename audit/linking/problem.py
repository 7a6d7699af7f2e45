"""The inputs of linking, and its state between rounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from audit.evidence.column import Floats, Indexes
from audit.evidence.experiment import Experiment
from audit.linking.arrays import Mask
from audit.linking.config import LinkerConfig
from audit.linking.index.source_index import SourceIndex
from audit.linking.neighbors import NeighborGraph, Relation
from audit.linking.terms import ClaimTerms
from audit.reports.claims import OWN_ZONES
from audit.reports.document import Document
from audit.reports.extraction import Line

LINKS_PER_CLAIM = 2
"""A value is often stored twice, so each claim keeps this many sources."""
_CONSENSUS_PRIOR = 0.3


class LinkingProblem:
    def __init__(
        self, lines: Mapping[Document, Sequence[Line]], index: SourceIndex, experiment: Experiment, config: LinkerConfig
    ) -> None:
        """`lines` must hold at least one claim, and `index` at least one source."""
        self.documents = [document for document, own_lines in lines.items() if own_lines]
        all_lines = [line for own_lines in lines.values() for line in own_lines]
        self.claims = [claim for line in all_lines for claim in line]
        self.index, self.experiment, self.config = index, experiment, config
        self.terms = ClaimTerms(self.claims, index)
        self.graph = NeighborGraph(all_lines, self.terms)

    @cached_property
    def value_ids(self) -> Indexes:
        """For each source, an id of its value. It is -1 for 0 and 1, whose equality means nothing."""
        numbers = self.index.values.numbers
        magnitudes = np.abs(np.nan_to_num(numbers)).clip(max=1e12)
        ids = np.rint(np.where(magnitudes > 1, magnitudes * 100, magnitudes * 10_000)).astype(np.intp)
        return np.where((ids == 0) | (numbers == 1), -1, ids)


@dataclass(frozen=True)
class TokenConsensus:
    """Entries of a claim, a token of a neighbor's source, and that neighbor's share of the group's confidence."""

    owners: Indexes
    tokens: Indexes
    weights: Floats
    is_specific: Mask
    """Whether the neighbor's own labels mention the token and the claim's own labels do not."""


class LinkState:
    """The sources that the claims are currently linked to. The last row is the padding for no claim."""

    def __init__(self, problem: LinkingProblem, sources: Indexes | None = None, weights: Floats | None = None) -> None:
        shape = (len(problem.claims) + 1, LINKS_PER_CLAIM)
        self.problem = problem
        self.sources = np.zeros(shape, np.intp) if sources is None else sources
        self.weights = np.zeros(shape) if weights is None else weights
        """The confidence in each link, from 0 to 1."""
        self.is_empty = not self.weights.any()

    def get_neighbor_weights(self, claims: Indexes, relation: Relation) -> tuple[Indexes, Floats]:
        """Return the neighbors of `claims`, and the weights of their links as shares of each group."""
        neighbors = self.problem.graph.groups[relation][claims]
        weights = self.weights[neighbors]
        return neighbors, weights / (weights[:, :, :1].sum(axis=1, keepdims=True) + _CONSENSUS_PRIOR)

    def compute_consensus(self, claims: Indexes, relation: Relation) -> TokenConsensus:
        neighbors, weights = self.get_neighbor_weights(claims, relation)
        owners, slots = np.nonzero(weights[:, :, 0])
        linked = neighbors[owners, slots]
        entries, tokens = self.expand_tokens(self.sources[linked, 0])
        is_mentioned, max_zone = self.problem.terms.is_mentioned, len(OWN_ZONES) - 1
        is_specific = is_mentioned(linked[entries], tokens, max_zone)
        is_specific[is_specific] = ~is_mentioned(claims[owners[entries[is_specific]]], tokens[is_specific], max_zone)
        return TokenConsensus(owners[entries], tokens, weights[owners, slots, 0][entries], is_specific)

    def expand_tokens(self, sources: Indexes) -> tuple[Indexes, Indexes]:
        """Return, for each name token of these sources, the index into `sources` and the token."""
        index = self.problem.index
        of_records = index.record_names.tokens.expand_rows(index.records.take(sources))
        of_metrics = index.metric_names.tokens.expand_rows(index.metrics.take(sources))
        return np.concatenate([of_records[0], of_metrics[0]]), np.concatenate([of_records[1], of_metrics[1]])

    @cached_property
    def linked_sources(self) -> Indexes:
        return np.unique(self.sources[self.weights > 0])
