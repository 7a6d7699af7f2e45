"""Finds the indexed tokens that abbreviate a token, or that it abbreviates."""

import sys
from bisect import bisect_left
from collections.abc import Iterable

_MAX_PREFIX_LENGTH = 64
_VOWELS = frozenset("aeiouy")


class AbbreviationIndex:
    def __init__(self, tokens: Iterable[str]) -> None:
        self._tokens = set(filter(str.isalpha, tokens))
        self._sorted_tokens = sorted(self._tokens)
        self._contractions = list(filter(_is_contraction, self._sorted_tokens))

    def find_matches(self, token: str) -> list[str]:
        if not token.isalpha():
            return []
        prefixes = (token[:length] for length in range(3, min(len(token), _MAX_PREFIX_LENGTH)))
        candidates = {
            *_find_with_prefix(token[0] if _is_contraction(token) else token, self._sorted_tokens),
            *_find_with_prefix(token[0], self._contractions),
            *self._tokens.intersection(prefixes),
        }
        return sorted(other for other in candidates if is_abbreviation(token, other) or is_abbreviation(other, token))


def _find_with_prefix(prefix: str, sorted_tokens: list[str]) -> list[str]:
    return sorted_tokens[bisect_left(sorted_tokens, prefix) : bisect_left(sorted_tokens, prefix + chr(sys.maxunicode))]


def _is_contraction(token: str) -> bool:
    return len(token) <= 4 and _VOWELS.isdisjoint(token[1:])


def is_abbreviation(short: str, long: str) -> bool:
    """Return whether `short` is a prefix of `long` (`cov`), or its consonants in order (`nt` for `nothink`)."""
    if not 2 <= len(short) < len(long):
        return False
    if _is_contraction(short) and len(long) > len(short) + 1:
        letters = iter(long)
        return all(letter in letters for letter in short)
    return len(short) >= 3 and long.startswith(short)
