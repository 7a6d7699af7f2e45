from typing import Any

from audit.engine.gate import GateResult
from audit.evidence.location import shown
from audit.render.json import finding_entry, skipped_entry, suppressed_entry


def fields(result: GateResult) -> dict[str, Any]:
    return {
        "base": result.base,
        "experiments": [
            {
                "path": shown(experiment.root),
                "claims": experiment.claims,
                "deferred": experiment.deferred,
                "unreachable": [shown(path) for path in experiment.unreachable],
            }
            for experiment in result.experiments
        ],
        "inherited": [finding_entry(finding) for finding in result.inherited],
        "suppressed": [suppressed_entry(suppressed) for suppressed in result.suppressed],
        "new_suppressions": [
            {
                "path": shown(new.manifest),
                "fingerprint": new.fingerprint,
                "reason": new.reason,
                "accepted": new.accepted,
            }
            for new in result.new_suppressions
        ],
        "skipped": [skipped_entry(skipped) for skipped in result.skipped],
    }
