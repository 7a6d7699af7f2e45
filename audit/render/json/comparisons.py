"""Comparisons, as `audit check` and `audit compare` list them."""

import math
from typing import Any

from audit.comparisons.differences import Difference
from audit.comparisons.record import Compared
from audit.evidence.location import shown


def comparison_entry(compared: Compared) -> dict[str, Any]:
    return {
        "path": shown(compared.location.path),
        "line": compared.location.line,
        "baseline": compared.baseline,
        "treatment": compared.treatment,
        "metric": compared.metric,
        "claimed": compared.claimed,
        "difference": compared.difference if math.isfinite(compared.difference) else None,
        "test": compared.test,
        "p_value": compared.p_value,
        "interval": compared.interval,
        "wins": compared.wins,
        "losses": compared.losses,
        "differences": list(map(difference_entry, compared.differences)),
    }


def difference_entry(difference: Difference) -> dict[str, Any]:
    return {
        "aspect": difference.aspect,
        "setting": difference.baseline.name,
        "baseline": difference.baseline.text,
        "treatment": difference.treatment.text,
        "standing": difference.standing,
        "reason": difference.reason or None,
    }
