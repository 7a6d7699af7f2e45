"""Notes on a wrong number, and on a wrong interval or p-value."""

import re
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal

from audit.comparisons.comparison import Comparison
from audit.comparisons.recognition import is_significant
from audit.evidence.findings import Finding, Related
from audit.evidence.statement import Statement
from audit.evidence.stored import StoredValue
from audit.notes import phrases
from audit.notes.case import Case, is_of
from audit.notes.note import Conclusion, Edit, Unedited, Wording
from audit.notes.standing import Shift, gravest_shift
from audit.reports.formatting import format_like
from audit.spelling import figure
from audit.stats.intervals import ALPHA

_DISPUTING_WARNINGS = ("identical-outputs", "rescore-mismatch", "scorer-sensitive", "stale-evidence")
_NEVER_EDITED = "an interval or p-value gets a proposed sentence, never an edit"
_NO_COMPARISON = Conclusion("undetermined", "The write-up makes no comparison with this figure that can be tested.")


def wrong_number(case: Case, finding: Finding) -> Wording:
    """Return the note with every edit that it proposes. `restrict_edits` decides which of them are made."""
    named = case.claims_of(finding)
    wrong = [claim for claim in named if claim.severity and not claim.doubtful] or named[:1]
    first = wrong[0]
    edits = tuple(Edit(claim.location, claim.printed.text, _as_printed(claim)) for claim in wrong)
    doubtful = [claim for claim in named if claim.doubtful and claim not in wrong]
    shift = gravest_shift(case, wrong)
    reworded = f"{phrases.claimable(shift.comparison)}." if shift and shift.falsifies else None
    told = {related.location: case.local(related.note) for related in finding.related}
    told |= {claim.location: _unsure(case, claim, edits[0]) for claim in named if claim.doubtful}
    told |= {edit.location: f"{edit.old} should be {edit.new}" for edit in edits}
    quoted = case.quote(first.location)
    return Wording(
        title=f"{first.printed.text} should be {first.right}",
        stated=case.stated_at(first.location) or f"{case.place(first.location)}, gives {first.printed.text}.",
        evidence=(what_it_is(case, first) + _rounding(first), *([phrases.compared(shift.comparison)] if shift else [])),
        details=tuple(case.local(note) for note in finding.notes if not note.startswith("evidence: ")),
        conclusion=shift.conclusion if shift else _NO_COMPARISON,
        replacement=reworded or case.restated(first.location, edits),
        repeats=tuple(
            Related(claim.location, told[claim.location])
            for claim in named
            if (claim.location.line, case.quote(claim.location)) != (first.location.line, quoted)
        ),
        edits=(*edits, *(Edit(claim.location, claim.printed.text, _as_printed(claim)) for claim in doubtful)),
        held_back=_why_held_back(case, wrong, shift),
        comparisons=(shift.comparison,) if shift else (),
    )


def _unsure(case: Case, repeat: Statement, edit: Edit) -> str:
    doubt = case.local(repeat.notes[0])
    return f"{repeat.printed.text} should be {edit.new} if it means this result, but {doubt}"


def what_it_is(case: Case, claim: Statement) -> str:
    """What the evidence gives for a number, and where."""
    if claim.source is None or claim.value is None:
        return f"The fraction beside it is {claim.right}. No stored result could be tied to either figure."
    where = f"`{claim.source.formula}` in `{case.path(claim.source.location.path)}`"
    if claim.baseline:
        other = f"`{claim.baseline.formula}` in `{case.path(claim.baseline.location.path)}`"
        kind, joint = ("ratio", "to") if claim.printed.role == "ratio" else ("change", "from")
        return f"The {kind} of {where} {joint} {other} is {figure(claim.value.number, signed=kind == 'change')}."
    origin = "stored summary gives" if claim.depth == "summary" else "stored rows give"
    return f"The {origin} {phrases.with_counts(claim, case.shelf.arm(claim.source, ''))} for {where}."


def _as_printed(claim: Statement) -> str:
    """The right value at the wrong one's precision. A finding gives a value that is half way with one more digit."""
    printed, right = claim.printed, claim.right or claim.printed.text
    digits = re.search(r"(-?\d*\.(\d+))", re.sub("[−–]", "-", right.replace(",", "")))
    if digits is None or len(digits[2]) <= max(0, printed.decimals):
        return right
    return format_like(printed, float(Decimal(digits[1]).quantize(Decimal(10) ** -printed.decimals, ROUND_HALF_UP)))


def _rounding(claim: Statement) -> str:
    rounded = _as_printed(claim)
    return f" At the precision of the write-up that is {rounded}." if rounded != claim.right else ""


def _why_held_back(case: Case, wrong: Sequence[Statement], shift: Shift | None) -> str | None:
    evidence = {source.location.path for claim in wrong for source in (claim.source, claim.baseline) if source}
    for other in case.findings:
        disputes = other.severity == "error" or (other.severity == "warning" and other.check in _DISPUTING_WARNINGS)
        about_evidence = other.location.path not in case.experiment.report_paths
        if disputes and about_evidence and evidence.intersection(place.path for place in other.places):
            return f"its evidence is itself disputed ({other.check})"
    return (
        f"the conclusion {shift.conclusion.standing}, so its wording must change" if shift and shift.falsifies else None
    )


def wrong_statistic(case: Case, finding: Finding) -> Wording:
    wrong = [claim for claim in case.claims_of(finding) if claim.severity]
    first = wrong[0]
    is_interval = first.printed.role in ("low", "high")
    comparison = _tested(case, first)
    conclusion = _after_interval(case, first) if is_interval else _after_p_value(first)
    edits = [Edit(claim.location, claim.printed.text, f"\0{claim.right}") for claim in wrong]
    # A bound such as `p<0.01` becomes the value itself.
    mended = re.sub(r"[<≤>≥]=? ?\0", "=", case.restated(first.location, edits)).replace("\0", "")
    changed = comparison and conclusion.standing != "stands"
    origin = f"From the stored {'counts' if first.depth == 'summary' else 'rows'}, {first.reason} gives"
    if isinstance(first.source, StoredValue) and first.quotes_summary:
        origin = f"At `{first.source.formula}`, the file `{case.path(first.source.location.path)}` stores"
    sentence = case.sentence_at(first.location)
    return Wording(
        title=f"{'The interval ' * is_interval}{finding.stated} should be {finding.recomputed}",
        stated=case.stated_at(first.location) or f"{case.place(first.location)}, gives {finding.stated}.",
        evidence=(f"{origin} {finding.recomputed}.", *([phrases.compared(comparison)] if comparison else [])),
        details=tuple(case.local(note) for note in finding.notes if not (comparison and note.startswith("evidence: "))),
        conclusion=conclusion,
        replacement=f"{phrases.claimable(comparison)}." if comparison and changed else mended,
        repeats=tuple(r for r in finding.related if case.sentence_at(r.location) not in (None, sentence)),
        held_back=_NEVER_EDITED,
        unedited=tuple(Unedited(claim.location, claim.printed.text, _NEVER_EDITED) for claim in wrong),
        comparisons=(comparison,) if comparison else (),
    )


def _tested(case: Case, statistic: Statement) -> Comparison | None:
    for comparison in case.comparisons:
        arms = comparison.baseline, comparison.treatment
        if all(any(is_of(source, arm) for arm in arms) for source in (statistic.source, statistic.baseline)):
            return comparison
    return None


def _after_p_value(claim: Statement) -> Conclusion:
    assert claim.value is not None
    was, now = is_significant(claim.printed), claim.value.number < ALPHA
    if was == now:
        return Conclusion("stands", f"The result is {'still' if now else 'not'} significant at the 5% level.")
    if was:
        why = (
            "The difference is not significant at the 5% level. It is unresolved, which does not mean that it is zero."
        )
        return Conclusion("weakens", why)
    return Conclusion("reverses", "The difference was reported as not significant, but it is, at the 5% level.")


def _after_interval(case: Case, end: Statement) -> Conclusion:
    sentence = case.sentence_at(end.location)
    beside = [mention.statement for mention in sentence.mentions] if sentence else []
    ends = [claim for claim in beside if claim.about == end.about and claim.printed.role in ("low", "high")]
    was = _excludes_zero([claim.printed.number for claim in ends])
    now = _excludes_zero([claim.value.number if claim.value else claim.printed.number for claim in ends])
    if was == now:
        return Conclusion("stands", "The estimate is unchanged; only its interval moves.")
    if was:
        return Conclusion("weakens", "The stated interval excludes zero, and the right one does not.")
    return Conclusion("reverses", "The stated interval includes zero, and the right one does not.")


def _excludes_zero(ends: Sequence[float]) -> bool:
    return all(end > 0 for end in ends) or all(end < 0 for end in ends)
