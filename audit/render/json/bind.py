from typing import Any

from audit.engine.bind import BindResult
from audit.evidence.location import shown
from audit.render.json import place
from audit.render.json.claims import build_claim_entry


def fields(result: BindResult) -> dict[str, Any]:
    experiments = result.experiments
    return {
        "manifests": [
            {
                "path": shown(experiment.manifest),
                "entries_added": experiment.entry_count,
                "numbers_bound": experiment.bound_count,
                "numbers_already_bound": experiment.previously_bound_count,
                "entries_removed": experiment.removed_count,
                "broken_bindings": experiment.broken_count,
            }
            for experiment in experiments
            if experiment.entry_count
            or experiment.previously_bound_count
            or experiment.removed_count
            or experiment.broken_count
        ],
        "unbindable": [place(location) for experiment in experiments for location in experiment.unbindable],
        "ambiguous": [build_claim_entry(claim) for experiment in experiments for claim in experiment.ambiguous],
    }
