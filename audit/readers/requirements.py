"""Holds result files to the manifest's `[[requirements]]`: fields that they must record, and a JSON Schema."""

import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

lazy from jsonschema import Draft202012Validator, SchemaError
lazy from jsonschema.validators import validator_for
lazy from referencing import Registry
lazy from referencing.exceptions import Unresolvable

from audit.errors import AuditError
from audit.evidence import names
from audit.evidence.experiment import Experiment
from audit.evidence.location import Location, shown
from audit.evidence.manifest import matches
from audit.evidence.stored import ResultFile, Rows, Settings, find_setting
from audit.readers.reader import Source, format_suffix

_BLANK = (None, "")


class Violation(NamedTuple):
    location: Location
    rule: str
    """The same for every row that breaks the same part of a requirement."""
    problem: str


def find_violations(experiment: Experiment) -> dict[Path, list[Violation]]:
    found: dict[Path, list[Violation]] = {}
    for entry in experiment.manifest.requirements:
        schema = read_schema(experiment, entry)
        for file in experiment.files:
            name = experiment.relative(file.path)
            if matches(name, entry["path"]) and name != entry.get("schema"):
                violations = [*_missing_fields(file, entry.get("fields", ()))]
                violations += _schema_violations(file, schema) if schema else ()
                if violations:
                    found.setdefault(file.path, []).extend(violations)
    return found


def read_schema(experiment: Experiment, entry: Mapping[str, Any]) -> Any:
    """A requirement's schema, which is a table in the manifest or the name of a JSON file."""
    schema = entry.get("schema")
    if not isinstance(schema, str):
        return schema
    if (path := experiment.resolve(schema)) is None:
        raise AuditError(f"{shown(experiment.manifest.path or experiment.root)}: there is no schema {schema}")
    return Source(path).json


def _missing_fields(file: ResultFile, fields: list[str]) -> Iterator[Violation]:
    for field in fields:
        in_rows = bool(file.item_tables) and all(_rows_record(rows, field) for rows in file.item_tables)
        if not (in_rows or _is_set(file.settings, field)):
            yield Violation(Location(file.path), field, f"it records no `{field}`, which the manifest requires")


def _is_set(settings: Settings, field: str) -> bool:
    setting = settings.get(field) or find_setting(settings, field)
    return setting is not None and setting.value not in _BLANK


def _rows_record(rows: Rows, field: str) -> bool:
    columns = map(rows.table.find, names.SETTINGS.get(field, (field,)))
    filled = (column and all(value not in _BLANK for value in column.values) for column in columns)
    return _is_set(rows.settings, field) or any(filled)


def _schema_violations(file: ResultFile, schema: Any) -> list[Violation]:
    """The first place where each part of the schema is broken."""
    if file.empty and not Source(file.path).content.strip():
        return [Violation(Location(file.path), "empty", "it is empty, so it cannot satisfy the schema")]
    first: dict[str, Violation] = {}
    try:
        kind = validator_for(schema, Draft202012Validator) if isinstance(schema, dict) else Draft202012Validator
        kind.check_schema(schema)
        validator = kind(schema, registry=Registry())  # without a registry of its own, it would fetch a `$ref`
        for place, record in _records(file):
            for error in validator.iter_errors(record):
                rule = "/".join(map(str, error.absolute_schema_path))
                rule += f" {error.message}" if error.validator == "required" else ""
                problem = f"it breaks the schema at {error.json_path}: {textwrap.shorten(error.message, 200)}"
                first.setdefault(rule, Violation(place.child(*error.absolute_path), rule, problem))
    except SchemaError as error:
        raise AuditError(f"the schema for {shown(file.path)} is not a valid JSON Schema: {error.message}") from error
    except (Unresolvable, RecursionError) as error:
        raise AuditError(f"the schema for {shown(file.path)} has a `$ref` that cannot be followed in it") from error
    return list(first.values())


def _records(file: ResultFile) -> Iterator[tuple[Location, Any]]:
    """A JSON file is one record; in any other format, each line or row is."""
    source, suffix = Source(file.path), format_suffix(file.path)
    if suffix in (".jsonl", ".ndjson"):
        yield from ((Location(file.path, line), record) for line, record in source.json_lines.items())
    elif suffix == ".json":
        yield Location(file.path), source.json
    else:
        for table in (rows.table for rows in file.tables):
            columns = [column for column in table.columns.values() if column.owners is None]
            for row in range(table.size):
                yield table.locate(row), {column.name: column.values[row] for column in columns}
