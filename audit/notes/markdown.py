"""A note as Markdown, which is both printed and kept in the log of corrections."""

import re
from collections.abc import Iterator, Sequence

from audit.evidence.findings import Related
from audit.evidence.location import shown
from audit.notes.note import Note

_MOST_LISTED = 12
_MARKUP = re.compile(
    r"""
      (?P<name>(?<!`)`[^`]+`(?!`))
    | [\\`*] | ~(?=.*~) | \$(?=.*\$) | <(?=[a-zA-Z/!?]|\S*@) | &(?=\#?\w+;) | \](?=[(\[:]) | (?<![^\W_])_ | _(?![^\W_])
    """,
    re.VERBOSE,
)
_OPENS_A_BLOCK = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[-+#>=]))")
_WORKFLOW_COMMAND = re.compile(r"##(?=(?:vso)?\[)")
_STANDINGS = {
    "stands": "The conclusion stands.",
    "weakens": "The conclusion weakens.",
    "reverses": "The conclusion reverses.",
    "undetermined": "No conclusion is known to change.",
}


def note_lines(note: Note, heading: str, *, opening: Sequence[str] = ()) -> Iterator[str]:
    """`opening` holds commands that lead to the experiment's folder."""
    wording = note.wording
    yield from (f"## {escaped(heading)}", "")
    yield from (f"**What was stated.** {escaped(wording.stated)}", "")
    for position, paragraph in enumerate(wording.evidence):
        yield from ("**What the evidence gives.** " * (not position) + escaped(paragraph), "")
    yield from _items([detail for detail in wording.details if detail])
    yield from (f"**{_STANDINGS[wording.conclusion.standing]}** {escaped(wording.conclusion.why)}", "")
    yield from ("**Replacement.**", "", f"> {escaped(wording.replacement)}", "")
    if wording.repeats:
        yield from ("**Also affected.**", "")
        yield from _items(_repeats(note, wording.repeats))
    if note.files:
        yield from ("**Evidence.**", "")
        yield from _items(list(_files(note)), most=len(note.files))
    yield from ("**To reproduce.**", "")
    yield from (f"    {_spelled_out(command)}" for command in (*opening, *note.commands))
    yield ""


def escaped(text: str) -> str:
    """One line in which only the names between backticks are markup, so audited text stays text."""
    line = _spelled_out(" ".join(text.split()))
    line = _MARKUP.sub(lambda match: match["name"] or f"\\{match[0]}", line)
    return _OPENS_A_BLOCK.sub(r"\g<0>\\", line)


def _spelled_out(text: str) -> str:
    text = _WORKFLOW_COMMAND.sub("## ", text)
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def _items(texts: Sequence[str], most: int = _MOST_LISTED) -> Iterator[str]:
    yield from (f"- {escaped(text)}" for text in texts[:most])
    if len(texts) > most:
        yield f"- and {len(texts) - most:,} more"
    if texts:
        yield ""


def _repeats(note: Note, repeats: Sequence[Related]) -> list[str]:
    """One item for each line of a write-up."""
    by_line: dict[str, dict[str, None]] = {}
    for repeat in sorted(repeats, key=lambda repeat: (repeat.location.path, repeat.location.line or 0)):
        place = f"`{shown(repeat.location.path, note.root)}`, line {repeat.location.line}"
        by_line.setdefault(place, {})[repeat.note] = None
    return [f"{place}: {'; '.join(said)}" for place, said in by_line.items()]


def _files(note: Note) -> Iterator[str]:
    for file in note.files:
        commit = f"commit `{file.commit[:12]}`" if file.commit else "not committed"
        yield f"`{shown(file.path, note.root)}`, SHA-256 `{file.sha256}`, {commit}"
