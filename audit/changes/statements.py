"""Converts judgements under history links into statements, and merges them with the linker's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from audit.changes.agreement import agrees_with_values, combine_values, format_expected_text
from audit.changes.anchors import list_sources
from audit.changes.tracked_number import HistoryVerdict, Status, TrackedNumber
from audit.evidence.levels import LinkBasis, LinkEvidence
from audit.evidence.location import Location
from audit.evidence.quantity import Quantity
from audit.evidence.statement import Statement
from audit.reports.document import Document

_HISTORY_LINK = LinkEvidence(basis=LinkBasis.HISTORY)


def build_statements(number: TrackedNumber, judgement: HistoryVerdict) -> Iterator[Statement]:
    """Yield a statement for each spelling of `number` on which `judgement` overrides the linker."""
    if judgement.has_alternative:
        for claim in number.claims:
            if claim.link and claim.right and claim.basis is LinkBasis.INFERRED:
                yield claim.as_mismatch(claim.right, replace(claim.link, has_alternative=True))
    if judgement.status not in (Status.VERIFIED, Status.MISMATCH):
        return
    mention, scale, claims = number.match.after, number.anchor.scale, {c.location: c for c in number.claims}
    sources = [resolved.source for resolved in judgement.sources]
    values = number.get_values(judgement.sources)
    cause = None
    for printed in mention.literals:
        claim, value = claims.get(printed.location) or Statement(printed), combine_values(printed, values)
        statement = Statement(
            printed,
            "verified",
            source=sources[0],
            baseline=sources[1] if len(sources) > 1 else None,
            value=value,
            depth="rows" if isinstance(sources[0], Quantity) else "summary",
            reason="linked by an earlier commit, in which it was verified",
            about=claim.about,
            link=_HISTORY_LINK,
        )
        if agrees_with_values(printed, values, scale, mention.implied_bound):
            rests_on_fault = claim.cause and not claim.severity
            if not (claim.verdict == "verified" or rests_on_fault):
                yield statement
            continue
        expected_text, notes = format_expected_text(printed, value, scale), (judgement.note,)
        if claim.severity and list_sources(claim) == sources:
            # The linker's text is part of the fingerprint that `audit check` prints for this mismatch.
            expected_text, cause = claim.right or expected_text, claim.cause or cause
            statement = replace(statement, depth=claim.depth, notes=() if claim.doubtful else claim.notes)
        yield replace(statement, notes=statement.notes + notes, cause=cause).as_mismatch(expected_text, _HISTORY_LINK)
        cause = cause or printed.location


def merge_statements(
    claims: Mapping[Location, Statement], overrides: Iterable[Statement], documents: Sequence[Document]
) -> list[Statement]:
    """Return `claims` with `overrides` replacing or added to them, in document order."""
    merged = {**claims, **{statement.location: statement for statement in overrides}}
    for location, statement in merged.items():
        lead = merged.get(statement.cause) if statement.cause else None
        if lead is None or (lead is claims.get(lead.location) and statement is claims.get(location)):
            continue
        if statement.basis is not LinkBasis.INFERRED:
            # A finding has the severity of its lead, so an error cannot be listed under a warning.
            merged[location] = statement if lead.severity == "error" else replace(statement, cause=None)
        elif not lead.severity:
            merged[location] = Statement(statement.printed, reason="it repeats a number that is linked by its history")
    order = {document.path: index for index, document in enumerate(documents)}
    return sorted(merged.values(), key=lambda s: (order[s.location.path], s.location.line, s.location.column))
