"""Lays a saved adapter onto a base: which tensor each of its keys changes, and how."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

from audit.errors import AuditError
from audit.weights.checkpoint import Checkpoint
from audit.weights.lora_config import LoraConfig
from audit.weights.names import EXPERT_PARTS, HEAD, canonical, with_head
from audit.weights.steps import AddBias, LowRank, Replace, ReplaceRows, Step
from audit.weights.tensors import FLOATS, Tensor

PEFT_PREFIX = "base_model.model."

_ROLE = re.compile(
    r"(.+?)\.(?:token_adapter\.)?(lora_\w+|trainable_tokens_delta)(?:\.(?!weight$|bias$)\w+)?(\.weight|\.bias)?"
)
_SAVED_COPY = re.compile(r"\.(token_adapter|modules_to_save(\.default)?)(?=\.)")
_STORED_TRANSPOSED = ("gpt2", "openai-gpt", "imagegpt", "decision_transformer")
_EXPERTS_STORED_TRANSPOSED = ("gpt_oss", "llama4", "llama4_text")
_NEW_HEAD = re.compile(r"(score|classifier|pre_classifier|qa_outputs|pooler)\.")
_ROLES = {"lora_A", "lora_B", "lora_embedding_A", "lora_embedding_B", "lora_magnitude_vector", "lora_B.bias"}


@dataclass(eq=False)
class Adapter:
    checkpoint: Checkpoint
    config: LoraConfig
    steps: dict[str, list[Step]] = field(default_factory=lambda: defaultdict(list))
    """By the canonical name of the tensor that they change."""
    modules: dict[str, str] = field(default_factory=dict)
    """For each of those tensors that has a LoRA, its module as the model in memory names it."""
    unmatched: list[str] = field(default_factory=list)
    misshapen: dict[str, str] = field(default_factory=dict)
    unsupported: dict[str, str] = field(default_factory=dict)
    """Tensors that it changes in a way that is not recomputed, with the name of that way."""


def lay_onto(checkpoint: Checkpoint, base: dict[str, Tensor], model_type: str | None) -> Adapter:
    """`base` holds the tensors by canonical name."""
    if not checkpoint.is_adapter or checkpoint.config_path is None:
        raise AuditError(f"{checkpoint.name} is a whole model, not an adapter")
    adapter = Adapter(checkpoint, LoraConfig(checkpoint.config, checkpoint.config_path))
    if not adapter.config.unsupported:
        _Layout(adapter, with_head(base), model_type).lay()
    return adapter


@dataclass
class _Layout:
    adapter: Adapter
    base: dict[str, Tensor]
    model_type: str | None

    def lay(self) -> None:
        modules: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in self.adapter.checkpoint.tensors.items():
            if found := _ROLE.fullmatch(key.removeprefix(PEFT_PREFIX)):
                modules[found[1]][found[2] + (".bias" if found[3] == ".bias" else "")] = tensor
            elif ".original_module." not in key:
                self._replace(canonical(_SAVED_COPY.sub("", key)), tensor)
        for module, parts in modules.items():
            if "trainable_tokens_delta" in parts:
                self._tokens(module, parts["trainable_tokens_delta"])
            elif module.replace(".base_layer", "").endswith(".experts"):
                self._experts(module, parts)
            else:
                self._lora(module, f"{canonical(module)}.weight", parts)

    def _replace(self, name: str, tensor: Tensor) -> None:
        original = self.base.get(name)
        if original is None and not _NEW_HEAD.match(name):
            self.adapter.unmatched.append(tensor.key)
        elif original and original.shape[1:] != tensor.shape[1:]:  # more rows are a resized vocabulary
            self.adapter.misshapen[name] = f"{tensor.key} is {_size(tensor.shape)}, not {_size(original.shape)}"
        else:
            self.adapter.steps[name].append(Replace(tensor))

    def _shape(self, name: str) -> tuple[int, ...]:
        stored = [step.values.shape for step in self.adapter.steps.get(name, []) if isinstance(step, Replace)]
        return stored[-1] if stored else self.base[name].shape

    def _tokens(self, module: str, values: Tensor) -> None:
        name, rows = f"{canonical(module)}.weight", self.adapter.config.token_rows(module)
        if name not in self.base:
            self.adapter.unmatched.append(values.key)
        elif values.dtype not in FLOATS:
            self.adapter.unsupported[name] = f"trainable tokens in {values.dtype}"
        elif values.shape != (len(rows), self._shape(name)[-1]) or max(rows, default=0) >= self._shape(name)[0]:
            self.adapter.misshapen[name] = f"{values.key} does not fit trainable_token_indices and the base"
        else:
            self.adapter.steps[name].append(ReplaceRows(values, rows))

    def _experts(self, module: str, parts: dict[str, Tensor]) -> None:
        """PEFT wraps the experts once for each parameter, so only the depth of a key tells which one it is for."""
        path = module.replace(".base_layer", "")
        targeted = [name for name in EXPERT_PARTS if self.adapter.config.targets_parameter(f"{path}.{name}")]
        depth, stem = module.count(".base_layer"), canonical(path)
        if depth >= len(targeted):
            self.adapter.unmatched += [tensor.key for tensor in parts.values()]
            return
        parameter = targeted[-1 - depth]
        module, pieces = f"{path}.{parameter}", EXPERT_PARTS[parameter]
        if fused := self.base.get(f"{stem}.{parameter}"):
            self._lora(module, f"{stem}.{parameter}", parts, experts=fused.shape[0])
            return
        count = 0
        while all(f"{stem}.{count}.{piece}.weight" in self.base for piece in pieces):
            count += 1
        if not count:
            self.adapter.unmatched += [tensor.key for tensor in parts.values()]
        for expert in range(count):
            for number, piece in enumerate(pieces):
                self._lora(module, f"{stem}.{expert}.{piece}.weight", parts, count, expert, (number, len(pieces)))

    def _lora(
        self,
        module: str,
        name: str,
        parts: dict[str, Tensor],
        experts: int = 1,
        expert: int | None = None,
        piece: tuple[int, int] = (0, 1),
    ) -> None:
        adapter = self.adapter
        if name not in self.base:
            adapter.unmatched += [tensor.key for tensor in parts.values()]
            return
        adapter.modules[name] = module
        a, b = (parts.get(f"lora_{side}") or parts.get(f"lora_embedding_{side}") for side in "AB")
        if variant := _unsupported(parts, self.base[name]):
            adapter.unsupported[name] = variant
        elif a is None or b is None:
            adapter.misshapen[name] = f"{module} has no lora_{'B' if a else 'A'}"
        else:
            shape = self._shape(name)
            step = LowRank(a, b, adapter.config.scale(module), a.height // experts, experts=experts, expert=expert)
            step = replace(step, magnitude=parts.get("lora_magnitude_vector"), first_row=piece[0] * shape[0])
            self._orient(name, step, shape[-2:], piece[1], parts)

    def _orient(self, name: str, step: LowRank, shape: tuple[int, ...], pieces: int, parts: dict[str, Tensor]) -> None:
        adapter, module, a, b = self.adapter, self.adapter.modules[name], step.a, step.b
        whole, product, bias = (shape[0] * pieces, *shape[1:]), (b.height, a.width), parts.get("lora_B.bias")
        usual = "lora_embedding_A" in parts or self._is_stored_transposed(name, step)
        # Where the layout is not known for sure, the shapes decide.
        known = step.experts == 1 and (self.model_type is not None or "lora_embedding_A" in parts)
        ways = [way for way in ([usual] if known else [usual, not usual]) if product[:: -1 if way else 1] == whole]
        per_output = all(extra is None or extra.cells == b.height for extra in (step.magnitude, bias))
        if not ways or not step.rank or not a.height == b.width == step.rank * step.experts or not per_output:
            sizes = f"B is {_size(b.shape)} and A is {_size(a.shape)}"
            adapter.misshapen[name] = f"{module}: {sizes}, but the weight is {_size(whole)}"
            return
        adapter.steps[name].append(replace(step, transposed=ways[0]))
        bias_name = name.removesuffix("weight") + "bias"
        if bias and bias_name in self.base:
            adapter.steps[bias_name].append(AddBias(bias, step.scale))
        elif bias:
            adapter.misshapen[bias_name] = f"{module} has a lora_B.bias, but the base has no bias to merge it into"

    def _is_stored_transposed(self, name: str, step: LowRank) -> bool:
        if step.experts > 1:
            return self.model_type in _EXPERTS_STORED_TRANSPOSED
        conv1d = re.search(r"\.(c_attn|q_attn|c_proj|c_fc)\.weight$", name) is not None
        declared = bool(self.adapter.config.options.get("fan_in_fan_out"))
        return name != HEAD and (
            self.model_type in _STORED_TRANSPOSED or (declared and (conv1d or not self.model_type))
        )


def _unsupported(parts: dict[str, Tensor], weight: Tensor) -> str | None:
    if unknown := parts.keys() - _ROLES:
        return min(unknown)
    if other := {tensor.dtype for tensor in (weight, *parts.values())} - FLOATS.keys():
        return f"LoRA on {min(other)} tensors"
    return "LoRA on a convolution" if any(len(tensor.shape) > 2 for tensor in parts.values()) else None


def _size(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))
