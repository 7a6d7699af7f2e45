"""Splits labels from write-ups and names from result files into comparable tokens."""

import re
from functools import lru_cache
from itertools import filterfalse, pairwise

from audit.evidence.names import split_words, vocabulary

_NEGATIONS = vocabulary("no non not without")
_STOP_WORDS = vocabulary(
    "a an and are as at be been but by can did do does for from had has have in into is it its of on or our so than "
    "that the their them then there these they this to under use used using vs was we were when where which while "
    "with json jsonl csv tsv gz md per"
)
_SYNONYMS = {
    "mean": "avg average",
    "std": "sd stdev stddev deviation sigma",
    "rate": "pct percent percentage frac fraction share proportion",
    "delta": "diff difference δ",
    "low": "lo lower",
    "high": "hi upper",
    "count": "num number n",
    "accuracy": "acc",
    "base": "baseline",
    "p": "pvalue",
    "ci": "interval",
    "max": "maximum",
    "min": "minimum",
    "val": "validation",
}
_SUFFIXES = (("ies", "y"), ("sses", "ss"), ("ss", "ss"), ("us", "us"), ("is", "is"), ("ing", ""), ("ed", ""), ("s", ""))
_UNSPACED_SCRIPT = re.compile(r"([\u3040-\u9fff]+)")


def _strip_suffix(word: str) -> str:
    for suffix, replacement in _SUFFIXES:
        if word.endswith(suffix) and len(word) - len(suffix) + len(replacement) >= 3:
            word = word.removesuffix(suffix) + replacement
            break
    word = word.removesuffix("e") if len(word) > 4 else word
    return word[:-1] if len(word) > 4 and word[-1] == word[-2] and word[-1] not in "sl" else word


_CANONICAL_STEMS = {_strip_suffix(alias): stem for stem, aliases in _SYNONYMS.items() for alias in aliases.split()}


@lru_cache(maxsize=1 << 16)
def stem_word(word: str) -> str:
    """Return the canonical stem, such that `reranked` equals `rerank`, and `0.50` equals `0.5`."""
    if word[0].isdigit():
        whole, _, decimals = word.partition(".")
        return f"{whole.lstrip('0') or '0'}.{decimals.rstrip('0')}".removesuffix(".")
    stem = _strip_suffix(word)
    return _CANONICAL_STEMS.get(stem, stem)


def _split_text(text: str) -> tuple[str, ...]:
    """Chinese and Japanese have no spaces, so their runs are split into character bigrams."""
    if text.isascii():
        return split_words(text)
    words: list[str] = []
    for index, part in enumerate(_UNSPACED_SCRIPT.split(text)):
        words += [*map("".join, pairwise(part))] or [part] if index % 2 else split_words(part)
    return tuple(words)


@lru_cache(maxsize=1 << 16)
def tokenize_label(text: str) -> tuple[str, ...]:
    """Return the stems of `text`. A negation is joined to the next word, so `no-think` differs from `think`."""
    words = _split_text(text)
    if _NEGATIONS.isdisjoint(words):
        return tuple(map(stem_word, filterfalse(_STOP_WORDS.__contains__, words)))
    tokens: list[str] = []
    is_negated = False
    for word in words:
        if word in _NEGATIONS:
            is_negated = True
        elif word not in _STOP_WORDS:
            tokens.append("no" * is_negated + stem_word(word))
            is_negated = False
    return (*tokens, "no") if is_negated else tuple(tokens)


def build_stem_set(text: str) -> frozenset[str]:
    return frozenset(map(stem_word, text.split()))
