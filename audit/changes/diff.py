"""Which files a change added, removed, edited and renamed, and which experiments that touches."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath

from audit.changes.snapshot import Snapshot, is_audited
from audit.evidence.manifest import MANIFEST_NAME
from audit.history.trees import Checkout
from audit.readers.discovery import is_report
from audit.readers.reader import readers_for

_BINDING = re.compile(rb"<!--\s*audit:(.{1,2000}?)-->", re.DOTALL)
_NAMED = re.compile(r"""["']([^"'\n]+?)(?:::|#|["'])|(?:^|\sagainst)\s*([^"'\n]+?)(?:::|#)""")


class Diff:
    def __init__(self, checkout: Checkout, base: Snapshot, head: Snapshot) -> None:
        self.base, self.head = base, head
        differing = {name for name, _ in base.tree.items() ^ head.tree.items()}
        self.changed = set(filter(is_audited, differing))
        removed, added = self.changed - head.tree.keys(), self.changed - base.tree.keys()
        self.renamed: dict[str, str] = {}
        """The new name of each file that was renamed."""
        if removed and added:
            # Nothing else has been copied yet, so git compares only these.
            base.copy(removed)
            head.copy(added)
            self.renamed = checkout.renames(base.root, head.root)
        self.formerly = {new: old for old, new in self.renamed.items()}
        self.removed = removed - self.renamed.keys()
        self.added = added - self.formerly.keys()
        for side in (base, head):
            links = (name for name, entry in side.tree.items() if entry.is_link and is_audited(name))
            self.changed |= {name for name in links if side.target(name) in differing}

    @cached_property
    def moved(self) -> dict[str, str]:
        """For each experiment of the base, its folder after the change."""
        return {folder: self._moved(folder, names) for folder, names in self.base.experiments.items()}

    def _moved(self, folder: str, names: list[str]) -> str:
        if folder in self.head.experiments:
            return folder
        homes = Counter(self._homes.get(self.renamed[name]) for name in names if name in self.renamed)
        fresh = (home for home, _ in homes.most_common() if home and home not in self.base.experiments)
        return next(fresh, folder)

    @cached_property
    def _homes(self) -> dict[str, str]:
        return {name: folder for folder, names in self.head.experiments.items() for name in names}

    def touched(self) -> list[tuple[str | None, str | None]]:
        """The folder before and after, of each experiment that holds, lost, gained or names a changed file."""
        if not self.changed:
            return []
        before, after = self.base.experiments, self.head.experiments
        pairs: list[tuple[str | None, str | None]] = [
            (old, new if new in after else None) for old, new in self.moved.items()
        ]
        pairs += [(None, new) for new in sorted(after.keys() - self.moved.values())]
        resting = set(self._resting_on_changes())

        def is_touched(old: str | None, new: str | None) -> bool:
            sides = [set(filter(is_audited, names)) for names in (before.get(old or "", ()), after.get(new or "", ()))]
            if new in resting or sides[0] != sides[1] or not self.changed.isdisjoint(sides[0]):
                return True
            return old is not None and self._may_quote_changed_result(old)

        return [pair for pair in pairs if is_touched(*pair)]

    def _may_quote_changed_result(self, directory: str) -> bool:
        """Return whether the change edits or removes a result outside `directory` that its write-ups may quote."""
        changed = {path for path in map(self.base.path, self.changed - self.added) if readers_for(path)}
        return bool(changed) and not changed.isdisjoint(self.base.list_external_results(directory))

    def _resting_on_changes(self) -> Iterator[str]:
        """The experiments whose manifest or bindings name a changed file, which may lie in another."""
        texts = {
            name: target
            for name in self._homes
            if (is_report(Path(name)) or Path(name).name == MANIFEST_NAME) and (target := self.head.target(name))
        }
        for name, found in zip(texts, self.head.read(list(texts.values())), strict=True):
            content = found if isinstance(found, bytes) else found.read_bytes()
            for text in _BINDING.findall(content) if is_report(Path(name)) else [content]:
                named = (quoted or bare for quoted, bare in _NAMED.findall(text.decode(errors="replace")))
                if any(not self.changed.isdisjoint(_readings(recorded, name)) for recorded in named):
                    yield self._homes[name]


def _readings(recorded: str, near: str) -> set[str]:
    return {posixpath.normpath(posixpath.join(folder, recorded)) for folder in PurePosixPath(near).parents}


def within(name: str, folder: str) -> str | None:
    """A file's path from a folder, or None if it lies outside."""
    path = PurePosixPath(name)
    return str(path.relative_to(folder)) if path.is_relative_to(folder) else None


def renames_within(renames: Mapping[str, str], source: str, destination: str) -> dict[str, str]:
    """The renames as a manifest spells them: from its experiment's folder, on either side."""
    pairs = ((within(old, source), within(new, destination)) for old, new in renames.items())
    return {old: new for old, new in pairs if old and new and old != new}
