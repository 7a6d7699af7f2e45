"""The letter that the response chooses is the gold letter."""

import re

from audit.scoring.extraction import chosen_letter
from audit.scoring.matching import golds_are, matching_scorer

_LETTER = re.compile(r"\s*\(?([A-Ja-j])[).]?\s*")


def _judge(response: str, gold: str) -> bool | None:
    wanted = _LETTER.fullmatch(gold)
    return chosen_letter(response) == wanted[1].upper() if wanted else None


def _is_clear(response: str, gold: str) -> bool:
    """It chooses another letter and never names the gold one, or it is the gold answer and no more."""
    named = re.search(rf"\b{re.escape(gold.strip('(). '))}\b", response, re.IGNORECASE)
    return response == gold or (not named and chosen_letter(response) is not None)


CHOICE = matching_scorer("choice", _judge, rank=40, suits=golds_are(_LETTER.fullmatch), is_clear=_is_clear)
