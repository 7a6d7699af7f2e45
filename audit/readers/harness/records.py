"""Turns a harness's own records into the tables and settings that every check reads.

Fields get the same names in every harness: `prompt` (the exact text that the model continued) or `messages` (a chat,
before its template), `response`, `extracted`, `target`, `choices`, `loglikelihoods`, `finish_reason` and `errored`.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from audit.evidence import names
from audit.evidence.location import Location, Pointer
from audit.evidence.roles import Roles
from audit.evidence.stored import ResultFile, Setting, Settings, find_setting
from audit.evidence.table import ItemTable, Where
from audit.readers.reader import Source

Read = Callable[[Source], ResultFile | None]
Fields = dict[str, list[Any]]


class RenamedTable(ItemTable):
    """A table whose fields were gathered from all over each record. It still locates a value where it is stored."""

    def __init__(
        self,
        location: Location,
        fields: Fields,
        place: Callable[[int, int], Location],
        pointers: Mapping[str, Pointer],
    ) -> None:
        """`place` finds the record of a row and a sample. A field that has no pointer is located at its record."""
        held = {name: values for name, values in fields.items() if any(value is not None for value in values)}
        super().__init__(location, held)
        self._place, self._pointers = place, pointers

    def locate(self, row: int, field: str | None = None, sample: int = 0) -> Location:
        pointer = self._pointers.get(self.column(field).steps[0] or "", ()) if field else ()
        return self._place(int(row), sample).child(*pointer)


def understood(harness: str) -> Callable[[Read], Read]:
    """Harnesses and their forks change their layouts. One that is new to us is unchecked, and no damaged file."""

    def decorate(read: Read) -> Read:
        @functools.wraps(read)
        def guarded(source: Source) -> ResultFile | None:
            try:
                return read(source)
            except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
                reason = f"it looks like {harness} output, in a layout that is not known ({error!r:.100})"
                return ResultFile(source.path, harness=harness, unchecked=(reason,))

        return guarded

    return decorate


def has_keys(record: Any, *keys: str) -> bool:
    return isinstance(record, dict) and all(key in record for key in keys)


def verdict(value: Any) -> bool:
    """`bool` would take the text "false" for a pass."""
    if value not in (True, False):
        raise ValueError(f"{value!r} is neither true nor false")
    return bool(value)


def dig(value: Any, *steps: str | int) -> Any:
    """The value that these keys and positions lead to, or None."""
    try:
        for step in steps:
            value = value[step]
    except LookupError, TypeError:
        return None
    return value


def descriptive_fields(items: Sequence[Any], prefix: str) -> Fields:
    """Of a data set's own fields, those that sort the items into kinds or hold their question."""
    first = items[0] if isinstance(items[0], dict) else {}
    wanted = [key for key, value in first.items() if isinstance(value, str | int) and _describes(key)]
    return {f"{prefix}.{key}": [dig(item, key) for item in items] for key in wanted}


def _describes(key: str) -> bool:
    return names.plain(key) in ("question", "problem") or names.plain(key).rpartition("_")[2] in names.GROUPS


def roles_for(
    table: ItemTable,
    key: str | None,
    outcomes: Iterable[str],
    *,
    conditions: Sequence[str] = (),
    samples: Sequence[str] = (),
    scorer: str | None = None,
) -> Roles:
    """A field that is the same in all rows is no condition, sample number or group."""
    columns = table.columns

    def varying(fields: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in fields if name in columns and len(columns[name].levels) > 1)

    conditions, samples, item = varying(conditions), varying(samples), (key,) if key and key in columns else ()
    kinds = [name for name in columns if names.leaf(name).rpartition("_")[2] in names.GROUPS and "." in name]
    groups = tuple(name for name in varying(kinds) if len(columns[name].levels) <= table.size // 2)
    return Roles(
        key=item,
        conditions=conditions,
        samples=samples,
        unique=bool(item) and len(table.grouped((*item, *conditions, *samples))) == table.size,
        groups=groups,
        labels=(*conditions, *groups, *samples),
        outcomes=tuple(name for name in outcomes if name in columns and columns[name].numeric),
        response=next((name for name in ("response[]", "response") if name in columns), None),
        gold="target" if "target" in columns else None,
        scorer=scorer,
    )


def settings_at(document: Any, root: Location, /, **pointers: Pointer) -> dict[str, Setting]:
    """The settings that these pointers lead to, under our names. One that is null or absent is unknown."""
    found = ((name, dig(document, *pointer), pointer) for name, pointer in pointers.items())
    return {name: Setting(value, root.child(*pointer)) for name, value, pointer in found if _is_scalar(value)}


def settings_under(document: Any, root: Location, *pointer: str | int) -> dict[str, Setting]:
    """Every scalar of one object, under its own name."""
    members = dig(document, *pointer)
    keys = members if isinstance(members, dict) else ()
    return settings_at(document, root, **{key: (*pointer, key) for key in keys})


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float) and value != ""


def run_labels(settings: Settings, task: str) -> Where:
    """What names a run: the end of its adapter's or its model's path, and its task."""
    weights = (found.value for name in ("adapter", "model") if (found := find_setting(settings, name)))
    name = next((text.rstrip("/").rpartition("/")[2] for text in weights if isinstance(text, str) and text), "")
    return tuple((label, level) for label, level in (("model", name), ("task", task)) if level)
