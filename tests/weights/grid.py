"""Merges of every variant, right and with every fault, each with the truth that an audit of it must not contradict."""

import copy
import itertools
from dataclasses import dataclass, field

import peft
import torch

from weights import tiny

MLP = ["gate_proj", "up_proj", "down_proj"]
FUSED = ["mlp.experts.gate_up_proj", "mlp.experts.down_proj"]
VARIANTS = {
    "lora": ("llama", {}),
    "rslora": ("llama", {"use_rslora": True}),
    "dora": ("llama", {"use_dora": True}),
    "patterns": ("llama", {"rank_pattern": {"q_proj": 2, r"1\.mlp\.up_proj": 6}, "alpha_pattern": {"v_proj": 3}}),
    "embedding": ("llama", {"target_modules": ["embed_tokens", "lm_head", "q_proj"]}),
    "embedding-dora": ("llama", {"target_modules": ["embed_tokens", "q_proj"], "use_dora": True}),
    "biases": ("llama", {"target_modules": ["q_proj", "v_proj"], "lora_bias": True, "bias": "all"}),
    "modules-to-save": ("llama", {"target_modules": MLP, "modules_to_save": ["lm_head", "norm"]}),
    "tokens": ("llama", {"target_modules": MLP, "trainable_token_indices": [7, 3, 150]}),
    "tied-embedding": ("tied", {"target_modules": ["embed_tokens", "q_proj"]}),
    "tied-head": ("tied", {"target_modules": ["lm_head", "q_proj"]}),
    "tied-both": ("tied", {"target_modules": ["embed_tokens", "q_proj"], "ensure_weight_tying": True}),
    "tied-saved-head": ("tied", {"target_modules": MLP, "modules_to_save": ["lm_head"]}),
    "tied-saved-embedding": ("tied", {"target_modules": MLP, "modules_to_save": ["embed_tokens"]}),
    "tied-tokens": ("tied", {"target_modules": MLP, "trainable_token_indices": [7, 3]}),
    "conv1d": ("gpt2", {}),
    "conv1d-dora": ("gpt2", {"use_dora": True}),
    "multimodal": ("qwen3.5", {}),
    "moe": ("moe", {"target_modules": [*MLP, "q_proj"]}),
    "moe-parameters": ("mixtral", {"target_modules": ["q_proj"], "target_parameters": FUSED}),
}
DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}
# The values of QLoRA's NormalFloat4, as Dettmers et al. derive them: quantiles of the normal distribution.
_QUANTILES = torch.cat([-torch.linspace(0.9677083, 0.5, 8)[:-1], torch.linspace(0.9677083, 0.5, 9)])
_NF4 = torch.distributions.Normal(0, 1).icdf(_QUANTILES.abs()) * _QUANTILES.sign()


@dataclass
class Case:
    """`model` is claimed to be the base plus `adapters`; `honest` is what that claim would really give."""

    model: torch.nn.Module
    honest: torch.nn.Module
    adapters: list
    candidates: list = field(default_factory=list)
    says: str | None = None
    """What the finding should say of a fault."""


def lora_layers(model):
    return [layer for layer in model.modules() if isinstance(layer, peft.tuners.lora.LoraLayer)]


def rescale(factor, which=slice(None)):
    def change(adapted):
        for layer in lora_layers(adapted)[which]:
            layer.scaling["default"] *= factor

    return change


def dequantised(model):
    model = copy.deepcopy(model)
    levels = (_NF4 / _NF4.max()).to(model.device)
    for name, weight in model.named_parameters():
        if weight.dim() > 1 and any(part in name for part in (".layers.", ".h.")) and weight.numel() % 64 == 0:
            rows = weight.data.float().reshape(-1, 64)
            largest = rows.abs().amax(1, keepdim=True)
            codes = ((rows / largest)[..., None] - levels).abs().argmin(-1)
            weight.data = (levels[codes] * largest).reshape(weight.shape).to(weight.dtype)
    return model


class Workshop:
    """One base with one adapter, and a method for each way in which they may have been merged."""

    def __init__(self, folder, variant, dtype="bf16", size=1e-2, seed=0, device="cpu"):
        """PEFT merges on `device`."""
        self.folder, self.size, self.seed, self.dtype = folder, size, seed, DTYPES[dtype]
        self.architecture, self.options = VARIANTS[variant]
        self.base = tiny.save_base(folder / "base", self.architecture, self.dtype, seed)
        self.device, self.model = device, tiny.load(self.base).to(device)
        self.adapter = self.new_adapter("adapter", 1)
        self.honest = tiny.merged(self.model, self.adapter)

    def new_adapter(self, name, seed, **options):
        return tiny.save_adapter(
            self.folder / name, self.model, size=self.size, seed=self.seed * 10 + seed, **{**self.options, **options}
        )

    def fault(self, model, says, candidates=()):
        return Case(model, self.honest, [self.adapter], list(candidates), says)

    def right(self, model, adapters=None):
        return Case(model, model, adapters or [self.adapter])

    def correct(self):
        return self.right(self.honest)

    def safe_merge(self):
        return self.right(tiny.merged(self.model, self.adapter, safe=True))

    def merged_in_fp32(self):
        widened = tiny.load(self.base, torch.float32).to(self.device)
        return self.right(tiny.merged(widened, self.adapter).to(self.dtype))

    def saved_in_another_type(self):
        return self.right(
            copy.deepcopy(self.honest).to(torch.float16 if self.dtype == torch.bfloat16 else torch.bfloat16)
        )

    def adapter_in_the_models_type(self):
        return self.right(tiny.merged(self.model, self.adapter, change=lambda adapted: adapted.to(self.dtype)))

    def stacked(self):
        second = self.new_adapter("second", 2)
        return self.right(tiny.merged(self.model, self.adapter, second), [self.adapter, second])

    def not_merged(self):
        return self.fault(self.model, "not merged")

    def one_module_missed(self):
        def change(adapted):
            lora_layers(adapted)[-1].merge = lambda *arguments, **options: None

        return self.fault(tiny.merged(self.model, self.adapter, change=change), "not merged")

    def merged_twice(self):
        return self.fault(tiny.merged(self.model, self.adapter, self.adapter), "twice")

    def other_scale(self):
        return self.fault(tiny.merged(self.model, self.adapter, change=rescale(1.7)), "scale")

    def half_scale(self):
        """At rank 4 this is also what ignoring rsLoRA does."""
        says = "rsLoRA" if self.options.get("use_rslora") else "scale 0.5"
        return self.fault(tiny.merged(self.model, self.adapter, change=rescale(0.5)), says)

    def other_adapter(self):
        sibling = self.new_adapter("sibling", 3)
        return self.fault(tiny.merged(self.model, sibling), "sibling", [sibling])

    def unknown_adapter(self):
        return self.fault(tiny.merged(self.model, self.new_adapter("sibling", 3)), "another adapter")

    def other_base(self):
        other = tiny.save_base(self.folder / "cousin", self.architecture, self.dtype, self.seed + 100)
        return self.fault(tiny.merged(tiny.load(other).to(self.device), self.adapter), "cousin", [other])

    def earlier_merge(self):
        return self.fault(tiny.merged(self.model, self.new_adapter("earlier", 4), self.adapter), "undeclared")

    def nf4_base(self):
        return self.fault(tiny.merged(dequantised(self.model), self.adapter), "NF4")

    def changed_outside(self):
        model = copy.deepcopy(self.honest)
        next(
            weight
            for name, weight in model.named_parameters()
            if ".1." in name and weight.dim() == 1 and "bias" not in name
        ).data += 0.05
        return self.fault(model, "outside")

    def edited_row(self):
        model = copy.deepcopy(self.honest)
        matrices = [weight for name, weight in model.named_parameters() if ".1." in name and weight.dim() == 2]
        matrices[0].data[9] *= 1.05
        return self.fault(model, "row 9")


RIGHT = ["correct", "safe_merge", "merged_in_fp32", "saved_in_another_type", "adapter_in_the_models_type", "stacked"]
FAULTS = [
    *("not_merged", "one_module_missed", "merged_twice", "other_scale", "half_scale", "other_adapter"),
    *("unknown_adapter", "other_base", "earlier_merge", "nf4_base", "changed_outside", "edited_row"),
]


def prepare(shop, way):
    """Saves the case, and returns it with the arguments that audit it."""
    case = getattr(shop, way)()
    target = tiny.save(shop.folder / way, case.model)
    options = [("--adapter", path) for path in case.adapters] + [("--candidate", path) for path in case.candidates]
    return case, [target, "--base", shop.base, *itertools.chain(*options)]


def wrong_verdicts(shop, case, target, modules):
    """The verdicts that the saved tensors belie, judged by comparing them with PEFT's own merge, bit for bit."""
    found, base = _tensors(target), _tensors(shop.base)
    honest = found if case.model is case.honest else _tensors(tiny.save(shop.folder / "honest", case.honest))
    wrong = []
    for module in modules:
        name, verdict = module["name"], module["verdict"]
        here = _named(found, name)
        as_claimed, as_base = (here.equal(_named(other, name).to(here.dtype)) for other in (honest, base))
        allowed = {
            "merged": as_claimed and not as_base,
            "unchanged": as_base and (module["expected"] == "unchanged") == as_claimed,
            "different": not as_claimed and not as_base,
            "undecidable": True,
        }
        wrong += [] if allowed[verdict] else [module]
    return wrong


def _tensors(folder):
    from safetensors.torch import load_file

    return load_file(folder / "model.safetensors")


def _named(tensors, name):
    if name == "lm_head" and "lm_head.weight" not in tensors:
        name = "model.embed_tokens"
    return tensors[name if name in tensors else f"{name}.weight"]
