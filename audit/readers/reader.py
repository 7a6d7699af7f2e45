"""The interface of a reader, and the choice of one for a file."""

import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import jiter

from audit import plugins
from audit.errors import UnreadableError
from audit.evidence.location import Location
from audit.evidence.stored import ResultFile
from audit.readers.content import decode, read_bytes, require_short_lines
from audit.readers.headroom import require_room, require_room_for
from audit.readers.paging import Thinning, page_out
from audit.watch import stamp_of

KEPT_WHOLE_BYTES = 32 << 20
"""Once an experiment's files add up to more, the nested values of further ones are paged out."""

_POSITION = re.compile(r"(.*) at line (\d+) column (\d+)", re.DOTALL)
_LINE = re.compile(rb"\S.*")
_BLOCK_BYTES = 1 << 18
_MAX_NESTING = 200
"""jiter's limit."""


class Source:
    """A file that readers are offered. It is read and parsed once, however many of them look at it."""

    def __init__(self, path: Path, library: Library | None = None) -> None:
        self.path = path
        self.library = library or Library()
        """The only way by which a reader may reach another file."""
        self.thinning: Thinning | None = None
        """With this, a large file of JSON Lines is thinned as it is read."""

    @cached_property
    def content(self) -> bytes:
        return read_bytes(self.path)

    @cached_property
    def text(self) -> str:
        return decode(self.path, self.content)

    @cached_property
    def json(self) -> Any:
        require_room_for(self.content)
        return self._parse(self.content, 1)

    @cached_property
    def document(self) -> Any:
        """The file as one JSON value, or None if it is no such thing. Readers recognise their formats by it."""
        try:
            return self.json if format_suffix(self.path) == ".json" or self.content.startswith(b"[") else None
        except UnreadableError:
            return None

    @cached_property
    def first_record(self) -> dict[str, Any]:
        """The first object of a list or of JSON Lines, or else an empty one."""
        if (found := self.document) is None:
            try:
                found = jiter.from_json(line[0], allow_inf_nan=True) if (line := _LINE.search(self.content)) else None
            except ValueError:
                return {}
        found = found[0] if isinstance(found, list) and found else found
        return found if isinstance(found, dict) else {}

    @cached_property
    def json_lines(self) -> dict[int, Any]:
        """The value on each line that is not blank, by line number."""
        return {number: value for block in self.json_blocks() for number, value in block.items()}

    def json_blocks(self) -> Iterator[dict[int, Any]]:
        """`json_lines` a part at a time, for a reader that need not hold them all."""
        require_short_lines(self.path, self.content)
        stream, first = io.BytesIO(self.content), 1
        while lines := stream.readlines(_BLOCK_BYTES):
            require_room(sum(map(len, lines)))
            yield {
                n: self._parse(line.removesuffix(b"\n"), n) for n, line in enumerate(lines, first) if not line.isspace()
            }
            first += len(lines)

    def thin(self, rows: dict[int, Any]) -> None:
        if self.thinning and len(self.content) > KEPT_WHOLE_BYTES:
            self.thinning.thin(rows)

    def require_objects(self) -> None:
        for line, record in self.json_lines.items():
            if not isinstance(record, dict):
                raise UnreadableError(Location(self.path, line, 1), "this line is not an object, as the others are")

    def _parse(self, content: bytes, first_line: int) -> Any:
        try:
            return jiter.from_json(content, allow_inf_nan=True, catch_duplicate_keys=True)
        except ValueError as error:
            if "duplicate key" in str(error):
                with suppress(ValueError, RecursionError):
                    json.loads(content, object_pairs_hook=_require_repeats_to_agree)
                    return jiter.from_json(content, allow_inf_nan=True)
            decode(self.path, self.content)
            found = _POSITION.fullmatch(str(error))
            problem, line, offset = (found[1], int(found[2]), int(found[3])) if found else (str(error), 1, 1)
            column = len(content.split(b"\n", line)[line - 1][:offset].decode(errors="ignore"))
            location = Location(self.path, first_line + line - 1, max(column, 1))
            raise UnreadableError(location, _in_plain_words(problem)) from error


def _require_repeats_to_agree(members: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(members)
    if any(record[key] is not value and record[key] != value for key, value in members):
        raise ValueError("a key has two values")
    return record


def _in_plain_words(problem: str) -> str:
    if problem.startswith("EOF"):
        return f"it is cut off ({problem})"
    if problem.startswith("recursion"):
        return f"it is nested deeper than the limit of {_MAX_NESTING} levels"
    if problem.startswith("Detected duplicate"):
        return f"an object repeats the {problem.removeprefix('Detected duplicate ')}, so one value would be lost"
    return f"it is not valid JSON: {problem}"


@dataclass(frozen=True)
class Reader:
    """Reads one format. Offer it through the entry-point group `claim_audit.readers`."""

    name: str
    suffixes: tuple[str, ...]
    read: Callable[[Source], ResultFile | None]
    """Returns None for a file that is not in its format. Raises UnreadableError for one that is damaged."""
    generic: bool = False
    """A generic reader takes any file with its suffix, so it is asked last."""


@lru_cache(maxsize=1 << 12)
def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def readers_for(path: Path) -> list[Reader]:
    return _readers_of(format_suffix(path))


@lru_cache(maxsize=1 << 8)
def _readers_of(suffix: str) -> list[Reader]:
    found = [reader for reader in plugins.installed("readers", Reader) if suffix in reader.suffixes]
    return sorted(found, key=lambda reader: reader.generic)


class Library:
    """The files of one experiment. It reads each once, and lets the reader of one file look at the others."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self._paths = frozenset(paths)
        self._sources: dict[Path, Source] = {}
        self._consulted: set[Path] = set()
        self._reading: set[Path] = set()
        self._files: dict[Path, ResultFile] = {}
        self._bytes_read = 0

    @cached_property
    def _by_folder(self) -> dict[Path, list[Path]]:
        by_folder = defaultdict(list)
        for path in sorted(self._paths):
            by_folder[path.parent].append(path)
        return by_folder

    def within(self, folder: Path) -> list[Path]:
        """The experiment's files that lie directly in a folder."""
        return self._by_folder.get(folder, [])

    def document(self, path: Path) -> Any:
        """Another file's JSON. None if it is not in the experiment, or is damaged, which its own reading reports."""
        if path not in self._paths:
            return None
        self._consulted.add(path)
        return self._sources.setdefault(path, Source(path, self)).document

    def companion(self, path: Path) -> ResultFile | None:
        """Another file's evidence. None as for `document`, and for a file that is itself waiting for this one."""
        try:
            return self.read(path) if path in self._paths and path not in self._reading else None
        except UnreadableError:
            return None

    def read(self, path: Path) -> ResultFile:
        if path not in self._files:
            self._reading.add(path)
            try:
                self._files[path] = self._read_within_memory(self._sources.setdefault(path, Source(path, self)))
            finally:
                self._reading.remove(path)
                if path not in self._consulted:  # its bytes and parsed rows are most of an audit's memory
                    del self._sources[path]
        return self._files[path]

    def _read_within_memory(self, source: Source) -> ResultFile:
        stamp = stamp_of(str(source.path))
        source.thinning = thinning = Thinning()
        file = _read(source)
        if thinning.has_spoilt(file):
            del file
            source.thinning = None
            file, thinning = _read(source), Thinning()
        self._bytes_read += len(source.content)
        if self._bytes_read > KEPT_WHOLE_BYTES and not file.harness:
            page_out(file, partial(_read_again, source.path, self._paths), stamp, thinning.keys)
        return file


def read_file(path: Path, around: Iterable[Path] = ()) -> ResultFile:
    """One file. Its reader may look at those `around` it."""
    return _read(Source(path, Library(around)))


def _read_again(path: Path, around: Iterable[Path], thin: bool) -> ResultFile:
    source = Source(path, Library(around))
    source.thinning = Thinning() if thin else None
    return _read(source)


def _read(source: Source) -> ResultFile:
    path = source.path
    readers = readers_for(path)
    try:
        if readers and (not source.content or source.content.isspace()):
            return ResultFile(path)
        for reader in readers:
            if result := reader.read(source):
                return result
    except MemoryError as error:
        error.__traceback__ = None  # its frames hold all that was parsed
        raise UnreadableError(Location(path), "there is not enough memory to read it") from error
    known = sorted({suffix for reader in plugins.installed("readers", Reader) for suffix in reader.suffixes})
    raise UnreadableError(Location(path), f"no reader knows this kind of file; there are readers for {' '.join(known)}")
