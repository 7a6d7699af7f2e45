"""Finds right numbers that a scorer misread: `$29.00` for 29, a lone comma, or the last number of run-on text."""

import re
from collections.abc import Iterator

import numpy as np

from audit.comparisons.texts import as_text
from audit.evidence.column import Column
from audit.evidence.samples import rows_of
from audit.evidence.stored import Rows
from audit.scoring.extraction import as_number, final_number, final_numeral, last_numeral, marked_answer
from audit.scoring.matching import golds_are, judged_outcomes, response_columns

FORMAT, PUNCTUATION, RUN_ON = "the number's format", "punctuation taken as the answer", "a later number taken instead"

_PLAIN = re.compile(r"-?[\d,]*\.?\d+")
_ONLY_PUNCTUATION = re.compile(r"\s*[,.$-]+\s*")
_PASSES_LOOKED_AT = 50
_EXPLAINED = 0.9


def _gold_numeral(gold: str) -> str | None:
    """A gold answer may be a worked solution that ends in `#### 29`."""
    text = (marked_answer(gold) or gold).strip()
    return text if _PLAIN.fullmatch(text) and as_number(text) is not None else None


def misread_numbers(rows: Rows) -> Iterator[tuple[Column, Column, dict[int, str]]]:
    """The responses, each outcome that their numbers explain, and by position why a right number was marked wrong."""
    if not golds_are(_gold_numeral)(rows):
        return
    response, *others = response_columns(rows)
    extracted = next((column for column in reversed(others) if len(column.values) == len(response.values)), None)
    texts, golds, owners = response.values, rows.table.column(rows.roles.gold or "").values, rows_of(response).tolist()

    def is_right(at: int) -> bool:
        return final_number(as_text(texts[at])) == final_number(as_text(golds[owners[at]]))

    for outcome in judged_outcomes(rows, response):
        passes = np.flatnonzero(outcome.numbers == 1)[:_PASSES_LOOKED_AT].tolist()
        if sum(map(is_right, passes)) < _EXPLAINED * len(passes) or not (passes or rows.origin):
            continue
        found = {
            at: _cause(as_text(texts[at]), extracted and extracted.values[at], as_text(golds[owners[at]]))
            for at in np.flatnonzero(outcome.numbers == 0).tolist()
        }
        if causes := {at: cause for at, cause in found.items() if cause}:
            yield response, outcome, causes


def _cause(response: str, extracted: object, gold: str) -> str | None:
    wanted = _gold_numeral(gold)
    if wanted is None or wanted.lstrip("-").replace(",", "") not in response.replace(",", ""):
        return None
    given, number = final_numeral(response), as_number(wanted)
    if given is None or as_number(given) != number:
        return None
    if isinstance(extracted, str) and _ONLY_PUNCTUATION.fullmatch(extracted):
        return PUNCTUATION
    last = as_number(last_numeral(response) or "")
    if last != number and (extracted is None or as_number(as_text(extracted)) == last):
        return RUN_ON
    return FORMAT if given != wanted else None
