"""About how many items would show a difference of the size that was seen, four times out of five."""

import math

from audit.stats.counts import Count
from audit.stats.intervals import Values, Z

_Z_POWER = 0.8416212335729143


def pairs_needed(differences: Values) -> int | None:
    """Connor's formula (Biometrics 43, 1987), which holds for any paired differences. None if their mean is 0."""
    mean, square = float(differences.mean()), float((differences**2).mean())
    if math.isclose(mean, 0, abs_tol=1e-9 * math.sqrt(square)):
        return None
    needed = ((Z * math.sqrt(square) + _Z_POWER * float(differences.std())) / mean) ** 2
    # An exact test moves in whole steps, and needs about one more step's worth of items.
    step = float(abs(differences[differences != 0]).min())
    return _about(needed + step / abs(mean))


def items_needed(baseline: Count, treatment: Count) -> int | None:
    """The items in each arm for unpaired rates, with a continuity correction. None if the rates are equal."""
    gap, pooled = abs(treatment.rate - baseline.rate), (treatment.rate + baseline.rate) / 2
    if gap == 0:
        return None
    spread = math.sqrt(sum(arm.rate * (1 - arm.rate) for arm in (baseline, treatment)))
    return _about(((Z * math.sqrt(2 * pooled * (1 - pooled)) + _Z_POWER * spread) / gap) ** 2 + 2 / gap)


def _about(count: float) -> int:
    """Rounded up to two significant digits, as the estimate is no better than that."""
    unit: int = 10 ** max(0, math.floor(math.log10(count)) - 1)
    return math.ceil(count / unit) * unit
