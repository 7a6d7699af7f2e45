"""A statistic over the same value in several runs, such as the mean over seeds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from audit.evidence.evaluate import evaluate
from audit.evidence.quantity import Quantity
from audit.evidence.stored import StoredValue


def _compute_deviation(numbers: Sequence[float], ddof: int) -> float:
    mean = fmean(numbers)
    return math.hypot(*(number - mean for number in numbers)) / math.sqrt(len(numbers) - ddof)


POOLING_REDUCERS: dict[str, Callable[[Sequence[float]], float]] = {
    "mean": fmean,
    "std": lambda numbers: _compute_deviation(numbers, 1),
    "pstd": lambda numbers: _compute_deviation(numbers, 0),
    "min": min,
    "max": max,
}


@dataclass(slots=True, eq=False, kw_only=True)
class PooledValue(StoredValue):
    """Its `location` is that of its first member, and its last key is `REDUCER over seeds`."""

    reducer: str
    members: tuple[StoredValue | Quantity, ...]


def pool_values(members: Sequence[StoredValue | Quantity], reducer: str) -> PooledValue:
    """`members` must hold at least two values."""
    first = members[0]
    numbers = [evaluate(member).number if isinstance(member, Quantity) else member.number for member in members]
    keys, labels = ((str(first.measure),), first.where) if isinstance(first, Quantity) else (first.keys, first.labels)
    number, keys = POOLING_REDUCERS[reducer](numbers), (*keys, f"{reducer} over seeds")
    return PooledValue(first.location, number, keys, labels, reducer=reducer, members=tuple(members))
