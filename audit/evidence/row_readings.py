"""Authors leave out rows that timed out, failed or abstained. A number is not wrong for doing so."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from audit.evidence.quantity import Quantity

_MOST_LEVELS = 8
_LEAST_KEPT = 0.6


def list_filtered_readings(quantity: Quantity) -> Iterator[Quantity]:
    """The same quantity over the rows that have the usual value of a flag or a status."""
    table, rows = quantity.table, quantity.table.rows(quantity.where)
    for name, column in table.columns.items():
        if (
            column.owners is not None
            or column.kind not in ("flag", "text", "integer")
            or name == quantity.measure.field
        ):
            continue
        if len(column.levels) <= _MOST_LEVELS or "" in column.levels:
            counts = np.bincount(column.codes[rows], minlength=1)
            if _LEAST_KEPT * len(rows) <= counts.max() < len(rows):
                yield replace(quantity, where=(*quantity.where, (name, column.levels[counts.argmax()])))
