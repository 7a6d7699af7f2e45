"""Whether a conclusion stands, weakens or reverses once its wrong numbers are right."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from audit.comparisons.arm import Arm
from audit.comparisons.comparison import Comparison
from audit.evidence.quantity import Quantity
from audit.evidence.statement import Statement
from audit.notes.case import Case, is_of
from audit.notes.note import Conclusion, Standing
from audit.notes.phrases import is_resolved, ranked
from audit.spelling import figure

_MUCH_SMALLER = 2 / 3
_GRAVITY: dict[Standing, int] = {"stands": 0, "weakens": 1, "reverses": 2}


@dataclass(frozen=True)
class Shift:
    """A comparison in which a wrong number takes part."""

    comparison: Comparison
    stated_gap: float
    claimed: bool = False
    """Whether the sentence says that one arm is the better."""

    @property
    def conclusion(self) -> Conclusion:
        comparison, stated, true = self.comparison, self.stated_gap, self.comparison.difference
        higher, lower = ranked(comparison)
        doubt = ", and these items do not resolve a difference of that size" * self._within_noise
        if true == 0:
            was = f", where the stated figures differed by {figure(abs(stated))}" * bool(stated)
            return Conclusion("weakens" if stated else "stands", f"{higher} and {lower} score the same{was}.")
        if stated * true < 0 or (stated == 0 and is_resolved(comparison)):
            was = f"put {lower} higher" if stated else "were level"
            return Conclusion(
                "reverses", f"The stated figures {was}, but {higher} is higher by {figure(abs(true))}{doubt}."
            )
        much_smaller = abs(true) < _MUCH_SMALLER * abs(stated) and not is_resolved(comparison)
        weaker = much_smaller or (self.claimed and self._within_noise)
        size = f"by {figure(abs(true))} rather than {figure(abs(stated))}"
        why = f"{higher} {'still ' * bool(stated)}scores higher than {lower}, {size}{doubt}."
        return Conclusion("weakens" if weaker else "stands", why)

    @property
    def _within_noise(self) -> bool:
        return self.comparison.analysis is not None and not is_resolved(self.comparison)

    @property
    def falsifies(self) -> bool:
        """Whether the words around the number would be wrong even with the right number in its place."""
        standing = self.conclusion.standing
        return standing == "reverses" or (standing == "weakens" and self.claimed)


def gravest_shift(case: Case, wrong: Sequence[Statement]) -> Shift | None:
    """Of the comparisons that the numbers' own sentences make, or else of those made elsewhere with their runs."""
    shifts = [shift for claim in wrong for shift in _spelled_out(case, claim, wrong)]
    shifts = shifts or [shift for claim in wrong for shift in _made_elsewhere(case, claim, wrong)]
    return max(shifts, key=lambda shift: (shift.falsifies, _GRAVITY[shift.conclusion.standing]), default=None)


def _spelled_out(case: Case, claim: Statement, wrong: Sequence[Statement]) -> Iterator[Shift]:
    sentence = case.sentence_at(claim.location)
    for comparison in case.made_in(sentence):
        baseline, treatment = comparison.baseline, comparison.treatment
        claimed = any(case.sentence_at(made.location) is sentence for made in comparison.claims)
        if claim.baseline is None and (is_of(claim.source, baseline) or is_of(claim.source, treatment)):
            yield Shift(comparison, _stated_score(treatment, wrong) - _stated_score(baseline, wrong), claimed)
        for sign, start, end in (1, baseline, treatment), (-1, treatment, baseline):
            if is_of(claim.baseline, start) and is_of(claim.source, end):
                yield Shift(comparison, sign * _stated_change(claim, start, end), claimed)


def _made_elsewhere(case: Case, claim: Statement, wrong: Sequence[Statement]) -> Iterator[Shift]:
    """Yield the comparisons of the number's run that another sentence or the manifest makes."""
    for comparison in case.corrected_comparisons if claim.baseline is None else ():
        baseline, treatment = comparison.baseline, comparison.treatment
        if is_of(claim.source, baseline) or is_of(claim.source, treatment):
            # A sentence with numbers of its own rests on those, and not on this one.
            sentences = [case.sentence_at(made.location) for made in comparison.assertions]
            if any(sentence is None or not sentence.values for sentence in sentences):
                stated_gap = _stated_score(treatment, wrong) - _stated_score(baseline, wrong)
                yield Shift(comparison, stated_gap, bool(comparison.claims))


def _stated_score(arm: Arm, wrong: Sequence[Statement]) -> float:
    own = [claim for claim in wrong if not claim.baseline and is_of(claim.source, arm)]
    return _on_scale_of(max(own, key=lambda claim: bool(claim.printed.total)), arm) if own else arm.value.number


def _stated_change(claim: Statement, start: Arm, end: Arm) -> float:
    if claim.printed.role == "ratio":
        return (claim.printed.number - 1) * start.value.number
    return _on_scale_of(claim, end)


def _on_scale_of(claim: Statement, arm: Arm) -> float:
    """A printed percentage, fraction or count, as the rate that an arm's value is."""
    printed, value = claim.printed, arm.value
    summed = isinstance(claim.source, Quantity) and claim.source.reducer == "sum" and arm.run is not None
    if abs(value.number) <= 1 and printed.total:
        return printed.number / printed.total
    if summed or (printed.unit == "integer" and value.binary):
        return printed.number / (value.n or 1)
    on_100 = abs(value.number) <= 1 and (printed.unit == "percent" or abs(printed.number) > 1.5)
    return printed.number / (100 if on_100 else 1)
