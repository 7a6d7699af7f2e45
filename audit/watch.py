"""Notes what an audit looks at, so that the cache can tell when its result no longer holds."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

Stamp = tuple[int, int, int, int, int] | None
"""A file's mode, inode, size, and times of modification and of change. None if there is no such file."""

_SECOND = 10**9


@dataclass
class Watched:
    stamps: dict[str, Stamp] = field(default_factory=dict)
    """Each path as it was before it was first used. That a file is absent counts too."""
    histories: set[Path] = field(default_factory=set)
    """The files whose commits were listed."""
    repeatable: bool = True


_current: ContextVar[Watched | None] = ContextVar("watched", default=None)


@contextmanager
def watching() -> Iterator[Watched]:
    token = _current.set(watched := Watched())
    try:
        yield watched
    finally:
        _current.reset(token)


def stamp_of(path: str) -> Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116 - there are thousands of names, and a Path is slow to build
    except OSError, ValueError:
        return None
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def watch(path: Path) -> None:
    """Call this before reading a file, or asking whether it exists."""
    watched, name = _current.get(), str(path)
    if watched and name not in watched.stamps:
        watched.stamps[name] = stamp = stamp_of(name)
        if stamp and any(map(_is_this_tick, stamp[-2:])):
            watched.repeatable = False


def watch_tree(folder: Path) -> None:
    watch(folder)
    for path in folder.rglob("*"):
        watch(path)


def watch_history(path: Path) -> None:
    if watched := _current.get():
        watched.histories.add(path)


def unrepeatable() -> None:
    """Call this where a result rests on something that cannot be watched, such as a time limit."""
    if watched := _current.get():
        watched.repeatable = False


def _is_this_tick(changed: int) -> bool:
    """Whether another change could still get the same time. Some file systems count in steps of two seconds."""
    tick = _SECOND // 50 if changed % _SECOND else 2 * _SECOND
    return abs(time.time_ns() - changed) < tick
