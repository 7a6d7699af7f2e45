"""What the results of all commands have in common."""

from dataclasses import dataclass
from typing import ClassVar

from audit.evidence.findings import Finding


@dataclass(frozen=True, kw_only=True)
class Result:
    command: ClassVar[str]
    findings: tuple[Finding, ...] = ()

    @property
    def decided(self) -> bool:
        """Whether anything at all could be checked."""
        return True

    def exit_status(self, *, strict: bool = False) -> int:
        """1 with errors (when strict, warnings too), 2 if nothing could be decided, otherwise 0."""
        failing = ("error", "warning") if strict else ("error",)
        if not self.decided:
            return 2
        return 1 if any(finding.severity in failing for finding in self.findings) else 0
