"""Follows the numbers of an experiment's write-ups across a change."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from audit.changes.matches import Match, MatchBasis, MatchSet, pair_by_key
from audit.changes.mentions import Mention, ReportLayout, Segment
from audit.changes.sentence_alignment import (
    align_edited_values,
    align_identical_sentences,
    align_retained_values,
    find_similar_sentences,
)
from audit.changes.table_alignment import align_tables
from audit.vocabulary.label_words import NEUTRAL_TOKENS, SUCCESS_TOKENS

_UNSPECIFIC_TOKENS = NEUTRAL_TOKENS | SUCCESS_TOKENS


class _Occurrence(NamedTuple):
    mention: Mention
    segment: Segment


def align_reports(before: Sequence[ReportLayout], after: Sequence[ReportLayout]) -> list[Match]:
    """Return a match for each number of `after` that corresponds to a number of `before`."""
    matches = MatchSet()
    old_grids, new_grids = ([grid for layout in side for grid in layout.grids] for side in (before, after))
    align_tables(old_grids, new_grids, matches)
    old, new = ([sentence for layout in side for sentence in layout.sentences] for side in (before, after))
    align_identical_sentences(old, new, matches)
    similar_sentences = find_similar_sentences(old, new, matches)
    align_retained_values(similar_sentences, matches)

    def find_moves(key: Callable[[Mention], Hashable], *, equal_counts: bool = False) -> Iterator[Match]:
        old_occurrences, new_occurrences = (list(_iter_unmatched(side, matches)) for side in (before, after))
        for left, right in pair_by_key(
            old_occurrences, new_occurrences, lambda occurrence: key(occurrence.mention), equal_counts=equal_counts
        ):
            segments = left.segment, right.segment
            yield Match(left.mention, right.mention, MatchBasis.WEAK, segments, right.segment, right.segment)

    # An informative value that disappears in one location and appears in another has moved, as from a table to prose.
    for key in (lambda m: (m.first.text, m.tokens), lambda m: (m.first.text, m.first.role)):
        for match in find_moves(key):
            if match.before.is_informative:
                matches.add_match(replace(match, basis=MatchBasis.VALUE))
    align_edited_values(similar_sentences, matches)
    # A table may become prose, or prose a table, while one of its values is edited.
    for match in find_moves(_get_topic, equal_counts=True):
        if match.before.is_cell != match.after.is_cell and match.before.tokens - _UNSPECIFIC_TOKENS:
            matches.add_match(replace(match, basis=MatchBasis.WORDING))
    for match in find_moves(lambda mention: (mention.scope.report, mention.first.text, mention.is_label)):
        matches.add_match(match)
    return matches.matches


def _get_topic(mention: Mention) -> Hashable:
    return mention.scope.section, mention.tokens - _UNSPECIFIC_TOKENS, mention.first.role, mention.is_label


def _iter_unmatched(layouts: Sequence[ReportLayout], matches: MatchSet) -> Iterator[_Occurrence]:
    for layout in layouts:
        cells = (cell for grid in layout.grids for row in grid.rows for cell in row.cells)
        for segment in (*cells, *layout.sentences):
            yield from (_Occurrence(mention, segment) for mention in matches.list_unmatched(segment))
