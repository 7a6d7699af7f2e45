"""Reads the bindings of an experiment from its manifest and from the comments in its write-ups."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from audit.errors import AuditError
from audit.evidence.experiment import Experiment
from audit.evidence.location import Location
from audit.evidence.manifest import matches
from audit.evidence.statement import Source
from audit.linking.bindings.locator import NumberLocator, TablePosition, normalize_label
from audit.linking.bindings.source_text import SourceParser
from audit.reports.document import Span
from audit.reports.mention import NumberMention

NO_SOURCE = "none"

Entry = Mapping[str, Any]
"""An element of the manifest's `claims`."""

_COMMENT = re.compile(r"audit:\s*(.+)", re.DOTALL)
_ROW_PLACEHOLDER = re.compile(r"\{(\d{1,3})\}")


@dataclass(frozen=True)
class Binding:
    mention: NumberMention
    source: Source | None
    """None if the author declares that the number is no claim about the evidence."""
    baseline: Source | None = None
    quote: Hashable = None
    """For a binding that only `occurrence` distinguishes from others, what they have in common."""


@dataclass(frozen=True)
class BrokenBinding:
    location: Location
    subject: str
    problem: str
    mention: NumberMention | None = None
    """None if the binding fits no number."""
    entry: Entry | None = None
    row_label: str | None = None
    """The element of the entry's `rows` that fits no row."""
    is_harmless: bool = False
    """Whether the gate has established that the change only rewords or removes its number."""


class BindingReader:
    def __init__(self, experiment: Experiment, locators: Sequence[NumberLocator]) -> None:
        self._experiment, self._locators, self._parser = experiment, locators, SourceParser(experiment)
        self._manifest_location = Location(experiment.manifest.path or experiment.root)

    def read_all(self) -> Iterator[Binding | BrokenBinding]:
        experiment, entries = self._experiment, self._experiment.manifest.content.get("claims", ())
        patterns = {entry["report"] for entry in entries}
        for locator in self._locators:
            for span, text in locator.document.comments:
                if match := _COMMENT.fullmatch(text):
                    yield self._read_comment(locator, span, match[1])
            name = experiment.relative(locator.document.path)
            own_patterns = {pattern for pattern in patterns if matches(name, pattern)}
            for entry in entries if own_patterns else ():
                yield from self.read_entry(locator, entry) if entry["report"] in own_patterns else ()
        missing = {
            one for one in patterns if not any(matches(experiment.relative(path), one) for path in experiment.paths)
        }
        for entry in (entry for entry in entries if entry["report"] in missing):
            yield self._reject(entry, f"there is no report {entry['report']}")

    def read_entry(self, locator: NumberLocator, entry: Entry) -> Iterator[Binding | BrokenBinding]:
        bindings = (
            self._read_column_entry(locator, entry) if "column" in entry else self._read_text_entry(locator, entry)
        )
        quote = (locator.document.path, entry.get("text"), entry.get("column"), entry.get("heading"))
        for binding in bindings:
            yield replace(binding, quote=quote) if "occurrence" in entry and isinstance(binding, Binding) else binding

    def _read_text_entry(self, locator: NumberLocator, entry: Entry) -> Iterator[Binding | BrokenBinding]:
        matching = locator.find_by_quote(entry["text"], entry.get("heading"))
        numbers = _select_occurrence(matching, entry) if "occurrence" in entry else locator.prefer_delimited(matching)
        if len(numbers) == 1:
            yield self._bind(numbers[0].mention, None, entry["source"], entry.get("baseline"))
        else:
            problem = f"{len(matching)} numbers in {entry['report']} fit the text `{entry['text']}`"
            yield self._reject(entry, problem + _advise(entry, len(matching), "quote more, or give a heading"))

    def _reject(self, entry: Entry, problem: str, row_label: str | None = None) -> BrokenBinding:
        subject = entry["text"] if "text" in entry else f"{entry['column']} {row_label or ''}".rstrip()
        return BrokenBinding(self._manifest_location, subject, problem, entry=entry, row_label=row_label)

    def _read_column_entry(self, locator: NumberLocator, entry: Entry) -> Iterator[Binding | BrokenBinding]:
        matching = locator.find_columns(entry["column"], entry.get("heading"), entry.get("rows", ()))
        if len(columns := _select_occurrence(matching, entry)) != 1:
            problem = f"{len(matching)} columns in {entry['report']} have the header `{entry['column']}`"
            yield self._reject(entry, problem + _advise(entry, len(matching), "give `heading` or `occurrence`"))
            return
        (table, column), ordinal = columns[0], entry.get("number", 1)
        rows = locator.row_texts[table]
        numbers = [locator.by_position.get(TablePosition(table, row, column, ordinal)) for row in range(len(rows))]
        if "rows" not in entry:
            if not any(numbers):
                yield self._reject(entry, f"the column `{entry['column']}` in {entry['report']} holds no number")
            yield from (
                self._bind_row(number.mention, entry, cells)
                for number, cells in zip(numbers, rows, strict=True)
                if number
            )
            return
        rows_by_label = defaultdict(list)
        for width in {label.count("|") + 1 for label in entry["rows"]}:
            for row, cells in enumerate(rows):
                if number := numbers[row]:
                    rows_by_label[tuple(map(normalize_label, cells[:width]))].append(number)
        for label, arguments in _list_row_arguments(entry).items():
            numbers_of_row = rows_by_label[tuple(map(normalize_label, label.split("|")))]
            if len(numbers_of_row) == 1:
                yield self._bind_row(numbers_of_row[0].mention, entry, arguments or label.split(" | "))
            else:
                subject = f"{len(numbers_of_row)} rows in {entry['report']}"
                problem = f"{subject} have the label `{label}` and a number under `{entry['column']}`"
                yield self._reject(entry, problem, label)

    def _bind_row(self, mention: NumberMention, entry: Entry, arguments: Sequence[str]) -> Binding | BrokenBinding:
        source, baseline = (_substitute_arguments(entry.get(key, ""), arguments) for key in ("source", "baseline"))
        return self._bind(mention, None, source, baseline)

    def _read_comment(self, locator: NumberLocator, span: Span, text: str) -> Binding | BrokenBinding:
        document, numbers = locator.document, locator.numbers
        count = bisect_right(numbers, span.start, key=lambda number: number.mention.span.end)
        preceding = (numbers[index].mention for index in reversed(range(count)))
        mention = next((mention for mention in preceding if mention.about is None), None)
        if mention is None or "\n" in document.text[mention.span.end : span.start]:
            return BrokenBinding(document.locate(*span), text, "no number stands before this binding on its line")
        source, _, baseline = text.partition(" against ")
        return self._bind(mention, document.path, source, baseline)

    def _bind(
        self, mention: NumberMention, near: Path | None, source: str, baseline: str | None
    ) -> Binding | BrokenBinding:
        if source.strip() == NO_SOURCE:
            return Binding(mention, None)
        try:
            return Binding(
                mention, self._parser.parse(source, near), self._parser.parse(baseline, near) if baseline else None
            )
        except AuditError as error:
            return BrokenBinding(mention.first.location, source, str(error), mention)


def _select_occurrence[Match](candidates: list[Match], entry: Entry) -> list[Match]:
    if "occurrence" not in entry:
        return candidates
    has_expected_count = entry.get("of", len(candidates)) == len(candidates)
    return candidates[entry["occurrence"] - 1 : entry["occurrence"]] if has_expected_count else []


def _advise(entry: Entry, match_count: int, advice: str) -> str:
    return f", but the entry expects {entry['of']}" if "of" in entry else f"; {advice}" if match_count else ""


def _list_row_arguments(entry: Entry) -> dict[str, list[str]]:
    """Return the arguments of each row label. They are empty where the label's own cells are the arguments."""
    if not isinstance(rows := entry["rows"], Mapping):
        return {label: [] for label in rows}
    return {label: [arguments] if isinstance(arguments, str) else arguments for label, arguments in rows.items()}


def _substitute_arguments(pattern: str, arguments: Sequence[str]) -> str:
    def substitute(match: re.Match[str]) -> str:
        return arguments[int(match[1])] if int(match[1]) < len(arguments) else match[0]

    return _ROW_PLACEHOLDER.sub(substitute, pattern)
