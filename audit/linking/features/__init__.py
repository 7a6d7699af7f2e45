"""The features of the link model. None of them tests whether a claim's digits agree with a source."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

Features = Iterator[tuple[str, NDArray[Any]]]
"""Each feature's name, and its value for every pair or every claim of a batch."""
