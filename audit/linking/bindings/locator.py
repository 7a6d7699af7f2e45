"""Finds the numbers that a manifest entry refers to, by the words around them or by their column."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from audit.evidence.location import Location
from audit.reports.document import Document, Span, Table
from audit.reports.mention import NumberMention
from audit.reports.numbers import find_numbers
from audit.reports.table_claims import fill_down_labels, get_header_texts

PLACEHOLDER = "{}"

_QUOTE_TOKEN = re.compile(r"\d*\.\d+%?|\d+%|\d+/\d+|#|(\{\}|\w+)")
"""A match outside the group is a value, and is quoted as `#`."""
_LABEL_TOKEN = re.compile(r"[^\W_]+|[+±]")
_MAX_QUOTE_LENGTH = 1500
"""How many characters on either side of a number an entry can quote."""

Tokens = tuple[str, ...]


class TablePosition(NamedTuple):
    table: int
    row: int
    column: int
    number: int
    """The position among the numbers of its cell, from 1."""


class LocatedNumber(NamedTuple):
    mention: NumberMention
    headings: tuple[str, ...]
    before: Tokens
    """The quote tokens of its row or passage up to the number."""
    after: Tokens
    position: TablePosition | None


def tokenize_quote(text: str) -> Tokens:
    return tuple([token.lower() or "#" for token in _QUOTE_TOKEN.findall(text)])


def normalize_label(text: str) -> Tokens:
    """Return the tokens by which headers and row labels are compared. Unlike a quote, they keep their numbers."""
    return tuple(_LABEL_TOKEN.findall(text.lower()))


def has_heading(headings: tuple[str, ...], heading: str | None) -> bool:
    return heading is None or tokenize_quote(heading) in map(tokenize_quote, headings)


class NumberLocator:
    def __init__(self, document: Document) -> None:
        self.document = document
        self._by_quote: dict[tuple[int, int], dict[tuple[Tokens, Tokens], list[LocatedNumber]]] = {}

    @cached_property
    def numbers(self) -> list[LocatedNumber]:
        """Every number of the document, integers included, in document order."""
        numbers = []
        for table_index, table in enumerate(self.document.tables):
            for row_index, row in enumerate(table.rows[1:]):
                numbers += self._locate_numbers(row, table.headings, (table_index, row_index))
        for passage in self.document.passages:
            numbers += self._locate_numbers([passage.span], passage.headings, None)
        return sorted(numbers, key=lambda number: number.mention.span)

    @cached_property
    def by_location(self) -> dict[Location, LocatedNumber]:
        return {literal.location: number for number in self.numbers for literal in number.mention.literals}

    @cached_property
    def by_position(self) -> dict[TablePosition, LocatedNumber]:
        return {number.position: number for number in self.numbers if number.position}

    @cached_property
    def row_texts(self) -> list[list[list[str]]]:
        """For each table and body row, the text of each cell."""
        bodies = (fill_down_labels(self.document, table.rows[1:]) for table in self.document.tables)
        return [[[" ".join(self.document[cell].split()) for cell in row] for row in body] for body in bodies]

    def get_headers(self, table: Table) -> list[str]:
        return [" ".join(text.split()) for text in get_header_texts(self.document, table)]

    def find_by_quote(self, text: str, heading: str | None) -> list[LocatedNumber]:
        quote = tokenize_quote(text)
        before, after = quote[: quote.index(PLACEHOLDER)], quote[quote.index(PLACEHOLDER) + 1 :]
        if (shape := (len(before), len(after))) not in self._by_quote:
            index = self._by_quote[shape] = defaultdict(list)
            for number in self.numbers:
                index[number.before[max(0, len(number.before) - shape[0]) :], number.after[: shape[1]]].append(number)
        return [
            number for number in self._by_quote[shape].get((before, after), ()) if has_heading(number.headings, heading)
        ]

    def prefer_delimited(self, numbers: list[LocatedNumber]) -> list[LocatedNumber]:
        """Among several matches of a quote, a number that is delimited on both sides precedes one such as `30ms`."""
        text = self.document.text
        delimited = [
            number
            for number in numbers
            if not number.mention.first.text.endswith(("ms", "B"))
            and not any(
                text[index : index + 1].isalpha() for index in (number.mention.span.start - 1, number.mention.span.end)
            )
        ]
        return delimited if len(delimited) == 1 else numbers

    def find_columns(self, header: str, heading: str | None, row_labels: Collection[str]) -> list[tuple[int, int]]:
        """Return the table and column index of each column with this header. The heading and rows break ties."""
        columns, tables = self._columns_by_header.get(normalize_label(header), []), self.document.tables
        labels = {normalize_label(label.partition("|")[0]) for label in row_labels}

        def score_table(table: int) -> tuple[bool, int]:
            first_cells = {normalize_label(row[0]) for row in self.row_texts[table]}
            return has_heading(tables[table].headings, heading), len(labels & first_cells)

        scores = [score_table(table) for table, _ in columns] if len(columns) > 1 else [(True, 0)] * len(columns)
        best_score = max(scores, default=None)
        return [column for column, score in zip(columns, scores, strict=True) if score == best_score]

    @cached_property
    def _columns_by_header(self) -> dict[Tokens, list[tuple[int, int]]]:
        columns = defaultdict(list)
        for table_index, table in enumerate(self.document.tables):
            for column_index, header in enumerate(self.get_headers(table)):
                columns[normalize_label(header)].append((table_index, column_index))
        return columns

    def _locate_numbers(
        self, spans: list[Span], headings: tuple[str, ...], row: tuple[int, int] | None
    ) -> list[LocatedNumber]:
        document, numbers = self.document, []
        cells = [tokenize_quote(document[span]) for span in spans] if len(spans) > 1 else []
        for column, span in enumerate(spans):
            for ordinal, mention in enumerate(find_numbers(document, span, integers=True, incidental=True), 1):
                start, end = mention.span
                before = chain(
                    *cells[:column], tokenize_quote(document.text[max(span.start, start - _MAX_QUOTE_LENGTH) : start])
                )
                after = chain(
                    tokenize_quote(document.text[end : min(span.end, end + _MAX_QUOTE_LENGTH)]), *cells[column + 1 :]
                )
                position = TablePosition(*row, column, ordinal) if row else None
                numbers.append(LocatedNumber(mention, headings, tuple(before), tuple(after), position))
        return numbers
