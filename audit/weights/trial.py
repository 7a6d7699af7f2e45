"""Tests one account of a tensor after another against what the checkpoint holds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from audit.weights.arrays import Array, Arrays
from audit.weights.prediction import Prediction, blocks, sample
from audit.weights.steps import LowRank, Recipe, Replace, Step, recipes
from audit.weights.tensors import FLOATS, Bytes, Source, Tensor

_REMEMBERED_BYTES = 1 << 17


@dataclass(frozen=True)
class _Remembering:
    """Keeps small reads, because every account is first tried on the same sample, which may come over a network."""

    source: Source
    kept: dict[tuple[int, int], Bytes] = field(default_factory=dict, compare=False)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.source, name)

    def read(self, offset: int, length: int) -> Bytes:
        if (offset, length) not in self.kept:
            if length > _REMEMBERED_BYTES or len(self.kept) > 16:
                return self.source.read(offset, length)
            self.kept[offset, length] = self.source.read(offset, length)
        return self.kept[offset, length].copy()


class Trial:
    def __init__(self, target: Tensor, arrays: Arrays, *, quick: bool) -> None:
        self.arrays, self.quick = arrays, quick
        self._sources: dict[Source, _Remembering] = {}
        self._loaded: dict[object, tuple[Array, Array]] = {}
        self.target = self.remembering(target)
        self.sample = sample(target)

    def remembering(self, tensor: Tensor) -> Tensor:
        source = self._sources.setdefault(tensor.source, _Remembering(tensor.source))
        return Tensor(tensor.key, tensor.dtype, tensor.shape, source, tensor.offset, tensor.length)

    def rows(self) -> Iterable[range]:
        """The rows that a verdict rests on."""
        return self.sample if self.quick else blocks(self.target, self.arrays)

    def predict(self, base: Tensor, steps: tuple[Step, ...], recipe: Recipe, dtype: str | None = None) -> Prediction:
        return Prediction(self.remembering(base), steps, dtype or self.target.dtype, recipe, self.arrays, self._loaded)

    def predictions(self, base: Tensor, steps: tuple[Step, ...]) -> Iterator[Prediction]:
        """One for each recipe, or none if the result could not have the target's shape and type."""
        # A stored tensor wipes out whatever came before it.
        steps = steps[max((index for index, step in enumerate(steps) if isinstance(step, Replace)), default=0) :]
        start = steps[0].values if steps and isinstance(steps[0], Replace) else base
        if start.shape != self.target.shape or not {start.dtype, self.target.dtype} <= FLOATS.keys():
            return
        if not all(step.spans(start) for step in steps if isinstance(step, LowRank)):
            return
        for recipe in recipes(start.dtype, self.target.dtype, steps=len(steps)):
            if steps or recipe == Recipe(recipe.model):
                yield self.predict(start, steps, recipe)

    def fitting(self, base: Tensor, steps: tuple[Step, ...]) -> Prediction | None:
        return next(filter(self.fits, self.predictions(base, steps)), None)

    def fits(self, prediction: Prediction) -> bool:
        """The sample comes first, because it rejects most accounts at little cost."""
        passes = [self.sample] if self.quick else [self.sample, self.rows()]
        return all(self._misfits(prediction, rows) is None for parts in passes for rows in parts)

    def equals(self, base: Tensor) -> bool:
        """Exactly, after the cast if the two are stored in different types."""
        if (base.dtype, base.shape) == (self.target.dtype, self.target.shape):
            base = self.remembering(base)
            if all(np.array_equal(base.read(rows), self.target.read(rows)) for rows in self.rows()):
                return True
        return self.fitting(base, ()) is not None

    def misfit_rows(self, prediction: Prediction, parts: Iterable[range]) -> list[int]:
        found: list[int] = []
        for rows in parts:
            if (wrong := self._misfits(prediction, rows)) is not None:
                found += [row for row, is_wrong in zip(rows, wrong.any(1).tolist(), strict=True) if is_wrong]
        return found

    def _misfits(self, prediction: Prediction, rows: range) -> Array | None:
        return prediction.misfits(rows, self.arrays.read(self.target, rows))
