"""Sorts what a parsed document holds into tables of rows, summary values and settings."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from audit.evidence import names
from audit.evidence.column import level_text
from audit.evidence.location import Location
from audit.evidence.roles import Roles, infer_roles
from audit.evidence.stored import ResultFile, Rows, Setting, StoredValue
from audit.evidence.table import ItemTable, Where
from audit.readers.cells import number_in, typed
from audit.readers.columnar import ColumnTable, table_within
from audit.readers.margins import body_of, rows_of, total_label
from audit.readers.remarks import place_of, remarks_on

_MAX_LISTED_NUMBERS = 16
"""A longer list of numbers is a curve or token ids, not summary values."""
_MAX_SUMMARY_ROWS = 5000
_MAX_REMARKS = 5
_MAX_SETTING_DEPTH = 3
_MAX_SECTIONS = 1000
"""An object with more members is keyed by items, and what they hold are no settings."""
_MAX_HINT_LENGTH = 200
_LARGEST = 1e300
_TABLE_NAMES = names.vocabulary("rows records results items examples predictions details per_item per_task")
_NUMERIC_TEXT = re.compile(r"\s*[-+−]?\.?\d")
_FRACTION = re.compile(r"\s*(0|[1-9]\d*) ?/ ?([1-9]\d*)\s*")
_PERCENT_TOKENS = names.vocabulary("pct percent percentage")
_VERSION_TOKENS = names.vocabulary(
    "version versions env environment packages dependencies libraries requirements python torch pytorch cuda driver"
)
_IDENTIFIER_TOKENS = (
    names.ID_WORDS
    | names.CONDITIONS
    | names.vocabulary(
        "name date day timestamp created updated revision commit hash release schema section arxiv doi label"
    )
)
_ITEM_FIELDS = names.INPUTS.union(names.RESPONSES, names.GOLD)

Typing = Callable[[ItemTable], Mapping[str, Sequence[Any]]]


class _Place(Struct, frozen=True):
    """Where the walk is, and what it has passed on the way."""

    location: Location
    keys: tuple[str, ...] = ()
    labels: Where = ()
    hints: Where = ()
    counts: tuple[int, ...] = ()
    settings: Mapping[str, Setting] = {}
    in_row: bool = False


def read_document(path: Path, root: Any) -> ResultFile:
    """Evidence from one JSON value."""
    walk = _Walk()
    settings = settings_of(root, Location(path)) if isinstance(root, dict) else {}
    walk.visit(root, _Place(Location(path)))
    return walk.result(path, settings)


def read_table(table: ItemTable, typing: Typing | None = None) -> ResultFile:
    """Evidence from a file that is one table. `typing` turns its cells into values, where they are all text."""
    walk = _Walk()
    settings = walk.visit_framed_table(table, _Place(table.location), typing or _parse_numeric_strings)
    return walk.result(table.location.path, settings)


def settings_of(record: Mapping[str, Any], location: Location) -> dict[str, Setting]:
    settings: dict[str, Setting] = {}
    _gather_settings(record, location, (), settings)
    return settings


def _gather_settings(record: Mapping[str, Any], at: Location, steps: tuple[str, ...], into: dict[str, Setting]) -> None:
    prefix, pointer = "".join(f"{step}." for step in steps), (*at.pointer, *steps)
    for key, member in record.items():
        if isinstance(member, dict):
            if len(steps) + 1 < _MAX_SETTING_DEPTH and len(member) <= 100 and len(record) <= _MAX_SECTIONS:
                _gather_settings(member, at, (*steps, key), into)
        elif not isinstance(member, list) or (len(member) <= 64 and not _is_records(member)):
            into[prefix + key] = Setting(member, Location(at.path, at.line, at.column, at.length, (*pointer, key)))


def _with_typed_outcomes(table: ItemTable) -> Mapping[str, Sequence[Any]]:
    """Scripts that pass through CSV or `str` store outcomes as "True" and "0.5", and gaps as ""."""
    fields = dict(table.fields)
    for name, values in table.fields.items():
        if names.is_outcome(name) and str in (types := set(map(type, values))) and not types & {dict, list}:
            fields[name] = typed(name, ["" if value is None else str(value) for value in values])
    return fields


def _parse_stored_number(keys: Sequence[str], text: str) -> tuple[float, int | None] | None:
    """Return the number that the string `text` under `keys` spells, and its denominator if it is a fraction."""
    if len(text) >= 25 or not _NUMERIC_TEXT.match(text):
        return None
    key, tokens = keys[-1], names.split_words(keys[-1])
    is_metric = names.is_outcome(key) or names.counts_items(key)
    is_identifier = bool(_IDENTIFIER_TOKENS.intersection(tokens[-1:])) or any(map(_is_version_section, keys))
    if is_identifier and not is_metric:
        return None
    if fraction := _FRACTION.fullmatch(text):
        numerator, denominator = map(int, fraction.groups())
        return (numerator / denominator, denominator) if numerator <= denominator else None
    # The key gives the unit of `"accuracy_pct": "85%"`, so the value stays 85.
    number = number_in(text.rstrip("% ") if _PERCENT_TOKENS.intersection(tokens) else text)
    is_bare_integer = isinstance(number, int) and "%" not in text
    return None if number is None or (is_bare_integer and not is_metric) else (number, None)


def _is_version_section(key: str) -> bool:
    return not _VERSION_TOKENS.isdisjoint(names.split_words(key))


def _parse_numeric_strings(table: ItemTable) -> Mapping[str, Sequence[Any]]:
    """Return the fields of `table` with typed outcomes and, if its rows are not items, with numeric strings parsed."""
    fields = dict(_with_typed_outcomes(table))
    if table.size > _MAX_SUMMARY_ROWS or any(names.is_id(key) or names.plain(key) in _ITEM_FIELDS for key in fields):
        return fields
    for name, values in fields.items():
        if type(values[0]) is str and _parse_stored_number((name,), values[0]) and not _FRACTION.fullmatch(values[0]):
            parsed = [_parse_stored_number((name,), value) if type(value) is str else None for value in values]
            if all(number or value in (None, "") for number, value in zip(parsed, values, strict=True)):
                fields[name] = [number and number[0] for number in parsed]
    return fields


def _record(table: ItemTable, row: int) -> dict[str, Any]:
    return {name: values[row] for name, values in table.fields.items() if values[row] not in (None, "")}


def _part(table: ItemTable, rows: range, typing: Typing) -> ItemTable:
    whole = len(rows) == table.size
    lines = table.lines[rows.start : rows.stop] if table.lines else None
    part = ItemTable(table.location, table.fields if whole else rows_of(table.fields, rows), lines)
    part.row_keys = table.row_keys[rows.start : rows.stop] if table.row_keys else None if whole else rows
    part.fields = typing(part)
    return part


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(isinstance, value, repeat(dict)))


def _holds_table(value: Any, name: str = "", depth: int = 2) -> bool:
    """Whether there is a list of items within, as opposed to the samples or test cases of one item."""
    if isinstance(value, dict):
        return depth > 0 and any(_holds_table(member, key, depth - 1) for key, member in value.items())
    if not isinstance(value, list) or len(value) < 2 or not isinstance(value[0], dict):
        return False
    return name in _TABLE_NAMES or any(_is_item_id(key) for key in value[0])


def _is_item_id(key: str) -> bool:
    words = names.split_words(key)
    return words == ("id",) or (len(words) == 2 and words[0] in names.ITEM_NOUNS and words[1] in names.ID_WORDS)


def _are_keyed_items(record: Mapping[str, Any]) -> bool:
    """Whether an object maps item ids to rows, and not groups to their summaries."""
    rows = list(record.values())
    if len(rows) < 8 or not all(isinstance(row, dict) and row.keys() == rows[0].keys() for row in rows):
        return False
    if any(names.counts_items(key) for key in rows[0]) or _holds_table(rows[0]):
        return False
    return any(
        names.plain(key) in names.RESPONSES
        or _is_item_id(key)
        or (names.is_outcome(key) and _are_outcomes([row[key] for row in rows]))
        for key in rows[0]
    )


def _are_outcomes(values: Sequence[Any]) -> bool:
    """Rates of a few groups may all be 0.0 or 1.0 too."""
    return all(value in (0, 1, None) for value in values) and (type(values[0]) in (bool, int) or len(values) >= 20)


class _Walk:
    def __init__(self) -> None:
        self.tables: list[Rows] = []
        self.values: list[StoredValue] = []
        self.unchecked: list[str] = []

    def result(self, path: Path, settings: Mapping[str, Setting]) -> ResultFile:
        unchecked = self.unchecked[:_MAX_REMARKS]
        if len(self.unchecked) > _MAX_REMARKS:
            unchecked.append(f"{len(self.unchecked) - _MAX_REMARKS:,} more of its parts are left out in such ways")
        return ResultFile(path, tuple(self.tables), tuple(self.values), settings, unchecked=tuple(unchecked))

    def visit(self, value: Any, place: _Place) -> None:
        if isinstance(value, dict):
            self._visit_object(value, place)
        elif _is_records(value):
            self._visit_records(value, place)
        elif isinstance(value, list):
            self._visit_list(value, place)

    def _visit_list(self, members: Sequence[Any], place: _Place) -> None:
        if len(members) <= _MAX_LISTED_NUMBERS:
            self._visit_members(enumerate(members), place)
        elif 2 * sum(isinstance(member, dict) for member in members[:100]) > min(len(members), 100):
            stray = place.location.child(next(at for at, member in enumerate(members) if not isinstance(member, dict)))
            self.unchecked.append(
                f"a list of rows is not read: {stray.json_pointer} is not an object, as the others are"
            )
        elif not place.keys:
            self.unchecked.append("it is a list of bare values, so no field has a name")

    def _visit_object(self, record: Mapping[str, Any], place: _Place) -> None:
        counts: dict[int, None] = {}
        hints, nested = [], []
        for key, value in record.items():
            kind = type(value)
            if kind is int:
                if value > 0 and names.counts_items(key):
                    counts[value] = None
                if names.is_axis(key):
                    hints.append((key, str(value)))
            elif kind is str:
                if 0 < len(value) <= _MAX_HINT_LENGTH:
                    hints.append((key, value))
            elif kind is dict or kind is list:
                nested.append(value)
        if len(nested) == len(record) and _are_keyed_items(record):
            self._visit_keyed_items(record, place)
            return
        within = table_within(record, place.location) if nested and not place.in_row else None
        place = structs.replace(place, counts=tuple(counts), hints=(*place.hints, *hints) if hints else place.hints)
        if within or (nested and (not place.keys or any(map(_is_records, nested)))):  # only tables use settings
            place = structs.replace(place, settings={**place.settings, **settings_of(record, place.location)})
        if within:
            table, used = within
            table.fields = _with_typed_outcomes(table)
            self._visit_table(table, infer_roles(table), place)
            record = {key: member for key, member in record.items() if key not in used}
        self._visit_members(record.items(), place)

    def _visit_keyed_items(self, record: Mapping[str, Any], place: _Place) -> None:
        label = names.ROW_LABELS if all(map(str.isdigit, record)) else "id"
        table = ItemTable.from_records(place.location, [{label: key, **row} for key, row in record.items()])
        table.row_keys = list(record)
        self.visit_framed_table(table, place, _with_typed_outcomes)

    def _visit_members(self, members: Iterable[tuple[str | int, Any]], place: _Place) -> None:
        at, keys, labels, hints, counts = place.location, place.keys, place.labels, place.hints, place.counts
        path, line, pointer = at.path, at.line, at.pointer
        for step, member in members:
            denominator = None
            if type(member) is str:
                member, denominator = _parse_stored_number((*keys, str(step)), member) or (None, None)
            kind = type(member)
            if kind is float or kind is int:
                if -_LARGEST < member < _LARGEST:
                    location = Location(path, line, None, 0, (*pointer, step))
                    own_counts = (denominator,) if denominator else counts
                    self.values.append(StoredValue(location, member, (*keys, str(step)), labels, hints, own_counts))
                    if denominator:  # a write-up may quote the numerator alone
                        count_keys, numerator = (*keys, str(step), "count"), round(member * denominator)
                        self.values.append(StoredValue(location, numerator, count_keys, labels, hints, own_counts))
            elif kind is dict or kind is list:
                self.visit(member, structs.replace(place, location=at.child(step), keys=(*keys, str(step))))

    def _visit_records(self, records: Sequence[Mapping[str, Any]], place: _Place) -> None:
        if any(map(_is_item_id, records[0])) or not _holds_table(records[0]):
            self.visit_framed_table(ItemTable.from_records(place.location, records), place, _parse_numeric_strings)
            return
        for index, record in enumerate(records):  # one record for each arm, with its rows inside
            named = [(key, value) for key, value in record.items() if isinstance(value, str)]
            named = [pair for pair in named if names.plain(pair[0]) in names.CONDITIONS | {"name"}] or named[:1]
            labels = (*place.labels, *(named or [("position", str(index))]))
            self._visit_object(record, structs.replace(place, location=place.location.child(index), labels=labels))

    def visit_framed_table(self, table: ItemTable, place: _Place, typing: Typing) -> dict[str, Setting]:
        """Items may have rows of settings or totals above and below them. Returns those settings."""
        settings: dict[str, Setting] = {}
        if not table.size:
            return settings
        rows = body_of(table.fields)
        body = _part(table, rows, typing)
        roles = infer_roles(body)
        if len(rows) < table.size and (roles.aggregated or not (roles.outcomes or roles.response)):
            body = _part(table, rows := range(table.size), typing)  # among summaries, a total is one more
            roles = infer_roles(body)
        for row in (*range(rows.start), *range(rows.stop, table.size)):
            record, location = _record(_part(table, range(row, row + 1), typing), 0), table.locate(row)
            label = total_label(record)
            kind = f"the row `{label}`" if label else "a row without an item's fields"
            self.unchecked.append(f"{place_of(table, row)} is {kind}, and is not counted as an item")
            settings |= {} if label else settings_of(record, location)
            self._visit_object(
                record, structs.replace(place, location=location, keys=(*place.keys, label or "summary"))
            )
        self._visit_table(body, roles, structs.replace(place, settings={**place.settings, **settings}))
        return settings

    def _visit_table(self, table: ItemTable, roles: Roles, place: _Place) -> None:
        self.tables.append(Rows(table, roles, place.settings, place.labels))
        if not roles.aggregated:
            self.unchecked += remarks_on(table, roles)
        elif table.size > _MAX_SUMMARY_ROWS:
            self.unchecked.append(
                f"its {table.size:,} rows look like summaries, which are not read past {_MAX_SUMMARY_ROWS:,} rows"
            )
        else:
            self._visit_summaries(table, roles, structs.replace(place, in_row=True))

    def _visit_summaries(self, table: ItemTable, roles: Roles, place: _Place) -> None:
        key = [table.column(name) for name in roles.key]
        tops = [column for column in table.columns.values() if len(column.steps) == 1]
        tops = [column for column in tops if column not in key and column.name != names.ROW_LABELS]
        for row in range(table.size):
            labels = (*place.labels, *[(column.name, level_text(column.values[row])) for column in key])
            record = {column.name: column.values[row] for column in tops}
            known = len(self.values)
            self._visit_object(record, structs.replace(place, location=table.locate(row), labels=labels))
            if isinstance(table, ColumnTable):
                self.values[known:] = [
                    replace(value, location=table.locate(row, value.keys[len(place.keys)]))
                    for value in self.values[known:]
                ]
