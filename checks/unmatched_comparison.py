from collections.abc import Iterator

from audit import (
    Comparison,
    DisjointError,
    Dossier,
    Finding,
    Pairing,
    Related,
    define_check,
    level_text,
    spelling,
    wording,
)


@define_check("unmatched-comparison", "warning")
def unmatched_comparison(dossier: Dossier) -> Iterator[Finding]:
    """The arms of a comparison differ in items, prompts, budget, decoding, backend or quantisation.

    The factor under test is no mismatch. That is the one which the manifest or `--factor` declares, whose two values
    the sentence gives, or after which two runs of the same weights are named. Nor is a setting that cannot move the
    metric, such as the temperature for a greedy score, or a token cap that no response reached. A setting that only
    one arm records is unknown and is not reported. In a write-up, different items are not reported if the text gives
    both sizes, if the arms are subgroups, or if each condition has a denominator of its own. A manifest's `protocol`
    table lists settings that every run must have.

    Before: the base ran with `max_new_tokens` 512, and the tuned model with 8192.

    After: both ran with 8192.
    """
    by_cause: dict[tuple[str, ...], list[Comparison]] = {}
    for comparison in dossier.contrasts.comparisons:
        if comparison.is_observation:
            continue
        item_differences = list(_unequal_items(comparison))
        if item_differences and dossier.contrasts.is_item_difference_expected(comparison):
            item_differences = []
        if cause := (*item_differences, *map(str, comparison.mismatches)):
            by_cause.setdefault(cause, []).append(comparison)
    for cause, (first, *others) in by_cause.items():
        aspects = ["items"] * (len(cause) > len(first.mismatches)) + [found.aspect for found in first.mismatches]
        yield Finding(
            f"{first.baseline.name} and {first.treatment.name} also differ in "
            f"{spelling.listed(list(dict.fromkeys(aspects)))}: {'; '.join(cause)}",
            first.assertion.location,
            subject=f"{first}, differing in {' and '.join(sorted(set(aspects)))}",
            notes=(
                f"so the change in {first.treatment.metric} cannot be put down to one cause",
                *(f"the same holds for {other}" for other in others[:5]),
                *_matched_alternatives([first, *others], dossier.contrasts.comparisons),
            ),
            related=(
                *(
                    Related(side.location, f"{side.name} is {spelling.brief(side.text)}")
                    for mismatch in first.mismatches
                    for side in (mismatch.baseline, mismatch.treatment)
                ),
                *wording.repeats([first, *others], first.assertion),
            ),
        )
    yield from _off_protocol(dossier)


def _matched_alternatives(unmatched: list[Comparison], comparisons: list[Comparison]) -> Iterator[str]:
    """The same arms on a metric that the mismatch cannot move."""
    arms = {(found.baseline.name, found.treatment.name) for found in unmatched}
    for other in comparisons:
        harmless = any(difference.standing == "harmless" for difference in other.differences)
        if (other.baseline.name, other.treatment.name) in arms and harmless and other not in unmatched:
            yield f"{other} is matched: {wording.result(other)}"


def _unequal_items(comparison: Comparison) -> Iterator[str]:
    pairing, paired, arms = comparison.pairing, comparison.paired, (comparison.baseline, comparison.treatment)
    if any(found.aspect == "data file" and found.standing == "under test" for found in comparison.differences):
        return
    if not isinstance(pairing, Pairing):
        if isinstance(pairing, DisjointError):
            yield "they have no item id in common"
        elif all(arm.count for arm in arms) and arms[0].value.n != arms[1].value.n:
            yield f"{arms[0].value.n} items against {arms[1].value.n}"
        return
    lacking = [
        (f"only {arms[0].name} has", pairing.only_in(pairing.baseline)),
        (f"only {arms[1].name} has", pairing.only_in(pairing.treatment)),
        ("a side has no value for", paired.valued_once if paired else pairing.shared),
    ]
    for who, items in lacking:
        if len(items):
            examples = ", ".join([*map(pairing.item_name, items[:3].tolist()), *["…"] * (len(items) > 3)])
            yield f"{who} {len(items):,} of the {pairing.size:,} items ({examples})"


def _off_protocol(dossier: Dossier) -> Iterator[Finding]:
    for name, wanted in dossier.contrasts.design.protocol.items():
        stored = dossier.contrasts.recorded(name)
        off = {label: setting for label, setting in stored.items() if level_text(setting.value) != wanted}
        if not stored:
            where = dossier.contrasts.design.location
            yield Finding(f"the protocol sets {name}, but no run records it", where, subject=name, severity="note")
        elif off:
            places = [Related(found.location, f"{label} has {level_text(found.value)}") for label, found in off.items()]
            yield Finding(
                f"the protocol sets {name} to {wanted}, but {spelling.listed([place.note for place in places])}",
                places[0].location,
                subject=name,
                stated=wanted,
                related=tuple(places[1:]),
            )
