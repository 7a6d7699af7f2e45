from typing import Any

from audit.engine.claim_records import Claim
from audit.evidence.location import shown


def build_claim_entry(claim: Claim) -> dict[str, Any]:
    return {
        "path": shown(claim.location.path),
        "line": claim.location.line,
        "column": claim.location.column,
        "text": claim.text,
        "verdict": claim.verdict,
        "depth": claim.depth,
        "source": claim.source,
        "value": claim.value,
        "reason": claim.reason,
        "binding": claim.binding,
        "mismatch": claim.mismatch,
        "candidates": list(map(vars, claim.candidates)),
        **({"ranking_features": claim.ranking_features} if claim.ranking_features else {}),
    }
