from collections.abc import Iterator

from audit import Comparison, Dossier, Finding, Misplaced, Related, define_check, wording


@define_check("wrong-baseline", "warning")
def wrong_baseline(dossier: Dossier) -> Iterator[Finding]:
    """The baseline is not the treatment's parent or its closest stored control.

    It reports a baseline that skips the checkpoint which the treatment was trained on top of, one that is another
    base model or revision than the adapter's, and one that differs from the treatment in more of the manifest's
    factors than another stored condition does. Parents are read from training and merge receipts, adapter configs and
    result files; a field that names the stock model does not outrank a recorded path or hash. It is an error where
    such a record proves a skipped parent whose result is stored, and the sentence credits the adapter alone.

    Before: "The second adapter lifts accuracy from 0.10 (base) to 0.33", where it was trained on a merge that
    already scores 0.35.

    After: "The second adapter moves accuracy from 0.35 (its parent) to 0.33."
    """
    comparisons = dossier.contrasts.comparisons
    faults: dict[tuple[str, str], list[tuple[Comparison, Misplaced]]] = {}
    for comparison in comparisons:
        fault = dossier.contrasts.baselines.fault(comparison)
        if fault and not _is_made_too(fault, comparison, comparisons):
            faults.setdefault((fault.kind, fault.why), []).append((comparison, fault))
    for found in faults.values():
        comparison, fault = max(found, key=lambda entry: entry[0].assertion.credits_treatment)
        proven = fault.kind == "skipped parent" and fault.instead and comparison.assertion.credits_treatment
        instead = [other.instead for _, other in found if other.instead]
        right = f"; against {instead[0].baseline.name} it is {wording.result(instead[0])}" if instead else ""
        yield Finding(
            fault.why + right,
            comparison.assertion.location,
            subject=f"{comparison.treatment.name} against {comparison.baseline.name}",
            stated=comparison.baseline.name,
            recomputed=instead[0].baseline.name if instead else None,
            severity="error" if proven else None,
            notes=(
                f"as compared, on {comparison.treatment.metric}: {wording.result(comparison)}",
                *(f"{other}: {wording.result(other)}" for other in instead[1:4]),
                *([] if instead else ["no result of the right baseline is stored; evaluate it to know the change"]),
            ),
            related=(
                *([Related(fault.record, "where that is recorded")] if fault.record else []),
                *(Related(other.baseline.location, "the right baseline") for other in instead[:1]),
                *wording.repeats([made for made, _ in found], comparison.assertion),
            ),
        )


def _is_made_too(fault: Misplaced, comparison: Comparison, comparisons: list[Comparison]) -> bool:
    """Showing the base beside the right baseline is no fault, unless that gain is credited to the treatment."""
    if fault.instead is None or comparison.assertion.credits_treatment:
        return False
    right = {fault.instead.baseline.source, comparison.treatment.source}
    places = {assertion.location.path for assertion in comparison.assertions}
    made = (other for other in comparisons if {other.baseline.source, other.treatment.source} == right)
    return any(assertion.location.path in places for other in made for assertion in other.assertions)
