"""A set of weights, what it was made from, and how that is known."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Known = Literal["declared", "receipt", "recorded", "recomputed", "replayed"]
"""Stated in a result file; read off the live model; proved elsewhere and saved; proved here; shown by the responses."""


@dataclass(frozen=True, slots=True)
class Weights:
    name: str | None
    """A path or Hub id. A base with adapters on it has no name of its own."""
    known: Known = "declared"
    revision: str | None = None
    digest: str | None = None
    base: Weights | None = None
    adapters: tuple[Weights, ...] = ()
    modules: tuple[str, ...] = ()
    """Those that the adapters change."""
    merged: bool = False

    @property
    def parents(self) -> tuple[Weights, ...]:
        return (self.base, *self.adapters) if self.base else self.adapters


@dataclass(frozen=True, slots=True)
class Provenance:
    """What one condition says of its weights, beside what could be established."""

    condition: str
    path: Path
    declared: Weights
    established: Weights | None
    verdict: Literal["verified", "contradicted", "unchecked"]
    detail: str
