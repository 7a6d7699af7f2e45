"""The text of `audit note`: the notes as Markdown."""

import shlex
from collections.abc import Iterator

from audit.engine.note import NoteResult
from audit.evidence.location import shown
from audit.notes.markdown import escaped, note_lines
from audit.readers.discovery import CORRECTIONS_NAME
from audit.render.digest import UNDECIDED
from audit.render.text import joined
from audit.spelling import as_argument, counted


def lines(result: NoteResult) -> Iterator[str]:
    for experiment in result.experiments:
        notes = [note for note in result.notes if note.root == experiment.root]
        if notes:
            yield from (f"# {escaped(f'Corrections to `{experiment.root.name}`')}", "")
        folder = shown(experiment.root)
        opening = [shlex.join(["cd", as_argument(folder)])] * (folder != ".")
        for number, note in enumerate(notes, 1):
            yield from note_lines(note, f"Correction {number}: {note.wording.title}", opening=opening)


def account(result: NoteResult) -> str:
    """What was done and what is left, for the author and not for the notes' readers."""
    return joined(_account(result))


def _account(result: NoteResult) -> Iterator[str]:
    edits = counted(sum(len(note.wording.edits) for note in result.notes), "number")
    files = counted(len(result.revisions), "file")
    if not result.decided:
        yield UNDECIDED
    elif not result.notes:
        claims = [claim for experiment in result.experiments for claim in experiment.claims]
        unchecked = sum(claim.verdict == "unchecked" for claim in claims)
        yield f"No correction is called for. Of {counted(len(claims), 'number')}, {unchecked:,} went unchecked."
    elif not result.revisions:
        yield f"{counted(len(result.notes), 'note')}. No number can be mended automatically."
    elif result.applied:
        yield f"{counted(len(result.notes), 'note')}. Mended {edits} in {files}; {CORRECTIONS_NAME} has the old values."
    else:
        yield f"{counted(len(result.notes), 'note')}. --apply would mend {edits} in {files}; --diff shows how."
    for note in result.notes:
        for number in note.wording.unedited:
            remedy = f"{number.option} would edit it" if number.option else "No option edits it"
            yield f"Left for you, {number.location}, {number.text}: {number.reason}. {remedy}."
    for finding in result.without_note:
        yield f"No note, as it needs a repair instead, {finding.location}: {finding.message}"
