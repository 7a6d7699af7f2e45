"""Turns the sources of an experiment's numbers into arms, and finds the same number under other conditions."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from msgspec import structs

from audit.comparisons.arm import Arm
from audit.comparisons.identity import sounds_like_base
from audit.comparisons.stored_statistics import StoredStatistics
from audit.evidence import names
from audit.evidence.evaluate import evaluate
from audit.evidence.quantity import Measure, Quantity
from audit.evidence.run import Run, file_stem, runs_in
from audit.evidence.statement import Source
from audit.evidence.stored import ResultFile, Rows, Setting, StoredValue
from audit.evidence.table import ItemTable

_INTERVAL_WORDS = names.vocabulary("ci wilson interval lcb ucb")


class Shelf:
    def __init__(self, files: Sequence[ResultFile], source_files: Sequence[ResultFile] = ()) -> None:
        """`source_files` may add the results of other experiments, which claims are linked to."""
        self._own_files = files
        self.files = {file.path: file for file in (*files, *source_files)}
        self._rows: dict[ItemTable, Rows] = {rows.table: rows for file in self.files.values() for rows in file.tables}

    @cached_property
    def runs(self) -> list[Run]:
        return [run for file in self._own_files for run in runs_in(file) if run.outcomes]

    @cached_property
    def statistics(self) -> StoredStatistics:
        return StoredStatistics(self.files.values())

    def arms(self, baseline: Source, treatment: Source) -> tuple[Arm, Arm]:
        """Each is named by what sets it apart from the other."""
        ours, theirs = self.name_parts(baseline), self.name_parts(treatment)
        own = (
            [part for part in one if part not in other] or one[-1:] for one, other in ((ours, theirs), (theirs, ours))
        )
        first, second = map(self.arm, (baseline, treatment), map("/".join, own), strict=True)
        return first, second

    def arm(self, source: Source, name: str) -> Arm:
        if isinstance(source, StoredValue):
            return Arm(name, source, self._settings_around(source))
        rows = self._rows[source.table]
        if rows.roles.aggregated or source.reducer not in ("mean", "sum") or not source.measure.field:
            return Arm(name, source, rows.settings)
        run = Run(name, _as_items(rows, source), source.where)
        return Arm(name, replace(source, reducer="mean"), run.settings, run)

    def name_parts(self, source: Source) -> list[str]:
        """Its folders and file, the labels that pick it out, and its metric last."""
        path = source.location.path
        if isinstance(source, StoredValue):
            labels, keys = source.labels, [key for key in source.keys if not key.isdigit()]
        else:
            labels = (*self._rows[source.table].labels, *source.where)
            keys = [*(step for step in source.table.location.pointer if isinstance(step, str)), source.measure.field]
        levels = [f"{field}={level}" if level[:1].isdigit() else level.rpartition("/")[2] for field, level in labels]
        return [*path.parent.parts, file_stem(path), *keys[:-1], *levels, *keys[-1:]]

    def _settings_around(self, stored: StoredValue) -> dict[str, Setting]:
        """The file's settings, outranked by those of the records that the value lies in."""
        at, settings = stored.location, self.files[stored.location.path].settings
        enclosing = {
            str(setting.location.pointer[-1]): setting
            for setting in sorted(settings.values(), key=lambda setting: len(setting.location.pointer))
            if at.pointer[: len(setting.location.pointer) - 1] == setting.location.pointer[:-1]
        }
        labels = {name: Setting(level, at) for name, level in (*stored.hints, *stored.labels) if name not in enclosing}
        return {**settings, **labels, **enclosing}

    def are_conditions(self, one: Source, other: Source) -> bool:
        """Whether two numbers measure one thing in two ways, and not two things or two kinds of item."""
        if isinstance(one, StoredValue) and isinstance(other, StoredValue):
            return _are_stored_conditions(one, other)
        if not (isinstance(one, Quantity) and isinstance(other, Quantity)):
            return False
        if one.table is other.table and set(one.where) == set(other.where):
            outcomes = self._rows[one.table].roles.outcomes
            return one.measure != other.measure and one.measure.field in outcomes and other.measure.field in outcomes
        ours, theirs = (
            structs.replace(measure, field=names.plain(measure.field)) for measure in (one.measure, other.measure)
        )
        return ours == theirs and self._kind_of_item(one) == self._kind_of_item(other)

    def _kind_of_item(self, quantity: Quantity) -> set[tuple[str, str]]:
        roles = self._rows[quantity.table].roles
        return {
            (field, level)
            for field, level in quantity.where
            if field in (*roles.groups, *roles.key[-1:]) and not roles.aggregated
        }

    def counterparts(self, source: Source) -> list[Source]:
        """The same number under each other condition, the nearest files first."""
        sources: list[Source]
        if isinstance(source, StoredValue):
            sources = [value for value in self._by_last_key.get(source.keys[-1], ()) if _has_same_place(source, value)]
        else:
            sources = [
                quantity for quantity in self._list_same_measures(source) if not math.isnan(evaluate(quantity).number)
            ]
        sources = [other for other in sources if self.are_conditions(source, other)]
        return sorted(sources, key=lambda other: _distance(source.location.path, other.location.path))

    @cached_property
    def _by_last_key(self) -> dict[str, list[StoredValue]]:
        values = defaultdict(list)
        for file in self._own_files:
            for stored in file.values:
                values[stored.keys[-1]].append(stored)
        return values

    def _list_same_measures(self, source: Quantity) -> list[Quantity]:
        conditions = self._rows[source.table].roles.conditions
        filters = tuple(pair for pair in source.where if pair[0] not in conditions)
        labels = [*dict(filters), *filter(None, [source.per])]
        runs = [run for run in self.runs if _can_measure(run.table, source.measure, labels)]
        return [replace(source, table=run.table, where=(*run.where, *filters)) for run in runs]


def _can_measure(table: ItemTable, measure: Measure, labels: list[str]) -> bool:
    column = table.columns.get(measure.field)
    return bool(column and column.numeric) and all(
        f in table.columns and table.columns[f].owners is None for f in labels
    )


def _has_same_place(one: StoredValue, other: StoredValue) -> bool:
    """Whether they have the same keys in two files, or in one file keys that differ in one step at most."""
    if len(one.keys) != len(other.keys):
        return False
    changed = sum(ours != theirs for ours, theirs in zip(one.keys, other.keys, strict=True))
    return changed <= (one.location.path == other.location.path)


def _are_stored_conditions(one: StoredValue, other: StoredValue) -> bool:
    """One key in two records, or in one record two keys such as `base_accuracy` and `tuned_accuracy`."""
    kinds = [{pair for pair in stored.labels if names.leaf(pair[0]) in names.GROUPS} for stored in (one, other)]
    said = names.split_words(" ".join((*one.keys[-2:], *other.keys[-2:])))
    if one is other or kinds[0] != kinds[1] or _INTERVAL_WORDS.intersection(said):
        return False
    ours, theirs = one.keys[-1], other.keys[-1]
    if ours == theirs:
        return True
    one_record = (one.location.path, one.keys[:-1], one.labels) == (other.location.path, other.keys[:-1], other.labels)
    one_metric = names.split_words(ours)[-1:] == names.split_words(theirs)[-1:]
    return one_record and (one_metric or (sounds_like_base(ours) != sounds_like_base(theirs) and "_" not in ours))


def _as_items(rows: Rows, quantity: Quantity) -> Rows:
    """Rows that a quantity pools, such as the runs of several seeds, are samples of their item."""
    roles, fixed = rows.roles, {field for field, _ in quantity.where}
    key = (quantity.per,) if quantity.per else roles.key
    pooled = [field for field in (*roles.conditions, *roles.key) if field not in fixed and field not in key]
    return replace(rows, roles=replace(roles, key=key, samples=(*roles.samples, *pooled)))


def _distance(one: Path, other: Path) -> int:
    return len(set(one.parts) ^ set(other.parts))
