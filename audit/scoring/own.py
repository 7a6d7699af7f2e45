"""A scorer that the user wrote. Only the command line and the Python API can name one: a manifest cannot."""

import math
import runpy
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from audit.errors import AuditError
from audit.scoring.matching import Judge, matching_scorer
from audit.scoring.scorer import Scorer, installed_scorers, scorer_named


def chosen_scorer(choice: str | Judge) -> Scorer:
    """An installed scorer's name, `FILE.py:FUNCTION`, `MODULE:FUNCTION`, or the function itself."""
    if not isinstance(choice, str):
        return _of_function(getattr(choice, "__name__", "own"), choice)
    home, colon, name = choice.rpartition(":")
    if choice.endswith(".py"):
        raise AuditError(f"name the function too: --scorer {choice}:FUNCTION")
    if not colon or choice.partition(":")[0] in {scorer.name for scorer in installed_scorers()}:
        return scorer_named(choice)
    try:
        members = runpy.run_path(str(Path(home))) if home.endswith(".py") else vars(import_module(home))
    except Exception as error:
        raise AuditError(f"the scorer in {home} cannot be loaded: {error!r}") from error
    found = members.get(name)
    if isinstance(found, Scorer):
        return found
    if not callable(found):
        raise AuditError(f"{home} has no function `{name}`")
    return _of_function(name, found)


def _of_function(name: str, function: Judge) -> Scorer:
    def judge(response: str, gold: str) -> float | None:
        try:
            score: Any = function(response, gold)
        except Exception as error:
            raise AuditError(f"the scorer {name} failed on the response {response[:60]!r}: {error!r}") from error
        if score is None or isinstance(score, bool | np.bool_):
            return None if score is None else bool(score)
        if not isinstance(score, Real) or not math.isfinite(score):
            raise AuditError(f"the scorer {name} returned {score!r:.60}; it must return a bool, a number or None")
        return float(score)

    return matching_scorer(name, judge)
