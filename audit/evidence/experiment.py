"""One experiment: its files, its write-ups, and the paths that they record."""

import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from audit.errors import UnreadableError
from audit.evidence.findings import Skipped
from audit.evidence.manifest import Manifest
from audit.evidence.paths import path_steps
from audit.evidence.run import Run, runs_in
from audit.evidence.stored import ResultFile
from audit.progress import tracked
from audit.watch import watch

MAX_EXTERNAL_BYTES = 48 << 20
"""How much of other experiments' results is read for one experiment's write-ups."""


@dataclass(frozen=True, eq=False)
class Experiment:
    root: Path
    boundary: Path
    """Nothing outside this folder is read: the repository, or else the folder that the user named."""
    manifest: Manifest
    paths: tuple[Path, ...]
    """Every file in the experiment, of any kind."""
    result_paths: tuple[Path, ...]
    """The result and data files under audit."""
    report_paths: tuple[Path, ...]
    skipped: tuple[Skipped, ...]
    read: Callable[[Path], ResultFile]
    """Reads any result or data file, once. Raises UnreadableError."""
    whole: bool = True
    """False where the user named single files of it."""
    named_paths: tuple[Path, ...] = ()
    """The single files that the user named."""
    external_paths: tuple[Path, ...] = ()
    """Result files of other experiments that its write-ups may quote. They are sources, but are not audited here."""
    is_publication: bool = False
    """Whether its write-ups describe the whole repository. Otherwise only results under `root` can contradict them."""

    @cached_property
    def _outcome_of_reading(self) -> list[ResultFile | UnreadableError]:
        outcomes: list[ResultFile | UnreadableError] = []
        paths, listed = list(self.result_paths), set(self.result_paths)
        for path in tracked(paths, "Reading", "files"):
            try:
                outcomes.append(file := self.read(path))
                paths += [companion for companion in file.companions if companion not in listed]
                listed.update(file.companions)
            except UnreadableError as error:
                outcomes.append(error)
        return outcomes

    @cached_property
    def files(self) -> list[ResultFile]:
        return [file for file in self._outcome_of_reading if isinstance(file, ResultFile)]

    @cached_property
    def _external_files(self) -> tuple[list[ResultFile], list[Path]]:
        """The external results that fit in `MAX_EXTERNAL_BYTES`, and the paths of those that do not."""
        files, remaining_bytes = [], MAX_EXTERNAL_BYTES
        unread: list[Path] = []
        for path in tracked(self.external_paths, "Reading other experiments", "files"):
            try:
                if remaining_bytes < MAX_EXTERNAL_BYTES // 100 or (size := self.get_size(path)) > remaining_bytes // 2:
                    unread.append(path)
                    continue
                remaining_bytes -= size
                files.append(self.read(path))
            except UnreadableError, OSError:  # the experiment that holds the file reports it
                continue
        return files, unread

    @cached_property
    def source_files(self) -> list[ResultFile]:
        """All result files that its claims may be linked to."""
        return list(dict.fromkeys([*self.files, *self._external_files[0]]))

    @property
    def unread_external_paths(self) -> list[Path]:
        return self._external_files[1]

    def get_size(self, path: Path) -> int:
        watch(path)
        return path.stat().st_size

    def may_contradict(self, path: Path) -> bool:
        """Return whether a result file can contradict an unbound claim. A sibling experiment can only verify one."""
        return self.is_publication or _lies_in(path, self.root)

    def format_source_path(self, path: Path) -> str:
        """Return the path from `root`, with `..` for a file outside it."""
        return self.relative(path) if _lies_in(path, self.root) else Path(os.path.relpath(path, self.root)).as_posix()

    @property
    def unreadable(self) -> list[UnreadableError]:
        return [error for error in self._outcome_of_reading if isinstance(error, UnreadableError)]

    @cached_property
    def runs(self) -> list[Run]:
        """The runs that store outcomes or responses; a data set's rows are no run."""
        return [run for file in self.files for run in runs_in(file) if run.roles.outcomes or run.roles.response]

    def relative(self, path: Path) -> str:
        depth = len(self.root.parts)
        return "/".join(path.parts[depth:]) or "." if _lies_in(path, self.root) else path.name

    def resolve(self, recorded: str, near: Path | None = None) -> Path | None:
        """The file or folder that a recorded path means, or None.

        A relative path is tried from the folder of the file `near` upwards. Failing that, and for a path from
        another machine, it is the one file or folder of the experiment that shares the longest ending with it.
        """
        parts = path_steps(recorded)
        if not parts or len(recorded) > 1000 or "\0" in recorded:
            return None
        for folder in (near or self.root / "_").parents:
            if not _lies_in(folder, self.boundary):
                break
            if self._is_inside(direct := folder / recorded):
                return direct.resolve()
        for start in range(len(parts)):
            if sharing := self._by_ending.get(parts[start:]):
                return sharing[0] if len(sharing) == 1 else None
        return None

    def _is_inside(self, path: Path) -> bool:
        watch(path)
        try:
            return path.exists() and _lies_in(path.resolve(strict=True), self.boundary)
        except OSError, RuntimeError:  # absent, or a loop of links
            return False

    @cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[Path]]:
        parents = {path.parent for path in self.paths}
        folders = {folder for parent in parents for folder in (parent, *parent.parents) if _lies_in(folder, self.root)}
        by_ending = defaultdict(list)
        for path in {*self.paths, *folders}:
            for start in range(len(path.parts)):
                by_ending[path.parts[start:]].append(path)
        return by_ending


def _lies_in(path: Path, folder: Path) -> bool:
    """`is_relative_to` for absolute paths, without building new ones."""
    return path.parts[: len(folder.parts)] == folder.parts
