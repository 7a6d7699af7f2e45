"""What a change did to the verification of an experiment's numbers."""

from dataclasses import dataclass
from pathlib import Path

from audit.evidence.statement import Statement


@dataclass(frozen=True, slots=True)
class Unverified:
    """A number that was verified before the change, and is unchecked after it."""

    claim: Statement
    was: str
    """How it read then."""
    evidence: Path | None
    loss: str | None = None
    """If `evidence` no longer gives a value for it, what happened to that file, such as `is now empty`."""


@dataclass(frozen=True)
class Change:
    deleted: tuple[Path, ...] = ()
    """The files of results that are gone."""
    unverified: tuple[Unverified, ...] = ()
    superseded: frozenset[Path] = frozenset()
    """The files of `deleted` that numbers were linked to, all of which were withdrawn or have other evidence."""
    new_unchecked: tuple[Statement, ...] = ()
    """The unchecked numbers that the change adds or edits, except those bound to `none`."""
