"""Hashes that result files record for other files, and whether they still hold."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from audit.errors import UnreadableError
from audit.evidence.experiment import Experiment
from audit.evidence.location import Location
from audit.evidence.paths import named_steps
from audit.evidence.stored import ResultFile
from audit.history.repository import Commit, Repository

_SHA256 = re.compile(r"[0-9a-f]{64}")
_NAMES_A_FILE = ("path", "file", "name", "filename")
_LARGEST = 1 << 28
"""Larger files are weights, which `audit weights` checks."""


@dataclass(frozen=True)
class BrokenHash:
    location: Location
    path: Path
    recorded: str
    actual: str
    held_at: Commit | None
    """The last commit whose version of the file has the recorded hash."""
    changed_in: Commit | None


def broken_hashes(experiment: Experiment, repository: Repository | None) -> Iterator[BrokenHash]:
    digest, converted_digests = cache(_digest), cache(_hash_with_converted_line_endings)
    for file in experiment.files:
        for name, recorded, location in _recorded(file):
            path = _named_file(experiment, name, file.path)
            if path is None or path == file.path or (actual := digest(path)) in (recorded, None):
                continue
            if recorded in converted_digests(path):
                continue
            held_at = _last_match(repository, path, recorded) if repository else None
            changed_in = repository.first_change(path, held_at) if repository and held_at else None
            yield BrokenHash(location, path, recorded, str(actual), held_at, changed_in)


def _recorded(file: ResultFile) -> Iterator[tuple[str, str, Location]]:
    """`{path, sha256}`, `X` beside `X_sha256`, and `{name: hash}`."""
    for key, (value, location) in file.settings.items():
        if isinstance(value, str) and _SHA256.fullmatch(value):
            beside = (file.settings[other].value for other in _naming(key) if other in file.settings)
            name = next((found for found in beside if isinstance(found, str)), str(location.pointer[-1]))
            yield name, value, location
    for table in (rows.table for rows in file.tables):
        for key in (key for key, column in table.columns.items() if key.endswith("sha256") and column.owners is None):
            named = next((table.columns[other] for other in _naming(key) if other in table.columns), None)
            for row, (name, value) in enumerate(
                zip(named.values, table.columns[key].values, strict=True) if named else ()
            ):
                if isinstance(name, str) and isinstance(value, str) and _SHA256.fullmatch(value):
                    yield name, value, table.locate(row, key)


def _naming(key: str) -> list[str]:
    """The keys that may hold the path which this key's hash belongs to."""
    stem = key.removesuffix("sha256")
    return [] if stem == key else [stem + name for name in _NAMES_A_FILE] + [stem[:-1]] * stem.endswith("_")


def _named_file(experiment: Experiment, name: str, near: Path) -> Path | None:
    """A file of the same name in another folder is not the one that was hashed."""
    steps = named_steps(name[-300:])
    path = experiment.resolve(name, near) if steps and "." in steps[-1] and "\n" not in name else None
    if path is None or not path.is_file():
        return None
    if len(steps) == 1:
        return path if path.parent == near.parent else None
    own = path.relative_to(experiment.root if path.is_relative_to(experiment.root) else experiment.boundary).parts
    shared = min(len(steps), len(own) + 1)
    return path if path.parts[-shared:] == tuple(steps[-shared:]) else None


def sha256_of(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise UnreadableError(Location(path), f"it cannot be read: {error.strerror}") from error


def held_in(repository: Repository, commit: Commit, path: Path, digest: str) -> bool:
    """Whether a commit's version of a file has this hash."""
    content = repository.content(commit, path)
    return content is not None and hashlib.sha256(content).hexdigest() == digest


def _digest(path: Path) -> str | None:
    try:
        return sha256_of(path) if path.stat().st_size <= _LARGEST else None
    except OSError, UnreadableError:  # a file that cannot be read is reported where it is audited
        return None


def _hash_with_converted_line_endings(path: Path) -> set[str]:
    """Return the SHA-256 of a text file with LF and with CRLF line endings, between which git converts on checkout."""
    try:
        content = path.read_bytes()
    except OSError:
        return set()
    if b"\0" in content:
        return set()
    with_lf = content.replace(b"\r\n", b"\n")
    return {hashlib.sha256(variant).hexdigest() for variant in (with_lf, with_lf.replace(b"\n", b"\r\n"))}


def _last_match(repository: Repository, path: Path, recorded: str) -> Commit | None:
    return next((commit for commit in repository.versions(path) if held_in(repository, commit, path, recorded)), None)
