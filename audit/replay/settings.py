"""How a run's model was loaded and decoded from, as far as its settings say."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from audit.errors import AuditError
from audit.evidence import names
from audit.evidence.stored import Settings, find_setting
from audit.weights.precision import QUANTIZATION_SETTINGS, TYPE_SETTINGS, number_type

_UNQUANTISED = ("", "none", "null", "false", "no")
_FOUR_BIT = ("nf4", "fp4", "4bit", "bnb4", "bitsandbytes", "qlora")
_NOT_REPLAYED = {"num_beams": 1, "no_repeat_ngram_size": 0, "typical_p": 1, "guidance_scale": 1}
"""Ways of decoding that one pass cannot follow, with the value that switches each off."""


def stated(settings: Settings, *wanted: str) -> Any:
    """The value of a setting, or None."""
    given = {name: setting for name, setting in settings.items() if setting.value is not None}
    found = find_setting(given, *map(names.plain, wanted))
    return found.value if found else None


def switch(value: object) -> bool | None:
    """Command lines and CSV files store a flag as text."""
    return {"true": True, "1": True, "false": False, "0": False}.get(str(value).lower())


@dataclass(frozen=True)
class Decoding:
    temperature: float = 0.0
    """Zero is greedy."""
    top_p: float = 1.0
    top_k: int = 0
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    assumed: bool = False
    """The run does not say whether it sampled, or at what temperature."""

    @property
    def sampled(self) -> bool:
        return self.temperature > 0

    def __str__(self) -> str:
        return (
            f"sampled at temperature {self.temperature:g}" if self.sampled else "greedy"
        ) + self.assumed * " (assumed)"


def decoding_of(settings: Settings, sampled: bool | None, defaults: Mapping[str, Any]) -> Decoding:
    """`sampled` is what the responses say of themselves. `defaults` fill in what the run leaves unsaid."""

    def number(name: str, neutral: float, most: float = math.inf, least: float = 0.0) -> float:
        value = next(given for given in (stated(settings, name), defaults.get(name), neutral) if given is not None)
        try:
            if least <= float(value) <= most and math.isfinite(float(value)):
                return float(value)
        except TypeError, ValueError:
            pass
        raise AuditError(f"its {name} is {value!r}, which no decoder takes")

    for name, neutral in _NOT_REPLAYED.items():
        if (value := number(name, neutral)) not in (0, neutral):
            raise AuditError(f"it was decoded with {name}={value:g}, which replay cannot follow")
    has_temperature = stated(settings, "temperature") is not None
    if sampled is None:
        sampled = _says_sampled(settings)
    if sampled is None and has_temperature:
        sampled = True
    assumed = sampled is None or (sampled and not has_temperature)
    temperature = number("temperature", 1.0) if sampled or (sampled is None and defaults.get("do_sample")) else 0.0
    return Decoding(
        temperature,
        top_p=number("top_p", 1.0, most=1.0) if temperature else 1.0,
        top_k=max(int(number("top_k", 0, least=-1)), 0) if temperature else 0,
        min_p=number("min_p", 0.0, most=1.0) if temperature else 0.0,
        repetition_penalty=number("repetition_penalty", 1.0) or 1.0,
        presence_penalty=number("presence_penalty", 0.0, least=-math.inf),
        frequency_penalty=number("frequency_penalty", 0.0, least=-math.inf),
        assumed=assumed,
    )


def _says_sampled(settings: Settings) -> bool | None:
    if (greedy := switch(stated(settings, "greedy"))) is not None:
        return not greedy
    named = label_says_sampled(stated(settings, "decoding", "decode", "decoding_strategy"))
    return switch(stated(settings, "do_sample")) if named is None else named


def label_says_sampled(label: object) -> bool | None:
    words = names.split_words(str(label))
    return False if "greedy" in words else True if {"sample", "sampled", "sampling"}.intersection(words) else None


@dataclass(frozen=True)
class Loading:
    dtype: str = "auto"
    quantization: str | None = None
    """nf4, fp4 or int8, all through bitsandbytes."""
    double_quant: bool = False
    compute_dtype: str | None = None

    def __str__(self) -> str:
        if self.quantization:
            return self.quantization + self.double_quant * " with double quantisation"
        return "its stored precision" if self.dtype == "auto" else self.dtype


def loadings_of(settings: Settings, *, stored_quantised: bool) -> list[Loading]:
    """Two, where the run does not say whether it quantised twice: they agree on little more than half the cells."""
    dtype = number_type(stated(settings, *TYPE_SETTINGS, "model_dtype", "precision")) or "auto"
    kind = None if stored_quantised else _quantization(settings)
    if kind in (None, "int8"):
        return [Loading(dtype, kind)]
    twice = switch(stated(settings, "bnb_4bit_use_double_quant", "double_quant"))
    compute = number_type(stated(settings, "bnb_4bit_compute_dtype", "compute_dtype"))
    return [Loading(dtype, kind, choice, compute) for choice in ((True, False) if twice is None else (twice,))]


def _quantization(settings: Settings) -> str | None:
    recorded = str(stated(settings, *QUANTIZATION_SETTINGS, "quant_method")).lower()
    label = "".join(names.split_words(recorded))
    if switch(stated(settings, "load_in_8bit")) or "int8" in label or "8bit" in label:
        return "int8"
    if switch(stated(settings, "load_in_4bit")) or any(word in label for word in _FOUR_BIT):
        return "fp4" if "fp4" in (label, stated(settings, "bnb_4bit_quant_type")) else "nf4"
    if label not in _UNQUANTISED and not number_type(label):
        raise AuditError(f"it ran under {recorded} quantisation; name a checkpoint that is stored that way with --base")
    return None
