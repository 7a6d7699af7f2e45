"""A correction note, and the edits that go with it. In its texts, a name stands between backticks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from audit.comparisons.comparison import Comparison
from audit.evidence.findings import Finding, Related
from audit.evidence.location import Location

Standing = Literal["stands", "weakens", "reverses", "undetermined"]


class Conclusion(NamedTuple):
    standing: Standing
    why: str


class Edit(NamedTuple):
    location: Location
    old: str
    new: str


class Unedited(NamedTuple):
    """A wrong number that is left for its author to correct."""

    location: Location
    text: str
    reason: str
    option: str | None = None
    """The command-line option with which it would be edited, if there is one."""


class Hashed(NamedTuple):
    path: Path
    sha256: str
    commit: str | None
    """The last commit that changed the file, if the file is still as it was committed."""


@dataclass(frozen=True, kw_only=True)
class Wording:
    """What a note says about one cause."""

    title: str
    stated: str
    evidence: tuple[str, ...]
    """Paragraphs."""
    details: tuple[str, ...] = ()
    conclusion: Conclusion
    replacement: str
    repeats: tuple[Related, ...] = ()
    edits: tuple[Edit, ...] = ()
    held_back: str | None = None
    """Why a wrong number is left for its author to mend."""
    unedited: tuple[Unedited, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    """Those that it quotes figures of. They hold rows, so a finished note keeps none."""


@dataclass(frozen=True)
class Note:
    root: Path
    finding: Finding
    wording: Wording
    files: tuple[Hashed, ...]
    commands: tuple[str, ...]
    """To be run in the experiment's folder."""
