"""A write-up as HTML, with its numbers marked.

The Markdown library's own HTML would pass raw markup through and forget where each number stood, so the tags are
written here, from a fixed list. Links and images are shown as text.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import pyromark
from markupsafe import Markup

from audit.engine.exhibits import WriteUp
from audit.render.html.escaping import visible
from audit.reports.document import Span

_EXTENSIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_YAML_STYLE_METADATA_BLOCKS
)
_TAGS = {
    "Paragraph": ("<p>", "</p>\n"),
    "BlockQuote": ("<blockquote>", "</blockquote>\n"),
    "CodeBlock": ("<pre>", "</pre>\n"),
    "HtmlBlock": ("<pre>", "</pre>\n"),
    "MetadataBlock": ("<pre>", "</pre>\n"),
    "Item": ("<li>", "</li>\n"),
    "Table": ('<div class="scroll"><table>', "</table></div>\n"),
    "TableHead": ("<thead><tr>", "</tr></thead>\n"),
    "TableRow": ("<tr>", "</tr>\n"),
    "TableCell": ("<td>", "</td>"),
    "Emphasis": ("<em>", "</em>"),
    "Strong": ("<strong>", "</strong>"),
    "Strikethrough": ("<del>", "</del>"),
    "Image": ('<span class="quiet">[image: ', "]</span>"),
}
_BREAKS = {"SoftBreak": "\n", "HardBreak": "<br>", "Rule": "<hr>"}
_HEADINGS_ABOVE = 3
"""The page's own levels of heading, under which the write-up's are put."""


class Mark(NamedTuple):
    span: Span
    html: Markup
    """What stands in place of the number."""


def marked_up(write_up: WriteUp, marks: Sequence[Mark]) -> Markup:
    """Markdown is laid out. Any other format is shown as it was written."""
    text, source = write_up.text, _Source(write_up.text, marks)
    if not write_up.is_markdown:
        return Markup(f"<pre>{source.marked(text, 0, len(text.encode()), code=False)}</pre>")
    parts: list[str] = []
    closing: list[str] = []
    for event, place in pyromark.events_with_range(text, options=_EXTENSIONS):
        if isinstance(event, str):
            parts.append(_BREAKS[event])
            continue
        ((kind, detail),) = event.items()
        if kind == "Start":
            opening, end = _tags(detail, in_header=closing[-1:] == [_TAGS["TableHead"][1]])
            parts.append(opening)
            closing.append(end)
        elif kind == "End":
            parts.append(closing.pop())
        else:
            content = source.marked(str(detail), place["start"], place["end"], code=kind == "Code")
            parts.append(f"<code>{content}</code>" if kind in ("Code", "InlineHtml") else content)
    return Markup("".join(parts))


def _tags(tag: Any, *, in_header: bool) -> tuple[str, str]:
    name, detail = (tag, None) if isinstance(tag, str) else next(iter(tag.items()))
    if name == "Heading" and detail:
        level = min(6, int(detail["level"][1]) + _HEADINGS_ABOVE)
        return f"<h{level}>", f"</h{level}>\n"
    if name == "List":
        return ("<ul>", "</ul>\n") if detail is None else (f'<ol start="{detail:d}">', "</ol>\n")
    return ('<th scope="col">', "</th>") if in_header else _TAGS.get(name, ("", ""))


class _Source:
    """The text in UTF-8, as the parser counts it, and the stretches of it that are marked."""

    def __init__(self, text: str, marks: Sequence[Mark]) -> None:
        self._content = text.encode()
        offsets = [0, *accumulate(len(character.encode()) for character in text)]
        self._marks = sorted((offsets[span.start], offsets[span.end], html) for span, html in marks)
        self._ends = [end for _, end, _ in self._marks]

    def marked(self, text: str, start: int, end: int, *, code: bool) -> str:
        """`text` is what the parser made of the bytes from `start` to `end`."""
        first = bisect_right(self._ends, start)
        if first == len(self._marks) or self._marks[first][0] >= end:
            return visible(text)
        if code:
            fence = end - start - len(self._content[start:end].lstrip(b"`"))
            start, end = start + fence, end - fence
        return "".join(self._pieces(first, start, end))

    def _pieces(self, first: int, start: int, end: int) -> Iterator[str]:
        for position in range(first, len(self._marks)):
            mark_start, mark_end, html = self._marks[position]
            if mark_start >= end:
                break
            if mark_start >= start:  # otherwise it began in an earlier piece of text, as `85\%` does
                yield visible(self._content[start:mark_start].decode())
                yield html
            start = mark_end
        yield visible(self._content[start:end].decode())
