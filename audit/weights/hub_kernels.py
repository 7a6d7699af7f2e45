"""Keeps the model libraries from running code that they download."""

import logging
import os
import sys


def refuse_hub_kernels() -> None:
    """Switches off the `kernels` package in this process. Call it before importing transformers or peft.

    That package fetches code from the Hub and loads it. transformers requires it, and uses it in `from_pretrained`
    unless the variable below says no. bitsandbytes ignores the variable and calls it on import, on a CPU with AVX-512
    bf16, so the package is made to look absent too. Both then use their own code.
    """
    os.environ["USE_HUB_KERNELS"] = "NO"
    sys.modules.setdefault("kernels", None)  # type: ignore[arg-type]
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)  # it would advise installing the package
