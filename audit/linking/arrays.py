"""Ragged arrays and grouped selection, on numpy alone."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from audit.evidence.column import Indexes

Mask = NDArray[np.bool_]
Floats32 = NDArray[np.float32]


def concatenate_ranges(starts: Indexes, lengths: Indexes) -> Indexes:
    """Return `range(start, start + length)` for each pair, concatenated."""
    indices: Indexes = (starts - lengths.cumsum() + lengths).repeat(lengths)
    indices += np.arange(len(indices))
    return indices


def sort_unique(values: Indexes) -> Indexes:
    """Return `np.unique(values)`, which is several times slower on integers because it hashes them."""
    values = np.sort(values)
    return values[np.concatenate(([True], values[1:] != values[:-1]))] if len(values) else values


def select_top_per_group(groups: Indexes, scores: Indexes, count: int) -> Indexes:
    """Return the indices of the `count` highest integer scores of each group. Ties keep their input order."""
    if not len(groups):
        return groups
    order = (groups * (np.ptp(scores) + 1) - scores).argsort(kind="stable")
    sizes = np.bincount(groups)
    return order.take(concatenate_ranges(sizes.cumsum() - sizes, np.minimum(sizes, count)))


def select_top_per_row(scores: Floats32, count: int) -> Indexes:
    """Return the columns of the `count` highest integer scores of each row, unordered. Ties go to the first."""
    width = scores.shape[1]
    if width <= count:
        return np.broadcast_to(np.arange(width), scores.shape)
    # Unique keys make the result independent of the processor's partition algorithm.
    keys = scores.astype(np.int64)
    keys *= -width
    keys += np.arange(width)
    keys.partition(count - 1, axis=1)
    return np.asarray(np.sort(keys[:, :count] % width, axis=1))


class RaggedArray:
    """Rows of integers with different lengths, in compressed sparse row form."""

    def __init__(self, values: Indexes, sizes: Indexes) -> None:
        self.values, self.sizes = values, sizes
        self.starts = sizes.cumsum() - sizes

    @classmethod
    def from_lists(cls, rows: Sequence[Sequence[int]]) -> RaggedArray:
        return cls(np.fromiter(chain.from_iterable(rows), np.intp), np.fromiter(map(len, rows), np.intp, len(rows)))

    @classmethod
    def from_groups(cls, groups: Indexes, values: Indexes, group_count: int) -> RaggedArray:
        order = groups.astype(np.min_scalar_type(group_count)).argsort(kind="stable")  # short integers sort by radix
        return cls(values.take(order), np.bincount(groups, minlength=group_count))

    def get_row(self, row: int) -> Indexes:
        start = self.starts.item(row)
        return self.values[start : start + self.sizes.item(row)]

    def locate_rows(self, rows: Indexes) -> tuple[Indexes, Indexes]:
        """Return, for each element of these rows, the index into `rows` and the index into `values`."""
        sizes = self.sizes.take(rows)
        return np.arange(len(rows)).repeat(sizes), concatenate_ranges(self.starts.take(rows), sizes)

    def expand_rows(self, rows: Indexes) -> tuple[Indexes, Indexes]:
        """Return, for each element of these rows, the index into `rows` and the element."""
        owners, positions = self.locate_rows(rows)
        return owners, self.values.take(positions)

    def transpose(self, column_count: int) -> RaggedArray:
        return self.from_groups(self.values, np.arange(len(self.sizes)).repeat(self.sizes), column_count)
