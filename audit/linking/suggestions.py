"""Proposes bindings. Each is read back and judged first, so none raises an error once it is in the manifest."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from audit.evidence.location import Location
from audit.evidence.statement import Source
from audit.linking.bindings.entries import BindingRequest, EntryBuilder
from audit.linking.bindings.reading import NO_SOURCE, Binding, BrokenBinding, Entry
from audit.linking.bindings.source_text import format_source
from audit.linking.claim_verifier import ClaimVerifier

Proposal = tuple[Location, Sequence[Source]]
"""A number, with its source and, for a difference, its baseline."""


class BindingSuggester:
    def __init__(self, verifier: ClaimVerifier) -> None:
        self._verifier = verifier
        self._builders = {
            path: EntryBuilder(locator, verifier.experiment.relative(path))
            for path, locator in verifier.locators.items()
        }

    def suggest_text_entries(self, proposals: Sequence[Proposal]) -> list[Entry | None]:
        """Return the entry for each proposal, or None where no entry would verify the number."""
        requests = [(location.path, self._build_request(location, sources)) for location, sources in proposals]
        entries = [
            (path, self._builders[path].build_text_entry(request), [request]) for path, request in requests if request
        ]
        results = iter(zip(entries, self._test_entries(entries), strict=True))
        tested = (next(results) if request else None for _, request in requests)
        return [result[0][1] if result and result[1] else None for result in tested]

    def suggest_entries(self, alternatives: Iterable[Sequence[Proposal]]) -> Iterator[tuple[Entry, list[Location]]]:
        """Bind each number by the first of its proposals that works. Yield each entry with the numbers it binds."""
        proposals = [proposal for own in alternatives for proposal in own]
        by_report: dict[Path, dict[Location, BindingRequest]] = defaultdict(dict)
        for (location, sources), entry in zip(proposals, self.suggest_text_entries(proposals), strict=True):
            if entry and (request := self._build_request(location, sources)):
                by_report[location.path].setdefault(request.number.mention.first.location, request)
        for path, requests in by_report.items():
            builder = self._builders[path]
            entries = [(path, entry, group) for entry, group in builder.build_entries(list(requests.values()))]
            for (_, entry, group), is_valid in zip(entries, self._test_entries(entries), strict=True):
                for own_entry, own in (
                    [(entry, group)] if is_valid else ((builder.build_text_entry(one), [one]) for one in group)
                ):
                    yield own_entry, [request.number.mention.first.location for request in own]

    def build_exemption(self, location: Location) -> Entry:
        """Return the entry which declares that a number quotes no evidence."""
        number = self._verifier.locators[location.path].by_location[location]
        return self._builders[location.path].build_text_entry(BindingRequest(number, NO_SOURCE))

    def _build_request(self, location: Location, sources: Sequence[Source]) -> BindingRequest | None:
        number = self._verifier.locators[location.path].by_location.get(location)
        return number and BindingRequest(
            number, *(format_source(self._verifier.experiment, source) for source in sources)
        )

    def _test_entries(self, entries: Sequence[tuple[Path, Entry, list[BindingRequest]]]) -> Iterator[bool]:
        """Yield whether each entry binds exactly its requested numbers, and verifies them."""
        verifier = self._verifier
        bindings: list[list[Binding | BrokenBinding]] = [
            list(verifier.binding_reader.read_entry(verifier.locators[path], entry)) for path, entry, _ in entries
        ]
        statements = iter(verifier.judge_bindings([binding for own in bindings for binding in own]))
        for own, (_, _, requests) in zip(bindings, entries, strict=True):
            verdicts = {statement.verdict for _ in own for statement in next(statements)}
            yield verdicts == {"verified"} and [one.mention for one in own] == [one.number.mention for one in requests]
