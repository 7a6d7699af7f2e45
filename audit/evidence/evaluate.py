"""The one evaluator of quantities. It works on all the groups of a table at once, and remembers the result."""

import operator
from functools import cached_property

import numpy as np
from msgspec import Struct

from audit.evidence.column import Floats, Indexes
from audit.evidence.quantity import Measure, Quantity
from audit.evidence.table import Grouping, ItemTable
from audit.stats.pass_at_k import pass_at_k

_TESTS = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}
_PLAIN_SUMS = ("mean", "sum", "any", "all")
_BY_ORDER = ("median", "median_low", "median_high", "min", "max", "distinct")


class Value(Struct, frozen=True, gc=False):
    number: float
    """NaN if no row has a value."""
    n: int | None = None
    """How many values went into it, where that is known."""
    binary: bool = False
    """Whether it is the share of `n` outcomes that were successes."""


class _Terms(Struct, frozen=True, dict=True):
    """The values that a reducer is given: for each of some measures, one for each row or unit that has any."""

    values: Floats
    rows: Indexes | None
    """A row of each. None if there is one measure, and every row has a value of its own."""
    measures: Indexes | None
    """Which measure each is of, if there are several."""
    binary: list[bool]
    """For each measure."""

    @cached_property
    def ascending(self) -> _Terms:
        """Sorted once, for all the groupings whose medians are asked for."""
        order = self.values.argsort(kind="stable")
        rows, measures = order if self.rows is None else self.rows[order], self.measures
        return _Terms(self.values[order], rows, None if measures is None else measures[order], self.binary)


def evaluate(quantity: Quantity) -> Value:
    table = quantity.table
    by, levels = zip(*quantity.where, strict=True) if quantity.where else ((), ())
    position = table.grouped(by).positions.get(levels)
    if position is None:
        return Value(0 if quantity.reducer == "count" else np.nan, 0)
    numbers, sizes, binary = evaluate_groups(table, quantity.measure, by, quantity.reducer, quantity.per)
    return Value(numbers.item(position), sizes.item(position), binary)


def evaluate_groups(
    table: ItemTable, measure: Measure, by: tuple[str, ...], reducer: str = "mean", per: str | None = None
) -> tuple[Floats, Indexes, bool]:
    """For each group of `table.grouped(by)`: its value and its size; and whether the values are success rates."""
    key = (measure, by, reducer, per)
    result: tuple[Floats, Indexes, bool] | None = table.memo.get(key)
    if result is None:
        numbers, sizes, (binary,) = evaluate_together(table, (measure,), by, reducer, per)
        result = table.memo[key] = numbers, sizes, binary
    return result


def evaluate_together(
    table: ItemTable, measures: tuple[Measure, ...], by: tuple[str, ...], reducer: str, per: str | None
) -> tuple[Floats, Indexes, list[bool]]:
    """`evaluate_groups` of one measure after another, which in a small table costs hardly more than of one.

    With `per`, they must all combine their samples in the same way.
    """
    terms = _terms(table, measures, (*by, per) if per else (), reducer == "distinct")
    if reducer in _BY_ORDER:
        terms = terms.ascending
    codes, sizes = _placed(terms, table.grouped(by))
    return _reduced(terms.values, codes, sizes, reducer), sizes, [reducer == "mean" and b for b in terms.binary]


def _terms(table: ItemTable, measures: tuple[Measure, ...], unit: tuple[str, ...], as_codes: bool) -> _Terms:
    """With the fields of a `unit`, the rows that share them are first combined into one value."""
    memo, key = table.grouped(unit).memo if unit else table.memo, (measures, as_codes)
    terms: _Terms | None = memo.get(key)
    if terms is None:
        if unit:
            units, of_rows = table.grouped(unit), _terms(table, measures, (), as_codes)
            values = _reduced(of_rows.values, *_placed(of_rows, units), measures[0].over or "mean")
            terms = _present(values.reshape(len(measures), -1), units.first_rows)
        else:
            each = [row_values(table, measure, as_codes=as_codes) for measure in measures]
            terms = _present(np.array(each) if len(each) > 1 else each[0][None], None)
        memo[key] = terms
    return terms


def _present(values: Floats, rows: Indexes | None) -> _Terms:
    """From a line of values for each measure, with NaN where there is none."""
    absent = np.isnan(values)
    binary = (absent | (values == 0) | (values == 1)).all(axis=1).tolist()
    if len(values) == 1 and not np.count_nonzero(absent):
        return _Terms(values[0], rows, None, binary)
    present, width = np.flatnonzero(~absent), values.shape[1]
    measures = present // width if len(values) > 1 else None
    places = present if measures is None else present - measures * width
    return _Terms(values.take(present), places if rows is None else rows.take(places), measures, binary)


def _placed(terms: _Terms, grouping: Grouping) -> tuple[Indexes, Indexes]:
    """The group of each term, and the number of terms in each group. Each measure has groups of its own."""
    if terms.rows is None:
        return grouping.codes, grouping.sizes
    codes = grouping.codes.take(terms.rows)
    if terms.measures is not None:
        codes += terms.measures * len(grouping)
    return codes, np.bincount(codes, minlength=len(grouping) * len(terms.binary))


def row_values(table: ItemTable, measure: Measure, *, as_codes: bool = False) -> Floats:
    """One number for each row, NaN where it has none. Samples nested in a row are combined by `measure.over`."""
    if not measure.field:
        return np.ones(table.size)
    column = table.column(measure.field)
    if as_codes:
        return table.grouped([column.name]).codes.astype(np.float64)
    if measure not in table.memo:
        values = column.numbers
        if measure.test:
            values = np.where(np.isnan(values), np.nan, _TESTS[measure.test[0]](values, measure.test[1]))
        if column.owners is not None:
            values = combine(values, column.owners, table.size, measure.over or "mean")
        table.memo[measure] = values
    remembered: Floats = table.memo[measure]
    return remembered


def combine(values: Floats, codes: Indexes, groups: int, how: str) -> Floats:
    """Reduce the values that share a code to one number, by a reducer or one of `OVER_SAMPLES`, leaving out NaN."""
    present = ~np.isnan(values)
    values, codes = values[present], codes[present]
    return _reduced(values, codes, np.bincount(codes, minlength=groups), how)


def _reduced(values: Floats, codes: Indexes, sizes: Indexes, how: str) -> Floats:
    if how == "count":
        return sizes.astype(np.float64)
    if not len(values):
        return np.full(len(sizes), np.nan)
    if how.startswith("pass@"):
        return _pass_rates(sizes, np.bincount(codes[values >= 1], minlength=len(sizes)), int(how[5:]))
    if how in _PLAIN_SUMS and np.count_nonzero(sizes) == len(sizes):  # guarding costs more than the sums of most tables
        return _by_sums(values, codes, sizes, how)
    with np.errstate(all="ignore"):
        reduce = _by_sums if how in (*_PLAIN_SUMS, "std", "pstd", "sem") else _by_order
        return np.where(sizes > 0, reduce(values, codes, sizes, how), np.nan)


def _pass_rates(sizes: Indexes, successes: Indexes, k: int) -> Floats:
    """Many items have the same counts, and each pair is worked out once."""
    base = int(sizes.max()) + 1
    pairs, of_item = np.unique(sizes * base + successes, return_inverse=True)
    return np.array([pass_at_k(pair // base, pair % base, k) for pair in pairs.tolist()]).take(of_item)


def _by_sums(values: Floats, codes: Indexes, sizes: Indexes, how: str) -> Floats:
    if how in ("any", "all"):
        successes = np.bincount(codes[values != 0], minlength=len(sizes))
        return (successes >= (1 if how == "any" else sizes)).astype(np.float64)
    totals = np.bincount(codes, values, len(sizes)).astype(np.float64, copy=False)
    if how == "sum":
        return totals
    means = totals / sizes
    if how == "mean":
        return means
    variances = np.bincount(codes, (values - means[codes]) ** 2, len(sizes)) / (sizes - (how != "pstd"))
    return np.sqrt(variances / sizes if how == "sem" else variances)


def _by_order(values: Floats, codes: Indexes, sizes: Indexes, how: str) -> Floats:
    if how == "first" or not np.count_nonzero(values[1:] < values[:-1]):
        order = codes.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")  # short integers sort by radix
    else:
        order = np.lexsort((values, codes))
    values, codes = values[order], codes[order]
    if how == "distinct":
        new = np.concatenate(([True], (values[1:] != values[:-1]) | (codes[1:] != codes[:-1])))
        return np.bincount(codes[new], minlength=len(sizes)).astype(np.float64)
    starts = np.cumsum(sizes) - sizes
    below, above = (sizes - 1) // 2, sizes // 2
    middles = {"median": (below, above), "median_low": (below, below), "median_high": (above, above)}
    low, high = {**middles, "max": (sizes - 1, sizes - 1)}.get(how, (0, 0))
    return (values.take(starts + low, mode="clip") + values.take(starts + high, mode="clip")) / 2
