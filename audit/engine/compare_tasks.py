"""The part of `audit compare` that sets two harness runs against each other on all the tasks that they share."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from audit import spelling
from audit.comparisons.comparison import Comparison
from audit.comparisons.tasks import Matching, TaskRow, TaskTable
from audit.errors import AuditError
from audit.evidence.findings import Finding, Related
from audit.evidence.location import Location
from audit.evidence.run import Run

_SAID_OF_EACH_TASK = ("unmatched-comparison", "wrong-baseline", "fragile-difference")


def task_table(matching: Matching, compared: Callable[[Run, Run, str | None], Comparison]) -> TaskTable:
    rows = []
    left_out = dict.fromkeys(matching.only_baseline, "only the baseline has it")
    left_out |= dict.fromkeys(matching.only_treatment, "only the treatment has it")
    for name, runs in matching.pairs.items():
        try:
            comparison = compared(*runs, matching.metric_of(name))
        except AuditError as error:
            if len(matching.pairs) == 1:
                raise
            left_out[name] = str(error)
        else:
            rows += [TaskRow(name, comparison, comparison.paired)] if comparison.paired else []
    if not rows:
        raise AuditError(f"no task could be compared: {left_out[next(iter(matching.pairs))]}")
    return TaskTable(rows, left_out)


def task_findings(table: TaskTable, findings: Iterable[Finding]) -> Iterator[Finding]:
    """A mismatch of two runs shows in every task, and is still one cause."""
    alike: dict[object, list[Finding]] = {}
    for position, finding in enumerate(findings):
        alike.setdefault(finding.check if finding.check in _SAID_OF_EACH_TASK else position, []).append(finding)
    for first, *others in alike.values():
        yield replace(first, related=(*first.related, *(Related(other.location, other.message) for other in others)))
    if table.left_out:
        yield Finding(
            f"the comparison leaves out {spelling.listed(list(table.left_out))}",
            Location(table.overall.treatment.path),
            subject="tasks left out",
            notes=tuple(f"{name}: {reason}" for name, reason in list(table.left_out.items())[:6]),
            check="unmatched-comparison",
            severity="warning",
        )
