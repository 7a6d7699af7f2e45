"""Tells the rows of items from those above and below them: settings, units, totals and summaries."""

from collections.abc import Mapping, Sequence
from typing import Any

from audit.evidence import names
from audit.readers.cells import MISSING, number_in

Fields = Mapping[str, Sequence[Any]]

_MOST_ROWS = 4
"""At either end."""
_LEAST_ITEMS = 3
_SAMPLE = 50
_TOTALS = names.vocabulary("total totals sum mean average avg overall summary accuracy all std stdev sd count median")


def body_of(fields: Fields) -> range:
    """The rows that are left without those at either end that are unlike the rest, and name no item."""
    size = len(next(iter(fields.values()), ()))
    reach = min(_MOST_ROWS, (size - _LEAST_ITEMS) // 2)
    if reach < 1:
        return range(size)
    middle = range(reach, size - reach)
    usual = {name: values[middle.start : middle.stop : len(middle) // _SAMPLE + 1] for name, values in fields.items()}
    start, stop = 0, size
    while start < reach and _is_margin(fields, usual, start):
        start += 1
    while stop > size - reach and _is_margin(fields, usual, stop - 1):
        stop -= 1
    return range(start, stop)


def rows_of(fields: Fields, rows: range) -> dict[str, Sequence[Any]]:
    """Without the fields that only other rows have."""
    cut = {name: values[rows.start : rows.stop] for name, values in fields.items()}
    return {name: values for name, values in cut.items() if any(value is not None for value in values)}


def total_label(record: Mapping[str, Any]) -> str | None:
    """The word by which a row says that it sums up the others."""
    first = next((value for value in record.values() if not _is_blank(value)), None)
    words = set(names.split_words(first)) - {"grand"} if isinstance(first, str) and len(first) < 30 else set()
    return str(first) if words and words <= _TOTALS else None


def _is_margin(fields: Fields, usual: Fields, row: int) -> bool:
    """A task may be called `sum`, and a failed item may lack most fields, so no one sign is enough."""
    record = {name: values[row] for name, values in fields.items()}
    lacking = [name for name, value in record.items() if _is_blank(value) and not any(map(_is_blank, usual[name]))]
    label = total_label(record)
    if not (lacking or label):
        return False
    always = [name for name, values in usual.items() if not any(map(_is_blank, values))]
    ids = [name for name in always if names.is_id(name)]
    misfit = any(_is_no_flag(record[name], usual[name]) for name in always if name not in lacking)
    named = any(record[name] != label for name in ids if name not in lacking)
    if label and not named and not any(label in values for values in usual.values()):
        numbered = any(all(map(_has_digit, usual[name])) and not _has_digit(record[name]) for name in ids)
        return bool(lacking or misfit or numbered)
    if any(name not in lacking for name in ids) or "error" in (name for name in record if record[name]):
        return False
    foreign = any(not _is_blank(record[name]) and all(map(_is_blank, usual[name])) for name in record)
    mostly_absent = 2 * len(lacking) > len(always)
    return bool(((ids or mostly_absent) and (foreign or misfit)) or (always and len(lacking) == len(always)))


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and len(value) < 10 and value.strip().lower() in MISSING)


def _has_digit(value: Any) -> bool:
    return any(map(str.isdigit, str(value)))


def _is_flag(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) < 10 and (value.strip().lower() in ("true", "false") or number_in(value) in (0, 1))
    return value in (0, 1)


def _is_no_flag(value: Any, usual: Sequence[Any]) -> bool:
    return not _is_flag(value) and all(map(_is_flag, usual))
