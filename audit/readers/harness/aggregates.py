"""Ties the aggregates that a harness stored to the quantities that define them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np

from audit.evidence.evaluate import evaluate, row_values
from audit.evidence.location import Location
from audit.evidence.quantity import Measure, Quantity
from audit.evidence.roles import Roles
from audit.evidence.stored import Rows, StoredValue
from audit.evidence.table import ItemTable
from audit.spelling import first_few


def is_number(value: Any) -> TypeGuard[float]:
    return type(value) in (int, float) and abs(value) < 1e300 and math.isfinite(value)


def agrees(number: float, quantity: Quantity) -> bool:
    return math.isclose(number, evaluate(quantity).number, rel_tol=1e-6, abs_tol=1e-9)


def defined(stored: StoredValue, candidates: Iterable[Quantity], *, certain: bool = True) -> StoredValue:
    """The value with the first definition that gives it. If none does, the first stands only where it is certain.

    A definition is uncertain where releases or forks differ, or where the user could have supplied their own.
    """
    tried = []
    for quantity in candidates:
        if agrees(stored.number, quantity):
            return replace(stored, definition=quantity)
        tried.append(quantity)
    return replace(stored, definition=tried[0]) if tried and certain else stored


def worked_out(location: Location, name: str, number: float) -> Quantity:
    """A figure that is no reduction of one field, such as a corpus's F1, under a name that says how it was got."""
    return Quantity(ItemTable(location, {name: [float(number)]}), Measure(name))


def values_of(quantity: Quantity) -> list[float]:
    values = row_values(quantity.table, quantity.measure)[quantity.table.rows(quantity.where)]
    return list(values[~np.isnan(values)].tolist())


def pooled_rows(location: Location, name: str, metric: str, tasks: Mapping[str, Quantity]) -> Rows:
    """One metric over the items of several tasks."""
    values = {task: values_of(quantity) for task, quantity in tasks.items()}
    fields: dict[str, Sequence[Any]] = {
        "task": [task for task, found in values.items() for _ in found],
        metric: [value for found in values.values() for value in found],
    }
    return Rows(ItemTable(location, fields), Roles(outcomes=(metric,)), labels=(("group", name),))


def not_recomputed(values: Iterable[StoredValue], why: str) -> tuple[str, ...]:
    """Names the values that were left without a definition."""
    left = list(dict.fromkeys(value.keys[-1] for value in values if not value.definition))
    return (f"{first_few(left, 6)} not recomputed: {why}",) if left else ()
