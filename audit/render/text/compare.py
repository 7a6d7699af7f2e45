"""The text of `audit compare`."""

from collections.abc import Iterator

from audit.comparisons.analysis import Groups, Paired
from audit.comparisons.comparison import Comparison
from audit.engine.compare import CompareResult
from audit.evidence.location import shown
from audit.render.text.findings import findings_lines
from audit.render.text.layout import table
from audit.render.text.tasks import task_lines
from audit.spelling import counted, figure, p_text, span
from audit.stats.discordant import FEW_DISCORDANT
from audit.stats.groups import MIN_GROUPS
from audit.stats.intervals import mean_interval
from audit.wording import across, evidence

_GROUPS_SHOWN = 40


def lines(result: CompareResult) -> Iterator[str]:
    comparison, paired = result.comparison, result.paired
    yield from _scores(comparison, paired)
    yield ""
    if result.tasks and len(result.tasks.rows) > 1:
        yield from (*task_lines(result.tasks), "")
    elif comparison.groups:
        yield from _groups(comparison.groups)
        yield ""
    if comparison.differences:
        yield "What differs"
        for difference in comparison.differences:
            reason = f", as {difference.reason}" if difference.reason else ""
            yield f"  {difference}: {difference.standing}{reason}"
        yield ""
    if result.skipped:
        yield from ("Left out", *(f"  {shown(entry.path)}: {entry.reason}" for entry in result.skipped), "")
    yield from findings_lines(result.findings)
    yield result.conclusion


def _scores(comparison: Comparison, paired: Paired) -> Iterator[str]:
    metrics = " and ".join(dict.fromkeys([comparison.baseline.metric, comparison.treatment.metric]))
    yield f"{metrics} on {counted(paired.n, 'item')}, {paired.pairing.method}"
    yield ""
    sides = ("baseline", comparison.baseline, paired.baseline), ("treatment", comparison.treatment, paired.treatment)
    rows = []
    for role, arm, values in sides:
        passed = f"{values.sum():.0f}/{paired.n}" if paired.binary else ""
        rows.append([role, arm.name, passed, figure(values.mean()), span(mean_interval(values), signed=False)])
    rows.append(["difference", "", "", figure(paired.difference, signed=True), span(paired.interval)])
    yield from table(["", "condition", "passed" * paired.binary, "mean", "95% interval"], rows, right=(2, 3))
    yield ""
    yield f"  {evidence(paired)}"
    if paired.few_discordant:
        instead = f"; Tango's score interval is {span(paired.score_interval)}" if paired.score_interval else ""
        yield f"  With under {FEW_DISCORDANT} discordant pairs the bootstrap interval covers too little{instead}."


def _groups(groups: Groups) -> Iterator[str]:
    ranked = sorted(groups.rows, key=lambda row: (-abs(row.treatment - row.baseline) * row.n, row.name))
    rows = [
        [
            *(row.name, str(row.n), figure(row.baseline), figure(row.treatment)),
            *(figure(row.treatment - row.baseline, signed=True), str(row.wins), str(row.losses)),
        ]
        for row in ranked[:_GROUPS_SHOWN]
    ]
    header = [groups.field, "n", "baseline", "treatment", "difference", "wins", "losses"]
    yield from table(header, rows, right=range(1, len(header)))
    if len(ranked) > _GROUPS_SHOWN:
        yield f"  and {len(ranked) - _GROUPS_SHOWN} more; --format json lists them all"
    yield ""
    if groups.testable:
        yield f"  Across {across(groups)}: {p_text(groups.p_value)} by sign-flip, 95% interval {span(groups.interval)}"
    elif groups.are_clusters:
        yield f"  A test across groups needs at least {MIN_GROUPS} of them."
    else:
        yield f"  The levels of {groups.field} were fixed by design, so there is no test across them."
    yield f"  Leaving out one {groups.field} at a time, the difference is {span(groups.leave_one_out)}"
