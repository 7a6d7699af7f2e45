"""Judges the intervals and p-values that a write-up states, against stored ones or against the rows."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from audit.comparisons import language
from audit.comparisons.analysis import Paired, Unpaired
from audit.comparisons.arm import Arm
from audit.comparisons.comparison import Comparison
from audit.comparisons.methods import (
    OTHER_METHOD,
    Method,
    intervals_of_difference,
    intervals_of_mean,
    named_families,
    names_other_method,
    resampling_slack,
    tests,
)
from audit.comparisons.recognition import Occurrence
from audit.comparisons.sentences import Mention, Sentence
from audit.comparisons.shelf import Shelf
from audit.evidence import names
from audit.evidence.evaluate import Value
from audit.evidence.levels import LinkEvidence
from audit.evidence.quantity import Measure, Quantity
from audit.evidence.statement import Printed, Source, Statement
from audit.evidence.stored import StoredValue
from audit.reports.formatting import format_like
from audit.spelling import p_text
from audit.stats.intervals import Interval, wilson
from audit.vocabulary.tokenization import tokenize_label

_WORDS_TO_OWNER = 6
_STORED_REASON = "the stored value"
_MIN_ITEM_COUNT = 10
"""Fewer rows than this are more probably seeds, folds or summaries than items."""
_MIN_VERIFIED_PER_MISMATCH = 3
_MAX_OUTCOME_COUNT = 12
_MAX_INFERRED_ITEM_COUNT = 10_000
_HALF_WIDTH_RATIO_RANGE = (0.6, 2.5)
"""The half-width of a stratified, clustered, BCa or 90% interval, relative to that of a usual one."""
_MAX_ASYMMETRY = 1.6
_INTERVAL = re.compile(r"\bCIs?\b|confidence|interval|wilson|bootstrap|95\s?%", re.IGNORECASE)
_NAMED_INTERVAL = re.compile(r"(?<![a-z])CIs?(?![a-z])|interval|wilson|bootstrap|95\s?%\s?[\[(:]", re.IGNORECASE)
_REPETITION_TOKENS = names.vocabulary("seed fold run repeat replicate")
_SPREAD = re.compile(r"\b(?:range|min|max|IQR|quartile)", re.IGNORECASE)
_EXACT = re.compile(r"\bexact\b(?![- ]match)", re.IGNORECASE)
_ONE_SIDED = re.compile(r"one[- ](?:sided|tailed)", re.IGNORECASE)
_TWO_SIDED = re.compile(r"two[- ](?:sided|tailed)", re.IGNORECASE)


class _Estimate(NamedTuple):
    """A number that a stated interval may belong to, and the ways to work that interval out."""

    centre: float
    methods: list[Method[Interval]]
    source: Source
    baseline: Source | None = None
    has_independent_items: bool = True
    """Whether the rows are at least `_MIN_ITEM_COUNT` items of one run, as the usual methods assume."""
    sign: int = 1

    def ends(self, method: Method[Interval]) -> Interval:
        low, high = sorted(self.sign * end for end in method.figure())
        return low, high


def judge_statistics(sentence: Sentence, nearby: Sequence[Occurrence], shelf: Shelf) -> Iterator[Statement]:
    """The statistics in a sentence that had no verdict and now have one. `nearby` is its paragraph so far."""
    for mention, following in zip_longest(sentence.mentions, sentence.mentions[1:]):
        printed = mention.printed
        if sentence.is_p_value(mention):
            if mention.statement.verdict == "unchecked" and not mention.statement.severity:
                yield from _p_value(sentence, mention, _owner(sentence, mention), nearby, shelf)
        elif following and (printed.role, following.printed.role) == ("low", "high"):
            ends, owner = (mention, following), _owner(sentence, mention)
            unchecked = {end.statement.location for end in ends if end.statement.verdict == "unchecked"}
            if unchecked:
                judged = _judge_interval(sentence, ends, owner, nearby, shelf)
                yield from (end for end in judged if end.location in unchecked)


def withdraw_systematic_mismatches(statistics: Sequence[Statement]) -> list[Statement]:
    """Return `statistics` without the recomputed mismatches of each document in which they are common.

    Many mismatches of one kind show that the authors used another method. Two reduce errors to warnings.
    """

    def get_group(statement: Statement) -> tuple[Path, bool]:
        return statement.location.path, statement.printed.role in ("low", "high")

    def get_identity(statement: Statement) -> tuple[object, ...]:
        return statement.source, statement.baseline

    recomputed = [statement for statement in statistics if statement.reason != _STORED_REASON]
    mismatched: dict[tuple[Path, bool], set[object]] = defaultdict(set)
    verified: dict[tuple[Path, bool], set[object]] = defaultdict(set)
    for statement in recomputed:
        (mismatched if statement.severity else verified)[get_group(statement)].add(get_identity(statement))
    results = []
    for statement in statistics:
        group = get_group(statement)
        mismatch_count, verified_count = len(mismatched[group]), len(verified[group] - mismatched[group])
        is_common = mismatch_count >= 2 and _MIN_VERIFIED_PER_MISMATCH * mismatch_count > verified_count
        if not (is_common and statement.link and statement.right and statement.reason != _STORED_REASON):
            results.append(statement)
        elif mismatch_count == 2:
            results.append(statement.as_mismatch(statement.right, replace(statement.link, neighbors_agree=False)))
    return results


def _is_interval(sentence: Sentence, low: Mention) -> bool:
    """As opposed to a range of values."""
    clause = _clause(sentence, low)
    return bool(_INTERVAL.search(f"{clause} {sentence.surroundings}")) and not _SPREAD.search(clause)


def _owner(sentence: Sentence, mention: Mention) -> Mention | None:
    """The number that a statistic qualifies. In a column of its own, it is the number to its left."""
    about = mention.statement.about
    if about or not sentence.cells:
        owner = next((m for m in sentence.mentions if any(s.printed == about for s in m.literals)), None)
        between = sentence.between(owner, mention) if owner else ""
        aside = between.count("(") > between.count(")")
        cut_off = language.CLAUSE_END.search(between.rpartition("(")[0] if aside else between)
        return None if cut_off or len(re.findall(r"[^\W\d]{3,}", between)) > _WORDS_TO_OWNER else owner
    earlier = [m for m in sentence.mentions if m.span.end <= mention.span.start]
    return next((m for m in reversed(earlier) if m.printed.role in ("value", "difference")), None)


def _clause(sentence: Sentence, mention: Mention) -> str:
    start, end = (edge - sentence.span.start for edge in mention.span)
    return f"{language.clause_around(sentence.document[sentence.span], start, end)} {sentence.heading(mention)}"


def _stored(sentence: Sentence, owner: Mention, role: str, shelf: Shelf) -> StoredValue | None:
    """The statistic that is stored beside a number, unless the text says that its own is of another kind."""
    clause = _clause(sentence, owner)
    stored = shelf.statistics.beside(owner.statement, role, set(tokenize_label(clause)))
    name = " ".join(stored.keys[-2:]).replace("_", " ") if stored else ""
    ours, theirs = named_families(clause), named_families(name)
    other_side = _TWO_SIDED.search(clause) and _ONE_SIDED.search(name)
    other_kind = (ours and theirs and not ours & theirs) or (
        OTHER_METHOD.search(clause) and not OTHER_METHOD.search(name)
    )
    return None if other_side or other_kind else stored


def _judge_against_stored(
    statement: Statement, stored: StoredValue, assess_link: Callable[[], LinkEvidence]
) -> Iterator[Statement]:
    judged = replace(statement, source=stored, value=Value(stored.number), depth="summary", reason=_STORED_REASON)
    if _holds(statement.printed, stored.number):
        yield replace(judged, verdict="verified")
    else:
        yield from _report_mismatch(judged, assess_link())


def _report_mismatch(statement: Statement, link: LinkEvidence) -> Iterator[Statement]:
    """Yield `statement` as a mismatch with its `value`, unless `link` is too weak to report one."""
    assert statement.value is not None
    printed, number = statement.printed, statement.value.number
    if printed.role in ("low", "high"):
        is_percent = printed.unit == "percent" or (abs(printed.number) > 1 >= abs(number))
        expected_text = format_like(printed, number * (100 if is_percent else 1))
    else:
        expected_text = f"{number:.3g}"
    is_last_digit_error = not printed.bound and _holds(
        printed, number, printed.tolerance * 2.02 / _get_scale(printed, number)
    )
    mismatch = statement.as_mismatch(expected_text, replace(link, is_last_digit_error=is_last_digit_error))
    if mismatch.severity:
        yield mismatch


def _get_scale(printed: Printed, number: float) -> int:
    """Return the factor, 1 or 100, under which `number` is closest to `printed`."""
    return min(_scales(printed), key=lambda scale: abs(number * scale - printed.number))


def _is_verified(mention: Mention | None) -> bool:
    return mention is not None and mention.statement.verdict == "verified"


def _is_informative(printed: Printed) -> bool:
    """Return whether agreement with `printed` is improbable by coincidence. 0, 1, 100% and bounds are not."""
    return printed.digits >= 2 and not printed.bound


def _is_estimate_of(owner: Mention | None, statistic: StoredValue, shelf: Shelf) -> bool:
    """Return whether the record of `statistic` stores the value that `owner` prints."""
    return owner is not None and any(
        owner.printed.reads_as(number) or _holds(owner.printed, number)
        for estimate in shelf.statistics.list_estimates(statistic)
        for number in (estimate.number, -estimate.number)
    )


def _holds(printed: Printed, number: float, slack: float = 0) -> bool:
    if printed.bound == "<":
        return number - slack <= printed.number
    if printed.bound == ">":
        return number + slack >= printed.number
    slack += 0.3 * printed.number * (printed.bound == "~")
    return any(abs(number * scale - printed.number) <= printed.tolerance + slack * scale for scale in _scales(printed))


def _scales(printed: Printed) -> tuple[int, ...]:
    return (100,) if printed.unit == "percent" else (1,) if printed.role in ("p", "value") else (1, 100)


def _allowed[Figure](
    methods: list[Method[Figure]], sentence: Sentence, mention: Mention
) -> tuple[list[Method[Figure]], bool]:
    """The methods that the nearest text names, and whether it names any; otherwise all of them."""
    for text in (_clause(sentence, mention), sentence.text, sentence.surroundings):
        if named := named_families(text):
            if chosen := [method for method in methods if method.family in named]:
                return chosen, True
            if text is not sentence.surroundings:
                return [], True
    return methods, False


def _find_occurrence(
    sentence: Sentence, mention: Mention, owner: Mention | None, nearby: Sequence[Occurrence]
) -> Occurrence | None:
    """Return the comparison that ends just before a statistic, is the only one in its row, or is quoted by it."""
    nearby = list(filter(_is_plain, nearby))
    own = [occurrence for occurrence in nearby if occurrence.sentence is sentence]
    if sentence.cells:
        candidates = [occurrence for occurrence in own if owner in occurrence.mentions]
        # In a row with the values of several metrics, a statistic may be of any of them.
        values = [value for value in sentence.values if value.printed.unit != "integer"]
        candidates = candidates or [occurrence for occurrence in own if len(values) <= 2]
    elif owner is None or owner.printed.role in ("difference", "ratio"):
        candidates = [found for found in own if owner in found.mentions or _leads_to(found, owner or mention)]
    else:
        candidates = [found for found in own if owner in found.mentions] or [
            found for found in nearby if owner.printed.text in [m.printed.text for m in found.mentions]
        ]
    return candidates[0] if len({occurrence.comparison for occurrence in candidates}) == 1 else None


def _is_comparison_verified(comparison: Comparison, nearby: Sequence[Occurrence]) -> bool:
    """Return whether the paragraph quotes `comparison` by numbers that agree with its arms, one of them verified."""
    arm_paths = {comparison.baseline.path, comparison.treatment.path}
    return any(
        occurrence.comparison is comparison
        and any(map(_is_verified, occurrence.mentions))
        and all(
            statement.agrees and statement.source and statement.source.location.path in arm_paths
            for statement in (mention.statement for mention in occurrence.mentions)
        )
        for occurrence in nearby
    )


def _has_independent_items(comparison: Comparison) -> bool:
    if comparison.paired is None:
        return True
    return comparison.paired.n >= _MIN_ITEM_COUNT and not any(
        map(_pools_seeds, (comparison.baseline, comparison.treatment))
    )


def _pools_seeds(arm: Arm) -> bool:
    """Return whether `arm` is a mean over several seeds or folds, which may be the unit of the authors' statistic."""
    run = arm.run
    return run is not None and any(
        len(np.unique(run.table.column(field).codes[run.rows])) > 1
        for field in dict.fromkeys((*run.roles.samples, *run.roles.labels))
        if _REPETITION_TOKENS.intersection(names.split_words(field))
    )


def _is_plain(found: Occurrence) -> bool:
    """After a wrong number, or the ends of a longer series, a statistic may be of something else."""
    inside = [m for m in found.sentence.values if found.span.start <= m.span.start < found.span.end]
    return len(inside) <= 2 and all(not mention.statement.severity for mention in found.mentions)


def _leads_to(found: Occurrence, later: Mention) -> bool:
    between = found.sentence.document.text[found.span.end : later.span.start]
    return found.span.end <= later.span.start and not language.breaks_off(between)


def _p_value(
    sentence: Sentence, mention: Mention, owner: Mention | None, nearby: Sequence[Occurrence], shelf: Shelf
) -> Iterator[Statement]:
    if owner and (stored := _stored(sentence, owner, "p", shelf)):
        assess_link = partial(_assess_stored_p_link, sentence, mention, owner, stored, shelf)
        yield from _judge_against_stored(mention.statement, stored, assess_link)
        return
    occurrence, said = _find_occurrence(sentence, mention, owner, nearby), f"{sentence.text} {sentence.surroundings}"
    if occurrence is None or OTHER_METHOD.search(said):
        return
    comparison = occurrence.comparison
    methods, named = _tests_that_count(comparison, sentence, mention)
    if not methods:
        return
    printed, sources = mention.printed, (comparison.treatment.source, comparison.baseline.source)
    judged = replace(
        mention.statement, source=sources[0], baseline=sources[1], depth="rows" if comparison.paired else "summary"
    )
    halves = _ONE_SIDED.search(said) or not (_TWO_SIDED.search(said) or (named and printed.bound == "<"))
    variants = [(method, share) for share in ((1, 0.5) if halves else (1,)) for method in methods]
    for method, share in sorted(variants, key=lambda variant: variant[0].resampled):
        p_value = method.figure() * share
        if _holds(printed, p_value, resampling_slack(p_value) if method.resampled else 0):
            # Among many variants with a tolerance each, one fits too easily for that to verify the number.
            if named or not method.resampled:
                reason = method.name + (", one-sided" if share < 1 else "")
                yield replace(judged, value=Value(p_value), reason=reason, verdict="verified")
            return
    fisher = [f"{method.name} gives {p_text(method.figure())}" for method in methods[1:] if method.family == "fisher"]
    judged = replace(judged, value=Value(methods[0].figure()), reason=methods[0].name, notes=tuple(fisher[:1]))
    # A test that is not named may be clustered or adjusted, which raises p, or a rank test of real values.
    is_test_known = named or (
        comparison.paired is not None and comparison.paired.binary and printed.number < methods[0].figure()
    )
    has_alternative = (
        names_other_method(sentence.document.text, "p")
        or _matches_other_p_value(printed, comparison, nearby)
        or (_is_informative(printed) and any(_holds(printed, p.number) for p in shelf.statistics.list_p_values()))
    )
    link = LinkEvidence(
        is_probable=is_test_known and _has_independent_items(comparison) and not has_alternative,
        labels_accounted_for=named and not any(method.resampled for method in methods),
        neighbors_agree=_is_comparison_verified(comparison, nearby),
        has_alternative=has_alternative,
    )
    yield from _report_mismatch(judged, link)


def _matches_other_p_value(printed: Printed, comparison: Comparison, nearby: Sequence[Occurrence]) -> bool:
    """Return whether `printed` is the p-value of another comparison in the paragraph, or of another outcome field."""
    if not _is_informative(printed):
        return False
    others = [found.comparison.analysis for found in nearby if found.comparison is not comparison]
    if paired := comparison.paired:
        baseline, treatment = paired.pairing.baseline.run, paired.pairing.treatment.run
        fields = [field for field in baseline.outcomes if field in treatment.outcomes]
        measures = [Measure(field) for field in fields if field != paired.measures[0].field][:_MAX_OUTCOME_COUNT]
        others += [Paired.of(paired.pairing, measure, measure) for measure in measures]
    return any(_holds(printed, other.p_value) for other in others if other and (isinstance(other, Unpaired) or other.n))


def _assess_stored_p_link(
    sentence: Sentence, mention: Mention, owner: Mention, stored: StoredValue, shelf: Shelf
) -> LinkEvidence:
    printed = mention.printed
    matching = [other for other in shelf.statistics.list_p_values() if _holds(printed, other.number)]
    is_other_record = any(_is_estimate_of(owner, other, shelf) for other in matching)
    is_other_variant = any(_holds(printed, min(1, stored.number * factor)) for factor in (0.5, 2)) or (
        printed.number > stored.number and names_other_method(sentence.document.text, "p")
    )
    return LinkEvidence(
        is_probable=not (is_other_record or is_other_variant),
        labels_accounted_for=_is_informative(owner.printed),
        neighbors_agree=_is_verified(owner),
        has_alternative=is_other_record or is_other_variant or (_is_informative(printed) and bool(matching)),
    )


def _tests_that_count(comparison: Comparison, sentence: Sentence, mention: Mention) -> tuple[list[Method[float]], bool]:
    methods, named = _allowed(list(tests(comparison)), sentence, mention)
    exact = [method for method in methods if method.exact]
    if named:
        return exact if exact and _EXACT.search(_clause(sentence, mention)) else methods, True
    if comparison.paired is None:  # the authors may have had the pairs that are not stored
        return [], False
    return exact if comparison.paired.few_discordant else methods, False


def _judge_interval(
    sentence: Sentence, ends: tuple[Mention, Mention], owner: Mention | None, nearby: Sequence[Occurrence], shelf: Shelf
) -> Iterator[Statement]:
    is_interval = _is_interval(sentence, ends[0])
    if (is_interval or ends[0].statement.about) and (stored := _find_stored_interval(sentence, ends, owner, shelf)):
        assess_link = partial(_assess_stored_interval_link, ends, owner, stored, shelf)
        for end, value in zip(ends, stored, strict=True):
            yield from _judge_against_stored(end.statement, value, assess_link)
    elif is_interval and owner and not OTHER_METHOD.search(f"{sentence.text} {sentence.surroundings}"):
        recomputed = list(_recompute_interval(sentence, ends, owner, nearby, shelf))
        if recomputed and not any(statement.severity for statement in recomputed):
            yield from recomputed
        else:
            named = list(_compare_with_named_interval(sentence, ends, owner, shelf))
            yield from named or recomputed or _check_full_range_interval(ends, owner)


def _check_full_range_interval(ends: tuple[Mention, Mention], owner: Mention) -> Iterator[Statement]:
    """Yield a mismatch for the interval 0% to 100% around a rate that only `_MIN_ITEM_COUNT` or more items give."""
    printed = owner.printed
    is_full_range = (ends[0].printed.number, ends[1].printed.number, ends[1].printed.unit) == (0, 100, "percent")
    if not (is_full_range and printed.unit == "percent" and printed.role == "value" and 0 < printed.number < 100):
        return
    rate = printed.number / 100
    item_count = next((n for n in range(1, _MAX_INFERRED_ITEM_COUNT) if printed.reads_as(round(rate * n) / n)), 0)
    if item_count < _MIN_ITEM_COUNT:
        return
    reason = f"Wilson's interval for {item_count} items, the fewest that give {printed.text},"
    for end, number in zip(ends, wilson(round(rate * item_count), item_count), strict=True):
        statement = replace(end.statement, source=None, baseline=None, depth=None, value=Value(number), reason=reason)
        yield from _report_mismatch(statement, LinkEvidence(is_probable=True))


def _compare_with_named_interval(
    sentence: Sentence, ends: tuple[Mention, Mention], owner: Mention, shelf: Shelf
) -> Iterator[Statement]:
    """Yield a mismatch if `ends` resemble no interval that is stored with the value and the metric of `owner`."""
    tokens = set(tokenize_label(sentence.text))
    candidates = shelf.statistics.find_named_intervals(owner.printed, tokens) if owner.printed.decimals else []
    if not candidates or _list_matching_intervals(ends, shelf):
        return
    if any(_is_variant_of(ends, (low.number, high.number), estimate.number) for estimate, low, high in candidates):
        return
    _, *stored = max(
        candidates, key=lambda entry: len(tokens.intersection(tokenize_label(str(entry[0].location.path))))
    )
    for end, value in zip(ends, stored, strict=True):
        judged = _judge_against_stored(end.statement, value, lambda: LinkEvidence(is_probable=True))
        yield from (statement for statement in judged if statement.severity)


def _find_stored_interval(
    sentence: Sentence, ends: tuple[Mention, Mention], owner: Mention | None, shelf: Shelf
) -> tuple[StoredValue, StoredValue] | None:
    """Return the stored interval that one informative end agrees with, or else the one stored beside `owner`."""
    for index, end in enumerate(ends):
        source, other = end.statement.source, shelf.statistics.other_end(end.statement)
        if other and isinstance(source, StoredValue) and _surrounds(ends, other.number):
            interval = (other, source) if index else (source, other)
            if _is_estimate_of(owner, source, shelf) or _is_informative(end.printed):
                return interval
    if owner is None or not _is_interval(sentence, ends[0]):
        return None
    low, high = (_stored(sentence, owner, role, shelf) for role in ("low", "high"))
    return (low, high) if low and high else None


def _list_matching_intervals(ends: tuple[Mention, Mention], shelf: Shelf) -> list[StoredValue]:
    """Return the lower end of each stored interval that has both `ends`, with either sign."""
    if not any(_is_informative(end.printed) for end in ends):
        return []
    return [
        low
        for low, high in shelf.statistics.intervals
        for numbers in ((low.number, high.number), (-high.number, -low.number))
        if _holds(ends[0].printed, numbers[0]) and _holds(ends[1].printed, numbers[1])
    ]


def _assess_stored_interval_link(
    ends: tuple[Mention, Mention], owner: Mention | None, stored: tuple[StoredValue, StoredValue], shelf: Shelf
) -> LinkEvidence:
    matching = _list_matching_intervals(ends, shelf)
    is_owner_stored = _is_estimate_of(owner, stored[0], shelf)
    is_other_record = any(not is_owner_stored or _is_estimate_of(owner, low, shelf) for low in matching)
    agreeing_ends = [end for end, value in zip(ends, stored, strict=True) if _holds(end.printed, value.number)]
    # Without its estimate, one end alone links the interval, and needs three digits to do so.
    is_linked = is_owner_stored or any(end.printed.digits >= 3 for end in agreeing_ends)
    return LinkEvidence(
        is_probable=is_linked and not is_other_record,
        labels_accounted_for=is_owner_stored and any(map(_is_verified, (owner, *agreeing_ends))),
        neighbors_agree=any(_is_informative(end.printed) for end in agreeing_ends),
        has_alternative=bool(matching),
    )


def _recompute_interval(
    sentence: Sentence, ends: tuple[Mention, Mention], owner: Mention, nearby: Sequence[Occurrence], shelf: Shelf
) -> Iterator[Statement]:
    occurrence = _find_occurrence(sentence, ends[0], owner, nearby)
    estimates = [*_as_value(owner, shelf), *(_as_difference(owner, occurrence.comparison) if occurrence else ())]
    estimates = [estimate for estimate in estimates if _surrounds(ends, estimate.centre)]
    candidates = [(e, method) for e in estimates for method in _allowed(e.methods, sentence, ends[0])[0]]
    if not candidates:
        return
    fitting = next(((e, method) for e, method in candidates if _fits(ends, e.ends(method), method)), None)
    estimate, method = fitting or candidates[0]
    link = None if fitting else _assess_recomputed_interval_link(sentence, ends, owner, estimate, shelf)
    if link and not link.is_probable:
        return
    for end, number in zip(ends, estimate.ends(method), strict=True):
        statement = replace(end.statement, source=estimate.source, baseline=estimate.baseline, depth="rows")
        statement = replace(statement, value=Value(number), reason=method.name)
        if link is None or _holds(end.printed, number):
            yield replace(statement, verdict="verified")
        else:
            yield from _report_mismatch(statement, link)


def _assess_recomputed_interval_link(
    sentence: Sentence, ends: tuple[Mention, Mention], owner: Mention, estimate: _Estimate, shelf: Shelf
) -> LinkEvidence:
    methods, is_named = _allowed(estimate.methods, sentence, ends[0])
    # "Bootstrap" names a family, of which only the percentile bootstrap over items is reproduced.
    is_method_known = is_named and all(method.family != "bootstrap" for method in methods)
    is_other_method = not is_method_known and (
        names_other_method(sentence.document.text, "interval")
        or any(
            _is_variant_of(ends, estimate.ends(method), estimate.centre, method.slack) for method in estimate.methods
        )
    )
    is_stored = bool(_list_matching_intervals(ends, shelf))
    context = f"{sentence.text} {sentence.surroundings if sentence.cells else ''}"
    scale = _get_scale(ends[1].printed, estimate.centre)
    contains_estimate = ends[0].printed.number <= estimate.centre * scale <= ends[1].printed.number
    is_interval_of_estimate = bool(_NAMED_INTERVAL.search(context)) and (contains_estimate or is_method_known)
    fits_usual_method = any(_fits(ends, estimate.ends(method), method) for method in estimate.methods)
    return LinkEvidence(
        is_probable=is_interval_of_estimate and estimate.has_independent_items and not (is_other_method or is_stored),
        labels_accounted_for=is_method_known and _is_informative(owner.printed),
        neighbors_agree=_is_verified(owner),
        has_alternative=is_other_method or is_stored or fits_usual_method,
    )


def _is_variant_of(ends: tuple[Mention, Mention], interval: Interval, centre: float, noise: float = 0) -> bool:
    """Return whether `ends` are `interval` widened or narrowed about `centre`, as clustering or strata would do.

    `noise` is the Monte Carlo error of each end of `interval`.
    """
    scale = _get_scale(ends[1].printed, interval[1])
    min_ratio, max_ratio, noise_ratio = -math.inf, math.inf, 0.0
    for end, number, sign in zip(ends, interval, (-1, 1), strict=True):
        if (half_width := sign * (number - centre)) <= 0:
            continue
        stated = end.printed.number / scale
        ratio, error = sign * (stated - centre) / half_width, end.printed.tolerance / scale / half_width
        min_ratio, noise_ratio = max(min_ratio, ratio - error), max(noise_ratio, noise / half_width)
        if stated != (sign > 0):  # an end that is clipped at 0 or 1 may stand for any wider one
            max_ratio = min(max_ratio, ratio + error)
    is_symmetric = min_ratio - noise_ratio <= _MAX_ASYMMETRY * max_ratio
    return is_symmetric and max_ratio >= _HALF_WIDTH_RATIO_RANGE[0] and min_ratio <= _HALF_WIDTH_RATIO_RANGE[1]


def _as_value(owner: Mention, shelf: Shelf) -> Iterator[_Estimate]:
    source, value = owner.source, owner.statement.value
    if owner.statement.agrees and isinstance(source, Quantity) and source.reducer == "mean" and value:
        arm = shelf.arm(source, "")
        units = list(arm.units())
        methods = [method for values in units for method in intervals_of_mean(values)]
        has_items = all(len(values) >= _MIN_ITEM_COUNT for values in units) and not _pools_seeds(arm)
        yield _Estimate(value.number, methods, source, has_independent_items=has_items)


def _as_difference(owner: Mention, comparison: Comparison) -> Iterator[_Estimate]:
    """An interval after two values, or after their difference, may be that of the difference, either way round."""
    paired, printed = comparison.paired, owner.printed
    if paired is None or printed.role == "ratio":
        return
    methods, sources = (
        list(intervals_of_difference(comparison, paired)),
        (comparison.treatment.source, comparison.baseline.source),
    )
    for sign in (1, -1):
        if printed.role != "difference" or _holds(printed, sign * paired.difference, printed.tolerance / 100):
            has_items = _has_independent_items(comparison)
            yield _Estimate(sign * paired.difference, methods, sources[sign < 0], sources[sign > 0], has_items, sign)


def _surrounds(ends: tuple[Mention, Mention], centre: float) -> bool:
    """An interval that is far from a number is not that number's."""
    low, high = (end.printed.number for end in ends)
    margin = (high - low) / 2
    return any(low - margin <= centre * scale <= high + margin for scale in _scales(ends[1].printed))


def _fits(ends: tuple[Mention, Mention], numbers: Interval, method: Method[Interval]) -> bool:
    """An end that lies outside 0–1 is often printed as 0 or 1."""
    return all(
        _holds(end.printed, number, method.slack + 1e-4) or _holds(end.printed, min(1, max(0, number)))
        for end, number in zip(ends, numbers, strict=True)
    )
