"""What the difference between a tensor and its expected value looks like. These tests explain; they never convict."""

from typing import Literal

import numpy as np

from audit.weights.arrays import Array

_SIGNIFICANT_BITS = {"F32": 24, "BF16": 8, "F16": 11}
_SMALLEST_STEP = {"F32": 1e-44, "BF16": 1e-40, "F16": 2.0**-24}

NF4_BLOCK = 64
# Dettmers et al. 2023, "QLoRA", appendix E.
_NF4 = np.array(
    [
        *(-1.0, -0.6961928, -0.5250731, -0.3949175, -0.2844414, -0.1847734, -0.0910500, 0.0),
        *(0.0795803, 0.1609302, 0.2461123, 0.3379152, 0.4407098, 0.5626170, 0.7229568, 1.0),
    ]
)


def rounding_step(values: Array, dtype: str) -> Array:
    steps = np.ldexp(1.0, np.frexp(values)[1] - _SIGNIFICANT_BITS[dtype])
    return np.maximum(np.where(values == 0, 0, steps), _SMALLEST_STEP[dtype])


def rank_of(residual: Array, step: Array) -> int | Literal["full", "unclear"]:
    """How many singular values stand above rounding noise. It is a lower bound on the rank of the change."""
    size = min(residual.shape)
    if size < 8 or not np.isfinite(residual).all():
        return "unclear"
    # A cell that moved by one step may be all noise; one that moved further carries the error of two roundings.
    variance = np.where(residual == 0, 0, np.where(abs(residual) <= step, step**2, step**2 / 4))
    noise = np.sqrt(variance.sum(0).max()) + np.sqrt(variance.sum(1).max())
    wide = (residual if len(residual) == size else residual.T).astype(np.float64)
    singular = np.sqrt(np.maximum(np.linalg.eigvalsh(wide @ wide.T)[::-1], 0))
    if singular[0] <= 2 * noise:
        return "unclear"
    rank = int((singular > max(noise, 1e-3 * singular[0])).sum())
    ends_sharply = rank <= size // 2 and singular[rank - 1] > 3 * singular[rank]
    return rank if rank <= size // 4 or ends_sharply else "full"


def scale_range(change: Array, update: Array, step: Array) -> tuple[float, float]:
    """The multiples of `update` that round to `change` in every cell; empty (low > high) if there are none."""
    telling = abs(update) > 0.1 * abs(update).mean()
    if not telling.any():
        return 1.0, 0.0
    ratio = change[telling] / update[telling]
    # The update may have been rounded to 16 bits before it was added.
    margin = step[telling] / 2 / abs(update[telling]) + abs(ratio) * 2.0**-8
    return float((ratio - margin).max()), float((ratio + margin).min())


def nf4_error(found: Array, base: Array, step: Array) -> float | None:
    """How far the blocks of `found` are from the NF4 codes of `base`, in rounding steps; None if they are not NF4.

    Each block's scale is fitted, because double quantisation changes the scales and leaves the codes.
    """
    largest = np.maximum(abs(base).max(1, keepdims=True), 1e-30)
    codes = _NF4[np.searchsorted((_NF4[1:] + _NF4[:-1]) / 2, base / largest)]
    scales = (found * codes).sum(1, keepdims=True) / np.maximum((codes**2).sum(1, keepdims=True), 1)
    # Dequantising rounds to 16 bits, whatever the merge is saved in.
    tolerance = step + largest * 2.0**-8
    error, quantising = abs(found - scales * codes) / tolerance, abs(base - largest * codes) / tolerance
    return float(error.mean()) if (error <= 1).mean() > 0.95 and (quantising <= 1).mean() < 0.5 else None
