"""Paired binary outcomes. Wins and losses are the items that only the treatment, or only the baseline, passed."""

import math

import numpy as np

from audit.stats.intervals import Interval, Z

FEW_DISCORDANT = 10
"""With fewer wins and losses than this, the bootstrap and the approximate tests cannot be trusted."""

_WHOLE_NUMBERS_UP_TO = 500


def mcnemar(wins: int, losses: int) -> float:
    """The two-sided p-value of McNemar's exact test."""
    return min(1.0, 2 * fair_coin_tail(min(wins, losses), wins + losses))


def fair_coin_tail(heads: int, tosses: int) -> float:
    """The chance of at most this many heads, which must not be more than half of the tosses."""
    if tosses <= _WHOLE_NUMBERS_UP_TO:
        return math.ldexp(sum(math.comb(tosses, count) for count in range(heads + 1)), -tosses)
    log_last = math.lgamma(tosses + 1) - math.lgamma(heads + 1) - math.lgamma(tosses - heads + 1) - tosses * math.log(2)
    counts = np.arange(heads, 0, -1)
    return math.exp(log_last) * (1 + float(np.cumprod(counts / (tosses - counts + 1)).sum()))


def tango(wins: int, losses: int, n: int) -> Interval:
    """Tango's score interval for the difference of paired rates (Statistics in Medicine 17, 1998)."""
    return -_tango_upper(losses, wins, n), _tango_upper(wins, losses, n)


def _tango_upper(wins: int, losses: int, n: int) -> float:
    inside, outside = (wins - losses) / n, 1.0
    for _ in range(60):
        difference = (inside + outside) / 2
        linear = (2 * n - wins + losses) * difference - wins - losses
        constant = losses * difference * (1 - difference)
        loss_rate = (math.sqrt(max(0.0, linear**2 + 8 * n * constant)) - linear) / (4 * n)
        variance = n * (2 * loss_rate + difference * (1 - difference))
        if (wins - losses - n * difference) ** 2 <= Z**2 * variance:
            inside = difference
        else:
            outside = difference
    return inside
