"""The choice with the highest stored log-likelihood is the gold one, as it stands or per character or byte."""

from collections.abc import Iterator, Sequence
from typing import Any

from audit.evidence import names
from audit.evidence.column import Column
from audit.evidence.experiment import Experiment
from audit.evidence.stored import Rows
from audit.scoring.likelihoods import Verdicts, closest, gold_positions, in_bytes, lengths_of, picks, verdicts_on
from audit.scoring.scorer import Scorer, Scores

_LIKELIHOODS = names.vocabulary("loglikelihoods log_likelihoods logprobs log_probs choice_logprobs choice_scores lls")
_POSITION_OF_LETTER = {letter: position for position, letter in enumerate("ABCDEFGHIJ")}
_CHOICES = names.vocabulary("choices options")


def _lists(rows: Rows, spellings: frozenset[str], kind: Any) -> Column | None:
    for name, column in rows.table.columns.items():
        if names.leaf(name) in spellings and column.owners is None:
            first = column.values[0]
            if isinstance(first, list) and len(first) > 1 and all(isinstance(value, kind) for value in first):
                return column
    return None


def _readings(rows: Rows, _: Experiment) -> list[Scores]:
    likelihoods = _lists(rows, _LIKELIHOODS, int | float) if rows.roles.gold else None
    if likelihoods is None:
        return []
    texts, golds = _lists(rows, _CHOICES, str), rows.table.column(rows.roles.gold or "").values
    choices: Sequence[Any] = texts.values if texts else [None] * rows.table.size
    chosen = [picks(likelihoods.values)]
    chosen += [picks(likelihoods.values, lengths_of(choices, size)) for size in (len, in_bytes) if texts]

    if all(isinstance(gold, str) and gold in _POSITION_OF_LETTER for gold in golds):
        golds = [_POSITION_OF_LETTER[gold] for gold in golds]

    def ways() -> Iterator[Verdicts]:
        for text_first in (False, True):
            positions = gold_positions(golds, choices, text_first=text_first)
            yield from (verdicts_on(found, positions) for found in chosen)

    plain = next(ways())
    wrong = [f"choice {pick}" if right is False else None for pick, right in zip(chosen[0], plain, strict=True)]
    outcomes = [column for column in map(rows.table.column, rows.roles.outcomes) if column.owners is None]
    fields = {column.name: closest(column, ways()) for column in outcomes if column.binary}
    alone = [{name: verdicts} for name, verdicts in fields.items()]
    return [Scores(likelihoods.name, rows.table.size, found, wrong) for found in (fields, *alone)]


# Scores are normalised in more ways than these, so a difference proves nothing unless the scorer was named.
LOGLIKELIHOOD = Scorer("loglikelihood", _readings, rank=70, is_clear=lambda _response, _gold: False)
