"""Enumerates the sources that are stored as such, and the statistics of those over seeds."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from audit.evidence import names
from audit.evidence.pooled import POOLING_REDUCERS, PooledValue, pool_values
from audit.evidence.quantity import Quantity
from audit.evidence.statement import Source, Statement
from audit.evidence.stored import StoredValue
from audit.linking.index.batch import Kind, SourceBatch
from audit.linking.index.name_parts import format_keys, format_level, get_setting_hints
from audit.linking.index.names import Name, NameTable
from audit.linking.index.seeds import remove_seed
from audit.memo import remembered
from audit.vocabulary.tokenization import tokenize_label
from audit.vocabulary.word_lists import INTERVAL_TOKENS, RATE_TOKENS

PERCENT_NAME = re.compile(r"(?:^|[_ (])(?:pct|percent|%|pp)(?:$|[_ )])", re.IGNORECASE)

_AVERAGE_TOKENS = RATE_TOKENS | {"mean"}
_STATISTIC_KEYS = ("rate", "mean", "value", "successes", "std")
_REDUCER_NAMES = {"pstd": "population std"}


class _Metric(NamedTuple):
    key_count: int
    """How many of a value's last keys name the metric. The other keys name its record."""
    id: int
    kind: int
    is_average: bool


class StoredSourceEnumerator:
    def __init__(self, records: NameTable, metrics: NameTable, summaries: Mapping[StoredValue, Statement]) -> None:
        self._records, self._metrics, self._summaries = records, metrics, summaries
        self._get_metric = remembered(self._build_metric)

    def build_batch(self, file_name: str, values: Sequence[StoredValue]) -> SourceBatch:
        path, renamed_keys = tuple(file_name.split("/")), _rename_interval_triples(values)
        previous_record_key, record, rows = None, 0, []
        for stored in values:
            if isinstance(stored, PooledValue):
                keys = tuple(map(remove_seed, stored.keys[:-1]))
                metric = self._get_metric(keys[-2:], stored.reducer, isinstance(stored.members[0], Quantity))
            else:
                keys = stored.keys
                metric = self._get_metric(renamed_keys.get(stored) or keys[-2:])
            record_key = (keys[: -metric.key_count], stored.labels, stored.hints)
            if record_key != previous_record_key:  # the values of one record are adjacent
                parts = (*path, *format_keys(record_key[0]), *[format_level(*label) for label in stored.labels])
                record = self._records[Name(parts, (get_setting_hints(stored.hints),), file_name)]
                previous_record_key = record_key
            number = stated_number = stored.number
            size, kind = max(stored.counts) if stored.counts else 0, _get_kind(stored.number, metric)
            if (summary := self._summaries.get(stored)) and summary.value:
                stated_number /= 100 if summary.printed.unit == "percent" else 1
                number, size = summary.value.number, summary.value.n or 0
                kind = Kind.RATE | Kind.STORED if summary.value.binary else kind
                kind |= Kind.DISPUTED * (summary.verdict != "verified")
            rows.append((number, size, kind, record, metric.id, stated_number))
        numbers, sizes, kinds, records, metrics, stated_numbers = map(np.array, zip(*rows, strict=True))
        return SourceBatch(numbers, sizes, kinds, records, metrics, stated_numbers, values)

    def build_pooled_batch(self, file_name: str, groups: Sequence[Sequence[Source]]) -> SourceBatch:
        values = [pool_values(members, reducer) for members in groups for reducer in POOLING_REDUCERS]
        return self.build_batch(file_name, values)

    def _build_metric(self, keys: tuple[str, ...], reducer: str | None = None, is_outcome: bool = False) -> _Metric:
        key_count, parts = _get_metric_name(keys)
        kind = Kind.PERCENT * bool(PERCENT_NAME.search(parts[0])) | Kind.SIZE * names.counts_items(parts[-1])
        kind |= Kind.POOLED if reducer else Kind.STORED
        hints = (frozenset(tokenize_label("seeds accuracy" if is_outcome else "seeds")),) if reducer else ()
        parts = (*parts, _REDUCER_NAMES.get(reducer, reducer)) if reducer else parts
        is_average = not _AVERAGE_TOKENS.isdisjoint(tokenize_label(parts[-1]))
        return _Metric(key_count, self._metrics[Name(parts, hints)], kind, is_average)


def _get_kind(number: float, metric: _Metric) -> int:
    if metric.kind & (Kind.SIZE | Kind.PERCENT | Kind.POOLED):
        return metric.kind
    is_tally = (number > 1 and not number % 1) or isinstance(number, int)
    return metric.kind | Kind.TALLY * (is_tally and not metric.is_average)


def _get_metric_name(keys: tuple[str, ...]) -> tuple[int, tuple[str, ...]]:
    """Return how many keys name the metric, and its name. `accuracy/rate` and `ci/0` each take two keys."""
    if len(keys) > 1 and keys[-1] in ("0", "1") and INTERVAL_TOKENS.intersection(tokenize_label(keys[-2])):
        return 2, (keys[-2], "ci", ("low", "high")[int(keys[-1])])
    if len(keys) > 1 and names.plain(keys[-1]) in _STATISTIC_KEYS:
        return 2, keys[-2:]
    return 1, keys[-1:]


def _rename_interval_triples(values: Sequence[StoredValue]) -> dict[StoredValue, tuple[str, ...]]:
    """An interval of three numbers includes its estimate, at any index. Return the keys of each by its rank."""
    renamed: dict[StoredValue, tuple[str, ...]] = {}
    for end in [index for index, stored in enumerate(values) if stored.keys[-1] == "2" and len(stored.keys) > 1]:
        triple, outer_keys = values[max(0, end - 2) : end + 1], values[end].keys[:-1]
        is_list = [stored.keys for stored in triple] == [(*outer_keys, index) for index in "012"]
        if is_list and INTERVAL_TOKENS.intersection(tokenize_label(outer_keys[-1])):
            ascending = sorted(triple, key=lambda stored: stored.number)
            renamed |= {
                stored: (outer_keys[-1], key) for stored, key in zip(ascending, ("0", "mean", "1"), strict=True)
            }
    return renamed
