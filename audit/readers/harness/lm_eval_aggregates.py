"""What each number in a results file of lm-evaluation-harness means, after `lm_eval/api/metrics.py`."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from audit.evidence.evaluate import evaluate
from audit.evidence.location import Location
from audit.evidence.quantity import Measure, Quantity
from audit.evidence.stored import Rows, StoredValue
from audit.readers.harness.aggregates import defined, is_number, not_recomputed, pooled_rows, worked_out
from audit.readers.harness.lm_eval_samples import Results
from audit.readers.harness.records import dig, run_labels

_MEANS_BY_DEFAULT = ("acc", "acc_norm", "acc_bytes", "acc_mutual_info", "exact_match")
_STDERR = "_stderr"


def _ratio(pairs: Sequence[Any]) -> float:
    """The summed log-likelihood for each word or byte."""
    return math.fsum(pair[0] for pair in pairs) / math.fsum(pair[1] for pair in pairs)


def _binary_f1(pairs: Sequence[Any]) -> float:
    return 2 * sum(gold == chosen == 1 for gold, chosen in pairs) / sum(pair.count(1) for pair in pairs)


_OVER_THE_CORPUS: dict[str, Callable[[Sequence[Any]], float]] = {
    "perplexity": lambda values: math.exp(-math.fsum(values) / len(values)),
    "word_perplexity": lambda pairs: math.exp(-_ratio(pairs)),
    "byte_perplexity": lambda pairs: math.exp(-_ratio(pairs)),
    "bits_per_byte": lambda pairs: -_ratio(pairs) / math.log(2),
    "f1": _binary_f1,
    "mcc": lambda pairs: float(np.corrcoef(np.array(pairs, float).T)[0, 1]),
}


class Aggregates:
    """The stored values of one results file, given the rows that were found for its tasks."""

    def __init__(self, results: Results, rows: Mapping[str, Rows]) -> None:
        self._results, self._rows = results, rows
        self._subtasks = {
            name: found for name, found in results.document.get("group_subtasks", {}).items() if set(found) - {name}
        }
        self._of_task = {
            task: dict(self._task_values(task)) for task in results.document["results"] if task not in self._subtasks
        }
        self.pooled: list[Rows] = []
        self.values = [value for values in self._of_task.values() for value in values.values()]
        self.values += [value for group in self._subtasks for value in self._group_values(group)]

    @property
    def unchecked(self) -> tuple[str, ...]:
        bare = [task for task, values in self._of_task.items() if values and task not in self._rows]
        unknown = [value for task in self._rows for value in self._of_task.get(task, {}).values()]
        lacking = (
            "no samples were found for its tasks" if not self._rows else f"no samples were found for {len(bare)} tasks"
        )
        return (
            *[lacking] * bool(bare),
            *not_recomputed(unknown, "it has no rows, or its aggregation is not a known one"),
        )

    def _stored(self, task: str, metric: str, name: str, number: float, size: int | None) -> StoredValue:
        location = Location(self._results.path, pointer=("results", task, f"{metric},{name}"))
        labels = (*run_labels(self._results.settings, task), *[("filter", name)] * (name != "none"))
        return StoredValue(location, number, (metric,), labels, counts=(size,) if size else ())

    def _size(self, task: str) -> int | None:
        size = dig(self._results.document, "n-samples", task, "effective")
        return size if type(size) is int else None

    def _mean(self, task: str, metric: str, name: str) -> Quantity | None:
        rows = self._rows.get(task)
        if rows is None or metric not in rows.table.columns:
            return None
        quantity = Quantity(rows.table, Measure(metric), (("filter", name),))
        return quantity if len(rows.table.rows(quantity.where)) else None

    def _task_values(self, task: str) -> Iterator[tuple[tuple[str, str], StoredValue]]:
        config = self._results.config(task)
        declared = {entry.get("metric"): entry.get("aggregation") for entry in config.get("metric_list") or ()}
        for (key, name), number in self._results.scores(task).items():
            if not is_number(number):
                continue
            stored, metric = self._stored(task, key, name, number, self._size(task)), key.removesuffix(_STDERR)
            if mean := self._mean(task, metric, name):
                how = declared.get(metric) or ("mean" if metric in _MEANS_BY_DEFAULT else None)
                candidates = _definitions(mean, of_error=key != metric)
                stored = defined(stored, candidates, certain=how == "mean" and mean.table.columns[metric].numeric)
            yield (key, name), stored
        if task in self._rows and (count := self._count(task)):
            yield ("n", ""), count

    def _count(self, task: str) -> StoredValue | None:
        rows, size = self._rows[task], self._size(task)
        if size is None:
            return None
        location = Location(self._results.path, pointer=("n-samples", task, "effective"))
        stored = StoredValue(location, size, ("n",), run_labels(self._results.settings, task))
        filters = dict.fromkeys(name for _, name in self._results.scores(task))
        counts = [Quantity(rows.table, Measure(""), (("filter", name),), "count") for name in filters]
        counts.sort(key=lambda count: evaluate(count).number == size)
        # With `--samples`, or a fractional limit, the stored count can be off although the hash shows every row there.
        whole = rows.origin is not None and rows.origin.intact
        stored = defined(stored, counts[:1], certain=not whole)
        return stored if stored.definition else None

    def _leaves(self, group: str, above: tuple[str, ...] = ()) -> list[str]:
        if group not in self._subtasks or group in above:
            return [group]
        return [leaf for member in self._subtasks[group] for leaf in self._leaves(member, (*above, group))]

    def _group_values(self, group: str) -> Iterator[StoredValue]:
        scores, leaves = self._results.scores(group), self._leaves(group)
        for (metric, name), number in scores.items():
            if metric.endswith(_STDERR) or not is_number(number):
                continue
            tasks = [task for task in leaves if (metric, name) in self._of_task.get(task, ())]
            size = sum(self._size(task) or 0 for task in tasks)
            parts = tuple(value for task in tasks for value in self._of_task[task].values())
            mean = replace(self._stored(group, metric, name, number, size), parts=parts)
            known = {task: self._of_task[task][metric, name].definition for task in tasks}
            means = {task: found for task, found in known.items() if found and found.where and found.reducer == "mean"}
            whole = bool(means) and len(means) == len(tasks)
            if means:
                pooled = self._pool(group, metric, name, means, len(tasks))
                # Whether the group was weighted by size is not stored. Groups of groups can mix the two.
                flat = leaves == self._subtasks[group]
                mean = defined(mean, [pooled, replace(pooled, per="task")] * whole, certain=flat)
            yield mean
            if is_number(error := scores.get((metric + _STDERR, name))):
                stored = replace(self._stored(group, metric + _STDERR, name, error, size), parts=parts)
                yield defined(
                    stored, _group_errors(mean.location, list(means.values())) if whole else (), certain=False
                )

    def _pool(self, group: str, metric: str, name: str, means: Mapping[str, Quantity], tasks: int) -> Quantity:
        title = "/".join(level for _, level in self._stored(group, metric, name, 0, None).labels)
        title += f" ({len(means)} of {tasks} tasks)" * (len(means) < tasks)
        self.pooled.append(pooled_rows(Location(self._results.path), title, metric, means))
        return Quantity(self.pooled[-1].table, Measure(metric))


def _definitions(mean: Quantity, *, of_error: bool) -> Iterator[Quantity]:
    column = mean.table.columns[mean.measure.field]
    if column.numeric:
        yield replace(mean, reducer="sem") if of_error else mean
    if of_error:  # that of any other aggregate is bootstrapped
        return
    if column.numeric:
        yield replace(mean, reducer="median_high")
    if formula := _OVER_THE_CORPUS.get(column.name):
        try:
            with np.errstate(all="ignore"):
                number = formula([column.values[row] for row in mean.table.rows(mean.where).tolist()])
        except (
            TypeError,
            ValueError,
            LookupError,
            AttributeError,
            ArithmeticError,
        ):  # a task's own metric of that name
            return
        yield worked_out(mean.location, f"{column.name} over all items", number)


def _group_errors(location: Location, means: Sequence[Quantity]) -> Iterator[Quantity]:
    """A group's error is pooled within its tasks, so it is smaller than that of all its rows together."""
    found = [evaluate(replace(mean, reducer="sem")) for mean in means]
    errors, sizes = np.array([value.number for value in found]), np.array([value.n or 0 for value in found])
    if sizes.min() > 1:
        variance = ((sizes - 1) * sizes * errors**2).sum() / (sizes.sum() - len(sizes))
        yield worked_out(location, "standard error pooled within tasks", math.sqrt(variance / sizes.sum()))
        yield worked_out(location, "standard error of the mean of tasks", math.sqrt((errors**2).sum()) / len(sizes))
