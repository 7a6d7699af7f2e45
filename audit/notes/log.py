"""`CORRECTIONS.md`, and the journal that keeps it consistent with the write-ups when a run is interrupted.

Several files cannot be replaced at once. The journal is written first, then the write-ups. The log then receives
exactly those edits of the journal that are found in the write-ups, in the same run or in the next.
"""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import msgspec

from audit.atomic import write_atomically
from audit.errors import AuditError
from audit.evidence.location import shown
from audit.notes.markdown import escaped, note_lines
from audit.notes.note import Note
from audit.readers.discovery import CORRECTIONS_NAME, repository_of

LOG_FORMAT = 1
JOURNAL_NAME = f".{CORRECTIONS_NAME}.pending"

_LOG_MARK = re.compile(rb"<!-- claim-audit corrections, format (\d+) -->")


class _JournalEdit(msgspec.Struct):
    path: str
    """Relative to the experiment's directory."""
    file_sha256: str
    """Of the write-up before the edit."""
    line_sha256: str
    """Of the line after the edit."""
    record: str


class _JournalEntry(msgspec.Struct):
    lines: list[str]
    edits: list[_JournalEdit]


class _Journal(msgspec.Struct):
    log_size: int
    """Entries found after this offset of the log were written from this journal."""
    entries: list[_JournalEntry]


class CorrectionLog:
    def __init__(self, root: Path) -> None:
        """`root` is the experiment's directory."""
        self._root = root
        self.path, self.journal_path = root / CORRECTIONS_NAME, root / JOURNAL_NAME

    def read_log(self) -> bytes:
        """Return the log with its format marker. Raises AuditError if it cannot be appended to."""
        content = _read_regular_file(self.path) or b"# Corrections\n"
        if (mark := _LOG_MARK.search(content)) and mark[1] != b"%d" % LOG_FORMAT:
            problem = f"is in format {mark[1].decode()}, which this version of claim-audit cannot add to"
            raise AuditError(f"{shown(self.path)} {problem}")
        marker = f"<!-- claim-audit corrections, format {LOG_FORMAT} -->"
        return content if mark else content + _format_addition(content, [marker])

    def write_journal(self, notes: Sequence[Note], versions: Mapping[Path, tuple[str, str]], day: date) -> None:
        """Record the intended edits of `notes`. `versions` holds the text of each write-up before and after them."""
        digests = {path: _compute_sha256(before.encode()) for path, (before, _) in versions.items()}
        lines = {path: after.encode().split(b"\n") for path, (_, after) in versions.items()}
        entries = []
        for note in notes:
            edits = []
            for edit in note.wording.edits:
                path, line = edit.location.path, edit.location.line or 1
                name = shown(path, self._root)
                record = f"- {escaped(f'`{name}`, line {line}: was {edit.old}, now {edit.new}')}"
                edits.append(_JournalEdit(name, digests[path], _compute_sha256(lines[path][line - 1]), record))
            entries.append(_JournalEntry(_format_entry(note, day), edits))
        journal = _Journal(len(self.read_log()), entries)
        write_atomically(self.journal_path, json.dumps(msgspec.to_builtins(journal), indent=1).encode())

    def commit_journal(self) -> None:
        """Append the journal's edits that were made to the log, and delete the journal, if there is one."""
        if not (content := _read_regular_file(self.journal_path)):
            return
        try:
            journal = msgspec.convert(json.loads(content), _Journal)
        except (ValueError, RecursionError) as error:
            raise AuditError(
                f"{shown(self.journal_path)} is damaged; compare it with the log, and delete it"
            ) from error
        is_made = self._find_made_edits([edit for entry in journal.entries for edit in entry.edits])
        lines: list[str] = []
        for entry in journal.entries:
            if records := [edit.record for edit in entry.edits if is_made[edit.path, edit.line_sha256]]:
                lines += [*[""] * bool(lines), *entry.lines, *records]
        if lines:
            log = self.read_log()
            if (addition := _format_addition(log, lines)).strip() not in log[journal.log_size :]:
                write_atomically(self.path, log + addition)
        try:
            self.journal_path.unlink()
        except OSError as error:
            raise AuditError(f"cannot delete {shown(self.journal_path)}: {error.strerror}") from error

    def _find_made_edits(self, edits: Sequence[_JournalEdit]) -> dict[tuple[str, str], bool]:
        boundary = repository_of(self._root) or self._root
        digests: dict[str, tuple[str, set[str]]] = {}
        for name in dict.fromkeys(edit.path for edit in edits):
            path = self._root / name
            is_inside = "\0" not in name and path.is_file() and path.resolve().is_relative_to(boundary)
            content = read_content(path) if is_inside else b""
            digests[name] = _compute_sha256(content), set(map(_compute_sha256, content.split(b"\n")))
        return {
            (edit.path, edit.line_sha256): digests[edit.path][0] != edit.file_sha256
            and edit.line_sha256 in digests[edit.path][1]
            for edit in edits
        }


def read_content(path: Path) -> bytes:
    """Return the content of `path`, which is empty if there is no such file."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise AuditError(f"cannot read {shown(path)}: {error.strerror}") from error


def _read_regular_file(path: Path) -> bytes:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise AuditError(f"{shown(path)} is a link or not a regular file, so no edit was applied")
    return read_content(path)


def _compute_sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _format_entry(note: Note, day: date) -> list[str]:
    """Return the lines of the log entry for `note`, up to the list of its edits."""
    edits = note.wording.edits
    locations = {edit.location for edit in edits}
    unedited = tuple(repeat for repeat in note.wording.repeats if repeat.location not in locations)
    logged = replace(note, wording=replace(note.wording, repeats=unedited))
    return [*note_lines(logged, f"{day}: {edits[0].old} corrected to {edits[0].new}"), "**Changed.**", ""]


def _format_addition(log: bytes, lines: Sequence[str]) -> bytes:
    """Return `lines` as a block to append to `log`, in its line endings."""
    newline = "\r\n" if b"\r\n" in log else "\n"
    return newline.encode() * (not log.endswith(b"\n")) + newline.join(["", *lines, ""]).encode(errors="replace")
