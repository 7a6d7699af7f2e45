"""One side of a change, copied to a scratch folder as far as it is asked for."""

import os
import posixpath
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import chdir
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from audit.changes.rules import Content
from audit.errors import AuditError
from audit.evidence.experiment import Experiment
from audit.evidence.findings import Skipped
from audit.evidence.manifest import MANIFEST_NAME, Manifest
from audit.history.trees import Checkout, Tree
from audit.readers.discovery import Folder, is_passed_over, is_report, split_experiments
from audit.readers.experiment import experiment_in
from audit.readers.manifest import read_manifest
from audit.readers.reader import readers_for
from audit.readers.scope import RepositoryScope

_MOST_LINKS = 40
_EXTERNAL_BATCH_SIZE = 128
_LARGEST = 256 << 20
"""Larger files that no reader knows are weights, which the gate leaves to `audit check`."""


def is_audited(name: str) -> bool:
    path = Path(name)
    return path.name == MANIFEST_NAME or is_report(path) or bool(readers_for(path))


@dataclass(frozen=True, eq=False, kw_only=True)
class _CopiedExperiment(Experiment):
    fetch: Callable[[Path], None]
    copy_paths: Callable[[Sequence[Path]], None]

    def get_size(self, path: Path) -> int:
        """Copies the results of other experiments in batches, as far as the size limit lets them be read."""
        if not path.exists() and path in self.external_paths:
            start = self.external_paths.index(path)
            self.copy_paths(self.external_paths[start : start + _EXTERNAL_BATCH_SIZE])
        return super().get_size(path)

    def resolve(self, recorded: str, near: Path | None = None) -> Path | None:
        """Copies each file or folder that a recorded path could mean, when it is first asked for."""
        for folder in (near or self.root / "_").parents if recorded.strip("./") else ():
            self.fetch(Path(os.path.normpath(folder / recorded)))
        if found := super().resolve(recorded, near):
            self.fetch(found)
        return found


class Snapshot:
    """A link is copied as the file that it leads to, so nothing in the copy leads out of it."""

    def __init__(self, checkout: Checkout, tree: Tree, root: Path) -> None:
        self.tree, self.root, self._checkout = tree, root, checkout
        cwd = Path.cwd()
        is_inside = cwd.is_relative_to(checkout.root)
        self._working_folder = self.path(cwd.relative_to(checkout.root).as_posix()) if is_inside else root
        self._working_folder.mkdir(parents=True)
        self._copied: set[str] = set()

    def entered(self) -> chdir[Path]:
        """Messages spell paths from the working directory, so this makes them read as they would in the checkout."""
        return chdir(self._working_folder)

    def path(self, name: str) -> Path:
        return self.root / name

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    @cached_property
    def experiments(self) -> dict[str, list[str]]:
        """The files of each experiment, by its folder."""
        found = split_experiments(Folder(self.root, self._listed_paths), self._allows_nesting)
        return {self.name(folder.root): [self.name(path) for path in folder.files] for folder in found}

    def list_external_results(self, directory: str) -> tuple[Path, ...]:
        """Return the result files of other experiments that the write-ups in `directory` may quote."""
        files = [self.path(name) for name in self.experiments.get(directory, ())]
        return self._scope.find_external_results(Folder(self.path(directory), files))

    @cached_property
    def _listed_paths(self) -> list[Path]:
        return sorted(self.path(name) for name in self.tree if not any(map(is_passed_over, name.split("/"))))

    @cached_property
    def _scope(self) -> RepositoryScope:
        return RepositoryScope(self.root, self._listed_paths, self._read_texts)

    def _read_texts(self, paths: list[Path]) -> Iterator[str]:
        for content in self.read([target for path in paths if (target := self.target(self.name(path)))]):
            yield (content if isinstance(content, bytes) else content.read_bytes()).decode(errors="replace")

    def _allows_nesting(self, manifest_path: Path) -> bool:
        try:
            return self.manifest(self.name(manifest_path.parent)).allows_nesting
        except AuditError:  # reported when its experiment is judged
            return False

    def manifest(self, folder: str) -> Manifest:
        name = self.name(self.path(folder) / MANIFEST_NAME)
        if name not in self.tree:
            return Manifest()
        self.copy([name])
        with self.entered():
            return read_manifest(self.path(name))

    def open(self, folder: str, names: Iterable[str], content: Content) -> Experiment:
        manifest = Manifest(self.path(folder) / MANIFEST_NAME if content else None, content)
        names = set(names)
        self.copy(filter(is_audited, names))
        files = sorted(self.path(name) for name in names if self.target(name))
        reason = "it is a link that leads to no file in the repository"
        skipped = [Skipped(self.path(name), reason) for name in sorted(names) if not self.target(name)]
        external_paths = [path for path in self.list_external_results(folder) if self.name(path) not in names]
        experiment = experiment_in(Folder(self.path(folder), files, skipped), self.root, manifest, external_paths)
        return _CopiedExperiment(
            **vars(experiment), fetch=self._fetch, copy_paths=lambda paths: self.copy(map(self.name, paths))
        )

    def target(self, name: str) -> str | None:
        """The file that a name leads to, through any links."""
        for _ in range(_MOST_LINKS):
            link = next((link for link in self._links if f"{name}/".startswith(f"{link}/")), None)
            if link is None:
                return name if name in self.tree else None
            name = posixpath.normpath(posixpath.join(posixpath.dirname(link), self._links[link] + name[len(link) :]))
        return None

    def copy(self, names: Iterable[str]) -> None:
        wanted = {name: target for name in names if name not in self._copied and (target := self.target(name))}
        self._copied.update(wanted)
        for name, content in zip(wanted, self.read(list(wanted.values())), strict=True):
            try:
                self.path(name).parent.mkdir(parents=True, exist_ok=True)
                if isinstance(content, bytes):
                    self.path(name).write_bytes(content)
                elif is_audited(name) or content.stat().st_size <= _LARGEST:
                    shutil.copyfile(content, self.path(name))
            except OSError as error:
                raise AuditError(f"{name} cannot be copied to a temporary folder: {error.strerror}") from error

    def read(self, names: list[str]) -> Iterable[bytes | Path]:
        """Each file's bytes, or where they are."""
        stored = self._checkout.contents([blob for name in names if (blob := self.tree[name].blob)])
        for name in names:
            yield next(stored) if self.tree[name].blob else self._checkout.root / name

    @cached_property
    def _links(self) -> dict[str, str]:
        names = [name for name, entry in self.tree.items() if entry.is_link]
        targets = (os.fsdecode(found if isinstance(found, bytes) else found.readlink()) for found in self.read(names))
        return dict(zip(names, targets, strict=True))

    @cached_property
    def _folders(self) -> set[str]:
        return {str(folder) for name in set(map(posixpath.dirname, self.tree)) for folder in Path(name, "_").parents}

    def _fetch(self, path: Path) -> None:
        if path.is_relative_to(self.root):
            name = self.name(path)
            inside = (other for other in self.tree if other.startswith(f"{name}/"))
            self.copy(inside if name in self._folders else [name])
