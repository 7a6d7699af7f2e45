"""How many of a claim's row and column neighbors are verified, and how many fail to link."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from audit.linking.decision.link import Link, LinkStatus
from audit.linking.problem import LinkingProblem


class NeighborCounts(NamedTuple):
    verified: int
    informative: int
    """The distinct verified values whose agreement is evidence of a link."""
    failing: int


class _Group(NamedTuple):
    members: list[int]
    counts: NeighborCounts


class NeighborCounter:
    """Counts are valid for claims that are not verified themselves."""

    def __init__(self, problem: LinkingProblem, links: Sequence[Link]) -> None:
        self._claims, self._links = problem.claims, links
        self._lines, self._columns = problem.graph.lines.tolist(), problem.graph.columns.tolist()
        self._is_expected = [claim.mention.first.bound not in ("<", ">") for claim in problem.claims]
        self._by_column = self._build_groups(self._columns)
        # Settings, intervals and differences are often stored nowhere, so their failing to link says nothing.
        self._is_expected = [self._is_expected_in_row(claim) for claim in range(len(links))]
        self._by_line = self._build_groups(self._lines)

    def count_column(self, claim: int) -> NeighborCounts:
        counts = self._by_column[self._columns[claim]].counts
        return counts._replace(failing=max(0, counts.failing - (self._links[claim].source is None)))

    def count_row(self, claim: int) -> NeighborCounts:
        counts = self._by_line[self._lines[claim]].counts
        return counts._replace(
            failing=counts.failing - (self._is_expected[claim] and self._links[claim].source is None)
        )

    def _is_expected_in_row(self, claim: int) -> bool:
        own, column = self._claims[claim], self._by_column[self._columns[claim]]
        if own.cell and len(column.members) > 1:
            return column.counts.verified >= column.counts.failing
        mention = own.mention
        return mention.role == "value" and not (
            own.is_derived or mention.first.bound or mention.first.unit == "integer"
        )

    def _build_groups(self, keys: list[int]) -> dict[int, _Group]:
        members = defaultdict(list)
        for claim, key in enumerate(keys):
            members[key].append(claim)
        return {key: _Group(claims, self._count(claims)) for key, claims in members.items()}

    def _count(self, claims: list[int]) -> NeighborCounts:
        verified = [self._claims[claim].mention for claim in claims if self._links[claim].status is LinkStatus.VERIFIED]
        failing = sum(self._links[claim].source is None and self._is_expected[claim] for claim in claims)
        return NeighborCounts(len(verified), len({m.first.number for m in verified if m.is_informative}), failing)
