"""Suppressions: findings that an experiment's manifest accepts, each for a stated reason."""

from collections.abc import Sequence
from dataclasses import dataclass

from audit.evidence.findings import Finding
from audit.evidence.manifest import Manifest

UNUSED = "unused-suppression"


@dataclass(frozen=True, slots=True)
class Suppressed:
    finding: Finding
    reason: str


def suppress(findings: Sequence[Finding], manifest: Manifest) -> tuple[tuple[Finding, ...], tuple[Suppressed, ...]]:
    """The findings that stand, and those that are suppressed.

    No check sees another's findings, so `unused-suppression` offers every suppression, and the used ones go here.
    """
    reasons = {entry.fingerprint: entry.reason for entry in manifest.suppressions}
    used = reasons.keys() & {finding.fingerprint for finding in findings}
    standing = [f for f in findings if not (f.check == UNUSED and f.subject in used)]
    return (
        tuple(finding for finding in standing if finding.fingerprint not in used),
        tuple(Suppressed(f, reasons[f.fingerprint]) for f in standing if f.fingerprint in used),
    )
