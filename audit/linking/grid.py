"""The grid model: predicts a cell's source from the sources of three other cells.

In a regular table, moving from one row to another replaces the same name tokens in every column. A cell's signature
is therefore that of a cell in its row, plus that of a cell in its column, minus that of the cell opposite.
"""

from typing import NamedTuple

import numpy as np

from audit.evidence.column import Floats, Indexes
from audit.linking.arrays import concatenate_ranges
from audit.linking.problem import LinkState

_RECTANGLES_PER_CLAIM = 10
_MAX_SOURCES_PER_SIGNATURE = 3


class GridVotes(NamedTuple):
    keys: Indexes
    """Sorted; each is `claim << 32 | source`, with claims numbered within the batch."""
    votes: Floats
    totals: Floats
    """For each claim, the summed confidence of its rectangles, which bounds the votes for one source."""


def compute_grid_votes(state: LinkState, claims: Indexes) -> GridVotes:
    index, rectangles = state.problem.index, state.problem.graph.rectangles[claims]
    confidences = state.weights[rectangles, 0].prod(axis=2)
    best = (-confidences).argsort(axis=1, kind="stable")[:, :_RECTANGLES_PER_CLAIM]
    confidences = np.take_along_axis(confidences, best, axis=1)
    owners, slots = np.nonzero(confidences)
    corners = rectangles[owners, best[owners, slots]]
    signatures, weights = index.signatures[state.sources[corners]], state.weights[corners]
    # One axis for the links of each corner.
    predictions = signatures[:, 0, :, None, None] + signatures[:, 1, None, :, None] - signatures[:, 2, None, None, :]
    votes = weights[:, 0, :, None, None] * weights[:, 1, None, :, None] * weights[:, 2, None, None, :]
    rectangle_ids, predictions, votes = np.nonzero(votes)[0], predictions[votes > 0], votes[votes > 0]

    sorted_signatures, sorted_sources = index.sorted_signatures
    starts = sorted_signatures.searchsorted(predictions)
    counts = np.minimum(sorted_signatures.searchsorted(predictions, "right") - starts, _MAX_SOURCES_PER_SIGNATURE)
    sources = sorted_sources[concatenate_ranges(starts, counts)]
    # A rectangle votes once for a source, however many combinations of links predict it.
    pair_keys, inverse = np.unique(rectangle_ids.repeat(counts) << 32 | sources, return_inverse=True)
    pair_votes = np.zeros(len(pair_keys))
    np.maximum.at(pair_votes, inverse, votes.repeat(counts))
    keys, inverse = np.unique(owners[pair_keys >> 32] << 32 | pair_keys & 0xFFFFFFFF, return_inverse=True)
    return GridVotes(keys, np.bincount(inverse, pair_votes, len(keys)).astype(np.float64), confidences.sum(axis=1))
