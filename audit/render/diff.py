"""The edits of `audit note` as a unified diff, which `git apply` and `patch -p1` accept."""

import re
from collections.abc import Iterator
from difflib import unified_diff

from audit.engine.note import NoteResult
from audit.evidence.location import shown
from audit.render.text import joined, printable


def render(result: NoteResult) -> str:
    return "".join(map(_harmless, _lines(result)))


def _lines(result: NoteResult) -> Iterator[str]:
    for path, *texts in result.revisions:
        before, after = (re.findall(r".*\n|.+", text) for text in texts)
        name = printable(shown(path))
        for line in unified_diff(before, after, f"a/{name}", f"b/{name}"):
            yield from [line] if line.endswith("\n") else [f"{line}\n", "\\ No newline at end of file\n"]


def _harmless(line: str) -> str:
    """Tabs and line endings are kept. A line that could steer a terminal is escaped, and then no longer applies."""
    bare = line.replace("\t", " ").rstrip(" \r\n")
    return line if joined([bare]).rstrip() == bare.rstrip() else joined([bare])
