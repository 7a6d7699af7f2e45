"""What git and recorded hashes say about the earlier versions of an experiment."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from audit.errors import UnreadableError
from audit.evidence.experiment import Experiment
from audit.evidence.findings import Skipped
from audit.evidence.location import Location
from audit.evidence.statement import Statement
from audit.history.hashes import BrokenHash, broken_hashes
from audit.history.repository import NoHistoryError, Repository
from audit.history.superseded import Superseded, Versions
from audit.notes.saved import mask_saved_notes
from audit.readers.content import read_text
from audit.reports.document import Document
lazy from audit.engine.history_links import apply_history_links


class Past:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._repository: Repository | None = None
        self.skipped: list[Skipped] = []
        if (experiment.boundary / ".git").exists():
            try:
                self._repository = Repository(experiment.boundary)
            except NoHistoryError as error:
                self.skipped.append(Skipped(experiment.root, f"its history was not checked: {error}"))

    def apply_history_links(self, documents: Sequence[Document], claims: list[Statement]) -> list[Statement]:
        """Return `claims`, with a history link on each mismatch that was verified in an earlier commit."""
        if self._repository and any(claim.severity for claim in claims):
            return apply_history_links(self._experiment, documents, claims)
        return claims

    def superseded(self, claims: Sequence[Statement]) -> list[Superseded]:
        """The claims that held for the evidence as it was when they were written."""
        return list(Versions(self._experiment, self._repository).superseded(claims)) if self._repository else []

    def quoting(self, texts: Sequence[str]) -> list[Location]:
        """The lines of the repository's Markdown files that hold one of these texts."""
        locations = self._repository.quoting(texts) if self._repository and texts else []
        lines = {path: _read_lines_outside_notes(path) for path in {location.path for location in locations}}
        return [location for location in locations if location.line in lines[location.path]]

    @cached_property
    def broken_hashes(self) -> list[BrokenHash]:
        return list(broken_hashes(self._experiment, self._repository))


def _read_lines_outside_notes(path: Path) -> set[int]:
    """Return the numbers of the lines of `path` that have text outside saved correction notes."""
    try:
        return {number for number, line in enumerate(mask_saved_notes(read_text(path)).split("\n"), 1) if line.strip()}
    except UnreadableError:
        return set()
