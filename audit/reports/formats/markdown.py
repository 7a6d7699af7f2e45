"""Reads Markdown into a Document."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyromark

from audit.reports.document import Document, Passage, Span, Table
lazy from audit.reports.formats.model_card import model_index_tables

_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_YAML_STYLE_METADATA_BLOCKS
)
_SILENT = {"CodeBlock", "Strikethrough", "MetadataBlock", "Image"}
"""Nothing in these is claimed: a struck-out number has been withdrawn."""
_BLOCKS = {"Paragraph", "Heading", "Item", "List", "Table", "BlockQuote", "CodeBlock", "HtmlBlock"}
_NAME_IN_CODE = re.compile(r"[^\W\d]{3}|[({]")


@dataclass
class _List:
    start: int
    lead: str


def read_markdown(path: Path, text: str) -> Document:
    content = text.encode()
    # The parser counts bytes, and every place that we report counts characters.
    starts_character = (np.frombuffer(content, np.uint8) & 0xC0) != 0x80
    characters = range(len(text) + 1) if len(content) == len(text) else [0, *np.cumsum(starts_character).tolist()]
    builder = _Builder(path, text)
    for event, place in pyromark.events_with_range(text, options=_OPTIONS):
        if isinstance(event, dict):
            ((kind, detail),) = event.items()
            builder.take(kind, detail, Span(characters[place["start"]], characters[place["end"]]))
    return Document(path, "".join(builder.visible), builder.tables, builder.passages, builder.code, builder.comments)


class _Builder:
    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text = path, text
        self.comments: list[tuple[Span, str]] = []
        self.visible = list(re.sub(r"[^\n]", " ", text))
        self.tables: list[Table] = []
        self.passages: list[Passage] = []
        self.code: list[Span] = []
        self._headings: dict[str, str] = {}
        self._lists: list[_List] = []
        self._open: Span | None = None
        self._previous = ""
        self._silent = self._quoting = 0
        self._in_table = False

    def take(self, kind: str, detail: Any, span: Span) -> None:
        if kind in ("Text", "Code") and not self._silent:
            self._show(span, code=kind == "Code")
        elif kind == "InlineHtml" and detail.startswith("<!--"):
            self.comments.append((span, detail.removeprefix("<!--").removesuffix("-->").strip()))
        elif kind in ("Start", "End"):
            tag = detail if isinstance(detail, str) else next(iter(detail))
            if tag == "MetadataBlock" and kind == "Start" and "model-index" in self._text[slice(*span)]:
                self._read_model_index(span)
            if tag in _BLOCKS:
                self._close_passage()
            if tag == "BlockQuote":
                self._quoting += 1 if kind == "Start" else -1
            elif tag in _SILENT:
                self._silent += 1 if kind == "Start" else -1
            elif kind == "Start":
                self._start(tag, span)
            else:
                self._end(tag, detail)

    def _read_model_index(self, front_matter: Span) -> None:
        for table in model_index_tables(self._path, self._text, front_matter):
            self.tables.append(table)
            for cell in (cell for row in table.rows for cell in row):
                self.visible[cell.start : cell.end] = self._text[cell.start : cell.end]

    def _show(self, span: Span, *, code: bool) -> None:
        shown = self._text[span.start : span.end]
        self.visible[span.start : span.end] = shown.replace("`", " ") if code else shown
        if code and _NAME_IN_CODE.search(shown):
            self.code.append(span)
        if not self._in_table:
            self._open = Span(self._open.start if self._open else span.start, span.end)

    def _start(self, tag: str, span: Span) -> None:
        if tag == "Table":
            self._in_table = True
            self.tables.append(Table([], tuple(self._headings.values()), self._previous))
        elif tag in ("TableHead", "TableRow"):
            self.tables[-1].rows.append([])
        elif tag == "TableCell":
            self.tables[-1].rows[-1].append(span)
        elif tag == "List":
            opens_list = self._lists or self._previous.rstrip().endswith(":")
            above = self._lists[-1].lead + " " if self._lists else ""
            self._lists.append(_List(span.start, above + self._previous if opens_list else ""))

    def _end(self, tag: str, detail: Any) -> None:
        if tag == "Table":
            self._in_table, self._previous = False, ""
        elif tag == "List":
            self._lists.pop()
            self._previous = ""
        elif tag == "Heading":
            level = detail["Heading"]
            outer = {other: title for other, title in self._headings.items() if other < level}
            self._headings, self._previous = {**outer, level: self._previous}, ""

    def _close_passage(self) -> None:
        if self._open:
            passage = Passage(self._open, tuple(self._headings.values()), quoted=self._quoting > 0)
            if self._lists:
                passage = replace(passage, lead=self._lists[-1].lead, list_start=self._lists[-1].start)
            self.passages.append(passage)
            self._previous, self._open = "".join(self.visible[self._open.start : self._open.end]), None
