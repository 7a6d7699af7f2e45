"""Links differences and ratios to their two operands."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations

from audit.evidence.levels import LinkEvidence
from audit.evidence.statement import Printed
from audit.linking.chance import estimate_chance_probability
from audit.linking.decision.link import Link, LinkStatus
from audit.linking.linker import IterativeLinker
from audit.reports.claims import OWN_ZONES, Claim
from audit.vocabulary.tokenization import build_stem_set, tokenize_label
from audit.vocabulary.word_lists import DIFFERENCE_TOKENS

_POINT_TOKENS = build_stem_set("point pp percentage absolute")
_MAX_OPERAND_LINES = 12
_MAX_SENTENCE_OPERANDS = 6
_MAX_ADJACENT_GAP = 12

_Operands = tuple[int, int]
"""The sources of the treatment and of the baseline."""
_Offset = tuple[object, object]
"""A row and a column. None stands for the claim's own."""


def compute_derived_value(printed: Printed, treatment: float, baseline: float) -> float:
    if printed.role == "ratio":
        return treatment / baseline if baseline else float("nan")
    return treatment - baseline


def agrees_with_operands(printed: Printed, treatment: float, baseline: float) -> bool:
    """Authors often subtract rounded numbers, so a difference may be off by one unit of its last digit."""
    value = compute_derived_value(printed, treatment, baseline)
    is_exact = printed.role == "ratio" or printed.unit == "integer"
    tolerance, scales = (printed.tolerance, (1,)) if is_exact else (2 * printed.tolerance, (100, 1))
    return any(abs(value * scale - printed.number) <= tolerance for scale in scales)


def _is_relative_change(printed: Printed, treatment: float, baseline: float) -> bool:
    return bool(baseline) and agrees_with_operands(printed, treatment / baseline, 1)


class DifferenceLinker:
    def __init__(self, linker: IterativeLinker, links: Sequence[Link]) -> None:
        self._linker, self._links, self._claims = linker, links, linker.problem.claims
        self._index, self._config = linker.problem.index, linker.problem.config

    def link_all(self) -> Iterator[tuple[int, Link]]:
        groups: dict[object, list[int]] = defaultdict(list)
        for claim, line in enumerate(self._linker.problem.graph.lines.tolist()):
            cell = self._claims[claim].cell
            groups[cell.table if cell else line].append(claim)
        for claims in groups.values():
            if any(map(self._is_pending, claims)):
                yield from self._link_table(claims) if self._claims[claims[0]].cell else self._link_sentence(claims)

    def _is_pending(self, claim: int) -> bool:
        is_open = claim in self._linker.distributions and self._links[claim].status is not LinkStatus.VERIFIED
        return is_open and self._claims[claim].is_derived

    def _get_verified_source(self, claim: int) -> int | None:
        link = self._links[claim]
        return (
            link.source if link.status is LinkStatus.VERIFIED and self._claims[claim].mention.role != "ratio" else None
        )

    def _get_numbers(self, claim: int, operands: _Operands) -> tuple[Printed, float, float]:
        numbers = self._index.values.numbers
        return self._claims[claim].mention.first, numbers.item(operands[0]), numbers.item(operands[1])

    def _agrees(self, claim: int, operands: _Operands | None) -> bool:
        return operands is not None and agrees_with_operands(*self._get_numbers(claim, operands))

    def _is_signed_and_agrees(self, claim: int, operands: _Operands | None) -> bool:
        printed = self._claims[claim].mention.first
        return (
            abs(printed.number) > 4 * printed.tolerance and printed.text[0] in "+-−–" and self._agrees(claim, operands)
        )

    def _link_table(self, claims: list[int]) -> Iterator[tuple[int, Link]]:
        """A column of differences takes its operands from the same positions in every row, and a row likewise."""
        cells: dict[int, _Offset] = {claim: cell[1:] for claim in claims if (cell := self._claims[claim].cell)}
        sources = {cells[claim]: source for claim in claims if (source := self._get_verified_source(claim)) is not None}
        rows, columns = (list(dict.fromkeys(cell[axis] for cell in sources))[:_MAX_OPERAND_LINES] for axis in (0, 1))
        down: list[tuple[_Offset, ...]] = [((None, left), (None, right)) for left, right in permutations(columns, 2)]
        down += [((None, column), (row, column))[::order] for column in columns for row in rows for order in (1, -1)]
        across: list[tuple[_Offset, ...]] = [((left, None), (right, None)) for left, right in permutations(rows, 2)]

        def get_operands(claim: int, pattern: tuple[_Offset, ...]) -> _Operands | None:
            own_row, own_column = cells[claim]
            left, right = ((own_row if r is None else r, own_column if c is None else c) for r, c in pattern)
            return (
                (sources[left], sources[right])
                if left in sources and right in sources and cells[claim] not in (left, right)
                else None
            )

        linked: set[int] = set()
        for axis, patterns in ((1, down), (0, across)):
            lines: dict[object, list[int]] = defaultdict(list)
            for claim in claims:
                lines[cells[claim][axis]] += [claim] * self._claims[claim].is_derived
            for line in lines.values():
                pending = [claim for claim in line if self._is_pending(claim) and claim not in linked]
                if not (pending and patterns):
                    continue
                sample = line[:_MAX_OPERAND_LINES]
                pattern = max(patterns, key=lambda one: sum(self._agrees(c, get_operands(c, one)) for c in sample))
                # `reference - row` is a drop. Where the signs are mixed, a column is read as `row - reference`.
                is_drop = pattern[0][0] is not None and pattern[1][0] is None
                if is_drop and any(self._is_signed_and_agrees(c, get_operands(c, pattern[::-1])) for c in sample):
                    pattern = pattern[::-1]
                operands = {claim: pair for claim in line if (pair := get_operands(claim, pattern))}
                agreeing = {claim for claim, pair in operands.items() if self._agrees(claim, pair)}
                nonzero_count = sum(self._claims[claim].mention.first.number != 0 for claim in agreeing)
                if not nonzero_count or len(agreeing) < self._config.min_pattern_share * len(operands):
                    continue
                for claim in (claim for claim in pending if claim in operands):
                    linked.add(claim)
                    reason = "linked by its position in the table"
                    if claim in agreeing:
                        yield claim, Link(LinkStatus.VERIFIED, reason, *operands[claim])
                    # One row may compare two other arms, and then its own cells show that.
                    elif (
                        nonzero_count > 1
                        and len(agreeing) == len(operands) - 1
                        and not any(self._agrees(claim, get_operands(claim, other)) for other in patterns)
                        and not self._agrees_with_printed_row(claim, claims)
                    ):
                        evidence = LinkEvidence(is_probable=True, labels_accounted_for=True, neighbors_agree=True)
                        yield claim, Link(LinkStatus.MISMATCH, reason, *operands[claim], evidence)

    def _agrees_with_printed_row(self, claim: int, table: list[int]) -> bool:
        """Return whether the claim is the difference of two numbers of its row, whatever they are linked to."""
        lines, printed = self._linker.problem.graph.lines, self._claims[claim].mention.first
        row = [self._claims[other].mention.first for other in table if other != claim and lines[other] == lines[claim]]
        numbers = [literal.number / (literal.total or 1) for literal in row]
        return any(agrees_with_operands(printed, *pair) for pair in permutations(numbers, 2))

    def _link_sentence(self, sentence: list[int]) -> Iterator[tuple[int, Link]]:
        for claim in filter(self._is_pending, sentence):
            mention, stated = self._claims[claim].mention, self._find_stated_operands(claim, sentence)
            is_unsigned = mention.first.text[0] not in "+-−–"
            orders = [stated, stated[::-1]][: 1 + is_unsigned] if stated else []
            if operands := next((pair for pair in orders if self._agrees(claim, pair)), None):
                yield claim, Link(LinkStatus.VERIFIED, "linked to the two numbers before it", *operands)
            elif stated and self._agrees(claim, stated[::-1]):
                yield claim, Link(LinkStatus.UNLINKED, "its sign is opposite to the change that the sentence states")
            elif link := mention.first.number and self._search_operands(claim, sentence):
                yield claim, link
            elif stated and self._is_near_miss(claim, stated):
                yield (
                    claim,
                    Link(
                        LinkStatus.MISMATCH,
                        "linked to the two numbers before it",
                        *stated,
                        LinkEvidence(is_probable=True),
                    ),
                )

    def _find_stated_operands(self, claim: int, sentence: list[int]) -> _Operands | None:
        """Return the operands of `0.2 → 0.5 (+0.3)`: two contrasted verified numbers, then a bare difference."""
        own: Claim = self._claims[claim]
        previous = [other for other in sentence if other < claim and not self._claims[other].mention.about][-2:]
        by_side = {self._claims[other].side: self._get_verified_source(other) for other in previous}
        treatment, baseline = by_side.get(1), by_side.get(-1)
        if treatment is None or baseline is None or own.mention.role == "ratio":
            return None
        is_adjacent = own.mention.span.start - self._claims[previous[-1]].mention.span.end < _MAX_ADJACENT_GAP
        has_other_labels = set(tokenize_label(own.get_label_text(OWN_ZONES))) - DIFFERENCE_TOKENS - _POINT_TOKENS
        return (treatment, baseline) if is_adjacent and not has_other_labels else None

    def _search_operands(self, claim: int, sentence: list[int]) -> Link | None:
        """Search ever wider sets of sources, as long as a coincidence among their pairs stays improbable."""
        mention, groups = self._claims[claim].mention, self._linker.problem.graph.groups
        if self._linker.distributions[claim].probabilities[:1].sum() > self._config.max_stored_probability:
            return None
        in_sentence = sorted(sentence, key=lambda other: abs(other - claim))
        before = range(sentence[0] - 1, max(-1, sentence[0] - 1 - _MAX_SENTENCE_OPERANDS), -1)
        similar = [other for other in groups["similar"][claim].tolist() if other < len(self._claims)]
        tiers = [
            [
                s
                for other in tier
                if not self._claims[other].is_derived and (s := self._get_verified_source(other)) is not None
            ][:_MAX_SENTENCE_OPERANDS]
            for tier in (in_sentence, before, similar)
        ]
        pool: list[int] = []
        numbers, metrics, records = self._index.values.numbers, self._index.metrics, self._index.records
        for tier, sources in enumerate(tiers):
            pool += sources
            pairs = {
                (numbers.item(left), numbers.item(right)): (left, right)
                for left, right in reversed(list(permutations(dict.fromkeys(pool), 2)))
                if tier < 2 or metrics[left] == metrics[right] or records[left] == records[right]
            }
            if agreeing := [pair for pair in pairs.values() if self._agrees(claim, pair)]:
                # Each pair has two orders, and a difference has twice the usual tolerance.
                if (
                    len(pairs) * estimate_chance_probability(mention, self._config)
                    <= self._config.max_difference_chance
                ):
                    return Link(LinkStatus.VERIFIED, "linked to two verified numbers", *agreeing[-1])
                reason = "matches the difference of two verified numbers, but may do so by chance"
                return Link(LinkStatus.AMBIGUOUS, reason, *agreeing[-1])
        return None

    def _is_near_miss(self, claim: int, operands: _Operands) -> bool:
        printed, treatment, baseline = self._get_numbers(claim, operands)
        if printed.bound or self._links[claim].source is not None or _is_relative_change(printed, treatment, baseline):
            return False
        scale = (
            100
            if max(abs(treatment), abs(baseline)) <= 1 and (printed.unit == "percent" or abs(printed.number) > 1)
            else 1
        )
        gap = abs(scale * (treatment - baseline) - printed.number)
        return gap <= self._config.max_typo_gap * scale * max(abs(treatment), abs(baseline))
