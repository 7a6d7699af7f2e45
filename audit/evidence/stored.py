"""What one result file holds: tables of rows, summary values and settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from audit.evidence import names
from audit.evidence.location import Location, shown
from audit.evidence.quantity import Quantity
from audit.evidence.roles import Roles
from audit.evidence.table import ItemTable, Where


class Setting(NamedTuple):
    value: Any
    location: Location


Settings = Mapping[str, Setting]
"""Scalars by their dotted path, such as `sampling.top_p`."""


def find_setting(settings: Settings, *wanted: str) -> Setting | None:
    """The least nested setting with one of these names or their usual synonyms. None means that it is unknown."""
    spellings = [spelling for name in wanted for spelling in names.SETTINGS.get(name, (name,))]
    found = [name for name in settings if names.leaf(name) in spellings]
    best = min(found, key=lambda name: (name.count("."), spellings.index(names.leaf(name))), default=None)
    return None if best is None else settings[best]


@dataclass(slots=True, eq=False)  # not frozen, which would triple the cost of making each of a million
class StoredValue:
    """A number that is stored outside the per-item rows."""

    location: Location
    number: float
    keys: tuple[str, ...]
    """The keys that lead to it, its own last."""
    labels: Where = ()
    """What names the records that it lies in, such as `arm=base`."""
    hints: Where = ()
    """Other settings that are stored beside it."""
    counts: tuple[int, ...] = ()
    """The numbers of items or rows that are stored beside it."""
    definition: Quantity | None = None
    """What it is, where the file's format says so."""
    parts: tuple[StoredValue, ...] = ()
    """The values that rest on the same rows, as the scores of a group's tasks do. A fault in one explains this one."""

    @property
    def formula(self) -> str:
        where = " where " + ", ".join(f"{name}={level}" for name, level in self.labels) if self.labels else ""
        return "/".join(self.keys) + where

    def __str__(self) -> str:
        return f"{shown(self.location.path)}, {self.formula}"


@dataclass(frozen=True, eq=False)
class Origin:
    """What an evaluation harness says about the rows that it wrote."""

    harness: str
    task: str
    summary: Path | None = None
    """The file with the run's aggregates and settings, where that is another one."""
    rules: Mapping[str, Any] = field(default_factory=dict)
    """How the responses were scored, in the harness's own terms."""
    unscorable: str | None = None
    """Why no scorer should be inferred."""
    intact: bool = False
    """Whether a hash in the summary shows that these are all of the run's items."""


@dataclass(frozen=True, eq=False)
class Rows:
    """A table with what is known about it."""

    table: ItemTable
    roles: Roles
    settings: Settings = field(default_factory=dict)
    labels: Where = ()
    """What names the record that holds the table, in a file with a table for each arm."""
    origin: Origin | None = None


@dataclass(frozen=True, eq=False)
class ResultFile:
    path: Path
    tables: tuple[Rows, ...] = ()
    values: tuple[StoredValue, ...] = ()
    settings: Settings = field(default_factory=dict)
    harness: str | None = None
    """The harness that wrote it. The meaning of its values is then defined or unknown, and never guessed."""
    companions: tuple[Path, ...] = ()
    """The other files that hold its rows. Naming this file names them too."""
    pooled: tuple[Rows, ...] = ()
    """Rows of several tasks or conditions that the harness reports as one. They are shown, but are no further runs."""
    unchecked: tuple[str, ...] = ()
    """What the reader could not account for."""

    @property
    def empty(self) -> bool:
        return not (self.tables or self.values or self.settings or self.harness or self.unchecked)

    @property
    def item_tables(self) -> list[Rows]:
        return [rows for rows in self.tables if not rows.roles.aggregated]
