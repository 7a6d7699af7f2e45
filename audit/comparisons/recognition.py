"""Finds the comparisons that a write-up makes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from audit.comparisons import language
from audit.comparisons.arm import Arm
from audit.comparisons.comparison import Assertion, Comparison
from audit.comparisons.declared import Design
from audit.comparisons.identity import Identity, sounds_like_base
from audit.comparisons.naming import Scoreboard
from audit.comparisons.pair_linker import PairLinker
from audit.comparisons.sentences import Mention, Sentence
from audit.comparisons.shelf import Shelf
from audit.evidence.evaluate import evaluate
from audit.evidence.statement import Printed, Source
from audit.evidence.stored import StoredValue
from audit.linking.inferred_links import InferredLinks
from audit.reports.document import Span
from audit.stats.intervals import ALPHA
from audit.vocabulary.tokenization import tokenize_label
from audit.vocabulary.word_lists import GENERIC_TOKENS

_FARTHEST = 160
"""The most characters between two numbers that are compared."""


@dataclass(frozen=True)
class Occurrence:
    """One place where a comparison is made."""

    sentence: Sentence
    span: Span
    mentions: tuple[Mention, ...]
    """Its two values, its difference, or nothing where it only names the conditions."""
    comparison: Comparison


class _Found(NamedTuple):
    span: Span
    mentions: tuple[Mention, ...]
    baseline: Source
    treatment: Source


class Recogniser:
    def __init__(self, shelf: Shelf, design: Design, links: InferredLinks | None) -> None:
        self._shelf, self._design = shelf, design
        self._comparisons: dict[frozenset[Source], Comparison] = {}
        self._pair_linker = PairLinker(shelf, links, self._comparisons)

    @property
    def comparisons(self) -> list[Comparison]:
        """Each once, however often it is made."""
        return list(self._comparisons.values())

    def read(self, sentence: Sentence, scoreboard: Scoreboard) -> list[Occurrence]:
        occurrences: list[Occurrence] = []
        for found in [*self._pairs(sentence), *self._differences(sentence)] or _by_name(sentence, scoreboard):
            arms = self._arms(found.baseline, found.treatment)
            fresh = Comparison(*arms, [], factors=self._design.factors_between(*arms))
            if _sets_conditions_against_each_other(fresh):
                comparison = self._comparisons.setdefault(frozenset(arm.source for arm in arms), fresh)
                if not any(earlier.comparison is comparison for earlier in occurrences):
                    comparison.assertions.append(_assertion(sentence, found.span, arms[1]))
                occurrences.append(Occurrence(sentence, found.span, found.mentions, comparison))
        return occurrences

    def read_verdict(self, sentence: Sentence, earlier: Sequence[Occurrence]) -> list[Occurrence]:
        """A sentence such as "The gain is significant (p=0.01)", straight after one that makes one comparison."""
        before = {found.comparison for found in earlier if found.sentence.span.end == sentence.span.start}
        opening = language.REFERS_BACK.match(sentence.document.text, *sentence.span)
        if opening is None or len(before) != 1 or sentence.values:
            return []
        comparison, span = before.pop(), Span(sentence.span.start, sentence.span.start + 1)
        comparison.assertions.append(_assertion(sentence, span, comparison.treatment))
        return [Occurrence(sentence, span, (), comparison)]

    def _arms(self, baseline: Source, treatment: Source) -> tuple[Arm, Arm]:
        if baseline.location.path not in self._shelf.files:
            assert isinstance(baseline, StoredValue) and isinstance(treatment, StoredValue)
            return Arm(baseline.keys[0], baseline, {}), Arm(treatment.keys[0], treatment, {})
        ours, theirs = self._shelf.arms(baseline, treatment)
        return (theirs, ours) if sounds_like_base(theirs.name) and not sounds_like_base(ours.name) else (ours, theirs)

    def _pairs(self, sentence: Sentence) -> Iterator[_Found]:
        for first, second, treatment_first in list(_set_against_each_other(sentence)) or _tested_in_row(sentence):
            if sources := self._pair_linker.link_pair(first, second) or self._bare_counts(first, second):
                baseline, treatment = sources[::-1] if treatment_first else sources
                yield _Found(Span(first.span.start, second.span.end), (first, second), baseline, treatment)

    def _bare_counts(self, one: Mention, other: Mention) -> tuple[Source, Source] | None:
        """Where no rows are stored at all, two printed fractions are the only counts that there are."""
        printed = one.printed, other.printed
        if self._shelf.runs or not printed[0].total or printed[0].total != printed[1].total:
            return None
        ours, theirs = (
            StoredValue(side.location, side.number / (side.total or 1), (side.text, "rate"), counts=(side.total or 1,))
            for side in printed
        )
        return ours, theirs

    def _differences(self, sentence: Sentence) -> Iterator[_Found]:
        for mention in (mention for mention in sentence.mentions if mention.statement.agrees):
            baseline, treatment = mention.statement.baseline, mention.statement.source
            if baseline and treatment and self._shelf.are_conditions(baseline, treatment):
                yield _Found(mention.span, (mention,), baseline, treatment)


def _by_name(sentence: Sentence, scoreboard: Scoreboard) -> list[_Found]:
    """`A beats B`, with no number but their difference or its statistics."""
    text, span = sentence.document.text, sentence.span
    verb = language.BEATING.search(text, *span)
    if verb is None or sentence.cells or sentence.values:
        return []
    subject = language.CLAUSE_END.split(text[span.start : verb.start()])[-1]
    sources = scoreboard.compared(subject, language.CLAUSE_END.split(text[verb.end() : span.end])[0])
    if sources is None:
        return []
    gap = evaluate(sources[1]).number - evaluate(sources[0]).number
    stated = [mention.printed for mention in sentence.mentions if mention.printed.role == "difference"]
    return [_Found(Span(*verb.span()), (), *sources)] if all(printed.reads_as(gap) for printed in stated) else []


def _tested_in_row(sentence: Sentence) -> list[tuple[Mention, Mention, bool]]:
    """The two values of a table's row that also holds a p-value."""
    values = [mention for mention in sentence.values if mention.printed.unit != "integer"]
    tested = sentence.cells and len(values) == 2 and any(map(sentence.is_p_value, sentence.mentions))
    return [(values[0], values[1], False)] if tested else []


def _set_against_each_other(sentence: Sentence) -> Iterator[tuple[Mention, Mention, bool]]:
    """Neighbouring values with a comparing word between them. Of `A → B → C` it is the two ends."""
    values = sentence.values
    chain: list[Mention] = []
    for one, other in pairwise(values):
        between, before = sentence.between(one, other), sentence.document.text[sentence.span.start : one.span.start]
        if len(between) > _FARTHEST or sentence.cell(one) != sentence.cell(other) or language.breaks_off(between):
            continue
        if language.ARROW.search(between) and len(between.split()) <= 5:
            if chain and chain[-1] is not one:
                yield chain[0], chain[-1], False
                chain = []
            chain += [other] if chain else [one, other]
        elif (
            language.TO.search(between) and language.FROM.search(before[-60:]) and not language.FROM.search(between)
        ) or between.strip(" ()") == "to":
            yield one, other, False
        elif language.LEADING.search(between) or (
            len(values) == 2 and not sentence.cells and language.CLAIMING.search(before)
        ):
            yield one, other, True
    if chain:
        yield chain[0], chain[-1], False


def _assertion(sentence: Sentence, span: Span, treatment: Arm) -> Assertion:
    offset = sentence.span.start
    clause = language.clause_around(sentence.document[sentence.span], span.start - offset, span.end - offset)
    claimed = language.claims_difference(clause, sentence.text if sentence.cells else sentence.surroundings)
    if not sentence.cells and (end := language.find_end_of_aside(sentence.document[sentence.span], span.end - offset)):
        claimed &= bool(language.CLAIMING.search(sentence.document[sentence.span], 0, end))
    claimed &= not language.is_cost_metric(treatment.metric)
    later = (mention for mention in sentence.mentions if mention.span.start > span.start)
    p_value = next(filter(sentence.is_p_value, later), None)
    if p_value and (sentence.cells or p_value.printed.text in clause):  # it says how much is claimed, whatever the verb
        claimed = is_significant(p_value.printed)
    own = set(tokenize_label(treatment.name)) - GENERIC_TOKENS
    named = 2 * len(own.intersection(tokenize_label(clause))) > len(own)
    several = bool(language.JOINT.search(sentence.text))
    credited = named and bool(language.CREDITING.search(clause)) and not several
    line_end = sentence.document.text.find("\n", *span)
    location = sentence.document.locate(span.start, span.end if line_end < 0 else line_end)
    heading = next((heading for cell, heading in sentence.cells if cell.start <= span.start < cell.end), "")
    return Assertion(
        "report",
        location,
        f"{sentence.text} {heading}".strip(),
        claimed,
        credited,
        sentence.table,
        several,
        sentence.surroundings,
    )


def is_significant(p_value: Printed) -> bool:
    return p_value.number <= ALPHA if p_value.bound == "<" else p_value.number < ALPHA and p_value.bound != ">"


def _sets_conditions_against_each_other(comparison: Comparison) -> bool:
    """One model's scores on two different sets of items are a description of it, not a contest."""
    baseline, treatment = comparison.baseline, comparison.treatment
    if comparison.paired or not (baseline.run and treatment.run):
        return True
    other_weights = Identity.of(baseline.settings).differing(Identity.of(treatment.settings))
    return bool(other_weights) or sounds_like_base(baseline.name) != sounds_like_base(treatment.name)
