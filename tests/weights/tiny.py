"""Tiny random models and adapters, saved and merged by transformers and PEFT themselves."""

import copy
import warnings

import peft
import torch
import transformers

torch.set_num_threads(1)
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

SIZES = {
    "vocab_size": 160,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}
HYBRID = {
    **SIZES,
    "head_dim": 16,
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
VISION = {
    "depth": 1,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_heads": 2,
    "out_hidden_size": 64,
    "patch_size": 2,
}
ARCHITECTURES = {
    "llama": lambda: transformers.LlamaForCausalLM(transformers.LlamaConfig(**SIZES, attention_bias=True)),
    "tied": lambda: transformers.LlamaForCausalLM(transformers.LlamaConfig(**SIZES, tie_word_embeddings=True)),
    "gpt2": lambda: transformers.GPT2LMHeadModel(
        transformers.GPT2Config(vocab_size=160, n_embd=64, n_layer=2, n_head=4, n_positions=32)
    ),
    "qwen3.5": lambda: transformers.Qwen3_5ForConditionalGeneration(
        transformers.Qwen3_5Config(text_config=HYBRID, vision_config={**VISION, "num_position_embeddings": 16})
    ),
    "moe": lambda: transformers.Qwen3MoeForCausalLM(
        transformers.Qwen3MoeConfig(**SIZES, num_experts=3, num_experts_per_tok=2, moe_intermediate_size=32)
    ),
    "mixtral": lambda: transformers.MixtralForCausalLM(transformers.MixtralConfig(**SIZES, num_local_experts=3)),
}


def save_base(folder, architecture="llama", dtype=torch.bfloat16, seed=0):
    torch.manual_seed(seed)
    model = ARCHITECTURES[architecture]()
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=0.02)
    model.to(dtype).save_pretrained(folder)
    return folder


def load(folder, dtype="auto"):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)


def adapt(model, size=1e-2, seed=1, **options):
    """A copy of `model` with an adapter whose update is `size` times the norm of each weight."""
    torch.manual_seed(seed)
    with warnings.catch_warnings(action="ignore"):
        config = peft.LoraConfig(**{"r": 4, "lora_alpha": 8, "target_modules": "all-linear", **options})
        adapted = peft.get_peft_model(copy.deepcopy(model), config)
    with torch.no_grad():
        for layer in adapted.modules():
            if isinstance(layer, peft.tuners.lora.LoraLayer):
                _fill(layer, size)
        for name, parameter in adapted.named_parameters():
            if parameter.requires_grad and not any(part in name for part in ("lora_A", "lora_B", "lora_embedding")):
                parameter.mul_(1 + max(size, 0.02) * torch.randn_like(parameter))
    return adapted


def _fill(layer, size):
    factor = layer.lora_embedding_A["default"] if layer.lora_embedding_A else layer.lora_B["default"].weight
    weight = layer.get_param() if hasattr(layer, "get_param") else layer.get_base_layer().weight
    factor.normal_()
    factor.mul_(size * weight.float().norm() / layer.get_delta_weight("default").float().norm())
    if layer.lora_bias["default"]:
        layer.lora_B["default"].bias.normal_(std=0.01)


def save_adapter(folder, model, **options):
    with warnings.catch_warnings(action="ignore"):
        adapt(model, **options).save_pretrained(folder)
    return folder


def merged(model, *adapters, safe=False, change=None):
    """PEFT's own merge of each adapter in turn. `change` may meddle with the adapted model first."""
    model = copy.deepcopy(model)
    for adapter in adapters:
        with warnings.catch_warnings(action="ignore"):
            adapted = peft.PeftModel.from_pretrained(model, adapter)
            if change:
                change(adapted)
            model = adapted.merge_and_unload(safe_merge=safe)
    return model


def save(folder, model, **options):
    model.save_pretrained(folder, **options)
    return folder
