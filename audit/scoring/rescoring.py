"""A scorer's results set beside the stored outcomes."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from statistics import median

import numpy as np

from audit.evidence.column import Column, Floats, Indexes, level_text
from audit.evidence.levels import LinkEvidence, decide_severity
from audit.evidence.location import Location
from audit.evidence.samples import row_and_sample, rows_of
from audit.evidence.stored import Rows
from audit.scoring.scorer import Scores
from audit.spelling import counted

_UNCONFIRMED_LINK = LinkEvidence(is_probable=True)


@dataclass(frozen=True)
class Change:
    """A stored value that its response does not give."""

    row: int
    item: str
    field: str
    stored: str
    rescored: str
    location: Location
    response: Location

    def __str__(self) -> str:
        return f"{self.field} of {self.item}: stored {self.stored}, rescored {self.rescored}"


@dataclass(frozen=True, eq=False)
class Rescoring:
    rows: Rows
    scorer: str
    scores: Scores
    link: LinkEvidence = _UNCONFIRMED_LINK
    """The evidence that `scorer` is the rule which produced the stored outcomes."""

    @property
    def proven(self) -> bool:
        """Whether a change is an error, as opposed to a sign that the authors scored in another way."""
        return decide_severity(self.link) == "error"

    @cached_property
    def _compared(self) -> dict[str, tuple[Column, Floats, Indexes]]:
        """For each field: its column, our values, and where both have one."""
        found = {}
        for field, values in self.scores.fields.items():
            column, ours = self.rows.table.column(field), np.array(values, dtype=np.float64)
            found[field] = column, ours, (~(np.isnan(ours) | np.isnan(column.numbers))).nonzero()[0]
        return found

    @cached_property
    def differing(self) -> dict[str, Indexes]:
        """For each field, the positions of the values that changed."""
        found = {}
        for field in self.scores.fields:
            column, ours, known = self._compared[field]
            found[field] = known[np.abs(ours[known] - column.numbers[known]) > 1e-6]
        return found

    @cached_property
    def fit(self) -> float:
        """How well the stored successes and the stored failures are reproduced, whichever is worse."""
        shares = []
        for field, differing in self.differing.items():
            column, _, known = self._compared[field]
            passes, missed = (np.count_nonzero(column.numbers.take(at) > 0) for at in (known, differing))
            if not passes:  # every scorer that accepts nothing would fit
                continue
            # One slip is no evidence against a scorer that fits several other rows.
            pairs = ((missed, passes), (len(differing) - missed, len(known) - passes))
            shares.append(min(1 - (wrong - (wrong == 1 and n >= 3)) / n for wrong, n in pairs if n))
        return float(median(shares)) if shares else 0.0

    @cached_property
    def changes(self) -> list[Change]:
        """Row by row, and within a row the main outcome first."""
        table, outcomes = self.rows.table, self.rows.roles.outcomes
        found = []
        for field in sorted(self.differing, key=lambda name: (*outcomes, name).index(name)):
            column = table.column(field)
            for position in self.differing[field].tolist():
                row, sample = row_and_sample(column, position)
                stored, rescored = column.values[position], self.scores.fields[field][position]
                stored, rescored = (
                    level_text(stored),
                    level_text(rescored if column.kind == "flag" else 1 * (rescored or 0)),
                )
                places = table.locate(row, field, sample), table.locate(row, self.scores.response, sample)
                found.append(Change(row, self.item(row), field, stored, rescored, *places))
        return sorted(found, key=lambda change: change.row)

    @cached_property
    def by_row(self) -> dict[int, list[Change]]:
        return {row: list(changes) for row, changes in groupby(self.changes, key=lambda change: change.row)}

    def scored(self, field: str) -> int:
        """How many of a field's stored values were worked out again."""
        return len(self._compared[field][2])

    def totals(self, field: str) -> tuple[float, float]:
        """The sum of a field as stored and as rescored, over the values that both have."""
        column, ours, known = self._compared[field]
        return float(column.numbers[known].sum()), float(ours[known].sum())

    def blank_gold_note(self) -> tuple[str, ...]:
        """Blank gold answers usually mean that a copy took `NULL` or `NA` for a missing value."""
        gold = self.rows.roles.gold
        values = self.rows.table.column(gold).values if gold else []
        blank = {row for row, value in enumerate(values) if value in ("", None)}
        return (
            (f"{gold} is blank in {counted(len(blank), 'row')}, so it may have been lost in a copy",)
            if blank & self.by_row.keys()
            else ()
        )

    def confirms(self, field: str, rows: Indexes) -> bool:
        """Whether these rows' values of a field were all worked out again, and all came out the same."""
        if field not in self.scores.fields:
            return False
        return not self._unconfirmed[field][rows].any()

    def first_change(self, field: str, rows: Indexes) -> Change | None:
        changed = np.intersect1d(rows, list(self.by_row)).tolist()
        return next((change for row in changed for change in self.by_row[row] if change.field == field), None)

    @cached_property
    def _unconfirmed(self) -> dict[str, Indexes]:
        counts = {}
        for field, differing in self.differing.items():
            column, ours, _ = self._compared[field]
            doubtful = np.isnan(ours)
            doubtful[differing] = True
            rows = rows_of(column)[doubtful]
            counts[field] = np.bincount(rows, minlength=self.rows.table.size)
        return counts

    def item(self, row: int) -> str:
        return self.rows.table.item_name(row, self.rows.roles.key) or f"row {row + 1}"

    def commonest_wrong(self, most: int = 3) -> dict[str, list[tuple[str, int]]]:
        """For each group of items, its commonest wrong answers and their counts."""
        groups = self.rows.roles.groups
        levels = self.rows.table.column(groups[0]).values if groups else ["all"] * self.rows.table.size
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for level, answer in zip(levels, self.scores.wrong_answers, strict=True):
            if answer is not None:
                counts[level_text(level)][answer] += 1
        return {level: counts[level].most_common(most) for level in sorted(counts)}
