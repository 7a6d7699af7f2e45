"""Features from the sources that other claims are linked to. A claim's own link is always left out."""

import numpy as np

from audit.evidence.column import Floats, Indexes
from audit.linking.arrays import Mask
from audit.linking.candidates import CandidateBatch
from audit.linking.features import Features
from audit.linking.features.consistency import extract_consistency_features
from audit.linking.features.pair_tokens import PairTokens
from audit.linking.problem import LinkState

_MIN_TOKEN_SHARE = 0.1


class ContextFeatureExtractor:
    def __init__(self, state: LinkState) -> None:
        problem, index = state.problem, state.problem.index
        self._state, self._graph, self._index = state, problem.graph, index
        self._attributes = {
            "source": np.arange(len(index.records)),
            "record": index.records,
            "metric": index.metrics,
            "file": index.files,
            "value": problem.value_ids,
        }
        is_cell, documents = np.append(self._graph.is_cell, False), np.append(self._graph.documents, 0)
        everywhere = np.zeros_like(documents)
        self._usage = {
            "source of other cells": _Usage(state, self._attributes["source"], is_cell, everywhere),
            "source of other sentences": _Usage(state, self._attributes["source"], ~is_cell, everywhere),
            "value of other cells": _Usage(state, problem.value_ids, is_cell, everywhere),
            "value of other sentences": _Usage(state, problem.value_ids, ~is_cell, everywhere),
            **{
                f"{name} of other claims in the document": _Usage(
                    state, self._attributes[name], documents >= 0, documents
                )
                for name in ("record", "metric", "file")
            },
        }

    def extract_claim_features(self, batch: CandidateBatch) -> Features:
        for relation, groups in self._graph.groups.items():
            neighbors = groups[batch.claims]
            linked = self._state.weights[neighbors, 0].sum(axis=1)
            yield f"linked {relation} neighbors", np.log2(1 + linked) / 2
            yield (
                f"unlinked {relation} neighbors",
                np.log2(1 + np.maximum(0, (neighbors < self._graph.claim_count).sum(axis=1) - linked)) / 2,
            )
        yield "rectangles", np.log2(1 + batch.grid.totals) / 2
        best_votes = np.zeros(len(batch.claims))
        np.maximum.at(best_votes, batch.grid.keys >> 32, batch.grid.votes)
        yield "best share of grid votes", best_votes / (batch.grid.totals + 0.3)
        yield "first round", np.full(len(batch.claims), self._state.is_empty)

    def compare_tokens(self, batch: CandidateBatch, entries: PairTokens) -> tuple[dict[str, Floats], Mask, Mask]:
        """Return the token features, and which name entries occur in the sources of close and of distant neighbors."""
        features, is_shared = {}, {}
        token_counts = np.maximum(1, np.bincount(entries.pairs[entries.names], minlength=entries.pair_count))
        for relation, consensus in batch.consensus.items():
            # A token that only the neighbor's labels mention is expected to be replaced.
            inherited = consensus.weights * ~consensus.is_specific
            shares = entries.look_up_sums(consensus.owners, consensus.tokens, inherited)
            keys, inverse = np.unique(consensus.owners << 32 | consensus.tokens, return_inverse=True)
            totals = np.bincount(keys >> 32, np.bincount(inverse, inherited) ** 2, len(batch.claims))
            missing = totals.take(batch.owners) - entries.sum_over_names(shares**2)
            features[f"tokens shared with {relation} neighbors"] = entries.sum_over_names(shares) / token_counts
            features[f"missing tokens of {relation} neighbors"] = np.log2(1 + np.maximum(0, missing))
            is_shared[relation] = shares > _MIN_TOKEN_SHARE
            if relation in ("row", "column"):
                specific = entries.look_up_sums(consensus.owners, consensus.tokens, consensus.weights - inherited)
                features[f"tokens specific to {relation} neighbors"] = entries.sum_over_names(
                    np.minimum(1, 4 * specific)
                )
        in_close = is_shared["row"] | is_shared["column"] | is_shared["value"]
        return features, in_close, is_shared["nearby"] | is_shared["similar"]

    def extract_pair_features(self, batch: CandidateBatch) -> Features:
        state, pair_claims = self._state, batch.claims.take(batch.owners)
        pair_attributes = {name: ids.take(batch.sources) for name, ids in self._attributes.items()}
        for relation in self._graph.groups:
            neighbors, weights = state.get_neighbor_weights(batch.claims, relation)
            owners, linked, weights = (
                np.nonzero(weights)[0],
                state.sources[neighbors][weights > 0],
                weights[weights > 0],
            )
            for name, ids in self._attributes.items():
                shares = _sum_by_key(owners, ids.take(linked), weights, batch.owners, pair_attributes[name])
                yield f"same {name} as {relation} neighbors", np.sqrt(np.minimum(1, shares))
        for name, usage in self._usage.items():
            yield name, np.log2(1 + usage.count_other_claims(pair_claims, batch.sources)) / 2
        for line, adjacent in self._graph.adjacent.items():
            previous, following = adjacent[pair_claims].T
            for order, successors in zip(("record", "metric"), self._index.successors, strict=True):
                follows = (successors[state.sources[previous]] == batch.sources[:, None]) * state.weights[previous]
                precedes = (successors[batch.sources, None] == state.sources[following]) * state.weights[following]
                yield f"next to {line} neighbor within {order}", (follows + precedes).sum(axis=1)
        yield from extract_consistency_features(batch, state)
        grid = batch.grid
        votes = _sum_by_key(grid.keys >> 32, grid.keys & 0xFFFFFFFF, grid.votes, batch.owners, batch.sources)
        yield "grid votes", np.log2(1 + votes) / 2
        yield "share of grid votes", votes / (grid.totals.take(batch.owners) + 0.3)


class _Usage:
    """How many claims of a scope are linked to a source with each attribute id."""

    def __init__(self, state: LinkState, ids: Indexes, is_counted: Mask, scopes: Indexes) -> None:
        self._ids, self._scopes, self._link_ids = ids, scopes, ids.take(state.sources)
        self._weights = state.weights * is_counted[:, None]
        self._weights[:, 1] *= self._link_ids[:, 1] != self._link_ids[:, 0]
        claims, _ = is_linked = np.nonzero(self._weights)
        self._totals = _KeyedSums(scopes[claims], self._link_ids[is_linked], self._weights[is_linked])

    def count_other_claims(self, claims: Indexes, sources: Indexes) -> Floats:
        ids = self._ids.take(sources)
        counts = self._totals.look_up(self._scopes.take(claims), ids)
        for slot in range(self._weights.shape[1]):
            counts -= self._weights[claims, slot] * (self._link_ids[claims, slot] == ids)
        return np.maximum(0, counts)


class _KeyedSums:
    """Sums of weights by group and id. A negative id matches nothing."""

    def __init__(self, groups: Indexes, ids: Indexes, weights: Floats) -> None:
        keys, inverse = np.unique((groups << 47 | ids)[ids >= 0], return_inverse=True)
        self._keys, self._sums = keys, np.bincount(inverse, weights[ids >= 0], len(keys))

    def look_up(self, groups: Indexes, ids: Indexes) -> Floats:
        if not len(self._keys):
            return np.zeros(len(ids))
        targets = groups << 47 | ids
        positions = self._keys.searchsorted(targets)
        return np.asarray(
            self._sums.take(positions, mode="clip") * (self._keys.take(positions, mode="clip") == targets)
        )


def _sum_by_key(groups: Indexes, ids: Indexes, weights: Floats, query_groups: Indexes, query_ids: Indexes) -> Floats:
    return _KeyedSums(groups, ids, weights).look_up(query_groups, query_ids)
