"""The sentences in which notes give figures."""

from audit.comparisons.analysis import Paired, Unpaired
from audit.comparisons.arm import Arm
from audit.comparisons.comparison import Comparison
from audit.evidence.statement import Statement
from audit.spelling import counted, figure, p_text, span
from audit.stats.intervals import ALPHA, mean_interval, wilson
from audit.wording import evidence, score


def is_resolved(comparison: Comparison) -> bool:
    return comparison.analysis is not None and comparison.analysis.p_value < ALPHA


def ranked(comparison: Comparison) -> tuple[str, str]:
    """The names of the arm that is ahead and of the one behind."""
    names = f"`{comparison.treatment.name}`", f"`{comparison.baseline.name}`"
    return names if comparison.difference >= 0 else (names[1], names[0])


def _on_metric(comparison: Comparison) -> str:
    """Nothing where the arms are two fields, whose names then say what was measured."""
    baseline, treatment = comparison.baseline, comparison.treatment
    shared = [f"`{field}={level}`" for field, level in treatment.labels if (field, level) in baseline.labels]
    metric = f" on `{treatment.metric}`" * (treatment.metric == baseline.metric)
    return metric + f" at {', '.join(shared)}" * bool(shared)


def scores(comparison: Comparison) -> str:
    baseline, treatment = comparison.baseline, comparison.treatment
    against = f"against {score(baseline)} for `{baseline.name}`"
    return f"`{treatment.name}` scores {score(treatment)}{_on_metric(comparison)}, {against}"


def _interval_agrees(analysis: Paired | Unpaired) -> bool:
    low, high = analysis.best_interval
    return (low <= 0 <= high) == (analysis.p_value >= ALPHA)


def compared(comparison: Comparison) -> str:
    """Both scores, their difference, its interval and its test."""
    analysis = comparison.analysis
    text = f"{scores(comparison)}: a difference of {figure(comparison.difference, signed=True)}"
    if analysis is None:
        return f"{text}. These figures come with neither paired rows nor counts, so it was not tested."
    items = f" over {counted(analysis.n, 'paired item')}" if isinstance(analysis, Paired) else ""
    caveat = "" if _interval_agrees(analysis) else " The interval is approximate, so the conclusion follows the test."
    return f"{text}{items} (95% interval {span(analysis.best_interval)}; {evidence(analysis)}).{caveat}"


def claimable(comparison: Comparison) -> str:
    """What a write-up can say of a comparison, as a sentence without its full stop."""
    analysis = comparison.analysis
    if analysis is None:
        return scores(comparison)
    verdict = "significant" if is_resolved(comparison) else "unresolved"
    interval = f"95% interval {span(analysis.best_interval)}; " * _interval_agrees(analysis)
    test = f"{p_text(analysis.p_value)} by {analysis.test}"
    size = figure(analysis.difference, signed=True)
    return f"{scores(comparison)}; the difference of {size} is {verdict} ({interval}{test})"


def with_counts(statement: Statement, arm: Arm) -> str:
    """What the evidence gives for a number, with its counts and interval where it has any."""
    assert statement.value is not None
    if count := arm.count:
        interval = span(wilson(count.successes, count.n), signed=False)
        return f"{count.successes}/{count.n} = {figure(count.rate)} (95% Wilson interval {interval})"
    units = next(arm.units(), None) if statement.value.number == arm.value.number else None
    text = f"{statement.value.number:.6g}"
    if units is None:
        return text
    return f"{text} (mean of {len(units):,}, 95% interval {span(mean_interval(units), signed=False)})"
