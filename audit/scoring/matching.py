"""Scorers that judge a response against a gold answer."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import starmap
from typing import Any

import numpy as np

from audit.evidence import names
from audit.evidence.column import Column, level_text
from audit.evidence.experiment import Experiment
from audit.evidence.samples import rows_of
from audit.evidence.stored import Rows
from audit.scoring.scorer import NotScorableError, Scorer, Scores, always, never

Judge = Callable[[str, str], float | None]
"""From a response and a gold answer: whether it is right, a graded score as a float, or None if it cannot tell."""

_GOLDS_LOOKED_AT = 20


def matching_scorer(
    name: str,
    judge: Judge,
    rank: int = 100,
    *,
    suits: Callable[[Rows], bool] = always,
    is_clear: Callable[[str, str], bool] | None = None,
) -> Scorer:
    """A scorer from a function of the response and the gold answer. `Scorer` explains the other arguments."""

    def readings(rows: Rows, _: Experiment) -> list[Scores]:
        remembering = cache(judge)
        return [scores for response in response_columns(rows) for scores in _readings(rows, response, remembering)]

    return Scorer(name, readings, rank, suits, is_clear)


def golds_are(kind: Callable[[str], object]) -> Callable[[Rows], bool]:
    """A test of whether a table's first gold answers are all of some kind."""

    def suits(rows: Rows) -> bool:
        golds = rows.table.column(rows.roles.gold).values[:_GOLDS_LOOKED_AT] if rows.roles.gold else []
        return bool(golds and rows.roles.response) and all(kind(_as_text(gold)) for gold in golds)

    return suits


def with_structured_gold(rows: Rows) -> Rows:
    """Return `rows` with a gold answer that is stored as an object or a list, which `infer_roles` does not select."""
    if rows.roles.gold or not rows.roles.response:
        return rows
    named = (name for name in rows.table.columns if names.plain(name) in names.GOLD)
    gold = next((name for name in named if rows.table.columns[name].owners is None), None)
    return replace(rows, roles=replace(rows.roles, gold=gold))


def response_columns(rows: Rows) -> list[Column]:
    """The fields that hold the model's answer, from the rawest to the most processed."""
    roles = rows.roles
    if roles.response is None or roles.gold is None:
        return []
    others = [
        column
        for name, column in rows.table.columns.items()
        if name not in (roles.response, roles.gold) and column.kind != "nested" and response_rank(name) is not None
    ]
    return [rows.table.column(roles.response), *sorted(others, key=lambda column: response_rank(column.name) or 0)]


def answers(rows: Rows, response: Column) -> list[tuple[str, str]]:
    """Each response as text, with its gold answer."""
    gold = _texts(rows.table.column(rows.roles.gold or ""))
    golds = gold if response.owners is None else [gold[row] for row in response.owners.tolist()]
    return list(zip(_texts(response), golds, strict=True))


def _texts(column: Column) -> Sequence[str]:
    return column.values if column.all_text else list(map(_as_text, column.values))


def response_rank(field: str) -> int | None:
    """A wide table has fields such as `base_prediction`."""
    name = names.leaf(field)
    for spelling in (name, name.rpartition("_")[2]):
        if spelling in names.RESPONSES and not name.startswith(("target", "gold", "expected", "input", "prompt")):
            return names.RESPONSES.index(spelling)
    return None


def _arm(field: str) -> set[str]:
    return set(names.split_words(field)) - {w for name in names.RESPONSES for w in name.split("_")} - names.SUCCESS


def judged_outcomes(rows: Rows, response: Column, *, graded: bool = False) -> Iterator[Column]:
    """The binary outcomes that could be the verdicts on a field of responses; if `graded`, the others too."""
    for outcome in map(rows.table.column, rows.roles.outcomes):
        aligned = outcome.name.partition("[]")[0] == response.name.partition("[]")[0] or (
            outcome.owners is None and response.owners is None
        )
        same_arm = response.name == rows.roles.response or _arm(response.name) <= _arm(outcome.name)
        if (outcome.binary or graded) and aligned and same_arm:
            yield outcome


def best_over_golds(rows: Rows, response: Column, judge: Judge) -> list[float | None]:
    """Each response's score: its best against the row's gold answers, where the field `targets` lists several."""
    table = rows.table
    if not (rows.origin and "targets" in table.columns):
        return list(starmap(judge, answers(rows, response)))
    listed = zip(table.column(rows.roles.gold or "").values, table.columns["targets"].values, strict=True)
    golds = [list(map(_as_text, (own, *(others or ())))) for own, others in listed]
    owners = rows_of(response).tolist()
    scores: list[float | None] = []
    for row, text in zip(owners, _texts(response), strict=True):
        found = [judge(text, gold) for gold in golds[row]]
        best = max((score for score in found if score is not None), default=None)
        scores.append(None if None in found and best != 1 else best)
    return scores


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, default=str) if isinstance(value, dict | list) else level_text(value)


def _readings(rows: Rows, response: Column, judge: Judge) -> Iterator[Scores]:
    scores = best_over_golds(rows, response, judge)
    wrong: list[str | None] = [None] * rows.table.size
    owners = rows_of(response).tolist()
    for row, value, score in zip(owners, response.values, scores, strict=True):
        if score == 0 and wrong[row] is None:
            wrong[row] = _as_text(value)
    judged, graded = len(scores) - scores.count(None), any(isinstance(score, float) for score in scores)
    caveats = (f"{len(scores) - judged} of its responses could not be judged",) * (judged < len(scores))
    for outcome in judged_outcomes(rows, response, graded=graded):
        yield Scores(response.name, judged, {outcome.name: _as_stored(scores, outcome)}, wrong, caveats=caveats)
    yield Scores(response.name, judged, {}, wrong, caveats=caveats)


def _as_stored(scores: list[float | None], outcome: Column) -> list[float | None]:
    """Graded scores, rounded as the stored ones were."""
    stored = outcome.numbers[np.isfinite(outcome.numbers)]
    decimals = None if outcome.binary else next((n for n in (2, 3, 4, 5) if (stored.round(n) == stored).all()), None)
    return [score and round(score, decimals) for score in scores] if decimals else scores


def harness_scorer(name: str, readings: Callable[[Rows, Experiment], Sequence[Scores]]) -> Scorer:
    """A scorer that repeats a harness's stored rules, and so applies to that harness's rows alone."""

    def own_readings(rows: Rows, experiment: Experiment) -> Sequence[Scores]:
        try:
            return readings(rows, experiment) if rows.origin and rows.origin.harness == name else []
        except (LookupError, TypeError, AttributeError) as error:
            raise NotScorableError(f"its stored rules are in a form that is not known ({error!r:.100})") from error

    return Scorer(name, own_readings, suits=never)


def harness_scores(
    rows: Rows,
    response: str,
    fields: Mapping[str, Sequence[float | None]],
    given: Sequence[Any],
    caveats: Sequence[str] = (),
) -> Scores:
    """The outcomes that a harness's rules give, with a caveat for each that they do not. `given` holds the answers."""
    fields = {name: fields[name] for name in rows.roles.outcomes if name in fields}
    unknown = ", ".join(name for name in rows.roles.outcomes if name not in fields)
    if not fields:
        raise NotScorableError(f"the rule behind {unknown} is not a known one")
    main = next(iter(fields.values()))
    unjudged = [scores.count(None) for scores in fields.values()]
    open_rows = max(unjudged)
    notes = [*caveats, *[f"{unknown} not scored again: the rule is not a known one"] * bool(unknown)]
    notes += [f"{open_rows} of its responses could not be scored again by the stored rule"] * bool(open_rows)
    wrong = [_as_text(answer) if score == 0 else None for answer, score in zip(given, main, strict=True)]
    judged = len(main) - min(unjudged)
    return Scores(response, judged, fields, wrong, certain=True, caveats=tuple(notes))
