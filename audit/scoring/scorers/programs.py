"""Runs DSL programs on their test cases, and works out the pass counts that a result stores.

A stored field is understood by its words: `selected_hidden_all` is whether the selected program passes all of the
cases called `hidden`, and `candidates[].visible_passes` is how many visible cases each candidate passes.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from audit.evidence import names
from audit.evidence.column import Column
from audit.evidence.experiment import Experiment
from audit.evidence.samples import rows_of
from audit.evidence.stored import Rows
from audit.scoring import dsl
from audit.scoring.cases import Items, items_of
from audit.scoring.scorer import NotScorableError, Scorer, Scores
from audit.spelling import counted

_OPERATOR = re.compile(r"\(\s*([A-Za-z_]\w*)")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_RESPONSE_WORDS = ("raw", "completion", "response", "output", "text", "generation", "program")
_NOT_THE_MODELS = names.vocabulary("target gold wrong expected reference buggy current")
_COUNT_WORDS = names.vocabulary("passes passed pass")
_FLAG_WORDS = names.vocabulary("all ok correct solved success")
_SELECTED = ("selected", "rerank", "reranked")
_SAME_RULE = 0.9
"""The share of stored choices that our reranking must repeat to count as the rule that was used."""


@dataclass(frozen=True)
class _Programs:
    """One program for each value of a column: for each row, or for each candidate."""

    texts: Sequence[str | None]
    rows: Sequence[int]


def _readings(rows: Rows, experiment: Experiment) -> list[Scores]:
    responses = _response_columns(rows)
    if not responses or not any({"visible", "hidden"} & set(names.split_words(name)) for name in rows.table.columns):
        return []
    return [_Scoring(rows, items_of(rows, experiment), responses).scores()]


def _owner(column: Column, dropped: frozenset[str] | set[str]) -> tuple[str, ...]:
    """Whose value a field holds: the words of its name that remain."""
    words = ("selected" if word in _SELECTED else word for word in names.split_words(column.name))
    return tuple(word for word in words if word not in dropped)


def _response_columns(rows: Rows) -> dict[tuple[str, ...], Column]:
    """The rawest stored text of each owner, where that text or the gold answers are in the DSL."""
    found: dict[tuple[str, ...], Column] = {}
    gold_in_dsl = rows.roles.gold is not None and _is_in_dsl(rows.table.column(rows.roles.gold))
    for word in _RESPONSE_WORDS:
        for name, column in rows.table.columns.items():
            words = names.split_words(name)
            named = column.kind == "text" and words[-1:] == (word,) and not _NOT_THE_MODELS.intersection(words)
            if named and ((gold_in_dsl and name == rows.roles.response) or _is_in_dsl(column)):
                found.setdefault(_owner(column, set(_RESPONSE_WORDS)), column)
    return found


def _is_in_dsl(column: Column) -> bool:
    texts = [text for text in column.values[:40] if text and isinstance(text, str)]
    opening = ["(" in text and _OPERATOR.match(dsl.extract_program(text)) for text in texts]
    return 4 * sum(bool(start and start[1] in dsl.OPERATORS) for start in opening) >= len(opening) > 0


def _unknown_operators(program: Any) -> set[str]:
    if not isinstance(program, str):
        return set()
    return set(_OPERATOR.findall(_QUOTED.sub("", program))).difference(dsl.OPERATORS)


class _Scoring:
    def __init__(self, rows: Rows, items: Items, responses: dict[tuple[str, ...], Column]) -> None:
        self._table, self._items = rows.table, items
        self._passes = items.passes
        self._caveats: list[str] = []
        extract = cache(dsl.extract_program)
        self._programs = {
            owner: _Programs(
                [None if text is None else extract(text) for text in column.values],
                rows_of(column).tolist(),
            )
            for owner, column in responses.items()
        }
        nested = [owner for owner, column in responses.items() if column.owners is not None]
        self._read = [responses[owner] for owner in nested[:1] or responses]
        self._main = self._programs[(nested or list(responses))[0]]
        if nested:
            self._choose_among_candidates(responses[nested[0]])

    def scores(self) -> Scores:
        stored = list(self._stored_counts())
        left_out = self._rows_left_out(stored)
        if len(left_out) == self._table.size:
            raise NotScorableError("; ".join(self._caveats))
        fields = {column.name: self._recount(column, programs, name, left_out) for column, programs, name in stored}
        final = self._programs.get(("selected",)) or self._main
        strictest = max(self._items.cases, key=lambda name: "hidden" in name)
        wrong: list[str | None] = [None] * self._table.size
        for text, row in zip(final.texts, final.rows, strict=True):
            cases = self._items.cases[strictest][row]
            if text is not None and cases and row not in left_out and self._passes(text, strictest, row) < len(cases):
                wrong[row] = text
        responses = sum(
            text is not None and row not in left_out
            for column in self._read
            for row, text in zip(rows_of(column).tolist(), column.values, strict=True)
        )
        certain = any(isinstance(gold, str) for gold in self._items.gold)
        return Scores(self._read[0].name, responses, fields, wrong, certain, tuple(self._caveats))

    def _choose_among_candidates(self, column: Column) -> None:
        """The greedy and the reranked program of each row, taken from its candidates' raw text."""
        by_row: list[list[int]] = [[] for _ in range(self._table.size)]
        for position, row in enumerate(self._main.rows):
            by_row[row].append(position)
        texts = [text or "" for text in self._main.texts]
        prefix = column.name.partition("[]")[0]
        kinds = [c.values for name, c in self._table.columns.items() if name.startswith(f"{prefix}[].")]
        kinds = [values for values in kinds if "greedy" in values[:100]]
        greedy = [[p for p in own if not kinds or kinds[0][p] == "greedy"] for own in by_row]
        self._adopt(("greedy",), [texts[own[0]] if own else None for own in greedy])
        if visible := next((name for name in self._items.cases if "visible" in name), None):
            chosen = []
            for row, own in enumerate(by_row):
                programs = [texts[position] for position in own]
                passes = [self._passes(program, visible, row) for program in programs]
                chosen.append(programs[dsl.rerank(programs, passes)] if programs else None)
            self._adopt(("selected",), chosen)

    def _adopt(self, owner: tuple[str, ...], chosen: list[str | None]) -> None:
        """Use our own choice of candidate, unless the stored choices show that another rule was used."""
        if stored := self._programs.get(owner):
            differing = sum(ours != theirs for ours, theirs in zip(chosen, stored.texts, strict=False))
            if differing > max(1, (1 - _SAME_RULE) * len(chosen)):
                self._caveats.append(f"the {owner[0]} candidates follow an unknown rule, so the stored choice is used")
                return
        self._programs[owner] = _Programs(chosen, range(self._table.size))

    def _stored_counts(self) -> Iterator[tuple[Column, _Programs, str]]:
        """Each field that counts passes, with its programs and its set of cases."""
        for column in self._table.columns.values():
            words = set(names.split_words(column.name))
            if not column.numeric or not words & (_COUNT_WORDS | _FLAG_WORDS):
                continue
            for case_set in self._items.cases:
                set_words = set(names.split_words(case_set)) - {"case", "cases", "tests"}
                programs = self._programs.get(_owner(column, set_words | _COUNT_WORDS | _FLAG_WORDS))
                if set_words <= words and programs and len(programs.texts) == len(column.values):
                    yield column, programs, case_set

    def _rows_left_out(self, stored: list[tuple[Column, _Programs, str]]) -> set[int]:
        """Rows for which this interpreter may not be the one that was used."""
        absent = {row for row in range(self._table.size) if not any(sets[row] for sets in self._items.cases.values())}
        foreign = {
            row
            for row, gold in enumerate(self._items.gold)
            for name, sets in self._items.cases.items()
            if isinstance(gold, str) and "pool" not in name and self._passes(gold, name, row) < len(sets[row] or ())
        }
        unknown = cache(_unknown_operators)
        credited = {
            (operator, row)
            for column, programs, case_set in stored
            for value, text, row in zip(column.values, programs.texts, programs.rows, strict=True)
            if value and text and unknown(text) and value > self._passes(text, case_set, row)
            for operator in unknown(text)
        }
        # An operator that we lack and that keeps earning passes belongs to a wider language.
        uses = Counter(operator for operator, _ in credited)
        in_gold = {operator for gold in self._items.gold for operator in _unknown_operators(gold)}
        foreign |= {row for operator, row in credited if uses[operator] > 1 or operator in in_gold}
        if absent:
            self._caveats.append(f"{counted(len(absent), 'row has', 'rows have')} no test cases in the data file")
        if foreign:
            needing = counted(len(foreign), "row needs", "rows need")
            self._caveats.append(f"{needing} operators or rules that the built-in DSL does not have")
        return absent | foreign

    def _recount(self, column: Column, programs: _Programs, case_set: str, left_out: set[int]) -> list[float | None]:
        set_name = names.plain(case_set)
        total = self._table.find(f"{set_name}_total")
        as_flag = column.kind == "flag" or bool(_FLAG_WORDS.intersection(names.split_words(column.name)))
        values: list[float | None] = []
        for text, row in zip(programs.texts, programs.rows, strict=True):
            cases = self._items.cases[case_set][row]
            # A row may have been shown more cases than the data file holds.
            other_cases = total is not None and cases and total.values[row] not in (None, len(cases))
            if text is None or not cases or row in left_out or other_cases:
                values.append(None)
            else:
                passed = self._passes(text, case_set, row)
                values.append(passed == len(cases) if as_flag else passed)
        return values


DSL = Scorer("dsl", _readings, rank=0)
