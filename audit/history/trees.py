"""The two sides of a change: the files of a commit, and those of the index or the working tree."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from audit.errors import AuditError
from audit.history.repository import Repository

_DEFAULT_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
_LINK, _SUBMODULE = "120000", "160000"
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\n")
_FETCH_ALL = "in GitHub Actions, give actions/checkout `fetch-depth: 0`"


class Entry(NamedTuple):
    blob: str | None
    """None for a file of the working tree that the index does not hold as it stands."""
    is_link: bool = False


Tree = dict[str, Entry]
"""Files by their path from the top of the repository."""


class Checkout(Repository):
    """A repository with its index and working tree, neither of which is ever written."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        # Git runs a file's filter to see whether it has changed, so each one that is configured is emptied.
        configured = _fields(self._run("config", "-z", "--name-only", "--get-regexp", r"^filter\..+\.") or b"")
        for number, key in enumerate(configured):
            self._environment[f"GIT_CONFIG_KEY_{number}"] = key
            self._environment[f"GIT_CONFIG_VALUE_{number}"] = ""
        self._environment["GIT_CONFIG_COUNT"] = str(len(configured))

    def base(self, since: str | None, *, staged: bool) -> str | None:
        """The commit that the change starts from. None before the first commit."""
        head = self._commit("HEAD")
        if since is None and (staged or head is None):
            return head
        if self._line("rev-parse", "--is-shallow-repository") == "true":
            remedy = f"run `git fetch --unshallow`, or {_FETCH_ALL}"
            raise AuditError(f"this clone is shallow, so the base of the change is unknown; {remedy}")
        reference = next(filter(self._commit, _DEFAULT_BRANCHES), None) if since is None else since
        if reference is None:
            raise AuditError("there is no default branch here; fetch it, or name the base with --since REF")
        if (commit := self._commit(reference)) is None:
            raise AuditError(f"git knows no commit `{reference}`; check its spelling, run `git fetch`, or {_FETCH_ALL}")
        if not (base := self._line("merge-base", commit, "HEAD")):
            raise AuditError(f"`{reference}` and HEAD share no history; name an ancestor of HEAD with --since REF")
        return base

    def committed(self, commit: str | None) -> Tree:
        listing = self._listing("ls-tree", "-r", "-z", commit) if commit else []
        return {name: Entry(blob, mode == _LINK) for (mode, _, blob), name in _entries(listing)}

    def staged(self) -> Tree:
        if conflicted := next((name for (_, _, stage), name in self._index if stage != "0"), None):
            raise AuditError(f"{conflicted} has an unresolved merge conflict; resolve it and `git add` it")
        return self._indexed()

    def working(self) -> Tree:
        """The working tree without what git ignores."""
        tree = self._indexed()
        for name in self._listing("ls-files", "-z", "--modified", "--others", "--exclude-standard"):
            path = self.root / name
            beyond_link = Path(os.path.realpath(path.parent)) != path.parent
            if not beyond_link and (path.is_symlink() or path.is_file()):
                tree[name] = Entry(None, path.is_symlink())
            else:
                tree.pop(name, None)
        return tree

    def contents(self, blobs: Sequence[str]) -> Iterator[bytes | Path]:
        """Each blob's bytes, or the file in which Git LFS keeps them."""
        if not blobs:
            return
        with tempfile.TemporaryFile() as request:
            request.write("".join(f"{blob}\n" for blob in blobs).encode())
            request.seek(0)
            reply = self._run("cat-file", "--batch", stdin=request) or b""
        start = 0
        for blob in blobs:
            header = reply[start : reply.find(b"\n", start)]
            if b" blob " not in header:
                raise AuditError(f"this clone lacks the object {blob[:12]}; clone the repository without --filter")
            start += len(header) + 1
            size = int(header.split()[2])
            content, start = reply[start : start + size], start + size + 1
            yield self._large_file(content) or content

    def renames(self, before: Path, after: Path) -> dict[str, str]:
        """Which files of one folder git takes for the files of another under a new name."""
        options = ("--no-index", "--no-ext-diff", "--no-textconv", "--find-renames", "--diff-filter=R", "--name-status")
        listing = self._run("diff", *options, "-z", "--", str(before), str(after), succeeds=1, outside=True)
        fields = _fields(listing or b"")
        return {
            Path(old).relative_to(before).as_posix(): Path(new).relative_to(after).as_posix()
            for old, new in zip(fields[1::3], fields[2::3], strict=True)
        }

    @cached_property
    def _index(self) -> list[tuple[list[str], str]]:
        return list(_entries(self._listing("ls-files", "-z", "--stage")))

    def _indexed(self) -> Tree:
        return {name: Entry(blob, mode == _LINK) for (mode, blob, _), name in self._index}

    def _large_file(self, content: bytes) -> Path | None:
        if not (pointer := _LFS_POINTER.match(content)):
            return None
        digest = pointer[1].decode()
        path = self._large_files / digest[:2] / digest[2:4] / digest
        return path if path.is_file() else None

    @cached_property
    def _large_files(self) -> Path:
        return self.root / self._line("rev-parse", "--git-common-dir") / "lfs" / "objects"

    def _commit(self, reference: str) -> str | None:
        return self._line("rev-parse", "--verify", "--quiet", "--end-of-options", f"{reference}^{{commit}}") or None

    def _line(self, *arguments: str) -> str:
        return os.fsdecode(self._run(*arguments) or b"").removesuffix("\n")

    def _listing(self, *arguments: str) -> list[str]:
        if (output := self._run(*arguments)) is None:
            raise AuditError(f"`git {arguments[0]}` failed here; the clone may be partial or damaged, so clone again")
        return _fields(output)


def _fields(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def _entries(listing: list[str]) -> Iterator[tuple[list[str], str]]:
    for line in listing:
        about, _, name = line.partition("\t")
        # Git stores such names if it is made to, and a copy of the tree would then leave its folder.
        if {"", ".", ".."}.intersection(name.replace(os.sep, "/").split("/")):
            raise AuditError(f"the repository holds a file whose path is not allowed: {name}")
        if not about.startswith(_SUBMODULE):
            yield about.split(), name
