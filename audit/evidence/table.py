"""Stored rows, by column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np

from audit.errors import AuditError, UnreadableError
from audit.evidence import names
from audit.evidence.column import Column, Indexes, by_field, by_shared_field, keys_of, level_text
from audit.evidence.location import Location

Where = tuple[tuple[str, str], ...]
"""A filter: each named field has the given level."""

MANY_FIELDS = 1000
_MOST_GAPS = 20
"""For each stored value, in a table with many fields: every gap takes the memory of a value."""
_CODES_KEPT = 4_000_000
"""A grouping has a code for each row, and hundreds are tried. A large table keeps only the latest."""
_LEAST_GROUPINGS_KEPT = 12
_DENSE_CODES = 8
"""Up to this many possible codes for each row, a slot for each is cheaper than sorting."""


@dataclass(frozen=True, eq=False)
class Grouping:
    """The rows of a table, split by the levels of some fields."""

    columns: tuple[Column, ...]
    codes: Indexes
    """The group of each row."""
    first_rows: Indexes

    def __len__(self) -> int:
        return len(self.first_rows)

    @cached_property
    def memo(self) -> dict[object, Any]:
        """Results with a value for each group, which go when the grouping does."""
        return {}

    @cached_property
    def levels(self) -> list[tuple[str, ...]]:
        by_column = [
            [column.levels[code] for code in column.codes[self.first_rows].tolist()] for column in self.columns
        ]
        return list(zip(*by_column, strict=True)) if by_column else [()] * len(self)

    @cached_property
    def positions(self) -> dict[tuple[str, ...], int]:
        return {levels: position for position, levels in enumerate(self.levels)}

    @cached_property
    def sizes(self) -> Indexes:
        return np.bincount(self.codes)

    @cached_property
    def _sorted(self) -> tuple[Indexes, Indexes]:
        """The rows group by group, and where each group starts among them."""
        return np.argsort(self.codes, kind="stable"), np.concatenate(([0], self.sizes.cumsum()))

    def levels_of(self, position: int) -> tuple[str, ...]:
        """One entry of `levels`, without spelling out the others."""
        row = self.first_rows[position]
        return tuple(column.levels[column.codes[row]] for column in self.columns)

    def is_split_by(self, column: Column) -> bool:
        """Whether the column has several levels within some group."""
        if len(column.levels) > len(self):
            return True
        return bool(np.count_nonzero(column.codes.take(self.first_rows).take(self.codes) != column.codes))

    def members(self, position: int) -> Indexes:
        """One group's rows, at a cost that does not grow with the other groups."""
        rows, starts = self._sorted
        return rows[starts[position] : starts[position + 1]].copy()


def _ranked(codes: Indexes, possible: int) -> tuple[Indexes, Indexes]:
    """Each code's rank among those that occur, and where each first does."""
    if possible > _DENSE_CODES * len(codes):
        _, first, ranks = np.unique(codes, return_index=True, return_inverse=True)
        return ranks, first
    first = np.full(possible, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    used = first < len(codes)
    return (used.cumsum() - 1).take(codes), first[used]


class ItemTable:
    """A list of stored records. Locations are worked out on demand."""

    def __init__(
        self, location: Location, fields: Mapping[str, Sequence[Any]], lines: Sequence[int] | None = None
    ) -> None:
        """`lines` has each row's line, for formats with a record to a line; otherwise `location` points at a list."""
        self.location = location
        self.lines = lines
        self.row_keys: Sequence[str | int] | None = None
        """Each row's key or position, where `location` points at an object of rows or at more than the rows."""
        self.size = len(next(iter(fields.values()), ()))
        self.fields = fields
        self._groupings: dict[tuple[str, ...], Grouping] = {}
        self._group_counts: dict[tuple[str, ...], int] = {}
        self.memo: dict[object, Any] = {}
        """Results worked out from these rows, which live as long as the rows do."""

    @classmethod
    def from_records(
        cls, location: Location, records: Sequence[Mapping[str, Any]], lines: Sequence[int] | None = None
    ) -> ItemTable:
        if fields := by_shared_field(records):
            return cls(location, fields, lines)
        keys = keys_of(records)
        if len(keys) > MANY_FIELDS and len(keys) * len(records) > _MOST_GAPS * sum(map(len, records)):
            reason = f"its rows share too few of their {len(keys):,} field names; store an id as a value, not as a key"
            raise UnreadableError(location, reason)
        return cls(location, by_field(records, keys), lines)

    @property
    def name(self) -> str:
        """Where the rows are within their file; empty if they are the whole file."""
        return self.location.json_pointer[1:]

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Every field by name: `correct`, `greedy.correct`, `samples[].correct`."""
        tops = (Column((key,), values) for key, values in self.fields.items())
        return {column.name: column for top in tops for column in top.with_subfields()}

    def find(self, field: str) -> Column | None:
        """The column of that name, whatever its case and spacing."""
        return self.columns.get(field) or self._by_plain_name.get(names.plain(field))

    @cached_property
    def _by_plain_name(self) -> dict[str, Column]:
        return {names.plain(name): column for name, column in self.columns.items()}

    def column(self, field: str) -> Column:
        if found := self.find(field):
            return found
        offered = get_close_matches(field, self.columns, n=5) or list(self.columns)[:20]
        raise AuditError(f"{self.location} has no field `{field}`; it has {', '.join(offered)}")

    def grouped(self, fields: Sequence[str]) -> Grouping:
        fields = tuple(fields)
        if (grouping := self._groupings.pop(fields, None)) is None:
            grouping = self._group(fields)
            self._group_counts[fields] = len(grouping)
            if len(self._groupings) >= _LEAST_GROUPINGS_KEPT and len(self._groupings) * self.size > _CODES_KEPT:
                del self._groupings[next(iter(self._groupings))]
        self._groupings[fields] = grouping  # in order of last use
        return grouping

    def count_groups(self, fields: Sequence[str]) -> int:
        """The length of `grouped(fields)`, which is remembered for longer."""
        return self._group_counts.get(tuple(fields)) or len(self.grouped(fields))

    def _group(self, fields: tuple[str, ...]) -> Grouping:
        if not fields:
            return Grouping((), np.zeros(self.size, np.intp), np.zeros(min(self.size, 1), np.intp))
        coarser, column = self.grouped(fields[:-1]), self.column(fields[-1])
        if column.owners is not None:
            raise AuditError(f"{self.location}: `{column.name}` has several values in a row, so it cannot label rows")
        if len(coarser) == self.size:
            return Grouping((*coarser.columns, column), coarser.codes, coarser.first_rows)
        if len(coarser) == 1:  # levels are numbered as they appear
            first_rows = np.maximum.accumulate(column.codes).searchsorted(np.arange(len(column.levels)))
            return Grouping((*coarser.columns, column), column.codes, first_rows)
        combined = coarser.codes * len(column.levels) + column.codes
        return Grouping((*coarser.columns, column), *_ranked(combined, len(coarser) * len(column.levels)))

    def rows(self, where: Where = ()) -> Indexes:
        """The numbers of the rows that pass a filter."""
        grouping = self.grouped([field for field, _ in where])
        position = grouping.positions.get(tuple(level for _, level in where))
        return np.empty(0, np.intp) if position is None else grouping.members(position)

    def item_name(self, row: int, key: Sequence[str]) -> str:
        return "/".join(level_text(self.column(name).values[row]) for name in key)

    def locate(self, row: int, field: str | None = None, sample: int = 0) -> Location:
        """Where a row, or one of its values, is stored."""
        steps = self.column(field).steps if field else ()
        pointer = tuple(sample if step is None else step for step in steps)
        if self.lines is None:
            return self.location.child(self.row_keys[row] if self.row_keys else int(row), *pointer)
        return Location(self.location.path, self.lines[row], pointer=pointer)
