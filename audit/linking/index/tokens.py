"""The tokens under which names are indexed, beyond the plain stems.

A numeral is qualified by the preceding word, so `depth=2` and `budget=2` share no token. Adjacent words are also
indexed as one bigram, and a whole name as one phrase.
"""

from functools import lru_cache
from itertools import pairwise

from audit.vocabulary.tokenization import tokenize_label

FIELD_SEPARATOR = "\0"
"""Joins a field and its level in one part of a name. The level names the source, and the field is only a hint."""
QUALIFIER_SEPARATOR = "="
PHRASE_PREFIX = " "
INITIAL_PREFIX = "~"
OUTCOME_FILTER = "incidental"
"""Part of the name of a source that filters rows by how they turned out, which few write-ups do."""


def qualify_numerals(tokens: tuple[str, ...], previous: str = "") -> list[str]:
    return [
        f"{left}{QUALIFIER_SEPARATOR}{token}" if token[0].isdigit() and left.isalpha() else token
        for left, token in pairwise((previous, *tokens))
    ]


def list_bigrams(tokens: tuple[str, ...]) -> list[str]:
    """Return each pair of adjacent words as one token, so that `held-out` matches `heldout`."""
    return [left + right for left, right in pairwise(tokens) if right.isalpha()]


def format_phrase(tokens: tuple[str, ...]) -> str:
    return PHRASE_PREFIX + " ".join(tokens)


@lru_cache(maxsize=1 << 16)
def get_name_tokens(part: str) -> tuple[str, ...]:
    """Return the tokens that a label is expected to mention."""
    field, _, level = part.rpartition(FIELD_SEPARATOR)
    return tuple(qualify_numerals(tokenize_label(level), "".join(tokenize_label(field)[-1:])))


@lru_cache(maxsize=1 << 16)
def get_hint_tokens(part: str) -> frozenset[str]:
    """Return the further tokens that a label may mention."""
    tokens, level_tokens = tokenize_label(part), tokenize_label(part.rpartition(FIELD_SEPARATOR)[2])
    qualified = [token.partition(QUALIFIER_SEPARATOR) for token in get_name_tokens(part)]
    # `depth=2` may be written `d2`.
    initials = [f"{INITIAL_PREFIX}{word[0]}{separator}{numeral}" for word, separator, numeral in qualified if separator]
    return frozenset((*tokens, *get_name_tokens(part), *list_bigrams(tokens), *initials, format_phrase(level_tokens)))


@lru_cache(maxsize=1 << 16)
def get_label_tokens(text: str) -> frozenset[str]:
    """Return every token that the label `text` can match exactly."""
    tokens = tokenize_label(text)
    qualified = qualify_numerals(tokens)
    initials = [form for token in qualified for form in list_initial_forms(token)]
    return frozenset((*tokens, *qualified, *initials, *list_bigrams(tokens), format_phrase(tokens)))


def list_initial_forms(token: str) -> list[str]:
    """Return the token by which the label `d2` matches `depth=2`, or the label `rank 4` matches `r4`."""
    word, separator, numeral = token.partition(QUALIFIER_SEPARATOR)
    return [f"{INITIAL_PREFIX * (len(word) == 1)}{word[0]}{separator}{numeral}"] if separator else []
