"""The table of tasks in `audit compare`."""

from collections.abc import Iterator

from audit.comparisons.tasks import TaskRow, TaskTable
from audit.render.text.layout import table
from audit.spelling import figure, p_text, span
from audit.stats.intervals import ALPHA

_FLAGS = {"errored": "errored samples", "extraction_failed": "failed extractions"}


def task_lines(tasks: TaskTable) -> Iterator[str]:
    rows = [
        [
            *(row.name, row.comparison.treatment.metric, str(paired.n)),
            *(figure(paired.baseline.mean()), figure(paired.treatment.mean()), figure(paired.difference, signed=True)),
            span(paired.best_interval),
            *(p_text(p_value).removeprefix("p").removeprefix("=") for p_value in (paired.p_value, adjusted)),
            ", ".join(_remarks(row)),
        ]
        for row, adjusted in zip(tasks.rows, tasks.adjusted, strict=True)
        for paired in [row.paired]
    ]
    header = ["task", "metric", "n", "baseline", "treatment", "difference", "95% interval", "p", "Holm", "also differs"]
    yield from table(header, rows, right=(2, 3, 4, 5, 7, 8))
    established = sum(adjusted < ALPHA for adjusted in tasks.adjusted)
    yield from ("", f"  Differences established after Holm's correction: {established} of {len(rows)}.")


def _remarks(row: TaskRow) -> Iterator[str]:
    yield from dict.fromkeys(mismatch.aspect for mismatch in row.comparison.mismatches)
    yield from ["items"] * (len(row.paired.pairing.shared) < row.paired.pairing.size)
    for flag, name in _FLAGS.items():
        if (counts := row.counts(flag)) and counts[0] != counts[1]:
            yield f"{name} {counts[0]} → {counts[1]}"
