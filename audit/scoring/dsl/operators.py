"""The operators that evaluate all their arguments. Values behave as in Python, within the limits."""

import math
import operator
import re
from collections.abc import Callable
from functools import lru_cache
from string import Formatter
from typing import Any

from audit.scoring.dsl.limits import DslError, require_size, require_small_integer, size_of

_SEQUENCES = (str, list, tuple)


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, _SEQUENCES):
        require_size(size_of(left) + size_of(right))
    return left + right


def _mul(left: Any, right: Any) -> Any:
    for sequence, count in ((left, right), (right, left)):
        if isinstance(sequence, _SEQUENCES) and isinstance(count, int):
            require_size(size_of(sequence) * count)
    product = left * right
    require_small_integer(product)
    return product


def _mod(left: Any, right: Any) -> Any:
    # On a string, Python's % would be printf, whose widths allocate without bound.
    if isinstance(left, str):
        raise DslError("mod takes numbers")
    return left % right


def _prod(values: Any) -> Any:
    product = 1
    for value in values:
        product = _mul(product, value)
    return product


def _gcd(values: Any) -> int:
    if len(values) == 0:
        raise DslError("gcd of an empty list")
    return math.gcd(*values)


def _text(value: object) -> str:
    size_of(value)
    return str(value)


def _join(separator: Any, values: Any) -> str:
    require_size(size_of(separator) * len(values) + size_of(values))
    return _text(separator).join(map(str, values))


@lru_cache(maxsize=256)
def _require_plain_template(template: str) -> None:
    """Lets through at most one field, which names no attribute or index and has a modest width."""
    fields = [(name, spec or "") for _, name, spec, _ in Formatter().parse(template) if name is not None]
    if len(fields) > 1 or any(name not in ("", "0") or "{" in spec for name, spec in fields):
        raise DslError("format fills one {}")
    widths = [int(digits) for _, spec in fields for digits in re.findall(r"\d+", spec)]
    require_size(len(template) + sum(widths))


def _format(template: Any, value: object) -> str:
    if not isinstance(template, str):
        raise DslError("format takes a template first")
    _require_plain_template(template)
    require_size(len(template) + size_of(value))
    return template.format(value)


UNARY: dict[str, Callable[[Any], object]] = {
    "sum": sum,
    "len": len,
    "sort": sorted,
    "first": operator.itemgetter(0),
    "last": operator.itemgetter(-1),
    "not": operator.not_,
    "abs": abs,
    "max": max,
    "min": min,
    "prod": _prod,
    "gcd": _gcd,
}

BINARY: dict[str, Callable[[Any, Any], object]] = {
    "mod": _mod,
    "add": _add,
    "sub": operator.sub,
    "mul": _mul,
    "format": _format,
    "contains": operator.contains,
    "count_eq": operator.countOf,
    "tuple_get": operator.getitem,
    "gt": operator.gt,
    "ge": operator.ge,
    "lt": operator.lt,
    "eq": operator.eq,
    "join": _join,
    "startswith": lambda text, prefix: _text(text).startswith(_text(prefix)),
}
