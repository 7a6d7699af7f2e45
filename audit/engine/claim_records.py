"""The plain records of each claim's verdict, with its candidate sources."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from audit.evidence.levels import MismatchSeverity
from audit.evidence.location import Location
from audit.evidence.statement import Depth, Statement, Verdict
from audit.linking.bindings.entries import format_inline_entry
from audit.linking.claim_verifier import ClaimVerifier
from audit.linking.explanation import explain_rankings
from audit.linking.inferred_links import Candidate
from audit.linking.suggestions import BindingSuggester


@dataclass(frozen=True)  # with slots, pickling would run in Python, and workers send back many
class CandidateSummary:
    source: str
    value: float
    probability: float
    """That the number quotes this source, going by its labels and neighbors and not by its digits."""
    agrees: bool
    binding: str | None
    """An entry for the manifest's `claims`, if that entry would verify the number."""


@dataclass(frozen=True)
class Claim:
    location: Location
    text: str
    verdict: Verdict
    depth: Depth | None
    source: str | None
    value: float | None
    reason: str
    binding: str | None = None
    """For an unchecked number: the binding of its most probable candidate that has one."""
    mismatch: MismatchSeverity | None = None
    candidates: tuple[CandidateSummary, ...] = ()
    ranking_features: dict[str, float] = field(default_factory=dict, hash=False)
    """What each feature adds to the log odds of the first candidate over the second."""


def build_claim_records(
    statements: Sequence[Statement], verifier: ClaimVerifier, *, verbose: bool = False
) -> Iterator[Claim]:
    """Unchecked numbers list their candidates. With `verbose` all numbers do, and say why the first one won."""
    links, bound = verifier.inferred_links, verifier.bound_locations
    inferred = [statement for statement in statements if statement.location not in bound]
    open_locations = {one.location for one in inferred if one.verdict == "unchecked" and not one.cause}
    listed = [one.location for one in inferred if verbose or one.location in open_locations]
    candidates = {location: links.list_candidates(location) for location in listed} if links else {}
    bindable = [
        (location, candidate)
        for location, own in candidates.items()
        for candidate in own
        if candidate.is_bindable and location in open_locations
    ]
    entries = BindingSuggester(verifier).suggest_text_entries([(location, [one.source]) for location, one in bindable])
    bindings = {key: f"{format_inline_entry(entry)}," for key, entry in zip(bindable, entries, strict=True) if entry}
    features = dict(explain_rankings(links.linker)) if links and verbose else {}

    def summarize(location: Location, candidate: Candidate) -> CandidateSummary:
        probability, binding = round(candidate.probability, 3), bindings.get((location, candidate))
        return CandidateSummary(str(candidate.source), candidate.value, probability, candidate.agrees, binding)

    for statement in statements:
        location = statement.location
        summaries = tuple(summarize(location, candidate) for candidate in candidates.get(location, ()))
        yield Claim(
            location,
            statement.printed.text,
            statement.verdict,
            statement.depth,
            statement.evidence,
            statement.value.number if statement.value and math.isfinite(statement.value.number) else None,
            statement.reason,
            next((summary.binding for summary in summaries if summary.binding), None),
            statement.severity,
            summaries,
            features.get(links.claim_ids[location], {}) if links and summaries else {},
        )
