"""`audit compare`: paired statistics for two runs, and whether they are comparable."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from audit.comparisons.analysis import Paired
from audit.comparisons.arm import arms_of
from audit.comparisons.comparison import Assertion, Comparison
from audit.comparisons.declared import Design
from audit.comparisons.pairing import UnpairableError
from audit.comparisons.tasks import TaskTable, match_tasks
from audit.engine.collector import collector_paused
from audit.engine.compare_tasks import task_findings, task_table
from audit.engine.contrasts import OneContrast
from audit.engine.dossier import Dossier
from audit.engine.registry import check_named, examined
from audit.engine.result import Result
from audit.errors import AuditError
from audit.evidence.experiment import Experiment
from audit.evidence.findings import Skipped
from audit.evidence.location import Location
from audit.evidence.run import Run
from audit.readers.experiment import open_sides
from audit.wording import conclusion

_CHECKS = (
    "identical-outputs",
    "wrong-baseline",
    "unmatched-comparison",
    "fragile-difference",
    "truncated-responses",
    "scorer-sensitive",
    "incomplete-evaluation",
)


@dataclass(frozen=True, kw_only=True)
class CompareResult(Result):
    command = "compare"
    comparison: Comparison
    paired: Paired
    conclusion: str
    tasks: TaskTable | None = None
    """For two harness runs, each task that they share. The other fields are then about all those tasks together."""
    skipped: tuple[Skipped, ...] = ()
    """What the readers left out of the two files."""


@collector_paused()
def compare(
    baseline: str | Path,
    treatment: str | Path,
    *,
    metric: str | None = None,
    key: Sequence[str] = (),
    group: str | None = None,
    where: Sequence[str] = (),
    factors: Sequence[str] = (),
    manifest: Path | None = None,
) -> CompareResult:
    """Compare two runs item by item. Each is a file, or `FILE::CONDITION`; `where` holds filters `FIELD=VALUE`."""
    (around_ours, ours), (experiment, theirs) = open_sides([str(baseline), str(treatment)], manifest)
    design = Design(experiment)

    def compared(one: Run, other: Run, chosen: str | None, filters: Sequence[str] = ()) -> Comparison:
        arms = arms_of(one, other, chosen, filters)
        tested = tuple(factors) or design.factors_between(*arms)
        found = Comparison(*arms, [Assertion("command", Location(arms[1].path))], tuple(key), group, tested)
        _paired(found)
        return found

    tasks = None
    if len(ours) + len(theirs) > 2 or (ours[0].source.origin and theirs[0].source.origin):
        tasks = task_table(match_tasks(ours, theirs, metric, where), compared)
    comparison = tasks.overall if tasks else compared(ours[0], theirs[0], metric, where)
    dossier = Dossier(experiment)
    dossier.contrasts = OneContrast(experiment, *([row.comparison for row in tasks.rows] if tasks else [comparison]))
    findings = examined(dossier, map(check_named, _CHECKS))
    return CompareResult(
        findings=tuple(task_findings(tasks, findings) if tasks else findings),
        comparison=comparison,
        paired=_paired(comparison),
        conclusion=conclusion(comparison, _paired(comparison)),
        tasks=tasks,
        skipped=tuple(dict.fromkeys([*_left_out(around_ours, ours[0]), *_left_out(experiment, theirs[0])])),
    )


def _left_out(experiment: Experiment, run: Run) -> list[Skipped]:
    """`incomplete-evaluation` speaks for a harness's files."""
    return [] if run.source.origin else [Skipped(run.path, why) for why in experiment.read(run.path).unchecked]


def _paired(comparison: Comparison) -> Paired:
    if isinstance(comparison.pairing, UnpairableError):
        raise comparison.pairing
    if comparison.paired is None:
        raise AuditError(f"no item has a value of `{comparison.baseline.metric}` on both sides")
    return comparison.paired
