"""JSON for programs; `audit/schemas/output.json` is its schema. The module named after a command has `fields`."""

import json
import re
from importlib import import_module
from typing import Any

from audit.engine.result import Result
from audit.engine.suppressions import Suppressed
from audit.evidence.findings import Finding, Skipped
from audit.evidence.location import Location, shown

SCHEMA_VERSION = 1


def render(result: Result) -> str:
    document = {
        "schema_version": SCHEMA_VERSION,
        "command": result.command,
        "findings": [finding_entry(finding) for finding in result.findings],
        **import_module(f"audit.render.json.{result.command}").fields(result),
    }
    return dumped(document)


def dumped(document: dict[str, Any]) -> str:
    """CI runners obey `##[` wherever it stands in a line. With an escape it is the same JSON, and no command."""
    return re.sub(r"##(?=\[|vso\[)", r"#\\u0023", json.dumps(document, allow_nan=False)) + "\n"


def suppressed_entry(suppressed: Suppressed) -> dict[str, Any]:
    return {**finding_entry(suppressed.finding), "reason": suppressed.reason}


def skipped_entry(skipped: Skipped) -> dict[str, Any]:
    return {"path": shown(skipped.path), "reason": skipped.reason}


def place(location: Location) -> dict[str, Any]:
    return {
        "path": shown(location.path),
        "line": location.line,
        "column": location.column,
        "pointer": location.json_pointer or None,
    }


def finding_entry(finding: Finding) -> dict[str, Any]:
    return {
        "check": finding.check,
        "severity": finding.severity,
        "message": finding.message,
        **place(finding.location),
        "subject": finding.subject,
        "fingerprint": finding.fingerprint,
        "stated": finding.stated,
        "recomputed": finding.recomputed,
        "fix": finding.fix,
        "notes": finding.notes,
        "related": [{**place(related.location), "note": related.note} for related in finding.related],
    }
