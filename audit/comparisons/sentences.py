"""A write-up's sentences and table rows, each with the Statements that stand in it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from audit.comparisons.language import BEATING, P_HEADING
from audit.evidence.location import Location
from audit.evidence.quantity import Quantity
from audit.evidence.statement import Printed, Statement
from audit.evidence.stored import StoredValue
from audit.reports.document import Document, Span


@dataclass(frozen=True, eq=False)
class Mention:
    """One stated value. `85.0% (102/120)` is one mention with two spellings."""

    literals: list[Statement]
    span: Span

    @property
    def statement(self) -> Statement:
        return self.literals[0]

    @property
    def source(self) -> Quantity | StoredValue | None:
        """What it is a value of, if that is settled."""
        statement = self.statement
        tied = statement.agrees or statement.severity
        return statement.source if tied and statement.baseline is None else None

    @property
    def printed(self) -> Printed:
        """The most exact spelling."""
        return max((spelling.printed for spelling in self.literals), key=lambda printed: bool(printed.total))


@dataclass(frozen=True, eq=False)
class Sentence:
    """A sentence, or a row of a table."""

    document: Document
    span: Span
    mentions: list[Mention]
    surroundings: str
    """Its whole paragraph, or its table's header and caption."""
    table: Location | None = None
    cells: list[tuple[Span, str]] = field(default_factory=list)
    """In a table: each cell, with its column's heading."""

    @property
    def text(self) -> str:
        return " ".join(self.document[self.span].split())

    @property
    def values(self) -> list[Mention]:
        """The measured values, as opposed to differences, statistics and thresholds."""
        plain = (m for m in self.mentions if m.printed.role == "value" and m.printed.bound not in ("<", ">"))
        return [mention for mention in plain if not self.is_p_value(mention)]

    def is_p_value(self, mention: Mention) -> bool:
        printed = mention.printed
        return printed.role == "p" or (bool(P_HEADING.search(self.heading(mention))) and 0 <= printed.number <= 1)

    def between(self, one: Mention, other: Mention) -> str:
        return self.document.text[one.span.end : other.span.start]

    def cell(self, mention: Mention) -> tuple[Span, str] | None:
        return next((cell for cell in self.cells if cell[0].start <= mention.span.start < cell[0].end), None)

    def heading(self, mention: Mention) -> str:
        return cell[1] if (cell := self.cell(mention)) else ""


def passages_of(document: Document, statements: Sequence[Statement]) -> Iterator[list[Sentence]]:
    """Each table row by itself, then the sentences of each paragraph that has a number or a comparing verb."""
    mentions = _mentions(document, statements)
    starts = [mention.span.start for mention in mentions]

    def within(span: Span) -> list[Mention]:
        return mentions[bisect_left(starts, span.start) : bisect_left(starts, span.end)]

    for table in document.tables:
        header = [document[span].strip() for span in table.rows[0]]
        around, place = f"{table.caption} {' '.join(header)}", document.locate(*table.rows[0][0])
        for row in filter(None, table.rows[1:]):
            span = Span(row[0].start, max(cell.end for cell in row))
            yield [Sentence(document, span, within(span), around, place, list(zip(row, header, strict=False)))]
    for passage in document.passages:
        if within(passage.span) or BEATING.search(document.text, *passage.span):
            whole = " ".join(f"{passage.lead} {document[passage.span]}".split())
            yield [Sentence(document, span, within(span), whole) for span in document.sentences(passage.span)]


def _mentions(document: Document, statements: Sequence[Statement]) -> list[Mention]:
    mentions: list[Mention] = []
    for statement in statements:
        before = mentions[-1].literals[-1] if mentions else None
        start = document.offset(statement.location)
        end = start + len(statement.printed.text)
        if before and _are_twins(before, statement, document.text[mentions[-1].span.end : start]):
            mentions[-1] = Mention([*mentions[-1].literals, statement], Span(mentions[-1].span.start, end))
        else:
            mentions.append(Mention([statement], Span(start, end)))
    return mentions


def _are_twins(one: Statement, other: Statement, between: str) -> bool:
    fraction, rate = sorted((one.printed, other.printed), key=lambda printed: not printed.total)
    if not fraction.total or rate.total or rate.role != "value" or between.strip() not in ("(", "=", "≈"):
        return False
    return rate.reads_as(fraction.number / fraction.total) or (one.source is not None and one.source == other.source)
