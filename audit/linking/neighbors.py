"""The neighbors of each claim, whose links are evidence for its own."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from audit.evidence.column import Indexes, numbered
from audit.linking.arrays import RaggedArray, concatenate_ranges, select_top_per_group
from audit.linking.terms import ClaimTerms
from audit.reports.claims import NEAR_ZONES
from audit.reports.extraction import Line

Relation = Literal["row", "column", "value", "nearby", "similar"]
"""`row` is the table row or sentence; `column` is the table column, or the same position in similar adjacent
sentences; `value` joins a value with its spread, interval and p-value; `similar` is by label terms."""

_GROUP_SIZE = 8
_RECTANGLE_SIDE = 6
_NEARBY_OFFSETS = np.array([0, 1, 3, 7, 15, 31])
_PARALLEL_LINE_DISTANCE = 4
_MIN_PARALLEL_SIMILARITY = 0.4
_POSTING_WINDOW = 12
_SENTENCE_PERIODS = (2, 3)


class NeighborGraph:
    """Claims are numbered in document order. Rows are padded with `claim_count`, which stands for no claim."""

    def __init__(self, lines: Sequence[Line], terms: ClaimTerms) -> None:
        claims = [claim for line in lines for claim in line]
        self.claim_count = len(claims)
        self._line_sizes = np.array(list(map(len, lines)))
        self._line_starts = self._line_sizes.cumsum() - self._line_sizes
        self.lines = np.arange(len(lines)).repeat(self._line_sizes)
        self.documents = numbered([claim.mention.first.location.path for claim in claims])[1]
        self.is_cell = np.array([claim.cell is not None for claim in claims])
        positions = concatenate_ranges(np.zeros_like(self._line_sizes), self._line_sizes)
        families = self._group_parallel_sentences(lines, terms).take(self.lines).tolist()
        self.columns = numbered(
            [
                (claim.cell.table, claim.cell.column) if claim.cell else (family, position)
                for claim, family, position in zip(claims, families, positions.tolist(), strict=True)
            ]
        )[1]
        values = numbered([claim.mention.about or claim.mention for claim in claims])[1]
        self.groups: dict[Relation, Indexes] = {
            "row": self._find_nearest_in_group(self.lines, _GROUP_SIZE),
            "column": self._find_nearest_in_group(self.columns, _GROUP_SIZE),
            "value": self._find_nearest_in_group(values, 3),
            "nearby": self._find_nearby(),
            "similar": self._find_similar(terms),
        }
        roles = numbered([(line, claim.mention.role) for line, claim in zip(self.lines.tolist(), claims, strict=True)])[
            1
        ]
        self.adjacent = {
            "row": self._shift_in_group(roles, np.array([-1, 1])),
            "column": self._shift_in_group(self.columns, np.array([-1, 1])),
        }
        """The previous and the next claim of the same role."""
        self.rectangles = np.concatenate([self._find_grid_rectangles(), self._find_sentence_rectangles(roles)], axis=1)
        """For each claim, triples of a row neighbor, a column neighbor, and the claim opposite."""

    def _shift_in_group(self, groups: Indexes, offsets: Indexes) -> Indexes:
        order = groups.argsort(kind="stable")
        targets = np.arange(len(order))[:, None] + offsets
        others = order.take(targets, mode="clip")
        is_valid = (targets >= 0) & (targets < len(order)) & (groups[others] == groups[order, None])
        shifted = np.empty_like(others)
        shifted[order] = np.where(is_valid, others, self.claim_count)
        return shifted

    def _find_nearest_in_group(self, groups: Indexes, count: int) -> Indexes:
        shifted = self._shift_in_group(groups, np.outer(np.arange(1, count + 1), [-1, 1]).ravel())
        order = (shifted == self.claim_count).argsort(axis=1, kind="stable")
        return np.take_along_axis(shifted, order[:, :count], axis=1)

    def _find_nearby(self) -> Indexes:
        starts = self._line_starts.take(self.lines)[:, None]
        ends = starts + self._line_sizes.take(self.lines)[:, None]
        others = np.hstack([starts - 1 - _NEARBY_OFFSETS, ends + _NEARBY_OFFSETS])
        is_valid = (others >= 0) & (others < self.claim_count)
        is_valid &= self.documents.take(others, mode="clip") == self.documents[:, None]
        return np.where(is_valid, others, self.claim_count)

    def _group_parallel_sentences(self, lines: Sequence[Line], terms: ClaimTerms) -> Indexes:
        """Return one id for the adjacent sentences that have as many numbers and similar terms, as list items do."""
        families, starts = list(range(len(lines))), self._line_starts.tolist()
        term_sets: dict[int, set[int]] = {}
        for index, line in enumerate(lines):
            if line[0].cell:
                continue
            _, positions = terms.terms.locate_rows(np.arange(starts[index], starts[index] + len(line)))
            own = term_sets[index] = set(
                terms.terms.values[positions[terms.term_zones[positions] < len(NEAR_ZONES)]].tolist()
            )
            for previous in range(index - 1, index - 1 - _PARALLEL_LINE_DISTANCE, -1):
                other = term_sets.get(previous)
                if (
                    other
                    and len(lines[previous]) == len(line)
                    and len(own & other) >= _MIN_PARALLEL_SIMILARITY * len(own | other)
                ):
                    families[index] = families[previous]
                    break
        return np.array(families)

    def _find_similar(self, terms: ClaimTerms) -> Indexes:
        """Return the claims outside the row and column that share the most and the rarest near terms."""
        owners, term_ids = terms.terms.expand_rows(np.arange(self.claim_count))
        is_near = terms.term_zones < len(NEAR_ZONES)
        owners, term_ids = owners[is_near], term_ids[is_near]
        postings = RaggedArray.from_groups(term_ids, owners, len(terms.names))
        posting_terms = np.arange(len(terms.names)).repeat(postings.sizes)
        sizes, starts = postings.sizes.take(posting_terms), postings.starts.take(posting_terms)
        # A long posting list is sampled at even strides, which reaches beyond the claim's own table.
        counts = np.minimum(sizes - 1, _POSTING_WINDOW)
        entries = np.arange(len(sizes)).repeat(counts)
        steps = (concatenate_ranges(np.ones_like(counts), counts) * sizes[entries]) // (counts[entries] + 1)
        left = postings.values[entries]
        right = postings.values[starts[entries] + (entries - starts[entries] + steps) % sizes[entries]]
        is_other = (self.lines[left] != self.lines[right]) & (self.columns[left] != self.columns[right])
        keys, inverse = np.unique((left << 32 | right)[is_other], return_inverse=True)
        weights = np.rint(8 * np.log(2 * self.claim_count / sizes[entries][is_other]))
        selected = keys[select_top_per_group(keys >> 32, np.bincount(inverse, weights).astype(np.intp), _GROUP_SIZE)]
        similar = np.full((self.claim_count, _GROUP_SIZE), self.claim_count)
        counts = np.bincount(selected >> 32, minlength=self.claim_count)
        similar[selected >> 32, concatenate_ranges(np.zeros_like(counts), counts)] = selected & 0xFFFFFFFF
        return similar

    def _find_grid_rectangles(self) -> Indexes:
        in_row = self.groups["row"][:, :_RECTANGLE_SIDE].repeat(_RECTANGLE_SIDE, axis=1)
        in_column = np.tile(self.groups["column"][:, :_RECTANGLE_SIDE], _RECTANGLE_SIDE)
        keys = self.lines << 32 | self.columns
        order = keys.argsort()
        targets = np.append(self.lines, -1)[in_column] << 32 | np.append(self.columns, -1)[in_row]
        opposite = order.take(keys[order].searchsorted(targets), mode="clip")
        return np.stack([in_row, in_column, np.where(keys[opposite] == targets, opposite, self.claim_count)], axis=2)

    def _find_sentence_rectangles(self, roles: Indexes) -> Indexes:
        """In `A 0.2 → 0.3, B 0.4 → 0.5`, the sentence is a grid that is read row by row."""
        offsets = [
            (step, period, step + period) for step in (-1, 1) for size in _SENTENCE_PERIODS for period in (-size, size)
        ]
        shifted = self._shift_in_group(roles, np.ravel(offsets)).reshape(self.claim_count, -1, 3)
        return np.where(self.is_cell[:, None, None], self.claim_count, shifted)
