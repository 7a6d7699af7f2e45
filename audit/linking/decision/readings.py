"""The usual other ways to read a source. A number that agrees with one of them is not wrong."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from audit.evidence.evaluate import Value, combine, evaluate, row_values
from audit.evidence.experiment import Experiment
from audit.evidence.quantity import Quantity
from audit.evidence.row_readings import list_filtered_readings
from audit.evidence.statement import Source
from audit.reports.mention import NumberMention


def find_agreeing_reading(mention: NumberMention, source: Source, value: Value, experiment: Experiment) -> str | None:
    """Describe a usual reading of `source` that every literal of `mention` agrees with."""
    readings = _list_row_readings(source, experiment) if isinstance(source, Quantity) else iter(())
    for description, reading in (*readings, *_list_unit_readings(mention, value)):
        is_same_total = mention.total in (None, reading.n or mention.total)
        if is_same_total and all(literal.reads_as(reading.number) for literal in mention.literals):
            return description
    return "with its trailing zeros read as padding" if _is_padded(mention, value) else None


def _is_padded(mention: NumberMention, value: Value) -> bool:
    """A table with a fixed number of decimals prints a value that was stored as 45.8 as `45.80`."""
    printed = mention.first
    # `0.900` is too far from `0.9` to be read as that.
    for decimals in range(1 if printed.digits > 1 else max(1, printed.decimals - 1), printed.decimals):
        if not mention.total and round(printed.number, decimals) == printed.number != 0:
            is_tie = round(value.number, decimals + 1) == value.number
            return not is_tie and replace(printed, decimals=decimals).reads_as(value.number)
    return False


def _list_unit_readings(mention: NumberMention, value: Value) -> Iterator[tuple[str, Value]]:
    number = value.number
    if mention.first.number and mention.role != "value":
        yield "with the opposite sign", Value(-number)
    if mention.first.digits > 1 and not mention.total:
        yield from ((f"when multiplied by {scale:g}", Value(number * scale)) for scale in (1e-3, 1e-2, 1e3))


def _list_row_readings(quantity: Quantity, experiment: Experiment) -> Iterator[tuple[str, Value]]:
    for filtered in list_filtered_readings(quantity):
        if (value := evaluate(filtered)).n:
            yield f"with rows left out ({filtered.formula})", value
    if quantity.reducer != "mean" or quantity.per:
        return
    table, rows = quantity.table, quantity.table.rows(quantity.where)
    values = row_values(table, quantity.measure)[rows]
    is_valid = values >= 0
    if is_valid.any() and not is_valid.all():
        total = float(values[is_valid].sum())
        yield "with missing and negative outcomes counted as failures", Value(total / len(values), len(values))
        yield "without missing and negative outcomes", Value(total / int(is_valid.sum()), int(is_valid.sum()))
    key = next((one.roles.key for one in experiment.read(table.location.path).tables if one.table is table), ())
    items = table.grouped(key)
    if key and is_valid.any() and len(np.unique(codes := items.codes[rows])) < len(rows):
        for description, order, reducer in (("first", 1, "first"), ("last", -1, "first"), ("mean", 1, "mean")):
            by_item = combine(values[::order], codes[::order], len(items), reducer)
            by_item = by_item[np.isfinite(by_item)]
            yield f"with the {description} row of each repeated id", Value(float(by_item.mean()), len(by_item))
