"""The name tokens of a batch of candidates, and per-claim tables over those tokens."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from audit.evidence.column import Floats, Indexes
from audit.linking.arrays import Mask
from audit.linking.candidates import CandidateBatch
from audit.linking.index.source_index import SourceIndex


class PairTokens:
    """One entry for each token and hint of each pair's source. Name tokens come first, those of records before
    those of metrics. A table has one cell for each claim and distinct token, plus one for all other tokens."""

    def __init__(self, batch: CandidateBatch, index: SourceIndex) -> None:
        records, metrics = index.records.take(batch.sources), index.metrics.take(batch.sources)
        self._parts = [
            index.record_names.tokens.expand_rows(records),
            index.metric_names.tokens.expand_rows(metrics),
            index.record_names.hints.expand_rows(records),
            index.metric_names.hints.expand_rows(metrics),
        ]
        self.pair_count, self._claim_count = len(batch.sources), len(batch.claims)
        self.pairs, self.tokens = (np.concatenate(arrays) for arrays in zip(*self._parts, strict=True))
        self.bounds = np.cumsum([0, *(len(pairs) for pairs, _ in self._parts)]).tolist()
        self.names, self.hints = slice(0, self.bounds[2]), slice(self.bounds[2], None)
        self.is_of_metric = np.repeat([False, True, False, True], np.diff(self.bounds))
        is_used = np.bincount(self.tokens, minlength=len(index.tokens)) > 0
        self._width = int(is_used.sum()) + 1
        self._columns = np.where(is_used, is_used.cumsum(), 0)
        self.cells = self.get_cells(batch.owners.take(self.pairs), self.tokens)

    @property
    def table_size(self) -> int:
        return self._claim_count * self._width

    def get_cells(self, owners: Indexes, tokens: Indexes) -> Indexes:
        return owners * self._width + self._columns.take(tokens)

    def look_up_sums(self, owners: Indexes, tokens: Indexes, weights: Floats) -> Floats:
        """Return, for each name entry, the sum of the `weights` that have its claim and its token."""
        table = np.bincount(self.get_cells(owners, tokens), weights, self.table_size)
        return table.take(self.cells[self.names]).astype(np.float64, copy=False)

    def sum_over_names(self, values: Floats | Mask) -> Floats:
        return np.bincount(self.pairs[self.names], values, self.pair_count).astype(np.float64, copy=False)

    def combine_bits(self, entry_bits: NDArray[Any]) -> list[NDArray[np.uint64]]:
        """Return the union of `entry_bits` over the tokens and the hints of each pair's record and metric."""
        unions = []
        for (pairs, _), start, end in zip(self._parts, self.bounds, self.bounds[1:], strict=False):
            union, matched = np.zeros(self.pair_count, np.uint64), np.flatnonzero(entry_bits[start:end])
            np.bitwise_or.at(union, pairs.take(matched), entry_bits.take(matched + start))
            unions.append(union)
        return unions
