"""The correspondence between a number before a change and a number after it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from audit.changes.mentions import Mention, Segment
from audit.evidence.statement import Printed


class MatchBasis(Enum):
    """Why two numbers are taken to correspond."""

    LABEL = auto()
    """They have the same row and column, or stand in the same slot of the same sentence."""
    VALUE = auto()
    """They state the same value under related labels."""
    POSITION = auto()
    """One stands in the row or column that replaced the other's, in a table that is otherwise the same."""
    WORDING = auto()
    """They state different values in similar sentences."""
    WEAK = auto()
    """They share a value or a label, but not enough to show that they are the same number."""


@dataclass(frozen=True, slots=True, eq=False)
class Match:
    before: Mention
    after: Mention
    basis: MatchBasis
    segments: tuple[Segment, Segment]
    """The sentence or cell of each."""
    line: Hashable
    """Equal for the matches of one row or sentence after the change."""
    block: Hashable
    """Equal for the matches of one table or sentence after the change."""

    @property
    def is_edited(self) -> bool:
        return self.before.text != self.after.text

    @property
    def changes_value(self) -> bool:
        """Whether the edit is more than another spelling of the same value."""
        return self.is_edited and not states_same_value(self.before, self.after)


class MatchSet:
    """The matches found so far. Each number takes part in at most one."""

    def __init__(self) -> None:
        self.matches: list[Match] = []
        self._matched: set[Mention] = set()

    def add_match(self, match: Match) -> None:
        if match.before not in self._matched and match.after not in self._matched:
            self._matched.update((match.before, match.after))
            self.matches.append(match)

    def list_unmatched(self, segment: Segment) -> list[Mention]:
        return [mention for mention in segment.mentions if mention not in self._matched]


def pair_by_key[Item](
    before: Iterable[Item], after: Iterable[Item], key: Callable[[Item], Hashable], *, equal_counts: bool = False
) -> Iterator[tuple[Item, Item]]:
    """Yield the items with equal `key`, in order. `equal_counts` skips keys that occur more often on one side."""
    groups: dict[Hashable, tuple[list[Item], list[Item]]] = defaultdict(lambda: ([], []))
    for side, items in enumerate((before, after)):
        for item in items:
            groups[key(item)][side].append(item)
    for old_items, new_items in groups.values():
        if not equal_counts or len(old_items) == len(new_items):
            yield from zip(old_items, new_items, strict=False)


def pair_slots(before: Segment, after: Segment) -> Iterator[tuple[Mention, Mention]]:
    """Yield the numbers that stand in the same slot of two segments with the same template."""
    return pair_by_key(before.mentions, after.mentions, lambda mention: mention.is_label, equal_counts=True)


def get_role_class(mention: Mention) -> str:
    """Return the role of `mention`. Values and differences are one class, since a sign or a word separates them."""
    return "value" if mention.first.role == "difference" else mention.first.role


def is_same_value(left: Printed, right: Printed) -> bool:
    """Return whether two spellings can state one value, as `84.2%`, `0.842`, `84%` and `101/120` do."""
    if left.total and right.total:
        return (left.number, left.total) == (right.number, right.total)
    (left_value, left_tolerance), (right_value, right_tolerance) = map(_normalize_value, (left, right))
    tolerance = max(left_tolerance, right_tolerance)
    if abs(left_value - right_value) <= tolerance:
        return tolerance < 0.1 * abs(left_value) or left_value == right_value
    # A percentage may be written without its sign.
    has_one_unit = len({printed.unit in ("percent", "fraction") for printed in (left, right)}) == 2
    rate, bare = (left, right) if left.unit in ("percent", "fraction") else (right, left)
    rate_value, rate_tolerance = _normalize_value(rate)
    difference = abs(100 * rate_value - bare.number)
    return has_one_unit and bare.number > 5 and difference <= max(100 * rate_tolerance, bare.tolerance)


def states_same_value(before: Mention, after: Mention) -> bool:
    return any(is_same_value(left, right) for left in before.literals for right in after.literals)


def _normalize_value(printed: Printed) -> tuple[float, float]:
    """Return the value and its tolerance, with percentages and fractions as proportions."""
    if printed.total:
        return printed.number / printed.total, 1e-9
    divisor = 100 if printed.unit == "percent" else 1
    return printed.number / divisor, printed.tolerance / divisor
