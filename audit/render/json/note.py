from typing import Any

from audit.engine.note import NoteResult
from audit.evidence.location import shown
from audit.notes.markdown import note_lines
from audit.notes.note import Note
from audit.render.json import place


def fields(result: NoteResult) -> dict[str, Any]:
    return {"applied": result.applied, "notes": [_note(note) for note in result.notes]}


def _note(note: Note) -> dict[str, Any]:
    wording = note.wording
    return {
        "experiment": shown(note.root),
        "check": note.finding.check,
        **place(note.finding.location),
        "title": wording.title,
        "conclusion": wording.conclusion.standing,
        "replacement": wording.replacement,
        "repeats": [{**place(repeat.location), "note": repeat.note} for repeat in wording.repeats],
        "edits": [{**place(edit.location), "old": edit.old, "new": edit.new} for edit in wording.edits],
        "held_back": wording.held_back,
        "unedited": [
            {**place(number.location), "text": number.text, "reason": number.reason, "option": number.option}
            for number in wording.unedited
        ],
        "evidence": [{"path": shown(file.path), "sha256": file.sha256, "commit": file.commit} for file in note.files],
        "commands": note.commands,
        "markdown": "\n".join(note_lines(note, wording.title)),
    }
