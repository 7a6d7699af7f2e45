"""A write-up as tables and passages, whatever its format."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from audit.evidence.location import Location

SENTENCE_END = re.compile(r"[.!?](?<!\bvs.)(?<!\b[a-z]\.[a-z].)\s+(?=[^\sa-z])|[。！？]")
PATH_PATTERN = re.compile(r"(?<![\w./+-])[^\W\d][\w+-]{0,200}[_./][\w./+-]{0,400}")
"""A word that may name a file or directory: `summary.csv`, `lora_sweep` or `results/`, but not `results`."""
_LOG_NAME = re.compile(r"(?<![a-z])(?:(?:change|work|dev)?log|journal|diary|history)(?![a-z])", re.IGNORECASE)
_DATE = re.compile(r"(?<!\d)20\d\d-?[01]\d-?[0-3]\d(?!\d)")


class Span(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True)
class Table:
    rows: list[list[Span]]
    """The header first."""
    headings: tuple[str, ...] = ()
    caption: str = ""
    over: tuple[str, ...] = ()
    """For each column, what the header rows above the last one say."""


@dataclass(frozen=True)
class Passage:
    """A paragraph, a list item or a heading."""

    span: Span
    headings: tuple[str, ...] = ()
    lead: str = ""
    """For a list item: the item above it, or the sentence that opens the list."""
    list_start: int | None = None
    """The same for all items of one list."""
    quoted: bool = False


class Embedding(NamedTuple):
    """Where a text lies in a file that holds it in pieces, as a notebook does."""

    file_text: str
    offsets: list[int]
    """For each character of the text, and for its end, the offset in the file."""


@dataclass(frozen=True, eq=False)
class Document:
    path: Path
    text: str
    """The file's text with its markup blanked out, so that every character keeps its place."""
    tables: list[Table]
    passages: list[Passage]
    code: list[Span]
    """Where names and commands are quoted. They label numbers, and their own numbers are no claims."""
    comments: list[tuple[Span, str]] = field(default_factory=list)
    embedding: Embedding | None = None

    def __getitem__(self, span: Span) -> str:
        return self.text[span.start : span.end]

    @cached_property
    def _line_starts(self) -> list[int]:
        text = self.embedding.file_text if self.embedding else self.text
        return [0, *(match.end() for match in re.finditer("\n", text))]

    @cached_property
    def uses_decimal_comma(self) -> bool:
        """Whether most numbers below 1 are written like `0,75`."""
        comma_count = len(re.findall(r"(?<![\w,.\[(])0(?:,|\{,\})\d+(?![,\d])", self.text))
        return comma_count > max(2, len(re.findall(r"(?<![\w.])0\.\d", self.text)))

    def is_dated_log(self, headings: tuple[str, ...]) -> bool:
        """Return whether the section under `headings` records the state of the work at some past time."""
        return bool(_LOG_NAME.search(self.path.stem) or any(map(_DATE.search, (self.path.stem, *headings))))

    def locate(self, start: int, end: int) -> Location:
        if self.embedding:
            start, end = self.embedding.offsets[start], self.embedding.offsets[end]
        line = bisect_right(self._line_starts, start)
        return Location(self.path, line, start - self._line_starts[line - 1] + 1, end - start)

    def offset(self, location: Location) -> int:
        """The inverse of `locate`."""
        offset = self._line_starts[(location.line or 1) - 1] + (location.column or 1) - 1
        return bisect_right(self.embedding.offsets, offset) - 1 if self.embedding else offset

    def sentences(self, span: Span) -> list[Span]:
        ends = [match.end() for match in SENTENCE_END.finditer(self.text, *span)]
        return list(map(Span._make, pairwise([span.start, *ends, span.end])))

    def in_code(self, offset: int) -> bool:
        before = bisect_right(self.code, (offset, len(self.text)))
        return before > 0 and offset < self.code[before - 1].end
