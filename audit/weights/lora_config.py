"""An `adapter_config.json`, read as PEFT reads it."""

import math
import re
from pathlib import Path
from typing import Any

lazy import regex  # unlike `re`, it can give up on a pattern that backtracks without end

from audit.errors import UnreadableError
from audit.evidence.location import Location

_SUPPORTED_OPTIONS = ("use_dora", "use_rslora", "eva_config", "runtime_config")
_VARIANT_OPTION = re.compile(r"use_\w+|\w+_config|alora_invocation_tokens|layer_replication")
_INITS_THAT_KEEP_THE_BASE = ("true", "false", "none", "gaussian", "eva", "orthogonal")
_SECONDS_FOR_A_PATTERN = 1.0


class LoraConfig:
    def __init__(self, options: dict[str, Any], path: Path) -> None:
        self.options, self.path = options, path

    def place(self, option: str) -> Location:
        return Location(self.path, pointer=(option,) if option in self.options else ())

    @property
    def unsupported(self) -> str | None:
        """The name of the variant, if it is one whose merge is not recomputed."""
        if (kind := self.options.get("peft_type", "LORA")) != "LORA":
            return f"peft_type {kind}"
        if (init := str(self.options.get("init_lora_weights")).lower()) not in _INITS_THAT_KEEP_THE_BASE:
            return f"init_lora_weights {init}"
        switched_on = (option for option, value in self.options.items() if value and option not in _SUPPORTED_OPTIONS)
        return next(filter(_VARIANT_OPTION.fullmatch, switched_on), None)

    def rank(self, module: str) -> float:
        rank = self._number("r", "rank_pattern", module)
        if rank <= 0:
            raise UnreadableError(self.place("r"), f"the rank of {module} must be positive")
        return rank

    def scale(self, module: str) -> float:
        rank = self.rank(module)
        alpha = self._number("lora_alpha", "alpha_pattern", module)
        return alpha / (math.sqrt(rank) if self.options.get("use_rslora") else rank)

    def names(self, option: str) -> list[str]:
        value = self.options.get(option) or []
        if not isinstance(value, list | str):
            raise UnreadableError(self.place(option), f"{option} must be a list of names")
        return [value] if isinstance(value, str) else [str(name) for name in value]

    def targets_parameter(self, name: str) -> bool:
        return self._selects("target_parameters", name)

    def targets(self, module: str) -> bool:
        """Whether PEFT puts a LoRA layer on this module when it loads the adapter."""
        saved = any(f".{name}." in f".{module}." for name in self.names("modules_to_save"))
        if saved or self._selects("exclude_modules", module) or not self._selects("target_modules", module):
            return False
        layers = self.options.get("layers_to_transform")
        if layers in (None, []) or module in self.names("target_modules"):
            return True
        stacks = self.names("layers_pattern")
        patterns = [rf"(?:.*?\.)?{stack}\.(?P<layer>\d+)\." for stack in stacks] or [r".*?\.[^.]*\.(?P<layer>\d+)\."]
        found = next(filter(None, (self._match("layers_pattern", pattern, module) for pattern in patterns)), None)
        return found is not None and int(found["layer"]) in (layers if isinstance(layers, list) else [layers])

    def token_rows(self, module: str) -> tuple[int, ...]:
        rows = self.options.get("trainable_token_indices")
        if isinstance(rows, dict):
            rows = next((listed for name, listed in rows.items() if module.endswith(name)), None)
        return tuple(rows) if isinstance(rows, list) and all(type(row) is int for row in rows) else ()

    def _selects(self, option: str, module: str) -> bool:
        if isinstance(pattern := self.options.get(option), str):
            return self._match(option, f"(?:{pattern})$", module) is not None
        return any(f".{module}".endswith(f".{name}") for name in self.names(option))

    def _number(self, option: str, patterns_option: str, module: str) -> float:
        patterns = self.options.get(patterns_option) or {}
        if not isinstance(patterns, dict):
            raise UnreadableError(self.place(patterns_option), f"{patterns_option} must map names to numbers")
        matching = (key for key in patterns if self._match(patterns_option, rf"(.*\.)?({key})$", module))
        key = next(matching, None)
        value = self.options.get(option, 8) if key is None else patterns[key]
        if type(value) not in (int, float) or not abs(value) < 1e30:
            culprit = option if key is None else patterns_option
            raise UnreadableError(self.place(culprit), f"{culprit} holds {value!r}, where a number belongs")
        return float(value)

    def _match(self, option: str, pattern: str, module: str) -> Any:
        try:
            return regex.match(pattern, module, timeout=_SECONDS_FOR_A_PATTERN)
        except (regex.error, TimeoutError) as error:
            raise UnreadableError(self.place(option), f"a pattern in {option} cannot be used: {error}") from error
