"""Where a value was stored."""

import os
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

Pointer = tuple[str | int, ...]


class Location(Struct, frozen=True, gc=False):
    """A file, and within it a text span or a JSON pointer.

    Lines and columns count from 1, columns in characters. With both a line and a pointer, the pointer starts at
    the record on that line. `audit.readers.positions.pinpoint` turns a pointer into a span.
    """

    path: Path
    line: int | None = None
    column: int | None = None
    length: int = 0
    pointer: Pointer = ()

    def child(self, *steps: str | int) -> Location:
        return Location(self.path, self.line, self.column, self.length, (*self.pointer, *steps))

    @property
    def start(self) -> Location:
        """Without its length, so that spans which begin at one place are equal."""
        return Location(self.path, self.line, self.column, 0, self.pointer)

    @property
    def json_pointer(self) -> str:
        return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in self.pointer)

    def __str__(self) -> str:
        return ":".join([shown(self.path), *(str(part) for part in (self.line, self.column) if part)])


def shown(path: Path, start: Path | None = None) -> str:
    """A path as every output spells it: relative to the working directory, with forward slashes."""
    return _relative(path, start or os.getcwd())  # noqa: PTH109 - a new Path costs more than the rest


@lru_cache(maxsize=1 << 12)
def _relative(path: Path, start: Path | str) -> str:
    return Path(os.path.relpath(path, start)).as_posix()
