"""Finds the values that differ only in the seed of their file, directory or key."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from audit.evidence.evaluate import evaluate
from audit.evidence.experiment import Experiment
from audit.evidence.quantity import Measure, Quantity
from audit.evidence.run import runs_in
from audit.evidence.statement import Source
from audit.evidence.stored import ResultFile

SEED_PATTERN = re.compile(r"(?<![a-z])(seed[-_=]?|s|run[-_]?|trial[-_]?|fold[-_]?)\d+(?![a-z\d])", re.IGNORECASE)

_MAX_VALUES_PER_FILE = 500
_MAX_OUTCOMES = 3
_MAX_GROUP_LEVELS = 12


@lru_cache(maxsize=1 << 14)
def remove_seed(name: str) -> str:
    return SEED_PATTERN.sub("", name)


def group_by_seed(experiment: Experiment, files: list[ResultFile]) -> Iterator[tuple[str, list[list[Source]]]]:
    """Yield each file name without its seed, and the groups of two or more values that it holds across seeds."""
    families: dict[str, list[ResultFile]] = defaultdict(list)
    for file in files:
        families[remove_seed(experiment.format_source_path(file.path))].append(file)
    for name, family in families.items():
        groups: dict[object, list[Source]] = defaultdict(list)
        for file in family:
            for stored in file.values[:_MAX_VALUES_PER_FILE]:
                keys = tuple(map(remove_seed, stored.keys))
                if len(family) > 1 or keys != stored.keys:
                    groups[keys, stored.labels].append(stored)
            for quantity in _list_rates(file) if len(family) > 1 and not file.values else ():
                groups[quantity.measure, quantity.where].append(quantity)
        if pooled := [members for members in groups.values() if len(members) >= max(2, len(family))]:
            yield name, pooled


def _list_rates(file: ResultFile) -> Iterator[Quantity]:
    for run in runs_in(file):
        columns = [run.table.column(field) for field in run.roles.groups[:1]]
        filters = [((c.name, level),) for c in columns if len(c.levels) <= _MAX_GROUP_LEVELS for level in c.levels]
        for field in run.outcomes[:_MAX_OUTCOMES]:
            quantities = (Quantity(run.table, Measure(field), (*run.where, *where)) for where in ((), *filters))
            yield from (quantity for quantity in quantities if abs(evaluate(quantity).number) < 1e150)
