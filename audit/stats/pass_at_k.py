"""The chance that at least one of k samples passes."""

import math


def pass_at_k(samples: int, passing: int, k: int) -> float:
    """The unbiased estimator 1 - C(n-c, k) / C(n, k) of Chen et al. (arXiv:2107.03374). NaN with under k samples."""
    if samples < k:
        return math.nan
    return 1 - math.comb(samples - passing, k) / math.comb(samples, k)
