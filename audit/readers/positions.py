"""Turns JSON pointers into lines and columns. Only the few values that a finding names pay for it."""

import json
import re
from bisect import bisect_right
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from audit.errors import UnreadableError
from audit.evidence.findings import Finding
from audit.evidence.location import Location, Pointer
from audit.readers.content import read_bytes

_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()
_BLOCK = 1 << 20


class JsonText:
    """JSON text, and where its values lie."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._members: dict[int, dict[str | int, tuple[int, int]]] = {}

    def skip(self, offset: int) -> int:
        between = _BETWEEN_VALUES.match(self.text, offset)
        return between.end() if between else offset

    def span(self, pointer: Pointer, line: int = 1) -> tuple[int, int]:
        """Where a value lies, within the record that starts on that line."""
        start = end = self.skip(self.line_starts[line - 1])
        for step in pointer:
            start, end = self.members(start)[step]
        return start, end

    def members(self, start: int) -> dict[str | int, tuple[int, int]]:
        """The span of each value in the object or array that opens at `start`."""
        if start not in self._members:
            spans: dict[str | int, tuple[int, int]] = {}
            offset = self.skip(start + 1)
            while self.text[start] in "{[" and self.text[offset] not in "}]":
                name: str | int = len(spans)
                if self.text[start] == "{":
                    name, offset = _DECODER.raw_decode(self.text, offset)
                    offset = self.skip(offset)
                spans[name] = offset, _DECODER.raw_decode(self.text, offset)[1]
                offset = self.skip(spans[name][1])
            self._members[start] = spans
        return self._members[start]


class _Content:
    """A file that findings point into. It may be huge, so no more of it is decoded than they need."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    @cached_property
    def _line_ends(self) -> NDArray[np.intp]:
        codes = np.frombuffer(self._content, np.uint8)
        blocks = (at + np.flatnonzero(codes[at : at + _BLOCK] == ord("\n")) for at in range(0, len(codes), _BLOCK))
        return np.concatenate([[-1], *blocks, [len(codes)]])

    def line(self, number: int) -> str:
        """Raises IndexError past the last line, and ValueError if it is no text."""
        return self._content[self._line_ends[number - 1] + 1 : self._line_ends[number]].decode()

    @cached_property
    def json(self) -> JsonText:
        return JsonText(self._content.decode())


@lru_cache(maxsize=2)
def _read(path: Path, _version: tuple[int, int]) -> _Content | None:
    try:
        return _Content(read_bytes(path))
    except UnreadableError:
        return None


def _content(path: Path) -> _Content | None:
    try:
        status = path.stat()
        return _read(path, (status.st_mtime_ns, status.st_size))
    except OSError:
        return None


def pinpoint(location: Location) -> Location:
    """The same location with the line, column and length of the value that its pointer names."""
    content = _content(location.path) if location.pointer and location.column is None else None
    if content is None:
        return location
    try:
        source = JsonText(content.line(location.line)) if location.line else content.json
        start, end = source.span(location.pointer)
    except LookupError, ValueError:  # the pointer names a CSV or Parquet column, or leads into JSON held in a string
        return location
    line = bisect_right(source.line_starts, start)
    length = len(source.text[start:end].partition("\n")[0])
    column = start - source.line_starts[line - 1] + 1
    return structs.replace(location, line=location.line or line, column=column, length=length)


def pinpointed(finding: Finding) -> Finding:
    related = tuple(replace(related, location=pinpoint(related.location)) for related in finding.related)
    return replace(finding, location=pinpoint(finding.location), related=related)


def source_line(location: Location) -> str | None:
    content = _content(location.path) if location.line else None
    try:
        return content.line(location.line).removesuffix("\r") if content and location.line else None
    except IndexError, ValueError:
        return None
