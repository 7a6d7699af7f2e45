"""Enumerates the sources that are computed from the rows of a table."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, repeat

import numpy as np

from audit.evidence import names
from audit.evidence.column import Column, Floats, Indexes, level_text
from audit.evidence.evaluate import evaluate, evaluate_together
from audit.evidence.quantity import Quantity
from audit.evidence.stored import Rows
from audit.evidence.table import Grouping, Where
from audit.linking.arrays import Mask
from audit.linking.index.aggregations import (
    AggregationSpec,
    LabelVocabulary,
    is_outcome_filter,
    list_aggregations,
    list_groupings,
)
from audit.linking.index.batch import Kind, SourceBatch
from audit.linking.index.name_parts import format_level, get_level_hints, get_setting_hints
from audit.linking.index.names import Name, NameTable
from audit.linking.index.stored_sources import PERCENT_NAME
from audit.linking.index.tokens import OUTCOME_FILTER
from audit.memo import remembered
from audit.vocabulary.tokenization import tokenize_label
from audit.vocabulary.word_lists import RATE_TOKENS

_MAX_UNMENTIONED_GROUPS = 64
_MAX_VALUES_PER_EVALUATION = 12_000
_MAX_SETTING_LENGTH = 200
_REDUCER_KINDS = {"sum": Kind.TALLY, "count": Kind.SIZE, "distinct": Kind.SIZE}


@dataclass(frozen=True)
class _QuantityGrid:
    """The quantities of one grouping: all `groups` of the first aggregation, then those of the next."""

    rows: Rows
    by: tuple[str, ...]
    groups: Indexes
    specs: list[AggregationSpec]

    def __getitem__(self, index: int) -> Quantity:
        spec, group = self.specs[index // len(self.groups)], self.groups[index % len(self.groups)]
        where = tuple(zip(self.by, self.rows.table.grouped(self.by).levels_of(group), strict=True))
        return Quantity(self.rows.table, spec.measure, where, spec.reducer, spec.per)


class _TableEvaluator:
    """Evaluates all aggregations of one table, batching those that share a reducer."""

    def __init__(self, rows: Rows, specs: list[AggregationSpec]) -> None:
        self._rows = rows
        by_reducer: dict[tuple[str, str | None, str | None], list[int]] = defaultdict(list)
        for index, spec in enumerate(specs):
            by_reducer[spec.reducer, spec.per, spec.per and spec.measure.over].append(index)
        step = max(1, _MAX_VALUES_PER_EVALUATION // max(1, rows.table.size))
        chunks = [group[first : first + step] for group in by_reducer.values() for first in range(0, len(group), step)]
        self._chunks = [(tuple(specs[index].measure for index in chunk), specs[chunk[0]]) for chunk in chunks]
        self._order = np.argsort(list(chain.from_iterable(chunks)))
        self._kinds = np.array([_get_kind(spec.reducer, spec.measure.field) for spec in specs])
        self._may_be_amount = np.array([not _is_rate_name(spec.name[0]) for spec in specs]) & (self._kinds == 0)

    def evaluate(self, by: tuple[str, ...], groups: Indexes) -> tuple[Floats, Indexes, Indexes]:
        """Return the numbers, sizes and kinds, in the order of `_QuantityGrid`."""
        table, order = self._rows.table, self._order
        results = [evaluate_together(table, measures, by, spec.reducer, spec.per) for measures, spec in self._chunks]
        all_numbers, all_sizes, are_binary = zip(*results, strict=True)
        selected = (order * table.count_groups(by))[:, None] + groups
        numbers, sizes = np.concatenate(all_numbers).take(selected), np.concatenate(all_sizes).take(selected)
        are_rates = np.array(list(chain.from_iterable(are_binary))).take(order)
        are_amounts = (self._may_be_amount & ~are_rates)[:, None] & (np.abs(numbers) > 1)
        kinds = (self._kinds | Kind.RATE * are_rates)[:, None] | Kind.AMOUNT * are_amounts
        if self._rows.roles.aggregated:  # a single summary row is a stored source, and several rows are not items
            numbers, sizes, kinds = np.where(sizes > 1, numbers, np.nan), sizes * 0, kinds & ~Kind.RATE | Kind.POOLED
        return numbers.ravel(), sizes.ravel(), kinds.ravel()


class RowSourceEnumerator:
    def __init__(self, records: NameTable, metrics: NameTable, vocabulary: LabelVocabulary) -> None:
        self._records, self._metrics, self._vocabulary = records, metrics, vocabulary
        self._get_mentioned_levels = remembered(self._find_mentioned_levels)

    def build_batches(self, file_name: str, rows: Rows, max_sources: int) -> Iterator[SourceBatch]:
        specs = list(list_aggregations(rows, self._vocabulary))
        evaluator = _TableEvaluator(rows, specs)
        metrics = np.array([self._metrics[Name(spec.name, (frozenset(tokenize_label(spec.hints)),))] for spec in specs])
        hints = get_setting_hints(_list_run_settings(rows))
        for by in list_groupings(rows, self._vocabulary):
            groups = self._select_groups(rows.table.grouped(by))
            if len(groups) and (len(groups) * len(specs) <= max_sources or not by):
                max_sources -= len(groups) * len(specs)
                grid = _QuantityGrid(rows, by, groups, specs)
                numbers, sizes, kinds = evaluator.evaluate(by, groups)
                records = np.tile(self._add_group_records(file_name, grid, hints), len(specs))
                yield SourceBatch(numbers, sizes, kinds, records, metrics.repeat(len(groups)), numbers, grid)
            if max_sources < len(specs):
                return

    def _select_groups(self, grouping: Grouping) -> Indexes:
        groups = np.arange(len(grouping))
        for column in grouping.columns:
            codes = column.codes.take(grouping.first_rows.take(groups))
            if len(grouping) > _MAX_UNMENTIONED_GROUPS:
                groups = groups[self._get_mentioned_levels(column).take(codes)]
            elif "" in column.level_set:
                groups = groups[codes != column.levels.index("")]
        return groups

    def _find_mentioned_levels(self, column: Column) -> Mask:
        return np.fromiter(map(self._vocabulary.mentions_level, column.levels), np.bool_)

    def _add_group_records(self, file_name: str, grid: _QuantityGrid, hints: frozenset[str]) -> list[int]:
        rows, by = grid.rows, grid.by
        table, roles, grouping = rows.table, rows.roles, rows.table.grouped(by)
        keys = [step for step in table.location.pointer if isinstance(step, str)]
        parts = (*file_name.split("/"), *keys, *[format_level(*label) for label in rows.labels])
        if roles.aggregated or any(grouping.is_split_by(table.column(f)) for f in roles.conditions if f not in by):
            parts += ("pooled",)
        if any(is_outcome_filter(rows, field) for field in by):
            parts += (OUTCOME_FILTER,)
        first_rows = grouping.first_rows[grid.groups]
        levels = [_map_levels(table.column(field), first_rows, partial(format_level, field)) for field in by]
        other_columns = [table.column(field) for field in roles.labels if field not in by]
        implied_hints = [
            _map_levels(column, first_rows, partial(get_level_hints, column.name))
            for column in other_columns
            if not grouping.is_split_by(column)
        ]
        all_parts = zip(*[repeat(part, len(first_rows)) for part in parts], *levels, strict=True)
        record_names = map(Name, all_parts, zip(repeat(hints), *implied_hints), repeat(file_name))
        return list(map(self._records.__getitem__, record_names))


def build_quantity_batch(quantity: Quantity) -> SourceBatch:
    """Return a batch with one unnamed source. The value of a single row is treated as a stored value."""
    value, kind = evaluate(quantity), _get_kind(quantity.reducer, quantity.measure.field)
    if value.n == 1:
        kind |= Kind.TALLY * (not kind and quantity.table.column(quantity.measure.field).kind == "integer")
    else:
        kind |= Kind.RATE * value.binary
    numbers = np.array([value.number])
    sizes, kinds, name_ids = np.array([[0 if value.n == 1 else value.n], [kind], [0]])
    return SourceBatch(numbers, sizes, kinds, name_ids, name_ids, numbers, [quantity])


def _map_levels[Mapped](column: Column, rows: Indexes, convert: Callable[[str], Mapped]) -> list[Mapped]:
    codes = column.codes.take(rows).tolist()
    converted = {code: convert(column.levels[code]) for code in set(codes)}
    return list(map(converted.__getitem__, codes))


def _get_kind(reducer: str, field: str) -> int:
    return _REDUCER_KINDS.get(reducer) or Kind.PERCENT * bool(PERCENT_NAME.search(field))


@lru_cache(maxsize=1 << 12)
def _is_rate_name(name: str) -> bool:
    return bool(PERCENT_NAME.search(name) or RATE_TOKENS.intersection(tokenize_label(name)))


def _list_run_settings(rows: Rows) -> Where:
    """Return the file's top-level settings, and the columns that hold one value throughout."""
    settings = [(key, level_text(setting.value)) for key, setting in rows.settings.items() if "." not in key]
    for column in rows.table.columns.values():
        is_label = column.owners is None and column.kind in ("text", "integer")
        if is_label and column.values[0] == column.values[-1] and len(column.levels) == 1:
            settings.append((column.name, column.levels[0]))
    return tuple(
        (name, level)
        for name, level in settings
        if len(level) < _MAX_SETTING_LENGTH
        if not level.replace(".", "").isdigit() or names.is_axis(name) or "sample" in name
    )
