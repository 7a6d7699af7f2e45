"""Which faults a change introduced. Faults are counted, so a new copy of an old one is new and a move is not."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from audit.evidence.findings import Finding, Related
from audit.evidence.run import file_stem
from audit.readers.discovery import is_report
from audit.readers.positions import source_line

_GRAVITY = {"error": 2, "warning": 1}


@dataclass(frozen=True)
class Mark:
    """One place at fault."""

    check: str
    gravity: int
    subject: str
    file: str
    """By its name after the change."""
    place: tuple[int | None, int | None]
    line: str | None


def marks_of(finding: Finding, name: Callable[[Path], str]) -> Iterator[Mark]:
    for fault in finding.faults:
        location = fault.location
        line = source_line(location) if is_report(location.path) else None
        gravity = _GRAVITY.get(finding.severity or "", 0)
        yield Mark(finding.check, gravity, fault.subject, name(location.path), (location.line, location.column), line)


def unmatched(before: Iterable[Mark], after: Sequence[Mark], renames: Mapping[str, str]) -> set[int]:
    """The positions of the marks that no earlier one accounts for. The closest matches are made first."""
    respell = _respelling(renames)
    keys: list[Callable[[Mark], Hashable]] = [
        lambda mark: (mark.subject, mark.file, mark.line, mark.place),
        lambda mark: (mark.subject, mark.file, mark.line),
        lambda mark: (mark.subject, _home(mark), mark.line),
        lambda mark: (mark.subject, mark.file),
        lambda mark: (respell(mark.subject), _home(mark)),
    ]
    waiting, new = list(before), set(range(len(after)))
    for key in keys:
        earlier = defaultdict(list)
        for mark in waiting:
            earlier[mark.check, key(mark)].append(mark)
        for position in sorted(new):
            mark = after[position]
            alike = earlier.get((mark.check, key(mark)), [])
            if match := next((old for old in alike if old.gravity >= mark.gravity), None):
                alike.remove(match)
                new.remove(position)
        waiting = [mark for marks in earlier.values() for mark in marks]
    return new


def _home(mark: Mark) -> str:
    """A sentence may move to another write-up. A fault in another result file is another fault."""
    return "" if is_report(Path(mark.file)) else mark.file


def _respelling(renames: Mapping[str, str]) -> Callable[[str], str]:
    """Subjects name files and the conditions that are called after them, so those names are brought up to date."""
    spellings = {}
    for old, new in ((Path(old), Path(new)) for old, new in renames.items()):
        for depth in range(1, min(len(old.parts), len(new.parts)) + 1):
            spellings["/".join(old.parts[-depth:])] = "/".join(new.parts[-depth:])
        spellings |= {file_stem(old): file_stem(new), old.parent.name: new.parent.name}
    spellings |= renames
    return lambda subject: re.sub(r"[^\s,:;]+", lambda word: spellings.get(word[0], word[0]), subject)


def led_by(finding: Finding, fault: Related) -> Finding:
    """An earlier finding, shown at the place that it has now spread to."""
    first = finding.faults[0]
    return replace(
        finding,
        message=f"{fault.note}; this change adds it to an earlier fault",
        location=fault.location,
        subject=fault.subject,
        stated=finding.stated if fault.subject == first.subject else None,
        recomputed=finding.recomputed if fault.subject == first.subject else None,
        fix=None,
        related=(first, *(related for related in finding.related if related is not fault)),
    )
