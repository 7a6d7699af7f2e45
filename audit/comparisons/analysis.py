"""The statistics of a comparison, by the rules in docs/statistics.md. Each is worked out when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from audit.comparisons.pairing import Pairing, Side
from audit.evidence import names
from audit.evidence.column import Floats, Indexes
from audit.evidence.evaluate import combine, row_values
from audit.evidence.quantity import Measure
from audit.stats.counts import Count, fisher, newcombe
from audit.stats.discordant import FEW_DISCORDANT, mcnemar, tango
from audit.stats.groups import MIN_GROUPS, group_interval, leave_one_out
from audit.stats.intervals import Interval, is_binary
from audit.stats.power import items_needed, pairs_needed
from audit.stats.resampling import bootstrap, sign_flip


class GroupRow(NamedTuple):
    name: str
    n: int
    baseline: float
    treatment: float
    wins: int
    losses: int


@dataclass(frozen=True, eq=False)
class Groups:
    """A paired comparison, split by the levels of one field."""

    field: str
    rows: list[GroupRow]
    totals: Floats
    sizes: Floats

    @property
    def are_clusters(self) -> bool:
        """Splits and difficulty levels were fixed by the experimenter, so there are no others to generalise to."""
        return names.leaf(self.field).split("_")[-1] not in names.STRATA

    @property
    def testable(self) -> bool:
        return self.are_clusters and len(self.rows) >= MIN_GROUPS

    @cached_property
    def p_value(self) -> float:
        return sign_flip(self.totals)

    @cached_property
    def interval(self) -> Interval:
        return group_interval(self.totals, self.sizes)

    @property
    def leave_one_out(self) -> Interval:
        means = leave_one_out(self.totals, self.sizes)
        return float(means.min()), float(means.max())


@dataclass(frozen=True, eq=False)
class Paired:
    """One value from each side for every item that both have."""

    pairing: Pairing
    measures: tuple[Measure, Measure]
    items: Indexes
    baseline: Floats
    treatment: Floats

    @classmethod
    def of(cls, pairing: Pairing, baseline: Measure, treatment: Measure) -> Paired:
        ours, theirs = _item_values(pairing.baseline, baseline), _item_values(pairing.treatment, treatment)
        return cls._of_values(pairing, (baseline, treatment), ours, theirs)

    @classmethod
    def _of_values(cls, pairing: Pairing, measures: tuple[Measure, Measure], ours: Floats, theirs: Floats) -> Paired:
        items = np.flatnonzero(np.isfinite(ours) & np.isfinite(theirs))
        return cls(pairing, measures, items, ours[items], theirs[items])

    @property
    def n(self) -> int:
        return len(self.items)

    @property
    def valued_once(self) -> Indexes:
        """Those of `valueless` that the other side does have a value for."""
        if not len(items := self.valueless):
            return items
        sides = zip((self.pairing.baseline, self.pairing.treatment), self.measures, strict=True)
        ours, theirs = (np.isfinite(_item_values(*side))[items] for side in sides)
        return np.compress(ours | theirs, items)

    @property
    def valueless(self) -> Indexes:
        """The items that both sides hold, but that one has no finite value for."""
        return np.setdiff1d(self.pairing.shared, self.items, assume_unique=True)

    @cached_property
    def differences(self) -> Floats:
        # Means of the same samples in another order differ in their last bits, and are ties all the same.
        return np.where(
            np.isclose(self.treatment, self.baseline, rtol=1e-12, atol=0), 0, self.treatment - self.baseline
        )

    @cached_property
    def binary(self) -> bool:
        return is_binary(self.baseline) and is_binary(self.treatment)

    @property
    def difference(self) -> float:
        return float(self.differences.mean())

    @property
    def wins(self) -> int:
        return int((self.differences > 0).sum())

    @property
    def losses(self) -> int:
        return int((self.differences < 0).sum())

    @property
    def test(self) -> str:
        return "exact McNemar" if self.binary else "item sign-flip"

    @cached_property
    def p_value(self) -> float:
        return mcnemar(self.wins, self.losses) if self.binary else sign_flip(self.differences)

    @cached_property
    def interval(self) -> Interval:
        return bootstrap(self.differences)

    @property
    def few_discordant(self) -> bool:
        return self.wins + self.losses < FEW_DISCORDANT

    @property
    def score_interval(self) -> Interval | None:
        """Tango's interval, where the bootstrap covers too little."""
        return tango(self.wins, self.losses, self.n) if self.binary and self.few_discordant else None

    @property
    def best_interval(self) -> Interval:
        return self.score_interval or self.interval

    @property
    def needed(self) -> int | None:
        return pairs_needed(self.differences)

    @property
    def distinct_answers(self) -> int | None:
        side = self.pairing.baseline
        gold = side.run.roles.gold
        return len(np.unique(side.run.table.column(gold).codes[side.first_rows[self.items]])) if gold else None

    def by(self, field: str) -> Groups:
        """Split by a field, which only one side needs to hold."""
        sides = self.pairing.baseline, self.pairing.treatment
        side = next((side for side in sides if side.run.table.find(field)), sides[0])
        column = side.run.table.grouped([field]).columns[0]
        present, codes = np.unique(column.codes[side.first_rows[self.items]], return_inverse=True)
        sizes = np.bincount(codes)
        means = (np.bincount(codes, values) / sizes for values in (self.baseline, self.treatment))
        tallies = (np.bincount(codes[sign * self.differences > 0], minlength=len(sizes)) for sign in (1, -1))
        levels = [column.levels[code] for code in present.tolist()]
        rows = map(GroupRow, levels, sizes.tolist(), *(figures.tolist() for figures in (*means, *tallies)), strict=True)
        totals = np.bincount(codes, self.differences).astype(np.float64)
        return Groups(column.name, list(rows), totals, sizes.astype(np.float64))

    def without(self, field: str, level: str) -> Paired:
        """The same comparison without the rows that have this level: one group of items, or one seed of each."""
        sides = self.pairing.baseline, self.pairing.treatment
        ours, theirs = (_item_values(side, m, (field, level)) for side, m in zip(sides, self.measures, strict=True))
        return self._of_values(self.pairing, self.measures, ours, theirs)


@dataclass(frozen=True)
class Unpaired:
    """Two rates whose items cannot be matched."""

    baseline: Count
    treatment: Count
    test = "Fisher's exact test"

    @property
    def difference(self) -> float:
        return self.treatment.rate - self.baseline.rate

    @property
    def p_value(self) -> float:
        return fisher(self.baseline, self.treatment)

    @property
    def best_interval(self) -> Interval:
        return newcombe(self.baseline, self.treatment)

    @property
    def needed(self) -> int | None:
        return items_needed(self.baseline, self.treatment)


def _item_values(side: Side, measure: Measure, leaving_out: tuple[str, str] | None = None) -> Floats:
    """One number for each item. Samples in rows of their own are combined as those within a row are."""
    values = row_values(side.run.table, measure)[side.run.rows]
    if leaving_out and (column := side.run.table.find(leaving_out[0])) and leaving_out[1] in column.levels:
        values[column.codes[side.run.rows] == column.levels.index(leaving_out[1])] = np.nan
    nested = side.run.table.column(measure.field).owners is not None
    return combine(values, side.items, len(side.first_rows), "mean" if nested else measure.over or "mean")
