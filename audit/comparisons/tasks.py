"""Two harness runs, task by task."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from audit.comparisons.analysis import Paired
from audit.comparisons.arm import Arm, narrowed
from audit.comparisons.comparison import Comparison
from audit.errors import AuditError
from audit.evidence.column import level_text
from audit.evidence.location import Location, shown
from audit.evidence.quantity import Measure
from audit.evidence.roles import Roles
from audit.evidence.run import Run
from audit.evidence.stored import Rows
from audit.evidence.table import ItemTable
from audit.stats.multiple import holm

_UNSAID = ("", "none", "original")
_SHOTS = re.compile(r"\|\d+$")


def _task(run: Run) -> str:
    """lighteval puts the number of shots in a task's name, and that is a setting."""
    return _SHOTS.sub("", run.source.origin.task) if run.source.origin else ""


def task_name(run: Run, fields: Sequence[str]) -> str:
    """The run's task, with its level of each of these fields, such as lm-eval's filter."""
    columns = (run.table.columns[field] for field in fields if field in run.table.columns)
    levels = [_task(run), *(level_text(column.values[run.rows[0]]) for column in columns)]
    return "/".join(level for level in levels if level not in _UNSAID)


@dataclass(frozen=True)
class Matching:
    """The runs of each task that both sides have, and the names of the other tasks."""

    pairs: dict[str, tuple[Run, Run]]
    metric: str | None
    only_baseline: list[str]
    only_treatment: list[str]

    def metric_of(self, task: str) -> str | None:
        """Unless one was asked for, the first that the harness reports for both sides."""
        ours, theirs = self.pairs[task]
        return self.metric or next((name for name in ours.outcomes if name in theirs.outcomes), None)


def match_tasks(
    baseline: Sequence[Run], treatment: Sequence[Run], metric: str | None, where: Sequence[str]
) -> Matching:
    """A metric may be spelled as lm-eval does, with a filter after a comma."""
    if metric and "," in metric and "filter" in baseline[0].table.columns:
        metric, _, name = metric.partition(",")
        where = [*where, f"filter={name}"]
    ours, theirs = (_selected(runs, metric, where) for runs in (baseline, treatment))
    if len(ours) == len(theirs) == 1:
        return Matching({_task(theirs[0]): (ours[0], theirs[0])}, metric, [], [])
    fields = list(dict.fromkeys(field for run in (*ours, *theirs) for field in run.roles.conditions))
    one, other = _by_task(ours, fields), _by_task(theirs, fields)
    pairs = {name: (run, other[name]) for name, run in one.items() if name in other}
    if not pairs:
        offered = " against ".join(", ".join(list(side)[:8]) for side in (one, other))
        raise AuditError(f"the two sides have no task in common: {offered}; write FILE::CONDITION for each")
    only_ours, only_theirs = ([name for name in side if name not in pairs] for side in (one, other))
    return Matching(pairs, metric, only_ours, only_theirs)


def _selected(runs: Sequence[Run], metric: str | None, where: Sequence[str]) -> list[Run]:
    """The runs that have the metric and pass the filters. If none does, the first one's reason is raised."""
    found, reasons = [], []
    for run in runs:
        try:
            if metric:
                run.measure(metric)
            found.append(narrowed(run, where))
        except AuditError as error:
            reasons.append(error)
    if not found:
        raise reasons[0]
    return found


def _by_task(runs: Sequence[Run], fields: Sequence[str]) -> dict[str, Run]:
    found: dict[str, Run] = {}
    for run in runs:
        first = found.setdefault(name := task_name(run, fields), run)
        if first is not run:
            raise AuditError(f"{shown(first.path)} and {shown(run.path)} both hold {name}; name one run's file")
    return found


@dataclass(frozen=True, eq=False)
class TaskRow:
    name: str
    comparison: Comparison
    paired: Paired

    def counts(self, flag: str) -> tuple[int, int] | None:
        """How many rows of each side have a flag set, such as `errored`. None if the harness does not record it."""
        runs = self.paired.pairing.baseline.run, self.paired.pairing.treatment.run
        if not all(flag in run.table.columns for run in runs):
            return None
        ours, theirs = (int((run.table.columns[flag].numbers[run.rows] == 1).sum()) for run in runs)
        return ours, theirs


@dataclass(frozen=True, eq=False)
class TaskTable:
    rows: list[TaskRow]
    left_out: dict[str, str]
    """The tasks that could not be compared, each with the reason."""

    @cached_property
    def adjusted(self) -> list[float]:
        """Holm's p-values, with the table as the family."""
        return holm([row.paired.p_value for row in self.rows])

    @cached_property
    def overall(self) -> Comparison:
        """All items together. Each counts once, under its task's first filter, and only if its score is a share."""
        main: dict[str, TaskRow] = {}
        for row in sorted(self.rows, key=lambda row: -row.paired.n):
            if all(values.min() >= 0 and values.max() <= 1 for values in (row.paired.baseline, row.paired.treatment)):
                main.setdefault(_task(row.paired.pairing.baseline.run), row)
        first, *others = [row for row in self.rows if row in main.values()] or self.rows[:1]
        if not others:
            return first.comparison
        rows = [first, *others]
        return Comparison(_pooled(rows, "baseline"), _pooled(rows, "treatment"), first.comparison.assertions)


def _pooled(rows: Sequence[TaskRow], side: str) -> Arm:
    metrics = list(dict.fromkeys(row.comparison.treatment.metric for row in rows))
    metric = metrics[0] if len(metrics) == 1 else "each task's first metric"
    fields: dict[str, list[Any]] = {
        "task": [row.name for row in rows for _ in range(row.paired.n)],
        "item": [item for row in rows for item in range(row.paired.n)],
        metric: [value for row in rows for value in getattr(row.paired, side).tolist()],
    }
    run = getattr(rows[0].paired.pairing, side).run
    table = ItemTable(Location(run.source.origin.summary or run.path), fields)
    roles = Roles(key=("task", "item"), unique=True, groups=("task",), labels=("task",), outcomes=(metric,))
    weights = {name: run.settings[name] for name in ("model", "revision", "adapter") if name in run.settings}
    return Arm.of(Run(f"the {side}", Rows(table, roles, weights)), Measure(metric))
