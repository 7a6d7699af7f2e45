"""Aligns the tables of a write-up across a change: tables, then rows and columns, then the numbers in each cell."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from audit.changes.matches import Match, MatchBasis, MatchSet, get_role_class, pair_by_key, pair_slots
from audit.changes.mentions import Grid, Mention, Segment
from audit.changes.similarity import find_candidate_pairs
from audit.vocabulary.tokenization import tokenize_label

_EMPTY_CELL = Segment("", "", ())
_OWN_METHOD_TOKENS = set(tokenize_label("ours"))
_BY_STRENGTH = (MatchBasis.LABEL, MatchBasis.VALUE, MatchBasis.POSITION)


class _Line(NamedTuple):
    """A row or a column."""

    label: str
    settings: str
    values: tuple[str, ...]


_Alignment = dict[int, tuple[int, MatchBasis]]
"""For the index of each line after the change, its index before the change."""


def align_tables(before: Sequence[Grid], after: Sequence[Grid], matches: MatchSet) -> None:
    """Add the matches between the cells of `before` and `after` to `matches`."""
    aligned: set[Grid] = set()
    exact_keys: list[Callable[[Grid], Hashable]] = [lambda grid: (grid.scope, _get_content(grid)), _get_content]
    for key in exact_keys:
        remaining = ([grid for grid in side if grid not in aligned] for side in (before, after))
        for old, new in pair_by_key(next(remaining), next(remaining), key):
            aligned.update((old, new))
            for old_row, new_row in zip(old.rows, new.rows, strict=True):
                for cells in zip(old_row.cells, new_row.cells, strict=True):
                    for old_mention, new_mention in pair_slots(*cells):
                        matches.add_match(Match(old_mention, new_mention, MatchBasis.LABEL, cells, new_row, new))
    before, after = ([grid for grid in side if grid not in aligned] for side in (before, after))
    candidates = find_candidate_pairs([*map(_list_features, before)], [*map(_list_features, after)])
    pending = [
        match
        for old_index, new_index, _ in sorted(candidates, key=lambda candidate: -candidate[2])
        for match in _align_grids(before[old_index], after[new_index])
    ]
    # A number that moved to another table is matched there before its former cell is taken for an edit of it.
    for match in sorted(pending, key=_rank_match):
        matches.add_match(match)


def _rank_match(match: Match) -> tuple[bool, bool, bool]:
    is_positional = match.basis is MatchBasis.POSITION
    return match.basis is MatchBasis.WEAK, is_positional, match.is_edited or not match.after.is_informative


def _get_content(grid: Grid) -> Hashable:
    return grid.header, tuple(tuple(cell.text for cell in row.cells) for row in grid.rows)


def _list_features(grid: Grid) -> list[Hashable]:
    features: list[Hashable] = [grid.scope, (grid.scope.report, grid.scope.headings, grid.header)]
    for row in grid.rows:
        for title, cell in zip(grid.header, row.cells, strict=False):
            for mention in (mention for mention in cell.mentions if not mention.is_label):
                features += [mention.tokens, (mention.tokens, mention.text), (grid.scope.headings, row.label, title)]
                features += [mention.text] * mention.is_informative
    return features


def _get_cell(grid: Grid, row_index: int, column_index: int) -> Segment:
    cells = grid.rows[row_index].cells
    return cells[column_index] if column_index < len(cells) else _EMPTY_CELL


def _list_values(cells: Sequence[Segment]) -> tuple[str, ...]:
    return tuple(mention.first.text for cell in cells for mention in cell.mentions if not mention.is_label)


def _list_rows(grid: Grid) -> list[_Line]:
    return [_Line(row.label, row.settings, _list_values(row.cells)) for row in grid.rows]


def _list_columns(grid: Grid) -> list[_Line]:
    return [
        _Line(
            " ".join(tokenize_label(title)) or title,
            "",
            _list_values([_get_cell(grid, row_index, index) for row_index in range(len(grid.rows))]),
        )
        for index, title in enumerate(grid.header)
    ]


def _align_grids(old: Grid, new: Grid) -> Iterator[Match]:
    old_rows, old_columns, new_rows, new_columns = (
        _list_rows(old),
        _list_columns(old),
        _list_rows(new),
        _list_columns(new),
    )
    row_labels = {row.label for row in old_rows}
    is_transposed = sum(column.label in row_labels for column in new_columns[1:]) > sum(
        row.label in row_labels for row in new_rows
    )
    if is_transposed:
        old_rows, old_columns = old_columns, old_rows
    rows, columns = _align_lines(old_rows, new_rows), _align_lines(old_columns, new_columns)
    found = []
    for row_index, (old_row, row_basis) in sorted(rows.items()):
        for column_index, (old_column, column_basis) in sorted(columns.items()):
            old_cell = _get_cell(old, old_column, old_row) if is_transposed else _get_cell(old, old_row, old_column)
            cells = old_cell, _get_cell(new, row_index, column_index)
            basis = max(row_basis, column_basis, key=_BY_STRENGTH.index)
            found += [(*mentions, basis, cells, new.rows[row_index]) for mentions in _pair_cell_mentions(*cells)]
    is_same_table = _is_same_table(old, new, [(entry[0], entry[1], entry[2]) for entry in found])
    for before, after, basis, cells, row in found:
        if is_same_table or basis is MatchBasis.LABEL:
            yield Match(before, after, basis if is_same_table else MatchBasis.WEAK, cells, row, new)


def _is_same_table(old: Grid, new: Grid, pairs: Sequence[tuple[Mention, Mention, MatchBasis]]) -> bool:
    """Return whether `new` is an edit of `old`, as opposed to another table with some of the same labels."""
    values = [(before, after, basis) for before, after, basis in pairs if not before.is_label]
    # Saturated values, such as 0 and 100%, are equal in unrelated tables too.
    retained = [
        after
        for before, after, _ in values
        if before.first.text == after.first.text and after.first.number not in (0, after.first.total or 1, 100)
    ]
    evidence = len({mention.first.text for mention in retained}) + sum(mention.is_informative for mention in retained)
    if evidence >= 2 and 3 * len(retained) >= len(values):
        return True
    if old.scope.section != new.scope.section:
        return False
    labeled_count = sum(basis is MatchBasis.LABEL for _, _, basis in values)
    has_same_caption = old.scope.preamble_tokens == new.scope.preamble_tokens
    if len(values) == 1 == len(old.rows) == len(new.rows):
        return has_same_caption or labeled_count == 1
    return 2 * labeled_count >= len(values) and (has_same_caption or 2 * len(retained) >= len(values))


def _align_lines(before: Sequence[_Line], after: Sequence[_Line]) -> _Alignment:
    alignment: _Alignment = {}
    used: set[int] = set()

    def add_pair(old_index: int, new_index: int, basis: MatchBasis) -> None:
        if old_index not in used and new_index not in alignment:
            used.add(old_index)
            alignment[new_index] = old_index, basis

    def add_pairs_by_key(key: Callable[[_Line], Hashable], *, equal_counts: bool) -> None:
        old_lines = [entry for entry in enumerate(before) if entry[0] not in used]
        new_lines = [entry for entry in enumerate(after) if entry[0] not in alignment]
        for old, new in pair_by_key(old_lines, new_lines, lambda entry: key(entry[1]), equal_counts=equal_counts):
            add_pair(old[0], new[0], MatchBasis.LABEL)

    add_pairs_by_key(lambda line: line, equal_counts=False)
    label_counts = [Counter(line.label for line in side) for side in (before, after)]

    def is_unique(line: _Line) -> bool:
        return label_counts[0][line.label] == label_counts[1][line.label] == 1

    add_pairs_by_key(lambda line: line.label if is_unique(line) else object(), equal_counts=True)
    old_values = [() if index in used else line.values for index, line in enumerate(before)]
    new_values = [() if index in alignment else line.values for index, line in enumerate(after)]
    for old_index, new_index, _ in sorted(find_candidate_pairs(old_values, new_values), key=lambda pair: -pair[2]):
        left, right = set(old_values[old_index]), set(new_values[new_index])
        if 2 * len(left & right) >= min(len(left), len(right)) and (
            left == right or any(sum(map(str.isdigit, text.lstrip("0."))) > 1 for text in left & right)
        ):
            add_pair(old_index, new_index, MatchBasis.VALUE)
    for old_index, new_index in list(_pair_replacements(before, after, alignment)):
        is_same_label = before[old_index][:2] == after[new_index][:2]
        add_pair(old_index, new_index, MatchBasis.LABEL if is_same_label else MatchBasis.POSITION)
    # A line may also move while it is renamed, as from `tuned` to `tuned v2` or to `ours`.
    old_indexes = [index for index in range(len(before)) if index not in used]
    if len(old_indexes) == 1 and (old_tokens := set(before[old_indexes[0]].label.split())):
        new_labels = {index: set(line.label.split()) for index, line in enumerate(after) if index not in alignment}
        renamed = [index for index, tokens in new_labels.items() if old_tokens < tokens or tokens == _OWN_METHOD_TOKENS]
        if len(renamed) == 1:
            add_pair(old_indexes[0], renamed[0], MatchBasis.POSITION)
    return alignment


def _pair_replacements(
    before: Sequence[_Line], after: Sequence[_Line], alignment: _Alignment
) -> Iterator[tuple[int, int]]:
    """Yield the unaligned lines that follow the same aligned line on both sides, by label or else one for one."""
    new_indexes = {old_index: new_index for new_index, (old_index, _) in alignment.items()}
    gaps: dict[int, tuple[list[int], list[int]]] = {}
    for side, (lines, aligned) in enumerate(((before, new_indexes), (after, {index: index for index in alignment}))):
        predecessor = -1
        for index in range(len(lines)):
            if index in aligned:
                predecessor = aligned[index]
            else:
                gaps.setdefault(predecessor, ([], []))[side].append(index)
    for old_gap, new_gap in gaps.values():
        old_lines, new_lines = [(index, before[index]) for index in old_gap], [(i, after[i]) for i in new_gap]
        for old, new in pair_by_key(old_lines, new_lines, lambda entry: entry[1][:2], equal_counts=True):
            yield old[0], new[0]
        if len(old_gap) == len(new_gap):
            yield from zip(old_gap, new_gap, strict=True)


def _pair_cell_mentions(before: Segment, after: Segment) -> list[tuple[Mention, Mention]]:
    if before.template == after.template:
        return list(pair_slots(before, after))
    # A cell without other numbers may hold its value as an integer beside a word, as in `94 (best)`.
    old, new = ([m for m in cell.mentions if not m.is_label] or list(cell.mentions[:1]) for cell in (before, after))
    pairs = list(pair_by_key(old, new, lambda mention: mention.first.text))
    paired = {mention for pair in pairs for mention in pair}
    old, new = ([mention for mention in side if mention not in paired] for side in (old, new))
    if len(old) == len(new) == 1 and len(before.mentions) == len(after.mentions):
        return [*pairs, (old[0], new[0])]
    return pairs + list(pair_by_key(old, new, get_role_class, equal_counts=len(old) > 1))
