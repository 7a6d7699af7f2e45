"""The F1 of the words that the response and the gold answer share, as SQuAD's evaluation counts them."""

from audit.evidence import names
from audit.evidence.stored import Rows
from audit.scoring.extraction import token_f1
from audit.scoring.matching import matching_scorer


def _stores_f1(rows: Rows) -> bool:
    return any("_f_1_" in f"_{names.plain(outcome)}_" for outcome in rows.roles.outcomes)


def _is_clear(response: str, gold: str) -> bool:
    """Words are split and normalised in many ways, and all of them give a copy of the gold answer full marks."""
    return response.strip() == gold.strip()


TOKEN_F1 = matching_scorer("f1", token_f1, rank=60, suits=_stores_f1, is_clear=_is_clear)
