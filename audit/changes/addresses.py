"""Addresses: references to sources that stay valid across two versions of an experiment's files."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from audit.errors import AuditError, UnreadableError
from audit.evidence.evaluate import Value, evaluate
from audit.evidence.experiment import Experiment
from audit.evidence.pooled import PooledValue, pool_values
from audit.evidence.quantity import Measure, Quantity
from audit.evidence.statement import Source
from audit.evidence.stored import ResultFile, StoredValue
from audit.evidence.table import Where


class Formula(NamedTuple):
    """A `Quantity` without its table."""

    measure: Measure
    where: Where = ()
    reducer: str = "mean"
    per: str | None = None


@dataclass(frozen=True, slots=True)
class Address:
    file: str
    """The path from the top of the repository."""
    keys: tuple[str, ...]
    """The keys of a stored value, or the name of a table."""
    labels: Where = ()
    formula: Formula | None = None
    """None for a stored value."""
    ordinal: int = 0
    """Its index among the values or tables of the file that have the same `keys` and `labels`."""
    aggregate: tuple[str, str] | None = None
    """For an aggregate over one file per seed: the reducer, and the digits of `file` that vary."""

    @property
    def metric(self) -> str:
        return self.formula.measure.field if self.formula else "".join(self.keys[-1:])


class Resolved(NamedTuple):
    address: Address
    source: Source
    value: Value


class MissingSourceError(AuditError):
    """An address has no value. `reason` is a clause whose subject is `file`, such as `is now empty`."""

    def __init__(self, file: str, reason: str) -> None:
        super().__init__(f"{file} {reason}")
        self.file, self.reason = file, reason


class _FileIndex:
    def __init__(self, file: ResultFile) -> None:
        self.file = file

    @cached_property
    def values(self) -> dict[tuple[str, ...], dict[Where, list[StoredValue]]]:
        index: dict[tuple[str, ...], dict[Where, list[StoredValue]]] = defaultdict(dict)
        for value in self.file.values:
            index[value.keys].setdefault(value.labels, []).append(value)
        return dict(index)


class AddressResolver:
    """Converts between sources and addresses in one version of an experiment."""

    def __init__(self, experiment: Experiment, fetch_file: Callable[[str], None] = lambda _: None) -> None:
        """`fetch_file` is called with the name of a file before it is read."""
        self.experiment, self._fetch_file = experiment, fetch_file
        self._indexes: dict[str, _FileIndex | UnreadableError] = {}
        self._seed_files: dict[str, list[str]] = {}

    def get_name(self, path: Path) -> str:
        return "/".join(path.parts[len(self.experiment.boundary.parts) :])

    def get_path(self, name: str) -> Path:
        return self.experiment.boundary / name

    @cached_property
    def file_names(self) -> list[str]:
        return [self.get_name(file.path) for file in self.experiment.files]

    def read_file(self, name: str) -> ResultFile:
        """Return the result file `name`. Raises MissingSourceError."""
        return self._get_index(name).file

    def require_results(self, name: str) -> None:
        """Raise MissingSourceError unless the file `name` holds rows or values."""
        if not ((file := self.read_file(name)).tables or file.values):
            raise MissingSourceError(name, "is now empty" if file.empty else "no longer holds any results")

    def get_address(self, source: Source) -> Address | None:
        """Return the address of `source`, or None if it is computed in a way that no address describes."""
        if isinstance(source, PooledValue):
            return self._find_aggregate(source)
        name = self.get_name(source.location.path)
        try:
            index = self._get_index(name)
        except MissingSourceError:
            return None
        if isinstance(source, StoredValue):
            siblings = index.values.get(source.keys, {}).get(source.labels, [])
            if source in siblings:
                return Address(name, source.keys, source.labels, ordinal=siblings.index(source))
            return None
        tables = (*index.file.tables, *index.file.pooled)
        if (rows := next((rows for rows in tables if rows.table is source.table), None)) is None:
            return None
        namesakes = [other for other in tables if (other.table.name, other.labels) == (rows.table.name, rows.labels)]
        formula = Formula(source.measure, source.where, source.reducer, source.per)
        return Address(name, (rows.table.name,), rows.labels, formula, namesakes.index(rows))

    def resolve_address(self, address: Address) -> Resolved:
        """Return the source at `address` with its value. Raises MissingSourceError."""
        if address.aggregate:
            return self._resolve_aggregate(address, *address.aggregate)
        self.require_results(address.file)
        index = self._get_index(address.file)
        if address.formula is None:
            stored = _select_by_labels(index.values.get(address.keys, {}), address)
            if stored is None:
                raise MissingSourceError(address.file, f"no longer stores a number at `{'/'.join(address.keys)}`")
            item_count = stored.counts[0] if len(set(stored.counts)) == 1 else None
            return Resolved(address, stored, Value(stored.number, item_count))
        tables: dict[Where, list[Quantity]] = defaultdict(list)
        for rows in (*index.file.tables, *index.file.pooled):
            if (rows.table.name,) == address.keys:
                tables[rows.labels].append(Quantity(rows.table, *address.formula))
        if (quantity := _select_by_labels(tables, address)) is None:
            raise MissingSourceError(address.file, "no longer holds those rows")
        return Resolved(address, quantity, _evaluate_quantity(address.file, quantity))

    def try_resolve(self, address: Address) -> Resolved | None:
        try:
            return self.resolve_address(address)
        except MissingSourceError:
            return None

    def _get_index(self, name: str) -> _FileIndex:
        if name not in self._indexes:
            self._fetch_file(name)
            try:
                self._indexes[name] = _FileIndex(self.experiment.read(self.get_path(name)))
            except UnreadableError as error:
                self._indexes[name] = error.with_traceback(None)
            except AuditError as error:  # the manifest names a field that the file lacks
                raise MissingSourceError(name, f"cannot be used: {error}") from error
        if isinstance(index := self._indexes[name], UnreadableError):
            raise MissingSourceError(name, f"is now unreadable: {index.reason}")
        return index

    def _find_aggregate(self, source: PooledValue) -> Address | None:
        """Return the aggregate over one file per seed that reproduces `source`. A seed that is added later joins it."""
        member = self.get_address(source.members[0])
        for digits in dict.fromkeys(re.findall(r"\d+", member.file)[::-1]) if member else ():
            resolved = member and self.try_resolve(replace(member, aggregate=(source.reducer, digits)))
            if resolved and math.isclose(resolved.value.number, source.number, rel_tol=1e-9):
                return resolved.address
        return None

    def _resolve_aggregate(self, address: Address, reducer: str, digits: str) -> Resolved:
        members = [
            self.resolve_address(replace(address, file=name, aggregate=None))
            for name in self._list_seed_files(address.file, digits)
        ]
        if len(members) < 2:
            self.require_results(address.file)
            raise MissingSourceError(address.file, "no longer has the other seeds beside it")
        pooled = pool_values([member.source for member in members], reducer)
        return Resolved(address, pooled, Value(pooled.number))

    def _list_seed_files(self, name: str, digits: str) -> list[str]:
        """Return the result files whose names differ from `name` only where it has the number `digits`."""
        first, *others = map(re.escape, re.split(rf"(?<!\d){digits}(?!\d)", name))
        pattern = rf"{first}(?P<seed>\d+){'(?P=seed)'.join(others)}"
        if pattern not in self._seed_files:
            self._seed_files[pattern] = list(filter(re.compile(pattern).fullmatch, self.file_names))
        return self._seed_files[pattern]


def _select_by_labels[Item](items: Mapping[Where, list[Item]], address: Address) -> Item | None:
    """Labels are inferred from what distinguishes records, so adding or removing a record can add or remove one."""
    if (exact := items.get(address.labels)) is not None:
        return exact[address.ordinal] if address.ordinal < len(exact) else None
    expected = set(address.labels)
    compatible = [item for labels, group in items.items() if expected <= set(labels) for item in group]
    return compatible[0] if len(compatible) == 1 else None


def _evaluate_quantity(file: str, quantity: Quantity) -> Value:
    table, field = quantity.table, quantity.measure.field
    for name in filter(None, (field, quantity.per, *(name for name, _ in quantity.where))):
        if table.find(name) is None:
            raise MissingSourceError(file, f"no longer has the field `{name}`")
    column = table.column(field) if field else None
    if column and not column.numeric and quantity.reducer not in ("count", "distinct"):
        invalid = next((value for value in column.values if not isinstance(value, int | float | None)), None)
        raise MissingSourceError(
            file, f"now holds {repr(invalid)[:40]} in `{field}`, which is not a number or true/false"
        )
    try:
        value = evaluate(quantity)
    except (AuditError, TypeError, ValueError) as error:
        raise MissingSourceError(file, f"no longer gives a value for `{quantity.formula}`") from error
    if not math.isfinite(value.number):
        raise MissingSourceError(file, f"no longer has a row with a value for `{quantity.formula}`")
    return value
