"""One spelling for a tensor that files, model classes and adapters each name in their own way."""

import re
from collections import Counter
from dataclasses import replace

from audit.weights.tensors import Tensor

HEAD = "lm_head.weight"
EXPERT_PARTS = {"gate_up_proj": ("gate_proj", "up_proj"), "down_proj": ("down_proj",)}
"""The fused parameters of a mixture of experts in the order of their definition, and what each is made of."""

_PREFIX = re.compile(
    r"(?:(?:base_model|_orig_mod|module|model|language_model|transformer|gpt_neox|bert|roberta|distilbert|vit)\.)*"
)
_RENAMED = {
    ".block_sparse_moe.": ".mlp.",
    ".base_layer.": ".",
    "LayerNorm.gamma": "LayerNorm.weight",
    "LayerNorm.beta": "LayerNorm.bias",
}
_NUMBERED_EXPERT = re.compile(r"(experts\.\d+\.)w([123])(?=\.|$)")
_FUSED = re.compile(rf"(.*\bexperts)\.({'|'.join(EXPERT_PARTS)})")
_BUFFER = re.compile(r"(^|\.)(attn\.bias|attention\.bias|masked_bias|inv_freq|position_ids)$")
_TOWER = re.compile(r"(visual|vision_\w+|audio_\w+|embed_vision|embed_audio|multi_modal_projector|mtp|pooler)\.")
_EMBEDDING = re.compile(r"((decoder\.)?embed_tokens|wte|word_embeddings|embed_in|shared)\.weight")
_LAYER = re.compile(r"(?:(.*?)\.)?(\d+)\.(.+)")


def prefix(key: str) -> str:
    """The wrappers that a model class puts in front of the name."""
    found = _PREFIX.match(key)
    return found[0] if found else ""


def canonical(key: str) -> str:
    name = key.removeprefix(prefix(key))
    for old, new in _RENAMED.items():
        name = name.replace(old, new)
    return _NUMBERED_EXPERT.sub(lambda found: found[1] + ("gate_proj", "down_proj", "up_proj")[int(found[2]) - 1], name)


def by_canonical_name(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    names = {key: canonical(key) for key in tensors}
    uses = Counter(names.values())
    return {name if uses[name] == 1 else key: tensors[key] for key, name in names.items()}


def is_fused(name: str) -> bool:
    return _FUSED.fullmatch(name) is not None


def unfused(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """The same tensors, with one for each expert in place of those that hold all experts."""
    split = {}
    for name, tensor in tensors.items():
        fused = _FUSED.fullmatch(name)
        if not fused or len(tensor.shape) != 3:
            split[name] = tensor
            continue
        parts = EXPERT_PARTS[fused[2]]
        height = tensor.shape[1] // len(parts)
        for number in range(tensor.shape[0] * len(parts)):
            ending = f".{number // len(parts)}.{parts[number % len(parts)]}.weight"
            rows = range(number * height, (number + 1) * height)
            split[fused[1] + ending] = tensor.rows(rows, tensor.key.rpartition(".")[0] + ending)
    return split


def embedding_name(tensors: dict[str, Tensor]) -> str | None:
    return next((name for name in tensors if _EMBEDDING.fullmatch(name)), None)


def with_head(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """A checkpoint with tied weights stores its output layer as the embedding."""
    embedding = embedding_name(tensors)
    return tensors if HEAD in tensors or not embedding else {**tensors, HEAD: replace(tensors[embedding], key=HEAD)}


def is_buffer(name: str) -> bool:
    """A mask or table that the code computes, and that only some versions save."""
    return _BUFFER.search(name) is not None


def tower(name: str) -> str | None:
    """The part of the model that holds the tensor, if it is one that a text-only class leaves out."""
    found = _TOWER.match(name)
    return found[1] if found else None


def layer_and_kind(key: str) -> tuple[str, int | None, str]:
    """`model.layers.3.mlp.up_proj` is of kind `mlp.up_proj` in layer 3 of the stack `layers`."""
    name = key.removeprefix(prefix(key))
    found = _LAYER.fullmatch(name)
    return (found[1] or "", int(found[2]), re.sub(r"\.\d+\.", ".*.", found[3])) if found else ("", None, name)


def natural_order(key: str) -> list[str]:
    return [part.zfill(9) if part.isdecimal() else part for part in key.split(".")]
