"""The candidate sources of a number."""

from collections.abc import Iterator

from audit.engine.claim_records import Claim


def format_candidates(claim: Claim) -> Iterator[str]:
    for number, candidate in enumerate(claim.candidates, 1):
        agreement = "agrees" if candidate.agrees else "differs"
        yield f"{number}. {candidate.probability:4.0%}  {candidate.value:<9.6g} {agreement:<8}{candidate.source}"
    if claim.ranking_features:
        contributions = ", ".join(f"{name} (+{value:.1f})" for name, value in claim.ranking_features.items())
        yield f"1 outranks the next source by: {contributions}"
