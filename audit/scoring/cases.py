"""Finds the test cases of each row: in the row itself, or in the data file that the result names."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from audit.errors import UnreadableError
from audit.evidence import names
from audit.evidence.experiment import Experiment
from audit.evidence.location import shown
from audit.evidence.stored import Rows
from audit.memo import remembered
from audit.scoring import dsl
from audit.scoring.scorer import NotScorableError

_MAX_CHANGED_GOLD_SHARE = 0.1

Cases = Sequence[Mapping[str, Any]]


class _Data:
    """The test cases of a table. Results that share it mostly share programs too, and each is run once."""

    def __init__(self, rows: Rows) -> None:
        self.cases = {name: list(map(_usable, rows.table.column(name).values)) for name in _case_sets(rows)}
        self.gold = rows.table.column(rows.roles.gold).values if rows.roles.gold else None
        self.passes = remembered(self._passes)

    def _passes(self, program: str, case_set: str, position: int | None) -> int:
        return 0 if position is None else dsl.passes(program, self.cases[case_set][position] or ())


class Items:
    """For each row of a result: its sets of cases by name, and its gold answer. A row not in the data has None."""

    def __init__(self, data: Rows, positions: Sequence[int | None]) -> None:
        memo = data.table.memo
        self._data: _Data = memo.get((_Data, data.roles)) or memo.setdefault((_Data, data.roles), _Data(data))
        self._positions = positions
        self.cases: dict[str, list[Cases | None]] = {name: self._taken(of) for name, of in self._data.cases.items()}
        self.gold = self._taken(self._data.gold) if self._data.gold else [None] * len(positions)

    def _taken(self, values: Sequence[Any]) -> list[Any]:
        return [None if position is None else values[position] for position in self._positions]

    def passes(self, program: str, case_set: str, row: int) -> int:
        return self._data.passes(program, case_set, self._positions[row])


def items_of(rows: Rows, experiment: Experiment) -> Items:
    if _case_sets(rows):
        return Items(rows, range(rows.table.size))
    if not rows.roles.key:
        raise NotScorableError("its rows have no ids by which to find their test cases")
    identifier = rows.table.column(rows.roles.key[-1])
    recorded = [
        setting.value
        for name, setting in rows.settings.items()
        if isinstance(setting.value, str) and {"data", "dataset"} & set(names.split_words(name))
    ]
    for data in _data_tables(rows, recorded, experiment):
        theirs = data.table.find(identifier.name) or data.table.find((data.roles.key or ("",))[-1])
        if theirs and len(theirs.levels) == data.table.size and set(identifier.levels) & set(theirs.levels):
            position = {level: row for row, level in enumerate(theirs.levels)}
            items = Items(data, [position.get(identifier.levels[code]) for code in identifier.codes.tolist()])
            if _has_other_gold_answers(rows, items):
                name = shown(data.table.location.path)
                raise NotScorableError(f"its gold answers differ from those in {name}, which changed after the run")
            return items
    if recorded:
        raise NotScorableError(f"its test cases were not found in the data file that it names, {recorded[0]}")
    raise NotScorableError("it names no data file with its test cases")


def _has_other_gold_answers(rows: Rows, items: Items) -> bool:
    """Return whether several rows record another gold answer than the data file has under the same id."""
    if rows.roles.gold is None:
        return False
    pairs = zip(rows.table.column(rows.roles.gold).values, items.gold, strict=True)
    differences = [recorded != current for recorded, current in pairs if recorded and current]
    return sum(differences) > max(1, _MAX_CHANGED_GOLD_SHARE * len(differences))


def _data_tables(rows: Rows, recorded: list[str], experiment: Experiment) -> Iterator[Rows]:
    for text in sorted(recorded, key=lambda text: "train" in text):
        path = experiment.resolve(text, rows.table.location.path)
        if path and path.is_file():
            try:
                yield from filter(_case_sets, experiment.read(path).tables)
            except UnreadableError as error:
                raise NotScorableError(f"its data file {shown(path)} cannot be read") from error


def _case_sets(rows: Rows) -> list[str]:
    columns = rows.table.columns
    return [name for name in columns if f"{name}[].input" in columns and f"{name}[].expected" in columns]


def _usable(cases: Cases | None) -> Cases | None:
    whole = cases and all(case and isinstance(case.get("input"), dict) and "expected" in case for case in cases)
    return cases if whole else None
