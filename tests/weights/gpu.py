"""What the tests that need a GPU share."""

from contextlib import contextmanager

import pytest
import torch

DEVICE = "cuda:0"
needed = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@contextmanager
def tf32(allowed=True):
    """As training scripts commonly set it."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high" if allowed else "highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)
