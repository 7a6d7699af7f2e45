"""Merges again, a block of rows at a time, and finds the cells that cannot have come from that merge.

Two programs sum the product BA in different orders, so their results differ slightly. Rounding never reverses an
order, so running a recipe on the lowest and on the highest possible product brackets every correct result. In 16 bits
the bracket nearly always holds one value, which is why one edited cell shows and a small adapter cannot hide.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from zlib import crc32

from audit.weights.arrays import Array, Arrays
from audit.weights.steps import AddBias, LowRank, Recipe, Replace, ReplaceRows, Step
from audit.weights.tensors import Tensor

EPSILON = 2.0**-23
_SAMPLE_RUNS, _RUN_ROWS, _RUN_CELLS = 4, 4, 1024


def blocks(tensor: Tensor, arrays: Arrays) -> Iterator[range]:
    """All rows. No block crosses from one expert to the next."""
    slab, height = _slab(tensor), max(1, arrays.block_cells // max(1, tensor.width))
    for first in range(0, tensor.height if tensor.cells else 0, slab):
        for start in range(first, first + slab, height):
            yield range(start, min(start + height, first + slab))


def sample(tensor: Tensor) -> list[range]:
    """A run of rows from each quarter, at places that depend on the tensor's name alone."""
    runs, slab, quarter = [], _slab(tensor), -(-tensor.height // _SAMPLE_RUNS)
    for first in range(0, tensor.height, quarter) if tensor.cells else ():
        room = min(quarter, tensor.height - first)
        height = min(room, max(_RUN_ROWS, _RUN_CELLS // tensor.width))
        start = first + crc32(f"{tensor.key}{first}".encode()) % (room - height + 1)
        runs.append(range(start, min(start + height, (start // slab + 1) * slab)))
    return runs


def _slab(tensor: Tensor) -> int:
    return max(1, tensor.shape[1] if len(tensor.shape) == 3 and tensor.shape[1] >= _RUN_ROWS else tensor.height)


@dataclass(eq=False)
class Prediction:
    """What `steps` make of `base` under one recipe, saved as `dtype`."""

    base: Tensor
    steps: tuple[Step, ...]
    dtype: str
    recipe: Recipe
    arrays: Arrays
    loaded: dict[object, tuple[Array, Array]] = field(default_factory=dict)
    """The factors in use. Predictions for one tensor share them, so that they are read once."""
    _column_norms: dict[int, Array] = field(default_factory=dict)

    def values(self, rows: range, lean: int = 0) -> Array:
        """The likeliest result or, with a `lean` of -1 or 1, the lowest or highest correct one."""
        result = self._after(len(self.steps), rows, lean)
        return self._cast(result, self.recipe.model, self.dtype)

    def misfits(self, rows: range, found: Array) -> Array | None:
        """Which cells of `found` this merge cannot give; None if it gives them all."""
        if not self.steps:
            expected = self.values(rows)
            wrong = (expected != found) & ((expected == expected) | (found == found))  # a NaN may be left alone
        elif self._is_likeliest(rows, found):
            return None
        else:
            wrong = ~((self.values(rows, -1) <= found) & (found <= self.values(rows, 1)))
        return wrong if wrong.any() else None

    def _is_likeliest(self, rows: range, found: Array) -> bool:
        last, step = len(self.steps) - 1, self.steps[-1]
        if not isinstance(step, LowRank) or step.magnitude or self.recipe.model != self.dtype:
            return bool((self.values(rows) == found).all())
        total = self._update(last, step, rows)
        total += self._after(last, rows)
        return self.arrays.rounds_to(total, found, self.dtype)

    def _cast(self, values: Array, held_as: str, dtype: str) -> Array:
        return values if dtype in (held_as, "F32") else self.arrays.rounded(values, dtype)

    def _round(self, values: Array, dtype: str) -> Array:
        return self._cast(values, "F32", dtype)

    def _read(self, tensor: Tensor, rows: range | None, dtype: str) -> Array:
        return self._cast(self.arrays.read(tensor, rows), tensor.dtype, dtype)

    def _after(self, count: int, rows: range, lean: int = 0) -> Array:
        """The model's weights after the first `count` steps."""
        step, model = self.steps[count - 1] if count else Replace(self.base), self.recipe.model
        if isinstance(step, Replace):
            return self._read(step.values, rows, model)
        weights = self._after(count - 1, rows, lean)
        if isinstance(step, ReplaceRows):
            for number, row in enumerate(step.rows):
                if row in rows:
                    weights[row - rows.start] = self._read(step.values, range(number, number + 1), model)[0]
            return weights
        if isinstance(step, LowRank) and step.magnitude:
            return self._rescaled(count - 1, step, step.magnitude, weights, rows, lean)
        update = self._update(count - 1, step, rows, lean)
        if lean:  # a program that adds in float64 rounds once less
            update += lean * EPSILON * abs(weights)
        update += weights
        return self._round(update, model)

    def _update(self, index: int, step: LowRank | AddBias, rows: range, lean: int = 0) -> Array:
        recipe = self.recipe
        dtype = "F32" if index in recipe.unrounded else recipe.update
        if isinstance(step, AddBias):
            return self._round(self._read(step.bias, None, recipe.factors) * step.scale, dtype)
        left, right = self._factors(step, rows)
        product = self.arrays.product(left, right)
        if lean:
            error = ((step.rank + 2) * EPSILON + recipe.product_error) * self.arrays.product(abs(left), abs(right))
            product += (lean if step.scale > 0 else -lean) * (error + step.scale_error * abs(product))
        product = self._round(product, recipe.product)
        product *= step.scale
        return self._round(product, dtype)

    def _factors(self, step: LowRank, rows: range) -> tuple[Array, Array]:
        slab, start = divmod(rows.start, self.base.shape[-2])
        expert = slab if step.expert is None else step.expert
        key = (step.a, step.transposed, expert, self.recipe.factors, self.recipe.tf32)
        if key not in self.loaded:
            if len(self.loaded) > 4 * len(self.steps):
                self.loaded.clear()
            left, right = step.factors(self.arrays, expert)
            self.loaded[key] = self._as_multiplied(left), self._as_multiplied(right)
        left, right = self.loaded[key]
        return left[start : start + len(rows)], right

    def _as_multiplied(self, factor: Array) -> Array:
        tf32 = self.recipe.tf32
        return self.arrays.in_tf32(factor, tf32) if tf32 else self._round(factor, self.recipe.factors)

    def _rescaled(self, index: int, step: LowRank, magnitude: Tensor, weights: Array, rows: range, lean: int) -> Array:
        """DoRA: magnitude / ‖W + Δ‖ × (W + Δ)."""
        inner = self.recipe.factors
        lengths = self._read(magnitude, None, inner).reshape(1, -1)
        if step.transposed:
            if index not in self._column_norms:
                squares = self._squares(index, step, blocks(self.base, self.arrays))
                self._column_norms[index] = sum(block.sum(0) for block in squares) ** 0.5
            norms, terms = self._column_norms[index], self.base.height
        else:
            lengths = lengths.T[rows.start : rows.stop]
            norms, terms = next(self._squares(index, step, [rows])).sum(1).reshape(-1, 1) ** 0.5, self.base.width
        drift = (4 + terms**0.5 / 2) * EPSILON + self.recipe.product_error
        sides = (-1, 1) if lean else (0,)
        sums = [self._round(weights + self._update(index, step, rows, side), inner) for side in sides]
        ratios = [self._round(lengths / self._round(norms * (1 + side * drift), inner), inner) for side in sides]
        extreme = self.arrays.library.maximum if lean > 0 else self.arrays.library.minimum
        return self._round(reduce(extreme, (ratio * total for ratio in ratios for total in sums)), self.recipe.model)

    def _squares(self, index: int, step: LowRank, parts: Iterable[range]) -> Iterator[Array]:
        for rows in parts:
            weights = self._after(0 if self.recipe.norm_of_base else index, rows)
            yield self._round(weights + self._update(index, step, rows), self.recipe.factors) ** 2
