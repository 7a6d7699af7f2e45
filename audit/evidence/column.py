"""One field of a table, over all its rows."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, count
from types import NoneType
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from audit.evidence import names

Floats = NDArray[np.float64]
Indexes = NDArray[np.intp]
Kind = Literal["flag", "integer", "real", "text", "mixed", "nested", "empty"]

_KINDS: dict[frozenset[type], Kind] = {
    frozenset(): "empty",
    frozenset({bool}): "flag",
    frozenset({int}): "integer",
    frozenset({bool, int}): "integer",
    frozenset({float}): "real",
    frozenset({int, float}): "real",
    frozenset({bool, float}): "real",
    frozenset({bool, int, float}): "real",
    frozenset({str}): "text",
}
_LARGEST = 1e150
_MAX_DEPTH = 4
_MAX_SUBFIELDS = 100


def level_text(value: object) -> str:
    """A label as filters spell it, so that 2, 2.0 and "2" are one level."""
    if type(value) is str:
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


def numbered[Item: Hashable](values: Sequence[Item]) -> tuple[list[Item], Indexes]:
    """The distinct values in order of appearance, and the place of each value among them."""
    places: dict[Item, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, values), np.intp, len(values))
    return list(places), codes


def keys_of(records: Iterable[Mapping[str, Any]]) -> list[str]:
    """In order of appearance."""
    merged: dict[str, Any] = {}
    for record in records:
        merged.update(record)
    return list(merged)


def by_shared_field(records: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]] | None:
    """The same as `by_field`, in half the time, if all records have the same keys in the same order."""
    keys = list(records[0]) if records else []
    if set(map(len, records)) != {len(keys)} or list(chain.from_iterable(records)) != keys * len(records):
        return None
    values = list(chain.from_iterable([record.values() for record in records]))
    return {key: values[position :: len(keys)] for position, key in enumerate(keys)}


def by_field(records: Sequence[Mapping[str, Any]], keys: Iterable[str] | None = None) -> dict[str, list[Any]]:
    """Records as columns, with None where one lacks a key."""
    return {key: [record.get(key) for record in records] for key in (keys_of(records) if keys is None else keys)}


def _subfields(objects: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """None of them, if there are so many that the keys must be data."""
    if len(objects[0]) > _MAX_SUBFIELDS:
        return {}
    if fields := by_shared_field(objects):
        return fields
    return by_field(objects, keys) if len(keys := keys_of(objects)) <= _MAX_SUBFIELDS else {}


class Column:
    """The values of a field. In a field such as `samples[].ok` each row holds several: `owners` says which row."""

    def __init__(self, steps: tuple[str | None, ...], values: Sequence[Any], owners: Indexes | None = None) -> None:
        self.steps = steps
        """Keys from the row down to the value; None stands for the position in a list."""
        self.values = values
        self.owners = owners
        self.name = "".join(["[]" if step is None else f".{step}" for step in steps])[1:]
        types = frozenset(map(type, values))
        self._has_gaps = NoneType in types
        self._types = types - {NoneType}
        self.kind: Kind = _KINDS.get(self._types) or ("nested" if self._types & {dict, list} else "mixed")
        self.numeric = self.kind in ("flag", "integer", "real")

    @cached_property
    def numbers(self) -> Floats:
        """The values of a numeric column, with NaN where one is missing."""
        if self.kind == "flag" and not self._has_gaps:
            return np.frombuffer(bytes(self.values), np.uint8).astype(np.float64)
        try:
            numbers = np.array(self.values, dtype=np.float64)
        except OverflowError:  # integers this long are hashes, not measurements
            return np.full(len(self.values), np.nan)
        # Scripts store the largest float to mean "none", and sums of such values overflow.
        huge = np.abs(numbers) > _LARGEST
        return np.where(huge, np.copysign(np.inf, numbers), numbers) if np.count_nonzero(huge) else numbers

    @cached_property
    def binary(self) -> bool:
        if not self.numeric:
            return False
        return self.kind == "flag" or bool(((self.numbers == 0) | (self.numbers == 1) | np.isnan(self.numbers)).all())

    @cached_property
    def _hashable(self) -> Sequence[Any]:
        return list(map(repr, self.values)) if self.kind == "nested" else self.values

    @cached_property
    def levels(self) -> list[str]:
        """The distinct values as text, in order of appearance."""
        if self.all_text:
            return self._of_text[0]
        return list(dict.fromkeys(map(level_text, dict.fromkeys(self._hashable))))

    @cached_property
    def codes(self) -> Indexes:
        """For each value, its position in `levels`."""
        if self.all_text:
            return self._of_text[1]
        if len(self.levels) == len(self.values):
            return np.arange(len(self.values))
        code_of = dict(zip(self.levels, count()))
        code_of = {value: code_of[level_text(value)] for value in dict.fromkeys(self._hashable)}
        return np.fromiter(map(code_of.__getitem__, self._hashable), np.intp, len(self.values))

    @cached_property
    def _of_text(self) -> tuple[list[str], Indexes]:
        """Levels and codes in one pass, since looking up many distinct texts is slow."""
        return numbered(self.values)

    def has_more_levels_than(self, most: int) -> bool:
        """Ids and measurements are told by their first values."""
        if self.kind in ("text", "integer") and len(set(self.values[: 2 * most + 2]) - {None}) > most:
            return True
        return len(self.levels) > most

    @property
    def all_text(self) -> bool:
        return self.kind == "text" and not self._has_gaps

    @cached_property
    def level_set(self) -> frozenset[str]:
        return frozenset(self.levels)

    def with_subfields(self) -> Iterator[Column]:
        """This column, then one for each field of the objects or lists that it holds."""
        yield self
        if self.kind != "nested" or len(self.steps) >= _MAX_DEPTH:
            return
        if (name := names.plain(self.steps[-1] or "")) in names.INPUTS:
            return
        if self._types == {dict}:
            objects = [value or {} for value in self.values] if self._has_gaps else self.values
            for key, values in _subfields(objects).items():
                yield from Column((*self.steps, key), values, self.owners).with_subfields()
        elif self._types == {list} and self.owners is None and self._holds_samples(name):
            lists = [value or () for value in self.values]
            owners = np.repeat(np.arange(len(lists)), list(map(len, lists)))
            yield from Column((*self.steps, None), list(chain.from_iterable(lists)), owners).with_subfields()

    def _holds_samples(self, name: str) -> bool:
        """Lists of token ids and the like are long and say nothing about outcomes, so they stay whole."""
        first = next((value[0] for value in self.values if value), None)
        scores = any(word.removesuffix("s") in names.SUCCESS for word in name.split("_"))
        return isinstance(first, dict | bool) or scores or name in names.RESPONSES
