"""Features that test a candidate's metric or record on the neighbors.

Where two metrics are equal in most cells of a column, the neighbors' links settle on one of them arbitrarily. These
features show whether the other one would explain the neighbors as well.
"""

import numpy as np

from audit.evidence.column import Indexes
from audit.linking.candidates import CandidateBatch
from audit.linking.features import Features
from audit.linking.neighbors import Relation
from audit.linking.problem import LinkState

_SUBSTITUTIONS: tuple[tuple[Relation, str], ...] = (("column", "metric"), ("row", "metric"), ("row", "record"))


def extract_consistency_features(batch: CandidateBatch, state: LinkState) -> Features:
    index = state.problem.index
    sorted_keys, sorted_sources = index.sorted_by_record_and_metric
    for relation, half in _SUBSTITUTIONS:
        ids = index.metrics if half == "metric" else index.records
        # Pairs of one claim that share the substituted half get the same result.
        keys, inverse = np.unique(batch.owners << 32 | ids.take(batch.sources), return_inverse=True)
        neighbors, weights = state.get_neighbor_weights(batch.claims, relation)
        rows, slots = np.nonzero(weights[keys >> 32, :, 0])
        owners, substitutes = keys[rows] >> 32, keys[rows] & 0xFFFFFFFF
        linked: Indexes = state.sources[neighbors[owners, slots], 0]
        records, metrics = (
            (index.records[linked], substitutes) if half == "metric" else (substitutes, index.metrics[linked])
        )
        targets = records << 32 | metrics
        positions = sorted_keys.searchsorted(targets)
        exists = sorted_keys.take(positions, mode="clip") == targets
        is_equal = index.values.numbers[sorted_sources.take(positions, mode="clip")] == index.values.numbers[linked]
        for outcome, mask in (("equal", exists & is_equal), ("different", exists & ~is_equal)):
            shares = np.bincount(rows, weights[owners, slots, 0] * mask, len(keys))
            yield f"{relation} neighbors {outcome} under its {half}", np.sqrt(shares).take(inverse)
