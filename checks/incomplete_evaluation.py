from collections.abc import Iterator

import numpy as np

from audit import Dossier, Finding, Related, Run, define_check, spelling


@define_check("incomplete-evaluation", "warning")
def incomplete_evaluation(dossier: Dossier) -> Iterator[Finding]:
    """A harness's score covers only some of the task's items.

    A limit takes the first items, and data sets are often sorted by subject or difficulty, so they are no sample of
    the whole. A sample that ends in an error has no score and leaves the denominator, which raises the rate if the
    hard ones fail. SWE-bench instances that were not submitted count as failures on its leaderboard.

    Before: 3 of 10 samples errored, and the log says 0.857, which is 6 of the other 7.

    After: run the errored samples again, or report 6 of 10. Drop the limit, or shuffle before it applies.
    """
    runs = {run: name for run, name in dossier.contrasts.runs.items() if run.source.origin and run.outcomes}
    for subject, describe in (("errored samples", _errored), ("part of the items", _partial)):
        # The filters of one task share their items.
        found = {place.location: place for run, name in reversed(runs.items()) for place in describe(run, name)}
        if found:
            first, *others = reversed(found.values())
            also = f"; the same holds for {spelling.counted(len(others), 'other run')}" * bool(others)
            yield Finding(first.note + also, first.location, subject=subject, related=tuple(others))


def _scores(run: Run) -> tuple[int, str, float]:
    """How many rows have a score, their mean in words, and their sum."""
    values = run.table.column(run.outcomes[0]).numbers[run.rows]
    scored, total = int(np.isfinite(values).sum()), float(np.nansum(values))
    return scored, f"{run.outcomes[0]} is {spelling.figure(total / max(scored, 1))}", total


def _errored(run: Run, name: str) -> Iterator[Related]:
    if "errored" not in run.table.columns:
        return
    unscored = np.isnan(run.table.column(run.outcomes[0]).numbers[run.rows])
    lost = run.rows[unscored & (run.table.columns["errored"].numbers[run.rows] == 1)]
    if len(lost):
        scored, mean, total = _scores(run)
        yield Related(
            run.table.locate(lost[0], "errored"),
            f"{len(lost)} of {len(run.rows)} samples of {name} errored and left the denominator: {mean} over the "
            f"{scored} scored, and {spelling.figure(total / (scored + len(lost)))} if the errors count as wrong",
        )


def _partial(run: Run, name: str) -> Iterator[Related]:
    whole, limit, shuffled = (run.settings.get(key) for key in ("items_available", "item_limit", "shuffled"))
    if whole is None or type(whole.value) is not int or (shuffled and shuffled.value):
        return
    if limit is None:
        scored, mean, total = _scores(run)
        if scored < whole.value:
            over_all = f"{spelling.figure(total / whole.value)} over all {whole.value:,}"
            yield Related(whole.location, f"in {name}, {mean} over the {scored:,} items submitted, and {over_all}")
        return
    items = len(np.unique(run.table.grouped(run.roles.key).codes[run.rows]))
    if limit.value != "none" and items < whole.value:
        yield Related(
            whole.location,
            f"{name} holds {items:,} of the task's {whole.value:,} items, under a limit that takes the first ones",
        )
