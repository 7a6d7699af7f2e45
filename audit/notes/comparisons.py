"""Notes on comparisons whose numbers are right, but which show less than they were said to."""

from collections.abc import Callable
from dataclasses import replace

from audit.comparisons.comparison import Comparison
from audit.comparisons.fragility import carrier_of, corrected
from audit.evidence.findings import Finding, Related
from audit.notes import phrases
from audit.notes.case import Case
from audit.notes.note import Conclusion, Wording
from audit.spelling import figure, listed, p_text
from audit.wording import across, carried, score, settling

_MOST_OTHERS = 3


def on_comparison(case: Case, finding: Finding) -> Wording | None:
    """None if the finding is not about one of the experiment's comparisons."""
    at_place = [c for c in case.comparisons if any(made.location == finding.location for made in c.assertions)]
    comparison = next((c for c in at_place if str(c).startswith(finding.subject)), next(iter(at_place), None))
    if comparison is None or finding.check not in _WRITERS:
        return None
    plain = Wording(
        title="",
        stated=_stated(case, finding, comparison),
        evidence=(phrases.compared(comparison),),
        conclusion=Conclusion("weakens", ""),
        replacement=f"{phrases.claimable(comparison)}.",
        repeats=_repeats(case, finding, comparison),
        comparisons=(comparison,),
    )
    return _WRITERS[finding.check](case, finding, comparison, plain)


def _stated(case: Case, finding: Finding, comparison: Comparison) -> str:
    if quoted := case.stated_at(finding.location):
        return quoted
    tested = f", as a test of {listed([f'`{factor}`' for factor in comparison.factors])}" if comparison.factors else ""
    return (
        f"The study sets `{comparison.treatment.name}` ({score(comparison.treatment)}) against "
        f"`{comparison.baseline.name}` ({score(comparison.baseline)}){tested}. "
        f"The comparison is declared in `{finding.location.path.name}`"
        + f", line {finding.location.line}" * bool(finding.location.line)
        + "."
    )


def _repeats(case: Case, finding: Finding, comparison: Comparison) -> tuple[Related, ...]:
    """Of a comparison that only the manifest spells out: where each write-up first gives its two scores."""
    if case.sentence_at(finding.location):
        return tuple(related for related in finding.related if case.sentence_at(related.location))
    found = []
    for document in case.documents:
        for arm in (comparison.treatment, comparison.baseline):
            own = [claim for claim in case.quoting(arm) if claim.location.path == document.path]
            found += [Related(claim.location, f"{claim.printed.text} for `{arm.name}`") for claim in own[:1]]
    return tuple(found)


def _unsupported(case: Case, finding: Finding, comparison: Comparison, plain: Wording) -> Wording:
    ahead, behind = phrases.ranked(comparison)
    needed = settling(comparison.analysis) if comparison.analysis else ""
    why = "The stored results do not tell this difference from chance, which does not mean that it is zero"
    return replace(
        plain,
        title=f"The difference between {ahead} and {behind} is unresolved",
        conclusion=Conclusion("weakens", f"{why}; {needed}." if needed else f"{why}."),
    )


def _wrong_baseline(case: Case, finding: Finding, comparison: Comparison, plain: Wording) -> Wording | None:
    fault = case.baselines.fault(comparison)
    if fault is None:
        return None
    treatment, baseline = f"`{comparison.treatment.name}`", f"`{comparison.baseline.name}`"
    why = case.local(fault.why)
    reason = f"Those scores are as stored, but the comparison does not isolate one change: {why}."
    if fault.instead is None:
        return replace(
            plain,
            title=f"{baseline} is not the right baseline for {treatment}",
            evidence=(*plain.evidence, reason),
            conclusion=Conclusion("weakens", "No result of the right baseline is stored, so the effect is unknown."),
            replacement=f"{phrases.scores(comparison)}, but {why}, so its own effect was not measured.",
        )
    faults = filter(None, map(case.baselines.fault, _on_other_metrics(case, comparison)))
    instead = [fault.instead, *(other.instead for other in faults if other.instead)]
    return replace(
        plain,
        title=f"{treatment} should be compared with `{fault.instead.baseline.name}`, not with {baseline}",
        evidence=(*plain.evidence, reason, *map(phrases.compared, instead)),
        conclusion=_against_the_right_one(comparison, fault.instead),
        replacement=f"{phrases.claimable(fault.instead)}.",
        comparisons=(comparison, *instead),
    )


def _on_other_metrics(case: Case, comparison: Comparison) -> list[Comparison]:
    def arms(made: Comparison) -> list[object]:
        return [(arm.name, arm.path, arm.labels) for arm in (made.baseline, made.treatment)]

    alike = [other for other in case.comparisons if other is not comparison and arms(other) == arms(comparison)]
    return alike[:_MOST_OTHERS]


def _against_the_right_one(stated: Comparison, right: Comparison) -> Conclusion:
    was, now = stated.difference, right.difference
    sizes = f"{figure(now, signed=True)} rather than {figure(was, signed=True)}"
    change = f"Against `{right.baseline.name}` the difference is {sizes}"
    if right.analysis and not phrases.is_resolved(right):
        tested = f"the effect of {listed([f'`{factor}`' for factor in stated.factors])}" if stated.factors else "it"
        return Conclusion("weakens", f"{change}, and {tested} is unresolved.")
    why = f"{change}, and it is significant." if right.analysis else f"{change}, though it could not be tested."
    return Conclusion("reverses" if was * now < 0 else "weakens" if abs(now) < abs(was) else "stands", why)


def _fragile(case: Case, finding: Finding, comparison: Comparison, plain: Wording) -> Wording | None:
    ahead, behind = phrases.ranked(comparison)
    paired, groups = comparison.paired, comparison.groups
    carrier = carrier_of(comparison)
    if not (carrier and paired):
        return _uncorrected(case, comparison, plain)
    level, part, rest = f"`{carrier.level}`", carried(carrier, paired), carrier.rest
    without = f"On the other {rest.n:,} items" if rest.n < paired.n else "Without it"  # a seed covers every item
    spread = (
        f"One `{carrier.field}`, {level}, holds {part}. {without} the difference is "
        f"{figure(rest.difference, signed=True)} ({p_text(rest.p_value)})."
    )
    if groups and groups.field == carrier.field and groups.testable:
        spread += f" Across {across(groups)}, a sign-flip test gives {p_text(groups.p_value)}."
    seeds = [other.message for other in case.findings if (other.check, other.severity) == (finding.check, "note")]
    return replace(
        plain,
        title=f"The lead of {ahead} over {behind} rests on one {carrier.field}",
        evidence=(*plain.evidence, spread),
        details=(*(note for note in finding.notes if "distinct answer" in note), *seeds),
        conclusion=Conclusion("weakens", f"The gap is real on these items, and is not established beyond {level}."),
        replacement=f"{phrases.scores(comparison)} ({p_text(paired.p_value)}), but {level} holds {part}, "
        f"and without it the difference is {figure(rest.difference, signed=True)} ({p_text(rest.p_value)}).",
    )


def _uncorrected(case: Case, comparison: Comparison, plain: Wording) -> Wording | None:
    adjusted = corrected(case.comparisons).get(comparison)
    if adjusted is None:
        return None
    ahead, behind = phrases.ranked(comparison)
    holm = f"one of {adjusted[1]} comparisons, and Holm's correction gives {p_text(adjusted[0])}"
    return replace(
        plain,
        title=f"The lead of {ahead} over {behind} is one of many comparisons",
        evidence=(*plain.evidence, f"It is {holm}."),
        conclusion=Conclusion("weakens", "It is a lead to be confirmed on new items, not an established difference."),
        replacement=f"{phrases.scores(comparison)}; this is {holm}.",
    )


def _unmatched(case: Case, finding: Finding, comparison: Comparison, plain: Wording) -> Wording:
    names = f"`{comparison.treatment.name}` and `{comparison.baseline.name}`"
    aspects = listed(list(dict.fromkeys(found.aspect for found in comparison.mismatches)) or ["items"])
    others = [other for other in case.comparisons if other is not comparison and _unmatched_alike(other, comparison)]
    sound = [other for other in _on_other_metrics(case, comparison) if comparison.mismatches and not other.mismatches]
    why = f"The difference on `{comparison.treatment.metric}` cannot be put down to one cause."
    return replace(
        plain,
        title=f"{names} were not run under the same conditions",
        evidence=(
            *plain.evidence,
            f"Those scores are as stored, but {case.local(finding.message)}.",
            *(f"Another comparison has the same fault. {phrases.compared(other)}" for other in others[:_MOST_OTHERS]),
            *(f"Another metric is not affected. {phrases.compared(other)}" for other in sound),
        ),
        conclusion=Conclusion("weakens", why + " The unaffected metric should be quoted instead." * bool(sound)),
        replacement=f"{phrases.claimable(sound[0])}."
        if sound
        else f"{phrases.scores(comparison)}, but the runs also differ in {aspects}, so the two are not comparable.",
        comparisons=(comparison, *others[:_MOST_OTHERS], *sound),
    )


def _unmatched_alike(one: Comparison, other: Comparison) -> bool:
    return bool(one.mismatches) and list(map(str, one.mismatches)) == list(map(str, other.mismatches))


_WRITERS: dict[str, Callable[[Case, Finding, Comparison, Wording], Wording | None]] = {
    "unsupported-difference": _unsupported,
    "wrong-baseline": _wrong_baseline,
    "fragile-difference": _fragile,
    "unmatched-comparison": _unmatched,
}
