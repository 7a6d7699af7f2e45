"""The values of all sources, searchable by a printed number."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from audit.evidence.column import Floats, Indexes
from audit.evidence.evaluate import Value
from audit.evidence.statement import Printed
from audit.linking.arrays import Mask, sort_unique
from audit.linking.index.batch import Kind, SourceBatch
from audit.reports.mention import NumberMention, is_rate_of_fraction

_EXACT_TOLERANCE = 1e-6
_ROUNDED_RATE_TOLERANCE = 5e-3
"""A rate that was stored with two decimals still determines its count, unless the total is large."""


class ValueIndex:
    def __init__(self, batches: Sequence[SourceBatch], metrics: Indexes) -> None:
        self.numbers: Floats = np.concatenate([np.zeros(0), *(batch.numbers for batch in batches)])
        self.sizes: Indexes = np.concatenate([np.zeros(0, np.intp), *(batch.sizes for batch in batches)])
        self.kinds: Indexes = np.concatenate([np.zeros(0, np.intp), *(batch.kinds for batch in batches)])
        self._stated_numbers: Floats = np.concatenate([np.zeros(0), *(batch.stated_numbers for batch in batches)])
        self.finite_sources: Indexes = np.flatnonzero(np.isfinite(self.numbers))
        # A stored 0.68 is 0.68% if its name says so, or if other values of its metric are above 1.
        exceeds_one = np.bincount(metrics, np.abs(self.numbers) > 1) > 0
        self._may_be_percentage = (exceeds_one.take(metrics) | (self.kinds & Kind.PERCENT > 0)) & (
            self.kinds & (Kind.SIZE | Kind.RATE) == 0
        )
        self._agreeing_cache: dict[object, Indexes] = {}

    def get_value(self, source: int, mention: NumberMention | None = None) -> Value:
        """Beside a fraction, a count of successes is returned as a rate. A percentage is returned as a share."""
        number, size, kind = self.numbers.item(source), self.sizes.item(source), self.kinds.item(source)
        if mention and mention.total and (kind & Kind.TALLY or number > 1) and not kind & Kind.PERCENT:
            total = size if size >= max(1, number) else mention.total
            return Value(number / total, total, binary=True)
        is_percentage = mention and mention.first.unit == "percent" and self._may_be_percentage[source]
        if is_percentage and kind & Kind.PERCENT and abs(number) <= 100:
            return Value(number / 100, size or None)
        return Value(number, size or None, bool(kind & Kind.RATE))

    def has_kind(self, kinds: Indexes | int, sources: Indexes) -> Mask:
        return self.kinds.take(sources) & kinds > 0

    def find_equal(self, number: float) -> Indexes:
        values, sources = self._sorted_by_value
        start, end = values.searchsorted((number - 1e-9, number + 1e-9))
        return np.sort(sources[start:end])

    def find_agreeing(self, mention: NumberMention) -> Indexes:
        """Return the sorted sources that a literal of `mention` agrees with, by their rows or by their summary."""
        key = tuple(
            [(literal.text, literal.unit, literal.bound, literal.role, literal.scales) for literal in mention.literals]
        )
        if key not in self._agreeing_cache:
            matches, restated = [], self._restated_sources
            for literal in _select_deciding_literals(mention):
                nearby = np.concatenate(list(self._search_nearby(literal)))
                matches.append(nearby[self._test_agreement(literal, mention.total, nearby, self.numbers)])
                if len(restated):
                    matches.append(
                        restated[self._test_agreement(literal, mention.total, restated, self._stated_numbers)]
                    )
            self._agreeing_cache[key] = sort_unique(np.concatenate(matches))
        return self._agreeing_cache[key]

    def test_sources(self, mention: NumberMention, sources: Indexes) -> Mask:
        agreeing = self.find_agreeing(mention)
        if not len(agreeing):
            return np.zeros(len(sources), np.bool_)
        return np.asarray(agreeing.take(agreeing.searchsorted(sources), mode="clip") == sources)

    def confirm_literal(self, literal: Printed, mention: NumberMention, source: int) -> bool:
        """Return whether one literal agrees with the rows, or with a summary that only rounds them."""
        sources = np.array([source])
        if len(mention.literals) == 1 and self.numbers[source] == self._stated_numbers[source]:
            return bool(self.test_sources(mention, sources)[0])
        if self._test_agreement(literal, mention.total, sources, self.numbers)[0]:
            return True
        if literal.total or self.kinds[source] & Kind.DISPUTED:
            return False
        return bool(self._test_agreement(literal, mention.total, sources, self._stated_numbers)[0])

    @cached_property
    def _restated_sources(self) -> Indexes:
        with np.errstate(invalid="ignore"):  # a mean of infinite values
            differs = np.abs(self.numbers - self._stated_numbers) > 1e-9
        return np.flatnonzero((differs | (self.kinds & Kind.DISPUTED > 0)) & np.isfinite(self.numbers))

    @cached_property
    def _sorted_by_value(self) -> tuple[Floats, Indexes]:
        sources = self.finite_sources.take(self.numbers.take(self.finite_sources).argsort())
        return self.numbers.take(sources), sources

    @cached_property
    def _sorted_by_success_count(self) -> tuple[Floats, Indexes]:
        rates = self.finite_sources[self.has_kind(Kind.RATE, self.finite_sources)]
        counts = self.numbers[rates] * self.sizes[rates]
        order = counts.argsort()
        return counts[order], rates[order]

    def _search_nearby(self, literal: Printed) -> Iterator[Indexes]:
        by_value = self._sorted_by_value
        if literal.total:
            rate = literal.number / literal.total
            searches = [(by_value, literal.number, _EXACT_TOLERANCE), (by_value, rate, _ROUNDED_RATE_TOLERANCE)]
        else:
            tolerance = _get_tolerance(literal)
            searches = [
                (by_value, number / scale, tolerance / scale)
                for number in _list_signed_numbers(literal)
                for scale in (1, 100, 0.01, *literal.scales)
            ]
        if literal.unit == "integer":
            searches.append((self._sorted_by_success_count, literal.number, _EXACT_TOLERANCE))
        for (values, sources), target, tolerance in searches:
            start, end = values.searchsorted((target - tolerance * 1.01, target + tolerance * 1.01))
            yield sources[start:end]

    def _test_agreement(self, literal: Printed, total: int | None, sources: Indexes, values: Floats) -> Mask:
        numbers, sizes, kinds = values[sources], self.sizes[sources], self.kinds[sources]
        are_rates = kinds & Kind.RATE > 0
        if total:  # beside a total, a tally is a count of successes
            are_tallies = (kinds & Kind.TALLY > 0) & ((sizes == total) | (sizes == 0) | (kinds & Kind.DISPUTED > 0))
            numbers = np.where(
                are_tallies, numbers / total, np.where(kinds & (Kind.TALLY | Kind.SIZE), np.nan, numbers)
            )
        if literal.total:
            are_exact = are_rates & ((values is self.numbers) | (kinds & Kind.DISPUTED == 0))
            tolerances = np.where(are_exact, _EXACT_TOLERANCE, min(0.25, literal.total * _ROUNDED_RATE_TOLERANCE))
            is_close = np.abs(numbers * literal.total - literal.number) <= tolerances
            return np.asarray(is_close & ((sizes == total) | ~are_exact))
        if len(_list_signed_numbers(literal)) > 1:
            numbers = np.abs(numbers)

        def test_scale(scale: float) -> Mask:
            return np.asarray(np.abs(numbers * scale - literal.number) <= _get_tolerance(literal))

        if literal.unit == "percent":
            return test_scale(100) | (test_scale(1) & self._may_be_percentage[sources])
        if literal.unit == "integer":
            agrees = test_scale(1) & ((np.abs(numbers) > 1) | (numbers == literal.number))
            agrees |= are_rates & (np.abs(numbers * sizes - literal.number) < _EXACT_TOLERANCE)
            if 10 <= literal.number <= 100:
                agrees |= test_scale(100) & (kinds & (Kind.TALLY | Kind.SIZE) == 0)
        else:
            agrees = test_scale(1) | (test_scale(0.01) & (kinds & Kind.PERCENT > 0))
            if literal.decimals < 3 or abs(literal.number) > 1:
                agrees |= test_scale(100)
        for scale in literal.scales:
            agrees |= test_scale(scale)
        return np.asarray(agrees)


def get_incompatible_kinds(mention: NumberMention) -> int:
    """Return the kinds of source that the unit of `mention` rules out."""
    if mention.total:
        return Kind.SIZE | Kind.AMOUNT
    return {"percent": Kind.SIZE | Kind.TALLY | Kind.AMOUNT, "plain": int(Kind.SIZE)}.get(mention.first.unit, 0)


def _list_signed_numbers(literal: Printed) -> tuple[float, ...]:
    """In `dropped by 3.2 points` the sign is in the words."""
    is_unsigned_difference = literal.role == "difference" and literal.text[0] not in "+-−–"
    return (literal.number, -literal.number) if is_unsigned_difference else (literal.number,)


def _select_deciding_literals(mention: NumberMention) -> list[Printed]:
    """Where a rate and a fraction are consistent, the fraction is the more precise."""
    rate, *fractions = sorted(mention.literals, key=lambda literal: literal.total or 0)
    return fractions if fractions and is_rate_of_fraction(rate, fractions[0]) else mention.literals


def _get_tolerance(literal: Printed) -> float:
    return literal.tolerance * (2 if literal.bound == "~" else 1)
