"""Turns a claim's link into a Statement for each of its literals."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Protocol

import numpy as np

from audit.evidence.evaluate import Value
from audit.evidence.levels import LinkBasis, LinkEvidence
from audit.evidence.location import Location
from audit.evidence.pooled import PooledValue
from audit.evidence.quantity import Quantity
from audit.evidence.statement import Depth, Printed, Source, Statement
from audit.evidence.stored import StoredValue
from audit.linking.decision.differences import agrees_with_operands, compute_derived_value
from audit.linking.decision.link import Link, LinkStatus
from audit.linking.index.values import ValueIndex
from audit.reports.formatting import format_expected_value
from audit.reports.mention import NumberMention

Backing = Callable[[Quantity], tuple[Depth, Location | None]]
"""Returns how deeply a quantity's rows were checked, and the location of a fault in them."""


class SourceSet(Protocol):
    values: ValueIndex

    def get_source(self, source: int) -> Source: ...


class StatementBuilder:
    def __init__(self, sources: SourceSet, summaries: Mapping[StoredValue, Statement], backing: Backing) -> None:
        self._sources, self._values, self._summaries, self._backing = sources, sources.values, summaries, backing
        self._disputed_summaries = [statement for statement in summaries.values() if statement.severity]

    def build_statements(
        self, mention: NumberMention, link: Link, cause: Location | None = None
    ) -> Iterator[Statement]:
        """`cause` is the wrong number that `mention` repeats. A wrong second literal is caused by the first."""
        for literal in mention.literals:
            statement = self._judge_literal(literal, mention, link)
            statement.about = mention.about.first if mention.about else None
            if statement.severity:
                statement.cause, cause = cause, cause or literal.location
            yield statement

    def get_deepest_source(self, source: int) -> Source:
        """Return the source, or the rows that it was recomputed from."""
        own = self._sources.get_source(source)
        summary = self._summaries.get(own) if isinstance(own, StoredValue) else None
        return summary.source if summary and summary.source else own

    def _judge_literal(self, literal: Printed, mention: NumberMention, link: Link) -> Statement:
        if link.source is None:
            return judge_unlinked_literal(literal, mention, link.reason)
        source, value = self.get_deepest_source(link.source), self._values.get_value(link.source, mention)
        depth, fault = self._get_backing(source)
        statement = Statement(
            literal, "verified", source, value=value, depth=depth, reason=link.reason, link=link.evidence
        )
        if link.baseline is None:
            agrees = self._values.confirm_literal(literal, mention, link.source)
        else:
            operands = self._values.numbers.item(link.source), self._values.numbers.item(link.baseline)
            value, agrees = Value(compute_derived_value(literal, *operands)), agrees_with_operands(literal, *operands)
            statement.baseline, statement.value = self.get_deepest_source(link.baseline), value
        if fault := fault or (None if agrees else self._find_disputed_summary(literal, source)):
            reason = "it rests on evidence that is itself contradicted"
            return replace(statement, verdict="unchecked", depth=None, reason=reason, cause=fault)
        if agrees and link.status is LinkStatus.AMBIGUOUS:
            return replace(statement, verdict="unchecked", depth=None, tentative=True)
        if agrees:
            return statement
        # Without evidence of a mismatch, only the other literal of the mention agrees.
        evidence = link.evidence or (LinkEvidence(basis=LinkBasis.ARITHMETIC) if mention.is_inconsistent else None)
        if evidence is None or link.status is LinkStatus.AMBIGUOUS:
            return judge_unlinked_literal(literal, mention, "differs from the number beside it, which matches a source")
        expected_text = format_expected_value(literal, value)
        if not evidence.is_last_digit_error and statement.is_last_digit_error(expected_text):
            evidence = replace(evidence, is_last_digit_error=True)
        mismatch = statement.as_mismatch(expected_text, evidence)
        if mismatch.verdict == "unchecked":
            mismatch.reason = f"probably wrong: {mismatch.evidence} gives {expected_text}"
        return mismatch

    def _get_backing(self, source: Source) -> tuple[Depth, Location | None]:
        if isinstance(source, Quantity):
            return self._backing(source)
        if not isinstance(source, PooledValue):
            return "summary", None
        if isinstance(source.members[0], Quantity):
            faults = (self._get_backing(member)[1] for member in source.members)
            return "rows", next(filter(None, faults), None)
        summaries = (self._summaries.get(member) for member in source.members if isinstance(member, StoredValue))
        return "summary", next((summary.location for summary in summaries if summary and summary.severity), None)

    def _find_disputed_summary(self, literal: Printed, source: Source) -> Location | None:
        """Return a contradicted summary of the same rows that the number was copied from."""
        for summary in self._disputed_summaries if isinstance(source, Quantity) else ():
            other = summary.source
            if not (isinstance(other, Quantity) and isinstance(source, Quantity) and other.table is source.table):
                continue
            is_explanation = other.reducer in ("count", "distinct") or _is_copy(literal, summary.printed)
            if is_explanation and np.intersect1d(other.table.rows(other.where), source.table.rows(source.where)).size:
                return summary.location
        return None


def _is_copy(literal: Printed, summary: Printed) -> bool:
    if literal.total:
        return summary.number == literal.number or abs(summary.number - literal.number / literal.total) < 5e-3
    return any(abs(summary.number * scale - literal.number) <= literal.tolerance for scale in (1, 100))


def judge_unlinked_literal(literal: Printed, mention: NumberMention, reason: str) -> Statement:
    """A percentage that differs from the fraction beside it is wrong whatever the evidence says."""
    fraction = next((other for other in mention.literals if other.total), None)
    if fraction is None or literal is fraction or not mention.is_inconsistent:
        return Statement(literal, reason=reason)
    value = Value(fraction.number / (fraction.total or 1), fraction.total, binary=True)
    statement = Statement(literal, value=value, reason="the fraction beside it")
    return statement.as_mismatch(format_expected_value(literal, value), LinkEvidence(basis=LinkBasis.ARITHMETIC))
