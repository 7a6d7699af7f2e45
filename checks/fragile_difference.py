from collections.abc import Iterator

from audit import (
    ALPHA,
    Carrier,
    Comparison,
    Dossier,
    Finding,
    Paired,
    Related,
    define_check,
    spelling,
    wording,
)


@define_check("fragile-difference", "warning")
def fragile_difference(dossier: Dossier) -> Iterator[Finding]:
    """A significant difference rests on one group, on one seed, or on many uncorrected comparisons.

    A group carries a difference when it holds at least half of it, and twice its share of the items, and the rest are
    no longer significant without it. A test across six or more groups that is significant clears it. Holm's correction
    is applied to the comparisons of one table or one manifest. That each adapter was trained only once is a single
    note for the experiment.

    Before: "Even spreading beats targeting, 118/120 to 102/120", where 12 of the 16 extra passes are in one family.

    After: "Even spreading fixes one family that targeting fails; on the other nine they are within noise."
    """
    contrasts = dossier.contrasts
    claimed = [c for c in contrasts.comparisons if c.claims or c.assertion.origin == "command"]
    significant = [c for c in claimed if c.analysis and c.analysis.p_value < ALPHA]
    reported = set()
    for comparison in significant:
        carrier = contrasts.carrier(comparison)
        if carrier and comparison.paired:
            if (cause := (comparison.baseline.name, comparison.treatment.name, carrier.level)) not in reported:
                yield _carried(comparison, comparison.paired, carrier)
            reported.add(cause)
        elif contrasts.adjusted.get(comparison, (0, 0))[0] >= ALPHA:
            yield _uncorrected(comparison, *contrasts.adjusted[comparison])
    if once := [c for c in significant if c.claims and contrasts.trained_once(c)]:
        yield Finding(
            "each compared adapter was trained once, so no interval here covers the variation between training runs",
            once[0].claims[0].location,
            subject="one training seed",
            severity="note",
        )


def _carried(comparison: Comparison, paired: Paired, carrier: Carrier) -> Finding:
    ahead, behind = (comparison.treatment, comparison.baseline)[:: 1 if paired.difference > 0 else -1]
    part, rest, groups = wording.carried(carrier, paired), carrier.rest, comparison.groups
    lead = spelling.figure(rest.difference if paired.difference > 0 else -rest.difference, signed=True)
    notes = [
        f"what can be claimed: the gap is real on these {paired.n:,} items ({spelling.p_text(paired.p_value)}), "
        f"and is not established beyond {carrier.level}",
        f"without it, {ahead.name} leads by {lead} "
        f"({spelling.p_text(rest.p_value)})" + (f"; {wording.settling(rest)}" if rest.needed else ""),
    ]
    if groups and groups.field == carrier.field and groups.testable:
        notes.append(f"across {wording.across(groups)}, {spelling.p_text(groups.p_value)} by sign-flip")
    if (answers := paired.distinct_answers) and groups and answers <= 2 * len(groups.rows) <= paired.n / 2:
        notes.append(f"the {paired.n:,} items hold only {spelling.counted(answers, 'distinct answer')}")
    places = comparison.claims or comparison.assertions
    return Finding(
        f"one {carrier.field} carries the lead of {ahead.name} over {behind.name}: {carrier.level} holds {part}",
        places[0].location,
        subject=str(comparison),
        notes=tuple(notes),
        related=tuple(Related(claim.location, "the same claim") for claim in places[1:]),
    )


def _uncorrected(comparison: Comparison, p_value: float, family: int) -> Finding:
    analysis = comparison.analysis
    assert analysis is not None
    return Finding(
        f"{comparison} is significant alone ({spelling.p_text(analysis.p_value)}), but not as one of "
        f"{family} comparisons ({spelling.p_text(p_value)} after Holm's correction)",
        comparison.assertion.location,
        subject=str(comparison),
        notes=(
            f"what can be claimed: a lead to be confirmed, {wording.result(comparison)}",
            wording.settling(analysis),
        ),
    )
