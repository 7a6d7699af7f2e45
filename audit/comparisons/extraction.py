"""How often a harness found no answer in a response, and so scored it as wrong."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from audit import spelling
from audit.comparisons.pairing import UnpairableError, pair
from audit.comparisons.tasks import task_name
from audit.evidence.column import Indexes
from audit.evidence.findings import Finding, Related
from audit.evidence.location import Location
from audit.evidence.run import Run
from audit.stats.counts import Count, fisher
from audit.stats.intervals import ALPHA

_FIELD = "extraction_failed"
_MANY = 0.1
_AT_LEAST = 5


@dataclass(frozen=True, eq=False)
class _Failures:
    run: Run
    name: str
    rows: Indexes

    @property
    def count(self) -> Count:
        return Count(len(self.rows), len(self.run.rows))

    @property
    def share(self) -> float:
        return len(self.rows) / len(self.run.rows)

    @property
    def first(self) -> Location:
        return self.run.table.locate(self.rows[0], _FIELD)

    def score(self, rows: Indexes) -> str:
        return spelling.figure(float(np.nanmean(self.run.table.column(self.run.outcomes[0]).numbers[rows])))

    def __str__(self) -> str:
        return f"{len(self.rows)}/{len(self.run.rows)} in {self.name}"


def failed_extractions(runs: Mapping[Run, str]) -> Iterator[Finding]:
    """One finding for the tasks on which the arms failed unequally, and one for others on which many failed."""
    by_task = defaultdict(list)
    for run, name in runs.items():
        if run.source.origin and run.outcomes and _FIELD in run.table.columns:
            failed = run.rows[run.table.columns[_FIELD].numbers[run.rows] == 1]
            by_task[task_name(run, ["filter"])].append(_Failures(run, name, failed))
    ends = [(min(arms, key=lambda arm: arm.share), max(arms, key=lambda arm: arm.share)) for arms in by_task.values()]
    ends = sorted((two for two in ends if len(two[1].rows) >= _AT_LEAST), key=lambda two: two[0].share - two[1].share)
    unequal = [(least, most) for least, most in ends if fisher(least.count, most.count) < ALPHA]
    many = [most for least, most in ends if (least, most) not in unequal and most.share >= _MANY]
    if unequal:
        (least, most), *others = unequal
        yield Finding(
            f"{most.run.outcomes[0]} goes from {least.score(least.run.rows)} in {least.name} to "
            f"{most.score(most.run.rows)} in {most.name}, while failed extractions rise from {len(least.rows)} "
            f"{f'of {len(least.run.rows)} ' * (len(least.run.rows) != len(most.run.rows))}to {len(most.rows)} of "
            f"{len(most.run.rows)}",
            most.first,
            subject="unequal failed extractions",
            notes=("no answer was found in these responses, so they score 0", *_where_both_answered(least, most)),
            related=tuple(Related(high.first, f"{high}, against {low}") for low, high in others),
        )
    if many:
        many.sort(key=lambda arm: -arm.share)
        yield Finding(
            f"no answer could be extracted from many responses: {spelling.listed(many, 4)}",
            many[0].first,
            subject="failed extractions",
            notes=("they score 0, so the score measures the answer's format as well as its content",),
            related=tuple(Related(arm.first, str(arm)) for arm in many[1:]),
        )


def _where_both_answered(one: _Failures, other: _Failures) -> Iterator[str]:
    try:
        pairing = pair(one.run, other.run)
    except UnpairableError:
        return
    ours, theirs = (side.first_rows[pairing.shared] for side in (pairing.baseline, pairing.treatment))
    both = ~np.isin(ours, one.rows) & ~np.isin(theirs, other.rows)
    if both.any():
        scores = f"{one.score(ours[both])} and {other.score(theirs[both])}"
        yield f"on the {spelling.counted(int(both.sum()), 'item')} that both answered, the scores are {scores}"
