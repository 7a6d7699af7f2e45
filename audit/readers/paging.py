"""Lets go of a file's lists and objects, and reads them again if a check asks for them.

Token ids, transcripts and test cases take up to ten times their size on disk once parsed, and few checks look at them.
The plain fields within them have columns of their own, which stay.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

from audit.errors import AuditError
from audit.evidence.location import shown
from audit.evidence.stored import ResultFile
from audit.watch import Stamp, stamp_of

_STAND_IN = [0] * 65


class Thinning:
    """Lets go of long lists of numbers while a file is still being read, and puts shorter ones in their place."""

    def __init__(self) -> None:
        self.keys: dict[str, set[str]] = defaultdict(set)
        """For each field of the rows, the keys within it whose lists were let go."""
        self._first_line = self._last_line = 0

    def thin(self, rows: Mapping[int, dict[str, Any]]) -> None:
        """`rows` are by their lines, in order."""
        for line, row in rows.items():
            for field, value in row.items():
                if type(value) in (dict, list):
                    self._thin(value, field, field, line)

    def _thin(self, value: dict[str, Any] | list[Any], key: str, field: str, line: int) -> None:
        if isinstance(value, dict):
            for name, member in value.items():
                if type(member) is list or type(member) is dict:
                    self._thin(member, name, field, line)
        elif value and type(value[0]) in (dict, list):
            for member in value:
                if type(member) in (dict, list):
                    self._thin(member, key, field, line)
        elif len(value) > len(_STAND_IN) and type(value[0]) in (int, float):
            value[:] = _STAND_IN
            self.keys[field].add(key)
            self._first_line, self._last_line = self._first_line or line, line

    def has_spoilt(self, file: ResultFile) -> bool:
        """Whether some were evidence: in summaries, in a header or footer, or as the scores of an item's samples."""
        if not self.keys or len(file.tables) != 1 or file.tables[0].roles.aggregated:
            return bool(self.keys)
        table = file.tables[0].table
        if not (table.lines and table.lines[0] <= self._first_line and self._last_line <= table.lines[-1]):
            return True
        opened = (column.steps for column in table.columns.values() if column.steps[-1] is None)
        return any(steps[-2] in self.keys.get(steps[0] or "", ()) for steps in opened)


class _PagedOut(Sequence[Any]):
    def __init__(self, file: Callable[[], ResultFile], table: int, column: str, size: int) -> None:
        self._file, self._table, self._column, self._size = file, table, column, size

    @property
    def _values(self) -> Sequence[Any]:
        return self._file().tables[self._table].table.columns[self._column].values

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, position: Any) -> Any:
        return self._values[position]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)


def page_out(
    file: ResultFile, read_again: Callable[[bool], ResultFile], stamp: Stamp, thinned: Collection[str]
) -> None:
    """`stamp` is the file's from before it was read. `read_again` is told whether it may thin the rows."""
    path = file.path

    @cache
    def again(thin: bool) -> ResultFile:
        if stamp_of(str(path)) != stamp:
            raise AuditError(f"{shown(path)} changed while it was being audited; run the command again")
        return read_again(thin)

    for position, rows in enumerate(file.tables):
        fields = dict(rows.table.fields)
        for name, column in rows.table.columns.items():
            if column.kind == "nested":
                column.values = _PagedOut(
                    partial(again, bool(thinned) and column.steps[0] not in thinned), position, name, len(column.values)
                )
                if len(column.steps) == 1:
                    fields[name] = column.values
        rows.table.fields = fields
