"""Adapters on a model that is too large for the GPUs, of which accelerate keeps some layers in main memory.

Between passes those layers hold no values. PEFT gives their LoRA factors none either, and loads nothing into them.
"""

from typing import Any

from peft.tuners.lora import LoraLayer


def is_offloaded(model: Any) -> bool:
    return any(parameter.is_meta for parameter in model.parameters())


def make_room_for_factors(model: Any, label: str) -> None:
    """Gives the adapter's factors memory on the device where their layer runs."""
    for layer in model.modules():
        if isinstance(layer, LoraLayer) and label in layer.lora_A and is_offloaded(layer.get_base_layer()):
            hook: Any = layer.get_base_layer()._hf_hook
            for factor in (layer.lora_A[label], layer.lora_B[label]):
                for parameter in factor.to_empty(device=hook.execution_device).parameters():
                    parameter.data.zero_()  # as PEFT leaves the update of a layer for which the file has none
