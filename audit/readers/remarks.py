"""Says what keeps a table's rows, or one of its outcomes, from being counted."""

from collections.abc import Iterator

import numpy as np

from audit.evidence import names
from audit.evidence.column import Column
from audit.evidence.roles import Roles
from audit.evidence.table import ItemTable
from audit.readers.cells import MISSING, number_in


def remarks_on(table: ItemTable, roles: Roles) -> Iterator[str]:
    for column in table.columns.values():
        if len(column.steps) == 1 and column.kind in ("text", "mixed") and names.is_outcome(column.name):
            yield from _stray_value(table, column)
    if roles.outcomes and (main := table.column(roles.outcomes[0])).owners is None:
        absent = np.flatnonzero(~np.isfinite(main.numbers))
        if len(absent) and names.is_outcome(main.name):
            yield (
                f"{len(absent):,} of {table.size:,} rows have no value of `{main.name}`, and are left out of its mean; "
                f"the first is {place_of(table, absent.item(0))}"
            )


def place_of(table: ItemTable, row: int) -> str:
    location = table.locate(row)
    return f"line {location.line}" if table.lines else location.json_pointer


def _stray_value(table: ItemTable, column: Column) -> Iterator[str]:
    strays = {level for level in column.levels if level.lower() not in MISSING and number_in(level) is None}
    rows = np.flatnonzero(np.isin(column.codes, [code for code, level in enumerate(column.levels) if level in strays]))
    if 0 < 2 * len(rows) < table.size:
        value, place = repr(column.values[rows.item(0)])[:40], place_of(table, rows.item(0))
        yield f"`{column.name}` is not used: {place} holds {value}, which is no number or true/false"
