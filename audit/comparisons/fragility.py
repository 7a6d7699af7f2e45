"""What a significant difference may rest on: one group of items, one seed, or a lucky pick among many comparisons."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from audit.comparisons.analysis import Paired
from audit.comparisons.comparison import Comparison
from audit.comparisons.declared import Design
from audit.comparisons.identity import Identity
from audit.evidence import names
from audit.evidence.location import Location
from audit.evidence.run import Run
from audit.stats.intervals import ALPHA
from audit.stats.multiple import holm

_LEAST_GROUPS = 3
_MOST_SEEDS = 20


@dataclass(frozen=True)
class Carrier:
    """One level of a field, without which the difference is no longer significant."""

    field: str
    level: str
    share: float
    """Its part of the whole difference."""
    rest: Paired


def carrier_of(comparison: Comparison) -> Carrier | None:
    return _carrying_group(comparison) or _carrying_seed(comparison)


def _carrying_group(comparison: Comparison) -> Carrier | None:
    """The group that holds most of the difference, and far more than its size would give it."""
    paired, groups = comparison.paired, comparison.groups
    if not (paired and groups and groups.are_clusters) or len(groups.rows) < _LEAST_GROUPS:
        return None
    if groups.testable and groups.p_value < ALPHA:
        return None
    shares = groups.totals / groups.totals.sum()
    top = groups.rows[int(shares.argmax())]
    if shares.max() < max(0.5, 2 * top.n / paired.n) - 1e-9:
        return None
    return _if_carried(
        Carrier(groups.field, top.name, float(shares.max()), paired.without(groups.field, top.name)), paired
    )


def _carrying_seed(comparison: Comparison) -> Carrier | None:
    """Where each item was run under several seeds: the seed that holds most of the difference."""
    paired = comparison.paired
    if paired is None:
        return None
    ours, theirs = paired.pairing.baseline.run, paired.pairing.treatment.run
    shared = [field for field in ours.roles.samples if field in theirs.roles.samples]
    field = next((field for field in shared if "seed" in names.split_words(field)), "")
    levels = set.intersection(*(_levels(run, field) for run in (ours, theirs))) if field else set()
    if not 2 <= len(levels) <= _MOST_SEEDS:
        return None
    rests = {level: paired.without(field, level) for level in sorted(levels)}
    top = min(rests, key=lambda level: rests[level].difference * paired.difference if rests[level].n else math.inf)
    share = 1 - rests[top].difference / paired.difference * (len(levels) - 1) / len(levels) if rests[top].n else 0
    lopsided = share >= min(0.9, max(0.5, 2 / len(levels)))
    return _if_carried(Carrier(field, top, share, rests[top]), paired) if lopsided else None


def _levels(run: Run, field: str) -> set[str]:
    column = run.table.column(field)
    return {column.levels[code] for code in set(column.codes[run.rows].tolist())}


def _if_carried(carrier: Carrier, paired: Paired) -> Carrier | None:
    still_there = carrier.rest.n and carrier.rest.p_value < ALPHA and carrier.rest.difference * paired.difference > 0
    return None if still_there or not carrier.rest.n else carrier


def corrected(comparisons: Sequence[Comparison]) -> dict[Comparison, tuple[float, int]]:
    """Each comparison's p-value after Holm's correction within its table or manifest, and that family's size."""
    families: dict[Location, dict[Comparison, float]] = defaultdict(dict)
    claiming = {comparison.assertion.family for comparison in comparisons if comparison.claims}
    for comparison in comparisons:
        family = comparison.assertion.family
        if family in claiming and family and comparison.analysis:
            families[family][comparison] = comparison.analysis.p_value
    return {
        comparison: (p_value, len(members))
        for members in families.values()
        for comparison, p_value in zip(members, holm(list(members.values())), strict=True)
    }


def trained_once(comparison: Comparison, design: Design, runs: Sequence[Run]) -> bool:
    """Whether the arms have different trained weights, of which nothing suggests a second training run."""
    arms = comparison.baseline, comparison.treatment
    declared = [condition.training_seeds for arm in arms if (condition := design.condition_of(arm.run))]
    if any(declared):
        return 1 in declared
    ours, theirs = (Identity.of(arm.settings) for arm in arms)
    if not (ours.differing(theirs) and "/" in theirs.text("adapter")):
        return False
    weights = {Identity.of(run.settings).own for run in runs}
    return len({re.sub(r"\d+", "", name) for name in weights}) == len(weights)
