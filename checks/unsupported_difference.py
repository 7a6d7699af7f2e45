from collections.abc import Iterator

from audit import ALPHA, Comparison, Dossier, Finding, Related, define_check, spelling, wording


@define_check("unsupported-difference", "warning")
def unsupported_difference(dossier: Dossier) -> Iterator[Finding]:
    """A claimed improvement is within noise.

    A sentence claims one when it says that an arm beats, lifts, improves or triples, or calls the difference
    significant, and its paragraph does not say that the difference may be noise. Two numbers that merely stand side
    by side claim nothing. The test is exact McNemar or an item sign-flip where rows are stored, and Fisher's exact
    test where only counts are.

    Before: "Longer training triples accuracy: 9/80 vs 3/80."

    After: "Longer training scores 9/80 against 3/80, which is within noise (p=0.11)."
    """
    by_sentence: dict[str, list[Comparison]] = {}
    for comparison in dossier.contrasts.comparisons:
        if not (comparison.claims and comparison.analysis and comparison.is_testable):
            continue
        if comparison.analysis.p_value >= ALPHA:
            by_sentence.setdefault(comparison.claims[0].sentence or str(comparison), []).append(comparison)
    for first, *others in by_sentence.values():
        analysis = first.analysis
        assert analysis is not None
        how = first.paired.pairing.method if first.paired else f"unpaired, as {wording.unpaired_because(first)}"
        yield Finding(
            f"{first.treatment.name} against {first.baseline.name} is within noise: "
            f"{wording.score(first.treatment)} against {wording.score(first.baseline)}, {wording.evidence(analysis)}, "
            + how,
            first.claims[0].location,
            subject=str(first),
            recomputed=spelling.p_text(analysis.p_value),
            notes=(
                f"what can be claimed: a change in {first.treatment.metric} of "
                f"{spelling.figure(analysis.difference, signed=True)}, "
                f"with a 95% interval of {spelling.span(analysis.best_interval)}",
                *filter(None, [wording.settling(analysis)]),
                *(f"{other} is within noise too: {wording.result(other)}" for other in others),
            ),
            related=tuple(Related(claim.location, "the same claim", str(first)) for claim in first.claims[1:]),
        )
