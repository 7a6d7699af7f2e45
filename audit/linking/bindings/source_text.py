"""The text form of a source: `FILE#/json/pointer`, `FILE[#TABLE]::FORMULA`, or `REDUCER over` a glob of those."""

import glob
import math
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from audit.errors import AuditError
from audit.evidence.evaluate import evaluate
from audit.evidence.experiment import Experiment
from audit.evidence.pooled import POOLING_REDUCERS, PooledValue, pool_values
from audit.evidence.quantity import Quantity, parse_quantity
from audit.evidence.statement import Source
from audit.evidence.stored import ResultFile, StoredValue
from audit.linking.index.seeds import SEED_PATTERN
from audit.memo import remembered
from audit.readers.reader import readers_for
from audit.watch import watch

_POOLED = re.compile(rf"({'|'.join(POOLING_REDUCERS)}) over (.+)", re.DOTALL)


class SourceParser:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._resolve_path = remembered(self._find_path)
        self._get_values_by_pointer = remembered(self._index_values)

    def parse(self, text: str, near: Path | None = None) -> Source:
        """Return the source that `text` names, or raise AuditError. Relative paths start at the file `near`."""
        pooled = _POOLED.fullmatch(text.strip())
        address, separator, formula = (pooled[2] if pooled else text).strip().partition("::")
        name, _, fragment = address.partition("#")
        if pooled:
            return pool_values(self._find_members(name, fragment, formula if separator else None), pooled[1])
        path = self._resolve_path(name, near)
        if path is None:
            raise AuditError(f"there is no file {name} in the experiment")
        if separator:
            return _parse_quantity(self._experiment.read(path), name, fragment, formula)
        if stored := self._get_values_by_pointer(path).get(fragment):
            return stored
        raise AuditError(f"{name} stores no number at `{fragment}`; write FILE#/json/pointer or FILE::FIELD")

    def _find_path(self, name: str, near: Path | None) -> Path | None:
        path = self._experiment.resolve(name, near)
        return path if path and path.is_file() else None

    def _index_values(self, path: Path) -> dict[str, StoredValue]:
        return {value.location.json_pointer: value for value in reversed(self._experiment.read(path).values)}

    def _find_members(self, pattern: str, fragment: str, formula: str | None) -> list[Source]:
        experiment = self._experiment
        members: list[Source] = []
        for path in dict.fromkeys((*experiment.result_paths, *self._list_outside_files(pattern))):
            if not fnmatchcase(name := experiment.format_source_path(path), pattern):
                continue
            if formula is not None:
                members.append(_parse_quantity(experiment.read(path), name, fragment, formula))
                continue
            by_pointer = self._get_values_by_pointer(path)
            values = [value for pointer, value in by_pointer.items() if fnmatchcase(pointer, fragment)]
            if not values:
                raise AuditError(f"{name} stores no number at `{fragment}`")
            members += values
        if len(members) < 2:
            raise AuditError(f"`{pattern}` matches {len(members)} values, and `over` needs at least 2")
        return members

    def _list_outside_files(self, pattern: str) -> Iterator[Path]:
        """Yield the result files of other experiments under the directory that `pattern` names before any wildcard."""
        yield from self._experiment.external_paths
        prefix = "/".join(takewhile(lambda part: not glob.has_magic(part), pattern.split("/")[:-1]))
        directory = self._experiment.resolve(prefix) if pattern.startswith("../") else None
        for parent, _, names in sorted(directory.walk()) if directory else ():
            watch(parent)
            paths = (parent / name for name in sorted(names))
            yield from (path for path in paths if readers_for(path) and not path.is_symlink())


def _parse_quantity(file: ResultFile, name: str, table_name: str, formula: str) -> Quantity:
    quantities, last_error = [], AuditError(f"{name} has no table {table_name}".rstrip())
    for rows in [rows for rows in file.tables if rows.table.name == table_name or not table_name]:
        try:
            quantities.append(parse_quantity(formula, rows.table))
        except AuditError as error:
            last_error = error.with_traceback(None)
    if len(quantities) > 1:
        raise AuditError(f"{name} has several such tables; write {name}#{quantities[0].table.name}::{formula}")
    if not quantities:
        raise AuditError(str(last_error))
    if not (value := evaluate(quantities[0])).n or not math.isfinite(value.number):
        raise AuditError(f"no row of {name} has a value for {formula}")
    return quantities[0]


def format_source(experiment: Experiment, source: Source) -> str:
    """The inverse of `SourceParser.parse`."""
    if isinstance(source, PooledValue):
        first, last = (format_source(experiment, member) for member in (source.members[0], source.members[-1]))
        return f"{source.reducer} over {_format_seed_glob(first, last)}"
    name = experiment.format_source_path(source.location.path)
    if isinstance(source, StoredValue) and source.location.line is None:
        return f"{name}#{source.location.json_pointer}"
    if isinstance(source, StoredValue):  # a cell of a summary table
        return f"{name}::{source.formula.replace('/'.join(source.keys), '.'.join(source.keys), 1)}"
    has_several_tables = len(experiment.read(source.location.path).tables) > 1
    return f"{name}{f'#{source.table.name}' if has_several_tables else ''}::{source.formula}"


def _format_seed_glob(first: str, last: str) -> str:
    """Return `first` with a wildcard for each seed number in which it differs from `last`."""
    address, separator, formula = first.partition("::")
    last_seeds = iter(SEED_PATTERN.finditer(last))

    def replace_seed(match: re.Match[str]) -> str:
        other = next(last_seeds, match)
        return match[0] if other[0] == match[0] else match[1] + ("*" if len(match[1]) > 3 else "[0-9]*")

    return SEED_PATTERN.sub(replace_seed, glob.escape(address)) + separator + formula
