"""The conditions, comparisons and protocol that a manifest declares."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from audit.comparisons.arm import Arm, arms_of
from audit.comparisons.comparison import Assertion, Comparison
from audit.errors import AuditError
from audit.evidence.column import level_text
from audit.evidence.experiment import Experiment
from audit.evidence.location import Location, shown
from audit.evidence.run import Run, select_run
from audit.readers.content import read_text


@dataclass(frozen=True, eq=False)
class Condition:
    name: str
    run: Run
    factors: Mapping[str, str]
    weights: str | None = None
    """Conditions with one label here have the same weights."""
    parent: str | None = None
    train: tuple[Path, ...] = ()
    training_seeds: int | None = None

    def covers(self, run: Run) -> bool:
        return run.path == self.run.path and run.arm == self.run.arm and set(self.run.where) <= set(run.where)

    def differs_from(self, other: Condition) -> set[str]:
        return {name for name in {*self.factors, *other.factors} if self.factors.get(name) != other.factors.get(name)}


@dataclass(frozen=True, eq=False)
class Design:
    """A manifest's account of an experiment. Without a manifest it is empty."""

    experiment: Experiment

    @property
    def protocol(self) -> dict[str, str]:
        return {name: level_text(value) for name, value in self._declared("protocol", {}).items()}

    @cached_property
    def conditions(self) -> dict[str, Condition]:
        declared = self._declared("conditions", {})
        for name, entry in declared.items():
            if entry.get("parent", name) not in declared:
                raise self._error(f"conditions.{name}: its parent `{entry['parent']}` is not a declared condition")
        return {name: self._condition(name, entry) for name, entry in declared.items()}

    def condition_of(self, run: Run | None) -> Condition | None:
        return next((found for found in self.conditions.values() if run and found.covers(run)), None)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        entries = zip(self._declared("comparisons", []), self._headers(), strict=False)
        return [comparison for entry, location in entries for comparison in self._comparisons(entry, location)]

    def factors_between(self, baseline: Arm, treatment: Arm) -> tuple[str, ...]:
        """The factors that the manifest's own comparisons of these two conditions test."""
        named = {condition.name for arm in (baseline, treatment) if (condition := self.condition_of(arm.run))}
        entries = [
            entry for entry in self._declared("comparisons", []) if {entry["baseline"], entry["treatment"]} == named
        ]
        return tuple(dict.fromkeys(entry["factor"] for entry in entries if "factor" in entry))

    def _declared(self, section: str, default: Any) -> Any:
        return self.experiment.manifest.content.get(section, default)

    @property
    def _path(self) -> Path:
        return self.experiment.manifest.path or self.experiment.root

    @property
    def location(self) -> Location:
        return Location(self._path)

    def _error(self, problem: str) -> AuditError:
        return AuditError(f"{shown(self._path)}: {problem}")

    def _file(self, name: str) -> Path:
        path = self.experiment.root / name
        if path not in self.experiment.paths:
            raise self._error(f"`{name}` is not a file in {shown(self.experiment.root)}")
        return path

    def _run(self, result: str) -> Run:
        name, separator, condition = result.partition("::")
        return select_run(self.experiment.read(self._file(name)), condition if separator else None)

    def _condition(self, name: str, entry: Mapping[str, Any]) -> Condition:
        return Condition(
            name,
            self._run(entry["result"]),
            {factor: level_text(level) for factor, level in entry.get("factors", {}).items()},
            entry.get("weights"),
            entry.get("parent"),
            tuple(map(self._file, entry.get("train", ()))),
            entry.get("training_seeds"),
        )

    def _headers(self) -> Iterator[Location]:
        """Where each `[[comparisons]]` stands. Comparisons that are written inline get the file alone."""
        lines = read_text(self._path).splitlines() if self._declared("comparisons", []) else []
        for number, line in enumerate(lines, 1):
            if line.replace(" ", "").startswith("[[comparisons]]"):
                yield Location(self._path, number)
        yield from [self.location] * len(self._declared("comparisons", []))

    def _comparisons(self, entry: Mapping[str, Any], location: Location) -> Iterator[Comparison]:
        sides = entry["baseline"], entry["treatment"]
        claimed = entry.get("claims_difference", True)
        assertion = Assertion("manifest", location, claims_difference=claimed, family=self.location)
        runs = [self.conditions[side].run if side in self.conditions else self._run(side) for side in sides]
        factors = (entry["factor"],) if "factor" in entry else ()
        for metric in entry.get("metrics") or [None]:
            try:
                ours, theirs = arms_of(runs[0], runs[1], metric, entry.get("where", ()))
            except AuditError as error:
                raise AuditError(f"{location}: {str(error).replace('--metric', '`metrics`')}") from error
            arms = replace(ours, name=sides[0]), replace(theirs, name=sides[1])
            yield Comparison(*arms, [assertion], tuple(entry.get("key", ())), entry.get("group"), factors)
