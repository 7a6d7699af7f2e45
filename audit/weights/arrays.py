"""The few operations in which numpy and torch differ. All else is written once, with operators that both have."""

import os
import shutil
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np

from audit.errors import AuditError
from audit.weights.tensors import FLOATS, Bytes, Tensor

Array = Any
"""A float32 matrix of numpy's or torch's."""
Tf32Rounding = Literal["ties to even", "ties away", "cut off"]

# Importing torch and starting CUDA takes seconds, in which the CPU gets through billions of cells.
_CELLS_WORTH_A_GPU = 10_000_000_000


class Arrays:
    """On the CPU, with numpy alone."""

    device = "cpu"
    block_cells = 1 << 18  # small enough for the processor's cache, large enough for threads to run side by side
    library: Any = np

    def read(self, tensor: Tensor, rows: range | None = None) -> Array:
        return self.decoded(tensor.read(rows), tensor.dtype).reshape(-1, tensor.width)

    def decoded(self, content: Bytes, dtype: str) -> Array:
        if dtype != "BF16":
            return content.view(FLOATS[dtype]).astype(np.float32, copy=False)
        bits = content.view(np.uint16).astype(np.uint32)
        bits <<= 16
        return bits.view(np.float32)

    def rounded(self, values: Array, dtype: str) -> Array:
        """The nearest values that `dtype` can hold, ties to even."""
        if dtype != "BF16":
            return values.astype(FLOATS[dtype], copy=False).astype(np.float32, copy=False)
        # numpy has no bfloat16; it is the upper half of a float32.
        bits = values.view(np.uint32)
        result = bits >> 16
        result &= 1
        result += 0x7FFF
        result += bits
        result &= 0xFFFF0000
        return result.view(np.float32)

    def in_tf32(self, values: Array, rounding: Tf32Rounding) -> Array:
        """With 10 bits after the point."""
        bits = values.view(self.library.int32)
        added = 0xFFF + (bits >> 13 & 1) if rounding == "ties to even" else 0x1000 * (rounding == "ties away")
        return ((bits + added) & -0x2000).view(self.library.float32)

    def product(self, left: Array, right: Array) -> Array:
        return left @ right

    def rounds_to(self, values: Array, found: Array, dtype: str) -> bool:
        """Whether every value has `found` as a nearest one in `dtype`. It may overwrite `values`."""
        if dtype != "BF16" or self.library is not np:
            return bool((self.rounded(values, dtype) == found).all())
        # Comparing bit patterns takes fewer passes than rounding, on the path that nearly every cell takes.
        distance = values.view(np.uint32)
        distance -= found.view(np.uint32)
        distance += 0x8000
        return bool(distance.max() <= 0x10000 and np.isfinite(found.max()))


class TorchArrays(Arrays):
    block_cells = 1 << 22

    def __init__(self, device: str) -> None:
        try:
            import torch

            torch.zeros(1, device=device).item()
        except ImportError as error:
            raise AuditError(f"--device {device} needs torch; install the `models` extra") from error
        except (RuntimeError, AssertionError) as error:
            raise AuditError(f"cannot use --device {device}: {str(error).splitlines()[0]}") from error
        self.device, self.library = device, torch

    def decoded(self, content: Bytes, dtype: str) -> Array:
        return self.library.from_numpy(content).to(self.device).view(getattr(self.library, FLOATS[dtype])).float()

    def rounded(self, values: Array, dtype: str) -> Array:
        return values.to(getattr(self.library, FLOATS[dtype])).float()

    def product(self, left: Array, right: Array) -> Array:
        """In float64, which the caller's TF32 or autocast setting does not coarsen. Apple's GPUs lack that type."""
        return left @ right if left.is_mps else (left.double() @ right.double()).float()


NUMPY = Arrays()


def arrays_for(device: str, cells: int) -> Arrays:
    """`cpu` is numpy, `auto` chooses by the size of the job, and any other name is a torch device."""
    if device != "auto":
        return NUMPY if device == "cpu" else TorchArrays(device)
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if cells < _CELLS_WORTH_A_GPU or hidden or not shutil.which("nvidia-smi") or not find_spec("torch"):
        return NUMPY
    try:
        return TorchArrays("cuda")
    except AuditError:  # a driver is there, but this build of torch cannot use it
        return NUMPY
