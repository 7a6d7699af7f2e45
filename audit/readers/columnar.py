"""Tables that JSON holds by column, or as a header and lists of values, as pandas and `datasets` write them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from audit.evidence import names
from audit.evidence.location import Location, Pointer
from audit.evidence.table import ItemTable

_LEAST_ITEMS = 8


class ColumnTable(ItemTable):
    def __init__(
        self, location: Location, fields: Mapping[str, Sequence[Any]], pointer: Callable[[int, str], Pointer]
    ) -> None:
        super().__init__(location, fields)
        self._pointer = pointer

    def locate(self, row: int, field: str | None = None, sample: int = 0) -> Location:
        """A row is not stored in one place, so its first value stands for it."""
        top, *steps = self.column(field).steps if field else (next(iter(self.fields)),)
        inner = (sample if step is None else step for step in steps)
        return self.location.child(*self._pointer(int(row), str(top)), *inner)


def table_within(record: Mapping[str, Any], location: Location) -> tuple[ItemTable, set[str]] | None:
    """The table that some of an object's members make up, and the keys of those members."""
    return _split(record, location) or _lists(record, location) or _objects(record, location)


def _split(record: Mapping[str, Any], location: Location) -> tuple[ItemTable, set[str]] | None:
    header, rows, index = record.get("columns"), record.get("data"), record.get("index")
    if not (isinstance(header, list) and isinstance(rows, list) and header and rows):
        return None
    position = {str(name): at for at, name in enumerate(header)}
    if len(position) < len(header) or not all(isinstance(row, list) and len(row) == len(header) for row in rows):
        return None
    fields = {name: [row[at] for row in rows] for name, at in position.items()}
    if isinstance(index, list) and len(index) == len(rows):
        fields.setdefault(names.ROW_LABELS, index)
    table = ColumnTable(
        location, fields, lambda row, name: ("data", row, position[name]) if name in position else ("index", row)
    )
    return table, {"columns", "data", "index"}


def _lists(record: Mapping[str, Any], location: Location) -> tuple[ItemTable, set[str]] | None:
    lists = {name: values for name, values in record.items() if isinstance(values, list) and len(values) > 1}
    size = next((len(values) for name, values in lists.items() if _are_outcomes(name, values)), 0)
    size = size or next((len(values) for name, values in lists.items() if _are_ids(name, values)), 0)
    fields = {name: values for name, values in lists.items() if len(values) == size and not isinstance(values[0], dict)}
    if not _are_items(fields):
        return None
    return ColumnTable(location, fields, lambda row, name: (name, row)), set(fields)


def _objects(record: Mapping[str, Any], location: Location) -> tuple[ItemTable, set[str]] | None:
    first = next(iter(record.values()), None)
    if not isinstance(first, dict) or len(first) < 2 or isinstance(next(iter(first.values())), dict):
        return None
    if not all(isinstance(column, dict) and column.keys() == first.keys() for column in record.values()):
        return None
    keys = list(first)
    fields = {name: [column[key] for key in keys] for name, column in record.items()}
    numbered = all(any(map(str.isdigit, key)) for key in keys)
    labelled = all(map(str.isdigit, keys)) and any(isinstance(values[0], str) for values in fields.values())
    arms = numbered and len(keys) >= _LEAST_ITEMS and all(map(_are_flags, fields.values()))
    if not (labelled or arms or _are_items(fields)):
        return None
    table = ColumnTable(location, {**fields, names.ROW_LABELS: keys}, lambda row, name: (_or(name, record), keys[row]))
    return table, set(record)


def _or(name: str, record: Mapping[str, Any]) -> str:
    """The row labels are the keys of every column."""
    return name if name in record else next(iter(record))


def _are_items(fields: Mapping[str, Sequence[Any]]) -> bool:
    """A curve of accuracy by step, or a list of the ids that were used, is no table of items."""
    if any(_are_outcomes(name, values) for name, values in fields.items()):
        return True
    scored = (names.SUCCESS.intersection(names.split_words(name)) or _are_flags(v) for name, v in fields.items())
    return len(fields) > 1 and any(_are_ids(name, values) for name, values in fields.items()) and any(scored)


def _are_ids(name: str, values: Sequence[Any]) -> bool:
    return names.is_id(name.removesuffix("s")) and isinstance(values[0], str | int)


def _are_outcomes(name: str, values: Sequence[Any]) -> bool:
    named = len(values) >= _LEAST_ITEMS and names.SUCCESS.intersection(names.split_words(name))
    return bool(named) and _are_flags(values) and any(isinstance(v, bool) or v != values[0] for v in values)


def _are_flags(values: Sequence[Any]) -> bool:
    return all(value in (0, 1, None) or value != value for value in values)
