"""The outcome of linking one claim."""

from dataclasses import dataclass
from enum import Enum, auto

from audit.evidence.levels import LinkEvidence

LINKED_BY_LABELS = "linked by its labels and neighbors"


class LinkStatus(Enum):
    VERIFIED = auto()
    AMBIGUOUS = auto()
    """The claim agrees with `source`, but the link is too weak to verify it."""
    MISMATCH = auto()
    UNLINKED = auto()


@dataclass(frozen=True, slots=True)
class Link:
    status: LinkStatus
    reason: str
    """How the claim was linked, or why it is unchecked."""
    source: int | None = None
    baseline: int | None = None
    """For a difference or a ratio, the second operand."""
    evidence: LinkEvidence | None = None
    """For a mismatch, the strength of the link."""
    repeats: int | None = None
    """For a mismatch, the claim whose wrong value it repeats."""
    alternative: int | None = None
    """For a mismatch, another source that the printed value agrees with."""
