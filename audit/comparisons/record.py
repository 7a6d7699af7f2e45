"""A comparison as plain values, which outlive the rows that it was worked out from."""

from dataclasses import dataclass

from audit.comparisons.comparison import Comparison
from audit.comparisons.differences import Difference
from audit.evidence.location import Location
from audit.stats.intervals import Interval


@dataclass(frozen=True, slots=True)
class Compared:
    location: Location
    baseline: str
    treatment: str
    metric: str
    claimed: bool
    difference: float
    differences: tuple[Difference, ...]
    test: str | None
    """None where neither rows nor counts are stored, and then there is no p-value or interval."""
    p_value: float | None
    interval: Interval | None
    wins: int | None
    losses: int | None


def record_of(comparison: Comparison) -> Compared:
    analysis, paired = comparison.analysis, comparison.paired
    return Compared(
        location=comparison.assertion.location,
        baseline=comparison.baseline.name,
        treatment=comparison.treatment.name,
        metric=comparison.treatment.metric,
        claimed=bool(comparison.claims),
        difference=comparison.difference,
        differences=tuple(comparison.differences),
        test=analysis.test if analysis else None,
        p_value=analysis.p_value if analysis else None,
        interval=analysis.best_interval if analysis else None,
        wins=paired.wins if paired else None,
        losses=paired.losses if paired else None,
    )
