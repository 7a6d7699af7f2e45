from collections.abc import Iterator

from audit import Dossier, Finding, Related, Statement, define_check


@define_check("claim-mismatch", "error")
def claim_mismatch(dossier: Dossier) -> Iterator[Finding]:
    """A number in a report disagrees with its evidence, or with itself.

    It is an error if the number is bound, was verified in an earlier commit, or has labels and neighbors that all
    confirm its source. On a weaker link it is a warning, and the number counts as unchecked. A number may differ from
    its source by half a unit of its last digit. Its repeats, and two numbers that were swapped, are one finding.

    Before: `| tuned | 87.5% (105/120) |`, where 102 of the 120 stored rows are correct.

    After: `| tuned | 85.0% (102/120) |`
    """
    groups: list[list[Statement]] = []
    statistics = {statement.location for statement in dossier.contrasts.statistics}
    for claim in dossier.claims:
        if claim.severity and not claim.cause and claim.location not in statistics:
            group = next((g for g in groups if _repeats(claim, g[0]) or _swapped(claim, g[0])), None)
            if group is None:
                groups.append([claim])
            else:
                group.append(claim)
    for first, *others in groups:
        stated = first.printed.text
        origin = {None: "the fraction beside it gives", "summary": "the summary gives"}.get(
            first.depth, "the rows give"
        )
        swap = next((other for other in others if _swapped(other, first)), None)
        yield Finding(
            f"stated {stated}, but {origin} {first.right}{first.counts}",
            first.location,
            severity="error" if any(claim.severity == "error" for claim in (first, *others)) else "warning",
            subject=first.subject,
            stated=stated,
            recomputed=first.right,
            fix=first.right if first.source else None,
            notes=(
                *([f"evidence: {first.evidence}"] if first.source else []),
                *([f"it seems to have changed places with {swap.printed.text}"] if swap else first.notes),
            ),
            related=(
                *(Related(o.location, f"{o.printed.text} should be {o.right}", o.subject) for o in others),
                *dossier.consequences(claim.location for claim in (first, *others)),
                *([Related(first.source.location, "the evidence")] if first.source else []),
            ),
        )


def _repeats(one: Statement, other: Statement) -> bool:
    return one.source is not None and (one.printed.text, one.evidence) == (other.printed.text, other.evidence)


def _swapped(one: Statement, other: Statement) -> bool:
    crossed = one.right == other.printed.text and other.right == one.printed.text
    return crossed and one.location.path == other.location.path
