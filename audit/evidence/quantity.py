"""What a number is a number of, and the text form that `--metric`, bindings and fingerprints use.

[REDUCER of] MEASURE [per FIELD] [where FIELD=LEVEL, ...]
MEASURE is FIELD, FIELD>NUMBER (or >=, <, <=, ==, !=), or one of those inside any(), all(), mean(), sum(), first(),
or pass@K()
"""

import re
from dataclasses import dataclass, replace

from msgspec import Struct

from audit.errors import AuditError
from audit.evidence.location import Location, shown
from audit.evidence.table import ItemTable, Where

OVER_SAMPLES = ("any", "all", "mean", "sum", "first")
REDUCERS = (
    *("mean", "sum", "median", "median_low", "median_high", "std", "pstd", "sem"),
    *("min", "max", "count", "distinct"),
)

_OVER = re.compile(rf"({'|'.join(OVER_SAMPLES)}|pass@[1-9]\d{{0,5}})\s*\((.*)\)", re.DOTALL)
_TEST = re.compile(r"(.*?)(>=|<=|==|!=|>|<|=)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)", re.DOTALL)
_REDUCER = re.compile(rf"({'|'.join(REDUCERS)}) of ")


class Measure(Struct, frozen=True, gc=False, cache_hash=True):
    """How to get one number from an item: a field, an optional threshold, and how to combine its samples."""

    field: str
    test: tuple[str, float] | None = None
    over: str | None = None
    """One of `OVER_SAMPLES`, or `pass@K`. Unless it is given, several samples of an item count as their mean."""

    def __str__(self) -> str:
        text = f"{self.field}{self.test[0]}{self.test[1]:g}" if self.test else self.field
        return f"{self.over}({text})" if self.over else text


@dataclass(slots=True, unsafe_hash=True)  # never changed, but a frozen one costs thrice as much to make
class Quantity:
    """A number that can be worked out from rows."""

    table: ItemTable
    measure: Measure
    where: Where = ()
    reducer: str = "mean"
    per: str | None = None
    """A field whose rows are first combined into one value, as samples of one item or for a macro mean."""

    @property
    def location(self) -> Location:
        return self.table.location

    @property
    def formula(self) -> str:
        text = str(self.measure) if self.reducer == "mean" else f"{self.reducer} of {self.measure}"
        text = "count of rows" if self.reducer == "count" and not self.measure.field else text
        text += f" per {self.per}" if self.per else ""
        return text + (" where " + ", ".join(f"{field}={level}" for field, level in self.where) if self.where else "")

    def __str__(self) -> str:
        return f"{shown(self.table.location.path)}, {self.formula}"


def parse_measure(text: str, table: ItemTable) -> Measure:
    """Read a metric such as `correct`, `hits>0` or `any(samples[].correct)`. A field's own name always wins."""
    text, over, test = text.strip(), None, None
    if text not in table.columns and (call := _OVER.fullmatch(text)):
        over, text = call[1], call[2].strip()
    if text not in table.columns and (threshold := _TEST.fullmatch(text)):
        text, test = threshold[1].strip(), ("==" if threshold[2] == "=" else threshold[2], float(threshold[3]))
    column = table.column(text)
    column = table.columns.get(f"{column.name}[]", column)
    if not column.numeric:
        row, value = next(
            ((row, v) for row, v in enumerate(column.values) if not isinstance(v, int | float | None)), (0, None)
        )
        place = table.locate(row if column.owners is None else column.owners[row])
        raise AuditError(f"{place}: `{column.name}` holds {repr(value)[:40]}, which is not a number or true/false")
    return Measure(column.name, test, over)


def parse_where(filters: list[str], table: ItemTable) -> Where:
    """Read filters of the form `FIELD=LEVEL`."""
    where = []
    for text in filters:
        field, equals, level = (part.strip() for part in text.partition("="))
        if not equals:
            raise AuditError(f"a filter is written FIELD=VALUE, not `{text}`")
        column = table.column(field)
        alike = [level] if level in column.levels else [v for v in column.levels if v.lower() == level.lower()]
        if len(alike) != 1:
            offered = ", ".join(column.levels[:12])
            raise AuditError(f"{table.location} has no row with {column.name}={level}; its values include {offered}")
        where.append((column.name, alike[0]))
    return tuple(where)


def parse_quantity(text: str, table: ItemTable) -> Quantity:
    """The inverse of `Quantity.formula`."""
    text, _, filters = text.strip().partition(" where ")
    text, _, per = text.partition(" per ")
    where = parse_where(re.split(r",(?=[^,=]+=)", filters) if filters else [], table)
    quantity = Quantity(table, Measure(""), where, per=table.column(per.strip()).name if per else None)
    if reducer := _REDUCER.match(text):
        quantity, text = replace(quantity, reducer=reducer[1]), text[reducer.end() :].strip()
    if quantity.reducer == "count" and text == "rows":
        return quantity
    if quantity.reducer == "distinct":
        return replace(quantity, measure=Measure(table.column(text).name))
    return replace(quantity, measure=parse_measure(text, table))
