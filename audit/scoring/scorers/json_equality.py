"""The response holds the gold JSON value, whatever the spacing, the order of keys and a code fence around it."""

import re
from typing import Any

import jiter

from audit.scoring.extraction import own_turn
from audit.scoring.matching import golds_are, matching_scorer, with_structured_gold
from audit.scoring.scorer import Scorer

_FENCED = re.compile(r"```(?:json)?(.*?)```", re.DOTALL)
_NOT_JSON = object()


def _value(text: str) -> Any:
    try:
        return _typed(jiter.from_json(text.encode(), allow_inf_nan=False))
    except ValueError:
        return _NOT_JSON


def _typed(value: Any) -> Any:
    """Python takes `true` for 1, and JSON does not."""
    if isinstance(value, dict):
        return {key: _typed(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_typed, value))
    return (value,) if isinstance(value, bool) else value


def _judge(response: str, gold: str) -> bool | None:
    wanted, text = _value(gold), own_turn(response)
    return None if wanted is _NOT_JSON else bool(_value((_FENCED.findall(text) or [text])[-1]) == wanted)


_HAS_JSON_GOLDS = golds_are(lambda gold: isinstance(_value(gold), dict | list))

JSON_EQUALITY = Scorer(
    "json",
    lambda rows, experiment: matching_scorer("json", _judge).readings(with_structured_gold(rows), experiment),
    rank=50,
    suits=lambda rows: _HAS_JSON_GOLDS(with_structured_gold(rows)),
    is_clear=lambda response, gold: response.strip() == gold.strip(),
)
