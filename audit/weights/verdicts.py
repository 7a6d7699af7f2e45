"""Gives every tensor of a checkpoint its verdict."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, permutations, product
from typing import Literal

import numpy as np

from audit.progress import tracked
from audit.weights.arrays import Arrays
from audit.weights.diagnosis import diagnose
from audit.weights.plan import Job, steps_of
from audit.weights.prediction import EPSILON, Prediction
from audit.weights.steps import AddBias, LowRank, Recipe, Replace, Step
from audit.weights.tensors import FLOATS, Tensor
from audit.weights.trial import Trial

Verdict = Literal["merged", "unchanged", "different", "undecidable"]

_TELLING_CELLS = 8
"""A merge that changes fewer cells could as well be that of another adapter or scale."""
_TF32_ERROR = 2.0**-9
"""Each factor may be cut off after 10 bits."""
_UNMERGING_ERROR = 2.0**-6
_REPRODUCED = ("not-merged", "merged-twice", "wrong-scale", "other-base")
_MOST_ADAPTERS_VARIED = 3
_MAX_THREADS = 8


@dataclass(frozen=True, slots=True)
class Survival:
    """Sums over the sampled cells, of the intended update u and the change c that the checkpoint holds."""

    intended: float
    """Σ u²"""
    kept: float
    """Σ uc"""
    error: float
    """Σ (c − u)²"""


@dataclass(frozen=True, slots=True)
class Module:
    name: str
    expected: Literal["merged", "unchanged"]
    verdict: Verdict
    explanation: str
    detail: str = ""
    cause: str | None = None
    survival: Survival | None = None

    @property
    def contradicts(self) -> bool:
        return self.verdict not in (self.expected, "undecidable")

    @property
    def described(self) -> str:
        return f"{self.explanation} ({self.detail})" if self.detail else self.explanation


def judge_all(jobs: Sequence[Job], arrays: Arrays, *, quick: bool, remote: bool) -> tuple[Module, ...]:
    # glibc hands freed blocks back to the system, and faults them in again, until it has once freed a larger one.
    np.empty(16 << 20, np.uint8)
    judge = partial(_judge, arrays=arrays, quick=quick)
    if quick and not remote:  # too little work to share
        return tuple(map(judge, jobs))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    pool = ThreadPoolExecutor(_MAX_THREADS if remote else min(cores, _MAX_THREADS))
    try:
        return tuple(tracked(pool.map(judge, jobs), "Comparing", "tensors", len(jobs)))
    finally:
        pool.shutdown(cancel_futures=True)


@np.errstate(all="ignore")
def _judge(job: Job, arrays: Arrays, quick: bool) -> Module:
    module = partial(Module, job.key.removesuffix(".weight"), "merged" if job.steps or job.obstacle else "unchanged")
    stored = [step.values for step in job.steps if isinstance(step, Replace)]
    start = stored[-1] if stored else job.base
    if job.obstacle:
        return module("undecidable", job.obstacle)
    if job.target is None:
        return module("different", "missing from the checkpoint", cause="missing")
    if start is None:
        return module("different", "in the checkpoint, but not in the base", cause="extra")
    trial, base = Trial(job.target, arrays, quick=quick), job.base or start
    if not job.steps and trial.equals(base):
        cast = f", after the cast from {base.dtype} to {job.target.dtype}" if base.dtype != job.target.dtype else ""
        return module("unchanged", f"equal to the base{cast}")
    if job.steps and (fitting := _claimed_merge(trial, job, base)):
        return _confirmed(module("merged", "the base plus the claimed change"), trial, fitting, job.base)
    if job.steps and job.base and trial.equals(job.base):
        return module("unchanged", "not merged: equal to the base", cause="not-merged")
    if other := {start.dtype, job.target.dtype} - FLOATS.keys():
        if start.dtype == job.target.dtype and not job.steps:
            return module("different", "differs from the base", cause="changed")
        return module("undecidable", f"stored as {min(other)}, in which a merge is not recomputed")
    if start.shape != job.target.shape:
        shapes = f"{list(job.target.shape)}, not {list(start.shape)}"
        return module("different", "of another shape than the base", shapes, "shape")
    if not next(trial.predictions(base, job.steps), None):
        return module("undecidable", "the adapters disagree about its shape")
    if _fits_one_tied_layer(trial, job, base):
        return module("undecidable", "holds the update of only one of two tied layers, which may be what was meant")
    diagnosis = diagnose(trial, job, base)
    if diagnosis.cause not in _REPRODUCED and (excuse := _excuse(trial, job, base)):
        return module("undecidable", f"off the claimed merge by no more than {excuse} could explain")
    return module("different", diagnosis.explanation, diagnosis.detail, diagnosis.cause)


def _claimed_merge(trial: Trial, job: Job, base: Tensor) -> Prediction | None:
    """The order of plain additions changes nothing but the rounding, so any order bears the claim out."""
    additive = all(
        isinstance(step, AddBias) or (isinstance(step, LowRank) and not step.magnitude) for step in job.steps
    )
    orders = permutations(job.changes) if additive and len(job.changes) <= _MOST_ADAPTERS_VARIED else [job.changes]
    return next(filter(None, (trial.fitting(base, steps_of(order)) for order in orders)), None)


def _fits_one_tied_layer(trial: Trial, job: Job, base: Tensor) -> bool:
    """With an update on both, PEFT adds both to the one tensor, or one of them twice if it ties them on loading."""
    ways = [_tied_readings(change.steps) for change in job.changes]
    if all(len(readings) == 1 for readings in ways) or len(ways) > _MOST_ADAPTERS_VARIED:
        return False
    return any(trial.fitting(base, tuple(chain(*chosen))) for chosen in product(*ways))


def _tied_readings(steps: tuple[Step, ...]) -> list[tuple[Step, ...]]:
    updates = [step for step in steps if isinstance(step, LowRank)]
    stored = tuple(step for step in steps if not isinstance(step, LowRank))
    return [steps, *(stored + (update,) * times for update in updates for times in (1, 2) if len(updates) == 2)]


def _excuse(trial: Trial, job: Job, base: Tensor) -> str | None:
    """A right way of merging whose rounding cannot be reproduced, if the tensor lies within its error."""
    updates = [step for step in job.steps if isinstance(step, LowRank)]
    known = [prediction.recipe for prediction in trial.predictions(base, job.steps) if updates]
    usual = [recipe for recipe in known if recipe.factors == "F32" and not recipe.tf32]
    loose = [(replace(recipe, product_error=_TF32_ERROR), "a GPU's TF32 arithmetic") for recipe in usual]
    if any(step.magnitude for step in updates[1:]):  # PEFT takes the earlier merge out again, to get at the base
        together = replace(usual[0], norm_of_base=True, product_error=_UNMERGING_ERROR)
        loose.append((together, "merging DoRA adapters in one call"))
    return next((way for recipe, way in loose if trial.fits(trial.predict(base, job.steps, recipe))), None)


def _confirmed(module: Module, trial: Trial, fitting: Prediction, base: Tensor | None) -> Module:
    """The tensor fits the claim. That says something only if the base does not fit it too."""
    if not any(isinstance(step, LowRank | AddBias) for step in fitting.steps):
        if base and trial.equals(base):
            return replace(module, expected="unchanged", verdict="unchanged", explanation="equal to the base")
        return replace(module, explanation="holds the values that the adapter stores")
    module = replace(module, survival=_survival(trial, fitting))
    if base and base.shape == trial.target.shape and not _shows(trial, trial.predict(base, (), fitting.recipe)):
        return replace(module, verdict="undecidable", explanation=f"the update is too small to show in {fitting.dtype}")
    return module


def _shows(trial: Trial, unmerged: Prediction) -> bool:
    needed = min(_TELLING_CELLS, max(1, trial.target.cells // 4))
    for rows in trial.rows():
        before = unmerged.values(rows)
        needed -= int((abs(trial.arrays.read(trial.target, rows) - before) > 8 * EPSILON * abs(before)).sum())
        if needed <= 0:
            return True
    return False


def _survival(trial: Trial, fitting: Prediction) -> Survival:
    before = trial.predict(fitting.base, (), fitting.recipe)
    exact = trial.predict(fitting.base, fitting.steps, Recipe("F32"), "F32")
    intended = kept = error = 0.0
    for rows in trial.sample:
        update = exact.values(rows) - trial.arrays.read(exact.base, rows)
        change = trial.arrays.read(trial.target, rows) - before.values(rows)
        intended += float((update * update).sum())
        kept += float((update * change).sum())
        error += float(((change - update) ** 2).sum())
    return Survival(intended, kept, error)
