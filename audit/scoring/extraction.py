"""Finds the answer in a response: a number, a choice, or its words."""

import re
import string
from collections import Counter
from fractions import Fraction
from functools import lru_cache

Exact = int | Fraction

_NUMBER = re.compile(
    r"(?<![\w.])(?P<sign>[-−]?)(?:\\?[$€£¥]\s?)?(?P<later_sign>-?)"
    r"(?P<digits>\d{1,3}(?:,\d{3}){1,20}(?!\d)(?:\.\d{1,60})?|\d{1,60}(?:\.\d{1,60})?|\.\d{1,60})(?:/(?P<over>[1-9]\d{0,30}))?"
)
_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
# It opens with a set of characters, which lets `re` skip through a long response instead of trying each position.
_MARKED = re.compile(r"[#aA](?i:(?<=#)###|(?<=\ba)nswer(?: is\b:?|\**:))[\s*]*(.+)")
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]{0,200}\}){1,200})\}")
_RUN_ON = re.compile(r"\n\s*(?:Q|Question|Problem|Human|User)\s*:")
_LETTER = re.compile(r"[\s*$(\[]*(?:\\text\w*\{\(?)?([A-J])(?![\w'’]| (?!is\b|because\b)[a-z])")
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_OPENING = 40


def own_turn(response: str) -> str:
    """The response without its thinking, and without the further questions that a base model goes on to make up."""
    text = response.rpartition("</think>")[2].lstrip()
    return _RUN_ON.split(text, maxsplit=1)[0] if "\n" in text else text


def marked_answer(response: str) -> str | None:
    """What the response itself calls its answer: the last `\\boxed{}`, or what follows `####` or `the answer is`."""
    text = own_turn(response)
    found = _BOXED.findall(text) or _MARKED.findall(text)
    return str(found[-1]).strip() if found else None


def _numerals(text: str) -> list[re.Match[str]]:
    return list(_NUMBER.finditer(_FRACTION.sub(r"\1/\2", text).replace("{,}", ",") if "{" in text else text))


def _value(match: re.Match[str]) -> Exact:
    """Currency signs and thousands commas are no part of a number, and `29.00` is 29."""
    whole, _, decimals = match["digits"].replace(",", "").partition(".")
    size: Exact = int(whole + decimals)
    if decimals or match["over"]:
        size = Fraction(size, 10 ** len(decimals) * int(match["over"] or 1))
    return -size if match["sign"] or match["later_sign"] else size


def numbers_in(text: str) -> list[Exact]:
    return list(map(_value, _numerals(text)))


@lru_cache(maxsize=1 << 12)
def as_number(text: str) -> Exact | None:
    """The number, if the text is one and no more."""
    found = _NUMBER.fullmatch(text.strip().strip("*$").removesuffix("."))
    return _value(found) if found else None


def last_numeral(text: str) -> str | None:
    found = _numerals(text[text.rfind("\n") + 1 :]) or _numerals(text)
    return found[-1][0] if found else None


def final_numeral(response: str) -> str | None:
    """The marked answer's number as it was written, or failing that the last number of the model's own turn."""
    if response.isdecimal() and len(response) <= 60:  # most gold answers
        return response
    marked = _numerals((marked_answer(response) or "").rpartition("=")[2])
    return marked[0][0] if marked else last_numeral(own_turn(response))


def final_number(response: str) -> Exact | None:
    return as_number(final_numeral(response) or "")


def chosen_letter(response: str) -> str | None:
    """The marked answer's letter, or the one that the response opens with. `A dog` and `I think` open with none."""
    text = marked_answer(response) or own_turn(response).strip()
    found = _LETTER.match(text.upper() if len(text.strip("().* ")) == 1 else text)
    return found[1] if found else None


def same_letters(one: str, other: str) -> bool:
    """Whether two texts are equal when case and spacing are ignored."""
    if len(one) > _OPENING or len(other) > _OPENING:  # long texts mostly differ from the start
        ours, theirs = _letters(one[:_OPENING]), _letters(other[:_OPENING])
        if not (ours.startswith(theirs) or theirs.startswith(ours)):
            return False
    return _letters(one) == _letters(other)


def _letters(text: str) -> str:
    return "".join(text.casefold().split())


def without_punctuation(text: str) -> str:
    return text.translate(_NO_PUNCTUATION)


def answer_words(text: str) -> list[str]:
    """The words as SQuAD's evaluation counts them: in lower case, without punctuation and articles."""
    return _ARTICLES.sub(" ", without_punctuation(text.lower())).split()


def token_f1(response: str, gold: str) -> float:
    ours, theirs = answer_words(response), answer_words(gold)
    shared = (Counter(ours) & Counter(theirs)).total()
    return 2 * shared / (len(ours) + len(theirs)) if ours or theirs else 1.0
