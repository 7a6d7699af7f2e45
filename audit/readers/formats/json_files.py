"""JSON and JSON Lines, in any arrangement."""

from array import array
from itertools import repeat
from typing import Any

from audit.errors import UnreadableError
from audit.evidence.location import Location
from audit.evidence.stored import ResultFile
from audit.evidence.table import MANY_FIELDS, ItemTable
from audit.readers.reader import Reader, Source
from audit.readers.structure import read_document, read_table


def _read_json(source: Source) -> ResultFile:
    try:
        return read_document(source.path, source.json)
    except UnreadableError as error:
        # Many scripts write a record to a line and still call the file `.json`.
        if "trailing characters" in error.reason and source.first_record:
            return _read_lines(source)
        raise


def _read_lines_or_list(source: Source) -> ResultFile:
    """And many write one list, and call the file `.jsonl`."""
    return _read_lines(source) if source.document is None else read_document(source.path, source.document)


def _read_lines(source: Source) -> ResultFile:
    if table := _table_by_blocks(source):
        return read_table(table)
    records = source.json_lines
    if not any(isinstance(record, dict) for record in records.values()):
        return ResultFile(source.path, unchecked=("its lines are not objects, so no field has a name",))
    source.require_objects()
    return read_table(ItemTable.from_records(Location(source.path), list(records.values()), list(records)))


def _table_by_blocks(source: Source) -> ItemTable | None:
    """Rows take several times the memory of their columns. None for a file that must be judged as a whole."""
    location, lines = Location(source.path), array("q")
    fields: dict[str, list[Any]] = {}
    for block in source.json_blocks():
        if not all(map(isinstance, block.values(), repeat(dict))):
            return None
        source.thin(block)
        added = ItemTable.from_records(location, list(block.values())).fields
        if len(fields.keys() | added.keys()) > MANY_FIELDS:
            return None
        fields |= {name: [None] * len(lines) for name in added if name not in fields}
        for name, values in fields.items():
            values.extend(added.get(name) or repeat(None, len(block)))
        lines.extend(block)
    return ItemTable(location, fields, lines) if lines else None


JSON = Reader("json", (".json",), _read_json, generic=True)
JSON_LINES = Reader("jsonl", (".jsonl", ".ndjson"), _read_lines_or_list, generic=True)
