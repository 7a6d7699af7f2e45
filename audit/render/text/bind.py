from collections.abc import Iterator

from audit.engine.bind import BindResult
from audit.engine.claim_records import Claim
from audit.evidence.location import shown
from audit.readers.positions import source_line
from audit.render.text.candidates import format_candidates
from audit.render.text.findings import format_excerpt
from audit.spelling import counted, first_few


def lines(result: BindResult) -> Iterator[str]:
    for experiment in result.experiments:
        if experiment.removed_count:
            yield f"{shown(experiment.manifest)}: removed {counted(experiment.removed_count, 'stale binding')}"
        if experiment.entry_count:
            entries = counted(experiment.entry_count, "entry", "entries")
            yield f"{shown(experiment.manifest)}: bound {counted(experiment.bound_count, 'number')} with {entries}"
    if count := sum(experiment.previously_bound_count for experiment in result.experiments):
        yield f"{counted(count, 'number was', 'numbers were')} bound already."
    if count := sum(experiment.broken_count for experiment in result.experiments):
        bindings = counted(count, "binding")
        yield f"{bindings} cannot be followed; `audit check` says why, and `audit bind --prune` removes stale entries."
    if unbindable := [location for experiment in result.experiments for location in experiment.unbindable]:
        numbers = counted(len(unbindable), "verified number")
        yield f"No binding can express the source of {numbers}: {first_few(unbindable, 3)}"
    if count := sum(len(experiment.ambiguous) for experiment in result.experiments):
        yield f"{counted(count, 'number is', 'numbers are')} ambiguous; `audit bind --review` steps through them."
    if not result.decided:
        yield "No number is verified, so none was bound; `audit check --show claims` gives the reasons."


def format_review_prompt(claim: Claim) -> Iterator[str]:
    yield ""
    yield str(claim.location)
    yield from format_excerpt(claim.location, source_line(claim.location), " " * len(str(claim.location.line)))
    yield from (f"  {line}" for line in format_candidates(claim))
