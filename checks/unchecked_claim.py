from collections.abc import Iterator
from itertools import groupby

from audit import Dossier, Finding, Related, define_check


@define_check("unchecked-claim", "error")
def unchecked_claim(dossier: Dossier) -> Iterator[Finding]:
    """A change adds a number that cannot be checked. Only `audit gate` reports this, and only if the manifest asks.

    With `fail_on_new_unchecked = true` in the base commit's `audit.toml`, every number that a change adds or edits must
    be verified. Unchecked numbers that only move or are reworded pass, and so do numbers that are bound to `none`.

    Before: a commit adds `Latency falls by 12.5%.`, and no result file stores a latency.

    After: store the measurement and bind the number to it, or write `12.5% <!-- audit: none -->`.
    """
    claims = dossier.change.new_unchecked if dossier.experiment.manifest.fail_on_new_unchecked else ()
    for _, line in groupby(claims, key=lambda claim: (claim.location.path, claim.location.line)):
        first, *others = (
            Related(claim.location, f"{claim.printed.text} is new and unchecked: {claim.reason}", claim.printed.text)
            for claim in line
        )
        yield Finding(
            first.note,
            first.location,
            subject=first.subject,
            notes=("the manifest sets `fail_on_new_unchecked`; bind the number to its evidence, or to `none`",),
            related=tuple(others),
        )
