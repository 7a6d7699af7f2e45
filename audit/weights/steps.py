"""What an adapter does to one tensor, and the ways in which programs round while they do it."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import get_args

from audit.weights.arrays import Array, Arrays, Tf32Rounding
from audit.weights.tensors import Tensor

_MOST_STEPS_MIXED = 4


@dataclass(frozen=True, slots=True)
class Recipe:
    """The type to which each intermediate value of a merge is rounded."""

    model: str
    update: str = "F32"
    factors: str = "F32"
    product: str = "F32"
    norm_of_base: bool = False
    """DoRA adapters that are merged together each take their norm from the base, not from the merge before."""
    unrounded: tuple[int, ...] = ()
    """The steps whose update stays in float32 all the same: each of several merges may have been made its own way."""
    tf32: Tf32Rounding | None = None
    """How a GPU shortened the factors to TF32 as it multiplied them, if it did."""
    product_error: float = 0.0
    """Allowed on top of float32's own, relative to |B||A|."""


def recipes(base: str, target: str, *, steps: int) -> list[Recipe]:
    """PEFT's default first; then `safe_merge`; adapters in 16 bits on a CPU, on a GPU and cast up again; and TF32."""
    found, models = [], dict.fromkeys((target, base, "F32"))
    for model in models:
        roundings = [(), (model,), (model, model), (model, model, model), ("F32", model)]
        for rounding in roundings:
            update, factors, product = (*rounding, "F32", "F32", "F32")[:3]
            found.append(Recipe(model, update, factors, product))
        if model != "F32" and steps <= _MOST_STEPS_MIXED:
            some = (chosen for count in range(1, steps) for chosen in combinations(range(steps), count))
            found += [Recipe(model, model, unrounded=chosen) for chosen in some]
    for shortening in get_args(Tf32Rounding):
        found += [Recipe(model, update, tf32=shortening) for model in models for update in ("F32", model)]
    return list(dict.fromkeys(found))


@dataclass(frozen=True, slots=True)
class LowRank:
    """Adds scale × BA; with a magnitude (DoRA), it then sets the length of each output's weights."""

    a: Tensor
    b: Tensor
    scale: float
    rank: int
    transposed: bool = False
    magnitude: Tensor | None = None
    experts: int = 1
    """A and B may hold the factors of all experts of a layer."""
    expert: int | None = None
    """Which of them this tensor is, unless it holds them all too."""
    first_row: int = 0
    """Where in the expert's update this tensor starts: `up_proj` follows `gate_proj`."""
    scale_error: float = 0.0

    def factors(self, arrays: Arrays, expert: int) -> tuple[Array, Array]:
        """Left and right, so that their product lies as the tensor is stored."""
        a = arrays.read(self.a, range(expert * self.rank, (expert + 1) * self.rank))
        b = arrays.read(self.b) if self.experts == 1 else _of_all_experts(self.b, arrays)[:, expert :: self.experts]
        left, right = (a.T, b.T) if self.transposed else (b, a)
        return left[self.first_row :], right

    def spans(self, tensor: Tensor) -> bool:
        height, width = (self.a.width, self.b.height) if self.transposed else (self.b.height, self.a.width)
        return len(tensor.shape) > 1 and self.first_row + tensor.shape[-2] <= height and tensor.width == width


@lru_cache(maxsize=4)
def _of_all_experts(b: Tensor, arrays: Arrays) -> Array:
    """Their columns are interleaved, so each expert would otherwise read the whole of it again."""
    return arrays.read(b)


@dataclass(frozen=True, slots=True)
class AddBias:
    bias: Tensor
    scale: float


@dataclass(frozen=True, slots=True)
class Replace:
    """The adapter stores the whole tensor."""

    values: Tensor


@dataclass(frozen=True, slots=True)
class ReplaceRows:
    """Trainable tokens: despite the name `delta`, they take the place of their rows."""

    values: Tensor
    rows: tuple[int, ...]


Step = LowRank | AddBias | Replace | ReplaceRows
