"""Tries the meanings that a series of stored values may have, and keeps the one that fits best."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cache, cached_property, lru_cache
from itertools import groupby

from msgspec import Struct

from audit.evidence.evaluate import Value, evaluate_groups
from audit.evidence.quantity import Quantity
from audit.evidence.stored import StoredValue
from audit.evidence.table import ItemTable
from audit.summaries.meaning import Meaning, Naming
from audit.summaries.scope import Scope, Tie

_TRIVIAL = frozenset({0, 1, 100})
"""Many wrong meanings would give these too."""
_FLOAT32_NOISE = 1e-6

Series = list[tuple[StoredValue, Tie]]
"""The values of one file stand together."""


class Trial(Struct, frozen=True):
    """One stored value under one meaning."""

    stored: StoredValue
    scope: Scope
    value: Value
    agrees: bool
    informative: bool
    alone: bool
    """Whether no other table fits the value's labels as well."""


class Reading(Struct, frozen=True, dict=True):
    """A series under one meaning."""

    meaning: Meaning
    scale: int
    trials: list[Trial]
    agreeing: int
    informative: int
    holds: bool
    """Whether enough members agree to establish the meaning."""

    @property
    def disagreeing(self) -> int:
        return len(self.trials) - self.agreeing

    @cached_property
    def established(self) -> bool:
        """Whether the other members settle the meaning well enough to accuse one that differs."""
        telling = len({trial.stored.number for trial in self.trials if trial.informative})
        if self.meaning.naming is Naming.EXACT:
            return self.holds and (telling >= self.disagreeing or (self.agreeing >= 3 and self.disagreeing == 1))
        return self.holds and self.disagreeing == 1 and telling >= (2 if self.meaning.naming is Naming.PARTLY else 3)

    def quantity(self, trial: Trial) -> Quantity:
        meaning, scope = self.meaning, trial.scope
        return Quantity(scope.rows.table, meaning.measure, scope.where, meaning.reducer, meaning.per)


class _Split:
    """A table as some fields split it, and what each meaning gives for its groups."""

    def __init__(self, table: ItemTable, by: tuple[str, ...]) -> None:
        self._table, self._by = table, by
        self.positions = table.grouped(by).positions
        self.known: dict[Meaning, tuple[list[float], list[int], bool] | tuple[()]] = {}

    def work_out(self, meaning: Meaning) -> tuple[list[float], list[int], bool] | tuple[()]:
        """As `evaluate_groups`, or nothing if the table lacks the fields."""
        columns, field = self._table.columns, meaning.measure.field
        self.known[meaning] = ()
        held = (not field or field in columns) and (not meaning.per or meaning.per in columns)
        if held and (meaning.counts or columns[field].numeric):
            numbers, sizes, binary = evaluate_groups(
                self._table, meaning.measure, self._by, meaning.reducer, meaning.per
            )
            self.known[meaning] = numbers.tolist(), sizes.tolist(), binary
        return self.known[meaning]


_Group = tuple[Scope, _Split, int]
"""A scope, and the position of its rows among the groups of a split."""
_Member = tuple[StoredValue, float, list[_Group], bool]
"""A value, how far it may be off, its scopes that have rows, and whether it had only one scope."""


class SeriesReader:
    """Reads the series of one experiment, which share their tables' values."""

    def __init__(self) -> None:
        self._split = cache(_Split)
        self._groups: dict[Tie, list[_Group]] = {}

    def best_reading(self, series: Series, options: Iterable[Meaning]) -> Reading | None:
        """One that does not hold is kept only if the name is exact, as no other could accuse a value."""
        numbers = [stored.number for stored, _ in series]
        scales = (1, 100) if 1 < max(numbers) <= 100 and min(numbers) >= 0 else (1,)
        members = self._members(series)
        lead = members[0][0].number
        can_vouch = lead not in _TRIVIAL and (len(series) > 1 or decimals_of(lead) >= 3)
        best: Reading | None = None
        best_merit = (False, -1, False)
        for meaning in options:
            if not can_vouch and meaning.naming is not Naming.EXACT:
                continue
            for scale in scales if meaning.reducer in ("mean", "std", "pstd") else (1,):
                reading = _read(members, meaning, scale, len(members) - best_merit[1])
                if reading and (merit := _merit(reading)) > best_merit:
                    best, best_merit = reading, merit
                    if reading.holds and reading.agreeing == len(members):
                        return best
        return best

    def _members(self, series: Series) -> list[_Member]:
        """A name that only partly fits needs telling values to vouch for it, so those come first."""
        telling: list[_Member] = []
        trivial: list[_Member] = []
        for _, of_file in groupby(series, key=lambda member: member[0].location.path):
            members = list(of_file)
            decimals = precision([stored.number for stored, _ in members])
            for stored, tie in members:
                if (groups := self._groups.get(tie)) is None:
                    groups = self._groups[tie] = list(self._with_rows(tie))
                member = stored, tolerance(stored.number, decimals), groups, len(tie.scopes) == 1
                (trivial if stored.number in _TRIVIAL else telling).append(member)
        return telling + trivial

    def _with_rows(self, tie: Tie) -> Iterator[_Group]:
        for scope in tie.scopes:
            split = self._split(scope.rows.table, tuple(field for field, _ in scope.where))
            if (position := split.positions.get(tuple(level for _, level in scope.where))) is not None:
                yield scope, split, position


def _read(members: list[_Member], meaning: Meaning, scale: int, spare: int) -> Reading | None:
    """Gives up once more than `spare` members disagree, as a reading that was tried earlier is then better."""
    exact = meaning.naming is Naming.EXACT
    trials = []
    agreeing = informative = disagreeing = 0
    for stored, allowed, groups, alone in members:
        number, chosen, agrees = stored.number, None, False
        for scope, split, position in groups:
            if (found := split.known.get(meaning)) is None:
                found = split.work_out(meaning)
            if found and found[1][position]:
                agrees = abs(number - found[0][position] * scale) <= allowed
                if agrees or not chosen:
                    chosen = scope, Value(found[0][position], found[1][position], found[2])
                if agrees:
                    break
        if not chosen:
            continue
        telling = agrees and number not in _TRIVIAL
        agreeing += agrees
        informative += telling
        disagreeing += not agrees
        if not agrees and disagreeing > min(spare, 12 + agreeing if exact else 1 + agreeing // 4):
            return None
        trials.append(Trial(stored, *chosen, agrees, telling, alone))
    if exact:
        holds = agreeing >= max(1, disagreeing)
    elif agreeing == len(trials) == 1 and decimals_of(trials[0].stored.number) >= 3:
        holds = True
    else:
        enough = informative >= (1 if meaning.naming is Naming.PARTLY else 2)
        holds = enough and disagreeing <= max(agreeing >= 2, agreeing // 20)
    return Reading(meaning, scale, trials, agreeing, informative, holds) if trials and (holds or exact) else None


def _merit(reading: Reading) -> tuple[bool, int, bool]:
    # With nothing else to go by, a value above 1 that summarises flags is a percentage or a count, as its type says.
    first = reading.trials[0]
    plausible = not (first.value.binary and first.stored.number > reading.scale)
    plausible &= reading.meaning.reducer != "sum" or isinstance(first.stored.number, int)
    plausible &= reading.scale == 1 or isinstance(first.stored.number, float)
    return reading.holds, reading.agreeing if reading.holds else 0, plausible


@lru_cache(maxsize=1 << 12)
def decimals_of(number: float) -> int:
    return max(0, -int(Decimal(repr(number)).normalize().as_tuple().exponent))


def precision(numbers: Sequence[float]) -> int:
    """JSON drops trailing zeros, so a value has as many decimals as the others of its series."""
    if all(isinstance(number, int) for number in numbers):
        return 9
    return max(*map(decimals_of, numbers[:50]), 2 if min(map(abs, numbers[:50])) <= 1 else 1)


def tolerance(stored: float, decimals: int) -> float:
    return 0.5 * 10.0**-decimals + _FLOAT32_NOISE * max(abs(stored), 1e-3)
