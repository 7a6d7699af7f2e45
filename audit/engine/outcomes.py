"""The plain records that a check's result is made of: each condition's score."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from audit.comparisons.tasks import task_name
from audit.comparisons.training import is_training_data
from audit.engine.dossier import Dossier
from audit.evidence import names
from audit.evidence.column import Floats
from audit.evidence.evaluate import combine, row_values
from audit.evidence.quantity import Measure, Quantity
from audit.evidence.run import Run
from audit.stats.intervals import mean_interval

_MOST_METRICS = 8
_ABOUT_THE_ITEM = names.vocabulary("meta metadata info audit")
_DATA_WORDS = names.vocabulary("data dataset datasets tasks test val valid validation dev")


@dataclass(frozen=True)
class Outcome:
    path: Path
    condition: str
    metric: str
    n: int
    """Items. Several samples of one item count once, as their mean."""
    mean: float
    interval: tuple[float, float]
    key: tuple[str, ...]
    main: bool
    """Whether this is the metric that the write-up quotes most, or failing that the likeliest one."""
    task: str = ""
    """In a harness's output, what the condition was run on."""


def outcomes_of(dossier: Dossier) -> Iterator[Outcome]:
    sources = [claim.source for claim in dossier.claims if claim.agrees]
    quoted = Counter(s.measure for s in sources if isinstance(s, Quantity) and s.reducer == "mean")
    cited = {source.table for source in sources if isinstance(source, Quantity)}
    pooled = [Run(rows.labels[0][1], rows) for file in dossier.experiment.files for rows in file.pooled]
    for run in (*dossier.experiment.runs, *pooled):
        if run.table not in cited and _is_data_set(run, dossier.experiment.relative(run.path)):
            continue
        measures = [
            Measure(field)
            for field in run.outcomes
            if run.table.column(field).kind != "integer" or run.table.column(field).binary
        ]
        measures += [measure for measure in quoted if measure.field in run.outcomes and measure not in measures]
        measures.sort(key=lambda measure: -quoted[measure])
        for position, measure in enumerate(measures[:_MOST_METRICS]):
            if len(values := _item_values(run, measure)):
                mean, interval = float(values.mean()), mean_interval(values)
                how = run.roles.key, not position, task_name(run, ["filter", "split"]) if run.source.origin else ""
                yield Outcome(run.path, run.condition, str(measure), len(values), mean, interval, *how)


def _is_data_set(run: Run, path: str) -> bool:
    """Tasks and training examples have flags too, which describe the item and not an attempt at it."""
    own = [field for field in run.outcomes if not _ABOUT_THE_ITEM.intersection(names.split_words(field)[:1])]
    scored = any(names.SUCCESS.intersection(names.split_words(field)) for field in own)
    if scored or run.source.origin:
        return False
    tasks = not own or run.roles.gold or any(names.plain(field) in names.INPUTS for field in run.table.fields)
    filed_as_data = _DATA_WORDS.intersection(names.split_words(path))
    return is_training_data(path) or bool(tasks and filed_as_data and not run.roles.response)


def _item_values(run: Run, measure: Measure) -> Floats:
    values = row_values(run.table, measure)[run.rows]
    if run.roles.key:
        items = run.table.grouped(run.roles.key)
        values = combine(values, items.codes[run.rows], len(items), measure.over or "mean")
    return values[np.isfinite(values)]
