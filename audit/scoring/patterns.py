"""Regular expressions that come from audited files, and so get a limited size and a limited time."""

import math
import re
import time
from collections.abc import Callable
from functools import cache, partial
from operator import methodcaller
from typing import Any

lazy import regex  # unlike `re`, it can be given a time limit

from audit.scoring.scorer import NotScorableError
from audit.watch import unrepeatable

_MAX_LENGTH = 10_000
_MAX_REPEATS = 1_000_000
"""The product of a pattern's least repeat counts, which compiling it multiplies out."""
_PLAIN_TEXT = re.compile(r"(?:[^\\.^$*+?{}\[\]|()]|\\[^\w\n])+")
_SECONDS = 2.0
_SECONDS_FOR_EACH_TEXT = 0.02


class Pattern:
    def __init__(self, text: str, *, ignore_case: bool = False) -> None:
        self._text, self._ignore_case, self._seconds_left = text, ignore_case, _SECONDS
        if len(text) > _MAX_LENGTH or math.prod(int(n) + 1 for n in re.findall(r"\{(\d{1,99})", text)) > _MAX_REPEATS:
            raise NotScorableError(f"the pattern {text[:60]!r} is too large")
        try:
            self._compiled = regex.compile(text, regex.IGNORECASE if ignore_case else 0)
        except (regex.error, RecursionError, OverflowError) as error:
            raise NotScorableError(f"the pattern {text[:60]!r} is not valid: {error}") from error

    def _timed(self, method: Callable[..., Any], *arguments: str) -> Any:
        self._seconds_left += _SECONDS_FOR_EACH_TEXT
        start = time.perf_counter()
        try:
            return method(*arguments, timeout=max(self._seconds_left, _SECONDS_FOR_EACH_TEXT))
        except TimeoutError as error:
            unrepeatable()
            raise NotScorableError(f"the pattern {self._text[:60]!r} takes too long") from error
        finally:
            self._seconds_left = min(_SECONDS, self._seconds_left - (time.perf_counter() - start))

    def matches(self, text: str) -> list[tuple[str, ...]]:
        """For each match, its groups, or the whole of it where the pattern has none."""
        return [found if isinstance(found, tuple) else (found,) for found in self._timed(self._compiled.findall, text)]

    def remover(self) -> Callable[[str], str]:
        """A function that deletes the matches from a text. Plain text, such as `,` or `\\$`, needs no engine."""
        if _PLAIN_TEXT.fullmatch(self._text) and not self._ignore_case:
            return methodcaller("replace", re.sub(r"\\(.)", r"\1", self._text), "")
        return cache(partial(self._timed, self._compiled.sub, ""))
