"""Selects the filters and reducers to evaluate for a table: those that the write-ups' labels could mean."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

from audit.evidence import names
from audit.evidence.column import Column
from audit.evidence.quantity import Measure
from audit.evidence.stored import Rows
from audit.linking.index.tokens import get_label_tokens
from audit.memo import remembered
from audit.vocabulary.tokenization import tokenize_label
from audit.vocabulary.word_lists import GENERIC_TOKENS

_MAX_FILTER_FIELDS = 8
_PROGRESS_FIELDS = frozenset(("epoch", "step", "global_step", "iteration"))
_MAX_FILTERS = 4
_MAX_LEVELS_TESTED = 500
_MAX_OUTCOME_LEVEL_TOKENS = 4
_USUAL_K = (1, 2, 3, 4, 5, 8, 10, 16, 20, 32, 50, 64, 100)
_ANY_OF_K_HINTS = "coverage oracle pass k best"


@dataclass(frozen=True)
class AggregationSpec:
    """One way to reduce each group of rows to a number."""

    measure: Measure
    reducer: str
    per: str | None
    name: tuple[str, ...]
    hints: str = ""


class LabelVocabulary:
    """The tokens of all labels in the write-ups."""

    def __init__(self, labels: Iterable[str]) -> None:
        self.tokens = frozenset[str]().union(*map(get_label_tokens, labels))
        self._tokens_and_prefixes = self.tokens | {token[:length] for token in self.tokens for length in (3, 4)}
        self.mentions_level = remembered(self._mentions_level)

    def __contains__(self, token: str) -> bool:
        return token in self._tokens_and_prefixes

    def _mentions_level(self, level: str) -> bool:
        tokens = set(tokenize_label(level))
        return 2 * len(tokens & self._tokens_and_prefixes) > len(tokens)

    def mentions_field(self, name: str) -> bool:
        tokens = tokenize_label(names.leaf(name))
        return GENERIC_TOKENS.issuperset(tokens) or any(token in self or token[:4] in self for token in tokens)


def _list_design_fields(rows: Rows) -> tuple[str, ...]:
    roles = rows.roles
    return *roles.conditions, *roles.groups, *roles.samples, *(roles.labels if roles.aggregated else roles.key)


def is_outcome_filter(rows: Rows, field: str) -> bool:
    """Return whether `field` records what happened, as opposed to what the experimenter set."""
    return field not in _list_design_fields(rows) and not rows.table.column(field).numeric


def list_groupings(rows: Rows, vocabulary: LabelVocabulary) -> Iterator[tuple[str, ...]]:
    """Yield the sets of fields to filter by, smallest first, in which each field narrows the others."""
    table, roles, design_fields = rows.table, rows.roles, _list_design_fields(rows)
    mentioned = [
        name for name in dict.fromkeys((*design_fields, *roles.labels)) if _is_mentioned(rows, name, vocabulary)
    ]
    fields = list(dict.fromkeys([*roles.conditions, *mentioned]))[:_MAX_FILTER_FIELDS]
    # A table without outcomes is usually a data set, of which write-ups only count the parts.
    max_filters = _MAX_FILTERS if roles.outcomes or roles.aggregated or roles.conditions else 1
    for by in (by for size in range(max_filters + 1) for by in combinations(fields, size)):
        if sum(field not in design_fields for field in by) > 1:
            continue
        group_count = table.count_groups(by)
        narrows = all(table.count_groups([other for other in by if other != field]) < group_count for field in by)
        if narrows and not (roles.aggregated and group_count == table.size):
            yield by


def _is_mentioned(rows: Rows, field: str, vocabulary: LabelVocabulary) -> bool:
    levels = rows.table.column(field).levels[:_MAX_LEVELS_TESTED]
    if field in rows.roles.samples and not all(token in vocabulary for token in tokenize_label(field)):
        return False  # the 5 of `pass@5` is no sample index
    if is_outcome_filter(rows, field):
        levels = [level for level in levels if len(tokenize_label(level)) <= _MAX_OUTCOME_LEVEL_TOKENS]
    elif field not in _list_design_fields(rows) and not vocabulary.mentions_field(field):
        return False
    return any(map(vocabulary.mentions_level, levels))


def list_aggregations(rows: Rows, vocabulary: LabelVocabulary) -> Iterator[AggregationSpec]:
    roles = rows.roles
    yield AggregationSpec(Measure(""), "count", None, ("count",), "rows records items examples tasks runs total")
    has_repeats = roles.key and not roles.aggregated and len(rows.table.grouped(roles.key[-1:])) < rows.table.size
    item_field = roles.key[-1] if has_repeats else None
    if item_field:
        yield AggregationSpec(Measure(item_field), "distinct", None, ("count distinct",), f"items {item_field}")
    for name, column in rows.table.columns.items():
        is_measured = column.numeric and name not in (*roles.key, *roles.conditions, *roles.samples, *roles.groups)
        if is_measured and (name in roles.outcomes or column.kind == "flag" or vocabulary.mentions_field(name)):
            yield from _list_column_aggregations(column, rows, vocabulary)
            if name in roles.outcomes:
                yield from _list_outcome_aggregations(column, rows, vocabulary, item_field)


def _get_rate_hints(field: str, rows: Rows) -> str:
    is_success = field in rows.roles.outcomes and names.SUCCESS.intersection(names.split_words(field))
    return "mean rate accuracy" if is_success else "mean rate"


def _list_column_aggregations(column: Column, rows: Rows, vocabulary: LabelVocabulary) -> Iterator[AggregationSpec]:
    field, measure = column.name, Measure(column.name)
    yield AggregationSpec(measure, "mean", None, (field,), _get_rate_hints(field, rows))
    if column.binary:
        return
    if column.kind == "integer":
        yield AggregationSpec(measure, "sum", None, (field, "sum"), "total")
    is_training_log = any(name.lower() in _PROGRESS_FIELDS for name in rows.table.columns)
    has_best_step = is_training_log and any(word in vocabulary for word in ("best", "peak"))
    for reducer in ("median", "std", "min", "max") if rows.roles.aggregated else ("median",):
        if reducer in vocabulary or (reducer in ("min", "max") and has_best_step):
            yield AggregationSpec(measure, reducer, None, (field, reducer), "best" if reducer == "max" else "")
    if rows.roles.aggregated and "std" in vocabulary and any("seed" in tokenize_label(key) for key in rows.roles.key):
        yield AggregationSpec(measure, "pstd", None, (field, "population std"))


def _list_outcome_aggregations(
    column: Column, rows: Rows, vocabulary: LabelVocabulary, item_field: str | None
) -> Iterator[AggregationSpec]:
    field, roles, is_nested = column.name, rows.roles, column.owners is not None
    if column.kind == "integer" and not column.binary:
        yield AggregationSpec(Measure(field, (">", 0)), "mean", None, (field, "any"), "coverage solved pass")
    if is_nested:
        yield AggregationSpec(Measure(field, over="any"), "mean", None, (field, "any"), _ANY_OF_K_HINTS)
        yield AggregationSpec(Measure(field, over="first"), "mean", None, (field, "first"), "greedy 1")
    if column.binary and (item_field or is_nested):
        for name in (f"pass@{k}" for k in _USUAL_K if f"pass={k}" in vocabulary):
            yield AggregationSpec(Measure(field, over=name), "mean", None if is_nested else item_field, (field, name))
    if item_field and column.binary:
        yield AggregationSpec(Measure(field, over="any"), "mean", item_field, (field, "any"), _ANY_OF_K_HINTS)
        yield AggregationSpec(Measure(field, over="all"), "mean", item_field, (field, "every"), "all full task")
    if roles.groups and "macro" in vocabulary:
        yield AggregationSpec(Measure(field), "mean", roles.groups[0], (field, "macro"), _get_rate_hints(field, rows))
    if roles.samples and "std" in vocabulary:
        yield AggregationSpec(Measure(field), "std", roles.samples[0], (field, "std"))
