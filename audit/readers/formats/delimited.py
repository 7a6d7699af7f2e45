"""CSV and TSV, as scripts and spreadsheets save them."""

import codecs
import csv
import io
import re
from array import array
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from audit.errors import UnreadableError
from audit.evidence import names
from audit.evidence.location import Location
from audit.evidence.stored import ResultFile
from audit.evidence.table import ItemTable
from audit.readers.cells import AmbiguousNumberError, number_in, typed_columns
from audit.readers.content import MAX_BYTES, decode, require_short_lines
from audit.readers.reader import Reader, Source
from audit.readers.structure import read_table

_SEPARATORS = ",\t;|"
_OPENING_ROWS = 30
_MAX_COLUMNS = 20_000
_BLOCK_BYTES = 1 << 20
_BLOCK_ROWS = 10_000

_Row = tuple[list[str], int]
"""The cells of a row that is not blank, and the line on which it starts."""


class _Grid:
    """Cells by column. A file is added a block at a time, so that only its cells are ever held whole."""

    def __init__(self, header: list[str], line: int) -> None:
        self.header, self.header_line = header, line
        self.columns: list[list[str]] = [[] for _ in header]
        self.lines = array("q")

    def add(self, columns: Iterable[Sequence[str]], lines: Iterable[int]) -> None:
        for kept, cells in zip(self.columns, columns, strict=True):
            shared: dict[str, str] = {}  # equal cells become one object
            kept += map(shared.setdefault, cells, cells, strict=True) if _repeats(cells) else cells
        self.lines.extend(lines)


def _repeats(cells: Sequence[str]) -> bool:
    sample = cells[:_OPENING_ROWS]
    return len(set(sample)) < len(sample)


def _read(source: Source) -> ResultFile:
    require_short_lines(source.path, source.content)
    csv.field_size_limit(MAX_BYTES - 1)
    try:
        opening = codecs.utf_8_decode(source.content[: 1 << 18])[0]
        separator = max(_SEPARATORS, key=partial(_regularity, opening))
        grid = _plain_grid(source.content, separator) or _any_grid(source, separator)
    except UnicodeDecodeError:
        decode(source.path, source.content)  # it names the line
        raise
    header, columns, place = grid.header, grid.columns, Location(source.path, grid.header_line)
    if not grid.lines:
        return ResultFile(source.path, unchecked=("it has no rows under its header",))
    if len(header) > _MAX_COLUMNS:
        raise UnreadableError(place, f"it has more than the limit of {_MAX_COLUMNS:,} columns")
    if all(number_in(name) is not None for name in header[1:]) and _repeats_a_row(header, columns):
        return ResultFile(source.path, unchecked=("it has no header, so no column has a name",))
    fields: dict[str, list[str]] = {}
    for position, (name, cells) in enumerate(zip(map(str.strip, header), columns, strict=True)):
        if name in fields:
            raise UnreadableError(place, f"two columns are called `{name}`")
        if name or any(cells):
            unnamed = names.ROW_LABELS if position == 0 and names.ROW_LABELS not in header else f"column {position + 1}"
            fields[name or unnamed] = cells
    return read_table(ItemTable(Location(source.path), fields, grid.lines), partial(_typed, separator))


def _repeats_a_row(header: list[str], columns: list[list[str]]) -> bool:
    """Columns may be called 1, 2 and 4, but then their cells are other numbers."""
    return len(header) > 1 and any(name in cells for name, cells in zip(header[1:], columns[1:], strict=True))


def _typed(separator: str, table: ItemTable) -> dict[str, Sequence[Any]]:
    try:
        return typed_columns(table.fields, separator)
    except AmbiguousNumberError as error:
        raise UnreadableError(table.locate(error.row), str(error)) from error


def _any_grid(source: Source, separator: str) -> _Grid:
    try:
        if separator == "\t" and b'"' in source.content:  # before any row is judged by its width
            deque(_quoted_rows(source, separator), maxlen=0)
        return _grid(source, _quoted_rows(source, separator))
    except csv.Error:  # in a TSV that a script joined with tabs, quotation marks are part of the text
        numbered = ((text.removesuffix("\n").removesuffix("\r"), n) for n, text in enumerate(_lines(source, "\n"), 1))
        return _grid(source, ((text.split("\t"), line) for text, line in numbered if text.strip()))


def _grid(source: Source, rows: Iterator[_Row]) -> _Grid:
    block = list(islice(rows, _BLOCK_ROWS))
    if block and block[0][0][0].startswith("```"):  # pasted from a chat or a README
        block += rows
        block = block[1:-1] if len(block) > 2 and block[-1][0] == ["```"] else block
    start = _header_position([row for row, _ in block[:_OPENING_ROWS]])
    if len(block) <= start + 1:
        return _Grid([], 1)
    (header, line), block = block[start], block[start + 1 :]
    header = [name.strip() for name in header]
    if all(len(row) == len(header) + 1 and row[-1] for row, _ in block):  # R gives its row names no heading
        header.insert(0, "")
    grid = _Grid(header, line)
    while block:
        body, lines = zip(*block, strict=True)
        block = list(islice(rows, _BLOCK_ROWS))
        _require_full_rows(source, header, body, lines, last=not block)
        grid.add(islice(zip(*body, strict=False), len(header)), lines)
    return grid


def _plain_grid(content: bytes, separator: str) -> _Grid | None:
    """The same as `_grid`, several times faster, for a file with full rows and nothing quoted, padded or blank."""
    if b'"' in content or f"{separator} ".encode() in content:
        return None
    grid = None
    for block in _blocks(content):
        text = "\n" + block.replace("\r\n", "\n").removesuffix("\n")
        if "\r" in text or re.search(rf"\n(?:[\s{separator}]|$)", text):
            return None
        # With a line break kept as a cell of its own, every row is as wide as the first if the breaks line up.
        breaks, cells = text.count("\n"), text.replace("\n", f"{separator}\n{separator}").split(separator)
        step = len(grid.header) + 1 if grid else (len(cells) - 1) // breaks
        if len(cells) != breaks * step + 1 or cells[1::step].count("\n") != breaks:
            return None
        if grid is None:
            grid, cells, breaks = _Grid(cells[2 : step + 1], 1), cells[step:], breaks - 1
            if not all(map(str.strip, grid.header)):
                return None
        line = len(grid.lines) + 2
        grid.add((cells[start::step] for start in range(2, step + 1)), range(line, line + breaks))
    return grid


def _blocks(content: bytes) -> Iterator[str]:
    """Whole lines, without the empty ones at the end."""
    start, stop = 0, len(content)
    while content.endswith(b"\n", 0, stop):
        stop -= 1 + content.endswith(b"\r\n", 0, stop)
    while start < stop:
        end = content.find(b"\n", start + _BLOCK_BYTES, stop) + 1 or stop
        yield content[start:end].decode()
        start = end


def _regularity(opening: str, separator: str) -> tuple[int, int]:
    """How many of the opening rows this separator splits into the same number of cells, and that number."""
    if separator not in opening:
        return 0, 0
    rows = csv.reader(io.StringIO(opening, newline=""), delimiter=separator)
    widths = Counter(len(row) for row in islice(rows, _OPENING_ROWS) if len(row) > 1)
    return max(((rows, width) for width, rows in widths.items()), default=(0, 0))


def _lines(source: Source, newline: str) -> Iterator[str]:
    # A StringIO would hold four bytes for each character.
    return io.TextIOWrapper(io.BytesIO(source.content), encoding="utf-8", newline=newline)


def _quoted_rows(source: Source, separator: str) -> Iterator[_Row]:
    """Raises csv.Error only for a TSV."""
    reader = csv.reader(_lines(source, ""), delimiter=separator, strict=True, skipinitialspace=separator != "\t")
    line = 1
    try:
        for row in reader:
            if row and (row[0].strip() or any(map(str.strip, row))):
                yield row, line
            line = reader.line_num + 1
    except csv.Error as error:
        if separator == "\t":
            raise
        reason = f"the row that starts here is cut off or wrongly quoted ({error})"
        raise UnreadableError(Location(source.path, line), reason) from error


def _header_position(opening: list[list[str]]) -> int:
    """The first row that is not a title or a comment above the table."""
    width = max(Counter(map(len, opening)).items(), key=lambda entry: entry[::-1], default=(0, 0))[0]
    filled = [sum(bool(cell.strip()) for cell in row) for row in opening]
    for position, row in enumerate(opening):
        if (
            len(row) >= width - 1
            and filled[position] * 2 > max(filled)
            and not (row[0][:1] == "#" and len(row) != width)
        ):
            return position
    return 0


def _require_full_rows(
    source: Source, header: list[str], body: Sequence[list[str]], lines: Sequence[int], *, last: bool
) -> None:
    if set(map(len, body)) == {len(header)}:
        return
    named = max(position + 1 for position, name in enumerate(header) if name)
    for row, line in zip(body, lines, strict=True):
        if len(row) < named or any(row[len(header) :]):
            cut = "it is cut off: " if last and row is body[-1] and len(row) < named else ""
            reason = f"{cut}this row has {len(row)} cells, and the header has {len(header)}"
            raise UnreadableError(Location(source.path, line), reason)
        row.extend([""] * (len(header) - len(row)))


DELIMITED = Reader("csv", (".csv", ".tsv"), _read, generic=True)
