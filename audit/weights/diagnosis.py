"""What a tensor is, once it is known not to be what was claimed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from audit.spelling import first_few
from audit.weights import residual
from audit.weights.arrays import NUMPY, Array
from audit.weights.plan import Job, steps_of
from audit.weights.prediction import Prediction, blocks
from audit.weights.steps import AddBias, LowRank, Recipe, Step
from audit.weights.tensors import Tensor
from audit.weights.trial import Trial

_ROWS_NAMED = 5
_RANK_ROWS, _RANK_COLUMNS = 256, 512
_VAGUEST_SCALE = 0.1


@dataclass(frozen=True, slots=True)
class Diagnosis:
    cause: str
    """One word for programs."""
    explanation: str
    detail: str = ""
    """What varies between tensors that share the cause."""


def diagnose(trial: Trial, job: Job, base: Tensor) -> Diagnosis:
    """An account that reproduces every cell read, or else a description of the difference."""
    for diagnosis, start, steps in _accounts(job, base):
        if trial.fitting(start, steps):
            return diagnosis
    predictions = list(trial.predictions(base, job.steps))
    misfits = [len(trial.misfit_rows(prediction, trial.sample)) for prediction in predictions]
    nearest = predictions[misfits.index(min(misfits))]
    mostly_right = 2 * min(misfits) <= sum(map(len, trial.sample))
    return (
        (_edited_rows(trial, nearest) if mostly_right else None)
        or _other_scale(trial, job.steps, base)
        or _nf4(trial, nearest)
        or _spread(trial, nearest)
    )


def _accounts(job: Job, base: Tensor) -> Iterator[tuple[Diagnosis, Tensor, tuple[Step, ...]]]:
    steps = job.steps
    for index, change in enumerate(job.changes):
        before, after, name = (
            steps_of(job.changes[:index]),
            steps_of(job.changes[index + 1 :]),
            change.adapter.checkpoint.name,
        )
        subject = f"{name} is " if len(job.changes) > 1 else ""
        if before or after:
            yield Diagnosis("not-merged", f"{name} is not merged"), base, before + after
        mistakes = _mistakes(change.steps, bool(change.adapter.config.options.get("use_rslora")))
        for cause, explanation, mistaken in mistakes:
            if mistaken != change.steps:
                yield Diagnosis(cause, subject + explanation), base, before + mistaken + after
    if len(job.changes) > 1:
        yield Diagnosis("merged-twice", "merged twice"), base, steps + steps
    for other in job.other_changes:
        name = other.adapter.checkpoint.name
        yield Diagnosis("other-adapter", f"the base plus {name}"), base, other.steps
        for both in (other.steps + steps, steps + other.steps) if steps else ():
            yield Diagnosis("earlier-merge", f"holds an undeclared merge of {name} too"), base, both
    for name, other_base in job.other_bases:
        yield Diagnosis("other-base", f"built on {name}, not on the declared base"), other_base, steps
        if steps:
            yield Diagnosis("other-base", f"equal to {name}, with no adapter merged"), other_base, ()
        for other in job.other_changes:
            yield Diagnosis("other-base", f"{name} plus {other.adapter.checkpoint.name}"), other_base, other.steps


def _mistakes(steps: tuple[Step, ...], rslora: bool) -> Iterator[tuple[str, str, tuple[Step, ...]]]:
    def altered(alter: Callable[[LowRank], LowRank]) -> tuple[Step, ...]:
        return tuple(alter(step) if isinstance(step, LowRank) else step for step in steps)

    yield "merged-twice", "merged twice", steps + steps
    rank = next((step.rank for step in steps if isinstance(step, LowRank)), None)
    if rank and rslora:
        factor = 1 / math.sqrt(rank)
        explanation = f"merged at scale {factor:.3g} of the declared one: rsLoRA was ignored (alpha/r, not alpha/√r)"
        yield "wrong-scale", explanation, _scaled(steps, factor)
    for factor in (2.0, 0.5):
        yield "wrong-scale", f"merged at scale {factor:g} of the declared one", _scaled(steps, factor)
    yield (
        "dora-ignored",
        "merged as plain LoRA: DoRA's magnitudes were ignored",
        altered(lambda step: replace(step, magnitude=None)),
    )
    flipped = altered(lambda step: replace(step, transposed=step.transposed ^ (step.b.height == step.a.width)))
    yield "transposed", "merged with the update transposed (fan_in_fan_out)", flipped


def _scaled(steps: tuple[Step, ...], factor: float, error: float = 0.0) -> tuple[Step, ...]:
    def scale(step: Step) -> Step:
        if isinstance(step, LowRank):
            return replace(step, scale=step.scale * factor, scale_error=error)
        return replace(step, scale=step.scale * factor) if isinstance(step, AddBias) else step

    return tuple(map(scale, steps))


def _edited_rows(trial: Trial, nearest: Prediction) -> Diagnosis | None:
    rows = trial.misfit_rows(nearest, trial.rows())
    # The sample may not have told the recipes apart.
    for other in trial.predictions(nearest.base, nearest.steps) if len(rows) > 1 else ():
        if len(trial.misfit_rows(other, [range(row, row + 1) for row in rows[:32]])) < len(rows[:32]):
            rows = min(rows, trial.misfit_rows(other, trial.rows()), key=len)
    if not rows or len(rows) > max(1, sum(map(len, trial.rows())) // 8):
        return None
    listed = first_few(rows, _ROWS_NAMED)
    return Diagnosis("edited-rows", f"{_differs(nearest)} in a few rows only", f"row{'s' * (len(rows) > 1)} {listed}")


def _differs(nearest: Prediction) -> str:
    return f"differs from the {'claimed merge' if nearest.steps else 'base'}"


def _sides(trial: Trial, prediction: Prediction, parts: list[range]) -> tuple[Array, Array, Array]:
    """The checkpoint's rows, the base's, and the update that `prediction` adds, unrounded, all in numpy."""
    exact = Prediction(prediction.base, prediction.steps, "F32", Recipe("F32"), NUMPY)
    found, base = (np.concatenate([NUMPY.read(held, rows) for rows in parts]) for held in (trial.target, exact.base))
    return found, base, np.concatenate([exact.values(rows) for rows in parts]) - base


def _other_scale(trial: Trial, steps: tuple[Step, ...], base: Tensor) -> Diagnosis | None:
    if not steps:
        return None
    found, start, update = _sides(trial, next(trial.predictions(base, steps)), trial.sample)
    step = residual.rounding_step(found, trial.target.dtype) + residual.rounding_step(start, "F32")
    low, high = residual.scale_range(found - start, update, step)
    factor = (low + high) / 2
    if not low <= high or low <= 1 <= high or high - low > 2 * _VAGUEST_SCALE * abs(factor):
        return None
    if not trial.fitting(base, _scaled(steps, factor, (high - low) / 2 / abs(factor) + 2.0**-7)):
        return None
    return Diagnosis("wrong-scale", "merged at another scale", f"about {factor:.3g} of the declared one")


def _nf4(trial: Trial, nearest: Prediction) -> Diagnosis | None:
    width, size = trial.target.width, residual.NF4_BLOCK
    pieces = []
    for rows in trial.sample if len(trial.target.shape) > 1 else ():
        first = -rows.start * width % size
        last = first + max(0, len(rows) * width - first) // size * size
        pieces.append([side.ravel()[first:last].reshape(-1, size) for side in _sides(trial, nearest, [rows])])
    if not any(len(piece[0]) for piece in pieces):
        return None
    found, base, update = map(np.concatenate, zip(*pieces, strict=True))
    step = residual.rounding_step(found, trial.target.dtype)
    merged, bare = residual.nf4_error(found - update, base, step), residual.nf4_error(found, base, step)
    if nearest.steps and merged is not None and (bare is None or merged <= 1.05 * bare):
        return Diagnosis("nf4-base", "merged into a dequantised NF4 base")
    lost = ", which lost the update" if nearest.steps else ""
    return None if bare is None else Diagnosis("nf4-base", f"the base, quantised to NF4 and dequantised{lost}")


def _spread(trial: Trial, nearest: Prediction) -> Diagnosis:
    slab = min(_RANK_ROWS, trial.target.shape[-2]) if len(trial.target.shape) > 1 else 1
    parts = [range(rows.start, min(rows.stop, slab)) for rows in blocks(trial.target, NUMPY) if rows.start < slab]
    found, base, update = (side[:, :_RANK_COLUMNS] for side in _sides(trial, nearest, parts))
    if not np.isfinite(found).all():
        return Diagnosis("not-finite", "holds NaN or infinite values")
    step = residual.rounding_step(np.maximum(abs(found), abs(base)), trial.target.dtype)
    beyond = found - NUMPY.rounded(base + update, trial.target.dtype)
    rank = residual.rank_of(beyond, step)
    size = f"{np.linalg.norm(beyond) / max(float(np.linalg.norm(base)), 1e-30):.2g} of the weight's norm"
    if not isinstance(rank, int):
        shape = "and the change is not low-rank" if rank == "full" else "by a change whose rank cannot be told"
        return Diagnosis("changed", f"{_differs(nearest)}, {shape}", size)
    detail = f"rank {rank} or more, {size}"
    if not nearest.steps:
        return Diagnosis("low-rank", "differs from the base by a low-rank change, as an undeclared merge would", detail)
    # Taking the claimed update away leaves less if it was there, and more if it was not.
    if np.linalg.norm(beyond) < np.linalg.norm(found - base) or _lowers_rank(rank, found - base, step):
        return Diagnosis("earlier-merge", "holds the adapter and another low-rank change: an undeclared merge", detail)
    return Diagnosis("other-adapter", "holds a low-rank change, but not this adapter's: another adapter", detail)


def _lowers_rank(rank: int, change: Array, step: Array) -> bool:
    before = residual.rank_of(change, step)
    return isinstance(before, int) and rank < before
