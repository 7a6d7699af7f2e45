"""Puts the right numbers into write-ups, and keeps the wrong ones in a log."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import NamedTuple

from audit.atomic import exit_on_sigterm, write_atomically
from audit.errors import AuditError
from audit.evidence.location import shown
from audit.history.hashes import sha256_of
from audit.notes.log import CorrectionLog, read_content
from audit.notes.note import Edit, Note
from audit.readers.content import decode
from audit.readers.positions import source_line


class Revision(NamedTuple):
    """A write-up as it was audited, and with its numbers mended."""

    path: Path
    before: str
    after: str


def can_be_made(edit: Edit) -> bool:
    """False where markup or an escape stands among the characters that would change."""
    start, old, _ = _changed_part(edit)
    return edit.location.length == len(edit.old) and (source_line(edit.location) or "").startswith(old, start)


def revisions(notes: Sequence[Note], audited: Mapping[Path, bytes]) -> Iterator[Revision]:
    by_file = defaultdict(set)
    for note in notes:
        for edit in note.wording.edits:
            by_file[edit.location.path].add(edit)
    for path, edits in sorted(by_file.items()):
        before = decode(path, audited[path])
        byte_order_mark = "\ufeff" * before.startswith("\ufeff")
        lines = before.removeprefix(byte_order_mark).split("\n")
        for edit in sorted(edits, key=lambda edit: edit.location.column or 0, reverse=True):
            (start, old, new), number = _changed_part(edit), (edit.location.line or 1) - 1
            lines[number] = lines[number][:start] + new + lines[number][start + len(old) :]
        yield Revision(path, before, byte_order_mark + "\n".join(lines))


def _changed_part(edit: Edit) -> tuple[int, str, str]:
    """Where on its line an edit starts to differ, and the characters that do, so that `85\\%` keeps its escape."""
    head = _alike(edit.old, edit.new)
    old, new = edit.old[head:], edit.new[head:]
    tail = _alike(old[::-1], new[::-1])
    return (edit.location.column or 1) - 1 + head, old[: len(old) - tail], new[: len(new) - tail]


def _alike(one: str, other: str) -> int:
    """How many characters two texts share at their start."""
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def apply_revisions(roots: Sequence[Path], notes: Sequence[Note], revised: Sequence[Revision], day: date) -> None:
    """Write `revised` and log the edits of `notes`, for each experiment directory in `roots` completely or not at all.

    Nothing is written unless every write-up, and all the evidence for its edits, is as it was audited.
    """
    edited = [note for note in notes if note.wording.edits]
    changed = [file.path for note in edited for file in note.files if sha256_of(file.path) != file.sha256]
    changed += [revision.path for revision in revised if read_content(revision.path) != revision.before.encode()]
    if changed:
        raise AuditError(f"{shown(changed[0])} has changed since it was audited, so no edit was applied; run it again")
    contents: dict[Path, Revision] = {}
    for revision in revised:
        if (other := contents.setdefault(revision.path.resolve(), revision)).after != revision.after:
            raise AuditError(f"{shown(revision.path)} and {shown(other.path)} are one file, but their edits differ")
    for note in edited:
        CorrectionLog(note.root).read_log()
    for root in roots:
        log = CorrectionLog(root)
        log.commit_journal()
        if own_notes := [note for note in edited if note.root == root]:
            paths = {edit.location.path for note in own_notes for edit in note.wording.edits}
            _write_revisions(log, own_notes, [revision for revision in revised if revision.path in paths], day)


@exit_on_sigterm()
def _write_revisions(log: CorrectionLog, notes: Sequence[Note], revised: Sequence[Revision], day: date) -> None:
    original_log = read_content(log.path)
    try:
        log.write_journal(notes, {revision.path: (revision.before, revision.after) for revision in revised}, day)
        for revision in revised:
            write_atomically(revision.path, revision.after.encode())
        log.commit_journal()
    except BaseException:
        for revision in revised if read_content(log.path) == original_log else ():
            with suppress(AuditError):  # `commit_journal` records an edit that cannot be reverted
                if read_content(revision.path) == revision.after.encode():
                    write_atomically(revision.path, revision.before.encode())
        with suppress(AuditError):  # the journal stays, and the next run commits it
            log.commit_journal()
        raise
