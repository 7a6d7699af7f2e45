"""Corrects a table whose cells were linked under the wrong one of two mappings.

Two stored metrics often have equal values in most rows. The cells that agree with both then support whichever the
model ranked first, and the few cells that distinguish them look wrong.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from audit.linking.decision.label_match import LabelMatcher
from audit.linking.decision.link import LINKED_BY_LABELS, Link, LinkStatus
from audit.linking.index.batch import Kind
from audit.linking.linker import IterativeLinker

_MAX_ALTERNATIVES = 3


class TableRemapper:
    def __init__(self, linker: IterativeLinker, matcher: LabelMatcher, links: Sequence[Link]) -> None:
        self._linker, self._matcher, self._links = linker, matcher, list(links)
        self._index, self._claims = linker.problem.index, linker.problem.claims
        self._renamings: dict[object, list[tuple[int, int]]] = defaultdict(list)
        self._verified: dict[object, list[int]] = defaultdict(list)
        for claim, link in enumerate(links):
            if link.status is LinkStatus.VERIFIED and self._claims[claim].cell:
                for key in self._list_group_keys(claim):
                    self._verified[key].append(claim)

    def remap_all(self) -> Iterator[tuple[int, Link]]:
        for claim, distribution in self._linker.distributions.items():
            is_open = self._claims[claim].cell and self._links[claim].status is not LinkStatus.VERIFIED
            if not is_open or distribution.agrees[:1].all():
                continue
            best = distribution.sources.item(0)
            if distribution.probabilities.item(0) < self._linker.problem.config.min_remapped_probability:
                continue
            for source in distribution.sources[distribution.agrees][:_MAX_ALTERNATIVES].tolist():
                if (moved := self._remap_neighbors(claim, best, source)) is not None:
                    for other, other_source in (*moved, (claim, source)):
                        self._links[other] = Link(LinkStatus.VERIFIED, LINKED_BY_LABELS, other_source)
                        yield other, self._links[other]
                    break

    def rename_source(self, claim: int, source: int) -> int:
        """Return what `source` becomes under the renamings that were applied to the cell's table, column and row."""
        for key in self._list_group_keys(claim):
            for old, new in self._renamings.get(key, ()):
                renamed = self._index.find_renamed(np.array([source]), old, new).item()
                source = source if renamed < 0 else renamed
        return source

    def _list_group_keys(self, claim: int) -> list[object]:
        """Return the keys of the cell's table, column and row."""
        cell = self._claims[claim].cell
        return [cell.table, (cell.table, cell.column), (cell.table, cell.row)] if cell else []

    def _remap_neighbors(self, claim: int, best: int, source: int) -> list[tuple[int, int]] | None:
        """Return the new sources of the largest group that still agrees after the renaming of `best` to `source`."""
        if not self._matcher.fits_as_well(claim, source, best) or self._matcher.find_conflict(claim, source):
            return None
        if self._is_computed_from_own_rows(claim, source, best):
            return []
        for key in self._list_group_keys(claim) if self._claims[claim].mention.is_informative else ():
            members = self._verified[key]
            current = np.array([self._links[other].source for other in members], np.intp)
            renamed = self._index.find_renamed(current, best, source)
            is_already_renamed = (renamed < 0) & (self._index.find_renamed(current, source, best) >= 0)
            renamed[is_already_renamed] = current[is_already_renamed]
            if len(members) < self._linker.problem.config.min_remapped_cells or (renamed < 0).any():
                continue
            pairs = list(zip(members, renamed.tolist(), strict=True))
            if all(
                self._index.values.test_sources(self._claims[other].mention, np.array([new]))[0] for other, new in pairs
            ):
                self._renamings[key].append((best, source))
                return pairs
        return None

    def _is_computed_from_own_rows(self, claim: int, source: int, summary: int) -> bool:
        """Return whether `source` is what the rows give for `summary`, a stored value of the same file."""
        index, kinds = self._index, self._index.values.kinds
        is_same_file = index.files[source] == index.files[summary]
        is_rate_of_rows = kinds[source] & Kind.RATE and not kinds[source] & Kind.STORED
        return bool(
            is_same_file
            and is_rate_of_rows
            and kinds[summary] & Kind.STORED
            and not self._matcher.list_unmentioned_tokens(claim, source)
        )
