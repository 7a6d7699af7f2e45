"""95% intervals for one rate or mean."""

import math

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Interval = tuple[float, float]

ALPHA = 0.05
Z = 1.959963984540054
"""The normal quantile of a two-sided 95% interval."""

_T_OF_FEW_DEGREES = (12.706205, 4.302653, 3.182446, 2.776445, 2.570582, 2.446912, 2.364624)


def wilson(successes: int, n: int) -> Interval:
    """Wilson's score interval (JASA 22, 1927). It applies only to one binary outcome for each item."""
    if n == 0:
        return 0.0, 1.0
    centre = (successes + Z**2 / 2) / (n + Z**2)
    half = Z * math.sqrt(successes * (n - successes) / n + Z**2 / 4) / (n + Z**2)
    return 0.0 if successes == 0 else centre - half, 1.0 if successes == n else centre + half


def mean_interval(values: Values) -> Interval:
    """Wilson's interval for 0/1 values, otherwise Student's, which stays within 0–1 where the values do."""
    if is_binary(values):
        return wilson(int(values.sum()), len(values))
    low, high = student(values)
    if values.min() >= 0 and values.max() <= 1:
        return max(low, 0.0), min(high, 1.0)
    return low, high


def student(values: Values) -> Interval:
    """Student's t interval for the mean. One value has no spread, so its interval is that value."""
    n, mean = len(values), float(values.mean())
    half = t_quantile(n - 1) * float(values.std(ddof=1)) / math.sqrt(n) if n > 1 else 0.0
    return mean - half, mean + half


def is_binary(values: Values) -> bool:
    return bool(np.count_nonzero(values) == np.count_nonzero(values == 1))


def t_quantile(degrees: int) -> float:
    """The 97.5% quantile of Student's t, to four decimals (Abramowitz and Stegun 26.7.5).

    Importing scipy for it would take longer than a small audit does.
    """
    if degrees <= len(_T_OF_FEW_DEGREES):
        return _T_OF_FEW_DEGREES[degrees - 1]
    terms = (
        (Z**3 + Z) / 4,
        (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
        (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
        (79 * Z**9 + 776 * Z**7 + 1482 * Z**5 - 1920 * Z**3 - 945 * Z) / 92160,
    )
    return Z + math.fsum(term / degrees**power for power, term in enumerate(terms, 1))
