"""Extracts the claims of a table, with the labels of each cell's row and column."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat

from audit.evidence.names import SAMPLES, is_axis
from audit.reports.claims import CellPosition, Claim, Label
from audit.reports.document import SENTENCE_END, Document, Span, Table
from audit.reports.labels import ROLE_LABELS, extract_adjacent_labels, get_heading_labels, remove_numbers
from audit.reports.mention import NumberMention
from audit.reports.numbers import find_numbers
from audit.reports.units import get_scales_in_header

_ALTERNATIVE_SEPARATOR = re.compile(r"\s*(?:→|->|⇒|\bvs\.?\s|\s/\s|(?<=\w)/(?=\w))\s*")
_MAX_LEVEL_COLUMNS = 8
_MAX_CELL_MENTIONS = 60
"""In a cell with more numbers, each is labelled by its row and column alone."""

_RowMentions = list[list[NumberMention]]


def get_header_texts(document: Document, table: Table) -> list[str]:
    upper_headers = table.over or repeat("")
    return [f"{upper} {document[span]}".strip() for upper, span in zip(upper_headers, table.rows[0], strict=False)]


def extract_table_claims(document: Document, table: Table) -> Iterator[Claim]:
    header = get_header_texts(document, table)
    body = fill_down_labels(document, table.rows[1:])
    mentions = [[_find_cell_numbers(document, cell) for cell in row] for row in body]
    first_value_column = _find_first_value_column(header, "".join(document[row[0]] for row in body), mentions)
    table_location, is_dated = document.locate(*table.rows[0][0]), document.is_dated_log(table.headings)
    context = (*get_heading_labels(document, table.headings), Label("caption", _get_last_sentences(table.caption)))
    section: list[Label] = []
    for row_index, (row, row_mentions) in enumerate(zip(body, mentions, strict=True)):
        if len(row) > 1 and not any(document[cell].strip() for cell in row[1:]):
            section = [Label("clause", document[row[0]])]  # a row that only titles the rows below it
        row_labels = list(_extract_row_labels(document, header, row, row_mentions, first_value_column))
        for column in range(first_value_column, len(row)):
            cell_mentions = row_mentions[column]
            values = [mention for mention in cell_mentions if mention.role not in ROLE_LABELS]
            value_indexes, role_counts = {mention: index for index, mention in enumerate(values)}, Counter[str]()
            for mention in cell_mentions:
                owner = mention.about or mention
                slot = (value_indexes[owner], len(values)) if owner in value_indexes else (0, 1)
                labels = [
                    label._replace(text=_select_alternative(label.text, *slot))
                    for label_column, label in row_labels
                    if label_column != column
                ]
                labels.append(Label("column", _select_alternative(header[column], *slot)))
                if len(cell_mentions) <= _MAX_CELL_MENTIONS:
                    labels += extract_adjacent_labels(document, row[column], cell_mentions, mention)
                if not mention.first.scales and (scales := get_scales_in_header(header[column])):
                    mention.literals = [replace(literal, scales=scales) for literal in mention.literals]
                role = _get_slot_role(mention)
                cell = CellPosition(table_location, row_index, (column, role, role_counts[role]))
                role_counts[role] += 1
                yield Claim(mention, (*labels, *section, *context), cell, is_in_dated_log=is_dated)


def fill_down_labels(document: Document, rows: list[list[Span]]) -> list[list[Span]]:
    """Replace each blank first cell with the label above it."""
    filled: list[list[Span]] = []
    for row in rows:
        is_repeat = filled and not document[row[0]].strip() and not find_numbers(document, filled[-1][0])
        filled.append([filled[-1][0], *row[1:]] if is_repeat else row)
    return filled


def _find_cell_numbers(document: Document, cell: Span) -> list[NumberMention]:
    """In `Fixed budget 3` the integer is part of a label; in `12 (40%)` it is a value."""
    mentions = find_numbers(document, cell, integers=True)
    has_words = re.search(r"[^\W\d]", remove_numbers(document, cell, mentions))
    return [mention for mention in mentions if not has_words or mention.first.unit != "integer" or mention.about]


def _get_slot_role(mention: NumberMention) -> str:
    return mention.role if mention.role in ROLE_LABELS else "value"


def _get_last_sentences(text: str) -> str:
    return " ".join(SENTENCE_END.split(text.strip())[-2:])[-300:]


def _find_first_value_column(header: list[str], first_column_text: str, mentions: list[_RowMentions]) -> int:
    """The first column labels the rows, even with numbers, and so do settings such as `depth` that follow it."""
    rates = [mention for row in mentions for mention in row[0] if mention.total or mention.about]
    is_single_row = len(mentions) == 1 == len(mentions[0][0]) and mentions[0][0][0].first.unit != "integer"
    if (
        len(header) == 1
        or is_single_row
        or (len(rates) >= len(mentions) and not any(map(str.isalpha, first_column_text)))
    ):
        return 0
    for column in range(1, len(header)):
        units = {mention.first.unit for row in mentions for mention in row[column]}
        if units and not (units == {"integer"} and (is_axis(header[column]) or header[column].lower() in SAMPLES)):
            return column
    return len(header)


def _extract_row_labels(
    document: Document, header: list[str], row: list[Span], mentions: _RowMentions, first_value_column: int
) -> Iterator[tuple[int, Label]]:
    """Yield each label of the row with the index of its column."""
    is_leading = True
    for column, (cell, cell_mentions) in enumerate(zip(row, mentions, strict=True)):
        text = document[cell].strip()
        is_text = cell_mentions and re.search(r"[^\W\d]{3}", remove_numbers(document, cell, cell_mentions))
        if column < first_value_column or not cell_mentions or (is_text and is_leading):
            if len(text) < (100 if is_leading else 40):
                yield (
                    column,
                    Label("row" if is_leading else "rest", f"{header[column]} {text}" if text[:1].isdigit() else text),
                )
            if is_leading:
                yield column, Label("rest", header[column])
            continue
        # The number may be a setting that distinguishes this row, or a result.
        if len(cell_mentions) == 1 and column < _MAX_LEVEL_COLUMNS:
            yield column, Label("clause", f"{header[column]} {text}", is_level=True)
        is_leading &= all(mention.first.unit == "integer" for mention in cell_mentions)


def _select_alternative(label: str, index: int, count: int) -> str:
    """In a cell with two values, `cov base → tuned` labels the first `cov base` and the second `cov tuned`."""
    parts = _ALTERNATIVE_SEPARATOR.split(label) if count > 1 else [label]
    if len(parts) != count or count == 1:
        return label
    prefix, _, parts[0] = parts[0].rpartition(" ")
    parts[-1], _, suffix = parts[-1].partition(" ")
    return f"{prefix} , {parts[index]} , {suffix}"
