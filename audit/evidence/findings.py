"""What an audit has to say: findings, and the things that it could not check."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from audit.evidence.location import Location

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True, slots=True)
class Related:
    """A place that supports a finding, repeats its fault or follows from it."""

    location: Location
    note: str
    subject: str = ""
    """Set where this place is at fault too, so that a fault which spreads can be told from one that moves."""


@dataclass(frozen=True, slots=True)
class Finding:
    """One cause. A check leaves `check` and `severity` unset, and the registry fills in its own."""

    message: str
    location: Location
    subject: str = ""
    """What the finding is about, in words that do not change when lines move."""
    stated: str | None = None
    recomputed: str | None = None
    notes: tuple[str, ...] = ()
    related: tuple[Related, ...] = ()
    fix: str | None = None
    """The text that should stand at `location`, where there is exactly one."""
    check: str = ""
    severity: Severity | None = None

    @property
    def places(self) -> list[Location]:
        """Every place that it names, the main one first."""
        return [self.location, *(related.location for related in self.related)]

    @property
    def faults(self) -> list[Related]:
        """Every place at fault, the main one first."""
        own = Related(self.location, self.message, self.subject or self.message)
        return [own, *(related for related in self.related if related.subject)]

    @property
    def fingerprint(self) -> str:
        """Its identity by content. It changes when the fault changes or spreads, and not when lines move."""
        content = json.dumps([self.check, *sorted(fault.subject for fault in self.faults)])
        return hashlib.sha256(content.encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Skipped:
    """Something that was not checked, and why. It never counts as a pass."""

    path: Path
    reason: str
