"""`audit.toml`: what the files cannot say themselves, and overrides of what is inferred."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from audit.evidence.findings import Severity
from audit.evidence.location import Location
from audit.evidence.stored import Rows, Setting

MANIFEST_NAME = "audit.toml"
MANIFEST_VERSION = 1


def matches(relative_path: str, pattern: str) -> bool:
    """Shell wildcards, in which `*` also crosses folders. A folder's name matches all that is in it."""
    pattern = pattern.removeprefix("./").rstrip("/")
    return fnmatchcase(relative_path, pattern) or fnmatchcase(relative_path, f"{pattern}/*")


class Suppression(NamedTuple):
    fingerprint: str
    reason: str


@dataclass(frozen=True)
class Manifest:
    """A validated manifest. Its paths start at the experiment's folder."""

    path: Path | None = None
    content: Mapping[str, Any] = field(default_factory=dict)

    def excludes(self, relative_path: str) -> bool:
        return any(matches(relative_path, pattern) for pattern in self.content.get("exclude", ()))

    @property
    def reports(self) -> list[str] | None:
        return self.content.get("reports")

    @property
    def allows_nesting(self) -> bool:
        """Whether the subdirectories with their own write-up and results stay separate experiments."""
        return bool(self.content.get("nested_experiments"))

    @property
    def severities(self) -> Mapping[str, Severity]:
        severities: Mapping[str, Severity] = self.content.get("severity", {})
        return severities

    @property
    def fail_on_new_unchecked(self) -> bool:
        return bool(self.content.get("fail_on_new_unchecked"))

    @property
    def results(self) -> list[Mapping[str, Any]]:
        return list(self.content.get("results", ()))

    @property
    def requirements(self) -> list[Mapping[str, Any]]:
        return list(self.content.get("requirements", ()))

    @property
    def suppressions(self) -> list[Suppression]:
        return [Suppression(**entry) for entry in self.content.get("suppressions", ())]

    def applied_to(self, relative_path: str, rows: Rows) -> Rows:
        """The table with the roles and settings that the manifest declares in place of the inferred ones."""
        table, roles, settings = rows.table, rows.roles, rows.settings
        for entry in self.results:
            if not matches(relative_path, entry["path"]):
                continue
            if table.name != entry["table"] if "table" in entry else roles.aggregated and table.name:
                continue
            declared: dict[str, Any] = {
                role: tuple(table.column(name).name for name in entry[role])
                for role in ("key", "conditions", "samples", "groups", "outcomes")
                if role in entry
            }
            declared |= {role: table.column(entry[role]).name for role in ("response", "gold") if role in entry}
            roles = replace(roles, **declared, scorer=entry.get("scorer", roles.scorer), aggregated=False)
            identity = (*roles.key, *roles.conditions, *roles.samples)
            roles = replace(
                roles,
                unique=bool(roles.key) and len(table.grouped(identity)) == table.size,
                labels=tuple(dict.fromkeys((*roles.conditions, *roles.groups, *roles.labels))),
            )
            given = entry.get("settings", {}).items()
            settings = {
                **settings,
                **{name: Setting(value, Location(self.path or table.location.path)) for name, value in given},
            }
        return replace(rows, roles=roles, settings=settings)
