"""The values of a column one by one, whether a row holds one or several."""

import numpy as np

from audit.evidence.column import Column, Indexes
from audit.evidence.location import Location
from audit.evidence.table import ItemTable


def rows_of(column: Column) -> Indexes:
    """For each value, its row."""
    return np.arange(len(column.values)) if column.owners is None else column.owners


def row_and_sample(column: Column, position: int) -> tuple[int, int]:
    """The row that holds a value, and the value's position within it."""
    if column.owners is None:
        return position, 0
    row = int(column.owners[position])
    return row, position - int(np.searchsorted(column.owners, row))


def locate(table: ItemTable, column: Column, position: int) -> Location:
    row, sample = row_and_sample(column, position)
    return table.locate(row, column.name, sample)
