from dataclasses import asdict
from typing import Any

from audit.engine.weights import WeightsResult
from audit.weights.checkpoint import Checkpoint


def fields(result: WeightsResult) -> dict[str, Any]:
    merge = result.merge
    survival = merge.survival if merge else None
    return {
        "target": _model(result.target),
        "base": _model(result.base),
        "adapters": [_model(adapter) for adapter in result.adapters],
        "sampled": bool(merge and merge.sampled),
        "verified": bool(merge and merge.verified),
        "device": merge.device if merge else None,
        "survival": {"kept": round(survival[0], 4), "missed_by": round(survival[1], 4)} if survival else None,
        "modules": [
            {
                "name": module.name,
                "expected": module.expected,
                "verdict": module.verdict,
                "explanation": module.described,
                "cause": module.cause,
            }
            for module in (merge.modules if merge else ())
        ],
        "left_out": merge.left_out if merge else [],
        "coverage": [asdict(row) for row in result.coverage],
        "unchecked": [{"name": name, "variant": variant} for name, variant in result.unchecked.items()],
    }


def _model(model: Checkpoint) -> dict[str, Any]:
    return {"name": model.name, "revision": model.revision}
