"""What a stored summary value may be a summary of, judged by its name."""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cache, lru_cache
from operator import itemgetter
from typing import NamedTuple

from msgspec import Struct

from audit.evidence import names
from audit.evidence.column import Column
from audit.evidence.quantity import Measure
from audit.evidence.stored import Rows
from audit.vocabulary.tokenization import build_stem_set, tokenize_label
from audit.vocabulary.word_lists import GENERIC_TOKENS

_REDUCER_WORDS = {
    "median": ("median", "median_low", "median_high"),
    "std": ("std", "pstd"),
    "min": ("min",),
    "max": ("max",),
}
_SUM_WORDS = build_stem_set("count sum total successes")
_HOW = build_stem_set("mean rate sum count total value successes") | set(_REDUCER_WORDS)
_NAMING_NOTHING = _HOW | (GENERIC_TOKENS - {"score"})
_SUCCESS_RATE = build_stem_set("accuracy acc score em exact match correct pass success solved 1")
_ADDITIVE_METRICS = build_stem_set("score reward")
_MOST_FIELDS = 6
_PASS_AT_K = re.compile(r"pass[ _-]?(?:@|at)[ _-]?([1-9]\d{0,3})(?!\d)", re.IGNORECASE)


class Naming(IntEnum):
    """How closely the value's name and the field's agree."""

    EXACT = 0
    PARTLY = 1
    NOT = 2


class Meaning(Struct, frozen=True, gc=False, cache_hash=True):
    naming: Naming
    measure: Measure
    reducer: str = "mean"
    per: str | None = None

    @property
    def counts(self) -> bool:
        return self.reducer in ("count", "distinct")


@lru_cache(maxsize=1 << 14)
def name_of(keys: tuple[str, ...]) -> tuple[str, ...]:
    """The keys that name the metric: the last, and before it one more if that only says `rate` or `mean`."""
    keys = tuple(key for key in keys if key != "*")
    return keys[-2:] if keys and set(tokenize_label(keys[-1])) <= _HOW else keys[-1:]


class NameMatch(NamedTuple):
    """How the name of a stored value compares with the field that it is linked to."""

    is_exact: bool
    has_unmatched_tokens: bool
    """The name has a token that the field lacks, as `both_correct` has for `correct`. It may denote another metric."""
    names_reducer: bool


def compare_names(name: tuple[str, ...], meaning: Meaning, rows: Rows) -> NameMatch:
    """Compare the keys `name` with the field of `meaning`. `accuracy`, `correct` and the like are synonyms."""
    if meaning.counts:
        return NameMatch(is_exact=True, has_unmatched_tokens=False, names_reducer=True)
    tokens = {token for key in name for token in tokenize_label(key)}
    name_tokens, field_tokens = tokens - _NAMING_NOTHING, _telling_words(meaning.measure.field)
    # The list that holds the samples, as in `samples[].passed`, is no part of the metric's name.
    field_tokens -= _telling_words(meaning.measure.field.rpartition("[]")[0]) - name_tokens
    name_tokens -= set(tokenize_label(meaning.measure.over or "")) - field_tokens
    is_exact = meaning.naming is Naming.EXACT or name_tokens == field_tokens
    if name_tokens & _SUCCESS_RATE and field_tokens & _SUCCESS_RATE:
        name_tokens, field_tokens = name_tokens - _SUCCESS_RATE, field_tokens - _SUCCESS_RATE
        synonyms = [field for field in rows.roles.outcomes if _telling_words(field) - _SUCCESS_RATE == name_tokens]
        is_exact |= synonyms == [meaning.measure.field]
    elif not name_tokens:  # a bare `mean` or `count` names no field
        return NameMatch(is_exact=False, has_unmatched_tokens=True, names_reducer=True)
    names_reducer = bool(tokens & (_HOW - {"value"})) or tokens <= _ADDITIVE_METRICS
    return NameMatch(is_exact, not is_exact and not name_tokens <= field_tokens, names_reducer)


class _Schema(NamedTuple):
    """As much of a table as decides which of its fields a name fits. The runs of an experiment mostly share one."""

    numeric: tuple[str, ...]
    outcomes: tuple[str, ...]


_Fit = tuple[Naming, str, tuple[str, ...]]
"""How well a name fits a field, the field, and the reducers that the name allows."""


class Meanings:
    """Works out meanings as they are asked for, since the first is usually right."""

    def __init__(self) -> None:
        self._schema, self._fits, self._of_fit = cache(_schema), cache(_fits), cache(_of_fit)

    def of(self, name: tuple[str, ...], tables: Iterable[Rows]) -> Iterator[Meaning]:
        """Table by table, the likeliest first, and none twice."""
        seen: set[Meaning] = set()
        for rows in tables:
            for meaning in self._in_table(name, rows):
                if meaning not in seen:
                    seen.add(meaning)
                    yield meaning

    def _in_table(self, name: tuple[str, ...], rows: Rows) -> Iterator[Meaning]:
        if name and names.counts_items(name[-1]):
            yield Meaning(Naming.EXACT, Measure(""), "count")
            yield from (Meaning(Naming.EXACT, Measure(field), "distinct") for field in rows.roles.key[-1:])
        pass_at_k = _PASS_AT_K.search(name[-1]) if name else None
        for fit in self._fits(name, self._schema(rows)):
            if pass_at_k:
                yield from _list_pass_at_k_meanings(fit, rows, int(pass_at_k[1]))
            yield from self._of_fit(fit, rows)


def _schema(rows: Rows) -> _Schema:
    numeric = (name for name, column in rows.table.columns.items() if column.numeric and name not in rows.roles.key)
    return _Schema(tuple(numeric), rows.roles.outcomes)


def _fits(name: tuple[str, ...], schema: _Schema) -> list[_Fit]:
    said = {word for key in name for word in tokenize_label(key)}
    usual = ("sum", "mean") if said & _SUM_WORDS and "mean" not in said else ("mean", "sum")
    asked = [word for word in _REDUCER_WORDS if word in said]
    return [
        (naming, field, next((_REDUCER_WORDS[word] for word in asked if word not in tokenize_label(field)), usual))
        for naming, _, field in sorted(_named_fields(said, schema), key=itemgetter(0, 1))[:_MOST_FIELDS]
    ]


def _named_fields(said: set[str], schema: _Schema) -> Iterator[tuple[Naming, float, str]]:
    wanted, outcomes = said - _NAMING_NOTHING, schema.outcomes
    for field in schema.numeric:
        own = _telling_words(field)
        if wanted and (wanted == own or (outcomes == (field,) and wanted | own <= _SUCCESS_RATE)):
            yield Naming.EXACT, 0, field
        elif not own.isdisjoint(wanted):
            yield Naming.PARTLY, -len(wanted & own) / len(wanted | own), field
        elif field in outcomes[:3]:
            yield Naming.NOT, 0, field


@lru_cache(maxsize=1 << 14)
def _telling_words(field: str) -> frozenset[str]:
    return frozenset(tokenize_label(field)) - _NAMING_NOTHING


def _of_fit(fit: _Fit, rows: Rows) -> list[Meaning]:
    naming, field, reducers = fit
    ways = _ways(rows.table.columns[field], rows)
    return [Meaning(naming, measure, reducer, per) for measure, per in ways for reducer in reducers]


def _list_pass_at_k_meanings(fit: _Fit, rows: Rows, k: int) -> Iterator[Meaning]:
    """Yield the unbiased pass@k estimator of a binary field that has several samples for each item."""
    naming, field, _ = fit
    column = rows.table.columns[field]
    if k > 1 and column.binary and (column.owners is not None or (rows.roles.key and rows.roles.samples)):
        per = rows.roles.key[-1] if column.owners is None else None
        yield Meaning(naming, Measure(field, over=f"pass@{k}"), per=per)


def _ways(column: Column, rows: Rows) -> Iterator[tuple[Measure, str | None]]:
    """The usual ways to get one number from a field: over rows, over items, or over groups."""
    roles, name = rows.roles, column.name
    yield Measure(name), None
    if column.owners is not None:
        yield from ((Measure(name, over=over), None) for over in ("any", "first", "sum"))
        if column.binary:
            yield Measure(name, over="all"), None
    elif column.kind == "integer" and not column.binary:
        yield Measure(name, (">", 0)), None
    if roles.key and len(rows.table.column(roles.key[-1]).levels) < rows.table.size:
        overs = (None, "any", "all") if column.binary else (None,)
        yield from ((Measure(name, over=over), roles.key[-1]) for over in overs)
    yield from ((Measure(name), field) for field in (*roles.groups[:1], *roles.samples[:1]))
