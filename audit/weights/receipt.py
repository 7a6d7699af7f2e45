"""A record of the weights that a live transformers or PEFT model computes with, to store beside its results."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from audit.errors import AuditError
from audit.weights.checkpoint import Access, open_checkpoint
from audit.weights.fingerprint import agreement, digest, family, in_layer_order, unordered_digest

RECEIPT_FORMAT = "claim-audit-receipt"
RECEIPT_VERSION = 1

_LIBRARIES = ("claim-audit", "torch", "transformers", "peft", "bitsandbytes")
_WRAPPERS = re.compile(r"\b(base_layer|original_module|token_adapter|_orig_mod|_checkpoint_wrapped_module)\.")


def receipt(model: Any, *, baseline: bool = False, revision: str | None = None) -> dict[str, Any]:
    """What `model` holds now: its base, quantisation and adapters, as a JSON-ready dict.

    Store it under the key "receipt" in the result file. It raises `AuditError` if an adapter is loaded but has no
    effect. Pass `baseline=True` where the adapters are switched off on purpose, to measure the base.
    Pass `revision` if the Hub cache holds several of the base: transformers does not keep which one it loaded.
    """
    core = _core(model)
    configs = getattr(model, "peft_config", None) or getattr(core, "peft_config", {})
    adapters = [_adapter(model, core, name, config) for name, config in configs.items()]
    in_effect = any(adapter["active"] or adapter["merged"] for adapter in adapters)
    if adapters and not in_effect and not baseline:
        raise AuditError(
            f"adapter {', '.join(configs)} is loaded but switched off, so this is the base model; "
            "call receipt(model, baseline=True) if that is meant"
        )
    base = _base(core, revision)
    return {
        "format": RECEIPT_FORMAT,
        "version": RECEIPT_VERSION,
        "base": base | {"as_stored": None if in_effect else _as_stored(base)},
        "quantization": _quantization(core.config),
        "adapters": adapters,
        "libraries": dict(_versions()),
    }


def _core(model: Any) -> Any:
    """The transformers model inside PEFT's, torch.compile's or DistributedDataParallel's wrapper."""
    from transformers import PreTrainedModel

    modules = model.modules() if hasattr(model, "modules") else ()
    core = next((module for module in modules if isinstance(module, PreTrainedModel)), None)
    if core is None:
        raise AuditError(f"a receipt needs a transformers or PEFT model, not a {type(model).__name__}")
    return core


def _base(core: Any, revision: str | None) -> dict[str, Any]:
    added = {id(parameter) for _, layer in _adapted_layers(core) for parameter in _added_parameters(layer)}
    named = {_WRAPPERS.sub("", key): tensor for key, tensor in core.named_parameters() if id(tensor) not in added}
    members = defaultdict(list)
    for key in sorted(named, key=in_layer_order):
        members[family(key)].append(named[key])
    families = {name: _fingerprint(tensors) for name, tensors in sorted(members.items())}
    complete = None not in families.values()
    return {
        "id": core.name_or_path or None,
        "revision": revision or getattr(core.config, "_commit_hash", None) or _only_cached_revision(core.name_or_path),
        "class": type(core).__name__,
        "dtype": _dtype(core),
        "fingerprint": unordered_digest(map(str, families.values())) if complete else None,
        "tensors": families,
    }


def _as_stored(base: dict[str, Any]) -> bool | None:
    """Whether the weights are still those of their files. `merge_and_unload` leaves no other trace."""
    name = base["id"]
    if name and base["revision"] and not Path(name).exists():
        name = f"{name}@{base['revision']}"
    try:
        agrees = agreement(base["tensors"], open_checkpoint(name, Access(fetch=False)).tensors) if name else {}
    except AuditError:
        return None
    if not all(agrees.values()):
        return False
    return True if len(agrees) == len(base["tensors"]) else None


def _only_cached_revision(name: str) -> str | None:
    from huggingface_hub import constants

    snapshots = Path(constants.HF_HUB_CACHE, "--".join(["models", *name.split("/")]), "snapshots")
    revisions = [snapshot.name for snapshot in snapshots.glob("*")]
    return revisions[0] if len(revisions) == 1 and not Path(name).exists() else None


def _fingerprint(tensors: list[Any]) -> str | None:
    """None where the values are offloaded or sharded away, so that they cannot be read here."""
    if any(tensor.is_meta or not tensor.numel() or hasattr(tensor, "device_mesh") for tensor in tensors):
        return None
    return f"{'+'.join(sorted({_dtype(tensor) for tensor in tensors}))}:{digest(map(_bytes, tensors))}"


def _bytes(tensor: Any) -> memoryview:
    import torch

    return memoryview(tensor.data.cpu().contiguous().reshape(-1).view(torch.uint8).numpy())


def _dtype(holder: Any) -> str:
    return str(holder.dtype).removeprefix("torch.")


def _adapted_layers(core: Any) -> Iterator[tuple[str, Any]]:
    for name, module in core.named_modules():
        if hasattr(type(module), "adapter_layer_names"):
            parameter = getattr(module, "parameter_name", None)
            yield _WRAPPERS.sub("", f"{name}.{parameter or ''}").rstrip("."), module


def _added_parameters(layer: Any, adapter: str | None = None) -> Iterator[Any]:
    for key, parameter in layer.named_parameters():
        padded = f"{key}."
        prefixes = (f"{holder}.{adapter}." if adapter else f"{holder}." for holder in layer.adapter_layer_names)
        if padded.startswith(tuple(prefixes)):
            yield parameter


def _adapter(model: Any, core: Any, name: str, config: Any) -> dict[str, Any]:
    layers = [(path, layer) for path, layer in _adapted_layers(core) if list(_added_parameters(layer, name))]
    merged = [path for path, layer in layers if name in layer.merged_adapters]
    # A layer that holds a merge computes with its base weight alone, whichever adapter is selected.
    active = [
        path
        for path, layer in layers
        if name in layer.active_adapters and not layer.disable_adapters and not layer.merged_adapters
    ]
    prompting = config.is_prompt_learning and name in model.active_adapters and model.has_active_enabled_adapter
    in_use = [(path, layer) for path, layer in layers if path in merged or path in active]
    idle = [path for path, layer in in_use if _is_idle(layer, name, path)]
    if in_use and len(idle) == len(in_use):
        raise AuditError(
            f"adapter {name} is loaded but has no effect: its update is zero in all {len(idle)} modules. It is "
            "untrained, or its saved keys matched nothing on load; `audit weights ADAPTER --base BASE` tells which"
        )
    return {
        "name": name,
        "type": config.peft_type.value,
        "declared_base": config.base_model_name_or_path,
        "declared_revision": config.revision,
        "active": bool(prompting or (active and not merged)),
        "merged": bool(merged),
        "modules": sorted({path for path, _ in in_use} - set(idle), key=in_layer_order),
        "merged_modules": sorted(merged, key=in_layer_order),
        "idle_modules": idle,
        "scales": sorted({layer.scaling[name] for _, layer in layers if name in getattr(layer, "scaling", {})}),
        "fingerprint": _factor_fingerprint([factor for _, layer in layers for factor in _factors(layer, name)]),
    }


def _factors(layer: Any, adapter: str) -> list[Any]:
    """LoRA's A and B, or nothing for a layer of another kind."""
    if adapter in getattr(layer, "lora_embedding_A", {}):
        return [layer.lora_embedding_A[adapter], layer.lora_embedding_B[adapter]]
    if adapter in getattr(layer, "lora_A", {}):
        return [getattr(held[adapter], "weight", held[adapter]) for held in (layer.lora_A, layer.lora_B)]
    return []


def _factor_fingerprint(factors: list[Any]) -> str | None:
    parts = [_fingerprint([factor]) for factor in factors]
    if not factors or None in parts:
        return None
    return f"{_dtype(factors[0])}:{unordered_digest(str(part).partition(':')[2] for part in parts)}"


def _is_idle(layer: Any, adapter: str, path: str) -> bool:
    """Whether the layer provably computes what its base layer does."""
    added = list(_added_parameters(layer, adapter))
    if any(parameter.is_meta for parameter in added):
        return False
    if not all(parameter.isfinite().all() for parameter in added):
        raise AuditError(f"adapter {adapter} holds NaN or infinite values in {path}")
    if adapter in getattr(layer, "modules_to_save", {}):
        pairs = zip(added, layer.original_module.parameters(), strict=False)
        return all(copy.equal(original.to(copy)) for copy, original in pairs)
    if adapter in getattr(layer, "trainable_tokens_delta", {}):
        rows = layer.get_base_layer().weight[layer.token_indices[adapter]]
        return not layer.merged and bool(added[0].equal(rows.to(added[0])))
    factors = _factors(layer, adapter)
    if not factors:
        return False
    bias = getattr(layer.lora_B[adapter], "bias", None) if adapter in layer.lora_B else None
    product_is_zero = not all(factor.any() for factor in factors)
    return bool(layer.scaling[adapter] == 0 or (product_is_zero and (bias is None or not bias.any())))


def _quantization(config: Any) -> Any:
    settings = getattr(config, "quantization_config", None)
    return json.loads(json.dumps(settings, default=_plain))


def _plain(value: Any) -> Any:
    return value.to_dict() if hasattr(value, "to_dict") else str(value)


def _versions() -> Iterator[tuple[str, str]]:
    for library in _LIBRARIES:
        try:
            yield library, version(library)
        except PackageNotFoundError:
            continue
