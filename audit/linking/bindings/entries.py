"""Builds manifest entries that bind numbers to their sources."""

import glob
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from audit.linking.bindings.locator import PLACEHOLDER, LocatedNumber, NumberLocator, TablePosition, normalize_label
from audit.linking.bindings.reading import Entry

_QUOTE_LENGTHS = ((8, 3), (24, 12))
"""How many words before and after a number are quoted, at first and where that is ambiguous."""
_SOURCE_SEPARATOR = re.compile(r"((?:\.[a-z]+)*(?:#|::)|[/,= \0]+)")
_BARE_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")


class BindingRequest(NamedTuple):
    number: LocatedNumber
    source: str
    baseline: str = ""


class EntryBuilder:
    def __init__(self, locator: NumberLocator, report_name: str) -> None:
        self._locator, self._report = locator, glob.escape(report_name)

    def build_entries(self, requests: Sequence[BindingRequest]) -> Iterator[tuple[Entry, list[BindingRequest]]]:
        """Yield each entry with the numbers that it binds. The cells of a column share one if a pattern fits them."""
        groups: dict[object, list[BindingRequest]] = defaultdict(list)
        for request in requests:
            position, separators = request.number.position, tuple(_split_source(request)[1::2])
            groups[(position._replace(row=0), separators) if position else request.number.mention].append(request)
        for group in groups.values():
            if len(group) > 1 and (entry := self._build_column_entry(group)):
                yield entry, group
            else:
                yield from ((self.build_text_entry(request), [request]) for request in group)

    def build_text_entry(self, request: BindingRequest) -> Entry:
        number = request.number
        for before_count, after_count in _QUOTE_LENGTHS:
            is_short_row = number.position and before_count == _QUOTE_LENGTHS[0][0]
            before = number.before if number.position else number.before[-before_count:]
            words = (*before, PLACEHOLDER, *(() if is_short_row else number.after[:after_count]))
            entry: dict[str, Any] = {"report": self._report, "text": " ".join(words)}
            matching = self._locator.find_by_quote(entry["text"], None)
            if len(matching) > 1 and (heading := _get_heading(number.headings)):
                entry["heading"], matching = heading, self._locator.find_by_quote(entry["text"], heading)
            if len(matching) == 1:
                break
        else:
            entry |= {
                "occurrence": [other.mention for other in matching].index(number.mention) + 1,
                "of": len(matching),
            }
        return entry | _get_source_fields(request.source, request.baseline)

    def _build_column_entry(self, requests: list[BindingRequest]) -> Entry | None:
        locator, positions = self._locator, [request.number.position for request in requests if request.number.position]
        table_index, _, column, ordinal = positions[0]
        table, rows = locator.document.tables[table_index], locator.row_texts[table_index]
        header = locator.get_headers(table)[column]
        filled_rows = [
            row for row in range(len(rows)) if TablePosition(table_index, row, column, ordinal) in locator.by_position
        ]
        # A measured value cannot identify a row, since it changes with a rerun.
        measured = (
            number.position.column
            for number in locator.numbers
            if number.position and number.position.table == table_index and number.position.column
            if number.mention.first.unit != "integer"
        )
        label_width = next(
            (
                width
                for width in range(1, min((column, *measured)) + 1)
                if len({tuple(map(normalize_label, rows[row][:width])) for row in filled_rows}) == len(filled_rows)
            ),
            None,
        )
        if label_width is None or not header:
            return None
        labels = [" | ".join(text.replace("|", " ") for text in rows[one.row][:label_width]) for one in positions]
        entry: dict[str, Any] = {"report": self._report, "column": header}
        entry |= {"heading": heading} if (heading := _get_heading(table.headings)) else {}
        matching = locator.find_columns(header, heading or None, labels)
        if (table_index, column) not in matching:
            return None
        if len(matching) > 1:
            entry |= {"occurrence": matching.index((table_index, column)) + 1, "of": len(matching)}
        entry |= {"number": ordinal} if ordinal > 1 else {}

        pattern, arguments = _infer_pattern(list(map(_split_source, requests)))
        entry |= _get_source_fields(*pattern.split("\0"))
        # The rows are listed so that one which is added later, such as a cited baseline, is not bound by accident.
        arguments_by_label = dict(zip(labels, arguments, strict=True))
        if all(own == label.split(" | ")[: len(own)] for label, own in arguments_by_label.items()):
            return entry | {"rows": labels}
        return entry | {"rows": {label: own[0] if len(own) == 1 else own for label, own in arguments_by_label.items()}}


def format_inline_entry(entry: Entry) -> str:
    """Return the entry as a TOML inline table. JSON's strings, integers and arrays are valid TOML."""

    def format_value(value: object) -> str:
        return (
            format_inline_entry(value)
            if isinstance(value, dict)
            else json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
        )

    keys = (key if _BARE_KEY.fullmatch(key) else format_value(key) for key in entry)
    return (
        "{ "
        + ", ".join(f"{key} = {format_value(value)}" for key, value in zip(keys, entry.values(), strict=True))
        + " }"
    )


def _get_heading(headings: tuple[str, ...]) -> str:
    return " ".join(headings[-1].split()) if headings else ""


def _get_source_fields(source: str, baseline: str) -> dict[str, str]:
    return {"source": source, "baseline": baseline} if baseline else {"source": source}


def _split_source(request: BindingRequest) -> list[str]:
    """Return the words of the source and baseline at even indices, and their separators at odd ones."""
    return _SOURCE_SEPARATOR.split(f"{request.source}\0{request.baseline}")


def _infer_pattern(sources: list[list[str]]) -> tuple[str, list[list[str]]]:
    """Return the text that the sources share, with `{N}` where they differ, and the arguments of each source."""
    variables: dict[tuple[str, ...], int] = {}
    parts = [
        words[0] if len(set(words)) == 1 else f"{{{variables.setdefault(words, len(variables))}}}"
        for words in zip(*sources, strict=True)
    ]
    return "".join(parts), [[words[index] for words in variables] for index in range(len(sources))]
