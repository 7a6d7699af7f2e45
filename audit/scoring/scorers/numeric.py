"""The response's final number is the gold number, whatever the currency signs, commas and trailing zeros."""

import re
from fractions import Fraction

from audit.scoring.extraction import as_number, final_number, marked_answer, numbers_in
from audit.scoring.matching import golds_are, matching_scorer


def _judge(response: str, gold: str) -> bool | None:
    wanted = final_number(gold)
    return None if wanted is None else final_number(response) == wanted


def _is_clear(response: str, gold: str) -> bool:
    """The gold number is not there to be extracted, or it is all that there is, in plain digits."""
    wanted, found = final_number(gold), numbers_in(response)
    if wanted is None or not any(_is_near(Fraction(number), Fraction(wanted)) for number in found):
        return bool(found)
    return bool(re.fullmatch(r"\d+", text := response.strip()) and text == (marked_answer(gold) or gold.strip()))


def _is_near(number: Fraction, wanted: Fraction) -> bool:
    return abs(abs(number) - abs(wanted)) <= abs(wanted) / 100


def _is_numeric(gold: str) -> bool:
    return as_number(marked_answer(gold) or gold) is not None


NUMERIC = matching_scorer("numeric", _judge, rank=30, suits=golds_are(_is_numeric), is_clear=_is_clear)
