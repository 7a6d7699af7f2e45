"""Finds the interval or p-value that a result file stores beside a number."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from audit.evidence.location import Pointer
from audit.evidence.statement import Printed, Statement
from audit.evidence.stored import ResultFile, StoredValue
from audit.vocabulary.tokenization import build_stem_set, tokenize_label
from audit.vocabulary.word_lists import GENERIC_TOKENS

_CENTRES = build_stem_set("mean diff delta rate value estimate effect")
_KINDS = build_stem_set("ci wilson bootstrap boot 95")
_SIDES = build_stem_set("one two sided tailed value val exact mcnemar bootstrap permutation")
_ENDS = {0: "low", 1: "high"}

_Record = tuple[Path, int | None, Pointer]


class _Statistic(NamedTuple):
    stored: StoredValue
    role: str
    of: frozenset[str]
    """The words of its name that say which number of its record it belongs to."""


class StoredStatistics:
    def __init__(self, files: Iterable[ResultFile]) -> None:
        self._files = list(files)

    def beside(self, owner: Statement, role: str, said: set[str]) -> StoredValue | None:
        """The one statistic of this role (`low`, `high` or `p`) in the record of the number that `owner` quotes."""
        if isinstance(owner.source, StoredValue) and owner.baseline is None and owner.agrees:
            centres = [owner.source]
        elif owner.source is None:
            centres = [centre for name, centre in self._named if name <= said and owner.printed.reads_as(centre.number)]
        else:
            return None
        found = [
            statistic.stored
            for centre in centres
            for statistic in self._by_record.get(_record(centre), ())
            if statistic.role == role and _belongs_to(statistic, set(tokenize_label(centre.keys[-1])))
        ]
        return found[0] if len({stored.number for stored in found}) == 1 else None

    def other_end(self, end: Statement) -> StoredValue | None:
        """Where one end of an interval is verified against a stored one, the stored value of its other end."""
        if not (isinstance(end.source, StoredValue) and end.agrees):
            return None
        record = self._by_record.get(_record(end.source), ())
        own = next((statistic for statistic in record if statistic.stored is end.source), None)
        others = [s.stored for s in record if own and s.of == own.of and {s.role, own.role} == {"low", "high"}]
        return others[0] if len(others) == 1 and own and own.role == end.printed.role else None

    def find_named_intervals(
        self, printed: Printed, tokens: set[str]
    ) -> list[tuple[StoredValue, StoredValue, StoredValue]]:
        """Return `(estimate, low, high)` for each estimate that is printed as `printed` and named by `tokens`."""
        return [
            (estimate, low.stored, high.stored)
            for name, estimate in self._named
            if name <= tokens and printed.reads_as(estimate.number)
            for low, high in permutations(self._by_record[_record(estimate)], 2)
            if (low.role, high.role) == ("low", "high")
            and low.of == high.of
            and _belongs_to(low, set(tokenize_label(estimate.keys[-1])))
        ]

    def list_p_values(self) -> list[StoredValue]:
        return [entry.stored for record in self._by_record.values() for entry in record if entry.role == "p"]

    def list_estimates(self, statistic: StoredValue) -> list[StoredValue]:
        """Return the values in the record of `statistic` that are not statistics themselves."""
        return self._estimates_by_record.get(_record(statistic), [])

    @cached_property
    def intervals(self) -> list[tuple[StoredValue, StoredValue]]:
        """`(low, high)` for every stored interval."""
        return [
            (low.stored, high.stored)
            for record in self._by_record.values()
            for low in record
            if low.role == "low"
            for high in record
            if high.role == "high" and high.of == low.of
        ]

    @cached_property
    def _estimates_by_record(self) -> dict[_Record, list[StoredValue]]:
        statistics = {entry.stored for record in self._by_record.values() for entry in record}
        estimates = defaultdict(list)
        for stored in (stored for file in self._files for stored in file.values if stored not in statistics):
            if (record := _record(stored)) in self._by_record:
                estimates[record].append(stored)
        return estimates

    @cached_property
    def _by_record(self) -> dict[_Record, list[_Statistic]]:
        found = defaultdict(list)
        for file in self._files:
            # In a list of three, the first is the estimate and not the lower end.
            longer = {stored.location.pointer[:-1] for stored in file.values if stored.location.pointer[-1:] == (2,)}
            for stored in file.values:
                if stored.location.pointer[:-1] not in longer and (statistic := _statistic(stored)):
                    found[_record(stored)].append(statistic)
        return found

    @cached_property
    def _named(self) -> list[tuple[frozenset[str], StoredValue]]:
        """The numbers that have statistics, in records with a name of several words, such as `tuned_vs_base`."""
        values = (stored for file in self._files for stored in file.values if len(stored.keys) > 1)
        named = (
            (frozenset(tokenize_label(v.keys[-2])) - GENERIC_TOKENS, v) for v in values if _record(v) in self._by_record
        )
        return [(name, stored) for name, stored in named if len(name) >= 2]


def _record(stored: StoredValue) -> _Record:
    at = stored.location
    in_list = bool(at.pointer) and isinstance(at.pointer[-1], int)
    return at.path, at.line, at.pointer[: -2 if in_list else -1]


def _statistic(stored: StoredValue) -> _Statistic | None:
    last = stored.location.pointer[-1] if stored.location.pointer else ""
    if isinstance(last, int):
        name = {*tokenize_label(stored.keys[-2]), _ENDS.get(last, "")} if len(stored.keys) > 1 else set()
    else:
        name = set(tokenize_label(last))
    for role in ("low", "high"):
        if role in name and name & _KINDS:
            return _Statistic(stored, role, frozenset(name - {role} - _KINDS))
    return (
        _Statistic(stored, "p", frozenset(name - {"p"} - _SIDES)) if "p" in name and 0 <= stored.number <= 1 else None
    )


def _belongs_to(statistic: _Statistic, name: set[str]) -> bool:
    return statistic.of == name or (not statistic.of and name <= _CENTRES)
