"""Finds responses that were marked wrong, yet are the gold answer but for spacing, case, an end token or wrapping."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from audit.comparisons.misreading import misread_numbers
from audit.comparisons.texts import END_TOKENS, as_text
from audit.evidence import names
from audit.evidence.column import Column, Floats
from audit.evidence.location import Location
from audit.evidence.run import Run
from audit.evidence.samples import locate, rows_of
from audit.evidence.stored import Rows
from audit.scoring.extraction import same_letters
from audit.scoring.matching import answers, judged_outcomes, response_columns

EXACT, END_TOKEN, SPACING, CASE, EXTRACTION = "exact", "an end token", "spacing", "case", "failed extraction"

# It opens with a set of characters, which lets `re` skip through a long line instead of trying each position.
_FINAL_ANSWER = re.compile(
    r"[#aA\\](?i:(?:(?<=a)nswer(?:(?: is)?\s*[:=]| is)|(?<=#)###)[\s*]*(.+)|(?<=\\)boxed\{(.+)\})"
)
_LAST_LINE_LIMIT = 2000
_EXPLAINED = 0.9


@dataclass(frozen=True)
class Flip:
    """A response that fails as it is stored, and passes a lenient match."""

    cause: str
    response: str
    gold: str
    location: Location


@dataclass(frozen=True)
class Regraded:
    """A run's `n` responses: how many passed, and which others a lenient match accepts."""

    name: str
    n: int
    before: int
    flips: list[Flip]

    @property
    def after(self) -> int:
        return self.before + len(self.flips)


@dataclass(frozen=True, eq=False)
class _Grading:
    """One outcome of a table, which a match of this field with the gold answer explains."""

    response: Column
    outcome: str | None
    """None where no outcome is stored, and an exact match stands in for it."""
    stored: Floats
    causes: dict[int, str]
    """For each response that becomes right, by its position, why it was wrong."""


def regraded(runs: Mapping[Run, str]) -> list[Regraded]:
    """The runs that are scored by matching a gold answer. One whose rows are stored twice is listed once."""
    gradings = {table: _gradings(rows) for table, rows in {run.table: run.source for run in runs}.items()}
    found: dict[object, Regraded] = {}
    for run, name in runs.items():
        own = [grading for grading in gradings[run.table] if not run.arm or grading.outcome in run.outcomes]
        for grading in own:
            arm = _regrade(run, f"{name} ({grading.outcome})" if len(own) > 1 else name, grading)
            label = (run.where, grading.outcome) if run.where else arm.name
            found.setdefault((label, arm.n, arm.before, *(flip.response for flip in arm.flips)), arm)
    return [arm for arm in found.values() if arm.n]


def _regrade(run: Run, name: str, grading: _Grading) -> Regraded:
    response, golds = grading.response, run.table.column(run.roles.gold or "").values
    owners = rows_of(response)
    own = np.isin(owners, run.rows)
    flips = [
        Flip(cause, as_text(response.values[at]), as_text(golds[owners[at]]), locate(run.table, response, at))
        for at, cause in grading.causes.items()
        if own[at]
    ]
    return Regraded(name, int(own.sum()), int(np.nansum(grading.stored[own])), flips)


def _gradings(rows: Rows) -> list[_Grading]:
    found: dict[str | None, _Grading] = {}
    for column in response_columns(rows):
        matches = [_match(*texts) for texts in answers(rows, column)]
        if not rows.roles.outcomes:
            exact = np.array([match == EXACT for match in matches], np.float64)
            causes = {at: how for at, how in enumerate(matches) if how == END_TOKEN}
            return [_Grading(column, None, exact, causes)] if causes else []
        outcome = next((one for one in judged_outcomes(rows, column) if _explains(matches, one.numbers)), None)
        if outcome and any(matches) and not (outcome.name in found and found[outcome.name].causes):
            causes = _causes(rows, matches, outcome.numbers)
            found[outcome.name] = _Grading(column, outcome.name, outcome.numbers, causes)
    for column, outcome, causes in misread_numbers(rows):
        earlier = found[outcome.name].causes if outcome.name in found else {}
        found[outcome.name] = _Grading(column, outcome.name, outcome.numbers, earlier | causes)
    return list(found.values())


@lru_cache(maxsize=1 << 12)
def _match(response: str, gold: str) -> str | None:
    """The least leniency under which the response is the gold answer."""
    response, gold = response.strip(), gold.strip()
    if not gold or response == gold:
        return EXACT if gold else None
    bare = END_TOKENS.sub("", response).strip() if "<" in response else response
    if bare == gold or (bare != response and bare.rpartition("</think>")[2].strip() == gold):
        return END_TOKEN
    if len(bare) <= 4 * len(gold) and bare[:1].casefold()[:1] == gold[:1].casefold()[:1] and same_letters(bare, gold):
        if _without_spacing(bare) == _without_spacing(gold):
            return SPACING
        if _without_spacing(bare).casefold() == _without_spacing(gold).casefold():
            return CASE
    last_line = bare[-_LAST_LINE_LIMIT:].rpartition("\n")[2]
    final = _FINAL_ANSWER.search(last_line) if gold in last_line else None
    return EXTRACTION if final and (final[1] or final[2]).strip("*`$. ") == gold.strip("*`$. ") else None


def _without_spacing(text: str) -> str:
    """A space between two letters or digits separates words, so `1 2` is still not `12`."""
    return re.sub(r"(?<!\w) | (?!\w)", "", " ".join(text.split()))


def _explains(matches: list[str | None], stored: Floats) -> bool:
    """Whether this outcome says that a response is the gold answer: matches pass, and passes match."""
    exact, matched = np.array([match == EXACT for match in matches]), np.array([bool(match) for match in matches])
    passed = stored == 1
    return bool(passed[exact].sum() >= _EXPLAINED * exact.sum() and matched[passed].sum() >= _EXPLAINED * passed.sum())


def _causes(rows: Rows, matches: list[str | None], stored: Floats) -> dict[int, str]:
    causes = {at: how for at, how in enumerate(matches) if how and how != EXACT and stored[at] == 0}
    if causes and _form_is_the_task(rows):
        causes = {at: how for at, how in causes.items() if how not in (SPACING, CASE)}
    return causes


def _form_is_the_task(rows: Rows) -> bool:
    """Whether some gold answers are their input with other case or spacing, as in tasks that reformat text."""
    given = next(
        (c for c in rows.table.columns.values() if names.leaf(c.name) in names.INPUTS and c.owners is None), None
    )
    if given is None:
        return False
    pairs = zip(map(as_text, given.values), map(as_text, rows.table.column(rows.roles.gold or "").values), strict=True)
    return any(
        len(gold) > 3 and gold not in text and gold.casefold() in text.casefold()
        for text, gold in pairs
        if len(text) < 200
    )
