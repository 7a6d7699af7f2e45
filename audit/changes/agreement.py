"""Compares any spelling of a number with the value of the source that it was verified against."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from audit.evidence.evaluate import Value
from audit.evidence.statement import Printed
from audit.linking.decision.differences import agrees_with_operands, compute_derived_value
from audit.reports.formatting import format_expected_value, format_like

_UNIT_SCALES = (1.0, 100.0, 1e3, 1e-3, 1e6, 1e-6, 1e-9, 1e-2, 60.0, 1 / 60, 1 / 3600, 2.0**-10, 2.0**-20, 2.0**-30)


def infer_scale(printed: Printed, values: Sequence[Value]) -> float | None:
    """Return the factor from the stored unit to that of the verified number `printed`, or None if none agrees.

    `values` holds the value of its source and, for a difference or ratio, that of its baseline.
    """
    if printed.total or len(values) > 1:
        return 1.0 if agrees_with_values(printed, values, 1.0) else None
    (value,) = values
    tolerance = _compute_tolerance(printed)
    scales = (100.0, *_UNIT_SCALES) if printed.unit == "percent" else _UNIT_SCALES
    if scale := next((scale for scale in scales if abs(value.number * scale - printed.number) <= tolerance), None):
        return scale
    return 1.0 if agrees_with_values(printed, values, 1.0) else None


def agrees_with_values(printed: Printed, values: Sequence[Value], scale: float, implied_bound: str = "") -> bool:
    """Return whether `printed` is a correct spelling of `values`. `scale` is the result of `infer_scale`."""
    if implied_bound and not printed.bound and agrees_with_values(replace(printed, bound=implied_bound), values, scale):
        return True
    if len(values) > 1:
        left, right = (value.number for value in values)
        is_unsigned = printed.role != "ratio" and printed.text[0] not in "+-−–"
        if agrees_with_operands(printed, left, right) or (is_unsigned and agrees_with_operands(printed, right, left)):
            return True
    value = combine_values(printed, values)
    if printed.total:
        return _fraction_agrees(printed, printed.total, value)
    tolerance, readings = _compute_tolerance(printed), list(_iter_readings(printed, value, scale))
    if any(abs(reading - printed.number) <= tolerance for reading in readings):
        return True
    if printed.role == "difference" and printed.text[0].isdigit() and value.number < 0:
        return agrees_with_values(printed, [Value(-value.number)], scale)
    expected = _select_reading(printed, value, scale)
    return (printed.bound == ">" and expected > printed.number) or (printed.bound == "<" and expected < printed.number)


def convert_count_to_rate(values: Sequence[Value], fractions: Sequence[Printed]) -> Sequence[Value]:
    """Return `values` with a stored count of successes as a rate, over the total of a fraction that states it."""
    if len(values) == 1 and not values[0].binary and values[0].number > 1:
        for printed in fractions:
            if printed.total and printed.number == values[0].number:
                return [Value(printed.number / printed.total, printed.total, binary=True)]
    return values


def combine_values(printed: Printed, values: Sequence[Value]) -> Value:
    """Return the value that `printed` should state: the one value, or the difference or ratio of two."""
    return values[0] if len(values) == 1 else Value(compute_derived_value(printed, values[0].number, values[1].number))


def format_expected_text(printed: Printed, value: Value, scale: float) -> str:
    """Return `value` in the format and unit of `printed`."""
    if printed.total:
        is_count = not value.binary and value.number.is_integer() and 1 < value.number <= printed.total
        divisor = printed.total if is_count else 100 if value.number > 1 else 1
        return format_expected_value(printed, Value(value.number / divisor, value.n, value.binary))
    expected = _select_reading(printed, value, scale)
    is_halfway = printed.unit != "integer" and abs(abs(expected) * 10**printed.decimals % 1 - 0.5) < 1e-6
    return format_like(printed, expected, extra_decimals=int(is_halfway))


def states_complement(printed: Printed, value: Value) -> bool:
    """Return whether `printed` is the failure rate that belongs to the success rate `value`."""
    whole = 1 if value.number <= 1 else 100
    return agrees_with_values(printed, [Value(whole - value.number, value.n, value.binary)], 1.0)


def _fraction_agrees(printed: Printed, total: int, value: Value) -> bool:
    rate = printed.number / total
    if value.binary and value.n:
        if value.n == total:
            return abs(value.number * total - printed.number) < 1e-6
        # A reduced or rounded fraction, such as `5 out of 6` or `84 of 100`.
        is_idiom = total <= 10 or total in (100, 1000)
        return is_idiom and abs(value.number - rate) <= 0.5 / total
    if value.number == printed.number:
        return True
    stored_rate = value.number / 100 if value.number > 1 else value.number
    return abs(stored_rate - rate) * total <= min(0.25, total * 5e-3)


def _iter_readings(printed: Printed, value: Value, scale: float) -> Iterator[float]:
    """Yield each number that `printed` may correctly state for `value`. The verified unit comes first."""
    number, is_proportion = value.number, abs(value.number) <= 1 and (value.binary or scale in (1, 100))
    if printed.unit == "percent":
        yield number * (100 if is_proportion and (value.binary or scale == 100) else scale)
        if is_proportion:
            yield 100 * number
        if value.n and not value.binary and 1 < number <= value.n and number % 1 == 0:
            yield 100 * number / value.n
    elif printed.unit == "integer" and is_proportion:
        if value.binary and value.n and scale == 1:
            yield number * value.n
        yield from (number, 100 * number) if number in (0, 1) else (100 * number,)
        if value.n:
            yield number * value.n
    else:
        yield from (number * scale, number)
        if is_proportion and abs(printed.number) > 1:
            yield 100 * number
        elif 1 < abs(number) <= 100 and printed.decimals >= 2:
            yield number / 100


def _select_reading(printed: Printed, value: Value, scale: float) -> float:
    """Return the reading of `value` whose order of magnitude is closest to that of `printed`."""

    def compute_distance(reading: float) -> int:
        return round(abs(math.log10(abs(reading / printed.number)))) if reading and printed.number else 0

    return min(_iter_readings(printed, value, scale), key=compute_distance)


def _compute_tolerance(printed: Printed) -> float:
    if printed.bound != "~":
        return printed.tolerance
    # An approximation is rounded to its last nonzero digit, or to a multiple of five: `about 80%`, `about 85%`.
    units = round(abs(printed.number) * 10**printed.decimals)
    trailing_zero_count = len(str(units)) - len(str(units).rstrip("0")) if units else 0
    step = 10**trailing_zero_count if trailing_zero_count else 5 if units % 5 == 0 else 2
    return float(printed.tolerance * min(step, max(2, 0.2 * units)))
