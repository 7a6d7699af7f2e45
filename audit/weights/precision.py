"""One spelling for the number type and the quantisation that a run declares, and for those in its receipt."""

import re
from collections.abc import Mapping
from typing import Any

from audit.evidence.stored import Settings, find_setting

UNQUANTISED = "none"
TYPE_SETTINGS = ("dtype", "torch_dtype")
QUANTIZATION_SETTINGS = ("quantization", "quantisation", "quant")
BITSANDBYTES = ("nf4", "fp4", "4-bit", "8-bit")
_TYPES = {"bf16": "bfloat16", "fp16": "float16", "half": "float16", "fp32": "float32", "float": "float32"}
_SCHEMES = {"nf4": "nf4", "fp4": "fp4", "awq": "awq", "gptq": "gptq", "4.?bit|int4": "4-bit", "8.?bit|int8": "8-bit"}


def number_type(value: object) -> str | None:
    """torch's name for it, if the value is a type that models run in."""
    name = str(value).lower().removeprefix("torch.")
    return name if name in _TYPES.values() else _TYPES.get(name)


def declared_type(settings: Settings) -> str | None:
    found = find_setting(settings, *TYPE_SETTINGS)
    return number_type(found.value) if found else None


def declared_quantization(settings: Settings) -> str | None:
    """None where the run does not say, or says something that a receipt cannot speak to."""
    found = find_setting(settings, *QUANTIZATION_SETTINGS)
    if found and str(found.value).lower() in (UNQUANTISED, "false"):
        return UNQUANTISED
    if found and found.value:
        return next((name for word, name in _SCHEMES.items() if re.search(word, str(found.value).lower())), None)
    flags = {f"{bits}-bit": find_setting(settings, f"load_in_{bits}_bit") for bits in (4, 8)}
    return next((name for name, flag in flags.items() if flag and flag.value is True), None)


def live_quantization(config: Mapping[str, Any] | None) -> tuple[str, ...]:
    """Every name that fits a model's `quantization_config`, the most exact first."""
    if not config:
        return (UNQUANTISED,)
    if config.get("load_in_4bit"):
        return str(config.get("bnb_4bit_quant_type", "fp4")), "4-bit"
    if config.get("load_in_8bit"):
        return ("8-bit",)
    widths = [config["bits"]] if "bits" in config else [4, 8]
    return str(config.get("quant_method")), *(f"{bits}-bit" for bits in widths)
