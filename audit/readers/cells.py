"""Gives cells of text their types, a column at a time."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import jiter

from audit.evidence import names

MISSING = names.vocabulary("nan na n/a #n/a <na> none null - – — missing") | {""}
_FLAGS = {"true": True, "false": False, "yes": True, "no": False, "y": True, "n": False, "t": True, "f": False}
_FLAGS |= {"pass": True, "fail": False, "passed": True, "failed": False, "correct": True, "incorrect": False}
_FLAGS |= {"right": True, "wrong": False, "✓": True, "✗": False, "✅": True, "❌": False}
_INTEGER = re.compile(r"[-+]?(?:0|[1-9]\d{0,17})")
_REAL = re.compile(r"[-+]?(?:(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)")
_OPENING_CELLS = 30
_MOST_MIXED = 8
_NUMERALS = re.compile(r"[-+.0-9eE]*")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(?:[, ']\d{3})+(?:\.\d+)? ?%?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(?:[. ']\d{3})+(?:,\d+)? ?%?"),
}
"""Numbers with marks between their thousands, by their decimal mark."""


class AmbiguousNumberError(Exception):
    def __init__(self, name: str, row: int, cell: str) -> None:
        super().__init__(
            f"the comma in `{cell}`, under `{name}`, may mark decimals or thousands, and no other number in the file "
            "says which; save it with decimal points and without marks between thousands"
        )
        self.row = row


def typed_columns(columns: Mapping[str, Sequence[str]], separator: str) -> dict[str, Sequence[Any]]:
    """Where a column's numbers can be read in two ways, as `1,250` can, the file's other numbers decide."""

    @cache
    def marks_in_use() -> set[str]:
        readings = (_readings(dict.fromkeys(cells)) for name, cells in columns.items() if not _stays_text(name))
        return {next(iter(found)) for found in readings if len(found) == 1}

    def decimal_mark(name: str) -> str:
        marks = {"."} if separator == "," and marks_in_use() != {","} else marks_in_use()
        if len(marks) == 1:
            return next(iter(marks))
        for row, cell in enumerate(columns[name]):
            if "," in cell:
                raise AmbiguousNumberError(name, row, cell)
        return "."

    return {name: typed(name, cells, decimal_mark) for name, cells in columns.items()}


def typed(name: str, cells: Sequence[str], decimal_mark: Callable[[str], str] = lambda _: ".") -> Sequence[Any]:
    """The column's values. Answers and inputs stay text, so that `007` and `NULL` are still what was written."""
    if _stays_text(name):
        return cells
    if _are_names(dict.fromkeys(cells[:_OPENING_CELLS])):  # a million ids need not be told apart to see that
        return list(map(str.strip, cells))
    distinct = dict.fromkeys(cells)
    values = _converted(distinct, _flag) or _numbers(name, distinct, decimal_mark) or _converted(distinct, _embedded)
    if values:
        return list(map(values.__getitem__, cells))
    if all(cell == cell.strip() for cell in distinct):
        return _mixed(distinct, cells) if len(distinct) <= _MOST_MIXED else cells
    return [cell.strip() for cell in cells]


def _are_names(distinct: dict[str, None]) -> bool:
    """Whether a column that has these cells is text, whatever else it has."""
    if len(distinct) <= _MOST_MIXED or all(cell.strip().lower() in MISSING for cell in distinct):
        return False
    return not (_converted(distinct, _flag) or _readings(distinct) or _converted(distinct, _embedded))


def number_in(text: str) -> int | float | None:
    """The number that a text spells with a decimal point, if it does."""
    try:
        return _number(text.strip(), ".")
    except ValueError:
        return None


def _stays_text(name: str) -> bool:
    return names.plain(name) in (*names.RESPONSES, *names.GOLD, *names.INPUTS)


def _numbers(name: str, distinct: dict[str, None], decimal_mark: Callable[[str], str]) -> dict[str, Any] | None:
    readings = _readings(distinct)
    if len(readings) == 2 and readings["."] != readings[","]:
        return readings[decimal_mark(name)]
    values = next(iter(readings.values()), None)
    if values and names.is_id(name) and _merges(values.values()):
        return None
    return values


def _merges(values: Iterable[Any]) -> bool:
    """Whether ids such as `1.1` and `1.10` could become one."""
    return any(isinstance(value, float) and not value.is_integer() for value in values)


def _readings(distinct: dict[str, None]) -> dict[str, dict[str, Any]]:
    """The cells as numbers, under each decimal mark that fits them all."""
    with_point = _plain_numbers(distinct) or _converted(distinct, lambda text: _number(text, "."))
    marked = with_point is None or any("." in cell or "," in cell for cell in distinct)
    with_comma = _converted(distinct, lambda text: _number(text, ",")) if marked else with_point
    return {mark: values for mark, values in ((".", with_point), (",", with_comma)) if values}


def _plain_numbers(distinct: dict[str, None]) -> dict[str, Any] | None:
    """Numbers as programs print them are JSON, and can be parsed all at once."""
    if not _NUMERALS.fullmatch(next(iter(distinct), "")):
        return None
    cells = list(filter(None, distinct))
    if not _NUMERALS.fullmatch("".join(cells)):
        return None
    try:
        numbers = jiter.from_json(f"[{','.join(cells)}]".encode())
    except ValueError:
        return None
    if not numbers or max(map(abs, numbers)) >= 10**18:  # whole numbers this long are ids
        return None
    return dict(zip(cells, numbers, strict=True)) | ({"": None} if "" in distinct else {})


def _mixed(distinct: dict[str, None], cells: Sequence[str]) -> Sequence[Any]:
    """Flags with a stray word among them stay flags, so that an error can point at the stray one."""
    flags: dict[str, bool | None] = {c: _FLAGS[c.lower()] for c in distinct if c.lower() in ("true", "false")}
    flags |= {cell: cell[0] == "1" for cell in distinct if cell in ("0", "1", "0.0", "1.0")}
    flags |= {"": None} if "" in distinct and len(flags) >= 2 else {}
    return [flags.get(cell, cell) for cell in cells] if len(flags) == len(distinct) - 1 >= 2 else cells


def _converted(distinct: dict[str, None], convert: Callable[[str], Any]) -> dict[str, Any] | None:
    try:
        values = {cell: None if cell.strip().lower() in MISSING else convert(cell.strip()) for cell in distinct}
    except KeyError, ValueError:
        return None
    # A column that only says `none` names a level; it does not lack its values.
    return values if any(value is not None or not cell.strip() for cell, value in values.items()) else None


def _flag(text: str) -> bool:
    return _FLAGS[text.lower()]


def _number(text: str, decimal_mark: str) -> int | float:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    if _INTEGER.fullmatch(text):
        return int(text)
    if (text := text.lower()) in ("true", "false"):
        return text == "true"
    if _GROUPED[decimal_mark].fullmatch(text):
        return _number(re.sub(rf"[^-\d%{decimal_mark}]", "", text), decimal_mark)
    if decimal_mark == ",":
        text = text.translate({ord(","): ".", ord("."): ","})
    if _REAL.fullmatch(digits := text.removesuffix("%").rstrip()) and not (text.isdigit() and len(text) > 18):
        return float(digits) if digits == text else float(digits) / 100
    raise ValueError(text)


def _embedded(text: str) -> Any:
    if text[0] not in "{[":
        raise ValueError(text)
    return jiter.from_json(text.encode(), allow_inf_nan=True)
