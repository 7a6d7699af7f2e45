"""Formats a value in the style of a printed number."""

import math
import re

from audit.evidence.evaluate import Value
from audit.evidence.statement import Printed

_SIGNS = "-+−–"


def format_like(printed: Printed, number: float, total: int | None = None, extra_decimals: int = 0) -> str:
    """Return `number` with the precision, separators, sign and suffix of `printed`."""
    if printed.unit == "fraction":
        separator = re.search(r"/|\s(?:/|(?:out\s)?of)\s", printed.text)
        return f"{round(number)}{separator[0] if separator else '/'}{total or printed.total}"
    match = re.search(r"[-+−–]?(?:[\d.,{}]|[\u202f\u2009](?=\d))+(?P<exponent>[eE][-+−]?\d+)?", printed.text)
    old = match[0] if match else printed.text
    if match and match["exponent"]:
        mantissa_decimals = len(old.removesuffix(match["exponent"]).partition(".")[2])
        new = re.sub(r"e\+?(-?)0*(?=\d)", r"e\1", f"{abs(number):.{mantissa_decimals}e}")
    else:
        space = next((character for character in old if character.isspace()), "")
        grouping = "_" if space else "," if "," in old else ""
        new = f"{abs(number):{grouping}.{max(0, printed.decimals) + extra_decimals}f}".replace("_", space)
    if printed.decimals > 0 and "," in old and "." not in old:
        new = new.replace(",", "").replace(".", ",")
    new = new.replace(",", "{,}") if "{,}" in old else new
    new = new.removeprefix("0") if old.lstrip(_SIGNS).startswith(".") else new
    sign = (old[0] if old[0] in "−–" else "-") if number < 0 else "+" if old[0] in _SIGNS else ""
    return printed.text.replace(old, sign + new)


def scale_to_printed_unit(printed: Printed, value: Value) -> float:
    """Return `value` in the unit of `printed`: as a count, a percentage or a converted measurement."""
    if printed.total:
        return value.number * ((value.n if value.binary else printed.total) or 1)
    if printed.unit == "integer" and value.binary:
        return value.number * (value.n or 1)
    if printed.scales and value.number * printed.number > 0:
        scale = min((1, *printed.scales), key=lambda scale: abs(math.log(value.number * scale / printed.number)))
        return value.number * scale
    if printed.role == "spread" and printed.unit == "plain" and value.number * printed.number > 0:
        # `70.0 ± 0.4` is in the unit of its mean.
        return value.number * (100 if printed.number > 10 * value.number else 1)
    may_be_percentage = printed.unit == "percent" or abs(printed.number) > 1.5
    return value.number * (100 if abs(value.number) <= 1 and printed.role != "ratio" and may_be_percentage else 1)


def format_expected_value(printed: Printed, value: Value) -> str:
    """Return the text that should stand in place of `printed`. A rounding tie gets one more decimal."""
    number = scale_to_printed_unit(printed, value)
    if printed.total:
        return format_like(printed, number, value.n if value.binary else printed.total)
    is_tie = printed.unit != "integer" and abs(abs(number) * 10**printed.decimals % 1 - 0.5) < 1e-6
    return format_like(printed, number, extra_decimals=int(is_tie))
