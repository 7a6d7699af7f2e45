"""Evidence levels: what a mismatch may be reported as, given the strength of the link behind it.

Claims, summaries, stated statistics and rescoring each describe their link as a `LinkEvidence`.
`decide_severity` is the only function that turns such a description into an error or a warning.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

MismatchSeverity = Literal["error", "warning"]


class LinkBasis(StrEnum):
    """How a value was linked to its source."""

    BINDING = "binding"
    """The author declared the link, in a binding, a manifest or an option."""
    DEFINITION = "definition"
    """The harness or file format defines the value."""
    HISTORY = "history"
    """The number was verified under this link in an earlier commit."""
    ARITHMETIC = "arithmetic"
    """The text itself gives the operands, as in `85% (102/120)`."""
    INFERRED = "inferred"


class EvidenceLevel(StrEnum):
    ESTABLISHED = "established"
    CORROBORATED = "corroborated"
    PROBABLE = "probable"
    WEAK = "weak"


@dataclass(frozen=True, slots=True, kw_only=True)
class LinkEvidence:
    """What is known about one link. Every field but `basis` applies to inferred links only."""

    basis: LinkBasis = LinkBasis.INFERRED
    is_probable: bool = False
    """A mismatch is more probable than a wrong link."""
    labels_accounted_for: bool = False
    """Every label of the value is matched by the source, and every label of the source by the value."""
    neighbors_agree: bool = False
    """The neighboring values agree with their sources under the same mapping."""
    has_alternative: bool = False
    """The value agrees with another source whose labels fit, or with another unit or usual reading of the rows."""
    is_last_digit_error: bool = False
    """The value is off by one unit of its last digit, as double rounding produces."""
    is_in_dated_log: bool = False
    """The value stands in a dated log, which may describe a run that was later overwritten."""

    @property
    def level(self) -> EvidenceLevel:
        if self.basis is not LinkBasis.INFERRED:
            return EvidenceLevel.ESTABLISHED
        if not self.is_probable:
            return EvidenceLevel.WEAK
        if self.labels_accounted_for and self.neighbors_agree and not self.has_alternative:
            return EvidenceLevel.CORROBORATED
        return EvidenceLevel.PROBABLE


def decide_severity(evidence: LinkEvidence) -> MismatchSeverity | None:
    """Return the severity of a mismatch on this link, or None if it must not be reported."""
    match evidence.level:
        case EvidenceLevel.ESTABLISHED:
            return "error"
        case EvidenceLevel.CORROBORATED:
            return "warning" if evidence.is_last_digit_error or evidence.is_in_dated_log else "error"
        case EvidenceLevel.PROBABLE:
            return "warning"
        case EvidenceLevel.WEAK:
            return None
