"""SARIF 2.1.0, for code scanning. Section numbers are those of the OASIS standard."""

import os
import re
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from audit.engine.registry import Check, installed_checks
from audit.engine.result import Result
from audit.evidence.findings import Finding
from audit.evidence.location import Location
from audit.render.digest import digest, from_top
from audit.render.json import dumped
from audit.render.text import printable

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_MOST_RELATED = 100


def render(result: Result) -> str:
    summary, checks = digest(result), installed_checks()
    seen: Counter[str] = Counter()
    results = []
    for finding in result.findings:
        seen[finding.fingerprint] += 1
        results.append(_result(finding, seen[finding.fingerprint]))
    # A suppressed finding is no result, because GitHub would raise an alert for it all the same.
    remarks = [
        {"level": "note", "message": _message(f"{title}: {text}"), "locations": [_location(Location(path))]}
        for title, listed in summary.lists.items()
        for path, text in listed
    ]
    run = {
        "tool": {
            "driver": {"name": "claim-audit", "version": version("claim-audit"), "rules": list(map(_rule, checks))}
        },
        "invocations": [{"executionSuccessful": result.decided, "toolExecutionNotifications": remarks}],
        "columnKind": "unicodeCodePoints",
        "results": results,
        "properties": {"outcome": summary.outcome, "coverage": summary.coverage},
    }
    return dumped({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(check: Check) -> dict[str, Any]:
    summary = _braces_doubled(check.explanation.partition("\n")[0])
    explanation = _braces_doubled(check.explanation)
    return {
        "id": check.id,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": summary},
        "help": {"text": explanation, "markdown": explanation},
        "defaultConfiguration": {"level": check.severity},
    }


def _result(finding: Finding, occurrence: int) -> dict[str, Any]:
    return {
        "ruleId": finding.check,
        "level": finding.severity,
        "message": _message(finding.message, *finding.notes),
        "locations": [_location(finding.location)],
        "relatedLocations": [
            {"id": number, **_location(related.location), "message": _message(related.note)}
            for number, related in enumerate(finding.related[:_MOST_RELATED], 1)
        ],
        # Two files or experiments can have the very same fault.
        "partialFingerprints": {"claimAudit/v1": f"{finding.fingerprint}:{occurrence}"},
    }


def _location(location: Location) -> dict[str, Any]:
    region = {"startLine": location.line or 1}
    if location.line and location.column:
        region |= {"startColumn": location.column, "endColumn": location.column + location.length}
    return {"physicalLocation": {"artifactLocation": {"uri": _uri(location.path)}, "region": region}}


def _uri(path: Path) -> str:
    name = from_top(path)
    return path.absolute().as_uri() if name.startswith("../") else quote(os.fsencode(name))


def _message(*lines: str) -> dict[str, str]:
    """Square brackets would make a link (3.11.6)."""
    return {"text": "\n".join(_braces_doubled(re.sub(r"[][\\]", r"\\\g<0>", printable(line))) for line in lines)}


def _braces_doubled(text: str) -> str:
    """Single braces would make a placeholder (3.11.5)."""
    return text.replace("{", "{{").replace("}", "}}")
