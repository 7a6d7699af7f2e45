"""Computes the other usual aggregations of the rows that a summary value is linked to."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from audit.evidence.column import Column, Floats, Indexes
from audit.evidence.evaluate import combine, evaluate, row_values
from audit.evidence.quantity import OVER_SAMPLES, Measure, Quantity
from audit.evidence.stored import Rows

_MAX_COLUMN_COUNT = 200
_MAX_LEVEL_COUNT = 12
_EQUIVALENT_REDUCERS = (
    ("mean", "sum", "median", "count"),
    ("median", "median_low", "median_high"),
    ("std", "pstd", "sem"),
)

AggregationKey = tuple[str, ...]
"""Identifies one aggregation across the values of a series, such as `("nonzero", "support")`."""


def compute_alternative_values(
    quantity: Quantity, rows: Rows, item_counts: tuple[int, ...]
) -> dict[AggregationKey, float]:
    """Return the value of each other usual aggregation of `quantity`. `item_counts` are the counts stored beside it."""
    indexes = quantity.table.rows(quantity.where)
    alternatives = dict(_vary_reducer(quantity))
    alternatives |= _vary_rows(quantity, rows, indexes, is_size_stored=len(indexes) in item_counts)
    if quantity.reducer == "mean":
        total = float(np.nansum(row_values(quantity.table, quantity.measure)[indexes]))
        alternatives["missing as zero",] = total / len(indexes)
        alternatives["complement",] = 1 - evaluate(quantity).number
        alternatives |= {("stored denominator", str(index)): total / count for index, count in enumerate(item_counts)}
    return alternatives


def compute_other_field_values(quantity: Quantity) -> dict[AggregationKey, float]:
    """Return `quantity` for each other numeric field, and for its conjunction and disjunction with each flag."""
    table, indexes = quantity.table, quantity.table.rows(quantity.where)
    values = row_values(table, quantity.measure)[indexes]
    columns = [column for column in table.columns.values() if column.numeric and column.name != quantity.measure.field]
    alternatives: dict[AggregationKey, float] = {}
    for column in columns[:_MAX_COLUMN_COUNT]:
        other_values = row_values(table, Measure(column.name))[indexes]
        variants = {"field": other_values}
        if column.binary:
            variants |= {
                "negated field": 1 - other_values,
                "and": values * other_values,
                "and not": values * (1 - other_values),
                "or": np.maximum(values, other_values),
            }
        for name, variant in variants.items():
            alternatives[name, column.name] = _reduce_values(variant, quantity.reducer)
    return alternatives


def _vary_reducer(quantity: Quantity) -> Iterator[tuple[AggregationKey, float]]:
    reducers = next((group for group in _EQUIVALENT_REDUCERS if quantity.reducer in group[:2]), ())
    for reducer in reducers:
        yield ("reducer", reducer), evaluate(replace(quantity, reducer=reducer)).number
    if quantity.reducer in ("count", "distinct"):
        return
    column = quantity.table.column(quantity.measure.field)
    if column.owners is not None or quantity.per:
        for over in OVER_SAMPLES:
            yield (
                ("over", over),
                evaluate(replace(quantity, measure=structs.replace(quantity.measure, over=over))).number,
            )
    if column.owners is not None:
        is_selected = np.isin(column.owners, quantity.table.rows(quantity.where))
        yield ("pooled samples",), _reduce_values(column.numbers[is_selected], quantity.reducer)


def _vary_rows(
    quantity: Quantity, rows: Rows, indexes: Indexes, *, is_size_stored: bool
) -> Iterator[tuple[AggregationKey, float]]:
    """Yield `quantity` over subsets of `indexes`, and with the rows weighted or grouped by another column."""
    table, reducer = quantity.table, quantity.reducer
    values = row_values(table, quantity.measure, as_codes=reducer == "distinct")[indexes]
    is_present = ~np.isnan(values)
    columns = [column for column in table.columns.values() if column.owners is None and column.kind != "nested"]
    for column in columns[:_MAX_COLUMN_COUNT]:
        is_measured = column.name == quantity.measure.field
        # A summary that counts all the rows is not of some of their groups.
        if not (is_measured and column.binary) and not (is_size_stored and column.name in rows.roles.groups):
            for key, mask in _list_row_masks(column, indexes):
                yield (*key, column.name), _reduce_values(values[mask], reducer)
        if reducer != "mean" or is_measured:
            continue
        if column.kind == "integer" and (weights := np.nan_to_num(column.numbers[indexes]) * is_present).sum() > 0:
            yield ("weighted", column.name), float(np.nansum(values * weights) / weights.sum())
        if column.kind != "real":
            group_means = combine(values, column.codes[indexes], len(column.levels), "mean")
            yield ("macro", column.name), _reduce_values(group_means, "mean")
    if rows.roles.key:
        item_codes = table.grouped(rows.roles.key).codes[indexes]
        for name, step in (("first", 1), ("last", -1)):
            unique_indexes = np.unique(item_codes[::step], return_index=True)[1]
            yield ("deduplicated", name), _reduce_values(values[::step][unique_indexes], reducer)


def _list_row_masks(column: Column, indexes: Indexes) -> Iterator[tuple[AggregationKey, NDArray[np.bool_]]]:
    """Yield the filters on `column` that an evaluation script commonly applies."""
    if column.numeric:
        numbers = column.numbers[indexes]
        yield ("present",), ~np.isnan(numbers)
        yield ("positive",), numbers > 0
        yield ("not positive",), ~(numbers > 0)
        yield ("not negative",), numbers >= 0
        return
    codes = column.codes[indexes]
    for code, level in enumerate(column.levels):
        if len(column.levels) <= _MAX_LEVEL_COUNT or not level:
            yield ("equal", level), codes == code
            yield ("not equal", level), codes != code


def _reduce_values(values: Floats, reducer: str) -> float:
    return float(combine(values, np.zeros(len(values), np.intp), 1, reducer)[0])
