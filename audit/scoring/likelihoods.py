"""Multiple choice by log-likelihood: the likeliest choice is the model's answer."""

from collections.abc import Callable, Iterable, Sequence
from operator import truediv
from typing import Any

import numpy as np

from audit.evidence.column import Column

Verdicts = list[float | None]


def picks(likelihoods: Sequence[Any], lengths: Sequence[list[int]] = ()) -> list[int | None]:
    """For each row, the position of the likeliest choice, per unit of length if lengths are given. Ties go first."""
    found: list[int | None] = []
    for position, row in enumerate(likelihoods):
        try:
            scores = list(map(truediv, row, lengths[position], strict=False)) if lengths else row  # it may be padded
            found.append(scores.index(max(scores)))
        except TypeError, ValueError, ZeroDivisionError:  # no likelihoods, or an empty choice
            found.append(None)
    return found


def lengths_of(choices: Sequence[Any], size: Callable[[str], int], less: int = 0) -> list[list[int]]:
    return [[size(choice) - less for choice in row or ()] for row in choices]


def in_bytes(text: str) -> int:
    return len(text.encode(errors="replace"))


def gold_positions(golds: Sequence[Any], choices: Sequence[Any], *, text_first: bool) -> list[tuple[int, ...]]:
    """A gold answer is a choice's text, its position, or a list of positions. `3` may be either."""
    texts = [str(gold).strip() for gold in golds]
    numbered = {} if text_first else {text: (int(text),) for text in set(texts) if text.isdecimal() and len(text) < 5}
    return [numbered.get(text) or _positions(text, row or ()) for text, row in zip(texts, choices, strict=True)]


def _positions(text: str, choices: Sequence[str]) -> tuple[int, ...]:
    texts = [str(choice).strip() for choice in choices]
    if text in texts:
        return (texts.index(text),)
    listed = text.strip("[]").replace(" ", "").split(",")
    if all(part.isdecimal() and len(part) < 5 for part in listed):
        return tuple(map(int, listed))
    return ()


def verdicts_on(chosen: Sequence[int | None], golds: Sequence[tuple[int, ...]]) -> Verdicts:
    return [None if pick is None or not gold else pick in gold for pick, gold in zip(chosen, golds, strict=True)]


def closest(outcome: Column, readings: Iterable[Verdicts]) -> Verdicts:
    """Where the files leave a detail of the scoring open, the reading that repeats most of the stored outcomes."""
    tried = []
    for verdicts in readings:
        misses = int((np.abs(np.array(verdicts, np.float64) - outcome.numbers) > 1e-6).sum())
        if not misses:
            return verdicts
        tried.append((misses, verdicts))
    return min(tried, key=lambda pair: pair[0])[1]
