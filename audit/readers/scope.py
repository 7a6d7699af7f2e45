"""Repository scope: the result files of other experiments that an experiment's write-ups may quote."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from audit.evidence.names import vocabulary
from audit.readers.discovery import Folder, is_plan, is_report
from audit.readers.reader import readers_for

_PUBLICATION_DIRECTORIES = vocabulary("paper papers docs doc manuscript thesis report reports writeup")
_PATH_COMPONENT = re.compile(r"[\w.+-]{2,200}/?")
_DISTINCTIVE_NAME = re.compile(r"[^\W\d_].*[_.-].*\w")
"""`lora_sweep` and `summary.csv` name a directory or file wherever they stand. `results` does so only before a `/`."""


def is_publication(directory: Folder) -> bool:
    """Return whether its name says that its write-ups describe the whole repository."""
    return directory.root.name.lower() in _PUBLICATION_DIRECTORIES


def has_repository_scope(directory: Folder) -> bool:
    """Return whether its write-ups may quote any result of the repository.

    A directory with a README and no results is an experiment whose results are absent. A sibling cannot replace them.
    """
    reports = list(filter(is_report, directory.files))
    is_experiment = any(path.stem.lower() == "readme" for path in reports) or any(map(readers_for, directory.files))
    return bool(reports) and (is_publication(directory) or not is_experiment)


class RepositoryScope:
    def __init__(self, root: Path, files: Sequence[Path], read_reports: Callable[[list[Path]], Iterable[str]]) -> None:
        self._root, self._files, self._read_reports = root, files, read_reports

    @cached_property
    def _results(self) -> list[Path]:
        return sorted(filter(readers_for, self._files), key=lambda path: (len(path.parts), path))

    @cached_property
    def _results_by_component(self) -> dict[str, list[Path]]:
        results = defaultdict(list)
        for path in self._results:
            for component in set(path.parts[len(self._root.parts) :]):
                results[component].append(path)
        return results

    def find_external_results(self, directory: Folder) -> tuple[Path, ...]:
        """Return the results that the write-ups name, then those of nested experiments or of the whole repository."""
        reports = [path for path in directory.files if is_report(path) and not is_plan(path)]
        if not reports or len(directory.files) == len(self._files):
            return ()
        depth, own_files = len(directory.root.parts), set(directory.files)
        if has_repository_scope(directory):
            in_scope = self._results
        else:
            below = (
                self._results
                if directory.root == self._root
                else self._results_by_component.get(directory.root.name, [])
            )
            in_scope = [path for path in below if path.parts[:depth] == directory.root.parts]
        # A name that also occurs in the experiment's own paths refers to those.
        own_components = {component for path in directory.files for component in path.parts}
        names = sorted(set(self._list_mentioned_names(reports)) - own_components)
        named = sorted((self._results_by_component.get(name, []) for name in names), key=len)
        ordered = dict.fromkeys(path for paths in (*named, in_scope) for path in paths)
        return tuple(path for path in ordered if path not in own_files)

    def _list_mentioned_names(self, reports: list[Path]) -> Iterable[str]:
        for word in {word for text in self._read_reports(reports) for word in _PATH_COMPONENT.findall(text)}:
            name = word.rstrip("/.")
            if name in self._results_by_component and (word.endswith("/") or _DISTINCTIVE_NAME.fullmatch(name)):
                yield name
