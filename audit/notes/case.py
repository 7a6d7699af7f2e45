"""What the writer of a note may look up about one experiment."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from audit.comparisons.arm import Arm
from audit.comparisons.baselines import Baselines
from audit.comparisons.comparison import Comparison
from audit.comparisons.sentences import Sentence, passages_of
from audit.comparisons.shelf import Shelf
from audit.evidence.experiment import Experiment
from audit.evidence.findings import Finding
from audit.evidence.location import Location, shown
from audit.evidence.quantity import Quantity
from audit.evidence.statement import Source, Statement
from audit.notes.note import Edit
from audit.notes.paths import from_root
from audit.reports.document import Document, Span
from audit.scoring.rescoring import Rescoring

_LEFT_BY_MARKUP = re.compile(r"(?<=[(\[]) | (?=[,;:)\]]|\.(?!\d))")


@dataclass(frozen=True, eq=False)
class Case:
    experiment: Experiment
    documents: Sequence[Document]
    claims: Sequence[Statement]
    rescorings: Sequence[Rescoring]
    comparisons: Sequence[Comparison]
    baselines: Baselines
    findings: Sequence[Finding]
    """Suppressed ones too: accepting a fault in the evidence does not make the evidence sound."""
    exempt_locations: Collection[Location]
    """The numbers that are bound to `none`."""
    corrected_comparisons: Sequence[Comparison]
    """The comparisons that the write-ups make once their mismatches are corrected, including those made by name."""

    @cached_property
    def shelf(self) -> Shelf:
        return Shelf(self.experiment.files, self.experiment.source_files)

    @cached_property
    def sentences(self) -> list[Sentence]:
        """The sentences and table rows that hold numbers."""
        return [
            sentence
            for document in self.documents
            for passage in passages_of(document, [c for c in self.claims if c.location.path == document.path])
            for sentence in passage
        ]

    @cached_property
    def _sentence_at(self) -> dict[Location, Sentence]:
        spelled = ((s, claim) for s in self.sentences for mention in s.mentions for claim in mention.literals)
        return {claim.location.start: sentence for sentence, claim in spelled}

    @cached_property
    def _claim_at(self) -> dict[Location, Statement]:
        return {claim.location.start: claim for claim in self.claims}

    def sentence_at(self, location: Location) -> Sentence | None:
        return self._sentence_at.get(location.start)

    def claims_of(self, finding: Finding) -> list[Statement]:
        """The numbers in write-ups that a finding names."""
        found = (self._claim_at.get(location.start) for location in finding.places)
        return list(dict.fromkeys(filter(None, found)))

    def made_in(self, sentence: Sentence | None) -> list[Comparison]:
        return [
            comparison
            for comparison in self.comparisons
            if sentence and any(self.sentence_at(made.location) is sentence for made in comparison.assertions)
        ]

    def quoting(self, arm: Arm) -> list[Statement]:
        """The numbers in write-ups that give an arm's score."""
        return [claim for claim in self.claims if not claim.about and not claim.baseline and is_of(claim.source, arm)]

    def path(self, path: Path) -> str:
        return shown(path, self.experiment.root)

    def place(self, location: Location) -> str:
        return f"`{self.path(location.path)}`" + (f", line {location.line}" if location.line else "")

    def local(self, text: str) -> str:
        return from_root(text, self.experiment.root)

    def quote(self, location: Location, edits: Iterable[Edit] = ()) -> str | None:
        """The sentence or the table's cell in which a number stands, without markup, after some edits."""
        sentence = self.sentence_at(location)
        if sentence is None:
            return None
        document = sentence.document
        span = _cell(sentence, location)[0]
        text = document[span]
        own = ((document.offset(edit.location), edit) for edit in edits if edit.location.path == document.path)
        for start, edit in sorted(own, key=lambda entry: -entry[0]):
            if span.start <= start < span.end:
                text = text[: start - span.start] + edit.new + text[start - span.start + len(edit.old) :]
        return _tidy(text)

    def stated_at(self, location: Location) -> str | None:
        """One sentence that says what stands at a place in a write-up."""
        sentence = self.sentence_at(location)
        if sentence is None:
            return None
        if not sentence.cells:
            return f"{self.place(location)}, says: “{self.quote(location)}”"
        return f"The table at {self.place(location)}, gives “{self.quote(location)}”{_labels(sentence, location)}."

    def restated(self, location: Location, edits: Sequence[Edit]) -> str:
        """The sentence after some edits, or a sentence that says what a table's cell should be."""
        sentence, quoted = self.sentence_at(location), self.quote(location, edits)
        if sentence and not sentence.cells:
            return quoted or ""
        labels = _labels(sentence, location) if sentence else ""
        return f"The entry{labels} should read “{quoted or edits[0].new}”."

    def saying(self, pattern: re.Pattern[str]) -> Iterator[tuple[Location, str]]:
        """The sentences of the write-ups in which a pattern is found."""
        for document in self.documents:
            for passage in document.passages:
                for start, end in document.sentences(passage.span):
                    if match := pattern.search(document.text, start, end):
                        yield document.locate(*match.span()), _tidy(document.text[start:end]).rstrip(",;")


def is_of(source: Source | None, arm: Arm) -> bool:
    """Whether a number's source is an arm's score, as a rate or as a count."""
    if isinstance(source, Quantity) and source.reducer == "sum" and arm.run:
        source = replace(source, reducer="mean")
    if isinstance(source, Quantity) and isinstance(arm.source, Quantity):
        return set(source.where) == set(arm.source.where) and replace(source, where=arm.source.where) == arm.source
    return source is arm.source


def _cell(sentence: Sentence, location: Location) -> tuple[Span, str]:
    offset = sentence.document.offset(location)
    return next((cell for cell in sentence.cells if cell[0].start <= offset < cell[0].end), (sentence.span, ""))


def _labels(row: Sentence, location: Location) -> str:
    cell, heading = _cell(row, location)
    first_number = min(cell.start, row.mentions[0].span.start)
    name = ", ".join(filter(None, (_tidy(row.document[span]) for span, _ in row.cells if span.end <= first_number)))
    return f" for “{name}”" * bool(name) + f" under “{_tidy(heading)}”" * bool(heading)


def _tidy(text: str) -> str:
    return _LEFT_BY_MARKUP.sub("", " ".join(text.split()))
