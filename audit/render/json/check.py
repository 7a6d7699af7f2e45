import math
from collections import Counter
from typing import Any

from audit.engine.check import CheckResult, ExperimentAudit
from audit.evidence.location import shown
from audit.render.json import skipped_entry, suppressed_entry
from audit.render.json.claims import build_claim_entry
from audit.render.json.comparisons import comparison_entry
from audit.render.json.provenance import provenance_entry
from audit.render.json.replay import replay_entry


def fields(result: CheckResult) -> dict[str, Any]:
    return {
        "experiments": [_experiment(experiment) for experiment in result.experiments],
        "claims": list(map(build_claim_entry, result.claims)),
        "results": [
            {
                "path": shown(outcome.path),
                "condition": outcome.condition,
                "metric": outcome.metric,
                "n": outcome.n,
                "mean": outcome.mean,
                "interval": [end if math.isfinite(end) else None for end in outcome.interval],
                "key": outcome.key,
            }
            for outcome in result.results
        ],
        "comparisons": [comparison_entry(found) for audited in result.experiments for found in audited.comparisons],
        "provenance": [provenance_entry(found) for audited in result.experiments for found in audited.provenance],
        "replays": [replay_entry(found) for audited in result.experiments for found in audited.replays],
        "undecided_reason": result.undecided_reason,
        "suppressed": [suppressed_entry(suppressed) for suppressed in result.suppressed],
        "skipped": [skipped_entry(skipped) for skipped in result.skipped],
    }


def _experiment(experiment: ExperimentAudit) -> dict[str, Any]:
    verdicts = Counter(claim.verdict for claim in experiment.claims)
    return {
        "path": shown(experiment.root),
        "files_read": experiment.files_read,
        "claims": {verdict: verdicts[verdict] for verdict in ("verified", "contradicted", "unchecked")},
        "summaries_recomputed": experiment.summaries_recomputed,
        "responses_rescored": experiment.responses_rescored,
        "scorers": experiment.scorers,
    }
