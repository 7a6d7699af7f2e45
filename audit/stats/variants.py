"""The other usual ways to work out an interval or a p-value, against which a stated one is judged."""

import math

import numpy as np
lazy from scipy.special import betaincinv, stdtr

from audit.stats.counts import Count
from audit.stats.discordant import fair_coin_tail
from audit.stats.intervals import ALPHA, Interval, Values, Z


def normal_p(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def wald(mean: float, variance: float, n: float) -> Interval:
    half = Z * math.sqrt(variance / n)
    return mean - half, mean + half


def agresti_coull(count: Count) -> Interval:
    n = count.n + Z**2
    rate = (count.successes + Z**2 / 2) / n
    return wald(rate, rate * (1 - rate), n)


def clopper_pearson(count: Count) -> Interval:
    return _beta_interval(count, 0.0, 1.0)


def jeffreys(count: Count) -> Interval:
    return _beta_interval(count, 0.5, 0.5)


def _beta_interval(count: Count, small: float, large: float) -> Interval:
    successes, failures = count.successes, count.n - count.successes
    low = betaincinv(successes + small, failures + large, ALPHA / 2) if successes else 0.0
    high = betaincinv(successes + large, failures + small, 1 - ALPHA / 2) if failures else 1.0
    return float(low), float(high)


def mcnemar_mid_p(wins: int, losses: int) -> float:
    fewer, tosses = min(wins, losses), wins + losses
    return min(1.0, fair_coin_tail(fewer, tosses) + (fair_coin_tail(fewer - 1, tosses) if fewer else 0))


def mcnemar_chi_square(wins: int, losses: int, *, corrected: bool) -> float:
    return normal_p(max(0, abs(wins - losses) - corrected) / math.sqrt(wins + losses)) if wins + losses else 1.0


def two_proportions(baseline: Count, treatment: Count, *, corrected: bool) -> float:
    """The pooled z-test, which is Pearson's chi-square test; `corrected` adds Yates's correction."""
    pooled, scale = (
        (baseline.successes + treatment.successes) / (baseline.n + treatment.n),
        1 / baseline.n + 1 / treatment.n,
    )
    gap = max(0.0, abs(treatment.rate - baseline.rate) - corrected * scale / 2)
    return normal_p(gap / math.sqrt(pooled * (1 - pooled) * scale)) if 0 < pooled < 1 else 1.0


def t_test(*samples: Values) -> float:
    """Of one sample of differences the paired test, and of two samples Welch's."""
    errors = np.array([sample.var(ddof=1) / len(sample) if len(sample) > 1 else 0 for sample in samples])
    gap = abs(float(samples[-1].mean() - (samples[0].mean() if len(samples) > 1 else 0)))
    if not errors.any():
        return 0.0 if gap else 1.0
    degrees = errors.sum() ** 2 / (errors**2 / [max(1, len(sample) - 1) for sample in samples]).sum()
    return float(2 * stdtr(degrees, -gap / math.sqrt(errors.sum())))


def compute_pooled_t_p_value(left: Values, right: Values) -> float:
    """Return the two-sided p-value of Student's two-sample t-test, which pools the variances."""
    degrees_of_freedom = max(1, len(left) + len(right) - 2)
    variance = float(len(left) * left.var() + len(right) * right.var()) / degrees_of_freedom
    difference = abs(float(right.mean() - left.mean()))
    if not variance:
        return 0.0 if difference else 1.0
    return float(2 * stdtr(degrees_of_freedom, -difference / math.sqrt(variance * (1 / len(left) + 1 / len(right)))))
