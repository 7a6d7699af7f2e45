"""One side of a comparison."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from audit.errors import AuditError
from audit.evidence import names
from audit.evidence.column import Floats
from audit.evidence.evaluate import Value, combine, evaluate, row_values
from audit.evidence.location import Location
from audit.evidence.quantity import Measure, Quantity, parse_where
from audit.evidence.run import Run, file_stem
from audit.evidence.stored import Settings, StoredValue
from audit.evidence.table import Where
from audit.stats.counts import Count

_NO_RATES = names.vocabulary("score reward loss auroc auc std sampled partial macro")
_RATES = names.SUCCESS - _NO_RATES | {"rate", "greedy"}
_TRIALS = names.vocabulary("smoke pilot debug canary dry")


@dataclass(frozen=True, eq=False)
class Arm:
    """A condition and the number that is compared: worked out from its rows, or stored as a summary."""

    name: str
    source: Quantity | StoredValue
    settings: Settings
    run: Run | None = None
    """The rows that `source` covers, where it is a Quantity."""

    @classmethod
    def of(cls, run: Run, measure: Measure, name: str | None = None) -> Arm:
        return cls(name or run.condition, Quantity(run.table, measure, run.where), run.settings, run)

    @property
    def location(self) -> Location:
        return self.source.location

    @property
    def path(self) -> Path:
        return self.location.path

    @property
    def metric(self) -> str:
        return str(self.source.measure) if isinstance(self.source, Quantity) else self.source.keys[-1]

    @property
    def labels(self) -> Where:
        """What picks this arm out within its file."""
        return self.source.where if isinstance(self.source, Quantity) else self.source.labels

    @cached_property
    def value(self) -> Value:
        if isinstance(self.source, Quantity):
            return evaluate(self.source)
        counts = self.source.counts
        return Value(self.source.number, counts[0] if len(counts) == 1 else None)

    @property
    def count(self) -> Count | None:
        """The successes and the items, if the value is a share of items with one binary outcome each."""
        number, n = self.value.number, self.value.n
        if not n or not 0 <= number <= 1 or abs(number * n - round(number * n)) > min(0.05, 0.0006 * n):
            return None
        if self.run is None:
            said = names.split_words(" ".join(self.source.keys[-3:])) if isinstance(self.source, StoredValue) else ()
            is_rate = _RATES.intersection(said) and not _NO_RATES.intersection(said)
            return Count(round(number * n), n) if is_rate else None
        items = len(np.unique(self.run.table.grouped(self.run.roles.key).codes[self.run.rows]))
        return Count(round(number * n), n) if self.value.binary and (items == n or not self.run.roles.key) else None

    def units(self) -> Iterator[Floats]:
        """What an interval of its mean may rest on: a value for each item, and one for each row or sample."""
        if self.run is None or not isinstance(self.source, Quantity):
            return
        run, measure = self.run, self.source.measure
        values, column = row_values(run.table, measure)[run.rows], run.table.column(measure.field)
        items = run.table.grouped(run.roles.key)
        found = [combine(values, items.codes[run.rows], len(items), measure.over or "mean")] if run.roles.key else []
        if column.owners is not None and not (measure.over or measure.test):
            found.append(column.numbers[np.isin(column.owners, run.rows)])
        yield from (finite for unit in (*found, values) if len(finite := unit[np.isfinite(unit)]))


def arms_of(baseline: Run, treatment: Run, metric: str | None, filters: Sequence[str] = ()) -> tuple[Arm, Arm]:
    """Two runs as arms. Without a metric they must have just one outcome in common."""
    runs = [narrowed(run, filters) for run in (baseline, treatment)]
    ours, theirs = map(Arm.of, runs, _measures(baseline, treatment, metric), distinct_names(runs), strict=True)
    return ours, theirs


def narrowed(run: Run, filters: Sequence[str]) -> Run:
    """The rows of a run that pass filters of the form `FIELD=LEVEL`."""
    run = replace(run, where=(*run.where, *parse_where(list(filters), run.table)))
    if not len(run.rows):
        raise AuditError(f"{run.table.location}: no row of {run.condition} has {' and '.join(filters) or 'that label'}")
    return run


def distinct_names(runs: Sequence[Run]) -> list[str]:
    """The runs' conditions, with as much of their paths as it takes to tell them apart."""
    named = [run.condition for run in runs]
    for depth in range(1, 4):
        paths: dict[str, set[Path]] = {}
        for name, run in zip(named, runs, strict=True):
            paths.setdefault(name, set()).add(run.path)
        named = [
            _with_path_step(name, run, depth) if len(paths[name]) > 1 else name
            for name, run in zip(named, runs, strict=True)
        ]
    return named


def _with_path_step(name: str, run: Run, depth: int) -> str:
    steps = (*run.path.parent.parts, file_stem(run.path))
    step = steps[-depth] if depth <= len(steps) else ""
    return name if not step or step.startswith(name) else f"{step}/{name}"


def _measures(baseline: Run, treatment: Run, metric: str | None) -> tuple[Measure, Measure]:
    if metric is None:
        if baseline.arm and len(baseline.outcomes) == len(treatment.outcomes) == 1:
            return Measure(baseline.outcomes[0]), Measure(treatment.outcomes[0])
        metric = _only_outcome(baseline, treatment)
    return baseline.measure(metric), treatment.measure(metric)


def _only_outcome(baseline: Run, treatment: Run) -> str:
    theirs = {names.plain(name) for name in _outcome_names(treatment)}
    shared = [name for name in _outcome_names(baseline) if names.plain(name) in theirs]
    if len(shared) == 1:
        return shared[0]
    if shared:
        raise AuditError(f"there are several outcomes; choose one with --metric: {', '.join(shared)}")
    for run in (baseline, treatment):
        for name in _outcome_names(treatment if run is baseline else baseline):
            if run.table.find(name):
                run.measure(name)  # names the stray value that kept this field from being an outcome
    numeric = [name for name, column in baseline.table.columns.items() if column.numeric and treatment.table.find(name)]
    offered = f"; choose a field with --metric: {', '.join(numeric[:20])}" if numeric else ", nor any numeric field"
    raise AuditError(f"the two sides have no outcome in common{offered}")


def _outcome_names(run: Run) -> list[str]:
    if run.arm is None:
        return list(run.outcomes)
    return [f"_{names.plain(name)}_".replace(f"_{names.plain(run.arm)}_", "_").strip("_") for name in run.outcomes]


def without_trials[Found](found: Sequence[Found], name: Callable[[Found], str]) -> list[Found]:
    """Leaves out smoke tests and pilots, unless they are all that there is."""
    return [one for one in found if _TRIALS.isdisjoint(names.split_words(name(one)))] or list(found)
