"""The bootstrap and the sign-flip test of per-item differences.

Both draw how often each distinct difference occurs and not the items themselves. That is the same distribution, and
its cost does not grow with the number of items. Where there are too many distinct differences, close ones share a
cell, and what they vary within it is drawn from a normal distribution.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from audit.stats.intervals import ALPHA, Interval, Values

SEED = 0
RESAMPLES = 20_000
EXACT_UP_TO = 30
"""With no more non-zero differences than this, the sign-flip test counts every assignment of signs."""

_CELLS = 64


class _Cells(NamedTuple):
    counts: NDArray[np.intp]
    means: Values
    variances: Values


def bootstrap_means(values: Values, *, seed: int = SEED, resamples: int = RESAMPLES) -> Values:
    """The means of resamples, with replacement, of the values."""
    cells, random = _cells(values), np.random.default_rng(seed)
    drawn = random.multinomial(len(values), cells.counts / len(values), size=resamples)
    sums: Values = drawn @ cells.means
    if cells.variances.any():
        sums += random.normal(scale=np.sqrt(drawn @ cells.variances))
    return sums / len(values)


def bootstrap(differences: Values, *, seed: int = SEED, resamples: int = RESAMPLES) -> Interval:
    """The percentile bootstrap interval of the mean (Efron and Tibshirani 1993, chapter 13)."""
    means = bootstrap_means(differences, seed=seed, resamples=resamples)
    low, high = np.quantile(means, [ALPHA / 2, 1 - ALPHA / 2], method="nearest")
    return float(low), float(high)


def sign_flip(differences: Values, *, seed: int = SEED, resamples: int = RESAMPLES) -> float:
    """The two-sided p-value of the sum, if each difference could as well have had the other sign."""
    sizes = np.abs(differences[differences != 0])
    # Sums that are equal on paper differ in their last bits, and must still count as being as extreme.
    observed = abs(float(differences.sum())) - 1e-10 * float(sizes.sum())
    if observed <= 0:
        return 1.0
    if len(sizes) <= EXACT_UP_TO:
        left, right = (2 * subset_sums(half) - half.sum() for half in np.array_split(sizes, 2))
        reaching = len(right) - np.searchsorted(np.sort(right), observed - left)
        return 2 * int(reaching.sum()) / (len(left) * len(right))
    cells, random = _cells(sizes), np.random.default_rng(seed)
    positive = random.binomial(cells.counts[:, None], 0.5, size=(len(cells.counts), resamples)).T
    within = random.normal(scale=np.sqrt(cells.counts @ cells.variances), size=resamples)
    sums = (2 * positive - cells.counts) @ cells.means + within
    return (1 + int((np.abs(sums) >= observed).sum())) / (1 + resamples)


def subset_sums(values: Values) -> Values:
    """The sum of every subset, the empty one first."""
    sums = np.zeros(1)
    for value in values:
        sums = np.concatenate([sums, sums + value])
    return sums


def _cells(values: Values) -> _Cells:
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= _CELLS:
        return _Cells(counts, distinct, np.zeros(len(distinct)))
    # Cells of equal width, not of equal size, so that an outlier keeps a cell to itself.
    starts = np.unique(np.searchsorted(distinct, np.linspace(distinct[0], distinct[-1], _CELLS, endpoint=False)))
    sizes = np.add.reduceat(counts, starts)
    means = np.add.reduceat(distinct * counts, starts) / sizes
    residuals = distinct - np.repeat(means, np.diff(starts, append=len(distinct)))
    return _Cells(sizes, means, np.add.reduceat(residuals**2 * counts, starts) / sizes)
