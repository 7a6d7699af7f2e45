"""Which evaluation inputs and answers occur in the training data."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from statistics import median
from typing import Any

from audit.comparisons.texts import as_text, squeezed
from audit.evidence import names
from audit.evidence.column import Column
from audit.evidence.location import Location
from audit.evidence.stored import Rows

_INPUTS = ("question", "problem", "input", "inputs", "query", "prompt", "instruction", "messages")
_ANSWER_PREFIXES = [("target",), ("gold",), ("expected",)]
_LEAST_INPUT = 20
_LEAST_ANSWER = 12
_LABEL_SET = 5
_LABEL_OR_NUMBER = re.compile(r"(?:[^\W\d]++[\s,&/-]*+){1,5}|[-+$]?[\d.,/e]+%?")
_HEADING = re.compile(r"^[\w ]{1,20}:\s*")


@dataclass(frozen=True, eq=False)
class Examples:
    """The inputs and answers in one table, for training or for evaluation."""

    rows: Rows

    @property
    def path(self) -> Path:
        return self.rows.table.location.path

    @cached_property
    def input(self) -> Column | None:
        found = (self.rows.table.find(name) for name in _INPUTS)
        return next((column for column in found if column and column.kind in ("text", "nested")), None)

    @cached_property
    def gold(self) -> str | None:
        """The field with the right answer, which may be a structure such as `target_steps`."""
        tops = (c for c in self.rows.table.columns.values() if len(c.steps) == 1 and c.kind in ("text", "nested"))
        named = (column.name for column in tops if names.split_words(column.name)[:1] in _ANSWER_PREFIXES)
        return self.rows.roles.gold or next(named, None)

    @cached_property
    def contents(self) -> list[str]:
        """The fields that hold part of the task's text, as opposed to its id, its labels or its answer."""
        roles = self.rows.roles
        taken = {*roles.key, *roles.groups, *roles.conditions, self.gold, roles.response}
        texts = [c for c in self.rows.table.columns.values() if c.kind == "text" and len(c.steps) == 1]
        return [column.name for column in texts if column.name not in taken and _reads_as_content(column)]

    def texts(self, fields: Sequence[str]) -> list[str]:
        table, key = self.rows.table, ("example texts", *fields)
        if key not in table.memo:  # each table is set against several others
            columns = [_said_by_user(table.column(field)) for field in fields]
            parts = zip(*columns, strict=True) if columns else [()] * table.size
            table.memo[key] = [squeezed(" ".join(row)) for row in parts]
        texts: list[str] = table.memo[key]
        return texts

    @cached_property
    def answers(self) -> list[str]:
        return self._answers(training=False)

    @cached_property
    def taught(self) -> list[str]:
        return self._answers(training=True)

    @cached_property
    def first_teaching(self) -> dict[str, int]:
        """For each answer, the first row that teaches it."""
        return {answer: row for row, answer in reversed(list(enumerate(self.taught)))}

    @cached_property
    def answer_collision_rate(self) -> float:
        """The share of the training examples whose answer another example has too.

        It estimates the probability that a new item has a trained answer by chance (the Good-Turing sample coverage).
        """
        fields = [self.input.name] if self.input else self.contents
        inputs = self.texts(fields) if fields else range(len(self.taught))
        counts = Counter(answer for _, answer in set(zip(inputs, self.taught, strict=True)))
        return sum(count for count in counts.values() if count > 1) / max(1, counts.total())

    def _answers(self, *, training: bool) -> list[str]:
        """In training data the response is the answer that was taught."""
        roles, table = self.rows.roles, self.rows.table
        field = self.gold or (roles.response if training else None)
        if field and table.column(field).owners is None:
            return [squeezed(as_text(value)) for value in table.column(field).values]
        if training and self.input and self.input.kind == "nested":
            return [squeezed(_said(value, "assistant")) for value in self.input.values]
        return [""] * table.size


@dataclass(frozen=True)
class Overlap:
    """How many of the evaluation's items have their input, their answer, or the two together in one training file."""

    n: int
    inputs: int
    answers: int
    pairs: int
    distinct_answers: int
    input_fields: tuple[str, ...]
    whole_input: bool
    """Whether those fields are all that the model saw, so that a shared input alone is a leak."""
    example: Location | None
    """A training record that is shared."""
    item: int
    """The row of an evaluation item that is shared, if any is."""
    answer_collision_rate: float = 0.0
    """The share of items that would have a trained answer by chance. It is 0 if no answer is shared."""


def overlap(evaluation: Examples, rows: Sequence[int], training: Examples) -> Overlap:
    """Texts count as equal apart from white space. Answers from a small set of labels or numbers do not count."""
    whole = evaluation.input is not None and training.input is not None
    if evaluation.input and training.input:
        ours, theirs = [evaluation.input.name], [training.input.name]
    else:
        ours = theirs = [field for field in evaluation.contents if field in training.contents]
    inputs, answers = evaluation.texts(ours), evaluation.answers
    by_input, by_answer = _by_input(training, theirs, by_line=whole), training.first_teaching

    @cache
    def taught_for(text: str) -> dict[str, int]:
        return {training.taught[row]: row for row in reversed(by_input[text])}

    distinct = {answers[row] for row in rows}
    labels = len(distinct) <= _LABEL_SET and max(map(len, distinct)) < 3 * _LEAST_ANSWER
    # An input that many items share is an instruction, and the task lies elsewhere in the row.
    whole = whole and 2 * len({inputs[row] for row in rows}) > len(rows)
    seen = [row for row in rows if len(inputs[row]) >= _LEAST_INPUT and inputs[row] in by_input]
    known = [row for row in rows if not labels and answers[row] in by_answer and _is_distinctive(answers[row])]
    both = [row for row in (seen if whole else set(seen) & set(known)) if answers[row] in taught_for(inputs[row])]
    both = sorted(row for row in both if answers[row])
    examples = [
        *(taught_for(inputs[row])[answers[row]] for row in both[:1]),
        *(by_input[inputs[row]][0] for row in seen[: int(whole)]),
        *(by_answer[answers[row]] for row in known[:1]),
    ]
    example = training.rows.table.locate(examples[0]) if examples else None
    return Overlap(
        len(rows),
        len(seen),
        len(known),
        len(both),
        len(distinct),
        tuple(ours),
        whole,
        example,
        [*both, *seen[: int(whole)], *known, rows[0]][0],
        training.answer_collision_rate if known else 0.0,
    )


def _by_input(training: Examples, fields: list[str], *, by_line: bool) -> dict[str, list[int]]:
    """For each input, the rows that have it."""
    table, memo_key = training.rows.table, ("training inputs", *fields, by_line)
    if memo_key not in table.memo:
        found: dict[str, list[int]] = {}
        prompts = _said_by_user(table.column(fields[0])) if by_line else [""] * table.size
        for row, (whole, prompt) in enumerate(zip(training.texts(fields), prompts, strict=True)):
            for text in {whole, *_lines(prompt)}:
                found.setdefault(text, []).append(row)
        table.memo[memo_key] = found
    remembered: dict[str, list[int]] = table.memo[memo_key]
    return remembered


def _lines(prompt: str) -> Iterator[str]:
    """A training prompt often wraps the question in a template, with the question on a line of its own."""
    for line in prompt.split("\n"):
        if len(line) >= _LEAST_INPUT:
            yield (text := squeezed(line))
            if ":" in text:
                yield _HEADING.sub("", text)


def _said_by_user(column: Column) -> Sequence[str]:
    return column.values if column.all_text else [_said(value, "user") for value in column.values]


def _said(value: Any, role: str) -> str:
    """A value as text. Of a conversation, what one side said."""
    if isinstance(value, list) and value and all(isinstance(turn, dict) and "role" in turn for turn in value):
        return "\n".join(as_text(turn.get("content")) for turn in value if turn["role"] == role)
    return as_text(value) if role == "user" else ""


def _reads_as_content(column: Column) -> bool:
    sample = [value for value in column.values[:50] if value]
    is_answer = {"selected", "greedy", "best", "target", "gold", "expected"}.intersection(
        names.split_words(column.name)
    )
    spaced = 2 * sum(" " in value for value in sample) > len(sample)
    return spaced and not is_answer and len(set(sample)) > 1 and median(map(len, sample)) >= _LEAST_ANSWER


def _is_distinctive(answer: str) -> bool:
    """Numbers and the names of classes recur in any two data sets."""
    return len(answer) >= _LEAST_ANSWER and not _LABEL_OR_NUMBER.fullmatch(answer)
