"""The fields of `audit compare`."""

from typing import Any

from audit.comparisons.analysis import Groups, Paired
from audit.comparisons.arm import Arm
from audit.comparisons.pairing import Side
from audit.comparisons.tasks import TaskTable
from audit.engine.compare import CompareResult
from audit.evidence.column import Floats
from audit.evidence.location import shown
from audit.render.json import skipped_entry
from audit.render.json.comparisons import difference_entry
from audit.stats.intervals import mean_interval


def fields(result: CompareResult) -> dict[str, Any]:
    comparison, paired, groups = result.comparison, result.paired, result.comparison.groups
    return {
        "n": paired.n,
        "metric": comparison.treatment.metric,
        "paired_by": "key" if paired.pairing.key else "position",
        "key": paired.pairing.key,
        "baseline": _side(comparison.baseline, paired.baseline, paired, paired.pairing.baseline),
        "treatment": _side(comparison.treatment, paired.treatment, paired, paired.pairing.treatment),
        "without_value": list(map(paired.pairing.item_name, paired.valueless.tolist())),
        "difference": paired.difference,
        "interval": paired.interval,
        "score_interval": paired.score_interval,
        "wins": paired.wins,
        "losses": paired.losses,
        "p_value": paired.p_value,
        "test": paired.test,
        "items_needed": paired.needed,
        "by_group": {"p_value": groups.p_value, "interval": groups.interval} if groups and groups.testable else None,
        "groups": _groups(groups) if groups else None,
        "differences": list(map(difference_entry, comparison.differences)),
        "conclusion": result.conclusion,
        "skipped": [skipped_entry(skipped) for skipped in result.skipped],
        **(_tasks(result.tasks) if result.tasks else {}),
    }


def _tasks(tasks: TaskTable) -> dict[str, Any]:
    rows = [
        {
            "task": row.name,
            "metric": row.comparison.treatment.metric,
            "n": row.paired.n,
            "baseline": _side(row.comparison.baseline, row.paired.baseline, row.paired, row.paired.pairing.baseline),
            "treatment": _side(
                row.comparison.treatment, row.paired.treatment, row.paired, row.paired.pairing.treatment
            ),
            **{name: getattr(row.paired, name) for name in ("difference", "interval", "wins", "losses", "p_value")},
            "holm_p_value": adjusted,
            "errored": row.counts("errored"),
            "failed_extractions": row.counts("extraction_failed"),
            "differences": list(map(difference_entry, row.comparison.differences)),
        }
        for row, adjusted in zip(tasks.rows, tasks.adjusted, strict=True)
    ]
    return {"tasks": rows, "tasks_left_out": [{"task": task, "reason": why} for task, why in tasks.left_out.items()]}


def _side(arm: Arm, values: Floats, paired: Paired, side: Side) -> dict[str, Any]:
    return {
        "path": shown(arm.path),
        "condition": arm.name,
        "metric": arm.metric,
        "mean": float(values.mean()),
        "interval": mean_interval(values),
        "unpaired": list(map(paired.pairing.item_name, paired.pairing.only_in(side).tolist())),
    }


def _groups(groups: Groups) -> dict[str, Any]:
    return {
        "field": groups.field,
        "rows": [row._asdict() for row in groups.rows],
        "leave_one_out": groups.leave_one_out,
    }
