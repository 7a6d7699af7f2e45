"""How a comparison is put into words, the same in every finding and conclusion."""

from collections.abc import Sequence

from audit.comparisons.analysis import Groups, Paired, Unpaired
from audit.comparisons.arm import Arm
from audit.comparisons.comparison import Assertion, Comparison
from audit.comparisons.fragility import Carrier
from audit.evidence.findings import Related
from audit.spelling import counted, figure, listed, p_text, span
from audit.stats.intervals import ALPHA


def score(arm: Arm) -> str:
    return f"{arm.count.successes}/{arm.count.n}" if arm.count else figure(arm.value.number)


def evidence(analysis: Paired | Unpaired) -> str:
    """The test and what went into it."""
    test = f"{p_text(analysis.p_value)} by {analysis.test}"
    if isinstance(analysis, Unpaired):
        return test
    return f"{counted(analysis.wins, 'win')}, {counted(analysis.losses, 'loss', 'losses')}, {test}"


def result(comparison: Comparison) -> str:
    """Both scores and their difference, with its statistics where there are any."""
    baseline, treatment, analysis = comparison.baseline, comparison.treatment, comparison.analysis
    text = f"{score(baseline)} → {score(treatment)}, a change of {figure(comparison.difference, signed=True)}"
    return f"{text} (95% interval {span(analysis.best_interval)}; {evidence(analysis)})" if analysis else text


def settling(analysis: Paired | Unpaired) -> str:
    """How many items would show a difference of this size, or nothing if there is none to show."""
    unit = "paired items" if isinstance(analysis, Paired) else "items in each arm"
    return f"about {analysis.needed:,} {unit} would settle a difference of this size" if analysis.needed else ""


def unpaired_because(comparison: Comparison) -> str:
    return (
        "their items cannot be matched"
        if comparison.baseline.run and comparison.treatment.run
        else "only counts are stored"
    )


def repeats(comparisons: Sequence[Comparison], shown: Assertion) -> list[Related]:
    """The other places where these comparisons are made."""
    places = dict.fromkeys(made.location for comparison in comparisons for made in comparison.assertions)
    return [Related(place, "compared here too") for place in places if place != shown.location]


def carried(carrier: Carrier, paired: Paired) -> str:
    """How much of a difference one group or seed holds."""
    if not paired.binary:
        return f"{carrier.share:.0%} of it"
    net = abs(paired.wins - paired.losses)
    return f"{round(carrier.share * net)} of the net {net} extra passes"


def across(groups: Groups) -> str:
    return f"the {len(groups.rows)} levels of {groups.field}"


def conclusion(comparison: Comparison, paired: Paired) -> str:
    """One sentence. It follows the p-value alone, and never calls an unresolved difference no effect."""
    aspects = listed(list(dict.fromkeys(mismatch.aspect for mismatch in comparison.mismatches)))
    return _verdict(comparison, paired) + (f"; the two also differ in {aspects}." if aspects else ".")


def _verdict(comparison: Comparison, paired: Paired) -> str:
    baseline, treatment, groups = comparison.baseline.name, comparison.treatment.name, comparison.groups
    if paired.p_value >= ALPHA:
        text = (
            f"The difference between {treatment} and {baseline} is unresolved ({p_text(paired.p_value)}): "
            f"{'these ' * (paired.n > 1)}{counted(paired.n, 'item allows', 'items allow')} anything from "
            + span(paired.best_interval)
        )
        return f"{text}, and {settling(paired)}" if (paired.needed or 0) > paired.n else text
    text = (
        f"{treatment} scores {'higher' if paired.difference > 0 else 'lower'} than {baseline} on these {paired.n:,} "
        f"items, by {figure(abs(paired.difference))} ({p_text(paired.p_value)})"
    )
    if groups and groups.testable:
        holds = "and that holds" if groups.p_value < ALPHA else "but that is not established"
        text += f", {holds} across {across(groups)} ({p_text(groups.p_value)})"
    return text
