"""What a check is, and the list of installed ones."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from audit import plugins
from audit.errors import AuditError
from audit.evidence.findings import Finding, Severity
from audit.readers.positions import pinpointed
lazy from audit.engine.dossier import Dossier

_ORDER = {"error": 0, "warning": 1}

Examine = Callable[["Dossier"], Iterable[Finding]]


@dataclass(frozen=True)
class Check:
    id: str
    severity: Severity
    explanation: str
    """Markdown. Its first line says in one sentence what the check reports."""
    examine: Examine

    def run(self, dossier: Dossier) -> list[Finding]:
        return [
            replace(finding, check=self.id, severity=finding.severity or self.severity)
            for finding in self.examine(dossier)
        ]


def define_check(check_id: str, severity: Severity) -> Callable[[Examine], Check]:
    """Make a check of a function from a Dossier to findings. Its docstring is its documentation."""
    return lambda examine: Check(check_id, severity, inspect.getdoc(examine) or "", examine)


def installed_checks() -> list[Check]:
    return sorted(plugins.installed("checks", Check), key=lambda found: found.id)


def check_named(check_id: str) -> Check:
    offered = {found.id: found for found in installed_checks()}
    if check_id not in offered:
        raise AuditError(f"there is no check `{check_id}`; choose from {', '.join(offered)}")
    return offered[check_id]


def examined(dossier: Dossier, checks: Iterable[Check]) -> list[Finding]:
    """The findings of these checks at the manifest's severities, the gravest first."""
    severities = {check_named(name).id: severity for name, severity in dossier.experiment.manifest.severities.items()}
    findings = [
        pinpointed(replace(finding, severity=severities.get(finding.check, finding.severity)))
        for one in checks
        for finding in one.run(dossier)
    ]
    return sorted(findings, key=lambda f: (_ORDER.get(f.severity or "", 2), f.location.path, f.location.line or 0))
