"""Findings drawn under their source line, like a compiler's messages."""

from collections.abc import Callable, Iterable, Iterator

from audit.evidence.findings import Finding
from audit.evidence.location import Location
from audit.readers.positions import source_line
from audit.render.text import printable
from audit.spelling import counted

_CONTEXT = 70
_RELATED_SHOWN = 8


def findings_lines(
    findings: Iterable[Finding], *, line_at: Callable[[Location], str | None] = source_line, fingerprints: bool = False
) -> Iterator[str]:
    for finding in findings:
        yield f"{finding.severity}[{finding.check}]: {finding.message}"
        margin = " " * len(str(finding.location.line or 0))
        yield f"{margin}--> {finding.location}"
        yield from format_excerpt(finding.location, line_at(finding.location), margin)
        yield from (f"{margin} = {detail}" for detail in detail_lines(finding, fingerprint=fingerprints))
        yield ""


def detail_lines(finding: Finding, *, fingerprint: bool) -> Iterator[str]:
    yield from finding.notes
    for related in finding.related[:_RELATED_SHOWN]:
        yield f"{related.location}: {related.note}"
    if len(finding.related) > _RELATED_SHOWN:
        yield f"and {counted(len(finding.related) - _RELATED_SHOWN, 'more place')}; --format json lists them all"
    if fingerprint:
        yield f"fingerprint: {finding.fingerprint}"


def format_excerpt(location: Location, line: str | None, margin: str) -> Iterator[str]:
    if not line or location.column is None:
        return
    start = location.column - 1
    end = start + min(location.length, _CONTEXT)
    before = printable(("…" if start > _CONTEXT else "") + line[max(0, start - _CONTEXT) : start])
    marked = printable(line[start:end])
    after = line[end : end + _CONTEXT] + ("…" if len(line) > end + _CONTEXT else "")
    yield f"{margin} |"
    yield f"{location.line} | {before}{marked}{after}"
    yield f"{margin} | {' ' * len(before)}{'^' * max(1, len(marked))}"
