"""A number that was verified in an earlier version, with what it became and what its sources now give."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from audit.changes.addresses import Resolved
from audit.changes.agreement import agrees_with_values, convert_count_to_rate
from audit.changes.anchors import Anchor
from audit.changes.label_change import LabelChange
from audit.changes.matches import Match
from audit.changes.mentions import Mention
from audit.evidence.evaluate import Value
from audit.evidence.statement import Statement


class Status(Enum):
    RELEASED = auto()
    """The linker's verdict stands."""
    VERIFIED = auto()
    MISMATCH = auto()
    UNCERTAIN = auto()
    """It is no longer verified, but may be correct."""
    EVIDENCE_LOST = auto()


@dataclass(frozen=True)
class HistoryVerdict:
    status: Status
    sources: tuple[Resolved, ...] = ()
    note: str = ""
    """For a mismatch, why it is judged against `sources`. For lost evidence, what happened to `file`."""
    file: str | None = None
    has_alternative: bool = False
    """Whether the number has a correct reading that its labels allow, so that no inferred mismatch is an error."""


@dataclass(frozen=True)
class ResultChanges:
    """The names of the result files that differ between the two versions."""

    added: frozenset[str] = frozenset()
    modified: frozenset[str] = frozenset()
    removed: frozenset[str] = frozenset()


@dataclass(frozen=True)
class TrackedNumber:
    match: Match
    anchor: Anchor
    claims: list[Statement]
    """The linker's statements on its spellings in the later version. Empty for an unlinked integer."""
    label: LabelChange
    sources: tuple[Resolved, ...] = ()
    """Its former sources in the later version. Empty if one of them has no value."""
    loss: HistoryVerdict | None = None

    @property
    def is_verified_by_linker(self) -> bool:
        return bool(self.claims) and all(claim.verdict == "verified" for claim in self.claims)

    def get_values(self, sources: Sequence[Resolved]) -> Sequence[Value]:
        spellings = (*self.match.before.literals, *self.match.after.literals)
        return convert_count_to_rate([source.value for source in sources], spellings)

    def agrees_with(self, *sources: Resolved, mention: Mention | None = None) -> bool:
        """Return whether every spelling of `mention`, by default this number, agrees with `sources`."""
        mention, values = mention or self.match.after, self.get_values(sources)
        return bool(values) and all(
            agrees_with_values(printed, values, self.anchor.scale, mention.implied_bound)
            for printed in mention.literals
        )
