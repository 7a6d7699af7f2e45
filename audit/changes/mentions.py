"""Extracts every number of a write-up with its labels, whether or not the linker reports it as a claim."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from audit.evidence.names import SAMPLES, is_axis
from audit.evidence.statement import Printed
from audit.reports.document import Document, Span, Table
from audit.reports.mention import NumberMention
from audit.reports.numbers import find_numbers
from audit.vocabulary.label_words import NEUTRAL_TOKENS
from audit.vocabulary.tokenization import tokenize_label

Tokens = frozenset[str]

COMPARISON_TOKEN = "versus"
"""Stands for the prepositions of a comparison, which `tokenize_label` drops."""

_HIDING_MARK = re.compile(r"[⁰¹²³⁴-⁹ᵃᵇᶜᵈᵉ]|\$(?=[\d.]{1,20}[ \\]{0,2}%?\$)")
"""A superscript or a math delimiter, next to which `find_numbers` sees no number."""
_RELATIVE_CLAUSE = re.compile(r", which\b[^,]*")
_FOOTNOTE_MARK = re.compile(r"[†‡§¶*⁰¹²³⁴-⁹ᵃᵇᶜᵈᵉ]|\[\^")
_SECTION_NUMBER = re.compile(r"^\s*\d+(?:\.\d+)*[.)]?\s+")
_MARKED_TWIN_GAP = re.compile(r"[\s†‡§¶*]{0,8}[(=][\s~≈]{0,4}")
_VALUE_MARK = re.compile(r"[~≈†‡§¶*]")
_LETTER = re.compile(r"[^\W\d]")
_PERCENT_WORD = re.compile(r"\s*per\s?cent\b", re.IGNORECASE)
_COMPARISON = re.compile(r"\b(?:than|vs|from)\b", re.IGNORECASE)
_CLAUSE_BOUNDARY = re.compile(r"[,;:→—]|->|\b(?:and|but|vs|versus|while|whereas|than|to|against|compared)\b")
_BOUND_PHRASES = {
    ">": re.compile(r"\b(?:over|above|exceed(?:s|ed|ing)?|at least|(?:more|better|higher) than|upwards of)\s+$", re.I),
    "<": re.compile(r"\b(?:under|below|at most|up to|(?:less|fewer|lower) than|short of|shy of)\s+$", re.I),
    "~": re.compile(r"(?:\b(?:about|roughly|around|nearly|almost|close to|near|approx\w*\.?|circa|ca\.)|∼)\s*$", re.I),
}
_MAX_LABEL_LENGTH = 400
"""In characters on either side of a number. It keeps extraction linear in the length of a sentence."""
_MAX_LABEL_COLUMNS = 8


@dataclass(frozen=True, slots=True)
class Scope:
    """The context that the numbers of a passage or table share."""

    report: str
    headings: tuple[str, ...]
    preamble: str
    """The caption of a table, or the text that opens a list."""
    heading_tokens: Tokens = field(compare=False)
    preamble_tokens: Tokens = field(compare=False)

    @property
    def section(self) -> tuple[str, Tokens]:
        """Identifies the section, whether it is called `2. Results` or `3. Main findings`."""
        return self.report, self.heading_tokens - NEUTRAL_TOKENS


@dataclass(frozen=True, slots=True, eq=False)
class Mention:
    """One stated value, in one spelling or two."""

    literals: tuple[Printed, ...]
    scope: Scope
    tokens: Tokens
    """Its label: the row and column labels of a cell, or the clause around a number in a sentence."""
    is_cell: bool
    adjacent_words: tuple[str, str]
    implied_bound: str
    """`<`, `>` or `~` if the preceding words can be read as a bound or an approximation."""
    has_footnote: bool
    is_label: bool
    """Whether it is an integer that may be part of a name, as in `depth 4`."""

    @property
    def first(self) -> Printed:
        return self.literals[0]

    @property
    def text(self) -> str:
        return " ".join(f"{printed.bound}{printed.text}" for printed in self.literals)

    @property
    def is_informative(self) -> bool:
        """Whether it has so many digits that an equal number is unlikely to be a coincidence."""
        return any(map(is_informative, self.literals))


@dataclass(frozen=True, slots=True, eq=False)
class Segment:
    """A sentence or a table cell."""

    text: str
    template: str
    """`text` with a placeholder for each value, and without marks such as `~` and `†`."""
    mentions: tuple[Mention, ...]
    preceding_text: str = ""
    """The end of the text between the start of the paragraph and this sentence."""


@dataclass(frozen=True, slots=True, eq=False)
class Row:
    label: str
    settings: str
    """The leading integer cells, which distinguish rows that have the same `label`."""
    cells: tuple[Segment, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Grid:
    scope: Scope
    header: tuple[str, ...]
    rows: tuple[Row, ...]


@dataclass(frozen=True, eq=False)
class ReportLayout:
    """The tables of one write-up, and its sentences that contain numbers."""

    name: str
    grids: tuple[Grid, ...]
    sentences: tuple[Segment, ...]

    def iter_mentions(self) -> Iterator[Mention]:
        cells = (cell for grid in self.grids for row in grid.rows for cell in row.cells)
        return (mention for segment in (*cells, *self.sentences) for mention in segment.mentions)


def is_informative(printed: Printed) -> bool:
    if printed.total:
        return printed.total >= 20 and 0 < printed.number < printed.total
    digit_count = len(str(round(abs(printed.number) * 10**printed.decimals)))
    return printed.unit != "integer" and printed.number not in (1, 100) and digit_count >= 3


def extract_layout(document: Document, name: str) -> ReportLayout:
    """Return the layout of `document`, whose path in the repository is `name`."""
    extractor = _LayoutExtractor(document, name)
    grids = tuple(extractor.extract_grid(table) for table in document.tables if len(table.rows) > 1)
    return ReportLayout(name, grids, tuple(extractor.extract_sentences()))


def _normalize_text(text: str) -> str:
    return " ".join(text.lower().split())


def _build_tokens(text: str) -> Tokens:
    tokens = frozenset(tokenize_label(text))
    return tokens | {COMPARISON_TOKEN} if _COMPARISON.search(text) else tokens


class _LayoutExtractor:
    def __init__(self, document: Document, name: str) -> None:
        self._original_text, self._name = document.text, name
        self._document = replace(document, text=_HIDING_MARK.sub(" ", document.text))

    def extract_sentences(self) -> Iterator[Segment]:
        document = self._document
        for passage in document.passages:
            scope = self._build_scope(passage.headings, passage.lead)
            for span in document.sentences(passage.span):
                if numbers := self._find_numbers(span):
                    preceding = document.text[max(passage.span.start, span.start - _MAX_LABEL_LENGTH) : span.start]
                    segment = self._build_segment(span, numbers, scope, None)
                    yield replace(segment, preceding_text=_normalize_text(preceding))

    def extract_grid(self, table: Table) -> Grid:
        document, scope = self._document, self._build_scope(table.headings, table.caption)
        upper_header = dict(enumerate(table.over))
        header = [f"{upper_header.get(index, '')} {document[span]}" for index, span in enumerate(table.rows[0])]
        rows, first_cell = [], ""
        for spans in filter(None, table.rows[1:]):
            spans = spans[: len(header)]
            numbers = [self._find_numbers(span) for span in spans]
            first_cell = document[spans[0]].strip() or first_cell
            labels, settings = self._split_row_label(header, spans, numbers, first_cell)
            row_text = " , ".join((*labels, *settings))[:_MAX_LABEL_LENGTH]
            cells = (
                self._build_segment(span, found, scope, f"{row_text} , {title}")
                for span, found, title in zip(spans, numbers, header, strict=False)
            )
            label = " ".join(tokenize_label(" , ".join(labels))) or _normalize_text(" ".join(labels))
            rows.append(Row(label, " ".join(settings), tuple(cells)))
        return Grid(scope, tuple(map(_normalize_text, header)), tuple(rows))

    def _split_row_label(
        self, header: Sequence[str], spans: Sequence[Span], numbers: Sequence[list[NumberMention]], first_cell: str
    ) -> tuple[list[str], list[str]]:
        """Return the texts of the cells before the row's first value: the names, and the integer settings."""
        has_value = [any(number.first.unit != "integer" for number in found) for found in numbers]
        starts_with_value = (
            has_value[0]
            and not _LETTER.search(first_cell)
            and (len(spans) == 1 or not (is_axis(header[0]) or numbers[0][0].first.digits < 3))
        )
        if starts_with_value:
            return [], []
        labels, settings = [first_cell], []
        for index in range(1, min(len(spans), _MAX_LABEL_COLUMNS)):
            text, title = self._document[spans[index]].strip(), header[index].strip()
            if has_value[index]:
                break
            if not numbers[index] or _LETTER.search(text):
                labels.append(text)
            elif any(has_value[index:]) or is_axis(title) or title.lower() in SAMPLES:
                settings.append(text)
            else:
                break
        return labels, settings

    def _find_numbers(self, span: Span) -> list[NumberMention]:
        """Return the numbers in `span`, except footnote references such as `[1]` and `[^1]`."""
        text = self._document.text
        numbers: list[NumberMention] = []
        for number in find_numbers(self._document, span, integers=True):
            if number.first.unit == "integer" and text.startswith(f"[{number.first.text}]", number.span.start - 1):
                continue
            if numbers and self._is_marked_rate_and_fraction(numbers[-1], number):
                previous = numbers.pop()
                number = NumberMention([previous.first, number.first], Span(previous.span.start, number.span.end))
            numbers.append(number)
        return numbers

    def _is_marked_rate_and_fraction(self, left: NumberMention, right: NumberMention) -> bool:
        """Return whether a mark separates a fraction from its rate, as in `40/48 (~83%)` and `83%† (40/48)`."""
        fraction, rate = sorted((left.first, right.first), key=lambda printed: not printed.total)
        is_rate = rate.role == "value" and (rate.unit == "percent" or (rate.unit == "plain" and rate.number <= 1))
        is_pair = bool(fraction.total) and is_rate and len(left.literals) == len(right.literals) == 1
        return is_pair and bool(_MARKED_TWIN_GAP.fullmatch(self._document.text, left.span.end, right.span.start))

    def _build_scope(self, headings: tuple[str, ...], preamble: str) -> Scope:
        preamble = preamble[-_MAX_LABEL_LENGTH:]
        sections = [_SECTION_NUMBER.sub("", heading) for heading in headings[1:] or headings]
        return Scope(
            self._name,
            tuple(map(_normalize_text, sections)),
            _normalize_text(preamble),
            _build_tokens(" , ".join(sections)[-_MAX_LABEL_LENGTH:]),
            _build_tokens(preamble),
        )

    def _build_segment(self, span: Span, numbers: list[NumberMention], scope: Scope, cell_label: str | None) -> Segment:
        """`cell_label` is the text of the row and column labels, or None for a sentence."""
        text = self._document.text
        values = [number for number in numbers if number.first.unit != "integer" or self._is_percent(number)]
        is_bare_cell = cell_label is not None and not values and not _LETTER.search(text, *span)
        values = numbers if is_bare_cell else values
        edges = [span.start, *(edge for number in values for edge in number.span), span.end]
        gaps = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        clauses = dict(zip(values, _split_clauses(gaps, values), strict=True))
        mentions = []
        for number in numbers:
            start, end = number.span
            before, after = text[max(span.start, start - 40) : start], text[end : min(span.end, end + 40)]
            spellings = tuple(number.literals)
            if self._is_percent(number) and number.first.unit != "percent":
                spellings = (replace(number.first, unit="percent"), *spellings[1:])
            clause = clauses.get(number) or self._get_integer_clause(span, number)
            own_text = self._original_text[max(span.start, start - 2) : min(span.end, end + 3)]
            mentions.append(
                Mention(
                    spellings,
                    scope,
                    _build_tokens(clause) | _build_tokens(cell_label or ""),
                    is_cell=cell_label is not None,
                    adjacent_words=("".join(before.lower().split()[-1:]), "".join(after.lower().split()[:1])),
                    implied_bound=next((sign for sign, phrase in _BOUND_PHRASES.items() if phrase.search(before)), ""),
                    has_footnote=bool(_FOOTNOTE_MARK.search(f"{own_text} {cell_label or ''}")),
                    is_label=number not in clauses,
                )
            )
        return Segment(
            _normalize_text(self._document[span]),
            _normalize_text(_VALUE_MARK.sub(" ", " \0 ".join(gaps))),
            tuple(mentions),
        )

    def _get_integer_clause(self, span: Span, number: NumberMention) -> str:
        text, (start, end) = self._document.text, number.span
        before = _CLAUSE_BOUNDARY.split(text[max(span.start, start - 100) : start])[-1]
        return f"{before} , {_CLAUSE_BOUNDARY.split(text[end : min(span.end, end + 100)])[0]}"

    def _is_percent(self, number: NumberMention) -> bool:
        return bool(_PERCENT_WORD.match(self._document.text, number.span.end))


def _split_clauses(gaps: list[str], values: list[NumberMention]) -> list[str]:
    """Return the clause of each value. `gaps` holds the texts before, between and after `values`."""
    gaps = [_RELATIVE_CLAUSE.sub(",", gap) for gap in gaps]
    # Each gap is split into the end of one clause and the start of the next. Without a boundary it belongs to both.
    parts = [("", gaps[0])]
    for gap in gaps[1:]:
        gap = gap if len(gap) <= 2 * _MAX_LABEL_LENGTH else f"{gap[:_MAX_LABEL_LENGTH]} , {gap[-_MAX_LABEL_LENGTH:]}"
        boundary = re.match(r"\s*\)", gap) or _CLAUSE_BOUNDARY.search(gap)
        parts.append((gap[: boundary.start()], gap[boundary.end() :]) if boundary else (gap, gap))
    if values and not re.match(r"\s*\)\s*\w", gaps[-1]):
        parts[-1] = (gaps[-1][:_MAX_LABEL_LENGTH], "")
    clauses = {
        value: f"{before[-_MAX_LABEL_LENGTH:]} , {after}"
        for value, ((_, before), (after, _)) in zip(values, pairwise(parts), strict=True)
    }
    # A spread or an interval has no label of its own, and may stand between its value and that value's label.
    for value in values:
        if value.about in clauses and value.about is not None:
            clauses[value] = clauses[value.about] = f"{clauses[value.about]} , {clauses[value]}"[:_MAX_LABEL_LENGTH]
    return list(clauses.values())
