"""Questions to git. Only commands that read objects are used, so the repository's own configuration runs nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import BinaryIO

from audit.evidence.location import Location
from audit.watch import unrepeatable, watch_history

MAX_VERSIONS = 100
"""How far back one file's history is followed."""

_OPTIONS = ("core.fsmonitor=false", "core.hooksPath=/dev/null", "protocol.allow=never", "submodule.recurse=false")
# A partial clone would otherwise fetch what it lacks, with whatever command its configuration names.
_ENVIRONMENT = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none", "GIT_OPTIONAL_LOCKS": "0"}


class NoHistoryError(Exception):
    """Git is not installed, or will not read this repository."""


@dataclass(frozen=True)
class Commit:
    id: str
    time: int
    subject: str

    def __str__(self) -> str:
        return f'{self.id[:8]} ({datetime.fromtimestamp(self.time, UTC):%Y-%m-%d}, "{self.subject[:60]}")'


class Repository:
    def __init__(self, root: Path) -> None:
        try:
            from git import Git
        except ImportError as error:  # GitPython refuses to load without the program
            raise NoHistoryError("git is not installed") from error
        self.root = root
        self._git = Git(root)
        self._environment = dict(_ENVIRONMENT)
        self.versions = cache(self._versions)
        self.content = cache(self._content)
        if self._run("rev-parse", "--git-dir") is None:
            raise NoHistoryError("git will not read this repository")

    def _run(
        self, *arguments: str, stdin: BinaryIO | None = None, succeeds: int = 0, outside: bool = False
    ) -> bytes | None:
        """What git printed, or None if it failed. `succeeds` is an exit status that is no failure.

        `outside` lets git read folders outside the repository, which GitPython otherwise refuses.
        """
        options = [part for option in _OPTIONS for part in ("-c", option)]
        status, output, _ = self._git.execute(
            [self._git.GIT_PYTHON_GIT_EXECUTABLE, "--no-pager", *options, *arguments],
            istream=stdin,
            allow_unsafe_options=outside,
            env=self._environment,
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
        )
        return output if status in (0, succeeds) else None

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def list_commits(self, paths: Sequence[Path], max_count: int, revisions: str = "HEAD") -> list[Commit]:
        """Return up to `max_count` commits in `revisions` that changed one of `paths`, the newest first."""
        for path in paths:
            watch_history(path)
        listing = ("rev-list", f"--max-count={max_count}", "--format=%H %ct %s", revisions)
        pathspecs = (f":(literal){self._name(path)}" for path in paths)
        lines = (self._run(*listing, "--", *pathspecs) or b"").decode(errors="replace").split("\n")
        fields = [line.split(" ", 2) for line in lines[1::2]]
        return [Commit(commit, int(time), subject) for commit, time, subject in fields]

    def tip(self) -> tuple[str, int]:
        """HEAD's id, and how many commits lead to it, which grows when a shallow clone is deepened."""
        head = (self._run("rev-parse", "--verify", "HEAD") or b"").decode().strip()
        return head, int(self._run("rev-list", "--count", "HEAD", "--") or 0)

    def touching(self, paths: Sequence[Path], head: str) -> bytes:
        """The ids of all the commits up to `head` that changed something under these paths."""
        names = (f":(literal){self._name(path)}" for path in paths)
        return self._run("rev-list", "--full-history", head, "--", *names) or b""

    def _versions(self, path: Path) -> list[Commit]:
        """The commits that changed a file, the newest first."""
        return self.list_commits([path], MAX_VERSIONS)

    def first_change(self, path: Path, since: Commit) -> Commit | None:
        return next(reversed(self.list_commits([path], MAX_VERSIONS, f"{since.id}..HEAD")), None)

    def _content(self, commit: Commit, path: Path) -> bytes | None:
        content = self._run("cat-file", "blob", f"{commit.id}:{self._name(path)}")
        if content is None:  # a partial clone may fetch it later
            unrepeatable()
        return content

    def blobs(self, commit: Commit, folder: Path) -> dict[Path, str]:
        """The object id of each file under a folder, as of a commit."""
        listing = self._run("ls-tree", "-r", "-z", commit.id, "--", f":(literal){self._name(folder)}") or b""
        entries = [entry.split("\t", 1) for entry in listing.decode(errors="replace").split("\0") if entry]
        return {self.root / name: about.split()[2] for about, name in entries}

    def quoting(self, texts: Sequence[str]) -> list[Location]:
        """The lines of tracked Markdown files that hold one of these texts as a whole word."""
        unrepeatable()  # it reads the whole working tree
        patterns = [part for text in texts for part in ("-e", text)]
        search = ("grep", "--no-textconv", "--no-color", "--no-column", "--full-name", "-I", "-n", "-z", "-w", "-F")
        found = (self._run(*search, *patterns, "--", "*.md", "*.markdown") or b"").decode(errors="replace")
        places = [line.split("\0", 2) for line in found.split("\n") if line.count("\0") >= 2]
        return [Location(self.root / name, int(number)) for name, number, _ in places]
