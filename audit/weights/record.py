"""The record that `audit weights --save` writes, so that proof obtained beside the weights can travel without them."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from audit.errors import UnreadableError
from audit.evidence.location import Location
from audit.evidence.paths import ends_alike, path_steps
from audit.evidence.stored import Setting
from audit.weights.checkpoint import Checkpoint
from audit.weights.fingerprint import unordered_digest
from audit.weights.identity import Weights
from audit.weights.merge import Merge

RECORD_FORMAT = "claim-audit-weights"
RECORD_VERSION = 1


def record_content(merge: Merge, target: Checkpoint, base: Checkpoint, adapters: Sequence[Checkpoint]) -> bytes:
    fields = {
        "target": identity_of(target),
        "base": identity_of(base),
        "adapters": [identity_of(adapter) for adapter in adapters],
        "sampled": merge.sampled,
        "verified": merge.verified,
        "merged_modules": merge.merged_modules,
        "errors": [finding.message for finding in merge.findings if finding.severity == "error"],
    }
    return encoded_record(RECORD_FORMAT, RECORD_VERSION, fields)


def encoded_record(format_name: str, format_version: int, fields: dict[str, Any]) -> bytes:
    header = {"format": format_name, "version": format_version, "written_by": f"claim-audit {version('claim-audit')}"}
    return (json.dumps(header | fields, indent=1) + "\n").encode()


@contextmanager
def opened_record(stored: Setting, format_version: int) -> Iterator[dict[str, Any]]:
    """Its content. A field that is missing or of another type, wherever the block reads it, makes it unreadable."""
    if (found := stored.value.get("version")) != format_version:
        raise UnreadableError(stored.location, f"it is a record of version {found}; upgrade claim-audit")
    try:
        yield stored.value
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise UnreadableError(stored.location, f"it is a malformed record ({error!r})") from error


def identity_of(model: Checkpoint) -> dict[str, Any]:
    return {
        "name": model.name,
        "path": model.path.absolute().as_posix() if model.path.exists() else None,
        "revision": model.revision,
        "sha256": model.hashes(),
    }


@dataclass(frozen=True)
class Recorded:
    name: str
    path: str | None
    revision: str | None
    hashes: frozenset[str]

    def goes_by(self, declared: str) -> bool:
        if self.path and ends_alike(self.path, declared):
            return True
        # A bare folder name could be that of any run's output.
        name = self.name.partition("@")[0]
        return len(path_steps(name)) > 1 and ends_alike(name, declared)

    def is_of(self, model: Checkpoint) -> bool:
        return self.hashes == frozenset(model.hashes().values())

    @property
    def weights(self) -> Weights:
        return Weights(self.name, "recorded", self.revision, unordered_digest(self.hashes))


@dataclass(frozen=True)
class Record:
    target: Recorded
    base: Recorded
    adapters: tuple[Recorded, ...]
    verified: bool
    merged_modules: tuple[str, ...]
    errors: tuple[str, ...]
    location: Location


def read_record(stored: Setting) -> Record:
    with opened_record(stored, RECORD_VERSION) as content:
        return Record(
            recorded_from(content["target"]),
            recorded_from(content["base"]),
            tuple(map(recorded_from, content["adapters"])),
            content["verified"] is True and content["sampled"] is False,
            tuple(map(str, content["merged_modules"])),
            tuple(map(str, content["errors"])),
            stored.location,
        )


def recorded_from(entry: dict[str, Any]) -> Recorded:
    path, revision = (str(entry[key]) if entry[key] else None for key in ("path", "revision"))
    return Recorded(str(entry["name"]), path, revision, frozenset(map(str, entry["sha256"].values())))
