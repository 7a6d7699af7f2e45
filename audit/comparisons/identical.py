"""Finds runs that wrote the same text, where that cannot be put down to both being right."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from itertools import combinations

import numpy as np

from audit.comparisons.identity import Identity, sounds_like_base
from audit.comparisons.pairing import Pairing, UnpairableError, pair
from audit.comparisons.texts import as_text
from audit.evidence import names
from audit.evidence.column import Column
from audit.evidence.evaluate import row_values
from audit.evidence.quantity import Measure
from audit.evidence.run import Run

_SHORT_ANSWER = 400
"""A right answer up to this long may well be the one natural way to write it."""
_WRAPPING = 60
"""What a response may have around the gold answer, and still be no more than that answer."""
_LEAST_LENGTH = 20
_ANCHORS = 4
_MAX_DIFFERING_RESULT_SHARE = 0.05
_REFERENCE_TOKENS = names.vocabulary("gold target expected reference ref truth solution label")


@dataclass(frozen=True, eq=False)
class Writing:
    """The responses of one run."""

    run: Run
    name: str
    declared: str | None = None
    """The manifest's label for its weights."""

    @cached_property
    def weights(self) -> Identity:
        return Identity.of(self.run.settings)

    @property
    def kind(self) -> tuple[object, ...]:
        """All that is known of its weights. The tasks of one harness run are of one kind."""
        return (
            self.declared,
            sounds_like_base(self.name),
            *((part, self.weights.text(part)) for part in self.weights.parts),
        )

    @cached_property
    def texts(self) -> dict[int, str]:
        """For each row, all its responses as one text."""
        column = self.run.table.column(self.run.roles.response or "loglikelihoods")
        if column.owners is None:
            return {row: as_text(column.values[row]) for row in self.run.rows.tolist()}
        starts, ends = (np.searchsorted(column.owners, self.run.rows, side).tolist() for side in ("left", "right"))
        spans = zip(self.run.rows.tolist(), starts, ends, strict=True)
        return {row: "\0".join(map(as_text, column.values[start:end])) for row, start, end in spans}

    def is_telling(self, row: int) -> bool:
        """Whether other weights would hardly write this row's text: it is not blank, and not just the right answer."""
        if self.run.roles.response is None:  # other weights do not give the same log-likelihoods to the last digit
            return True
        run, longest = self.run, max(self.texts[row].split("\0"), key=len).strip()
        gold = as_text(run.table.column(run.roles.gold).values[row]).strip() if run.roles.gold else ""
        if not longest or (gold and gold in longest and len(longest) <= len(gold) + _WRAPPING):
            return False
        if any(_normalize_text(column.values[row]) == _normalize_text(longest) for column in self._reference_columns):
            return False
        if run.outcomes and row_values(run.table, Measure(self._main_outcome))[row] <= 0:
            return True
        return len(longest) > _SHORT_ANSWER or (bool(gold) and not run.outcomes)

    @cached_property
    def _main_outcome(self) -> str:
        """The first outcome that is named as a success. Another flag, such as `abstained`, is false when right."""
        outcomes = self.run.outcomes
        return next((name for name in outcomes if names.SUCCESS.intersection(names.split_words(name))), outcomes[0])

    @cached_property
    def _reference_columns(self) -> list[Column]:
        """The fields that hold a gold answer in any form, such as `target_json` or `canonical_solution`."""
        return [
            column
            for name, column in self.run.table.columns.items()
            if column.owners is None
            and name != self.run.roles.response
            and _REFERENCE_TOKENS.intersection(names.split_words(name))
        ]


@dataclass(frozen=True)
class Agreement:
    """How far two runs wrote the same."""

    one: Writing
    other: Writing
    items: int
    same: int
    telling: int
    """Those of the `same` items whose text is telling."""
    distinct: int
    """How many different telling texts of some length they share."""
    varied: bool
    """Whether they are more than one text, which two collapsed models would share."""
    first_row: int

    @property
    def weights_recorded(self) -> bool:
        one, other = self.one, self.other
        return bool((one.declared and other.declared) or one.weights.differing(other.weights))

    @property
    def share(self) -> float:
        """The telling texts that are shared, among the items that could have told the runs apart."""
        return self.telling / (self.telling + self.items - self.same)


def agreements(writings: Sequence[Writing]) -> Iterator[Agreement]:
    """The pairs of runs with different weights that share telling texts."""
    if not any(_may_differ(*two) for two in combinations({w.kind: w for w in writings}.values(), 2)):
        return
    # Runs that agree throughout also share one of their longest texts, which spares setting every run against all.
    holders = defaultdict(list)
    for position, writing in enumerate(writings):
        for text in nlargest(_ANCHORS, dict.fromkeys(writing.texts.values()), key=len):
            holders[text].append(position)
    for first, second in sorted({two for found in holders.values() for two in combinations(found, 2)}):
        one, other = writings[first], writings[second]
        if _may_differ(one, other) and (found := _agreement(one, other)):
            yield found


def _may_differ(one: Writing, other: Writing) -> bool:
    """The weights are recorded as different, or they are not recorded and one of the runs is called the base."""
    if one.declared and other.declared:
        return one.declared != other.declared
    if one.weights.parts and other.weights.parts:
        return bool(one.weights.differing(other.weights))
    return sounds_like_base(one.name) != sounds_like_base(other.name)


def _normalize_text(value: object) -> str:
    return re.sub(r"```\w*|[\W_]+", "", as_text(value).casefold())


def _is_text_an_input(pairing: Pairing, same_rows: list[int]) -> bool:
    """Return whether outcomes or predictions differ where the text is equal, so that it is not the model's output."""
    run = pairing.baseline.run
    predictions = [name for name in run.table.columns if names.leaf(name) in names.RESPONSES]
    outcomes = [name for name in run.outcomes if names.SUCCESS.intersection(names.split_words(name))]
    for field in (*outcomes[:1], *predictions):
        if field != run.roles.response and (items := pairing.differing(field)) is not None:
            differing_count = np.count_nonzero(np.isin(pairing.baseline.first_rows[items], same_rows))
            if differing_count > max(1, _MAX_DIFFERING_RESULT_SHARE * len(same_rows)):
                return True
    return False


def _agreement(one: Writing, other: Writing) -> Agreement | None:
    try:
        pairing = pair(one.run, other.run, repeats_are_samples=True)
    except UnpairableError:
        return None
    ours, theirs = (side.first_rows[pairing.shared].tolist() for side in (pairing.baseline, pairing.treatment))
    same = [row for row, twin in zip(ours, theirs, strict=True) if one.texts[row] == other.texts[twin]]
    telling = list(filter(one.is_telling, same)) if 2 * len(same) > len(ours) else []
    if telling and _is_text_an_input(pairing, same):
        return None
    distinct = {text for row in telling if len(text := one.texts[row]) >= _LEAST_LENGTH}
    varied = len({one.texts[row] for row in telling}) > 1
    return (
        Agreement(one, other, len(ours), len(same), len(telling), len(distinct), varied, telling[0])
        if telling
        else None
    )
