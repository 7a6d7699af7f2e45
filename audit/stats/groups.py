"""Inference that takes whole groups of items as the unit. `totals` are each group's summed differences."""

import math

import numpy as np

from audit.stats.intervals import ALPHA, Interval, Values, t_quantile
from audit.stats.resampling import RESAMPLES, SEED, subset_sums

MIN_GROUPS = 6
"""With fewer groups no assignment of signs is rare enough to reach p < 0.05."""

_ENUMERATED_UP_TO = 16
_SAMPLED_UP_TO = 200


def group_interval(totals: Values, sizes: Values, *, seed: int = SEED) -> Interval:
    """The mean differences for each item that `sign_flip` of the groups' totals does not reject.

    Its ends are quantiles of the means of all subsets of the groups (Hartigan, JASA 64, 1969).
    """
    if len(totals) < MIN_GROUPS:
        raise ValueError(f"an interval needs at least {MIN_GROUPS} groups")
    if len(totals) > _SAMPLED_UP_TO:
        return _cluster_robust(totals, sizes)
    if len(totals) <= _ENUMERATED_UP_TO:
        sums, counts = subset_sums(totals), subset_sums(sizes)
    else:
        chosen = np.random.default_rng(seed).integers(2, size=(RESAMPLES, len(totals)), dtype=np.int8)
        sums, counts = chosen @ totals, chosen @ sizes
    means = np.sort(sums[counts > 0] / counts[counts > 0])
    rank = math.floor(ALPHA / 2 * (len(means) + 1))
    return float(means[rank - 1]), float(means[-rank])


def leave_one_out(totals: Values, sizes: Values) -> Values:
    """For each group, the mean difference of the items in all the others."""
    return (float(totals.sum()) - totals) / (float(sizes.sum()) - sizes)


def _cluster_robust(totals: Values, sizes: Values) -> Interval:
    """What the sign-flip interval tends to as groups become many."""
    groups, n = len(totals), float(sizes.sum())
    mean = float(totals.sum()) / n
    error = math.sqrt(float(((totals - mean * sizes) ** 2).sum()) * groups / (groups - 1)) / n
    half = t_quantile(groups - 1) * error
    return mean - half, mean + half
