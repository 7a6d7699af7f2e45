"""Plain text, such as a web page or a log that was saved as text."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from audit.reports.document import Document, Passage, Span, Table

_CELL_BORDER = re.compile(r"\||\t|(?<=\S) {2,}(?=\S)")
_RULE = re.compile(r"[\s|:+=_-]*")
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s")
_HEADING_WORDS = 8


def read_plain_text(path: Path, text: str) -> Document:
    lines = [Span(*match.span()) for match in re.finditer(r"[^\r\n]+", text)]
    lines = [line for line in lines if not _RULE.fullmatch(text, *line)]
    tables: list[Table] = []
    passages: list[Passage] = []
    heading = previous = ""
    for width, run in groupby(lines, key=lambda line: len(_cells(text, line))):
        block = list(run)
        if width > 1 and len(block) > 1:
            tables.append(Table([_cells(text, line) for line in block], ("", heading), previous))
            continue
        for span in _paragraphs(text, block):
            previous = text[span.start : span.end]
            is_short = len(previous.split()) <= _HEADING_WORDS
            if is_short and not _BULLET.match(previous) and not re.search(r"[.%]|\d/\d", previous):
                heading = previous
            passages.append(Passage(span, ("", heading)))
    return Document(path, text.replace("|", " "), tables, passages, [])


def _cells(text: str, line: Span) -> list[Span]:
    borders = list(_CELL_BORDER.finditer(text, *line))
    borders = [border for border in borders if border[0] == "|"] or borders
    edges = [line.start, *(edge for border in borders for edge in border.span()), line.end]
    cells = [Span(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    if borders and borders[0][0] == "|":  # the outer bars are optional
        return [cell for at, cell in enumerate(cells) if 0 < at < len(cells) - 1 or text[slice(*cell)].strip()]
    return cells


def _paragraphs(text: str, lines: list[Span]) -> Iterator[Span]:
    """A line goes on into the next if that one starts in the middle of a sentence."""
    start = lines[0].start
    for line, following in zip(lines, [*lines[1:], None], strict=True):
        wraps = (
            following and text.count("\n", line.end, following.start) == 1 and not _BULLET.match(text, following.start)
        )
        if not (
            following and wraps and re.match(r"\s*[a-z\d(]", text[slice(*following)]) and text[line.end - 1] not in ".:"
        ):
            yield Span(start, line.end)
            start = following.start if following else start
