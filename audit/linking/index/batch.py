"""Sources in columnar form. Objects are built only for the few that get linked."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Protocol

from audit.evidence.column import Floats, Indexes
from audit.evidence.statement import Source


class Kind(IntEnum):
    """The bits of `SourceBatch.kinds`."""

    RATE = 1
    """A share of binary outcomes."""
    TALLY = 2
    """An integer that may count successes."""
    SIZE = 4
    """A count of items."""
    DISPUTED = 8
    """A summary that its rows contradict."""
    AMOUNT = 16
    """A mean of something other than a rate or a score, such as tokens."""
    PERCENT = 32
    """Its name says that it is a percentage."""
    STORED = 64
    """Stored as such, as opposed to computed."""
    POOLED = 128
    """A statistic over seeds, or over the rows of a summary table."""


class SourceSequence(Protocol):
    def __getitem__(self, index: int, /) -> Source: ...


@dataclass(frozen=True)
class SourceBatch:
    numbers: Floats
    sizes: Indexes
    """The item count of each value, or 0 if it is unknown."""
    kinds: Indexes
    records: Indexes
    metrics: Indexes
    stated_numbers: Floats
    """What each summary stores. It differs from `numbers` where the summary rounds or contradicts its rows."""
    sources: SourceSequence
