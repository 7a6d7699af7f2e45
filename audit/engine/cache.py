"""Keeps each experiment's result between runs, for as long as nothing that it rests on has changed.

An entry is a checksum and MessagePack, decoded into fixed types. One that is damaged is as good as absent, and a
cache that cannot be written only costs time.
"""

import hashlib
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import msgspec
from platformdirs import user_cache_path

from audit.atomic import write_atomically
from audit.engine.installation import environment, installed_code
from audit.errors import AuditError
from audit.history.repository import NoHistoryError, Repository
from audit.readers.experiment import Site
from audit.watch import Stamp, Watched, stamp_of

MAX_BYTES = 512 << 20
"""Past this size, the entries that have gone unused for longest are deleted."""

_SUFFIX = ".audit-cache"
_CHECKSUM_BYTES = 32


@dataclass(frozen=True)
class _Entry:
    key: bytes
    stamps: dict[bytes, Stamp]
    tip: str
    histories: tuple[Path, ...]
    commits: bytes
    """A digest of the commits, up to `tip`, that touched `histories`."""
    result: msgspec.Raw


def cache_folder() -> Path:
    return Path(os.environ.get("CLAIM_AUDIT_CACHE") or user_cache_path("claim-audit")).expanduser().resolve()


class Cache[Kept]:
    def __init__(self, folder: Path, kind: type[Kept], options: object) -> None:
        self._folder = folder
        self._decoder = msgspec.msgpack.Decoder(kind, dec_hook=_path_of)
        # Messages spell paths from the working directory.
        self._options = repr((options, Path.cwd()))
        self._installation = _digest(installed_code(), environment())
        self._history = cache(_History)

    def get(self, site: Site) -> Kept | None:
        history, path = self._history(site.boundary), self._path(site)
        with suppress(OSError, ValueError, RecursionError, msgspec.MsgspecError):
            entry = _read(path)
            if entry.key != self._key(site) or any(stamp_of(os.fsdecode(n)) != s for n, s in entry.stamps.items()):
                return None
            if entry.tip != history.tip:
                if entry.commits != history.commits(entry.histories):
                    return None
                self._write(path, replace(entry, tip=history.tip))
            with suppress(OSError):
                os.utime(path)
            return self._decoder.decode(entry.result)
        return None

    def put(self, site: Site, result: Kept, watched: Watched) -> None:
        if not watched.repeatable:
            return
        history = self._history(site.boundary)
        histories = tuple(sorted({site.root if p.is_relative_to(site.root) else p for p in watched.histories}))
        stamps = {os.fsencode(name): stamp for name, stamp in watched.stamps.items()}
        # A plug-in's finding may hold what the types do not allow, and a file may hold text that is no Unicode.
        with suppress(TypeError, ValueError, OverflowError, msgspec.MsgspecError):
            encoded = _encode(result)
            if _encode(self._decoder.decode(encoded)) == encoded:
                commits = history.commits(histories)
                entry = _Entry(self._key(site), stamps, history.tip, histories, commits, msgspec.Raw(encoded))
                self._write(self._path(site), entry)

    def trim(self) -> None:
        """Drafts that a killed run left behind count, and go, like entries."""
        found = []
        for path in self._folder.glob(f"*{_SUFFIX}*"):
            with suppress(OSError):  # another run has just deleted it
                found.append((path.stat(), path))
        size = 0
        for status, path in sorted(found, key=lambda pair: -pair[0].st_mtime_ns):
            if (size := size + status.st_size) > MAX_BYTES:
                with suppress(OSError):
                    path.unlink()

    def _path(self, site: Site) -> Path:
        """A new result takes the place of the last one for the same request."""
        request = _digest(self._options, site.root, site.named, site.declared and site.declared.path)
        return self._folder / f"{request.hex()[:32]}{_SUFFIX}"

    def _key(self, site: Site) -> bytes:
        return _digest(self._installation, self._options, site, self._history(site.boundary).problem)

    def _write(self, path: Path, entry: _Entry) -> None:
        content = _encode(entry)
        with suppress(OSError, AuditError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # entries quote the audited files
            if path.is_symlink() or not path.is_file():
                path.unlink(missing_ok=True)
            write_atomically(path, hashlib.sha256(content).digest() + content)


class _History:
    """A repository as it stands when a run begins."""

    def __init__(self, root: Path) -> None:
        self._repository, self.problem = None, "there is no repository"
        if (root / ".git").exists():
            try:
                self._repository, self.problem = Repository(root), ""
            except NoHistoryError as error:
                self.problem = str(error)
        self._head, length = self._repository.tip() if self._repository else ("", 0)
        self.tip = f"{self._head} {length}"

    def commits(self, paths: Sequence[Path]) -> bytes:
        return _digest(self._repository.touching(paths, self._head) if self._repository and paths else b"")


def may_use(folder: Path, audited: Iterable[Path]) -> bool:
    """Nothing is written among the evidence. A hidden folder, such as `~/.cache`, is no part of it."""
    inside = (folder.relative_to(root) for root in audited if folder.is_relative_to(root))
    return all(any(step.startswith(".") for step in path.parts) for path in inside)


def _read(path: Path) -> _Entry:
    content = path.read_bytes() if path.is_file() and path.stat().st_size <= MAX_BYTES else b""
    checksum, body = content[:_CHECKSUM_BYTES], memoryview(content)[_CHECKSUM_BYTES:]
    if hashlib.sha256(body).digest() != checksum:
        raise ValueError("the entry is absent or damaged")
    return msgspec.msgpack.decode(body, type=_Entry, dec_hook=_path_of)


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()


def _encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_plain)


def _plain(value: Any) -> object:
    if isinstance(value, Path):
        return os.fsencode(value)
    if hasattr(value, "item"):  # a numpy scalar
        return value.item()
    raise TypeError(f"a {type(value).__name__} cannot be kept")


def _path_of(_kind: type, name: bytes) -> Path:
    return _path(name)


@lru_cache(maxsize=1 << 12)
def _path(name: bytes) -> Path:
    return Path(os.fsdecode(name))
