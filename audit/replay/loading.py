"""Loads a model, its tokenizer and its adapters, in such a way that their files can run no code."""

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import peft
import torch
import transformers
from safetensors.torch import load_file

from audit.errors import AuditError
from audit.replay.offloading import is_offloaded, make_room_for_factors
from audit.replay.settings import Loading
from audit.weights import names
from audit.weights.adapter import PEFT_PREFIX
from audit.weights.checkpoint import Checkpoint

_VOCABULARIES = ("tokenizer.json", "vocab.json", "tokenizer.model")
_TOKENIZER_FILES = (
    *_VOCABULARIES,
    *("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "merges.txt", "chat_template.jinja"),
)
_NAMES_CODE_OR_FILES = re.compile(r"^_|implementation|kernel_config|^auto_map$|^transformers_weights$")
_QUANTISERS = ("bitsandbytes", "gptq", "awq", "compressed-tensors")
"""Some of the others download kernels from the Hub."""


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """The libraries raise anything on files that they cannot use, and print advice that is not for our users."""
    logging: Any = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except AuditError:
        raise
    except Exception as error:
        raise AuditError(f"{name} cannot be loaded: {' '.join(str(error).split())[:300]}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def _staged(model: Checkpoint, files: dict[str, Path]) -> Iterator[Path]:
    """A folder with just these files, so that transformers finds no pickle, adapter or code beside them."""
    if model.config.get("model_type") not in transformers.CONFIG_MAPPING:
        kind = model.config.get("model_type")
        raise AuditError(
            f"transformers has no model type {kind!r}, and the code that comes with {model.name} is not run"
        )
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config.json").write_text(json.dumps(_inert(model.config)))
        for file, path in files.items():
            (folder / file).symlink_to(path.resolve())
        yield folder


def _inert(config: Any) -> Any:
    if not isinstance(config, dict):
        return config
    if config.get("quant_method", _QUANTISERS[0]) not in _QUANTISERS:
        raise AuditError(f"replay does not load {config['quant_method']} checkpoints")
    return {key: _inert(value) for key, value in config.items() if not _NAMES_CODE_OR_FILES.search(key)}


def load_tokenizer(model: Checkpoint, source: Checkpoint) -> Any:
    """`source` is the model itself, or an adapter that brings a tokenizer."""
    if not any(map(source.file, _VOCABULARIES)):
        raise AuditError(f"{model.name} has no tokenizer files here; add them, or pass --fetch if it is on the Hub")
    files = {name: path for name in _TOKENIZER_FILES if (path := source.file(name))}
    with _explained(f"the tokenizer of {source.name}"), _staged(model, files) as folder:
        return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def load_model(model: Checkpoint, loading: Loading, device: str) -> Any:
    """`auto` lets accelerate spread the model over the CUDA devices, if there are any."""
    files = {tensor.source.path.name: tensor.source.path for tensor in model.tensors.values()}
    with _explained(model.name), _staged(model, files) as folder:
        shards = {key: tensor.source.path.name for key, tensor in model.tensors.items()}
        (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": shards}))
        loader: Any = transformers.AutoModelForCausalLM
        loaded, report = loader.from_pretrained(
            folder,
            dtype=loading.dtype,
            device_map="cpu" if device == "auto" and not torch.cuda.is_available() else device,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
            **_quantization(model, loading),
        )
    if report["missing_keys"]:
        raise AuditError(f"{model.name} lacks {min(report['missing_keys'])}, so it is no whole language model")
    return loaded.eval()


def _quantization(model: Checkpoint, loading: Loading) -> dict[str, Any]:
    if not loading.quantization:
        return {}
    stored = model.config.get("dtype") or model.config.get("torch_dtype") or "float32"
    four_bit = {
        "load_in_4bit": True,
        "bnb_4bit_quant_type": loading.quantization,
        "bnb_4bit_use_double_quant": loading.double_quant,
        "bnb_4bit_compute_dtype": loading.compute_dtype or (stored if loading.dtype == "auto" else loading.dtype),
    }
    options = {"load_in_8bit": True} if loading.quantization == "int8" else four_bit
    return {"quantization_config": transformers.BitsAndBytesConfig(**options)}  # type: ignore[no-untyped-call]


def needs_own_base(adapter: Checkpoint) -> bool:
    """Whether loading it writes to the base's own tensors, or leaves no room for a second adapter."""
    return bool(adapter.config.get("target_parameters")) or any(".lora_" not in key for key in adapter.tensors)


def _is_plain(adapter: Checkpoint) -> bool:
    """LoRA on linear layers and nothing else, which never reads the base's own tensors."""
    return not needs_own_base(adapter) and all(".lora_A." in key or ".lora_B." in key for key in adapter.tensors)


def add_adapter(core: Any, wrapped: Any, adapter: Checkpoint, label: str) -> Any:
    """`wrapped` is PEFT's model around `core`, or None before the first adapter. Returns it."""
    if is_offloaded(core) and not _is_plain(adapter):
        raise AuditError(f"{adapter.name} needs the whole model in memory, and the GPUs lack room; pass --device cpu")
    with _explained(adapter.name):
        state = _state_for(core, adapter)
        options = adapter.config | {"task_type": None, "init_lora_weights": True, "base_model_name_or_path": None}
        if isinstance(options.get("target_modules"), str):  # a pattern may spell out another class's prefix
            options["target_modules"] = [
                key.removeprefix(PEFT_PREFIX).split(".lora_")[0] for key in state if ".lora_" in key
            ]
        config = peft.LoraConfig.from_peft_type(**options)
        if wrapped is None:
            wrapped = peft.PeftModel(core, config, label)
        else:
            wrapped.add_adapter(label, config)
        make_room_for_factors(core, label)
        report: Any = peft.set_peft_model_state_dict(wrapped, state, label)
    if unplaced := report.unexpected_keys:
        raise AuditError(f"{adapter.name} cannot be loaded whole: the model has no place for {min(unplaced)}")
    return wrapped.eval()


def _state_for(core: Any, adapter: Checkpoint) -> dict[str, torch.Tensor]:
    """Its tensors under this model class's prefixes. PEFT would load none of those saved under another's."""
    prefixes = {names.canonical(name).partition(".")[0]: names.prefix(name) for name, _ in core.named_parameters()}
    state = {}
    for path in {tensor.source.path for tensor in adapter.tensors.values()}:
        for key, tensor in load_file(path).items():
            bare = key.removeprefix(names.prefix(key))
            if not names.tower(bare):
                state[PEFT_PREFIX + prefixes.get(bare.partition(".")[0], "") + bare] = tensor
    return state
