"""Workflow commands that GitHub Actions shows as annotations on the changed files."""

from collections.abc import Iterable

from audit.engine.result import Result
from audit.evidence.findings import Finding
from audit.evidence.location import Location
from audit.render.digest import digest, from_top
from audit.render.text import joined
from audit.render.text.findings import detail_lines

# As the runner reads them back; see `escapeData` and `escapeProperty` in actions/toolkit.
_IN_MESSAGE = {ord("%"): "%25", ord("\n"): "%0A"}
_IN_PROPERTY = {**_IN_MESSAGE, ord(":"): "%3A", ord(","): "%2C"}


def render(result: Result) -> str:
    summary = digest(result)
    listed = [
        line
        for title, remarks in summary.lists.items()
        for line in (title, *(f"- {from_top(remark.path)}: {remark.text}" for remark in remarks))
    ]
    ending = joined([summary.outcome]) if result.decided else _command("error", {}, [summary.outcome])
    return "".join([*map(_annotation, result.findings), joined([*summary.coverage, *listed]), ending])


def _annotation(finding: Finding) -> str:
    level = finding.severity if finding.severity in ("error", "warning") else "notice"
    properties = {**_place(finding.location), "title": finding.check}
    return _command(level, properties, [finding.message, *detail_lines(finding, fingerprint=True)])


def _place(location: Location) -> dict[str, str]:
    place = {"file": from_top(location.path)}
    if location.line:
        place["line"] = str(location.line)
    if location.line and location.column:
        place |= {"col": str(location.column), "endColumn": str(location.column + max(location.length - 1, 0))}
    return place


def _command(level: str, properties: dict[str, str], message: Iterable[str]) -> str:
    spelled = ",".join(f"{key}={_escaped([value], _IN_PROPERTY)}" for key, value in properties.items())
    return f"::{level}{' ' if spelled else ''}{spelled}::{_escaped(message, _IN_MESSAGE)}\n"


def _escaped(lines: Iterable[str], escapes: dict[int, str]) -> str:
    return joined(lines).removesuffix("\n").translate(escapes)
