"""The checks' own docstrings, for `audit explain` and `docs/checks.md`."""

from collections.abc import Sequence

from audit.engine.registry import Check
from audit.render.text import joined
from audit.render.text.layout import table


def one(check: Check) -> str:
    return f"{check.id} ({check.severity})\n\n{check.explanation}\n"


def overview(checks: Sequence[Check]) -> str:
    rows = [(check.id, check.severity, check.explanation.partition("\n")[0]) for check in checks]
    return joined([*table(("check", "severity", "reports"), rows), "", "`audit explain CHECK` says more."])


def manual(checks: Sequence[Check]) -> str:
    opening = "# Checks\n\nThis page is the output of `audit explain --markdown`. A manifest can change any severity.\n"
    return "\n".join([opening, *(f"## {c.id}\n\nSeverity: {c.severity}. {c.explanation}\n" for c in checks)])
