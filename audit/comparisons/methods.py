"""What each usual method gives for a comparison or a rate, and which methods a text names."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from audit.comparisons.analysis import Paired
from audit.comparisons.comparison import Comparison
from audit.evidence.column import Floats
from audit.stats import variants
from audit.stats.counts import Count, fisher, newcombe
from audit.stats.discordant import mcnemar, tango
from audit.stats.intervals import Interval, is_binary, student, wilson
from audit.stats.resampling import bootstrap, bootstrap_means

_FAMILIES = {
    "mcnemar": r"mcnemar|sign[- ]test",
    "fisher": r"fisher",
    "proportions": r"chi[- ]?squared?|χ|\bz[- ]test|two[- ]proportion",
    "t": r"\bt[- ](?:test|interval)|welch|student",
    "bootstrap": r"bootstrap",
    "permutation": r"permutation|sign[- ]flip|randomi[sz]ation",
    "wilson": r"wilson|newcombe|tango|score interval",
    "exact": r"clopper|exact (?:binomial )?(?:95% )?(?:CI|interval)",
    "normal": r"\bwald\b|normal approx",
    "agresti": r"agresti",
    "jeffreys": r"jeffreys",
}
OTHER_METHOD = re.compile(
    r"wilcoxon|whitney|binomial test|regression|anova|bayes|credible|holm|bonferroni|\bFDR\b|adjusted|corrected for|"
    r"cluster|hierarchical|stratified|jackknife|(?:family|group|seed|task)[- ]level|"
    r"\bBCa\b|bias[- ]corrected|studenti[sz]ed|bootstrap[- ]t\b|(?:block|basic|wild|grouped|nested)[- ]bootstrap|"
    r"benjamini|[sš]id[aá]k|tukey|delong|kruskal|friedman|cochran|spearman|pearson(?!['’]?s? chi)(?<!clopper.pearson)|"
    r"kendall|mixed[- ](?:effects?|model)|posterior|design effect|"
    r"(?:across|over) (?:\w+ ){0,2}(?:seeds|runs|families|groups|folds|repeats|repetitions|trials|splits)|"
    r"\b(?:50|68|80|90|99)\s?% (?:\w+ ){0,2}(?:CIs?|interval|confidence)",
    re.IGNORECASE,
)
"""A statistic that was worked out in one of these ways cannot be judged here."""

_STATISTIC_TERMS = {
    "interval": re.compile(r"\bCIs?\b|interval|bootstrap|resampl|error bars?", re.IGNORECASE),
    "p": re.compile(r"\bp[- ]?val|\bp\s*[=<]|significan|\btests? (?:is|are|pairs?|uses?)\b|mcnemar", re.IGNORECASE),
}
_SENTENCE_BOUNDARY = re.compile(r"[.!?]\s+(?=[^\sa-z])|\n\s*\n")
_THEIR_RESAMPLES = 1000


@dataclass(frozen=True)
class Method[Figure]:
    name: str
    family: str
    figure: Callable[[], Figure]
    exact: bool = False
    slack: float = 0.0
    """For an interval: how far another run of a resampling method may land from ours."""
    resampled: bool = False


def named_families(text: str) -> set[str]:
    named = {family for family, pattern in _FAMILIES.items() if re.search(pattern, text, re.IGNORECASE)}
    return named - {"proportions"} if "mcnemar" in named else named


@lru_cache(maxsize=4)
def names_other_method(document_text: str, statistic: Literal["interval", "p"]) -> bool:
    """Return whether any sentence of `document_text` attributes `statistic` to a method that is not reproduced."""
    sentences = (" ".join(sentence.split()) for sentence in _SENTENCE_BOUNDARY.split(document_text))
    return any(_STATISTIC_TERMS[statistic].search(text) and OTHER_METHOD.search(text) for text in sentences)


def resampling_slack(p_value: float) -> float:
    """Three standard errors of a p-value from 1,000 resamples, and the one that is often added to the count."""
    return 3 * math.sqrt(max(p_value * (1 - p_value), 1e-4) * 2 / _THEIR_RESAMPLES) + 2 / _THEIR_RESAMPLES


def tests(comparison: Comparison) -> Iterator[Method[float]]:
    """Two-sided tests, ours first."""
    if paired := comparison.paired:
        yield from _paired_tests(paired)
    if counts := comparison.unpaired:
        arms = counts.baseline, counts.treatment
        yield Method("Fisher's exact test", "fisher", lambda: fisher(*arms), exact=True)
        yield Method("Fisher's doubled test", "fisher", lambda: min(1, 2 * fisher(*arms, one_sided=True)), exact=True)
        yield Method("the chi-square test", "proportions", lambda: variants.two_proportions(*arms, corrected=False))
        yield Method("Yates's chi-square test", "proportions", lambda: variants.two_proportions(*arms, corrected=True))


def _paired_tests(paired: Paired) -> Iterator[Method[float]]:
    tally = paired.wins, paired.losses
    if paired.binary:
        yield Method("exact McNemar", "mcnemar", lambda: paired.p_value, exact=True)
        yield Method("McNemar's chi-square", "mcnemar", lambda: variants.mcnemar_chi_square(*tally, corrected=False))
        yield Method("corrected McNemar", "mcnemar", lambda: variants.mcnemar_chi_square(*tally, corrected=True))
        yield Method("mid-p McNemar", "mcnemar", lambda: variants.mcnemar_mid_p(*tally))
    yield Method("the sign-flip test", "permutation", lambda: paired.p_value, exact=True)
    yield Method("a sampled sign-flip test", "permutation", lambda: paired.p_value, resampled=True)
    yield Method("the sign test", "mcnemar", lambda: mcnemar(*tally), exact=True)
    yield Method("the paired bootstrap", "bootstrap", lambda: _bootstrap_p(paired, ties=True), resampled=True)
    yield Method("the paired bootstrap", "bootstrap", lambda: _bootstrap_p(paired, ties=False), resampled=True)
    yield Method("the shifted bootstrap", "bootstrap", lambda: _shifted_bootstrap_p(paired), resampled=True)
    yield Method("the paired t-test", "t", lambda: variants.t_test(paired.differences))
    yield Method("Welch's t-test", "t", lambda: variants.t_test(paired.baseline, paired.treatment))
    yield Method("Student's t-test", "t", lambda: variants.compute_pooled_t_p_value(paired.baseline, paired.treatment))


def _bootstrap_p(paired: Paired, *, ties: bool) -> float:
    means = bootstrap_means(paired.differences) * math.copysign(1, paired.difference)
    return min(1.0, 2 * float(np.mean(means <= (1e-12 if ties else -1e-12))))


def _shifted_bootstrap_p(paired: Paired) -> float:
    shifted = bootstrap_means(paired.differences) - paired.difference
    return float(np.mean(np.abs(shifted) >= abs(paired.difference) - 1e-12))


def intervals_of_mean(values: Floats) -> Iterator[Method[Interval]]:
    if is_binary(values):
        count = Count(int(values.sum()), len(values))
        yield Method("Wilson's interval", "wilson", lambda: wilson(*count))
    yield from _of_any_mean(values)
    if is_binary(values):
        yield Method("the Agresti-Coull interval", "agresti", lambda: variants.agresti_coull(count))
        yield Method("the Clopper-Pearson interval", "exact", lambda: variants.clopper_pearson(count))
        yield Method("the Jeffreys interval", "jeffreys", lambda: variants.jeffreys(count))


def intervals_of_difference(comparison: Comparison, paired: Paired) -> Iterator[Method[Interval]]:
    yield from _of_any_mean(paired.differences)
    variance = float(paired.baseline.var() + paired.treatment.var())
    yield Method("the unpaired normal interval", "normal", lambda: variants.wald(paired.difference, variance, paired.n))
    if paired.binary:
        yield Method("Tango's interval", "wilson", lambda: tango(paired.wins, paired.losses, paired.n))
    if counts := comparison.unpaired:
        yield Method("Newcombe's interval", "wilson", lambda: newcombe(counts.baseline, counts.treatment))


def _of_any_mean(values: Floats) -> Iterator[Method[Interval]]:
    mean, variance, n = float(values.mean()), float(values.var()), len(values)
    # The ends of 1,000 resamples vary by about 0.09 standard errors; with whole outcomes, by a whole item too.
    slack = 0.3 * math.sqrt(variance / n) + bool((values == values.round()).all()) / n
    yield Method("the bootstrap", "bootstrap", lambda: bootstrap(values), slack=slack)
    yield Method("the normal interval", "normal", lambda: variants.wald(mean, variance, n))
    yield Method("the normal interval", "normal", lambda: variants.wald(mean, variance, max(1, n - 1)))
    yield Method("Student's interval", "t", lambda: student(values))
