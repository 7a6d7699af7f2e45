"""Finds the weights that a result file names, without leaving the folders that the user named."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from audit.errors import AuditError
from audit.evidence.experiment import Experiment
from audit.evidence.paths import path_steps
from audit.watch import watch
from audit.weights.checkpoint import HUB_ID, Access, Checkpoint, open_checkpoint


class AbsentError(AuditError):
    """Some weights are not on this machine. The message names the option that would reach them."""


@dataclass(frozen=True)
class Reach:
    """Where `audit check` may look for weights, beyond the audited folder and the Hub cache."""

    artifacts: Mapping[str, Path] = field(default_factory=dict)
    """From the start of a recorded path, or a Hub id, to where that is here."""
    fetch: bool = False


def reach_of(artifacts: Mapping[str, str | PathLike[str]], fetch: bool) -> Reach:
    places = {old: Path(new).expanduser() for old, new in artifacts.items()}
    for old, new in places.items():
        if not old or not new.exists():
            raise AuditError(f"--artifacts takes OLD=NEW, where NEW exists; got {old}={new}")
    return Reach(places, fetch)


class Locator:
    def __init__(self, experiment: Experiment, reach: Reach) -> None:
        self._experiment, self.reach = experiment, reach
        roots = [new.resolve() for new in reach.artifacts.values()]
        # A snapshot in the Hub cache is made of links to the blobs beside it.
        self._roots = [
            experiment.boundary,
            *(root.parents[1] if root.parent.name == "snapshots" else root for root in roots),
        ]
        self._opened: dict[tuple[Path | str, bool], Checkpoint] = {}

    def local(self, recorded: str, near: Path) -> Path | None:
        steps = path_steps(recorded)
        for old, new in sorted(self.reach.artifacts.items(), key=lambda pair: -len(path_steps(pair[0]))):
            start = path_steps(old)
            if steps[: len(start)] == start:
                moved = new.joinpath(*steps[len(start) :])
                return moved.resolve() if self._admits(moved) else None
        return self._experiment.resolve(recorded, near)

    def open(self, recorded: str, near: Path, revision: str | None = None, *, headers_only: bool = False) -> Checkpoint:
        """Raises AbsentError, or another AuditError if what is there cannot be read."""
        path = self.local(recorded, near)
        if path is None and not (HUB_ID.fullmatch(recorded) and "/" in recorded):
            raise AbsentError(self._advice(recorded))
        name = path or (f"{recorded}@{revision}" if revision else recorded)
        key = (name, headers_only and path is None)
        if key not in self._opened:
            access = Access(self.reach.fetch, ranges=headers_only, admits=self._admits, hub_only=path is None)
            try:
                self._opened[key] = open_checkpoint(name, access)
            except AuditError as error:
                if path is None and not self.reach.fetch:
                    raise AbsentError(f"{self._advice(recorded)}, or --fetch if it is on the Hub") from error
                raise
        return self._opened[key]

    def _admits(self, path: Path) -> bool:
        watch(path)
        try:
            return any(map(path.resolve(strict=True).is_relative_to, self._roots))
        except OSError, RuntimeError, ValueError:  # absent, a loop of links, or no possible path
            return False

    def _advice(self, recorded: str) -> str:
        folder = recorded if HUB_ID.fullmatch(recorded) else re.sub(r"[\\/][^\\/]+[\\/]?$", "", recorded) or recorded
        return f"{'/'.join(path_steps(recorded)[-2:])} is absent; pass --artifacts {shlex.quote(f'{folder}=FOLDER')}"
