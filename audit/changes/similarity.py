"""Finds the pairs of items that share features, in time linear in the number of features."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

_MAX_POSTINGS = 20
"""A feature of more items than this distinguishes none of them, and is ignored."""
_MAX_CANDIDATES = 4


def find_candidate_pairs(
    before: Sequence[Iterable[Hashable]], after: Sequence[Iterable[Hashable]]
) -> Iterator[tuple[int, int, float]]:
    """Yield `(before_index, after_index, score)` for the best candidates of each item of `after`.

    Each item is given as its features. A shared feature adds the inverse of its frequency in `before` to the score.
    """
    postings: dict[Hashable, list[int]] = defaultdict(list)
    for index, features in enumerate(before):
        for feature in set(features):
            postings[feature].append(index)
    for after_index, features in enumerate(after):
        # Integer weights keep the sum independent of the iteration order of sets.
        scores: Counter[int] = Counter()
        for feature in set(features):
            indexes = postings.get(feature, [])
            for index in indexes if len(indexes) <= _MAX_POSTINGS else ():
                scores[index] += 1000 // len(indexes)
        for index, score in sorted(scores.items(), key=lambda entry: (-entry[1], entry[0]))[:_MAX_CANDIDATES]:
            yield index, after_index, score / 1000


def compute_dice_coefficient(left: frozenset[str], right: frozenset[str]) -> float:
    return 2 * len(left & right) / (len(left) + len(right)) if left or right else 1.0
