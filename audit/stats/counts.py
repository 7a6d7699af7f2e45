"""Two rates of which only the counts are known, so that items cannot be paired."""

import math
from typing import NamedTuple

import numpy as np

from audit.stats.intervals import Interval, wilson


class Count(NamedTuple):
    successes: int
    n: int

    @property
    def rate(self) -> float:
        return self.successes / self.n


def fisher(baseline: Count, treatment: Count, *, one_sided: bool = False) -> float:
    """The p-value of Fisher's exact test; one-sided, in the direction that was observed."""
    total = baseline.successes + treatment.successes
    fewest, most = max(0, total - baseline.n), min(total, treatment.n)
    taken = np.arange(fewest, most, dtype=np.float64)
    ratios = (treatment.n - taken) * (total - taken) / ((taken + 1) * (baseline.n - total + taken + 1))
    logs = np.concatenate([[0.0], np.cumsum(np.log(ratios))])
    weights = np.exp(logs - logs.max())
    seen = treatment.successes - fewest
    if one_sided:
        extreme = min(weights[: seen + 1].sum(), weights[seen:].sum())
    else:
        extreme = weights[logs <= logs[seen] + 1e-7].sum()
    return min(1.0, float(extreme / weights.sum()))


def newcombe(baseline: Count, treatment: Count) -> Interval:
    """Newcombe's hybrid score interval for treatment minus baseline (Statistics in Medicine 17, 1998, method 10)."""
    (baseline_low, baseline_high), (treatment_low, treatment_high) = wilson(*baseline), wilson(*treatment)
    difference = treatment.rate - baseline.rate
    return (
        difference - math.hypot(treatment.rate - treatment_low, baseline_high - baseline.rate),
        difference + math.hypot(treatment_high - treatment.rate, baseline.rate - baseline_low),
    )
